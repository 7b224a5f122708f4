"""A URDF's joints with several axes, and mimics whose limits do not suit their leaders."""

import numpy as np
import pinocchio as pin
import pytest
from scenes import ANGLES, FRAMES, RATES, G, axes_of, first, scene_of
from scipy.spatial.transform import Rotation

import mime_warp as mw

INERTIAL = """<inertial><origin xyz="{}"/><mass value="2"/>
<inertia ixx="0.01" iyy="0.02" izz="0.025" ixy="0" ixz="0" iyz="0"/></inertial>"""
CUBE = '<collision><geometry><box size="0.1 0.1 0.1"/></geometry></collision>'
INSTANT = 1e-8


def robot(folder, *joints, center="0 0 0", shape=""):
    """Each joint is its name, type, parent and inner elements. It moves a link of its own name."""
    text = f'<robot name="robot"><link name="base">{shape}</link>'
    for name, kind, parent, inner in joints:
        text += f'<link name="{name}">{INERTIAL.format(center)}{shape}</link>'
        ends = f'<parent link="{parent}"/><child link="{name}"/>'
        text += f'<joint name="{name}" type="{kind}">{ends}{inner}</joint>'
    (folder / "robot.urdf").write_text(text + "</robot>")
    return folder / "robot.urdf"


def limit(lower, upper):
    return f'<limit lower="{lower}" upper="{upper}" effort="100" velocity="100"/>'


def test_planar_spherical_and_floating_joints_move_as_in_pinocchio(tmp_path):
    origin = '<origin xyz="0.1 0.2 0.3" rpy="0.3 -0.2 0.5"/><axis xyz="0 0 1"/>'
    chain = ("cart", "planar", "base"), ("hip", "spherical", "cart"), ("fly", "floating", "hip")
    urdf = robot(tmp_path, *((*each, origin) for each in chain), center="0.2 -0.1 0.1")
    q, v, efforts = np.random.default_rng(3).uniform(-1, 1, (3, 12))
    names = [f"cart.{k}" for k in ("x", "y", "rz")] + [f"hip.r{k}" for k in "xyz"]
    names += [f"fly.{k}" for k in ("x", "y", "z", "rx", "ry", "rz")]
    nodes = {
        "robot": mw.Arm(urdf=urdf, joint_positions=q, joint_velocities=v),
        "push": mw.Drive(joint=["robot.cart", "robot.hip", "robot.fly"], mode="effort", target=efforts),
    }
    sim = scene_of(nodes, dt=INSTANT).build()
    assert sim.names("robot").joints == names
    poses = first(sim, "robot", FRAMES)[1:]
    sim.step()

    model, last = pin.Model(), 0
    place = pin.SE3(pin.rpy.rpyToMatrix(0.3, -0.2, 0.5), np.array([0.1, 0.2, 0.3]))
    inertia = pin.Inertia(2.0, np.array([0.2, -0.1, 0.1]), np.diag([0.01, 0.02, 0.025]))
    for kinds in (("PX", "PY", "RZ"), ("Spherical",), ("Translation", "Spherical")):
        for index, kind in enumerate(kinds):
            joint = getattr(pin, f"JointModel{kind}")()
            last = model.addJoint(last, joint, pin.SE3.Identity() if index else place, f"{kind}{last}")
        model.appendBodyToJoint(last, inertia, pin.SE3.Identity())
    hip, fly = Rotation.from_rotvec([q[3:6], q[9:]])
    to_ours = np.eye(12)  # a spherical joint's velocity is in the child's axes there
    to_ours[3:6, 3:6], to_ours[9:, 9:] = hip.as_matrix(), fly.as_matrix()
    peer_q, data = np.concatenate([q[:3], hip.as_quat(), q[6:9], fly.as_quat()]), model.createData()
    theirs = to_ours @ pin.aba(model, data, peer_q, to_ours.T @ v, to_ours.T @ efforts)
    assert (first(sim, "robot", RATES) - v) / INSTANT == pytest.approx(theirs, rel=1e-5, abs=1e-4)
    pin.forwardKinematics(model, data, peer_q)
    for pose, joint in zip(poses, (3, 4, 6), strict=True):
        assert np.column_stack([axes_of(pose), pose[:3]]) == pytest.approx(data.oMi[joint].homogeneous[:3])


