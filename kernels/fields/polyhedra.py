"""The field of a uniformly polarised polyhedron, by its faces and edges (Werner and Scheeres 1997)."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, TAU, TWO, ZERO, f64, mat33, vec3
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.fields.values import FieldValue

ON_EDGE = f64(1e-28)  # a squared distance, in a polyhedron whose size is about 1


@wp.struct
class Face:
    corners: mat33  # in rows, counter-clockwise from outside
    normal: vec3


@wp.struct
class Edge:
    """See `geometry.cubature.Edges`."""

    start: vec3
    end: vec3
    length: f64
    flanks: mat33
    jump: mat33


@wp.func
def solid_angle(face: Face, point: vec3) -> f64:
    """Positive from outside (Van Oosterom and Strackee 1983)."""
    a = point - face.corners[0]
    b = point - face.corners[1]
    c = point - face.corners[2]
    la = wp.length(a)
    lb = wp.length(b)
    lc = wp.length(c)
    area = wp.cross(face.corners[1] - face.corners[0], face.corners[2] - face.corners[0])
    below = la * lb * lc + wp.dot(a, b) * lc + wp.dot(b, c) * la + wp.dot(c, a) * lb
    return TWO * wp.atan2(wp.dot(a, area), below)


@wp.func
def slack_of(edge: Edge, a: vec3, b: vec3, product: f64) -> f64:
    """|a| |b| + a.b, for a point's offsets from the two ends. Beside the edge, that sum would cancel."""
    if wp.dot(a, b) < ZERO:
        return wp.length_sq(wp.cross(edge.end - edge.start, a)) / (product - wp.dot(a, b))
    return product + wp.dot(a, b)


@wp.func
def line_potential(length: f64, distances: f64, slack: f64) -> f64:
    """The integral of 1 / r along an edge: log(1 + x), with the digits of a small x kept."""
    x = length * (distances + length) / slack
    total = ONE + x
    return wp.log(total) + (x - (total - ONE)) / total


@wp.func
def polyhedron_attraction(
    faces: wp.array[Face], own_faces: Span, edges: wp.array[Edge], own_edges: Span, point: vec3
) -> vec3:
    """The gradient of its Newtonian potential, the integral of 1 / r over its volume."""
    total = vec3()
    for index in range(own_faces.first, own_faces.end):
        face = faces[index]
        total += solid_angle(face, point) * wp.dot(face.normal, point - face.corners[0]) * face.normal
    for index in range(own_edges.first, own_edges.end):
        edge = edges[index]
        a = point - edge.start
        b = point - edge.end
        slack = slack_of(edge, a, b, wp.length(a) * wp.length(b))
        if slack > ON_EDGE:
            total += line_potential(edge.length, wp.length(a) + wp.length(b), slack) * (edge.flanks * a)
    return total


@wp.func
def polyhedron_field(
    faces: wp.array[Face],
    own_faces: Span,
    edges: wp.array[Edge],
    own_edges: Span,
    polarization: vec3,
    point: vec3,
) -> FieldValue:
    """B and its gradient, inside too. An edge that the point lies on is left out."""
    flux = vec3()
    gradient = mat33()
    for index in range(own_faces.first, own_faces.end):
        face = faces[index]
        # The solid angles add up to -4 pi inside, and so add the polarisation there.
        flux += solid_angle(face, point) * (wp.dot(face.normal, polarization) * face.normal - polarization)
    for index in range(own_edges.first, own_edges.end):
        edge = edges[index]
        a = point - edge.start
        b = point - edge.end
        la = wp.length(a)
        lb = wp.length(b)
        slack = slack_of(edge, a, b, la * lb)
        if slack > ON_EDGE:
            charge = edge.flanks * polarization
            flux += line_potential(edge.length, la + lb, slack) * charge
            inverse = ONE / (la * lb * slack)
            normal = wp.cross(edge.end - edge.start, a)
            gradient -= wp.outer(charge, edge.length * inverse * (lb * a + la * b))
            gradient -= wp.outer(edge.jump * polarization, (la + lb) * inverse * normal)
    return FieldValue(flux / (TWO * TAU), gradient / (TWO * TAU))
