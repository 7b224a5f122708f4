"""Laminar flow in a round pipe.

At a fraction s of the radius, a pulse whose mean over the cross-section is exp(i w t) has the speed
exp(i w t) (I0(k) - I0(k s)) / I2(k), where k is sqrt(i) times Womersley's number (Womersley 1955).
"""

import math

import warp as wp

from mime_warp.kernels.base.algebra import FOUR, HALF, ONE, TAU, TWO, ZERO, f64, mat33, vec2, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spans import span_of
from mime_warp.kernels.base.thresholds import LARGEST_FIELD_ROTATION
from mime_warp.kernels.base.tracing import is_traced
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fields.complex_numbers import phasor, times
from mime_warp.kernels.types.clock import Clock, limit_substep

wp.set_module_options(OPTIONS)

ROOT_HALF = f64(math.sqrt(0.5))
LARGE_ARGUMENT = f64(24.0)  # here the power series and Hankel's expansion are both good to 1e-13


@wp.struct
class Pipes:
    position: wp.array[vec3]  # m
    axis: wp.array[vec3]  # of unit length
    radius: wp.array[f64]  # m
    mean_speed: wp.array[f64]  # m/s
    amplitude: wp.array[f64]  # m/s
    frequency: wp.array[f64]  # Hz
    womersley: wp.array[f64]
    weight: wp.array[vec2]  # exp(Re k) / I2(k)
    time: wp.array[f64]  # s


@wp.struct
class Bessel:
    excess: vec2  # I0(z) - 1, which keeps its digits in a slow pulse
    slope: vec2  # I1(z) / z


@wp.func
def bessel(size: f64, shrink: f64) -> Bessel:
    """At z = sqrt(i) `size`, times exp(-`shrink`), which keeps a fast pulse from overflowing."""
    excess = vec2()
    slope = vec2(HALF, ZERO)
    if size < LARGE_ARGUMENT:
        term = vec2(ONE, ZERO)
        for n in range(1, 12 + int(TWO * size)):
            term = times(term, vec2(ZERO, size * size / f64(4 * n * n)))
            excess += term
            slope += term / f64(2 * n + 2)
        return Bessel(wp.exp(-shrink) * excess, wp.exp(-shrink) * slope)
    inverse = vec2(ROOT_HALF, -ROOT_HALF) / size
    lead = wp.exp(ROOT_HALF * size - shrink) / wp.sqrt(TAU * size) * phasor(ROOT_HALF * size - TAU / f64(16))
    zeroth = vec2(lead)
    first = vec2(lead)
    slope = vec2()
    for n in range(1, 24):
        excess += zeroth
        slope += first
        odd = f64(2 * n - 1)
        zeroth = times(zeroth, inverse) * (odd * odd / f64(8 * n))
        first = times(first, inverse) * ((odd * odd - FOUR) / f64(8 * n))
    return Bessel(excess - vec2(wp.exp(-shrink), ZERO), times(slope, inverse))


@wp.kernel
def evaluate(
    launch: LaunchRange,
    pipes: Pipes,
    positions: wp.array[vec3],
    rows: wp.array[wp.vec2i],
    velocities: wp.array[vec3],
    gradients: wp.array[mat33],
) -> None:
    for point in grid_stride(launch, wp.tid()):
        row = span_of(rows[point]).first
        axis = pipes.axis[row]
        outward = (positions[point] - pipes.position[row]) / pipes.radius[row]
        outward -= wp.dot(outward, axis) * axis
        fraction = wp.length(outward)
        speed = f64(ZERO)
        slope = f64(ZERO)  # by the fraction, over the fraction
        if fraction <= ONE:
            speed = TWO * pipes.mean_speed[row] * (ONE - fraction * fraction)
            slope = -FOUR * pipes.mean_speed[row]
            if pipes.amplitude[row] != ZERO or is_traced():
                number = pipes.womersley[row]
                wall = bessel(number, ROOT_HALF * number)
                here = bessel(number * fraction, ROOT_HALF * number)
                phase = phasor(TAU * pipes.frequency[row] * pipes.time[row])
                pulse = pipes.amplitude[row] * times(phase, pipes.weight[row])
                speed += times(pulse, wall.excess - here.excess)[1]
                slope -= number * number * times(pulse, here.slope)[0]
        velocities[point] = speed * axis
        gradients[point] = wp.outer(axis, slope / pipes.radius[row] * outward)


@wp.kernel
def limit_pulse(launch: LaunchRange, clock: Clock, worlds: wp.array[int], pipes: Pipes) -> None:
    for row in grid_stride(launch, wp.tid()):
        if pipes.amplitude[row] != ZERO:
            angle = TAU * pipes.frequency[row] * clock.substeps[worlds[row]].dt
            limit_substep(clock, worlds[row], angle / LARGEST_FIELD_ROTATION)
