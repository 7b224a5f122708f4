"""Commands and deliveries. Values are rows of numbers, whatever their port's shape."""

import warp as wp

from mime_warp.kernels.algebra import ZERO, f64, joined, vec3, vec6
from mime_warp.kernels.lanes import Lanes, share
from mime_warp.kernels.step.model import Clock

wp.set_module_options({"enable_backward": False})


@wp.struct
class Tracks:
    """For one command of one kind."""

    world: wp.array[int]  # (rows,)
    samples: wp.array[wp.vec2i]  # (rows,) a row's first sample and the one after its last; equal if none
    times: wp.array[f64]  # s
    values: wp.array2d[f64]


@wp.kernel
def follow_tracks(lanes: Lanes, clock: Clock, tracks: Tracks, commands: wp.array2d[f64]) -> None:
    """Linear between samples, and held outside them."""
    for row in share(lanes, wp.tid()):
        early = tracks.samples[row][0]
        late = tracks.samples[row][1] - 1
        if late < early:
            continue
        time = f64(clock.steps[tracks.world[row]]) * clock.dt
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


@wp.kernel
def sum_deliveries(
    lanes: Lanes,
    starts: wp.array[int],
    sources: wp.array[int],
    outbox: wp.array2d[f64],
    port: wp.array2d[f64],
) -> None:
    """Each row of `port` becomes the sum of the rows of `outbox` that are wired to it."""
    for row in share(lanes, wp.tid()):
        for k in range(port.shape[1]):
            total = f64(ZERO)
            for place in range(starts[row], starts[row + 1]):
                total += outbox[sources[place], k]
            port[row, k] = total


@wp.kernel
def join_wrenches(
    lanes: Lanes, forces: wp.array[vec3], torques: wp.array[vec3], wrenches: wp.array[vec6]
) -> None:
    for row in share(lanes, wp.tid()):
        wrenches[row] = joined(forces[row], torques[row])
