"""Tendons and actuators, written by hand, against closed forms."""

import numpy as np
import pytest
from scenes import ANGLES, NO_GRAVITY, G, ball, first, on_floor, scene_of

import mime_warp as mw


def weight(x, mass, z=1.0):
    return mw.RigidInertial(shape=ball(0.05), position=(x, 0, z), mass=mass)


def over_pulleys(**settings):
    path = ["light", {"position": (0, 0, 3)}, {"position": (1, 0, 3)}, "heavy"]
    return {"light": weight(0, 1), "heavy": weight(1, 3), "cord": mw.Tendon(path=path, **settings)}


def test_atwoods_machine():
    sim = on_floor(**over_pulleys(max=5.0)).build()
    sim.run(0.4)
    assert first(sim, "light", "body.twist")[2] == pytest.approx(0.4 * G / 2, rel=1e-4)
    assert first(sim, "cord", ANGLES) == pytest.approx([5.0])
    sim.run(0.26)  # the heavy one has landed, and the light one flies on
    assert first(sim, "heavy", "body.pose")[2] == pytest.approx(0.05, abs=1e-3)
    assert first(sim, "cord", ANGLES) < 4.95


def test_a_drive_winds_a_tendon_in_and_bears_the_weight():
    cord = mw.Tendon(path=[{"position": (0, 0, 2)}, "load"])
    sim = scene_of(
        {"load": weight(0, 2), "cord": cord, "winch": mw.Drive(joint="cord", target=0.6, max_speed=1)}
    ).build()
    sim.run(1.0)
    assert first(sim, "load", "body.pose")[2] == pytest.approx(1.4, abs=1e-3)
    assert first(sim, "winch", "drive.effort") == pytest.approx([-2 * G], rel=1e-4)


def test_a_pendulum_on_a_cord_keeps_its_period_and_height():
    cord = mw.Tendon(path=[{"position": (0, 0, 2)}, "load"], max=1.0)
    sim = scene_of({"load": weight(np.sin(0.1), 1, 2 - np.cos(0.1)), "cord": cord}, dt=0.005).build()
    sim.run(5 * 2 * np.pi / np.sqrt(G) * (1 + 0.1**2 / 16))
    assert first(sim, "load", "body.pose")[0] == pytest.approx(np.sin(0.1), rel=0.01)


def test_a_thruster_gives_its_exact_impulse():
    thrusters = mw.Actuators(
        transmissions=[{"name": "up", "frame": "craft", "force": (0, 0, 2), "control_range": (0, 1)}]
    )
    sim = scene_of({"craft": weight(0, 4), "thrusters": thrusters}, **NO_GRAVITY).build()
    for control in (0.5, 3.0, -1.0, 0.25):
        sim.command("thrusters", "control", control)
        sim.step(10)
    assert first(sim, "craft", "body.twist") == pytest.approx([0, 0, 1.75 * 0.1 * 2 / 4, 0, 0, 0], abs=1e-9)
    assert first(sim, "thrusters", "drive.effort") == pytest.approx([0.25])
    assert sim.names("thrusters").joints == ["up"]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (over_pulleys(min=2.0, max=2.0), "held at 2, but starts at 5"),
        ({"cord": mw.Tendon(path=[{}, {"position": (0, 0, 1)}])}, "can move"),
        ({"a": weight(0, 1), "cord": mw.Tendon(joints=["a"])}, "not one hinge or slider"),
        ({"cord": mw.Tendon(path=["lost", {}])}, "no node 'lost'"),
        ({**over_pulleys(), "twice": mw.Tendon(joints=["cord"])}, "is a tendon"),
    ],
)
def test_mistakes_are_refused(nodes, message):
    assert message in scene_of(nodes).check()[0].message
