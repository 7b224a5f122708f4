"""The return mapping, against finite differences and a minimiser."""

import numpy as np
import pytest
import warp as wp
from differences import evaluate, slope
from scipy.optimize import minimize

from mime_warp.kernels.base.algebra import mat33, vec3
from mime_warp.kernels.elastic.plasticity import return_map

wp.set_module_options({"enable_backward": False})

GAUGES, LAW = vec3(0.7, 3.0, 0.2), vec3(1.0, 0.4, 0.0)
TRIALS = np.random.default_rng(0).normal(size=(40, 3)) * np.geomspace(0.1, 30, 40)[:, None]


@wp.kernel
def energy_and_strain(trials: wp.array[vec3], out: wp.array[mat33]):
    flow = return_map(trials[wp.tid()], GAUGES, LAW)
    out[wp.tid()] = wp.matrix_from_rows(vec3(flow.energy), flow.elastic, vec3())


@wp.kernel
def tangent(trials: wp.array[vec3], out: wp.array[mat33]):
    out[wp.tid()] = return_map(trials[wp.tid()], GAUGES, LAW).tangent


def test_its_derivatives():
    differences = np.stack([slope(energy_and_strain, TRIALS, unit) for unit in np.eye(3)], axis=1)
    assert evaluate(energy_and_strain, TRIALS)[:, 1] == pytest.approx(differences[:, :, 0, 0], abs=1e-5)
    assert evaluate(tangent, TRIALS) == pytest.approx(differences[:, :, 1], abs=1e-5)


def test_its_energy_is_the_least_over_all_flows():
    def energy(flow, trial):
        plastic = np.sqrt(flow**2 @ (1 / np.array(GAUGES)))
        return np.sum((trial - flow) ** 2) / 2 + float(LAW[0]) * plastic + float(LAW[1]) * plastic**2 / 2

    least = [minimize(energy, trial / 2, args=(trial,)).fun for trial in TRIALS]
    assert evaluate(energy_and_strain, TRIALS)[:, 0, 0] == pytest.approx(least, rel=1e-5, abs=1e-5)
