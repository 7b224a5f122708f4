"""The forces of all points and films together, by conjugate gradients in each world.

The preconditioner is each swimmer's exact answer to a flow at its points, with its impedance and its films.
The unknown is that flow, so the preconditioner's inverse is never needed.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, ZERO, angular, f64, joined, linear, mat33, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.reductions import Runs
from mime_warp.kernels.base.spatial import twist_at, wrench_from
from mime_warp.kernels.base.tracing import frozen, is_traced
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.coupled_types import (
    Coupling,
    Descent,
    first_slot,
    is_solving,
    own_mobility,
    owner_of,
)
from mime_warp.kernels.fluids.thresholds import (
    COUPLING_TOLERANCE,
    FILM_SLOTS,
    LEAST_COUPLING_FINENESS,
    MOST_COUPLING_ITERATIONS,
)
from mime_warp.kernels.fluids.types import Flows, Shapes, Solids, Swimmers, deforms, point_axes, template_of
from mime_warp.kernels.types.clock import Clock, is_cold, is_stepping
from mime_warp.kernels.types.summaries import WRENCH_SUM

wp.set_module_options(OPTIONS)


@wp.kernel
def choose_worlds(launch: LaunchRange, clock: Clock, coupling: Coupling) -> None:
    for world in grid_stride(launch, wp.tid()):
        descent = Descent()
        descent.is_solving = int(is_stepping(clock, world))
        coupling.descents[world] = descent


@wp.kernel
def recall_solution(launch: LaunchRange, clock: Clock, swimmers: Swimmers, coupling: Coupling) -> None:
    for entry in grid_stride(launch, wp.tid()):
        slot = entry - swimmers.owners.shape[0]
        is_known = not is_cold(clock.substeps[owner_of(swimmers, entry) // swimmers.each])
        if slot >= 0:
            is_known = (
                is_known
                and coupling.films[slot].entry == slot
                and coupling.films[slot].other == coupling.last_others[slot]
            )
        coupling.solution[entry] = wp.where(is_known, coupling.last_solution[entry], vec3())
        coupling.direction[entry] = vec3()
        coupling.product[entry] = vec3()


@wp.func
def input_at(coupling: Coupling, flows: Flows, point: int, is_whole: int) -> vec3:
    """If it `is_whole`, of the solution with all loads. Otherwise of the residual alone."""
    if is_whole == 1:
        return coupling.solution[point] - flows.velocities[point]
    return coupling.residual[point]


@wp.kernel
def move_alone(
    launch: LaunchRange,
    is_whole: int,
    shapes: Shapes,
    solids: Solids,
    swimmers: Swimmers,
    flows: Flows,
    coupling: Coupling,
) -> None:
    """Each rigid swimmer's twist with no films. Meanwhile `flows` holds the inputs in its axes."""
    for index in grid_stride(launch, wp.tid()):
        swimmer = swimmers.items[index]
        if deforms(swimmer) or not is_solving(swimmers, coupling, index):
            continue
        axes = point_axes(shapes, solids, swimmer)
        total = vec6()
        for point in range(swimmer.points.first, swimmer.points.end):
            slip = input_at(coupling, flows, point, is_whole) * axes
            coupling.flows[point] = slip
            total += slip * shapes.points[template_of(shapes, swimmer, point)].loads
        load = f64(is_whole) * coupling.impedances[index].load - swimmer.viscosity * joined(
            axes * linear(total), axes * angular(total)
        )
        coupling.impedances[index].twist = coupling.impedances[index].compliance * load


@wp.func
def slip_of(coupling: Coupling, slot: int, twist: vec6, other_twist: vec6) -> vec3:
    film = coupling.films[slot]
    return film.root * linear(twist_at(twist, film.arm) - twist_at(other_twist, film.other_arm))


