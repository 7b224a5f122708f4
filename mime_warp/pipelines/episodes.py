"""Episodes in each world of a simulation. Both of Gymnasium's environments are thin layers over this."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mime_warp.arrays import Bools, Floats
from mime_warp.core.errors import SceneError, SimulationError, refuse
from mime_warp.core.settings import Count, Settings
from mime_warp.importers.scene_file import load
from mime_warp.pipelines.controls import Actions
from mime_warp.pipelines.observations import Observations
from mime_warp.scene.scene import Scene
from mime_warp.simulation.arguments import split_port, steps_in
from mime_warp.simulation.simulation import Simulation

DRAWS = 100  # attempts to draw a start that does not intersect


@dataclass(frozen=True, kw_only=True)
class Task:
    """What an agent does in a scene. `reward` and `terminated` give one value for each world."""

    actions: Mapping[str, tuple[ArrayLike, ArrayLike]]  # "node/command": (low, high)
    observations: Sequence[str]  # "node/port", or an image as in "camera/depth"
    reward: Callable[[Simulation], ArrayLike]
    terminated: Callable[[Simulation], ArrayLike] | None = None
    start: Callable[[np.random.Generator], Mapping[str, ArrayLike]] | None = None  # for one world
    substeps: int = 1  # of the scene, for each action


class _Lengths(Settings):
    substeps: Count
    max_episode_steps: Count | None


class Transition(NamedTuple):
    """Each is (worlds,)."""

    rewards: Floats
    terminated: Bools
    truncated: Bools
    failed: Bools


class Episodes:
    def __init__(
        self,
        scene: Scene | str | os.PathLike[str],
        task: Task,
        worlds: int,
        steps: int | None,
        device: str,
        threads: int | None,
    ) -> None:
        scene = scene if isinstance(scene, Scene) else load(scene)
        lengths = _Lengths(substeps=task.substeps, max_episode_steps=steps)
        self._task, self._substeps = task, lengths.substeps
        self._length = lengths.max_episode_steps or math.ceil(
            steps_in(scene.duration, scene.dt) / self._substeps
        )
        self.sim = scene.build(device, worlds, threads=threads)
        self._nodes = dict(scene.nodes)
        self.actions = Actions(self.sim, self._nodes, task.actions)
        self.observations = Observations(self.sim, self._nodes, task.observations)
        self.period = scene.dt * self._substeps  # s, of an action
        self._ages = np.zeros(worlds, np.int64)

    def begin(self, generators: Mapping[int, np.random.Generator]) -> None:
        """Start new episodes in these worlds. Each draws its start from its own generator."""
        worlds = list(generators)
        self._ages[worlds] = 0
        self.sim.reset(worlds)
        if not (draw := self._task.start):
            return
        starts = {world: draw(generator) for world, generator in generators.items()}
        with suppress(SceneError):
            return self._put(starts)
        for world, start in starts.items():
            for left in reversed(range(DRAWS)):
                try:
                    self.sim.reset([world])
                    self._put({world: start})
                    break
                except SceneError as error:
                    if not left or any(each.code != "start.intersecting" for each in error.refusals):
                        raise
                start = draw(generators[world])

    def _put(self, starts: Mapping[int, Any]) -> None:
        alike: dict[tuple[Any, ...], list[int]] = {}
        for world, start in starts.items():
            if not isinstance(start, Mapping):
                fix = 'Return a table, as in {"ball/body.twist": rng.normal(size=6)}.'
                raise refuse("setting.invalid", f"`start` returned {start!r}.", fix)
            alike.setdefault(tuple((path, np.shape(start[path])) for path in start), []).append(world)
        for worlds in alike.values():
            state = {}
            for path in sorted(starts[worlds[0]], key=self._is_setting, reverse=True):
                if self._is_setting(path):
                    self._set(path, [starts[world][path] for world in worlds], worlds)
                    continue
                node, name = split_port(path)
                values = np.array([starts[world][path] for world in worlds])
                # A value's rank decides its meaning, so pad it, or the axis of worlds would be taken for the
                # port's.
                missing = self.sim.read(node, name).ndim - 1 - values.ndim
                values = np.expand_dims(values, tuple(range(1, 1 + missing)))
                if name in self._nodes[node].mw_own_commands():
                    self.sim.command(node, name, values, worlds)
                else:
                    state[path] = values
            if state:
                self.sim.write(state, worlds)

    def _set(self, path: str, values: list[Any], worlds: list[int]) -> None:
        """In one call if they are single numbers. The rank of a stack of vectors could be misread."""
        if all(isinstance(each, float | int) and not isinstance(each, bool) for each in values):
            return self.sim.set(path, np.reshape(values, (-1, 1)), worlds)
        for world, value in zip(worlds, values, strict=True):
            self.sim.set(path, value, [world])

    def _is_setting(self, path: str) -> bool:
        """Whether it is a setting's path, not "node/port".

        Only a quoted name in the former may hold a slash.
        """
        return "/" not in str(path).rpartition('"')[2].rpartition("'")[2]

    def advance(self, actions: ArrayLike, live: Bools) -> Transition:
        """Worlds that are not `live` are about to be reset: they take no action, and earn nothing."""
        failed = self.actions.apply(actions, live)
        try:
            self.sim.step(self._substeps)
        except SimulationError as error:
            if not error.worlds:
                raise
            failed[error.worlds] = True
        self._ages += 1
        rewards, terminated = self._judged("reward"), np.zeros_like(live)
        if self._task.terminated:
            terminated = self._judged("terminated") != 0.0
        truncated = failed | (self._ages >= self._length)
        return Transition(np.where(live, rewards, 0.0), terminated & live, truncated & live, failed & live)

    def _judged(self, name: str) -> Floats:
        given, worlds = getattr(self._task, name)(self.sim), len(self._ages)
        values = np.asarray(given)
        if values.dtype.kind not in "biuf" or (
            values.ndim and (len(values), values.size) != (worlds, worlds)
        ):
            what = f"values shaped {values.shape}" if values.ndim else repr(given)
            fix = f"Return a number for each of the {worlds} worlds. Ports are (worlds, copies, ...)."
            raise refuse("setting.invalid", f"`{name}` returned {what}.", fix)
        return np.broadcast_to(values.ravel(), worlds).astype(float)
