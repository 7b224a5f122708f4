"""The narrow phase: finds the pairs of features that collide in a move, or end it within reach.

A query is a subtree of a moving body's BVH. It checks the contacts that it had, and then descends that
subtree together with the BVH of each neighbour. Its candidates go to a small buffer of its own, the stash.
Once all counts are scanned they are copied into place, and only a query whose stash overflowed runs again.

Later passes of a substep mostly shift few surfaces. A pair that the last search passed over had some slack,
so the descent leaves out whatever has not drifted far enough to use that up.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HUGE, ONE, ZERO, f64, mat33, vec2, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.thresholds import LEAST_GAP, MOST_LATE_COLLISIONS, RELAXATION_SOLVES
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.collision.boxes import View, first_overlap, view_of
from mime_warp.kernels.collision.culling import Moving
from mime_warp.kernels.collision.pairs import reach_of
from mime_warp.kernels.collision.shapes.round import clears_box
from mime_warp.kernels.collision.shapes.table import disc_radius, is_bounded, is_round, near_features
from mime_warp.kernels.collision.stencils import APART, FEATURES, GRAZING, TIGHT, query_pair, stencil_of
from mime_warp.kernels.types.contacts import UNMOVED, Candidate, ContactCache, ContactKey
from mime_warp.kernels.types.islands import ARCHIVED, WAKING, Islands
from mime_warp.kernels.types.particles import DEFORMABLE, FIXED
from mime_warp.kernels.types.surfaces import (
    FLAGS,
    OWN_CORNERS,
    Neighbours,
    Surfaces,
    most_drift,
    overlaps,
    path_of,
)

wp.set_module_options(OPTIONS)

QUERY_DEPTH = 7  # of a query's subtree, at most
Stack = wp.types.vector(QUERY_DEPTH + 1, wp.int32)


@wp.struct
class Queries:
    body: wp.array[int]
    bvh_node: wp.array[int]  # the root of its subtree
    counts: wp.array[int]  # (queries + 1,)
    # (queries, 2): the least slack of the pairs passed over, as `APART` to `TIGHT`; in the last search
    # and in the one at hand
    tightness: wp.array[vec2]
    stash_starts: wp.array[int]  # (queries + 1,)
    stash: wp.array[Candidate]


@wp.struct
class Cursor:
    """One query's progress."""

    query: int
    first: int  # where its candidates go
    capacity: int
    count: int
    collisions: int  # new ones, of the triangle at hand
    earliest: f64  # of those
    tightness: f64  # as in `Queries`
    drift: f64  # m: only parts of the neighbour at hand that have drifted further are searched


@wp.func
def keep(cursor: Cursor, key: ContactKey, earlier: int, time: f64, candidates: wp.array[Candidate]) -> Cursor:
    if cursor.count < cursor.capacity:
        candidate = Candidate()
        candidate.key = key
        candidate.query = cursor.query
        candidate.earlier = earlier
        candidate.time = time
        candidates[cursor.first + cursor.count] = candidate
    result = cursor
    result.count = cursor.count + 1
    result.earliest = wp.min(cursor.earliest, time)
    if earlier < 0 and time < ONE:
        result.collisions = cursor.collisions + 1
    return result


@wp.func
def was_contact(keys: wp.array[ContactKey], first: int, end: int, key: ContactKey) -> bool:
    for place in range(first, end):
        if (
            keys[place].feature == key.feature
            and keys[place].triangle == key.triangle
            and keys[place].body == key.body
        ):
            return True
    return False


@wp.func
def seen_from(surfaces: Surfaces, body: int, corners: wp.vec4i, other: int):  # type: ignore[no-untyped-def]
    """A triangle of `body` in the frame of `other`, and its `reach_of`."""
    frame = surfaces.frame_motions[other]
    early = mat33()
    late = mat33()
    distance = f64(ZERO)
    travel = f64(ZERO)
    for k in range(3):
        path = path_of(surfaces, body, surfaces.bodies[body].first_vertex + corners[k])
        early[k] = path.first - frame.first_origin
        late[k] = path.last - frame.last_origin
        distance = wp.max(distance, wp.max(wp.length_sq(early[k]), wp.length_sq(late[k])))
        travel = wp.max(travel, wp.length_sq(late[k] - early[k]))
    seen = Moving()
    seen.first = early * frame.first_axes
    seen.last = late * frame.last_axes
    return seen, reach_of(surfaces, body, other, wp.sqrt(distance), wp.sqrt(travel))


