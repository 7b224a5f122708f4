"""The tube about a polyline, as triangles. It lies within the capsules that the polyline collides as."""

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.geometry.centrelines import edges_along, frames_along, tangents_of, transported
from mime_warp.geometry.poses import pose_of, turned

SIDES = 12
CAP_ANGLES = np.radians([30.0, 60.0])  # of the rings in a round end, from its equator
MITRE_REACH = 0.4  # of a segment, so that the mitres at its two ends stay apart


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
    lengths = np.linalg.norm(edges_along(points, closed), axis=-1)
    room = MITRE_REACH * np.minimum(lengths[..., own], lengths[..., before]) / radii
    rings = points[..., None, :] + _mitred(spokes, tangents[..., own, :] - tangents[..., before, :], room)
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


def _mitred(spokes: Floats, bends: Floats, room: Floats) -> Floats:
    """Lengthened on the inside of each bend, or a kink would flatten both its segments.

    `bends` are the changes of the tangent, and `room` is how many radii a mitre may reach along a segment.
    """
    squared_sines = np.clip(0.25 * np.vecdot(bends, bends), 1e-12, 1.0 - 1e-12)  # of half the angle
    stretches = np.maximum(np.minimum(1.0 / np.sqrt(1.0 - squared_sines), room / np.sqrt(squared_sines)), 1.0)
    inward = (0.5 * bends / np.sqrt(squared_sines)[..., None])[..., None, :]
    depths = np.maximum(np.vecdot(spokes, inward), 0.0) * (stretches[..., None] - 1.0)
    return np.asarray(spokes + depths[..., None] * inward)
