"""Frames a scene, and scales it to the size that a browser's float32, lights and shadows suit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.exporters.camera import UPRIGHT, viewpoints
from mime_warp.exporters.frames import RecordingLayout, Visual
from mime_warp.exporters.framing import body_boxes, frame_run
from mime_warp.exporters.placement import bounds, box_corners, drawn_visuals, plane_poses
from mime_warp.geometry.poses import place, pose_of, rotations

PAGE_SIZE = 2.0  # of the subject, in the page's units
ASPECT = 1.0  # of what a window has left beside the panel
LEAST_SIZES = 4.0  # the subject is this many times the size of a lone body, which needs room to move
FALL_SIZES = 30.0  # a plane this many times the size of the action away is kept in view, since things fall
FLOOR_SHARE = 0.35  # of that size: how much of the plane is, to each side
FREE_SHARE = 0.25  # of the subject's size: how far the bodies may stray before the camera follows
MARGIN = 1.08


@dataclass(frozen=True, eq=False)
class Viewport:
    box: Floats  # (2, 3) m, around the subject
    eye: Floats  # (3,) m
    target: Floats  # (3,) m
    upright: Floats  # (3, 3) from the scene's axes to the page's, where z is up
    free: Floats  # (2, 3) m: where the middle of the bodies may go before the camera follows

    @property
    def center(self) -> Floats:
        return np.asarray(self.box.mean(axis=0))

    @property
    def size(self) -> float:
        """In m."""
        return float(np.linalg.norm(self.box[1] - self.box[0]))

    @property
    def scale(self) -> float:
        """The page's units in a metre."""
        return PAGE_SIZE / self.size

    def scaled(self, points: Floats) -> Floats:
        """`points` (..., 3) in m, in the page's units and from its origin, but in the scene's axes."""
        return (points - self.center) * self.scale

    def shift(self, moving: Mapping[str, Floats]) -> Floats:
        """(3,) m: how far the camera must follow, given a frame's `moving`."""
        middle = _middle(moving, self.center)
        return np.asarray(middle - np.clip(middle, *self.free))

    def suits(self, other: "Viewport") -> bool:
        """Whether the subject of `other` is so like its own that the camera may stay where it is."""
        is_near = np.linalg.norm(self.center - other.center) < 0.2 * self.size
        return bool(is_near and 0.7 < other.size / self.size < 1.3 and (self.upright == other.upright).all())


def viewport_of(
    visuals: Sequence[Visual], up: Literal["y", "z"], run: Sequence[Mapping[str, Floats]], spots: Floats
) -> Viewport:
    """For the `moving` of one or more frames. `spots` (n, 3) m stand in if no moving thing is drawn."""
    layout = RecordingLayout(tuple(visuals), up, 0.0)
    (moving, fixed), planes = drawn_visuals(layout), plane_poses(layout)
    boxes = np.stack([body_boxes(moving, each) for each in run])
    if not moving and len(spots) and np.ptp(spots, axis=0).any():
        boxes = bounds(spots)[None, None]
    subject = frame_run(boxes, body_boxes(fixed, {}), planes)
    points = (subject.points + subject.shifts[0]).reshape(-1, 3)
    box = bounds(points)
    center, size = box.mean(axis=0), float(np.linalg.norm(box[1] - box[0])) or 1.0
    normals = rotations(planes)[:, :, 2]
    heights = np.vecdot(center - planes[:, :3], normals)
    is_floor = (normals @ UPRIGHT[up][2] > 0.5) & (np.abs(heights) < FALL_SIZES * size)
    body = np.ptp(boxes[0, 0], axis=0) if boxes.shape[1] == 1 and moving else np.full(3, 0.01 * size)
    room = center + 0.5 * LEAST_SIZES * np.array([-body, body])
    patch = FLOOR_SHARE * size * np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]])
    floors = place(patch, pose_of(center - heights[:, None] * normals, planes[:, 3:])[is_floor])
    points = np.concatenate([points, floors.reshape(-1, 3), box_corners(room)])
    center = bounds(points).mean(axis=0)
    points = center + MARGIN * (points - center)
    camera = viewpoints(points, up, normals, ASPECT)[0]
    target = camera.eye - camera.axes[2] * np.dot(camera.eye - center, camera.axes[2])
    box = bounds(points)
    reach = FREE_SHARE * np.linalg.norm(box[1] - box[0])
    free = bounds(np.array([center - reach, center + reach, _middle(run[0], center)]))
    return Viewport(box, camera.eye, target, UPRIGHT[up], free)


def _middle(moving: Mapping[str, Floats], default: Floats) -> Floats:
    """The median, which a stray does not move."""
    return np.asarray(np.median(centers, axis=0)) if len(centers := centers_of(moving)) else default


def centers_of(moving: Mapping[str, Floats]) -> Floats:
    """(bodies, 3) m, given a frame's `moving`."""
    each = (state.mean(axis=1) if state.ndim == 3 else state[:, :3] for state in moving.values())
    return np.concatenate([np.empty((0, 3)), *each])
