"""What a fused kernel is made of, beside the step's own kernels: see `backend/fusing.py`."""

import warp as wp

from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import BLOCK_BARRIER

SCAN_CHUNK = wp.constant(32)


@wp.func_native(BLOCK_BARRIER)
def synchronise() -> None:
    """Wait for every thread of the block. Each then sees what the others have written."""


@wp.func
def holds(condition: wp.array[int]) -> bool:
    """All threads read it before any can change it, so they all take the same branch."""
    value = condition[0]
    synchronise()
    return value != 0


@wp.kernel(enable_backward=False)
def clear_words(launch: LaunchRange, words: wp.array[int]) -> None:
    for index in grid_stride(launch, wp.tid()):
        words[index] = 0


@wp.kernel(enable_backward=False)
def copy_words(launch: LaunchRange, source: wp.array[int], target: wp.array[int]) -> None:
    for index in grid_stride(launch, wp.tid()):
        target[index] = source[index]


@wp.kernel(enable_backward=False)
def sum_chunks(launch: LaunchRange, counts: wp.array[int], sums: wp.array[int]) -> None:
    """Over the whole chunks of `counts`."""
    for chunk in grid_stride(launch, wp.tid()):
        total = int(0)
        for place in range(chunk * SCAN_CHUNK, (chunk + 1) * SCAN_CHUNK):
            total += counts[place]
        sums[chunk] = total


@wp.kernel(enable_backward=False)
def sum_earlier(
    launch: LaunchRange, counts: wp.array[int], sums: wp.array[int], starts: wp.array[int]
) -> None:
    """After `sum_chunks`: the exclusive scan of a short array."""
    for index in grid_stride(launch, wp.tid()):
        total = int(0)
        for chunk in range(index // SCAN_CHUNK):
            total += sums[chunk]
        for place in range(index - index % SCAN_CHUNK, index):
            total += counts[place]
        starts[index] = total
