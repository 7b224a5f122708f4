"""Buoyancy on rigid bodies, and the drag of a resistance that is constant in their axes."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, joined, mat33, mat66, orientation_of, pose7, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spatial import turned_block
from mime_warp.kernels.base.tracing import is_traced
from mime_warp.kernels.base.warp_internals import OPTIONS

wp.set_module_options(OPTIONS)


@wp.struct
class BodyResistance:
    matrix: mat66  # in the body's axes
    is_round: int  # 1 if it is the same in all axes


@wp.func
def spin_of(gradient: mat33) -> vec3:
    """In rad/s: half the vorticity of a flow."""
    return HALF * vec3(
        gradient[2, 1] - gradient[1, 2], gradient[0, 2] - gradient[2, 0], gradient[1, 0] - gradient[0, 1]
    )


@wp.kernel
def buoy(
    launch: LaunchRange,
    poses: wp.array[pose7],
    lifts: wp.array[vec3],
    centroids: wp.array[vec3],
    wrenches: wp.array[vec6],
) -> None:
    """`lifts`, in N, act at `centroids`, which are from the centres of mass in the bodies' axes."""
    for row in grid_stride(launch, wp.tid()):
        arm = wp.quat_rotate(orientation_of(poses[row]), centroids[row])
        wrenches[row] = joined(lifts[row], wp.cross(arm, lifts[row]))


@wp.kernel
def resist(
    launch: LaunchRange,
    poses: wp.array[pose7],
    laws: wp.array[int],
    own: wp.array[BodyResistance],
    flows: wp.array[vec3],
    gradients: wp.array[mat33],
    resistances: wp.array[mat66],
    backgrounds: wp.array[vec6],
) -> None:
    """`laws` gives each row's place in `own`. `gradients` is empty for uniform flows."""
    for row in grid_stride(launch, wp.tid()):
        matrix = own[laws[row]].matrix
        if own[laws[row]].is_round == 0 or is_traced():
            matrix = turned_block(matrix, wp.quat_to_matrix(orientation_of(poses[row])))
        spin = vec3()
        if gradients.shape[0] > 0:
            spin = spin_of(gradients[row])
        resistances[row] = matrix
        backgrounds[row] = matrix * joined(flows[row], spin)
