"""Rods against closed forms: bending, twist, magnetism, friction, yielding and drag."""

from itertools import pairwise

import numpy as np
import pytest
from scenes import ANGLES, NO_GRAVITY, G, Referee, ball, box, first, line, on_floor, scene_of, sheet
from scipy.integrate import quad
from scipy.spatial.transform import Rotation

import mime_warp as mw

POSITIONS, FRAMES = "mesh.positions", "mesh.orientations"
CLAMP = [{"vertices": [0, 1]}]
STEEL = {"young": 2e11, "density": 7800}


def cantilever(length, segments):
    """Its clamped segment lies behind the origin."""
    return np.outer(np.linspace(-length / (segments - 1), length, segments + 1), (1, 0, 0))


def circle(radius, count):
    angles = 2 * np.pi * np.arange(count) / count
    return radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


def ramp(time, value):
    return {"times": [0, time], "values": [0 * np.array(value), value]}


def across(sim, name="rod"):
    """(n, 3): the x axis of each segment."""
    return Rotation.from_quat(first(sim, name, FRAMES), scalar_first=True).apply((1, 0, 0))


def test_a_magnetised_rod_bends_as_the_elastica():
    length, radius, young, strength = 0.02, 2.5e-4, 1e6, 1e5
    nodes = {
        "rod": mw.Rod(points=cantilever(length, 40), radius=radius, young=young, damping=0.03, pins=CLAMP),
        "field": mw.UniformField(flux_density=(0, 0, 0)),
        "law": mw.Magnetization(on="rod", magnetization=(strength, 0, 0), field="field"),
    }
    sim = scene_of(nodes, dt=0.01, **NO_GRAVITY).build(worlds=4)
    sim.step(30)  # it falls asleep, and the field must wake it
    fluxes = np.array([1, 5, 10, 30]) * young * radius**2 / (4 * length**2 * strength)
    sim.command("field", "flux_density", np.outer(fluxes, (0, 0, 1))[:, None])
    sim.step(80)
    deflections = sim.read("rod", POSITIONS)[:, 0, -1, 2] / length
    assert deflections == pytest.approx([0.3017, 0.7138, 0.8106, 0.8930], rel=2e-3)
    assert sim.report()["substeps"] == 0


def test_a_field_twists_a_rod_that_is_magnetised_across():
    """G J a'' = -M B A cos a, so a weak field turns the tip by M B A L^2 / 2 G J."""
    nodes = {
        "rod": mw.Rod(points=cantilever(0.02, 20), radius=1e-3, young=2.6e6, pins=CLAMP),
        "field": mw.UniformField(flux_density=(0, 0, 1e-3)),
        "law": mw.Magnetization(on="rod", magnetization=(0, 1e5, 0), field="field"),
    }
    sim = scene_of(nodes, **NO_GRAVITY).build()
    start = across(sim)[-1]
    sim.step(20)
    assert np.cross(start, across(sim)[-1])[0] == pytest.approx(100 * 0.02**2 / (1e6 * 1e-6), rel=0.01)


@pytest.mark.parametrize(("length", "radius", "young"), [(0.005, 2.5e-5, 4e9), (10.0, 0.2, 2e11)])
def test_a_hair_and_a_mast_sag_and_ring_as_beams(length, radius, young):
    rate = 3.516 / length**2 * radius / 2 * np.sqrt(young / 1000)
    rod = mw.Rod(points=cantilever(length, 20), radius=radius, young=young, pins=CLAMP)
    sim, heights = scene_of({"rod": rod}, dt=2 * np.pi / rate / 100).build(), []
    for _ in range(200):
        sim.step()
        heights.append(first(sim, "rod", POSITIONS)[-1, 2])
    assert -np.mean(heights) == pytest.approx(1000 * G * length**4 / (2 * young * radius**2), rel=0.02)
    assert 100 + np.argmin(heights[100:]) == pytest.approx(149, abs=2)


