"""Each contact's own gap. It is that of its two bodies, except where that would hold apart what fits.

A wide gap lets a move survive the errors of its linearisation, so it is narrowed only where geometry asks:
at a sharp contact, here, and where a body has little play, in `play.py`. It widens again at a bounded speed,
so that it throws nothing.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HUGE, ONE, TWO, ZERO, angular, f64, linear, mat33, vec3
from mime_warp.kernels.base.thresholds import GAP_GROWTH, LEAST_GAP, SHARP_OFFSET, SHARP_SINE
from mime_warp.kernels.collision.distance import Nearest
from mime_warp.kernels.collision.shapes.table import WITH_DISCS, PairType, has_disc
from mime_warp.kernels.collision.stencils import axis_at
from mime_warp.kernels.contact.squeezing import is_squeezed
from mime_warp.kernels.types.contacts import Contact
from mime_warp.kernels.types.surfaces import Surfaces


@wp.func
def widest_gap_after(full_gap: f64, width: f64, dt: f64) -> f64:
    """In m: at the end of a step, for a gap that had this `width` at its start, or had the room for it."""
    return wp.min(wp.max(width, LEAST_GAP * full_gap) + GAP_GROWTH * dt * wp.sqrt(full_gap), full_gap)


@wp.func
def own_gap(contact: Contact) -> f64:
    sharpness = wp.where(contact.struck == 1, ZERO, contact.sharpness)
    gap = wp.lerp(ONE, LEAST_GAP, sharpness) * contact.full_gap
    return wp.min(gap, wp.min(contact.widest_gap, contact.fitting_gap))


@wp.func
def sine_between(normal: vec3, direction: vec3) -> f64:
    """It is 1 for no `direction`."""
    length = wp.length(direction)
    return wp.where(length > ZERO, wp.length(wp.cross(normal, direction)) / length, ONE)


@wp.func
def face_direction(pair: PairType, offsets: mat33, split: int) -> vec3:
    """Square to the stencil's plane, its triangle or both its edges; or zero."""
    if wp.length_sq(pair.plane) > ZERO:
        return pair.plane
    return wp.cross(wp.where(split == 1, offsets[1] - offsets[0], offsets[0]), offsets[2] - offsets[1])


@wp.func
def nearer_direction(normal: vec3, first: vec3, second: vec3) -> vec3:
    return wp.where(sine_between(normal, second) < sine_between(normal, first), second, first)


@wp.func
def touching_edge(offsets: mat33, split: int, side: int, nearest: Nearest) -> vec3:
    """The direction of the edge of that side within which its nearest point lies, or zero."""
    first = wp.where(side == 0, 0, split)
    edge = vec3()
    count = int(0)
    for k in range(first, wp.where(side == 0, split, 4)):
        if nearest.weights[k] != ZERO:
            edge = wp.where(k == 0, vec3(), offsets[wp.max(k - 1, 0)]) - edge
            count += 1
    return wp.where(count == 2, wp.normalize(edge), vec3())


@wp.func
def rim_crossing(surfaces: Surfaces, contact: Contact, offsets: mat33, time: f64, nearest: Nearest) -> f64:
    """In gaps: the radius of curvature of a cylinder's rim, seen along the edge or the rim that it meets."""
    stencil = contact.stencil
    radius = f64(HUGE)
    tangents = mat33()
    for side in range(2):
        tangents[side] = touching_edge(offsets, stencil.split, side, nearest)
        if has_disc(surfaces, stencil, side):
            radial = wp.where(side == 0, linear(nearest.radials), angular(nearest.radials))
            tangents[side] = wp.normalize(wp.cross(axis_at(surfaces, stencil.bodies[side], time), radial))
            radius = wp.min(radius, surfaces.rounds[stencil.bodies[side]].rim_radius)
    return radius * wp.length_sq(wp.cross(tangents[0], tangents[1])) / contact.full_gap


@wp.func
def sharpness_of(  # type: ignore[no-untyped-def]
    surfaces: Surfaces, contact: Contact, pair: PairType, offsets: mat33, time: f64, nearest: Nearest
):
    """A contact is sharp between two corners, a corner and an edge, or a rim and an edge along it.

    Bodies that truly touched would almost never meet so. It is the gap that rounds their corners off, and
    that would hold a peg at the mouth of its hole, or make a bump of a seam. Also returns the normal to use:
    until it is wholly sharp, that of the face that it is leaving.
    """
    stencil = contact.stencil
    normal = nearest.normal
    is_own = stencil.bodies[0] == stencil.bodies[1]
    if contact.min_distance > ZERO or is_own or is_squeezed(surfaces, stencil.bodies):
        return ZERO, normal
    flat = face_direction(pair, offsets, stencil.split)
    most = f64(ONE)
    if pair.entry == WITH_DISCS:
        most = wp.clamp(TWO - rim_crossing(surfaces, contact, offsets, time, nearest), ZERO, ONE)
        for side in range(2):
            if has_disc(surfaces, stencil, side):
                axis = axis_at(surfaces, stencil.bodies[side], time)
                flat = nearer_direction(
                    normal, nearer_direction(normal, flat, axis), normal - wp.dot(normal, axis) * axis
                )
    sine = sine_between(normal, flat)
    sharpness = sine * wp.max(nearest.distance / (SHARP_OFFSET * contact.full_gap), ONE / SHARP_SINE)
    if sharpness >= most:
        return most, normal
    return sharpness, wp.normalize(wp.dot(flat, normal) * flat)
