"""How far each world has stepped, and whether it may take the step at hand."""

import warp as wp

from mime_warp.kernels.base.algebra import f64, vec6
from mime_warp.kernels.base.thresholds import LARGEST_SQUARED_SPEED


@wp.struct
class Substep:
    """The piece of its step that a world is taking: the whole step, unless it has halved it."""

    dt: f64  # s
    inertia_dt: f64  # s: the time over which forces change the mean velocity


@wp.struct
class Clock:
    dt: f64  # s
    substeps: wp.array[Substep]  # (worlds,)
    steps: wp.array[wp.int64]  # (worlds,)
    failed: wp.array[int]  # (worlds,) 1 once a world's numbers are not finite; it then stands still
    halted: wp.array[int]  # (1,) 1 once a buffer has overflowed; the step is then repeated


@wp.func
def may_commit(clock: Clock, world: int) -> bool:
    return clock.halted[0] == 0 and clock.failed[world] == 0


@wp.func
def is_sound(velocity: vec6) -> bool:
    """False for NaN, and for speeds whose powers would overflow."""
    return wp.length_sq(velocity) < LARGEST_SQUARED_SPEED
