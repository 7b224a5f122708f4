"""What walls add to a swimmer's resistance, by conjugate gradients for its six unit twists at once.

In a cavity the unknowns are the forces and pressures of the wall's nodes, and the swimmer's own response
answers the flow of each trial. Beside a plane they are the swimmer's forces, which that response preconditions.
Lengths are in the swimmer's radius, forces are times 1 / (8 pi), and float32 is enough.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, f64, mat66, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.cavities import Cavities, first_ray, ring_size
from mime_warp.kernels.fluids.stokeslets import EIGHT_PI, image_flow
from mime_warp.kernels.fluids.thresholds import MOST_WALL_ITERATIONS, WALL_TOLERANCE
from mime_warp.kernels.fluids.types import CAVITY, FLAT, Shapes, Swimmers

wp.set_module_options(OPTIONS)

f32 = wp.float32
Lanes = wp.types.vector(8, f32)  # a number for each unit twist. With two to spare, it fills a CPU's register
Triple = wp.types.matrix((3, 8), f32)  # a vector for each
Quad = wp.types.matrix((4, 8), f32)  # a force and a pressure for each, or a velocity and a flux


@wp.struct
class Progress:
    iterations: int  # 0 while its first guess is being tried
    rz: Lanes
    power: Lanes  # about the resistance to each twist


@wp.struct
class WallSystem:
    """By node."""

    solution: wp.array[Quad]  # once solved, a swimmer's own nodes hold only what the walls add
    residual: wp.array[Quad]
    direction: wp.array[Quad]
    product: wp.array[Quad]
    trial: wp.array[Quad]  # the preconditioned residual, or the first guess
    currents: wp.array[Triple]  # of the trial's pressures
    flows: wp.array[Triple]  # that the trial makes
    potentials: wp.array[Triple]  # whose circulations are its fluxes
    stiffnesses: wp.array[f32]  # about the flux of a unit pressure
    progress: wp.array[Progress]  # by swimmer


@wp.func
def force_of(quad: Quad) -> Triple:
    return wp.matrix_from_rows(quad[0], quad[1], quad[2])


@wp.func
def quad_of(force: Triple, pressure: Lanes) -> Quad:
    return wp.matrix_from_rows(force[0], force[1], force[2], pressure)


@wp.func
def along(vector: wp.vec3f, triple: Triple) -> Lanes:
    return vector[0] * triple[0] + vector[1] * triple[1] + vector[2] * triple[2]


@wp.func
def spread(vector: wp.vec3f, lanes: Lanes) -> Triple:
    return wp.matrix_from_rows(vector[0] * lanes, vector[1] * lanes, vector[2] * lanes)


@wp.func
def times(matrix: wp.mat33f, triple: Triple) -> Triple:
    return wp.matrix_from_rows(along(matrix[0], triple), along(matrix[1], triple), along(matrix[2], triple))


@wp.func
def crossed(vector: wp.vec3f, triple: Triple) -> Triple:
    return wp.matrix_from_rows(
        vector[1] * triple[2] - vector[2] * triple[1],
        vector[2] * triple[0] - vector[0] * triple[2],
        vector[0] * triple[1] - vector[1] * triple[0],
    )


@wp.func
def dotted(first: Quad, second: Quad) -> Lanes:
    total = Lanes()
    for k in range(4):
        total += wp.cw_mul(first[k], second[k])
    return total


@wp.func
def scaled(lanes: Lanes, quad: Quad) -> Quad:
    return wp.matrix_from_rows(
        wp.cw_mul(lanes, quad[0]),
        wp.cw_mul(lanes, quad[1]),
        wp.cw_mul(lanes, quad[2]),
        wp.cw_mul(lanes, quad[3]),
    )


@wp.func
def quotient(top: Lanes, bottom: Lanes) -> Lanes:
    """Zero where `bottom` is not positive, which ends that lane's descent."""
    result = Lanes()
    for k in range(6):
        result[k] = wp.where(bottom[k] > 0.0, top[k] / bottom[k], 0.0)
    return result


@wp.func
def unit_motions(position: wp.vec3f) -> Triple:
    result = Triple()
    turning = wp.skew(position)
    for k in range(3):
        result[k, k] = 1.0
        for j in range(3):
            result[k, 3 + j] = -turning[k, j]
    return result


