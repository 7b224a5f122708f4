"""The walls as one swimmer sees them: a node where each of a fixed set of rays meets them.

So the nodes are dense where a wall is near, whatever its size or its triangles are. Each has a force along
the wall, and a pressure. A force across the wall would let fluid leak between the nodes. The pressure acts
through its gradient instead, as a current round the nodes beside it, so a uniform pressure moves no fluid at
all.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    FOUR,
    HALF,
    HUGE,
    ONE,
    TAU,
    TINY,
    TWO,
    ZERO,
    f64,
    identity,
    mat33,
    mat66,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.queries import Near, hit_of, nearest_of, wall_at, width_of
from mime_warp.kernels.fluids.thresholds import (
    BODY_BLUR,
    CLEARANCE_CHANGE,
    DEPTH_JUMP,
    ENCLOSED,
    ENCLOSURE_REACH,
    FAR_FLATNESS,
    FARTHEST_HIT,
    FLATNESS,
    LARGEST_NODE,
    LEAST_HEIGHT,
    LEAST_WALL_DISTANCE,
    LEAST_WALL_FINENESS,
    REST_STEPS,
    SCREENING_LENGTH,
    SHIFT,
    TURN,
    URGENT_CHANGE,
    WALL_BLUR,
)
from mime_warp.kernels.fluids.types import (
    CAVITY,
    FLAT,
    OPEN,
    STILL,
    Shape,
    Shapes,
    Solids,
    Survey,
    Swimmer,
    Swimmers,
    point_axes,
)
from mime_warp.kernels.types.clock import Clock, is_cold, is_stepping

wp.set_module_options(OPTIONS)

Ring = wp.types.vector(6, wp.int32)
COLD = wp.constant(1)
WARM = wp.constant(2)  # its last cavity gives a first guess


@wp.struct
class Anchor:
    """A swimmer's walls, as they were last solved for."""

    mode: int  # `OPEN`, `FLAT` or `CAVITY`
    wall: int  # the nearest then
    is_carried: int  # 1 if the fluid moves with that, since it is the plane or the whole enclosure
    is_enclosed: int
    fineness: wp.float32  # of its solve
    step: wp.int64  # of its world
    position: vec3  # m: of its centre then
    axes: mat33  # of its points
    distance: f64  # m: to the nearest wall, with its lift
    screening: f64  # m: the length beyond which walls stifle its flow
    resistance: mat66  # what they add, for a viscosity of 1 Pa s
    variation: vec6  # m^2/s: zero. On a trace, the change of their forces with the pose, against the flow


@wp.struct
class Node:
    """Of the swimmer or of its walls. Lengths are in its radius, from its centre."""

    position: wp.vec3f
    blur: wp.float32  # squared
    area: wp.vec3f  # toward the wall
    wall: int  # the solid, or -1 if its ray met none
    is_sealed: int  # 1 if the nodes around it are on its wall, so that it has a pressure
    # One that closes a channel lies between two walls, and moves as the fluid that they shear.
    closes: int
    other: int  # the second wall, or -1
    blend: wp.float32  # its share of the node's velocity


@wp.struct
class Cavities:
    directions: wp.array[vec3]  # of the rays
    rings: wp.array[Ring]  # each one's neighbours, anticlockwise; the last may be -1
    spans: wp.array[Span]  # by swimmer: its own nodes, and then one for each ray
    owners: wp.array[int]  # by node
    anchors: wp.array[Anchor]
    nodes: wp.array[Node]
    lengths: wp.array[f64]  # m, by node: of its ray
    is_solving: wp.array[int]  # by swimmer: 0, `COLD` or `WARM`


@wp.func
def first_ray(cavities: Cavities, swimmer: int) -> int:
    return cavities.spans[swimmer].end - cavities.directions.shape[0]


@wp.func
def ring_size(ring: Ring) -> int:
    return wp.where(ring[5] < 0, 5, 6)


@wp.func
def core_of(shape: Shape, axes: mat33) -> mat33:
    """In m: takes a ray's direction to its origin. A long body's rays start along its length."""
    turned = axes * shape.axes
    return turned * wp.diag(shape.radii - vec3(wp.min(shape.radii))) * wp.transpose(turned)


