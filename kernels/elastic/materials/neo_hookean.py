"""Stable neo-Hookean elasticity (Smith, de Goes and Kim, 2018), without its regularising logarithm.

With the volume ratio J, the energy is mu (|F|^2 - 3) / 2 - mu (J - 1) + (mu + lambda) (J - 1)^2 / 2.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, THREE, f64, identity, mat33, vec3
from mime_warp.kernels.elastic.isotropic import Moduli, cofactors_of, volume_dilation, volume_hessian
from mime_warp.kernels.elastic.material import isotropic_material


@wp.func
def pressure_at(ratio: f64, moduli: Moduli) -> f64:
    """The energy's derivative by J."""
    return (moduli.mu + moduli.lam) * (ratio - ONE) - moduli.mu


@wp.func
def energy(stretches: vec3, moduli: Moduli) -> f64:
    growth = stretches[0] * stretches[1] * stretches[2] - ONE
    distortion = HALF * (wp.length_sq(stretches) - THREE) - growth
    return moduli.mu * distortion + HALF * (moduli.mu + moduli.lam) * growth * growth


@wp.func
def gradient(stretches: vec3, moduli: Moduli) -> vec3:
    pressure = pressure_at(stretches[0] * stretches[1] * stretches[2], moduli)
    return moduli.mu * stretches + pressure * cofactors_of(stretches)


@wp.func
def hessian(stretches: vec3, moduli: Moduli) -> mat33:
    pressure = pressure_at(stretches[0] * stretches[1] * stretches[2], moduli)
    return moduli.mu * identity() + volume_hessian(stretches, pressure, moduli.mu + moduli.lam)


@wp.func
def stress_weights(deformation: mat33, ratio: f64, moduli: Moduli):  # type: ignore[no-untyped-def]
    return moduli.mu, pressure_at(ratio, moduli)


MATERIAL = isotropic_material(__name__, energy, gradient, hessian, volume_dilation, stress_weights)
