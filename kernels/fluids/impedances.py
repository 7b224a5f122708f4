"""What the solve for neighbours takes each swimmer's own dynamics to be, and what it hands back.

The contact solve takes each body's own resistance implicitly, but not its neighbours'. So the fluid is solved
first. A free body's inertia and loads are known, and its step comes out exactly as solved here. Of one that
contact, joints or elasticity hold, only the last step's force and twist are known. It is taken to give way
from those by its own resistance: the splitting of Douglas and Rachford, which is stable at any step.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    THREE,
    TWO,
    ZERO,
    f64,
    identity,
    joined,
    linear,
    mat33,
    symmetric_block,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spatial import block_from, inverse_of, twist_at, wrench_from
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.cavities import Anchor
from mime_warp.kernels.fluids.coupled_types import Blob, BlobHistory, Coupling, Impedance, Source, owner_of
from mime_warp.kernels.fluids.thresholds import RELAXATION, SAME_PLANE
from mime_warp.kernels.fluids.types import (
    FLAT,
    Flows,
    FluidPorts,
    Shapes,
    Skin,
    Solids,
    Swimmers,
    applied_to,
    deforms,
    inertia_of,
    template_of,
)
from mime_warp.kernels.types.clock import Clock, is_cold, may_commit

wp.set_module_options(OPTIONS)


@wp.kernel
def suppose_planes(launch: LaunchRange, coupling: Coupling) -> None:
    for world in grid_stride(launch, wp.tid()):
        coupling.has_plane[world] = 1


@wp.kernel
def compare_planes(
    launch: LaunchRange, solids: Solids, swimmers: Swimmers, anchors: wp.array[Anchor], coupling: Coupling
) -> None:
    """Each swimmer's with that of the first in its world."""
    for index in grid_stride(launch, wp.tid()):
        first = index - index % swimmers.each
        own = swimmers.surveys[index]
        other = swimmers.surveys[first]
        offset = (
            solids.frames[swimmers.items[index].solid].position
            - solids.frames[swimmers.items[first].solid].position
        )
        step = wp.abs(wp.dot(offset, own.normal) + other.distance - own.distance)
        is_same = wp.length(own.normal - other.normal) < SAME_PLANE and step <= SAME_PLANE * wp.abs(
            own.distance
        )
        if anchors[index].mode != FLAT or not is_same:
            coupling.has_plane[swimmers.items[index].world] = 0


@wp.kernel
def prepare_points(
    launch: LaunchRange,
    clock: Clock,
    shapes: Shapes,
    solids: Solids,
    swimmers: Swimmers,
    skin: Skin,
    flows: Flows,
    coupling: Coupling,
) -> None:
    for point in grid_stride(launch, wp.tid()):
        index = swimmers.owners[point]
        swimmer = swimmers.items[index]
        own = shapes.points[template_of(shapes, swimmer, point)]
        frame = solids.frames[swimmer.solid]
        source = Source(swimmers.positions[point], own.blur * own.blur)
        if coupling.has_plane[swimmer.world] == 1:
            survey = swimmers.surveys[index]
            height = survey.distance + wp.dot(source.position - frame.position, survey.normal)
            lift = wp.where(deforms(swimmer), wp.max(own.blur - height, ZERO), survey.lift)
            source.position = source.position + lift * survey.normal
        coupling.sources[point] = source
        if not deforms(swimmer):
            continue
        shape = shapes.items[swimmer.shape]
        substep = clock.substeps[swimmer.world]
        traction = swimmer.viscosity * shape.traction * own.area
        velocity = skin.velocities[point]
        last = BlobHistory(velocity, traction * (velocity - flows.velocities[point]))
        if not is_cold(substep):
            # Whatever is not a translation has turned with the body since.
            turn = frame.axes * wp.transpose(solids.last_frames[swimmer.solid].axes)
            mean = swimmers.histories[index]
            share = own.area / shape.area * linear(mean.force)
            slip = RELAXATION * (velocity - coupling.histories[point].velocity)
            last.velocity = linear(mean.twist) + turn * (
                coupling.histories[point].velocity + slip - linear(mean.twist)
            )
            last.force = share + turn * (coupling.histories[point].force + traction * slip - share)
        impedance = traction + own.area / shape.area * swimmer.mass / substep.inertia_dt
        coupling.blobs[point] = Blob(impedance, last.force + impedance * last.velocity)


@wp.func
def of_blobs(shapes: Shapes, swimmers: Swimmers, coupling: Coupling, index: int, center: vec3) -> Impedance:
    """`twist` is the rigid motion that their loads give them beyond their own."""
    swimmer = swimmers.items[index]
    shape = shapes.items[swimmer.shape]
    loads = swimmers.loads[index]
    result = Impedance()
    for point in range(swimmer.points.first, swimmer.points.end):
        blob = coupling.blobs[point]
        arm = swimmers.positions[point] - center
        within = TWO / THREE * blob.impedance * shape.spread / shape.area
        own = symmetric_block(blob.impedance * identity(), mat33(), within * identity())
        result.matrix = result.matrix + block_from(own, arm)
        result.load = result.load + wrench_from(joined(blob.load, vec3()), arm)
    least = f64(1e-12) * wp.get_diag(result.matrix)  # blobs in a line have no spin about it
    whole = inverse_of(result.matrix + loads.resistance - loads.resolved, least)
    result.compliance = whole - inverse_of(result.matrix, least)
    result.twist = result.compliance * result.load + whole * (loads.background - loads.resolved_background)
    return result


