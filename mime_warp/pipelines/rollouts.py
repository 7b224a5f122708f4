"""A run from the start as a function of arrays, and its transpose. PyTorch's and JAX's rollouts wrap it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.core.errors import refuse
from mime_warp.runtime.stepper import Key
from mime_warp.scene.overrides import form_of
from mime_warp.simulation import access, stepping
from mime_warp.simulation.arguments import spread, step_count
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.gradients.gradient import gradients
from mime_warp.simulation.gradients.outset import Writing
from mime_warp.simulation.gradients.paths import Path, input_path, seeded_port, variable_path
from mime_warp.simulation.gradients.recorder import Recorder
from mime_warp.simulation.gradients.snapshots import layout_of
from mime_warp.simulation.gradients.tape import recording
from mime_warp.simulation.gradients.variables import summed_to
from mime_warp.simulation.parameters.array_values import overlap
from mime_warp.simulation.set_value import set_value
from mime_warp.simulation.simulation import Simulation


class Taped(NamedTuple):
    """One run of a `Rollout`."""

    inputs: dict[str, Floats]
    recorder: Recorder
    writing: Writing | None


def shapes_of(inputs: Any) -> dict[str, tuple[int, ...]]:
    """Of a rollout's inputs, each an array of any library, or plain numbers."""
    if not isinstance(inputs, Mapping):
        fix = 'Give a dict by path, as in {"nodes.ball.velocity": velocity}.'
        raise refuse("setting.invalid", f"{inputs!r:.60} is not a dict of inputs.", fix)
    shapes = {}
    for path, each in inputs.items():
        try:
            shapes[path] = tuple(each.shape if hasattr(each, "shape") else np.array(each, float).shape)
        except (TypeError, ValueError, RuntimeError):
            message = f"The input {path} is neither one array nor plain numbers."
            raise refuse("setting.invalid", message, "Stack its parts into one array.") from None
    return shapes


class Rollout:
    """`shapes` has those of its inputs, by path. `outputs` has those of its `ports`."""

    def __init__(
        self, sim: Simulation, steps: int, shapes: Mapping[str, tuple[int, ...]], ports: str | Sequence[str]
    ) -> None:
        if not isinstance(sim, Simulation):
            raise refuse("setting.invalid", f"{sim!r:.60} is not a simulation.", "Give it `scene.build()`.")
        self._engine: Engine = sim._engine  # noqa: SLF001
        engine, self._steps = self._engine, step_count(steps)
        self._paths = {text: input_path(engine, text) for text in shapes}
        self._ports = {k: seeded_port(engine, k) for k in ([ports] if isinstance(ports, str) else ports)}
        self.outputs = {k: (self._steps, *self._shape_of(key)) for k, key in self._ports.items()}
        self._sources = {
            k: self._sources_of(path, shapes[k]) for k, path in self._paths.items() if path.kind != "setting"
        }
        for path in self._of_kind("setting"):
            for other in self._paths.values():
                is_same = other.kind == "command" and other.keys == path.keys[1:]
                if is_same or (other.kind == "setting" and other != path and overlap(other.keys, path.keys)):
                    message = f"{other.text} would replace {path.text}."
                    raise refuse("setting.invalid", message, "Give one of the two.")

    def _of_kind(self, kind: str) -> list[Path]:
        return [path for path in self._paths.values() if path.kind == kind]

    def _shape_of(self, key: Key) -> tuple[int, ...]:
        return self._engine.buffer(*key).shapes[key[0]]

    def _sources_of(self, path: Path, shape: tuple[int, ...]) -> Ints:
        """(worlds, copies, ...): which number of the input each takes, or of a command's one step."""
        if path.kind == "command":
            if shape[:1] not in ((1,), (self._steps,)):
                message = f"'{path.text}' is shaped {shape}, but a command's first axis counts the steps."
                fix = f"Give it {self._steps} rows, or one for all steps."
                raise refuse("setting.invalid", message, fix, path.key[0])
            shape = shape[1:]
        numbers, by_joint = (
            np.arange(np.prod(shape)).reshape(shape),
            self._engine.buffer(*path.key).shape == (-1,),
        )
        return spread(numbers, self._shape_of(path.key), *path.key, by_joint).astype(np.int64)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Floats]:
        """The ports after each step."""
        values = {path: np.array(each, float) for path, each in inputs.items()}
        self._start(values)
        return self._step(values)

    def run_on_tape(self, inputs: Mapping[str, Any]) -> tuple[dict[str, Floats], Taped]:
        values = {path: np.array(each, float) for path, each in inputs.items()}
        writing = self._start(values)
        with recording(self._engine) as recorder:
            return self._step(values), Taped(values, recorder, writing)

    def _start(self, values: Mapping[str, Floats]) -> Writing | None:
        engine = self._engine
        engine.reset()
        for path in self._of_kind("setting"):
            set_value(engine, path.text, values[path.text], None)
        engine.settle()
        if not (ports := self._of_kind("state")):
            return None
        before = layout_of(engine.stepper).mirror.read()
        access.write(engine, {path.text: values[path.text] for path in ports})
        return Writing(before, {k.key: values[k.text].ravel()[self._sources[k.text]] for k in ports})

    def _step(self, values: Mapping[str, Floats]) -> dict[str, Floats]:
        engine, commands = self._engine, self._of_kind("command")
        outputs = {path: np.empty(shape) for path, shape in self.outputs.items()}
        layout = layout_of(engine.stepper)
        for step in range(self._steps):
            for path in commands:
                if step < len(values[path.text]):
                    access.command(engine, *path.key, values[path.text][step])
            stepping.step(engine, 1)
            state = layout.mirror.read()
            for text, key in self._ports.items():
                outputs[text][step] = layout.values(state, key)
        return outputs

    def pull_back(self, taped: Taped, slopes: Mapping[str, Any], paths: Iterable[str]) -> dict[str, Floats]:
        """From a loss's derivatives by some outputs, those by some inputs. Each is shaped as its own."""
        seeds: dict[int, dict[Key, Floats]] = {}
        for text, each in slopes.items():
            slope = np.asarray(each, float)
            if not np.isfinite(slope).all():
                message = f"The loss's derivative by '{text}' is not finite."
                raise refuse("setting.invalid", message, "Check the loss, as for the root of a zero.")
            for step in np.flatnonzero(slope.any(axis=tuple(range(1, slope.ndim)))).tolist():
                seeds.setdefault(step + 1, {})[self._ports[text]] = slope[step]
        variables = [variable_path(self._engine, text) for text in paths]
        found = gradients(taped.recorder, seeds, variables, taped.writing)
        return {k.text: self._as_input(k, found[k.text], taped.inputs[k.text]) for k in variables}

    def _as_input(self, path: Path, gradient: Floats, value: Floats) -> Floats:
        if path.kind == "setting":
            joints = len(self._engine.node(path.keys[1]).names.joints) if path.keys[0] == "nodes" else 0
            has_worlds = value.ndim > form_of(self._engine.scene, path.keys, value, joints)[0]
            return summed_to(gradient, value.shape if has_worlds else (1, *value.shape)).reshape(value.shape)
        sources, result = self._sources[path.text], np.zeros(value.shape)
        if path.kind == "state":
            np.add.at(result.reshape(-1), sources, gradient)
        else:
            rows = np.minimum(np.arange(self._steps), len(value) - 1).reshape(-1, *(1,) * sources.ndim)
            np.add.at(result.reshape(len(value), -1), (rows, sources), gradient)
        return result
