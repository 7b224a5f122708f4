"""How the fluid ties each swimmer to the walls that yield, and how the swimmer answers their motion.

A wall that moves by V loads a swimmer by C V. By the reciprocal theorem, the swimmer's slip v loads the wall
by C^T v. The wall has no drag of its own, so it resists only by its share of the swimmer's resistance. Films,
planes and enclosures then act as dampers between the two, and no tie can give out energy.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    TINY,
    ZERO,
    block_of,
    f64,
    identity,
    mat33,
    mat66,
    symmetric_block,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spatial import block_from, inverse_of, turned_block, wrench_from
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.cavities import Cavities, first_ray
from mime_warp.kernels.fluids.films import Films, has_closed_form, resolved_clearance
from mime_warp.kernels.fluids.lanes import Lanes, Quad, f32, force_of, spread
from mime_warp.kernels.fluids.motion import mean_twist
from mime_warp.kernels.fluids.own_loads import load_of, with_films
from mime_warp.kernels.fluids.thresholds import HELD_RESPONSE
from mime_warp.kernels.fluids.types import (
    CAVITY,
    FluidPorts,
    Loads,
    Shapes,
    Solids,
    Swimmers,
    applied_to,
    carrier_of,
    deforms,
    inertia_of,
)
from mime_warp.kernels.fluids.wall_solve import unit_motions
from mime_warp.kernels.types.clock import Clock, Substep, decay_rates, implicit_fraction, is_cold, may_commit

wp.set_module_options(OPTIONS)


@wp.struct
class Tie:
    """The wall's twist and load are about its carrier, and the swimmer's about its centre."""

    carrier: int  # a solid
    pull: mat66  # C^T
    push: mat66  # C, without the films of a swimmer that deforms, which its vertices have
    resistance: mat66  # to the wall's motion, if the swimmer has no slip
    share: f64  # of the swimmer's resolved resistance


@wp.struct
class Motion:
    """A free body's substep. Its drag is taken at the twist `compliance` (load + `inertia` last twist)."""

    inertia: mat66
    compliance: mat66
    fraction: f64  # of the way from its last twist to its next, at which that lies


@wp.struct
class Answer:
    """A swimmer's, to the walls as they now move."""

    ties: int  # how many it has
    is_free: int  # 1 if its loads are all known. Of any other, only their change is
    now: Motion
    next: Motion
    load: vec6  # if it and those walls were still
    drift: vec6  # the twist at which it would put no force on the fluid, if they were
    last: vec6  # its twist
    slip: vec6  # from `drift`
    next_slip: vec6


@wp.struct
class Drag:
    """As in `Loads`, before any neighbour is felt."""

    resistance: mat66
    background: vec6


@wp.struct
class Ties:
    each: int  # slots of a swimmer
    items: wp.array[Tie]
    answers: wp.array[Answer]  # by swimmer, like the next two
    drags: wp.array[Drag]
    last_drags: wp.array[Drag]


@wp.func
def free_motion(substep: Substep, own: mat66, added: mat66, given: mat66, fluid: mat66, arm: vec3) -> Motion:
    """As `kernels.rigid` steps it, about the end of `arm`.

    Its `own` inertia and its `given` resistance are about its centre of mass, where that begins.
    """
    dt = substep.inertia_dt
    whole = given + block_from(fluid, arm)
    rates = decay_rates(whole, block_from(added, arm) / dt, own[0, 0], wp.inverse(block_of(own, 3, 3)), dt)
    motion = Motion()
    motion.fraction = implicit_fraction(substep, rates[0] + rates[1])
    motion.inertia = (block_from(own, -arm) + added) / (motion.fraction * dt)
    resistance = fluid + block_from(HALF * (given + wp.transpose(given)), -arm)
    motion.compliance = inverse_of(motion.inertia + resistance, vec6())
    return motion


@wp.func
def with_slot(ties: Ties, first: int, end: int, carrier: int) -> int:
    """The new `end` of the slots, once they hold the `carrier`."""
    is_known = carrier < 0
    for slot in range(first, end):
        is_known = is_known or ties.items[slot].carrier == carrier
    if is_known:
        return end
    ties.items[end].carrier = carrier
    return end + 1


