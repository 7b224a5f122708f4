"""Commands, wires and state. Values are rows of numbers, whatever their port's shape."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, ZERO, f64, joined, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.thresholds import PERIOD_ROUNDING
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, is_cold, may_commit, own_fraction, waits

wp.set_module_options(OPTIONS)


@wp.struct
class Tracks:
    """For one command of one kind."""

    world: wp.array[int]  # (rows,)
    samples: wp.array[Span]  # (rows,) empty if a row follows no track
    periods: wp.array[f64]  # (rows,) s; zero unless it repeats
    times: wp.array[f64]  # s
    values: wp.array2d[f64]


@wp.kernel
def follow_tracks(launch: LaunchRange, clock: Clock, tracks: Tracks, commands: wp.array2d[f64]) -> None:
    """Linear between samples, and held outside them."""
    for row in grid_stride(launch, wp.tid()):
        early = tracks.samples[row].first
        late = tracks.samples[row].end - 1
        if late < early or waits(clock, tracks.world[row]):
            continue
        time = f64(clock.steps[tracks.world[row]]) * clock.dt
        if tracks.periods[row] > ZERO:
            time -= tracks.periods[row] * wp.floor(time / tracks.periods[row] + PERIOD_ROUNDING)
        while late - early > 1:
            middle = (early + late) // 2
            if tracks.times[middle] <= time:
                early = middle
            else:
                late = middle
        fraction = f64(ZERO)
        if late > early:
            fraction = (time - tracks.times[early]) / (tracks.times[late] - tracks.times[early])
        fraction = wp.clamp(fraction, ZERO, f64(1.0))
        for k in range(commands.shape[1]):
            commands[row, k] = wp.lerp(tracks.values[early, k], tracks.values[late, k], fraction)


@wp.struct
class Wires:
    """Which rows of one array add up to which rows of another."""

    targets: wp.array[int]
    starts: wp.array[int]  # (targets + 1,) into `sources`
    sources: wp.array[int]


@wp.kernel
def sum_rows(launch: LaunchRange, wires: Wires, source: wp.array2d[f64], target: wp.array2d[f64]) -> None:
    for index in grid_stride(launch, wp.tid()):
        for k in range(target.shape[1]):
            total = f64(ZERO)
            for place in range(wires.starts[index], wires.starts[index + 1]):
                total += source[wires.sources[place], k]
            target[wires.targets[index], k] = total


@wp.kernel
def tell_times(launch: LaunchRange, clock: Clock, worlds: wp.array[int], times: wp.array[f64]) -> None:
    for row in grid_stride(launch, wp.tid()):
        elapsed = clock.dt - clock.substeps[worlds[row]].time_left
        times[row] = f64(clock.steps[worlds[row]]) * clock.dt + elapsed


@wp.kernel
def judge_rows(launch: LaunchRange, worlds: wp.array[int], proposed: wp.array2d[f64], clock: Clock) -> None:
    for row in grid_stride(launch, wp.tid()):
        for k in range(proposed.shape[1]):
            if not wp.isfinite(proposed[row, k]):
                clock.failed[worlds[row]] = 1


@wp.kernel
def commit_rows(
    launch: LaunchRange,
    clock: Clock,
    worlds: wp.array[int],
    proposed: wp.array2d[f64],
    state: wp.array2d[f64],
) -> None:
    """An extension advances its state by a whole step, and so only in a step's first substep."""
    for row in grid_stride(launch, wp.tid()):
        if may_commit(clock, worlds[row]) and clock.paces[worlds[row]].elapsed == 0:
            for k in range(state.shape[1]):
                state[row, k] = proposed[row, k]


@wp.struct
class HeldLoads:
    """The part of a port's loads that is held over each step, as a commanded force is."""

    worlds: wp.array[int]  # (rows,)
    now: wp.array2d[f64]
    before: wp.array2d[f64]  # in the last substep
    corrections: wp.array2d[f64]  # added to the port's loads, these give their mean over `inertia_dt`


@wp.kernel
def correct_held_loads(launch: LaunchRange, clock: Clock, held: HeldLoads) -> None:
    for row in grid_stride(launch, wp.tid()):
        substep = clock.substeps[held.worlds[row]]
        for k in range(held.now.shape[1]):
            correction = (ONE - own_fraction(substep)) * (held.before[row, k] - held.now[row, k])
            held.corrections[row, k] = wp.where(is_cold(substep), ZERO, correction)


@wp.kernel
def commit_held_loads(launch: LaunchRange, clock: Clock, held: HeldLoads) -> None:
    for row in grid_stride(launch, wp.tid()):
        if may_commit(clock, held.worlds[row]):
            for k in range(held.now.shape[1]):
                held.before[row, k] = held.now[row, k]


@wp.kernel
def keep_rows(
    launch: LaunchRange, clock: Clock, worlds: wp.array[int], kept: wp.array2d[f64], port: wp.array2d[f64]
) -> None:
    """Put back the rows of the worlds that wait, which laws have written over. Keep those of the others."""
    for row in grid_stride(launch, wp.tid()):
        for k in range(port.shape[1]):
            if waits(clock, worlds[row]):
                port[row, k] = kept[row, k]
            else:
                kept[row, k] = port[row, k]


@wp.kernel
def find_split(launch: LaunchRange, clock: Clock, is_split: wp.array[int]) -> None:
    """Before the tick: flag a substep that is not the whole step of every world."""
    for world in grid_stride(launch, wp.tid()):
        if clock.is_split[0] + clock.paces[world].halvings + clock.verdicts[world].too_long > 0:
            raise_flag(is_split)


@wp.kernel
def join_wrenches(
    launch: LaunchRange, forces: wp.array[vec3], torques: wp.array[vec3], wrenches: wp.array[vec6]
) -> None:
    for row in grid_stride(launch, wp.tid()):
        wrenches[row] = joined(forces[row], torques[row])
