"""Loads from outside the scene, such as the pull of the viewer's mouse."""

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.backend.launcher import Launcher, Used
from mime_warp.backend.memory import Array, make
from mime_warp.kernels.base.algebra import f64
from mime_warp.kernels.step.ports import Wires, sum_rows

MOST_ROWS = 256


class ExtraLoads:
    """Adds to some rows of a `port` for the length of a substep.

    Laws overwrite only the rows that they deliver to, so each row is put back as it was.
    """

    def __init__(self, launch: Launcher, port: Array) -> None:
        self._launch, self._port, memory = launch, port, launch.memory
        self._count = memory.scratch(1, int)
        self._used = Used(MOST_ROWS, self._count)
        self._rows = memory.scratch(MOST_ROWS, int)
        self._own = memory.scratch((2 * MOST_ROWS, port.shape[1]), f64)  # the port's rows, then what is added

        def indices(values: Ints) -> Array:
            array = memory.scratch(len(values), int)
            array.assign(values.astype(np.int32))
            return array

        places = np.arange(MOST_ROWS + 1)
        each, pairs = indices(places), indices(np.arange(2 * MOST_ROWS).reshape(2, -1).T.ravel())
        self._keep = make(Wires, targets=each, starts=each, sources=self._rows)
        self._add = make(Wires, targets=self._rows, starts=indices(2 * places), sources=pairs)
        self._restore = make(Wires, targets=self._rows, starts=each, sources=each)

    def set(self, rows: Ints, loads: Floats) -> None:
        """From the next step on. `rows` are distinct, and `loads` has one for each."""
        self._rows[: len(rows)].assign(rows.astype(np.int32))
        self._own[MOST_ROWS : MOST_ROWS + len(rows)].assign(loads)
        self._count.fill_(len(rows))

    def clear(self) -> None:
        self._count.zero_()

    def add(self) -> None:
        self._launch(sum_rows, self._used, self._keep, self._port, self._own)
        self._launch(sum_rows, self._used, self._add, self._own, self._port)

    def restore(self) -> None:
        self._launch(sum_rows, self._used, self._restore, self._own, self._port)
