"""Reads one mechanism off the device: its state, and its numbers as each world has them."""

from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.articulation import Articulation, Frames, freedoms_of
from mime_warp.chains.mechanism import Coordinate, Mechanism, Solid
from mime_warp.core.settings import LARGEST
from mime_warp.geometry.poses import rotations
from mime_warp.graph.ports import JOINT_POSITIONS, JOINT_VELOCITIES, POSE, TWIST
from mime_warp.simulation.engine import Engine

FROM_WARP = [0, 1, 2, 6, 3, 4, 5]  # a transform's quaternion is (x, y, z, w)


class MechanismState:
    """`positions` and `velocities` are (worlds, freedoms). A floating root's pose is in the `model`."""

    def __init__(self, engine: Engine, mechanism: Mechanism) -> None:
        engine.settle()
        self._engine, self.mechanism = engine, mechanism
        self._spans = self._table("mechanisms")[0, engine.plan.mechanisms.index(mechanism)]
        links, self._coordinates = self._own("links"), self._own("coordinates")
        poses = links["placement"][..., FROM_WARP]
        self.positions, self.velocities, armatures = np.zeros((3, engine.worlds, mechanism.freedoms))
        for index, link in enumerate(mechanism.links):
            if link.root:
                poses[:, index], self.velocities[:, freedoms_of(link)] = (
                    engine.stepper.read(link.root.node, port.name)[:, link.root.copy]
                    for port in (POSE, TWIST)
                )
        for node in dict.fromkeys(each.node for each, _ in self._joints()):
            own = [each for each, _ in self._joints() if each.node == node and not each.leader]
            for port, values in ((JOINT_POSITIONS, self.positions), (JOINT_VELOCITIES, self.velocities)):
                read = engine.stepper.read(node, port.name)[:, 0]
                values[:, [each.freedom for each in own]] = read[:, [each.item or 0 for each in own]]
        for each, row in self._joints():
            armatures[:, each.freedom] += row["multiplier"] ** 2 * row["armature"]
        axes = rotations(poses.reshape(-1, 7)).reshape(*poses.shape[:2], 3, 3)
        numbers = (links[name] for name in ("multiplier", "offset", "mass", "center", "inertia"))
        self.model = Articulation(mechanism, poses[..., :3], axes, *numbers, armatures)  # type: ignore[call-arg]

    def _table(self, name: str) -> Any:
        """(worlds, rows), though the worlds may share their memory."""
        array = next(each.array for each in self._engine.stepper.memory.parameters if each.name == name)
        rows = np.atleast_2d(array.numpy())
        return np.broadcast_to(rows, (self._engine.worlds, rows.shape[1]))

    def _own(self, name: str) -> Any:
        return self._table(name)[:, self._spans[name]["first"] : self._spans[name]["end"]]

    def _joints(self) -> list[tuple[Coordinate, Any]]:
        """The coordinates that follow one freedom each, and their rows (worlds,) on the device."""
        pairs = zip(self.mechanism.coordinates, self._coordinates.T, strict=True)
        return [(each, row) for each, row in pairs if each.item is not None and not each.loop]

    def site_of(self, solid: Solid) -> Frames:
        """In its link."""
        row = [*self.mechanism.frames, *self.mechanism.bodies].index(solid)
        return Frames.at(self._own("sites")["pose"][:, row][:, FROM_WARP])

    def limits(self) -> tuple[Floats, Floats]:
        """The least and greatest position of each freedom, by its own limits and those of its mimics."""
        lower, upper = np.full_like(self.positions, -np.inf), np.full_like(self.positions, np.inf)
        rows = dict(zip(self.mechanism.coordinates, self._coordinates.T, strict=True))
        for each, row in self._joints():
            limited = rows.get(
                each.exact or each, row
            )  # three turns have their limits on the rotation vector
            ends = np.array([limited["lower"], limited["upper"]])
            ends = np.where(np.abs(ends) < LARGEST, ends, np.copysign(np.inf, ends))
            follows = row["multiplier"] != 0.0
            low, high = np.sort((ends - row["offset"]) / np.where(follows, row["multiplier"], 1.0), axis=0)
            lower[follows, each.freedom] = np.maximum(lower[:, each.freedom], low)[follows]
            upper[follows, each.freedom] = np.minimum(upper[:, each.freedom], high)[follows]
        return lower, upper

    def joint_positions(self, node: str, positions: Floats) -> Floats:
        """(worlds, joints): a node's port, were the freedoms at `positions`."""
        values = self._engine.stepper.read(node, JOINT_POSITIONS.name)[:, 0]
        for each, row in self._joints():
            if each.node == node:
                values[:, each.item] = row["multiplier"] * positions[:, each.freedom] + row["offset"]
        return values
