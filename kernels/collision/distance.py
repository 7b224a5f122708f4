"""Nearest points of a vertex and a triangle, or of two edges.

Both are a stencil of four vertices, of which the first `split` (1 or 2) form one side. `offsets` has a
row for each of the last three, measured from the first.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HUGE, ONE, ZERO, f64, mat33, vec3, vec4, vec6
from mime_warp.kernels.base.thresholds import PARALLEL_SQUARED_SINE


@wp.struct
class Nearest:
    """The weighted sum of the four vertices is `distance` times `normal`, which points to the first side."""

    weights: vec4  # sum to 1 on the first side, and to -1 on the second
    normal: vec3  # zero if they touch
    distance: f64  # m
    radials: vec6  # m: what a disc about each side adds to its point; see `shapes/cylinder.py`


@wp.func
def along(offset: vec3, edge: vec3) -> f64:
    """Where on `edge`, from 0 to 1, the point at `offset` from its start is nearest."""
    projection = wp.dot(offset, edge)
    square = wp.length_sq(edge)
    if projection <= ZERO:
        return ZERO
    if projection >= square:
        return ONE
    return projection / square


@wp.func
def across(between: vec3, edge: vec3, place: f64) -> vec3:
    """`between`, made square to `edge` if `place` is inside it: rounding would tilt a short vector."""
    if place > ZERO and place < ONE:
        return between - edge * (wp.dot(between, edge) / wp.length_sq(edge))
    return between


@wp.func
def nearest_of(weights: vec4, between: vec3) -> Nearest:
    nearest = Nearest()
    nearest.weights = weights
    nearest.distance = wp.length(between)
    if nearest.distance > ZERO:
        nearest.normal = between / nearest.distance
    return nearest


@wp.func
def vertex_triangle(a: vec3, b: vec3, c: vec3) -> Nearest:
    """For the vertex at the origin."""
    ab = b - a
    bc = c - b
    ca = a - c
    normal = wp.cross(ca, ab)
    square = wp.length_sq(normal)
    if square > PARALLEL_SQUARED_SINE * wp.length_sq(ab) * wp.length_sq(ca):
        wa = wp.dot(wp.cross(b, bc), normal)
        wb = wp.dot(wp.cross(c, ca), normal)
        wc = wp.dot(wp.cross(a, ab), normal)
        if wa >= ZERO and wb >= ZERO and wc >= ZERO:
            scale = -ONE / (wa + wb + wc)
            return nearest_of(
                vec4(ONE, wa * scale, wb * scale, wc * scale), normal * (-wp.dot(a, normal) / square)
            )
    s = along(-a, ab)
    t = along(-b, bc)
    u = along(-c, ca)
    on_ab = a + s * ab
    on_bc = b + t * bc
    on_ca = c + u * ca
    if wp.length_sq(on_ab) <= wp.min(wp.length_sq(on_bc), wp.length_sq(on_ca)):
        return nearest_of(vec4(ONE, s - ONE, -s, ZERO), across(-on_ab, ab, s))
    if wp.length_sq(on_bc) <= wp.length_sq(on_ca):
        return nearest_of(vec4(ONE, ZERO, t - ONE, -t), across(-on_bc, bc, t))
    return nearest_of(vec4(ONE, -u, ZERO, u - ONE), across(-on_ca, ca, u))


@wp.func
def edge_edge(first: vec3, start: vec3, end: vec3) -> Nearest:
    """For the edge from the origin to `first`, and that from `start` to `end`."""
    second = end - start
    normal = wp.cross(first, second)
    square = wp.length_sq(normal)
    s = f64(ZERO)
    if square > PARALLEL_SQUARED_SINE * wp.length_sq(first) * wp.length_sq(second):
        s = wp.clamp(wp.dot(wp.cross(start, second), normal) / square, ZERO, ONE)
    t = along(s * first - start, second)
    if t <= ZERO or t >= ONE:
        s = along(start + t * second, first)
    between = across(across(s * first - start - t * second, first, s), second, t)
    if s > ZERO and s < ONE and t > ZERO and t < ONE:
        # The cross product loses digits as the edges align; the vector between, as they meet.
        if square * wp.length_sq(first) > wp.length_sq(between) * wp.length_sq(first) * wp.length_sq(second):
            between = normal * (wp.dot(between, normal) / square)
    return nearest_of(vec4(ONE - s, s, t - ONE, -t), between)


@wp.func
def nearest_face(corners: mat33, apex: vec3):  # type: ignore[no-untyped-def]
    """A step of GJK: which of three `corners` to give up for `apex`, so as to come nearest the origin.

    Also returns the `vertex_triangle` of the corners that result.
    """
    best = Nearest()
    best.distance = HUGE
    dropped = int(0)
    k = int(0)
    while k < 3:  # Warp would unroll a `for`, and compile its body three times
        nearest = vertex_triangle(
            wp.where(k == 0, apex, corners[0]),
            wp.where(k == 1, apex, corners[1]),
            wp.where(k == 2, apex, corners[2]),
        )
        if nearest.distance < best.distance:
            best = nearest
            dropped = k
        k += 1
    return dropped, best


@wp.func
def nearest_points(offsets: mat33, split: int) -> Nearest:
    if split == 1:
        return vertex_triangle(offsets[0], offsets[1], offsets[2])
    return edge_edge(offsets[0], offsets[1], offsets[2])


@wp.func
def separations(offsets: mat33, split: int, direction: vec3) -> vec4:
    """How far each vertex of the first side is beyond each of the second. None exceeds their distance."""
    heights = offsets * direction
    if split == 1:
        return -vec4(heights[0], heights[1], heights[2], heights[2])
    return vec4(-heights[1], -heights[2], heights[0] - heights[1], heights[0] - heights[2])
