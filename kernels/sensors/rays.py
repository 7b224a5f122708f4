"""Where a ray meets a piece of the scenery. Distances are in lengths of the ray's direction."""

import warp as wp

from mime_warp.kernels.base.algebra import HUGE, ONE, ZERO, f64, vec3
from mime_warp.kernels.sensors.scenery import (
    CAPSULE,
    DEFORMING,
    MESH,
    PLANE,
    Piece,
    Scenery,
    first_vertex_of,
    leaf_range,
)

DEEPEST = 48  # of a BVH
Stack = wp.types.vector(DEEPEST, int)
EDGE_SLACK = f64(1e-10)  # of a triangle's size: they overlap by this, so that no ray slips between two
BOX_SLACK = f64(1.0 + 1e-9)  # likewise, for a shape that touches its box
LEAST_SLOPE = f64(1e-18)  # of a direction's component, so that its inverse is finite in float32


@wp.struct
class Hit:
    distance: f64
    piece: int  # -1 for none
    color: int  # among its piece's
    normal: vec3  # in the piece's axes; of any length


@wp.func
def inverse_slope(slope: f64) -> f64:
    return ONE / wp.where(wp.abs(slope) < LEAST_SLOPE, LEAST_SLOPE, slope)


@wp.func
def through_ball(start: vec3, direction: vec3, radius: f64):  # type: ignore[no-untyped-def]
    """Where a line enters a ball about the origin, and where it leaves. For a miss, the first is greater."""
    squared_speed = wp.length_sq(direction)
    if squared_speed == ZERO:
        far = wp.where(wp.length(start) < radius, HUGE, -HUGE)
        return -far, far
    middle = -wp.dot(start, direction) / squared_speed
    inside = radius * radius - wp.length_sq(start + middle * direction)
    if inside < ZERO:
        return HUGE, -HUGE
    half = wp.sqrt(inside / squared_speed)
    return middle - half, middle + half


@wp.func
def through_round(piece: Piece, start: vec3, direction: vec3):  # type: ignore[no-untyped-def]
    """Likewise, for a cylinder or a capsule."""
    radius = piece.half_size[0]
    half_length = piece.half_size[2] - wp.where(piece.shape == CAPSULE, radius, ZERO)
    near, far = through_ball(vec3(start[0], start[1], ZERO), vec3(direction[0], direction[1], ZERO), radius)
    inverse = inverse_slope(direction[2])
    enters = wp.max(near, -start[2] * inverse - half_length * wp.abs(inverse))
    leaves = wp.min(far, -start[2] * inverse + half_length * wp.abs(inverse))
    if enters > leaves:
        enters = HUGE
        leaves = -HUGE
    for end in range(-1, wp.where(piece.shape == CAPSULE, 2, -1), 2):
        first, last = through_ball(start - vec3(ZERO, ZERO, f64(end) * half_length), direction, radius)
        enters = wp.min(enters, first)
        leaves = wp.max(leaves, last)
    return enters, leaves


@wp.func
def round_normal(piece: Piece, point: vec3) -> vec3:
    radius = piece.half_size[0]
    if piece.shape == CAPSULE:
        half_length = piece.half_size[2] - radius
        return vec3(point[0], point[1], point[2] - wp.clamp(point[2], -half_length, half_length))
    across = vec3(point[0], point[1], ZERO)
    is_cap = piece.half_size[2] - wp.abs(point[2]) < radius - wp.length(across)
    return wp.where(is_cap, vec3(ZERO, ZERO, point[2]), across)


@wp.func
def hit_segment(start: vec3, direction: vec3, edge: vec3, radius: f64) -> Hit:
    """Where a line enters the capsule about an `edge` from the origin."""
    axis = wp.normalize(edge)
    enters, leaves = through_ball(
        start - wp.dot(start, axis) * axis, direction - wp.dot(direction, axis) * axis, radius
    )
    if enters > leaves:
        return Hit(HUGE, 0, 0, vec3())
    along = wp.dot(start + enters * direction, axis)
    centre = wp.clamp(along, ZERO, wp.length(edge)) * axis
    if along < ZERO or along > wp.length(edge):
        enters, leaves = through_ball(start - centre, direction, radius)
    return Hit(enters, 0, 0, start + enters * direction - centre)


@wp.func
def lesser(a: float, b: float) -> float:
    """One instruction. Warp's `min` takes several, since it allows for NaN."""
    return wp.where(a < b, a, b)


@wp.func
def greater(a: float, b: float) -> float:
    return wp.where(a > b, a, b)


@wp.func
def overlap(x0: float, x1: float, y0: float, y1: float, z0: float, z1: float, reach: float):  # type: ignore[no-untyped-def]
    """The part of a ray, up to its `reach`, that lies between all three pairs of planes."""
    near = greater(greater(lesser(x0, x1), lesser(y0, y1)), greater(lesser(z0, z1), 0.0))
    return near, lesser(lesser(greater(x0, x1), greater(y0, y1)), lesser(greater(z0, z1), reach))


