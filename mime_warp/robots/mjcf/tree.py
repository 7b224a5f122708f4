"""Reads one tree of a model as a `Tree`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.errors import suggest
from mime_warp.core.settings import invalid
from mime_warp.geometry.poses import ORIGIN, axes_of, pose_of, turned
from mime_warp.robots.diagnostics import Diagnostics
from mime_warp.robots.mjcf import couplings, geoms
from mime_warp.robots.mjcf.filters import apart_within, colliding
from mime_warp.robots.mjcf.joints import joints_of, mocap_joints
from mime_warp.robots.mjcf.model import HINGE, SLIDE, WORLD, Member, Model
from mime_warp.robots.mjcf.omissions import omissions, refuse_unsupported
from mime_warp.robots.mjcf.start import Start, start_of
from mime_warp.robots.tendons import JointTerm, Tendon
from mime_warp.robots.trees import Closure, Couplings, Frame, FrameJoint, LinkMesh, Tree

DRAWN = "These geoms start in touch and no joint can part them, so they never collide"
SLIGHT = 1e-6  # m or rad: a lesser move at the start is not worth a note


def root_of(model: Model, body: str | None) -> int:
    """The root of that name, or else that of the model's only tree, or of its only one with joints."""
    roots = {model.body(each).name: each for each in (*model.roots, WORLD)}
    if body is not None:
        if body not in roots:
            raise invalid(
                f"no tree of '{model.path.name}' has the root '{body}'.", suggest(body, roots), "body"
            )
        return roots[body]
    mj = model.mj
    jointed = set(mj.body_rootid[mj.jnt_bodyid].tolist())
    articulated = {tree for tree in jointed if len(model.within(tree, mj.jnt_bodyid)) > model.floats(tree)}
    if len(chosen := articulated or jointed or set(model.roots) or {WORLD}) > 1:
        fix = f"Name one of: {', '.join(list(roots)[:-1][:20])}; or load the whole file with mw.load."
        raise invalid(f"'{model.path.name}' has {len(model.roots)} trees.", fix, "body")
    return chosen.pop()


def read_tree(
    model: Model,
    root: int,
    keyframe: str | None = None,
    given: Mapping[str, float] = {},
    is_held: bool = False,
) -> Tree:
    """Its bodies and then its sites are the frames. Planes are left out.

    The `given` joints start at those positions. If it `is_held`, a free root is put at the origin.
    """
    refuse_unsupported(model)
    mj, notes = model.mj, Diagnostics(model.path)
    own = model.within(root, mj.jnt_bodyid)
    scalars = {model.joint(k).name: k for k in own if mj.jnt_type[k] in (HINGE, SLIDE)}
    start = start_of(model, keyframe, {scalars[name]: at for name, at in given.items() if name in scalars})
    frames = list(_frames(model, root))
    joints: list[FrameJoint] = []
    pose, twist = model.pose("body", root), None
    if (free := model.free_joint(root)) is not None and (is_held or model.floats(root)):
        own.remove(free)
        pose, twist = (ORIGIN, None) if is_held else _floating_start(model, free, start.data)
    elif free is not None:
        pose = pose_of(orientation=pose[3:])
    elif mj.body_mocapid[root] >= 0:
        pose, joints = ORIGIN, list(mocap_joints(model, root, start.data))
        frames[0] = replace(frames[0], mass=0.0, inertia=np.zeros((3, 3)))
    frames[0] = replace(frames[0], parent=None, position=pose[:3], orientation=pose[3:])
    joints += [each for joint in own for each in joints_of(model, joint, start.data)]
    drawn = [pair for pair in sorted(start.drawn) if {*mj.body_rootid[mj.geom_bodyid[list(pair)]]} == {root}]
    apart = [*apart_within(model, root), *(mj.geom_bodyid[list(pair)] for pair in drawn)]
    for pair in drawn:
        notes.note(DRAWN, " with ".join(model.names("geom")[each] for each in pair))
    _note_moves(model, root, start, notes)
    for omission in omissions(model):
        if omission.tree == root != WORLD:
            notes.note(omission.remark, omission.element)
    within = Couplings(
        list(_closures(model, root)),
        [_within(each) for each in couplings.tendons(model) if couplings.trees_of(each) == {root}],
        [(model.body(a).name, model.body(b).name) for a, b in apart],
        twist,
        dict(zip(model.names("actuator"), start.data.ctrl[mj.actuator_ctrladr].tolist(), strict=True)),
    )
    collisions, visuals = _meshes(model, root)
    return Tree(frames, joints, collisions=collisions, visuals=visuals, couplings=within, notes=notes.notes())


