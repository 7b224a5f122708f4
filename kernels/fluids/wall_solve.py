"""What walls add to a swimmer's resistance, by conjugate gradients for its six unit twists at once.

In a cavity the unknowns are the forces and pressures of the wall's nodes, and the swimmer's own response
answers the flow of each trial. Beside a plane they are the swimmer's forces, which that response
preconditions. Lengths are in the swimmer's radius, forces are times 1 / (8 pi), and float32 is enough.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, f64, mat33, mat66, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.cavities import WARM, Cavities, first_ray, ring_size
from mime_warp.kernels.fluids.lanes import (
    Lanes,
    Powers,
    Quad,
    Triple,
    along,
    dotted,
    f32,
    force_of,
    plus,
    quad_of,
    quotient,
    scaled,
    spread,
    times,
)
from mime_warp.kernels.fluids.stokeslets import EIGHT_PI, Vectors, dot_of, plus_image
from mime_warp.kernels.fluids.thresholds import (
    MOST_WALL_ITERATIONS,
    WALL_TOLERANCE,
    WARM_REDUCTION,
    WARM_TOLERANCE,
)
from mime_warp.kernels.fluids.types import CAVITY, FLAT, Shape, Shapes, Swimmers

wp.set_module_options(OPTIONS)


@wp.struct
class Progress:
    iterations: int  # 0 while its first guess is being tried
    rz: Lanes
    enough: Lanes  # of r.z, after a warm start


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
def less_cross(x: Lanes, y: Lanes, z: Lanes, arm: wp.vec3f, a: Lanes, b: Lanes, c: Lanes):  # type: ignore[no-untyped-def]
    """(x, y, z) - `arm` x (a, b, c)."""
    return (
        plus(plus(x, arm[2], b), -arm[1], c),
        plus(plus(y, arm[0], c), -arm[2], a),
        plus(plus(z, arm[1], a), -arm[0], b),
    )


@wp.func(inline=True)
def induced(  # type: ignore[no-untyped-def]
    cavities: Cavities, system: WallSystem, node: int, first: int, end: int, of_wall: bool, on_wall: bool
):
    """The flow and the potential of the trial's nodes from `first` to `end`. See `plus_blob`."""
    position = cavities.nodes[node].position
    own_blur = cavities.nodes[node].blur
    ux = Lanes()
    uy = Lanes()
    uz = Lanes()
    wx = Lanes()
    wy = Lanes()
    wz = Lanes()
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
        fx = system.trial[other][0]
        fy = system.trial[other][1]
        fz = system.trial[other][2]
        radial = plus(plus(plus(Lanes(), offset[0], fx), offset[1], fy), offset[2], fz)
        around = 2.0 * slope - bend * square
        ux = plus(plus(ux, around, fx), bend * offset[0], radial)
        uy = plus(plus(uy, around, fy), bend * offset[1], radial)
        uz = plus(plus(uz, around, fz), bend * offset[2], radial)
        arm = slope * offset
        if on_wall:
            wx, wy, wz = less_cross(wx, wy, wz, arm, fx, fy, fz)
        if of_wall:
            current = system.currents[other]
            ux, uy, uz = less_cross(ux, uy, uz, arm, current[0], current[1], current[2])
            if on_wall:
                weight = -(square + 0.5 * blur) * inverse
                wx = plus(wx, weight, current[0])
                wy = plus(wy, weight, current[1])
                wz = plus(wz, weight, current[2])
    return wp.matrix_from_rows(ux, uy, uz), wp.matrix_from_rows(wx, wy, wz)


