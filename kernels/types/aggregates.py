"""The coarse level of the preconditioner: aggregates of vertices, each of which moves as if it were rigid."""

import warp as wp

from mime_warp.kernels.base.algebra import f64, mat66, vec3, vec6
from mime_warp.kernels.base.spans import Span


@wp.struct
class Aggregate:
    body: int
    members: Span
    subdomain: Span  # the aggregates that it is solved together with
    row: int  # where its row of their matrix begins; see `entry_of`
    links: int  # where its list in `Aggregates.linked` begins


@wp.struct
class Aggregates:
    items: wp.array[Aggregate]
    subdomains: wp.array[Span]
    members: wp.array[int]  # particles
    weights: wp.array[f64]  # by body: how many times its elements count, to stand in for its patches too
    # By particle
    of: wp.array[int]  # its aggregate, or -1
    arms: wp.array[vec3]  # m: from that aggregate's first member, at the trial velocities
    # By aggregate
    is_used: wp.array[int]  # 1 if it takes part in the solve at hand
    order: wp.array[int]  # of elimination, within each subdomain
    degrees: wp.array[int]  # how many later ones it is linked to
    residual: wp.array[vec6]
    solution: wp.array[vec6]
    panel: wp.array[mat66]  # scratch for the pivot's column
    # By entry of the lower triangle: the matrix, and then its factors
    blocks: wp.array[mat66]
    is_filled: wp.array[int]  # where it is 0, the block counts as zero
    linked: wp.array[int]


@wp.func
def entry_of(aggregates: Aggregates, first: int, second: int) -> int:
    """Of two aggregates of one subdomain, in either order."""
    row = wp.max(first, second)
    return aggregates.items[row].row + wp.min(first, second) - aggregates.items[row].subdomain.first


@wp.func
def is_stored(aggregates: Aggregates, row: int, column: int) -> bool:
    """Whether that `row` has an entry for an aggregate `column`, which may be -1."""
    if column > row or column < aggregates.items[row].subdomain.first:
        return False
    return aggregates.is_used[column] == 1


@wp.func
def add_block(aggregates: Aggregates, entry: int, block: mat66) -> None:
    if aggregates.is_filled[entry] == 1:
        aggregates.blocks[entry] = aggregates.blocks[entry] + block
    else:
        aggregates.blocks[entry] = block
        aggregates.is_filled[entry] = 1
