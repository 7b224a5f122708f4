"""Twists, wrenches and the 6x6 blocks between them: moved to other points, turned and inverted."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    ONE,
    ZERO,
    angular,
    block_of,
    joined,
    linear,
    mat33,
    mat66,
    symmetric_block,
    vec3,
    vec6,
)


@wp.func
def twist_at(twist: vec6, arm: vec3) -> vec6:
    return joined(linear(twist) + wp.cross(angular(twist), arm), angular(twist))


@wp.func
def wrench_from(wrench: vec6, arm: vec3) -> vec6:
    """About the origin, a wrench that is given about the end of `arm`."""
    return joined(linear(wrench), angular(wrench) + wp.cross(arm, linear(wrench)))


@wp.func
def block_from(block: mat66, arm: vec3) -> mat66:
    """About the origin, a symmetric block that is given about the end of `arm`."""
    cross = wp.skew(arm)
    coupling = block_of(block, 3, 0) + cross * block_of(block, 0, 0)
    turning = block_of(block, 3, 3) + cross * block_of(block, 0, 3) - coupling * cross
    return symmetric_block(block_of(block, 0, 0), coupling, turning)


@wp.func
def turned_block(block: mat66, axes: mat33) -> mat66:
    """In the world's axes, one that is given in a body's."""
    result = mat66()
    for down in range(2):
        for across in range(2):
            quarter = axes * block_of(block, 3 * down, 3 * across) * wp.transpose(axes)
            for i in range(3):
                for j in range(3):
                    result[3 * down + i, 3 * across + j] = quarter[i, j]
    return result


@wp.func
def inverse_of(block: mat66, least: vec6) -> mat66:
    """By Gauss-Jordan sweeps. A pivot below the `least` is rounding, and its motion is left out."""
    result = mat66(block)
    for k in range(6):
        inverse = wp.where(result[k, k] > least[k], ONE / result[k, k], ZERO)
        row = result[k]
        result -= wp.outer(inverse * row, row)
        for other in range(6):
            result[k, other] = inverse * row[other]
            result[other, k] = inverse * row[other]
        result[k, k] = -inverse
    return -result