@wp.func
def reflected(
    cavities: Cavities, system: WallSystem, node: int, first: int, end: int, height: f32, normal: wp.vec3f
) -> Triple:
    """The flow of the trial's image, in a plane that is `height` below the centre.

    The image is symmetric. So a unit force at the node gives a row of it for eight other nodes at once.
    """
    position = cavities.nodes[node].position
    flow = Triple()
    for start in range(first, end, 8):
        x = Lanes()
        y = Lanes()
        z = Lanes()
        for k in range(8):
            other = cavities.nodes[wp.min(start + k, end - 1)].position
            x[k] = other[0]
            y[k] = other[1]
            z[k] = other[2]
        others = Vectors(x, y, z)
        heights = Lanes(height) + dot_of(others, normal)
        for axis in range(3):
            force = wp.vec3f()
            force[axis] = 1.0
            row = plus_image(
                Vectors(), others, heights, position, height + wp.dot(position, normal), normal, force
            )
            total = flow[axis]
            for k in range(wp.min(8, end - start)):
                total += along(wp.vec3f(row.x[k], row.y[k], row.z[k]), force_of(system.trial[start + k]))
            flow[axis] = total
    return flow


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
            if cavities.is_solving[index] == WARM:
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
        x = Lanes()
        y = Lanes()
        z = Lanes()
        for k in range(count):
            block = shapes.blocks[row + k]
            for j in range(3):
                slip = system.potentials[first + k][j]
                x = plus(x, block[0, j], slip)
                y = plus(y, block[1, j], slip)
                z = plus(z, block[2, j], slip)
        force = wp.matrix_from_rows(x, y, z)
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
            height = cavities.anchors[index].distance / shapes.items[swimmers.items[index].shape].radius
            normal = wp.vec3f(swimmers.surveys[index].normal)
            system.flows[node] = reflected(cavities, system, node, span.first, first, f32(height), normal)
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
    """One iteration, from the trial and its product, in Chronopoulos and Gear's order. It may be the last."""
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
        enough = progress.enough
        fineness = cavities.anchors[index].fineness
        if progress.iterations == 0 and cavities.is_solving[index] == WARM and not is_flat:
            enough = wp.min(WARM_REDUCTION * remaining, fineness * WARM_TOLERANCE * power)
        is_unsolved = bool(False)
        for k in range(6):
            allowed_error = wp.max(fineness * WALL_TOLERANCE * wp.abs(power[k]), enough[k])
            is_unsolved = is_unsolved or (remaining[k] > allowed_error and alpha[k] != 0.0)
        system.progress[index] = Progress(progress.iterations + 1, rz, enough)
        if is_unsolved and progress.iterations < MOST_WALL_ITERATIONS:
            raise_flag(any_solving)
        else:
            cavities.is_solving[index] = 0
            system.progress[index].iterations = -1


@wp.func
def free_forces(shapes: Shapes, shape: Shape, axes: mat33, node: int) -> Quad:
    """In unbounded fluid, of a `node` that is counted from the swimmer's first."""
    own = shapes.points[shape.nodes.first + node].loads / (EIGHT_PI * shape.radius)
    forces = Quad()
    for k in range(6):
        twist = vec3(axes[k % 3])
        half = 3 * (k // 3)
        free = vec3()
        for j in range(3):
            free += twist[j] * vec3(own[0, half + j], own[1, half + j], own[2, half + j])
        free = axes * free / wp.where(k < 3, ONE, shape.radius)
        for j in range(3):
            forces[j, k] = f32(free[j])
    return forces


@wp.func
def resistance_of(total: Powers, radius: f64) -> mat66:
    """For a viscosity of 1 Pa s."""
    resistance = mat66()
    for i in range(6):
        for j in range(6):
            scale = EIGHT_PI * radius * wp.where(i < 3, ONE, radius) * wp.where(j < 3, ONE, radius)
            resistance[i, j] = scale * f64(0.5 * (total[i, j] + total[j, i]))
    return resistance


@wp.kernel
def end_solving(
    launch: LaunchRange, shapes: Shapes, swimmers: Swimmers, cavities: Cavities, system: WallSystem
) -> None:
    """The resistance is the forces' power, and what the residual would add. Its error is second order."""
    for index in grid_stride(launch, wp.tid()):
        if system.progress[index].iterations != -1:
            continue
        system.progress[index] = Progress()
        shape = shapes.items[swimmers.items[index].shape]
        span = cavities.spans[index]
        first = first_ray(cavities, index)
        axes = cavities.anchors[index].axes
        total = Powers()
        for node in range(span.first, span.end):
            solution = system.solution[node]
            total += wp.transpose(solution) * system.residual[node]
            if node < first:
                solution -= free_forces(shapes, shape, axes, node - span.first)
                system.solution[node] = solution
                total += wp.transpose(unit_motions(cavities.nodes[node].position)) * force_of(solution)
        cavities.anchors[index].resistance = resistance_of(total, shape.radius)
