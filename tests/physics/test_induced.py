"""Soft magnetic bodies, and sums over many dipoles."""

import numpy as np
import pytest
from magpylib import mu_0
from scenes import NO_GRAVITY, ball, box, scene_of
from scipy.spatial.transform import Rotation

import mime_warp as mw

WRENCH, MOMENT = "body.applied_wrench", "magnet.induced_moment"
RADIUS, FLUX = 2e-6, np.array([0, 0, 0.01])
VOLUME = 4 / 3 * np.pi * RADIUS**3


def induced(shape=None, gradient=((0,) * 3,) * 3, dt=1e-10, body=None, worlds=1, **settings):
    nodes = {
        "body": mw.RigidInertial(shape=shape or ball(RADIUS), collide=False, **body or {}),
        "field": mw.UniformField(flux_density=FLUX, gradient=gradient),
        "soft": mw.InducedMagnet(on="body", field="field", **settings),
    }
    return scene_of(nodes, dt=dt, **NO_GRAVITY).build(worlds=worlds)


def dipole_loads(positions, moments, sources=None):
    """B (n, 3) and the force (n, 3) at each dipole, from all the others or from `sources`."""
    fluxes, forces = [], []
    for index, (position, moment) in enumerate(zip(positions, moments, strict=True)):
        places, others = sources or (np.delete(each, index, axis=0) for each in (positions, moments))
        r = np.linalg.norm(position - places, axis=1, keepdims=True)
        n = (position - places) / r
        own, theirs = (n @ moment)[:, None], np.vecdot(n, others)[:, None]
        fluxes.append(((3 * theirs * n - others) / r**3).sum(axis=0))
        pulls = own * others + theirs * moment + ((others @ moment)[:, None] - 5 * own * theirs) * n
        forces.append((3 * pulls / r**4).sum(axis=0))
    return mu_0 / (4 * np.pi) * np.array(fluxes), mu_0 / (4 * np.pi) * np.array(forces)


def test_a_sphere_climbs_the_gradient_until_it_saturates_or_falls_if_diamagnetic():
    sim = induced(gradient=np.diag([-5, -5, 10]), susceptibility=1.5, saturation=1e5, worlds=3)
    sim.set("nodes.soft.saturation", 2e3, worlds=[1])
    sim.set("nodes.soft.susceptibility", -1, worlds=[2])
    sim.step()
    moments = VOLUME * np.array([0.01 / mu_0, 2e3, -1.5 * 0.01 / mu_0])
    assert sim.read("soft", MOMENT)[:, 0] / VOLUME == pytest.approx(
        np.outer(moments / VOLUME, (0, 0, 1)), abs=1e-6
    )
    assert sim.read("body", WRENCH)[:, 0, 2] == pytest.approx(10 * moments, rel=1e-9, abs=0)


@pytest.mark.parametrize("saturation", [None, 1e3])
def test_a_spheroid_turns_its_length_toward_the_field(saturation):
    """It has the second moments of the box. Once it is saturated, M lies where the energy is least."""
    e, angle, volume = np.sqrt(1 - 1 / 9), 0.6, 3e-18
    along = (1 - e**2) / e**3 * (np.arctanh(e) - e)
    across, turn = (1 - along) / 2, Rotation.from_rotvec((0, angle, 0)).as_quat(scalar_first=True)
    sim = induced(box(1e-6, 1e-6, 3e-6), body={"orientation": turn}, susceptibility=50, saturation=saturation)
    sim.step()
    h = 0.01 / mu_0
    expected = (
        -volume * mu_0 * h**2 * np.sin(angle) * np.cos(angle) * (1 / (0.02 + along) - 1 / (0.02 + across))
    )
    if saturation:
        tilts = np.linspace(0, angle, 100_001)  # of M from the long axis
        energies = 0.5 * saturation * (across - along) * np.sin(tilts) ** 2 - h * np.cos(angle - tilts)
        expected = -volume * saturation * 0.01 * np.sin(angle - tilts[energies.argmin()])
    assert sim.read("body", WRENCH)[0, 0, 4] == pytest.approx(expected, rel=1e-3, abs=0)


