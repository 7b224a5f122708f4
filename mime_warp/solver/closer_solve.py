"""The launches around a substep's closer solve. See `kernels/adjoint/closer_solves.py`."""

from functools import partial

from mime_warp.backend.memory import Array, Role
from mime_warp.kernels.adjoint import closer_solves
from mime_warp.kernels.base.algebra import f64
from mime_warp.solver.contact.contact_set import ContactSet
from mime_warp.solver.terms.term import SolverContext


class CloserSolve:
    def __init__(self, context: SolverContext, contacts: ContactSet) -> None:
        self._launch, self._clock, self._layout = context.launch, context.clock, context.layout
        self._islands, self._contacts = context.island_set.islands, contacts
        zeros, count = partial(self._launch.memory.zeros, Role.GRADIENT), self._layout.body_count
        self._is_rough, self._tolerances = zeros(count, int), zeros(count, f64)
        self.any_rough, self.is_kept = zeros(1, int), zeros(1, int)

    def find_rough(self) -> None:
        self._launch.clear(self._is_rough)
        self._launch.clear(self.any_rough)
        given = self._clock, self._layout.bodies, self._islands, self._contacts.cache
        self._launch(closer_solves.find_rough, self._contacts.used, *given, self._is_rough, self.any_rough)

    def tighten(self) -> None:
        given = self._clock, self._islands, self._is_rough, self._layout.bodies, self._tolerances
        self._launch(closer_solves.tighten, self._layout.body_count, *given)

    def judge(self, first_verdicts: Array) -> None:
        """Once it is solved: put the tolerances back, and set `is_kept`."""
        launch, layout = self._launch, self._layout
        launch(closer_solves.loosen, layout.body_count, self._tolerances, layout.bodies)
        launch.copy(self.any_rough, self.is_kept)
        launch(closer_solves.judge, layout.worlds, self._clock, first_verdicts, self.is_kept)
