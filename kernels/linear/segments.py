"""Sums and maxima over runs of an array, in an order that no scheduling of threads can change.

A `fold_` kernel leaves the result for each chunk of a run in the chunk's first place. The matching
`total_` function then joins the chunks of one run.
"""

import warp as wp

from mime_warp.kernels.algebra import vec2, vec4, vec6
from mime_warp.kernels.lanes import Lanes, listed, share

wp.set_module_options({"enable_backward": False})

CHUNK = wp.constant(128)


@wp.struct
class Segments:
    of: wp.array[int]  # each place's run, or -1
    spans: wp.array[wp.vec2i]  # each run's first place, and the place after its last


@wp.struct
class Tally:
    sums: vec6
    peaks: vec4


@wp.func
def tally_of(sums: vec6, peaks: vec4) -> Tally:
    tally = Tally()
    tally.sums = sums
    tally.peaks = peaks
    return tally


@wp.func
def chunk_end(segments: Segments, place: int) -> int:
    """The end of the chunk that begins at `place`, or 0 if none does."""
    run = segments.of[place]
    if run < 0:
        return 0
    span = segments.spans[run]
    return wp.where((place - span[0]) % CHUNK == 0, wp.min(place + CHUNK, span[1]), 0)


@wp.func
def join_tallies(tallies: wp.array[Tally], first: int, end: int, stride: int) -> Tally:
    sums = tallies[first].sums
    peaks = tallies[first].peaks
    for place in range(first + stride, end, stride):
        sums += tallies[place].sums
        peaks = wp.max(peaks, tallies[place].peaks)
    return tally_of(sums, peaks)


@wp.func
def join_sums(sums: wp.array[vec2], first: int, end: int, stride: int) -> vec2:
    total = vec2()
    for place in range(first, end, stride):
        total += sums[place]
    return total


@wp.kernel
def fold_tallies(lanes: Lanes, segments: Segments, tallies: wp.array[Tally]) -> None:
    for rank in share(lanes, wp.tid()):
        place = listed(lanes, rank)
        end = chunk_end(segments, place)
        if end > place + 1:
            tallies[place] = join_tallies(tallies, place, end, 1)


@wp.kernel
def fold_sums(lanes: Lanes, segments: Segments, sums: wp.array[vec2]) -> None:
    for rank in share(lanes, wp.tid()):
        place = listed(lanes, rank)
        end = chunk_end(segments, place)
        if end > place + 1:
            sums[place] = join_sums(sums, place, end, 1)


@wp.func
def total_tally(tallies: wp.array[Tally], span: wp.vec2i) -> Tally:
    """Of a run that is not empty."""
    return join_tallies(tallies, span[0], span[1], CHUNK)


@wp.func
def total_sums(sums: wp.array[vec2], span: wp.vec2i) -> vec2:
    return join_sums(sums, span[0], span[1], CHUNK)


@wp.func
def lower_bound(ordered: wp.array[int], count: int, value: int) -> int:
    """The first of `count` places that holds `value` or more."""
    low = int(0)
    high = int(count)
    while low < high:
        middle = low + (high - low) // 2
        if ordered[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
