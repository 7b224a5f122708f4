"""`sim.render`: a camera's images of the state that the ports hold."""

from typing import Any

import numpy as np

from mime_warp.core.errors import refuse, suggest
from mime_warp.core.faults import guarded
from mime_warp.core.limits import PIXELS, check_limit
from mime_warp.kinds.camera import Camera
from mime_warp.simulation.engine import Engine


@guarded("rendering")
def render(engine: Engine, camera: str, device: bool, worlds: range | None = None) -> dict[str, Any]:
    """By default, of all worlds."""
    names = [name for name, node in engine.plan.nodes.items() if isinstance(node.settings, Camera)]
    if not isinstance(camera, str) or camera not in names:
        fix = suggest(str(camera), names) if names else 'Add one, as in scene.add("eye", mw.Camera()).'
        raise refuse("node.unknown", f"There is no camera {camera!r}.", fix)
    worlds, (width, height) = worlds or range(engine.worlds), engine.node(camera).settings.resolution
    check_limit(f"The pixels of '{camera}' in all worlds", len(worlds) * width * height, PIXELS, camera)
    from mime_warp.simulation.camera_views import view_of  # only a scene that is rendered needs its kernels

    images: dict[str, Any] = view_of(engine, camera, worlds).render(camera)
    return images if device else {name: np.array(image.numpy()) for name, image in images.items()}
