"""Endless checkered planes, in picture units."""

import warp as wp

from mime_warp.kernels.picture.surface import Hit

wp.set_module_options({"enable_backward": False})

CHECKER_CONTRAST = wp.constant(0.09)


@wp.struct
class Plane:
    point: wp.vec3  # a corner of a square
    normal: wp.vec3
    across: wp.vec3  # along one side of the squares, in squares per unit length
    along: wp.vec3  # along the other
    color: wp.vec3  # linear


@wp.func
def triangle_wave(x: float) -> float:
    return wp.abs(x - 2.0 * wp.floor(0.5 * x) - 1.0)


@wp.func
def blurred_stripes(x: float, width: float) -> float:
    """The mean over `width` of a wave that is -1 and 1 in turn. Its integral is the triangle wave."""
    return (triangle_wave(x + 0.5 * width) - triangle_wave(x - 0.5 * width)) / width


@wp.func
def nearer_plane_hit(plane: Plane, start: wp.vec3, direction: wp.vec3, pixel_angle: float, best: Hit) -> Hit:
    """Where the ray meets `plane`, if that is nearer than `best`. From behind, a plane is not there."""
    height = wp.dot(start - plane.point, plane.normal)
    descent = -wp.dot(direction, plane.normal)
    if height <= 0.0 or height >= descent * best.distance:
        return best
    hit = Hit()
    hit.distance = height / descent
    offset = start + hit.distance * direction - plane.point
    footprint = pixel_angle * hit.distance * wp.length(plane.across) / wp.sqrt(descent)
    checker = blurred_stripes(wp.dot(offset, plane.across), footprint)
    checker *= blurred_stripes(wp.dot(offset, plane.along), footprint)
    hit.color = (1.0 + CHECKER_CONTRAST * checker) * plane.color
    hit.normal = plane.normal
    hit.lift = 2.0e-4 * plane.normal
    return hit
