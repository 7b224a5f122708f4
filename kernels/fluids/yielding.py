"""The loads of swimmers on the walls that yield. Each goes to the wall's *carrier*: its body or its frame.

The load is implicit in the carrier's twist, with the swimmers' answers eliminated, so it is stable at any
mass. A free carrier's substep is solved for here, and the swimmers feel that. What a held one will do is not
known, so they feel its last substep. It then pays in advance for what they will take in the next.
What they take beyond that, as when a film has just formed, moves a wall that only contact holds as if it were
free. Otherwise it would drive them at no cost.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ZERO, f64, joined, mat33, mat66, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.ties import Ties, free_motion
from mime_warp.kernels.fluids.types import LINK, FluidPorts, Solids, Swimmers, inertia_of
from mime_warp.kernels.types.clock import Clock, is_cold, may_commit

wp.set_module_options(OPTIONS)


@wp.struct
class Carrier:
    solid: int
    body: int  # in the contact solve, if nothing but contact can hold it; or -1
    # Its rows in the ports of loads. An affine body has only the last.
    resistance_row: int
    background_row: int
    applied_row: int
    mass: f64  # kg; zero for a frame
    inertia: mat33  # kg m^2, in its axes


@wp.struct
class Burden:
    """The swimmers' load on a carrier is `load`, less `resistance` times its change of twist."""

    resistance: mat66
    load: vec6


@wp.struct
class Carriers:
    items: wp.array[Carrier]
    last_twists: wp.array[vec6]  # the means of the last substep
    kept: wp.array[Burden]  # what its ports held before, as `resistance` and `load`
    # What it pays in advance, and has paid, with the `load` at no twist
    advances: wp.array[Burden]
    last_advances: wp.array[Burden]


@wp.func
def burden_of(swimmers: Swimmers, solids: Solids, ties: Ties, solid: int, is_next: bool) -> Burden:
    """In the substep at hand, or in the next."""
    world = solids.items[solid].world
    burden = Burden()
    for index in range(world * swimmers.each, (world + 1) * swimmers.each):
        for slot in range(index * ties.each, index * ties.each + ties.answers[index].ties):
            if ties.items[slot].carrier == solid:
                tie = ties.items[slot]
                answer = ties.answers[index]
                slip = wp.where(is_next, answer.next_slip, answer.slip)
                compliance = wp.where(is_next, answer.next.compliance, answer.now.compliance)
                burden.load = burden.load + tie.pull * slip - tie.resistance * solids.frames[solid].twist
                yielded = f64(answer.is_free) * (tie.pull * compliance * wp.transpose(tie.pull))
                burden.resistance = burden.resistance + tie.resistance - yielded
    burden.resistance = HALF * (burden.resistance + wp.transpose(burden.resistance))
    return burden


@wp.func
def is_free(clock: Clock, solids: Solids, supported: wp.array[int], carrier: Carrier) -> bool:
    """In a cold substep, it is not known yet whether contact bears its loads."""
    if carrier.body < 0 or is_cold(clock.substeps[solids.items[carrier.solid].world]):
        return False
    return supported[carrier.body] == 0


@wp.func
def unpaid_burden(
    clock: Clock,
    swimmers: Swimmers,
    solids: Solids,
    ties: Ties,
    carriers: Carriers,
    index: int,
    is_held: bool,
) -> Burden:
    """That of the substep at hand, less what a carrier that `is_held` has paid for it."""
    solid = carriers.items[index].solid
    burden = burden_of(swimmers, solids, ties, solid, False)
    if is_held and not is_cold(clock.substeps[solids.items[solid].world]):
        paid = carriers.last_advances[index]
        burden.load = burden.load - paid.load + paid.resistance * carriers.last_twists[index]
    return burden


@wp.func
def free_change(
    clock: Clock,
    ports: FluidPorts,
    solids: Solids,
    gravity: vec3,
    carrier: Carrier,
    last: vec6,
    burden: Burden,
    is_loaded: bool,
) -> vec6:
    """Of its twist, if nothing held it. Unless it `is_loaded`, the swimmers' are its only loads."""
    frame = solids.frames[carrier.solid]
    given = mat66()
    load = ports.wrenches[carrier.applied_row] + joined(carrier.mass * gravity, vec3())
    if carrier.resistance_row >= 0 and is_loaded:
        given = ports.resistances[carrier.resistance_row]
        load += ports.backgrounds[carrier.background_row]
    own = inertia_of(carrier.mass, carrier.inertia, frame.axes)
    substep = clock.substeps[solids.items[carrier.solid].world]
    motion = free_motion(substep, own, mat66(), given, burden.resistance, vec3())
    net = wp.where(is_loaded, load - given * frame.twist, vec6()) + burden.load
    return motion.compliance * (net + motion.inertia * (last - frame.twist))


