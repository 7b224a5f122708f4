"""A vector field's value at a point."""

import warp as wp

from mime_warp.kernels.base.algebra import mat33, vec3


@wp.struct
class FieldValue:
    vector: vec3
    gradient: mat33  # G_ij = d vector_i / dx_j


@wp.func
def turned(axes: mat33, value: FieldValue) -> FieldValue:
    """From a frame into its parent's. The columns of `axes` are those of the frame."""
    return FieldValue(axes * value.vector, axes * value.gradient * wp.transpose(axes))
