"""Shells that yield: in their plane, and apart from that in bending."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from mime_warp.arrays import Floats, Ints
from mime_warp.backend.active_lists import ActiveList
from mime_warp.backend.memory import Array, make, records
from mime_warp.geometry.bending import Bending
from mime_warp.geometry.poses import unit
from mime_warp.geometry.topology import area_vectors
from mime_warp.kernels.adjoint.plasticity import commit_triangles
from mime_warp.kernels.base.algebra import f64, mat33, vec3
from mime_warp.kernels.elastic import bending, plastic_bending, plastic_membranes
from mime_warp.model.bodies import ShellModel
from mime_warp.solver.layout.placement import Placement
from mime_warp.solver.terms.bending import CopyBending, ShellBending
from mime_warp.solver.terms.membranes import MembraneElasticity
from mime_warp.solver.terms.term import SolverContext
from mime_warp.solver.terms.yielding import StateMaker, StressCheck, commit_of

Shells = Mapping[str, Placement[ShellModel]]

RANK_ROUNDING = 1e-10  # of the greatest singular value: below it, one is only rounding


def _triangle_counts(shells: Shells) -> dict[str, int]:
    return {name: len(each.model.surface.triangles) for name, each in shells.items()}


class MembranePlasticity(MembraneElasticity):
    """It sees only the elastic stretch, so a strain limit takes a term of its own."""

    def __init__(self, context: SolverContext, shells: Shells, state: StateMaker) -> None:
        super().__init__(
            context, [replace(each, model=replace(each.model, strain_limit=None)) for each in shells.values()]
        )
        self._rest = self._triangles
        self._triangles = self.launch.memory.scratch(len(self._rest), self._rest.dtype)
        counts = _triangle_counts(shells)
        self._sets = state("plastic strains of triangles", counts, plastic_membranes.MembraneSet)
        table = self._rest.numpy()
        areas = table["volume"] * np.linalg.norm(table["gradients"].reshape(-1, 2, 2), axis=2).max(axis=1)
        forces = areas * table["material"]["moduli"]["further"][:, 0]
        self._check = StressCheck(self, int(table["element"][0]), table["particles"], forces)
        self._commit = commit_of(self)

    def begin_substep(self) -> None:
        given = self.particles, self._rest, self._sets, self._triangles
        self.launch(plastic_membranes.set_triangles, len(self._rest), *given)

    def begin_balance(self) -> None:
        self.begin_substep()

    def judge_step(self, summaries: Array) -> None:
        self._check.judge(summaries)

    def commit(self, outcome: Any) -> None:
        given, own = (self._commit, self.particles), (self._triangles, self._sets)
        if self.launch.is_tracing:
            return self.launch(commit_triangles, len(self._rest), *given, self.assembly.ends, *own)
        self.launch(plastic_membranes.commit_triangles, len(self._rest), *given, *own)


class BendingPlasticity(ShellBending):
    def __init__(
        self, context: SolverContext, copies: Sequence[CopyBending], shells: Shells, state: StateMaker
    ) -> None:
        # The plates have the damping, since a viscous moment must not count toward the yield.
        super().__init__(context, [each._replace(model=replace(each.model, damping=0.0)) for each in copies])
        memory, stencils = self.launch.memory, self._stencils.items.numpy()
        plates, firsts = _joined(copies), stencils["particles"][:, 0].copy()
        plates["body"] = stencils["body"][plates["stencils"].max(axis=1)]
        corners = firsts[plates["stencils"].max(axis=1)]
        self._stencils.couplings = memory.scratch(len(stencils), bending.Coupling)
        self._active_plates = self.island_set.active_list_at(corners)
        worlds = self.layout.particle_worlds
        self._plates = make(
            plastic_bending.Plates,
            items=memory.parameter("plates", plates, plastic_bending.Plate, worlds=lambda: worlds()[corners]),
            sets=state("plastic angles", _triangle_counts(shells), plastic_bending.BendingSet),
            sides=memory.constant(_sides_by_stencil(plates["stencils"].ravel()), wp.vec2i),
            starts=memory.scratch(len(stencils), f64),
            moments=memory.scratch(len(plates), vec3),
            tangents=memory.scratch(len(plates), mat33),
            slope_errors=memory.scratch(len(plates), f64),
        )
        self._commit = commit_of(self)

    def active_lists(self) -> list[ActiveList]:
        return [*super().active_lists(), self._active_plates]

    def _by_plate(self, kernel: Any) -> None:
        given = self.particles, self.islands, self._stencils, self._plates
        self.launch(kernel, self._active_plates.extent, *given, cost=2)

    def begin_substep(self) -> None:
        given = self.particles, self._stencils, self._plates
        self.launch(plastic_bending.measure_starts, len(self._plates.starts), *given)

    def begin_balance(self) -> None:
        self.begin_substep()

    def _give_forces(self) -> None:
        self._by_plate(plastic_bending.linearise_plates)
        self._by_stencil(plastic_bending.gather_couplings, self.islands, self._plates)
        self._by_particle(bending.gather_forces)

    def evaluate(self, step: Array) -> None:
        self._by_stencil(bending.try_angles, self.particles, self.islands, step)
        self._by_plate(plastic_bending.evaluate_plates)
        given = self.particles, self.islands, self._stencils, self._plates, self.assembly.sums
        self.launch(plastic_bending.gather_plate_errors, self.assembly.active_particles.extent, *given)

    def commit(self, outcome: Any) -> None:
        given = self._commit, self.particles, self._stencils, self._plates
        self.launch(plastic_bending.commit_plates, len(self._plates.items), *given, cost=2)


def _plates_of(model: ShellModel, bent: Bending) -> NDArray[Any]:
    """Of one copy: the triangles that have a neighbour.

    A triangle's curvature is a sum of three, each across one of its sides. Its energy and its von Mises
    stress are quadratic forms in those, and the coordinates of `return_map` make both diagonal.
    """
    assert model.plasticity
    rows, poisson = np.flatnonzero(bent.sides.max(axis=1) >= 0), model.poisson
    vertices, triangles = model.surface.vertices, model.surface.triangles[rows]
    tangents = unit(vertices[np.roll(triangles, -1, axis=1)] - vertices[triangles])
    squares = (tangents @ tangents.mT) ** 2
    whitening = np.linalg.inv(np.linalg.cholesky((1.0 - poisson) * squares + poisson))
    von_mises = 1.5 * ((1.0 - poisson) ** 2 * squares + 2.0 * poisson) - 0.5 * (1.0 + poisson) ** 2
    gauges, axes = _within(whitening @ bent.moments[rows], whitening @ von_mises @ whitening.mT)
    areas = np.linalg.norm(area_vectors(vertices, triangles), axis=1)
    modulus = 2.0 * model.lame[0] + model.lame[1]
    scales = 0.5 * model.thickness * np.sqrt(modulus / areas)
    straining = scales[:, None, None] * (axes.mT @ whitening @ bent.moments[rows])
    return records(
        plastic_bending.Plate,
        len(rows),
        stencils=bent.sides[rows],
        row=rows,
        straining=straining,
        folding=np.linalg.pinv(straining, rtol=RANK_ROUNDING),
        gauges=modulus * gauges,
        # A `bending_stiffness` of its own scales the moments, and leaves the curvature at which it yields.
        volume=areas * 12.0 * model.bending_stiffness / (modulus * model.thickness**2),
        damping=model.damping,
        **model.plasticity._asdict(),
    )


def _within(spans: Floats, forms: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and axes of quadratic `forms` (k, 3, 3), restricted to the columns of `spans`.

    A free side bears no moment, and so takes a dimension from the strains that its triangle can have.
    """
    projectors = spans @ np.linalg.pinv(spans, rtol=RANK_ROUNDING)
    values, axes = np.linalg.eigh(projectors @ forms @ projectors)
    return np.maximum(values, 0.0), axes


def _joined(copies: Sequence[CopyBending]) -> NDArray[Any]:
    tables, known, first = [], {}, 0
    for each in copies:
        if (key := id(each.bending.moments)) not in known:  # copies with the same pins share it
            known[key] = _plates_of(each.model, each.bending)
        tables.append(table := known[key].copy())
        table["stencils"] += np.where(table["stencils"] >= 0, first, 0).astype(np.int32)
        table["row"] += each.first_triangle
        first += len(each.bending.hinges)
    return np.concatenate(tables, dtype=tables[0].dtype)


def _sides_by_stencil(stencils: Ints) -> Ints:
    """As `Plates.sides`, from the stencil at each side."""
    sides = np.flatnonzero(stencils >= 0)
    sides = sides[np.argsort(stencils[sides], kind="stable")]
    table = np.full((stencils.max() + 1, 2), -1)
    table[stencils[sides], np.append(0, np.diff(stencils[sides]) == 0)] = sides
    return table
