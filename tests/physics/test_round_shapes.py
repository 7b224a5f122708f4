"""Spheres, capsules, cylinders and tori touch every kind as their exact shape."""

import itertools

import exact_distance as exact
import numpy as np
import pytest
from scenes import NO_GRAVITY, G, axes_of, box, first, history, scene_of, sheet

import mime_warp as mw

SHAPES = {
    "sphere": {"type": "sphere", "radius": 0.03},
    "capsule": {"type": "capsule", "radius": 0.015, "height": 0.09},
    "cylinder": {"type": "cylinder", "radius": 0.025, "height": 0.05},
    "torus": {"type": "torus", "major_radius": 0.03, "minor_radius": 0.01},
}
GAP = 3e-4
POSE, TWIST, WRENCH = "body.pose", "body.twist", "contact.wrench"
OTHERS = {
    "static": lambda **given: mw.Static(shape=box(0.06), **given),
    "rigid": lambda **given: mw.RigidInertial(shape=box(0.06), **given),
    "affine": lambda **given: mw.AffineBody(shape=box(0.06), **given),
    "soft": lambda **given: mw.SoftBody(shape=box(0.06, cells=(2, 2, 2)), young=1e6, **given),
    "shell": lambda **given: mw.Shell(shape=sheet(0.1, 0.1, 5, 5), thickness=1e-3, **given),
    "link": lambda **given: mw.Part(mount="motor.rotor", shape=box(0.06), density=1000, **given),
}


def thrown(shape, random, speed):
    """Toward the origin, from 0.12 m."""
    return mw.RigidInertial(
        shape=SHAPES[shape],
        position=(*random.uniform(-0.01, 0.01, 2), 0.12),
        orientation=random.normal(size=4),
        velocity=(0, 0, -speed),
        angular_velocity=10 * random.normal(size=3),
    )


def check_touches(sim, distance, steps, thickness=0.0, slack=0.0):
    """It never crosses, it is pushed, and then from within the gap."""
    pushed = []
    for _ in range(steps):
        sim.step()
        now = distance() - thickness
        assert now > 0
        if np.linalg.norm(first(sim, "it", WRENCH)[:3]) > 0.05:
            pushed.append(now)
    assert pushed
    assert min(pushed) < 1.5 * GAP + slack
    assert not sim.report()["unconverged_steps"]


@pytest.mark.parametrize("speed", [1, 30])
@pytest.mark.parametrize("kind", [mw.Static, mw.RigidInertial])
@pytest.mark.parametrize(("shape", "other"), list(itertools.combinations_with_replacement(SHAPES, 2)))
def test_two_round_shapes_meet_at_their_surfaces(shape, other, kind, speed):
    random = np.random.default_rng(len(shape) + 10 * len(other) + speed)
    fixed_pose = np.concatenate([np.zeros(3), random.normal(size=4)])
    nodes = {
        "it": thrown(shape, random, speed),
        "other": kind(shape=SHAPES[other], orientation=fixed_pose[3:]),
    }
    sim = scene_of(nodes, gap=GAP, dt=0.01 / speed**0.5, **NO_GRAVITY).build()

    def distance():
        pose = fixed_pose if kind is mw.Static else first(sim, "other", POSE)
        return exact.to_round(SHAPES[shape], first(sim, "it", POSE), SHAPES[other], pose)

    # After an impact of several radii a step, it slides on along the tangent plane for the rest of that step.
    check_touches(sim, distance, 14, slack=4e-3 * (speed > 1))
    if kind is mw.RigidInertial:
        masses = {name: sim._engine.plan.models[name].masses[0] for name in nodes}
        momentum = sum(mass * first(sim, name, TWIST)[:3] for name, mass in masses.items())
        assert momentum == pytest.approx([0, 0, -speed * masses["it"]], abs=1e-6 * speed)


@pytest.mark.parametrize("speed", [1, 10])
@pytest.mark.parametrize("other", OTHERS)
@pytest.mark.parametrize("shape", SHAPES)
def test_it_meets_every_other_kind_at_its_surface(shape, other, speed):
    random = np.random.default_rng(len(shape) + 10 * len(other) + speed)
    nodes = {
        "it": thrown(shape, random, speed),
        "other": OTHERS[other](orientation=(1, *random.uniform(-0.4, 0.4, 3))),
    }
    if other == "link":
        nodes["motor"] = mw.Motor(speed=5)
    sim = scene_of(nodes, gap=GAP, dt=0.01 / speed**0.5, **NO_GRAVITY).build()

    def distance():
        surface = sim.surface()
        corners = surface.vertices[surface.triangles[surface.owner != surface.owners.index("it")]]
        return exact.to_triangles(SHAPES[shape], first(sim, "it", POSE), corners)

    check_touches(sim, distance, 14, thickness=5e-4 * (other == "shell"))