@wp.kernel
def move_carriers(
    launch: LaunchRange,
    clock: Clock,
    supported: wp.array[int],
    ports: FluidPorts,
    solids: Solids,
    swimmers: Swimmers,
    ties: Ties,
    carriers: Carriers,
) -> None:
    """Give the twist of this substep to each that is free, or that may not have paid for it."""
    for index in grid_stride(launch, wp.tid()):
        carrier = carriers.items[index]
        last = solids.frames[carrier.solid].twist
        carriers.last_twists[index] = last
        is_loaded = is_free(clock, solids, supported, carrier)
        is_unpaid = is_cold(clock.substeps[solids.items[carrier.solid].world]) and carrier.mass > ZERO
        if carrier.body >= 0 or is_unpaid:
            burden = unpaid_burden(clock, swimmers, solids, ties, carriers, index, not is_loaded)
            change = free_change(clock, ports, solids, swimmers.gravity, carrier, last, burden, is_loaded)
            solids.frames[carrier.solid].twist = last + change


@wp.kernel
def load_carriers(
    launch: LaunchRange,
    clock: Clock,
    supported: wp.array[int],
    ports: FluidPorts,
    solids: Solids,
    swimmers: Swimmers,
    ties: Ties,
    carriers: Carriers,
) -> None:
    for index in grid_stride(launch, wp.tid()):
        carrier = carriers.items[index]
        substep = clock.substeps[solids.items[carrier.solid].world]
        is_loaded = is_free(clock, solids, supported, carrier)
        burden = Burden()
        advance = Burden()
        if carrier.body >= 0 or is_cold(substep):
            burden = unpaid_burden(clock, swimmers, solids, ties, carriers, index, not is_loaded)
        if carrier.body < 0 or not (is_loaded or is_cold(substep)):
            later = burden_of(swimmers, solids, ties, carrier.solid, True)
            burden.load = burden.load + substep.dt / substep.inertia_dt * later.load
            burden.resistance = substep.dt / substep.inertia_dt * later.resistance
            advance = Burden(
                later.resistance, later.load + later.resistance * solids.frames[carrier.solid].twist
            )
        carriers.advances[index] = advance
        background = burden.load + burden.resistance * solids.frames[carrier.solid].twist
        kept = Burden()
        if solids.items[carrier.solid].motion == LINK:
            row = carrier.applied_row
            kept.load = ports.frame_wrenches[row]
            ports.frame_wrenches[row] = kept.load + background
            ports.frame_fluids[2 * row] = ports.frame_fluids[2 * row] + burden.resistance
        elif carrier.resistance_row >= 0:
            kept.load = ports.backgrounds[carrier.background_row]
            kept.resistance = ports.resistances[carrier.resistance_row]
            ports.backgrounds[carrier.background_row] = kept.load + background
            ports.resistances[carrier.resistance_row] = kept.resistance + burden.resistance
        else:  # it takes no resistance, so it gets the load at the twist which that would give it
            last = carriers.last_twists[index]
            change = free_change(clock, ports, solids, swimmers.gravity, carrier, last, burden, is_loaded)
            kept.load = ports.wrenches[carrier.applied_row]
            ports.wrenches[carrier.applied_row] = kept.load + burden.load - burden.resistance * change
        carriers.kept[index] = kept


@wp.kernel
def unload_carriers(
    launch: LaunchRange, clock: Clock, ports: FluidPorts, solids: Solids, carriers: Carriers
) -> None:
    """No node may deliver to those ports, and then nothing else would set them anew."""
    for index in grid_stride(launch, wp.tid()):
        carrier = carriers.items[index]
        if may_commit(clock, solids.items[carrier.solid].world):
            carriers.last_advances[index] = carriers.advances[index]
        kept = carriers.kept[index]
        if solids.items[carrier.solid].motion == LINK:
            ports.frame_wrenches[carrier.applied_row] = kept.load
        elif carrier.resistance_row >= 0:
            ports.backgrounds[carrier.background_row] = kept.load
            ports.resistances[carrier.resistance_row] = kept.resistance
        else:
            ports.wrenches[carrier.applied_row] = kept.load
