"""Turns."""

import warp as wp

from mime_warp.kernels.algebra import HALF, ONE, ZERO, quat, vec3


@wp.func
def turn_by(rotation_vector: vec3) -> quat:
    """The turn about `rotation_vector` by its length in radians."""
    angle = wp.length(rotation_vector)
    if angle == ZERO:
        return quat(ZERO, ZERO, ZERO, ONE)
    axis = rotation_vector * (wp.sin(HALF * angle) / angle)
    return quat(axis[0], axis[1], axis[2], wp.cos(HALF * angle))
