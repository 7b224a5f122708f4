"""The table of collision shapes, and of their pairs. These are the only functions that tell shapes apart.

A moving body queries others with its own triangles, segments and points. What it finds is a stencil, whose
`PairType` then says how the distance and the time of impact are found.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, HUGE, ONE, ZERO, f64, least, mat33, vec3
from mime_warp.kernels.collision.ccd import Motion, offsets_at, time_of_impact
from mime_warp.kernels.collision.culling import Moving
from mime_warp.kernels.collision.distance import Nearest, nearest_points, separations
from mime_warp.kernels.collision.shapes import cylinder, mesh, plane
from mime_warp.kernels.collision.shapes.cylinder import AXIS_VERTICES, DiscMotion
from mime_warp.kernels.types.contacts import Stencil
from mime_warp.kernels.types.particles import Body
from mime_warp.kernels.types.surfaces import Surfaces

# `Body.shape`
MESH = wp.constant(0)
PLANE = wp.constant(1)
ROUND = wp.constant(2)  # a sphere, a capsule or a torus: a point or segments, with a `surface_radius`
CYLINDER = wp.constant(3)
SHAPES = {"mesh": MESH, "plane": PLANE, "round": ROUND, "cylinder": CYLINDER}

# `PairType.entry`
MESH_MESH = wp.constant(0)  # a point and a triangle, or two edges
POINT_PLANE = wp.constant(1)
WITH_DISCS = wp.constant(2)  # either of those, with a disc about one side or both


@wp.struct
class PairType:
    """What exact solids need beside the stencil's vertices. The last three are as in `DiscMotion`."""

    entry: int
    first_pole: mat33
    second_pole: mat33
    plane: vec3


@wp.func
def swept_bounds(surfaces: Surfaces, body: int):  # type: ignore[no-untyped-def]
    """The corners of a world box that holds the body throughout its move, with half the contact reach."""
    if surfaces.bodies[body].shape == PLANE:
        return vec3(-HUGE), vec3(HUGE)
    low, high = mesh.swept_bounds(surfaces, body)
    return low, high


@wp.func
def may_reach(surfaces: Surfaces, body: int, low: vec3, high: vec3, margin: f64) -> bool:
    """Whether a box that overlaps the `swept_bounds` of `body` may come within `margin` of its shape."""
    if surfaces.bodies[body].shape == PLANE:
        return not plane.height_of_box(surfaces, body, low, high) > margin
    return True


@wp.func
def is_bounded(body: Body) -> bool:
    """Whether the root of its BVH is a finite box, which another body could go round."""
    return body.shape != PLANE


@wp.func
def is_round(shape: int) -> bool:
    """Whether a body with this `shape` has an entry in `Surfaces.rounds`."""
    return shape >= ROUND


@wp.func
def disc_radius(surfaces: Surfaces, body: int, corner: int) -> f64:
    """In m: of the disc that swells the primitive with this `corner`, numbered within the body."""
    if surfaces.bodies[body].shape == CYLINDER and corner < AXIS_VERTICES:
        return surfaces.rounds[body].rim_radius
    return ZERO


@wp.func
def has_disc(surfaces: Surfaces, stencil: Stencil, side: int) -> bool:
    body = stencil.bodies[side]
    return (
        disc_radius(
            surfaces, body, stencil.vertices[side * stencil.split] - surfaces.bodies[body].first_vertex
        )
        > ZERO
    )


@wp.func
def is_hexagon(surfaces: Surfaces, stencil: Stencil, side: int) -> bool:
    """Whether that side is part of the hexagon in a cylinder's cap."""
    return surfaces.bodies[stencil.bodies[side]].shape == CYLINDER and not has_disc(surfaces, stencil, side)


@wp.func
def material_point(surfaces: Surfaces, body: int, vertex: int) -> vec3:
    """In the body's frame, in m: a vertex, or for a round body the point of the axis that it lies about."""
    if is_round(surfaces.bodies[body].shape):
        return surfaces.rounds[body].centre + surfaces.rest[vertex][2] * surfaces.rounds[body].axis
    return surfaces.rest[vertex]


