"""The half-space z <= 0 of its body's frame. It is fixed, and has one vertex, at its origin."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, ZERO, f64, mat33, vec3, vec4
from mime_warp.kernels.collision.ccd import Motion, first_root
from mime_warp.kernels.collision.culling import Moving
from mime_warp.kernels.collision.distance import Nearest
from mime_warp.kernels.types.surfaces import FLAGS, Surfaces


@wp.func
def normal_of(surfaces: Surfaces, body: int) -> vec3:
    return surfaces.frame_motions[body].first_axes * vec3(ZERO, ZERO, ONE)


@wp.func
def height_of_box(surfaces: Surfaces, body: int, low: vec3, high: vec3) -> f64:
    """In m: of the lowest corner of a box in the world."""
    normal = normal_of(surfaces, body)
    height = wp.dot(HALF * (low + high) - surfaces.frame_motions[body].first_origin, normal)
    return height - HALF * wp.dot(high - low, wp.abs(normal))


@wp.func
def near_corners(own: Moving, corners: wp.vec4i, reach: f64) -> int:
    """A bit for each corner of a triangle that may come within `reach`. Only corners can touch it first."""
    near = int(0)
    for k in range(3):
        near |= wp.where(wp.min(own.first[k, 2], own.last[k, 2]) > reach, 0, 1 << k)
    return near & corners[FLAGS]


@wp.func
def nearest_to_point(offsets: mat33, normal: vec3) -> Nearest:
    nearest = Nearest()
    nearest.weights = vec4(ONE, -ONE, ZERO, ZERO)
    nearest.normal = normal
    nearest.distance = -wp.dot(offsets[0], normal)
    return nearest


@wp.func
def point_impact_time(motion: Motion, start: Nearest, min_distance: f64, clearance: f64) -> f64:
    """Exact, since the point's height is a parabola in time."""
    if not start.distance > ZERO:
        return ZERO
    slope = -wp.dot(motion.rate[0], start.normal)
    return first_root(
        start.distance - min_distance - clearance, slope, -wp.dot(motion.curve[0], start.normal)
    )
