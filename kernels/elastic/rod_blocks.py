"""Algebra on the 4x4 blocks of rods. It works on whole rows, which a CPU holds in vector registers."""

import warp as wp

from mime_warp.kernels.base.algebra import f64, mat33, vec3, vec4
from mime_warp.kernels.elastic.rod_types import mat44


@wp.func
def combined(weights: vec4, block: mat44) -> vec4:
    """`weights` times the `block`."""
    return (weights[0] * block[0] + weights[1] * block[1]) + (weights[2] * block[2] + weights[3] * block[3])


@wp.func
def times(first: mat44, second: mat44) -> mat44:
    return wp.matrix_from_rows(
        combined(first[0], second),
        combined(first[1], second),
        combined(first[2], second),
        combined(first[3], second),
    )


@wp.func
def plus(first: mat44, weight: f64, second: mat44) -> mat44:
    return wp.matrix_from_rows(
        first[0] + weight * second[0],
        first[1] + weight * second[1],
        first[2] + weight * second[2],
        first[3] + weight * second[3],
    )


@wp.func
def scaled(left: vec4, block: mat44, right: vec4) -> mat44:
    """Its rows by `left`, and its columns by `right`."""
    return wp.matrix_from_rows(
        left[0] * wp.cw_mul(block[0], right),
        left[1] * wp.cw_mul(block[1], right),
        left[2] * wp.cw_mul(block[2], right),
        left[3] * wp.cw_mul(block[3], right),
    )


@wp.func
def bordered(block: mat33, column: vec3, row: vec3, corner: f64) -> mat44:
    result = mat44()
    for i in range(3):
        for j in range(3):
            result[i, j] = block[i, j]
        result[i, 3] = column[i]
        result[3, i] = row[i]
    result[3, 3] = corner
    return result


@wp.func
def three_by_three(block: mat44, first: int) -> mat33:
    result = mat33()
    for i in range(3):
        for j in range(3):
            result[i, j] = block[first + i, first + j]
    return result
