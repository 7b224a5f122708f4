"""Each swimmer's loads as if it were alone: of the flow, its walls, films and the fluid's inertia."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    ONE,
    TWO,
    ZERO,
    angular,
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
from mime_warp.kernels.base.spatial import block_from, turned_block, twist_at, wrench_from
from mime_warp.kernels.base.tracing import frozen, is_traced, revalued, varies
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.cavities import Anchor, Cavities, first_ray
from mime_warp.kernels.fluids.films import (
    Film,
    Films,
    added,
    curvature_of,
    film_mass_of,
    has_closed_form,
    least_clearance,
    resolved_clearance,
    shift_of,
    sphere_film,
    squeeze_factor,
    squeezed_share,
)
from mime_warp.kernels.fluids.inertia import with_inertia
from mime_warp.kernels.fluids.lanes import Lanes, Quad, Triple, along, force_of
from mime_warp.kernels.fluids.loads import spin_of
from mime_warp.kernels.fluids.stokeslets import EIGHT_PI
from mime_warp.kernels.fluids.types import (
    CAVITY,
    STILL,
    Flows,
    Loads,
    Shape,
    Shapes,
    Solids,
    Survey,
    Swimmer,
    Swimmers,
    carrier_of,
    deforms,
    mat36,
    point_axes,
    template_of,
    velocity_at,
)
from mime_warp.kernels.types.clock import Clock, is_cold

wp.set_module_options(OPTIONS)

ENTRAINMENT = f64(0.6)  # of Couette's resistance: what a sphere adds, by dragging fluid through its film


@wp.func
def anchor_of(cavities: Cavities, index: int) -> Anchor:
    if cavities.anchors.shape[0] > 0:
        return cavities.anchors[index]
    return Anchor()


@wp.kernel
def begin_flows(
    launch: LaunchRange, shapes: Shapes, solids: Solids, swimmers: Swimmers, cavities: Cavities, flows: Flows
) -> None:
    """Place the probes, and give them the uniform flow. A plane or an enclosure carries the fluid with it."""
    for probe in grid_stride(launch, wp.tid()):
        point = probe % swimmers.owners.shape[0]
        index = swimmers.owners[point]
        swimmer = swimmers.items[index]
        position = swimmers.positions[point]
        if probe != point and not deforms(swimmer):
            arm = cavities.anchors[index].axes * shapes.points[template_of(shapes, swimmer, point)].position
            position = solids.frames[swimmer.solid].position + arm
        velocity = flows.uniform[index]
        gradient = mat33()
        if anchor_of(cavities, index).is_carried == 1:
            wall = solids.frames[cavities.anchors[index].wall]
            velocity += velocity_at(wall, position)
            gradient = wp.skew(angular(wall.twist))
        flows.positions[probe] = position
        flows.velocities[probe] = velocity
        flows.gradients[probe] = gradient


@wp.kernel
def add_flow(
    launch: LaunchRange, velocities: wp.array[vec3], gradients: wp.array[mat33], flows: Flows
) -> None:
    for probe in grid_stride(launch, wp.tid()):
        flows.velocities[probe] = flows.velocities[probe] + velocities[probe]
        flows.gradients[probe] = flows.gradients[probe] + gradients[probe]


@wp.func
def wall_velocity(
    solids: Solids, survey: Survey, anchor: Anchor, center: vec3, wall: int, arm: vec3, foot: vec3
) -> vec3:
    """For a damper at `arm`. The flow is the undisturbed one, so the wall moves with that at its `foot`."""
    velocity = survey.flow + survey.gradient * foot
    if anchor.is_carried == 0:
        velocity += velocity_at(solids.frames[wall], center + arm)
    return velocity


@wp.func
def with_damper(given: Loads, matrix: mat33, arm: vec3, velocity: vec3) -> Loads:
    """One that ties the point at `arm` to that `velocity`."""
    loads = given
    loads.resistance = loads.resistance + block_from(symmetric_block(matrix, mat33(), mat33()), arm)
    loads.background = loads.background + wrench_from(joined(matrix * velocity, vec3()), arm)
    return loads


@wp.func
def with_sphere_film(
    given: Loads, solids: Solids, swimmer: Swimmer, shape: Shape, survey: Survey, resolved: f64
) -> Loads:
    loads = given
    radius = shape.radius
    clearance = survey.distance - radius
    clearance = wp.max(clearance - shift_of(swimmer, survey, clearance), swimmer.roughness)
    if clearance < resolved:
        terms = (
            swimmer.viscosity * radius * (sphere_film(clearance / radius) - sphere_film(resolved / radius))
        )
        across = wp.outer(survey.normal, survey.normal)
        film_mass = film_mass_of(survey, survey.distance - radius, terms[0])
        sliding = squeezed_share(solids, survey.wall, film_mass) * terms[0] * across + terms[1] * (
            identity() - across
        )
        rolling = terms[3] * radius * radius * (identity() - across)
        matrix = symmetric_block(sliding, -terms[2] * radius * wp.skew(survey.normal), rolling)
        loads.resistance = loads.resistance + matrix
        # A flow that does not slip on the plane has no part in the film.
        at_wall = survey.flow - survey.distance * (survey.gradient * survey.normal)
        loads.background = loads.background + matrix * joined(at_wall, vec3())
    return loads


@wp.func
def with_films(
    given: Loads,
    solids: Solids,
    swimmers: Swimmers,
    films: Films,
    index: int,
    anchor: Anchor,
    resolved: f64,
    carrier: int,
) -> Loads:
    """Those against the walls of a `carrier`, or of all if that is -1.

    Also completes the survey, from which a body that deforms finds its films vertex by vertex.
    """
    loads = given
    swimmer = swimmers.items[index]
    survey = swimmers.surveys[index]
    clearance = least_clearance(swimmer, films)
    survey.shift = shift_of(swimmer, survey, clearance)
    least = wp.max(clearance - survey.shift, swimmer.roughness)
    if least >= resolved:
        return loads
    total = Film()
    normal = vec3()
    wall = int(-1)
    for point in range(swimmer.points.first, swimmer.points.end):
        if films.walls[point].solid >= 0:
            total = added(total, films.items[point])
            normal += films.items[point].shear * films.walls[point].normal
            wall = wp.where(films.items[point].shear > ZERO, films.walls[point].solid, wall)
    survey.squeeze = squeeze_factor(total, least) * (ONE - least / resolved)
    survey.film_mass = film_mass_of(survey, clearance, swimmer.viscosity * survey.squeeze * total.squeeze)
    swimmers.surveys[index] = survey
    center = solids.frames[swimmer.solid].position
    for point in range(swimmer.points.first, swimmer.points.end):
        near = films.walls[point]
        if near.solid < 0 or (carrier >= 0 and carrier_of(solids, near.solid) != carrier):
            continue
        film = films.items[point]
        across = wp.outer(near.normal, near.normal)
        squeeze = survey.squeeze * squeezed_share(solids, near.solid, survey.film_mass)
        for k in range(2):
            weight = wp.where(k == 0, film.squeeze, film.shear)
            if weight > ZERO:
                arm = wp.where(k == 0, film.squeeze_moment, film.shear_moment) / weight
                matrix = weight * wp.where(k == 0, squeeze * across, identity() - across)
                foot = arm - least * near.normal
                loads = with_damper(
                    loads,
                    swimmer.viscosity * matrix,
                    arm,
                    wall_velocity(solids, survey, anchor, center, near.solid, arm, foot),
                )
    if wall >= 0 and (carrier < 0 or carrier_of(solids, wall) == carrier):
        roundness, radius = curvature_of(total, least)
        normal /= total.shear
        foot = total.shear_moment / total.shear
        matrix = (
            ENTRAINMENT
            * roundness
            * total.shear
            * (wp.length_sq(normal) * identity() - wp.outer(normal, normal))
        )
        arm = foot + TWO * wp.min(radius, wp.length(foot)) * normal
        loads = with_damper(
            loads,
            swimmer.viscosity * matrix,
            arm,
            wall_velocity(solids, survey, anchor, center, wall, arm, foot),
        )
    return loads


@wp.func
def load_of(lanes: Lanes, radius: f64) -> vec6:
    """In m^2/s, from the sum of the wall solve's forces times velocities."""
    result = vec6()
    for k in range(6):
        result[k] = EIGHT_PI * radius * f64(lanes[k]) * wp.where(k < 3, ONE, radius)
    return result


