"""A solid cylinder: the segment of its axis, swollen by a disc, as a capsule's is by a ball.

So it has a capsule's features. Each end disc meets triangles, and the whole solid meets corners and edges.
Those give one point where a cap lies flat. For support there, each rim also holds a hexagon, whose corners
and sides are plain features of a mesh.

A disc is given by its *pole*: its radius times its axis. It reaches |pole x n| in the direction n.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    FOUR,
    HALF,
    HUGE,
    ONE,
    THREE,
    TWO,
    ZERO,
    angular,
    f64,
    joined,
    least,
    linear,
    mat33,
    vec3,
    vec4,
)
from mime_warp.kernels.base.thresholds import GJK_TOLERANCE, MOST_GJK_ITERATIONS
from mime_warp.kernels.collision import ccd
from mime_warp.kernels.collision.ccd import Motion, first_root, offsets_at
from mime_warp.kernels.collision.distance import Nearest, nearest_face, nearest_points, separations
from mime_warp.kernels.types.surfaces import Surfaces

AXIS_VERTICES = wp.constant(2)  # its first ones; the rest are those of the hexagons


@wp.struct
class DiscMotion:
    """A stencil with a disc about either side. A pole's rows are as `start`, `rate` and `curve`, or zero."""

    core: Motion
    first: mat33
    second: mat33
    plane: vec3  # the normal of the second side, if that is a half-space


@wp.func
def pole_motion(surfaces: Surfaces, body: int) -> mat33:
    low = surfaces.paths[surfaces.bodies[body].first_vertex]
    high = surfaces.paths[surfaces.bodies[body].first_vertex + 1]
    start = high.first - low.first
    curve = FOUR * (low.bulge - high.bulge)
    scale = HALF * surfaces.rounds[body].rim_radius / surfaces.rounds[body].half_length
    return scale * wp.matrix_from_rows(start, high.last - low.last - start - curve, curve)


@wp.func
def pole_at(pole: mat33, time: f64) -> vec3:
    return pole[0] + time * (pole[1] + time * pole[2])


@wp.func
def overhang(first: vec3, second: vec3, direction: vec3) -> f64:
    """How much the discs with these poles take from the sides' separation, in m."""
    return wp.length(wp.cross(first, direction)) + wp.length(wp.cross(second, direction))


@wp.func
def rim_point(pole: vec3, direction: vec3) -> vec3:
    """The disc's support point."""
    return wp.length(pole) * wp.normalize(wp.cross(wp.cross(pole, direction), pole))


@wp.func
def point_of(offsets: mat33, witness: Nearest) -> vec3:
    """From the second side's point to the first's."""
    weights = vec3(witness.weights[1], witness.weights[2], witness.weights[3])
    return weights * offsets + linear(witness.radials) - angular(witness.radials)


@wp.func
def support(offsets: mat33, split: int, first: vec3, second: vec3, direction: vec3) -> Nearest:
    """The points of the two sides that are least far apart along `direction`, and that separation."""
    heights = offsets * direction
    own = wp.where(split == 2 and heights[0] < ZERO, 1, 0)
    other = wp.where(heights[2] > heights[1], 3, 2)
    if split == 1 and heights[0] >= wp.max(heights[1], heights[2]):
        other = 1
    weights = vec4()
    for k in range(4):
        weights[k] = wp.where(k == own, ONE, wp.where(k == other, -ONE, ZERO))
    result = Nearest()
    result.weights = weights
    result.radials = joined(rim_point(first, -direction), rim_point(second, direction))
    result.distance = least(separations(offsets, split, direction)) - overhang(first, second, direction)
    return result


@wp.func
def likely_normal(offsets: mat33, split: int, first: vec3, second: vec3) -> vec3:
    """It is exact for a rim over a face, and for whatever is nearest to a cylinder's curved side."""
    normal = nearest_points(offsets, split).normal
    pole = wp.where(wp.length_sq(first) > ZERO, first, second)
    guess = wp.cross(wp.cross(pole, normal), pole)
    if split == 1 and wp.length_sq(second) == ZERO:
        guess = wp.cross(offsets[1] - offsets[0], offsets[2] - offsets[0])
        guess *= wp.sign(wp.dot(guess, normal))
    return wp.where(wp.length_sq(guess) > ZERO, wp.normalize(guess), normal)