@pytest.mark.parametrize("mutual", [True, False])
def test_two_beads_in_line_magnetise_and_pull_each_other(mutual):
    distance = 2.1 * RADIUS
    sim = induced(body={"position": [(0, 0, 0), (0, 0, distance)]}, susceptibility=6, mutual=mutual)
    sim.step()
    moment = 2 * VOLUME * 0.01 / mu_0 / (1 - mutual * VOLUME / (np.pi * distance**3))
    force = mutual * 3 * mu_0 * moment**2 / (2 * np.pi * distance**4)
    assert sim.read("soft", MOMENT)[0, :, 2] == pytest.approx([moment] * 2, rel=1e-5, abs=0)
    assert sim.read("body", WRENCH)[0, :, 2] == pytest.approx([force, -force], rel=1e-5, abs=0)
    flux = sim.field("soft", "field.magnetic.flux_density", (0, 0, 0.5 * distance))[0, 0, 2]
    assert flux == pytest.approx(8 * mu_0 * moment / (np.pi * distance**3), rel=1e-5)


def test_a_packed_cluster_of_iron_has_the_moments_of_the_linear_system():
    cells = np.indices((6, 6, 6)).reshape(3, -1).T
    places = 2**0.5 * RADIUS * cells[cells.sum(axis=1) % 2 == 0]
    sim = induced(body={"position": places}, susceptibility=1e6)
    sim.step()
    moments = sim.read("soft", MOMENT)[0]
    expected = 3 * VOLUME / mu_0 * (FLUX + dipole_loads(places, moments)[0])
    assert np.abs(moments - expected).max() < 1e-4 * np.abs(expected).max()


