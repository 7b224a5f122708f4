"""How far each world has stepped, and which piece of its step it is taking.

A world that finds its step too long halves it, as often as it must. Each piece is a *substep*.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, THREE, TINY, block_of, f64, mat33, mat66, vec2, vec6
from mime_warp.kernels.base.thresholds import (
    CONVERGENCE_HALVINGS,
    DOUBLING_MARGIN,
    LARGEST_PHASE,
    LARGEST_RELAXATION,
    LARGEST_SQUARED_SPEED,
    MOST_FAILURES,
    MOST_HALVINGS,
)

WHOLE_STEP = wp.constant(1 << MOST_HALVINGS)  # in the units of `Pace.elapsed`


@wp.struct
class Substep:
    dt: f64  # s
    inertia_dt: f64  # s: from the middle of the last substep to the middle of this one. Forces act over it
    time_left: f64  # s: from its start to the end of the step
    stiffening: f64  # how many times stiffer a mass is over it than over a whole step


@wp.struct
class Pace:
    """All zero is a cold start: the world's ports then hold all that is known of its motion."""

    halvings: int
    elapsed: int  # of the step at hand
    is_done: int  # 1 if its last substep ended a step
    failures: int  # substeps of the step at hand that did not converge
    last_dt: f64  # s


@wp.struct
class Verdict:
    """What the kernels of one substep have found. Each only ever sets a field to 1."""

    too_long: int  # it is dropped, and taken again in halves
    is_costly: int  # it is kept, but the next is half as long
    stays: int  # twice as long would be too long
    unconverged: int


@wp.struct
class Clock:
    dt: f64  # s: of a whole step
    steps: wp.array[wp.int64]  # (worlds,)
    paces: wp.array[Pace]
    substeps: wp.array[Substep]
    verdicts: wp.array[Verdict]
    failed: wp.array[int]  # (worlds,) 1 once a world's numbers are not finite; it then stands still
    halted: wp.array[int]  # (1,) 1 once a buffer has overflowed; the substep is then repeated
    is_split: wp.array[int]  # (1,) 1 while some worlds have yet to end the step, for which the others wait


@wp.func
def waits(clock: Clock, world: int) -> bool:
    return clock.is_split[0] == 1 and clock.paces[world].is_done == 1


@wp.func
def is_stepping(clock: Clock, world: int) -> bool:
    return clock.failed[world] == 0 and clock.verdicts[world].too_long == 0 and not waits(clock, world)


@wp.func
def may_commit(clock: Clock, world: int) -> bool:
    return clock.halted[0] == 0 and is_stepping(clock, world)


@wp.func
def limit_substep(clock: Clock, world: int, excess: f64) -> None:
    """`excess` is the substep's length over the longest that the caller can follow."""
    if excess > DOUBLING_MARGIN:
        clock.verdicts[world].stays = 1
        if excess > ONE and clock.paces[world].halvings < MOST_HALVINGS:
            clock.verdicts[world].too_long = 1


@wp.func
def phase_excess(stiffness: f64, inertia: f64, damping: f64, dt: f64) -> f64:
    """For `limit_substep`, of an explicit `stiffness` against that inertia and damping."""
    drag = HALF * LARGEST_RELAXATION * damping
    longest = drag + wp.sqrt(drag * drag + LARGEST_PHASE * LARGEST_PHASE * stiffness * inertia)
    return dt * stiffness / (longest + TINY)


@wp.func
def is_hopeless(clock: Clock, world: int) -> bool:
    return clock.paces[world].failures >= MOST_FAILURES


@wp.func
def struggle(clock: Clock, world: int) -> None:
    """For a solve that is slow to converge, and so might not on a longer substep."""
    if not is_hopeless(clock, world):
        clock.verdicts[world].stays = 1


@wp.func
def may_retry(clock: Clock, world: int) -> bool:
    return clock.paces[world].halvings < CONVERGENCE_HALVINGS and not is_hopeless(clock, world)


@wp.func
def give_up(clock: Clock, world: int) -> None:
    """For a solve that has not converged."""
    struggle(clock, world)
    if may_retry(clock, world):
        clock.verdicts[world].too_long = 1
    else:
        clock.verdicts[world].unconverged = 1


@wp.func
def is_cold(substep: Substep) -> bool:
    """Whether there is no earlier substep, so that whatever is kept from one must be passed over."""
    return substep.inertia_dt == HALF * substep.dt


@wp.func
def own_fraction(substep: Substep) -> f64:
    """Of `inertia_dt`: the part that lies in this substep."""
    return HALF * substep.dt / substep.inertia_dt


@wp.func
def decay_rates(resistance: mat66, added: mat66, mass: f64, inverse_inertia: mat33, dt: f64) -> vec2:
    """A rigid body's `decay` in sliding and in turning. `added` is its added mass over `dt`."""
    sliding = wp.abs(wp.trace(block_of(resistance, 0, 0))) / (
        mass / dt + wp.trace(block_of(added, 0, 0)) / THREE
    )
    turning = wp.abs(wp.ddot(inverse_inertia, block_of(resistance, 3, 3))) / (
        ONE / dt + wp.ddot(inverse_inertia, block_of(added, 3, 3)) / THREE
    )
    return vec2(sliding, turning)


@wp.func
def implicit_fraction(substep: Substep, decay: f64) -> f64:
    """The fraction of a drag that is taken at this substep's velocity. The rest is at the last one's.

    `decay` bounds `inertia_dt` over the relaxation time. Where it is small, this is the trapezoidal rule.
    Where it is large, that would ring, and this is backward Euler.
    """
    return (own_fraction(substep) + decay) / (ONE + decay)


@wp.func
def is_sound(velocity: vec6) -> bool:
    """False for NaN, and for speeds whose powers would overflow."""
    return wp.length_sq(velocity) < LARGEST_SQUARED_SPEED
