"""A mechanism's kinematics and dynamics on the host, for many worlds at once, in the world's axes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.chains.mechanism import FREEDOMS, GROUND, Mechanism, RigidLink
from mime_warp.core.batched import times
from mime_warp.geometry.poses import rotations, turn_by


class Frames(NamedTuple):
    """A frame for each world."""

    origins: Floats  # (worlds, 3) m
    axes: Floats  # (worlds, 3, 3)

    @classmethod
    def at(cls, poses: Floats) -> "Frames":
        return cls(poses[:, :3], np.ascontiguousarray(rotations(poses)))

    def carry(self, within: "Frames") -> "Frames":
        """The frames that are given `within` these."""
        return Frames(self.origins + times(self.axes, within.origins), self.axes @ within.axes)


class Placed(NamedTuple):
    """A link, and the twist of its origin for a unit rate of each freedom of its own joint."""

    frames: Frames
    twists: Floats  # (worlds, 6, its freedoms)


WORLD = Frames(np.zeros((1, 3)), np.eye(3)[None])


@dataclass(frozen=True)
class Articulation:
    """A `mechanism` with each world's own numbers. All but the last array are (worlds, links, ...)."""

    mechanism: Mechanism
    origins: Floats  # m: of its placement in its parent, with its joint at zero; of a free one, in the world
    axes: Floats  # likewise
    multipliers: Floats  # of a mimic, or the sign of a ball joint
    offsets: Floats
    masses: Floats  # kg
    centers: Floats  # m, in the link
    inertias: Floats  # kg m^2
    armatures: Floats  # (worlds, freedoms) kg m^2 or kg

    def of(self, worlds: Ints) -> Self:
        """Those worlds, which may repeat."""
        return type(self)(self.mechanism, *(getattr(self, each.name)[worlds] for each in fields(self)[1:]))

    def place(self, positions: Floats, links: Sequence[int]) -> dict[int, Placed]:
        """The `links`, of which parents come first, at joint `positions` (worlds, freedoms)."""
        placed = {GROUND: Placed(WORLD, np.zeros((1, 6, 0)))}
        for index in links:
            link = self.mechanism.links[index]
            base = placed[link.parent].frames.carry(Frames(self.origins[:, index], self.axes[:, index]))
            placed[index] = self._moved(index, base, positions[:, freedoms_of(link)])
        return placed

    def _moved(self, index: int, base: Frames, positions: Floats) -> Placed:
        link, multiplier = self.mechanism.links[index], self.multipliers[:, index, None]
        twists = np.zeros((len(positions), 6, FREEDOMS[link.type]))
        if link.type == "free":
            return Placed(base, twists + np.eye(6))
        if link.type == "ball":
            axes = base.axes @ rotations(turn_by(link.sign * positions))
            twists[:, 3:] = base.axes if link.sign > 0.0 else -axes
            return Placed(Frames(base.origins, axes), twists)
        value, (x, y, z) = multiplier * positions + self.offsets[:, index, None], base.axes.transpose(2, 0, 1)
        if link.type == "slider":
            twists[:, :3, 0] = multiplier * z
            return Placed(Frames(base.origins + value * z, base.axes), twists)
        twists[:, 3:, 0], cosine, sine = multiplier * z, np.cos(value), np.sin(value)
        return Placed(
            Frames(base.origins, np.stack([cosine * x + sine * y, cosine * y - sine * x, z], 2)), twists
        )

    def jacobian(self, placed: dict[int, Placed], index: int, points: Floats) -> Floats:
        """(worlds, 6, freedoms): the twist of a link at `points` (worlds, 3)."""
        matrix = np.zeros((len(self.masses), 6, self.mechanism.freedoms))
        for above in path_to(self.mechanism, index):
            frames, twists = placed[above]
            columns = matrix[:, :, freedoms_of(self.mechanism.links[above])]
            columns += twists
            columns[:, :3] -= skew(points - frames.origins) @ twists[:, 3:]
        return matrix

    def _weights(self, placed: dict[int, Placed], index: int) -> tuple[Floats, Floats, Floats]:
        """From a link's origin to its centre of mass; the Jacobian there; and its inertia about that."""
        origins, axes = placed[index].frames
        arms = times(axes, self.centers[:, index])
        inertias = axes @ self.inertias[:, index] @ axes.swapaxes(1, 2)
        return arms, self.jacobian(placed, index, origins + arms), inertias

    def mass_matrix(self, positions: Floats) -> Floats:
        """(worlds, freedoms, freedoms), with the joints' armatures."""
        links = range(len(self.mechanism.links))
        placed, matrix = (
            self.place(positions, links),
            self.armatures[..., None] * np.eye(self.mechanism.freedoms),
        )
        for index in links:
            _, jacobian, inertias = self._weights(placed, index)
            momenta = self.masses[:, index, None, None] * jacobian[:, :3], inertias @ jacobian[:, 3:]
            matrix += jacobian.swapaxes(1, 2) @ np.concatenate(momenta, axis=1)
        return 0.5 * (matrix + matrix.swapaxes(1, 2))

    def bias_forces(self, positions: Floats, velocities: Floats, gravity: Floats) -> Floats:
        """(worlds, freedoms): the efforts at which no freedom accelerates, by the Newton-Euler equations."""
        placed, forces = self.place(positions, range(len(self.mechanism.links))), np.zeros_like(velocities)
        # Each link's angular velocity and angular acceleration, and the acceleration of its origin.
        motions = {GROUND: (np.zeros(3), np.zeros(3), -gravity)}
        for index, link in enumerate(self.mechanism.links):
            (frames, twists), (spin, rate, acceleration) = placed[index], motions[link.parent]
            sliding, turning = np.hsplit(times(twists, velocities[:, freedoms_of(link)]), 2)
            arms = frames.origins - placed[link.parent].frames.origins
            acceleration = acceleration + _swing(spin, rate, arms) + 2.0 * np.cross(spin, sliding)
            spin, rate = spin + turning, rate + np.cross(spin, turning)
            motions[index] = spin, rate, acceleration
            arms, jacobian, inertias = self._weights(placed, index)
            force = self.masses[:, index, None] * (acceleration + _swing(spin, rate, arms))
            torque = times(inertias, rate) + np.cross(spin, times(inertias, spin))
            forces += times(jacobian.swapaxes(1, 2), np.hstack([force, torque]))
        return forces


def freedoms_of(link: RigidLink) -> slice:
    return slice(link.freedom, link.freedom + FREEDOMS[link.type])


def path_to(mechanism: Mechanism, index: int) -> list[int]:
    """The links from the root to that one, which is the last."""
    path = []
    while index != GROUND:
        path.append(index)
        index = mechanism.links[index].parent
    return path[::-1]


def skew(vectors: Floats) -> Floats:
    """(..., 3, 3): the matrices that take the cross product with `vectors` (..., 3)."""
    matrices = np.zeros((*vectors.shape, 3))
    matrices[..., (2, 0, 1), (1, 2, 0)], matrices[..., (1, 2, 0), (2, 0, 1)] = vectors, -vectors
    return matrices


def _swing(spin: Floats, rate: Floats, arms: Floats) -> Floats:
    """The acceleration of the end of an arm on a turning body, relative to its start."""
    return np.cross(rate, arms) + np.cross(spin, np.cross(spin, arms))
