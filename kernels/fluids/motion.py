"""Where the solids and the swimmers' points are, and how they move, at the start of a substep."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    HUGE,
    ONE,
    THREE,
    TINY,
    TWO,
    ZERO,
    f64,
    identity,
    inverse_of_positive,
    joined,
    mat33,
    orientation_of,
    position_of,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.rotation import rotation_vector
from mime_warp.kernels.base.spatial import twist_at
from mime_warp.kernels.base.spectral import svd
from mime_warp.kernels.base.tracing import frozen, is_traced
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.loads import spin_of
from mime_warp.kernels.fluids.queries import nearest_wall
from mime_warp.kernels.fluids.thresholds import LEAST_HEIGHT
from mime_warp.kernels.fluids.types import (
    BODY,
    LINK,
    SOFT,
    STILL,
    FluidPorts,
    Frame,
    Sample,
    Shapes,
    Skin,
    Solids,
    Survey,
    Swimmers,
    deforms,
    point_axes,
    template_of,
)
from mime_warp.kernels.types.clock import Clock, is_cold, may_commit
from mime_warp.kernels.types.particles import Body

wp.set_module_options(OPTIONS)


@wp.func
def mean_twist(clock: Clock, solids: Solids, index: int, frame: Frame) -> vec6:
    """Of a solid that is now at `frame`, over its last substep. With none, that of the `frame`."""
    world = solids.items[index].world
    if is_cold(clock.substeps[world]):
        return frame.twist
    last = solids.last_frames[index]
    turn = rotation_vector(wp.quat_from_matrix(frame.axes * wp.transpose(last.axes)))
    return joined(frame.position - last.position, turn) / clock.paces[world].last_dt


@wp.func
def frame_of(clock: Clock, ports: FluidPorts, solids: Solids, index: int) -> Frame:
    """One that publishes no twist, or a wall that yields, has that of its last substep."""
    solid = solids.items[index]
    pose = solid.pose
    if solid.motion == BODY:
        pose = ports.poses[solid.pose_row]
    elif solid.motion == LINK:
        pose = ports.frame_poses[solid.pose_row]
    frame = Frame()
    frame.axes = wp.quat_to_matrix(orientation_of(pose))
    frame.arm = frame.axes * solid.center
    frame.position = position_of(pose) + frame.arm
    if solid.motion != STILL and solid.twist_row >= 0:
        frame.twist = twist_at(ports.twists[solid.twist_row], frame.arm)
    if solid.motion != STILL and (solid.twist_row < 0 or solid.carrier >= 0):
        frame.twist = mean_twist(clock, solids, index, frame)
    return frame


@wp.kernel
def track_solids(launch: LaunchRange, clock: Clock, ports: FluidPorts, solids: Solids) -> None:
    for index in grid_stride(launch, wp.tid()):
        if solids.items[index].motion == SOFT:
            continue
        frame = frame_of(clock, ports, solids, index)
        if solids.items[index].carrier >= 0:
            carrier = frame_of(clock, ports, solids, solids.items[index].carrier)
            frame.twist = twist_at(carrier.twist, frame.position - carrier.position)
        solids.frames[index] = frame


@wp.kernel
def sample_skin(launch: LaunchRange, ports: FluidPorts, swimmers: Swimmers, skin: Skin) -> None:
    for index in grid_stride(launch, wp.tid()):
        own = skin.items[index]
        first = swimmers.items[swimmers.owners[own.point]].position_row
        position = ports.positions[first + own.vertex]
        area = vec3()
        for place in range(own.sides.first, own.sides.end):
            side = skin.sides[place]
            area += wp.cross(
                ports.positions[first + side[0]] - position, ports.positions[first + side[1]] - position
            )
        skin.samples[index] = Sample(position, HALF / THREE * area)


@wp.kernel
def place_points(
    launch: LaunchRange, ports: FluidPorts, shapes: Shapes, solids: Solids, swimmers: Swimmers, skin: Skin
) -> None:
    for point in grid_stride(launch, wp.tid()):
        swimmer = swimmers.items[swimmers.owners[point]]
        own = template_of(shapes, swimmer, point)
        if not deforms(swimmer):
            arm = point_axes(shapes, solids, swimmer) * shapes.points[own].position
            swimmers.positions[point] = solids.frames[swimmer.solid].position + arm
            continue
        position = vec3()
        velocity = vec3()
        for place in range(shapes.points[own].samples.first, shapes.points[own].samples.end):
            vertex = skin.items[swimmer.vertices.first + place]
            weight = vertex.area / shapes.points[own].area
            position += weight * ports.positions[swimmer.position_row + vertex.vertex]
            velocity += weight * ports.velocities[swimmer.velocity_row + vertex.vertex]
        swimmers.positions[point] = position
        skin.velocities[point] = velocity


@wp.func
def fitted_axes(moments: mat33) -> mat33:
    """The rotation of their polar decomposition. Its factors have no derivative where stretches repeat."""
    left, _stretches, right = svd(frozen(moments / wp.sqrt(wp.ddot(moments, moments))))
    axes = left * wp.transpose(right)
    if is_traced():
        stretch = moments * wp.transpose(axes)
        turn = wp.inverse(frozen(wp.trace(stretch) * identity() - stretch)) * (TWO * spin_of(stretch))
        axes += wp.skew(turn - frozen(turn)) * axes
    return axes


@wp.kernel
def fit_frames(launch: LaunchRange, shapes: Shapes, solids: Solids, swimmers: Swimmers, skin: Skin) -> None:
    """Of the swimmers that deform: the rigid motion that fits their blobs best."""
    for index in grid_stride(launch, wp.tid()):
        swimmer = swimmers.items[index]
        if not deforms(swimmer):
            continue
        area = shapes.items[swimmer.shape].area
        center = vec3()
        velocity = vec3()
        at_rest = vec3()
        for point in range(swimmer.points.first, swimmer.points.end):
            weight = shapes.points[template_of(shapes, swimmer, point)].area / area
            center += weight * swimmers.positions[point]
            velocity += weight * skin.velocities[point]
            at_rest += weight * shapes.points[template_of(shapes, swimmer, point)].position
        moments = mat33()
        inertia = (shapes.items[swimmer.shape].spread + TINY) * identity() * (ONE - ONE / THREE)
        momentum = vec3()
        for point in range(swimmer.points.first, swimmer.points.end):
            own = template_of(shapes, swimmer, point)
            arm = swimmers.positions[point] - center
            moments += wp.outer(shapes.points[own].area * arm, shapes.points[own].position)
            inertia += shapes.points[own].area * (wp.length_sq(arm) * identity() - wp.outer(arm, arm))
            momentum += shapes.points[own].area * wp.cross(arm, skin.velocities[point])
        frame = Frame()
        frame.axes = fitted_axes(moments)
        frame.position = center - frame.axes * at_rest
        frame.twist = twist_at(
            joined(velocity, inverse_of_positive(inertia) * momentum), frame.position - center
        )
        solids.frames[swimmer.solid] = frame


@wp.kernel
def survey(
    launch: LaunchRange,
    clock: Clock,
    bodies: wp.array[Body],
    supported: wp.array[int],
    shapes: Shapes,
    solids: Solids,
    swimmers: Swimmers,
) -> None:
    """Find each swimmer's nearest wall, and whether contact holds it."""
    for index in grid_stride(launch, wp.tid()):
        swimmer = swimmers.items[index]
        near = nearest_wall(solids, swimmer, solids.frames[swimmer.solid].position, HUGE)
        result = Survey()
        result.dt = clock.substeps[swimmer.world].inertia_dt
        result.wall = near.solid
        result.distance = near.distance
        result.normal = near.normal
        result.mechanism = -1 - index
        if swimmer.body >= 0:
            result.mechanism = bodies[swimmer.body].first_sibling
        if swimmer.body >= 0 and not is_cold(clock.substeps[swimmer.world]):
            result.gap = bodies[swimmer.body].gap
            body = bodies[swimmer.body].first_sibling
            while body >= 0:
                result.is_supported = result.is_supported | supported[body]
                body = bodies[body].next_sibling
        if near.solid >= 0:
            shape = shapes.items[swimmer.shape]
            down = near.normal * point_axes(shapes, solids, swimmer)
            depth = wp.where(shape.is_round == 1, shape.radius, ZERO)
            for node in range(shape.nodes.first, shape.nodes.end):
                depth = wp.max(depth, -wp.dot(down, shapes.points[node].position))
            clearance = near.distance - depth
            result.lift = LEAST_HEIGHT * shape.spacing - clearance
            if result.is_supported == 0 or clearance > result.gap:
                result.lift = wp.max(result.lift, f64(ZERO))
        swimmers.surveys[index] = result


@wp.kernel
def keep_motion(launch: LaunchRange, clock: Clock, solids: Solids, swimmers: Swimmers) -> None:
    """Over the solids, of which a world's first are its swimmers."""
    for index in grid_stride(launch, wp.tid()):
        world = solids.items[index].world
        if may_commit(clock, world):
            solids.last_frames[index] = solids.frames[index]
            if index % solids.each < swimmers.each:
                swimmer = world * swimmers.each + index % solids.each
                swimmers.histories[swimmer] = swimmers.next_histories[swimmer]
