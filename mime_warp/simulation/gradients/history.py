"""What a tape keeps of a run, so that any part of it can be taken again bit for bit."""

from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mime_warp.arrays import Ints
from mime_warp.backend.memory import Role
from mime_warp.backend.mirrors import Words
from mime_warp.kernels.types.counters import MOST_CONTACTS
from mime_warp.runtime.stepper import Stepper
from mime_warp.simulation.gradients.snapshots import Snapshot, layout_of, parameters_of, warm_starts_of

IMAGE_BYTES = 1 << 28  # that the backward pass may take for its images, however short the run
FIRST_SPACINGS = 2, 256  # the least and the most steps between the first snapshots
SNAPSHOTS_PER_IMAGE = 8  # about how many take the memory of one image
SPARE_CONTACTS = 16

_SIZES: WeakKeyDictionary[Stepper, dict[tuple[int, ...], int]] = WeakKeyDictionary()  # of an image, in bytes


class Patch(NamedTuple):
    """The words of the state that were written between two steps."""

    places: Ints
    words: Words


def first_spacing(stepper: Stepper) -> int:
    memory, sizes = stepper.memory, _SIZES.setdefault(stepper, {})
    capacities = tuple(each.capacity for each in stepper.solver.buffers.values()) if stepper.solver else ()
    if capacities not in sizes:
        sizes[capacities] = sum(each.capacity for each in memory.arrays(*Role) if memory.is_traced(each))
    return min(max(IMAGE_BYTES // sizes[capacities], FIRST_SPACINGS[0]), FIRST_SPACINGS[1])


class History:
    """Snapshots, whose number and `spacing` grow as the root of the steps; and what was set between."""

    def __init__(self, stepper: Stepper, spacing: int) -> None:
        self._stepper, self.layout, self.spacing = stepper, layout_of(stepper), spacing
        self.steps = 0
        self.parameters = parameters_of(stepper)
        self.left = self.layout.mirror.read()  # the state, by the last launch
        self.snapshots: list[Snapshot] = []
        self.patches: dict[int, Patch] = {}  # by the steps before each
        self.capacities: dict[str, int] = {}  # of the solver's buffers; see `take_stock`
        self.expects_loads = False
        self._most = {"contacts": 0, "resting contacts": 0}  # that any snapshot holds
        self._keep()

    def _keep(self) -> None:
        self.snapshots.append(Snapshot(self.steps, self.left, warm_starts_of(self._stepper)))
        if solver := self._stepper.solver:
            counts = solver.contacts.needed, solver.contacts.archive.archived.count
            for name, count in zip(self._most, counts, strict=True):
                self._most[name] = max(self._most[name], int(count.numpy()[0]))
        if len(self.snapshots) > SNAPSHOTS_PER_IMAGE * self.spacing:
            self.spacing *= 2
            self.snapshots = [each for each in self.snapshots if each.step % self.spacing == 0]

    def notice_changes(self) -> Words | None:
        """Returns the state, if it has been written since the last launch."""
        now = self.layout.mirror.read()
        places = np.flatnonzero(now != self.left)
        self.patches.pop(self.steps, None)
        if not len(places):
            return None
        self.patches[self.steps] = Patch(places, now[places])
        return now

    def stepped(self, steps: int) -> None:
        self.steps += steps
        self.left = self.layout.mirror.read()
        if self.steps % self.spacing == 0:
            self._keep()

    def spans(self) -> list[tuple[Snapshot, Snapshot]]:
        """Each snapshot that steps follow, and where those end."""
        ends = [*self.snapshots, Snapshot(self.steps, self.left, {})]
        return [(first, end) for first, end in pairwise(ends) if end.step > first.step]

    def take_stock(self) -> None:
        """Find `capacities` that are enough for every snapshot so far, and most likely for every step."""
        mechanisms, solver = self._stepper.mechanisms, self._stepper.solver
        self.expects_loads = bool(mechanisms and mechanisms.expects_loads)
        if solver:
            most = int(solver.totals.numpy()[MOST_CONTACTS])
            wanted = {name: max(most, each) for name, each in self._most.items()}
            for name, each in solver.buffers.items():
                enough = 5 * wanted.get(name, each.capacity) // 4 + SPARE_CONTACTS
                self.capacities[name] = min(each.capacity, 1 << enough.bit_length())
