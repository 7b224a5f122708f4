"""The geometric stiffness of loops that are near a singular pose, or under a great load.

Loop forces normally keep their directions from the step's start, which keeps the energy. But then they cannot
hold a loop whose Jacobian is about to lose rank, and they swing a light link ever wider. In those cases the
loops are made implicit: they take their directions from the step's end.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, TINY, TWO, ZERO, angular, f64, linear
from mime_warp.kernels.base.spatial import twist_at
from mime_warp.kernels.base.thresholds import LEAST_LOOP_LENGTH, POWER_ITERATIONS
from mime_warp.kernels.chains.coordinates import find_loop_jacobian
from mime_warp.kernels.chains.dense import (
    add_diagonal,
)
from mime_warp.kernels.chains.kinematics import within
from mime_warp.kernels.chains.matrices import solve
from mime_warp.kernels.chains.model import LENGTH, SHIFT, THRUST, Chains, Mechanism, transform

GOLDEN_ANGLE = f64(2.4)  # rad: its multiples make a first guess that has no pattern


@wp.func(inline=True)
def bound_loop_geometric_stiffness(
    chains: wp.ref[Chains], own: Mechanism, world: int, poses: wp.array2d[transform]
) -> None:
    """Put in `middle` a rough bound on each freedom's geometric stiffness from loops, times dt."""
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.middle[world, k] = ZERO
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        if each.loop < 0:
            continue
        force = f64(ZERO)
        for place in range(each.rows.first, each.rows.end):
            row = chains.rows[world, place]
            force += wp.clamp(row.force, row.low, row.high)
        for term in range(each.loop, chains.loop_constraints[world, each.loop].end):
            loop = chains.loop_constraints[world, term]
            point = within(poses, world, loop.links[0], loop.first).p
            length = wp.max(
                wp.length(point - within(poses, world, loop.links[1], loop.second).p),
                LEAST_LOOP_LENGTH * own.size,
            )
            ends = wp.vec2i(loop.links)
            while ends[0] != ends[1]:  # parents come first, so the later link is never above the other
                side = wp.where(ends[0] > ends[1], 0, 1)
                link = chains.links[world, ends[side]]
                ends[side] = link.parent
                for k in range(link.count):
                    twist = twist_at(
                        chains.axes[world, link.column + k], point - chains.origins[world, own.index]
                    )
                    curvature = wp.length_sq(angular(twist))
                    if loop.type == SHIFT or loop.type == THRUST or loop.type == LENGTH:
                        curvature = wp.length(angular(twist)) * wp.length(linear(twist))
                    if loop.type == LENGTH:
                        curvature += wp.length_sq(linear(twist)) / length
                    stiffness = TWO * chains.substeps[world].dt * wp.abs(loop.weight * force) * curvature
                    chains.middle[world, link.freedom + k] = (
                        chains.middle[world, link.freedom + k] + stiffness
                    )


@wp.func(inline=False)
def needs_implicit_loops(chains: wp.ref[Chains], own: Mechanism, world: int) -> bool:
    """Whether the loops' geometric stiffness outweighs the inertia, by power iteration on the `factors`."""
    bound_loop_geometric_stiffness(chains, own, world, chains.start_poses)
    size = f64(ZERO)
    for k in range(own.freedoms.first, own.freedoms.end):
        guess = wp.where(
            chains.middle[world, k] > ZERO, wp.cos(f64(k - own.freedoms.first) * GOLDEN_ANGLE), ZERO
        )
        chains.change[world, k] = guess / wp.sqrt(chains.middle[world, k] + TINY)
    growth = f64(ZERO)
    for _ in range(POWER_ITERATIONS):
        for k in range(own.freedoms.first, own.freedoms.end):
            chains.change[world, k] = chains.middle[world, k] * chains.change[world, k]
        solve(chains, own, world, chains.change)
        before = size
        size = ZERO
        for k in range(own.freedoms.first, own.freedoms.end):
            size += chains.middle[world, k] * chains.change[world, k] * chains.change[world, k]
        growth = size / wp.max(before, TINY)
    return growth > ONE


@wp.func(inline=False)
def relinearise_loops(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    """Find the loops' Jacobians at the end poses, which `chains.axes` must be for."""
    for index in range(own.coordinates.first, own.coordinates.end):
        if chains.coordinates[world, index].loop >= 0:
            find_loop_jacobian(chains, own, chains.coordinates[world, index], world, chains.end_poses)


@wp.func(inline=False)
def add_loop_geometric_stiffness(
    chains: wp.ref[Chains], own: Mechanism, world: int, scale: f64, matrix: wp.array2d[f64]
) -> f64:
    """Add the bound on it, times `scale`. Returns the bound's trace."""
    bound_loop_geometric_stiffness(chains, own, world, chains.end_poses)
    trace = f64(ZERO)
    for k in range(own.freedoms.first, own.freedoms.end):
        add_diagonal(own, world, k, scale * chains.middle[world, k], matrix)
        trace += chains.middle[world, k]
    return trace
