"""A shell's membrane: linear elasticity in plane stress, by the principal stretches, with a strain limit.

Lame's lambda is the reduced one of plane stress.
The limit is a barrier on each stretch, as in C-IPC (Li et al. 2021).
If it can yield, its `further` moduli are the `law` of `return_map`.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, THREE, TINY, TWO, ZERO, f64, mat33, vec2, vec3
from mime_warp.kernels.base.barrier import barrier, barrier_response
from mime_warp.kernels.base.thresholds import (
    EQUAL_STRETCHES,
    LEAST_STRAIN_MARGIN,
    LEAST_STRETCH,
    LEAST_STRETCH_ANISOTROPY,
    LEAST_TILT_SQUARED_COSINE,
    STRAIN_BARRIER_ONSET,
)
from mime_warp.kernels.elastic.isotropic import Moduli
from mime_warp.kernels.elastic.plasticity import Flow, return_map


@wp.struct
class MembraneMaterial:
    moduli: Moduli
    limit: f64  # the largest principal stretch allowed; `HUGE` if there is no limit
    strength: f64  # Pa: scales the barrier's stress
    damping: f64  # s


@wp.struct
class Stretch:
    """The deformation gradient F (3x2), as U diag(`values`) V^T."""

    values: vec2  # the principal stretches, with the greater first
    frame: mat33  # rows: the two columns of U, and the normal
    axis: vec2  # the first column of V


@wp.func
def stretch_of(first: vec3, second: vec3) -> Stretch:
    """The SVD of F in closed form, from its two columns."""
    half_difference = HALF * (wp.length_sq(first) - wp.length_sq(second))
    shear = wp.dot(first, second)
    radius = wp.sqrt(half_difference * half_difference + shear * shear)
    axis = wp.where(
        half_difference >= ZERO, vec2(half_difference + radius, shear), vec2(shear, radius - half_difference)
    )
    axis = wp.where(radius > LEAST_STRETCH_ANISOTROPY, wp.normalize(axis), vec2(ONE, ZERO))
    along = axis[0] * first + axis[1] * second
    normal = wp.cross(first, second)
    greater = wp.max(wp.length(along), TINY)
    area = wp.max(wp.length(normal), TINY)
    stretch = Stretch()
    stretch.values = vec2(greater, area / greater)
    stretch.frame = wp.matrix_from_rows(
        along / greater, wp.cross(normal / area, along / greater), normal / area
    )
    stretch.axis = axis
    return stretch


@wp.func
def root_moduli(moduli: Moduli) -> vec2:
    """Times the sum and the difference of the principal strains, these give those of `return_map`."""
    return vec2(wp.sqrt(moduli.mu + moduli.lam), wp.sqrt(moduli.mu))


@wp.func
def plane_flow(values: vec2, moduli: Moduli) -> Flow:
    roots = root_moduli(moduli)
    trial = vec3(roots[0] * (values[0] + values[1] - TWO), roots[1] * (values[0] - values[1]), ZERO)
    gauges = vec3(moduli.mu + moduli.lam, THREE * moduli.mu, ZERO)
    return return_map(trial, gauges, moduli.further)


@wp.func
def strains_of(elastic: vec3, moduli: Moduli) -> vec2:
    """The principal ones, from those of a `plane_flow`."""
    halves = HALF * wp.cw_div(vec2(elastic[0], elastic[1]), root_moduli(moduli))
    return vec2(halves[0] + halves[1], halves[0] - halves[1])


@wp.func
def energy_density(values: vec2, material: MembraneMaterial) -> f64:
    """In J/m^3."""
    strains = values - vec2(ONE)
    dilation = strains[0] + strains[1]
    margin = STRAIN_BARRIER_ONSET * (material.limit - ONE)
    energy = material.moduli.mu * wp.length_sq(strains) + HALF * material.moduli.lam * dilation * dilation
    if material.moduli.further[0] > ZERO:
        energy = plane_flow(values, material.moduli).energy
    for k in range(2):
        energy += material.strength * margin * barrier((material.limit - values[k]) / margin)
    return energy


@wp.func
def response(values: vec2, material: MembraneMaterial):  # type: ignore[no-untyped-def]
    """The energy density's gradient by the two stretches, and its Hessian as `stretching` has it, in Pa."""
    margin = STRAIN_BARRIER_ONSET * (material.limit - ONE)
    stresses = TWO * material.moduli.mu * (values - vec2(ONE)) + vec2(
        material.moduli.lam * (values[0] + values[1] - TWO)
    )
    normal = TWO * material.moduli.mu + material.moduli.lam
    moduli = vec3(normal, normal, material.moduli.lam)
    if material.moduli.further[0] > ZERO:
        flow = plane_flow(values, material.moduli)
        roots = root_moduli(material.moduli)
        first = vec3(roots[0], roots[1], ZERO)
        second = vec3(roots[0], -roots[1], ZERO)
        stresses = vec2(wp.dot(first, flow.elastic), wp.dot(second, flow.elastic))
        by_second = flow.tangent * second
        moduli = vec3(
            wp.dot(first, flow.tangent * first), wp.dot(second, by_second), wp.dot(first, by_second)
        )
    for k in range(2):
        force, stiffness = barrier_response(
            wp.max((material.limit - values[k]) / margin, LEAST_STRAIN_MARGIN)
        )
        stresses[k] = stresses[k] + material.strength * force
        moduli[k] = moduli[k] + material.strength * stiffness / margin
    return stresses, moduli


