"""What rides on frames: segments, rotors, parts, dipoles and pins."""

import ast
from pathlib import Path

import numpy as np
import pinocchio as pin
import pytest
import warp as wp
from scenes import (
    ANGLES,
    FRAMES,
    NO_GRAVITY,
    PANDA,
    RATES,
    UR5,
    G,
    axes_of,
    ball,
    box,
    first,
    history,
    pendulum_urdf,
    refusal_of,
    scene_of,
)  # fmt: skip

import mime_warp as mw
from mime_warp import extend
from mime_warp.extensions import labx

EFFORT = "drive.effort"


@wp.kernel
def spin(
    poses: wp.array[extend.pose7],
    times: wp.array[wp.float64],
    dt: wp.float64,
    speeds: wp.array[wp.float64],
    moments: wp.array[wp.vec3d],
    momenta: wp.array[wp.vec3d],
    inertias: wp.array[wp.types.vector(18, wp.float64)],
):
    row = wp.tid()
    axes = wp.quat_to_matrix(extend.orientation_of(poses[row]))
    momenta[row] = axes * wp.vec3d(wp.float64(0), wp.float64(0), moments[row][2] * speeds[row])
    half = (moments[row][0] - moments[row][1]) / wp.float64(2)
    for end in range(2):
        angle = speeds[row] * (times[row] + wp.float64(end) * dt)
        x = axes * wp.vec3d(wp.cos(angle), wp.sin(angle), wp.float64(0))
        y = axes * wp.vec3d(-wp.sin(angle), wp.cos(angle), wp.float64(0))
        inertia = half * (wp.outer(x, x) - wp.outer(y, y))
        for k in range(9):
            inertias[row][9 * end + k] = inertia[k // 3, k % 3]


class Spinning(extend.System):
    def deliver(self):
        group = self.group
        given = (
            group.read(FRAMES),
            group.times(),
            group.dt,
            group.values("speed"),
            group.values("moments", (3,)),
        )
        outboxes = group.outbox("apparatus.link_momentum"), group.outbox("apparatus.link_inertia")
        group.launch(spin, group.rows, *given, *outboxes)


class Spinner(extend.Kind):
    """A rotor about its mount's z, whose mean inertia the mount has already."""

    kind = "tests.spinner"
    system = Spinning

    mount: extend.FrameReference
    speed: extend.Number
    moments: extend.Vectors

    def ports(self):
        delivered = [
            extend.Link(f"apparatus.link_{name}", self.mount, "mount") for name in ("momentum", "inertia")
        ]
        return extend.Ports(reads=[extend.Link(FRAMES, self.mount, "mount")], delivers=delivered)


@wp.kernel
def pull_back(angles: wp.array[wp.float64], efforts: wp.array[wp.float64]):
    efforts[wp.tid()] = wp.float64(-100) * angles[wp.tid()]


class Controlling(extend.System):
    def deliver(self):
        angles = self.group.read(ANGLES)
        self.group.launch(pull_back, len(angles), angles, self.group.outbox("drive.applied_effort"))


class Controller(extend.Kind):
    kind = "tests.controller"
    system = Controlling

    joint: extend.JointReference
    lengths: bool = False

    def ports(self):
        return extend.Ports(
            reads=[extend.Link(ANGLES, self.joint, "joint", lengths=self.lengths)],
            delivers=[extend.Link("drive.applied_effort", self.joint, "joint")],
        )


@pytest.mark.parametrize("form", ["dynamic", "kinematic", "delivered"])
def test_a_rotor_on_a_turning_mount_gives_its_gyroscopic_torque(form, record_property):
    inertia, speed, turning = 0.003, 500.0, 2.0
    nodes = {
        "table": mw.Motor(axis=(1, 0, 0), rung="kinematic", speed=turning),
        "bearing": mw.Motor(mount="table.rotor", axis=(0, 1, 0), inertia=0.01),
        "hold": mw.Drive(joint="bearing"),
    }
    if form == "delivered":
        nodes["rotor"] = Spinner(mount="bearing.rotor", speed=speed, moments=(0, 0, inertia))
    else:
        nodes["rotor"] = mw.Motor(mount="bearing.rotor", rung=form, inertia=inertia, speed=speed)
    sim = scene_of(nodes).build()
    sim.run(1.0)
    record_property("relative", first(sim, "hold", EFFORT)[0] / (-inertia * speed * turning) - 1)
    assert first(sim, "hold", EFFORT) == pytest.approx(-inertia * speed * turning, rel=0.01)


def gimballed(rotor, moments, dt):
    """The angles of a free gimbal after 0.5 s. Its inner ring has `moments` about x, y and z."""
    inner = {"inertia": moments[1], "transverse_inertia": (moments[0], moments[2])}
    nodes = {
        "outer": mw.Motor(axis=(1, 0, 0), inertia=0.02, speed=2.0),
        "inner": mw.Motor(mount="outer.rotor", axis=(0, 1, 0), speed=-1.0, **inner),
    }
    sim = scene_of(nodes | {"rotor": rotor}, dt=dt).build()
    sim.run(0.5)
    return np.concatenate([first(sim, name, ANGLES) for name in nodes])


def test_a_delivered_unequal_rotor_converges_to_a_jointed_one(record_property):
    ring, moments = np.full(3, 0.005), np.array([0.002, 0.008, 0.009])
    jointed = mw.Motor(
        mount="inner.rotor", rung="kinematic", speed=20, inertia=moments[2], transverse_inertia=moments[:2]
    )
    mean = ring + np.array([0.005, 0.005, moments[2]])
    errors = [
        np.abs(
            gimballed(Spinner(mount="inner.rotor", speed=20, moments=moments), mean, dt)
            - gimballed(jointed, ring, dt)
        ).max()
        for dt in (4e-3, 1e-3, 2.5e-4)
    ]
    equal = gimballed(Spinner(mount="inner.rotor", speed=20, moments=(0, 0, moments[2])), mean, 2.5e-4)
    record_property("rad", errors)
    assert errors[0] > 3 * errors[1] > 9 * errors[2]
    assert errors[2] < 0.02 * np.abs(equal - gimballed(jointed, ring, 2.5e-4)).max()


def test_delivered_momentum_does_no_work():
    nodes = {
        "body": mw.RigidInertial(mass=1, inertia=(0.01, 0.01, 0.01), angular_velocity=(1, 0.5, 0.2)),
        "lock": mw.Motor(mount="body", axis=(1, 0, 0), inertia=0.01, transverse_inertia=(0.01, 0.01)),
        "rotor": Spinner(mount="lock.base", speed=1000, moments=(0, 0, 0.01)),
    }
    sim = scene_of(nodes, **NO_GRAVITY).build()
    twists, spins = history(sim, 300, ("body", "body.twist"), ("lock", "apparatus.frame_angular_velocities"))
    assert np.ptp(twists[:, 3]) > 1
    squares = (spins**2).sum(axis=(1, 2))
    assert squares == pytest.approx(2 * 1.29, rel=3e-3) and np.ptp(squares[1:]) < 1e-4


def test_a_magnets_pull_appears_reversed_in_the_efforts_of_the_arm(shared, record_property):
    angles = np.array([0.3, -1.0, 1.2, -1.5, -1.2, 0.4])
    model = pin.buildModelFromUrdf(str(shared / UR5))
    data, tool = model.createData(), model.getFrameId("tool0")
    pin.framesForwardKinematics(model, data, angles)
    tip = data.oMf[tool].translation.copy()

    def efforts(moment, **carrier):
        nodes = {
            "ur5": mw.Arm(urdf=shared / UR5, collide=False, joint_positions=angles),
            "hold": mw.Drive(joint="ur5"),
            **carrier,
            "dipole": mw.PointDipole(
                mount="motor.rotor" if carrier else "ur5.tool0", moment=(10, 0, moment), position=(0, 0, 0.02)
            ),
            "body": mw.RigidInertial(mass=1, inertia=(1, 1, 1), position=np.add(tip, (0.03, 0.02, -0.08))),
            "stand": mw.Joint(type="fixed", a="body"),
            "magnet": mw.PermanentMagnet(
                on="body", field="dipole", moment=(3, 1, 2) if moment else (0, 0, 0)
            ),
        }
        sim = scene_of(nodes).build()
        sim.run(0.5)
        return first(sim, "hold", EFFORT), first(sim, "body", "body.applied_wrench")

    jacobian = pin.computeFrameJacobian(model, data, angles, tool, pin.LOCAL_WORLD_ALIGNED)
    for carrier in ({}, {"motor": mw.Motor(mount="ur5.tool0", rung="kinematic")}):
        (loaded, pull), (unloaded, _) = efforts(100, **carrier), efforts(0, **carrier)
        on_arm = -np.concatenate([pull[:3], pull[3:] + np.cross((0.03, 0.02, -0.08), pull[:3])])
        assert np.linalg.norm(pull[:3]) > 1
        record_property("N m", np.abs(loaded - unloaded + jacobian.T @ on_arm).max())
        assert loaded - unloaded == pytest.approx(-jacobian.T @ on_arm, abs=2e-3)


def test_parts_add_their_mass_to_a_rotor():
    nodes = {
        "motor": mw.Motor(axis=(0, 1, 0), inertia=0.01, damping=0.0),
        "weight": mw.Part(mount="motor.rotor", shape=ball(0.1), mass=2, position=(0.5, 0, 0)),
        "cover": mw.Part(mount="motor.rotor", shape={"type": "tube", "radius": 0.1, "height": 0.1}),
    }
    sim = scene_of(nodes).build()
    sim.step()
    assert first(sim, "motor", RATES) == pytest.approx(0.01 * G / (0.01 + 0.5 + 0.008), rel=1e-6)


def test_a_motor_turns_the_body_that_it_stands_on_the_other_way():
    nodes = {
        "body": mw.RigidInertial(mass=1, inertia=(1, 1, 0.3), center_of_mass=(0.2, 0, 0)),
        "wheel": mw.Motor(mount="body", inertia=0.1, mass=0.5, position=(0.2, 0, 0)),
        "drive": mw.Drive(joint="wheel", mode="velocity", target=8),
    }
    sim = scene_of(nodes, **NO_GRAVITY).build()
    sim.step(20)
    assert first(sim, "body", "body.twist") == pytest.approx([0, 0, 0, 0, 0, -2], abs=1e-6)


def test_segments_stack_on_any_frame(tmp_path):
    nodes = {
        "tip": mw.LabxGantry(mount={"node": "a.b", "frame": "bob"}, travel=(0, 0, 2), displacement=0.3),
        "a.b": mw.Arm(
            urdf=pendulum_urdf(tmp_path), mount="x.carriage", rung="kinematic", joint_positions=[np.pi / 2]
        ),
        "x": mw.LabxGantry(position=(0, 0, 1), orientation=(1, 0, 0, 1), displacement=0.1),
        "dipole": mw.PointDipole(mount="tip.carriage", moment=(0, 0, 1)),
        "other": mw.PointDipole(mount="a.b.bob", moment=(0, 0, 1)),
    }
    sim = scene_of(nodes).build()
    assert first(sim, "tip", FRAMES)[1, :3] == pytest.approx([0, 0.4, 1])
    sim.command("x", "displacement", 0.5)
    sim.step()
    assert first(sim, "tip", FRAMES)[1, :3] == pytest.approx([0, 0.8, 1])
    assert sim.field("dipole", "field.magnetic.flux_density", (0, 1.8, 1))[0, 0] == pytest.approx(
        [0, 2e-7, 0], abs=1e-15
    )


def test_a_pendulum_on_an_accelerating_gantry_leans_back(tmp_path):
    times = np.linspace(0, 4, 4001)
    nodes = {
        "gantry": mw.LabxGantry(displacement={"times": times, "values": 1.5 * times**2}),
        "arm": mw.Arm(
            urdf=pendulum_urdf(tmp_path, '<dynamics damping="4"/>', "continuous"), mount="gantry.carriage"
        ),
    }
    sim = scene_of(nodes).build()
    sim.run(3.9)
    assert first(sim, "arm", ANGLES) == pytest.approx(np.pi / 2 + np.arctan(3 / G), abs=1e-4)


def test_the_gantry_uses_the_public_api_alone():
    nodes = list(ast.walk(ast.parse(Path(labx.__file__).read_text())))
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [line for line in imports if "mime_warp" in line] == ["from mime_warp import extend"]
    assert not [node.attr for node in nodes if isinstance(node, ast.Attribute) and node.attr.startswith("_")]


def test_pins_follow_their_mounts_and_load_them():
    grips = [{"box": [(-1, -1, 0.1), (1, 1, 1)], "mount": "motor.rotor"}]
    nodes = {
        "lift": mw.RigidInertial(mass=1, inertia=(1, 1, 1)),
        "rail": mw.Joint(type="slider", a="lift"),
        "hold": mw.Drive(joint="rail"),
        "motor": mw.Motor(mount="lift", rung="kinematic", speed=3),
        "hub": mw.Part(mount="motor.rotor", shape=box(0.06), position=(0, 0, 0.1)),
        "jelly": mw.SoftBody(shape=box(0.05, 0.05, 0.2, cells=(2, 2, 4)), young=1e6, pins=grips),
    }
    sim = scene_of(nodes).build()
    start = first(sim, "jelly", "mesh.positions")
    sim.run(1.0)
    rotor, top = first(sim, "motor", FRAMES)[1], start[:, 2] > 0.09
    now = first(sim, "jelly", "mesh.positions")
    assert now[top] == pytest.approx(start[top] @ axes_of(rotor).T + rotor[:3], abs=1e-12)
    assert now == pytest.approx(start @ axes_of(rotor).T, abs=1e-3)
    assert first(sim, "hold", EFFORT) == pytest.approx(1.5 * G, rel=0.01)


def test_a_soft_body_hands_momentum_to_the_rigid_body_that_it_is_pinned_on():
    nodes = {
        "body": mw.RigidInertial(shape=box(0.1), velocity=(0, 0, 1)),
        "jelly": mw.SoftBody(
            shape=box(0.1, cells=(2, 2, 2)),
            position=(0, 0, 0.1),
            pins=[{"box": [(-1, -1, 0), (1, 1, 0.05)], "mount": "body"}],
        ),
    }
    sim = scene_of(nodes, dt=0.002, **NO_GRAVITY).build()
    sim.run(0.5)
    jelly = sim._engine.plan.models["jelly"].masses @ first(sim, "jelly", "mesh.velocities")[:, 2]
    assert jelly == pytest.approx(0.5, rel=0.2)  # it still wobbles
    assert first(sim, "body", "body.twist")[2] + jelly == pytest.approx(1, rel=0.01)


def test_a_controller_of_ones_own_takes_revolute_joints_only(shared, tmp_path):
    panda = {"panda": mw.Arm(urdf=shared / PANDA, collide=False)}
    for joint in ("panda", "panda.panda_finger_joint1"):
        refusal = refusal_of(panda | {"control": Controller(joint=joint)})
        assert (refusal.code, refusal.node) == ("port.units", "control")
        assert "'panda.panda_finger_joint1' is prismatic" in refusal.message
    assert scene_of(panda | {"control": Controller(joint="panda.panda_joint1")}).check() == []
    assert scene_of(panda | {"control": Controller(joint="panda", lengths=True)}).check() == []
    arm = mw.Arm(urdf=pendulum_urdf(tmp_path, '<dynamics damping="10"/>', "continuous"))
    sim = scene_of({"arm": arm, "control": Controller(joint="arm.pivot")}).build()
    sim.run(3.0)
    [angle] = first(sim, "arm", ANGLES)
    assert 100 * angle == pytest.approx(G * np.cos(angle))


@pytest.mark.parametrize(
    ("node", "code", "words"),
    [
        (mw.Wrench(on="still.rotor"), "target.not-accepted", "kinematic segment takes no loads"),
        (Spinner(mount="still.rotor", speed=1, moments=(1, 1, 1)), "target.not-accepted", "takes no loads"),
        (mw.Drive(joint="still", mode="effort"), "target.not-accepted", "is kinematic"),
        (mw.Drive(joint="gantry"), "target.exclusive", "driven by 'gantry'"),
        (mw.Drive(joint="motor.shaft"), "target.exclusive", "driven by 'drive'"),
        (mw.Drive(joint="still", target=[1, 2]), "setting.invalid", "2 numbers for 1 joints"),
        (mw.Drive(joint="still.shat"), "node.unknown", "no joint 'shat'"),
        (mw.Wrench(on="motor"), "setting.invalid", "has 2 frames"),
        (mw.Motor(mount="wrong.rotor", inertia=1), "graph.cycle", "mounted on"),
        (mw.Motor(), "setting.invalid", "Nothing with inertia"),
        (mw.Part(mount="drive", shape=ball(1)), "read.not-published", "no rigid body"),
    ],
)
def test_what_cannot_be_mounted_or_driven_is_refused_once(node, code, words):
    nodes = {"still": mw.Motor(rung="kinematic"), "motor": mw.Motor(inertia=1), "gantry": mw.LabxGantry()}
    refusal = refusal_of(nodes | {"drive": mw.Drive(joint="motor"), "wrong": node})
    assert (refusal.code, refusal.node) == (code, "wrong")
    assert words in refusal.message


def test_a_magnet_that_a_drive_spins_too_fast_for_the_step_halves_it():
    def substeps(speed):
        nodes = {
            "motor": mw.Motor(inertia=1),
            "spin": mw.RigSimActuator(joint="motor", mode="velocity", target=360 * speed),
            "dipole": mw.PointDipole(mount="motor.rotor", moment=(1, 0, 0)),
        }
        sim = scene_of(nodes).build()
        sim.step(10)
        before = sim.report()["substeps"]
        sim.step(10)
        return sim.report()["substeps"] - before

    assert [substeps(turns) for turns in (4, 6, 30)] == [0, 10, 70]  # a turn takes twenty or more


def test_a_load_can_be_written_through_the_live_array():
    sim = scene_of({"motor": mw.Motor(inertia=2)}).build(worlds=2)
    sim.array("motor", "drive.applied_effort").assign(np.array([[[1.0]], [[4.0]]]))
    sim.step(10)
    assert sim.read("motor", RATES).ravel() == pytest.approx([0.05, 0.2])
    assert sim.read("motor", "apparatus.link_inertia").shape == (2, 1, 2, 2, 3, 3)
