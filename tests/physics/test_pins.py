"""Pins that are soft or let go, and stitches."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, G, Referee, box, first, history, refusal_of, scene_of, sheet

import mime_warp as mw

TOP = [(-1, -1, 0.049), (1, 1, 1)]


def block(**rest):
    """Of 1 kg."""
    return mw.SoftBody(**{"shape": box(0.1, cells=(2, 2, 2)), "young": 1e7} | rest)


def middles(sim, node="block"):
    """(worlds, 3)."""
    return sim.read(node, "mesh.positions")[:, 0].mean(axis=1)


def test_a_block_swings_on_a_soft_pin_as_a_mass_on_a_spring():
    sim = scene_of({"block": block(pins=[{"box": TOP, "stiffness": 400}])}, dt=2e-3).build()
    [points] = history(sim, 200, ("block", "mesh.positions"))
    wanted = G / 400 * (np.cos(20 * 2e-3 * np.arange(1, 201)) - 1)
    assert points[..., 2].mean(axis=1) == pytest.approx(wanted, abs=0.02 * G / 400)


def test_a_pin_lets_go_of_a_sleeping_body_and_takes_hold_where_it_is():
    sim = scene_of({"block": block(pins=[{"box": TOP, "enabled": True}], damping=0.01)}).build(worlds=2)
    sim.step(100)
    iterations = sim.report()["newton_iterations"]
    sim.step(5)
    assert sim.report()["newton_iterations"] == iterations
    assert middles(sim) == pytest.approx(0, abs=1e-5)
    sim.command("block", "pins[0].enabled", False, worlds=[1])
    sim.step(50)
    assert middles(sim)[:, 2] == pytest.approx([0, -G * 0.5**2 / 2], rel=0.01, abs=1e-5)
    caught = middles(sim)
    sim.command("block", "pins[0].enabled", True)
    sim.step(30)
    assert middles(sim) == pytest.approx(caught, abs=1e-4)
    sim.reset()
    sim.step(10)
    assert middles(sim) == pytest.approx(0, abs=1e-5)


def test_a_gantry_throws_what_it_lets_go_of():
    enabled = {"times": [0.29, 0.3], "values": [True, False]}
    nodes = {
        "gantry": mw.LabxGantry(displacement={"times": [0, 0.3, 0.6], "values": [0, 0.3, 0]}),
        "block": block(pins=[{"box": TOP, "mount": "gantry.carriage", "enabled": enabled}], damping=0.01),
    }
    sim = scene_of(nodes, **NO_GRAVITY).build()
    sim.step(30)
    assert middles(sim)[0] == pytest.approx((0.29, 0, 0), abs=1e-4)  # the last step's target
    sim.step(30)
    assert middles(sim)[0] == pytest.approx((0.59, 0, 0), abs=3e-3)


def test_a_soft_pin_and_its_free_mount_keep_their_momentum():
    pins = [{"box": [(-1, -1, -1), (1, 1, 1)], "mount": "hand", "stiffness": 300}]
    nodes = {
        "hand": mw.RigidInertial(mass=3, inertia=(1, 1, 1)),
        "block": block(pins=pins, velocity=(1, 0, 0)),
    }
    sim = scene_of(nodes, dt=2e-3, **NO_GRAVITY).build()
    [poses] = history(sim, 150, ("hand", "body.pose"))
    times = 2e-3 * np.arange(1, 151)
    assert poses[:, 0] == pytest.approx((times - np.sin(20 * times) / 20) / 4, abs=5e-4)
    assert 3 * poses[-1, 0] + middles(sim)[0, 0] == pytest.approx(0.3, rel=1e-3)


def test_a_load_cell_feels_a_pin_until_it_lets_go():
    nodes = {
        "hand": mw.RigidInertial(mass=2, inertia=(1, 1, 1)),
        "slide": mw.Joint(type="slider", a="hand", axis=(1, 0, 0)),
        "cell": mw.ForceTorque(frame="hand"),
        "block": block(pins=[{"box": TOP, "mount": "hand", "enabled": True}], damping=0.01),
    }
    sim = scene_of(nodes).build()
    for enabled, mass in ((True, 3), (False, 2)):
        sim.command("block", "pins[0].enabled", enabled)
        sim.step(20)
        assert first(sim, "cell", "sensor.wrench")[2] == pytest.approx(mass * G, rel=0.01)


def test_a_stitch_is_a_spring_that_only_pulls():
    nodes = {
        "upper": block(pins=[{"box": TOP}]),
        "block": block(position=(0, 0, -0.11)),
        "seam": mw.Stitch(a="block", b="upper", within=0.011, stiffness=400),
    }
    sim = scene_of(nodes, dt=2e-3).build(worlds=2)
    sim.set("nodes.seam.stiffness", [400, 1600])
    heights = [(sim.step(), middles(sim)[:, 2])[1] for _ in range(100)]
    assert np.min(heights, axis=0) + 0.11 == pytest.approx([-2 * G / 400, -2 * G / 1600], rel=0.02)
    sim = scene_of(nodes, dt=2e-3, gravity=(0, 0, G)).build()
    sim.step(15)
    assert middles(sim)[0, 2] + 0.11 == pytest.approx(G * 0.03**2 / 2, rel=0.01)


def test_stitched_bodies_share_their_momentum():
    nodes = {
        "tug": block(velocity=(1, 0, 0), position=(0.105, 0, 0), young=1e5, damping=0.02),
        "block": block(density=3000, young=1e5, damping=0.02),
        "seam": mw.Stitch(a="block", b="tug", within=0.006),
    }
    sim = Referee(scene_of(nodes, **NO_GRAVITY)).step(50)
    assert 3 * middles(sim)[0, 0] + middles(sim, "tug")[0, 0] == pytest.approx(0.105 + 0.5, rel=1e-3)
    assert middles(sim, "tug")[0, 0] - middles(sim)[0, 0] == pytest.approx(0.103, abs=0.004)


def test_a_cloth_hangs_from_another_with_a_different_mesh():
    cloth = {"thickness": 1e-3, "density": 300, "damping": 0.01}
    nodes = {
        "held": mw.Shell(
            shape=sheet(0.2, 0.2, 5, 5), pins=[{"box": [(-1, -1, -1), (-0.099, 1, 1)]}], **cloth
        ),
        "free": mw.Shell(shape=sheet(0.2, 0.2, 6, 7), position=(0.2015, 0, 0), **cloth),
        "seam": mw.Stitch(a="free", b="held"),
    }
    referee = Referee(scene_of(nodes))
    start = first(referee.sim, "free", "mesh.positions")
    sim = referee.step(30)
    held, free = (first(sim, name, "mesh.positions") for name in ("held", "free"))
    assert free[:, 2].min() < -0.35
    seam = free[start[:, 0] < 0.11].mean(axis=0) - held[-6:].mean(axis=0)
    assert np.linalg.norm(seam) < 3e-3


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"b": "block"}, "nodes.seam.b: it would stitch 'block' to itself"),
        ({"b": "cage"}, "nodes.seam.b: the vertices of 'cage' do not move one by one"),
        ({"b": "stone"}, "A pin's `mount` holds one to anything else"),
        ({"b": "far", "within": 0.5}, "nodes.seam.within: no vertex of 'block' starts within 0.5 m of 'far'"),
    ],
)
def test_a_stitch_that_joins_nothing_is_refused(settings, words):
    cage, far = mw.AffineBody(shape=box(0.1), position=(1, 0, 0)), block(position=(2, 0, 0))
    nodes = {"block": block(), "cage": cage, "far": far, "seam": mw.Stitch(a="block", **settings)}
    nodes["stone"] = mw.RigidInertial(shape=box(0.1), position=(3, 0, 0))
    assert words in str(refusal_of(nodes))


def test_a_plain_pin_has_no_command():
    with pytest.raises(mw.SceneError, match="built with `enabled`"):
        scene_of({"block": block(pins=[{"box": TOP}])}).build().command("block", "pins[0].enabled", False)


@pytest.mark.parametrize("pin", [{"enabled": 2}, {"enabled": "no"}, {"stiffness": 0}])
def test_a_bad_pin_is_refused(pin):
    with pytest.raises(mw.SceneError, match=rf"pins\[0\].{next(iter(pin))}"):
        block(pins=[{"box": TOP, **pin}])
