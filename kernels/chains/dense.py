"""A mechanism's small dense matrices, and vectors over its freedoms."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, TINY, ZERO, f64
from mime_warp.kernels.chains.model import Mechanism, entry_of


@wp.func(inline=True)
def copy_vector(own: Mechanism, world: int, source: wp.array2d[f64], target: wp.array2d[f64]) -> None:
    for k in range(own.freedoms.first, own.freedoms.end):
        target[world, k] = source[world, k]


@wp.func(inline=True)
def scale_matrix(
    own: Mechanism, world: int, factor: f64, source: wp.array2d[f64], target: wp.array2d[f64]
) -> None:
    first = entry_of(own, own.freedoms.first, own.freedoms.first)
    for entry in range(first, entry_of(own, own.freedoms.end - 1, own.freedoms.end - 1) + 1):
        target[world, entry] = wp.where(factor == ZERO, ZERO, factor * source[world, entry])


@wp.func(inline=True)
def add_matrix(own: Mechanism, world: int, source: wp.array2d[f64], target: wp.array2d[f64]) -> None:
    first = entry_of(own, own.freedoms.first, own.freedoms.first)
    for entry in range(first, entry_of(own, own.freedoms.end - 1, own.freedoms.end - 1) + 1):
        target[world, entry] = target[world, entry] + source[world, entry]


@wp.func(inline=True)
def add_diagonal(own: Mechanism, world: int, freedom: int, value: f64, matrix: wp.array2d[f64]) -> None:
    entry = entry_of(own, freedom, freedom)
    matrix[world, entry] = matrix[world, entry] + value


@wp.func(inline=True)
def row_times(own: Mechanism, world: int, matrix: wp.array2d[f64], row: int, vector: wp.array2d[f64]) -> f64:
    total = f64(ZERO)
    for column in range(own.freedoms.first, own.freedoms.end):
        total += matrix[world, entry_of(own, row, column)] * vector[world, column]
    return total


@wp.func(inline=True)
def eliminated(own: Mechanism, world: int, matrix: wp.array2d[f64], row: int, column: int, end: int) -> f64:
    """An entry, once the pivots before `end` have been eliminated from it."""
    value = matrix[world, entry_of(own, row, column)]
    for k in range(own.freedoms.first, end):
        value -= matrix[world, entry_of(own, row, k)] * matrix[world, entry_of(own, k, column)]
    return value


@wp.func(inline=True)
def factorise_densely(own: Mechanism, world: int, is_symmetric: bool, matrix: wp.array2d[f64]) -> None:
    """Doolittle's L U, in place, with the pivots inverted.

    The matrix's symmetric part is positive definite, so no rows need to be swapped.
    """
    for k in range(own.freedoms.first, own.freedoms.end):
        pivot = eliminated(own, world, matrix, k, k, k)
        inverse = wp.where(wp.abs(pivot) > TINY, ONE / pivot, ZERO)
        matrix[world, entry_of(own, k, k)] = inverse
        for other in range(k + 1, own.freedoms.end):
            value = eliminated(own, world, matrix, k, other, k)
            matrix[world, entry_of(own, k, other)] = value
            if not is_symmetric:
                value = eliminated(own, world, matrix, other, k, k)
            matrix[world, entry_of(own, other, k)] = inverse * value


@wp.func(inline=True)
def solve_densely(own: Mechanism, world: int, factors: wp.array2d[f64], vector: wp.array2d[f64]) -> None:
    """By forward and back substitution, in place."""
    first = own.freedoms.first
    end = own.freedoms.end
    for row in range(first, end):
        value = vector[world, row]
        for column in range(first, row):
            value -= factors[world, entry_of(own, row, column)] * vector[world, column]
        vector[world, row] = value
    for row in range(end - 1, first - 1, -1):
        value = vector[world, row]
        for column in range(row + 1, end):
            value -= factors[world, entry_of(own, row, column)] * vector[world, column]
        vector[world, row] = value * factors[world, entry_of(own, row, row)]
