"""Takes the forces of laws at a substep's end, as far as contact bears them.

Laws act at a substep's start, and contact at its end. Two magnets that hold on to each other would be left
with a couple that spins them up. One fraction serves a whole world, so that mutual forces still cancel.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, TINY, TWO, ZERO, joined, linear, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.reductions import Runs, reduction
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, is_cold, may_commit

wp.set_module_options(OPTIONS)


@wp.struct
class Bearing:
    """By row of rigid bodies."""

    world: wp.array[int]
    applied: wp.array[vec6]
    held: wp.array[vec6]  # the part of that which follows commands; it is empty if there is none
    held_corrections: wp.array[vec6]  # likewise
    contact: wp.array[vec6]  # in the last substep
    last_forces: wp.array[vec3]  # N: of laws, at its start
    shares: wp.array[wp.vec2d]  # N^2: a force against that of contact, and with itself
    places: wp.array[int]  # of its share, in the run of its world
    corrections: wp.array[vec6]  # to `applied`


@wp.func
def add_shares(a: wp.vec2d, b: wp.vec2d) -> wp.vec2d:
    return a + b


SHARES = reduction("shares", wp.vec2d, add_shares, __name__)


@wp.func
def force_of_laws(bearing: Bearing, row: int) -> vec3:
    force = linear(bearing.applied[row])
    if bearing.held.shape[0] > 0:
        force -= linear(bearing.held[row])
    return force


@wp.kernel
def measure_shares(launch: LaunchRange, bearing: Bearing) -> None:
    for row in grid_stride(launch, wp.tid()):
        force = force_of_laws(bearing, row)
        against = -wp.dot(force, linear(bearing.contact[row]))
        bearing.shares[bearing.places[row]] = wp.vec2d(against, wp.dot(force, force))


@wp.kernel
def extrapolate(launch: LaunchRange, clock: Clock, worlds: Runs, bearing: Bearing) -> None:
    for row in grid_stride(launch, wp.tid()):
        substep = clock.substeps[bearing.world[row]]
        total = SHARES.total(bearing.shares, worlds.spans[bearing.world[row]])
        correction = vec6()
        if total[0] > ZERO and not is_cold(substep):
            fraction = wp.min(total[0] / wp.max(total[1], TINY), ONE)
            ahead = substep.dt / (TWO * substep.inertia_dt - substep.dt)
            change = force_of_laws(bearing, row) - bearing.last_forces[row]
            correction = joined(fraction * ahead * change, vec3())
        if bearing.held.shape[0] > 0:
            correction += bearing.held_corrections[row]
        bearing.corrections[row] = correction


@wp.kernel
def commit(launch: LaunchRange, clock: Clock, bearing: Bearing) -> None:
    for row in grid_stride(launch, wp.tid()):
        if may_commit(clock, bearing.world[row]):
            bearing.last_forces[row] = force_of_laws(bearing, row)