@wp.func
def primitive_of(surfaces: Surfaces, body: int, item: int) -> wp.vec4i:
    """The leaf `item` of the body's BVH, as in `Surfaces.triangles`."""
    if surfaces.bodies[body].shape == PLANE:
        return wp.vec4i()
    return surfaces.triangles[surfaces.bodies[body].first_triangle + item]


@wp.func
def near_features(
    surfaces: Surfaces, own: Moving, corners: wp.vec4i, other: int, item: int, reach: f64, same: bool
) -> int:
    """A bit for each feature of the triangle `own` and a leaf of `other` that may come within `reach`."""
    if surfaces.bodies[other].shape == PLANE:
        return plane.near_corners(own, corners, reach)
    disc = disc_radius(surfaces, other, wp.where(item == 0, 0, AXIS_VERTICES))
    return mesh.near_features(surfaces, own, corners, other, item, reach + disc, same)


@wp.func
def pair_type_of(surfaces: Surfaces, stencil: Stencil) -> PairType:
    pair = PairType()
    if surfaces.bodies[stencil.bodies[1]].shape == PLANE:
        pair.entry = POINT_PLANE
        pair.plane = plane.normal_of(surfaces, stencil.bodies[1])
    if has_disc(surfaces, stencil, 0):
        pair.entry = WITH_DISCS
        pair.first_pole = cylinder.pole_motion(surfaces, stencil.bodies[0])
    if has_disc(surfaces, stencil, 1):
        pair.entry = WITH_DISCS
        pair.second_pole = cylinder.pole_motion(surfaces, stencil.bodies[1])
    return pair


@wp.func
def with_discs(pair: PairType, motion: Motion) -> DiscMotion:
    return DiscMotion(motion, pair.first_pole, pair.second_pole, pair.plane)


@wp.func
def overhang_at(pair: PairType, time: f64, direction: vec3) -> f64:
    """In m: what the pair's discs take from the separation of its vertices."""
    if pair.entry != WITH_DISCS:
        return ZERO
    return cylinder.overhang(
        cylinder.pole_at(pair.first_pole, time), cylinder.pole_at(pair.second_pole, time), direction
    )


@wp.func
def separations_along(pair: PairType, motion: Motion, direction: vec3):  # type: ignore[no-untyped-def]
    """Lower bounds on the distance, in m: throughout the move, and at its end."""
    start = least(separations(motion.start, motion.split, direction)) - overhang_at(pair, ZERO, direction)
    middle = least(separations(motion.start + HALF * motion.rate, motion.split, direction))
    end = least(separations(offsets_at(motion, ONE), motion.split, direction)) - overhang_at(
        pair, ONE, direction
    )
    if pair.entry == WITH_DISCS:
        first = pair.first_pole[0] + HALF * pair.first_pole[1]
        middle -= cylinder.overhang(first, pair.second_pole[0] + HALF * pair.second_pole[1], direction)
    return wp.min(wp.min(start, middle), end), end


@wp.func
def nearest_of_cores(pair: PairType, motion: Motion, time: f64) -> Nearest:
    """Without any discs."""
    offsets = offsets_at(motion, time)
    if wp.length_sq(pair.plane) > ZERO:
        return plane.nearest_to_point(offsets, pair.plane)
    return nearest_points(offsets, motion.split)


@wp.func
def nearest_at(pair: PairType, motion: Motion, time: f64) -> Nearest:
    if pair.entry == WITH_DISCS:
        return cylinder.nearest_at(with_discs(pair, motion), time)
    return nearest_of_cores(pair, motion, time)


@wp.func
def impact_time(pair: PairType, motion: Motion, start: Nearest, min_distance: f64, clearance: f64) -> f64:
    """A time up to which the pair stays `clearance` beyond `min_distance` [m]; 1 or more if always."""
    if pair.entry == WITH_DISCS:
        return cylinder.time_of_impact(with_discs(pair, motion), start, min_distance, clearance)
    if pair.entry == POINT_PLANE:
        return plane.point_impact_time(motion, start, min_distance, clearance)
    return time_of_impact(motion, start, min_distance, clearance)
