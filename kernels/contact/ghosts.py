"""Ghost contacts: those with an edge or a corner that a flush face hides.

One within a flat face is known by itself; see `face_normal`. A round body also meets the true edges of a
seam, since its surface is so flat that it comes within their gap long before it is over them. They would push
it back, though it could never touch them.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, HUGE, ONE, ZERO, f64, vec2, vec3
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.thresholds import (
    FACE_SINE,
    GHOST_HEIGHT,
    GHOST_SINE,
    LEAST_GAP,
    LEAST_MOLLIFIER,
    SAME_SIDE_COSINE,
)
from mime_warp.kernels.collision.ccd import offsets_at
from mime_warp.kernels.collision.shapes.table import is_round, overhang_at, pair_type_of
from mime_warp.kernels.collision.stencils import motion_of
from mime_warp.kernels.contact.gaps import sine_between
from mime_warp.kernels.contact.play import contact_at, normal_toward
from mime_warp.kernels.types.contacts import Candidate, ContactCache, ContactWorkspace, release
from mime_warp.kernels.types.particles import is_soft_solid
from mime_warp.kernels.types.surfaces import Surfaces


@wp.func
def is_face(cache: ContactCache, index: int, body: int, least_mollifier: f64) -> bool:
    is_own = cache.items[index].fit[0] == body
    return is_own and cache.items[index].on_face == 1 and cache.items[index].mollifier > least_mollifier


@wp.func
def height_over(surfaces: Surfaces, cache: ContactCache, index: int, body: int, up: vec3) -> f64:
    """In m, at the move's end: of the round body's lowest point there, over the other's nearest point."""
    stencil = cache.items[index].stencil
    weights = cache.items[index].weights
    between = vec3(weights[1], weights[2], weights[3]) * offsets_at(motion_of(surfaces, stencil), ONE)
    height = wp.where(stencil.bodies[0] == body, ONE, -ONE) * wp.dot(between, up)
    return height - overhang_at(pair_type_of(surfaces, stencil), ONE, up) - cache.items[index].min_distance


@wp.func
def flush_face(  # type: ignore[no-untyped-def]
    surfaces: Surfaces, cache: ContactCache, workspace: ContactWorkspace, span: Span, body: int, index: int
):
    """The normal of the face, of those that the body is on, which this contact rises least above.

    Also returns that rise, from 0 to 1 `GHOST_HEIGHT`.
    """
    normal = vec3()
    least = f64(ONE)
    for place in range(span.first, span.end):
        face = contact_at(workspace, place)
        if least > ZERO and is_face(cache, face, body, HALF):
            up = normal_toward(cache, face, body)
            rise = cache.items[face].clearance - height_over(surfaces, cache, index, body, up)
            rise = wp.max(rise / cache.items[index].full_gap - LEAST_GAP, ZERO) / GHOST_HEIGHT
            if rise < least:
                normal = up
                least = rise
    return normal, least


@wp.func
def fade(cache: ContactCache, index: int, mollifier: f64) -> None:
    faded = wp.clamp(mollifier, LEAST_MOLLIFIER, cache.items[index].mollifier)
    cache.items[index].force_scale = cache.items[index].force_scale * (faded / cache.items[index].mollifier)
    cache.items[index].mollifier = faded


@wp.func
def is_twin(cache: ContactCache, body: int, index: int, other: int) -> bool:
    """Whether `other` is a contact of the same vertex with a face that pushes the same way."""
    own = cache.items[index].stencil
    theirs = cache.items[other].stencil
    if other == index or theirs.vertices[0] != own.vertices[0] or theirs.bodies[0] != own.bodies[0]:
        return False
    is_level = wp.dot(cache.items[other].normal, cache.items[index].normal) > ZERO
    return is_level and theirs.split == 1 and is_face(cache, other, body, LEAST_MOLLIFIER)


@wp.func
def is_doubled(cache: ContactCache, query: int, body: int, index: int) -> bool:
    """Right over an edge, or on two faces that coincide, a point would be pushed twice as hard."""
    for other in range(cache.starts[query], cache.starts[query + 1]):
        if is_twin(cache, body, index, other):
            lead = (cache.items[other].clearance - cache.items[index].clearance) / cache.items[index].full_gap
            if (
                lead < LEAST_GAP
                and sine_between(cache.items[index].normal, cache.items[other].normal) < GHOST_SINE
            ):
                return True
    return False


