"""Soft bodies that yield. Each tet and each patch has a history of its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mime_warp.backend.memory import Array
from mime_warp.kernels.adjoint.plasticity import commit_solids
from mime_warp.kernels.base.algebra import vec3
from mime_warp.kernels.elastic import plastic_solids
from mime_warp.model.bodies import SoftModel
from mime_warp.model.materials import PLASTIC
from mime_warp.solver.layout.placement import Placement
from mime_warp.solver.terms.solids import SolidElasticity
from mime_warp.solver.terms.term import SolverContext
from mime_warp.solver.terms.yielding import StateMaker, StressCheck, commit_of


class SolidPlasticity(SolidElasticity):
    def __init__(
        self, context: SolverContext, bodies: Mapping[str, Placement[SoftModel]], state: StateMaker
    ) -> None:
        super().__init__(context, PLASTIC, list(bodies.values()))
        memory, tets, patches = self.launch.memory, self._tets, self._patches
        self._rest_tets, self._rest_patches = tets.items, (patches.items, patches.members)
        tets.items, patches.items, patches.members = (
            memory.scratch(len(each), each.dtype) for each in (self._rest_tets, *self._rest_patches)
        )
        patches.mirrored_gradients = memory.scratch(len(patches.members), vec3)
        tet_counts = {name: len(each.model.tets) for name, each in bodies.items()}
        vertex_counts = {name: each.particle_count for name, each in bodies.items()}
        self._tet_sets = state("plastic strains of tets", tet_counts, plastic_solids.SolidSet)
        self._patch_sets = state("plastic strains of patches", vertex_counts, plastic_solids.SolidSet)
        vertices = [each.stencils(np.arange(each.particle_count)[:, None]) for each in bodies.values()]
        rows = np.zeros(self.layout.particle_count, np.int64)
        rows[np.concatenate(vertices).ravel()] = np.arange(len(self._patch_sets))
        self._patch_rows = memory.constant(rows[self._rest_patches[0].numpy()["particle"]], int)
        table = self._rest_tets.numpy()
        areas = table["volume"] * np.linalg.norm(table["gradients"], axis=2).max(axis=1)
        forces = areas * table["material"]["moduli"]["further"][:, 0]
        self._check = StressCheck(self, tets.first_element, table["particles"], forces)
        self._commit = commit_of(self)

    def begin_substep(self) -> None:
        tets, patches = self._tets.items, self._patches
        self.launch(plastic_solids.set_tets, len(tets), self.particles, self._rest_tets, self._tet_sets, tets)
        given = self.particles, *self._rest_patches, self._patch_rows, self._patch_sets, patches
        self.launch(plastic_solids.set_patches, len(patches.items), *given)

    def begin_balance(self) -> None:
        self.begin_substep()
        super().begin_balance()

    def linearise(self) -> None:
        self.launch.clear(self._tets.linearised)  # a tet's Hessian jumps as it yields, so none is kept
        super().linearise()

    def judge_step(self, summaries: Array) -> None:
        self._check.judge(summaries)

    def commit(self, outcome: Any) -> None:
        given, tets, patches = (self._commit, self.particles), self._tets.items, self._patches
        if self.launch.is_tracing:
            sets = self._patch_rows, self._tet_sets, self._patch_sets
            count = len(tets) + len(patches.items)
            return self.launch(commit_solids, count, *given, tets, patches, self._solids, *sets)
        self.launch(plastic_solids.commit_tets, len(tets), *given, tets, self._tet_sets)
        own = patches, self._patch_rows, self._patch_sets
        self.launch(plastic_solids.commit_patches, len(patches.items), *given, *own)
