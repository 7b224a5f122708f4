"""Frames along polylines. A frame is a unit quaternion (w, x, y, z) whose z lies along its segment.

Each function takes any leading axes. A closed polyline has as many segments as points.
"""

import numpy as np
from numpy.typing import ArrayLike

from mime_warp.arrays import Floats
from mime_warp.geometry.poses import ORIGIN, compose, pose_of, turned, unit

X, _, Z = np.eye(3)


def edges_along(points: Floats, closed: bool) -> Floats:
    """(..., segments, 3) m, for `points` (..., n, 3)."""
    return np.diff(points, axis=-2, append=points[..., : int(closed), :])


def tangents_of(points: Floats, closed: bool) -> Floats:
    return _directions(edges_along(points, closed))


def _directions(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.where(lengths > 0.0, vectors / np.maximum(lengths, 1e-300), Z)


def product(first: Floats, second: Floats) -> Floats:
    return compose(pose_of(orientation=first), pose_of(orientation=second))[..., 3:]


def between(first: Floats, second: Floats) -> Floats:
    """The shorter rotation from one frame to another, in the axes of the `first`."""
    turn = product(first * (1.0, -1.0, -1.0, -1.0), second)
    return np.where(turn[..., :1] < 0.0, -turn, turn)


def spin_between(first: Floats, second: Floats) -> Floats:
    """In rad, from -pi to pi: the part of that which is about z."""
    turn = between(first, second)
    return 2.0 * np.arctan2(turn[..., 3], turn[..., 0])


def spun(frames: Floats, angles: ArrayLike) -> Floats:
    """About their own z, by `angles` in rad."""
    half = 0.5 * np.asarray(angles, float)
    return product(frames, np.stack([np.cos(half), 0.0 * half, 0.0 * half, np.sin(half)], axis=-1))


def transported(frames: Floats, directions: Floats) -> Floats:
    """Each by the shortest rotation that takes its z along its direction."""
    poses = pose_of(orientation=frames)
    start = turned(poses, Z)
    halfway = start + _directions(directions)
    halfway = np.where(np.vecdot(halfway, halfway)[..., None] < 1e-12, turned(poses, X), halfway)
    turn = np.concatenate([np.vecdot(start, halfway)[..., None], np.cross(start, halfway)], axis=-1)
    return product(unit(turn), frames)


def twists_of(frames: Floats) -> Floats:
    """(..., segments) rad, from the frame before each. The first is from the last."""
    return spin_between(np.roll(frames, 1, axis=-2), frames)


def frames_along(directions: Floats, twists: ArrayLike, closed: bool) -> Floats:
    """(..., segments, 4), with those `twists_of`. What a loop needs to close is spread evenly over it."""
    frames = transported(ORIGIN[3:], directions)
    spins = np.asarray(twists) - twists_of(frames)
    if closed:
        spins -= np.angle(np.exp(1j * spins.sum(axis=-1, keepdims=True))) / spins.shape[-1]
    return spun(frames, np.cumsum(spins, axis=-1) - spins[..., :1])
