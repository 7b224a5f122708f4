"""The table of collision shapes, and of their pairs. These are the only functions that tell shapes apart.

A moving body queries others with its own triangles, segments and points. What it finds is a stencil, whose
`PairType` then says how the distance and the time of impact are found.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HUGE, f64, vec3
from mime_warp.kernels.collision.ccd import Motion, offsets_at, time_of_impact
from mime_warp.kernels.collision.culling import Moving
from mime_warp.kernels.collision.distance import Nearest, nearest_points
from mime_warp.kernels.collision.shapes import mesh, plane
from mime_warp.kernels.types.contacts import Stencil
from mime_warp.kernels.types.particles import Body
from mime_warp.kernels.types.surfaces import FLAGS, OWN_CORNERS, Surfaces

# `Body.shape`
MESH = wp.constant(0)
PLANE = wp.constant(1)
SHAPES = {"mesh": MESH, "plane": PLANE, "round": MESH}

# `PairType.entry`
MESH_MESH = wp.constant(0)  # a point and a triangle, or two edges
POINT_PLANE = wp.constant(1)


@wp.struct
class PairType:
    entry: int
    axis: vec3  # in the world: what an exact solid needs beside the stencil's vertices, as a plane its normal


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
        return corners[FLAGS] & OWN_CORNERS  # only corners can touch it first
    return mesh.near_features(surfaces, own, corners, other, item, reach, same)


@wp.func
def pair_type_of(surfaces: Surfaces, stencil: Stencil) -> PairType:
    if surfaces.bodies[stencil.bodies[1]].shape == PLANE:
        return PairType(POINT_PLANE, plane.normal_of(surfaces, stencil.bodies[1]))
    return PairType(MESH_MESH, vec3())


@wp.func
def nearest_at(pair: PairType, motion: Motion, time: f64) -> Nearest:
    offsets = offsets_at(motion, time)
    if pair.entry == POINT_PLANE:
        return plane.nearest_to_point(offsets, pair.axis)
    return nearest_points(offsets, motion.split)


@wp.func
def impact_time(pair: PairType, motion: Motion, start: Nearest, min_distance: f64, clearance: f64) -> f64:
    """A time up to which the pair stays `clearance` beyond `min_distance` [m]; 1 or more if always."""
    if pair.entry == POINT_PLANE:
        return plane.point_impact_time(motion, start, min_distance, clearance)
    return time_of_impact(motion, start, min_distance, clearance)