@wp.func
def clearance_at(shape: Shape, distance: f64) -> f64:
    """In m: the move over which its walls' drag changes, at that `distance` with its lift."""
    clearance = wp.max(distance - shape.radius, ZERO) + LEAST_HEIGHT * shape.spacing
    if shape.is_round == 0:  # much of it is further off than its nearest point
        clearance += shape.spacing
    return clearance


@wp.func
def change_since(anchor: Anchor, shape: Shape, survey: Survey, position: vec3, axes: mat33) -> f64:
    """In units of what calls for a new solve."""
    distance = survey.distance + survey.lift
    clearance = clearance_at(shape, wp.min(distance, anchor.distance))
    turn = axes - anchor.axes
    tilt = core_of(shape, axes) - core_of(shape, anchor.axes)
    nearing = (wp.abs(distance - anchor.distance) + HALF * wp.sqrt(wp.ddot(tilt, tilt))) / (
        CLEARANCE_CHANGE * clearance
    )
    shift = wp.length(position - anchor.position) / (SHIFT * wp.max(distance, shape.radius))
    return wp.max(wp.max(nearing, shift), wp.sqrt(HALF * wp.ddot(turn, turn)) / TURN)


@wp.kernel
def choose_swimmers(
    launch: LaunchRange,
    clock: Clock,
    shapes: Shapes,
    solids: Solids,
    swimmers: Swimmers,
    cavities: Cavities,
    any_solving: wp.array[int],
) -> None:
    """Those whose walls have changed enough to be solved for again."""
    for index in grid_stride(launch, wp.tid()):
        swimmer = swimmers.items[index]
        survey = swimmers.surveys[index]
        cavities.is_solving[index] = 0
        if survey.wall < 0 or not is_stepping(clock, swimmer.world):
            continue
        anchor = cavities.anchors[index]
        position = solids.frames[swimmer.solid].position
        axes = point_axes(shapes, solids, swimmer)
        is_rested = clock.steps[swimmer.world] >= anchor.step + wp.int64(swimmer.fineness * f64(REST_STEPS))
        change = change_since(anchor, shapes.items[swimmer.shape], survey, position, axes)
        is_due = change > swimmer.fineness * wp.where(is_rested, ONE, URGENT_CHANGE)
        # The nearest wall stands for the plane, so one that passes by must not take its place.
        is_due = is_due or (anchor.mode == FLAT and anchor.wall != survey.wall)
        for place in range(swimmer.walls.first, wp.where(is_rested, swimmer.walls.end, 0)):
            wall = wall_at(solids, swimmer, place)
            is_due = is_due or (
                solids.items[wall].motion != STILL and wp.length_sq(solids.frames[wall].twist) > ZERO
            )
        if is_cold(clock.substeps[swimmer.world]):
            anchor.mode = OPEN
        elif not is_due:
            continue
        anchor.step = clock.steps[swimmer.world]
        anchor.fineness = wp.float32(wp.max(swimmer.fineness, LEAST_WALL_FINENESS))
        anchor.wall = survey.wall
        anchor.position = position
        anchor.axes = axes
        anchor.distance = survey.distance + survey.lift
        cavities.anchors[index] = anchor
        cavities.is_solving[index] = wp.where(anchor.mode == CAVITY, WARM, COLD)
        raise_flag(any_solving)


@wp.kernel
def cast_rays(
    launch: LaunchRange, shapes: Shapes, solids: Solids, swimmers: Swimmers, cavities: Cavities
) -> None:
    for node in grid_stride(launch, wp.tid()):
        index = cavities.owners[node]
        ray = node - first_ray(cavities, index)
        if cavities.is_solving[index] == 0 or ray < 0:
            continue
        swimmer = swimmers.items[index]
        shape = shapes.items[swimmer.shape]
        direction = cavities.directions[ray]
        origin = cavities.anchors[index].position + core_of(shape, cavities.anchors[index].axes) * direction
        length = FARTHEST_HIT * wp.max(swimmers.surveys[index].distance, shape.radius)
        wall = int(-1)
        for place in range(swimmer.walls.first, swimmer.walls.end):
            hit = hit_of(solids, wall_at(solids, swimmer, place), origin, direction, length)
            if hit < length:
                length = hit
                wall = wall_at(solids, swimmer, place)
        cavities.lengths[node] = length
        cavities.nodes[node].wall = wall
        cavities.nodes[node].closes = 0


