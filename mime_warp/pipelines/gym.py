"""Gymnasium environments from any scene. `__all__` is public."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mime_warp.arrays import Bools, Floats
from mime_warp.core.errors import refuse
from mime_warp.core.limits import COPIES
from mime_warp.pipelines.episodes import Episodes, Task
from mime_warp.pipelines.frames import RENDER_MODES, check_render_mode, renderer
from mime_warp.pipelines.observations import observed, of_world
from mime_warp.scene.scene import Scene

try:
    from gymnasium import Env
    from gymnasium.error import ResetNeeded
    from gymnasium.spaces import Box, Dict
    from gymnasium.utils.seeding import np_random
    from gymnasium.vector import AutoresetMode, VectorEnv
    from gymnasium.vector.utils import batch_space
except ImportError as error:
    raise ImportError(
        "These environments need Gymnasium 1.1 or later. Run: pip install 'mime-warp[gym]'"
    ) from error

__all__ = ["SceneEnv", "SceneVectorEnv", "Task"]

Info = dict[str, Any]
# By their types: of ports, and of images of colour, depth and segmentation.
BOUNDS = {"float64": (-np.inf, np.inf), "uint8": (0, 255), "float32": (0.0, np.inf), "int32": (-1, COPIES)}


def _spaces(episodes: Episodes) -> tuple[Box | Dict, Box]:
    """Of one world's observations, and its actions."""
    low, high = (bound.astype(np.float32) for bound in (episodes.actions.low, episodes.actions.high))
    one = of_world(episodes.observations.read(), 0)
    if isinstance(one, dict):
        return Dict({key: _box(values) for key, values in one.items()}), Box(low, high)
    return _box(one), Box(low, high)


def _box(values: NDArray[Any]) -> Box:
    low, high = BOUNDS[values.dtype.name]
    return Box(low, high, values.shape, values.dtype.type)


def _renderer(env: "SceneEnv | SceneVectorEnv", camera: str | None, period: float) -> Callable[[], Any]:
    """Gives each world's frame in the environment's `render_mode`, or else None."""
    env.metadata = {**env.metadata, "render_modes": list(RENDER_MODES), "render_fps": 1.0 / period}
    if (mode := env.render_mode) is None:
        return lambda: None
    render = renderer(env.sim, camera)
    return lambda: tuple(observed(render(), RENDER_MODES[mode]))


class SceneEnv(Env):
    """One world. An episode lasts `max_episode_steps` actions, or by default the scene's `duration`."""

    metadata: dict[str, Any] = {"render_modes": list(RENDER_MODES)}  # noqa: RUF012

    def __init__(
        self,
        scene: Scene | str | os.PathLike[str],
        task: Task,
        *,
        max_episode_steps: int | None = None,
        device: str = "auto",
        threads: int | None = None,
        render_mode: str | None = None,
        camera: str | None = None,
    ) -> None:
        check_render_mode(render_mode)
        self._episodes = Episodes(scene, task, 1, max_episode_steps, device, threads)
        self._has_begun = False
        self.sim = self._episodes.sim
        self.observation_space, self.action_space = _spaces(self._episodes)
        self.render_mode = render_mode
        self._render = _renderer(self, camera, self._episodes.period)

    def render(self) -> Any:
        """(height, width, 3) of colour, or (height, width) of depth in m."""
        return (self._render() or (None,))[0]

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self._episodes.begin({0: self.np_random})
        self._has_begun = True
        return of_world(self._episodes.observations.read(), 0), {}

    def step(self, action: ArrayLike) -> tuple[Any, float, bool, bool, Info]:
        if not self._has_begun:
            raise ResetNeeded("Call `reset` before `step`.")
        transition = self._episodes.advance(np.asarray(action)[None], np.ones(1, bool))
        reward = float(transition.rewards[0])
        terminated, truncated, failed = (bool(each[0]) for each in transition[1:])
        return (
            of_world(self._episodes.observations.read(), 0),
            reward,
            terminated,
            truncated,
            {"failed": failed},
        )


