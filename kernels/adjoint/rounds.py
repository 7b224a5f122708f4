"""Counts the rounds of substeps, as they are recorded and as they are gone back through."""

import warp as wp

from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS

wp.set_module_options(OPTIONS)

# Places in the status, which the host sets before a launch.
ROUND = wp.constant(0)  # the slot of the one at hand
FIRST_ROUND = wp.constant(1)  # the backward pass stops once it has been through this one
GOING = wp.constant(2)
FITS = wp.constant(3)  # 0 once a buffer or the trace has overflowed, which stops it too
STATUS_SIZE = 4


@wp.kernel
def go_on(launch: LaunchRange, status: wp.array[int]) -> None:
    for _ in grid_stride(launch, wp.tid()):
        status[ROUND] = status[ROUND] + 1


@wp.kernel
def go_back(launch: LaunchRange, status: wp.array[int]) -> None:
    for _ in grid_stride(launch, wp.tid()):
        status[ROUND] = status[ROUND] - 1
        status[GOING] = wp.where(status[FITS] == 1 and status[ROUND] >= status[FIRST_ROUND], 1, 0)
