"""A body that a solved substep holds on its confinement. The kernel is traced."""

import warp as wp

from mime_warp.kernels.base.algebra import joined, linear, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.tracing import frozen
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.confinements import Confinement, clearance, inward
from mime_warp.kernels.types.linear_system import LinearSystem
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)


@wp.kernel
def constrain(
    launch: LaunchRange, solved: wp.array[Confinement], particles: Particles, system: LinearSystem
) -> None:
    """Along the normal, the surface bears any force. There the clearance takes its place, as a penalty."""
    for particle in grid_stride(launch, wp.tid()):
        if solved[particle].pressed == 1:
            dt = particles.substeps[particles.body[particle]].dt
            move = dt * linear(particles.safe[particle])
            normal = inward(particles.confinements[particle], move)
            distance = clearance(particles.confinements[particle], move)
            pushing = wp.dot(normal, linear(system.residual[particle]))
            pushing += solved[particle].stiffness / dt * (distance - frozen(distance))
            system.residual[particle] = system.residual[particle] - joined(pushing * normal, vec3())
            particles.confinements[particle].pressed = 1
            particles.confinements[particle].normal = normal