@wp.func
def claim_of(cache: ContactCache, body: int, ghost: int, other: int, twins_only: bool) -> f64:
    """The weight by which the contact `other` inherits the forces of a `ghost`. Idle faces come first."""
    is_same_fit = cache.items[other].fit == cache.items[ghost].fit
    is_beside = (
        wp.dot(normal_toward(cache, other, body), normal_toward(cache, ghost, body)) >= SAME_SIDE_COSINE
    )
    if not (
        is_twin(cache, body, ghost, other)
        or (not twins_only and is_beside and is_face(cache, other, body, HALF))
    ):
        return ZERO
    if not is_same_fit or cache.items[other].clearance >= cache.items[other].full_gap:
        return ZERO
    return ONE / (
        LEAST_MOLLIFIER + cache.items[other].normal_multiplier / cache.items[ghost].normal_multiplier
    )


@wp.func
def heirs_of(
    surfaces: Surfaces, cache: ContactCache, workspace: ContactWorkspace, span: Span, body: int, ghost: int
) -> Span:
    """The contacts that may take a `ghost`'s forces over. In a soft body, only those of its vertex can."""
    if not is_soft_solid(surfaces.bodies[body]):
        return span
    side = wp.where(cache.items[ghost].stencil.bodies[0] == body, 0, 1)
    particle = workspace.jacobians[ghost].particles[side]
    return Span(workspace.starts[particle], workspace.starts[particle + 1])


@wp.func
def hand_over(cache: ContactCache, workspace: ContactWorkspace, span: Span, body: int, ghost: int) -> None:
    """Pass a contact's forces on to the face that its vertex has moved to, or else to those beside it.

    Otherwise the body would dip there, and have no friction for an iteration.
    """
    totals = vec2()  # of the twins' claims, and of all
    for place in range(span.first, span.end):
        other = contact_at(workspace, place)
        totals += vec2(claim_of(cache, body, ghost, other, True), claim_of(cache, body, ghost, other, False))
    has_twins = totals[0] > ZERO
    old = cache.items[ghost]
    for place in range(span.first, span.end):
        face = contact_at(workspace, place)
        claim = claim_of(cache, body, ghost, face, has_twins)
        if claim > ZERO:
            share = claim / wp.where(has_twins, totals[0], totals[1])
            new = cache.items[face]
            new.normal_multiplier = new.normal_multiplier + share * old.normal_multiplier
            new.lagged_normal_force = new.lagged_normal_force + share * old.lagged_normal_force
            share *= wp.sign(wp.dot(new.normal, old.normal))
            new.friction_multiplier = new.friction_multiplier + share * old.friction_multiplier
            cache.items[face] = new


@wp.func
def fade_if_hidden(
    surfaces: Surfaces, cache: ContactCache, workspace: ContactWorkspace, span: Span, body: int, index: int
) -> None:
    stencil = cache.items[index].stencil
    up, rise = flush_face(surfaces, cache, workspace, span, body, index)
    is_own_corner = stencil.split == 1 and stencil.bodies[0] == body
    if sine_between(normal_toward(cache, index, body), up) > wp.where(is_own_corner, FACE_SINE, GHOST_SINE):
        fade(cache, index, rise * rise)
    else:
        cache.items[index].normal = wp.where(stencil.bodies[0] == body, up, -up)


@wp.func
def silence_ghosts(
    surfaces: Surfaces,
    candidates: wp.array[Candidate],
    cache: ContactCache,
    workspace: ContactWorkspace,
    span: Span,
    body: int,
) -> None:
    """For the contacts of `body`, at the places `span` of `workspace.members`."""
    for place in range(span.first, span.end):
        index = contact_at(workspace, place)
        if (
            cache.items[index].fit[0] != body
            or candidates[index].time < ONE
            or cache.items[index].normal_frozen != 0
        ):
            continue
        is_vertex = cache.items[index].stencil.split == 1
        was_heard = cache.items[index].mollifier > LEAST_MOLLIFIER
        if is_round(surfaces.bodies[body].shape) and was_heard:
            if cache.items[index].on_face == 0:
                fade_if_hidden(surfaces, cache, workspace, span, body, index)
            elif is_vertex and is_doubled(cache, candidates[index].query, body, index):
                fade(cache, index, ZERO)
        is_ghost = cache.items[index].mollifier <= LEAST_MOLLIFIER and (is_vertex or was_heard)
        is_open = cache.items[index].clearance > LEAST_GAP * cache.items[index].full_gap
        # A blocked move ends anywhere, so it does not show that a loaded contact can be spared.
        is_spare = cache.items[index].distance < HUGE or cache.items[index].normal_multiplier == ZERO
        if is_ghost and is_open and is_spare and cache.items[index].struck == 0:
            cache.items[index].dormant = 1
        if cache.items[index].dormant == 1:
            if cache.items[index].normal_multiplier > ZERO:
                heirs = heirs_of(surfaces, cache, workspace, span, body, index)
                hand_over(cache, workspace, heirs, body, index)
            release(cache, index)
