"""Arms against expected.json and pinocchio."""

import json

import numpy as np
import pinocchio as pin
import pytest
from scenes import (
    ANGLES,
    FRAMES,
    NO_GRAVITY,
    PANDA,
    RATES,
    UR5,
    G,
    axes_of,
    bare,
    first,
    history,
    pendulum_urdf,
    scene_of,
)

import mime_warp as mw

NAMES = "anymal_c ar4 baxter cartpole double_pendulum_continuous kinova kuka_iiwa nao r2d2 solo12"
ROBOTS = [PANDA, UR5, *(f"files/urdf/{name}.urdf" for name in [*NAMES.split(), "wheel_leading_blank_line"])]
MASSLESS, NO_ROBOT = "files/urdf/flexible_no_inertials.urdf", "files/urdf/ur3_no_links.urdf"
INSTANT = 1e-9  # s: a step so short that it gives the acceleration


@pytest.fixture(scope="module")
def expected(shared):
    robots = json.loads((shared / "files/expected.json").read_text())["urdf"]
    robots = {f"files/{name}": facts for name, facts in robots.items()}
    assert set(robots) == {*ROBOTS, MASSLESS, NO_ROBOT}
    return robots


def build(urdf, dt=INSTANT, worlds=1, **settings):
    return scene_of({"robot": mw.Arm(urdf=urdf, collide=False, **settings)}, dt=dt).build(worlds=worlds)


def peer_state(model, names, positions, velocities):
    """Also returns the place of each of our joints among pinocchio's velocities."""
    places = [model.joints[model.getJointId(name)].idx_v for name in names]
    q, v = np.zeros((2, model.nv))
    q[places], v[places] = positions, velocities
    return pin.integrate(model, pin.neutral(model), q), v, places


@pytest.mark.parametrize("file", [*ROBOTS, MASSLESS])
def test_joints_and_link_poses_are_the_expected_ones(shared, expected, tmp_path, file):
    probe = expected[file]["probe"]
    sim = build(bare(shared / file, tmp_path), rung="kinematic", joint_positions=probe["q"])
    frames, joints = sim.names("robot")
    assert sorted(joints) == sorted(expected[file]["joint_names"])
    assert sorted(frames) == sorted(probe["link_pose_3x4"])
    poses = first(sim, "robot", FRAMES)
    ours = np.concatenate([axes_of(poses), poses[:, :3, None]], axis=2)
    assert ours == pytest.approx(np.array([probe["link_pose_3x4"][name] for name in frames]), abs=1e-8)


@pytest.mark.parametrize("file", ROBOTS)
def test_a_drive_that_holds_still_gives_the_expected_gravity_torque(shared, expected, tmp_path, file):
    probe = expected[file]["probe"]
    arm = mw.Arm(urdf=bare(shared / file, tmp_path), collide=False, joint_positions=probe["q"])
    sim = scene_of({"robot": arm, "hold": mw.Drive(joint="robot")}).build()
    sim.step(50)
    joints = sim.names("robot").joints
    assert sim.names("hold").joints == [f"robot.{name}" for name in joints]
    assert first(sim, "robot", ANGLES) == pytest.approx([probe["q"][name] for name in joints], abs=1e-3)
    torques = dict(zip(expected[file]["joint_names"], probe["gravity_torque"], strict=True))
    scale = np.abs(probe["gravity_torque"]).max() + 1e-6
    assert first(sim, "hold", "drive.effort") == pytest.approx([torques[j] for j in joints], abs=1e-3 * scale)


@pytest.mark.parametrize("file", ROBOTS)
def test_forward_dynamics_equal_pinocchios(shared, tmp_path, file, record_property):
    urdf, worlds = bare(shared / file, tmp_path), 8
    sim, model = build(urdf, worlds=worlds), pin.buildModelFromUrdf(str(urdf))
    names = sim.names("robot").joints
    positions, velocities = np.random.default_rng(4).uniform(-1.5, 1.5, (2, worlds, len(names)))
    sim.write({f"robot/{ANGLES}": positions, f"robot/{RATES}": velocities})
    sim.step()
    errors = []
    for q, v, after in zip(positions, velocities, sim.read("robot", RATES)[:, 0], strict=True):
        *state, places = peer_state(model, names, q, v)
        theirs = pin.aba(model, model.createData(), *state, np.zeros(model.nv))[places]
        errors.append(np.linalg.norm((after - v) / INSTANT - theirs) / max(np.linalg.norm(theirs), 1.0))
    record_property("relative error", max(errors))
    assert max(errors) < 1e-6


def test_a_floating_robot_with_armature_and_loads_equals_pinocchios(shared, tmp_path):
    urdf, rng = bare(shared / "files/urdf/solo12.urdf", tmp_path), np.random.default_rng(1)
    q, v, (velocity, spin, force, torque) = *rng.uniform(-1, 1, (2, 12)), rng.uniform(-1, 1, (4, 3))
    start = {"joint_positions": q, "joint_velocities": v, "velocity": velocity, "angular_velocity": spin}
    nodes = {
        "robot": mw.Arm(urdf=urdf, collide=False, floating=True, armature=0.002, **start),
        "push": mw.Wrench(on="robot.FL_FOOT", force=force, torque=torque),
    }
    sim = scene_of(nodes, dt=INSTANT).build()
    center = first(sim, "robot", "body.pose")[:3]
    sim.step()

    model = pin.buildModelFromUrdf(str(urdf), pin.JointModelFreeFlyer())
    data, model.armature[6:] = model.createData(), 0.002
    peer_q, peer_v, places = peer_state(model, sim.names("robot").joints, q, v)
    peer_v[:6] = *(velocity - np.cross(spin, center)), *spin
    foot = pin.computeFrameJacobian(model, data, peer_q, model.getFrameId("FL_FOOT"), pin.LOCAL_WORLD_ALIGNED)
    theirs = pin.aba(model, data, peer_q, peer_v, foot.T @ np.concatenate([force, torque]))
    assert (first(sim, "robot", RATES) - v) / INSTANT == pytest.approx(theirs[places], rel=1e-5, abs=1e-4)
    at_center = theirs[:3] + np.cross(theirs[3:6], center) + np.cross(spin, velocity)
    ours = (first(sim, "robot", "body.twist") - (*velocity, *spin)) / INSTANT
    assert ours == pytest.approx([*at_center, *theirs[3:6]], rel=1e-5, abs=1e-4)


