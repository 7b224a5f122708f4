"""The load on the magnetised segments of rods. A row is a vertex, and the segment that starts at it."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, mat33, vec3, vec4
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.rod_frames import stored_frame

wp.set_module_options(OPTIONS)


@wp.kernel
def load_rods(
    launch: LaunchRange,
    neighbours: wp.array[wp.vec2i],
    own_moments: wp.array[vec3],
    orientations: wp.array[vec4],
    fluxes: wp.array[vec3],
    gradients: wp.array[mat33],
    moments: wp.array[vec3],
    forces: wp.array[vec3],
    couplings: wp.array[mat33],
) -> None:
    """`own_moments` are in each segment's axes. The rod finds the torque from `couplings`, implicitly."""
    for row in grid_stride(launch, wp.tid()):
        before = neighbours[row][0]
        after = neighbours[row][1]
        moment = vec3()
        coupling = mat33()
        if before >= 0:
            moment += HALF * wp.quat_rotate(stored_frame(orientations[before]), own_moments[before])
        if after >= 0:
            moment += HALF * wp.quat_rotate(stored_frame(orientations[row]), own_moments[row])
            coupling = wp.outer(HALF * (fluxes[row] + fluxes[after]), own_moments[row])
        moments[row] = moment
        forces[row] = moment * gradients[row]
        couplings[row] = coupling
