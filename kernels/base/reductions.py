"""Segmented reductions, in an order that no scheduling of threads can change.

A run is a span of consecutive places in an array, such as the particles of one island. It is reduced in a
fixed tree: a chunk of one level is `RADIX` chunks of the level below, and the lowest is `RADIX` places. For
one level, the kernel `fold` reduces each chunk but a run's first into that chunk's first place. The function
`total` then combines what is left, so no thread takes more than `RADIX` values of a level.
"""

from typing import Any, NamedTuple

import warp as wp

from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.spans import Span

RADIX = wp.constant(16)


@wp.struct
class Runs:
    of: wp.array[int]  # each place's run, or -1
    spans: wp.array[Span]  # each run's places


class Reduction(NamedTuple):
    dtype: Any
    fold: Any  # a kernel; see `backend.reductions.fold`
    total: Any  # a function of the folded array and of a span that is not empty


@wp.func
def chunk_in(launch: LaunchRange, count: wp.array[int], runs: Runs, window: int, size: int) -> Span:
    """The chunk of a run that begins in this `window` of `size` places, or an empty span.

    A run's first chunk is left to `total`. At most one later chunk can begin in any window.
    """
    if count.shape[0] > 0:
        if window * size >= count[0]:
            return Span()
    place = item_at(launch, window * size)
    if runs.of[place] < 0:
        return Span()
    span = runs.spans[runs.of[place]]
    first = span.first + (place - span.first + size - 1) // size * size
    return Span(first, wp.where(first == span.first, 0, wp.min(first + size, span.end)))


def reduction(name: str, dtype: Any, combine: Any, module: str) -> Reduction:
    """`combine` is a Warp function of two values of `dtype`. The kernel is compiled with that `module`."""

    @wp.func
    def extended(earlier: dtype, values: wp.array[dtype], first: int, end: int, stride: int) -> dtype:
        """With the values at every `stride` after `first`."""
        result = earlier
        for place in range(first + stride, end, stride):
            result = combine(result, values[place])
        return result

    @wp.kernel(name=f"fold_{name}", module=module)
    def fold(
        launch: LaunchRange, size: int, count: wp.array[int], runs: Runs, values: wp.array[dtype]
    ) -> None:
        for window in grid_stride(launch, wp.tid()):
            chunk = chunk_in(launch, count, runs, window, size)
            if chunk.first < chunk.end:
                values[chunk.first] = extended(
                    values[chunk.first], values, chunk.first, chunk.end, size // RADIX
                )

    @wp.func
    def total(values: wp.array[dtype], span: Span) -> dtype:
        result = values[span.first]
        stride = int(1)
        while stride < span.end - span.first:
            result = extended(
                result, values, span.first, wp.min(span.first + RADIX * stride, span.end), stride
            )
            stride *= RADIX
        return result

    return Reduction(dtype, fold, total)


@wp.func
def lower_bound(ordered: wp.array[int], count: int, value: int) -> int:
    """The first of `count` places that holds `value` or more."""
    low = int(0)
    high = int(count)
    while low < high:
        middle = low + (high - low) // 2
        if ordered[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
