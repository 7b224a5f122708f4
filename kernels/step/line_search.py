"""How far to go along a Newton step, island by island: to about where the objective stops falling.

The step minimises a quadratic model, whose slope rises from -`descent` at length 0 to zero at length 1. Each
term adds what the model has missed of it. A bracketed Newton iteration on that slope then finds a length that
meets the strong Wolfe curvature condition. Slopes do not cancel as differences of energies would.

A straight step stretches an element that it rotates, and the next iteration undoes that. In a stiff body this
passing strain outweighs all else, and would cut every step short: the Maratos effect. A steel rod would then
hardly swing. So in such islands, and for affine bodies, each element takes its rotation as exact.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, ZERO, f64, linear, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at, raise_flag
from mime_warp.kernels.base.prefetch import ahead, fetch
from mime_warp.kernels.base.thresholds import MOST_LINE_SEARCH_TRIALS, WOLFE_CURVATURE
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.contacts import LEFT_OUT, ContactWorkspace
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.linear_system import ElasticHessian, Elements, TermSums
from mime_warp.kernels.types.particles import Particles, elastic_weight
from mime_warp.kernels.types.summaries import MODEL_ERRORS, ModelError, add_errors, secant_error

wp.set_module_options(OPTIONS)


@wp.func
def elements_slope_error(
    particle: int, weight: f64, length: f64, step: wp.array[vec6], elements: Elements, hessian: ElasticHessian
) -> f64:
    """The slopes of the elements whose first corner is `particle`, less its row of their quadratic model."""
    slope = f64(ZERO)
    force = vec3()
    for place in range(elements.corner_starts[particle], elements.corner_starts[particle + 1]):
        fetch(elements.forces, ahead(elements.corners, place), 1)
        corner = elements.corners[place]
        force += elements.forces[corner]
        if corner % 4 == 0:
            slope += elements.slopes[corner // 4]
    resisted = vec3()
    for block in range(hessian.starts[particle], hessian.starts[particle + 1]):
        resisted += hessian.blocks[block] * linear(step[hessian.columns[block]])
    return weight * slope + wp.dot(weight * force - length * resisted, linear(step[particle]))


@wp.kernel
def gather_model_errors(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    step: wp.array[vec6],
    workspace: ContactWorkspace,
    elements: Elements,
    hessian: ElasticHessian,
    sums: TermSums,
    errors: wp.array[ModelError],
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        place = item_at(launch, rank)
        if islands.states[islands.runs.of[place]].line_search_trial == 0:
            continue
        particle = islands.particles[place]
        total = ModelError()
        for member in range(workspace.starts[particle], workspace.starts[particle + 1]):
            contact = workspace.members[member] // workspace.slots
            if workspace.acting[contact] == LEFT_OUT:
                continue
            if workspace.jacobians[contact].owner == workspace.members[member] % workspace.slots:
                total = add_errors(total, workspace.trials[contact].model_error)
        if sums.force.shape[0] > 0:
            length = islands.states[islands.runs.of[place]].step_length
            weight = elastic_weight(particles, particle)
            error = elements_slope_error(particle, weight, length, step, elements, hessian)
            if sums.slope_error.shape[0] > 0:
                error += weight * sums.slope_error[particle]
                sums.slope_error[particle] = ZERO
            total = add_errors(total, secant_error(error, length))
        errors[place] = total


@wp.kernel
def refine_step_lengths(
    launch: LaunchRange, errors: wp.array[ModelError], islands: Islands, any_searching: wp.array[int]
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        if islands.states[index].line_search_trial == 0:
            continue
        island = islands.states[index]
        error = MODEL_ERRORS.total(errors, islands.runs.spans[index])
        slope = error.slope - (ONE - island.step_length) * island.descent
        # Past the minimum the objective may have risen overall, so a solve that drags on allows ever less.
        too_long = slope > WOLFE_CURVATURE * island.relaxation * island.descent
        # The first trial is the longest step that is safe.
        too_short = island.line_search_trial > 1 and slope < -WOLFE_CURVATURE * island.descent
        is_spent = island.line_search_trial > MOST_LINE_SEARCH_TRIALS or island.descent <= ZERO
        if not (too_long or too_short) or is_spent:
            island.line_search_trial = 0
        else:
            if slope > ZERO:
                island.longest_step = island.step_length
            else:
                island.shortest_step = island.step_length
            length = island.step_length - slope / (error.curvature + island.descent)
            if not (length > island.shortest_step and length < island.longest_step):
                length = HALF * (island.shortest_step + island.longest_step)
            island.step_length = length
            island.line_search_trial = island.line_search_trial + 1
            raise_flag(any_searching)
        islands.states[index] = island
