"""Corotated linear elasticity: Hooke's law in the strains s - 1, for principal stretches s.

A bar's force is then proportional to its extension at any strain.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, THREE, TWO, f64, identity, mat33, vec3
from mime_warp.kernels.base.spectral import svd
from mime_warp.kernels.elastic.isotropic import Moduli
from mime_warp.kernels.elastic.material import isotropic_material


@wp.func
def trace_of(stretches: vec3) -> f64:
    return stretches[0] + stretches[1] + stretches[2] - THREE


@wp.func
def energy(stretches: vec3, moduli: Moduli) -> f64:
    trace = trace_of(stretches)
    return moduli.mu * wp.length_sq(stretches - vec3(ONE)) + HALF * moduli.lam * trace * trace


@wp.func
def gradient(stretches: vec3, moduli: Moduli) -> vec3:
    return TWO * moduli.mu * (stretches - vec3(ONE)) + vec3(moduli.lam * trace_of(stretches))


@wp.func
def hessian(stretches: vec3, moduli: Moduli) -> mat33:
    return TWO * moduli.mu * identity() + mat33(moduli.lam)


@wp.func
def dilation(deformation: mat33):  # type: ignore[no-untyped-def]
    left, stretches, right = svd(deformation)
    return trace_of(stretches), left * wp.transpose(right)


MATERIAL = isotropic_material(__name__, energy, gradient, hessian, dilation)