@wp.func
def resolved_pull(
    solids: Solids, cavities: Cavities, solution: wp.array[Quad], index: int, radius: f64, carrier: int
) -> mat66:
    """C^T of a cavity's nodes, about the swimmer, for a viscosity of 1 Pa s."""
    total = wp.matrix(f32(0.0), shape=(8, 8))
    for node in range(first_ray(cavities, index), cavities.spans[index].end):
        own = cavities.nodes[node]
        share = wp.where(carrier_of(solids, own.wall) == carrier, 1.0 - own.blend, 0.0)
        share += wp.where(carrier_of(solids, own.other) == carrier, own.blend, 0.0)
        if share > 0.0:
            force = force_of(solution[node]) + spread(own.area, solution[node][3])
            total -= wp.transpose(unit_motions(own.position)) * (share * force)
    pull = mat66()
    for k in range(6):
        pull[k] = load_of(Lanes(total[k]), radius) * wp.where(k < 3, ONE, radius)
    return pull


@wp.func
def rows_from(rows: mat66, arm: vec3) -> mat66:
    """`wrench_from`, for each row."""
    result = mat66()
    for k in range(6):
        result[k] = wrench_from(rows[k], arm)
    return result


@wp.kernel
def find_ties(
    launch: LaunchRange,
    clock: Clock,
    ports: FluidPorts,
    shapes: Shapes,
    solids: Solids,
    swimmers: Swimmers,
    cavities: Cavities,
    solution: wp.array[Quad],
    films: Films,
    ties: Ties,
) -> None:
    """Once each swimmer's own loads are known. It takes those walls' motion out of their backgrounds."""
    for index in grid_stride(launch, wp.tid()):
        swimmer = swimmers.items[index]
        shape = shapes.items[swimmer.shape]
        anchor = cavities.anchors[index]
        first = index * ties.each
        end = int(first)
        if anchor.is_carried == 1:
            end = with_slot(ties, first, end, carrier_of(solids, anchor.wall))
        elif anchor.mode == CAVITY:
            for node in range(first_ray(cavities, index), cavities.spans[index].end):
                end = with_slot(ties, first, end, carrier_of(solids, cavities.nodes[node].wall))
                end = with_slot(ties, first, end, carrier_of(solids, cavities.nodes[node].other))
            for point in range(swimmer.points.first, swimmer.points.end):
                end = with_slot(ties, first, end, carrier_of(solids, films.walls[point].solid))
        ties.answers[index].ties = end - first
        loads = swimmers.loads[index]
        ties.drags[index] = Drag(loads.resistance, loads.background)
        if end == first:
            continue

        frame = solids.frames[swimmer.solid]
        axes = wp.where(shape.is_round == 1, identity(), frame.axes)
        resolved = turned_block(shape.resistance, axes) + anchor.resistance
        mobility = inverse_of(resolved, vec6())
        shares = f64(ZERO)
        for slot in range(first, wp.where(anchor.is_carried == 0, end, first)):
            tie = ties.items[slot]
            tie.pull = resolved_pull(solids, cavities, solution, index, shape.radius, tie.carrier)
            tie.resistance = tie.pull * mobility * wp.transpose(tie.pull)
            tie.share = wp.sqrt(wp.trace(block_of(tie.resistance, 0, 0)) / wp.trace(block_of(resolved, 0, 0)))
            shares += tie.share
            ties.items[slot] = tie
        resistance = HALF * (loads.resistance + wp.transpose(loads.resistance))
        background = loads.background
        for slot in range(first, end):
            tie = ties.items[slot]
            film = mat66()
            if not has_closed_form(shape, anchor):
                chosen = wp.where(anchor.is_carried == 1, -1, tie.carrier)
                clearance = resolved_clearance(shape, anchor)
                film = with_films(
                    Loads(), solids, swimmers, films, index, anchor, clearance, chosen
                ).resistance
            skin = wp.where(deforms(swimmer), film, mat66())
            if anchor.is_carried == 1:
                tie.push = resistance
                tie.resistance = resistance + skin
            else:
                tie.push = swimmer.viscosity * wp.transpose(tie.pull) + film - skin
                scale = swimmer.viscosity * wp.max(shares, ONE) / wp.max(tie.share, TINY)
                tie.resistance = scale * tie.resistance + film
            resistance += skin
            arm = frame.position - solids.frames[tie.carrier].position
            tie.pull = wp.transpose(rows_from(tie.push + skin, arm))
            tie.push = rows_from(tie.push, arm)
            tie.resistance = block_from(tie.resistance, arm)
            background -= tie.push * solids.frames[tie.carrier].twist
            ties.items[slot] = tie
        swimmers.loads[index].background = background
        ties.drags[index] = Drag(resistance, background)

        substep = clock.substeps[swimmer.world]
        answer = Answer()
        answer.ties = end - first
        answer.is_free = swimmer.is_free * (1 - swimmers.surveys[index].is_supported)
        answer.drift = inverse_of(resistance, vec6()) * (background - loads.reactive)
        answer.last = mean_twist(clock, solids, swimmer.solid, frame)
        if answer.is_free == 0:
            matrix = symmetric_block(swimmer.mass / substep.inertia_dt * identity(), mat33(), mat33())
            answer.now.compliance = inverse_of(
                matrix + loads.added_mass / substep.inertia_dt + resistance, vec6()
            )
            answer.load = background - resistance * answer.last
            if not is_cold(substep):  # what holds it is taken to go on bearing its last drag
                answer.load = (
                    answer.load
                    - ties.last_drags[index].background
                    + ties.last_drags[index].resistance * answer.last
                )
        else:
            own = inertia_of(swimmer.mass, swimmer.inertia, frame.axes)
            given = ports.resistances[swimmer.resistance_row]
            answer.load = applied_to(ports, solids, swimmers, swimmer) + background
            answer.now = free_motion(substep, own, loads.added_mass, given, resistance, frame.arm)
            substep.inertia_dt = substep.dt
            answer.next = free_motion(substep, own, loads.added_mass, given, resistance, frame.arm)
        ties.answers[index] = answer


