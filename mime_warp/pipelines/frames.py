"""What an environment's `render` shows."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mime_warp.simulation.rendering import camera_names, check_camera
from mime_warp.simulation.simulation import Simulation

RENDER_MODES = {"rgb_array": "color", "depth_array": "depth"}


def check_render_mode(mode: object) -> None:
    """Training scripts that ask for a window try again without it on a TypeError."""
    if mode not in (None, *RENDER_MODES):
        modes = " or ".join(map(repr, RENDER_MODES))
        raise TypeError(f"There is no render_mode {mode!r}. Record with `env.sim.record`, or use {modes}.")


def renderer(sim: Simulation, camera: str | None) -> Callable[[], dict[str, Any]]:
    """Gives the images of `camera`; or of the scene's first; or else of one that follows what moves."""
    engine = sim._engine  # noqa: SLF001
    if camera is None and not camera_names(engine.plan):
        from mime_warp.simulation.spectator import Spectator

        return Spectator(engine).render
    name = camera_names(engine.plan)[0] if camera is None else camera
    check_camera(engine.plan, name)
    return partial(sim.render, name)
