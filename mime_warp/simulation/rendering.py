"""`sim.render`: a camera's images of the state that the ports hold."""

from typing import Any

import numpy as np

from mime_warp.core.errors import refuse, suggest
from mime_warp.core.faults import guarded
from mime_warp.kinds.camera import Camera
from mime_warp.runtime.plan import Plan
from mime_warp.simulation.engine import Engine

IMAGES = ("color", "depth", "segmentation")


def camera_names(plan: Plan) -> list[str]:
    return [name for name, node in plan.nodes.items() if isinstance(node.settings, Camera)]


def check_camera(plan: Plan, camera: object) -> None:
    if not isinstance(camera, str) or camera not in camera_names(plan):
        names = camera_names(plan)
        fix = suggest(str(camera), names) if names else 'Add one, as in scene.add("eye", mw.Camera()).'
        raise refuse("node.unknown", f"There is no camera {camera!r}.", fix)


@guarded("rendering")
def render(engine: Engine, camera: str, device: bool, worlds: range | None = None) -> dict[str, Any]:
    """By default, of all worlds."""
    from mime_warp.simulation.camera_views import render_node  # other runs need not load its kernels

    check_camera(engine.plan, camera)
    images = render_node(engine, camera, worlds or range(engine.worlds))
    return images if device else {name: np.array(image.numpy()) for name, image in images.items()}
