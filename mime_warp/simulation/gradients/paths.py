"""What a gradient is taken by: a setting, a command or a state port. Each finds its own from the adjoints."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.backend.addresses import addresses_of, number_offsets
from mime_warp.core.errors import not_differentiated
from mime_warp.runtime.backward import Backward
from mime_warp.runtime.stepper import Key
from mime_warp.scene.overrides import Assignment, Keys, settable, shown
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.geometry import writable_ports
from mime_warp.simulation.gradients.rewinding import Adjoints
from mime_warp.simulation.gradients.settings import tangents
from mime_warp.simulation.parameters.snapshots import Place, columns_of
from mime_warp.simulation.parameters.variants import START_SETTINGS


class Outset(NamedTuple):
    """How the worlds stood when a tape's first step began."""

    assignments: Sequence[Sequence[Assignment]]  # of each
    at_start: Bools
    commanded: Mapping[Key, Ints]  # (worlds,): the tape's steps before a command was first set, or more


class Variable(Protocol):
    def parameters(self, backward: Backward) -> Ints:
        """The places of those whose adjoints it needs."""

    def gradient(self, backward: Backward, adjoints: Adjoints) -> Floats: ...


def variable_at(engine: Engine, outset: Outset, path: str) -> Variable:
    node, _, name = str(path).rpartition("/")
    if not node or (node not in engine.plan.nodes and path.startswith("nodes.")):
        return Setting(engine, outset, settable(engine.scene, path))
    engine.buffer(node, name)
    planned = engine.plan.nodes[node]
    if name not in planned.commands and name not in writable_ports(planned.ports):
        what = f"'{path}' as a variable, since it is worked out in each step"
        raise not_differentiated(
            what, "Ask for a setting, a command, or a port that `sim.write` takes.", node
        )
    return Command((node, name)) if name in planned.commands else State((node, name))


class Command(NamedTuple):
    key: Key

    def parameters(self, backward: Backward) -> Ints:
        return np.empty(0, np.int64)

    def gradient(self, backward: Backward, adjoints: Adjoints) -> Floats:
        if mechanisms := backward.stepper.mechanisms:
            mechanisms.check_variable(*self.key)
        return self.slopes(backward, adjoints)

    def slopes(self, backward: Backward, adjoints: Adjoints) -> Floats:
        return adjoints.commands[:, backward.places_of(backward.commands, *self.key)]


class State(Command):
    def slopes(self, backward: Backward, adjoints: Adjoints) -> Floats:
        return adjoints.written[backward.places_of(backward.state, *self.key)]


class Setting:
    def __init__(self, engine: Engine, outset: Outset, keys: Keys) -> None:
        self._engine, self._outset = engine, outset
        self._shape, self._tangents = tangents(
            engine.scene, engine.ensure_variants(), outset.assignments, keys
        )
        node = engine.plan.nodes[keys[1]] if keys[0] == "nodes" else None
        if node and keys[2] in START_SETTINGS and keys[2] not in node.commands and not outset.at_start.all():
            what = f"{shown(keys)}, since world {np.argmin(outset.at_start)} had left its start"
            raise not_differentiated(
                what, f"Reset first, or ask for a port, as in '{keys[1]}/body.twist'.", keys[1]
            )

    def parameters(self, backward: Backward) -> Ints:
        places = (
            _places(backward, place)[each.worlds][:, column != 0.0].ravel()
            for each in self._tangents
            for place, column in each.columns.items()
        )
        return np.concatenate([np.empty(0, np.int64), *places])

    def gradient(self, backward: Backward, adjoints: Adjoints) -> Floats:
        result = np.zeros((self._engine.worlds, *self._shape))
        for each in self._tangents:
            pairs = [
                (adjoints.parameters[_places(backward, k)], column) for k, column in each.columns.items()
            ]
            pairs += [(self._by_start(backward, adjoints, key), start) for key, start in each.starts.items()]
            for slopes, tangent in pairs:
                np.moveaxis(result, 0, -1)[each.entry][each.worlds] += (
                    (slopes[each.worlds] * tangent).reshape(len(each.worlds), -1).sum(axis=1)
                )
        return result

    def _by_start(self, backward: Backward, adjoints: Adjoints, key: Key) -> Floats:
        """A command has its start until it is first set."""
        if key[1] not in self._engine.plan.nodes[key[0]].commands:
            return (adjoints.state[backward.places_of(backward.state, *key)].T * self._outset.at_start).T
        slopes = Command(key).slopes(backward, adjoints)
        lasts = np.arange(len(slopes))[:, None] < self._outset.commanded.get(key, len(slopes))
        return (slopes.T * lasts.T).T.sum(axis=0)


def _places(backward: Backward, place: Place) -> Ints:
    """(worlds, as in a `Snapshot`): where a column lies among the parameters."""
    parameter = backward.stepper.memory.parameters[place.parameter]
    table = np.zeros_like(parameter.array.numpy(), order="C")
    items = table.reshape(parameter.array.size, -1).view(np.uint8)
    numbers = backward.parameters.places_of(addresses_of(parameter.array)).reshape(len(items), -1)
    spans = (number_offsets(parameter.array.dtype)[:, None] + np.arange(8)).ravel()
    items[:, spans] = numbers.astype(float).view(np.uint8)
    return dict(columns_of(table))[place.column][parameter.rows(backward.stepper.worlds)].astype(np.int64)