@wp.func
def potential_at(square: f32, blur: f32) -> f32:
    root = wp.sqrt(square + blur)
    return root - 0.5 * blur / root


@wp.func(inline=True)
def induced(
    cavities: Cavities, system: WallSystem, node: int, first: int, end: int, of_wall: bool, on_wall: bool
):  # type: ignore[no-untyped-def]
    """The flow and the potential of the trial's nodes from `first` to `end`. See `blob_flow`."""
    position = cavities.nodes[node].position
    own_blur = cavities.nodes[node].blur
    flow = Triple()
    potential = Triple()
    for other in range(first, end):
        if of_wall and cavities.nodes[other].wall < 0:
            continue
        offset = position - cavities.nodes[other].position
        blur = 0.5 * (own_blur + cavities.nodes[other].blur)
        square = wp.length_sq(offset)
        inverse = 1.0 / wp.sqrt(square + blur)
        fraction = blur * inverse * inverse
        slope = inverse * (1.0 + 0.5 * fraction)
        bend = inverse * inverse * inverse * (1.0 + 1.5 * fraction)
        force = force_of(system.trial[other])
        flow += (2.0 * slope - bend * square) * force + spread(bend * offset, along(offset, force))
        if on_wall:
            potential -= crossed(slope * offset, force)
        if of_wall:
            flow -= crossed(slope * offset, system.currents[other])
        if of_wall and on_wall:
            potential -= (square + 0.5 * blur) * inverse * system.currents[other]
    return flow, potential


@wp.func
def side_of(cavities: Cavities, first: int, node: int, k: int) -> wp.vec3f:
    """The current that a unit pressure at the kth node around `node` gives to it."""
    ring = cavities.rings[node - first]
    count = ring_size(ring)
    before = cavities.nodes[first + ring[(k + count - 1) % count]].position
    return (before - cavities.nodes[first + ring[(k + 1) % count]].position) / 6.0


@wp.func
def allowed(cavities: Cavities, node: int, quad: Quad) -> Quad:
    """Without what a wall node does not have."""
    if cavities.nodes[node].wall < 0:
        return Quad()
    if cavities.nodes[node].is_sealed == 0:
        return quad_of(force_of(quad), Lanes())
    normal = wp.normalize(cavities.nodes[node].area)
    return quad_of(force_of(quad) - spread(normal, along(normal, force_of(quad))), quad[3])


@wp.kernel
def begin_solving(launch: LaunchRange, cavities: Cavities, system: WallSystem) -> None:
    """A cavity starts from the last one's solution."""
    for node in grid_stride(launch, wp.tid()):
        index = cavities.owners[node]
        if cavities.is_solving[index] == 0:
            continue
        first = first_ray(cavities, index)
        system.direction[node] = Quad()
        system.product[node] = Quad()
        system.residual[node] = Quad()
        guess = Quad()
        if node == first:
            system.progress[index] = Progress()
        if node >= first and cavities.anchors[index].mode == CAVITY:
            if cavities.is_solving[index] == 2:
                guess = allowed(cavities, node, system.solution[node])
            ring = cavities.rings[node - first]
            stiffness = f32(0.0)
            for k in range(ring_size(ring)):
                for j in range(ring_size(ring)):
                    one = cavities.nodes[first + ring[k]]
                    other = cavities.nodes[first + ring[j]]
                    weight = potential_at(
                        wp.length_sq(one.position - other.position), 0.5 * (one.blur + other.blur)
                    )
                    stiffness -= weight * wp.dot(
                        side_of(cavities, first, node, k), side_of(cavities, first, node, j)
                    )
            system.stiffnesses[node] = stiffness
        system.trial[node] = guess
        system.solution[node] = Quad()


@wp.kernel
def find_currents(launch: LaunchRange, cavities: Cavities, system: WallSystem) -> None:
    for node in grid_stride(launch, wp.tid()):
        index = cavities.owners[node]
        first = first_ray(cavities, index)
        if cavities.is_solving[index] != 0 and node >= first and cavities.anchors[index].mode == CAVITY:
            ring = cavities.rings[node - first]
            current = Triple()
            for k in range(ring_size(ring)):
                current += spread(side_of(cavities, first, node, k), system.trial[first + ring[k]][3])
            system.currents[node] = current


