"""A built scene, running."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.errors import SceneError, SimulationError, refuse, suggest
from mime_warp.exporters.frames import Frame
from mime_warp.exporters.staging import OutputPath
from mime_warp.geometry.rotations import unit
from mime_warp.graph.ports import POSE
from mime_warp.interrupts import uninterrupted
from mime_warp.kernels.step import control
from mime_warp.recording import Recording
from mime_warp.scene_settings import SceneSettings
from mime_warp.settings import LARGEST
from mime_warp.solver.devices import choose_device
from mime_warp.solver.plan import Plan
from mime_warp.solver.stepper import Stepper
from mime_warp.solver.storage import Block
from mime_warp.state import PLACING_PORTS, WRITABLE_PORTS, CollisionSurface, collision_surface, objections
from mime_warp.values import check_worlds, chosen_worlds, spread, step_count, steps_in

LAUNCH_SECONDS = 0.05  # a launch cannot be interrupted, so each takes about this long


class Simulation:
    """Made by `Scene.build`. `worlds=` takes indices or a mask, and by default means all."""

    def __init__(self, plan: Plan, settings: SceneSettings, device: str, worlds: int, started: float) -> None:
        self._plan, self._settings = plan, settings
        self._worlds = check_worlds(worlds, plan, settings.record_world)
        self._device = choose_device(device)
        self._stepper = Stepper(plan, self._device, self._worlds)
        self._start = {key: block.read(key[0])[:1].copy() for key, block in self._stepper.blocks.items()}
        self._seconds = {
            "build": time.perf_counter() - started,
            "compile": 0.0,
            "stepping": 0.0,
            "output": 0.0,
        }
        with self._timing("compile"):
            self._stepper.compile()
        self._steps = 0
        self._stride = 1  # steps in a launch
        self._recordings: list[Recording] = []

    @property
    def time(self) -> Floats:
        """(worlds,) s."""
        return self._stepper.clock.steps.numpy() * self._settings.dt

    def step(self, steps: int = 1) -> None:
        """A world that fails keeps its last good state. The others go on, and then the error is raised."""
        self._step(steps, lambda _: None)

    def _step(self, steps: int, progress: Callable[[int], None]) -> None:
        left = step_count(steps)
        failed = np.zeros(self._worlds, bool)
        while left and not failed.all():
            count = min([left, self._stride, *(recording.steps_to_frame for recording in self._recordings)])
            with uninterrupted():
                failed = self._advance(count, failed)
            left -= count
            progress(count)
        if failed.any():
            worlds = np.flatnonzero(failed)
            raise SimulationError(
                f"After t = {self.time[worlds[0]]:g} s, world {worlds[0]} got a load or a velocity "
                f"that is not finite ({len(worlds)} of {self._worlds} worlds did). It keeps its last good "
                "state. Check the commands and the state that you gave it.",
                worlds.tolist(),
            )

    def _advance(self, count: int, failed: Bools) -> Bools:
        before, spent = self._stepper.clock.steps.numpy().copy(), self._seconds["stepping"]
        with self._timing("stepping"):
            failed = self._stepper.advance(count, failed)
        pace = (self._seconds["stepping"] - spent) / count
        self._stride = max(1, min(2 * self._stride, int(LAUNCH_SECONDS / max(pace, 1e-9))))
        taken = int((self._stepper.clock.steps.numpy() - before).max()) if failed.all() else count
        self._steps += taken
        for recording in self._recordings:
            with self._timing("output"):
                recording.stepped(taken)
        return failed

    def run(self, duration: float) -> None:
        """Step on for `duration` in s, rounded up to whole steps."""
        self.step(steps_in(duration, self._settings.dt))

    def read(self, node: str, port: str, worlds: ArrayLike | None = None) -> Floats:
        """A copy of a port or a command: (worlds, copies, ...)."""
        values = self._block(node, port).read(node)
        return values if worlds is None else values[chosen_worlds(worlds, self._worlds)]

    def array(self, node: str, name: str) -> Any:
        """The live Warp array behind a port or a command. What is written through it is not checked."""
        return self._block(node, name).view(node)

    def command(self, node: str, name: str, value: ArrayLike, worlds: ArrayLike | None = None) -> None:
        """Set a command from the next step on. It replaces a track until `reset`."""
        commands = self._node(node).commands
        if name not in commands:
            raise refuse(
                "setting.invalid", f"'{node}' has no command '{name}'.", suggest(str(name), commands), node
            )
        chosen = chosen_worlds(worlds, self._worlds)
        block = self._block(node, name)
        block.write(node, self._with(node, name, value, chosen))
        self._stepper.playbacks[block].stop(node, self._mask(chosen))

    def write(self, values: Mapping[str, ArrayLike], worlds: ArrayLike | None = None) -> None:
        """Set state ports, by "node/port", all or none. Refused if surfaces would touch or intersect."""
        chosen = chosen_worlds(worlds, self._worlds)
        state = {}
        for path, value in values.items():
            node, _, port = path.rpartition("/")
            self._block(node, port)
            if port not in WRITABLE_PORTS:
                fix = f"Write one of {', '.join(WRITABLE_PORTS)}; loads come from laws such as `wrench`."
                raise refuse("setting.invalid", f"'{path}' is worked out in each step.", fix, node)
            state[node, port] = new = self._with(node, port, value, chosen)
            if port == POSE.name:
                if not (np.linalg.norm(new[chosen, :, 3:], axis=2) > 0.0).all():
                    raise refuse(
                        "setting.invalid", f"'{path}' has a quaternion of zeros.", "Give (w, x, y, z).", node
                    )
                new[chosen, :, 3:] = unit(new[chosen, :, 3:])
        if any(port in PLACING_PORTS.values() for _, port in state):
            moving = self._moving(state)
            for world in chosen:
                if refusals := objections(self._plan, {n: v[world] for n, v in moving.items()}, world):
                    raise SceneError(refusals)
        for (node, port), new in state.items():
            self._block(node, port).write(node, new)
        self._forget(chosen)

    def reset(self, worlds: ArrayLike | None = None) -> None:
        """Put the state, the commands and the clock back to the start."""
        chosen = chosen_worlds(worlds, self._worlds)
        for (node, name), start in self._start.items():
            self._block(node, name).write(node, self._with(node, name, start, chosen))
        for playback in self._stepper.playbacks.values():
            playback.rewind(self._mask(chosen))
        steps = self._stepper.clock.steps
        steps.assign(np.where(self._mask(chosen), 0, steps.numpy()))
        self._forget(chosen)

    def surface(self, world: int = 0) -> CollisionSurface:
        """The collision surface now."""
        index = chosen_worlds([world], self._worlds)[0]
        return collision_surface(self._plan.parts, {name: v[index] for name, v in self._moving({}).items()})

    @contextmanager
    def record(
        self,
        usd: OutputPath | None = None,
        ports: OutputPath | None = None,
        preview: OutputPath | None = None,
    ) -> Iterator[None]:
        """Record the steps taken within the block. The files appear when it ends, even by an error."""
        recording = Recording(
            self._plan, self._settings, self._frame, float(self.time[self._settings.record_world])
        )
        with self._timing("output"):
            recording.open(usd, ports, preview, self._device)
        self._recordings.append(recording)
        try:
            yield
        finally:
            self._recordings.remove(recording)
            with self._timing("output"):
                recording.close()

    def report(self) -> dict[str, Any]:
        """Totals since the build. An iteration that several worlds take together counts once."""
        coupled = self._stepper.coupled
        totals = coupled.totals.numpy().tolist() if coupled else [0] * control.COUNTERS
        closest = float(coupled.outcome.closest.numpy().min()) if coupled else math.inf
        notes = list(self._plan.notes)
        if unconverged := totals[control.UNCONVERGED_STEPS]:
            notes.append(
                f"{unconverged} steps did not converge: free of intersection, but too slow. Try a smaller dt."
            )
        return {
            "device": self._device,
            "steps": self._steps,
            "seconds": dict(self._seconds),
            "collision_passes": totals[control.PASSES],
            "newton_iterations": totals[control.NEWTON_ITERATIONS],
            "linear_iterations": totals[control.LINEAR_ITERATIONS],
            "unconverged_steps": unconverged,
            "max_contacts": totals[control.MOST_CONTACTS],
            "min_distance": closest if closest < LARGEST else None,
            "notes": notes,
        }

    def _node(self, node: str) -> Any:
        if node not in self._plan.nodes:
            raise refuse("node.unknown", f"There is no node '{node}'.", suggest(str(node), self._plan.nodes))
        return self._plan.nodes[node]

    def _block(self, node: str, name: str) -> Block:
        self._node(node)
        if (node, name) not in self._stepper.blocks:
            known = [key for owner, key in self._stepper.blocks if owner == node]
            raise refuse(
                "read.not-published", f"'{node}' has no port '{name}'.", suggest(str(name), known), node
            )
        return self._stepper.blocks[node, name]

    def _with(self, node: str, name: str, value: ArrayLike, chosen: Ints) -> Floats:
        """The port's values, with `value` in the `chosen` worlds."""
        values = self.read(node, name)
        values[chosen] = spread(value, (len(chosen), *values.shape[1:]), node, name)
        return values

    def _mask(self, chosen: Ints) -> Bools:
        return np.bincount(chosen, minlength=self._worlds) > 0

    def _forget(self, chosen: Ints) -> None:
        if self._stepper.coupled:
            self._stepper.coupled.resume(self._mask(chosen))

    def _moving(self, changes: Mapping[tuple[str, str], Floats]) -> dict[str, Floats]:
        """The port that places each moving part, as it would be after `changes`."""
        keys = [(name, PLACING_PORTS[part.motion]) for name, part in self._plan.parts.items() if part.moves]
        return {key[0]: changes[key] if key in changes else self.read(*key) for key in keys}

    def _frame(self, when: float, ports: list[str]) -> Frame:
        moving = {name: values[self._settings.record_world] for name, values in self._moving({}).items()}
        return Frame(when, moving, {path: self.read(*path.rsplit("/", 1)) for path in ports})

    @contextmanager
    def _timing(self, activity: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self._seconds[activity] += time.perf_counter() - started
