"""The systems of buoyancy and drag."""

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.graph.ports import APPLIED_WRENCH, BACKGROUND_LOAD, POSE, RESISTANCE
from mime_warp.kernels.fluids import loads
from mime_warp.solver.group import Group
from mime_warp.solver.systems import System


class BuoyancySystem(System):
    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self._lifts = group.values(lambda name: group.prepared[name].force, (3,))
        self._centroids = group.values(lambda name: group.prepared[name].point, (3,))

    def deliver(self) -> None:
        group = self.group
        given = group.read(POSE.name), self._lifts, self._centroids
        group._launch(loads.buoy, group.rows, *given, group.outbox(APPLIED_WRENCH.name))


class DragSystem(System):
    def __init__(self, group: Group) -> None:
        super().__init__(group)
        launch, matrices = group._launch, list(group.prepared.values())
        counts = [group._board.row_count(name) for name in group.nodes]
        self._laws = launch.upload(np.arange(len(matrices)).repeat(counts), int)
        self._own = launch.records(
            loads.Resistance, len(matrices), matrix=matrices, is_round=list(map(_is_round, matrices))
        )

    def deliver(self) -> None:
        group = self.group
        given = group.read(POSE.name), self._laws, self._own, group.command("flow")
        outboxes = group.outbox(RESISTANCE.name), group.outbox(BACKGROUND_LOAD.name)
        group._launch(loads.resist, group.rows, *given, *outboxes)


def _is_round(matrix: Floats) -> bool:
    return np.array_equal(matrix, np.kron(matrix[::3, ::3], np.eye(3)))
