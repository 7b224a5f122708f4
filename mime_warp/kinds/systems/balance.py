"""Keeps the momentum of magnets whose loads on one another are approximate."""

import numpy as np

from mime_warp.arrays import Ints
from mime_warp.backend.memory import Array, make
from mime_warp.backend.reductions import fold, runs_of
from mime_warp.graph.ports import POSE
from mime_warp.kernels.fields import balance
from mime_warp.runtime.runtime_group import RuntimeGroup


class Balance:
    """The `loads` of the rows that have one of `families` are made to add up to nothing, in each world."""

    def __init__(self, group: RuntimeGroup, families: dict[str, int], moments: Array, loads: Array) -> None:
        self._group, memory, port_table = group, group.memory, group.port_table
        keys: list[Ints] = [
            families[name] * port_table.worlds + np.indices(port_table.own_rows(name).shape)[0].ravel()
            for name in group.nodes
        ]
        _, leaders, numbers = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
        self._runs, places = runs_of(memory, numbers)
        self._families = make(
            balance.Families,
            of=memory.constant(numbers, int),
            places=memory.constant(places, int),
            leaders=memory.constant(leaders, int),
            poses=group.read(POSE.name),
            moments=moments,
            loads=loads,
        )
        self._tallies = memory.scratch(group.rows, balance.Tally)

    def correct(self) -> None:
        launch, rows = self._group.launcher, self._group.rows
        launch(balance.tally, rows, self._families, self._tallies)
        fold(launch, balance.TALLIES, rows, self._runs, self._tallies, self._group.port_table.worlds)
        launch(balance.correct, rows, self._families, self._runs, self._tallies, cost=2)