@pytest.mark.parametrize("speed", [0, 100])
@pytest.mark.parametrize("floor", ["plane", "plate"])
@pytest.mark.parametrize("shape", SHAPES)
def test_it_lands_and_rests_on_its_surface(shape, floor, speed):
    floors = {"plane": mw.HalfSpace(), "plate": mw.Static(shape=box(2, 2, 0.002), position=(0, 0, -0.001))}
    body = mw.RigidInertial(
        shape=SHAPES[shape],
        mass=0.1,
        position=(0.03, 0, 0.07),
        orientation=(1, 0, 0.05 * (not speed), 0),
        velocity=(0, 0, -speed),
    )
    sim = scene_of({"floor": floors[floor], "it": body}, gap=GAP).build()
    [poses] = history(sim, 120, ("it", POSE))
    heights = [exact.to_floor(SHAPES[shape], pose) for pose in poses]
    assert min(heights) > 0
    assert heights[-1] < 1.03 * GAP
    assert first(sim, "it", WRENCH)[2] == pytest.approx(0.1 * G, rel=0.02)
    assert not sim.report()["unconverged_steps"]


def is_asleep(sim, *names):
    return not any(sim.read(name, TWIST).any() for name in names)


@pytest.mark.parametrize(("offset", "sleeps"), [(0.0, False), (0.003, True)])
def test_a_stack_of_cylinders_stands_and_comes_to_rest(offset, sleeps):
    """Rims that coincide tremble, by less than the tolerance."""
    places = [(offset * (k % 2), 0, 0.0255 + 0.051 * k) for k in range(4)]
    sim = scene_of(
        {"floor": mw.HalfSpace(), "cans": mw.RigidInertial(shape=SHAPES["cylinder"], position=places)}
    ).build()
    sim.run(2)
    poses = sim.read("cans", POSE)[0]
    assert poses[:, :2] == pytest.approx(np.array(places)[:, :2], abs=3e-4)
    assert np.diff(poses[:, 2]) == pytest.approx(0.05015, abs=1.5e-4)
    assert np.abs(sim.read("cans", TWIST)[..., :3]).max() < 1e-3
    assert is_asleep(sim, "cans") or not sleeps


@pytest.mark.parametrize("heading", [0.0, 0.3, np.pi / 6])
@pytest.mark.parametrize("lean", [0.9, 1.05])
def test_a_cylinder_topples_once_its_centre_is_beyond_its_rim(lean, heading):
    slope = np.array([np.cos(heading), np.sin(heading), 0]) * lean * 0.02 / 0.05
    can = mw.RigidInertial(shape={"type": "cylinder", "radius": 0.02, "height": 0.1}, position=(0, 0, 0.05))
    scene = scene_of({"floor": mw.HalfSpace(), "can": can}, gravity=G * (slope - (0, 0, 1)))
    scene.contact_tabular().default_model(0.9)
    sim = scene.build()
    sim.run(1.5)
    assert (axes_of(first(sim, "can", POSE))[2, 2] > 0.999) == (lean < 1)


@pytest.mark.parametrize("overhang", [0.9, 1.1])
@pytest.mark.parametrize("orientation", [(1, 0, 0, 0), (1, 0, 1, 0)])
def test_a_cylinder_stays_on_a_table_until_its_centre_is_past_the_edge(orientation, overhang):
    nodes = {
        "table": mw.Static(shape=box(0.4, 0.4, 0.1), position=(-0.2, 0, -0.05)),
        "can": mw.RigidInertial(
            shape=SHAPES["cylinder"], position=(0.025 * (overhang - 1), 0, 0.025), orientation=orientation
        ),
    }
    sim = scene_of(nodes).build()
    sim.run(1.0)
    assert (first(sim, "can", POSE)[2] > 0.024) == is_asleep(sim, "can") == (overhang < 1)


def test_logs_rest_in_a_pile_with_the_forces_of_statics():
    """Without friction, the upper one presses the lower two against the walls with mg / (2 sqrt 3)."""
    places = [(-0.0252, 0, 0.025), (0.0252, 0, 0.025), (0, 0, 0.07)]
    nodes = {
        "floor": mw.HalfSpace(),
        "left": mw.HalfSpace(position=(-0.0504, 0, 0), normal=(1, 0, 0)),
        "right": mw.HalfSpace(position=(0.0504, 0, 0), normal=(-1, 0, 0)),
        "logs": mw.RigidInertial(shape=SHAPES["cylinder"], mass=1, position=places, orientation=(1, 1, 0, 0)),
    }
    scene = scene_of(nodes, gap=1e-4)
    scene.contact_tabular().default_model(0.0)
    sim = scene.build()
    sim.run(1.0)
    assert first(sim, "right", WRENCH)[0] == pytest.approx(G / np.sqrt(12), rel=0.03)