@wp.func
def loads_of(forces: Triple, radius: f64) -> mat36:
    """In m: `load_of`, for a unit velocity along each axis."""
    loads = mat36()
    for k in range(3):
        loads[k] = load_of(forces[k], radius)
    return loads


@wp.func
def uneven_flow(flows: Flows, probe: int, center: vec3, flow: vec6) -> vec3:
    """In m/s: what the twist `flow` leaves of the flow at a `probe`."""
    return flows.velocities[probe] - linear(twist_at(flow, flows.positions[probe] - center))


@wp.kernel
def find_loads(
    launch: LaunchRange,
    clock: Clock,
    shapes: Shapes,
    solids: Solids,
    swimmers: Swimmers,
    cavities: Cavities,
    solution: wp.array[Quad],
    films: Films,
    flows: Flows,
    has_plane: wp.array[int],
) -> None:
    """By the reciprocal theorem, a flow's load is its power against the forces of each unit twist.

    `has_plane` marks the worlds in which the solve for neighbours has an image of its own.
    """
    for index in grid_stride(launch, wp.tid()):
        swimmer = swimmers.items[index]
        shape = shapes.items[swimmer.shape]
        frame = solids.frames[swimmer.solid]
        axes = point_axes(shapes, solids, swimmer)
        anchor = anchor_of(cavities, index)
        count = swimmer.points.end - swimmer.points.first
        velocity = vec3()
        gradient = mat33()
        for point in range(swimmer.points.first, swimmer.points.end):
            velocity += (flows.velocities[point] - flows.uniform[index]) / f64(count)
            gradient += flows.gradients[point] / f64(count)
        velocity += flows.uniform[index]
        swimmers.surveys[index].flow = velocity
        swimmers.surveys[index].gradient = gradient
        vessel = int(-1)
        if anchor.is_carried == 1:
            vessel = wp.where(solids.items[anchor.wall].motion == STILL, -1, anchor.wall)
        swimmers.next_histories[index].flow = velocity
        swimmers.next_histories[index].vessel = vessel
        flow = joined(velocity, spin_of(gradient))

        # What is not a rigid motion in the flow: its load in unbounded fluid, and what the walls add to that
        free = vec6()
        lanes = Lanes()
        traced = anchor.variation  # has the derivatives of `lanes`
        for point in range(swimmer.points.first, wp.where(deforms(swimmer), 0, swimmer.points.end)):
            rest = flows.velocities[point] - linear(twist_at(flow, flows.positions[point] - frame.position))
            free += (rest * axes) * shapes.points[template_of(shapes, swimmer, point)].loads
            if swimmers.surveys[index].wall >= 0:
                rest = uneven_flow(flows, point + swimmers.owners.shape[0], frame.position, flow)
                node = cavities.spans[index].first + point - swimmer.points.first
                lanes += along(wp.vec3f(frozen(rest)), force_of(solution[node]))
                if is_traced():
                    traced += rest * loads_of(force_of(solution[node]), shape.radius)
        if anchor.mode == CAVITY and anchor.is_carried == 0:
            for node in range(first_ray(cavities, index), cavities.spans[index].end):
                own = cavities.nodes[node]
                if own.wall >= 0:
                    place = frame.position + shape.radius * vec3(own.position)
                    moving = wp.vec3f(frozen(velocity_at(solids.frames[own.wall], place)))
                    if own.other >= 0:
                        other = frozen(velocity_at(solids.frames[own.other], place))
                        moving = wp.lerp(moving, wp.vec3f(other), own.blend)
                    lanes -= (
                        along(moving, force_of(solution[node])) + wp.dot(moving, own.area) * solution[node][3]
                    )

        loads = Loads()
        loads.resistance = swimmer.viscosity * (turned_block(shape.resistance, axes) + anchor.resistance)
        loads.resolved = swimmer.viscosity * turned_block(shape.resolved, axes)
        unbounded = swimmer.viscosity * joined(axes * linear(free), axes * angular(free))
        of_walls = swimmer.viscosity * revalued(traced, load_of(lanes, shape.radius))
        loads.background = loads.resistance * flow + unbounded + of_walls
        if has_plane[swimmer.world] == 1:
            loads.resolved = loads.resolved + swimmer.viscosity * anchor.resistance
            unbounded += of_walls
        loads.resolved_background = loads.resolved * flow + unbounded
        if has_closed_form(shape, anchor):
            loads = with_sphere_film(
                loads, solids, swimmer, shape, swimmers.surveys[index], resolved_clearance(shape, anchor)
            )
        elif swimmers.surveys[index].wall >= 0:
            resolved = resolved_clearance(shape, anchor)
            whole = with_films(loads, solids, swimmers, films, index, anchor, resolved, -1)
            if not deforms(swimmer):
                loads = whole
        substep = clock.substeps[swimmer.world]
        if swimmer.density > ZERO or varies(swimmer.density):
            loads.added_mass = swimmer.density * turned_block(shape.added_mass, frame.axes)
            if not is_cold(substep) and vessel == swimmers.histories[index].vessel:
                loads.acceleration = (velocity - swimmers.histories[index].flow) / substep.inertia_dt
                loads.acceleration = loads.acceleration + gradient * (velocity - linear(frame.twist))
            if not deforms(swimmer):
                loads = with_inertia(loads, swimmer, shape, frame.axes, frame.twist, flow)
        swimmers.loads[index] = loads
