"""A state port as a variable: as though `sim.write` had set it just before the tape's first step."""

from collections.abc import Iterable

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.geometry.poses import unit
from mime_warp.graph.ports import POSE
from mime_warp.kinds.base import Kind
from mime_warp.runtime.stepper import Key
from mime_warp.simulation.gradients.differences import Derived, Response
from mime_warp.simulation.gradients.outset import Writing
from mime_warp.simulation.gradients.recorder import Recorder
from mime_warp.simulation.gradients.replica import Located, Replica
from mime_warp.simulation.gradients.rewinding import Adjoints
from mime_warp.simulation.gradients.setting_slopes import Chain
from mime_warp.simulation.gradients.variables import Chained, Named, Variable


def written(recorder: Recorder, key: Key, writing: Writing | None) -> Variable:
    """`writing` is the call that did set it, if that is known."""
    state = recorder.history.snapshots[0].state
    writing = writing or Writing(state, {key: recorder.history.layout.values(state, key)})
    if type(recorder.engine.plan.nodes[key[0]].settings).mw_dependent_state is Kind.mw_dependent_state:
        return _Direct(key, writing.values[key])
    return _WithDependents(recorder, key, writing)


class _Direct:
    """A port from which the host derives no other state."""

    worlds_axis = 0

    def __init__(self, key: Key, value: Floats) -> None:
        self._key, self._value = key, value

    def wanted(self, replica: Replica) -> Iterable[Located]:
        return ()

    def gradient(self, replica: Replica, adjoints: Adjoints) -> Floats:
        replica.check_variable(self._key)
        slopes = adjoints.written[replica.locate(self._key).places].reshape(self._value.shape)
        if self._key[1] == POSE.name:  # its quaternion is scaled to unit length
            given, own = self._value[..., 3:], slopes[..., 3:]
            own -= unit(given) * (own * unit(given)).sum(axis=-1, keepdims=True)
            own /= np.linalg.norm(given, axis=-1, keepdims=True)
        return slopes


class _WithDependents(Chained):
    """One from which it does, as a rod's frames follow its vertices."""

    if_unlike = "writing it would change the rest of that node's state", "Write it before the tape."

    def __init__(self, recorder: Recorder, key: Key, writing: Writing) -> None:
        layout, (name, port), value = recorder.history.layout, key, writing.values[key]
        node, named = recorder.engine.plan.nodes[name], Named(f"'{name}/{port}'", name)
        others = {each: values for (owner, each), values in writing.values.items() if owner == name}

        def state_with(value: Floats) -> Response:
            given = others | {port: value}
            if (poses := given.get(POSE.name)) is not None:
                given[POSE.name] = np.concatenate([poses[..., :3], unit(poses[..., 3:])], axis=-1)
            given |= node.settings.mw_dependent_state(
                node.model, given, lambda k: layout.values(writing.state, (name, k))
            )
            return {(name, each): values for each, values in given.items()}

        with named.moving():
            derived = Derived(
                lambda values: map(state_with, values), value, state_with(value), is_offset=True
            )
            start = recorder.history.snapshots[0].state
            unlike = derived.unlike({k: layout.values(start, k) for k in derived.base})  # type: ignore[arg-type]
            chain = Chain(derived, derived.quick(), unlike)
        super().__init__(recorder, named, value.shape[1:], [(np.arange(len(value)), chain)])
