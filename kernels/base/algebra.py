"""The float64 types and constants of all kernels. A bare literal is float32, and does not mix with them."""

import math

import warp as wp

f64 = wp.float64
vec2 = wp.vec2d
vec3 = wp.vec3d
vec4 = wp.vec4d
vec6 = wp.spatial_vectord  # here always [linear; angular]
mat33 = wp.mat33d
mat66 = wp.spatial_matrixd
pose7 = wp.types.vector(7, f64)  # a position in m, then a unit quaternion (w, x, y, z)
quat = wp.quatd  # (x, y, z, w)

ZERO = f64(0.0)
HALF = f64(0.5)
ONE = f64(1.0)
TWO = f64(2.0)
THREE = f64(3.0)
FOUR = f64(4.0)
TAU = f64(math.tau)
TINY = f64(1e-300)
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
def position_of(pose: pose7) -> vec3:
    return vec3(pose[0], pose[1], pose[2])


@wp.func
def orientation_of(pose: pose7) -> quat:
    """As Warp orders a quaternion, which is (x, y, z, w)."""
    return quat(pose[4], pose[5], pose[6], pose[3])


@wp.func
def pose_of(position: vec3, turn: quat) -> pose7:
    return pose7(position[0], position[1], position[2], turn[3], turn[0], turn[1], turn[2])


@wp.func
def symmetric_block(sliding: mat33, coupling: mat33, turning: mat33) -> mat66:
    """[sliding coupling^T; coupling turning]."""
    matrix = mat66()
    for i in range(3):
        for j in range(3):
            matrix[i, j] = sliding[i, j]
            matrix[3 + i, j] = coupling[i, j]
            matrix[j, 3 + i] = coupling[i, j]
            matrix[3 + i, 3 + j] = turning[i, j]
    return matrix


@wp.func
def block_of(matrix: mat66, row: int, column: int) -> mat33:
    """The quarter that begins at `row` and `column`, each 0 or 3."""
    block = mat33()
    for i in range(3):
        for j in range(3):
            block[i, j] = matrix[row + i, column + j]
    return block


@wp.func
def symmetric_part(matrix: mat33) -> mat33:
    return HALF * (matrix + wp.transpose(matrix))


@wp.func
def identity() -> mat33:
    return wp.identity(3, dtype=f64)


@wp.func
def least(values: vec4) -> f64:
    return wp.min(wp.min(values[0], values[1]), wp.min(values[2], values[3]))


@wp.func
def is_positive(symmetric: mat33) -> bool:
    minor = symmetric[0, 0] * symmetric[1, 1] - symmetric[0, 1] * symmetric[0, 1]
    return symmetric[0, 0] > ZERO and minor > ZERO and wp.determinant(symmetric) > ZERO


@wp.func
def inverse_of_positive(symmetric: mat33) -> mat33:
    """By L D L^T, since cofactors would cancel under a stiff contact."""
    first = ONE / symmetric[0, 0]
    l10 = symmetric[1, 0] * first
    l20 = symmetric[2, 0] * first
    second = ONE / (symmetric[1, 1] - l10 * symmetric[1, 0])
    rest = symmetric[2, 1] - l20 * symmetric[1, 0]
    l21 = rest * second
    third = ONE / (symmetric[2, 2] - l20 * symmetric[2, 0] - l21 * rest)
    middle = vec3(-l10, ONE, ZERO)
    last = vec3(l10 * l21 - l20, -l21, ONE)
    return wp.diag(vec3(first, ZERO, ZERO)) + wp.outer(second * middle, middle) + wp.outer(third * last, last)
