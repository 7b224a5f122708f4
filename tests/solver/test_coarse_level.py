"""The aggregates shorten the linear solves of stiff bodies, and leave their results as they were."""

import numpy as np
import pytest
import warp as wp
from scenes import box, scene_of, sheet

import mime_warp as mw
from mime_warp.solver.coarse_level import CoarseLevel

CLAMP = {"box": [(-1, -1, -1), (-0.18, 1, 1)]}
BODIES = {
    "beam": lambda: mw.SoftBody(shape=box(0.4, 0.03, 0.03, cells=(40, 3, 3)), young=1e8, pins=[CLAMP]),
    "plate": lambda: mw.Shell(shape=sheet(0.4, 0.1, 40, 10), young=1e9, thickness=2e-3, pins=[CLAMP]),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_cantilever_falls_alike_in_fewer_iterations(name, monkeypatch, device):
    def fallen():
        sim = scene_of({"body": BODIES[name]()}, dt=0.01, tolerance=1e-4).build()
        start = sim.surface().vertices
        sim.step(4)
        return sim.surface().vertices - start, sim.report()["linear_iterations"]

    moves, iterations = fallen()
    monkeypatch.setattr(CoarseLevel, "prepare", lambda self: None)
    plain_moves, plain_iterations = fallen()
    assert moves == pytest.approx(plain_moves, abs=0.01 * np.abs(plain_moves).max())
    most = 0.85 if wp.get_device(device).is_cuda else 0.5  # a GPU has smaller subdomains
    assert iterations < most * plain_iterations
