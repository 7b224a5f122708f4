"""What the terms that yield share."""

from collections.abc import Callable, Mapping
from typing import Any

from mime_warp.backend.memory import Array, make
from mime_warp.kernels.base.algebra import vec3
from mime_warp.kernels.elastic import plastic_guess, yielding
from mime_warp.solver.terms.term import SolverContext, Term

# Makes the state of a group: from its name, its rows for one copy of each node, and the struct of a row.
StateMaker = Callable[[str, Mapping[str, int], Any], Array]


def commit_of(term: Term) -> Any:
    return make(yielding.Commit, clock=term.clock, bodies=term.layout.bodies, sleep=term.islands.sleep)


class FallingGuess(Term):
    """Guesses that gravity alone moves these `particles`, unless their body is held up."""

    def __init__(self, context: SolverContext, particles: Array) -> None:
        super().__init__(context)
        self._own, self._gravity = particles, vec3(*self.layout.conditions.gravity)

    def begin_substep(self) -> None:
        given = self._gravity, self.layout.bodies, self._own, self.particles
        self.launch(plastic_guess.guess_a_fall, len(self._own), *given)
