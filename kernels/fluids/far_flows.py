"""Sums the flows of all points in N log N. A far cell of swimmers acts as ten forces that have its moments.

So one rule serves both the Stokeslet and its image.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TWO, ZERO, f64, linear, vec3
from mime_warp.kernels.base.kd_trees import Forest, after, cell_index, is_leaf, nth_of_level, slots_of
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spatial import twist_at
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.coupled_types import Coupling, is_solving, own_mobility
from mime_warp.kernels.fluids.lanes import Lanes, f32, plus
from mime_warp.kernels.fluids.stokeslets import EIGHT_PI, Vectors, dot_of, plus_blob, plus_image
from mime_warp.kernels.fluids.types import Solids, Swimmers, deforms

wp.set_module_options(OPTIONS)

STENCIL = wp.constant(10)
STENCIL_WIDTH = f64(
    0.1
)  # of a cell's reach. A wider one adds moments of its own, and a narrower one rounding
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
    batches: wp.array[int]  # the first of each run of up to eight points of one swimmer
    stencil: wp.array[vec3]  # the centre, a step each way along each axis, and the diagonal across each
    centers: wp.array[vec3]  # m, by swimmer
    cells: wp.array[FarCell]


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
                    position = (
                        far.forest.cells[child].center
                        + STENCIL_WIDTH * far.cells[child].reach * far.stencil[k]
                    )
                    cell.forces = cell.forces + wp.outer(
                        stencil_weights((position - center) / width), far.cells[child].forces[k]
                    )
        far.cells[own] = cell


@wp.struct
class Targets:
    """Lengths are in units of `FarFlows.largest`, from their swimmer's centre."""

    positions: Vectors
    blurs: Lanes  # half their squares
    heights: Lanes
    center_height: f32
    normal: wp.vec3f  # zero unless there is a plane


@wp.func(inline=True)
def plus_source(
    total: Vectors, targets: Targets, source: wp.vec3f, blur: f32, force: wp.vec3f, is_direct: bool
) -> Vectors:
    result = total
    if is_direct:
        result = plus_blob(
            result, targets.positions, source, plus(targets.blurs, 0.5 * blur, Lanes(1.0)), force
        )
    if wp.length_sq(targets.normal) > 0.0:
        height = targets.center_height + wp.dot(source, targets.normal)
        result = plus_image(result, targets.positions, targets.heights, source, height, targets.normal, force)
    return result


@wp.func
def targets_of(swimmers: Swimmers, coupling: Coupling, far: FarFlows, first: int) -> Targets:
    index = swimmers.owners[first]
    x = Lanes()
    y = Lanes()
    z = Lanes()
    blurs = Lanes()
    for k in range(8):
        source = coupling.sources[wp.min(first + k, swimmers.items[index].points.end - 1)]
        position = wp.vec3f((source.position - far.centers[index]) / far.largest)
        x[k] = position[0]
        y[k] = position[1]
        z[k] = position[2]
        blurs[k] = f32(HALF * source.blur / (far.largest * far.largest))
    targets = Targets()
    targets.positions = Vectors(x, y, z)
    targets.blurs = blurs
    if coupling.has_plane[swimmers.items[index].world] == 1:
        targets.normal = wp.vec3f(swimmers.surveys[index].normal)
        targets.center_height = f32(swimmers.surveys[index].distance / far.largest)
        targets.heights = Lanes(targets.center_height) + dot_of(targets.positions, targets.normal)
    return targets


@wp.func
def completed(summed: vec3, swimmers: Swimmers, coupling: Coupling, center: vec3, point: int) -> vec3:
    """The flow at a `point`, from the sum of Stokeslets. For a blob, the two differ."""
    index = swimmers.owners[point]
    flow = vec3(summed)
    if deforms(swimmers.items[index]):
        flow -= own_mobility(swimmers.items[index], coupling, point) * coupling.trial[point]
        flow += linear(twist_at(coupling.impedances[index].push, swimmers.positions[point] - center))
    return flow


@wp.func
def lane_of(vectors: Vectors, lane: int) -> vec3:
    return vec3(wp.vec3f(vectors.x[lane], vectors.y[lane], vectors.z[lane]))


@wp.kernel
def sum_flows(launch: LaunchRange, swimmers: Swimmers, coupling: Coupling, far: FarFlows) -> None:
    """Of the trial, at each point. It leaves out a rigid swimmer's own response, and a blob's own flow."""
    for batch in grid_stride(launch, wp.tid()):
        first = far.batches[batch]
        index = swimmers.owners[first]
        if not is_solving(swimmers, coupling, index):
            continue
        swimmer = swimmers.items[index]
        targets = targets_of(swimmers, coupling, far, first)
        screening = coupling.screenings[index]
        center = far.centers[index]
        scale = ONE / far.largest
        to_speed = scale / (EIGHT_PI * wp.sqrt(swimmer.viscosity))
        total = Vectors()
        cell = int(1)
        while cell > 0:
            own = cell_index(far.forest, swimmer.world, cell)
            offset = far.forest.cells[own].center - center
            reach = far.cells[own].reach
            if (reach + far.largest) * (reach + far.largest) < far.opening * far.opening * wp.length_sq(
                offset
            ):
                weight = to_speed * screened(screening, far.cells[own].screening, wp.length_sq(offset))
                k = int(0)
                while k < STENCIL:  # Warp would unroll a `for`
                    source = wp.vec3f(scale * (offset + STENCIL_WIDTH * reach * far.stencil[k]))
                    total = plus_source(
                        total, targets, source, 0.0, wp.vec3f(weight * far.cells[own].forces[k]), True
                    )
                    k += 1
            elif is_leaf(far.forest, cell):
                slots = slots_of(far.forest, swimmer.world, cell)
                for slot in range(slots.first, slots.end):
                    other = far.forest.order[slot]
                    if other != index and swimmers.meets[swimmer.group, swimmers.items[other].group] == 0:
                        continue
                    is_direct = other != index or deforms(swimmer)
                    weight = screened(
                        screening, coupling.screenings[other], wp.length_sq(far.centers[other] - center)
                    )
                    weight *= to_speed / wp.sqrt(swimmers.items[other].viscosity)
                    for point in range(swimmers.items[other].points.first, swimmers.items[other].points.end):
                        source = wp.vec3f(scale * (coupling.sources[point].position - center))
                        blur = f32(scale * scale * coupling.sources[point].blur)
                        total = plus_source(
                            total, targets, source, blur, wp.vec3f(weight * coupling.trial[point]), is_direct
                        )
            else:
                cell = 2 * cell
                continue
            cell = after(cell)
        for point in range(first, wp.min(first + 8, swimmer.points.end)):
            coupling.flows[point] = completed(
                lane_of(total, point - first), swimmers, coupling, center, point
            )
