"""A shell's stresses, stiffness and hinge gradients, against finite differences."""

import numpy as np
import pytest
import warp as wp
from differences import evaluate, slope
from scipy.spatial.transform import Rotation

from mime_warp.kernels.base.algebra import f64, mat33, vec2, vec3
from mime_warp.kernels.elastic import membrane
from mime_warp.kernels.elastic.bending import dihedral_angle
from mime_warp.kernels.elastic.isotropic import Moduli

wp.set_module_options({"enable_backward": False})

COLUMNS = np.eye(9)[:6].reshape(6, 3, 3)  # a matrix's first two rows are the columns of F


@wp.func
def a_fabric():
    fabric = membrane.MembraneMaterial()
    fabric.moduli = Moduli(f64(2.0), f64(3.0), vec3())
    fabric.limit = f64(1.5)
    fabric.strength = f64(4.0)
    return fabric


@wp.kernel
def membrane_energy(given: wp.array[mat33], out: wp.array[f64]):
    stretch = membrane.stretch_of(given[wp.tid()][0], given[wp.tid()][1])
    out[wp.tid()] = membrane.energy_density(stretch.values, a_fabric())


@wp.kernel
def membrane_stress(given: wp.array[mat33], out: wp.array[mat33]):
    stretch = membrane.stretch_of(given[wp.tid()][0], given[wp.tid()][1])
    stresses, _ = membrane.response(stretch.values, a_fabric())
    first = wp.cw_mul(stresses, membrane.in_axes(stretch, vec2(1.0, 0.0)))
    second = wp.cw_mul(stresses, membrane.in_axes(stretch, vec2(0.0, 1.0)))
    out[wp.tid()] = (
        wp.matrix_from_rows(vec3(first[0], first[1], f64(0.0)), vec3(second[0], second[1], f64(0.0)), vec3())
        * stretch.frame
    )


@wp.kernel
def membrane_curvature(given: wp.array[mat33], out: wp.array[mat33]):
    """Each deformation comes four times, once for each pair of columns."""
    stretch = membrane.stretch_of(given[wp.tid()][0], given[wp.tid()][1])
    stresses, moduli = membrane.response(stretch.values, a_fabric())
    curvature = membrane.projected_hessian(stretch.values, stresses, moduli)
    axes = wp.identity(2, dtype=f64)
    a = membrane.in_axes(stretch, axes[wp.tid() % 4 // 2])
    out[wp.tid()] = membrane.hessian_block(
        stretch, curvature, a, membrane.in_axes(stretch, axes[wp.tid() % 2])
    )


@wp.kernel
def fold(given: wp.array[mat33], out: wp.array[mat33]):
    angle, _by_edge, by_first, by_second = dihedral_angle(
        given[wp.tid()][0], given[wp.tid()][1], given[wp.tid()][2]
    )
    out[wp.tid()] = wp.matrix_from_rows(vec3(angle), by_first, by_second)


def deformations():
    random = np.random.default_rng(0)
    stretches = np.concatenate([random.uniform(0.6, 1.42, (60, 2)), [(1.1, 1.1), (0.8, 0.8)]])
    within = Rotation.from_euler("z", random.uniform(0, 7, (len(stretches), 1))).as_matrix()
    return (
        within * np.pad(stretches, ((0, 0), (0, 1)))[:, None] @ Rotation.random(len(stretches), 1).as_matrix()
    )


def test_the_membranes_stress():
    given = deformations()
    differences = np.stack([slope(membrane_energy, given, unit) for unit in COLUMNS], axis=1)
    assert evaluate(membrane_stress, given)[:, :2].reshape(-1, 6) == pytest.approx(differences, abs=1e-5)


def test_the_membranes_hessian_is_the_true_one_less_its_negative_part():
    given = deformations()
    true = np.stack([slope(membrane_stress, given, unit)[:, :2].reshape(-1, 6) for unit in COLUMNS], axis=1)
    values, vectors = np.linalg.eigh(true)
    assert (values < -0.1).any()
    expected = vectors * np.maximum(values, 0)[:, None] @ vectors.transpose(0, 2, 1)
    blocks = evaluate(membrane_curvature, given.repeat(4, axis=0)).reshape(-1, 2, 2, 3, 3)
    assert blocks.transpose(0, 1, 3, 2, 4).reshape(-1, 6, 6) == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_the_gradients_of_a_fold():
    given = np.random.default_rng(0).normal(size=(50, 3, 3))
    differences = np.stack(
        [slope(fold, given, unit)[:, 0, 0] for unit in np.eye(9)[3:].reshape(6, 3, 3)], axis=1
    )
    assert evaluate(fold, given)[:, 1:].reshape(-1, 6) == pytest.approx(differences, rel=1e-5, abs=1e-6)
