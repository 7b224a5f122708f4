"""The closed forms for 3x3 matrices, against LAPACK."""

import numpy as np
import pytest
import warp as wp
from scipy.spatial.transform import Rotation

from mime_warp.kernels.base.algebra import mat33, vec3
from mime_warp.kernels.base.spectral import positive_part, svd

COUNT = 500
SPECTRA = {
    "any": lambda rng: rng.uniform(0.2, 3.0, (COUNT, 3)),
    "all equal": lambda rng: np.ones((COUNT, 3)),
    "nearly equal": lambda rng: 1.0 + rng.normal(size=(COUNT, 3)) * 10.0 ** rng.uniform(-16, -2, (COUNT, 1)),
    "two equal": lambda rng: rng.uniform(0.2, 3.0, (COUNT, 2))[:, [0, 0, 1]],
    "flat": lambda rng: rng.uniform(0.5, 2.0, (COUNT, 3)) * [1.0, 1.0, 1e-9],
    "inverted": lambda rng: rng.uniform(0.5, 2.0, (COUNT, 3)) * [1.0, 1.0, -0.2],
}


@wp.kernel(enable_backward=False)
def decompose(
    given: wp.array[mat33], lefts: wp.array[mat33], values: wp.array[vec3], rights: wp.array[mat33]
):
    left, value, right = svd(given[wp.tid()])
    lefts[wp.tid()] = left
    values[wp.tid()] = value
    rights[wp.tid()] = right


@wp.kernel(enable_backward=False)
def project(matrices: wp.array[mat33]):
    matrices[wp.tid()] = positive_part(matrices[wp.tid()])


def rotations(rng):
    """Some are along the axes, as the tets of a box at rest are."""
    return np.concatenate(
        [Rotation.random(COUNT - 24, rng).as_matrix(), Rotation.create_group("O").as_matrix()]
    )


@pytest.mark.parametrize("spectrum", SPECTRA)
def test_singular_values_and_their_rotations(spectrum):
    rng = np.random.default_rng(0)
    given = rotations(rng) * SPECTRA[spectrum](rng)[:, None] @ rotations(rng)
    outputs = [wp.zeros(COUNT, dtype) for dtype in (mat33, vec3, mat33)]
    wp.launch(decompose, COUNT, [wp.array(given, mat33), *outputs])
    left, values, right = (each.numpy() for each in outputs)
    assert abs(values) == pytest.approx(np.linalg.svd(given, compute_uv=False), abs=1e-13)
    assert left * values[:, None] @ right.mT == pytest.approx(given, abs=1e-13)
    for each in (left, right):
        assert abs(each @ each.mT - np.eye(3)).max() < 1e-13
        assert np.linalg.det(each).min() > 0


@pytest.mark.parametrize("scale", [1e-30, 1.0, 1e30])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_a_positive_part_drops_the_negative_eigenvalues(spectrum, scale):
    rng = np.random.default_rng(1)
    axes, values = rotations(rng), SPECTRA[spectrum](rng) * rng.choice([-1.0, 1.0], (COUNT, 3))
    matrices = wp.array(scale * axes * values[:, None] @ axes.mT, mat33)
    wp.launch(project, COUNT, [matrices])
    assert matrices.numpy() / scale == pytest.approx(axes * values.clip(0)[:, None] @ axes.mT, abs=1e-13)
