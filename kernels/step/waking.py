"""Wakes the islands whose terms have changed, which their particles' predicted velocities do not show."""

import warp as wp

from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.step.sleep import RestState

wp.set_module_options(OPTIONS)


@wp.kernel
def disturb(launch: LaunchRange, particles: wp.array[int], rest_states: wp.array[RestState]) -> None:
    for index in grid_stride(launch, wp.tid()):
        if particles[index] >= 0:
            rest_states[particles[index]] = RestState()
