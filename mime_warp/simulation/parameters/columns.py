"""Lays out what a `Derivation` finds as the columns of the device's parameters."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mime_warp.backend.memory import Array
from mime_warp.chains.mechanism import Mechanism
from mime_warp.core.batched import Batched, unless_zero
from mime_warp.geometry.poses import turned
from mime_warp.kinds.systems.rigid import RigidSystem
from mime_warp.model.scales import crushing_force
from mime_warp.runtime.mechanism_numbers import coordinate_numbers, link_numbers, servo_numbers
from mime_warp.runtime.mechanism_tables import wanted_rows
from mime_warp.runtime.plan import Plan
from mime_warp.runtime.stepper import Stepper
from mime_warp.scene.overrides import PAIRS, Keys
from mime_warp.simulation.parameters.derivation import Derivation, Values, filled
from mime_warp.simulation.parameters.snapshots import Place
from mime_warp.solver.layout.pieces import piece_names
from mime_warp.solver.terms.contact import LOAD_LIMIT


class Columns:
    """`found` has each column that `values` bear on, for so many `worlds`: (worlds, as in a `Snapshot`).

    `planned` gives a column as `plan` has it.
    """

    def __init__(
        self,
        stepper: Stepper,
        plan: Plan,
        planned: Callable[[Place], NDArray[Any]],
        values: Values,
        worlds: int,
    ) -> None:
        self._stepper, self._plan, self._planned, self._worlds = stepper, plan, planned, worlds
        self._layout = stepper.solver.layout if stepper.solver else None
        self._parameters = stepper.memory.parameters
        self._numbers = {each.name: number for number, each in enumerate(self._parameters)}
        self.found: dict[Place, NDArray[Any]] = {}
        self.shifts: dict[tuple[int, int], Any] = {}
        for keys in sorted(keys for keys in values if keys[0] == "contact"):  # the default before the pairs
            self._put_contact(keys, values[keys])
        if any(keys[0] == "nodes" for keys in values):
            derived = Derivation(plan, values, worlds)
            self.shifts = derived.shifts
            self._put_rigid_bodies(derived)
            self._put_mechanisms(derived, self._put_solver(derived))

    def _column(self, parameter: str | int, name: str = "") -> NDArray[Any]:
        place = Place(self._numbers[parameter] if isinstance(parameter, str) else parameter, name)
        if place not in self.found:
            self.found[place] = np.repeat(self._planned(place)[None], self._worlds, axis=0)
        return self.found[place]

    def _index(self, table: str, name: str) -> NDArray[Any]:
        """(rows,): a column of integers that all worlds share, from one of the mechanisms' tables."""
        return np.asarray(self._planned(Place(self._numbers[table], name))[0])

    def _number_of(self, array: Array) -> int:
        return next(number for number, each in enumerate(self._parameters) if each.array.ptr == array.ptr)

    def _put_contact(self, keys: Keys, values: Any) -> None:
        """A listed pair follows the default only in what its file has left out."""
        if not self._layout:
            return
        table, names, key = self._plan.conditions.contacts, self._layout.contact_elements, keys[-1]
        pairs = [[(min(a, b), max(a, b)) for b in names] for a in names]
        if keys[:2] == PAIRS:
            follows = [[pair == keys[2:4] for pair in row] for row in pairs]
        else:
            follows = [
                [k not in table.pairs or key in table.inherited.get(k, ()) for k in row] for row in pairs
            ]
        column = self._column(key)
        column[:] = filled(np.where(follows, values[:, None, None], np.nan), column)

    def _put_rigid_bodies(self, derived: Derivation) -> None:
        for (name, _), weight in derived.weights.items():
            key = self._stepper.port_table.group_key_of[name]
            if isinstance(system := self._stepper.systems[key], RigidSystem):
                first = sum(self._plan.nodes[other].copies for other in key[: key.index(name)])
                rows = slice(first, first + self._plan.nodes[name].copies)
                for array, values in zip(system.weights, (weight.mass, weight.inertia), strict=True):
                    column = self._column(self._number_of(array))
                    column[:, rows] = np.reshape(values, (-1, 1, column.shape[-1]))

    def _put_solver(self, derived: Derivation) -> Batched:
        """Returns the crushing force."""
        if not (layout := self._layout):
            return 1.0
        models = {name: model for name, model in self._plan.models.items() if name in layout.placements}
        masses = self._number_of(layout.particles.mass)
        particles = self._parameters[masses].rows(self._stepper.worlds)[0]
        for name in models.keys() & derived.effective_masses.keys():
            for placement in (layout.placements[piece] for piece in piece_names(name, models[name])):
                rows = np.searchsorted(particles, placement.particles[0])
                self._column(masses)[:, rows] = np.reshape(derived.effective_masses[name], (-1, 1))
                for key in ("compliance", "barrier_compliance"):
                    values = np.reshape(getattr(derived.scales[name], key), (-1, 1))
                    self._column("bodies", key)[:, placement.bodies[0]] = values
        force = crushing_force(models, derived.scales)
        if layout.has_links:
            self._column("load limits")[:] = LOAD_LIMIT * np.reshape(force, (-1, 1))
        return force

    def _put_row(self, table: str, row: int, numbers: Mapping[str, Batched]) -> None:
        for name, values in numbers.items():
            self._column(table, name)[:, 0, row] = values

    def _put_mechanisms(self, derived: Derivation, force: Batched) -> None:
        dt, mass = self._plan.conditions.dt, unless_zero(derived.yielding_mass, 1.0)
        for number, mechanism in enumerate(derived.mechanisms):
            self._put_row("mechanisms", number, {"size": mechanism.size})
            for row, link in enumerate(mechanism.links, self._index("mechanisms", "links.first")[number]):
                self._put_row("links", row, link_numbers(link))
            first = self._index("mechanisms", "coordinates.first")[number]
            for row, each in enumerate(mechanism.coordinates, first):
                self._put_row("coordinates", row, coordinate_numbers(each, mechanism, dt, mass, force))
                if each.servo:
                    servo = self._index("coordinates", "servo")[row]
                    self._put_row("servos", servo, servo_numbers(each, each.servo))
        if any(mechanism.coordinates for mechanism in derived.mechanisms):
            self._put_constraint_rows(derived.mechanisms)
        for (number, index), shift in derived.shifts.items():
            self._shift_root(self._index("mechanisms", "links.first")[number] + index, shift)

    def _put_constraint_rows(self, mechanisms: list[Mechanism]) -> None:
        """A world has rows only for the friction, damping and limits that it has."""
        rows = [wanted_rows(each) for mechanism in mechanisms for each in mechanism.coordinates]
        kinds = np.array([kind for own in rows for kind in own])
        wanted = np.zeros((self._worlds, 1 + len(kinds)), bool)
        for place, marks in enumerate((marks for own in rows for marks in own.values()), 1):
            wanted[:, place] = marks
        counts, (worlds, places) = wanted.cumsum(axis=1), wanted.nonzero()
        self._column("kinds")[:] = -1
        self._column("kinds")[worlds, 0, counts[worlds, places] - 1] = kinds[places - 1]
        bounds = counts[:, np.cumsum([0, *map(len, rows)])]
        for end, span in (("first", slice(-1)), ("end", slice(1, None))):
            self._column("coordinates", f"rows.{end}")[:, 0] = bounds[:, span]
            coordinates = self._index("mechanisms", f"coordinates.{end}")
            self._column("mechanisms", f"rows.{end}")[:, 0] = bounds[:, coordinates]

    def _shift_root(self, link: int, shift: Any) -> None:
        """A floating link's origin is its root's centre of mass. All that it holds stays where it is."""
        held = [("links", "placement", self._index("links", "parent") == link)]
        is_frame = self._index("sites", "pose_row.first") >= 0  # or a body other than the root
        held.append(("sites", "pose", (self._index("sites", "link") == link) & is_frame))
        if self._parameters[self._numbers["attached"]].array.size:
            held.append(("attached", "pose", self._index("attached", "link") == link))
        for table, name, marks in held:
            self._column(table, name)[:, 0, :, :3] -= marks[:, None] * shift[:, None]
        placement = self._column("links", "placement")[:, 0, link]
        placement[:, :3] += turned(placement[:, [0, 1, 2, 6, 3, 4, 5]], shift)
