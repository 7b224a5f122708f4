"""Complex numbers, as (real, imaginary)."""

import warp as wp

from mime_warp.kernels.base.algebra import f64, vec2


@wp.func
def times(first: vec2, second: vec2) -> vec2:
    return vec2(first[0] * second[0] - first[1] * second[1], first[0] * second[1] + first[1] * second[0])


@wp.func
def phasor(angle: f64) -> vec2:
    return vec2(wp.cos(angle), wp.sin(angle))