@wp.kernel
def judge_walls(launch: LaunchRange, shapes: Shapes, swimmers: Swimmers, cavities: Cavities) -> None:
    """Whether they are one plane, and whether they enclose the swimmer."""
    for index in grid_stride(launch, wp.tid()):
        if cavities.is_solving[index] == 0:
            continue
        shape = shapes.items[swimmers.items[index].shape]
        survey = swimmers.surveys[index]
        core = core_of(shape, cavities.anchors[index].axes)
        first = first_ray(cavities, index)
        rays = cavities.directions.shape[0]
        least = wp.max(wp.min(shape.radii), LEAST_HEIGHT * shape.spacing)
        hits = int(0)
        nearness = f64(ZERO)  # 1/m, as means over the rays
        of_planes = f64(ZERO)
        unevenness = f64(ZERO)
        for ray in range(rays):
            direction = cavities.directions[ray]
            own = f64(ZERO)
            if cavities.nodes[first + ray].wall >= 0:
                hits += 1
                own = ONE / wp.max(cavities.lengths[first + ray], least)
            height = wp.max(survey.distance + wp.dot(core * direction, survey.normal), TINY)
            of_plane = wp.clamp(-wp.dot(direction, survey.normal) / height, ZERO, ONE / least)
            nearness += own / f64(rays)
            of_planes += of_plane / f64(rays)
            unevenness += wp.abs(own - of_plane) / f64(rays)
        # A near plane screens the swimmer from walls that are further off.
        allowed = FLATNESS * (ONE / shape.radius + FOUR / wp.max(survey.distance, shape.radius))
        allowed = wp.min(allowed, FAR_FLATNESS * of_planes)
        cavities.anchors[index].mode = wp.where(unevenness < allowed, FLAT, CAVITY)
        cavities.anchors[index].screening = SCREENING_LENGTH / wp.max(
            nearness, ONE / (FARTHEST_HIT * wp.max(survey.distance, shape.radius))
        )
        is_enclosed = f64(hits) >= ENCLOSED * f64(rays)
        cavities.anchors[index].is_enclosed = int(is_enclosed)
        is_carried = is_enclosed
        for node in range(first, wp.where(is_enclosed, first + rays, first)):
            if cavities.nodes[node].wall < 0 or cavities.lengths[node] > ENCLOSURE_REACH / nearness:
                cavities.nodes[node].closes = 1
                cavities.lengths[node] = wp.min(cavities.lengths[node], ENCLOSURE_REACH / nearness)
            if cavities.nodes[node].wall < 0:
                cavities.nodes[node].wall = survey.wall
            is_carried = is_carried and cavities.nodes[node].wall == survey.wall
        cavities.anchors[index].is_carried = int(is_carried or unevenness < allowed)


@wp.func
def between_walls(solids: Solids, swimmer: Swimmer, given: Node, position: vec3) -> Node:
    """Give a node that closes a channel the two walls that are nearest to it, if any wall can move."""
    any_moves = bool(False)
    for place in range(swimmer.walls.first, swimmer.walls.end):
        any_moves = any_moves or solids.items[wall_at(solids, swimmer, place)].motion != STILL
    first = Near(-1, HUGE, vec3(), -1)
    second = Near(-1, HUGE, vec3(), -1)
    for place in range(swimmer.walls.first, wp.where(any_moves, swimmer.walls.end, 0)):
        near = nearest_of(solids, wall_at(solids, swimmer, place), position, second.distance)
        near.distance = wp.max(near.distance, TINY)
        if near.solid >= 0:
            is_first = near.distance < first.distance
            second = wp.where(is_first, first, near)
            first = wp.where(is_first, near, first)
    node = given
    if second.solid >= 0:
        node.wall = first.solid
        node.other = second.solid
        node.blend = wp.float32(first.distance / (first.distance + second.distance))
    return node