@wp.func
def next_batch(surfaces: Surfaces, body: int, triangle: int, other: int, start: int, drift: f64):  # type: ignore[no-untyped-def]
    """Traverse the BVH of `other` from the node `start`, until four triangles near this one are found.

    Returns the node to go on from or -1, those triangles, and their `near_features`. Alternating between
    traversal and CCD saves a GPU from holding the registers of both at once.
    """
    corners = surfaces.triangles[surfaces.bodies[body].first_triangle + triangle]
    if not is_bounded(surfaces.bodies[other]) and corners[FLAGS] & OWN_CORNERS == 0:
        return -1, wp.vec4i(), wp.vec4i()
    own, reach = seen_from(surfaces, body, corners, other)
    disc = disc_radius(surfaces, body, corners[0])
    is_swollen = is_round(surfaces.bodies[body].shape) and corners[1] == corners[2]
    low = vec3(HUGE)
    high = vec3(-HUGE)
    for k in range(3):
        low = wp.min(low, wp.min(own.first[k], own.last[k]) - vec3(reach + disc))
        high = wp.max(high, wp.max(own.first[k], own.last[k]) + vec3(reach + disc))
    found = wp.vec4i()
    features = wp.vec4i()
    count = int(0)
    bvh_node = int(start)
    end = surfaces.bvh_nodes[surfaces.bodies[other].root].skip
    while bvh_node < end and count < 4:
        if (
            surfaces.bvh_nodes[bvh_node].drift <= drift
            or not overlaps(low, high, surfaces.bvh_nodes[bvh_node].low, surfaces.bvh_nodes[bvh_node].high)
            or (is_swollen and clears_box(own, disc, surfaces.bvh_nodes[bvh_node], reach))
        ):
            bvh_node = surfaces.bvh_nodes[bvh_node].skip
            continue
        item = surfaces.bvh_nodes[bvh_node].item
        bvh_node += 1
        if item < 0:
            continue
        near = near_features(surfaces, own, corners, other, item, reach + disc, other == body)
        if near != 0:
            for k in range(4):
                found[k] = wp.where(k == count, item, found[k])
                features[k] = wp.where(k == count, near, features[k])
            count += 1
    return wp.where(bvh_node < end, bvh_node, -1), found, features


@wp.func
def search_triangle(
    surfaces: Surfaces,
    body: int,
    triangle: int,
    other: int,
    start: int,
    before: ContactCache,
    given: Cursor,
    candidates: wp.array[Candidate],
) -> Cursor:
    """Keep the new pairs of a `triangle` with `other`, whose BVH is traversed from the node `start`."""
    cursor = given
    cursor.collisions = 0
    cursor.earliest = ONE
    bvh_node = int(start)
    while bvh_node >= 0:
        bvh_node, found, features = next_batch(surfaces, body, triangle, other, bvh_node, cursor.drift)
        feature = int(0)
        while features[0] != 0:
            key = ContactKey(other, triangle, found[0] * FEATURES + feature)
            is_wanted = (features[0] & 1) == 1
            features[0] = features[0] >> 1
            feature += 1
            if features[0] == 0:
                found = wp.vec4i(found[1], found[2], found[3], 0)
                features = wp.vec4i(features[1], features[2], features[3], 0)
                feature = 0
            if not is_wanted or was_contact(
                before.keys, before.starts[cursor.query], before.starts[cursor.query + 1], key
            ):
                continue
            time = query_pair(surfaces, stencil_of(surfaces, body, key), LEAST_GAP)
            if time < wp.where(cursor.collisions < MOST_LATE_COLLISIONS, APART, cursor.earliest):
                cursor = keep(cursor, key, -1, time, candidates)
            else:
                cursor.tightness = wp.max(cursor.tightness, wp.where(time < APART, TIGHT, time))
    return cursor


@wp.func
def search_subtree(
    surfaces: Surfaces,
    body: int,
    top: int,
    other: int,
    before: ContactCache,
    given: Cursor,
    candidates: wp.array[Candidate],
) -> Cursor:
    """For the triangles below the node `top`. Each node goes on from where its parent first met `other`."""
    cursor = given
    # Within one body, each pair of triangles is left to the one that comes first.
    start = wp.where(other == body, top + 1, surfaces.bodies[other].root)
    end = surfaces.bvh_nodes[surfaces.bodies[other].root].skip
    view = View()
    if surfaces.bvh_nodes[top].item < 0:
        view = view_of(surfaces, body, other, surfaces.bvh_nodes[top])
    waiting = Stack()  # the `start` of each second child that is yet to come
    depth = int(0)
    bvh_node = int(top)
    while depth >= 0:
        own = surfaces.bvh_nodes[bvh_node]
        if own.item >= 0:
            cursor = search_triangle(surfaces, body, own.item, other, start, before, cursor, candidates)
        else:
            start = first_overlap(surfaces.bvh_nodes, view, own, start, end)
            if start >= 0:
                depth += 1
                waiting[depth] = start
                bvh_node += 1
                continue
        start = waiting[depth]
        depth -= 1
        bvh_node = own.skip
    return cursor