@wp.kernel
def reach_swimmer(launch: LaunchRange, cavities: Cavities, system: WallSystem) -> None:
    """The velocities through the fluid that its points are to answer, in the axes of its response."""
    for node in grid_stride(launch, wp.tid()):
        index = cavities.owners[node]
        first = first_ray(cavities, index)
        if cavities.is_solving[index] == 0 or node >= first:
            continue
        slip = force_of(system.residual[node])
        if cavities.anchors[index].mode == CAVITY:
            flow, _potential = induced(cavities, system, node, first, cavities.spans[index].end, True, False)
            slip = -flow
        if system.progress[index].iterations == 0:
            slip += unit_motions(cavities.nodes[node].position)
        system.potentials[node] = times(wp.mat33f(wp.transpose(cavities.anchors[index].axes)), slip)


@wp.kernel
def respond(
    launch: LaunchRange, shapes: Shapes, swimmers: Swimmers, cavities: Cavities, system: WallSystem
) -> None:
    for node in grid_stride(launch, wp.tid()):
        index = cavities.owners[node]
        first = cavities.spans[index].first
        count = first_ray(cavities, index) - first
        if cavities.is_solving[index] == 0 or node >= first + count:
            continue
        row = shapes.items[swimmers.items[index].shape].first_block + (node - first) * count
        force = Triple()
        for k in range(count):
            force += times(shapes.blocks[row + k], system.potentials[first + k])
        system.trial[node] = quad_of(
            times(wp.mat33f(cavities.anchors[index].axes / EIGHT_PI), force), Lanes()
        )


@wp.kernel
def reach_unknowns(
    launch: LaunchRange, shapes: Shapes, swimmers: Swimmers, cavities: Cavities, system: WallSystem
) -> None:
    """The trial's flow at the wall's nodes; or that of its image, at the swimmer's."""
    for node in grid_stride(launch, wp.tid()):
        index = cavities.owners[node]
        if cavities.is_solving[index] == 0:
            continue
        span = cavities.spans[index]
        first = first_ray(cavities, index)
        if cavities.anchors[index].mode == FLAT and node < first:
            normal = swimmers.surveys[index].normal
            height = cavities.anchors[index].distance / shapes.items[swimmers.items[index].shape].radius
            position = vec3(cavities.nodes[node].position)
            flow = Triple()
            for other in range(span.first, first):
                source = vec3(cavities.nodes[other].position)
                for k in range(3):
                    force = vec3()
                    force[k] = ONE
                    column = image_flow(
                        position - source,
                        height + wp.dot(position, normal),
                        height + wp.dot(source, normal),
                        normal,
                        force,
                    )
                    flow += spread(wp.vec3f(column), system.trial[other][k])
            system.flows[node] = flow
        elif cavities.anchors[index].mode == CAVITY and node >= first and cavities.nodes[node].wall >= 0:
            flow, potential = induced(cavities, system, node, first, span.end, True, True)
            more_flow, more_potential = induced(cavities, system, node, span.first, first, False, True)
            system.flows[node] = flow + more_flow
            system.potentials[node] = potential + more_potential


@wp.func
def product_at(cavities: Cavities, system: WallSystem, first: int, node: int) -> Quad:
    """The system's matrix times the trial."""
    if node < first:
        return system.residual[node] + quad_of(system.flows[node], Lanes())
    ring = cavities.rings[node - first]
    flux = Lanes()
    for k in range(ring_size(ring)):
        flux -= along(side_of(cavities, first, node, k), system.potentials[first + ring[k]])
    return allowed(cavities, node, quad_of(system.flows[node], flux))


