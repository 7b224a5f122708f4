"""Continuous collision detection for one stencil, over a move that runs from time 0 to 1.

Time advances only over spans in which some direction is shown to keep the two sides apart, so an
inexact nearest point can raise a false alarm, but cannot hide a collision.
"""

from typing import Any

import warp as wp

from mime_warp.kernels.base.algebra import HALF, HUGE, ONE, THREE, TWO, ZERO, f64, least, mat33, vec3, vec4
from mime_warp.kernels.base.thresholds import (
    CCD_LEAP_BACKTRACK,
    CCD_ROUNDING,
    LEAST_CCD_LEAP,
    MOST_CCD_ADVANCES,
)
from mime_warp.kernels.collision.distance import Nearest, nearest_points, separations


@wp.struct
class Motion:
    """The stencil's offsets at time t are `start` + t `rate` + t^2 `curve`, in m."""

    start: mat33
    rate: mat33
    curve: mat33
    split: int


@wp.func
def offsets_at(motion: Motion, time: f64) -> mat33:
    return motion.start + time * (motion.rate + time * motion.curve)


@wp.func
def first_root(value: f64, slope: f64, curve: f64) -> f64:
    """The least positive s at which value + slope s + curve s^2 is zero, for a positive `value`."""
    discriminant = slope * slope - f64(4.0) * value * curve
    if discriminant < ZERO:
        return HUGE
    root = wp.sqrt(discriminant)
    if slope <= ZERO:
        return wp.where(root > slope, TWO * value / (root - slope), HUGE)
    return wp.where(curve < ZERO, -(slope + root) / (TWO * curve), HUGE)


@wp.func
def safe_advance(motion: Motion, time: f64, direction: vec3, floor: f64, slack: f64) -> f64:
    """Conservative advancement: how long after `time` a fixed `direction` keeps the sides `floor` apart.

    It is 0 if they are within `slack` of that already.
    """
    values = separations(offsets_at(motion, time), motion.split, direction) - vec4(floor)
    if not least(values) > slack:
        return ZERO
    slopes = separations(motion.rate + TWO * time * motion.curve, motion.split, direction)
    curves = separations(motion.curve, motion.split, direction)
    advance = f64(HUGE)
    for k in range(4):
        advance = wp.min(advance, first_root(values[k], slopes[k], curves[k]))
    return advance


@wp.func
def control_separations(motion: Motion, early: f64, late: f64, first: vec3, last: vec3) -> vec4:
    """Along a direction that swings from `first` to `last`, each separation is a cubic in time.

    These are the least of their Bernstein coefficients.
    """
    start = offsets_at(motion, early)
    middle = start + HALF * (late - early) * (motion.rate + TWO * early * motion.curve)
    end = offsets_at(motion, late)
    split = motion.split
    return vec4(
        least(separations(start, split, first)),
        least(TWO * separations(middle, split, first) + separations(start, split, last)) / THREE,
        least(TWO * separations(middle, split, last) + separations(end, split, first)) / THREE,
        least(separations(end, split, last)),
    )


@wp.func
def stays_apart(motion: Motion, early: f64, late: f64, first: vec3, last: vec3, floor: f64) -> bool:
    """Whether a direction that swings from `first` to `last` keeps the sides `floor` apart throughout.

    For a rocking body, a fixed direction would allow only tiny advances.
    """
    return least(control_separations(motion, early, late, first, last)) > floor


@wp.func
def normal_at(motion: Motion, time: f64) -> vec3:
    return nearest_points(offsets_at(motion, time), motion.split).normal


@wp.func
def size_of(motion: Motion) -> f64:
    """In m: the scale of its rounding errors."""
    square = wp.ddot(motion.start, motion.start) + wp.ddot(motion.rate, motion.rate)
    return wp.sqrt(square + wp.ddot(motion.curve, motion.curve))


def impact_search(moving: Any, measure: Any, find_normal: Any, advance_along: Any, holds_apart: Any) -> Any:
    """`time_of_impact` for the struct `moving`, from its `size_of`, `normal_at`, and so on."""

    @wp.func
    def first_impact_time(motion: moving, at_start: Nearest, min_distance: f64, clearance: f64) -> f64:
        """A time up to which the sides stay `clearance` beyond `min_distance` [m]: 1 if they always do."""
        margin = wp.max(clearance, CCD_ROUNDING * measure(motion))
        floor = min_distance + margin
        slack = wp.clamp(HALF * (at_start.distance - floor), ZERO, margin)
        time = f64(ZERO)
        leap = f64(ONE)
        direction = at_start.normal
        for _ in range(MOST_CCD_ADVANCES):
            advance = advance_along(motion, time, direction, floor, slack)
            if advance == ZERO:
                return time
            if time + advance >= ONE:
                return ONE
            leaping = leap > LEAST_CCD_LEAP * advance
            late = wp.min(time + wp.where(leaping, leap, advance), ONE)
            ahead = find_normal(motion, late)
            if leaping:
                if not holds_apart(motion, time, late, direction, ahead, floor):
                    leap *= CCD_LEAP_BACKTRACK
                    continue
                if late == ONE:
                    return ONE
            leap = wp.min(TWO * leap, ONE)
            time = late
            direction = ahead
        return time

    return first_impact_time


time_of_impact = impact_search(Motion, size_of, normal_at, safe_advance, stays_apart)
