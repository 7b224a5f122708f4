"""Joints with three free turns, whose positions are a rotation vector."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, f64, vec3
from mime_warp.kernels.base.thresholds import LEAST_HALF_ANGLE


@wp.func
def component_rate(vector: vec3, component: int) -> vec3:
    """One row of the inverse left Jacobian of SO(3).

    Its dot product with the angular velocity is the rate of that `component` of the rotation `vector`.
    """
    half = wp.max(HALF * wp.length(vector), LEAST_HALF_ANGLE)
    factor = (ONE - half / wp.tan(half)) / (f64(4.0) * half * half)
    axis = vec3()
    axis[component] = ONE
    across = wp.cross(vector, axis)
    return axis + HALF * across + factor * wp.cross(vector, across)
