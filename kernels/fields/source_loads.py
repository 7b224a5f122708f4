"""The loads that a source works out for the permanent magnets that feel it."""

import warp as wp

from mime_warp.kernels.base.algebra import mat33, pose7, pose_of, position_of, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fields.dipole_sums import Probes
from mime_warp.kernels.fields.dipoles import Dipole
from mime_warp.kernels.fields.loads import FLUX, GRADIENT, load8, load_of, point_load, wrench_of
from mime_warp.kernels.fields.magnets import magnet_excess
from mime_warp.kernels.fields.mounts import composed
from mime_warp.kernels.fields.reactions import moved
from mime_warp.kernels.fields.values import FieldValue
from mime_warp.kernels.types.clock import Clock, limit_substep

wp.set_module_options(OPTIONS)


@wp.kernel
def place_members(
    launch: LaunchRange,
    bodies: wp.array[pose7],
    holders: wp.array[int],
    offsets: wp.array[pose7],
    pivots: wp.array[vec3],
    moments: wp.array[vec3],
    centroids: wp.array[vec3],
    poses: wp.array[pose7],
    dipoles: wp.array[Dipole],
) -> None:
    """`holders` gives each member's row of `bodies`, or -1 if it is a mere point."""
    for member in grid_stride(launch, wp.tid()):
        pose = pose_of(pivots[member], wp.quat_identity(dtype=wp.float64))
        if holders[member] >= 0:
            pose = composed(bodies[holders[member]], offsets[member])
        poses[member] = pose
        centroids[member] = position_of(pose)
        dipoles[member] = Dipole(position_of(pose), moments[member])


@wp.kernel
def load_members(
    launch: LaunchRange,
    probes: Probes,
    pivots: wp.array[vec3],
    moments: wp.array[vec3],
    loads: wp.array[load8],
    any_near: wp.array[int],
) -> None:
    """From the sums of dipoles at the `probes`."""
    for member in grid_stride(launch, wp.tid()):
        load = point_load(moments[member], FieldValue(probes.fluxes[member], probes.gradients[member]))
        wrench = moved(wrench_of(load), probes.positions[member] - pivots[member])
        loads[member] = load_of(wrench, load[FLUX], load[GRADIENT])
        if probes.near.shape[0] > 0:
            if probes.near[member].first < probes.near[member].end:
                raise_flag(any_near)


@wp.kernel
def add_loads(
    launch: LaunchRange,
    clock: Clock,
    worlds: wp.array[int],
    carriers: wp.array[vec3],
    moments: wp.array[vec3],
    fluxes: wp.array[vec3],
    gradients: wp.array[mat33],
    loads: wp.array2d[load8],
    wrenches: wp.array[vec6],
) -> None:
    """`loads` is (parts, magnets). `fluxes` and `gradients` are of the fields that `wrenches` has already."""
    for row in grid_stride(launch, wp.tid()):
        load = load8()
        for part in range(loads.shape[0]):
            load += loads[part, row]
        wrenches[row] += wrench_of(load)
        flux = wp.length(fluxes[row]) + load[FLUX]
        gradient = wp.sqrt(wp.ddot(gradients[row], gradients[row])) + load[GRADIENT]
        dt = clock.substeps[worlds[row]].dt
        excess = magnet_excess(moments[row], flux * flux, gradient * gradient, carriers[row], dt)
        limit_substep(clock, worlds[row], excess)
