"""Yeoh's rubber: C10 x + C20 x^2 + C30 x^3 + lambda (J - 1)^2 / 2, for x = |F|^2 - 3 - 2 ln J.

At a constant volume x is I1 - 3, as the fits of silicones have it. It is never negative, and it keeps
nearer to those fits than the isochoric invariant would where the volume does change.
C10 is mu / 2, and the `further` moduli are C20 and C30.
"""

import warp as wp

from mime_warp.kernels.base.algebra import FOUR, HALF, ONE, THREE, TWO, f64, identity, mat33, vec3
from mime_warp.kernels.base.thresholds import LEAST_STRETCH
from mime_warp.kernels.elastic.isotropic import Moduli, cofactors_of, volume_dilation, volume_hessian
from mime_warp.kernels.elastic.material import isotropic_material


@wp.struct
class Response:
    """The polynomial of x, with its derivatives by x; and the ratio of volumes that x was taken at."""

    energy: f64
    slope: f64
    curvature: f64
    ratio: f64


@wp.func
def response_at(square: f64, ratio: f64, moduli: Moduli) -> Response:
    """For |F|^2 and J. No barrier keeps the mean F of a patch from inverting, so J has a floor."""
    floored = wp.max(ratio, LEAST_STRETCH)
    x = square - THREE - TWO * wp.log(floored)
    second = moduli.further[0]
    third = moduli.further[1]
    return Response(
        x * (HALF * moduli.mu + x * (second + x * third)),
        HALF * moduli.mu + x * (TWO * second + THREE * x * third),
        TWO * (second + THREE * x * third),
        floored,
    )


@wp.func
def pressure_at(ratio: f64, response: Response, moduli: Moduli) -> f64:
    """The energy's derivative by J."""
    return moduli.lam * (ratio - ONE) - TWO * response.slope / response.ratio


@wp.func
def energy(stretches: vec3, moduli: Moduli) -> f64:
    ratio = stretches[0] * stretches[1] * stretches[2]
    response = response_at(wp.length_sq(stretches), ratio, moduli)
    return response.energy + HALF * moduli.lam * (ratio - ONE) * (ratio - ONE)


@wp.func
def gradient(stretches: vec3, moduli: Moduli) -> vec3:
    ratio = stretches[0] * stretches[1] * stretches[2]
    response = response_at(wp.length_sq(stretches), ratio, moduli)
    return TWO * response.slope * stretches + pressure_at(ratio, response, moduli) * cofactors_of(stretches)


@wp.func
def hessian(stretches: vec3, moduli: Moduli) -> mat33:
    ratio = stretches[0] * stretches[1] * stretches[2]
    response = response_at(wp.length_sq(stretches), ratio, moduli)
    half_rise = stretches - cofactors_of(stretches) / response.ratio  # half the gradient of x
    bulk = moduli.lam + TWO * response.slope / (response.ratio * response.ratio)
    return (
        TWO * response.slope * identity()
        + FOUR * response.curvature * wp.outer(half_rise, half_rise)
        + volume_hessian(stretches, pressure_at(ratio, response, moduli), bulk)
    )


@wp.func
def stress_weights(deformation: mat33, ratio: f64, moduli: Moduli):  # type: ignore[no-untyped-def]
    response = response_at(wp.ddot(deformation, deformation), ratio, moduli)
    return TWO * response.slope, pressure_at(ratio, response, moduli)


MATERIAL = isotropic_material(__name__, energy, gradient, hessian, volume_dilation, stress_weights)
