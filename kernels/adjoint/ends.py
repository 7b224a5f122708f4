"""Where the vertices of a solved substep end. The kernel is traced."""

import warp as wp

from mime_warp.kernels.adjoint.arithmetic import mixed
from mime_warp.kernels.base.algebra import ONE, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)


@wp.kernel
def find_ends(launch: LaunchRange, particles: Particles, ends: wp.array[vec3]) -> None:
    for particle in grid_stride(launch, wp.tid()):
        dt = particles.substeps[particles.body[particle]].dt
        end = vec3()
        for k in range(3):
            end[k] = mixed(ONE, particles.position[particle][k], dt, particles.safe[particle][k])
        ends[particle] = end
