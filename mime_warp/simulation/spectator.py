"""A camera for a scene that has none. It frames what moves, and follows that if it goes far."""

from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.backend.memory import Memory, records
from mime_warp.exporters.camera import HALF_HEIGHT, viewpoints
from mime_warp.exporters.frames import RecordingLayout
from mime_warp.exporters.placement import bounds, box_corners, drawn_visuals, plane_poses, world_vertices
from mime_warp.geometry.poses import orientation_of, pose_of, rotations
from mime_warp.graph.ports import FRAME_POSES, POSE, POSITIONS
from mime_warp.kernels.base.algebra import f64
from mime_warp.kernels.sensors.mounts import Mount
from mime_warp.kinds.systems.mounts import as_transforms
from mime_warp.simulation.camera_views import Lens, View
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.recording.visuals import visuals_of

RESOLUTION = (480, 360)
MARGIN = 0.1  # of the subject's size: how far it may stray before the camera follows


class Spectator:
    """Make it while the worlds are at their start."""

    def __init__(self, engine: Engine) -> None:
        self._engine, up = engine, engine.settings.up
        layout = RecordingLayout(tuple(visuals_of(engine.plan)), up, 0.0)
        moving, fixed = drawn_visuals(layout)
        points = [world_vertices(each, {}).reshape(-1, 3) for each in moving or fixed]
        low, high = bounds(np.concatenate(points or [np.array([[-0.5] * 3, [0.5] * 3])]))
        self._slack = MARGIN * float(np.linalg.norm(high - low))
        corners = box_corners(np.array([low - self._slack, high + self._slack]))
        normals = rotations(plane_poses(layout))[:, :, 2]
        camera = viewpoints(corners, up, normals, RESOLUTION[0] / RESOLUTION[1])[0]
        self._pose, self._start = pose_of(camera.eye, orientation_of(camera.axes.T)), self._centers()
        memory = Memory(engine.stepper.launch.device)
        fovs = memory.constant(np.full(engine.worlds, 2.0 * np.arctan(HALF_HEIGHT)), f64)
        self._lens = Lens("the spectator", RESOLUTION, -1, memory.scratch(engine.worlds, Mount), fovs)
        self._view = View(engine, "visual", (), range(engine.worlds))

    def _centers(self) -> Floats:
        """(worlds, 3) m: the mean place of the nodes that move."""
        engine, places = self._engine, []
        for name, node in engine.plan.nodes.items():
            for port in [each for each in (POSE, FRAME_POSES, POSITIONS) if each in node.ports.publishes][:1]:
                points = engine.read(name, port.name)[..., :3]
                places.append(points.reshape(engine.worlds, -1, 3).mean(axis=1))
        return np.asarray(np.mean(places or [np.zeros((engine.worlds, 3))], axis=0))

    def render(self) -> dict[str, Any]:
        """As `sim.render`."""
        strayed = self._centers() - self._start
        followed = 1.0 - self._slack / np.maximum(np.linalg.norm(strayed, axis=1, keepdims=True), self._slack)
        poses = pose_of(self._pose[:3] + followed * strayed, self._pose[3:])
        self._lens.mounts.assign(records(Mount, len(poses), offset=as_transforms(poses)))
        return {name: np.array(image.numpy()) for name, image in self._view.render(self._lens).items()}
