"""A mechanism's poses, Jacobians and mass matrix on the host, for the checks and estimates of the build."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.chains.mechanism import (
    FREEDOMS,
    GROUND,
    LoopConstraint,
    Mechanism,
    RigidLink,
    Series,
    Site,
    Solid,
)
from mime_warp.chains.skeleton import motion
from mime_warp.core.batched import Batched
from mime_warp.geometry.joint_axes import positions_of
from mime_warp.geometry.poses import (
    ORIGIN,
    axes_of,
    compose,
    inverse,
    pose_of,
    rotation_vector,
    turn_by,
    turned,
)


def start_poses(mechanism: Mechanism) -> list[Floats]:
    """Of the links in the world, and last that of the ground."""
    poses = [ORIGIN] * (len(mechanism.links) + 1)
    turns = [each.position for each in mechanism.coordinates if each.component is not None and not each.loop]
    vectors = iter(np.reshape(turns, (-1, 3)))
    for index, link in enumerate(mechanism.links):
        if link.coordinate and link.coordinate.component is not None:
            moved = joint_motion(link, next(vectors))
        else:
            moved = motion(link.type, link.coordinate.position if link.coordinate else 0.0)
        poses[index] = compose(poses[link.parent], link.placement, moved)
    return poses


def joint_motion(link: RigidLink, values: Floats) -> Floats:
    """(worlds, 7): a link's pose in its placement, for its source joint's `values` (worlds, freedoms)."""
    assert link.coordinate
    if link.type == "ball":
        return turn_by(link.sign * values)
    along = (link.coordinate.multiplier * values + link.coordinate.offset) * np.array([0.0, 0.0, 1.0])
    return turn_by(along) if link.type == "hinge" else pose_of(along)


def joint_values(link: RigidLink, motions: Floats, near: Floats) -> Floats:
    """The inverse of `joint_motion`, for a joint that mimics none. Of a hinge's windings, the one `near`."""
    if link.type == "ball":
        return link.sign * rotation_vector(motions)
    if link.type == "slider":
        return motions[:, 2:3]
    return near + (rotation_vector(motions)[:, 2:] - near + np.pi) % (2.0 * np.pi) - np.pi


def series_values(series: Series, parent: Floats, last: Floats, near: Floats) -> Floats:
    """(worlds, columns) of a generic joint, for poses (worlds, 7) of its `last` link and of its `parent`."""
    moved = compose(inverse(compose(parent, series.frames[0])), last, series.frames[1])
    return positions_of(series.free, moved if series.is_forward else inverse(moved), near)


class Jacobians:
    """At the links' `poses`, from `start_poses`."""

    def __init__(self, mechanism: Mechanism, poses: list[Floats]) -> None:
        self._count = mechanism.freedoms
        twists, origins = [np.empty((0, 6))], []
        freedoms: list[int] = []
        self._above: dict[int, Ints] = {GROUND: np.empty(0, np.int64)}  # the twists that move each link
        for index, link in enumerate(mechanism.links):
            axes = axes_of(poses[index][3:])
            if link.type == "free":
                axes = np.eye(3)
            elif link.type == "ball":
                axes = axes_of(compose(poses[link.parent], link.placement)[3:]) if link.sign > 0.0 else -axes
            both = np.kron(np.eye(2), axes.T)
            count, multiplier = FREEDOMS[link.type], link.coordinate.multiplier if link.coordinate else 1.0
            twists.append(multiplier * (both[2:3] if link.type == "slider" else both[-count:]))
            self._above[index] = np.append(self._above[link.parent], len(freedoms) + np.arange(count))
            freedoms += range(link.freedom, link.freedom + count)
            origins += [poses[index][:3]] * count
        self._twists, self._freedoms = np.vstack(twists), np.array(freedoms, np.int64)
        self._origins = np.reshape(origins, (-1, 3))

    def at(self, index: int, point: Floats) -> Floats:
        """(..., 6, freedoms): the twist of a link at a `point` (..., 3) in the world."""
        above, worlds = self._above[index], point.shape[:-1]
        twists, matrix = np.tile(self._twists[above], (*worlds, 1, 1)), np.zeros((*worlds, self._count, 6))
        twists[..., :3] += np.cross(twists[..., 3:], point[..., None, :] - self._origins[above])
        np.add.at(matrix.swapaxes(0, -2), self._freedoms[above], twists.swapaxes(0, -2))
        return matrix.swapaxes(-1, -2)