@wp.func
def drift_of(surfaces: Surfaces, body: int, bvh_node: int) -> f64:
    if surfaces.bodies[body].motion == DEFORMABLE:
        return surfaces.bvh_nodes[bvh_node].drift
    return surfaces.drifts[surfaces.bodies[body].first_particle]


@wp.kernel
def search(
    launch: LaunchRange,
    filling: int,
    surfaces: Surfaces,
    neighbours: Neighbours,
    islands: Islands,
    live: ContactCache,
    archived: ContactCache,
    queries: Queries,
    starts: wp.array[int],
    candidates: wp.array[Candidate],
) -> None:
    """`candidates` is the stash, or if `filling` the list in which `starts` gives each query's place."""
    for query in grid_stride(launch, wp.tid()):
        cursor = Cursor()
        cursor.query = query
        cursor.first = queries.stash_starts[query]
        cursor.capacity = queries.stash_starts[query + 1] - cursor.first
        tightness = queries.tightness[query][0]
        if filling == 1:
            queries.tightness[query] = vec2(queries.tightness[query][1])
            if queries.counts[query] <= cursor.capacity:
                for k in range(queries.counts[query]):
                    candidates[starts[query] + k] = queries.stash[cursor.first + k]
                continue
            cursor.first = starts[query]
            cursor.capacity = queries.counts[query]
        body = queries.body[query]
        if islands.sleep[body] == ARCHIVED:
            queries.counts[query] = 0
            continue
        before = wp.where(islands.sleep[body] == WAKING, archived, live)
        island = islands.label[body]
        moves = islands.states[island].active == 1
        is_known = surfaces.known[body] == 1
        # A contact that bears load stays, or the next solve would fall straight back into it. So do all
        # contacts of an island that is blocked or slow to converge, so that its active set only grows.
        keeps_all = (
            islands.states[island].blocked_passes > 0 or islands.states[island].solves > RELAXATION_SOLVES
        )
        for earlier in range(before.starts[query], before.starts[query + 1]):
            key = before.keys[earlier]
            if key.body < 0 or (
                surfaces.bodies[key.body].motion != FIXED and islands.label[key.body] != island
            ):
                continue
            time = f64(UNMOVED)
            if moves and is_known and surfaces.known[key.body] == 1:
                time = ONE
            elif moves:
                narrowing = before.items[earlier].gap / before.items[earlier].full_gap
                time = query_pair(surfaces, stencil_of(surfaces, body, key), narrowing)
            if (
                time < APART
                or keeps_all
                or before.items[earlier].normal_multiplier > ZERO
                or before.items[earlier].normal_frozen != 0
            ):
                cursor = keep(cursor, key, earlier, wp.min(time, ONE), candidates)
            else:
                cursor.tightness = wp.max(cursor.tightness, time)

        is_blocked = islands.states[island].blocked_passes > 0
        # A shortened move ends elsewhere than the one for which the BVHs were refitted.
        has_slack = (
            tightness < wp.where(is_blocked, GRAZING, TIGHT) and islands.states[island].move_fraction == ONE
        )
        top = queries.bvh_node[query]
        for slot in range(neighbours.starts[body], neighbours.ends[body]):
            other = neighbours.bodies[slot]
            most = most_drift(wp.min(surfaces.bodies[body].gap, surfaces.bodies[other].gap))
            cursor.drift = -ONE
            if has_slack and drift_of(surfaces, body, top) <= most:
                if drift_of(surfaces, other, surfaces.bodies[other].root) <= most:
                    continue
                cursor.drift = wp.where(surfaces.bodies[other].motion == DEFORMABLE, most, -ONE)
            cursor = search_subtree(surfaces, body, top, other, before, cursor, candidates)
        queries.counts[query] = cursor.count
        if filling == 0 and moves:  # pairs that are `known` were not searched, and are as tight as they were
            queries.tightness[query] = vec2(
                tightness, wp.max(cursor.tightness, wp.where(is_known, tightness, APART))
            )
