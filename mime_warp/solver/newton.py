"""Minimises the objective by an inexact, projected Newton's method. It knows its terms only as `Term`s."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from mime_warp.backend.launcher import Used
from mime_warp.backend.memory import Array
from mime_warp.kernels.base.thresholds import LARGE_ISLAND
from mime_warp.kernels.linear import conjugate_gradients as cg
from mime_warp.kernels.step import control, line_search, local_solve, newton
from mime_warp.kernels.types.counters import NEWTON_ITERATIONS
from mime_warp.kernels.types.summaries import MODEL_ERRORS, RESIDUAL_NORMS, STEP_SUMMARIES, SUM
from mime_warp.solver.coarse_level import CoarseLevel
from mime_warp.solver.terms.term import ReducedCoordinates, SolverContext, Term


class Newton:
    allows_local = True  # iterations on only the unconverged bodies of a large island

    def __init__(
        self, context: SolverContext, terms: Sequence[Term], workspace: Any, counters: Array
    ) -> None:
        self._launch, self._clock, self._layout, self._island_set, self._assembly = context
        self._terms, self._workspace, self._counters = terms, workspace, counters
        self._reduced = [each for each in terms if isinstance(each, ReducedCoordinates)]
        self._islands, self._system = self._island_set.islands, self._assembly.system
        self._may_be_local = self.allows_local and self._layout.bodies_per_world >= LARGE_ISLAND
        self._coarse = CoarseLevel(context, terms, workspace) if self._layout.has_deformable else None
        self._summaries = self._island_set.by_place(STEP_SUMMARIES)
        self._model_errors = self._island_set.by_place(MODEL_ERRORS)
        flags = (self._launch.memory.scratch(1, int) for _ in range(4))
        self._any_iterating, self._any_solving, self._any_searching, self._lists_are_stale = flags

    def solve(self) -> None:
        """An island whose trial velocities are safe, and need no change, is no longer active after this."""
        self.begin()
        self._launch.repeat(self._any_iterating, self._iterate)

    def begin(self) -> None:
        self._launch.clear(self._any_iterating)
        flags = self._any_iterating, self._lists_are_stale
        self._launch(newton.begin_iterating, self._layout.body_count, self._islands, *flags)
        for term in self._terms:
            term.begin_solve()

    def _iterate(self) -> None:
        launch = self._launch
        launch.stage("forces and matrices")
        if isinstance(self._island_set.active_islands.extent, Used):
            launch.when(self._lists_are_stale, self.renew_lists)
        self.linearise()
        launch.stage("linear solves")
        self._solve_linear()
        launch.stage("line searches")
        self._judge_step()
        launch.repeat(self._any_searching, self._line_search_trial)
        self._take_step()
        launch(control.count, 1, NEWTON_ITERATIONS, self._counters)

    def renew_lists(self) -> None:
        island_set = self._island_set
        self._launch.clear(self._lists_are_stale)
        self._launch(newton.clear_step_lengths, island_set.active_islands.extent, self._islands)
        of_terms = (each for term in self._terms for each in term.active_lists())
        for each in (
            island_set.active_islands,
            island_set.active_places,
            *self._assembly.active_lists,
            *of_terms,
        ):
            each.renew()

    def _over_places(self, kernel: Any, *arguments: Any) -> None:
        self._launch(kernel, self._island_set.active_places.extent, *arguments)

    def linearise(self, amend: Callable[[], None] = lambda: None) -> None:
        """Assemble the linear system at the trial velocities. `amend` may change what the terms give."""
        if self._may_be_local:
            given = self._layout.particles, self._islands, self._workspace, self._system
            self._over_places(local_solve.leave_out_converged, *given)
        for term in self._terms:
            term.linearise()
        amend()
        self._assembly.assemble()
        for each in self._reduced:
            each.reduce_rows()

    def prepare_linear(self) -> None:
        if self._coarse:
            self._coarse.prepare()

    def _solve_linear(self) -> None:
        self.prepare_linear()
        self._launch.clear(self._any_solving)
        self._island_set.total(RESIDUAL_NORMS, self._system.norms, cg.begin_solving, self._any_solving)
        self._run_cg()

    def solve_anew(self, begin: Callable[[Array], None]) -> None:
        """With the same matrix, for the residuals that the caller has set in the islands that are `solving`.

        Their `cg_alpha` and `cg_beta` must be zero. `begin` is as `cg.begin_solving`, and gets its flag.
        """
        self._update_solution(None)
        if self._coarse:
            self._launch.when(self._coarse.any_used, self._coarse.correct)
        self._launch.clear(self._any_solving)
        begin(self._any_solving)
        self._over_places(cg.update_direction, self._islands, self._system)
        self._run_cg()

    def _run_cg(self) -> None:
        launch, coarse, going = self._launch, self._coarse, self._any_solving
        if coarse:  # it has a loop of its own, which spares each iteration a branch
            launch.when(coarse.any_used, partial(launch.repeat, going, partial(self._cg_iteration, coarse)))
        launch.repeat(going, self._cg_iteration)

    def _cg_iteration(self, coarse: CoarseLevel | None = None) -> None:
        system, total = self._system, self._island_set.total
        for term in self._terms:
            term.multiply(system.direction)
        self._assembly.multiply()
        for each in self._reduced:
            each.reduce_product()
        total(SUM, system.curvatures, cg.choose_alpha, self._any_solving, self._counters)
        self._update_solution(coarse)
        total(RESIDUAL_NORMS, system.norms, cg.choose_beta, self._any_solving)
        self._over_places(cg.update_direction, self._islands, system)

    def _update_solution(self, coarse: CoarseLevel | None) -> None:
        self._over_places(cg.update_solution, self._layout.particles, self._islands, self._system)
        for each in self._reduced:
            each.update_solution()
        if coarse:
            coarse.correct()

    def limit(self, step: Array | None = None) -> None:
        """Set each particle's `step_limit` for a Newton `step`, or else for the move from safe to trial."""
        for term in self._terms:
            term.limit(step)
        self._assembly.gather_limits(only_iterating=step is not None)

    def _judge_step(self) -> None:
        launch, layout, summaries = self._launch, self._layout, self._summaries
        self.limit(self._system.solution)
        own = self._system, self._workspace, self._islands, summaries
        self._over_places(newton.summarise_steps, layout.bodies, layout.particles, *own)
        for term in self._terms:
            term.judge_step(summaries)
        self._island_set.fold(STEP_SUMMARIES, summaries, only_iterating=True)
        launch.clear(self._any_iterating)
        given = int(self._may_be_local), self._clock, layout.bodies, summaries, self._islands
        flags = self._any_iterating, self._any_searching, self._lists_are_stale
        launch(newton.judge_steps, self._island_set.active_islands.extent, *given, *flags)

    def evaluate(self) -> Array:
        """By place: the `ModelError` of all terms, at the step length that each island is trying."""
        for term in self._terms:
            term.evaluate(self._system.solution)
        assembly = self._assembly
        given = self._system.solution, self._workspace, assembly.elements, assembly.hessian, assembly.sums
        self._over_places(
            line_search.gather_model_errors, self._layout.particles, self._islands, *given, self._model_errors
        )
        for each in self._reduced:
            each.evaluate_own(self._model_errors)
        return self._model_errors

    def _line_search_trial(self) -> None:
        errors = self.evaluate()
        self._launch.clear(self._any_searching)
        self._island_set.total(MODEL_ERRORS, errors, line_search.refine_step_lengths, self._any_searching)

    def _take_step(self) -> None:
        for each in self._reduced:
            each.retract_step()
        self._over_places(newton.take_steps, self._islands, self._system.solution, self._layout.particles)
        for term in self._terms:
            term.accept_step()
