"""The constraint rows' part in a Newton step, by the active-set method.

While a row keeps its side, its force is exactly linear. A step ends where a row comes off one of its bounds.
A row that reaches a bound during the step is only weaker than the step supposed, so the objective always
falls.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HUGE, ONE, ZERO, f64
from mime_warp.kernels.base.thresholds import SHORTEST_ACTIVE_SET_STEP, SIMULTANEOUS_SWITCH
from mime_warp.kernels.base.tracing import is_traced
from mime_warp.kernels.chains.coordinates import add_effort, add_stiffness, applied_effort, rate_of
from mime_warp.kernels.chains.model import SPRING, Chains, Mechanism, Row
from mime_warp.kernels.types.summaries import ModelError


@wp.func(inline=True)
def shortfall(chains: wp.ref[Chains], coordinate: int, place: int, world: int, rate: f64) -> f64:
    """How far a row's `rate` is below its goal."""
    correction = wp.where(
        chains.kinds[world, place] == SPRING, ZERO, chains.rate_corrections[world, coordinate]
    )
    return chains.rows[world, place].goal - correction - rate


@wp.func
def force_of(row: Row, short: f64) -> f64:
    if is_traced() and row.stiffness == ZERO and row.side != 0:  # a constant force, whose gains may yet grow
        return row.high + row.stiffness * short
    return wp.where(row.side == 0, row.stiffness * short, wp.where(row.side > 0, row.high, row.low))


@wp.func
def exerted(row: Row) -> f64:
    """Its `force`, within its bounds."""
    if is_traced() and row.side != 0:  # it is on one, and a tie would halve its derivative
        return row.force
    return wp.clamp(row.force, row.low, row.high)


@wp.func(inline=True)
def add_row_forces(
    chains: wp.ref[Chains], own: Mechanism, world: int, velocities: wp.array2d[f64], forces: wp.array2d[f64]
) -> None:
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        rate = rate_of(chains, own, each, world, velocities)
        effort = f64(ZERO)
        if each.loop >= 0 and each.applied.first >= 0:
            effort = applied_effort(chains, each, world)
        for place in range(each.rows.first, each.rows.end):
            effort += force_of(chains.rows[world, place], shortfall(chains, index, place, world, rate))
        add_effort(chains, own, each, world, effort, forces)


@wp.func(inline=True)
def add_row_stiffness(chains: wp.ref[Chains], own: Mechanism, world: int, matrix: wp.array2d[f64]) -> None:
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        stiffness = f64(ZERO)
        for place in range(each.rows.first, each.rows.end):
            if chains.rows[world, place].side == 0:
                stiffness += chains.rows[world, place].stiffness
        if stiffness > ZERO:
            add_stiffness(chains, own, each, world, stiffness, matrix)


@wp.func(inline=True)
def ratio_test(
    chains: wp.ref[Chains], own: Mechanism, world: int, velocities: wp.array2d[f64], change: wp.array2d[f64]
) -> f64:
    """Set each row's `force` and `switch_fraction` for a `change`, and return the longest step length."""
    step_length = f64(ONE)
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        rate = rate_of(chains, own, each, world, velocities)
        gain = rate_of(chains, own, each, world, change)
        for place in range(each.rows.first, each.rows.end):
            row = chains.rows[world, place]
            short = shortfall(chains, index, place, world, rate)
            force = force_of(row, short - gain)
            switch_fraction = f64(HUGE)
            side = f64(row.side)
            if side * (row.stiffness * (short - gain) - force) < ZERO and row.low < row.high:
                switch_fraction = SHORTEST_ACTIVE_SET_STEP  # a first guess may be on the wrong side already
                if side * gain > ZERO:
                    switch_fraction = wp.max((short - force / row.stiffness) / gain, SHORTEST_ACTIVE_SET_STEP)
            chains.rows[world, place].force = force
            chains.rows[world, place].switch_fraction = switch_fraction
            step_length = wp.min(step_length, switch_fraction)
    return step_length


@wp.func(inline=True)
def rows_model_error(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    velocities: wp.array2d[f64],
    change: wp.array2d[f64],
    step_length: f64,
) -> ModelError:
    """For the line search: what Newton's model misses of the rows that reach a bound within `step_length`.

    A row that starts beyond its bounds is a guess that it will end between them, and counts as linear.
    """
    error = ModelError()
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        rate = rate_of(chains, own, each, world, velocities)
        gain = rate_of(chains, own, each, world, change)
        for place in range(each.rows.first, each.rows.end):
            row = chains.rows[world, place]
            start = force_of(row, shortfall(chains, index, place, world, rate))
            if row.side == 0 and start >= row.low and start <= row.high:
                modelled = start - step_length * row.stiffness * gain
                excess = modelled - wp.clamp(modelled, row.low, row.high)
                error.slope += excess * gain
                error.curvature -= wp.where(excess == ZERO, ZERO, row.stiffness * gain * gain)
    return error


@wp.func(inline=True)
def switch_rows(
    chains: wp.ref[Chains], own: Mechanism, world: int, velocities: wp.array2d[f64], step_length: f64
) -> bool:
    """Once that `step_length` has led to these `velocities`. Returns whether any row changed its side."""
    any_changed = bool(False)
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        for place in range(each.rows.first, each.rows.end):
            row = chains.rows[world, place]
            side = row.side
            if side != 0:
                side = wp.where(row.switch_fraction <= step_length * SIMULTANEOUS_SWITCH, 0, side)
            elif row.force > row.high or row.force < row.low:
                rate = rate_of(chains, own, each, world, velocities)
                force = force_of(row, shortfall(chains, index, place, world, rate))
                if wp.min(force, row.force) > row.high:
                    side = 1
                elif wp.max(force, row.force) < row.low:
                    side = -1
            if side != row.side:
                chains.rows[world, place].side = side
                any_changed = True
    return any_changed
