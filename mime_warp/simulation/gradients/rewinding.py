"""The backward pass over a history: it takes each snapshot's steps again, and goes back through them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.backend.mirrors import Mirror, mirror_of
from mime_warp.core.errors import SimulationError, not_differentiated
from mime_warp.core.interrupts import uninterrupted
from mime_warp.runtime.backward import TooSmall
from mime_warp.runtime.stepper import Key
from mime_warp.simulation.gradients.history import History
from mime_warp.simulation.gradients.replica import Located, Replica
from mime_warp.simulation.gradients.snapshots import Snapshot, layout_of

Seeds = Mapping[int, Mapping[Key, Floats]]  # by the steps that came before each


class Adjoints(NamedTuple):
    """The loss's derivatives by the numbers of a `Replica`."""

    state: Floats  # at the start, as a setting gives it
    written: Floats  # likewise, as `sim.write` is given it
    parameters: Floats
    commands: Floats  # (steps, kept)
    kept: Ints  # the places of those commands, in order

    def at(self, located: Located) -> Floats:
        """Shaped as its places, and for commands with a first axis of steps."""
        if located.among == "commands":
            return self.commands[:, np.searchsorted(self.kept, located.places)]
        return (self.state if located.among == "state" else self.parameters)[located.places]


class Rewinding:
    def __init__(self, replica: Replica, history: History, seeds: Seeds) -> None:
        self._replica, self._backward, self._history, self._seeds = replica, replica.backward, history, seeds
        self._last = max(seeds, default=0)

    def run(self, wanted: Iterable[Located]) -> Adjoints:
        """Of the parameters and the commands, only those that are `wanted` get adjoints."""
        places = {among: [np.empty(0, np.int64)] for among in ("state", "commands", "parameters")}
        for each in wanted:
            places[each.among].append(each.places.ravel())
        while True:
            with suppress(TooSmall):
                self._backward.parameters.choose(np.concatenate(places["parameters"]))
                return self._run(np.unique(np.concatenate(places["commands"])))

    def _run(self, kept: Ints) -> Adjoints:
        backward = self._backward
        backward.clear()
        backward.launch.reserve()
        commands = np.zeros((self._history.steps, len(kept)))
        for snapshot, end in reversed(self._history.spans()):
            if snapshot.step < self._last:
                firsts = self._record(snapshot, end)[: self._last - snapshot.step + 1]
                self._go_back(snapshot.step, firsts)
                if len(kept):
                    by_round = backward.command_adjoints(firsts[-1])[:, kept]
                    commands[snapshot.step :][: len(firsts) - 1] = np.add.reduceat(by_round, firsts[:-1])
        if not self._last:
            self._put(self._history.snapshots[0], 1)
            backward.keep_start()
        self._seed(0)
        written = backward.go_back_to_write()
        if backward.adjoint and (failed := np.flatnonzero(backward.adjoint.failures.numpy()).tolist()):
            what = f"In world {failed[0]}, a solve of the backward pass did not converge."
            raise SimulationError(f"{what} Use a smaller dt.", failed)
        state, parameters = (each.adjoints.numpy().copy() for each in (backward.state, backward.parameters))
        return Adjoints(state, written, parameters, commands, kept)

    def _put(self, snapshot: Snapshot, slots: int) -> None:
        self._replica.take_parameters(self._history)
        snapshot.put(self._replica.stepper)
        self._backward.begin_recording(slots)

    def _record(self, snapshot: Snapshot, end: Snapshot) -> Ints:
        """Returns the first round of each step, and then the number of rounds."""
        backward, patches, layout = self._backward, self._history.patches, layout_of(self._replica.stepper)
        stops = [snapshot.step, *(k for k in range(snapshot.step + 1, end.step) if k in patches), end.step]
        slots = end.step - snapshot.step
        while True:
            self._put(snapshot, slots)
            for first, last in pairwise(stops):
                if patch := patches.get(first):
                    state = layout.mirror.read()
                    state[patch.places] = patch.words
                    layout.mirror.write(state)
                with uninterrupted():
                    backward.record(last - first)
            if (slots := backward.recorded) <= backward.slots:
                break
        if (layout.mirror.read() != end.state)[layout.is_stepped].any():
            what = f"the tape's steps {snapshot.step + 1} to {end.step}, which end otherwise if taken again"
            fix = "Between steps, change only commands, and pull nothing in a viewer."
            raise not_differentiated(what, fix)
        return backward.first_rounds(slots)

    def _go_back(self, start: int, firsts: Ints) -> None:
        backward, end = self._backward, start + len(firsts) - 1
        stops = [start, *(step for step in range(start + 1, end) if step in self._seeds), end]
        carried = mirror_of(backward.launch.memory, "adjoints", backward.adjoints)
        before = carried.read()

        def go_back(first: int, last: int) -> bool:
            self._seed(last)
            with uninterrupted():
                return backward.go_back(firsts[last - start], firsts[first - start])

        while not all(go_back(*span) for span in reversed(list(pairwise(stops)))):
            backward.launch.reserve()
            carried.write(before)

    @property
    def _seeded(self) -> Mirror:
        return mirror_of(self._backward.launch.memory, "seeded", [self._backward.state.adjoints])

    def _seed(self, step: int) -> None:
        if seeds := self._seeds.get(step):
            words = self._seeded.read()
            for key, slope in seeds.items():
                words.view(np.float64)[self._replica.locate(key).places.ravel()] += slope.ravel()
            self._seeded.write(words)
