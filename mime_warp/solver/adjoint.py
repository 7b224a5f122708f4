"""The adjoint of the coupled solve, by the implicit function theorem. See docs/architecture.md#gradients."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import warp as wp

from mime_warp.arrays import starts_of
from mime_warp.backend.addresses import addresses_of
from mime_warp.backend.memory import Role, make
from mime_warp.backend.trace import Mark, Numbers, TracingLauncher
from mime_warp.kernels.adjoint import ends, krylov, particles
from mime_warp.kernels.adjoint.trace import TRIAL, seed
from mime_warp.kernels.base.algebra import f64, vec6
from mime_warp.kernels.types.particles import ORIENTED, POINT_MASS
from mime_warp.kernels.types.summaries import RESIDUAL_NORMS
from mime_warp.solver.closer_solve import CloserSolve
from mime_warp.solver.contact_adjoint import ContactAdjoint
from mime_warp.solver.outer_loop import OuterLoop
from mime_warp.solver.terms.term import Unknowns


class SolveAdjoint:
    def __init__(self, launch: TracingLauncher, solver: OuterLoop, traces_wrenches: bool) -> None:
        self._launch, self._solver, self._terms = launch, solver, solver.terms
        _, self._clock, self._layout, self._island_set, self._assembly = solver.context
        self._islands, zeros = self._island_set.islands, partial(launch.memory.zeros, Role.GRADIENT)
        self.contacts = ContactAdjoint(launch, solver.context, solver.contacts, traces_wrenches)
        self.closer = CloserSolve(solver.context, solver.contacts)
        parts = [self._free_unknowns(), *(each for term in self._terms for each in term.unknowns())]
        columns = [np.concatenate([np.ravel(each) for each in column]) for column in zip(*parts, strict=True)]
        order = np.argsort(Unknowns(*columns).particles, kind="stable")
        unknowns, count = Unknowns(*(each[order] for each in columns)), len(order)
        self._velocities = Numbers(launch, unknowns.velocities)
        upload = partial(launch.memory.upload, Role.GRADIENT)
        self._krylov: Any = make(
            krylov.Krylov,
            **{
                name: upload(getattr(unknowns, name), wp.int64)
                for name in ("residuals", "solutions", "inertias")
            },
            inputs=self._velocities.inputs,
            outputs=self._velocities.outputs,
            **{name: zeros(count, f64) for name in ("weights", "residual", "multipliers")},
            **{name: zeros((count, krylov.DIRECTIONS), f64) for name in ("directions", "products")},
            starts=upload(starts_of(unknowns.particles, self._layout.particle_count), int),
            dots=zeros(self._layout.particle_count, krylov.Dots),
            progress=zeros(self._layout.body_count, krylov.Progress),
            iteration=zeros(1, int),
            going=zeros(1, int),
            failures=zeros(self._layout.worlds, int),
        )
        self.failures = self._krylov.failures
        self.any_asleep, self.iterations = zeros(1, int), zeros(1, int)
        self._any_stiff, self._is_stiff = zeros(1, int), zeros(self._layout.body_count, int)
        self._polished = zeros(self._layout.particle_count, vec6)

    def _free_unknowns(self) -> Unknowns:
        own, system = self._layout.particles, self._assembly.system
        roles = own.role.numpy()[:, None]
        is_free = (roles == ORIENTED) | ((roles == POINT_MASS) & (np.arange(6) < 3))
        inertias = np.hstack([addresses_of(own.mass).repeat(3, axis=1), addresses_of(own.inertia)[:, ::4]])
        vectors = map(addresses_of, (own.safe, system.residual, system.solution))
        return Unknowns(is_free.nonzero()[0], *(each[is_free] for each in (*vectors, inertias)))

    def find_sleepers(self) -> None:
        self._launch.clear(self.any_asleep)
        given = self._clock, self._layout.bodies, self._islands, self.any_asleep
        self._launch(particles.find_sleepers, self._layout.body_count, *given)

    def polish(self, load: Callable[[], None]) -> None:
        """Before tracing: see `kernels/adjoint/ends.py`. `load` puts the memory back as the solve left it."""
        launch, layout = self._launch, self._layout

        def solve_closely() -> None:
            self.reopen()
            launch(ends.begin_polish, layout.body_count, self._is_stiff, layout.bodies, self._islands)
            self._solver.newton.solve()
            launch.copy(layout.particles.trial, self._polished)
            load()

        if self._assembly.has_elements:
            launch.copy(layout.particles.safe, self._polished)
            launch.clear(self._any_stiff)
            launch.clear(self._is_stiff)
            given = layout.bodies, layout.particles, self._islands, self._is_stiff, self._any_stiff
            launch(ends.find_stiff, layout.particle_count, *given)
            launch.when(self._any_stiff, solve_closely)

    def reopen(self) -> None:
        """Once the solver's memory is as the solve left it: let all its kernels take every island again."""
        layout = self._layout
        given = self._clock, layout.bodies, layout.particles, self._islands, self._assembly.system
        self._launch(particles.reopen, layout.particle_count, *given)
        self._solver.contacts.find_jacobians(of_all=1)
        self._solver.newton.renew_lists()
        for term in self._terms:
            term.reopen()

    def balance(self) -> None:
        """While tracing, in place of the solve: take its solution as given, and find the forces there."""
        launch, layout, assembly = self._launch, self._layout, self._assembly
        for term in self._terms:
            term.prepare(lambda _: None)
            term.begin_balance()
        launch(particles.note_approaches, layout.particle_count, layout.particles)
        launch.mark(Mark.UNKNOWNS)
        self._velocities.make_inputs()
        for term in self._terms:
            term.follow()
        self.contacts.balance()
        if assembly.has_elements:
            launch(ends.find_ends, layout.particle_count, layout.particles, self._polished, assembly.ends)
        for term in self._terms:
            term.balance()
        assembly.gather_elements()
        given = layout.particles, assembly.sums, self._solver.contacts.workspace, assembly.system
        launch(particles.sum_forces, layout.particle_count, *given)
        for term in self._terms:
            term.reduce_balance()
        self._velocities.note_outputs(self._krylov.residuals)
        launch.mark(Mark.BALANCE)

    def conclude(self) -> None:
        """While tracing: what the solver does with its solution."""
        self.contacts.sum_wrenches()
        self._solver.find_rebounds()
        self.contacts.hand_on()
        self._solver.keep_history()

    def solve(self) -> None:
        """Give the forces their adjoints, once the trace is swept to the unknowns and `reopen` has run."""
        launch, own = self._launch, self._krylov
        launch.clear(own.going)
        self._over_places(krylov.take_right_side, launch.words)
        self._total(krylov.begin)
        launch.when(own.going, self._assemble)
        launch.repeat(own.going, self._iterate)
        launch.by_one(seed, len(own.outputs), launch.words, own.outputs, own.multipliers)

    def _assemble(self) -> None:
        self._solver.newton.linearise(self.contacts.take_matrices)
        self._solver.newton.prepare_linear()

    def _over_places(self, kernel: Any, *arguments: Any) -> None:
        self._launch(kernel, self._layout.particle_count, *arguments, self._islands, self._krylov)

    def _total(self, kernel: Any) -> None:
        self._island_set.fold(krylov.DOTS, self._krylov.dots)
        self._launch(kernel, self._layout.body_count, self._islands, self._krylov)

    def _begin_inner(self, any_solving: Any) -> None:
        system = self._assembly.system
        self._island_set.fold(RESIDUAL_NORMS, system.norms, only_iterating=True)
        self._launch(krylov.begin_inner, self._layout.body_count, system, self._islands, any_solving)

    def _iterate(self) -> None:
        launch, layout = self._launch, self._layout
        self._over_places(krylov.feed)
        self._solver.newton.solve_anew(self._begin_inner)
        launch.by_one(krylov.seed_direction, layout.particle_count, launch.words, self._islands, self._krylov)
        launch.sweep(Mark.BALANCE, Mark.UNKNOWNS, TRIAL)
        self._over_places(krylov.take_product, launch.words)
        self._total(krylov.total_overlaps)
        self._over_places(krylov.orthogonalise)
        self._total(krylov.choose_length)
        self._over_places(krylov.take_step)
        launch(krylov.judge, layout.body_count, layout.bodies_per_world, self._krylov)
        launch(krylov.count, 1, self._krylov, self.iterations)
