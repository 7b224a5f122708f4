"""What the terms that yield share."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.backend.memory import Array, make, records
from mime_warp.kernels.base.algebra import vec3
from mime_warp.kernels.elastic import plastic_guess, yielding
from mime_warp.solver.terms.term import SolverContext, Term

# Makes the state of a group: from its name, its rows for one copy of each node, and the struct of a row.
StateMaker = Callable[[str, Mapping[str, int], Any], Array]


def commit_of(term: Term) -> Any:
    return make(yielding.Commit, clock=term.clock, bodies=term.layout.bodies, sleep=term.islands.sleep)


class StressCheck:
    """Keeps Newton's method going until the stresses of a term's elements have settled.

    They have these `corners` (elements, 3 or 4), and yield when they put about these `forces` [N] on one.
    """

    def __init__(self, term: Term, first_element: int, corners: Ints, forces: Floats) -> None:
        self._term, self._first_element = term, first_element
        padded = np.pad(corners, ((0, 0), (0, 4 - corners.shape[1])), constant_values=-1)
        self._elements = term.launch.memory.parameter(
            "yield forces",
            records(yielding.YieldingElement, len(corners), particles=padded, force=forces),
            yielding.YieldingElement,
            worlds=lambda: term.layout.particle_worlds()[padded[:, 0]],
            affects_contact=False,
        )

    def judge(self, summaries: Array) -> None:
        term = self._term
        given = term.assembly.system.solution, self._first_element, self._elements, term.assembly.elements
        term.launch(
            yielding.judge_stresses, term.island_set.active_places.extent, term.islands, *given, summaries
        )


class FallingGuess(Term):
    """Guesses that gravity alone moves these `particles`, unless their body is held up."""

    def __init__(self, context: SolverContext, particles: Array) -> None:
        super().__init__(context)
        self._own, self._gravity = particles, vec3(*self.layout.conditions.gravity)

    def begin_substep(self) -> None:
        given = self._gravity, self.layout.bodies, self._own, self.particles
        self.launch(plastic_guess.guess_a_fall, len(self._own), *given)

    def balance(self) -> None:
        """It has no energy."""
