"""Force-torque sensors, against statics and pinocchio."""

import numpy as np
import pytest
from scenes import (
    ANGLES,
    FRAMES,
    PANDA,
    RATES,
    G,
    axes_of,
    bare,
    box,
    first,
    on_floor,
    pendulum_urdf,
    scene_of,
)

import mime_warp as mw

WRENCH = "sensor.wrench"


def holding(mass, center, pose):
    """What holds a `mass` at `center`, in the axes of `pose` and about its origin."""
    force, axes = np.array([0, 0, mass * G]), axes_of(pose)
    return np.concatenate([force @ axes, np.cross(center - pose[:3], force) @ axes])


def wrist(folder):
    """The bob, with a plate of 0.3 kg welded on 0.6 m from the pivot."""
    path = pendulum_urdf(folder)
    plate = """<link name="plate"><inertial><origin xyz="0 0.1 0"/><mass value="0.3"/></inertial></link>
    <joint name="weld" type="fixed"><parent link="bob"/><child link="plate"/>
    <origin xyz="0.6 0 0" rpy="0.3 0.2 1"/></joint></robot>"""
    path.write_text(path.read_text().replace("</robot>", plate))
    return path


def test_a_wrist_reads_the_weight_and_moment_of_all_beyond_its_weld(tmp_path):
    nodes = {
        "arm": mw.Arm(urdf=wrist(tmp_path), joint_positions=[0.4], position=(1, 2, 3)),
        "hold": mw.Drive(joint="arm"),
        "tool": mw.Part(mount="arm.plate", shape=box(0.05), mass=1.5, position=(0.1, 0.02, 0.2)),
        "pull": mw.Wrench(on="arm.plate"),
        "wrist": mw.ForceTorque(frame="arm.plate"),
        "bolt": mw.ForceTorque(frame="tool"),
        "base": mw.ForceTorque(frame="arm.stand"),
    }
    sim = scene_of(nodes).build(worlds=2)
    for duration in (0, 1.0):
        sim.run(duration)
        stand, bob, plate = first(sim, "arm", FRAMES)
        tool = plate[:3] + axes_of(plate) @ (0.1, 0.02, 0.2)
        beyond = [(1.5, tool), (0.3, plate[:3] + axes_of(plate) @ (0, 0.1, 0))]
        whole = [*beyond, (2, bob[:3] + axes_of(bob) @ (0.5, 0, 0))]
        weight = sum(holding(*each, plate) for each in beyond)
        assert first(sim, "wrist", WRENCH) == pytest.approx(weight, abs=1e-5)
        assert first(sim, "bolt", WRENCH) == pytest.approx(
            holding(1.5, tool, np.r_[tool, plate[3:]]), abs=1e-5
        )
        assert first(sim, "base", WRENCH) == pytest.approx(
            sum(holding(*each, stand) for each in whole), abs=1e-4
        )
    sim.command("pull", "force", (1, 2, 3), worlds=[0])
    sim.command("pull", "torque", (0.1, 0, 0), worlds=[0])
    sim.set("nodes.tool.mass", 3.0, worlds=[1])
    sim.run(1.0)
    pulled = np.concatenate(np.array([(1, 2, 3), (0.1, 0, 0)]) @ axes_of(plate))
    wanted = np.array([weight - pulled, weight + holding(1.5, tool, plate)])
    assert sim.read("wrist", WRENCH)[:, 0] == pytest.approx(wanted, abs=2e-3)


@pytest.mark.parametrize("floating", [False, True])
def test_a_robot_under_changing_efforts_matches_pinocchio(shared, tmp_path, floating):
    pinocchio = pytest.importorskip("pinocchio")
    path = bare(shared / PANDA, tmp_path)
    model = pinocchio.buildModelFromUrdf(str(path), *[pinocchio.JointModelFreeFlyer()] * floating)
    data, rng = model.createData(), np.random.default_rng(1)
    arm = mw.Arm(
        urdf=path,
        collide=False,
        floating=floating,
        joint_positions=rng.uniform(-1, 1, 9) * ([1] * 7 + [0.02] * 2),
        joint_velocities=rng.uniform(-2, 2, 9) * ([1] * 7 + [0.02] * 2),
    )
    nodes = {
        "arm": arm,
        "motors": mw.Drive(joint="arm", mode="effort"),
        "elbow": mw.ForceTorque(frame="arm.panda_link4"),
        "imu": mw.Imu(mount="arm.panda_link7"),
    }
    sim = scene_of(nodes, dt=0.002).build()
    for _ in range(25):
        sim.command("motors", "target", efforts := rng.normal(size=9) * ([3] * 4 + [0.1] * 3 + [0.01] * 2))
        sim.step()
        angles, rates = first(sim, "arm", ANGLES), first(sim, "arm", RATES)
        if floating:
            root, center = first(sim, "arm", FRAMES)[0], first(sim, "arm", "body.pose")[:3]
            velocity, spin = first(sim, "arm", "body.twist").reshape(2, 3)
            twist = np.array([velocity + np.cross(spin, root[:3] - center), spin]) @ axes_of(root)
            angles, rates = np.r_[root[[0, 1, 2, 4, 5, 6, 3]], angles], np.r_[twist.ravel(), rates]
        accelerations = pinocchio.aba(model, data, angles, rates, np.r_[[0] * 6 * floating, efforts]).copy()
        pinocchio.rnea(model, data, angles, rates, accelerations)
        wanted = data.f[model.getJointId("panda_joint4")].vector
        assert first(sim, "elbow", WRENCH) == pytest.approx(wanted, abs=1e-3 * np.abs(wanted).max())
        wanted = data.a_gf[last := model.getJointId("panda_joint7")].linear
        wanted = wanted + np.cross(data.v[last].angular, data.v[last].linear)
        assert first(sim, "imu", "sensor.acceleration") == pytest.approx(wanted, abs=0.02)