@wp.kernel
def place_nodes(
    launch: LaunchRange, shapes: Shapes, solids: Solids, swimmers: Swimmers, cavities: Cavities
) -> None:
    for node in grid_stride(launch, wp.tid()):
        index = cavities.owners[node]
        if cavities.is_solving[index] == 0:
            continue
        shape = shapes.items[swimmers.items[index].shape]
        axes = cavities.anchors[index].axes
        ray = node - first_ray(cavities, index)
        if ray < 0:
            blur = BODY_BLUR * shape.spacing / shape.radius
            cavities.nodes[node].position = wp.vec3f(
                axes * shapes.points[shape.nodes.end + ray].position / shape.radius
            )
            cavities.nodes[node].blur = wp.float32(blur * blur)
        elif cavities.anchors[index].mode == CAVITY:
            direction = cavities.directions[ray]
            origin = core_of(shape, axes) * direction
            start = origin * axes
            heading = direction * axes
            least = LEAST_WALL_DISTANCE * shape.spacing
            length = wp.max(cavities.lengths[node], least)
            for point in range(shape.nodes.first, shape.nodes.end):
                offset = shapes.points[point].position - start
                along = wp.dot(offset, heading)
                within = least * least - wp.length_sq(offset) + along * along
                exit = along + wp.sqrt(wp.max(within, ZERO))
                if within > ZERO and (TWO * along - exit < length or length < wp.min(shape.radii)):
                    length = wp.max(length, exit)
            cavities.lengths[node] = length
            cavities.nodes[node].position = wp.vec3f((origin + length * direction) / shape.radius)
            cavities.nodes[node].other = -1
            cavities.nodes[node].blend = 0.0
            if cavities.nodes[node].closes == 1 and cavities.anchors[index].is_carried == 0:
                position = cavities.anchors[index].position + origin + length * direction
                cavities.nodes[node] = between_walls(
                    solids, swimmers.items[index], cavities.nodes[node], position
                )


@wp.kernel
def measure_nodes(
    launch: LaunchRange, shapes: Shapes, solids: Solids, swimmers: Swimmers, cavities: Cavities
) -> None:
    """Each wall node's area, from the triangles that it makes with those around it."""
    for node in grid_stride(launch, wp.tid()):
        index = cavities.owners[node]
        first = first_ray(cavities, index)
        if cavities.is_solving[index] == 0 or node < first or cavities.anchors[index].mode != CAVITY:
            continue
        shape = shapes.items[swimmers.items[index].shape]
        ring = cavities.rings[node - first]
        center = cavities.nodes[node].position
        length = cavities.lengths[node]
        is_sealed = cavities.nodes[node].wall >= 0
        vector = wp.vec3f()
        area = wp.float32(0.0)
        for k in range(ring_size(ring)):
            other = first + ring[k]
            following = cavities.nodes[first + ring[(k + 1) % ring_size(ring)]].position
            triangle = wp.cross(cavities.nodes[other].position - center, following - center) / 6.0
            vector += triangle
            area += wp.length(triangle)
            ratio = cavities.lengths[other] / length
            is_sealed = (
                is_sealed and cavities.nodes[other].wall >= 0 and wp.max(ratio, ONE / ratio) < DEPTH_JUMP
            )
        core = core_of(shape, identity())
        facing = (length + HALF * wp.trace(core)) * length / (shape.radius * shape.radius)
        largest = LARGEST_NODE * TWO * TAU / f64(cavities.directions.shape[0]) * facing
        blur = WALL_BLUR * WALL_BLUR * wp.min(f64(area), largest)
        width = width_of(solids, cavities.nodes[node].wall) / shape.radius  # far off, a ray may be wider
        cavities.nodes[node].blur = wp.float32(wp.min(blur, width * width))
        cavities.nodes[node].area = vector
        cavities.nodes[node].is_sealed = int(is_sealed)
