"""Products and solves whose cost is linear in the links, for a large mechanism that is a plain tree.

Its matrices are J^T B J, for a block B of each link, plus a diagonal. Only their whole diagonals are stored.
The factorisation is the articulated body algorithm (Featherstone 1983), taken a freedom at a time.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, TINY, ZERO, f64, vec6
from mime_warp.kernels.chains.model import Chains, Mechanism, entry_of


@wp.func(inline=False)
def multiply_recursively(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    matrix: wp.array2d[f64],
    scale: f64,
    vector: wp.array2d[f64],
) -> None:
    """Into `product`, for a `matrix` that holds `scale` times the links' `masses`."""
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        twist = vec6()
        if link.parent >= 0:
            twist = chains.twists[world, link.parent]
        for k in range(link.count):
            twist += vector[world, link.freedom + k] * chains.columns[world, link.column + k].start_axis
        chains.twists[world, index] = twist
        chains.wrenches[world, index] = (scale * twist) * chains.masses[world, index]
    for index in range(own.links.end - 1, own.links.first - 1, -1):
        link = chains.links[world, index]
        wrench = chains.wrenches[world, index]
        for k in range(link.count):
            freedom = link.freedom + k
            of_links = scale * chains.columns[world, link.column + k].inertia
            force = (matrix[world, entry_of(own, freedom, freedom)] - of_links) * vector[world, freedom]
            chains.product[world, freedom] = force + wp.dot(
                chains.columns[world, link.column + k].start_axis, wrench
            )
        if link.parent >= 0:
            chains.wrenches[world, link.parent] = chains.wrenches[world, link.parent] + wrench


@wp.func(inline=False)
def factorise_recursively(
    chains: wp.ref[Chains], own: Mechanism, world: int, scale: f64, at_start: bool
) -> None:
    """For the links' `blocks`, and what `factors` holds beyond `scale` times their `masses`.

    The blocks are for the axes of the start, or else for `chains.axes`.
    """
    for index in range(own.links.end - 1, own.links.first - 1, -1):
        link = chains.links[world, index]
        block = chains.blocks[world, index]
        for k in range(link.count - 1, -1, -1):
            column = chains.columns[world, link.column + k]
            column.axis = wp.where(at_start, column.start_axis, chains.axes[world, link.column + k])
            wrench = column.axis * block
            pivot = (
                chains.factors[world, entry_of(own, link.freedom + k, link.freedom + k)]
                - scale * column.inertia
            )
            pivot += wp.dot(column.axis, wrench)
            column.inverse_pivot = wp.where(wp.abs(pivot) > TINY, ONE / pivot, ZERO)
            column.gain = column.inverse_pivot * wrench
            block -= wp.outer(column.gain, wrench)
            chains.columns[world, link.column + k] = column
        if link.parent >= 0:
            chains.blocks[world, link.parent] = chains.blocks[world, link.parent] + block


@wp.func(inline=False)
def solve_recursively(chains: wp.ref[Chains], own: Mechanism, world: int, vector: wp.array2d[f64]) -> None:
    """In place: inward, each joint passes on the force that it cannot take up, and outward it moves."""
    for index in range(own.links.first, own.links.end):
        chains.wrenches[world, index] = vec6()
    for index in range(own.links.end - 1, own.links.first - 1, -1):
        link = chains.links[world, index]
        wrench = chains.wrenches[world, index]
        for k in range(link.count - 1, -1, -1):
            left = vector[world, link.freedom + k] - wp.dot(
                chains.columns[world, link.column + k].axis, wrench
            )
            vector[world, link.freedom + k] = left
            wrench += left * chains.columns[world, link.column + k].gain
        if link.parent >= 0:
            chains.wrenches[world, link.parent] = chains.wrenches[world, link.parent] + wrench
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        twist = vec6()
        if link.parent >= 0:
            twist = chains.twists[world, link.parent]
        for k in range(link.count):
            rate = vector[world, link.freedom + k] * chains.columns[world, link.column + k].inverse_pivot
            rate -= wp.dot(chains.columns[world, link.column + k].gain, twist)
            vector[world, link.freedom + k] = rate
            twist += rate * chains.columns[world, link.column + k].axis
        chains.twists[world, index] = twist
