import numpy as np
import pytest
from scenes import G, Referee, box, first, scene_of

import mime_warp as mw


def bar(cells, length=1.0, **material):
    top = [{"box": [(-1, -1, length / 2), (1, 1, length / 2)]}]
    return mw.SoftBody(shape=box(0.05, 0.05, length, cells=cells), pins=top, **material)


@pytest.mark.parametrize(("young", "poisson"), [(1e6, 0.0), (1e6, 0.3), (1e8, 0.3)])
def test_a_hanging_bar_stretches_under_its_weight(young, poisson, record_property):
    referee = Referee(scene_of({"bar": bar((2, 2, 40), young=young, poisson=poisson, damping=0.03)}))
    start = first(referee.sim, "bar", "mesh.positions")
    moved = first(referee.step(150), "bar", "mesh.positions") - start
    stretch = -moved[start[:, 2] < -0.499, 2].mean()
    record_property("error", stretch / (1000 * G / (2 * young)) - 1)
    assert stretch == pytest.approx(1000 * G / (2 * young), rel=0.02)
    assert not moved[start[:, 2] > 0.499].any()


@pytest.mark.parametrize("poisson", [0.0, 0.3])
@pytest.mark.parametrize("strain", [0.01, 0.4, 0.8])
def test_a_corotated_bar_stretches_as_if_its_strain_were_small(strain, poisson, record_property):
    """`strain` is that at the top, which is twice the mean."""
    young = 1000 * G / strain
    sim = scene_of(
        {"bar": bar((2, 2, 40), young=young, poisson=poisson, material="corotated", damping=0.3)}, dt=0.1
    ).build()
    start = first(sim, "bar", "mesh.positions")
    sim.run(12.0)
    stretch = (start - first(sim, "bar", "mesh.positions"))[start[:, 2] < -0.499, 2].mean()
    record_property("error", stretch / (strain / 2) - 1)
    assert stretch == pytest.approx(strain / 2, rel=0.02)
    assert sim.report()["unconverged_steps"] == 0


def test_each_body_keeps_its_own_material():
    young = 1000 * G / 0.4
    bars = {
        name: bar((1, 1, 20), young=young, poisson=0, material=name, damping=0.3, position=(x, 0, 0))
        for x, name in ((0.0, "corotated"), (0.5, "neo_hookean"))
    }
    sim = scene_of(bars, dt=0.1).build()
    sim.run(12.0)
    stretches = [-0.5 - first(sim, name, "mesh.positions")[:, 2].min() for name in bars]
    # Pulled to s times its length, this neo-Hookean bar narrows so that J = 2 - 1 / s.
    s = np.linspace(1, 3, 2000)
    loads = young / 2 * (s - (2 - 1 / s) / s**2)
    neo_hookean = np.interp(np.linspace(0, 1000 * G, 500), loads, s - 1).mean()
    assert stretches == pytest.approx([0.2, neo_hookean], rel=0.005) and neo_hookean > 0.205
    with pytest.raises(mw.SceneError, match="cannot change"):
        sim.set("nodes.corotated.material", "neo_hookean")


def test_a_pulled_bar_narrows_by_poissons_ratio():
    sim = scene_of(
        {"bar": bar((2, 2, 20), 0.5, young=1e7, poisson=0.35)}, gravity=(0, 0, 0), tolerance=1e-7
    ).build()
    start = first(sim, "bar", "mesh.positions")
    end = start[:, 2] < -0.249
    forces = np.zeros((1, 1, *start.shape))
    forces[0, 0, end, 2] = -25.0 / end.sum()  # a stress of 1e4 Pa
    sim.array("bar", "mesh.nodal_force").assign(forces)
    sim.run(1.0)
    middle = np.abs(start[:, 2]) < 0.11
    moved = first(sim, "bar", "mesh.positions") - start
    strains = [np.polyfit(start[middle, axis], moved[middle, axis], 1)[0] for axis in range(3)]
    assert strains == pytest.approx([-0.35e-3, -0.35e-3, 1e-3], rel=0.02)


def test_a_bar_rings_at_its_speed_of_sound():
    sim = scene_of({"bar": bar((1, 1, 30), young=1e7, poisson=0.0)}, dt=1e-4, tolerance=1e-6).build()
    heights = []
    for _ in range(300):
        sim.step()
        heights.append(first(sim, "bar", "mesh.positions")[:, 2].mean())
    assert (np.argmin(heights) + 1) * 1e-4 == pytest.approx(2 * 1.0 / np.sqrt(1e7 / 1000), rel=0.03)
