"""The float64 types and constants of all kernels. A bare literal is float32, and does not mix with them."""

import warp as wp

f64 = wp.float64
vec2 = wp.vec2d
vec3 = wp.vec3d
vec4 = wp.vec4d
vec6 = wp.spatial_vectord  # here always [linear; angular]
mat33 = wp.mat33d
mat66 = wp.spatial_matrixd
quat = wp.quatd  # (x, y, z, w)

ZERO = f64(0.0)
HALF = f64(0.5)
ONE = f64(1.0)
TWO = f64(2.0)
THREE = f64(3.0)
FOUR = f64(4.0)
HUGE = f64(1e100)


@wp.func
def linear(pair: vec6) -> vec3:
    return vec3(pair[0], pair[1], pair[2])


@wp.func
def angular(pair: vec6) -> vec3:
    return vec3(pair[3], pair[4], pair[5])


@wp.func
def joined(first: vec3, second: vec3) -> vec6:
    return vec6(first[0], first[1], first[2], second[0], second[1], second[2])


@wp.func
def identity() -> mat33:
    return wp.identity(3, dtype=f64)


@wp.func
def least(values: vec4) -> f64:
    return wp.min(wp.min(values[0], values[1]), wp.min(values[2], values[3]))


@wp.func
def positive_part(symmetric: mat33) -> mat33:
    """The matrix with its negative eigenvalues set to zero."""
    scale = wp.sqrt(wp.ddot(symmetric, symmetric))
    if scale == ZERO:
        return symmetric
    # Warp's solver has absolute thresholds, so it is given numbers near one.
    axes, values = wp.eig3(symmetric / scale)
    return axes * wp.diag(scale * wp.max(values, vec3())) * wp.transpose(axes)


@wp.func
def inverse_of_positive(matrix: mat66, size: int) -> mat66:
    """Inverts the leading `size` rows and columns. Cofactors would cancel under a stiff contact."""
    result = mat66(matrix)
    for k in range(size):
        pivot = ONE / result[k, k]
        result[k, k] = ONE
        row = result[k] * pivot
        for i in range(size):
            factor = result[i, k]
            result[i, k] = ZERO
            result[i] = result[i] - factor * row
        result[k] = row
    return result
