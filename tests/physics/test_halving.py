"""Any dt is safe: a world halves a step that it cannot follow, and leaves the others as they were."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, G, Referee, axes_of, box, everything, first, history, on_floor, scene_of

import mime_warp as mw

POSE, TWIST = "body.pose", "body.twist"


@pytest.mark.parametrize(("dt", "apart"), [(0.001, 0.03), (0.01, 0.03), (0.1, 0.02)])
def test_two_magnets_meet_and_stay(dt, apart):
    places = [(0, 0, 0.00253), (apart, 0, 0.00253)]
    sim = on_floor(
        {"dt": dt},
        balls=mw.RigidInertial(shape={"type": "sphere", "radius": 0.0025}, density=7500, position=places),
        sources=mw.PointDipole(mount="balls", moment=(0.06, 0, 0)),
        magnets=mw.PermanentMagnet(on="balls", moment=(0.06, 0, 0), field="sources"),
    ).build()
    sim.run(0.2)
    for _ in range(2):
        sim.run(0.1)
        centers = sim.read("balls", POSE)[0, :, :3]
        assert np.linalg.norm(centers[1] - centers[0]) == pytest.approx(0.005, rel=0.01)
        assert centers.mean(axis=0) == pytest.approx([apart / 2, 0, 0.0025], abs=1e-3)
    assert sim.report()["substeps"] > 0 == sim.report()["unconverged_steps"]


def rotor(magnitude, dt=0.001, collide=True):
    nodes = {
        "ball": mw.RigidInertial(shape={"type": "sphere", "radius": 0.001}, density=1500, collide=collide),
        "coils": mw.UniformRotating(magnitude=magnitude, frequency=10),
        "magnet": mw.PermanentMagnet(on="ball", moment=(1e-3, 0, 0), field="coils"),
        "syrup": mw.Drag(on="ball", viscosity=1),
    }
    return scene_of(nodes, dt=dt, **NO_GRAVITY)


@pytest.mark.parametrize("dt", [0.001, 0.05])
@pytest.mark.parametrize("commanded", [False, True])
def test_a_strong_field_locks_on(commanded, dt):
    sim = rotor(1e-4 if commanded else 0.1, dt, collide=commanded).build()
    sim.run(0.05)
    sim.command("coils", "magnitude", 0.1)
    sim.run(0.05)
    [twists] = history(sim, 10, ("ball", TWIST))
    assert twists[:, 5] == pytest.approx(20 * np.pi, rel=1e-4)


def test_a_world_takes_whole_steps_again_once_it_can():
    sim = rotor(0.1).build()
    sim.step(5)
    sim.command("coils", "magnitude", 0.003)
    sim.step(2)
    halved = sim.report()["substeps"]
    sim.step(20)
    assert sim.report()["substeps"] == halved > 5 * 7


def cone():
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    rim = 0.03 * np.column_stack([np.cos(angles), np.sin(angles), np.ones(24)])
    faces = [face for k in range(24) for face in ((24, (k + 1) % 24, k), (25, k, (k + 1) % 24))]
    return mw.TriMesh([*rim, (0, 0, 0), (0, 0, 0.03)], faces)


@pytest.mark.parametrize(("dt", "speed"), [(0.01, 150), (0.02, 300), (0.002, 150)])
def test_a_top_stays_up_and_precesses(dt, speed, record_property):
    turn, axis = (np.cos(0.1), np.sin(0.1), 0, 0), np.array([0, -np.sin(0.2), np.cos(0.2)])
    top = mw.RigidInertial(
        shape=cone(), position=(0, 0, 3e-4), orientation=turn, angular_velocity=speed * axis
    )
    sim = on_floor({"dt": dt}, top=top).build()
    [poses] = history(sim, round(2 / dt), ("top", POSE))
    axes = np.array([axes_of(pose)[:, 2] for pose in poses])
    assert np.arccos(axes[:, 2]) == pytest.approx(0.2, abs=0.15)
    # The slow precession of a heavy top, about its tip.
    spin, across, torque = 0.3 * 0.03**2 * 0.989 * speed, 0.03**2 * (0.15 * 0.989 + 0.6), G * 0.0225
    expected = (spin - np.sqrt(spin**2 - 4 * across * torque * np.cos(0.2))) / (2 * across * np.cos(0.2))
    rate = np.polyfit(dt * np.arange(len(axes)), np.unwrap(np.arctan2(axes[:, 1], axes[:, 0])), 1)[0]
    record_property("of the precession's rate", rate / expected)
    assert rate == pytest.approx(expected, rel=0.05)


def glider_and_pellets():
    pellets = mw.RigidInertial(
        shape=box(0.02),
        position=(0.3, 0.3, 0.1),
        grid={"count": (2, 2, 3), "spacing": (0.04,) * 3},
        orientation="random",
        velocity=(0, 0, -30),
    )
    return on_floor(
        friction=0,
        plate=mw.RigidInertial(shape=box(1, 1, 0.05), position=(0, 0, 0.027), mass=1000),
        glider=mw.RigidInertial(shape=box(0.05), position=(-0.3, -0.3, 0.0775), velocity=(1, 0, 0)),
        pellets=pellets,
    )


def test_a_glider_keeps_its_speed_while_pellets_strike_its_plate():
    sim = Referee(glider_and_pellets()).step(10)
    assert first(sim, "glider", TWIST)[0] == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize(("links", "dt"), [(3, 0.01), (3, 0.002), (3, 0.05), (5, 0.01)])
def test_a_chaotic_pendulum_keeps_its_energy_for_a_minute(links, dt, record_property):
    length = 1 / links
    places = [((k + 0.5) * length, 0, 0) for k in range(links)]
    nodes = {"links": mw.RigidInertial(shape=box(0.8 * length, 0.01, 0.01), position=places, collide=False)}
    for k in range(links):
        ends = {"a": {"node": "links", "copy": k}} | ({"b": {"node": "links", "copy": k - 1}} if k else {})
        nodes[f"hinge{k}"] = mw.Joint(type="hinge", anchor_a=(-length / 2, 0, 0), axis=(0, 1, 0), **ends)
    sim, gains = scene_of(nodes, dt=dt).build(), []
    while sim.time[0] < 60:
        sim.step(round(0.05 / dt))
        heights, twists = sim.read("links", POSE)[0, :, 2], sim.read("links", TWIST)[0]
        squares = (twists[:, :3] ** 2).sum(axis=1) + ((0.8 * length) ** 2 + 1e-4) / 12 * twists[:, 4] ** 2
        gains.append((G * heights + squares / 2).mean() / (G / 2))  # of what it has above hanging still
    record_property("lost and gained", (min(gains), max(gains)))
    assert np.abs(gains).max() < 0.01


def crowded():
    """A rotor beside things of every kind that touch, with laws and a track."""
    scene = rotor(0.003)
    moving = {"velocity": (0, 0, -1)}
    nodes = {
        "floor": mw.HalfSpace(position=(0, 0, -0.1)),
        "cubes": mw.RigidInertial(shape=box(0.02), position=[(0.1, 0, -0.085), (0.105, 0, -0.06)], **moving),
        "wheel": mw.RigidInertial(
            shape={"type": "cylinder", "radius": 0.01, "height": 0.01},
            position=(0.3, 0, -0.08),
            orientation=(1, 0.4, 0, 0),
            **moving,
        ),
        "jelly": mw.SoftBody(shape=box(0.02, cells=(1, 1, 1)), position=(0.2, 0, -0.085), **moving),
        "brick": mw.AffineBody(shape=box(0.02), position=(0.4, 0, -0.085), **moving),
        "bars": mw.RigidInertial(shape=box(0.02), position=[(0.5, 0, -0.085), (0.53, 0, -0.08)], **moving),
        "hinge": mw.Joint(
            type="hinge", a={"node": "bars", "copy": 0}, b={"node": "bars", "copy": 1}, axis=(0, 1, 0)
        ),
        "push": mw.Wrench(on="cubes", force={"times": [0, 0.03], "values": [(0, 0, -1), (0.2, 0, -1)]}),
    }
    for name, node in nodes.items():
        scene.add(name, node)
    return scene


def test_no_world_feels_that_another_halves_its_step():
    together, calm, strained = crowded().build(worlds=2), crowded().build(), crowded().build()
    together.command("coils", "magnitude", 0.03, worlds=[1])
    strained.command("coils", "magnitude", 0.03)
    for steps in (1, 4, 25):
        for sim in (together, calm, strained):
            sim.step(steps)
        assert np.array_equal(everything(together), [everything(calm)[0], everything(strained)[0]])
    assert calm.report()["substeps"] == 0
    assert together.report()["substeps"] == strained.report()["substeps"] > 100


def test_a_checkpoint_between_halved_steps_goes_on_bit_for_bit(tmp_path):
    sim, later = crowded().build(), crowded().build()
    sim.command("coils", "magnitude", 0.03)
    sim.step(8)
    sim.save(tmp_path / "run.ckpt")
    later.restore(tmp_path / "run.ckpt")
    for each in (sim, later):
        each.step(8)
    assert np.array_equal(everything(sim), everything(later))
    assert later.report()["substeps"] == sim.report()["substeps"] > 0