@wp.kernel
def descend(launch: LaunchRange, cavities: Cavities, system: WallSystem, any_solving: wp.array[int]) -> None:
    """One iteration, from the trial and its product, as Chronopoulos and Gear order it. It may be the last."""
    for index in grid_stride(launch, wp.tid()):
        if cavities.is_solving[index] == 0:
            continue
        span = cavities.spans[index]
        first = first_ray(cavities, index)
        is_flat = cavities.anchors[index].mode == FLAT
        unknowns = wp.where(is_flat, wp.vec2i(span.first, first), wp.vec2i(first, span.end))
        progress = system.progress[index]
        rz = Lanes()
        for node in range(unknowns[0], unknowns[1]):
            rz += dotted(system.residual[node], system.trial[node])
        beta = quotient(rz, progress.rz)
        slope = Lanes()
        curvature = Lanes()
        for node in range(span.first, unknowns[1]):
            system.direction[node] = system.trial[node] + scaled(beta, system.direction[node])
            if node >= unknowns[0]:
                system.product[node] = product_at(cavities, system, first, node) + scaled(
                    beta, system.product[node]
                )
                slope += dotted(system.direction[node], system.residual[node])
                curvature += dotted(system.direction[node], system.product[node])
        alpha = wp.where(progress.iterations == 0, Lanes(1.0), quotient(slope, curvature))
        power = Lanes()
        remaining = Lanes()
        for node in range(span.first, unknowns[1]):
            system.solution[node] = system.solution[node] + scaled(alpha, system.direction[node])
            if node >= unknowns[0]:
                system.residual[node] = system.residual[node] - scaled(alpha, system.product[node])
            if node < first:
                power += dotted(
                    system.solution[node], quad_of(unit_motions(cavities.nodes[node].position), Lanes())
                )
            elif cavities.nodes[node].wall >= 0:
                residual = system.residual[node]
                pressure = residual[3] * wp.where(
                    system.stiffnesses[node] > 0.0, 1.0 / system.stiffnesses[node], 0.0
                )
                system.trial[node] = quad_of(
                    wp.sqrt(cavities.nodes[node].blur) / 3.0 * force_of(residual), pressure
                )
                remaining += dotted(residual, system.trial[node])
        if is_flat:  # its next trial is not known yet
            remaining = wp.where(progress.iterations == 0, power, rz)
        is_unsolved = bool(False)
        for k in range(6):
            is_unsolved = is_unsolved or (
                remaining[k] > WALL_TOLERANCE * wp.abs(power[k]) and alpha[k] != 0.0
            )
        system.progress[index] = Progress(progress.iterations + 1, rz, power)
        if is_unsolved and progress.iterations < MOST_WALL_ITERATIONS:
            raise_flag(any_solving)
        else:
            cavities.is_solving[index] = 0
            system.progress[index].iterations = -1


@wp.kernel
def end_solving(
    launch: LaunchRange, shapes: Shapes, swimmers: Swimmers, cavities: Cavities, system: WallSystem
) -> None:
    """The resistance is the forces' power, and what the residual would add. That leaves a second-order error."""
    for index in grid_stride(launch, wp.tid()):
        if system.progress[index].iterations != -1:
            continue
        system.progress[index] = Progress()
        shape = shapes.items[swimmers.items[index].shape]
        span = cavities.spans[index]
        first = first_ray(cavities, index)
        axes = cavities.anchors[index].axes
        total = wp.matrix(f32(0.0), shape=(8, 8))
        for node in range(span.first, span.end):
            solution = system.solution[node]
            total += wp.transpose(solution) * system.residual[node]
            if node < first:
                own = shapes.points[shape.nodes.first + node - span.first].loads / (EIGHT_PI * shape.radius)
                for k in range(6):
                    twist = vec3(axes[k % 3])
                    half = 3 * (k // 3)
                    free = vec3()
                    for j in range(3):
                        free += twist[j] * vec3(own[0, half + j], own[1, half + j], own[2, half + j])
                    free = axes * free / wp.where(k < 3, ONE, shape.radius)
                    for j in range(3):
                        solution[j, k] = solution[j, k] - f32(free[j])
                system.solution[node] = solution
                total += wp.transpose(unit_motions(cavities.nodes[node].position)) * force_of(solution)
        resistance = mat66()
        for i in range(6):
            for j in range(6):
                scale = (
                    EIGHT_PI
                    * shape.radius
                    * wp.where(i < 3, ONE, shape.radius)
                    * wp.where(j < 3, ONE, shape.radius)
                )
                resistance[i, j] = scale * f64(0.5 * (total[i, j] + total[j, i]))
        cavities.anchors[index].resistance = resistance