def test_a_coil_has_the_stiffness_of_a_spring():
    """G d^4 / 8 D^3 n, with its ends on its axis."""
    angles = np.linspace(0, 12 * np.pi, 6 * 24 + 1)
    coil = np.column_stack([0.01 * np.cos(angles), 0.01 * np.sin(angles), -3e-4 * angles])
    points = np.vstack([(0, 0, 0), coil, (0, 0, coil[-1, 2])])
    rod = mw.Rod(points=points, radius=5e-4, damping=0.02, pins=[{"vertices": [0]}], **STEEL)
    sim = scene_of({"rod": rod}, dt=0.01, **NO_GRAVITY).build()
    loads = np.zeros((1, 1, len(points), 3))
    loads[..., -1, 2] = -0.2
    sim.array("rod", "mesh.nodal_force").assign(loads)
    sim.step(40)
    arms = 2 * 0.01**3 / (3 * 2e11 * np.pi * 5e-4**4 / 4)
    compliance = 8 * 0.02**3 * 6 / (2e11 / 2.6 * 1e-3**4) + arms
    assert coil[-1, 2] - first(sim, "rod", POSITIONS)[-1, 2] == pytest.approx(0.2 * compliance, rel=0.025)


@pytest.mark.parametrize("straight", [None, False])
def test_a_twisted_ring_buckles_at_its_threshold(straight):
    """Michell's is 2 pi sqrt(3) E I / G J. A ring that is round at rest is softer out of its plane."""
    threshold = 2 * np.pi * np.sqrt(3) * 1.3 * (1 if straight is None else np.sqrt(3 / 5.3))
    points, lifts = circle(0.1, 48), []
    nudge = np.outer(1e-4 * np.sin(4 * np.pi * np.arange(48) / 48), (0, 0, 1))
    for share in (0.97, 1.03):
        rod = mw.Rod(points=points, closed=True, twist=share * threshold, straight=straight, young=1e8)
        sim = scene_of({"rod": rod}, dt=0.01, **NO_GRAVITY).build()
        sim.write({"rod/mesh.positions": points + nudge})
        sim.step(120)
        lifts.append(np.abs(first(sim, "rod", POSITIONS)[:, 2]).max())
    assert lifts[0] < 2e-4 and lifts[1] > 2e-3


def test_a_motor_twists_a_rod_and_feels_its_torque():
    stiffness = 1e9 / 2.6 * np.pi * 1e-3**4 / 2 / 0.18
    pins = [{"vertices": [0, 1], "mount": "motor.rotor"}, {"vertices": [19, 20]}]
    nodes = {
        "motor": mw.Motor(axis=(1, 0, 0), inertia=1e-6, damping=1e-4),
        "drive": mw.Drive(joint="motor.shaft", mode="effort", target=7 * stiffness),
        "cell": mw.ForceTorque(frame="motor.rotor"),
        "rod": mw.Rod(points=line(0.2, 20), young=1e9, pins=pins),
    }
    sim = scene_of(nodes, dt=5e-3, **NO_GRAVITY).build()
    start = across(sim)[10]
    sim.step(80)
    assert first(sim, "motor", ANGLES)[0] == pytest.approx(7, rel=1e-3)
    assert first(sim, "cell", "sensor.wrench")[3] == pytest.approx(7 * stiffness, rel=1e-3)
    assert start @ across(sim)[10] == pytest.approx(np.cos(7 * 8.5 / 18), abs=0.01)


def test_a_rod_follows_a_motor_that_turns_more_than_once_in_a_step():
    nodes = {
        "motor": mw.Motor(axis=(1, 0, 0), inertia=1e-3, speed=1000),
        "rod": mw.Rod(points=line(0.1, 10), pins=[{"vertices": [0, 1], "mount": "motor.rotor"}], **STEEL),
    }
    sim = scene_of(nodes).build()
    sim.step(5)
    assert first(sim, "rod", "mesh.spins")[-1] == pytest.approx(1000, rel=1e-3)


def test_a_rod_that_hits_the_floor_end_on_turns_no_segment_inside_out():
    upright = {"points": line(0.1, 10)[:, ::-1], "position": (0, 0, 0.01), "self_collide": False}
    sim = on_floor(rod=mw.Rod(radius=0.005, young=1e4, velocity=(0, 0, -20), **upright)).build()
    for _ in range(3):
        sim.step()
        assert (np.diff(first(sim, "rod", POSITIONS)[:, 2]) > 0).all()
    assert sim.report()["unconverged_steps"] == 0


