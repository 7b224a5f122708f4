"""Carries sources with their mounts."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, f64, orientation_of, pose7, pose_of, position_of, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.thresholds import LARGEST_FIELD_ROTATION
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fields.dipoles import Dipole
from mime_warp.kernels.types.clock import Clock, limit_substep

wp.set_module_options(OPTIONS)


@wp.struct
class Mounted:
    is_mounted: wp.array[f64]  # 1 or 0
    mounts: wp.array[pose7]
    offsets: wp.array[pose7]  # from a mount's centre of mass, in its axes
    moments: wp.array[vec3]  # A m^2 in the mount's axes; empty for a source that has none
    factors: wp.array[f64]  # of the moments; empty if 1
    # In the world:
    pivots: wp.array[vec3]
    poses: wp.array[pose7]
    dipoles: wp.array[Dipole]


@wp.func
def composed(parent: pose7, child: pose7) -> pose7:
    turn = orientation_of(parent)
    return pose_of(
        position_of(parent) + wp.quat_rotate(turn, position_of(child)), turn * orientation_of(child)
    )


@wp.kernel
def place(launch: LaunchRange, sources: Mounted) -> None:
    for row in grid_stride(launch, wp.tid()):
        pose = sources.offsets[row]
        moment = vec3()
        if sources.moments.shape[0] > 0:
            moment = sources.moments[row]
        if sources.factors.shape[0] > 0:
            moment *= sources.factors[row]
        if sources.is_mounted[row] == ONE:
            pose = composed(sources.mounts[row], pose)
            moment = wp.quat_rotate(orientation_of(sources.mounts[row]), moment)
            sources.pivots[row] = position_of(sources.mounts[row])
        sources.poses[row] = pose
        sources.dipoles[row] = Dipole(position_of(pose), moment)


@wp.kernel
def limit_rotation(
    launch: LaunchRange,
    clock: Clock,
    worlds: wp.array[int],
    mounts: wp.array[int],
    velocities: wp.array2d[f64],
    sources: Mounted,
) -> None:
    """`mounts` gives each source's row of `velocities`, which ends with an angular velocity, or -1."""
    for row in grid_stride(launch, wp.tid()):
        if mounts[row] >= 0:
            spin = vec3()
            for k in range(3):
                spin[k] = velocities[mounts[row], velocities.shape[1] - 3 + k]
            if sources.moments.shape[0] > 0:
                spin = wp.cross(spin, wp.normalize(sources.dipoles[row].moment))
            angle = wp.length(spin) * clock.substeps[worlds[row]].dt
            limit_substep(clock, worlds[row], angle / LARGEST_FIELD_ROTATION)
