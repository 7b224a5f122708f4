"""Drives and actuators, against statics and closed forms."""

import numpy as np
import pytest
from scenes import (
    ANGLES,
    NO_GRAVITY,
    PANDA,
    RATES,
    UR5,
    G,
    ball,
    box,
    first,
    history,
    pendulum_urdf,
    refusal_of,
    scene_of,
)  # fmt: skip
from scipy.integrate import solve_ivp

import mime_warp as mw

INERTIA = 0.51  # of the pendulum about its joint; gravity's torque on it is G cos(angle)
EFFORT = "drive.effort"


@pytest.fixture(params=["alone", "in the coupled solve"])
def pendulum(request, tmp_path):
    """Builds the pendulum with a drive. With a surface on it, the coupled solve has the last word."""

    def build(drive, settings=None, arm=None, **joint):
        nodes = {"arm": mw.Arm(urdf=pendulum_urdf(tmp_path, **joint), **(arm or {})), "drive": drive}
        if request.param != "alone":
            nodes["bob"] = mw.Part(mount="arm.bob", shape=ball(0.05, 6), position=(0.5, 0, 0))
        return scene_of({name: node for name, node in nodes.items() if node}, **(settings or {})).build()

    return build


def test_an_effort_limit_is_never_exceeded_and_a_weak_one_sags_as_statics_says(pendulum):
    joint = '<limit lower="-3" upper="3" effort="6" velocity="0"/><dynamics damping="3"/>'
    sim = pendulum(mw.Drive(joint="arm.pivot", target=0), joint=joint)
    angles, efforts = history(sim, 600, ("arm", ANGLES), ("drive", EFFORT))
    assert np.abs(efforts).max() == 6.0
    assert angles[-1] == pytest.approx(np.arccos(6 / G), rel=1e-3)  # it still swings by about that
    # What it reports is what the motion shows.
    means = np.diff(angles, axis=0) / 0.01
    shown = INERTIA * np.diff(means, axis=0) / 0.01 - G * np.cos(angles[1:-1]) + 3 * means[1:]
    assert shown == pytest.approx(efforts[2:], rel=0.015)  # the rest is the correction of its energy


@pytest.mark.parametrize(("mode", "target"), [("position", 2.5), ("velocity", 40), ("effort", 3)])
@pytest.mark.parametrize("gains", [{}, {"damping": 0.5}])
def test_max_speed_holds_even_where_gravity_helps(pendulum, mode, target, gains):
    sim = pendulum(mw.RigSimActuator(joint="arm", mode=mode, target=target * 57, maxSpeed=30, **gains))
    [rates] = history(sim, 100, ("arm", RATES))
    assert rates.max() == pytest.approx(np.radians(30), rel=1e-3)


def test_max_speed_gives_way_to_a_load_beyond_the_effort(pendulum):
    sim = pendulum(mw.Drive(joint="arm", mode="velocity", target=0.1, max_speed=0.1, effort=1))
    sim.step(10)
    assert first(sim, "drive", EFFORT) == [-1.0]
    assert first(sim, "arm", RATES) == pytest.approx(0.1 * (G - 1) / INERTIA, rel=0.01)


@pytest.mark.parametrize(
    "drive", [None, {"target": 9}, {"target": -9, "stiffness": 1e15}, {"mode": "effort", "target": 1e4}]
)
def test_joint_limits_hold(pendulum, drive):
    joint = '<limit lower="-0.2" upper="0.4" effort="0" velocity="0"/>'
    sim = pendulum(drive and mw.Drive(joint="arm", **drive), joint=joint)
    [angles] = history(sim, 60, ("arm", ANGLES))
    limit = -0.2 if drive and drive["target"] < 0 else 0.4
    assert np.abs(angles).max() == pytest.approx(abs(limit), rel=1e-3)
    assert angles[-1] == pytest.approx(limit, rel=1e-3)


@pytest.mark.parametrize("stiffness", [1e2, 1e5, 1e12, 1e30])
@pytest.mark.parametrize("damping", [0, 1e3])
def test_any_gain_is_stable(pendulum, stiffness, damping):
    sim = pendulum(
        mw.Drive(joint="arm", target=1, stiffness=stiffness, damping=damping), NO_GRAVITY | {"dt": 0.1}
    )
    [angles] = history(sim, 1000 if damping > stiffness else 100, ("arm", ANGLES))
    assert np.abs(angles - 1).max() <= 1.0
    assert angles[-1] == pytest.approx(1, abs=1e-3)