def test_a_straight_wire_passes_a_turn_round_a_bend():
    """Nothing resists that spin. It takes the exact Hessian to see so."""
    points = 0.05 * np.column_stack([np.sin(a := np.linspace(0, np.pi, 31)), 1 - np.cos(a), 0 * a])
    pins = [{"vertices": [0, 1], "mount": "motor.rotor"}, {"vertices": list(range(4, 31, 2))}]
    nodes = {
        "motor": mw.Motor(axis=points[1], inertia=1e-6),
        "drive": mw.Drive(joint="motor.shaft", target=ramp(0.1, 3.0)),
        "rod": mw.Rod(points=points, radius=2e-4, straight=True, pins=pins, **STEEL),
    }
    sim = scene_of(nodes, dt=5e-3, **NO_GRAVITY).build()
    start = across(sim)[-1]
    sim.step(22)
    assert np.arccos(start @ across(sim)[-1]) == pytest.approx(first(sim, "motor", ANGLES)[0], abs=0.02)
    assert sim.report()["newton_iterations"] < 5 * 22


def capstan(friction=0.3, count=24):
    """A rope lies over a level post, with a weight on each end."""
    reach, angles = 0.02 + 5e-4 + 2e-4, np.linspace(0, np.pi, count + 1)
    arc = reach * np.column_stack([np.cos(angles), 0 * angles, np.sin(angles)])
    tail = np.outer(np.arange(1, 9) * np.pi * reach / count, (0, 0, -1))
    points = np.vstack([arc[0] + tail[::-1], arc, arc[-1] + tail])
    pins = [{"vertices": [0], "mount": "light"}, {"vertices": [len(points) - 1], "mount": "heavy"}]
    nodes = {
        "post": mw.Static(
            shape={"type": "cylinder", "radius": 0.02, "height": 0.1}, orientation=(1, 1, 0, 0)
        ),
        "light": mw.RigidInertial(shape=ball(0.003), mass=0.1, position=points[0], collide=False),
        "heavy": mw.RigidInertial(shape=ball(0.003), mass=0.2, position=points[-1], collide=False),
        "rope": mw.Rod(points=points, radius=5e-4, young=2e8, damping=0.01, pins=pins),
    }
    scene = scene_of(nodes, dt=5e-3)
    scene.contact_tabular().default_model(friction)
    return scene


def test_a_rope_on_a_post_holds_by_the_capstan_equation():
    sim = capstan().build(worlds=2)
    sim.set("nodes.heavy.mass", 0.1 * np.exp(0.3 * np.pi) * np.array([0.95, 1.05]))
    sim.step(30)
    before = sim.read("heavy", "body.pose")[:, 0, 2]
    sim.step(50)
    holds, slips = before - sim.read("heavy", "body.pose")[:, 0, 2]
    assert abs(holds) < 1e-4 and slips > 1e-3


@pytest.mark.parametrize(("reach", "is_wound"), [(0.0225, True), (0.02, False)])
def test_a_winch_winds_up_a_rope_that_starts_clear_of_its_drum(reach, is_wound):
    points = (reach, 0, 0) - line(0.15, 30)[:, ::-1]
    pins = [{"vertices": [0], "mount": "motor.rotor"}, {"vertices": [30], "mount": "weight"}]
    drum = {"type": "cylinder", "radius": 0.02, "height": 0.05, "axis": (0, 1, 0)}
    nodes = {
        "motor": mw.Motor(axis=(0, 1, 0), inertia=1e-3),
        "drum": mw.Part(mount="motor.rotor", shape=drum),
        "drive": mw.Drive(joint="motor.shaft", target=ramp(0.4, -4.0)),
        "weight": mw.RigidInertial(shape=ball(0.01), mass=0.5, position=points[-1], collide=False),
        "rope": mw.Rod(points=points, radius=0.002, young=1e8, damping=1e-3, pins=pins),
    }
    sim = scene_of(nodes, dt=5e-3).build()
    sim.step(100)
    risen = first(sim, "weight", "body.pose")[2] + 0.15
    assert (risen == pytest.approx(4 * reach, rel=0.06)) == is_wound
    assert ("'rope' with 'drum'" in str(sim.report()["notes"])) != is_wound


