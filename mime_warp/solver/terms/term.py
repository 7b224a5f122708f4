"""The interface between Newton's method and the terms of the objective. docs/architecture.md has a recipe."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from mime_warp.arrays import Bools, Ints
from mime_warp.backend.active_lists import ActiveList
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Array
from mime_warp.core.errors import not_differentiated
from mime_warp.solver.assembly import SystemAssembly
from mime_warp.solver.islands import IslandSet
from mime_warp.solver.layout.layout import SolverLayout


class SolverContext(NamedTuple):
    """What every term works with."""

    launch: Launcher
    clock: Any
    layout: SolverLayout
    island_set: IslandSet
    assembly: SystemAssembly


class Unknowns(NamedTuple):
    """Some of the solve's, for its adjoint. All have one shape, and all but the first hold addresses."""

    particles: Ints  # any of its island
    velocities: Ints  # where the solve leaves it, as in `particles.safe`
    residuals: Ints  # of its force: in conjugate gradients, and after `reduce_balance`
    solutions: Ints  # of conjugate gradients
    inertias: Ints  # of a number that is about its mass or its inertia, to weigh its residual by


class Term:
    """An energy, or a constraint, in the particles' velocities. Its methods only launch kernels.

    Those kernels skip the islands that the stage at hand is not about: see the flags of `Island`.
    """

    def __init__(self, context: SolverContext) -> None:
        self.launch, self.clock, self.layout, self.island_set, self.assembly = context
        self.particles, self.islands = context.layout.particles, context.island_set.islands

    def active_lists(self) -> Iterable[ActiveList]:
        """Those that it launches over. Newton's method renews them when an island stops iterating."""
        return ()

    def prepare(self, wake: Callable[[Array], None]) -> None:
        """Before islands fall asleep: take its commands, and `wake` the particles that those disturb.

        That takes an array of their numbers, in which -1 stands for none.
        """

    def begin_substep(self) -> None:
        """Drop what it keeps from one iteration to the next."""

    def mend_guess(self) -> None:
        """Change the first trial velocities where they break its `limit`, which else shortens them all."""

    def begin_solve(self) -> None:
        """Before the first iteration that follows a collision pass."""

    def linearise(self) -> None:
        """Give the assembly its force at the trial velocities, and its Hessian or the diagonal blocks."""

    def multiply(self, direction: Array) -> None:
        """If it has no assembled Hessian: give the assembly its Hessian times `direction`."""

    def coarsen(self, aggregates: Any) -> None:
        """Likewise: add about that Hessian to the aggregates' matrix. Without it, solves only take longer."""

    def limit(self, step: Array | None) -> None:
        """Give each element's safe fraction of a Newton `step`, or else of the move from safe to trial."""

    def judge_step(self, summaries: Array) -> None:
        """Add to the particles' `StepSummary` what they do not show, such as a constraint that is unmet."""

    def evaluate(self, step: Array) -> None:
        """For the line search: give the slope of its energy along `step`, at the length being tried.

        A term with elements fills `Elements.slopes`. Any other gives the slope less its quadratic model's.
        """

    def accept_step(self) -> None:
        """Once the particles have taken the step: update its multipliers, or project the iterate."""

    def commit(self, outcome: Any) -> None:
        """Once the time step is solved: keep its history, in the worlds where `may_commit` holds."""

    def forget(self, worlds: Bools) -> None:
        """On the host: drop its warm start in the marked `worlds`, whose state was set from outside."""

    # For gradients. See docs/architecture.md#gradients.

    def unknowns(self) -> Iterable[Unknowns]:
        """Any of its own."""
        return ()

    def reopen(self) -> None:
        """With the memory as the solve left it: make ready what `balance` and `linearise` need there."""

    def begin_balance(self) -> None:
        """Traced, in place of `begin_substep`: what follows from the start alone, and so is swept once."""

    def follow(self) -> None:
        """Traced: find the `safe` velocities of the particles that follow its unknowns."""

    def balance(self) -> None:
        """Traced: give the assembly its force at the trial velocities, as `linearise` does."""
        raise not_differentiated(f"the term {type(self).__name__}", "Leave out the node that adds it.")

    def reduce_balance(self) -> None:
        """Traced, once `system.residual` has each particle's whole force: find those on its unknowns."""


class ReducedCoordinates(Term):
    """Unknowns of its own, q, that some particles follow with a Jacobian J; and the terms that act on q.

    Each method does for q what the solver has just done for the free particles.
    """

    def begin_step(self, supported: Array) -> None:
        """Make the first guess. `supported` marks the bodies that a contact held up in the last step."""

    def shorten_guess(self) -> None:
        """To each island's `free_fraction`."""

    def reduce_rows(self) -> None:
        """Take its particles' forces and diagonal blocks to q by J^T, and factorise its preconditioner."""

    def reduce_product(self) -> None:
        """Likewise for their part of a matrix-vector product."""

    def update_solution(self) -> None:
        """In conjugate gradients: update its solution and residual, and precondition that."""

    def evaluate_own(self, errors: Array) -> None:
        """For the line search: add the `ModelError` of the terms on q to those of its island's particles."""

    def retract_step(self) -> None:
        """Before the particles take the step, bend it onto a path that q can follow."""

    def sweep(self, moves: Array) -> None:
        """Before a collision pass: find the arcs along which its particles move."""

    def find_approaches(self, outcome: Any) -> None:
        """Before the commit: fill `particles.approaches`, unless its particles' `predicted` has done so."""

    def advance(self) -> None:
        """After one: make the end of a move that was free its safe velocities."""
