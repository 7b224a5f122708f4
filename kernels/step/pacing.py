"""Ends a substep: moves each world's clock on, and chooses the length of its next one."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, f64
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import WHOLE_STEP, Clock, Pace, Substep, Verdict, waits

wp.set_module_options(OPTIONS)

# Places in the status of a launch. The host sets the first four.
REMAINING = wp.constant(0)
HALTED = wp.constant(1)
ANY_FAILED = wp.constant(2)
GOING = wp.constant(3)
ANY_UNFINISHED = wp.constant(4)
ANY_UNCONVERGED = wp.constant(5)
STATUS_SIZE = 6


@wp.struct
class Tallies:
    """For the report."""

    substeps: wp.array[wp.int64]  # (worlds,) beyond one a step
    unconverged: wp.array[wp.int64]  # (1,) substeps that did not converge, in any world


@wp.func
def set_pace(clock: Clock, world: int, pace: Pace) -> None:
    dt = clock.dt / f64(1 << pace.halvings)
    time_left = clock.dt * f64(WHOLE_STEP - pace.elapsed) / f64(WHOLE_STEP)
    clock.paces[world] = pace
    inertia_dt = HALF * (pace.last_dt + dt)
    clock.substeps[world] = Substep(dt, inertia_dt, time_left, clock.dt / dt * (clock.dt / inertia_dt))


@wp.kernel
def restart(launch: LaunchRange, clock: Clock, chosen: wp.array[int]) -> None:
    """A cold start in the `chosen` worlds."""
    for world in grid_stride(launch, wp.tid()):
        if chosen[world] == 1:
            set_pace(clock, world, Pace())


@wp.func
def tick_world(clock: Clock, tallies: Tallies, status: wp.array[int], world: int) -> None:
    verdict = clock.verdicts[world]
    clock.verdicts[world] = Verdict()
    if clock.failed[world] == 1:
        status[ANY_FAILED] = 1
        return
    if clock.halted[0] == 1 or waits(clock, world):
        return
    pace = clock.paces[world]
    pace.is_done = 0
    if verdict.too_long == 1:
        pace.halvings = pace.halvings + 1
    else:
        length = WHOLE_STEP >> pace.halvings
        pace.last_dt = clock.substeps[world].dt
        pace.elapsed = (pace.elapsed + length) & (WHOLE_STEP - 1)
        pace.failures = wp.where(pace.elapsed == 0, 0, pace.failures + verdict.unconverged)
        if pace.elapsed == 0:
            pace.is_done = 1
            clock.steps[world] = clock.steps[world] + wp.int64(1)
        else:
            tallies.substeps[world] = tallies.substeps[world] + wp.int64(1)
        if verdict.is_costly == 1:
            pace.halvings = pace.halvings + 1
        elif verdict.stays == 0 and pace.halvings > 0 and pace.elapsed & length == 0:
            pace.halvings = pace.halvings - 1
        if verdict.unconverged == 1:
            status[ANY_UNCONVERGED] = 1
    if pace.is_done == 0:
        status[ANY_UNFINISHED] = 1
    set_pace(clock, world, pace)


@wp.func
def end_round(clock: Clock, tallies: Tallies, status: wp.array[int]) -> None:
    """A step ends once every world has ended it."""
    if clock.halted[0] == 0:
        clock.is_split[0] = status[ANY_UNFINISHED]
        status[REMAINING] = status[REMAINING] - 1 + status[ANY_UNFINISHED]
    tallies.unconverged[0] = tallies.unconverged[0] + wp.int64(status[ANY_UNCONVERGED])
    status[ANY_UNFINISHED] = 0
    status[ANY_UNCONVERGED] = 0
    status[GOING] = wp.where(status[REMAINING] > 0 and clock.halted[0] == 0, 1, 0)


@wp.kernel
def tick(launch: LaunchRange, clock: Clock, tallies: Tallies, status: wp.array[int]) -> None:
    """A lone world also ends the round, which saves it a launch."""
    for world in grid_stride(launch, wp.tid()):
        tick_world(clock, tallies, status, world)
        if launch.limit == 1:
            end_round(clock, tallies, status)


@wp.kernel
def go_on(launch: LaunchRange, clock: Clock, tallies: Tallies, status: wp.array[int]) -> None:
    for _ in grid_stride(launch, wp.tid()):
        end_round(clock, tallies, status)