def test_a_bar_follows_the_bilinear_law_and_keeps_its_set():
    young, limit, hardening, area = 2e11, 2.5e8, 1e10, np.pi * 1e-6
    metal = {"yield_stress": limit, "hardening": hardening, **STEEL}
    sim = scene_of(
        {"rod": mw.Rod(points=line(0.1, 10), pins=[{"vertices": [0]}], **metal)}, **NO_GRAVITY
    ).build()
    loads, strains = np.zeros((1, 1, 11, 3)), []
    for before, stress in pairwise((0, 2e8, 3e8, 4e8, 0, 3.8e8)):
        for share in np.sin(np.linspace(0, np.pi / 2, 30)) ** 2:  # a sudden load would overshoot
            loads[..., -1, 0] = (before + share * (stress - before)) * area
            sim.array("rod", "mesh.nodal_force").assign(loads)
            sim.step()
        sim.step(3)
        strains.append(first(sim, "rod", POSITIONS)[-1, 0] / 0.1 - 1)
    kept = np.array([0, 0.5e8, 1.5e8, 1.5e8, 1.5e8]) / hardening
    assert np.array(strains) == pytest.approx(np.array([2e8, 3e8, 4e8, 0, 3.8e8]) / young + kept, rel=0.02)


@pytest.mark.parametrize("yields", [1.5, 3, 8])
def test_a_bent_wire_springs_back_by_its_moment(yields):
    """It starts bent to so many times the curvature at which it yields, and is then let go slowly."""
    radius, limit = 1e-3, 1e9
    curvature = yields * limit / (2e11 * radius)
    moment = (
        4 * quad(lambda y: min(2e11 * curvature * y, limit) * y * np.sqrt(radius**2 - y**2), 0, radius)[0]
    )
    arc = circle(1 / curvature, 120)[:21]
    rod = mw.Rod(points=arc, straight=True, yield_stress=limit, damping=1.0, **STEEL)
    sim = scene_of({"rod": rod}, dt=0.01, **NO_GRAVITY).build()
    sim.step()
    sim.set("nodes.rod.damping", 0.02)
    sim.step(30)
    edges = np.diff(first(sim, "rod", POSITIONS), axis=0)
    turn = np.ptp(np.unwrap(np.arctan2(edges[:, 1], edges[:, 0]))) / np.linalg.norm(edges[1:], axis=1).sum()
    assert curvature - turn == pytest.approx(moment / (2e11 * np.pi * radius**4 / 4), rel=0.05)


def test_a_shaft_that_is_twisted_far_bears_the_fully_plastic_torque():
    pins = [{"vertices": [0, 1], "mount": "motor.rotor"}, {"vertices": [9, 10]}]
    nodes = {
        "motor": mw.Motor(axis=(1, 0, 0), inertia=1e-6),
        "drive": mw.Drive(joint="motor.shaft", target=ramp(0.3, 3.0)),
        "rod": mw.Rod(points=line(0.1, 10), yield_stress=2.5e8, pins=pins, **STEEL),
    }
    sim = scene_of(nodes, **NO_GRAVITY).build()
    sim.step(25)
    assert first(sim, "drive", "drive.effort")[0] == pytest.approx(
        2 * np.pi / 3 * 1e-9 * 2.5e8 / 3**0.5, rel=0.02
    )


def test_a_rod_sinks_as_a_slender_body_and_a_cable_as_a_cylinder():
    """Batchelor's series in 1 / ln(L / r), for along and across; and a drag coefficient of about 1.1."""
    rods = {"points": line(1e-3, 10), "radius": 5e-6, "young": 1e10, "density": 2000, "collide": False}
    nodes = {
        "rod": mw.Rod(orientation=[(1, 0, 1, 0), (1, 0, 0, 0)], **rods),
        "cable": mw.Rod(**rods | {"points": line(10, 10), "radius": 0.02}),
    }
    for name in list(nodes):
        nodes |= {f"{name} lift": mw.Buoyancy(on=name), f"{name} drag": mw.Drag(on=name, viscosity=1e-3)}
    sim = scene_of(nodes).build()
    sim.step(3)
    assert first(sim, "cable", POSITIONS)[5, 2] == pytest.approx(-(0.03**2) / 2 * G / 3, rel=0.01)
    sim.step(100)
    e, weight = 1 / np.log(200), 1000 * G * np.pi * 25e-12
    along = 2 * np.pi * e * ((1 + 0.307 * e) / (1 - e / 2) + 0.426 * e**2)
    broadside = 4 * np.pi * e * ((1 + 0.307 * e) / (1 + e / 2) + 0.119 * e**2)
    speeds = -sim.read("rod", "mesh.velocities")[0, :, 5, 2]
    assert speeds == pytest.approx(weight / (1e-3 * np.array([along, broadside])), rel=0.04)
    speed = np.sqrt(G * np.pi * 0.02 / 1.1)
    assert first(sim, "cable", "mesh.velocities")[5, 2] == pytest.approx(-speed, rel=0.01)


