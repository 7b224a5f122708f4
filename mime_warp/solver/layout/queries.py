"""Divides the moving bodies' surfaces among the queries of the narrow phase."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from mime_warp.backend.memory import Memory, make
from mime_warp.geometry.bvh import subtrees
from mime_warp.kernels.base.algebra import vec2
from mime_warp.kernels.collision.search import QUERY_DEPTH, Queries
from mime_warp.kernels.types.contacts import Candidate
from mime_warp.solver.layout.placement import Placement

LEAST_QUERIES = 4  # of a body, so that threads can share it
STASH_OF_TRIANGLE, LARGEST_STASH = 4, 48  # candidates; a query that finds more runs twice
LEAST_STASH = 12


def lay_out_queries(memory: Memory, placements: Iterable[Placement[Any]]) -> Any:
    """A body that may touch itself has a query for each triangle, since no box of it is ever clear."""
    tops = cache(subtrees)  # equal shapes share a BVH
    columns = [np.zeros((3, 0), np.int64)]
    for each in placements:
        if each.model.moves and (bvh := each.hull.bvh):
            share = len(each.hull.surface.triangles) // LEAST_QUERIES
            most = 1 if each.model.self_collides else int(np.clip(share, 1, 2**QUERY_DEPTH))
            stash = np.clip(STASH_OF_TRIANGLE * most, LEAST_STASH, LARGEST_STASH)
            given = each.bodies[..., None], each.roots[..., None] + tops(bvh, most), stash
            columns.append(np.reshape(np.broadcast_arrays(*given), (3, -1)))
    bodies, bvh_nodes, stashes = np.hstack(columns)
    return make(
        Queries,
        body=memory.constant(bodies, int),
        bvh_node=memory.constant(bvh_nodes, int),
        counts=memory.scratch(len(bodies) + 1, int),
        tightness=memory.scratch(len(bodies), vec2),
        stash_starts=memory.constant(np.cumsum(np.append(0, stashes)), int),
        stash=memory.scratch(int(stashes.sum()), Candidate),
    )
