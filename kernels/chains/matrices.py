"""Products and solves with a mechanism's matrices, be they dense or recursive. They overwrite its twists."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, f64
from mime_warp.kernels.chains.dense import factorise_densely, row_times, solve_densely
from mime_warp.kernels.chains.model import Chains, Mechanism, is_recursive
from mime_warp.kernels.chains.recursive import factorise_recursively, multiply_recursively, solve_recursively


@wp.func(inline=True)
def multiply_by(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    matrix: wp.array2d[f64],
    scale: f64,
    vector: wp.array2d[f64],
) -> None:
    """Into `product`, for a `matrix` that holds `scale` times the links' part of `inertial`."""
    if is_recursive(own):
        multiply_recursively(chains, own, world, matrix, scale, vector)
    else:
        for k in range(own.freedoms.first, own.freedoms.end):
            chains.product[world, k] = row_times(own, world, matrix, k, vector)


@wp.func(inline=True)
def factorise(chains: wp.ref[Chains], own: Mechanism, world: int, is_symmetric: bool) -> None:
    """The `factors`, which hold `inertial` and whatever has been added to that."""
    if is_recursive(own):
        for index in range(own.links.first, own.links.end):
            chains.blocks[world, index] = chains.masses[world, index]
        factorise_recursively(chains, own, world, ONE, True)
    else:
        factorise_densely(own, world, is_symmetric, chains.factors)


@wp.func(inline=True)
def solve(chains: wp.ref[Chains], own: Mechanism, world: int, vector: wp.array2d[f64]) -> None:
    """In place, with the last factorisation."""
    if is_recursive(own):
        solve_recursively(chains, own, world, vector)
    else:
        solve_densely(own, world, chains.factors, vector)
