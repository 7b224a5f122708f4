"""Sums the flows of all points in N log N. A far cell of swimmers acts as ten forces that have its moments.

So one rule serves both the Stokeslet and its image.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TWO, ZERO, f64, linear, vec3
from mime_warp.kernels.base.kd_trees import Forest, after, cell_index, is_leaf, nth_of_level, slots_of
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spatial import twist_at
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.coupled_types import Coupling, Source, is_solving
from mime_warp.kernels.fluids.stokeslets import EIGHT_PI, blob_flow, image_flow
from mime_warp.kernels.fluids.types import Solids, Swimmers, deforms

wp.set_module_options(OPTIONS)

STENCIL = wp.constant(10)
STENCIL_WIDTH = f64(0.05)  # of a cell's reach. A wider one would add moments of its own
Forces = wp.types.matrix((10, 3), f64)
Weights = wp.types.vector(10, f64)


@wp.struct
class FarCell:
    reach: f64  # m: all its points are within this of its centre
    screening: f64  # m: the mean of its swimmers'
    forces: Forces  # over the root of their viscosity


@wp.struct
class FarFlows:
    opening: f64  # a cell is far once its reach is within this fraction of its distance
    largest: f64  # m: the radius of the largest swimmer, with room for it to deform
    forest: Forest
    centers: wp.array[vec3]  # m, by swimmer
    cells: wp.array[FarCell]


@wp.func
def stencil_point(k: int) -> vec3:
    """The centre, then a step each way along each axis, and then the diagonal across each."""
    point = vec3()
    if k >= 7:
        point = vec3(ONE)
        point[k - 7] = ZERO
    elif k >= 1:
        point[(k - 1) // 2] = wp.where(k % 2 == 1, ONE, -ONE)
    return point


@wp.func
def stencil_weights(offset: vec3) -> Weights:
    """They interpolate any quadratic, at an `offset` in steps."""
    weights = Weights()
    weights[0] = ONE - wp.length_sq(offset)
    for k in range(3):
        weights[7 + k] = offset[(k + 1) % 3] * offset[(k + 2) % 3]
        weights[0] += weights[7 + k]
        weights[1 + 2 * k] = offset[k] * (
            HALF * (offset[k] + ONE) - offset[(k + 1) % 3] - offset[(k + 2) % 3]
        )
        weights[2 + 2 * k] = HALF * offset[k] * (offset[k] - ONE)
    return weights


@wp.func
def screened(first: f64, second: f64, square: f64) -> f64:
    """The fraction of the flow between two swimmers that their walls leave, at a squared distance.

    It is a positive definite function of the two (Paciorek 2003), so the fluid still only dissipates.
    """
    if first == ZERO and second == ZERO:
        return ONE
    total = first * first + second * second
    likeness = TWO * first * second / total
    return likeness * wp.sqrt(likeness) * total / (total + square)


@wp.kernel
def place_centers(launch: LaunchRange, solids: Solids, swimmers: Swimmers, far: FarFlows) -> None:
    for index in grid_stride(launch, wp.tid()):
        far.centers[index] = solids.frames[swimmers.items[index].solid].position


@wp.kernel
def gather_level(
    launch: LaunchRange, level: int, swimmers: Swimmers, coupling: Coupling, far: FarFlows
) -> None:
    for index in grid_stride(launch, wp.tid()):
        at = nth_of_level(level, index)
        if coupling.descents[at[0]].is_solving == 0:
            continue
        own = cell_index(far.forest, at[0], at[1])
        center = far.forest.cells[own].center
        cell = FarCell()
        cell.reach = far.forest.cells[own].radius + far.largest
        width = STENCIL_WIDTH * cell.reach
        if is_leaf(far.forest, at[1]):
            slots = slots_of(far.forest, at[0], at[1])
            for slot in range(slots.first, slots.end):
                swimmer = swimmers.items[far.forest.order[slot]]
                cell.screening = cell.screening + coupling.screenings[far.forest.order[slot]] / f64(
                    slots.end - slots.first
                )
                for point in range(swimmer.points.first, swimmer.points.end):
                    weights = stencil_weights((coupling.sources[point].position - center) / width)
                    cell.forces = cell.forces + wp.outer(
                        weights, coupling.trial[point] / wp.sqrt(swimmer.viscosity)
                    )
        else:
            for child in range(own + at[1], own + at[1] + 2):
                cell.screening = cell.screening + HALF * far.cells[child].screening
                for k in range(STENCIL):
                    position = far.forest.cells[child].center + STENCIL_WIDTH * far.cells[
                        child
                    ].reach * stencil_point(k)
                    cell.forces = cell.forces + wp.outer(
                        stencil_weights((position - center) / width), far.cells[child].forces[k]
                    )
        far.cells[own] = cell


@wp.func
def flow_from(
    target: Source, source: Source, force: vec3, is_direct: bool, has_plane: bool, normal: vec3
) -> vec3:
    offset = target.position - source.position
    flow = vec3()
    if is_direct:
        flow = blob_flow(offset, HALF * (target.blur + source.blur), force)
    if has_plane:
        flow += image_flow(offset, target.height, source.height, normal, force)
    return flow


@wp.kernel
def sum_flows(launch: LaunchRange, swimmers: Swimmers, coupling: Coupling, far: FarFlows) -> None:
    """Of the trial, at each point. What a rigid swimmer's own response holds is left out, as is a blob's own flow."""
    for point in grid_stride(launch, wp.tid()):
        index = swimmers.owners[point]
        if not is_solving(swimmers, coupling, index):
            continue
        swimmer = swimmers.items[index]
        target = coupling.sources[point]
        has_plane = coupling.has_plane[swimmer.world] == 1
        normal = swimmers.surveys[index].normal
        screening = coupling.screenings[index]
        total = vec3()
        cell = int(1)
        while cell > 0:
            own = cell_index(far.forest, swimmer.world, cell)
            center = far.forest.cells[own].center
            square = wp.length_sq(center - far.centers[index])
            reach = far.cells[own].reach
            if (reach + far.largest) * (reach + far.largest) < far.opening * far.opening * square:
                flow = vec3()
                for k in range(STENCIL):
                    position = center + STENCIL_WIDTH * reach * stencil_point(k)
                    source = Source(
                        position, target.height + wp.dot(position - target.position, normal), target.blur
                    )
                    flow += flow_from(target, source, far.cells[own].forces[k], True, has_plane, normal)
                total += screened(screening, far.cells[own].screening, square) * flow
            elif is_leaf(far.forest, cell):
                slots = slots_of(far.forest, swimmer.world, cell)
                for slot in range(slots.first, slots.end):
                    other = far.forest.order[slot]
                    if other != index and swimmers.meets[swimmer.group, swimmers.items[other].group] == 0:
                        continue
                    is_direct = other != index or deforms(swimmer)
                    flow = vec3()
                    for theirs in range(swimmers.items[other].points.first, swimmers.items[other].points.end):
                        flow += flow_from(
                            target,
                            coupling.sources[theirs],
                            coupling.trial[theirs],
                            is_direct,
                            has_plane,
                            normal,
                        )
                    left = screened(
                        screening,
                        coupling.screenings[other],
                        wp.length_sq(far.centers[other] - far.centers[index]),
                    )
                    total += left / wp.sqrt(swimmers.items[other].viscosity) * flow
            else:
                cell = 2 * cell
                continue
            cell = after(cell)
        total /= EIGHT_PI * wp.sqrt(swimmer.viscosity)
        if deforms(swimmer):
            total -= blob_flow(vec3(), target.blur, coupling.trial[point]) / (EIGHT_PI * swimmer.viscosity)
            total += linear(
                twist_at(coupling.impedances[index].push, swimmers.positions[point] - far.centers[index])
            )
        coupling.flows[point] = total
