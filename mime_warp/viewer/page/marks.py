"""Arrows and axes, each set as instances of one mesh."""

from typing import Any

import numpy as np
import trimesh
import viser

from mime_warp.arrays import Floats
from mime_warp.exporters.palette import ARROWS, Color
from mime_warp.geometry.poses import ORIGIN, unit
from mime_warp.viewer.page.meshes import instance_colors
from mime_warp.viewer.viewport import Viewport

OUTLINE = ((0.0, 0.0), (0.03, 0.0), (0.03, 0.72), (0.09, 0.72), (0.0, 1.0))  # radius and height
MOST_ARROWS = 20_000  # the largest are drawn
AXES_LENGTH = 0.09  # in the page's units


class Arrows:
    """As in a stage, an arrow's volume is in proportion to its vector."""

    def __init__(self, scene: viser.SceneApi, name: str, color: Color, viewport: Viewport) -> None:
        mesh, self._viewport = trimesh.creation.revolve(np.array(OUTLINE), sections=8), viewport
        self._handle: Any = scene.add_batched_meshes_simple(
            name,
            mesh.vertices,
            mesh.faces,
            ORIGIN[None, 3:],
            ORIGIN[None, :3],
            batched_scales=np.ones(1),
            batched_colors=instance_colors(np.array(color)),
            lod="off",
            flat_shading=True,
            cast_shadow=False,
            visible=False,
        )

    def hide(self) -> None:
        self._handle.visible = False

    def show(self, tails: Floats, vectors: Floats, length: float, share: float = 1.0) -> None:
        """That `share` of them are shorter than `length`, in the page's units. The rest are cut to it."""
        sizes = sizes_of(vectors)
        drawn = np.argsort(-sizes)[: min(np.count_nonzero(sizes), MOST_ARROWS)]
        self._handle.visible = bool(len(drawn))
        if not len(drawn):
            return
        x, y, z = (vectors[drawn] / sizes[drawn, None]).T
        turns = np.column_stack([1.0 + z, -y, x, np.zeros_like(x)])
        turns[z < -1.0 + 1e-9] = (0.0, 1.0, 0.0, 0.0)
        self._handle.batched_positions = self._viewport.scaled(tails[drawn])
        self._handle.batched_wxyzs = unit(turns)
        longest = np.quantile(sizes[drawn], share)
        self._handle.batched_scales = length * np.cbrt(np.minimum(sizes[drawn] / longest, 1.0))


def field_color(number: int) -> Color:
    """The palette's first is left to the contacts."""
    return ARROWS[1 + number % (len(ARROWS) - 1)]


def sizes_of(vectors: Floats) -> Floats:
    """Zero for one that is not finite, as at a dipole."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.nan_to_num(np.linalg.norm(vectors, axis=1), posinf=0.0))


class Axes:
    def __init__(self, scene: viser.SceneApi, name: str, viewport: Viewport) -> None:
        self._viewport = viewport
        size: Any = {"axes_length": AXES_LENGTH, "axes_radius": 0.04 * AXES_LENGTH}
        self._handle: Any = scene.add_batched_axes(
            name, ORIGIN[None, 3:], ORIGIN[None, :3], visible=False, **size
        )

    def show(self, poses: Floats) -> None:
        """`poses` is (n, 7), and may be empty."""
        self._handle.visible = bool(len(poses))
        if len(poses):
            self._handle.batched_positions = self._viewport.scaled(poses[:, :3])
            self._handle.batched_wxyzs = poses[:, 3:]
