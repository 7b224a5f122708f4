"""Added mass, and drag beyond the Stokes range."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, G, ball, first, scene_of
from scipy.optimize import brentq

import mime_warp as mw
from mime_warp.fluids.ellipsoids import Ellipsoid

RADIUS, WATER = 5e-3, 1000.0


def in_water(body, viscosity=1e-3, **drag):
    return {
        "ball": body,
        "lift": mw.Buoyancy(on="ball"),
        "water": mw.Drag(on="ball", viscosity=viscosity, **drag),
    }


@pytest.mark.parametrize("kind", ["free", "in contact", "jointed", "soft"])
@pytest.mark.parametrize("density", [1.2, 200])
def test_a_light_sphere_starts_with_half_the_displaced_mass_added(density, kind, record_property):
    settings = {"shape": ball(RADIUS, 16), "density": density}
    body = (
        mw.SoftBody(young=1e7, **settings)
        if kind == "soft"
        else mw.RigidInertial(collide=kind != "free", **settings)
    )
    rail = {"rail": mw.Joint(type="slider", a="ball", axis=(0, 0, 1))} if kind == "jointed" else {}
    sim = scene_of(in_water(body) | rail, dt=1e-4, tolerance=1e-7).build()
    sim.step(2)
    height = first(sim, "ball", "mesh.positions" if kind == "soft" else "body.pose")[..., 2].mean()
    expected = (WATER - density) * G / (density + WATER / 2)
    record_property("error", 2 * height / 2e-4**2 / expected - 1)
    # A soft body's added mass acts along the normals of its vertices, which are not quite evenly spread.
    assert 2 * height / 2e-4**2 == pytest.approx(expected, rel=0.05 if kind == "soft" else 0.03)
    if kind != "soft":
        assert first(sim, "ball", "body.twist")[2] / 2e-4 == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("dt", [2e-3, 0.5])
@pytest.mark.parametrize("reynolds", [1, 10, 100, 1000])
def test_a_sphere_settles_by_schiller_and_naumanns_law(reynolds, dt):
    weight = 4 / 3 * np.pi * RADIUS**3 * 1500 * G

    def speed_in(viscosity):
        return weight / (6 * np.pi * viscosity * RADIUS * (1 + 0.15 * reynolds**0.687))

    viscosity = brentq(lambda each: WATER * speed_in(each) * 2 * RADIUS / each - reynolds, 1e-5, 10)
    sim = scene_of(
        in_water(mw.RigidInertial(shape=ball(RADIUS), density=2500, collide=False), viscosity), dt=dt
    ).build()
    sim.step(500)
    assert first(sim, "ball", "body.twist")[2] == pytest.approx(-speed_in(viscosity), rel=0.005)
    assert sim.report()["notes"] == []


def test_a_fluid_density_of_zero_gives_stokess_drag_and_its_note():
    sim = scene_of(
        in_water(mw.RigidInertial(shape=ball(RADIUS), density=2500), 0.1, fluid_density=0), dt=0.5
    ).build()
    sim.step(20)
    assert first(sim, "ball", "body.twist")[2] == pytest.approx(-2 / 9 * 1500 * G * RADIUS**2 / 0.1)
    assert "Reynolds" in sim.report()["notes"][0]


@pytest.mark.parametrize(("density", "share"), [(1000, 1.0), (1, 3.0), (4000, 1 / 3)])
def test_a_sphere_takes_its_share_of_the_fluids_acceleration(density, share):
    flow = {"times": [0, 1], "values": [(0, 0, 0), (0.1, 0, 0)]}
    body = mw.RigidInertial(shape=ball(10 * RADIUS), density=density, collide=False)
    sim = scene_of(in_water(body, flow=flow), dt=1e-4, **NO_GRAVITY).build()
    sim.step(100)
    assert first(sim, "ball", "body.twist")[0] == pytest.approx(share * 1e-3, rel=0.02)


def test_an_ellipsoid_has_lambs_added_masses():
    disc = np.diag(Ellipsoid(np.zeros(3), np.eye(3), np.array([1, 1, 1e-6])).added_mass())
    assert disc == pytest.approx([0, 0, 8 / 3, 16 / 45, 16 / 45, 0], abs=1e-4)
    spheroid = np.diag(Ellipsoid(np.zeros(3), np.eye(3), np.array([2.0, 1, 1])).added_mass())
    assert spheroid[:3] / (8 / 3 * np.pi) == pytest.approx([0.209, 0.702, 0.702], abs=0.003)
