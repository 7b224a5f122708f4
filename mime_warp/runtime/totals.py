"""Adds up long runs of rows, in a fixed tree."""

import numpy as np
import warp as wp

from mime_warp.arrays import Ints
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Array
from mime_warp.kernels.base.algebra import f64
from mime_warp.runtime.wires import Sum

RADIX = 32  # the most rows that one thread adds


def as_rows(array: Array) -> Array:
    """(n, width): the numbers of an array whose items hold only float64. The caller keeps that alive."""
    width = array.strides[0] // 8
    return wp.array(ptr=array.ptr, dtype=f64, shape=(len(array), width), device=array.device)


class Totals:
    """Each row of `target` that `targets` names becomes the sum of those items of `source` that name it."""

    def __init__(self, launch: Launcher, source: Array, target: Array, targets: Ints) -> None:
        self._kept, self._sums = (source, target), []
        rows, order = as_rows(source), np.argsort(targets, kind="stable")
        targets = targets[order]
        while (ranks := np.arange(len(targets)) - np.searchsorted(targets, targets)).max() >= RADIX:
            begins = ranks % RADIX == 0
            partial = launch.memory.scratch((int(begins.sum()), rows.shape[1]), f64)
            self._sums.append(Sum(launch, rows, order, partial, np.cumsum(begins) - 1))
            rows, order, targets = partial, np.arange(len(partial)), targets[begins]
        self._sums.append(Sum(launch, rows, order, as_rows(target), targets))

    def carry(self) -> None:
        for each in self._sums:
            each.carry()
