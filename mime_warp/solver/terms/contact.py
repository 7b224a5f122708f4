"""The barrier and friction of every contact that the last collision pass found."""

from collections.abc import Iterable

import numpy as np

from mime_warp.backend.active_lists import ActiveList
from mime_warp.backend.memory import Array
from mime_warp.kernels.base.algebra import f64, mat33
from mime_warp.kernels.contact import forces, loads
from mime_warp.kernels.types.summaries import LOADS
from mime_warp.solver.contact.contact_set import ContactSet
from mime_warp.solver.terms.term import SolverContext, Term

LOAD_LIMIT = 10.0  # of the crushing force: more than any link could bear


class ContactTerm(Term):
    def __init__(self, context: SolverContext, contacts: ContactSet) -> None:
        super().__init__(context)
        self._contacts, layout, memory = contacts, self.layout, self.launch.memory
        self._turns = memory.scratch(layout.particle_count, mat33)
        self._loads = self.island_set.by_place(LOADS)
        limits = np.full(layout.body_count * layout.has_links, LOAD_LIMIT * layout.crushing_force)  # N
        self._load_limits = memory.parameter("load limits", limits, f64)

    def active_lists(self) -> Iterable[ActiveList]:
        return [self._contacts.active]

    def linearise(self) -> None:
        own = self.islands, self._contacts.cache, self._contacts.workspace
        given = self.layout.bodies, self.particles, *own, self._load_limits
        self.launch(
            loads.estimate_loads, self.island_set.active_places.extent, *given, self._turns, self._loads
        )
        self.island_set.total(LOADS, self._loads, loads.total_loads)
        arguments = self.layout.bodies, self.particles, self._turns, self.assembly.system.idle, *own
        self.launch(forces.linearise_forces, self._contacts.active.extent, *arguments, cost=4, uneven=True)

    def balance(self) -> None:
        """`ContactAdjoint` finds its forces."""

    def multiply(self, direction: Array) -> None:
        contacts = self._contacts
        self.launch(
            forces.multiply_contacts, contacts.active.extent, self.islands, direction, contacts.workspace
        )

    def judge_step(self, summaries: Array) -> None:
        if self.layout.has_deformable:
            given = self.layout.bodies, self.particles, self.islands, self.assembly.system.solution
            extent = self.island_set.active_places.extent
            self.launch(forces.summarise_force_changes, extent, *given, self._contacts.workspace, summaries)

    def evaluate(self, step: Array) -> None:
        given = self.islands, step, self._contacts.workspace
        self.launch(forces.evaluate_contacts, self._contacts.active.extent, *given, cost=4, uneven=True)

    def accept_step(self) -> None:
        contacts = self._contacts
        self.launch(
            forces.update_multipliers,
            contacts.active.extent,
            self.islands,
            contacts.workspace,
            contacts.cache,
        )