def test_it_feels_the_contacts_beyond_it(tmp_path):
    """The arm lies on a ball at its tip, with no torque at its pivot."""
    tip = mw.Part(mount="arm.bob", shape={"type": "sphere", "radius": 0.05}, position=(0.8, 0, 0))
    arm = mw.Arm(urdf=pendulum_urdf(tmp_path), position=(0, 0, 0.0505))
    sensors = {"pivot": mw.ForceTorque(frame="arm.bob"), "toe": mw.ForceTorque(frame="tip")}
    sim = on_floor(friction=0, arm=arm, tip=tip, **sensors).build()
    sim.run(1.0)
    borne = 2 * G * 0.5 / 0.8
    assert first(sim, "pivot", WRENCH) == pytest.approx((0, 0, 2 * G - borne, 0, 0, 0), abs=0.01)
    assert first(sim, "toe", WRENCH) == pytest.approx((0, 0, -borne, 0, 0, 0), abs=0.01)


@pytest.mark.parametrize("prop", ["distance", "ball", "hinge"])
def test_a_loop_takes_its_share_of_the_load(tmp_path, prop):
    """A level arm is held up at 0.8 m by an upright rod of 1 kg, whose top is jointed to the world."""
    nodes = {"arm": mw.Arm(urdf=pendulum_urdf(tmp_path)), "pivot": mw.ForceTorque(frame="arm.bob")}
    end = {"a": "arm.bob", "anchor_a": (0.8, 0, 0)}
    if prop == "distance":
        nodes["rope"] = mw.Joint(type="distance", anchor_b=(0.8, 0, 1), **end)
    else:
        axis = {"axis": (0, 1, 0)} if prop == "hinge" else {}
        nodes |= {
            "rod": mw.RigidInertial(mass=1, inertia=(0.1, 0.1, 0.1), position=(0.8, 0, 0.5)),
            "low": mw.Joint(type=prop, b="rod", **end, **axis),
            "top": mw.Joint(type="ball", a="rod", anchor_a=(0, 0, 0.5)),
            "hook": mw.ForceTorque(frame="rod", position=(0, 0, 0.5)),
        }
    sim = scene_of(nodes).build(worlds=2)
    sim.run(0.2)
    borne = 2 * G * 0.5 / 0.8
    assert sim.read("pivot", WRENCH)[1, 0] == pytest.approx((0, 0, 2 * G - borne, 0, 0, 0), abs=1e-4)
    if prop != "distance":
        assert sim.read("hook", WRENCH)[1, 0] == pytest.approx((0, 0, G + borne, 0, 0, 0), abs=1e-4)


def test_it_reads_the_right_side_when_the_child_is_what_is_held(tmp_path):
    """The bob is welded to the world, and its parent hangs from it with a weight of 3 kg."""
    nodes = {
        "arm": mw.Arm(urdf=pendulum_urdf(tmp_path), floating=True),
        "weight": mw.Part(mount="arm.stand", shape=box(0.1), mass=3, position=(0, 0, -1)),
        "clamp": mw.Joint(type="fixed", a="arm.bob"),
        "pivot": mw.ForceTorque(frame="arm.bob"),
    }
    sim = scene_of(nodes).build()
    sim.step(3)
    assert first(sim, "pivot", WRENCH) == pytest.approx((0, 0, -3 * G, 0, 0, 0), abs=1e-9)


def test_it_feels_a_soft_body_that_is_pinned_on():
    pins = [{"box": [(-1, -1, 0.049), (1, 1, 1)], "mount": "motor.rotor"}]
    nodes = {
        "motor": mw.Motor(inertia=1e-3, mass=0.1),
        "jelly": mw.SoftBody(shape=box(0.1, cells=(2, 2, 2)), position=(0.2, 0, 0), pins=pins, damping=0.02),
        "shaft": mw.ForceTorque(frame="motor.rotor"),
    }
    sim = scene_of(nodes).build()
    sim.run(1.0)
    assert first(sim, "shaft", WRENCH) == pytest.approx((0, 0, 1.1 * G, 0, -0.2 * G, 0), abs=5e-3)


def test_it_feels_drag():
    nodes = {
        "motor": mw.Motor(inertia=1e-3, speed=2),
        "spin": mw.Drive(joint="motor", mode="velocity", target=2),
        "paddle": mw.RigidInertial(mass=1, inertia=(1, 1, 1), position=(0.5, 0, 0), velocity=(0, 1, 0)),
        "weld": mw.Joint(type="fixed", a="paddle", b="motor.rotor"),
        "oil": mw.Drag(on="paddle", resistance=np.diag([3, 3, 3, 0.1, 0.1, 0.1])),
        "cell": mw.ForceTorque(frame="paddle"),
    }
    sim = scene_of(nodes).build()
    sim.run(0.5)
    assert first(sim, "cell", WRENCH) == pytest.approx((-2, 3, G, 0, 0, 0.2), abs=2e-3)