class SceneVectorEnv(VectorEnv):
    """`num_envs` worlds of one simulation. It behaves as `SyncVectorEnv` does over so many `SceneEnv`s."""

    metadata = SceneEnv.metadata

    def __init__(
        self,
        scene: Scene | str | os.PathLike[str],
        task: Task,
        num_envs: int,
        *,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        device: str = "auto",
        threads: int | None = None,
        render_mode: str | None = None,
        camera: str | None = None,
    ) -> None:
        check_render_mode(render_mode)
        if autoreset_mode not in [*AutoresetMode, *(names := [mode.value for mode in AutoresetMode])]:
            message = f"There is no autoreset mode {autoreset_mode!r}."
            raise refuse("setting.invalid", message, f"Use one of: {', '.join(names)}.")
        self._mode = AutoresetMode(autoreset_mode)
        self._episodes = Episodes(scene, task, num_envs, max_episode_steps, device, threads)
        self._generators: dict[int, np.random.Generator] = {}
        self._ended = np.zeros(num_envs, bool)
        self.sim, self.num_envs, self.metadata = self._episodes.sim, num_envs, {"autoreset_mode": self._mode}
        self.single_observation_space, self.single_action_space = _spaces(self._episodes)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.render_mode = render_mode
        self._render = _renderer(self, camera, self._episodes.period)

    def render(self) -> Any:
        """A tuple with each world's frame."""
        return self._render()

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: Info | None = None
    ) -> tuple[Any, Info]:
        """World i takes `seed` + i, or `seed[i]`. `options["reset_mask"]` marks the worlds to reset."""
        seeds: list[int | None] = [None] * self.num_envs
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seeds = [int(seed) + world for world in range(self.num_envs)]
        elif seed is not None:
            seeds = list(seed)
        marked = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if len(seeds) != self.num_envs or marked.shape != (self.num_envs,) or marked.dtype != bool:
            message = f"The seeds or the `reset_mask` do not fit {self.num_envs} worlds."
            raise refuse("setting.invalid", message, "Give a seed, and true or false, for each.")
        for world in np.flatnonzero(marked).tolist():
            if (own := seeds[world]) is not None or world not in self._generators:
                self._generators[world] = np_random(None if own is None else int(own))[0]
        self._begin(marked)
        return self._episodes.observations.read(), {}

    def step(self, actions: ArrayLike) -> tuple[Any, Floats, Bools, Bools, Info]:
        waiting = self._ended.copy()
        if len(self._generators) < self.num_envs or (self._mode == AutoresetMode.DISABLED and waiting.any()):
            raise ResetNeeded("Call `reset` before `step`, for each world that has not begun or has ended.")
        rewards, terminated, truncated, failed = self._episodes.advance(actions, ~waiting)
        self._ended = terminated | truncated
        info: Info = {"failed": failed, "_failed": ~waiting}
        if self._mode == AutoresetMode.SAME_STEP and self._ended.any():
            waiting = self._ended.copy()
            info = self._with_endings(failed, waiting)
        self._begin(waiting)
        return self._episodes.observations.read(), rewards, terminated, truncated, info

    def _with_endings(self, failed: Bools, ended: Bools) -> Info:
        last, finals = self._episodes.observations.read(), np.full(self.num_envs, None, object)
        for world in np.flatnonzero(ended).tolist():
            finals[world] = of_world(last, world)
        return {
            "failed": np.zeros_like(failed),
            "_failed": ~ended,
            "final_obs": finals,
            "_final_obs": ended.copy(),
            "final_info": {"failed": failed, "_failed": ended.copy()},
            "_final_info": ended.copy(),
        }

    def _begin(self, marked: Bools) -> None:
        if marked.any():
            self._episodes.begin(
                {world: self._generators[world] for world in np.flatnonzero(marked).tolist()}
            )
            self._ended[marked] = False
