"""The nearest point of a solid's surface, and where a ray meets it."""

import warp as wp

from mime_warp.kernels.base.algebra import HUGE, ONE, TINY, ZERO, f64, mat33, vec3
from mime_warp.kernels.collision.distance import vertex_triangle
from mime_warp.kernels.fluids.types import BALL, MESH, PLANE, TUBE, Solids, Swimmer
from mime_warp.kernels.types.surfaces import BvhNode

EDGE_OVERLAP = f64(1e-9)  # of a triangle, so that no ray slips between two


@wp.struct
class Near:
    solid: int  # or -1
    distance: f64  # m: negative past a confinement
    normal: vec3  # toward the fluid
    triangle: int  # in `Solids.corners`, if it is a mesh


@wp.func
def squared_distance(point: vec3, box: BvhNode) -> f64:
    return wp.length_sq(wp.max(wp.max(box.low - point, point - box.high), vec3()))


@wp.func
def nearest_of_triangle(solids: Solids, solid: int, triangle: int, point: vec3) -> Near:
    corners = solids.corners[triangle]
    nearest = vertex_triangle(corners[0] - point, corners[1] - point, corners[2] - point)
    return Near(solid, nearest.distance, nearest.normal, triangle)


@wp.func
def nearest_of_mesh(solids: Solids, solid: int, point: vec3, reach: f64) -> Near:
    """In its frame. With no `reach` to cull by, it first descends to the triangle that seems nearest."""
    root = solids.items[solid].root
    result = Near(-1, reach, vec3(), -1)
    node = int(root)
    is_guessing = bool(reach >= HUGE)
    while node < solids.nodes[root].skip:
        box = solids.nodes[node]
        if squared_distance(point, box) >= result.distance * result.distance:
            node = box.skip
            continue
        node += 1
        if box.item >= 0:
            near = nearest_of_triangle(solids, solid, solids.items[solid].first_triangle + box.item, point)
            if near.distance < result.distance:
                result = near
            if is_guessing:
                is_guessing = False
                node = root
        elif is_guessing:
            second = solids.nodes[node].skip
            if squared_distance(point, solids.nodes[second]) < squared_distance(point, solids.nodes[node]):
                node = second
    return result


@wp.func
def nearest_on(solids: Solids, solid: int, triangle: int, position: vec3, reach: f64) -> Near:
    """As `nearest_of`. A mesh is searched only if the `triangle` is -1."""
    axes = solids.frames[solid].axes
    point = (position - solids.frames[solid].position) * axes
    form = solids.items[solid].form
    result = Near(solid, point[2], vec3(ZERO, ZERO, ONE), -1)
    if triangle >= 0:
        result = nearest_of_triangle(solids, solid, triangle, point)
    elif form == MESH:
        result = nearest_of_mesh(solids, solid, point, reach)
    elif form != PLANE:
        outward = vec3(point[0], point[1], wp.where(form == TUBE, ZERO, point[2]))
        side = wp.where(form == BALL, ONE, -ONE)
        result.distance = side * (wp.length(outward) - solids.items[solid].radius)
        result.normal = side * wp.normalize(outward)
    if wp.length_sq(result.normal) == ZERO:  # on a tube's axis, any way will do
        result.normal = vec3(ONE, ZERO, ZERO)
    result.solid = wp.where(result.distance < reach, result.solid, -1)
    result.normal = axes * result.normal
    return result


@wp.func
def nearest_of(solids: Solids, solid: int, position: vec3, reach: f64) -> Near:
    """Its `solid` is -1 unless it is within `reach` [m]."""
    return nearest_on(solids, solid, -1, position, reach)


@wp.func
def width_of(solids: Solids, wall: int) -> f64:
    """In m: the diagonal of a mesh's box. Any other wall, or none, has no bound."""
    if wall >= 0:
        if solids.items[wall].form == MESH:
            box = solids.nodes[solids.items[wall].root]
            return wp.length(box.high - box.low)
    return HUGE


@wp.func
def wall_at(solids: Solids, swimmer: Swimmer, place: int) -> int:
    return solids.walls[place] + swimmer.world * solids.each


@wp.func
def nearest_wall(solids: Solids, swimmer: Swimmer, position: vec3, reach: f64) -> Near:
    result = Near(-1, reach, vec3(), -1)
    for place in range(swimmer.walls.first, swimmer.walls.end):
        near = nearest_of(solids, wall_at(solids, swimmer, place), position, wp.max(result.distance, ZERO))
        if near.solid >= 0 and near.distance < result.distance:
            result = near
    return result


@wp.func
def hit_of_triangle(corners: mat33, origin: vec3, direction: vec3) -> f64:
    """By Moller and Trumbore's test, from either side."""
    first = corners[1] - corners[0]
    second = corners[2] - corners[0]
    across = wp.cross(direction, second)
    volume = wp.dot(first, across)
    if volume == ZERO:
        return HUGE
    offset = (origin - corners[0]) / volume
    turned = wp.cross(offset, first)
    u = wp.dot(offset, across)
    v = wp.dot(direction, turned)
    distance = wp.dot(second, turned)
    return wp.where(wp.min(wp.min(u, v), ONE - u - v) >= -EDGE_OVERLAP and distance >= ZERO, distance, HUGE)


@wp.func
def hit_of_mesh(solids: Solids, solid: int, origin: vec3, direction: vec3, reach: f64) -> f64:
    root = solids.items[solid].root
    rates = vec3()
    for k in range(3):
        rates[k] = wp.where(direction[k] == ZERO, HUGE, ONE / direction[k])
    nearest = f64(reach)
    node = int(root)
    while node < solids.nodes[root].skip:
        box = solids.nodes[node]
        slack = vec3(EDGE_OVERLAP * wp.max(box.high - box.low))
        early = wp.cw_mul(box.low - slack - origin, rates)
        late = wp.cw_mul(box.high + slack - origin, rates)
        if wp.max(wp.max(wp.min(early, late)), ZERO) > wp.min(wp.min(wp.max(early, late)), nearest):
            node = box.skip
            continue
        node += 1
        if box.item >= 0:
            corners = solids.corners[solids.items[solid].first_triangle + box.item]
            nearest = wp.min(nearest, hit_of_triangle(corners, origin, direction))
    return nearest


@wp.func
def hit_of(solids: Solids, solid: int, start: vec3, heading: vec3, reach: f64) -> f64:
    """In m: where a ray leaves the fluid, or `reach` or more. It is zero if it starts past a confinement."""
    axes = solids.frames[solid].axes
    origin = (start - solids.frames[solid].position) * axes
    direction = heading * axes
    form = solids.items[solid].form
    if form == MESH:
        return hit_of_mesh(solids, solid, origin, direction, reach)
    if form == PLANE:
        return wp.where(direction[2] < ZERO, wp.max(origin[2], ZERO) / -direction[2], HUGE)
    if form == TUBE:
        origin[2] = ZERO
        direction[2] = ZERO
    radius = solids.items[solid].radius
    square = wp.length_sq(direction)
    middle = wp.dot(origin, direction)
    root = wp.sqrt(wp.max(middle * middle + square * (radius * radius - wp.length_sq(origin)), ZERO))
    return wp.where(square > TINY, wp.max(root - middle, ZERO) / square, HUGE)