def test_a_flow_carries_each_part_of_a_thread():
    nodes = {
        "rod": mw.Rod(points=line(1e-3, 8), radius=5e-6, orientation=(1, 0, 0, 1)),
        "flow": mw.ShearFlow(gradient=[[0, 1, 0], [0, 0, 0], [0, 0, 0]]),
        "drag": mw.Drag(on="rod", viscosity=1.0, flow="flow"),
    }
    sim = scene_of(nodes, dt=1e-3, **NO_GRAVITY).build()
    sim.step(20)
    x, y, _ = first(sim, "rod", POSITIONS).T
    assert x == pytest.approx(0.02 * y, abs=1e-6)


def test_a_tumbling_rod_keeps_its_momentum_and_energy():
    points = circle(0.1, 30)[:20] + np.outer(np.linspace(0, 0.05, 20), (0, 0, 1))
    sim = scene_of({"rod": mw.Rod(points=points, **STEEL)}, dt=2e-3, **NO_GRAVITY).build()
    sim.write({"rod/mesh.velocities": np.cross((3, 8, 5), points)})
    masses, found = sim._engine.plan.models["rod"].masses, []
    for steps in (0, 300):
        sim.step(steps)
        x, v = first(sim, "rod", POSITIONS), first(sim, "rod", "mesh.velocities")
        found.append((masses @ v, masses @ np.cross(x, v), masses @ np.vecdot(v, v)))
    for start, end, error in zip(*found, (1e-6, 0.01, 0.02), strict=True):
        assert np.linalg.norm(end - start) < error * np.linalg.norm(start)


def test_a_tapered_rod_lies_on_its_own_radius():
    radii = np.linspace(0.01, 0.002, 21)
    rod = mw.Rod(points=line(0.4, 20), radius=radii, position=(0, 0, 0.011), damping=0.01)
    sim = on_floor(rod=rod).build()
    sim.step(40)
    assert first(sim, "rod", POSITIONS)[:, 2] - radii == pytest.approx(np.full(21, 1e-3), abs=1e-3)


def test_a_coil_that_is_wound_close_keeps_its_thickness():
    angles = np.linspace(0, 6 * np.pi, 49)
    coil = np.column_stack([0.01 * np.cos(angles), 0.01 * np.sin(angles), 2.3e-3 * angles / (2 * np.pi)])
    rod = mw.Rod(points=coil, position=(0, 0, 0.0012), young=1e6, damping=0.01)
    heights = first(Referee(on_floor(friction=1, rod=rod)).step(20), "rod", POSITIONS)[:, 2]
    assert np.diff(heights[8::16]) == pytest.approx([2.1e-3] * 2, abs=1.5e-4)


@pytest.mark.parametrize(
    "other",
    [
        mw.Static(shape=box(0.04)),
        mw.RigidInertial(shape={"type": "cylinder", "radius": 0.02, "height": 0.04}),
        mw.AffineBody(shape=box(0.04)),
        mw.SoftBody(shape=box(0.04, cells=(2, 2, 2))),
        mw.Shell(shape=sheet(0.1, 0.1, 4, 4), position=(0, 0, 0.02), pins=[{"vertices": [0, 4, 20, 24]}]),
        mw.Rod(points=line(0.1, 1), position=(0, -0.05, 0.02), orientation=(1, 0, 0, 1), pins=CLAMP),
    ],
    ids=lambda node: node.kind,
)
def test_a_thrown_rope_is_caught_by_every_kind(other):
    rope = mw.Rod(points=line(0.12, 12), position=(-0.06, 0.003, 0.05), velocity=(0, 0, -2), young=1e7)
    nodes = {"floor": mw.HalfSpace(position=(0, 0, -0.0202)), "other": other, "rope": rope}
    sim = Referee(scene_of(nodes, dt=5e-3)).step(25)
    assert first(sim, "rope", POSITIONS)[6, 2] > 0.005