def _frames(model: Model, root: int) -> Iterator[Frame]:
    mj = model.mj
    for body in model.within(root, np.arange(mj.nbody)):
        axes = axes_of(mj.body_iquat[body])
        yield Frame(
            model.body(body).name,
            model.body(mj.body_parentid[body]).name,
            position=mj.body_pos[body].copy(),
            orientation=mj.body_quat[body].copy(),
            mass=float(mj.body_mass[body]),
            center_of_mass=mj.body_ipos[body].copy(),
            inertia=axes * mj.body_inertia[body] @ axes.T,
        )
    for site in model.within(root, mj.site_bodyid):
        pose, parent = model.pose("site", site), model.body(mj.site_bodyid[site]).name
        yield Frame(model.site(site).name, parent, position=pose[:3], orientation=pose[3:], is_site=True)


def _floating_start(model: Model, joint: int, data: Any) -> tuple[Floats, Floats]:
    """The root's pose, and the twist of its centre of mass."""
    mj = model.mj
    positions, velocities = data.qpos[mj.jnt_qposadr[joint] :], data.qvel[mj.jnt_dofadr[joint] :]
    pose = pose_of(positions[:3], positions[3:7])
    spin, arm = turned(pose, velocities[3:6]), turned(pose, mj.body_ipos[mj.jnt_bodyid[joint]])
    return pose, np.concatenate([velocities[:3] + np.cross(spin, arm), spin])


def _meshes(model: Model, root: int) -> tuple[dict[str, list[LinkMesh]], dict[str, list[LinkMesh]]]:
    """What each body collides as, and what it looks like."""
    collisions, visuals = defaultdict(list), defaultdict(list)
    for geom in model.within(root, model.mj.geom_bodyid):
        body = model.body(model.mj.geom_bodyid[geom]).name
        if geoms.type_of(model, geom) == "plane":
            continue
        if colliding(model)[geom]:
            collisions[body].append(geoms.mesh_of(model, geom, True))
        if geoms.is_shown(model, geom):
            visuals[body].append(geoms.mesh_of(model, geom, False))
    return dict(collisions), dict(visuals)


def _closures(model: Model, root: int) -> Iterator[Closure]:
    for tie in couplings.ties(model):
        if tie.trees(model) == {root}:
            a, b = (model.body(each).name for each in tie.bodies)
            name, type = model.names("equality")[tie.equality], "fixed" if tie.is_weld else "point"
            yield Closure(name, type, a, None if tie.bodies[1] == WORLD else b, tie.poses)  # type: ignore[arg-type]


def _within(tendon: Tendon[Member]) -> Tendon[str]:
    own: Any = tendon
    terms = [
        term._replace(joint=term.joint.name)
        if isinstance(term, JointTerm)
        else term._replace(frames=tuple(each and each.name for each in term.frames))
        for term in own.terms
    ]
    within: Tendon[str] = replace(own, terms=terms)
    return within


def _note_moves(model: Model, root: int, start: Start, notes: Diagnostics) -> None:
    mj = model.mj
    for joint in model.within(root, mj.jnt_bodyid):
        name, moved = model.joint(joint).name, np.linalg.norm(start.moved[mj.dof_jntid == joint])
        if joint in start.clamped:
            position = start.data.qpos[mj.jnt_qposadr[joint]]
            notes.note("Clamped into their limits at the start", f"{name} = {position:g}")
        if moved > SLIGHT:
            notes.note(
                "Moved at the start, to meet equalities and limits or to clear contact",
                f"{name} by {moved:.3g}",
            )
