"""Functions of the principal stretches, with derivatives that are exact also where stretches repeat.

The axes have no derivative there, so they are frozen. In them F is diagonal. Its diagonal is traced as the
stretches, and each pair of shears adds to the result by the divided differences of the function's values.
"""

import warp as wp

from mime_warp.kernels.adjoint.arithmetic import mixed, product
from mime_warp.kernels.base.algebra import HALF, ZERO, f64, mat33, vec2, vec3
from mime_warp.kernels.base.spectral import svd
from mime_warp.kernels.base.thresholds import LEAST_STRETCH
from mime_warp.kernels.base.tracing import frozen
from mime_warp.kernels.elastic.isotropic import Moduli

# Divided differences are taken at stretches that are at least so far apart. That is far below any strain at
# which a material yields, and leaves them eight digits.
SPREAD = f64(1e-8)


@wp.struct
class Principal:
    """F = U A V^T. A shell's F has no third column."""

    left: mat33  # U, frozen
    own: mat33  # A
    right: mat33  # V, frozen
    spread: vec3  # the stretches, frozen and moved apart


@wp.func
def frozen_moduli(moduli: Moduli) -> Moduli:
    return Moduli(frozen(moduli.mu), frozen(moduli.lam), frozen(moduli.further))


@wp.func
def spread_apart(falling: vec3) -> vec3:
    return falling + vec3(SPREAD, ZERO, -SPREAD)


@wp.func
def principal_of(deformation: mat33) -> Principal:
    left, stretches, right = svd(frozen(deformation))
    own = product(wp.transpose(left), product(deformation, right))
    return Principal(left, own, right, spread_apart(stretches))


@wp.func
def shear_stresses(axes: Principal, values: vec3, i: int, j: int) -> vec2:
    """Entries (i, j) and (j, i) of U^T P V, for a P = U diag(f) V^T whose f has `values` at `spread`."""
    flip = (values[i] - values[j]) / (axes.spread[i] - axes.spread[j])
    twist = (values[i] + values[j]) / wp.max(axes.spread[i] + axes.spread[j], LEAST_STRETCH)
    direct = HALF * (flip + twist)
    crossed = HALF * (flip - twist)
    return vec2(
        mixed(direct, axes.own[i, j], crossed, axes.own[j, i]),
        mixed(direct, axes.own[j, i], crossed, axes.own[i, j]),
    )


@wp.func
def stress_from(axes: Principal, traced: vec3, values: vec3) -> mat33:
    """U diag(f) V^T. `traced` is f of the diagonal of `own`, and `values` is f of `spread`, frozen."""
    own = wp.diag(traced)
    for i in range(3):
        j = (i + 1) % 3
        pair = shear_stresses(axes, values, i, j)
        own[i, j] = pair[0]
        own[j, i] = pair[1]
    return product(axes.left, product(own, wp.transpose(axes.right)))


@wp.func
def stretch_from(axes: Principal, traced: vec3, values: vec3, dimensions: int) -> mat33:
    """V diag(f) V^T, likewise."""
    own = wp.diag(traced)
    for i in range(dimensions):
        for j in range(i):
            a = axes.spread[i]
            b = axes.spread[j]
            slope = (values[i] - values[j]) / ((a - b) * wp.max(a + b, LEAST_STRETCH))
            own[i, j] = mixed(slope * a, axes.own[i, j], slope * b, axes.own[j, i])
            own[j, i] = own[i, j]
    return product(axes.right, product(own, wp.transpose(axes.right)))