def test_given_gains_are_those_of_a_spring_and_a_damper(pendulum):
    sim = pendulum(mw.Drive(joint="arm", target=0.1, stiffness=20, damping=1), NO_GRAVITY | {"dt": 2e-4})
    sim.run(0.4)
    decay = 1 / (2 * INERTIA)
    rate = np.sqrt(20 / INERTIA - decay**2)
    left = np.exp(-0.4 * decay) * (np.cos(0.4 * rate) + decay / rate * np.sin(0.4 * rate))
    assert first(sim, "arm", ANGLES) == pytest.approx(0.1 * (1 - left), rel=2e-3)


def test_velocity_and_effort_modes_on_a_slider(pendulum):
    sim = pendulum(mw.RigSimActuator(joint="arm", mode="effort", target=5, effort=3), type="prismatic")
    sim.step(10)
    assert first(sim, "arm", RATES) == pytest.approx(0.1 * 3 / 2)
    sim = pendulum(mw.RigSimActuator(joint="arm", mode="velocity", target=0.2), type="prismatic")
    sim.step(10)
    assert first(sim, "arm", RATES) == pytest.approx(0.2)


@pytest.mark.parametrize("mode", ["position", "velocity", "effort"])
def test_an_actuator_with_no_target_holds_until_it_is_given_one(pendulum, mode):
    sim = pendulum(mw.RigSimActuator(joint="arm", mode=mode), arm={"joint_positions": [0.3]})
    for start in (0.3, -0.5):
        sim.step(50)
        assert first(sim, "arm", ANGLES) == pytest.approx(start, abs=1e-3)
        sim.write({f"arm/{ANGLES}": [-0.5]})
    sim.command("drive", "target", 0 if mode == "effort" else 20)
    sim.step(20)
    fall = solve_ivp(lambda _, y: (y[1], G * np.cos(y[0]) / INERTIA), (0, 0.2), (-0.5, 0), rtol=1e-8).y[0, -1]
    expected = {"position": np.radians(20), "velocity": -0.5 + np.radians(4), "effort": fall}[mode]
    assert first(sim, "arm", ANGLES) == pytest.approx(expected, abs=0.01)
    sim.reset()
    sim.step(50)
    assert first(sim, "arm", ANGLES) == pytest.approx(0.3, abs=1e-3)


def test_a_drive_takes_the_urdfs_limits_and_an_actuator_does_not(pendulum):
    joint = '<limit lower="-3" upper="3" effort="50" velocity="0.5"/>'

    def fastest(drive):
        return history(pendulum(drive, joint=joint), 30, ("arm", RATES))[0].max()

    assert fastest(mw.Drive(joint="arm", target=1)) == pytest.approx(0.5, rel=1e-3)
    assert fastest(mw.Drive(joint="arm", target=1, max_speed=np.inf)) > 5
    assert fastest(mw.RigSimActuator(joint="arm", target=57)) > 15


def test_a_kinematic_joint_is_prescribed(pendulum):
    track = {"times": [0, 1], "values": [0, 2]}
    sim = pendulum(mw.Drive(joint="arm", target=track), arm={"rung": "kinematic"})
    sim.step(51)
    assert first(sim, "arm", ANGLES) == pytest.approx(1.0, abs=1e-12)
    assert first(sim, "drive", EFFORT) == pytest.approx(-G * np.cos(0.98), rel=1e-3)
    sim = pendulum(mw.Drive(joint="arm", mode="velocity", target=-2), arm={"rung": "kinematic"})
    sim.step(200)
    assert first(sim, "arm", ANGLES) == pytest.approx(-3.0, abs=1e-12)


@pytest.mark.parametrize("file", [UR5, PANDA])
@pytest.mark.parametrize("dt", [0.001, 0.01, 0.05])
def test_default_gains_reach_a_target_and_hold_it_within_a_milliradian(shared, file, dt, record_property):
    target = [0.5, -0.6, 0.4, -1.5, 0.7, 1.2, 0.3, 0.02][: 6 if file == UR5 else 8]
    nodes = {"arm": mw.Arm(urdf=shared / file, collide=False), "drive": mw.Drive(joint="arm", target=target)}
    sim = scene_of(nodes, dt=dt).build()
    sim.run(2.0)
    error = np.abs(first(sim, "arm", ANGLES)[: len(target)] - target).max()
    record_property("rad", error)
    assert error < 1e-3
    assert sim.report()["unconverged_steps"] == 0


def test_each_world_and_joint_takes_its_own_target(shared):
    nodes = {
        "arm": mw.Arm(urdf=shared / UR5, collide=False),
        "two": mw.Drive(joint=["arm.elbow_joint", "arm.shoulder_lift_joint"], target=[0.1, -0.2]),
        "pan": mw.Drive(joint={"node": "arm", "joint": "shoulder_pan_joint"}),
    }
    sim = scene_of(nodes).build(worlds=3)
    sim.command("two", "target", [0.3, -0.4], worlds=[2])
    sim.command("pan", "target", [0.1, 0.2, 0.3])
    sim.run(1.0)
    expected = [[0.1, -0.2, 0.1], [0.2, -0.2, 0.1], [0.3, -0.4, 0.3]]
    assert sim.read("arm", ANGLES)[:, 0, :3] == pytest.approx(np.array(expected), abs=1e-3)
    assert sim.read("two", EFFORT).shape == (3, 1, 2)


