"""The second stepper of a simulation, on which tapes are taken again, and where each number lies in it."""

from collections.abc import Hashable
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mime_warp.arrays import Ints
from mime_warp.backend.addresses import addresses_of, number_offsets
from mime_warp.runtime.backward import Backward
from mime_warp.runtime.stepper import Key
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.gradients.history import History
from mime_warp.simulation.gradients.snapshots import parameter_mirror, parameters_of
from mime_warp.simulation.parameters.snapshots import Place, columns_of


class Located(NamedTuple):
    among: Literal["state", "commands", "parameters"]
    places: Ints  # (worlds, numbers)


class Replica:
    def __init__(self, backward: Backward) -> None:
        self.backward, self.stepper = backward, backward.stepper
        self._built = parameters_of(self.stepper)
        self._located: dict[Hashable, Located] = {}

    def take_parameters(self, history: History) -> None:
        """One that is shorter there was still shared by the worlds, and so as it was built."""
        pairs = zip(history.parameters, self._built, strict=True)
        parts = [own if len(own) == len(built) else built for own, built in pairs]
        parameter_mirror(self.stepper).write(np.concatenate([np.empty(0, np.uint64), *parts]))
        if history.expects_loads and self.stepper.mechanisms:
            self.stepper.mechanisms.expect_loads()

    def check_variable(self, key: Key) -> None:
        """Once it is back at a tape's start."""
        if self.stepper.mechanisms:
            self.stepper.mechanisms.check_variable(*key)

    def locate(self, target: Hashable) -> Located:
        """Of a parameter's `Place`, or of the `Key` of a port or a command."""
        if target not in self._located:
            among, places = self._find(target)
            self._located[target] = Located(among, places.reshape(self.stepper.worlds, -1))
        return self._located[target]

    def _find(self, target: Hashable) -> Located:
        backward, stepper = self.backward, self.stepper
        if isinstance(target, Place):
            return Located("parameters", self._column(target))
        assert isinstance(target, tuple)
        if target[1] in stepper.port_table.plan.nodes[target[0]].commands:
            return Located("commands", backward.places_of(backward.commands, *target))
        return Located("state", backward.places_of(backward.state, *target))

    def _column(self, place: Place) -> Ints:
        """It fills a table like the parameter's with the numbers' places, and takes that column of it."""
        parameter = self.stepper.memory.parameters[place.parameter]
        table = np.zeros_like(parameter.array.numpy(), order="C")
        items = table.reshape(parameter.array.size, -1).view(np.uint8)
        numbers = self.backward.parameters.places_of(addresses_of(parameter.array)).reshape(len(items), -1)
        spans = (number_offsets(parameter.array.dtype)[:, None] + np.arange(8)).ravel()
        items[:, spans] = numbers.astype(float).view(np.uint8)
        return dict(columns_of(table))[place.column][parameter.rows(self.stepper.worlds)].astype(np.int64)


_REPLICAS: WeakKeyDictionary[Engine, Replica] = WeakKeyDictionary()


def replica_for(engine: Engine, history: History) -> Replica:
    """It is laid out for that history."""
    replica = _REPLICAS.pop(engine, None) or Replica(
        Backward(engine.plan, engine.device, engine.worlds, engine.stepper.most_threads)
    )
    replica.backward.fit(history.capacities)  # if this is refused, it is half laid out, and is not kept
    _REPLICAS[engine], engine.backward = replica, replica.backward
    return replica
