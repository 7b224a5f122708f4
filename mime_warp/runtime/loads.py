"""What the step does to the ports of loads, beside summing the deliveries."""

from typing import Any

import numpy as np

from mime_warp.backend.memory import Array, make
from mime_warp.graph.ports import Port
from mime_warp.kernels.base.algebra import f64
from mime_warp.kernels.step import ports
from mime_warp.runtime.port_table import PortTable
from mime_warp.runtime.storage import typed
from mime_warp.runtime.wires import Sum


class HeldLoads:
    """A load that follows from the state is sampled at an instant. One that only follows a command is held
    over the step, so that its impulse is exact. That needs the last step's value as well.
    """

    def __init__(self, table: PortTable, clock: Any) -> None:
        self._launch, self._clock, memory = table.launch, clock, table.launch.memory
        self._held: dict[Port, Any] = {}
        self._sums = []
        for port, sources in table.held.items():
            buffer = table.ports[port.name]
            now, shape = buffer.array, buffer.array.shape
            if sources is not None:
                now = memory.scratch(shape, f64)
                self._sums.append(Sum(self._launch, table.pools[port], sources[0], now, sources[1]))
            self._held[port] = make(
                ports.HeldLoads,
                worlds=memory.constant(buffer.worlds(buffer.rows), int),
                now=now,
                before=memory.warm_start(f"held {port.name}", shape, f64),
                corrections=memory.scratch(shape, f64),
            )

    def corrections(self, port: Port, rows: slice = np.s_[:]) -> Array | None:
        """Of these `rows` of the port, or None if nothing that is delivered to it is held."""
        return typed(self._held[port].corrections[rows], port.shape) if port in self._held else None

    def loads(self, port: Port, rows: slice) -> Array | None:
        """Likewise, those that are held."""
        return typed(self._held[port].now[rows], port.shape) if port in self._held else None

    def correct(self) -> None:
        for each in self._sums:
            each.carry()
        for held in self._held.values():
            self._launch(ports.correct_held_loads, len(held.worlds), self._clock, held)

    def commit(self) -> None:
        for held in self._held.values():
            self._launch(ports.commit_held_loads, len(held.worlds), self._clock, held)


class KeptLoads:
    """Laws also run for a world that waits for the substeps of others. This undoes their deliveries."""

    def __init__(self, table: PortTable, clock: Any) -> None:
        self._launch, self._clock, memory = table.launch, clock, table.launch.memory
        delivered = {each.port.name for each in table.deliveries if each.port.kind != "registration"}
        self._rows = [
            (
                memory.constant(each.worlds(each.rows), int),
                memory.warm_start(f"kept {name}", each.array.shape, f64),
                each.array,
            )
            for name, each in table.ports.items()
            if name in delivered and table.worlds > 1
        ]
        self._is_split = memory.scratch(1, int)

    def keep(self) -> None:
        if self._rows:
            self._launch(ports.find_split, len(self._clock.steps), self._clock, self._is_split)
            self._launch.when(self._is_split, self._keep)

    def _keep(self) -> None:
        self._launch.clear(self._is_split)
        for worlds, kept, port in self._rows:
            self._launch(ports.keep_rows, len(worlds), self._clock, worlds, kept, port)