@pytest.mark.parametrize("normal", [(1, 0, 0), (0, 1, 0), (0, 0, -1), (0.6, 0, 0.8)])
def test_a_planar_joint_slides_in_the_plane_across_its_axis(tmp_path, normal):
    urdf = robot(tmp_path, ("puck", "planar", "base", '<axis xyz="{} {} {}"/>'.format(*normal)))
    sim = scene_of({"robot": mw.Arm(urdf=urdf, joint_velocities=[0, 0, 1])}).build()
    sim.run(1.0)
    pose, along = first(sim, "robot", FRAMES)[1], np.array([0, 0, -G]) + G * normal[2] * np.array(normal)
    assert pose[:3] == pytest.approx(along / 2)
    assert axes_of(pose) == pytest.approx(Rotation.from_rotvec(normal).as_matrix())


def test_a_planar_joint_takes_a_damping_for_each_axis(tmp_path):
    urdf = robot(tmp_path, ("puck", "planar", "base", '<axis xyz="0 0 1"/><dynamics damping="2 0 0.05"/>'))
    sim = scene_of({"robot": mw.Arm(urdf=urdf, joint_velocities=1)}, dt=1e-3).build()
    sim.run(0.5)
    assert first(sim, "robot", RATES) == pytest.approx(np.exp([-0.5, 0, -1]), rel=2e-3)


def test_a_floating_link_lands_on_its_parent_and_a_drive_on_the_arm_leaves_it_free(tmp_path):
    joints = ("body", "floating", "base", '<origin xyz="0 0 0.3"/>'), ("neck", "spherical", "body", "")
    urdf = robot(tmp_path, *joints, shape=CUBE)
    sim = scene_of({"robot": mw.Arm(urdf=urdf), "hold": mw.Drive(joint="robot")}).build()
    sim.run(0.6)
    assert sim.names("hold").joints == ["robot.neck.rx", "robot.neck.ry", "robot.neck.rz"]
    assert first(sim, "robot", FRAMES)[1, :3] == pytest.approx([0, 0, 0.1], abs=2e-3)


def test_a_kinematic_spherical_joint_is_at_its_target_after_one_step(tmp_path):
    arm = mw.Arm(urdf=robot(tmp_path, ("hip", "spherical", "base", "")), rung="kinematic")
    sim = scene_of({"robot": arm, "pose": mw.Drive(joint="robot")}).build()
    for target in ([2, 0, 1], [-1, 2.5, 0.5], [0, 0.3, -3]):
        sim.command("pose", "target", target)
        sim.step()
        assert first(sim, "robot", ANGLES) == pytest.approx(target, abs=1e-9)


@pytest.mark.parametrize(
    ("followers", "reached", "passed_over"),
    [
        ([(0, 0.8, -1, 0)], 0.5, [0]),
        ([(-0.005, 0.8, -1, 0)], 0.5, [0]),
        ([(0.1, 0.8, 2, 1)], 0.5, [0]),
        ([(0.2, 0.2, 1, 0)], 0.5, [0]),
        ([(-0.3, 0.8, -1, 0)], 0.3, []),
        ([(0, 0.4, 1, 0), (0.4, 0.8, 1, 0)], 0.4, [1]),
    ],
)
def test_a_mimics_limits_hold_unless_they_lock_its_leader(tmp_path, followers, reached, passed_over):
    joints = [("lead", "revolute", "base", limit(0, 0.8))]
    for k, (lower, upper, multiplier, offset) in enumerate(followers):
        mimic = f'<mimic joint="lead" multiplier="{multiplier}" offset="{offset}"/>'
        joints.append((f"follow{k}", "revolute", "base", limit(lower, upper) + mimic))
    nodes = {"hand": mw.Arm(urdf=robot(tmp_path, *joints)), "close": mw.Drive(joint="hand.lead", target=0.5)}
    sim = scene_of(nodes, dt=0.002).build()
    sim.run(0.5)
    assert first(sim, "hand", ANGLES)[0] == pytest.approx(reached, abs=1e-3)
    noted = [note.partition(":")[0] for note in sim.report()["notes"] if "would lock 'hand.lead'" in note]
    assert noted == [f"'hand.follow{k}'" for k in passed_over]
