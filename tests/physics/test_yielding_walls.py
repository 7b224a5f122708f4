"""A body with no drag is a wall to the swimmers about it, and takes their loads."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, RATES, ball, box, first, scene_of
from swimming import FORCE, RADIUS, SLIDING, TURNING, bead, twist_under

import mime_warp as mw

MASS = 4e3 / 3 * np.pi * RADIUS**3  # of the bead
TUBE = {"type": "tube", "radius": 2 * RADIUS, "height": 40 * RADIUS, "resolution": 64}
SLIDE = box(0.1, 0.1, RADIUS)
IN_TUBE = 5.947 * SLIDING


def dry(kind, mass, velocity):
    """Walls that may move along z, about a bead at the origin."""
    start = {"velocity": (0, 0, velocity)}
    given = {"mass": mass, "inertia": [mass * 1e-4] * 3, "center_of_mass": (0, 0, 0), **start}
    below = {"shape": SLIDE, "position": (0, 0, -1.55 * RADIUS), **start}
    return {
        "tube": {"wall": mw.RigidInertial(shape=TUBE, **given)},
        "slider": {
            "wall": mw.RigidInertial(shape=TUBE, **given),
            "rail": mw.Joint(type="slider", a="wall", axis=(0, 0, 1)),
        },
        "part": {"wall": mw.RigidInertial(**given), "tube": mw.Part(mount="wall", shape=TUBE)},
        "slide": {"wall": mw.RigidInertial(mass=mass, **below)},
        "affine": {"wall": mw.AffineBody(density=mass / 1e-5, **below)},
    }[kind]


@pytest.mark.parametrize("kind", ["tube", "slider", "part", "slide", "affine"])
@pytest.mark.parametrize(("ratio", "dt"), [(0.01, 1e-2), (0.5, 2e-5)])
def test_a_wall_and_a_bead_share_their_momentum_and_lose_energy(kind, ratio, dt, record_property):
    masses, speed = MASS * np.array([1, ratio]), 1e-4
    sim = scene_of(bead() | dry(kind, masses[1], -speed), dt=dt, gap=1e-6, **NO_GRAVITY).build()
    energies = []
    for _ in range(12):
        sim.step()
        speeds = np.array([first(sim, name, "body.twist")[2] for name in ("bead", "wall")]) / -speed
        energies.append(masses @ speeds**2 / masses[1])
    record_property("speeds", speeds * (1 + ratio) / ratio)
    assert max(energies) < 1
    assert speeds == pytest.approx(ratio / (1 + ratio), rel=0.03)


@pytest.mark.parametrize("mass", [1e-3 * MASS, 1e3 * MASS])
def test_a_tube_on_a_damper_bears_the_force_that_pulls_a_bead_along_it(mass):
    nodes = dry("tube", mass, 0) | {
        "damper": mw.Drag(on="wall", resistance=np.diag([3 * IN_TUBE] * 3 + [1e-3] * 3)),
        "pull": mw.Wrench(on="bead", force=(0, 0, FORCE)),
    }
    sim = scene_of(bead() | nodes, dt=0.05, **NO_GRAVITY).build()
    sim.step(8)
    speeds = [first(sim, name, "body.twist")[2] for name in ("bead", "wall")]
    assert speeds == pytest.approx(FORCE / IN_TUBE * np.array([4 / 3, 1 / 3]), rel=0.02)


def test_a_light_drum_turns_a_bead_on_its_axis_and_feels_the_brake_on_it():
    nodes = {
        "motor": mw.Motor(inertia=1e-14),
        "drum": mw.Part(mount="motor.rotor", shape=TUBE),
        "turn": mw.Wrench(on="motor.rotor", torque=(0, 0, 1e-9)),
        "brake": mw.Drag(on="bead", resistance=np.diag([0, 0, 0, 0, 0, TURNING])),
    }
    sim = scene_of(bead() | nodes, dt=0.01, **NO_GRAVITY).build()
    sim.step(30)
    factor = 1 / (1 - 0.7968 / 2**3)  # Brenner and Sonshine's, for a sphere that turns in a tube
    assert first(sim, "bead", "body.twist")[5] == pytest.approx(1e-9 / TURNING, rel=0.03)
    assert first(sim, "motor", RATES) == pytest.approx([1e-9 / TURNING * (1 + 1 / factor)], rel=0.03)


@pytest.mark.parametrize("kind", ["rigid", "soft"])
def test_a_light_tube_that_a_drive_moves_carries_a_bead_at_full_speed(kind):
    body = {"bead": mw.SoftBody(shape=ball(RADIUS, 8))} if kind == "soft" else {}
    nodes = dry("slider", 1e-3 * MASS, 0) | {"drive": mw.Drive(joint="rail", mode="velocity", target=1e-4)}
    sim = scene_of(bead() | body | nodes, dt=0.01, **NO_GRAVITY).build()
    sim.step(20)
    speed = first(sim, "bead", "mesh.velocities" if body else "body.twist")[..., 2].mean()
    assert abs(speed) == pytest.approx(1e-4, rel=0.02)


def test_a_light_speck_moves_no_faster_than_the_bead_that_passes_it():
    speck = {"speck": mw.RigidInertial(shape=ball(RADIUS), density=1e-3, position=(4 * RADIUS, 0, 0))}
    sim = scene_of(
        bead() | speck | {"pull": mw.Wrench(on="bead", force=(FORCE, 0, 0))}, dt=0.01, **NO_GRAVITY
    )
    sim = sim.build()
    sim.step(10)
    own, other = (first(sim, name, "body.twist")[0] for name in ("bead", "speck"))
    assert 0 < other < own
    assert own == pytest.approx(FORCE / SLIDING, rel=0.1)


def test_a_bead_and_a_wall_of_a_micrometre_share_their_momentum_in_long_steps():
    size = 1e-6
    wall = mw.RigidInertial(
        shape=box(100 * size, 100 * size, size), position=(0, 0, -1.51 * size), mass=1e-15
    )
    sim = scene_of(
        bead(shape=ball(size), velocity=(1e-7, 0, 0)) | {"wall": wall}, dt=0.1, gap=1e-9, **NO_GRAVITY
    )
    sim = sim.build()
    sim.step(5)
    assert first(sim, "wall", "body.twist")[0] == pytest.approx(1e-7 * 4.189 / 5.189, rel=0.03)


def test_a_far_pebble_does_not_carry_the_fluid_along():
    pebble = mw.RigidInertial(shape=box(RADIUS), mass=1, position=(0, 0, 100 * RADIUS), velocity=(1e-3, 0, 0))
    assert twist_under(bead() | {"pebble": pebble})[0] == pytest.approx(0, abs=2e-5)


def test_a_slide_that_comes_near_gives_no_jolt_of_pressure():
    """Near enough, it counts as a plane. It moves steadily, so the fluid has no acceleration to pass on."""
    slide = mw.RigidInertial(
        shape=box(0.02, 0.02, RADIUS), mass=1, position=(0.012, 0, -0.002), velocity=(-0.1, 0, 0)
    )
    nodes = bead() | {"slide": slide, "oil": mw.Drag(on="bead", viscosity=1e-6, fluid_density=1000)}
    sim = scene_of(nodes, dt=0.01, **NO_GRAVITY).build()
    speeds = []
    for _ in range(20):
        sim.step()
        speeds.append(first(sim, "bead", "body.twist")[0])
    assert np.abs(np.diff(speeds)).max() < 0.03


def test_a_light_tube_is_braked_by_a_bead_that_is_held_fast():
    nodes = dry("slider", 1e-3 * MASS, 0) | {
        "post": mw.Joint(type="hinge", a="bead", axis=(1, 0, 0)),
        "pull": mw.Wrench(on="wall", force=(0, 0, FORCE)),
    }
    sim = scene_of(bead() | nodes, dt=0.01, **NO_GRAVITY).build()
    sim.step(20)
    for _ in range(3):
        sim.step()
        assert first(sim, "wall", "body.twist")[2] == pytest.approx(FORCE / IN_TUBE, rel=0.02)


def test_a_bead_and_a_tube_that_both_slide_on_rails_come_to_one_speed():
    rail = {"own rail": mw.Joint(type="slider", a="bead", axis=(0, 0, 1))}
    sim = scene_of(bead(velocity=(0, 0, 1e-4)) | rail | dry("slider", MASS, 0), dt=0.01, **NO_GRAVITY).build()
    sim.step(12)
    speeds = [first(sim, name, "body.twist")[2] for name in ("bead", "wall")]
    assert speeds[0] == pytest.approx(speeds[1], abs=1e-6)
    assert 0 <= speeds[0] < 0.6e-4


def test_a_flow_carries_a_jointed_bead_though_an_affine_body_comes_first():
    nodes = {"block": mw.AffineBody(shape=box(RADIUS), position=(1, 0, 0))} | bead(
        drag={"flow": (1e-3, 0, 0)}
    )
    sim = scene_of(
        nodes | {"rail": mw.Joint(type="slider", a="bead", axis=(1, 0, 0))}, dt=0.01, **NO_GRAVITY
    ).build()
    sim.step(5)
    assert first(sim, "bead", "body.twist")[0] == pytest.approx(1e-3, rel=0.01)


def test_a_bead_between_two_plates_follows_the_shear_of_the_one_that_slides(record_property):
    lid = mw.RigidInertial(shape=box(1, 1, RADIUS), position=(0, 0, 8.5 * RADIUS), velocity=(1e-4, 0, 0))
    twist = twist_under(bead(4) | {"floor": mw.HalfSpace(), "lid": lid})
    record_property("ratios", ratios := (twist[0] / 5e-5, twist[4] * 16 * RADIUS / 1e-4))
    assert ratios == pytest.approx((1, 1), rel=0.05)


@pytest.mark.parametrize("density", [500, 1000, 2000])
def test_the_water_in_a_vessel_that_accelerates_presses_on_a_bead(density):
    nodes = bead(density=density) | {"oil": mw.Drag(on="bead", viscosity=1e-7, fluid_density=1000)}
    nodes |= dry("tube", 1.0, 0) | {"push": mw.Wrench(on="wall", force=(0, 0, 1e-3))}
    sim, speeds = scene_of(nodes, dt=1e-3, **NO_GRAVITY).build(), []
    for _ in range(2):
        sim.step(5)
        speeds.append(first(sim, "bead", "body.twist")[2])
    assert np.diff(speeds) / 5e-6 == pytest.approx(1500 / (density + 500), rel=0.02)


def test_a_bead_keeps_its_place_in_a_vessel_that_moves_fast():
    nodes = bead(velocity=(0, 0, 0.1)) | {"oil": mw.Drag(on="bead", viscosity=1e-3, fluid_density=1000)}
    assert twist_under(nodes | dry("tube", 1.0, 0.1), dt=0.01)[2] == pytest.approx(0.1, rel=1e-4)
