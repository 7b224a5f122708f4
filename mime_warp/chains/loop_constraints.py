"""Constraints on links' poses: for joints that close a loop, and for the limits of three free rotations."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.mechanism import Coordinate, LoopConstraint, Mechanism
from mime_warp.chains.skeleton import Edge
from mime_warp.geometry.joint_axes import ALONG, steps_of
from mime_warp.geometry.joint_axes import SHIFTS as SHIFT_NAMES
from mime_warp.geometry.poses import compose, orientation_of, pose_of

Links = tuple[int, int]
Frames = tuple[Floats, Floats]

SHIFTS, TURNS, SPINS = ([(type, axis) for axis in range(3)] for type in ("shift", "turn", "spin"))
# For a joint that closes a loop: the constraints that it holds at zero, and those that are its coordinates.
LOOP_TYPES: dict[str, tuple[Any, Any]] = {
    "fixed": (SHIFTS + TURNS, []),
    "hinge": ([*SHIFTS, ("tilt", 0), ("tilt", 1)], [("winding", 2)]),
    "slider": (SHIFTS[:2] + TURNS, SHIFTS[2:]),
    "ball": (SHIFTS, SPINS),
    "point": (SHIFTS, []),
    "distance": ([], [("length", 0)]),
    "spring": ([], [("length", 0)]),
}


def close_loop(edge: Edge, links: Links, frames: Frames) -> list[Coordinate]:
    """The coordinates that the joint holds, and then its own. `frames` are its two, in their `links`."""
    if edge.type == "generic":
        held, free = list(_held(edge, links, frames)), _free(edge, links, frames)
    else:
        held, free = (
            [LoopConstraint(type, k, links, frames) for type, k in listed] for listed in LOOP_TYPES[edge.type]
        )
    coordinates = [
        Coordinate(edge.node, None, f"'{edge.node}'", each.type != "shift", locked=True) for each in held
    ]
    coordinates += edge.coordinates
    spring = coordinates[-1]
    if edge.type == "spring" and spring.position == spring.offset:  # with no length, it pulls along each axis
        gains: Any = {"stiffness": spring.stiffness, "damping": spring.damping}
        coordinates += [Coordinate(edge.node, None, spring.label, False, **gains) for _ in SHIFTS]
        spring.stiffness, spring.damping = 0.0, 0.0
        free += [LoopConstraint("shift", axis, links, frames) for axis in range(3)]
    for coordinate, loop in zip(coordinates, held + free, strict=True):
        coordinate.loop = loop
    return coordinates


def _held(edge: Edge, links: Links, frames: Frames) -> Iterator[LoopConstraint]:
    yield from (
        LoopConstraint("shift", k, links, frames)
        for k, name in enumerate(SHIFT_NAMES)
        if name not in edge.free
    )
    turns = [step for step in steps_of(edge.free) if step.type != "slider"]
    if not turns:
        yield from (LoopConstraint("turn", axis, links, frames) for axis in range(3))
    elif turns[0].type == "hinge":
        first, last = turns[0].axis, turns[-1].axis
        across = [first] if turns[1:] else [axis for axis in range(3) if axis != last]
        yield from (
            LoopConstraint("tilt", k, links, (compose(frames[0], ALONG[last]), frames[1])) for k in across
        )


def _free(edge: Edge, links: Links, frames: Frames) -> list[LoopConstraint]:
    steps, units = steps_of(edge.free), np.eye(3)
    hinges = [step.axis for step in steps if step.type == "hinge"]
    constraints: list[Any] = [None] * len(edge.free)
    for type, axis, columns in steps:
        if type == "ball":
            constraints[columns] = [LoopConstraint("spin", k, links, frames) for k in range(3)]
        elif type == "slider" or len(hinges) == 1:
            constraints[columns] = [
                LoopConstraint("shift" if type == "slider" else "winding", axis, links, frames)
            ]
        else:  # the second hinge's axis is in a, so that one measures b against a, the other way round
            way = 1 if axis == hinges[0] else -1
            x, z = units[hinges[::way][1]], way * units[axis]
            axes = np.column_stack([x, np.cross(z, x), z])
            turn = pose_of(orientation=orientation_of(axes))
            ends: Any = links[::way], tuple(compose(each, turn) for each in frames[::way])
            constraints[columns] = [LoopConstraint("heading", 2, *ends)]
    return constraints


def add_rotation_constraints(edge: Edge, links: Links, frames: Frames) -> list[Coordinate]:
    """Give each of three free rotations a second coordinate, for its limits and its spring.

    An angular velocity is not the rate of a rotation vector. So what acts on the vector needs a constraint
    that measures it from the links' poses.
    """
    added = []
    for each in (each for each in edge.coordinates if each.component is not None and not each.kinematic):
        assert each.component is not None
        loop = LoopConstraint("vector", each.component, links, frames)
        each.exact = replace(each, loop=loop, velocity=None, damping=0.0, friction=0.0, armature=0.0)
        each.lower, each.upper, each.stiffness = -math.inf, math.inf, 0.0
        added.append(each.exact)
    if added and edge.cone < math.pi:
        turn = float(np.linalg.norm([each.position for each in added]))
        angle = LoopConstraint("angle", 0, links, frames)
        label = f"'{edge.node}.{added[0].group}'"
        added.append(Coordinate(edge.node, None, label, True, turn, upper=edge.cone, loop=angle))
    return added


def prune_rotation_constraints(mechanism: Mechanism, joint: Sequence[Coordinate]) -> None:
    """Once a generic joint has its drives, drop them unless a limit, spring or position drive uses any."""
    exact = [each.exact for each in joint if each.exact]
    if not any(each.servo or each.stiffness or each.has_limits for each in exact):
        mechanism.coordinates = [each for each in mechanism.coordinates if each not in exact]
    own = [*joint, *exact]
    for each in (each for each in own if each.loop or each.exact):
        each.outranks_drives = any(other.servo for other in own)


def rank_limits_over_drives(mechanism: Mechanism) -> None:
    """Through a closed loop, any drive may push against any limit."""
    own = mechanism.coordinates
    has_loop = any(each.loop and each.locked for each in own)
    if has_loop and any(each.servo for each in own) and any(each.has_limits for each in own):
        for each in own:
            each.outranks_drives = True
