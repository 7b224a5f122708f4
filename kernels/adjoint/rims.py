"""Nearest points on the rims of cylinders, with their derivatives. GJK's iterates have only the values."""

import warp as wp

from mime_warp.kernels.base.algebra import ZERO, angular, f64, identity, joined, linear, mat33, vec3
from mime_warp.kernels.base.tracing import frozen
from mime_warp.kernels.collision.ccd import Motion, offsets_at
from mime_warp.kernels.collision.distance import Nearest, nearest_points
from mime_warp.kernels.collision.shapes.cylinder import nearest_with_discs, pole_at, rim_point
from mime_warp.kernels.collision.shapes.table import WITH_DISCS, PairType, nearest_at

MOST_ITERATIONS = wp.constant(20)
NUDGE = f64(1e-8)  # in rad, for the differences that give Newton's matrix
TOLERANCE = f64(1e-7)  # in rad


@wp.func
def nearest_along(offsets: mat33, split: int, first: vec3, second: vec3, normal: vec3) -> Nearest:
    """With each disc replaced by its support point. It gives `normal` back if that is the true one."""
    radials = joined(rim_point(first, -normal), rim_point(second, normal))
    shift = angular(radials) - linear(radials)
    nearest = nearest_points(
        offsets + wp.matrix_from_rows(wp.where(split == 1, shift, vec3()), shift, shift), split
    )
    nearest.radials = radials
    return nearest


@wp.func
def smooth_nearest(pair: PairType, motion: Motion, time: f64) -> Nearest:
    """As `nearest_at`. Newton's method finds the normal with no trace, and one more step of it is traced."""
    if pair.entry == WITH_DISCS and wp.length_sq(pair.plane) == ZERO:
        offsets = offsets_at(motion, time)
        first = pole_at(pair.first_pole, time)
        second = pole_at(pair.second_pole, time)
        normal = nearest_with_discs(frozen(offsets), motion.split, frozen(first), frozen(second)).normal
        for _ in range(MOST_ITERATIONS):
            found = mat33()
            base = vec3()
            k = int(3)
            while k >= 0:  # Warp would unroll a `for`
                nudge = NUDGE * vec3(f64(k == 0), f64(k == 1), f64(k == 2))
                near = nearest_along(
                    frozen(offsets), motion.split, frozen(first), frozen(second), normal + nudge
                )
                if k == 3:
                    base = near.normal
                else:
                    found[k] = (near.normal - base) / NUDGE
                k -= 1
            inverse = wp.inverse(identity() - wp.transpose(found))
            if wp.length(base - normal) < TOLERANCE:
                normal += inverse * (
                    nearest_along(offsets, motion.split, first, second, normal).normal - normal
                )
                return nearest_along(offsets, motion.split, first, second, normal)
            normal = wp.normalize(normal + inverse * (base - normal))
    # A point within a cap has no such support point. There GJK's last triangle lies in the cap, and is exact.
    return nearest_at(pair, motion, time)
