"""Makes the loads among a family of magnets add up to nothing, as they would without truncation errors.

The correction is the least in the sense of squares, with each magnet's error taken to be in proportion to the
size of its load.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    ZERO,
    angular,
    f64,
    identity,
    inverse_of_positive,
    joined,
    linear,
    mat33,
    pose7,
    position_of,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.reductions import Runs, reduction
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fields.loads import FLUX, GRADIENT, load8, load_of, wrench_of
from mime_warp.kernels.fields.reactions import moved

wp.set_module_options(OPTIONS)


@wp.struct
class Tally:
    wrench: vec6  # about the family's first magnet, as all else is
    weight: f64  # of the forces
    arm: vec3  # times the weight
    inertia: mat33  # of the weights; those of the torques add to its diagonal


@wp.func
def add_tallies(a: Tally, b: Tally) -> Tally:
    return Tally(a.wrench + b.wrench, a.weight + b.weight, a.arm + b.arm, a.inertia + b.inertia)


TALLIES = reduction("tallies", Tally, add_tallies, __name__)


@wp.struct
class Families:
    of: wp.array[int]  # each magnet's
    places: wp.array[int]  # of its tally, in the run of that
    leaders: wp.array[int]  # each family's first magnet
    poses: wp.array[pose7]
    moments: wp.array[vec3]
    loads: wp.array[load8]


@wp.func
def arm_of(families: wp.ref[Families], row: int) -> vec3:
    return position_of(families.poses[row]) - position_of(families.poses[families.leaders[families.of[row]]])


@wp.kernel
def tally(launch: LaunchRange, families: Families, tallies: wp.array[Tally]) -> None:
    for row in grid_stride(launch, wp.tid()):
        load = families.loads[row]
        arm = arm_of(families, row)
        square = wp.length_sq(families.moments[row])
        weight = square * load[GRADIENT] * load[GRADIENT]
        inertia = (weight * wp.length_sq(arm) + square * load[FLUX] * load[FLUX]) * identity()
        inertia -= weight * wp.outer(arm, arm)
        tallies[families.places[row]] = Tally(moved(wrench_of(load), arm), weight, weight * arm, inertia)


@wp.kernel
def correct(launch: LaunchRange, families: Families, runs: Runs, tallies: wp.array[Tally]) -> None:
    for row in grid_stride(launch, wp.tid()):
        total = TALLIES.total(tallies, runs.spans[families.of[row]])
        if total.weight > ZERO:
            center = total.arm / total.weight
            shift = total.weight * (wp.length_sq(center) * identity() - wp.outer(center, center))
            # The floor keeps rounding from making it singular.
            inertia = total.inertia - shift + f64(1e-14) * wp.trace(total.inertia) * identity()
            turn = inverse_of_positive(inertia) * angular(moved(total.wrench, -center))
            pull = linear(total.wrench) / total.weight + wp.cross(turn, arm_of(families, row) - center)
            load = families.loads[row]
            square = wp.length_sq(families.moments[row])
            error = joined(load[GRADIENT] * load[GRADIENT] * pull, load[FLUX] * load[FLUX] * turn)
            families.loads[row] = load - load_of(square * error, ZERO, ZERO)
