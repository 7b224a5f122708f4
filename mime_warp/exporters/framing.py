"""What a preview should show. Boxes are (..., 2, 3): a low and a high corner, in m, in the world."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.exporters.frames import Visual
from mime_warp.exporters.placement import bounds, box_corners, world_vertices
from mime_warp.geometry.poses import rotations

MOST_COPIES = 2000  # of one node that are considered in the framing
ROD_PARTS = 8  # a rod counts as so many bodies, since the centre of its whole box may be far from it
# A body is a stray if it goes further from the rest than both of these allow.
STRAY_REACHES = 2.5  # times as far as the median body goes
STRAY_SIZES = 12.0  # times the size of the largest body
BACKDROP_SIZES = 4.0  # a fixed thing this many times the size of the action is shown only in part
MOST_TRAVEL = 32.0  # times their own extent that the bodies may cover before the camera follows them
CLOSE_UP_SCALE = 2.5  # around bodies that are seen close up, as a multiple of their size


@dataclass(frozen=True)
class Subject:
    points: Floats  # (n, 3) m: what must be in view
    shifts: Floats  # (pictures, 3) m: added to `points` for each picture; zero unless the camera follows
    bodies: Floats  # (pictures, bodies, 3) m: the centres of the bodies that matter


def body_boxes(visuals: Sequence[Visual], moving: Mapping[str, Floats]) -> Floats:
    """(bodies, 2, 3): a box around each copy, given a frame's `moving`."""
    boxes = [np.empty((0, 2, 3))]
    for visual in visuals:
        count = len(visual.poses)
        copies = np.linspace(0, count - 1, min(count, MOST_COPIES)).astype(int)
        state = {visual.name: moving[visual.name][copies]} if visual.name in moving else {}
        points = world_vertices(replace(visual, poses=visual.poses[copies]), state)
        parts = np.array_split(points, 1 if visual.radii is None else ROD_PARTS, axis=1)
        boxes += map(bounds, parts)
    return np.concatenate(boxes)


def frame_run(run: Floats, fixed: Floats, planes: Floats) -> Subject:
    """Frame an animation: every place that the bodies visit, or else follow them if they go far.

    `run` (pictures, bodies, 2, 3) holds the boxes of the moving bodies, `fixed` those of the fixed ones, and
    `planes` (n, 7) the poses of planes.
    """
    run, stray_starts = _without_strays(_actors(run, fixed, planes))
    centers = run.mean(axis=2)
    instants = bounds(run.reshape(len(run), -1, 3))
    if _size(_around(run)) > MOST_TRAVEL * _size(instants).max():
        shifts = instants.mean(axis=1)
        return Subject(_corners(CLOSE_UP_SCALE * (instants - shifts[:, None])), shifts, centers)
    action = np.concatenate([_corners(run), _corners(stray_starts)])
    box = bounds(action)
    points = np.concatenate([action, _surroundings(box.mean(axis=0), _size(box), fixed, planes)])
    return Subject(points, np.zeros((len(run), 3)), centers)


def frame_end(run: Floats, fixed: Floats, planes: Floats) -> Subject:
    """For a still: where the bodies end, among the things that they passed. Arguments as `frame_run`."""
    run, _ = _without_strays(_actors(run, fixed, planes))
    end = _around(run[-1])
    center = end.mean(axis=0)
    largest = run[-1, _size(run[-1]).argmax()]
    close_up = center + 0.5 * CLOSE_UP_SCALE * (
        largest - largest.mean(axis=0)
    )  # or a lone body would fill the picture
    reach = min(_size(_around(run)), MOST_TRAVEL / BACKDROP_SIZES * _size(end))
    points = [_corners(run[-1]), _corners(close_up), _surroundings(center, reach, fixed, planes)]
    return Subject(np.concatenate(points), np.zeros((1, 3)), run[-1:].mean(axis=2))


def _actors(run: Floats, fixed: Floats, planes: Floats) -> Floats:
    """The bodies of `run` that stay finite. With none, the fixed things stand in, or else a metre cube."""
    run = run[:, np.isfinite(run).all(axis=(0, 2, 3))]
    if run.shape[1]:
        return run
    center = planes[0, :3] if len(planes) else np.zeros(3)
    still = fixed if len(fixed) else np.array([[center - 0.5, center + 0.5]])
    return np.broadcast_to(still, (len(run), *still.shape))


def _without_strays(run: Floats) -> tuple[Floats, Floats]:
    """The bodies that stay together, and the first boxes of those that start among them and leave."""
    centers = run.mean(axis=2)
    visited = centers.reshape(-1, 3)
    # Take a place that some body did visit, since the median itself may lie between two groups.
    heart = visited[np.linalg.norm(visited - np.median(visited, axis=0), axis=1).argmin()]
    distances = np.linalg.norm(centers - heart, axis=2)
    reaches = distances.max(axis=0)
    usual = np.quantile(reaches, 0.5, method="lower")
    limit = max(STRAY_REACHES * usual, STRAY_SIZES * _size(run[0]).max())
    stays = reaches <= limit
    return run[:, stays], run[0, ~stays & (distances[0] <= limit)]


def _surroundings(center: Floats, size: Floats, fixed: Floats, planes: Floats) -> Floats:
    """(n, 3) to keep in view: the corners of small fixed things nearby, and the nearest spot of big ones."""
    nearest = np.clip(center, fixed[:, 0], fixed[:, 1])
    normals = rotations(planes)[:, :, 2]
    feet = center - normals * np.sum((center - planes[:, :3]) * normals, axis=1, keepdims=True)
    spots = np.concatenate([nearest, feet])
    near = np.linalg.norm(spots - center, axis=1) <= 1.5 * size
    whole = near[: len(fixed)] & (_size(fixed) <= BACKDROP_SIZES * size)
    return np.concatenate([spots[near], _corners(fixed[whole])])


def _corners(boxes: Floats) -> Floats:
    return box_corners(boxes).reshape(-1, 3)


def _around(boxes: Floats) -> Floats:
    return bounds(boxes.reshape(-1, 3))


def _size(boxes: Floats) -> Floats:
    return np.linalg.norm(boxes[..., 1, :] - boxes[..., 0, :], axis=-1)
