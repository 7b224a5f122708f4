"""Every material in the registry: its derivatives against finite differences, and its small strains."""

from functools import cache
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
import warp as wp
from differences import evaluate, slope
from scipy.spatial.transform import Rotation

from mime_warp.kernels.base.algebra import f64, mat33, vec3
from mime_warp.kernels.elastic.isotropic import Moduli, SolidMaterial, hessian_block, hessian_product
from mime_warp.model.materials import MODULES, PLASTIC

MU, LAMBDA = 2.0, 5.0
# Yeoh's C20 and C30; and a yield stress, which about half of the deformations pass, with a hardening.
FURTHER = {"yeoh": (-0.1, 0.05, 0.0), PLASTIC: (2.0, 0.7, 0.0)}
START = mat33(1.2, 0.1, 0.0, -0.3, 0.9, 0.2, 0.1, 0.0, 0.7)
UNITS = np.eye(9).reshape(9, 3, 3)
pytestmark = pytest.mark.parametrize("name", MODULES)


@cache
def kernels_of(name, damping=0.0, lam=LAMBDA):
    """With `damping`, a step of 1 s starts from `START`."""
    material = import_module(MODULES[name]).MATERIAL
    further = vec3(*FURTHER.get(name, (0.0, 0.0, 0.0)))
    kernel = wp.kernel(module="unique", enable_backward=False)

    @wp.func
    def solid():
        return SolidMaterial(Moduli(f64(MU), f64(lam), further), f64(MU + LAMBDA), f64(damping))

    @wp.func
    def projected_at(deformation: mat33):
        whole = material.stress(deformation, START, solid(), f64(1.0))
        return material.projected_hessian(deformation, whole, solid(), f64(1.0))

    @kernel
    def energy(deformations: wp.array[mat33], out: wp.array[f64]):
        out[wp.tid()] = material.energy(deformations[wp.tid()], solid())

    @kernel
    def stress(deformations: wp.array[mat33], out: wp.array[mat33]):
        out[wp.tid()] = material.stress(deformations[wp.tid()], START, solid(), f64(1.0))

    @kernel
    def hessian(deformations: wp.array[mat33], out: wp.array[mat33]):
        """Each deformation comes nine times, once for each pair of columns."""
        axes = wp.identity(3, dtype=f64)
        projected = projected_at(deformations[wp.tid()])
        out[wp.tid()] = hessian_block(projected, axes[wp.tid() % 9 // 3], axes[wp.tid() % 3])

    @kernel
    def product(deformations: wp.array[mat33], out: wp.array[mat33]):
        """Likewise, once for each entry."""
        axes = wp.identity(3, dtype=f64)
        projected = projected_at(deformations[wp.tid()])
        out[wp.tid()] = hessian_product(projected, wp.outer(axes[wp.tid() % 9 // 3], axes[wp.tid() % 3]))

    @kernel
    def dilation(deformations: wp.array[mat33], out: wp.array[mat33]):
        """The stress of lambda."""
        value, gradient = material.dilation(deformations[wp.tid()])
        out[wp.tid()] = f64(lam) * value * gradient

    return SimpleNamespace(energy=energy, stress=stress, hessian=hessian, product=product, dilation=dilation)


def matrices(hessian, given):
    blocks = evaluate(hessian, given.repeat(9, axis=0)).reshape(-1, 3, 3, 3, 3)
    return blocks.transpose(0, 3, 1, 4, 2).reshape(-1, 9, 9)


def deformations():
    alike = [(1, 1, 1), (1.2, 1.2, 0.7), (0.6, 0.6, 0.6), (1.4, 0.88, 0.88), (1 + 1e-7, 1, 1 - 1e-9)]
    stretches = np.concatenate([np.random.default_rng(0).uniform(0.3, 1.8, (60, 3)), alike])
    left, right = (Rotation.random(len(stretches), seed).as_matrix() for seed in (1, 2))
    return left * stretches[:, None] @ right


def test_the_stress_is_the_gradient_of_the_energy(name):
    own, given = kernels_of(name), deformations()
    differences = np.stack([slope(own.energy, given, unit) for unit in UNITS], axis=1)
    assert evaluate(own.stress, given).reshape(-1, 9) == pytest.approx(differences, rel=1e-5, abs=1e-5)


def test_the_hessian_is_the_true_one_less_its_negative_part(name):
    own, given = kernels_of(name), deformations()
    true = np.stack([slope(own.stress, given, unit) for unit in UNITS], axis=1).reshape(-1, 9, 9)
    values, vectors = np.linalg.eigh(true)
    assert (values < -0.1).any()
    expected = vectors * np.maximum(values, 0)[:, None] @ vectors.transpose(0, 2, 1)
    errors = np.abs(matrices(own.hessian, given) - expected).max(axis=(1, 2))
    assert (errors / values[:, -1]).max() < 1e-4


def test_lambda_acts_through_the_dilation_alone(name):
    """Patches rely on this, to take lambda over from their tets."""
    own, given = kernels_of(name), deformations()
    added = evaluate(own.stress, given) - evaluate(kernels_of(name, lam=0.0).stress, given)
    assert evaluate(own.dilation, given) == pytest.approx(added, abs=1e-6)


def test_damping_is_the_gradient_of_hookes_energy_of_the_change_of_strain(name):
    given, start = deformations(), np.reshape(START, (3, 3))

    def potential(deformations):
        change = (deformations.mT @ deformations - start.T @ start) / 2
        return 0.5 * (MU * (change**2).sum(axis=(1, 2)) + LAMBDA / 2 * np.linalg.trace(change) ** 2)

    differences = [(potential(given + 1e-6 * unit) - potential(given - 1e-6 * unit)) / 2e-6 for unit in UNITS]
    added = evaluate(kernels_of(name, 0.5).stress, given) - evaluate(kernels_of(name).stress, given)
    assert added.reshape(-1, 9) == pytest.approx(np.stack(differences, axis=1), abs=1e-6)


def test_the_hessian_of_damping_is_exact_for_a_rigid_motion(name):
    damped, plain = kernels_of(name, 0.5), kernels_of(name)
    given = Rotation.random(5, 0).as_matrix() @ np.reshape(START, (3, 3))
    true = np.stack([slope(damped.stress, given, u) - slope(plain.stress, given, u) for u in UNITS], axis=1)
    found = matrices(damped.hessian, given)
    assert found - matrices(plain.hessian, given) == pytest.approx(true.reshape(-1, 9, 9), abs=1e-4)
    assert evaluate(damped.product, given.repeat(9, axis=0)).reshape(-1, 9, 9) == pytest.approx(found)


@pytest.mark.parametrize("size", [1e-4, 1e-6, 1e-8])
def test_small_strains_follow_hookes_law_in_any_orientation(name, size):
    strains = size * np.random.default_rng(0).normal(size=(200, 3, 3))
    strains += strains.transpose(0, 2, 1)
    turns = Rotation.random(len(strains), 1).as_matrix()
    hooke = 2 * MU * strains + LAMBDA * np.trace(strains, axis1=1, axis2=2)[:, None, None] * np.eye(3)
    found = evaluate(kernels_of(name).stress, turns @ (np.eye(3) + strains))
    assert np.abs(found - turns @ hooke).max() < 1e-3 * np.abs(hooke).max()