@wp.kernel
def answer_walls(
    launch: LaunchRange, clock: Clock, is_final: int, solids: Solids, swimmers: Swimmers, ties: Ties
) -> None:
    """If their motion `is_final`, it also goes back into the backgrounds."""
    for index in grid_stride(launch, wp.tid()):
        answer = ties.answers[index]
        if answer.ties == 0:
            continue
        load = vec6()
        pulled = vec6()  # the same with all films, and as the walls moved in the last substep
        last_pulled = vec6()
        for slot in range(index * ties.each, index * ties.each + answer.ties):
            carrier = ties.items[slot].carrier
            load += ties.items[slot].push * solids.frames[carrier].twist
            pulled += solids.frames[carrier].twist * ties.items[slot].pull
            last_pulled += solids.last_frames[carrier].twist * ties.items[slot].pull
        expected = pulled
        if not is_cold(clock.substeps[swimmers.items[index].world]):
            expected = wp.lerp(last_pulled, pulled, HELD_RESPONSE)
        twist = answer.last + answer.now.compliance * (answer.load + expected)
        later = twist
        if answer.is_free == 1:
            twist = answer.now.compliance * (answer.load + load + answer.now.inertia * answer.last)
            reached = answer.last + (twist - answer.last) / answer.now.fraction
            later = answer.next.compliance * (answer.load + load + answer.next.inertia * reached)
        ties.answers[index].slip = twist - answer.drift
        ties.answers[index].next_slip = later - answer.drift
        if is_final == 1:
            swimmers.loads[index].background = swimmers.loads[index].background + load
            ties.drags[index].background = ties.drags[index].background + pulled


@wp.kernel
def keep_drags(launch: LaunchRange, clock: Clock, swimmers: Swimmers, ties: Ties) -> None:
    for index in grid_stride(launch, wp.tid()):
        if may_commit(clock, swimmers.items[index].world):
            ties.last_drags[index] = ties.drags[index]
