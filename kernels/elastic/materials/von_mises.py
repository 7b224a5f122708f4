"""A solid that yields: Hencky's energy of the deviatoric logarithmic strain, with von Mises's flow.

The stretches are those of the trial elastic F. The flow keeps the volume, which a bulk modulus resists.
The `further` moduli are the `law` of `return_map`.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, THREE, TWO, f64, identity, mat33, vec3
from mime_warp.kernels.base.thresholds import LEAST_STRETCH
from mime_warp.kernels.elastic.isotropic import Moduli, cofactors_of, volume_dilation, volume_hessian
from mime_warp.kernels.elastic.material import isotropic_material
from mime_warp.kernels.elastic.plasticity import Flow, return_map


@wp.func
def deviatoric_strains(stretches: vec3) -> vec3:
    floored = wp.max(stretches, vec3(LEAST_STRETCH))
    strains = vec3(wp.log(floored[0]), wp.log(floored[1]), wp.log(floored[2]))
    return strains - vec3((strains[0] + strains[1] + strains[2]) / THREE)


@wp.func
def flow_of(stretches: vec3, moduli: Moduli) -> Flow:
    trial = wp.sqrt(TWO * moduli.mu) * deviatoric_strains(stretches)
    return return_map(trial, vec3(THREE * moduli.mu), moduli.further)


@wp.func
def bulk_of(moduli: Moduli) -> f64:
    return moduli.lam + TWO / THREE * moduli.mu


@wp.func
def growth_of(stretches: vec3) -> f64:
    return stretches[0] * stretches[1] * stretches[2] - ONE


@wp.func
def energy(stretches: vec3, moduli: Moduli) -> f64:
    growth = growth_of(stretches)
    return flow_of(stretches, moduli).energy + HALF * bulk_of(moduli) * growth * growth


@wp.func
def gradient(stretches: vec3, moduli: Moduli) -> vec3:
    kirchhoff = wp.sqrt(TWO * moduli.mu) * flow_of(stretches, moduli).elastic
    pressure = bulk_of(moduli) * growth_of(stretches)
    return wp.cw_div(kirchhoff, wp.max(stretches, vec3(LEAST_STRETCH))) + pressure * cofactors_of(stretches)


@wp.func
def hessian(stretches: vec3, moduli: Moduli) -> mat33:
    flow = flow_of(stretches, moduli)
    deviator = identity() - mat33(ONE / THREE)
    by_strains = TWO * moduli.mu * deviator * flow.tangent * deviator
    by_strains -= wp.diag(wp.sqrt(TWO * moduli.mu) * flow.elastic)
    inverses = wp.cw_div(vec3(ONE), wp.max(stretches, vec3(LEAST_STRETCH)))
    bulk = bulk_of(moduli)
    return wp.cw_mul(by_strains, wp.outer(inverses, inverses)) + volume_hessian(
        stretches, bulk * growth_of(stretches), bulk
    )


MATERIAL = isotropic_material(__name__, energy, gradient, hessian, volume_dilation)
