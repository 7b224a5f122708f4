"""The law of a rod's round cross-section: from its strain to its tension, two bending moments and torque.

A section that may yield is a bundle of fibres. Each has a normal and a shear stress, with von Mises' yield
surface and isotropic hardening. Its state is its two plastic strains, and the sum of their sizes so far.
"""

import math

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TAU, THREE, ZERO, f64, vec2, vec3, vec4
from mime_warp.kernels.base.thresholds import FIBRE_RETURN_ITERATIONS, YIELD_ROUNDING
from mime_warp.kernels.elastic.rod_types import RodMaterial, mat44

# Two rings, at Gauss's points of the area, which make the elastic law exact. The inner ring is turned by half
# a step, so the fully plastic moment is within 2% in any direction.
RING_FIBRES = wp.constant(12)
FIBRES = wp.constant(2 * RING_FIBRES)
RINGS = vec2(*(math.sqrt(0.5 + side / math.sqrt(12.0)) for side in (-1.0, 1.0)))
STEP_COSINE = f64(math.cos(math.tau / RING_FIBRES))
STEP_SINE = f64(math.sin(math.tau / RING_FIBRES))
HALF_STEP = vec2(math.cos(math.pi / RING_FIBRES), math.sin(math.pi / RING_FIBRES))


@wp.struct
class Response:
    stress: vec4  # N, and three times N m
    tangent: mat44


@wp.func
def rigidities(material: RodMaterial, radius: f64) -> vec4:
    """E A, E I, E I and G J."""
    area = HALF * TAU * radius * radius
    polar = HALF * area * radius * radius
    bending = HALF * material.young * polar
    return vec4(material.young * area, bending, bending, material.shear * polar)


@wp.func
def fibre_response(material: RodMaterial, strain: vec2, state: vec3):  # type: ignore[no-untyped-def]
    """Its two stresses, their tangent (both diagonal entries and then the other), and its new state."""
    moduli = vec2(material.young, material.shear)
    trial = wp.cw_mul(moduli, strain - vec2(state[0], state[1]))
    limit = material.yield_stress + material.hardening * state[2]
    if trial[0] * trial[0] + THREE * trial[1] * trial[1] <= limit * limit * (ONE + YIELD_ROUNDING):
        return trial, vec3(moduli[0], moduli[1], ZERO), state
    # Newton's method on the reciprocal of the equivalent stress, which is all but linear in the multiplier.
    multiplier = f64(ZERO)
    shrink = vec2(ONE)
    stress = vec2(trial)
    flow = vec2()
    equivalent = f64(ZERO)
    iteration = int(0)
    while True:
        flow = vec2(stress[0], THREE * stress[1])
        equivalent = wp.sqrt(wp.dot(flow, stress))
        flow /= equivalent
        excess = ONE - material.hardening * multiplier - limit / equivalent
        if excess <= YIELD_ROUNDING * limit / equivalent or iteration == FIBRE_RETURN_ITERATIONS:
            break
        softening = wp.dot(flow, wp.cw_mul(wp.cw_mul(moduli, shrink), flow))
        multiplier += excess / (limit / equivalent * softening + material.hardening)
        shrink = wp.cw_div(vec2(ONE), vec2(ONE) + multiplier * vec2(moduli[0], THREE * moduli[1]))
        stress = wp.cw_mul(shrink, trial)
        iteration += 1
    reduced = wp.cw_mul(moduli, shrink)
    pull = wp.cw_mul(reduced, flow)
    scale = ONE / (wp.dot(pull, flow) + material.hardening * equivalent / limit)
    tangent = vec3(reduced[0], reduced[1], ZERO) - scale * vec3(
        pull[0] * pull[0], pull[1] * pull[1], pull[0] * pull[1]
    )
    return stress, tangent, state + multiplier * equivalent * vec3(flow[0], flow[1], ONE)


@wp.func
def section_response(
    material: RodMaterial, radius: f64, strain: vec4, fibres: wp.array[vec3], section: int, commits: bool
) -> Response:
    """If it `commits`, the fibres take their new state. Without any, the section is elastic."""
    response = Response()
    if fibres.shape[0] == 0:
        response.stress = wp.cw_mul(rigidities(material, radius), strain)
        response.tangent = wp.diag(rigidities(material, radius))
        return response
    area = HALF * TAU * radius * radius / f64(FIBRES)
    stress = vec4()
    tangent = mat44()
    heading = vec2(HALF_STEP)
    for k in range(FIBRES):
        distance = radius * wp.where(k < RING_FIBRES, RINGS[0], RINGS[1])
        heading = wp.where(k == RING_FIBRES, vec2(ONE, ZERO), heading)
        along = vec4(ONE, distance * heading[1], -distance * heading[0], ZERO)
        around = vec4(ZERO, ZERO, ZERO, distance)
        own, slopes, state = fibre_response(
            material, vec2(wp.dot(along, strain), distance * strain[3]), fibres[section * FIBRES + k]
        )
        if commits:
            fibres[section * FIBRES + k] = state
        stress += own[0] * along + own[1] * around
        tangent += wp.outer(slopes[0] * along + slopes[2] * around, along)
        tangent += wp.outer(slopes[2] * along + slopes[1] * around, around)
        heading = STEP_COSINE * heading + STEP_SINE * vec2(-heading[1], heading[0])
    response.stress = area * stress
    response.tangent = area * tangent
    return response
