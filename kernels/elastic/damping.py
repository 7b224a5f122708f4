"""Rayleigh's stiffness-proportional damping of solids and membranes.

Its potential is `damping` / dt times Hooke's energy of the change of Green's strain over the step. That
strain is the same in any orientation, so no rotation is slowed, however large. The Hessian is Gauss-Newton's,
with the stiffness that a viscous tension gives against rotation.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TWO, ZERO, f64, identity, mat33, vec2, vec3
from mime_warp.kernels.elastic.isotropic import Moduli, ProjectedHessian, cofactors_of
from mime_warp.kernels.elastic.membrane import MembraneHessian


@wp.func
def viscous_moduli(moduli: Moduli, damping: f64, dt: f64) -> Moduli:
    """The stress for each change of strain within a step. `damping` and `dt` are in s."""
    return Moduli(moduli.mu * damping / dt, moduli.lam * damping / dt, vec3())


@wp.func
def stress_of_change(change: mat33, viscous: Moduli) -> mat33:
    """In Pa: the second Piola-Kirchhoff stress for that `change` of F^T F."""
    return viscous.mu * change + HALF * viscous.lam * wp.trace(change) * identity()


@wp.func
def viscous_stress(deformation: mat33, start: mat33, viscous: Moduli) -> mat33:
    """That of a solid whose F goes from `start` to `deformation`."""
    return stress_of_change(wp.transpose(deformation) * deformation - wp.transpose(start) * start, viscous)


@wp.func
def with_damping(elastic: ProjectedHessian, stretches: vec3, viscous: Moduli) -> ProjectedHessian:
    result = elastic
    squares = wp.cw_mul(stretches, stretches)
    result.stretching = (
        elastic.stretching
        + wp.diag(TWO * viscous.mu * squares)
        + viscous.lam * wp.outer(stretches, stretches)
    )
    result.direct = elastic.direct + viscous.mu * (wp.outer(squares, vec3(ONE)) - wp.diag(squares))
    result.crossed = elastic.crossed + viscous.mu * cofactors_of(stretches)
    return result


@wp.func
def plane_viscous_stress(values: vec2, start: vec3, viscous: Moduli) -> vec3:
    """A membrane's `viscous_stress`, for principal stretches `values`. `start` is F^T F at the step's start.

    Both tensors are in the principal directions: the two diagonal entries, and then the other.
    """
    change = vec3(values[0] * values[0], values[1] * values[1], ZERO) - start
    pressure = HALF * viscous.lam * (change[0] + change[1])
    return viscous.mu * change + vec3(pressure, pressure, ZERO)


@wp.func
def with_plane_damping(
    elastic: MembraneHessian, values: vec2, stress: vec3, viscous: Moduli
) -> MembraneHessian:
    """`stress` is the `plane_viscous_stress`."""
    result = elastic
    products = vec3(values[0] * values[0], values[1] * values[1], values[0] * values[1])
    twist = HALF * HALF * wp.max(stress[0] + stress[1], ZERO)
    result.stretching = (
        elastic.stretching + viscous.lam * products + TWO * viscous.mu * vec3(products[0], products[1], ZERO)
    )
    result.shearing = elastic.shearing + viscous.mu * products + vec3(twist, twist, -twist)
    result.tilting = elastic.tilting + wp.max(vec2(stress[0], stress[1]), vec2())
    return result