@wp.kernel
def prepare_swimmers(
    launch: LaunchRange,
    clock: Clock,
    ports: FluidPorts,
    shapes: Shapes,
    solids: Solids,
    swimmers: Swimmers,
    anchors: wp.array[Anchor],
    coupling: Coupling,
) -> None:
    for index in grid_stride(launch, wp.tid()):
        swimmer = swimmers.items[index]
        frame = solids.frames[swimmer.solid]
        coupling.screenings[index] = ZERO
        if swimmers.surveys[index].wall >= 0 and coupling.has_plane[swimmer.world] == 0:
            coupling.screenings[index] = anchors[index].screening
        if deforms(swimmer):
            coupling.impedances[index] = of_blobs(shapes, swimmers, coupling, index, frame.position)
            continue
        substep = clock.substeps[swimmer.world]
        loads = swimmers.loads[index]
        matrix = (
            block_from(inertia_of(swimmer.mass, swimmer.inertia, frame.axes), -frame.arm) + loads.added_mass
        ) / substep.inertia_dt
        load = matrix * frame.twist
        applied = applied_to(ports, solids, swimmers, swimmer)
        swimmers.next_histories[index].applied = applied
        if swimmer.is_free == 1 and swimmers.surveys[index].is_supported == 0:
            given = ports.resistances[swimmer.resistance_row]
            matrix += block_from(HALF * (given + wp.transpose(given)), -frame.arm)
            load += applied
        elif is_cold(substep):
            matrix += loads.resistance
            load += TWO * (loads.resistance * frame.twist) - loads.background
        else:
            last = swimmers.histories[index]
            slip = RELAXATION * (frame.twist - last.twist)
            matrix += loads.resistance
            load += last.force + applied - last.applied + loads.resistance * (last.twist + TWO * slip)
        result = Impedance()
        result.matrix = matrix + loads.resistance - loads.resolved
        result.load = load + loads.background - loads.resolved_background
        own = loads.resolved
        if coupling.has_plane[swimmer.world] == 1:
            own -= swimmer.viscosity * anchors[index].resistance
        result.compliance = inverse_of(result.matrix + own, vec6())
        coupling.impedances[index] = result


@wp.kernel
def conclude_swimmers(
    launch: LaunchRange, shapes: Shapes, solids: Solids, swimmers: Swimmers, coupling: Coupling
) -> None:
    """Give each the background with which its own resistance makes the force that was solved for."""
    for index in grid_stride(launch, wp.tid()):
        swimmer = swimmers.items[index]
        own = coupling.impedances[index]
        loads = swimmers.loads[index]
        twist = own.twist
        force = own.load - (own.matrix - loads.resistance + loads.resolved) * twist
        force -= loads.background - loads.resolved_background
        if deforms(swimmer):
            center = solids.frames[swimmer.solid].position
            shape = shapes.items[swimmer.shape]
            rigid = own.twist - own.push
            twist = vec6()
            force = vec6()
            for point in range(swimmer.points.first, swimmer.points.end):
                blob = coupling.blobs[point]
                area = shapes.points[template_of(shapes, swimmer, point)].area
                velocity = (blob.load - coupling.trial[point]) / blob.impedance
                velocity += linear(twist_at(rigid, swimmers.positions[point] - center))
                state = BlobHistory(velocity, blob.load - blob.impedance * velocity)
                coupling.next_histories[point] = state
                coupling.pulls[point] = velocity - state.force / (swimmer.viscosity * shape.traction * area)
                twist += joined(area / shape.area * velocity, vec3())
                force += joined(state.force, vec3())
        else:
            swimmers.loads[index].background = loads.resistance * twist - force
        swimmers.next_histories[index].twist = twist
        swimmers.next_histories[index].force = force


@wp.kernel
def keep_entries(launch: LaunchRange, clock: Clock, swimmers: Swimmers, coupling: Coupling) -> None:
    for entry in grid_stride(launch, wp.tid()):
        if may_commit(clock, owner_of(swimmers, entry) // swimmers.each):
            coupling.last_solution[entry] = coupling.solution[entry]
            if entry >= swimmers.owners.shape[0]:
                coupling.last_others[entry - swimmers.owners.shape[0]] = coupling.films[
                    entry - swimmers.owners.shape[0]
                ].other
            elif coupling.histories.shape[0] > 0:
                coupling.histories[entry] = coupling.next_histories[entry]
