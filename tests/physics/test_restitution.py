"""Bounces, and friction above 1."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, G, box, first, history, scene_of, sheet

import mime_warp as mw

R = 0.05
STATE = "body.pose", "body.twist", "contact.wrench"
BALL = {"type": "sphere", "radius": R}
BODIES = {
    "ball": (mw.RigidInertial, {"shape": BALL}),
    "cube": (mw.RigidInertial, {"shape": box(2 * R)}),
    "puck": (mw.RigidInertial, {"shape": {"type": "cylinder", "radius": 2 * R, "height": 2 * R}}),
    "ring": (mw.RigidInertial, {"shape": {"type": "torus", "major_radius": 3 * R, "minor_radius": R}}),
    "log": (
        mw.RigidInertial,
        {"shape": {"type": "capsule", "radius": R, "height": 5 * R}, "orientation": (1, 1, 0, 0)},
    ),
    "affine": (mw.AffineBody, {"shape": box(2 * R), "stiffness": 1e10}),
    "stiff": (mw.SoftBody, {"shape": box(2 * R, cells=(2, 2, 2)), "young": 1e10}),
}


def bouncy(restitution, nodes, friction=0.5, **settings):
    scene = scene_of(nodes, **settings)
    scene.contact_tabular().default_model(friction, restitution=restitution)
    return scene


def apexes(heights, dt):
    """Of each flight, from the parabola through its highest sample."""
    tops = np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:])) + 1
    speeds = (heights[tops + 1] - heights[tops - 1]) / (2 * dt)
    return heights[tops] + speeds**2 / (2 * G)


def heights_of(sim, steps, port="body.pose"):
    [values] = history(sim, steps, ("it", port))
    return values.reshape(steps, -1, values.shape[-1])[:, :, 2].mean(axis=1)


@pytest.mark.parametrize("dt", [0.0005, 0.003, 0.02])
@pytest.mark.parametrize("restitution", [0.3, 0.8, 1.0])
def test_each_bounce_keeps_the_square_of_the_restitution(restitution, dt):
    nodes = {"floor": mw.HalfSpace(), "it": mw.RigidInertial(shape=BALL, position=(0, 0, 1 + R))}
    heights = heights_of(bouncy(restitution, nodes, dt=dt).build(), round(2 / dt)) - R
    tops = np.append(1, apexes(heights, dt))[: 3 if restitution > 0.5 else 2]
    assert len(tops) > 1
    assert tops[1:] / tops[:-1] == pytest.approx(restitution**2, rel=0.01)


@pytest.mark.parametrize(("floor", "dt"), [("plane", 0.002), ("mesh", 0.01)])
@pytest.mark.parametrize("name", BODIES)
def test_every_kind_of_body_bounces(name, floor, dt):
    kind, settings = BODIES[name]
    ground = mw.HalfSpace() if floor == "plane" else mw.Static(shape=sheet(1, 1, 7, 7))
    nodes = {"floor": ground, "it": kind(position=(0, 0, 0.5 + R), **settings)}
    port = "mesh.positions" if kind is mw.SoftBody else "body.pose"
    heights = heights_of(bouncy(0.7, nodes, dt=dt).build(), round(0.7 / dt), port)
    assert heights[round(0.35 / dt) :].max() - R == pytest.approx(0.5 * 0.7**2, rel=0.03)


@pytest.mark.parametrize("scale", [1e-3, 30])
def test_size_does_not_matter(scale):
    ball = mw.RigidInertial(shape=BALL | {"radius": scale * R}, position=(0, 0, scale * (0.3 + R)))
    dt = 0.002 * np.sqrt(scale)
    heights = heights_of(bouncy(0.6, {"floor": mw.HalfSpace(), "it": ball}, dt=dt).build(), 250)
    assert apexes(heights, dt)[0] / scale - R == pytest.approx(0.3 * 0.6**2, rel=0.01)


@pytest.mark.parametrize("dt", [0.001, 0.02])
def test_a_bouncing_ball_comes_to_rest_when_it_should_and_sleeps(dt):
    nodes = {"floor": mw.HalfSpace(), "it": mw.RigidInertial(shape=BALL, position=(0, 0, 0.2 + R))}
    sim = bouncy(0.8, nodes, dt=dt).build()
    heights = heights_of(sim, round(2.6 / dt))
    last_flight = dt * np.flatnonzero(heights > R + 1e-3)[-1]
    assert 0.85 < last_flight / (np.sqrt(2 * 0.2 / G) * (1 + 0.8) / (1 - 0.8)) < 1.05
    assert not first(sim, "it", "body.twist").any()


@pytest.mark.parametrize("dt", [1e-4, 0.01])
@pytest.mark.parametrize("mass", [1, 0.2, 1000])
def test_two_balls_part_by_newtons_law(mass, dt):
    nodes = {
        "a": mw.RigidInertial(shape=BALL, mass=1, position=(-0.123, 0, 0), velocity=(1, 0, 0)),
        "b": mw.RigidInertial(shape=BALL, mass=mass),
    }
    sim = bouncy(0.9, nodes, dt=dt, **NO_GRAVITY).build()
    sim.run(0.08)
    a, b = (first(sim, name, "body.twist")[0] for name in "ab")
    assert b - a == pytest.approx(0.9, rel=0.01)
    assert a + mass * b == pytest.approx(1, rel=1e-6)


def test_a_ball_bounces_off_a_light_board_as_off_the_floor_under_it():
    nodes = {
        "floor": mw.HalfSpace(),
        "board": mw.RigidInertial(shape=box(0.3, 0.3, 0.02), mass=0.1, position=(0, 0, 0.01)),
        "it": mw.RigidInertial(shape=BALL, mass=1, position=(0, 0, 0.52 + R)),
    }
    heights = heights_of(bouncy(0.7, nodes, dt=0.005).build(), 140)
    assert apexes(heights, 0.005)[0] - 0.02 - R == pytest.approx(0.5 * 0.7**2, rel=0.08)  # the board hops too


def test_a_glancing_ball_takes_the_friction_of_both_halves_of_its_impact():
    ball = mw.RigidInertial(shape=BALL, position=(0, 0, 0.0737), velocity=(5, 0, -1))
    sim = bouncy(0.8, {"floor": mw.HalfSpace(), "it": ball}, 0.2, dt=0.002, **NO_GRAVITY).build()
    sim.run(0.06)
    lost = 0.2 * 1.8
    expected = [5 - lost, 0, 0.8, 0, 2.5 * lost / R, 0]
    assert first(sim, "it", "body.twist") == pytest.approx(expected, rel=0.01, abs=1e-6)


def test_a_rod_that_lands_on_its_end_keeps_its_energy():
    inertia = np.array([0.01, 0.01, 1e-3])
    rod = mw.RigidInertial(
        shape={"type": "capsule", "radius": 0.02, "height": 0.4}, mass=1, inertia=inertia,
        position=(0, 0, 0.2), orientation=(1, 0.3, 0, 0), velocity=(0, 0, -1),
    )  # fmt: skip
    sim = bouncy(1.0, {"floor": mw.HalfSpace(), "it": rod}, 0.0, dt=0.001, **NO_GRAVITY).build()
    sim.run(0.06)
    twist = first(sim, "it", "body.twist")
    assert abs(twist[3]) > 5
    assert twist[:3] @ twist[:3] + inertia[0] * twist[3] ** 2 == pytest.approx(1, rel=0.02)


def test_a_hammer_on_a_hinge_rebounds():
    nodes = {
        "floor": mw.HalfSpace(position=(0, 0, -R)),
        "it": mw.RigidInertial(shape=BALL, position=(0.4, 0, 0.3)),
        "pivot": mw.Joint(type="hinge", a="it", anchor_a=(-0.4, 0, -0.3), axis=(0, 1, 0)),
    }
    heights = heights_of(bouncy(0.7, nodes, 0.0, dt=0.004).build(), 140)
    assert heights[80:].max() == pytest.approx(0.3 * 0.7**2, rel=0.03)


def test_a_kinematic_bat_throws_a_ball_ahead():
    track = {"times": [0, 1], "values": [0, 1]}
    nodes = {
        "arm": mw.LabxGantry(travel=(1, 0, 0), displacement=track),
        "bat": mw.Part(mount="arm.carriage", shape=box(0.02, 0.2, 0.2)),
        "it": mw.RigidInertial(shape=BALL, position=(0.123, 0, 0)),
    }
    sim = bouncy(0.5, nodes, dt=0.005, **NO_GRAVITY).build()
    sim.run(0.15)
    assert first(sim, "it", "body.twist")[0] == pytest.approx(1.5, rel=0.01)


def test_each_world_bounces_by_its_own_restitution_and_a_checkpoint_keeps_a_bounce(tmp_path):
    ball = mw.RigidInertial(shape=BALL, position=(0, 0, R + 0.012), velocity=(0, 0, -1))
    scene = bouncy(0.0, {"floor": mw.HalfSpace(), "it": ball}, **NO_GRAVITY)
    sim = scene.build(worlds=3)
    sim.set("contact.default.restitution", [0, 0.5, 1])
    sim.step(2)
    sim.save(tmp_path / "struck.npz")
    resumed = scene.build(worlds=3)
    resumed.restore(tmp_path / "struck.npz")
    resumed.step(6)
    assert resumed.read("it", "body.twist")[:, 0, 2] == pytest.approx([0, 0.5, 1], abs=0.03)


@pytest.mark.parametrize("seed", range(8))
def test_a_tumbling_die_never_gains_energy(seed):
    random = np.random.default_rng(seed)
    inertia = 2 * R * R / 3
    die = mw.RigidInertial(
        shape=box(2 * R), mass=1, position=(0, 0, 0.4), orientation=random.normal(size=4),
        angular_velocity=20 * random.normal(size=3),
    )  # fmt: skip
    scene = bouncy([0.6, 1.0][seed % 2], {"floor": mw.HalfSpace(), "it": die}, [0, 0.5][seed // 4])
    poses, twists, wrenches = history(scene.build(), 300, *(("it", port) for port in STATE))
    energies = G * poses[:, 2] + twists**2 @ np.repeat([0.5, inertia / 2], 3)
    flying = energies[~wrenches.any(axis=1)]
    assert energies.max() < 1.02 * energies[0]
    # These two have friction at a restitution of 1; see Limits in docs/contact.md.
    most = 1.06 if seed in (5, 7) else 1.02
    assert (flying / np.minimum.accumulate(flying)).max() < most


def test_a_bouncy_pile_falls_asleep():
    grid = {"count": (2, 2, 3), "spacing": (0.2, 0.2, 0.2)}
    dice = mw.RigidInertial(shape=box(2 * R), position=(0, 0, 0.15), grid=grid, orientation="random")
    sim = bouncy(0.6, {"floor": mw.HalfSpace(), "dice": dice}).build()
    sim.run(5)
    speeds = np.abs(sim.read("dice", "body.twist")[0]).max(axis=1)
    assert (
        np.count_nonzero(speeds) < len(speeds) and speeds.max() < 1e-3
    )  # those that lean on each other may creep
    assert not sim.report()["unconverged_steps"]


@pytest.mark.parametrize(("friction", "slope"), [(2.0, 60), (2.0, 70), (10.0, 80)])
def test_friction_above_one_holds_and_brakes_by_coulombs_law(friction, slope):
    sine, cosine = np.sin(np.radians(slope)), np.cos(np.radians(slope))
    nodes = {
        "floor": mw.HalfSpace(),
        "it": mw.RigidInertial(shape=box(0.4, 0.4, 0.02), position=(0, 0, 0.01)),
    }
    sim = bouncy(0.0, nodes, friction, gravity=(G * sine, 0, -G * cosine)).build()
    sim.run(1)
    expected = G * max(sine - friction * cosine, 0)
    assert first(sim, "it", "body.twist")[0] == pytest.approx(expected, rel=0.01, abs=1e-3)


@pytest.mark.parametrize("restitution", [0.0, 0.95])
@pytest.mark.parametrize("speed", [1, 3, 6])
@pytest.mark.parametrize("start", [0.2, 0.21, 0.237])
def test_a_half_ball_cut_sends_the_struck_ball_off_at_30_degrees(start, speed, restitution):
    ball = {"type": "sphere", "radius": 0.0286}
    nodes = {
        "cue": mw.RigidInertial(shape=ball, position=(-start, -0.0286, 0), velocity=(speed, 0, 0)),
        "it": mw.RigidInertial(shape=ball),
    }
    sim = bouncy(restitution, nodes, 0.0, **NO_GRAVITY).build()
    sim.run(0.25)
    expected = speed * (1 + restitution) / 2 * np.sqrt(0.75) * np.array([np.sqrt(0.75), 0.5])
    assert first(sim, "it", "body.twist")[:2] == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("start", [0.1, 0.107, 0.113])
def test_a_ball_that_strikes_a_pin_is_not_led_round_it(start):
    nodes = {
        "pin": mw.Static(shape={"type": "cylinder", "radius": 0.005, "height": 0.1}),
        "it": mw.RigidInertial(
            shape=BALL | {"radius": 0.01}, position=(-start, 0.002, 0), velocity=(2, 0, 0)
        ),
    }
    sim = bouncy(0.0, nodes, 0.0, **NO_GRAVITY).build()
    sim.run(0.2)
    sine = 0.002 / 0.015
    assert first(sim, "it", "body.twist")[:2] == pytest.approx(2 * sine * np.array([sine, 0.99]), abs=0.015)


def test_a_second_rebound_makes_up_for_a_board_that_gave_way():
    nodes = {
        "floor": mw.HalfSpace(),
        "board": mw.RigidInertial(shape=box(0.2, 0.2, 0.05), mass=0.1, position=(0, 0, 0.025)),
        "it": mw.RigidInertial(shape=BALL | {"radius": 0.03}, mass=1, position=(0, 0, 0.58)),
    }
    heights = heights_of(bouncy(0.8, nodes, dt=0.002).build(), 325)
    assert 0.8 < (heights[170:].max() - 0.08) / (0.5 * 0.8**2) < 1


def test_a_rebound_keeps_its_friction_in_a_narrow_slot():
    walls = mw.Static(shape=box(0.1, 4, 4), position=[(-0.1006, 0, 0), (0.1006, 0, 0)])
    block = mw.RigidInertial(shape=box(0.1, 0.1, 0.1), velocity=(1.5, 1, 0))
    scene = scene_of({"walls": walls, "block": block}, dt=0.01, **NO_GRAVITY)
    scene.contact_tabular().default_model(1, restitution=0.8)
    sim = scene.build()
    sim.step(10)
    assert sim.report()["collision_passes"] < 32  # 40 if each pass drops it
