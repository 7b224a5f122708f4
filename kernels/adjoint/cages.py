"""Between the corners of affine bodies and their vertices, in a solved substep. Both kernels are traced."""

import warp as wp

from mime_warp.kernels.affine.cages import Cages, gathered, spread
from mime_warp.kernels.affine.corners import corners3
from mime_warp.kernels.base.algebra import linear
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.linear_system import LinearSystem
from mime_warp.kernels.types.particles import Body, Particles

wp.set_module_options(OPTIONS)


@wp.kernel
def follow_corners(launch: LaunchRange, cages: Cages, bodies: wp.array[Body], particles: Particles) -> None:
    for cage in grid_stride(launch, wp.tid()):
        body = bodies[cages.bodies[cage]]
        corners = corners3()
        for k in range(4):
            corners[k] = linear(particles.safe[body.first_particle + body.particle_count - 4 + k])
        spread(cages, cage, body, corners, particles.safe)


@wp.kernel
def gather_forces(launch: LaunchRange, cages: Cages, bodies: wp.array[Body], system: LinearSystem) -> None:
    for cage in grid_stride(launch, wp.tid()):
        cages.residuals[cage] = gathered(cages, cage, bodies[cages.bodies[cage]], system.residual)
