"""Von Mises plasticity with linear isotropic hardening: the return mapping that solids and shells share.

A substep's plastic flow minimises the elastic energy plus the work that the flow takes. What is left is a
convex function of the *trial* strain, which is the elastic strain were there no flow. It takes the place of
the elastic energy, so Newton's method and the line search need know nothing of the flow.

Strains are in coordinates q, in sqrt(Pa), in which the energy density is |q|^2 / 2 and the squared von Mises
stress is the sum of `gauges` times q^2.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, ZERO, f64, identity, mat33, vec3
from mime_warp.kernels.base.thresholds import MOST_RETURN_ITERATIONS, RETURN_ERROR


@wp.struct
class Flow:
    """What a trial strain comes to."""

    elastic: vec3  # the strain that is left. It is also the gradient of the energy by the trial strain
    tangent: mat33  # the Hessian
    plastic: f64  # the equivalent plastic strain that it adds
    energy: f64  # J/m^3
    stress: f64  # Pa: von Mises's


@wp.func
def return_map(trial: vec3, gauges: vec3, law: vec3) -> Flow:
    """`law` has the yield stress so far and the hardening, in Pa; then 1 for a secant, or 0 for a tangent."""
    strength = law[0]
    hardening = law[1]
    stress = wp.sqrt(wp.dot(trial, wp.cw_mul(gauges, trial)))
    if stress <= strength:
        return Flow(trial, identity(), ZERO, HALF * wp.length_sq(trial), stress)
    # Newton's method on a concave function, which it climbs without overshooting, as in a trust region.
    multiplier = f64(ZERO)
    kept = vec3(ONE)
    normal = wp.cw_mul(gauges, trial) / stress
    for _ in range(MOST_RETURN_ITERATIONS):
        excess = ONE - strength / stress - hardening * multiplier
        if excess < RETURN_ERROR * strength / stress:
            break
        multiplier += excess / (strength / stress * wp.dot(normal, wp.cw_mul(kept, normal)) + hardening)
        kept = wp.cw_div(vec3(ONE), vec3(ONE) + multiplier * gauges)
        normal = wp.cw_mul(gauges, wp.cw_mul(kept, trial))
        stress = wp.sqrt(wp.dot(normal, wp.cw_mul(kept, trial)))
        normal /= stress
    flow = Flow()
    flow.elastic = wp.cw_mul(kept, trial)
    along = wp.cw_mul(kept, normal)
    resistance = wp.dot(normal, along) + hardening * stress / strength
    flow.tangent = wp.diag(kept) - (ONE - law[2]) * wp.outer(along, along) / resistance
    flow.stress = stress
    flow.plastic = multiplier * stress
    flow.energy = (
        HALF * wp.length_sq(flow.elastic) + (strength + HALF * hardening * flow.plastic) * flow.plastic
    )
    return flow
