"""Moves sleeping bodies' contacts to an archive, where they cost nothing, and sums their loads."""

import warp as wp

from mime_warp.kernels.base.algebra import vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.reductions import Runs, lower_bound
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.contacts import ContactCache, copy_contact
from mime_warp.kernels.types.islands import ARCHIVED, ARCHIVING
from mime_warp.kernels.types.particles import FIXED, Body
from mime_warp.kernels.types.summaries import WRENCH_SUM

wp.set_module_options(OPTIONS)


@wp.func
def count_of(cache: ContactCache, query: int) -> int:
    return cache.starts[query + 1] - cache.starts[query]


@wp.kernel
def count_archived(
    launch: LaunchRange,
    owners: wp.array[int],
    sleep: wp.array[int],
    live: ContactCache,
    archived: ContactCache,
    live_counts: wp.array[int],
    archived_counts: wp.array[int],
) -> None:
    for query in grid_stride(launch, wp.tid()):
        state = sleep[owners[query]]
        live_counts[query] = wp.where(state == ARCHIVING, 0, count_of(live, query))
        archived_counts[query] = wp.where(state == ARCHIVED, count_of(archived, query), 0)
        if state == ARCHIVING:
            archived_counts[query] = count_of(live, query)


@wp.func
def move(query: int, source: ContactCache, target: ContactCache) -> None:
    shift = target.starts[query] - source.starts[query]
    for index in range(source.starts[query], source.starts[query + 1]):
        copy_contact(source, index, target, index + shift)


@wp.kernel
def sort_out(
    launch: LaunchRange,
    owners: wp.array[int],
    sleep: wp.array[int],
    live: ContactCache,
    archived: ContactCache,
    next_live: ContactCache,
    next_archived: ContactCache,
) -> None:
    """Move each query's contacts to the next live cache or the next archive, as its body sleeps."""
    for query in grid_stride(launch, wp.tid()):
        state = sleep[owners[query]]
        if state == ARCHIVED:
            move(query, archived, next_archived)
        elif state == ARCHIVING:
            move(query, live, next_archived)
        else:
            move(query, live, next_live)


@wp.kernel
def key_reactions(
    launch: LaunchRange,
    bodies: wp.array[Body],
    sleep: wp.array[int],
    archived: ContactCache,
    keys: wp.array[int],
    order: wp.array[int],
) -> None:
    """Over the whole capacity. Sorting by `keys` then lists the archived contacts of each fixed body."""
    for index in grid_stride(launch, wp.tid()):
        keys[index] = bodies.shape[0]
        order[index] = index
        if index < archived.starts[archived.starts.shape[0] - 1] and archived.keys[index].body >= 0:
            pair = archived.items[index].stencil.bodies
            for side in range(2):
                if bodies[pair[side]].motion == FIXED and sleep[pair[1 - side]] == ARCHIVED:
                    keys[index] = pair[side]


@wp.kernel
def span_reactions(launch: LaunchRange, keys: wp.array[int], runs: Runs) -> None:
    for body in grid_stride(launch, wp.tid()):
        count = runs.of.shape[0]
        runs.spans[body] = Span(lower_bound(keys, count, body), lower_bound(keys, count, body + 1))


@wp.kernel
def order_reactions(
    launch: LaunchRange,
    keys: wp.array[int],
    order: wp.array[int],
    archived: ContactCache,
    runs: Runs,
    reactions: wp.array[vec6],
) -> None:
    for place in grid_stride(launch, wp.tid()):
        runs.of[place] = -1
        if keys[place] < runs.spans.shape[0]:
            runs.of[place] = keys[place]
            reactions[place] = archived.reactions[order[place]]


@wp.kernel
def total_reactions(
    launch: LaunchRange, runs: Runs, reactions: wp.array[vec6], wrenches: wp.array[vec6]
) -> None:
    for body in grid_stride(launch, wp.tid()):
        wrenches[body] = vec6()
        if runs.spans[body].end > runs.spans[body].first:
            wrenches[body] = WRENCH_SUM.total(reactions, runs.spans[body])