@wp.kernel
def answer_films(launch: LaunchRange, is_whole: int, swimmers: Swimmers, coupling: Coupling) -> None:
    for slot in grid_stride(launch, wp.tid()):
        entry = swimmers.owners.shape[0] + slot
        coupling.trial[entry] = vec3()
        if coupling.films[slot].entry == slot and is_solving(swimmers, coupling, slot // FILM_SLOTS):
            given = wp.where(is_whole == 1, coupling.solution[entry], coupling.residual[entry])
            twist = coupling.impedances[slot // FILM_SLOTS].twist
            given += slip_of(coupling, slot, twist, coupling.impedances[coupling.films[slot].other].twist)
            coupling.trial[entry] = coupling.films[slot].preconditioner * given


@wp.kernel
def answer_points(
    launch: LaunchRange,
    is_whole: int,
    shapes: Shapes,
    solids: Solids,
    swimmers: Swimmers,
    flows: Flows,
    coupling: Coupling,
) -> None:
    """Once `push_rigid` has added the films to the twists."""
    for point in grid_stride(launch, wp.tid()):
        index = swimmers.owners[point]
        if not is_solving(swimmers, coupling, index):
            continue
        swimmer = swimmers.items[index]
        twist = coupling.impedances[index].twist
        if deforms(swimmer):
            blob = coupling.blobs[point]
            arm = swimmers.positions[point] - solids.frames[swimmer.solid].position
            slip = input_at(coupling, flows, point, is_whole)
            slip += f64(is_whole) * (blob.load / blob.impedance + linear(twist_at(twist, arm)))
            own = own_mobility(swimmer, coupling, point)
            coupling.trial[point] = slip / (own + ONE / blob.impedance)
            continue
        shape = shapes.items[swimmer.shape]
        axes = point_axes(shapes, solids, swimmer)
        count = swimmer.points.end - swimmer.points.first
        row = shape.first_block + (point - swimmer.points.first) * count
        rigid = shapes.points[template_of(shapes, swimmer, point)].loads * joined(
            linear(twist) * axes, angular(twist) * axes
        )
        force = vec3()
        if is_traced():  # the slips in its axes are the unknowns, so nothing else moves this part
            force = frozen((coupling.trial[point] * axes / swimmer.viscosity - rigid) / shape.radius)
        else:
            for k in range(count):
                force += mat33(shapes.blocks[row + k]) * coupling.flows[swimmer.points.first + k]
        coupling.trial[point] = swimmer.viscosity * (axes * (shape.radius * force + rigid))


@wp.kernel
def push_rigid(launch: LaunchRange, swimmers: Swimmers, coupling: Coupling) -> None:
    for index in grid_stride(launch, wp.tid()):
        if deforms(swimmers.items[index]) or not is_solving(swimmers, coupling, index):
            continue
        total = vec6()
        for slot in range(first_slot(index), wp.min(first_slot(index + 1), coupling.films.shape[0])):
            held = coupling.films[slot].entry
            if held >= 0:
                force = coupling.films[held].root * coupling.trial[swimmers.owners.shape[0] + held]
                arm = wp.where(held == slot, coupling.films[held].arm, coupling.films[held].other_arm)
                total += wrench_from(joined(wp.where(held == slot, force, -force), vec3()), arm)
        push = coupling.impedances[index].compliance * total
        coupling.impedances[index].push = push
        coupling.impedances[index].twist = coupling.impedances[index].twist - push


@wp.kernel
def push_soft(launch: LaunchRange, solids: Solids, swimmers: Swimmers, coupling: Coupling) -> None:
    for index in grid_stride(launch, wp.tid()):
        swimmer = swimmers.items[index]
        if deforms(swimmer) and is_solving(swimmers, coupling, index):
            total = vec6()
            for point in range(swimmer.points.first, swimmer.points.end):
                arm = swimmers.positions[point] - solids.frames[swimmer.solid].position
                total += wrench_from(joined(coupling.trial[point], vec3()), arm)
            coupling.impedances[index].push = coupling.impedances[index].compliance * total


@wp.kernel
def sum_products(launch: LaunchRange, is_whole: int, swimmers: Swimmers, coupling: Coupling) -> None:
    """Completes `flows` for the films, which feel one another through the swimmers that they share."""
    for index in grid_stride(launch, wp.tid()):
        swimmer = swimmers.items[index]
        if not is_solving(swimmers, coupling, index):
            continue
        points = swimmer.points.end - swimmer.points.first
        slots = wp.where(coupling.films.shape[0] > 0, FILM_SLOTS, 0)
        fineness = wp.max(swimmer.fineness, LEAST_COUPLING_FINENESS)
        total = vec3()
        for k in range(points + slots):
            entry = swimmer.points.first + k
            if k < points:
                own = own_mobility(swimmer, coupling, entry)
                total[2] += fineness * own * wp.length_sq(coupling.trial[entry])
            else:
                slot = first_slot(index) + k - points
                entry = swimmers.owners.shape[0] + slot
                coupling.flows[entry] = vec3()
                if coupling.films[slot].entry == slot:
                    slip = slip_of(
                        coupling,
                        slot,
                        coupling.impedances[index].push,
                        coupling.impedances[coupling.films[slot].other].push,
                    )
                    coupling.flows[entry] = slip - coupling.films[slot].own_compliance * coupling.trial[entry]
            if is_whole == 1:
                coupling.residual[entry] = -coupling.flows[entry] - coupling.solution[entry]
            total[0] += wp.dot(coupling.residual[entry], coupling.trial[entry])
            total[1] += wp.dot(coupling.flows[entry], coupling.trial[entry])
        coupling.sums[index] = joined(total, vec3())


@wp.kernel
def choose_steps(
    launch: LaunchRange, is_whole: int, worlds: Runs, coupling: Coupling, any_solving: wp.array[int]
) -> None:
    """In Chronopoulos and Gear's order, with one reduction. A world ends after the step at hand."""
    for world in grid_stride(launch, wp.tid()):
        descent = coupling.descents[world]
        descent.alpha = wp.where(descent.is_solving == 1, descent.alpha, ZERO)
        if descent.is_solving == 1:
            total = WRENCH_SUM.total(coupling.sums, worlds.spans[world])
            if is_whole == 1:
                descent.power = total[2]
            else:
                curvature = total[0] + total[1]
                descent.beta = ZERO
                if descent.iterations > 0:
                    descent.beta = total[0] / descent.rz
                    curvature -= descent.beta * total[0] / descent.alpha
                descent.alpha = wp.where(curvature > ZERO and total[0] > ZERO, total[0] / curvature, ZERO)
                descent.rz = total[0]
                descent.iterations = descent.iterations + 1
                is_unsolved = total[0] > COUPLING_TOLERANCE * descent.power and descent.alpha > ZERO
                descent.is_solving = int(is_unsolved and descent.iterations < MOST_COUPLING_ITERATIONS)
        if descent.is_solving == 1:
            raise_flag(any_solving)
        coupling.descents[world] = descent


@wp.kernel
def take_steps(launch: LaunchRange, swimmers: Swimmers, coupling: Coupling) -> None:
    for entry in grid_stride(launch, wp.tid()):
        descent = coupling.descents[owner_of(swimmers, entry) // swimmers.each]
        if descent.alpha > ZERO:
            residual = coupling.residual[entry]
            coupling.direction[entry] = residual + descent.beta * coupling.direction[entry]
            coupling.product[entry] = (
                residual + coupling.flows[entry] + descent.beta * coupling.product[entry]
            )
            coupling.solution[entry] = coupling.solution[entry] + descent.alpha * coupling.direction[entry]
            coupling.residual[entry] = residual - descent.alpha * coupling.product[entry]
