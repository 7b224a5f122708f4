"""Solves for the aggregates' rigid motions exactly, and adds them to what block Jacobi has given.

That is two-level additive Schwarz. Block Jacobi alone needs an iteration for each vertex that a force has to
cross. Each subdomain is factorised as L D L^T by blocks, in the order of least degree, since contacts change
its pattern.
"""

import warp as wp

from mime_warp.kernels.base.algebra import angular, joined, linear, mat66, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.spatial import inverse_of
from mime_warp.kernels.base.thresholds import LEAST_COARSE_PIVOT
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.aggregates import Aggregates, add_block, entry_of
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.linear_system import LinearSystem
from mime_warp.kernels.types.particles import Body

wp.set_module_options(OPTIONS)

WAITING = wp.constant(2)  # in `is_used`: it is yet to be eliminated


@wp.func
def times(first: mat66, second: mat66) -> mat66:
    """Row by row, which a CPU does in vector registers."""
    result = mat66()
    for k in range(6):
        row = vec6()
        for j in range(6):
            row += first[k, j] * second[j]
        result[k] = row
    return result


@wp.func
def count_links(aggregates: Aggregates, span: Span) -> None:
    for row in range(span.first, span.end):
        aggregates.degrees[row] = 0
        if aggregates.is_used[row] == 0:
            continue
        aggregates.is_used[row] = WAITING
        aggregates.residual[row] = LEAST_COARSE_PIVOT * wp.get_diag(
            aggregates.blocks[entry_of(aggregates, row, row)]
        )
        for column in range(span.first, row):
            filled = aggregates.is_filled[aggregates.items[row].row + column - span.first]
            aggregates.degrees[row] = aggregates.degrees[row] + filled
            aggregates.degrees[column] = aggregates.degrees[column] + filled


@wp.func
def next_pivot(aggregates: Aggregates, span: Span) -> int:
    best = int(-1)
    least = int(span.end)
    for index in range(span.first, span.end):
        if aggregates.is_used[index] == WAITING and aggregates.degrees[index] < least:
            best = index
            least = aggregates.degrees[index]
    return best


@wp.func
def eliminate(aggregates: Aggregates, span: Span, pivot: int) -> None:
    """Its entries become D^-1, and D^-1 times its row."""
    aggregates.is_used[pivot] = 1
    diagonal = entry_of(aggregates, pivot, pivot)
    inverse = inverse_of(aggregates.blocks[diagonal], aggregates.residual[pivot])
    aggregates.blocks[diagonal] = inverse
    links = aggregates.items[pivot].links
    count = int(0)
    for row in range(span.first, span.end):
        entry = entry_of(aggregates, row, pivot)
        if aggregates.is_used[row] != WAITING or aggregates.is_filled[entry] == 0:
            continue
        block = aggregates.blocks[entry]
        if row < pivot:
            block = wp.transpose(block)
        aggregates.panel[span.first + count] = times(inverse, wp.transpose(block))
        aggregates.blocks[entry] = aggregates.panel[span.first + count]
        aggregates.linked[links + count] = row
        aggregates.degrees[row] = aggregates.degrees[row] - 1
        count += 1
        for earlier in range(count):
            column = aggregates.linked[links + earlier]
            entry = entry_of(aggregates, row, column)
            if aggregates.is_filled[entry] == 0:
                aggregates.degrees[row] = aggregates.degrees[row] + 1
                aggregates.degrees[column] = aggregates.degrees[column] + 1
            add_block(aggregates, entry, -times(block, aggregates.panel[span.first + earlier]))


@wp.kernel
def factorise(launch: LaunchRange, aggregates: Aggregates) -> None:
    """`order` ends with -1 if some aggregates are not used. Meanwhile `residual` holds the least pivots."""
    for index in grid_stride(launch, wp.tid()):
        span = aggregates.subdomains[index]
        count_links(aggregates, span)
        pivot = int(0)
        for place in range(span.first, span.end):
            if pivot >= 0:
                pivot = next_pivot(aggregates, span)
            aggregates.order[place] = pivot
            if pivot >= 0:
                eliminate(aggregates, span, pivot)


@wp.func
def takes_part(aggregates: Aggregates, islands: Islands, index: int, is_first: int) -> bool:
    if index < 0:
        return False
    is_solving = islands.states[islands.label[aggregates.items[index].body]].solving == 1
    return aggregates.is_used[index] == 1 and (is_solving or is_first == 1)


@wp.kernel
def restrict(
    launch: LaunchRange, is_first: int, islands: Islands, system: LinearSystem, aggregates: Aggregates
) -> None:
    """Sum each aggregate's residual forces to a wrench. It `is_first` before the solve has begun."""
    for index in grid_stride(launch, wp.tid()):
        if takes_part(aggregates, islands, index, is_first):
            wrench = vec6()
            for place in range(aggregates.items[index].members.first, aggregates.items[index].members.end):
                particle = aggregates.members[place]
                force = linear(system.residual[particle])
                wrench += joined(force, wp.cross(aggregates.arms[particle], force))
            aggregates.residual[index] = wrench
            aggregates.solution[index] = wrench


@wp.kernel
def substitute(launch: LaunchRange, is_first: int, islands: Islands, aggregates: Aggregates) -> None:
    for index in grid_stride(launch, wp.tid()):
        span = aggregates.subdomains[index]
        for place in range(span.first, span.end):
            pivot = aggregates.order[place]
            if takes_part(aggregates, islands, pivot, is_first):
                wrench = aggregates.solution[pivot]
                for link in range(aggregates.degrees[pivot]):
                    other = aggregates.linked[aggregates.items[pivot].links + link]
                    passed = wrench * aggregates.blocks[entry_of(aggregates, other, pivot)]
                    aggregates.solution[other] = aggregates.solution[other] - passed
        for place in range(span.end - 1, span.first - 1, -1):
            pivot = aggregates.order[place]
            if takes_part(aggregates, islands, pivot, is_first):
                twist = aggregates.solution[pivot] * aggregates.blocks[entry_of(aggregates, pivot, pivot)]
                for link in range(aggregates.degrees[pivot]):
                    other = aggregates.linked[aggregates.items[pivot].links + link]
                    twist -= (
                        aggregates.blocks[entry_of(aggregates, other, pivot)] * aggregates.solution[other]
                    )
                aggregates.solution[pivot] = twist


@wp.kernel
def prolong(
    launch: LaunchRange,
    is_first: int,
    bodies: wp.array[Body],
    islands: Islands,
    aggregates: Aggregates,
    system: LinearSystem,
) -> None:
    """Add each aggregate's twist to its members' preconditioned residuals, and its part of r.z."""
    for index in grid_stride(launch, wp.tid()):
        if not takes_part(aggregates, islands, index, is_first):
            continue
        own = aggregates.items[index]
        twist = aggregates.solution[index]
        for member in range(own.members.first, own.members.end):
            particle = aggregates.members[member]
            velocity = linear(twist) + wp.cross(angular(twist), aggregates.arms[particle])
            system.preconditioned[particle] = system.preconditioned[particle] + joined(velocity, vec3())
            if is_first == 1:
                system.direction[particle] = system.preconditioned[particle]
        place = (
            islands.places[own.body] + aggregates.members[own.members.first] - bodies[own.body].first_particle
        )
        system.norms[place].rz = system.norms[place].rz + wp.dot(twist, aggregates.residual[index])
