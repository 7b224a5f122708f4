"""The tube about a polyline, as triangles. It lies within the capsules that the polyline collides as."""

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.geometry.centrelines import frames_along, tangents_of, transported
from mime_warp.geometry.poses import pose_of, turned

SIDES = 12
CAP_ANGLES = np.radians([30.0, 60.0])  # of the rings in a round end, from its equator


def tube_triangles(count: int, closed: bool) -> Ints:
    """(m, 3), facing outward, for the `tube_vertices` of so many points."""
    rings = count if closed else count + 2 * len(CAP_ANGLES)
    ring, side = np.indices((rings - (not closed), SIDES)).reshape(2, -1)
    a, b, c, d = (
        (ring + i) % rings * SIDES + (side + j) % SIDES for i, j in ((0, 0), (0, 1), (1, 1), (1, 0))
    )
    triangles = [np.column_stack([a, b, c]), np.column_stack([a, c, d])]
    if not closed:
        side, last, pole = np.arange(SIDES), (rings - 1) * SIDES, np.full(SIDES, rings * SIDES)
        triangles.append(np.column_stack([pole, np.roll(side, -1), side]))
        triangles.append(np.column_stack([pole + 1, last + side, last + np.roll(side, -1)]))
    return np.concatenate(triangles)


def tube_vertices(points: Floats, radii: Floats, closed: bool) -> Floats:
    """(..., k, 3) m: a ring about each of `points` (..., n, 3), and round ends unless it is `closed`."""
    tangents = tangents_of(points, closed)
    own = np.minimum(np.arange(len(radii)), tangents.shape[-2] - 1)
    before = np.roll(own, 1) if closed else np.append(0, own[:-1])
    # Each ring is a segment's, tilted halfway. From ring to ring instead, the tube would twist beside a kink.
    frames = frames_along(tangents, 0.0, closed)[..., own, :]
    frames = pose_of(orientation=transported(frames, tangents[..., own, :] + tangents[..., before, :]))
    angles = 2.0 * np.pi / SIDES * np.arange(SIDES)
    circle = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(SIDES)])
    spokes = radii[:, None, None] * turned(frames[..., None, :], circle)
    rings = points[..., None, :] + spokes
    if closed:
        return np.asarray(rings.reshape(*points.shape[:-2], -1, 3))
    caps, poles = [], []
    for end, sign in ((0, -1.0), (-1, 1.0)):
        centre, out = points[..., end, None, :], sign * radii[end] * tangents[..., end, None, :]
        caps.append([centre + np.cos(a) * spokes[..., end, :, :] + np.sin(a) * out for a in CAP_ANGLES])
        poles.append(centre + out)
    return np.concatenate(
        [*caps[0][::-1], rings.reshape(*points.shape[:-2], -1, 3), *caps[1], *poles], axis=-2
    )