@wp.func
def in_axes(stretch: Stretch, gradient: vec2) -> vec2:
    """A shape function's gradient at rest, along the principal directions."""
    return vec2(wp.dot(stretch.axis, gradient), stretch.axis[0] * gradient[1] - stretch.axis[1] * gradient[0])


@wp.struct
class MembraneHessian:
    """The energy density's Hessian with negative eigenvalues removed, in the axes of a `Stretch`."""

    stretching: vec3  # the block of the two stretches: both diagonal entries, then the off-diagonal one
    shearing: vec3  # likewise for the two in-plane shears
    tilting: vec2  # the stiffness against tilting each principal direction out of the plane


@wp.func
def tilting_of(values: vec2, stresses: vec2) -> vec2:
    return wp.cw_div(wp.max(stresses, vec2()), wp.max(values, vec2(LEAST_STRETCH)))


@wp.func
def projected_hessian(values: vec2, stresses: vec2, moduli: vec3) -> MembraneHessian:
    flip = moduli[0] - moduli[2]
    if values[0] - values[1] > EQUAL_STRETCHES:
        flip = (stresses[0] - stresses[1]) / (values[0] - values[1])
    twist = wp.max((stresses[0] + stresses[1]) / (values[0] + values[1]), ZERO)
    hessian = MembraneHessian()
    hessian.stretching = moduli
    hessian.shearing = HALF * vec3(flip + twist, flip + twist, flip - twist)
    hessian.tilting = tilting_of(values, stresses)
    return hessian


@wp.func
def hessian_block(stretch: Stretch, hessian: MembraneHessian, a: vec2, b: vec2) -> mat33:
    """The Hessian's block for two vertices, given their shape functions' gradients from `in_axes`."""
    own = hessian.stretching
    shear = hessian.shearing
    u = stretch.frame[0]
    v = stretch.frame[1]
    first = (own[0] * a[0] * b[0] + shear[0] * a[1] * b[1]) * u + (
        own[2] * a[0] * b[1] + shear[2] * a[1] * b[0]
    ) * v
    second = (own[2] * a[1] * b[0] + shear[2] * a[0] * b[1]) * u + (
        own[1] * a[1] * b[1] + shear[1] * a[0] * b[0]
    ) * v
    tilt = wp.dot(hessian.tilting, wp.cw_mul(a, b)) * stretch.frame[2]
    return wp.outer(u, first) + wp.outer(v, second) + wp.outer(tilt, stretch.frame[2])


@wp.func
def intended_stretches(stretch: Stretch, earlier_normal: vec3) -> vec2:
    """The principal stretches that the last Newton step aimed at.

    That step was straight, so it also stretched the triangles that it rotated. Using the stress of that
    passing stretch would lock a stiff shell.
    """
    sines = vec2(wp.dot(stretch.frame[0], earlier_normal), wp.dot(stretch.frame[1], earlier_normal))
    values = vec2()
    for k in range(2):
        values[k] = stretch.values[k] * wp.sqrt(wp.max(ONE - sines[k] * sines[k], LEAST_TILT_SQUARED_COSINE))
    return values
