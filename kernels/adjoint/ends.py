"""Where the vertices of a solved substep end, for the stresses of their elements.

In a stiff body, an error within the tolerance gives a stress that outweighs the true one, and with it a false
stiffness against rotation. So its island is *polished*: solved more closely, with the contacts that it has.
"""

import warp as wp

from mime_warp.kernels.adjoint.arithmetic import dot_plus
from mime_warp.kernels.base.algebra import ONE, ZERO, f64, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.thresholds import STIFF_RATIO
from mime_warp.kernels.base.tracing import frozen
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.particles import POINT_MASS, Body, Particles, stiffness_ratio

wp.set_module_options(OPTIONS)

POLISH = f64(1e-3)  # of the tolerance
FINEST_SPEED = f64(1e-10)  # m/s: about what rounding leaves of a Newton step


@wp.kernel
def find_stiff(
    launch: LaunchRange,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    is_stiff: wp.array[int],
    any_stiff: wp.array[int],
) -> None:
    """`is_stiff` is by island."""
    for particle in grid_stride(launch, wp.tid()):
        body = particles.body[particle]
        if particles.role[particle] == POINT_MASS:
            if (
                stiffness_ratio(bodies[body], particles.substeps[body], particles.mass[particle])
                > STIFF_RATIO
            ):
                is_stiff[islands.label[body]] = 1
                raise_flag(any_stiff)


@wp.kernel
def begin_polish(
    launch: LaunchRange, is_stiff: wp.array[int], bodies: wp.array[Body], islands: Islands
) -> None:
    """Once they are reopened."""
    for index in grid_stride(launch, wp.tid()):
        bodies[index].tolerance = wp.max(POLISH * bodies[index].tolerance, FINEST_SPEED)
        islands.states[index].collision_free = 0  # so that it takes a step
        if is_stiff[index] == 0:
            islands.states[index].active = 0
            islands.states[index].iterating = 0


@wp.kernel
def find_ends(
    launch: LaunchRange, particles: Particles, polished: wp.array[vec6], ends: wp.array[vec3]
) -> None:
    """It is traced. They take values from the `polished` velocities, and derivatives from the safe."""
    for particle in grid_stride(launch, wp.tid()):
        dt = particles.substeps[particles.body[particle]].dt
        end = vec3()
        for k in range(3):
            velocity = particles.safe[particle][k]
            parts = vec3(particles.position[particle][k], velocity, polished[particle][k] - frozen(velocity))
            end[k] = dot_plus(vec3(ONE, dt, dt), parts, ZERO)
        ends[particle] = end