@wp.func(inline=True)
def hit_mesh(
    scenery: wp.ref[Scenery],
    world: int,
    piece: Piece,
    start: vec3,
    direction: vec3,
    inverse: vec3,
    skipped: f64,
    outside_only: bool,
    best: Hit,
) -> Hit:
    """The boxes are tested from `skipped` on, where the ray enters the piece's own, so float32 is enough.

    The nearer child is visited first. Triangles are tested as by Moller and Trumbore, in float64.
    """
    hit = best
    root = piece.root + world * piece.root_stride
    first_vertex = first_vertex_of(scenery, piece, world)
    entry = start + skipped * direction
    vertices = scenery.vertices
    if piece.shape == DEFORMING:
        vertices = scenery.positions
        entry -= vertices[first_vertex]
    origin = wp.vec3(entry)
    scale = wp.vec3(inverse)
    reach = float(wp.min(hit.distance - skipped, f64(1e30)))
    stack = Stack()
    depth = int(0)
    node = int(0)
    while True:
        if node >= 0:
            boxes = scenery.nodes[root + node]
            x = (boxes.x - wp.vec4(origin[0])) * scale[0]
            y = (boxes.y - wp.vec4(origin[1])) * scale[1]
            z = (boxes.z - wp.vec4(origin[2])) * scale[2]
            near, far = overlap(x[0], x[2], y[0], y[2], z[0], z[2], reach)
            other_near, other_far = overlap(x[1], x[3], y[1], y[3], z[1], z[3], reach)
            if near <= far:
                node = boxes.children[0]
                if other_near <= other_far:
                    stack[depth] = wp.where(other_near < near, node, boxes.children[1])
                    node = wp.where(other_near < near, boxes.children[1], node)
                    depth += 1
                continue
            if other_near <= other_far:
                node = boxes.children[1]
                continue
        else:
            first, end = leaf_range(node)
            for index in range(piece.first_triangle + first, piece.first_triangle + end):
                triangle = scenery.triangles[index]
                corner = vertices[first_vertex + triangle[0]]
                side = vertices[first_vertex + triangle[1]] - corner
                if triangle[1] == triangle[2]:
                    entered = hit_segment(start - corner, direction, side, scenery.radii[index])
                    if entered.distance >= ZERO and entered.distance < hit.distance:
                        hit = entered
                        reach = float(hit.distance - skipped)
                    continue
                other = vertices[first_vertex + triangle[2]] - corner
                normal = wp.cross(side, other)
                facing = -wp.dot(direction, normal)
                sign = wp.where(facing < ZERO and not outside_only, -ONE, ONE)
                across = sign * wp.cross(start - corner, direction)
                u = wp.dot(other, across)
                v = -wp.dot(side, across)
                whole = sign * facing
                if wp.min(wp.min(u, v), whole - u - v) > -EDGE_SLACK * whole and whole > ZERO:
                    distance = wp.dot(start - corner, normal) / facing
                    if distance >= ZERO and distance < hit.distance:
                        hit = Hit(distance, 0, triangle[3], normal)
                        reach = float(distance - skipped)
        if depth == 0:
            break
        depth -= 1
        node = stack[depth]
    return hit


@wp.func(inline=True)
def nearer_hit(
    scenery: wp.ref[Scenery], world: int, index: int, eye: vec3, heading: vec3, weld: int, best: Hit
) -> Hit:
    """Where a ray of the world meets the piece `index`, if that is nearer than `best`.

    A plane is seen only from its free side, and so is a piece that is welded to the ray's own mount.
    """
    placed = scenery.placed[world, index]
    start = (eye - placed.center) * placed.axes
    direction = heading * placed.axes
    if scenery.pieces[index].shape == PLANE:
        if start[2] >= ZERO and start[2] < -direction[2] * best.distance:
            return Hit(-start[2] / direction[2], index, 0, vec3(ZERO, ZERO, ONE))
        return best
    inverse = vec3(inverse_slope(direction[0]), inverse_slope(direction[1]), inverse_slope(direction[2]))
    middles = -wp.cw_mul(start, inverse)
    spans = BOX_SLACK * wp.cw_mul(placed.half_size, wp.abs(inverse))
    skipped = wp.max(wp.max(middles - spans), ZERO)
    if not skipped <= wp.min(wp.min(middles + spans), best.distance):
        return best
    piece = scenery.pieces[index]
    outside_only = weld >= 0 and piece.weld == weld
    hit = best
    if piece.shape >= MESH:
        start = wp.where(piece.shape == DEFORMING, eye, start)
        hit = hit_mesh(scenery, world, piece, start, direction, inverse, skipped, outside_only, best)
    else:
        enters, leaves = through_round(piece, start, direction)
        distance = wp.where(enters >= ZERO or outside_only, enters, leaves)
        if enters <= leaves and distance >= ZERO and distance < best.distance:
            hit = Hit(distance, 0, 0, round_normal(piece, start + distance * direction))
    if hit.distance < best.distance:
        hit.piece = index
    return hit
