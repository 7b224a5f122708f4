"""Rotations as quaternions, rotation vectors and matrices."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TAU, TWO, ZERO, f64, mat33, quat, vec3
from mime_warp.kernels.base.thresholds import (
    LEAST_DETERMINANT,
    MOST_POLAR_ITERATIONS,
    POLAR_TOLERANCE,
    SERIES_SQUARED_ANGLE,
)


@wp.func
def turn_by(rotation_vector: vec3) -> quat:
    """The turn about `rotation_vector` by its length in radians."""
    square = HALF * HALF * wp.length_sq(rotation_vector)
    if square < SERIES_SQUARED_ANGLE:
        sinc = f64(ONE)
        cosine = f64(ONE)
        for k in range(5, 0, -1):
            sinc = ONE - square * sinc * (ONE / f64(2 * k * (2 * k + 1)))
            cosine = ONE - square * cosine * (ONE / f64(2 * k * (2 * k - 1)))
        half = HALF * sinc * rotation_vector
        return quat(half[0], half[1], half[2], cosine)
    angle = wp.length(rotation_vector)
    axis = rotation_vector * (wp.sin(HALF * angle) / angle)
    return quat(axis[0], axis[1], axis[2], wp.cos(HALF * angle))


@wp.func
def rotation_vector(turn: quat) -> vec3:
    """The inverse of `turn_by`, no longer than pi."""
    axis = wp.where(turn[3] < ZERO, -TWO, TWO) * vec3(turn[0], turn[1], turn[2])
    square = HALF * HALF * wp.length_sq(axis)
    if square < SERIES_SQUARED_ANGLE * turn[3] * turn[3]:
        secant = ONE / wp.abs(turn[3])
        square *= secant * secant
        series = f64(ZERO)
        for k in range(7, -1, -1):
            series = ONE / f64(2 * k + 1) - square * series
        return axis * (series * secant)
    sine = wp.sqrt(square)
    return axis * (wp.atan2(sine, wp.abs(turn[3])) / sine)


@wp.func
def nearest_vector(vector: vec3, near: vec3) -> vec3:
    """Of the rotation vectors that give the same turn as `vector`, the one that is `near`."""
    angle = wp.length(vector)
    if angle == ZERO:
        return vector
    return vector * (ONE + TAU * wp.round((wp.dot(near, vector) / angle - angle) / TAU) / angle)


@wp.func
def nearest_turn(deformation: mat33) -> mat33:
    """The rotation of its polar decomposition, by Higham's scaled iteration. Its determinant is positive."""
    turn = mat33(deformation)
    for _ in range(MOST_POLAR_ITERATIONS):
        cofactors = wp.matrix_from_rows(
            wp.cross(turn[1], turn[2]), wp.cross(turn[2], turn[0]), wp.cross(turn[0], turn[1])
        )
        volume = wp.max(wp.dot(turn[0], cofactors[0]), LEAST_DETERMINANT)
        scale = wp.sqrt(wp.sqrt(wp.ddot(cofactors, cofactors) / wp.ddot(turn, turn)) / volume)
        change = HALF * (scale * turn + cofactors / (scale * volume)) - turn
        turn += change
        if wp.ddot(change, change) < POLAR_TOLERANCE:
            break
    return turn
