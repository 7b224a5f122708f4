"""Mollifiers fade a pair's force out where its nearest points would jump, or are an artefact of a mesh."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    TINY,
    TWO,
    ZERO,
    angular,
    f64,
    linear,
    mat33,
)
from mime_warp.kernels.base.thresholds import ALIGNED_EDGES, CAP_SINE, FACE_SINE, HEXAGON_DIP, RIM_DIP
from mime_warp.kernels.collision.distance import Nearest
from mime_warp.kernels.collision.shapes.table import has_disc, is_hexagon, is_round
from mime_warp.kernels.collision.stencils import axis_at
from mime_warp.kernels.types.contacts import Contact, Stencil
from mime_warp.kernels.types.surfaces import Surfaces


@wp.func
def edge_mollifier(offsets: mat33) -> f64:
    """IPC's: from 1 down to 0 as two edges align, where their nearest points would jump from end to end."""
    first = offsets[0]
    second = offsets[2] - offsets[1]
    scale = ALIGNED_EDGES * wp.length_sq(first) * wp.length_sq(second)
    crossing = wp.length_sq(wp.cross(first, second))
    if crossing >= scale:
        return ONE
    return (TWO - crossing / scale) * crossing / scale


@wp.func
def is_on_internal_edge(stencil: Stencil, nearest: Nearest) -> bool:
    """Whether the point nearest the vertex is on an edge or a corner that lies within a flat face."""
    for k in range(3):
        if nearest.weights[1 + (k + 2) % 3] == ZERO and nearest.weights[1 + k] != ZERO:
            return (
                stencil.internal & wp.where(nearest.weights[1 + (k + 1) % 3] == ZERO, 1 << k, 8 << k)
            ) != 0
    return False


@wp.func
def face_normal(offsets: mat33, nearest: Nearest, contact: Contact, is_shell: bool):  # type: ignore[no-untyped-def]
    """The normal for a vertex beside an internal edge, and the mollifier that goes with it.

    The edge would push the vertex sideways, which is a ghost collision. The triangle beyond it takes the
    force over, as in `ghosts.py`. For a shell nothing hands it on, so there the edge pushes about as hard as
    it would, but square to the face.
    """
    normal = wp.normalize(wp.cross(offsets[1] - offsets[0], offsets[2] - offsets[0]))
    cosine = wp.dot(normal, nearest.normal)
    reach = contact.full_gap + contact.min_distance
    if not is_shell and wp.length(wp.cross(normal, nearest.normal)) <= FACE_SINE:
        return wp.sign(cosine) * normal, ONE
    if not is_shell or nearest.distance >= reach or cosine == ZERO:
        return nearest.normal, ZERO
    ratio = cosine * (reach - nearest.distance) / (reach - wp.abs(cosine) * nearest.distance)
    return wp.sign(cosine) * normal, ratio * ratio


@wp.func
def round_mollifier(surfaces: Surfaces, contact: Contact, side: int, time: f64, nearest: Nearest) -> f64:
    """For one side, of any shape. A round one has several features near one spot, which take turns."""
    stencil = contact.stencil
    body = stencil.bodies[side]
    if not is_round(surfaces.bodies[body].shape) or surfaces.rounds[body].rim_radius == ZERO:
        return ONE
    radius = surfaces.rounds[body].rim_radius
    axis = axis_at(surfaces, body, time)
    sine = wp.length(wp.cross(axis, nearest.normal))
    gap = contact.full_gap
    share = f64(ONE)
    if is_hexagon(surfaces, stencil, side):
        share = TWO - sine / wp.min(HEXAGON_DIP * gap / radius, HALF * CAP_SINE)
    elif not has_disc(surfaces, stencil, side):
        # Along a torus's polygon, only a point that is nearer than its neighbours is a true contact.
        outward = wp.normalize(wp.where(side == 0, linear(nearest.radials), angular(nearest.radials)))
        slope = wp.abs(wp.dot(nearest.normal, wp.cross(axis, outward)))
        slope -= wp.abs(wp.dot(nearest.normal, outward)) * wp.tan(HALF * surfaces.rounds[body].segment_angle)
        share = ONE - slope * radius / gap
    elif side == 0 or stencil.split == 2:
        share = sine * radius / wp.max(RIM_DIP * (nearest.distance - contact.min_distance), TINY)
    share = wp.clamp(share, ZERO, ONE)
    return share * share