@wp.func
def nearest_with_discs(offsets: mat33, split: int, first: vec3, second: vec3) -> Nearest:
    """By Gilbert, Johnson and Keerthi's method (GJK). The distance is that which the normal proves."""
    normal = likely_normal(offsets, split, first, second)
    guess = support(offsets, split, first, second, normal)
    shift = angular(guess.radials) - linear(guess.radials)
    shifted = offsets + wp.matrix_from_rows(wp.where(split == 1, shift, vec3()), shift, shift)
    result = nearest_points(shifted, split)
    result.radials = guess.radials
    upper = result.distance
    direction = result.normal
    result.normal = normal
    result.distance = guess.distance
    tolerance = GJK_TOLERANCE * wp.sqrt(wp.length_sq(first) + wp.length_sq(second))
    a = result
    b = result
    c = result
    for _ in range(MOST_GJK_ITERATIONS):
        if upper - wp.max(result.distance, ZERO) <= tolerance:
            break
        apex = support(offsets, split, first, second, direction)
        if apex.distance > result.distance:
            result.distance = apex.distance
            result.normal = direction
            if upper - apex.distance <= tolerance:
                break
        corners = wp.matrix_from_rows(point_of(offsets, a), point_of(offsets, b), point_of(offsets, c))
        dropped, face = nearest_face(corners, point_of(offsets, apex))
        if face.distance > upper + tolerance:
            break  # they overlap, or rounding has taken over
        a = wp.where(dropped == 0, apex, a)
        b = wp.where(dropped == 1, apex, b)
        c = wp.where(dropped == 2, apex, c)
        shares = -face.weights
        result.weights = shares[1] * a.weights + shares[2] * b.weights + shares[3] * c.weights
        result.radials = shares[1] * a.radials + shares[2] * b.radials + shares[3] * c.radials
        upper = face.distance
        direction = -face.normal
    return result


@wp.func
def nearest_at(motion: DiscMotion, time: f64) -> Nearest:
    offsets = offsets_at(motion.core, time)
    first = pole_at(motion.first, time)
    if wp.length_sq(motion.plane) > ZERO:
        nearest = support(offsets, 1, first, vec3(), motion.plane)
        nearest.normal = motion.plane
        return nearest
    return nearest_with_discs(offsets, motion.core.split, first, pole_at(motion.second, time))


@wp.func
def normal_at(motion: DiscMotion, time: f64) -> vec3:
    return nearest_at(motion, time).normal


@wp.func
def size_of(motion: DiscMotion) -> f64:
    return ccd.size_of(motion.core) + wp.length(motion.first[0]) + wp.length(motion.second[0])


@wp.func
def overhang_bound(pole: mat33, time: f64, direction: vec3, is_smooth: bool) -> vec3:
    """The coefficients of a parabola, in the time since `time`, that stays above a disc's overhang.

    The smooth one has the true slope, but curves ever more as the disc comes to lie flat.
    """
    now = wp.cross(pole_at(pole, time), direction)
    rate = wp.cross(pole[1] + TWO * time * pole[2], direction)
    curve = wp.length(wp.cross(pole[2], direction))
    value = wp.length(now)
    if is_smooth and value > ZERO:
        return vec3(value, wp.dot(now, rate) / value, curve + HALF * wp.length_sq(rate) / value)
    return vec3(value, wp.length(rate), curve)


@wp.func
def safe_advance(motion: DiscMotion, time: f64, direction: vec3, floor: f64, slack: f64) -> f64:
    core = motion.core
    values = separations(offsets_at(core, time), core.split, direction) - vec4(floor)
    slopes = separations(core.rate + TWO * time * core.curve, core.split, direction)
    curves = separations(core.curve, core.split, direction)
    longest = f64(ZERO)
    for choice in range(4):
        bound = overhang_bound(motion.first, time, direction, choice % 2 == 0)
        bound += overhang_bound(motion.second, time, direction, choice < 2)
        if not least(values) - bound[0] > slack:
            return ZERO
        advance = f64(HUGE)
        for k in range(4):
            advance = wp.min(
                advance, first_root(values[k] - bound[0], slopes[k] - bound[1], curves[k] - bound[2])
            )
        longest = wp.max(longest, advance)
    return longest


@wp.func
def control_overhangs(pole: mat33, early: f64, late: f64, first: vec3, last: vec3) -> vec4:
    """The lengths of the Bernstein coefficients of the pole crossed with a swinging direction."""
    start = pole_at(pole, early)
    middle = start + HALF * (late - early) * (pole[1] + TWO * early * pole[2])
    end = pole_at(pole, late)
    return vec4(
        wp.length(wp.cross(start, first)),
        wp.length(TWO * wp.cross(middle, first) + wp.cross(start, last)) / THREE,
        wp.length(TWO * wp.cross(middle, last) + wp.cross(end, first)) / THREE,
        wp.length(wp.cross(end, last)),
    )


@wp.func
def stays_apart(motion: DiscMotion, early: f64, late: f64, first: vec3, last: vec3, floor: f64) -> bool:
    """As `ccd.stays_apart`. A length is convex, so it lies below the curve of those of its coefficients."""
    lowest = ccd.control_separations(motion.core, early, late, first, last)
    lowest -= control_overhangs(motion.first, early, late, first, last)
    return least(lowest - control_overhangs(motion.second, early, late, first, last)) > floor


time_of_impact = ccd.impact_search(DiscMotion, size_of, normal_at, safe_advance, stays_apart)
