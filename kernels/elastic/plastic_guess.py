"""The first guess for a free body that can yield.

As a rule that is where each vertex would go by its own loads. A load on a few vertices throws them far past
the yield, where the stiffness is too small to tell Newton's method the way back.
"""

import warp as wp

from mime_warp.kernels.base.algebra import joined, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.particles import Body, Particles

wp.set_module_options(OPTIONS)


@wp.kernel
def guess_a_fall(
    launch: LaunchRange, gravity: vec3, bodies: wp.array[Body], own: wp.array[int], particles: Particles
) -> None:
    for index in grid_stride(launch, wp.tid()):
        approach = particles.approaches[own[index]]
        body = particles.body[own[index]]
        if approach.supported == 0 and bodies[body].pinned == 0:
            fall = joined(particles.substeps[body].inertia_dt * gravity, vec3())
            particles.trial[own[index]] = approach.initial + fall
