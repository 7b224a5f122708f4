"""What a tape keeps of a run, so that any part of it can be taken again bit for bit."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mime_warp.backend.memory import Role
from mime_warp.kernels.types.counters import MOST_CONTACTS
from mime_warp.runtime.stepper import Stepper

IMAGE_BYTES = 1 << 28  # that the backward pass may take for its images, however short the run
FIRST_SPACINGS = 2, 256  # the least and the most steps between the first snapshots
SNAPSHOTS_PER_IMAGE = 8  # about how many take the memory of one image
SPARE_CONTACTS = 16


@dataclass
class Snapshot:
    """Before the tape's `step`."""

    step: int
    state: list[NDArray[Any]]
    warm_starts: dict[str, NDArray[Any]]

    def put(self, stepper: Stepper) -> None:
        """Its buffers of contacts may be of other lengths, as long as they hold those in use."""
        for array, values in zip(stepper.memory.arrays(Role.STATE), self.state, strict=True):
            array.assign(values)
        for name, array in stepper.memory.warm_starts.items():
            if count := min(len(array), len(self.warm_starts[name])) * bool(array.size):
                (array if count == len(array) else array[:count]).assign(self.warm_starts[name][:count])


class History:
    """Snapshots, whose number and spacing grow as the root of the steps; and what was set between."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper, self._arrays = stepper, list(stepper.memory.arrays(Role.STATE))
        self.steps = 0
        self.parameters = [np.array(each.array.numpy()) for each in stepper.memory.parameters]
        size = sum(each.capacity for each in stepper.memory.arrays(*Role) if stepper.memory.is_traced(each))
        self._spacing = int(np.clip(IMAGE_BYTES // size, *FIRST_SPACINGS))
        self.snapshots: list[Snapshot] = []
        self._left = self._state()  # by the last launch
        self.patches: dict[
            int, dict[int, NDArray[Any]]
        ] = {}  # by step, and by number among the state's arrays
        self._archived = 0
        self._keep()

    def _state(self) -> list[NDArray[Any]]:
        return [each.numpy().copy() for each in self._arrays]

    def _keep(self) -> None:
        warm_starts = {
            name: np.array(each.numpy()) for name, each in self._stepper.memory.warm_starts.items()
        }
        self.snapshots.append(Snapshot(self.steps, self._left, warm_starts))
        if solver := self._stepper.solver:
            self._archived = max(self._archived, int(solver.contacts.archive.archived.count.numpy()[0]))
        if len(self.snapshots) > SNAPSHOTS_PER_IMAGE * self._spacing:
            self._spacing *= 2
            self.snapshots = [each for each in self.snapshots if each.step % self._spacing == 0]

    @property
    def steps_to_go(self) -> int:
        return self._spacing - self.steps % self._spacing

    def notice_changes(self) -> list[tuple[Any, NDArray[Any]]]:
        """Before a launch. Returns the arrays that have been written since the last, and what they held."""
        changed = []
        for number, (array, left) in enumerate(zip(self._arrays, self._left, strict=True)):
            if (now := array.numpy()).tobytes() != left.tobytes():
                self.patches.setdefault(self.steps, {})[number] = now.copy()
                changed.append((array, left))
        return changed

    def stepped(self, steps: int) -> None:
        self.steps += steps
        self._left = self._state()
        if self.steps % self._spacing == 0:
            self._keep()

    def spans(self) -> list[tuple[Snapshot, int, list[NDArray[Any]]]]:
        """Each snapshot that steps follow, the step at which those end, and the state then."""
        ends = [*self.snapshots, Snapshot(self.steps, self._left, {})]
        return [(first, end.step, end.state) for first, end in pairwise(ends) if end.step > first.step]

    def capacities(self) -> dict[str, int]:
        """Of the solver's buffers: enough for every snapshot, and most likely for every step."""
        if not (solver := self._stepper.solver):
            return {}
        most = int(solver.totals.numpy()[MOST_CONTACTS])
        wanted = {"contacts": most, "resting contacts": max(most, self._archived)}
        return {
            name: min(
                each.capacity, 1 << (5 * wanted.get(name, each.capacity) // 4 + SPARE_CONTACTS).bit_length()
            )
            for name, each in solver.buffers.items()
        }
