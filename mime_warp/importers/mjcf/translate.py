"""The nodes of a model: its trees, and all that lies between them."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mime_warp.importers.mjcf.actuators import actuators_node
from mime_warp.importers.mjcf.contacts import Contacts
from mime_warp.importers.mjcf.references import Table, mount_of, reference, terms_table
from mime_warp.importers.mjcf.sensors import sensor_nodes
from mime_warp.robots.diagnostics import Diagnostics
from mime_warp.robots.mjcf import couplings, geoms
from mime_warp.robots.mjcf.filters import colliding
from mime_warp.robots.mjcf.joints import MOCAP, mocap_positions
from mime_warp.robots.mjcf.model import WORLD, Model, distinct, read_model
from mime_warp.robots.mjcf.omissions import omissions, refuse_unsupported
from mime_warp.robots.mjcf.start import start_of
from mime_warp.robots.mjcf.tree import DRAWN

Nodes = Iterator[tuple[str, Table]]


def translate_model(path: Path, keyframe: str | None) -> tuple[Table, list[str]]:
    """The tables, and notes on all that they do not honour."""
    model, diagnostics = read_model(path), Diagnostics(path)
    refuse_unsupported(model)
    mj, start = model.mj, start_of(model, keyframe)
    drawn = [pair for pair in sorted(start.drawn) if len({*mj.body_rootid[mj.geom_bodyid[list(pair)]]}) > 1]
    contacts = Contacts(model, drawn)
    nodes = dict(_trees(model, path, keyframe, contacts))
    others = [("actuators", actuators_node(model, diagnostics))] if mj.nactuator else []
    others += [
        *_planes(model, start.data, contacts),
        *_mocap_drives(model, start.aims),
        *_ties(model),
        *_tendons(model),
    ]
    others += [*_passive_forces(model), *sensor_nodes(model, diagnostics)]
    for name, table in others:
        nodes[own := distinct(name, nodes)] = table
        if own != name:
            diagnostics.note("Other nodes have their names, so these are renamed", f"'{name}' as '{own}'")
    for pair in drawn:
        diagnostics.note(DRAWN, " with ".join(model.names("geom")[each] for each in pair))
    for omission in (each for each in omissions(model) if each.tree == WORLD):
        diagnostics.note(omission.remark, omission.element)
    for warning in model.warnings:
        diagnostics.note("MuJoCo warns", " ".join(warning.split()).rstrip("."))
    world = {"dt": mj.opt.timestep, "gravity": (mj.opt.gravity * model.has("gravity") + 0.0).tolist()}
    if -mj.opt.gravity[1] > np.abs(mj.opt.gravity[::2]).max():
        world["up"] = "y"
    return {"world": world, "contact": contacts.table(), "nodes": nodes}, diagnostics.notes()


def _trees(model: Model, path: Path, keyframe: str | None, contacts: Contacts) -> Nodes:
    mj = model.mj
    for root in (*model.roots, WORLD):
        own = [k for k in model.within(root, mj.geom_bodyid) if geoms.type_of(model, k) != "plane"]
        if root == WORLD and not (own or model.within(root, mj.site_bodyid)):
            continue
        table: Table = {"kind": "arm", "mjcf": path.name, "body": model.body(root).name}
        names = model.names("geom")
        elements = {
            names[k]: {"contact_element": contacts.elements[k]} for k in own if k in contacts.elements
        }
        yield table["body"], table | {k: v for k, v in (("keyframe", keyframe), ("geoms", elements)) if v}


def _planes(model: Model, data: Any, contacts: Contacts) -> Nodes:
    mj = model.mj
    for geom in (each for each in range(mj.ngeom) if geoms.type_of(model, each) == "plane"):
        if mj.body_mocapid[mj.body_rootid[mj.geom_bodyid[geom]]] >= 0:
            raise model.refusal("geom", geom, "is a plane on a mocap body", "Make it a box.")
        table = {
            "kind": "half_space",
            "position": data.geom_xpos[geom].tolist(),
            "normal": data.geom_xmat[geom, 2::3].tolist(),
            "collide": bool(colliding(model)[geom]),
        }
        if tuple(color := geoms.rgba_of(model, geom)[:3]) != geoms.UNPAINTED[:3]:
            table["color"] = color
        if geom in contacts.elements:
            table["contact_element"] = contacts.elements[geom]
        if table["collide"] or geoms.is_shown(model, geom):
            yield model.names("geom")[geom], table


def _mocap_drives(model: Model, aims: Any) -> Nodes:
    """One that leads another body pulls it with the spring and the damper of their soft equality."""
    mj = model.mj
    for body in np.flatnonzero(mj.body_mocapid >= 0).tolist():
        table = {"kind": "drive", "joint": reference(model, model.body(body)._replace(name=MOCAP), "joint")}
        gains = sum(_softness(model, tie) for tie in couplings.ties(model) if tie.bodies[1] == body)
        if np.any(gains):
            table |= dict(zip(("stiffness", "damping"), np.repeat(gains, 3, axis=1).tolist(), strict=True))
            table["target"] = mocap_positions(model, body, aims).tolist()
        yield f"{model.body(body).name}:{MOCAP}", table


def _softness(model: Model, tie: couplings.Tie) -> Any:
    """(2, 2): a stiffness and then a damping, each for shifts and then for turns, at its full impedance."""
    mj = model.mj
    (time, ratio), impedance = mj.eq_solref[tie.equality], min(mj.eq_solimp[tie.equality, 1], 0.9999)
    if time > 0.0:
        time = max(time, 2.0 * mj.opt.timestep)
    rates = (1.0 / (time * ratio) ** 2, 2.0 / time) if time > 0.0 else (-time, -ratio)
    masses = 1.0 / np.maximum(mj.body_invweight0[tie.bodies[0]], 1.0 / (1e6 * mj.body_subtreemass[WORLD]))
    masses[1] *= (
        0.5 * mj.eq_data[tie.equality, 10] if tie.is_weld else 1.0
    ) ** 2  # it measures half the angle
    return np.outer(rates, masses) / (1.0 - impedance)


def _ties(model: Model) -> Nodes:
    for tie in (each for each in couplings.ties(model) if len(each.trees(model)) > 1):
        ends = mount_of(model, tie.bodies[0], "a") | mount_of(model, tie.bodies[1], "b")
        anchors = {"anchor_a": tie.poses[0][:3].tolist(), "anchor_b": tie.poses[1][:3].tolist()}
        table = {"kind": "joint", "type": "fixed" if tie.is_weld else "ball", "collide_connected": True}
        yield model.names("equality")[tie.equality], table | ends | anchors


def _tendons(model: Model) -> Nodes:
    for tendon in (each for each in couplings.tendons(model) if len(couplings.trees_of(each)) > 1):
        table = {key: getattr(tendon, key) for key in ("stiffness", "damping", "friction")}
        table |= {key: at for key, at in (("min", tendon.lower), ("max", tendon.upper)) if math.isfinite(at)}
        table |= {"rest_length": list(tendon.rest)} if tendon.rest else {}
        yield tendon.name, {"kind": "tendon", **terms_table(model, tendon.terms), **table}


def _passive_forces(model: Model) -> Nodes:
    """Those of the medium, and gravity compensation."""
    mj, options = model.mj, model.mj.opt
    if not (model.has("spring") or model.has("damper")):
        return
    for body in np.flatnonzero((mj.body_treeid >= 0) & (mj.body_mass > 0.0)).tolist():
        if not (options.density or options.viscosity or mj.body_gravcomp[body]):
            continue
        moments, mass = mj.body_inertia[body], float(mj.body_mass[body])
        table = {
            "kind": "box_drag",
            **mount_of(model, body, "on"),
            "size": np.sqrt(6.0 * np.maximum(moments.sum() - 2.0 * moments, 1e-15) / mass).tolist(),
            "position": mj.body_ipos[body].tolist(),
            "orientation": mj.body_iquat[body].tolist(),
            "mass": mass,
            "density": options.density,
            "viscosity": options.viscosity,
            "wind": options.wind.tolist(),
            "buoyancy": float(mj.body_gravcomp[body]),
        }
        yield f"{model.body(body).name}:drag", table
