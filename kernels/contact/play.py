"""Narrows the gaps of a body that another encloses, as a hole does a peg, or a bolt its nut.

Where the play is less than two gaps, the barriers on opposite sides would squeeze the body, and friction
would jam it. Such contacts are known by their normals, some mean of which is zero. The same mean of their
distances is the clearance that the body would have if it were centred.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, HUGE, ONE, ZERO, f64, mat33, vec3
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.thresholds import (
    FAR_OPPOSITE,
    GAP_OF_CLEARANCE,
    LEAST_GAP,
    LEAST_MOLLIFIER,
    MOST_PLAY_ITERATIONS,
    SAME_SIDE_COSINE,
    WEDGE,
)
from mime_warp.kernels.collision.distance import nearest_face
from mime_warp.kernels.contact.gaps import own_gap
from mime_warp.kernels.types.contacts import ContactCache, ContactWorkspace, release
from mime_warp.kernels.types.particles import DEFORMABLE, FIXED, Body

ALL_FIXED = wp.constant(-1)
NO_PARTNER = wp.constant(2**31 - 1)


@wp.func
def is_shell(body: Body) -> bool:
    return body.motion == DEFORMABLE and body.surface_radius > ZERO


@wp.func
def fit_of(bodies: wp.array[Body], pair: wp.vec2i) -> wp.vec2i:
    """As `Contact.fit`. The smaller body measures, since it has fewer partners. A shell fits nothing."""
    for side in range(2):
        if is_shell(bodies[pair[side]]):
            return wp.vec2i(-1)
    for side in range(2):
        if bodies[pair[side]].motion == FIXED:
            return wp.vec2i(pair[1 - side], ALL_FIXED)
    low = wp.min(pair)
    high = wp.max(pair)
    if low == high:
        return wp.vec2i(-1)
    return wp.where(bodies[low].half_size <= bodies[high].half_size, wp.vec2i(low, high), wp.vec2i(high, low))


@wp.func
def contact_at(workspace: ContactWorkspace, place: int) -> int:
    return workspace.members[place] // workspace.slots


@wp.func
def normal_toward(cache: ContactCache, index: int, body: int) -> vec3:
    return wp.where(cache.items[index].stencil.bodies[0] == body, ONE, -ONE) * cache.items[index].normal


@wp.func
def most_opposed(
    cache: ContactCache, workspace: ContactWorkspace, span: Span, fit: wp.vec2i, mean: vec3, shunned: mat33
) -> int:
    """The contact that pushes most against `mean`, and of such ones the nearest; or -1.

    Those that push along a row of `shunned` are passed over, as are all that have no say.
    """
    best = int(-1)
    lowest = f64(HUGE)
    for place in range(span.first, span.end):
        index = contact_at(workspace, place)
        is_known = cache.items[index].fit == fit and cache.items[index].distance < HUGE
        if (
            not is_known
            or cache.items[index].sharpness >= ONE
            or cache.items[index].mollifier <= LEAST_MOLLIFIER
        ):
            continue
        normal = normal_toward(cache, index, fit[0])
        value = wp.dot(normal, mean) + cache.items[index].clearance / (
            FAR_OPPOSITE * cache.items[index].full_gap
        )
        if value < lowest and wp.length_sq(shunned * normal) < HALF:
            best = index
            lowest = value
    return best


@wp.func
def gap_from(
    cache: ContactCache, workspace: ContactWorkspace, span: Span, fit: wp.vec2i, start: int, radius: f64
) -> f64:
    """In m, or huge: by GJK from the contact `start`, which finds the shortest mean of the normals."""
    mean = normal_toward(cache, start, fit[0])
    normals = wp.matrix_from_rows(mean, mean, mean)
    distances = vec3(cache.items[start].clearance)
    clearance = distances[0]
    for _ in range(MOST_PLAY_ITERATIONS):
        index = most_opposed(cache, workspace, span, fit, mean, mat33())
        normal = normal_toward(cache, index, fit[0])
        reach = wp.dot(normal, mean)
        if reach > ZERO and reach * reach > WEDGE * wp.length_sq(mean):
            return HUGE  # all push one way
        dropped, face = nearest_face(normals, normal)
        if face.distance >= wp.length(mean):
            break
        normals[dropped] = normal
        distances[dropped] = cache.items[index].clearance
        clearance = -wp.dot(vec3(face.weights[1], face.weights[2], face.weights[3]), distances)
        mean = -face.distance * face.normal
        if wp.length_sq(mean) < WEDGE * LEAST_GAP:
            break
    clearance -= HALF * radius * wp.length_sq(mean)  # a round body's widest part is yet to come
    fraction = wp.max(wp.length_sq(mean) / WEDGE, LEAST_GAP)
    return wp.where(
        fraction < ONE, wp.max(GAP_OF_CLEARANCE * clearance, fraction * cache.items[start].full_gap), HUGE
    )


@wp.func
def measured_gap(
    cache: ContactCache, workspace: ContactWorkspace, span: Span, fit: wp.vec2i, radius: f64
) -> f64:
    """A drawer rests on its floor, but may have less play at its sides. So each way is tried in turn."""
    gap = f64(HUGE)
    tried = mat33()
    way = int(0)
    while way < 3 and (way == 0 or gap < HUGE):
        start = most_opposed(cache, workspace, span, fit, vec3(), tried)
        if start < 0:
            break
        gap = wp.min(gap, gap_from(cache, workspace, span, fit, start, radius))
        tried[way] = cache.items[start].normal
        way += 1
    return gap


@wp.func
def next_partner(cache: ContactCache, workspace: ContactWorkspace, span: Span, body: int, last: int) -> int:
    """Among the contacts of `body`, which are at the places `span` of `workspace.members`."""
    following = int(NO_PARTNER)
    for place in range(span.first, span.end):
        fit = cache.items[contact_at(workspace, place)].fit
        if fit[0] == body and fit[1] > last:
            following = wp.min(following, fit[1])
    return following


@wp.func
def blunt_beside_support(cache: ContactCache, workspace: ContactWorkspace, span: Span, fit: wp.vec2i) -> None:
    """A sharp contact holds nothing up that faces hold up already, so it keeps its gap.

    Else the corners of a neat stack would switch on and off as it sways, and keep it swaying.
    """
    support = vec3()
    for place in range(span.first, span.end):
        index = contact_at(workspace, place)
        if cache.items[index].fit == fit and cache.items[index].sharpness < HALF:
            support += cache.items[index].normal_multiplier * normal_toward(cache, index, fit[0])
    support = wp.normalize(support)
    for place in range(span.first, wp.where(wp.length_sq(support) > ZERO, span.end, 0)):
        index = contact_at(workspace, place)
        if cache.items[index].fit == fit and cache.items[index].sharpness > ZERO:
            if wp.dot(support, normal_toward(cache, index, fit[0])) > SAME_SIDE_COSINE:
                cache.items[index].sharpness = ZERO
                cache.items[index].dormant = 0
                cache.items[index].gap = own_gap(cache.items[index])


@wp.func
def narrow_to_play(
    cache: ContactCache, workspace: ContactWorkspace, span: Span, fit: wp.vec2i, radius: f64, is_free: bool
) -> None:
    """`radius` is that of the first body's surface if it is round, in m.

    Only a move that `is_free` of collision gives the distances at one pose. Otherwise the last play holds.
    """
    earlier = f64(HUGE)
    load = f64(ZERO)
    for place in range(span.first, span.end):
        index = contact_at(workspace, place)
        if cache.items[index].fit == fit:
            earlier = wp.min(earlier, cache.items[index].fitting_gap)
            load += cache.items[index].normal_multiplier
    gap = earlier
    if is_free:
        gap = measured_gap(cache, workspace, span, fit, radius)
    for place in range(span.first, wp.where(wp.min(gap, earlier) < HUGE, span.end, 0)):
        index = contact_at(workspace, place)
        if cache.items[index].fit == fit:
            cache.items[index].fitting_gap = gap
            # Within a step it only shrinks, or it could swing for ever.
            cache.items[index].widest_gap = wp.min(cache.items[index].widest_gap, gap)
            cache.items[index].gap = wp.min(cache.items[index].gap, gap)
            # Until the body touches, a push would be an error of linearisation, and friction would wedge it.
            if is_free and gap < HUGE and load == ZERO and cache.items[index].struck == 0:
                cache.items[index].dormant = 1
            # A rebound acts at any distance, and its friction with it.
            if is_free and gap < cache.items[index].clearance and cache.items[index].impact.rebound == ZERO:
                release(cache, index)
