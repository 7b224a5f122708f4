"""The derivative of the solve for neighbours, at its solution.

Its equations are r = -G f - s = 0, where the forces f are P s and the loads' share. G and P are symmetric.
So the multipliers of an adjoint g of s are g + P z, where z is the step's own solution for the forces g.
The Stokeslets in G are too many to trace, so `pull_back` finds their derivatives by hand.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, THREE, TWO, ZERO, angular, f64, linear, vec2, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.tracing import frozen
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.coupled_types import Coupling, is_solving
from mime_warp.kernels.fluids.far_flows import (
    FarFlows,
    Targets,
    completed,
    lane_of,
    plus_source,
    screened,
    targets_of,
)
from mime_warp.kernels.fluids.lanes import Lanes, f32, inverse_root, plus, plus_product, product
from mime_warp.kernels.fluids.stokeslets import (
    EIGHT_PI,
    Vectors,
    dot_of,
    dots_of,
    from_source,
    plus_along,
    plus_scaled,
)
from mime_warp.kernels.fluids.types import Flows, Shapes, Solids, Swimmers, deforms, point_axes
from mime_warp.kernels.fluids.variations import carried_move

wp.set_module_options(OPTIONS)


@wp.struct
class Stokeslet:
    """A point of the sum, as its plane sees it and at a fixed viscosity; or the adjoints of that."""

    position: vec3  # m
    force: vec3  # N
    center: vec3  # m: of its swimmer
    screening: f64  # m


@wp.kernel
def hold_slips(
    launch: LaunchRange, shapes: Shapes, solids: Solids, swimmers: Swimmers, flows: Flows, coupling: Coupling
) -> None:
    """On a trace: let a rigid swimmer's unknowns be its slips, in its own axes."""
    for point in grid_stride(launch, wp.tid()):
        swimmer = swimmers.items[swimmers.owners[point]]
        if not deforms(swimmer):
            axes = point_axes(shapes, solids, swimmer)
            slip = frozen(coupling.solution[point] - flows.velocities[point]) * frozen(axes)
            held = axes * slip + flows.velocities[point]
            coupling.solution[point] = coupling.solution[point] + (held - frozen(held))


@wp.kernel
def stand_in(
    launch: LaunchRange,
    solids: Solids,
    swimmers: Swimmers,
    coupling: Coupling,
    far: FarFlows,
    stokeslets: wp.array[Stokeslet],
) -> None:
    """On a trace, for `sum_flows`. At the solution, the flows are known."""
    for point in grid_stride(launch, wp.tid()):
        index = swimmers.owners[point]
        swimmer = swimmers.items[index]
        position = coupling.sources[point].position
        plane = vec6()
        if coupling.has_plane[swimmer.world] == 1:
            plane = carried_move(solids.frames[swimmers.surveys[index].wall], position)
        scale = wp.sqrt(frozen(swimmer.viscosity) / swimmer.viscosity)
        force = scale * coupling.trial[point]
        stokeslets[point] = Stokeslet(
            position - linear(plane),
            force - wp.cross(angular(plane), force),
            far.centers[index],
            coupling.screenings[index],
        )
        own = completed(vec3(), swimmers, coupling, far.centers[index], point)
        flow = -scale * frozen(coupling.solution[point] + own)
        coupling.flows[point] = flow + wp.cross(angular(plane), flow) + own


@wp.kernel
def begin(launch: LaunchRange, adjoints: wp.array[vec3], forces: wp.array[vec3], coupling: Coupling) -> None:
    """Keep the step's `forces`, and take the `adjoints` of the solution as new ones."""
    for entry in grid_stride(launch, wp.tid()):
        forces[entry] = coupling.trial[entry]
        coupling.trial[entry] = adjoints[entry]
        coupling.solution[entry] = vec3()
        coupling.direction[entry] = vec3()
        coupling.product[entry] = vec3()


@wp.kernel
def end(launch: LaunchRange, coupling: Coupling, adjoints: wp.array[vec3]) -> None:
    """Once the trial is P z. The `adjoints` become the multipliers."""
    for entry in grid_stride(launch, wp.tid()):
        adjoints[entry] = adjoints[entry] + coupling.trial[entry]


@wp.func
def plus_blob_slope(
    total: Vectors, weights: Vectors, offsets: Vectors, blurs: Lanes, force: wp.vec3f
) -> Vectors:
    """The gradient of `plus_blob` along the `weights`, by the targets."""
    squares = dots_of(offsets, offsets)
    inverse = inverse_root(plus(squares, 1.0, blurs))
    inverse_square = product(inverse, inverse)
    fraction = product(blurs, inverse_square)
    cube = product(inverse, inverse_square)
    bend = product(cube, plus(Lanes(1.0), 1.5, fraction))
    bend_slope = product(product(cube, inverse_square), plus(Lanes(-3.0), -7.5, fraction))
    pushed = dot_of(offsets, force)
    weighed = dots_of(offsets, weights)
    radial = product(bend_slope, product(pushed, weighed))
    radial = plus_product(radial, plus(product(bend_slope, squares), 4.0, bend), dot_of(weights, -force))
    result = plus_scaled(plus_scaled(total, radial, offsets), product(bend, pushed), weights)
    return plus_along(result, product(bend, weighed), force)