def clouds(count):
    random = np.random.default_rng(count)
    lattice = np.indices((10, 10, count // 100)).reshape(3, -1).T * 1.0
    loose = lattice + random.uniform(-0.3, 0.3, lattice.shape)
    apart = loose + np.where(np.arange(count) < count // 3, 0, 300)[:, None]
    apart[:5] = 2000 * random.normal(size=(5, 3))
    aligned, mixed = np.tile((0.0, 0.6, 0.8), (count, 1)), random.normal(size=(count, 3))
    return {"lattice": (lattice, aligned), "loose": (loose, mixed), "apart": (apart, mixed + aligned)}


def swarm(places, moments):
    return {
        "body": mw.RigidInertial(shape=ball(0.1), position=places, collide=False),
        "field": mw.PointDipole(mount="body", moment=moments),
        "magnet": mw.PermanentMagnet(on="body", moment=moments, field="field"),
    }


def check_sums(wrenches, places, moments, outer=0.0, pointwise=True):
    """Each force and torque is within 1e-3 of its own size or of the median, and they add up to nothing."""
    fluxes, forces = dipole_loads(places, moments)
    torques, worst = wrenches[:, 3:] - np.cross(moments, outer + 0 * moments), []
    sizes = np.linalg.norm(forces, axis=1), np.linalg.norm(moments, axis=1) * np.linalg.norm(fluxes, axis=1)
    for found, exact, size in zip(
        (wrenches[:, :3], torques), (forces, np.cross(moments, fluxes)), sizes, strict=True
    ):
        errors = np.linalg.norm(found - exact, axis=1)
        worst.append((errors / np.maximum(size, np.sqrt(np.mean(size**2)))).max())
        assert np.median(errors / size) < 1e-3 or not pointwise
    assert 0 < max(worst) < 1e-3
    about_origin = np.cross(places, wrenches[:, :3]) + torques
    for each in (wrenches[:, :3], about_origin):
        assert np.abs(each.sum(axis=0)).max() < 1e-12 * np.abs(each).sum()
    return worst


@pytest.mark.parametrize("cloud", ["lattice", "loose", "apart"])
def test_a_tree_gives_the_loads_among_many_magnets_and_keeps_momentum(cloud, record_property):
    places, moments = clouds(1500)[cloud]
    sim = scene_of(swarm(places, moments), **NO_GRAVITY).build()
    sim.step()
    wrenches = sim.read("body", WRENCH)[0]
    record_property("errors", check_sums(wrenches, places, moments, pointwise=cloud != "lattice"))
    if cloud == "apart":  # a lone magnet far from the rest has its small force as closely
        forces = dipole_loads(places, moments)[1][:5]
        assert (
            np.linalg.norm(wrenches[:5, :3] - forces, axis=1) < 1e-3 * np.linalg.norm(forces, axis=1)
        ).all()


def test_a_tree_gives_the_moments_of_many_beads():
    places = 3.5 * RADIUS * clouds(1200)["loose"][0]
    sim = induced(body={"position": places}, susceptibility=3)
    sim.step()
    moments = sim.read("soft", MOMENT)[0]
    expected = 1.5 * VOLUME / mu_0 * (FLUX + dipole_loads(places, moments)[0])
    assert np.abs(moments - expected).max() < 1e-3 * np.abs(expected).max()
    check_sums(sim.read("body", WRENCH)[0], places, moments, FLUX)


def test_many_fixed_dipoles_have_a_tree_for_each_kind_of_magnet():
    sources, moments = clouds(800)["loose"]
    places = np.indices((15, 15, 1)).reshape(3, -1).T * 2.0 - (0, 0, 5)
    nodes = {
        "field": mw.PointDipole(position=sources, moment=moments),
        **{
            name: mw.RigidInertial(shape=ball(0.1), position=places, collide=False)
            for name in ("hard", "soft")
        },
        "permanent": mw.PermanentMagnet(on="hard", moment=(0, 0, 1), field="field"),
        "induced": mw.InducedMagnet(on="soft", susceptibility=1.5, mutual=False, field="field"),
    }
    sim = scene_of(nodes, **NO_GRAVITY).build(worlds=2)
    sim.step()
    fluxes, forces = dipole_loads(places, 0 * places + (0, 0, 1), (sources, moments))
    found = sim.read("induced", MOMENT)[1] * mu_0 / (4e-3 / 3 * np.pi), sim.read("hard", WRENCH)[1, :, :3]
    for each, exact in zip(found, (fluxes, forces), strict=True):
        assert 1e-9 < np.linalg.norm(each - exact) / np.linalg.norm(exact) < 1e-3


def test_many_finite_magnets_in_a_tree_still_feel_a_near_one_truly():
    places = 0.03 * clouds(600)["loose"][0]
    places[-1] = places[0] + (0, 0, 1.1e-3)
    nodes = {
        "body": mw.RigidInertial(shape=box(1e-3), position=places, collide=False),
        "field": mw.MagnetSource(mount="body", shape=box(1e-3), polarization=(0, 0, 1.3)),
        "magnet": mw.PermanentMagnet(on="body", moment=(0, 0, 1.3e-9 / mu_0), field="field"),
    }
    sim = scene_of(nodes, dt=1e-9, **NO_GRAVITY).build()
    sim.step()
    forces = sim.read("body", WRENCH)[0, :, :3]
    exact = dipole_loads(places, 0 * places + (0, 0, 1.3e-9 / mu_0))[1][1:-1]
    assert forces[[0, -1], 2] == pytest.approx([0.344, -0.344], rel=1e-3)
    assert np.linalg.norm(forces[1:-1] - exact) < 1e-3 * np.linalg.norm(exact)


def test_no_bit_of_a_tree_depends_on_threads_or_on_other_worlds(shared_out):
    places, moments = clouds(1000)["loose"]
    results = []
    for worlds, threads in ((1, 1), (2, 3)):
        sim = scene_of(swarm(places, 1e3 * moments), **NO_GRAVITY).build("cpu", worlds, threads=threads)
        if worlds > 1:
            for node in ("field", "magnet"):
                sim.command(node, "moment", (0, 0, 50), worlds=[0])
        sim.step(2)
        results.append(sim.read("body", "body.twist")[-1])
    assert np.array_equal(*results)
