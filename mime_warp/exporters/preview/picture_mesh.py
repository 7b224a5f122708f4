"""The triangles of several nodes, as one mesh that rays can be cast at."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import warp as wp

from mime_warp.arrays import Floats
from mime_warp.exporters.camera import Camera
from mime_warp.exporters.frames import Visual
from mime_warp.exporters.palette import Color, copy_shades
from mime_warp.exporters.placement import drawn_mesh, merged_triangles, world_vertices
from mime_warp.kernels.picture.surface import FAR, Surface, find_hidden, measure_faces, smooth_normals


def linear(colors: Floats) -> Floats:
    """Display colours in linear light, with a gamma of 2. The kernels undo this with a square root."""
    return colors * colors


class PictureMesh:
    """`surface` is what the kernels take. It is empty until the first `pose`."""

    def __init__(self, visuals: Sequence[Visual], colors: Mapping[str, Color], device: str) -> None:
        self.surface: Any = Surface()
        self._visuals = visuals
        self._device = device
        if not visuals:
            return
        firsts = np.cumsum([0] + [len(visual.poses) * drawn_mesh(visual)[0] for visual in visuals])
        corners = np.concatenate([merged_triangles(v).ravel() + firsts[i] for i, v in enumerate(visuals)])
        shades = [
            copy_shades(colors[v.name], len(v.poses)).repeat(len(drawn_mesh(v)[1]), axis=0) for v in visuals
        ]
        fan_sizes = np.bincount(corners, minlength=firsts[-1])
        self._corners = self._upload(corners, wp.int32)
        self._fans = self._upload(np.argsort(corners, kind="stable"), wp.int32)
        self._fan_starts = self._upload(np.concatenate([[0], np.cumsum(fan_sizes)]), wp.int32)
        self._face_normals = wp.empty(len(corners), dtype=wp.vec3, device=device)
        self._corner_angles = wp.empty(len(corners), dtype=wp.float32, device=device)
        self.surface.corner_normals = wp.empty(len(corners), dtype=wp.vec3, device=device)
        self.surface.colors = self._upload(linear(np.concatenate(shades)), wp.vec3)

    def pose(self, moving: Mapping[str, Floats], camera: Camera) -> None:
        """Put the triangles where a frame's `moving` says, in the picture units of `camera`."""
        if not self._visuals:
            return
        world = np.concatenate([world_vertices(visual, moving).reshape(-1, 3) for visual in self._visuals])
        # The BVH needs finite float32 bounds, even from a body that a failing run sent to infinity.
        limit = 100.0 * FAR
        scaled = np.nan_to_num(camera.to_picture_units(world), nan=limit).clip(-limit, limit)
        points = self._upload(scaled, wp.vec3)
        faces = [self._face_normals, self._corner_angles]
        count = len(self._corners)
        wp.launch(measure_faces, count, [points, self._corners], faces, device=self._device)
        fans = [self._corners, self._fan_starts, self._fans]
        wp.launch(smooth_normals, count, fans + faces, [self.surface.corner_normals], device=self._device)
        # Building a new BVH costs less than casting rays through one refitted to bodies that moved far.
        self._mesh = wp.Mesh(points, self._corners)
        self.surface.mesh = self._mesh.id

    def hides(self, places: Floats, camera: Camera) -> Floats:
        """1 for each of `places` (..., 3), in m, that this mesh hides from the camera it was posed for."""
        points = places.reshape(-1, 3)
        hidden = wp.empty(len(points), dtype=wp.int32, device=self._device)
        eye = wp.vec3(*camera.to_picture_units(camera.eye))
        targets = self._upload(camera.to_picture_units(points), wp.vec3)
        wp.launch(find_hidden, len(points), [self.surface, eye, targets], [hidden], device=self._device)
        return np.array(hidden.numpy(), float).reshape(places.shape[:-1])

    def _upload(self, values: np.ndarray, dtype: Any) -> Any:
        numbers = values.astype(np.int32 if dtype is wp.int32 else np.float32)
        return wp.array(numbers, dtype=dtype, device=self._device)