def test_a_mimic_joint_has_its_column_and_shares_its_leaders_inertia(shared):
    sim = build(shared / PANDA, joint_positions={"panda_finger_joint1": 0.02, "panda_joint4": -1.5})
    sim.write({f"robot/{RATES}": np.linspace(-1, 0, 9) * (np.arange(9) < 7)})
    q, v = first(sim, "robot", ANGLES), first(sim, "robot", RATES)
    assert q[8] == q[7] == 0.02
    sim.step()
    model = pin.buildModelFromUrdf(str(shared / PANDA))
    data, spread = model.createData(), np.eye(8)[[*range(8), 7]]
    forces = spread.T @ (-pin.nonLinearEffects(model, data, q, v) - model.damping * v)
    theirs = spread @ np.linalg.solve(spread.T @ pin.crba(model, data, q) @ spread, forces)
    assert (first(sim, "robot", RATES) - v) / INSTANT == pytest.approx(theirs, rel=1e-5, abs=1e-5)


def test_the_file_that_is_no_robot_is_refused(shared):
    [refusal] = scene_of({"robot": mw.Arm(urdf=shared / NO_ROBOT)}).check()
    assert refusal.node == "robot"
    assert "ur3_no_links.urdf" in refusal.message


def test_the_massless_robot_is_refused_as_dynamic_and_runs_as_kinematic(shared):
    [refusal] = scene_of({"robot": mw.Arm(urdf=shared / MASSLESS, collide=False)}).check()
    assert "left_gripper_joint" in refusal.message  # the other links get their mass from their shapes
    assert 'rung = "kinematic"' in refusal.fix
    sim = build(shared / MASSLESS, dt=0.01, rung="kinematic", joint_velocities={"head_swivel": 2.0})
    sim.step(400)
    angles = dict(zip(sim.names("robot").joints, first(sim, "robot", ANGLES), strict=True))
    assert angles.pop("head_swivel") == pytest.approx(8.0, rel=1e-12)
    assert not any(angles.values())


def test_a_free_ur5_keeps_its_energy(shared, tmp_path, record_property):
    urdf, dt = bare(shared / UR5, tmp_path), 0.002
    model = pin.buildModelFromUrdf(str(urdf))
    angles, rates = history(build(urdf, dt), 2500, ("robot", ANGLES), ("robot", RATES))
    data = model.createData()
    energies = [pin.computeMechanicalEnergy(model, data, *state) for state in zip(angles, rates, strict=True)]
    kinetic = max(pin.computeKineticEnergy(model, data, *state) for state in zip(angles, rates, strict=True))
    record_property("J lost or gained, of", (np.ptp(energies), kinetic))
    assert np.ptp(energies) < 2e-3 * kinetic


def test_damping_slows_a_joint_as_the_closed_form_says(tmp_path):
    arm = mw.Arm(
        urdf=pendulum_urdf(tmp_path, '<dynamics damping="0.3"/>', "continuous"), joint_velocities=[4]
    )
    sim = scene_of({"robot": arm}, dt=1e-3, **NO_GRAVITY).build()
    sim.run(1.0)
    assert first(sim, "robot", RATES) == pytest.approx([4 * np.exp(-0.3 / 0.51)], rel=1e-3)


@pytest.mark.parametrize("friction", [9.0, 10.5])
def test_joint_friction_holds_up_to_its_limit_and_then_takes_that_much(tmp_path, friction):
    sim = build(pendulum_urdf(tmp_path, f'<dynamics friction="{friction}"/>', "continuous"), dt=1e-3)
    sim.step(20)
    assert first(sim, "robot", RATES) == pytest.approx(
        [0.02 * max(G - friction, 0) / 0.51], rel=1e-4, abs=1e-9
    )


def test_every_robot_falls_within_its_limits_as_shipped(shared):
    nodes = {str(k): mw.Arm(urdf=shared / file, collide=False) for k, file in enumerate(ROBOTS)}
    sim = scene_of(nodes, dt=0.005).build()
    sim.step(400)
    assert sim.report()["unconverged_steps"] == 0
    for name, file in zip(nodes, ROBOTS, strict=True):
        model = pin.buildModelFromXML((shared / file).read_text().strip())
        for joint, angle in zip(sim.names(name).joints, first(sim, name, ANGLES), strict=True):
            peer = model.joints[model.getJointId(joint)]
            if peer.nq == 1:
                low, high = model.lowerPositionLimit[peer.idx_q], model.upperPositionLimit[peer.idx_q]
                assert low - 1e-6 <= angle <= high + 1e-6, (file, joint)


def test_a_run_after_a_reset_repeats_the_first_where_the_joints_begin_with_no_acceleration(tmp_path):
    robot = mw.Arm(urdf=pendulum_urdf(tmp_path), joint_positions=np.pi / 2, joint_velocities=3.0)
    sim, ends = scene_of({"robot": robot}, dt=0.01).build(), []
    for _ in range(2):
        sim.reset()
        sim.step(30)
        ends.append(first(sim, "robot", RATES))
    np.testing.assert_array_equal(*ends)
