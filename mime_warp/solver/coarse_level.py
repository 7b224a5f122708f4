"""Groups the vertices of soft bodies and shells into aggregates, and preconditions by their rigid motions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.backend.memory import make, records
from mime_warp.geometry.bvh import build_bvh, subtrees
from mime_warp.kernels.base.algebra import f64, mat66, vec3, vec6
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.linear import coarse_matrix, coarse_solve
from mime_warp.kernels.types.aggregates import Aggregate, Aggregates
from mime_warp.kernels.types.particles import POINT_MASS
from mime_warp.model.bodies import ElasticModel, SoftModel
from mime_warp.model.rods import RodModel
from mime_warp.solver.layout.layout import SolverLayout
from mime_warp.solver.terms.solids import stiffness_over_tets
from mime_warp.solver.terms.term import SolverContext, Term

# The vertices that an aggregate may have. The CPU gives it more, so that a body fits in one subdomain.
LEAST_SIZE = 32
# In aggregates. One thread solves a subdomain, which a GPU's threads are too slow for unless it is small.
SUBDOMAIN, GPU_SUBDOMAIN = 256, 4
COST = 32  # see `Launcher`


class CoarseLevel:
    def __init__(self, context: SolverContext, terms: Sequence[Term], workspace: Any) -> None:
        self._launch, _, self._layout, island_set, self._assembly = context
        self._islands, self._terms, self._workspace = island_set.islands, terms, workspace
        memory, layout = self._launch.memory, self._layout
        of = _aggregate_numbers(layout, may_grow=not self._launch.is_for_gpu)
        self._count = count = int(of.max()) + 1
        members = np.argsort(of, kind="stable")[np.count_nonzero(of < 0) :]
        starts = np.searchsorted(of[members], np.arange(count + 1))
        most = GPU_SUBDOMAIN if self._launch.is_for_gpu else SUBDOMAIN
        rank = np.arange(count) % max(count // layout.worlds, 1) % most
        firsts = np.flatnonzero(rank == 0)
        spans = np.column_stack([firsts, np.append(firsts, count)[1:]])
        sizes = np.diff(spans).ravel()
        items = records(Aggregate, count, body=layout.particle_bodies()[members[starts[:-1]]])
        items["members"] = _spans(np.column_stack([starts[:-1], starts[1:]]))
        items["subdomain"] = _spans(spans).repeat(sizes)
        items["row"] = np.cumsum(rank + 1) - rank - 1
        items["links"] = np.cumsum(sizes.repeat(sizes)) - sizes.repeat(sizes)
        entries = int((rank + 1).sum())
        weights = np.ones(layout.body_count)
        for each in layout.placements.values():
            weights[each.bodies] = (
                stiffness_over_tets(each.model) if isinstance(each.model, SoftModel) else 1.0
            )
        self.any_used = memory.scratch(1, int)
        self._aggregates: Any = make(
            Aggregates,
            items=memory.constant(items, Aggregate),
            subdomains=memory.constant(_spans(spans), Span),
            members=memory.constant(members, int),
            weights=memory.parameter("weights of elements", weights, f64, affects_contact=False),
            of=memory.constant(of, int),
            arms=memory.scratch(len(of), vec3),
            **{name: memory.scratch(count, int) for name in ("is_used", "order", "degrees")},
            **{name: memory.scratch(count, vec6) for name in ("residual", "solution")},
            panel=memory.scratch(count, mat66),
            blocks=memory.scratch(entries, mat66),
            is_filled=memory.scratch(entries, int),
            linked=memory.scratch(int(sizes @ sizes), int),
        )

    def prepare(self) -> None:
        """Once the system is assembled."""
        self._launch.clear(self.any_used)
        given = self._layout.bodies, self._layout.particles, self._islands, self._aggregates
        self._launch(coarse_matrix.choose_aggregates, self._count, *given, self.any_used)
        self._launch.when(self.any_used, self._factorise)

    def _factorise(self) -> None:
        own, assembly = self._aggregates, self._assembly
        given = self._layout.particles, assembly.hessian, self._workspace, assembly.system, own
        self._launch(coarse_matrix.place_members, len(own.members), self._layout.particles, own)
        self._launch(coarse_matrix.project_rows, self._count, *given, cost=COST, uneven=True)
        for term in self._terms:
            term.coarsen(own)
        self._launch(coarse_solve.factorise, len(own.subdomains), own, cost=4 * COST, uneven=True)
        self.correct(is_first=1)

    def correct(self, is_first: int = 0) -> None:
        """In conjugate gradients, once block Jacobi has preconditioned the residual."""
        launch, own, islands, system = self._launch, self._aggregates, self._islands, self._assembly.system
        launch(coarse_solve.restrict, self._count, is_first, islands, system, own, cost=COST)
        launch(coarse_solve.substitute, len(own.subdomains), is_first, islands, own, cost=4 * COST)
        launch(
            coarse_solve.prolong, self._count, is_first, self._layout.bodies, islands, own, system, cost=COST
        )


def _spans(pairs: Ints) -> Any:
    return records(Span, len(pairs), first=pairs[:, 0], end=pairs[:, 1])


def _grouped(points: Floats, may_grow: bool) -> Ints:
    """The aggregate of each point: the subtrees of a BVH."""
    bvh = build_bvh(points, points)
    tops = subtrees(bvh, max(LEAST_SIZE, may_grow * 2 * len(points) // SUBDOMAIN))
    leaves = np.flatnonzero(bvh.items >= 0)
    numbers = np.empty(len(points), np.int64)
    numbers[bvh.items[leaves]] = np.searchsorted(tops, leaves, side="right") - 1
    return numbers


def _aggregate_numbers(layout: SolverLayout, may_grow: bool) -> Ints:
    """By particle, or -1. They are numbered world by world. A rod has a direct solve instead."""
    of, total = np.full(layout.particle_count, -1), 0
    is_free = layout.particles.role.numpy() == POINT_MASS
    for each in layout.placements.values():
        if isinstance(each.model, ElasticModel) and not isinstance(each.model, RodModel):
            numbers = _grouped(each.model.surface.vertices, may_grow)
            copies = total + (numbers.max() + 1) * np.arange(len(each.model.poses))
            of[each.particles[..., None] + np.arange(len(numbers))] = copies[:, None] + numbers
            total = copies[-1] + numbers.max() + 1
    is_free &= of >= 0
    of[is_free] = np.unique((of + total * layout.particle_worlds())[is_free], return_inverse=True)[1]
    return np.where(is_free, of, -1)
