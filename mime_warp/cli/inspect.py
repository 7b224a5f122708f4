"""`mime-warp inspect`."""

import json
import math
from argparse import Namespace
from typing import Any

from mime_warp.cli.tables import print_columns
from mime_warp.core.errors import SceneError
from mime_warp.core.files import read_text
from mime_warp.geometry.files import load_mesh
from mime_warp.robots.trees import FrameJoint, Tree
from mime_warp.robots.urdf import read_urdf


def main(options: Namespace) -> None:
    suffix = options.file.suffix.lower()
    if suffix == ".mjcf" or (suffix == ".xml" and "<mujoco" in read_text(options.file)):
        _describe_model(options)
    elif suffix in (".urdf", ".xacro", ".xml"):
        tree = read_urdf(options.file, collide=False)
        if options.json:
            print(json.dumps(_facts(tree), indent=2))
        else:
            _describe_robot(str(options.file), tree)
    else:
        _describe_mesh(options)


def _describe_model(options: Namespace) -> None:
    from mime_warp.robots.mjcf.model import read_model
    from mime_warp.robots.mjcf.tree import read_tree

    model = read_model(options.file)
    trees = {model.body(root).name: read_tree(model, root) for root in model.roots}
    named = {"actuators": model.names("actuator"), "keyframes": model.names("key")}
    if options.json:
        print(json.dumps({"trees": {name: _facts(tree) for name, tree in trees.items()}, **named}, indent=2))
        return
    for name, tree in trees.items():
        _describe_robot(f"{options.file}, the tree '{name}'", tree)
    print_columns((key, ", ".join(names)) for key, names in named.items() if names)


def _facts(tree: Tree) -> dict[str, Any]:
    return {
        "joints": [joint.name for joint in tree.joints],
        "frames": [frame.name for frame in tree.frames],
        "mass": math.fsum(frame.mass for frame in tree.frames),
        "notes": list(tree.notes),
    }


def _describe_robot(title: str, tree: Tree) -> None:
    frames, mass = (_facts(tree)[key] for key in ("frames", "mass"))
    print(f"{title}: {len(tree.joints)} moving joints, {len(frames)} frames")
    print_columns(("joint", joint.name, joint.type, _limits(joint)) for joint in tree.joints)
    print_columns(
        [("frames", ", ".join(frames)), ("mass", f"{mass:.6g} kg"), *(("note", note) for note in tree.notes)]
    )


def _limits(joint: FrameJoint) -> str:
    length, force = ("rad", "N m") if joint.type == "revolute" else ("m", "N")
    is_limited = math.isfinite(joint.lower) or math.isfinite(joint.upper)
    parts = [f"{joint.lower:.6g} to {joint.upper:.6g} {length}" if is_limited else "unlimited"]
    if math.isfinite(joint.effort):
        parts.append(f"effort {joint.effort:.6g} {force}")
    if math.isfinite(joint.max_speed):
        parts.append(f"speed {joint.max_speed:.6g} {length}/s")
    if joint.mimic:
        parts.append(f"mimics {joint.mimic.joint}")
    return ", ".join(parts)


def _describe_mesh(options: Namespace) -> None:
    mesh = load_mesh(options.file)
    notes = list(mesh.notes)
    try:
        volume = mesh.volume
    except SceneError as error:
        volume = None
        notes.append(error.refusals[0].message)
    used = mesh.vertices[mesh.triangles.ravel()]
    facts: dict[str, Any] = {
        "vertices": len(mesh.vertices),
        "triangles": len(mesh.triangles),
        "tets": len(getattr(mesh, "tets", ())),
        "closed": mesh.closed,
        "volume": volume,
        "size": (used.max(axis=0) - used.min(axis=0)).tolist(),
    }
    if options.json:
        print(json.dumps(facts | {"notes": notes}, indent=2))
        return
    facts["closed"] = "yes" if mesh.closed else "no"
    facts["volume"] = "none" if volume is None else f"{volume:.6g} m^3"
    facts["size"] = " x ".join(f"{length:.4g}" for length in facts["size"]) + " m"
    print(f"{options.file}, read as metres")
    print_columns([*facts.items(), *(("note", note) for note in notes)])
