"""A vector field whose gradient is the same everywhere."""

import warp as wp

from mime_warp.kernels.base.algebra import mat33, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spans import span_of
from mime_warp.kernels.base.warp_internals import OPTIONS

wp.set_module_options(OPTIONS)


@wp.struct
class LinearFields:
    origins: wp.array[vec3]  # m
    vectors: wp.array[vec3]  # at the origins
    gradients: wp.array[mat33]


@wp.kernel
def evaluate(
    launch: LaunchRange,
    fields: LinearFields,
    positions: wp.array[vec3],
    rows: wp.array[wp.vec2i],
    vectors: wp.array[vec3],
    gradients: wp.array[mat33],
) -> None:
    for point in grid_stride(launch, wp.tid()):
        row = span_of(rows[point]).first
        vectors[point] = fields.vectors[row] + fields.gradients[row] * (
            positions[point] - fields.origins[row]
        )
        gradients[point] = fields.gradients[row]
