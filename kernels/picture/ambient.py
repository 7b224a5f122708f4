"""How much of the sky each spot sees, probed on a coarse grid of the picture. It darkens the crevices."""

import warp as wp

from mime_warp.kernels.picture.surface import Hit

wp.set_module_options({"enable_backward": False})

TILE = wp.constant(4)  # the probes of any TILE x TILE block together hold one whole set of directions
GOLDEN_ANGLE = wp.constant(2.39996323)


@wp.struct
class Probe:
    point: wp.vec3
    normal: wp.vec3  # zero where there is nothing
    openness: float  # 0 shut in, 1 clear


@wp.func
def sky_direction(normal: wp.vec3, index: int, count: int) -> wp.vec3:
    """One of `count` directions spread about `normal`, as densely as they light it."""
    across = wp.normalize(wp.cross(normal, wp.vec3(0.27, 0.53, 0.80)))
    spread = (float(index) + 0.5) / float(count)
    angle = GOLDEN_ANGLE * float(index)
    sideways = wp.cos(angle) * across + wp.sin(angle) * wp.cross(normal, across)
    return wp.sqrt(spread) * sideways + wp.sqrt(1.0 - spread) * normal


@wp.func
def openness(probes: wp.array2d[Probe], cell: wp.vec2, point: wp.vec3, hit: Hit) -> float:
    """The mean of the probes near `cell` (column, row) that lie on the same surface as `hit`, at `point`."""
    left = wp.clamp(int(cell[0] - 1.5), 0, probes.shape[1] - TILE)
    top = wp.clamp(int(cell[1] - 1.5), 0, probes.shape[0] - TILE)
    total = float(0.8e-3)  # with no probe on this surface, assume a little shade
    weight = float(1.0e-3)
    for index in range(TILE * TILE):
        probe = probes[top + index // TILE, left + index % TILE]
        step = wp.abs(wp.dot(probe.point - point, hit.normal))
        if wp.dot(probe.normal, hit.normal) > 0.8 and step < 0.002 * hit.distance:
            total += probe.openness
            weight += 1.0
    return total / weight