def test_a_track_with_a_period_repeats():
    track = {"times": [0, 1], "values": [0, 1], "period": 0.5}
    sim = scene_of({"gantry": mw.LabxGantry(displacement=track)}).build()
    sim.step(121)
    assert first(sim, "gantry", ANGLES) == pytest.approx(0.2)


def test_an_actuator_drives_a_distance_joint():
    nodes = {
        "load": mw.RigidInertial(mass=2, inertia=(1, 1, 1)),
        "rope": mw.Joint(type="distance", a="load", anchor_b=(0, 0, 1)),
        "winch": mw.RigSimActuator(joint="rope", target=0.4, maxSpeed=0.5, effort=100),
    }
    sim = scene_of(nodes).build()
    lengths, heights = history(sim, 200, ("rope", ANGLES), ("load", "body.pose"))
    assert np.diff(lengths[:, 0]).min() == pytest.approx(-0.005, rel=1e-3)
    assert heights[-1, 2] == pytest.approx(0.6, abs=1e-3)
    assert first(sim, "winch", EFFORT) == pytest.approx(-2 * G)


@pytest.mark.parametrize("type", ["fixed", "ball", "spring"])
def test_an_actuator_skips_what_cannot_be_driven_and_a_drive_refuses_it(type):
    nodes = {"body": mw.RigidInertial(mass=1, inertia=(1, 1, 1)), "joint": mw.Joint(type=type, a="body")}
    sim = scene_of(nodes | {"motor": mw.RigSimActuator(joint="joint", target=10)}).build()
    sim.step()
    assert any(note.startswith("'motor': Skipped") for note in sim.report()["notes"])
    assert first(sim, "motor", EFFORT) == [0.0]
    assert refusal_of(nodes | {"motor": mw.Drive(joint="joint")}).code == "target.not-accepted"


@pytest.mark.parametrize(
    "wrong", [{"max_speed": 1}, {"effort": 0}, {"maxSpeed": -1}, {"stiffness": -1}, {"mode": "torque"}]
)
def test_an_actuator_keeps_to_its_schema(wrong):
    assert set(mw.RigSimActuator.model_fields) == {
        "joint",
        "mode",
        "effort",
        "maxSpeed",
        "stiffness",
        "damping",
        "target",
    }
    with pytest.raises(mw.SceneError, match=next(iter(wrong))):
        mw.RigSimActuator(joint="joint", **wrong)


def test_a_target_in_the_live_array_counts_even_if_it_is_the_first_value(pendulum):
    def set_live(target):
        array = sim.array("drive", "target")
        array.assign(np.full(array.shape, float(target)))
        sim.step(50)
        return first(sim, "arm", ANGLES)

    sim = pendulum(mw.Drive(joint="arm"))
    sim.write({f"arm/{ANGLES}": [0.5]})
    assert sim.read("drive", "target") == [[[0.5]]]
    assert set_live(0) == pytest.approx(0, abs=1e-3)
    sim = pendulum(mw.RigSimActuator(joint="arm", mode="velocity"))
    set_live(90)
    assert set_live(0) == pytest.approx(np.pi / 4, abs=1e-3)


def test_default_gains_suit_a_light_motor_under_a_heavy_load():
    grips = [{"box": [(-1, -1, -1), (1e-6, 1, 1)], "mount": "motor.rotor"}]
    nodes = {
        "motor": mw.Motor(axis=(0, 1, 0), inertia=1e-6),
        "beam": mw.SoftBody(shape=box(0.1, 0.02, 0.02, cells=(4, 1, 1)), position=(0.05, 0, 0), pins=grips),
        "hold": mw.Drive(joint="motor"),
        "tiny": mw.Motor(inertia=1e-9, damping=1e-3),
        "spin": mw.Drive(joint="tiny", mode="velocity", target=30),
    }
    sim = scene_of(nodes, dt=0.05).build()
    sim.run(1.0)
    assert abs(first(sim, "motor", ANGLES)) < 1e-3
    assert first(sim, "tiny", RATES) == pytest.approx(30, rel=1e-4)


def test_an_actuator_skips_a_fixed_joint_of_an_arm(shared):
    nodes = {
        "arm": mw.Arm(urdf=shared / UR5, collide=False),
        "motor": mw.RigSimActuator(joint="arm.ee_fixed_joint"),
    }
    assert any(note.startswith("'motor': Skipped") for note in scene_of(nodes)._description.plan().notes)
