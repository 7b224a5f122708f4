"""Magnets that hold on to each other."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, box, scene_of

import mime_warp as mw

EDGE, MOMENT = 1e-3, (0, 0, 1.03e-3)


@pytest.mark.parametrize(("seed", "count"), [(0, 2), (2, 2), (4, 3)])
def test_they_do_not_spin_themselves_apart(seed, count):
    places = EDGE * np.array([(0, 0, 0), (2, 1, 3), (-2, 2, 0)][:count])
    turns = np.random.default_rng(seed).normal(size=(count, 4))
    nodes = {
        "cubes": mw.RigidInertial(shape=box(EDGE), density=7500, position=places, orientation=turns),
        "fields": mw.PointDipole(mount="cubes", moment=MOMENT),
        "magnets": mw.PermanentMagnet(on="cubes", moment=MOMENT, field="fields"),
    }
    sim, spins = scene_of(nodes, dt=1e-4, **NO_GRAVITY).build(), []
    for _ in range(2):
        sim.run(0.025)
        twists = sim.read("cubes", "body.twist")[0]
        spins.append(np.linalg.norm(twists[:, 3:], axis=1).max())
    assert spins[1] < 1.05 * spins[0] < 500  # they would part at 7,600 rad/s
    assert np.ptp(sim.read("cubes", "body.pose")[0, :, :3], axis=0).max() < count * EDGE
    assert np.abs(twists[:, :3].sum(axis=0)).max() < 1e-12
