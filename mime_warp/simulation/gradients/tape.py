"""The tape, as users see it."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.core.errors import SceneError, SimulationError, not_differentiated, refuse
from mime_warp.core.faults import explaining
from mime_warp.core.files import caching_reads
from mime_warp.runtime.backward import Backward
from mime_warp.runtime.stepper import Key
from mime_warp.simulation.arguments import spread
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.gradients.history import History
from mime_warp.simulation.gradients.paths import Outset, variable_at
from mime_warp.simulation.gradients.rewinding import Rewinding
from mime_warp.simulation.parameters.variants import ACTING, WANTED
from mime_warp.simulation.report import unconverged_steps
from mime_warp.simulation.set_value import worlds_at_start


class Tape:
    """Made by `Simulation.tape`. It holds the steps that are taken within its `with` block."""

    def __init__(self, recorder: "_Recorder") -> None:
        self._recorder = recorder
        self._seeds: dict[int, dict[Key, Floats]] = defaultdict(dict)

    def seed(self, slopes: Mapping[str, ArrayLike]) -> None:
        """Add to the loss's derivatives by ports as they are now, by "node/port": (worlds, copies, ...).

        Each world has its own loss. After the block, "now" is the tape's end.
        """
        engine, taken = self._recorder.engine, {}
        for path, slope in slopes.items():
            node, _, port = str(path).rpartition("/")
            buffer = engine.buffer(node, port)
            if port in engine.plan.nodes[node].commands:
                fix = "Add the loss's own derivative by it to the gradient."
                raise refuse(
                    "setting.invalid", f"'{path}' is a command, and only ports are seeded.", fix, node
                )
            taken[node, port] = spread(slope, buffer.shapes[node], node, port, buffer.shape == (-1,))
        now = self._seeds[self._recorder.steps]
        now |= {key: now.get(key, 0.0) + slope for key, slope in taken.items()}

    def clear(self) -> None:
        """Drop the seeds, for the gradient of another loss."""
        self._seeds.clear()

    def gradient(self, paths: str | Sequence[str]) -> dict[str, Floats]:
        """The loss's derivatives, by path.

        A setting gives (worlds, ...), and a command (steps, worlds, copies, ...). A port that `sim.write`
        takes gives (worlds, copies, ...), by its value at the tape's start.
        """
        recorder, engine = self._recorder, self._recorder.engine
        if not any(self._seeds.values()):
            raise refuse(
                "setting.invalid", "The tape has no seed, and so no loss.", "Call `tape.seed` first."
            )
        history, outset = recorder.checked()
        with explaining("taking a gradient"), caching_reads(engine.files):
            variables = {
                path: variable_at(engine, outset, path)
                for path in ([paths] if isinstance(paths, str) else paths)
            }
            backward = _backward_of(engine)
            backward.fit(history.capacities())
            wanted = np.concatenate(
                [np.empty(0, np.int64), *(each.parameters(backward) for each in variables.values())]
            )
            adjoints = Rewinding(backward, history, self._seeds).run(wanted)
            gradients = {path: each.gradient(backward, adjoints) for path, each in variables.items()}
        for path, each in gradients.items():
            if not np.isfinite(each).all():
                worlds = np.flatnonzero(
                    ~np.isfinite(each.swapaxes(0, 1) if path in _commands(engine) else each)
                    .reshape(engine.worlds, -1)
                    .all(axis=1)
                )
                message = (
                    f"The gradient by {path} is not finite in world {worlds[0]}. Take it over fewer steps."
                )
                raise SimulationError(message, worlds.tolist())
        if recorder.unconverged:
            message = (
                f"{recorder.unconverged} steps of the tape did not converge, so its gradient is inexact."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return gradients


def _commands(engine: Engine) -> set[str]:
    return {f"{node}/{name}" for node, planned in engine.plan.nodes.items() for name in planned.commands}


def _backward_of(engine: Engine) -> Backward:
    stepper = engine.stepper
    engine.backward = engine.backward or Backward(
        engine.plan, engine.device, engine.worlds, stepper.most_threads
    )
    if stepper.mechanisms and stepper.mechanisms.expects_loads and engine.backward.stepper.mechanisms:
        engine.backward.stepper.mechanisms.expect_loads()
    return engine.backward


class _Recorder:
    """The engine's `Taping`. Its history begins with the first step, so all that is set before counts."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self._history = engine, None
        self._commanded: dict[Key, Ints] = {}
        self._obstacle: SceneError | None = None
        self.unconverged = 0

    _history: History | None

    @property
    def steps(self) -> int:
        return self._history.steps if self._history else 0

    @property
    def steps_to_go(self) -> int:
        return self.begun().steps_to_go

    def begun(self) -> History:
        if self._history is None:
            engine = self.engine
            engine.settle()
            variants = engine.variants
            at_start = worlds_at_start(engine)
            assignments = [
                [
                    *variants.of[WANTED if at_start[k] else ACTING, k].assignments,
                    *variants.arrays.assignments(k),
                ]
                if variants
                else []
                for k in range(engine.worlds)
            ]
            self._outset = Outset(assignments, at_start, self._commanded)
            self._history, self._unconverged_before = History(engine.stepper), unconverged_steps(engine)
        return self._history

    def commanded(self, key: Key, worlds: Bools) -> None:
        never = np.full(self.engine.worlds, np.iinfo(np.int64).max)
        self._commanded[key] = np.minimum(
            self._commanded.get(key, never), np.where(worlds, self.steps, never)
        )

    def launching(self) -> None:
        for array, before in self.begun().notice_changes():
            self._obstacle = self._obstacle or self._written_state(array, before)

    def _written_state(self, array: Any, before: NDArray[Any]) -> SceneError | None:
        for (node, name), buffer in self.engine.stepper.port_buffers().items():
            if buffer.array is array and (array.numpy() != before)[buffer.rows[node]].any():
                planned = self.engine.plan.nodes[node]
                if name not in planned.commands and all(each.name != name for each in planned.ports.accepts):
                    what = f"'{node}/{name}', which was written after {self.steps} steps of the tape"
                    return not_differentiated(what, "Write it before the tape, or begin another.", node)
        return None

    def stepped(self, steps: int) -> None:
        self.begun().stepped(steps)

    def failed(self) -> None:
        self._obstacle = self._obstacle or not_differentiated(
            "a step in which a world failed", "Begin another tape."
        )

    def close(self) -> None:
        self.begun()
        self.unconverged = unconverged_steps(self.engine) - self._unconverged_before

    def checked(self) -> tuple[History, Outset]:
        if self._obstacle:
            raise self._obstacle
        if self.engine.taping is self:
            self.close()
        return self.begun(), self._outset


@contextmanager
def taping(engine: Engine) -> Iterator[Tape]:
    if engine.taping:
        raise refuse(
            "setting.invalid", "This simulation is on a tape already.", "End that one's block first."
        )
    engine.taping = recorder = _Recorder(engine)
    engine.watchers.append(recorder)
    try:
        yield Tape(recorder)
    finally:
        engine.taping = None
        engine.watchers.remove(recorder)
    recorder.close()
