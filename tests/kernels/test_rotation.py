"""Rotation vectors and quaternions, on both sides of the angle at which a series takes over."""

import numpy as np
import pytest
import warp as wp
from scipy.spatial.transform import Rotation

from mime_warp.kernels.base.algebra import quat, vec3
from mime_warp.kernels.base.rotation import rotation_vector, turn_by


@wp.kernel(enable_backward=False)
def there_and_back(vectors: wp.array[vec3], turns: wp.array[quat]):
    turns[wp.tid()] = turn_by(vectors[wp.tid()])
    vectors[wp.tid()] = rotation_vector(-turns[wp.tid()])


def test_they_are_scipys_to_the_last_bits():
    angles = np.concatenate([[0], np.logspace(-20, 0.49, 400), np.linspace(0.19, 0.21, 100)])
    given = angles[:, None] * Rotation.random(len(angles), 0).apply((1, 0, 0))
    vectors, turns = wp.array(given, dtype=vec3), wp.empty(len(given), dtype=quat)
    wp.launch(there_and_back, len(given), [vectors, turns])
    assert turns.numpy() == pytest.approx(Rotation.from_rotvec(given).as_quat(), rel=1e-15, abs=3e-16)
    assert vectors.numpy() == pytest.approx(given, rel=1e-15, abs=0)
