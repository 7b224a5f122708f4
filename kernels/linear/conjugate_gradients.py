"""Preconditioned conjugate gradients, with its own scalars and its own stopping test for each island."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, ZERO, f64
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at, raise_flag
from mime_warp.kernels.base.thresholds import (
    CG_REDUCTION,
    CLOSE_CG_REDUCTION,
    MOST_CG_ITERATIONS,
    NEGLIGIBLE_RESIDUAL,
    ROUGH_CG_REDUCTION,
    ROUGH_ELASTIC_CG_REDUCTION,
    ROUGH_SOLVES,
    SMALL_ISLAND,
    SMALL_ISLAND_CG_REDUCTION,
    STIFF_RATIO,
    ZERO_RESIDUAL,
)
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.linear.assembly import precondition
from mime_warp.kernels.types.counters import LINEAR_ITERATIONS
from mime_warp.kernels.types.islands import Island, Islands, drags_on
from mime_warp.kernels.types.linear_system import LinearSystem
from mime_warp.kernels.types.particles import DEPENDENT, Particles
from mime_warp.kernels.types.summaries import RESIDUAL_NORMS, SUM, ResidualNorms

wp.set_module_options(OPTIONS)


@wp.func
def wanted_reduction(island: Island, particle_count: int) -> f64:
    """Of r.z. Newton's method is inexact: a solve that another must follow can be rough."""
    is_early = island.collision_free == 0 and island.solves <= ROUGH_SOLVES
    rough = wp.where(island.stiffness_ratio > ZERO, ROUGH_ELASTIC_CG_REDUCTION, ROUGH_CG_REDUCTION)
    factor = wp.where(is_early, rough, CG_REDUCTION)
    # A step that drags on may have light vertices under a heavy body, which a rough solve overlooks.
    # A squeezed body's drags on for its snaps, which a closer solve does not hasten.
    may_overlook = drags_on(island) and island.stiffness_ratio > ZERO and island.is_squeezed == 0
    if particle_count <= SMALL_ISLAND or may_overlook:
        factor = SMALL_ISLAND_CG_REDUCTION
    if island.cuts > ZERO:  # the solve's own error may be what would have crushed an element
        factor = wp.min(factor, CG_REDUCTION) * island.cuts * island.cuts
    # A stiff body's residual is mostly its strain, which would hide the error in its whole motion.
    excess = wp.max(island.stiffness_ratio / STIFF_RATIO, ONE)
    return wp.max(factor / (excess * excess), CLOSE_CG_REDUCTION)


@wp.kernel
def begin_solving(
    launch: LaunchRange, norms: wp.array[ResidualNorms], islands: Islands, any_solving: wp.array[int]
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        islands.states[index].solving = 0
        if islands.states[index].iterating == 1:
            span = islands.runs.spans[index]
            total = RESIDUAL_NORMS.total(norms, span)
            islands.states[index].rz = total.rz
            islands.states[index].rz_tolerance = (
                wanted_reduction(islands.states[index], span.end - span.first) * total.rz
            )
            islands.states[index].cg_iterations = 0
            islands.states[index].descent = ZERO
            if not total.squared_error <= ZERO_RESIDUAL:
                islands.states[index].solving = 1
                raise_flag(any_solving)


@wp.kernel
def choose_alpha(
    launch: LaunchRange,
    curvatures: wp.array[f64],
    islands: Islands,
    any_solving: wp.array[int],
    counters: wp.array[wp.int64],
) -> None:
    """Its first thread also counts the iteration and clears `any_solving`, which saves two launches."""
    for rank in grid_stride(launch, wp.tid()):
        if rank == 0:
            any_solving[0] = 0
            counters[LINEAR_ITERATIONS] = counters[LINEAR_ITERATIONS] + wp.int64(1)
        index = item_at(launch, rank)
        if islands.states[index].solving == 1:
            curvature = SUM.total(curvatures, islands.runs.spans[index])
            islands.states[index].cg_alpha = wp.where(
                curvature <= ZERO, ZERO, islands.states[index].rz / curvature
            )


@wp.kernel
def update_solution(
    launch: LaunchRange, particles: Particles, islands: Islands, system: LinearSystem
) -> None:
    """And the residual, but for the particles whose reduced coordinates hold that."""
    for rank in grid_stride(launch, wp.tid()):
        place = item_at(launch, rank)
        island = islands.runs.of[place]
        particle = islands.particles[place]
        system.norms[place] = ResidualNorms()
        if islands.states[island].solving == 1 and system.idle[particle] == 0:
            alpha = islands.states[island].cg_alpha
            system.solution[particle] = system.solution[particle] + alpha * system.direction[particle]
            if particles.role[particle] >= DEPENDENT:
                continue
            residual = system.residual[particle] - alpha * system.product[particle]
            system.norms[place] = precondition(system, particle, particles.role[particle], residual)


@wp.kernel
def choose_beta(
    launch: LaunchRange, norms: wp.array[ResidualNorms], islands: Islands, any_solving: wp.array[int]
) -> None:
    """Also ends the solves that have converged."""
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        if islands.states[index].solving == 1:
            total = RESIDUAL_NORMS.total(norms, islands.runs.spans[index])
            iterations = islands.states[index].cg_iterations + 1
            alpha = islands.states[index].cg_alpha
            going = (
                total.rz > islands.states[index].rz_tolerance and total.squared_error > NEGLIGIBLE_RESIDUAL
            )
            if going and alpha > ZERO and iterations < MOST_CG_ITERATIONS:
                raise_flag(any_solving)
            else:
                islands.states[index].solving = 0
            islands.states[index].descent = islands.states[index].descent + alpha * islands.states[index].rz
            islands.states[index].cg_beta = total.rz / islands.states[index].rz
            islands.states[index].rz = total.rz
            islands.states[index].cg_iterations = iterations


@wp.kernel
def update_direction(launch: LaunchRange, islands: Islands, system: LinearSystem) -> None:
    for rank in grid_stride(launch, wp.tid()):
        place = item_at(launch, rank)
        island = islands.runs.of[place]
        if islands.states[island].solving == 1:
            particle = islands.particles[place]
            kept = islands.states[island].cg_beta * system.direction[particle]
            system.direction[particle] = system.preconditioned[particle] + kept
