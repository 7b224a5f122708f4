"""The load on a permanent magnet."""

import warp as wp

from mime_warp.kernels.base.algebra import f64, joined, mat33, orientation_of, pose7, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, limit_substep, phase_excess

wp.set_module_options(OPTIONS)


@wp.func
def magnet_excess(moment: vec3, squared_flux: f64, squared_gradient: f64, carrier: vec3, dt: f64) -> f64:
    """For `limit_substep`, as the load is explicit. `carrier` is a mass, inertia and rotational drag."""
    # The gradient couples rotation to translation. Drag slows both about alike.
    coupling = squared_gradient * carrier[1] / carrier[0]
    stiffness = wp.sqrt(wp.length_sq(moment) * wp.max(squared_flux, coupling))
    return phase_excess(stiffness, carrier[1], carrier[2], dt)


@wp.kernel
def load_magnets(
    launch: LaunchRange,
    clock: Clock,
    worlds: wp.array[int],
    carriers: wp.array[vec3],
    poses: wp.array[pose7],
    own_moments: wp.array[vec3],
    fluxes: wp.array[vec3],
    gradients: wp.array[mat33],
    moments: wp.array[vec3],
    wrenches: wp.array[vec6],
) -> None:
    """The force is G^T m and the torque m x B. `own_moments` are in the bodies' axes."""
    for row in grid_stride(launch, wp.tid()):
        moment = wp.quat_rotate(orientation_of(poses[row]), own_moments[row])
        moments[row] = moment
        wrenches[row] = joined(moment * gradients[row], wp.cross(moment, fluxes[row]))
        gradient = wp.ddot(gradients[row], gradients[row])
        dt = clock.substeps[worlds[row]].dt
        excess = magnet_excess(moment, wp.length_sq(fluxes[row]), gradient, carriers[row], dt)
        limit_substep(clock, worlds[row], excess)
