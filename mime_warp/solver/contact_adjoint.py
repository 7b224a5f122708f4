"""The contacts' part in the adjoint of the coupled solve."""

from functools import partial

import warp as wp

from mime_warp.backend.addresses import addresses_of
from mime_warp.backend.memory import Role, make
from mime_warp.backend.trace import Numbers, TracingLauncher
from mime_warp.kernels.adjoint import contact_forces, contact_geometry, contact_history, particles
from mime_warp.kernels.base.algebra import mat33
from mime_warp.kernels.base.warp_internals import field_names
from mime_warp.kernels.types.contacts import ContactKey, Outcome
from mime_warp.solver.contact.contact_set import ContactSet
from mime_warp.solver.terms.term import SolverContext

WRENCHES = "the contact wrenches"


class ContactAdjoint:
    """`histories` has what the contacts bring into a substep. Its outputs are what they hand on."""

    def __init__(
        self, launch: TracingLauncher, context: SolverContext, contacts: ContactSet, traces_wrenches: bool
    ) -> None:
        self._launch, self._contacts = launch, contacts
        self._clock, self._layout, self._islands = context.clock, context.layout, context.island_set.islands
        zeros, capacity = partial(launch.memory.zeros, Role.GRADIENT), contacts.capacity
        self._brought, self._handed = (zeros(capacity, contact_history.ContactHistory) for _ in range(2))
        addresses = addresses_of(self._brought)
        self.histories = Numbers(launch, addresses.ravel(), is_chosen=True)
        self._is_wanted = self.histories.is_wanted.reshape(addresses.shape)
        handed = addresses_of(self._handed).ravel()
        self._handed_addresses = launch.memory.upload(Role.GRADIENT, handed, wp.int64)
        self.later = zeros(len(contacts.cache.starts), int), zeros(capacity, ContactKey)
        self._turns, self._matrices = zeros(self._layout.particle_count, mat33), zeros(capacity, mat33)
        arrays = {
            name: getattr(contacts.outcome, name) for name in field_names(Outcome) if not traces_wrenches
        }
        self._untraced = {name: zeros(len(each), each.dtype) for name, each in arrays.items()}
        self._outcome = make(Outcome, **self._untraced)

    def recall(self) -> None:
        """Before any other number is traced."""
        given = self._contacts.committed, self._brought, self._is_wanted
        self._launch(contact_history.recall, self._contacts.capacity, *given)
        self.histories.make_inputs()
        for name, array in self._untraced.items():
            self._launch.copy(getattr(self._contacts.outcome, name), array)
        if self._untraced:
            self._contacts.sum_wrenches(self._clock, self._outcome)

    def sum_wrenches(self) -> None:
        """Few losses need their derivatives, which would be a third of the trace. So they may be withheld."""
        outcome = self._contacts.outcome
        if not self._untraced:
            return self._contacts.sum_wrenches(self._clock, outcome)
        for name, array in self._untraced.items():
            self._launch.copy(array, getattr(outcome, name))
        self._launch.withhold(addresses_of(outcome.wrench), WRENCHES, "")

    def balance(self) -> None:
        launch, layout, contacts = self._launch, self._layout, self._contacts
        own, workspace, cache = layout.particles, contacts.workspace, contacts.cache
        launch(particles.take_solution, layout.particle_count, workspace, own, self._turns)
        launch(contact_geometry.place_frames, layout.body_count, own, workspace, layout.surfaces)
        given = self._clock, layout.surfaces, layout.tables, own, contacts.committed, self._brought
        launch(contact_geometry.follow_geometry, contacts.used, *given, cache)
        contacts.find_jacobians(of_all=1)
        given = own, self._turns, self._islands, cache, workspace, self._matrices
        launch(contact_forces.find_forces, contacts.used, *given)

    def hand_on(self) -> None:
        launch, contacts = self._launch, self._contacts
        launch.clear(self._handed)
        launch(contact_history.hand_on, contacts.used, contacts.cache, *self.later, self._handed)
        self.histories.note_outputs(self._handed_addresses)
        launch.copy(contacts.committed.starts, self.later[0])
        launch.copy(contacts.committed.keys, self.later[1])

    def take_matrices(self) -> None:
        contacts = self._contacts
        given = self._islands, contacts.cache, self._matrices, contacts.workspace
        self._launch(contact_forces.take_matrices, contacts.used, *given)
