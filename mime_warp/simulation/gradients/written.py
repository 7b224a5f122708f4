"""A state port as a variable: as though `sim.write` had set it just before the tape's first step."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.geometry.poses import unit
from mime_warp.graph.ports import POSE
from mime_warp.kinds.base import Kind
from mime_warp.runtime.plan import Plan
from mime_warp.runtime.stepper import Key
from mime_warp.simulation.gradients.differences import Derived, Response
from mime_warp.simulation.gradients.outset import Writing
from mime_warp.simulation.gradients.recorder import Recorder
from mime_warp.simulation.gradients.replica import HOLDS, Located, Replica
from mime_warp.simulation.gradients.rewinding import Adjoints
from mime_warp.simulation.gradients.setting_slopes import Chain
from mime_warp.simulation.gradients.snapshots import layout_of
from mime_warp.simulation.gradients.variables import Chained, Named, Variable
from mime_warp.simulation.set_state import StateUpdate


def written(recorder: Recorder, replica: Replica, key: Key, writing: Writing | None) -> Variable:
    """`writing` is the call that did set it, if that is known."""
    state = recorder.history.snapshots[0].state
    writing = writing or Writing(state, {key: recorder.history.layout.values(state, key)})
    if not _has_dependents(recorder.engine.plan, key[0]):
        return _Alone(key, writing.values[key])
    named, respond = Named(f"'{key[0]}/{key[1]}'", key[0]), _Writes(recorder, replica, key, writing)
    with named.moving():
        value = writing.values[key]
        derived = Derived(respond, value, next(respond(value[None])), is_offset=True)
        return Chained(
            recorder, named, value.shape[1:], [(np.arange(len(value)), Chain(derived, derived.quick()))]
        )


def _has_dependents(plan: Plan, node: str) -> bool:
    jointed = {solid.node for each in plan.mechanisms for solid in each.sites}
    jointed |= {joint.node for each in plan.mechanisms for joint in each.coordinates}
    return (
        node in jointed or type(plan.nodes[node].settings).mw_dependent_state is not Kind.mw_dependent_state
    )


class _Alone:
    """A port from which no other state follows."""

    worlds_axis, moves_start = 0, True

    def __init__(self, key: Key, value: Floats) -> None:
        self._key, self._value = key, value

    def wanted(self, replica: Replica) -> Iterable[Located]:
        return ()

    def gradient(self, replica: Replica, adjoints: Adjoints) -> Floats:
        slopes = adjoints.at(replica.locate(self._key)).reshape(self._value.shape)
        if self._key[1] == POSE.name:  # its quaternion is scaled to unit length
            given, own = self._value[..., 3:], slopes[..., 3:]
            own -= unit(given) * (own * unit(given)).sum(axis=-1, keepdims=True)
            own /= np.linalg.norm(given, axis=-1, keepdims=True)
        return slopes


class _Writes:
    """Responds to values of a port with the whole state after writing each, on the replica."""

    def __init__(self, recorder: Recorder, replica: Replica, key: Key, writing: Writing) -> None:
        self._history, self._replica, self._key, self._writing = recorder.history, replica, key, writing
        self._plans = recorder.outset.geometries(recorder.engine.plan)

    def __call__(self, values: Floats) -> Iterator[Response]:
        stepper, layout = self._replica.stepper, layout_of(self._replica.stepper)
        self._replica.take_parameters(self._history)
        for value in values:
            given = {key: each.copy() for key, each in (self._writing.values | {self._key: value}).items()}
            for each in (each for (_, port), each in given.items() if port == POSE.name):
                each[..., 3:] = unit(each[..., 3:])
            layout.mirror.write(self._writing.state)
            for plan, worlds in self._plans:
                own = {key: stepper.read(*key) for key in given}
                for key, each in own.items():
                    each[worlds] = given[key][worlds]
                StateUpdate(plan, stepper, own, worlds).apply(may_cross=True)
            state = layout.mirror.read()
            found: dict[Any, Floats] = {
                k: layout.values(state, k) for k in (*layout.stepped, *layout.commands)
            }
            yield found | (
                {HOLDS: stepper.mechanisms.chains.holds.numpy().copy()} if stepper.mechanisms else {}
            )
