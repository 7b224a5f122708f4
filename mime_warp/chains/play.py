"""Gives play to a loop that is planar but for the rounding of its numbers, which would otherwise lock it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.articulation import freedoms_of, path_to
from mime_warp.chains.kinematics import Jacobians, joint_motion
from mime_warp.chains.mechanism import FREEDOMS, Coordinate, LoopConstraint, Mechanism
from mime_warp.geometry.poses import ORIGIN, axes_of, compose, orientation_of, pose_of

# Of how far a loop's joints move its end along a direction, relative to their distance from it:
SKEW = 5e-3  # less is taken for rounding
EXACT = 1e-10  # less does not lock it
SAMPLES = 8  # poses, so that a dead point is not taken for a direction that no joint moves
PLAY = "Its loop is slightly askew, which would lock it. So it has play where its joints hardly move it."


def give_play(mechanism: Mechanism) -> Iterator[str]:
    """Drop what its welds and ball joints hold and the other joints nearly hold too. Yields notes."""
    if not (blocks := list(_blocks(mechanism))):
        return
    loops = [block[0].terms[0] for block in blocks]
    samples = [(poses, Jacobians(mechanism, poses)) for poses in _samples(mechanism)]
    reaches = [max(_reach(mechanism, loop, poses) for poses, _ in samples) for loop in loops]
    units = np.ones(mechanism.freedoms)
    for link in mechanism.links:
        units[freedoms_of(link)][: {"slider": 1, "free": 3}.get(link.type, 0)] = max(reaches)
    held, labels = np.empty((0, SAMPLES * mechanism.freedoms)), []
    for block, loop, reach in zip(blocks, loops, reaches, strict=True):
        rows = np.hstack([_rows(loop, *sample) * units for sample in samples]) / np.sqrt(SAMPLES)
        rows /= reach if loop.type == "shift" else 1.0
        axes, sizes, moves = np.linalg.svd(rows - rows @ held.T @ held, full_matrices=False)
        held = np.vstack([held, moves[sizes >= SKEW]])
        if ((sizes > EXACT) & (sizes < SKEW)).any():
            axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
            turn = pose_of(orientation=orientation_of(axes))
            frames = compose(loop.frames[0], turn), compose(loop.frames[1], turn)
            for axis, each in enumerate(block):
                each.loop = replace(loop, axis=axis, frames=frames)
                if sizes[axis] < SKEW:
                    mechanism.coordinates.remove(each)
            labels.append(block[0].label)
    yield from (f"{label}: {PLAY}" for label in dict.fromkeys(labels))


def _blocks(mechanism: Mechanism) -> Iterator[list[Coordinate]]:
    """The three shifts, and the three turns, of each closure that has no axis of its own."""
    held = [each for each in mechanism.coordinates if each.locked and each.loop]
    for _, group in groupby(held, lambda each: id(each.terms[0].frames)):
        own = list(group)
        if [each.terms[0].type for each in own] in (["shift"] * 3, ["shift"] * 3 + ["turn"] * 3):
            yield from filter(None, (own[:3], own[3:]))


def _samples(mechanism: Mechanism) -> Iterator[list[Floats]]:
    """As `start_poses`. They do not depend on the joints' start, which may differ between worlds."""
    for values in np.random.default_rng(0).uniform(-1.0, 1.0, (SAMPLES, 1, mechanism.freedoms)):
        poses = [ORIGIN] * (len(mechanism.links) + 1)
        for index, link in enumerate(mechanism.links):
            own = values[:, link.freedom :][:, : FREEDOMS[link.type]] * (link.type != "slider")
            moved = joint_motion(link, own)[0] if link.coordinate else ORIGIN
            poses[index] = compose(poses[link.parent], link.placement, moved)
        yield poses


def _reach(mechanism: Mechanism, loop: LoopConstraint, poses: list[Floats]) -> float:
    """In m: from its end to the furthest of its joints."""
    first, second = (set(path_to(mechanism, link)) for link in loop.links)
    end = compose(poses[loop.links[0]], loop.frames[0])[:3]
    distances = [float(np.linalg.norm(poses[link][:3] - end)) for link in first ^ second]
    return max(*distances, 0.0, SKEW * mechanism.size)


def _rows(loop: LoopConstraint, poses: list[Floats], jacobians: Jacobians) -> Floats:
    """(3, freedoms): the rates of its three shifts or turns."""
    a, b = (compose(poses[link], frame) for link, frame in zip(loop.links, loop.frames, strict=True))
    twists = jacobians.at(loop.links[0], a[:3]) - jacobians.at(loop.links[1], a[:3])
    return np.asarray(axes_of(b[3:]).T @ (twists[:3] if loop.type == "shift" else twists[3:]))
