"""Draws the `Visual`s, and hears the mouse on them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import viser

from mime_warp.arrays import Floats
from mime_warp.exporters.frames import RecordingLayout, Visual
from mime_warp.exporters.framing import body_boxes
from mime_warp.exporters.palette import Color, copy_shades, node_colors
from mime_warp.exporters.placement import drawn_visuals, merged_triangles, world_vertices
from mime_warp.geometry.poses import axes_of
from mime_warp.viewer.page.meshes import as_bytes, creased, instance_colors
from mime_warp.viewer.source import Source
from mime_warp.viewer.viewport import PAGE_SIZE, Viewport, centers_of

GLASS = 0.35  # opacity


class Body:
    """One visual. Copies of a rigid shape are instances, so that a frame sends only their poses."""

    def __init__(
        self, scene: viser.SceneApi, name: str, visual: Visual, color: Color, viewport: Viewport
    ) -> None:
        self.visual, self._viewport = visual, viewport
        self._shown: Floats | None = None
        self.handle: Any
        copies = len(visual.poses)
        look: Any = {"side": "double", "color": tuple(as_bytes(np.array(color)).tolist())}
        if visual.motion == "deformable":  # one mesh holds all its copies
            vertices, triangles = viewport.scaled(world_vertices(visual, {})), merged_triangles(visual)
        else:
            vertices, triangles = viewport.scale * visual.vertices, visual.triangles
        self._originals, triangles = creased(vertices.reshape(-1, 3), triangles)
        vertices = vertices.reshape(-1, 3)[self._originals]
        if copies == 1 or visual.motion == "deformable":
            self.handle = scene.add_mesh_simple(name, vertices, triangles, **look)
        else:
            self.handle = scene.add_batched_meshes_simple(
                name,
                vertices,
                triangles,
                visual.poses[:, 3:],
                viewport.scaled(visual.poses[:, :3]),
                batched_colors=instance_colors(copy_shades(color, copies)),
                lod="off",
                side="double",
            )
        if visual.motion != "deformable":
            self.move(visual.poses)

    def move(self, state: Floats) -> None:
        """`state` is as a frame's `moving` holds it."""
        if self._shown is not None and np.array_equal(state, self._shown):
            return
        self._shown = state
        if self.visual.motion == "deformable":
            points = world_vertices(self.visual, {self.visual.name: state}).reshape(-1, 3)
            self.handle.vertices = self._viewport.scaled(points[self._originals])
        elif len(state) == 1:
            self.handle.position, self.handle.wxyz = self._viewport.scaled(state[0, :3]), state[0, 3:]
        else:
            self.handle.batched_positions = self._viewport.scaled(state[:, :3])
            self.handle.batched_wxyzs = state[:, 3:]

    def nearest(self, distances_of: Callable[[Floats], Floats]) -> tuple[int, int]:
        """Of one that deforms: the copy and the vertex with the least of those distances."""
        assert self._shown is not None
        outer = np.unique(self.visual.triangles)
        distances = distances_of(self._shown[:, outer])
        copy, vertex = np.unravel_index(distances.argmin(), distances.shape)
        return int(copy), int(outer[vertex])


class Bodies:
    """All of one set of `visuals`, below the scene's node `name`."""

    def __init__(self, scene: viser.SceneApi, name: str, source: Source, visuals: Sequence[Visual]) -> None:
        self.root = scene.add_frame(name, show_axes=False)
        layout, viewport = RecordingLayout(tuple(visuals), source.up, 0.0), source.viewport
        colors = node_colors(RecordingLayout((*source.visuals, *visuals), source.up, 0.0))
        moving, fixed = drawn_visuals(layout)
        self.bodies = [
            Body(scene, f"{name}/{number}", visual, colors[visual.name], viewport)
            for number, visual in enumerate(moving + fixed)
        ]
        starts = centers_of({v.name: v.poses for v in moving})
        self._vessels = {visual.name for visual in fixed if _encloses(body_boxes([visual], {}), starts)}
        self._is_see_through: bool | None = None
        planes = (pose for visual in visuals if visual.shape == "plane" for pose in visual.poses)
        for number, pose in enumerate(planes):
            _add_plane(scene, f"{name}/plane {number}", pose, viewport)

    def show(self, moving: Mapping[str, Floats], is_see_through: bool) -> None:
        for body in self.bodies:
            if body.visual.motion != "fixed" and body.visual.name in moving:
                body.move(moving[body.visual.name])
            if is_see_through != self._is_see_through:
                is_glass = is_see_through or body.visual.name in self._vessels
                body.handle.opacity, body.handle.cast_shadow = GLASS if is_glass else None, not is_glass
        self._is_see_through = is_see_through


def _encloses(boxes: Floats, points: Floats) -> bool:
    """Whether one of a fixed thing's `boxes` (n, 2, 3) has one of `points` in it, which it might hide."""
    return any(((low < points) & (points < high)).all(axis=1).any() for low, high in boxes[:64])


def grid_spacing(viewport: Viewport) -> float:
    """In m: a power of ten."""
    return float(10.0 ** math.floor(math.log10(viewport.size / 3.0)))


def _add_plane(scene: viser.SceneApi, name: str, pose: Floats, viewport: Viewport) -> None:
    spacing, axes = grid_spacing(viewport), axes_of(pose[3:])[:, :2]
    # Its middle is the crossing of its heavy lines that is nearest to the subject.
    middle = pose[:3] + axes @ (5 * spacing * np.round((viewport.center - pose[:3]) @ axes / (5 * spacing)))
    scene.add_grid(
        name,
        cell_size=spacing * viewport.scale,
        section_size=5 * spacing * viewport.scale,
        cell_color=(215, 219, 224),
        section_color=(176, 183, 192),
        infinite_grid=True,
        fade_distance=3.0 * PAGE_SIZE,
        fade_from="origin",
        shadow_opacity=0.2,
        wxyz=pose[3:],
        position=viewport.scaled(middle),
    )
