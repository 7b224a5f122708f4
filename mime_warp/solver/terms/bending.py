"""The energy of bending shells. Its Hessian is applied as a product, with no matrix."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints, starts_of
from mime_warp.backend.active_lists import ActiveList
from mime_warp.backend.memory import Array, make, records
from mime_warp.geometry.bending import Bending, bending_of
from mime_warp.kernels.adjoint.shells import bend_stencils
from mime_warp.kernels.base.algebra import f64, vec3
from mime_warp.kernels.elastic import bending
from mime_warp.model.bodies import ShellModel
from mime_warp.solver.layout.placement import Placement
from mime_warp.solver.terms.term import SolverContext, Term


class CopyBending(NamedTuple):
    """Of one copy of a shell."""

    bending: Bending
    model: ShellModel
    first_triangle: int  # among those of all copies


class ShellBending(Term):
    def __init__(self, context: SolverContext, copies: Sequence[CopyBending]) -> None:
        from scipy import sparse

        super().__init__(context)
        self.assembly.add_products()
        bendings = [each.bending for each in copies]
        memory, corners = self.launch.memory, np.concatenate([each.hinges for each in bendings])
        count, firsts = len(corners), corners[:, 0].copy()
        others, weights = _rows_of(sparse.coo_array(sparse.block_diag([each.form for each in bendings])))
        items = records(
            bending.BendingStencil,
            count,
            particles=corners,
            body=self.layout.particle_bodies()[firsts],
            rest=np.concatenate([each.angles for each in bendings]),
        )
        self._active = self.island_set.active_list_at(firsts)
        self._stencils = make(
            bending.BendingStencils,
            items=memory.constant(items, bending.BendingStencil),
            couplings=memory.parameter(
                "bending",
                records(bending.Coupling, count, others=others, weights=weights),
                bending.Coupling,
                worlds=lambda: self.layout.particle_worlds()[firsts],
            ),
            damping=memory.parameter(
                "bending damping",
                np.repeat([each.model.damping for each in copies], [len(each.hinges) for each in bendings]),
                f64,
                worlds=lambda: self.layout.particle_worlds()[firsts],
            ),
            corner_starts=memory.constant(starts_of(corners.ravel(), self.layout.particle_count), int),
            corners=memory.constant(np.argsort(corners.ravel(), kind="stable"), int),
            gradients=memory.scratch(4 * count, vec3),
            trials=memory.scratch(count, bending.AngleTrial),
            **{name: memory.scratch(count, f64) for name in ("angles", "changes", "moments")},
        )
        memory.leave_untraced(self._stencils.gradients, self._stencils.trials)

    def active_lists(self) -> Iterable[ActiveList]:
        return [self._active]

    def _by_stencil(self, kernel: Any, *arguments: Any) -> None:
        self.launch(kernel, self._active.extent, *arguments, self._stencils)

    def _by_particle(self, kernel: Any) -> None:
        given = self.particles, self.islands, self._stencils, self.assembly.sums
        self.launch(kernel, self.assembly.active_particles.extent, *given)

    def linearise(self) -> None:
        self._by_stencil(bending.linearise_stencils, self.particles, self.islands)
        self._give_forces()

    def begin_balance(self) -> None:
        self._by_stencil(bend_stencils, 0, self.particles, self.islands, self.assembly.ends)

    def balance(self) -> None:
        self._by_stencil(bend_stencils, 1, self.particles, self.islands, self.assembly.ends)
        self._give_forces()

    def _give_forces(self) -> None:
        """Once the stencils have their angles."""
        self._by_stencil(bending.find_moments, self._stencils.angles)
        self._by_particle(bending.gather_forces)

    def multiply(self, direction: Array) -> None:
        self._by_stencil(bending.find_changes, self.particles, self.islands, direction)
        self._by_stencil(bending.find_moments, self._stencils.changes)
        self._by_particle(bending.gather_products)

    def coarsen(self, aggregates: Any) -> None:
        given = self.particles, self._stencils, aggregates
        self.launch(bending.project_stencils, len(aggregates.items), *given, cost=16)

    def evaluate(self, step: Array) -> None:
        self._by_stencil(bending.try_angles, self.particles, self.islands, step)
        self._by_particle(bending.gather_slope_errors)


def bendings_of(shells: Iterable[Placement[ShellModel]]) -> list[CopyBending]:
    """Of every copy that can bend, with the solver's numbers for its particles."""
    bendings, triangle = [], 0
    for placement in shells:
        model, surface = placement.model, placement.model.surface
        patterns, pattern_of = np.unique(model.pinned, axis=0, return_inverse=True)
        own = [bending_of(surface.vertices, surface.triangles, model.poisson, each) for each in patterns]
        own = [each._replace(form=model.bending_stiffness * each.form) for each in own]
        for (_, copy), first in np.ndenumerate(placement.particles):
            if len((each := own[pattern_of[copy]]).hinges):
                bendings.append(CopyBending(each._replace(hinges=each.hinges + first), model, triangle))
            triangle += len(surface.triangles)
    return bendings


def _rows_of(form: Any) -> tuple[Ints, Floats]:
    """The columns and values of each row, diagonal first, filled up with zeros."""
    count, apart = form.shape[0], np.flatnonzero(form.row != form.col)
    apart = apart[np.argsort(form.row[apart], kind="stable")]
    rows = form.row[apart]
    places = 1 + np.arange(len(apart)) - starts_of(rows, count)[rows]
    others = np.arange(count)[:, None].repeat(bending.COUPLED, axis=1)
    weights = np.zeros((count, bending.COUPLED))
    others[rows, places], weights[rows, places] = form.col[apart], form.data[apart]
    weights[:, 0] = form.diagonal()
    return others, weights