@pytest.mark.parametrize("peg", [{"type": "cylinder"}, {"type": "capsule"}])
def test_a_ring_on_a_peg_swings_with_the_period_of_a_hoop_that_rolls(peg):
    major, minor, radius, dt, angle = 0.05, 0.004, 0.005, 0.002, 0.15
    arm, inner = major - minor - radius, major - minor
    ring = mw.RigidInertial(
        shape={"type": "torus", "major_radius": major, "minor_radius": minor},
        position=((arm - 3e-4) * np.sin(angle), 0, -(arm - 3e-4) * np.cos(angle)),
        orientation=(1, 1, 0, 0),
    )
    post = mw.Static(shape=peg | {"radius": radius, "height": 0.1}, orientation=(1, 1, 0, 0))
    [poses] = history(scene_of({"peg": post, "ring": ring}, dt=dt).build(), 700, ("ring", POSE))
    crossings = np.flatnonzero(poses[1:, 0] * poses[:-1, 0] < 0)
    period = 2 * np.pi * np.sqrt(arm * (1 + (major**2 + 0.75 * minor**2) / inner**2) / G)
    assert 2 * dt * np.diff(crossings).mean() == pytest.approx(period, rel=0.015)
    assert 0.8 < np.abs(poses[400:, 0]).max() / (arm * angle) < 1.01
    assert np.hypot(poses[:, 0], poses[:, 2]).max() < arm


def test_a_chain_of_tori_holds_a_heavy_last_link():
    link = SHAPES["torus"] | {"minor_radius": 0.008}
    nodes = {"hook": mw.Static(shape=link, orientation=(1, 1, 0, 0))}
    for k in range(1, 5):
        turn = (1, 1, 0, 0) if k % 2 == 0 else (1, 0, 1, 0)
        nodes[f"link{k}"] = mw.RigidInertial(
            shape=link,
            mass=5 if k == 4 else 0.05,
            position=(0, 0, -0.043 * k),
            orientation=turn,
            velocity=(0.1 * k, 0.05 * k, 0),
        )
    sim = scene_of(nodes).build()
    sim.run(1.5)
    assert np.linalg.norm(first(sim, "link4", POSE)[:3]) == pytest.approx(4 * 0.044, abs=2e-3)
    assert not sim.report()["unconverged_steps"]
    assert sim.report()["collision_passes"] < 6 * sim.report()["steps"]


@pytest.mark.parametrize("seed", range(3))
def test_a_heap_of_all_of_them_never_intersects(seed):
    random = np.random.default_rng(seed)
    walls = {
        f"wall{k}": mw.HalfSpace(position=-0.08 * np.array(normal), normal=normal)
        for k, normal in enumerate([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
    }
    shapes = {f"body{k}": SHAPES[name] for k, name in enumerate(random.permutation([*SHAPES] * 2))}
    bodies = {
        name: mw.RigidInertial(
            shape=shape, position=(*random.uniform(-0.03, 0.03, 2), 0.06 + 0.1 * k),
            orientation=random.normal(size=4), density=10 ** random.uniform(2, 4),
            angular_velocity=10 * random.normal(size=3),
        )
        for k, (name, shape) in enumerate(shapes.items())
    }  # fmt: skip
    sim = scene_of({"floor": mw.HalfSpace(), **walls, **bodies}).build()
    for _ in range(6):
        sim.step(15)
        poses = {name: first(sim, name, POSE) for name in shapes}
        assert min(exact.to_floor(shapes[name], poses[name]) for name in shapes) > 0
        for a, b in itertools.combinations(shapes, 2):
            if np.linalg.norm(poses[a][:3] - poses[b][:3]) < 0.09:
                assert exact.to_round(shapes[a], poses[a], shapes[b], poses[b]) > 0
    assert not sim.report()["unconverged_steps"]


def test_a_fine_cloth_does_not_rock_on_a_large_ball():
    nodes = {
        "ball": mw.Static(shape={"type": "sphere", "radius": 0.12}),
        "cloth": mw.Shell(
            shape=sheet(0.3, 0.3, 20, 20), position=(0, 0, 0.123), thickness=1e-3, density=200, young=1e5
        ),
    }
    sim = scene_of(nodes, dt=0.005, gap=1e-3).build()
    sim.step(100)
    before = sim.report()["collision_passes"]
    sim.step(40)
    assert sim.report()["collision_passes"] - before < 2 * 40
