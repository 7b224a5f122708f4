"""Nearest points on the rims of cylinders, with their derivatives. GJK's iterates have only the values."""

import warp as wp

from mime_warp.kernels.base.algebra import ZERO, angular, f64, identity, joined, linear, mat33, vec3
from mime_warp.kernels.base.tracing import frozen
from mime_warp.kernels.collision.ccd import Motion, offsets_at
from mime_warp.kernels.collision.distance import Nearest, nearest_points
from mime_warp.kernels.collision.shapes.cylinder import nearest_with_discs, point_of, pole_at, rim_point
from mime_warp.kernels.collision.shapes.table import WITH_DISCS, PairType, nearest_at

MOST_ITERATIONS = wp.constant(20)
NUDGE = f64(1e-8)  # in rad, for the differences that give Newton's matrix
TOLERANCE = f64(1e-7)  # in rad
FLAT = f64(1e-6)  # in rad, between a cap's axis and a normal that counts as its own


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
def is_flat(pole: vec3, normal: vec3) -> bool:
    return wp.length(wp.cross(frozen(pole), normal)) < FLAT * wp.length(frozen(pole))


@wp.func
def radial_towards(pole: vec3, direction: vec3, found: vec3) -> vec3:
    """A disc that lies flat has no support point, so it keeps the one that was `found`."""
    if is_flat(pole, frozen(direction)):
        return found - pole * (wp.dot(pole, found) / wp.length_sq(pole))
    return rim_point(pole, direction)


@wp.func
def nearest_to_cap(offsets: mat33, first: vec3, second: vec3, found: Nearest) -> Nearest:
    """Where the normal that was `found` is a cap's own. That cap is then a plane."""
    nearest = found
    is_second = is_flat(second, found.normal)
    pole = wp.where(is_second, second, first)
    nearest.normal = wp.sign(wp.dot(frozen(pole), found.normal)) * wp.normalize(pole)
    if is_second:
        nearest.radials = joined(radial_towards(first, -nearest.normal, linear(found.radials)), vec3())
    else:
        nearest.radials = joined(vec3(), radial_towards(second, nearest.normal, angular(found.radials)))
    between = point_of(offsets, nearest)
    nearest.distance = wp.dot(nearest.normal, between)
    aside = between - nearest.distance * nearest.normal
    nearest.radials = nearest.radials + wp.where(is_second, joined(vec3(), aside), joined(-aside, vec3()))
    return nearest


@wp.func
def smooth_nearest(pair: PairType, motion: Motion, time: f64) -> Nearest:
    """As `nearest_at`. Newton's method finds the normal with no trace, and one more step of it is traced."""
    if pair.entry == WITH_DISCS and wp.length_sq(pair.plane) == ZERO:
        offsets = offsets_at(motion, time)
        first = pole_at(pair.first_pole, time)
        second = pole_at(pair.second_pole, time)
        rough = nearest_with_discs(frozen(offsets), motion.split, frozen(first), frozen(second))
        normal = rough.normal
        if is_flat(first, normal) or is_flat(second, normal):
            return nearest_to_cap(offsets, first, second, rough)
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
