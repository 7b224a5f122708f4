"""An environment's observations: ports as one flat row for each world, and the images of cameras."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mime_warp.core.errors import refuse, suggest
from mime_warp.kinds.base import Kind
from mime_warp.kinds.camera import Camera
from mime_warp.simulation.arguments import split_port
from mime_warp.simulation.rendering import IMAGES
from mime_warp.simulation.simulation import Simulation

STATE = "state"  # the key of the ports, beside images


class Observations:
    def __init__(self, sim: Simulation, nodes: Mapping[str, Kind], paths: Sequence[str]) -> None:
        self._sim = sim
        named = [split_port(path) for path in ([paths] if isinstance(paths, str) else paths)]
        if not named:
            raise refuse("setting.invalid", "`observations` is empty.", 'List ports, as in "ball/body.pose".')
        self._images = [each for each in named if isinstance(nodes.get(each[0]), Camera)]
        self._ports = [each for each in named if each not in self._images]
        for camera, name in self._images:
            if name not in IMAGES:
                message = f"The camera '{camera}' has no image '{name}'."
                raise refuse("read.not-published", message, suggest(name, IMAGES), camera)
        self.read()  # which refuses a port that is not there

    def read(self) -> Any:
        """(worlds, size); or with images, a dict by their paths that has it under `STATE`."""
        values = [self._sim.read(*port) for port in self._ports]
        state = {STATE: np.hstack([each.reshape(len(each), -1) for each in values])} if values else {}
        if not self._images:
            return state[STATE]
        rendered = {camera: self._sim.render(camera) for camera in dict(self._images)}
        return state | {f"{camera}/{name}": observed(rendered[camera], name) for camera, name in self._images}


def observed(images: Mapping[str, Any], name: str) -> NDArray[Any]:
    """Depths are float32, and zero where there is nothing, since infinity would spoil a network."""
    image = images[name]
    return np.where(np.isfinite(image), image, 0.0).astype(np.float32) if name == "depth" else image


def of_world(observations: Any, world: int) -> Any:
    if isinstance(observations, dict):
        return {key: values[world] for key, values in observations.items()}
    return observations[world]
