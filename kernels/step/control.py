"""Counters, and the conditions of the step's loops. Each kernel has one thread."""

import warp as wp

from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock
from mime_warp.kernels.types.counters import MOST_CONTACTS

wp.set_module_options(OPTIONS)


@wp.kernel
def count(launch: LaunchRange, place: int, counters: wp.array[wp.int64]) -> None:
    for _ in grid_stride(launch, wp.tid()):
        counters[place] = counters[place] + wp.int64(1)


@wp.kernel
def check_capacity(
    launch: LaunchRange, needed: wp.array[int], capacity: int, clock: Clock, fits: wp.array[int]
) -> None:
    for _ in grid_stride(launch, wp.tid()):
        fits[0] = wp.where(needed[0] >= 0 and needed[0] <= capacity, 1, 0)
        if fits[0] == 0:
            clock.halted[0] = 1


@wp.kernel
def unless_halted(launch: LaunchRange, clock: Clock, going: wp.array[int]) -> None:
    for _ in grid_stride(launch, wp.tid()):
        going[0] = 1 - clock.halted[0]


@wp.kernel
def add_counters(
    launch: LaunchRange, step: wp.array[wp.int64], contact_count: wp.array[int], totals: wp.array[wp.int64]
) -> None:
    for _ in grid_stride(launch, wp.tid()):
        for place in range(MOST_CONTACTS):
            totals[place] = totals[place] + step[place]
        totals[MOST_CONTACTS] = wp.max(totals[MOST_CONTACTS], wp.int64(contact_count[0]))
