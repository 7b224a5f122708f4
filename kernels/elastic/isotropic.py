"""An isotropic material's stress and projected Hessian, from its energy in the principal stretches.

The eigensystem of the Hessian is that of Smith, de Goes and Kim (2019). Every material also gets a barrier on
small volumes, which keeps a tet from inverting.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, ZERO, f64, is_positive, mat33, vec2, vec3
from mime_warp.kernels.base.barrier import barrier, barrier_response
from mime_warp.kernels.base.spectral import positive_part
from mime_warp.kernels.base.thresholds import EQUAL_STRETCHES, LEAST_STRETCH, VOLUME_BARRIER_ONSET


@wp.struct
class Moduli:
    """The Lame parameters at small strains, in Pa."""

    mu: f64
    lam: f64
    further: vec3  # Pa: a material's own. Tets and patches share them as they do mu


@wp.struct
class SolidMaterial:
    """Of a tet or a patch."""

    moduli: Moduli
    barrier: f64  # Pa: the scale of the barrier on small volumes; zero for none
    damping: f64  # s


@wp.struct
class ProjectedHessian:
    """The energy density's Hessian by F = U S V^T with negative eigenvalues removed, in the axes of U, V."""

    left: mat33  # U
    right: mat33  # V
    stretching: mat33  # the block of the three stretches
    direct: mat33  # off its diagonal: the stiffness of each shear by itself
    crossed: vec3  # for each axis, the coupling of the two shears about it


@wp.func
def cofactors_of(stretches: vec3) -> vec3:
    """The volume ratio's gradient by the stretches."""
    return vec3(stretches[1] * stretches[2], stretches[2] * stretches[0], stretches[0] * stretches[1])


@wp.func
def volume_hessian(stretches: vec3, first: f64, second: f64) -> mat33:
    """The Hessian by the stretches of a function of the volume ratio, given its two derivatives."""
    s = first * stretches
    cofactors = cofactors_of(stretches)
    return mat33(ZERO, s[2], s[1], s[2], ZERO, s[0], s[1], s[0], ZERO) + second * wp.outer(
        cofactors, cofactors
    )


@wp.func
def cofactor_matrix(deformation: mat33) -> mat33:
    """The volume ratio's gradient by F."""
    a = deformation[0]
    b = deformation[1]
    c = deformation[2]
    return wp.matrix_from_rows(wp.cross(b, c), wp.cross(c, a), wp.cross(a, b))


@wp.func
def volume_dilation(deformation: mat33):  # type: ignore[no-untyped-def]
    """The true change of volume, and its gradient by F."""
    return wp.determinant(deformation) - ONE, cofactor_matrix(deformation)


@wp.func
def volume_barrier(ratio: f64, scale: f64) -> f64:
    """In J/m^3."""
    return scale * VOLUME_BARRIER_ONSET * barrier(ratio / VOLUME_BARRIER_ONSET)


@wp.func
def volume_barrier_response(ratio: f64, scale: f64):  # type: ignore[no-untyped-def]
    """The volume barrier's first and second derivatives by the volume ratio."""
    if scale == ZERO:
        return f64(ZERO), f64(ZERO)
    force, stiffness = barrier_response(ratio / VOLUME_BARRIER_ONSET)
    return -scale * force, scale * stiffness / VOLUME_BARRIER_ONSET


@wp.func
def positive_pair(first: f64, second: f64, crossed: f64) -> vec3:
    """The two diagonal entries and the other of a symmetric 2x2 matrix, less its negative part."""
    mean = HALF * (first + second)
    radius = wp.length(vec2(HALF * (first - second), crossed))
    if mean >= radius:
        return vec3(first, second, crossed)
    if mean <= -radius:
        return vec3()
    least = mean - radius
    return HALF * (mean + radius) / radius * vec3(first - least, second - least, crossed)


@wp.func
def project(
    left: mat33, stretches: vec3, right: mat33, gradient: vec3, hessian: mat33, stress: mat33
) -> ProjectedHessian:
    """From the SVD of F, the energy density's derivatives by the stretches, and the geometric `stress`."""
    # The Hessian holds the second Piola-Kirchhoff stress of `gradient`. That of `stress` takes its place.
    excess = wp.cw_div(
        wp.get_diag(wp.transpose(left) * stress * right) - gradient, wp.max(stretches, vec3(LEAST_STRETCH))
    )
    result = ProjectedHessian()
    result.left = left
    result.right = right
    result.stretching = hessian
    if not is_positive(hessian):
        result.stretching = positive_part(hessian)
    direct = mat33()
    crossed = vec3()
    for k in range(3):
        i = (k + 1) % 3
        j = (k + 2) % 3
        twist = (gradient[i] + gradient[j]) / wp.max(stretches[i] + stretches[j], LEAST_STRETCH)
        flip = hessian[i, i] - hessian[i, j]  # the limit of the quotient below
        if wp.abs(stretches[i] - stretches[j]) > EQUAL_STRETCHES:
            flip = (gradient[i] - gradient[j]) / (stretches[i] - stretches[j])
        mean = HALF * (flip + twist)
        pair = positive_pair(mean + excess[j], mean + excess[i], HALF * (flip - twist))
        direct[i, j] = pair[0]
        direct[j, i] = pair[1]
        crossed[k] = pair[2]
    result.direct = direct
    result.crossed = crossed
    return result


@wp.func
def hessian_block(hessian: ProjectedHessian, first: vec3, second: vec3) -> mat33:
    """The Hessian's block for two vertices, whose shape functions have these gradients at rest."""
    a = first * hessian.right
    b = second * hessian.right
    block = wp.cw_mul(hessian.stretching, wp.outer(a, b))
    for k in range(3):
        i = (k + 1) % 3
        j = (k + 2) % 3
        block[i, i] = block[i, i] + hessian.direct[i, j] * a[j] * b[j]
        block[j, j] = block[j, j] + hessian.direct[j, i] * a[i] * b[i]
        block[i, j] = block[i, j] + hessian.crossed[k] * a[j] * b[i]
        block[j, i] = block[j, i] + hessian.crossed[k] * a[i] * b[j]
    return hessian.left * block * wp.transpose(hessian.left)


@wp.func
def hessian_product(hessian: ProjectedHessian, change: mat33) -> mat33:
    """The change of stress for a `change` of F."""
    own = wp.transpose(hessian.left) * change * hessian.right
    result = wp.cw_mul(hessian.direct, own) + wp.diag(hessian.stretching * wp.get_diag(own))
    for k in range(3):
        i = (k + 1) % 3
        j = (k + 2) % 3
        result[i, j] = result[i, j] + hessian.crossed[k] * own[j, i]
        result[j, i] = result[j, i] + hessian.crossed[k] * own[i, j]
    return hessian.left * result * wp.transpose(hessian.right)
