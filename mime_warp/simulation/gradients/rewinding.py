"""The backward pass over a history: it takes each snapshot's steps again, and goes back through them."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mime_warp.arrays import Floats, Ints
from mime_warp.backend.memory import Role
from mime_warp.core.errors import SimulationError, not_differentiated
from mime_warp.core.interrupts import uninterrupted
from mime_warp.runtime.backward import Backward, TooSmall
from mime_warp.runtime.stepper import Key
from mime_warp.simulation.gradients.history import History, Snapshot

Seeds = Mapping[int, Mapping[Key, Floats]]  # by the steps that came before each


class Adjoints(NamedTuple):
    """The loss's derivatives by the `Numbers` of a `Backward`."""

    state: Floats  # at the start
    commands: Floats  # (steps, numbers)
    parameters: Floats
    written: Floats  # as `state`, but for what `sim.write` is given


class Rewinding:
    def __init__(self, backward: Backward, history: History, seeds: Seeds) -> None:
        self._backward, self._history, self._seeds = backward, history, seeds
        self._places: dict[Key, Ints] = {}

    def run(self, wanted: Ints) -> Adjoints:
        """`wanted` numbers the parameters whose adjoints are to be found."""
        while True:
            with suppress(TooSmall):
                return self._run(wanted)

    def _run(self, wanted: Ints) -> Adjoints:
        backward, history = self._backward, self._history
        backward.clear()
        backward.launch.reserve()
        backward.parameters.choose(wanted)
        commands = np.zeros((history.steps, len(backward.commands.adjoints)))
        last = max(self._seeds)
        for snapshot, end, ending in reversed(history.spans()):
            if snapshot.step < last:
                firsts = self._record(snapshot, end, ending)
                self._go_back(snapshot.step, firsts)
                commands[snapshot.step : end] = np.add.reduceat(
                    backward.command_adjoints(firsts[-1]), firsts[:-1]
                )
        if not last:
            self._put(history.snapshots[0], 1)
            backward.keep_start()
        self._seed(0)
        written = backward.go_back_to_write()
        state, parameters = (each.adjoints.numpy().copy() for each in (backward.state, backward.parameters))
        result = Adjoints(state, commands, parameters, written)
        if backward.adjoint and (failed := np.flatnonzero(backward.adjoint.failures.numpy()).tolist()):
            message = (
                f"In world {failed[0]}, a solve of the backward pass did not converge. Use a smaller dt."
            )
            raise SimulationError(message, failed)
        return result

    def _put(self, snapshot: Snapshot, slots: int) -> None:
        stepper = self._backward.stepper
        for own, values in zip(stepper.memory.parameters, self._history.parameters, strict=True):
            if len(own.array) == len(values):  # or else the worlds still share it, as it was built
                own.array.assign(values)
        snapshot.put(stepper)
        self._backward.begin_recording(slots)

    def _record(self, snapshot: Snapshot, end: int, state: list[NDArray[Any]]) -> Ints:
        """Returns the first round of each step, and then the number of rounds."""
        backward, stepper, patches = self._backward, self._backward.stepper, self._history.patches
        arrays, slots = list(stepper.memory.arrays(Role.STATE)), end - snapshot.step
        while True:
            self._put(snapshot, slots)
            for first, last in pairwise(
                sorted({snapshot.step, end, *(k for k in patches if snapshot.step < k < end)})
            ):
                for number, values in patches.get(first, {}).items():
                    arrays[number].assign(values)
                with uninterrupted():
                    backward.record(last - first)
            if (slots := backward.recorded) <= backward.slots:
                break
        ports = {id(each.array) for each in stepper.port_buffers().values()}
        if any(
            id(a) in ports and a.numpy().tobytes() != b.tobytes() for a, b in zip(arrays, state, strict=True)
        ):
            what = f"the tape's steps {snapshot.step + 1} to {end}, which end otherwise if taken again"
            raise not_differentiated(
                what, "Between steps, change only commands, and pull nothing in a viewer."
            )
        return backward.first_rounds(slots)

    def _go_back(self, start: int, firsts: Ints) -> None:
        backward, end = self._backward, start + len(firsts) - 1
        stops = sorted(
            {start, *(step for step in self._seeds if start < step <= end), min(end, max(self._seeds))}
        )
        before = [each.numpy().copy() for each in backward.adjoints]

        def go_back(first: int, last: int) -> bool:
            self._seed(last)
            with uninterrupted():
                return backward.go_back(firsts[last - start], firsts[first - start])

        while not all(go_back(*span) for span in reversed(list(pairwise(stops)))):
            backward.launch.reserve()
            for array, values in zip(backward.adjoints, before, strict=True):
                array.assign(values)

    def _seed(self, step: int) -> None:
        if seeds := self._seeds.get(step):
            state = self._backward.state
            adjoints = state.adjoints.numpy().copy()
            for key, slope in seeds.items():
                if key not in self._places:
                    self._places[key] = self._backward.places_of(state, *key)
                adjoints[self._places[key]] += slope
            state.adjoints.assign(adjoints)
