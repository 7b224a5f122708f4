"""Prepares an array for totals over its runs, as `kernels.base.reductions` describes."""

from typing import Any

import numpy as np

from mime_warp.arrays import Ints, starts_of
from mime_warp.backend.launcher import Launcher, Used
from mime_warp.backend.memory import Array, Memory, make, records
from mime_warp.kernels.base.reductions import RADIX, Reduction, Runs
from mime_warp.kernels.base.spans import Span


def runs_of(memory: Memory, numbers: Ints) -> tuple[Any, Ints]:
    """The `Runs` of rows that have these `numbers`, from 0 up, and each row's place in them."""
    order, starts = np.argsort(numbers, kind="stable"), starts_of(numbers, int(numbers.max()) + 1)
    spans = records(Span, len(starts) - 1, first=starts[:-1], end=starts[1:])
    runs = make(Runs, of=memory.constant(numbers[order], int), spans=memory.constant(spans, Span))
    return runs, np.argsort(order)


def fold(
    launch: Launcher, reduction: Reduction, places: int | Used, runs: Any, values: Array, worlds: int = 1
) -> None:
    """No run may be longer than the places of one of the `worlds`."""
    limit, count, items = places if isinstance(places, Used) else (places, None, None)
    size = RADIX
    while size < limit // worlds:
        launch(reduction.fold, Used(-(-limit // size), None, items), size, count, runs, values, cost=2)
        size *= RADIX
