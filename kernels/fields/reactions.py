"""Which of the moments that feel a source push back on its mount."""

import warp as wp

from mime_warp.kernels.base.algebra import angular, joined, linear, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.reductions import Runs
from mime_warp.kernels.base.spans import Span, span_of
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.summaries import WRENCH_SUM

wp.set_module_options(OPTIONS)


@wp.struct
class Job:
    """One thread's share of the reaction on a source."""

    row: int
    first: int  # of the members
    end: int


@wp.struct
class Reactions:
    jobs: wp.array[Job]
    pivots: wp.array[vec3]  # for each source, m: its mount's centre of mass, or its frame's origin
    copies: wp.array[int]  # for each source, its body's
    # For each member, which is a moment that feels some of the sources:
    positions: wp.array[vec3]
    moments: wp.array[vec3]
    rows: wp.array[wp.vec2i]
    own: wp.array[int]
    # Where two bodies each feel the other, each has its force already. For each member, a span of `exempt`:
    exemptions: wp.array[Span]
    exempt: wp.array[Span]  # spans of copies of the source's body


@wp.func
def pushes_back(reactions: wp.ref[Reactions], member: int, row: int) -> bool:
    for place in range(reactions.exemptions[member].first, reactions.exemptions[member].end):
        exempt = reactions.exempt[place]
        if exempt.first <= reactions.copies[row] and reactions.copies[row] < exempt.end:
            return False
    sources = span_of(reactions.rows[member])
    return sources.first <= row and row < sources.end and row != reactions.own[member]


@wp.func
def moved(wrench: vec6, arm: vec3) -> vec6:
    """The same wrench about another point. `arm` leads from that to the present one."""
    return joined(linear(wrench), angular(wrench) + wp.cross(arm, linear(wrench)))


@wp.kernel
def total_jobs(
    launch: LaunchRange, jobs: wp.array[Job], sources: Runs, parts: wp.array[vec6], wrenches: wp.array[vec6]
) -> None:
    for index in grid_stride(launch, wp.tid()):
        span = sources.spans[index]
        wrenches[jobs[span.first].row] = WRENCH_SUM.total(parts, span)
