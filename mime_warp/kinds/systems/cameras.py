"""The system of cameras. It adds nothing to the step: `sim.render` reads it."""

from typing import Any

import numpy as np

from mime_warp.kinds.systems.mounts import lay_out_mounts
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import BuiltinSystem


class CameraSystem(BuiltinSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        self.mounts = lay_out_mounts(group, group.prepared, affects_contact=False)
        self.fovs = group.values("fov")
        # A constant, so that `sim.set` refuses to change either.
        shared = [(*node.resolution, node.meshes == "visual") for node in group.nodes.values()]
        self._shared = group.memory.constant(np.ravel(shared), int)
        self.views: dict[range, Any] = {}  # by their worlds, made when a camera is first rendered
