"""Keeps the momentum of magnets whose loads on one another are approximate."""

import numpy as np

from mime_warp.arrays import Ints
from mime_warp.backend.memory import Array, make
from mime_warp.graph.ports import POSE
from mime_warp.kernels.fields import balance
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.totals import Totals


class Balance:
    """The `loads` of the rows that have one of `families` are made to add up to nothing, in each world."""

    def __init__(self, group: RuntimeGroup, families: dict[str, int], moments: Array, loads: Array) -> None:
        self._group, memory, port_table = group, group.memory, group.port_table
        keys: list[Ints] = [
            families[name] * port_table.worlds + np.indices(port_table.own_rows(name).shape)[0].ravel()
            for name in group.nodes
        ]
        _, leaders, numbers = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
        self._families = make(
            balance.Families,
            of=memory.constant(numbers, int),
            leaders=memory.constant(leaders, int),
            poses=group.read(POSE.name),
            moments=moments,
            loads=loads,
        )
        self._tallies = memory.scratch(group.rows, balance.Tally)
        self._sums = memory.scratch(len(leaders), balance.Tally)
        self._totals = Totals(group.launcher, self._tallies, self._sums, numbers)

    def correct(self) -> None:
        launch, rows = self._group.launcher, self._group.rows
        launch(balance.tally, rows, self._families, self._tallies)
        self._totals.carry()
        launch(balance.correct, rows, self._families, self._sums, cost=2)
