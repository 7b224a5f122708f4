"""Eigenvalues and singular values of 3x3 matrices, in closed form. Warp's iterate, and take far longer."""

import math

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    THREE,
    TINY,
    TWO,
    ZERO,
    f64,
    identity,
    mat33,
    vec3,
)

ROOT_THREE = f64(math.sqrt(3.0))


@wp.func
def lone_eigenvector(deviator: mat33) -> vec3:
    """Of the eigenvalue that lies furthest from the others, for a matrix of trace 0 and squared norm 6."""
    determinant = wp.determinant(deviator)
    # The greatest root of x^3 - 3 x = |det|. From this guess, three of Newton's steps leave only rounding.
    root = ROOT_THREE + (TWO - ROOT_THREE) * HALF * wp.abs(determinant)
    for _ in range(3):
        root = (TWO * root * root * root + wp.abs(determinant)) / (THREE * (root * root - ONE))
    shifted = deviator - wp.where(determinant < ZERO, -root, root) * identity()
    first = wp.cross(shifted[1], shifted[2])
    second = wp.cross(shifted[2], shifted[0])
    third = wp.cross(shifted[0], shifted[1])
    longer = wp.where(first[0] > second[1], first, second)
    return wp.normalize(wp.where(wp.max(first[0], second[1]) > third[2], longer, third))


@wp.func
def eigenvectors(symmetric: mat33) -> mat33:
    """As the rows of a rotation, by falling eigenvalue."""
    deviator = symmetric - wp.trace(symmetric) / THREE * identity()
    deviator -= wp.trace(deviator) / THREE * identity()  # what rounding has left
    square = wp.ddot(deviator, deviator)
    if square < TINY:
        return identity()
    deviator *= wp.sqrt(f64(6.0) / square)
    lone = lone_eigenvector(deviator)
    is_steep = wp.abs(lone[2]) > wp.abs(lone[0])
    u = wp.normalize(wp.where(is_steep, vec3(ZERO, -lone[2], lone[1]), vec3(-lone[1], lone[0], ZERO)))
    v = wp.cross(lone, u)
    # One Jacobi rotation in the plane of those two.
    along = wp.dot(u, deviator * u)
    across = wp.dot(v, deviator * v)
    mixed = wp.dot(u, deviator * v)
    half = HALF * (along - across)
    wide = wp.abs(half) + wp.sqrt(half * half + mixed * mixed)
    greater = u
    if wide * wide > TINY:
        greater = wp.normalize(wp.where(half > ZERO, wide * u + mixed * v, mixed * u + wide * v))
    if along + across < ZERO:
        return wp.matrix_from_rows(lone, greater, wp.cross(lone, greater))
    return wp.matrix_from_rows(greater, wp.cross(lone, greater), lone)


@wp.func
def svd(matrix: mat33):  # type: ignore[no-untyped-def]
    """U, S and V of U diag(S) V^T. U and V are rotations, so the last of S has the determinant's sign."""
    right = eigenvectors(wp.transpose(matrix) * matrix)
    images = right * wp.transpose(matrix)
    first = wp.normalize(images[0])
    second = wp.normalize(images[1] - wp.dot(images[1], first) * first)
    third = wp.cross(first, second)
    values = vec3(wp.dot(first, images[0]), wp.dot(second, images[1]), wp.dot(third, images[2]))
    return wp.matrix_from_cols(first, second, third), values, wp.transpose(right)


@wp.func
def positive_part(symmetric: mat33) -> mat33:
    """The matrix with its negative eigenvalues set to zero."""
    axes = eigenvectors(symmetric)
    result = mat33()
    for k in range(3):
        result += wp.outer(wp.max(wp.dot(axes[k], symmetric * axes[k]), ZERO) * axes[k], axes[k])
    return result
