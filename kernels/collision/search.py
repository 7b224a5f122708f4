"""The narrow phase: finds the pairs of features that collide in a move, or end it within reach.

There is a query for each triangle of each moving body. It checks the contacts that it had, and then traverses
the BVHs of the body's neighbours. Its candidates go to a small buffer of its own, the stash. Once all counts
are scanned they are copied into place, and only a query whose stash overflowed runs again.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HUGE, ONE, ZERO, f64, mat33, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.thresholds import LEAST_GAP, MOST_LATE_COLLISIONS, RELAXATION_SOLVES
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.collision.culling import Moving
from mime_warp.kernels.collision.pairs import reach_of
from mime_warp.kernels.collision.shapes.round import clears_box
from mime_warp.kernels.collision.shapes.table import disc_radius, is_round, near_features
from mime_warp.kernels.collision.stencils import APART, FEATURES, query_pair, stencil_of
from mime_warp.kernels.types.contacts import UNMOVED, Candidate, ContactCache, ContactKey
from mime_warp.kernels.types.islands import ARCHIVED, WAKING, Islands
from mime_warp.kernels.types.particles import FIXED
from mime_warp.kernels.types.surfaces import Neighbours, Surfaces, overlaps

wp.set_module_options(OPTIONS)

STASH = wp.constant(12)  # candidates for each query


@wp.struct
class Queries:
    body: wp.array[int]
    counts: wp.array[int]  # (queries + 1,)
    stash: wp.array[Candidate]


@wp.struct
class Cursor:
    """One query's progress."""

    query: int
    first: int  # where its candidates go
    capacity: int
    count: int
    collisions: int
    earliest: f64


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
        if keys[place].feature == key.feature and keys[place].body == key.body:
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
        vertex = surfaces.bodies[body].first_vertex + corners[k]
        early[k] = surfaces.paths[vertex].first - frame.first_origin
        late[k] = surfaces.paths[vertex].last - frame.last_origin
        distance = wp.max(distance, wp.max(wp.length_sq(early[k]), wp.length_sq(late[k])))
        travel = wp.max(travel, wp.length_sq(late[k] - early[k]))
    seen = Moving()
    seen.first = early * frame.first_axes
    seen.last = late * frame.last_axes
    return seen, reach_of(surfaces, body, other, wp.sqrt(distance), wp.sqrt(travel))


@wp.func
def next_batch(surfaces: Surfaces, body: int, triangle: int, other: int, start: int):  # type: ignore[no-untyped-def]
    """Traverse the BVH of `other` from the node `start`, until four triangles near this one are found.

    Returns the node to go on from or -1, those triangles, and their `near_features`. Alternating between
    traversal and CCD saves a GPU from holding the registers of both at once.
    """
    corners = surfaces.triangles[surfaces.bodies[body].first_triangle + triangle]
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
        if not overlaps(low, high, surfaces.bvh_nodes[bvh_node].low, surfaces.bvh_nodes[bvh_node].high) or (
            is_swollen and clears_box(own, disc, surfaces.bvh_nodes[bvh_node], reach)
        ):
            bvh_node = surfaces.bvh_nodes[bvh_node].skip
            continue
        item = surfaces.bvh_nodes[bvh_node].item
        bvh_node += 1
        if item < 0 or (other == body and item <= triangle):
            continue
        near = near_features(surfaces, own, corners, other, item, reach + disc, other == body)
        if near != 0:
            for k in range(4):
                found[k] = wp.where(k == count, item, found[k])
                features[k] = wp.where(k == count, near, features[k])
            count += 1
    return wp.where(bvh_node < end, bvh_node, -1), found, features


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
        cursor.first = query * STASH
        cursor.capacity = STASH
        cursor.earliest = ONE
        if filling == 1:
            cursor.first = starts[query]
            cursor.capacity = queries.counts[query]
            if cursor.capacity <= STASH:
                for k in range(cursor.capacity):
                    candidates[cursor.first + k] = queries.stash[query * STASH + k]
                continue
        body = queries.body[query]
        if islands.sleep[body] == ARCHIVED:
            queries.counts[query] = 0
            continue
        before = wp.where(islands.sleep[body] == WAKING, archived, live)
        triangle = query - surfaces.bodies[body].first_query
        island = islands.label[body]
        moves = islands.states[island].active == 1
        is_known = surfaces.known[body] == 1
        # A contact that bears load stays, or the next solve would fall straight back into it. So do all
        # contacts of an island that is blocked or slow to converge, so that its active set only grows.
        keeps_all = (
            islands.states[island].blocked_passes > 0 or islands.states[island].solves > RELAXATION_SOLVES
        )
        had_first = before.starts[query]
        had_end = before.starts[query + 1]
        for earlier in range(had_first, had_end):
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
                time = query_pair(surfaces, stencil_of(surfaces, body, triangle, key), narrowing)
            if (
                time < APART
                or keeps_all
                or before.items[earlier].normal_multiplier > ZERO
                or before.items[earlier].normal_frozen != 0
            ):
                cursor = keep(cursor, key, earlier, wp.min(time, ONE), candidates)

        for slot in range(neighbours.starts[body], neighbours.ends[body]):
            other = neighbours.bodies[slot]
            bvh_node = surfaces.bodies[other].root
            while bvh_node >= 0:
                bvh_node, found, features = next_batch(surfaces, body, triangle, other, bvh_node)
                feature = int(0)
                while features[0] != 0:
                    key = ContactKey(other, found[0] * FEATURES + feature)
                    is_wanted = (features[0] & 1) == 1
                    features[0] = features[0] >> 1
                    feature += 1
                    if features[0] == 0:
                        found = wp.vec4i(found[1], found[2], found[3], 0)
                        features = wp.vec4i(features[1], features[2], features[3], 0)
                        feature = 0
                    if not is_wanted or was_contact(before.keys, had_first, had_end, key):
                        continue
                    time = query_pair(surfaces, stencil_of(surfaces, body, triangle, key), LEAST_GAP)
                    if time < wp.where(cursor.collisions < MOST_LATE_COLLISIONS, APART, cursor.earliest):
                        cursor = keep(cursor, key, -1, time, candidates)
        queries.counts[query] = cursor.count