@wp.func
def plus_image_slope(
    total: Vectors, weights: Vectors, targets: Targets, source: wp.vec3f, force: wp.vec3f
) -> Vectors:
    """The same of `plus_image`, whose weighed flow is in powers of 1 / r, each with a factor."""
    normal = targets.normal
    height = targets.center_height + wp.dot(source, normal)
    offsets = from_source(targets.positions, source - 2.0 * height * normal)
    inverse = inverse_root(dots_of(offsets, offsets))
    inverse_square = product(inverse, inverse)
    cube = product(inverse, inverse_square)
    fifth = product(cube, inverse_square)
    upward = wp.dot(force, normal)
    flipped = 2.0 * height * (force - 2.0 * upward * normal)
    along = dot_of(offsets, flipped)
    weighed = dots_of(offsets, weights)
    lifted = dot_of(weights, normal)
    opposed = dot_of(weights, -flipped)
    outward = plus(Lanes(2.0 * height * upward), 1.0, dot_of(offsets, -force))
    of_cube = plus_product(plus_product(product(weighed, outward), lifted, along), targets.heights, opposed)
    steep = product(fifth, plus(Lanes(), 3.0, targets.heights))
    both = product(weighed, along)
    radial = plus(product(cube, dot_of(weights, force)), -3.0, product(fifth, of_cube))
    radial = plus(radial, -5.0, product(product(steep, inverse_square), both))
    result = plus_scaled(total, radial, offsets)
    result = plus_scaled(result, plus_product(product(cube, outward), steep, along), weights)
    result = plus_along(result, product(cube, weighed), -force)
    result = plus_along(result, plus_product(product(cube, lifted), steep, weighed), flipped)
    return plus_along(result, plus(product(cube, opposed), 3.0, product(fifth, both)), normal)


@wp.func
def plus_slope(
    total: Vectors,
    weights: Vectors,
    targets: Targets,
    source: wp.vec3f,
    blur: f32,
    force: wp.vec3f,
    is_direct: bool,
) -> Vectors:
    result = total
    if is_direct:
        blurs = plus(targets.blurs, 0.5 * blur, Lanes(1.0))
        result = plus_blob_slope(result, weights, from_source(targets.positions, source), blurs, force)
    if wp.length_sq(targets.normal) > 0.0:
        result = plus_image_slope(result, weights, targets, source, force)
    return result


@wp.func
def screening_slopes(first: f64, second: f64, square: f64) -> vec2:
    """Of the logarithm of `screened`, by the `first` and by the `square`."""
    total = first * first + second * second
    by_square = -ONE / (total + square)
    return vec2(THREE / (TWO * first) - first / total + TWO * first * by_square, by_square)


@wp.func
def vectors_at(values: wp.array[vec3], first: int, last: int) -> Vectors:
    x = Lanes()
    y = Lanes()
    z = Lanes()
    for point in range(first, last):
        value = wp.vec3f(values[point])
        x[point - first] = value[0]
        y[point - first] = value[1]
        z[point - first] = value[2]
    return Vectors(x, y, z)


@wp.kernel
def pull_back(
    launch: LaunchRange,
    swimmers: Swimmers,
    coupling: Coupling,
    far: FarFlows,
    forces: wp.array[vec3],
    multipliers: wp.array[vec3],
    adjoints: wp.array[Stokeslet],
) -> None:
    """The derivatives of minus the `multipliers` times the flows of the `forces`, summed pair by pair."""
    for batch in grid_stride(launch, wp.tid()):
        first = far.batches[batch]
        index = swimmers.owners[first]
        swimmer = swimmers.items[index]
        last = wp.min(first + 8, swimmer.points.end)
        for point in range(first, last):
            adjoints[point] = Stokeslet()
        if not is_solving(swimmers, coupling, index):
            continue
        targets = targets_of(swimmers, coupling, far, first)
        own_forces = vectors_at(forces, first, last)
        own_multipliers = vectors_at(multipliers, first, last)
        screening = coupling.screenings[index]
        scale = ONE / far.largest
        for other in range(swimmer.world * swimmers.each, (swimmer.world + 1) * swimmers.each):
            apart = far.centers[index] - far.centers[other]
            weight = screened(screening, coupling.screenings[other], wp.length_sq(apart))
            if weight == ZERO or (
                other != index and swimmers.meets[swimmer.group, swimmers.items[other].group] == 0
            ):
                continue
            weight *= -scale / (EIGHT_PI * wp.sqrt(swimmer.viscosity * swimmers.items[other].viscosity))
            is_direct = other != index or deforms(swimmer)
            slopes = Vectors()
            flows = Vectors()
            echoes = Vectors()  # the flows of the multipliers
            for point in range(swimmers.items[other].points.first, swimmers.items[other].points.end):
                source = wp.vec3f(scale * (coupling.sources[point].position - far.centers[index]))
                blur = f32(scale * scale * coupling.sources[point].blur)
                force = wp.vec3f(forces[point])
                multiplier = wp.vec3f(multipliers[point])
                slopes = plus_slope(slopes, own_multipliers, targets, source, blur, force, is_direct)
                slopes = plus_slope(slopes, own_forces, targets, source, blur, multiplier, is_direct)
                echoes = plus_source(echoes, targets, source, blur, multiplier, is_direct)
                if screening > ZERO:
                    flows = plus_source(flows, targets, source, blur, force, is_direct)
            for point in range(first, last):
                adjoint = adjoints[point]
                adjoint.position = adjoint.position + weight * scale * lane_of(slopes, point - first)
                adjoint.force = adjoint.force + weight * lane_of(echoes, point - first)
                if screening > ZERO:
                    power = wp.dot(multipliers[point], lane_of(flows, point - first))
                    power += wp.dot(forces[point], lane_of(echoes, point - first))
                    rates = screening_slopes(screening, coupling.screenings[other], wp.length_sq(apart))
                    adjoint.screening = adjoint.screening + weight * power * rates[0]
                    adjoint.center = adjoint.center + TWO * weight * power * rates[1] * apart
                adjoints[point] = adjoint