def _spatial(mass: Batched, inertia: Floats, pose: Floats) -> Floats:
    axes, matrix = axes_of(pose[3:]), np.zeros((*inertia.shape[:-2], 6, 6))
    matrix[..., :3, :3] = np.multiply.outer(mass, np.eye(3))
    matrix[..., 3:, 3:] = axes @ inertia @ axes.T
    return matrix


def mass_matrix(mechanism: Mechanism, poses: list[Floats], worlds: tuple[int, ...] = ()) -> Floats:
    """(*worlds, freedoms, freedoms), where masses and armatures may have a first axis of `worlds`."""
    jacobians = Jacobians(mechanism, poses)
    twists, momenta = np.empty((2, *worlds, 6 * len(mechanism.links), mechanism.freedoms))
    for index, link in enumerate(mechanism.links):
        own = twists[..., 6 * index : 6 * index + 6, :]
        own[:] = jacobians.at(index, poses[index][:3] + turned(poses[index], link.center))
        momenta[..., 6 * index : 6 * index + 6, :] = _spatial(link.mass, link.inertia, poses[index]) @ own
    matrix = twists.swapaxes(-1, -2) @ momenta
    for each in mechanism.coordinates:
        if np.any(each.armature):
            matrix[..., each.freedom, each.freedom] += each.multiplier**2 * each.armature
    return matrix


def fit_twists(
    mechanism: Mechanism,
    poses: list[Floats],
    velocities: Floats,
    wanted: Mapping[Solid, Floats],
    given: Collection[int],
) -> tuple[Floats, list[Solid]]:
    """The `velocities`, changed so that bodies come nearest to their `wanted` twists, weighed by mass.

    The `given` freedoms stay as they are. Also returns the bodies that fall short.
    """
    if not (velocities.any() or np.any(list(wanted.values()))):
        return velocities, []
    rows, goals, jacobians = {}, {}, Jacobians(mechanism, poses)
    for solid, twist in wanted.items():
        index, pose = mechanism.bodies[solid]
        pose = compose(poses[index], pose)
        weights = np.eye(6)
        if index != GROUND and (link := mechanism.links[index]).mass:
            values, axes = np.linalg.eigh(_spatial(link.mass, link.inertia, poses[index]))
            weights = np.sqrt(np.abs(values))[:, None] * axes.T
        rows[solid], goals[solid] = weights @ jacobians.at(index, pose[:3]), weights @ twist
    fitted, free = velocities.copy(), [k for k in range(mechanism.freedoms) if k not in given]
    if rows and free:
        matrix = np.vstack(list(rows.values()))
        missing = np.concatenate(list(goals.values())) - matrix @ velocities
        fitted[free] += np.linalg.lstsq(matrix[:, free], missing)[0]
    misses = {solid: np.linalg.norm(rows[solid] @ fitted - goal) for solid, goal in goals.items()}
    return fitted, [s for s, goal in goals.items() if goal.any() and misses[s] > 1e-3 * np.linalg.norm(goal)]


def shift(mechanism: Mechanism, by: Floats) -> None:
    """Move all of it by a vector in m, with what its joints hold on to in the world."""

    def moved(link: int, pose: Floats) -> Floats:
        return pose + np.pad(by, (0, 4)) if link == GROUND else pose

    for link in mechanism.links:
        link.placement = moved(link.parent, link.placement)
    mechanism.series = [
        each._replace(frames=(moved(mechanism.links[each.first].parent, each.frames[0]), each.frames[1]))
        for each in mechanism.series
    ]
    for sites in (mechanism.frames, mechanism.bodies):
        sites |= {solid: Site(site.link, moved(*site)) for solid, site in sites.items()}

    def shifted(loop: LoopConstraint) -> LoopConstraint:
        a, b = map(moved, loop.links, loop.frames)
        return replace(loop, frames=(a, b))

    for coordinate in mechanism.coordinates:
        if coordinate.loop and mechanism.is_anchored:  # else it hangs by tendons at most, whose ends stay
            coordinate.loop, coordinate.further = (
                shifted(coordinate.loop),
                tuple(map(shifted, coordinate.further)),
            )
