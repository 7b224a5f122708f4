"""Pressure in shells and cavities, against the closed forms of spheres."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, G, ball, box, first, on_floor, refusal_of, scene_of, sheet, volumes

import mime_warp as mw
from mime_warp.geometry.shapes import mesh_of


def radii(sim, node="ball"):
    """(worlds, copies, vertices)."""
    points = sim.read(node, "mesh.positions")
    return np.linalg.norm(points - points.mean(axis=2, keepdims=True), axis=3)


@pytest.mark.parametrize(("young", "radius"), [(1e6, 0.1), (2e11, 1.0), (1e5, 1e-4)])
def test_a_thin_sphere_swells_by_its_hoop_strain(young, radius, record_property):
    strain, thickness = 2e-3, radius / 100
    pressure = strain * 2 * young * thickness / (radius * 0.7)
    shell = mw.Shell(shape=ball(radius, 24), young=young, thickness=thickness, damping=0.01)
    sim = scene_of({"ball": shell, "air": mw.Pressure(on="ball", pressure=pressure)}, **NO_GRAVITY).build()
    sim.step(20)
    record_property("error", (radii(sim).mean() / radius - 1) / strain - 1)
    assert radii(sim).mean() / radius - 1 == pytest.approx(strain, rel=0.05)
    assert sim.report()["unconverged_steps"] == 0


def test_the_pressure_follows_the_walls_and_a_command_wakes_them():
    """At the stretch s, p R s^2 / 2 = E t (s - 1) / (1 - nu)."""
    shell = mw.Shell(shape=ball(0.1, 20), young=7e5, position=[(0, 0, 0), (1, 0, 0)], damping=0.01)
    sim = scene_of({"ball": shell, "air": mw.Pressure(on="ball")}, **NO_GRAVITY).build(worlds=2)
    sim.step(40)
    assert sim._engine.stepper.solver.island_set.islands.sleep.numpy().all()
    stretches = np.array([[1.0, 1.1], [1.3, 1.2]])
    sim.command("air", "pressure", 2e4 * (stretches - 1) / stretches**2)
    sim.step(25)
    assert radii(sim).mean(axis=2) / 0.1 == pytest.approx(stretches, abs=0.015)


def test_an_inflated_ball_rolls_down_a_slope_as_a_hollow_sphere():
    shell = mw.Shell(shape=ball(0.1, 20), young=5e7, thickness=2e-3, position=(0, 0, 0.1035), damping=2e-3)
    scene = on_floor({"gravity": (0.4 * G, 0, -G)}, 1.0, ball=shell, air=mw.Pressure(on="ball", pressure=4e4))
    sim = scene.build()
    sim.step(40)
    assert first(sim, "ball", "mesh.velocities")[:, 0].mean() == pytest.approx(0.6 * 0.4 * G * 0.4, rel=0.2)


def hollowed(hollows, *size, cells):
    """A box of tets without those that `hollows` marks by their middles."""
    mesh = mesh_of(mw.SoftBody(shape=box(*size, cells=cells)).shape, filled=True)
    return mw.TetMesh(mesh.vertices, mesh.tets[~hollows(mesh.vertices[mesh.tets].mean(axis=1))])


def two_chambers():
    return hollowed(
        lambda p: (np.abs(np.abs(p) - (0.01, 0, 0)) < 0.005).all(axis=1), 0.05, 0.03, 0.03, cells=(5, 3, 3)
    )


@pytest.mark.parametrize(("cavity", "count"), [(None, 2), ((0.01, 0, 0), 1)])
def test_the_walls_of_a_cavity_swell_as_betti_says(cavity, count):
    """Whatever its shape, the solid's own volume grows by p V / K, for cavities of volume V."""
    mesh = two_chambers()
    nodes = {
        "block": mw.SoftBody(shape=mesh, young=1.2e6),
        "air": mw.Pressure(on="block", pressure=1e3, cavity=cavity),
    }
    sim = scene_of(nodes, tolerance=1e-7, **NO_GRAVITY).build()
    sim.step(20)
    grown = volumes(first(sim, "block", "mesh.positions"), mesh.tets).sum() - mesh.volume
    assert grown == pytest.approx(1e3 * count * 1e-6 / 1e6, rel=0.02)


def test_a_balloon_past_its_greatest_pressure_does_not_pass_for_converged():
    """That is 2,143 Pa. With so little mass, the step has no solution beyond it."""
    shell = mw.Shell(shape=ball(0.1, 8), young=3e5, density=1, collide=False)
    air = mw.Pressure(on="ball", pressure={"times": [0, 0.05], "values": [0, 2600]})
    sim = scene_of({"ball": shell, "air": air}, **NO_GRAVITY).build()
    with pytest.raises(mw.SimulationError, match="'ball' grew without bound under 'air'"):
        sim.step(8)
    assert radii(sim).max() < 0.2


def test_a_slack_bag_fills_at_once():
    bag = mw.Shell(shape=box(0.2, 0.2, 0.02, cells=(6, 6, 1)), thickness=1e-4, young=1e8, damping=0.01)
    sim = scene_of({"bag": bag, "air": mw.Pressure(on="bag", pressure=3e3)}, **NO_GRAVITY).build()
    sim.step(15)
    points = first(sim, "bag", "mesh.positions")
    assert 0.08 < np.ptp(points[:, 2]) < 0.15 and np.abs(points.mean(axis=0)).max() < 2e-3
    assert sim.report()["unconverged_steps"] == 0


@pytest.mark.parametrize(
    ("body", "cavity", "words"),
    [
        (mw.Shell(shape=sheet(1, 1, 2, 2)), None, "nodes.air.on: 'body' is open along 8 edges"),
        (mw.SoftBody(shape=box(1.0, cells=(1, 1, 1))), None, "nodes.air.on: 'body' has no cavity"),
        (mw.AffineBody(shape=box(1.0)), None, "nodes.air.on: 'body' has no walls"),
        (mw.RigidInertial(shape=box(1.0)), None, "nodes.air.on: 'body' has no walls"),
        (mw.Shell(shape=ball(1.0)), (2, 0, 0), "nodes.air.cavity: it lies in no cavity"),
    ],
)
def test_what_holds_no_gas_is_refused(body, cavity, words):
    assert words in refusal_of({"body": body, "air": mw.Pressure(on="body", cavity=cavity)}).message
