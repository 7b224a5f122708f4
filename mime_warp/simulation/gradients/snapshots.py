"""Copies of what a stepper holds, which another stepper of the same plan can take."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mime_warp.arrays import Bools, Floats
from mime_warp.backend.memory import Role
from mime_warp.backend.mirrors import Mirror, Words, mirror_of
from mime_warp.runtime.stepper import Key, Stepper


class StateLayout:
    """Where the ports and commands lie among the words of a stepper's state."""

    def __init__(self, stepper: Stepper) -> None:
        timings = stepper.launch.stopwatch.arrays if stepper.launch.stopwatch else ()  # a replica has none
        arrays = [each for each in stepper.memory.arrays(Role.STATE) if not any(each is k for k in timings)]
        self.mirror = Mirror(stepper.memory.device, arrays)
        firsts = {id(array): part.start for array, part in zip(arrays, self.mirror.parts, strict=True)}
        self._spans: dict[Key, tuple[slice, tuple[int, ...]]] = {}
        for (node, name), buffer in stepper.port_buffers().items():
            first, rows, width = firsts[id(buffer.array)], buffer.rows[node], buffer.array.shape[1]
            span = slice(first + width * rows.start, first + width * rows.stop)
            self._spans[node, name] = span, buffer.shapes[node]
        nodes = stepper.port_table.plan.nodes
        self.commands = [(node, name) for node, name in self._spans if name in nodes[node].commands]
        loads = {(node, port.name) for node, each in nodes.items() for port in each.ports.accepts}
        self.stepped = sorted(self._spans.keys() - loads - set(self.commands))  # only a step may change these
        self.is_stepped: Bools = np.zeros(len(self.mirror), bool)
        for key in self.stepped:
            self.is_stepped[self._spans[key][0]] = True

    def values(self, state: Words, key: Key) -> Floats:
        """(worlds, copies, ...)."""
        span, shape = self._spans[key]
        return state[span].view(np.float64).reshape(shape)


_LAYOUTS: WeakKeyDictionary[Stepper, StateLayout] = WeakKeyDictionary()


def layout_of(stepper: Stepper) -> StateLayout:
    if stepper not in _LAYOUTS:
        _LAYOUTS[stepper] = StateLayout(stepper)
    return _LAYOUTS[stepper]


class Snapshot(NamedTuple):
    """Before the tape's `step`."""

    step: int
    state: Words
    warm_starts: dict[str, Words]

    def put(self, stepper: Stepper) -> None:
        """Its buffers of contacts may be of other lengths, as long as they hold those in use."""
        layout_of(stepper).mirror.write(self.state)
        mirror = _warm_start_mirror(stepper)
        words = np.zeros(len(mirror), np.uint64)
        for name, part in zip(stepper.memory.warm_starts, mirror.parts, strict=True):
            kept = self.warm_starts[name][: part.stop - part.start]
            words[part][: len(kept)] = kept
        mirror.write(words)


def _warm_start_mirror(stepper: Stepper) -> Mirror:
    return mirror_of(stepper.memory, "warm starts", stepper.memory.warm_starts.values())


def warm_starts_of(stepper: Stepper) -> dict[str, Words]:
    return dict(zip(stepper.memory.warm_starts, _parts(_warm_start_mirror(stepper)), strict=True))


def parameter_mirror(stepper: Stepper) -> Mirror:
    return mirror_of(stepper.memory, "parameters", (each.array for each in stepper.memory.parameters))


def parameters_of(stepper: Stepper) -> list[Words]:
    return _parts(parameter_mirror(stepper))


def _parts(mirror: Mirror) -> list[Words]:
    words = mirror.read()
    return [words[part] for part in mirror.parts]
