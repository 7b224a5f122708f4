"""Where the vertices of a `Visual` are in the world."""

from collections.abc import Mapping

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.exporters.frames import RecordingLayout, Visual
from mime_warp.geometry.poses import place
from mime_warp.geometry.tubes import tube_triangles, tube_vertices


def drawn_visuals(layout: RecordingLayout) -> tuple[list[Visual], list[Visual]]:
    """The visuals that have triangles: those that move, and those that are fixed."""
    drawn = [visual for visual in layout.visuals if len(visual.triangles) and len(visual.poses)]
    return [v for v in drawn if v.motion != "fixed"], [v for v in drawn if v.motion == "fixed"]


def plane_poses(layout: RecordingLayout) -> Floats:
    """(planes, 7): the poses of all planes."""
    return np.concatenate([np.empty((0, 7)), *(v.poses for v in layout.visuals if v.shape == "plane")])


def world_vertices(visual: Visual, moving: Mapping[str, Floats]) -> Floats:
    """(copies, n, 3) in m, given a frame's `moving`. A node that it lacks is where it started."""
    if visual.motion == "deformable" and visual.name in moving:
        points = moving[visual.name]
    else:
        points = place(visual.vertices, moving.get(visual.name, visual.poses))
    return points if visual.radii is None else tube_vertices(points, visual.radii, visual.is_loop)


def drawn_mesh(visual: Visual) -> tuple[int, Ints]:
    """The number of one copy's `world_vertices`, and its triangles. Those of a rod are its tube's."""
    if visual.radii is None:
        return len(visual.vertices), visual.triangles
    triangles = tube_triangles(len(visual.vertices), visual.is_loop)
    return int(triangles.max()) + 1, triangles


def box_corners(boxes: Floats) -> Floats:
    """(..., 8, 3) corners of `boxes` (..., 2, 3), each a low and a high corner."""
    choices = np.indices((2, 2, 2)).reshape(3, 8).T
    return boxes[..., choices, np.arange(3)]


def bounds(points: Floats) -> Floats:
    """(..., 2, 3) low and high corners around `points` (..., n, 3)."""
    return np.stack([points.min(axis=-2), points.max(axis=-2)], axis=-2)


def merged_triangles(visual: Visual) -> Ints:
    """(copies * m, 3) triangles of all copies, whose vertices are listed copy after copy."""
    count, triangles = drawn_mesh(visual)
    firsts = count * np.arange(len(visual.poses))
    return (triangles + firsts[:, None, None]).reshape(-1, 3)
