"""Jacobians, mass matrices, bias forces and inverse kinematics, against pinocchio and closed forms."""

from pathlib import Path

import numpy as np
import pinocchio as pin
import pytest
from scenes import ANGLES, FRAMES, PANDA, RATES, UR5, G, axes_of, bare, box, pendulum_urdf, scene_of

import mime_warp as mw
from mime_warp import assets

SCARA = Path(assets.__file__).parent / "scara.urdf"
WORLDS = 3


def build(worlds=WORLDS, dt=0.01, **nodes):
    return scene_of(nodes, dt=dt).build(worlds=worlds)


def arm(urdf, **settings):
    return mw.Arm(urdf=urdf, collide=False, **settings)


def shake(sim, *nodes):
    """Put their joints in a random state."""
    rng, worlds = np.random.default_rng(1), len(sim.time)
    counts = {node: len(sim.names(node).joints) for node in nodes}
    sim.write(
        {f"{n}/{p}": rng.uniform(-1.5, 1.5, (worlds, counts[n])) for n in nodes for p in (ANGLES, RATES)}
    )


def peer(model, names, positions, velocities, frame, root=None):
    """Pinocchio's Jacobian, mass matrix and bias forces, in our freedoms. `root` is a pose and a twist."""
    places = [model.joints[model.getJointId(name)].idx_v for name in names]
    (q, v, drift), data = np.zeros((3, model.nv)), model.createData()
    q[places], v[places] = positions, velocities
    q, basis = pin.integrate(model, pin.neutral(model), q), np.eye(model.nv)[:, places]
    if root:  # its twist is of the root's origin in its own axes, and ours of its centre in the world's
        (pose, center), twist = root
        axes, ours = axes_of(pose), np.zeros((model.nv, 6))
        arm = axes.T @ (center - pose[:3])
        ours[:6] = np.block([[axes.T, pin.skew(arm) @ axes.T], [np.zeros((3, 3)), axes.T]])
        q[:7], v[:6], basis = pose[[0, 1, 2, 4, 5, 6, 3]], ours[:6] @ twist, np.hstack([ours, basis])
        drift[:3] = -np.cross(v[3:6], axes.T @ twist[:3])
    named = model.getFrameId(frame, pin.FrameType.BODY)
    jacobian = pin.computeFrameJacobian(model, data, q, named, pin.LOCAL_WORLD_ALIGNED).reshape(6, -1)
    masses = pin.crba(model, data, q)
    masses = np.triu(masses) + np.triu(masses, 1).T
    return jacobian @ basis, basis.T @ masses @ basis, basis.T @ pin.rnea(model, data, q, v, drift)


def ours(sim, frame, world):
    node = frame.partition(".")[0]
    return sim.jacobian(frame)[world], sim.mass_matrix(node)[world], sim.bias_forces(node)[world]


def state(sim, world, *nodes):
    return [np.hstack([sim.read(node, port)[world, 0] for node in nodes]) for port in (ANGLES, RATES)]


def assert_equal(found, expected):
    for first, second in zip(found, expected, strict=True):
        np.testing.assert_allclose(first, second, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("file", "frame", "floating"),
    [
        (PANDA, "panda_leftfinger", False),
        (UR5, "tool0", False),
        ("files/urdf/baxter.urdf", "left_gripper", False),
        ("files/urdf/kinova.urdf", "j2s6s200_end_effector", False),
        ("files/urdf/solo12.urdf", "HL_FOOT", True),
        ("files/urdf/anymal_c.urdf", "RF_FOOT", True),
    ],
)
def test_they_equal_pinocchios(shared, tmp_path, file, frame, floating):
    urdf = bare(shared / file, tmp_path)
    sim = build(robot=arm(urdf, floating=floating))
    model = pin.buildModelFromUrdf(str(urdf), *[pin.JointModelFreeFlyer()] * floating)
    shake(sim, "robot")
    if floating:
        poses, twists = np.hsplit(np.random.default_rng(2).normal(size=(WORLDS, 13)), [7])
        sim.write({"robot/body.pose": poses, "robot/body.twist": twists})
    frames, joints = sim.names("robot")
    assert sim.freedoms("robot")[6 * floating :] == [f"robot.{name}" for name in joints]
    for world in range(WORLDS):
        root = None
        if floating:
            base = sim.read("robot", FRAMES)[world, 0, frames.index(model.frames[2].name)]
            root = (base, poses[world, :3]), twists[world]
        expected = peer(model, joints, *state(sim, world, "robot"), frame, root)
        assert_equal(ours(sim, f"robot.{frame}", world), expected)


def test_a_mimic_a_payload_and_each_worlds_own_values():
    payload = mw.Part(mount="robot.hand", shape=box(0.1), position=(0.1, 0, 0), collide=False)
    sim, masses, armatures = build(robot=arm(SCARA), load=payload), [0.0, 1.0, 4.0], [0.3, 0.0, 0.1]
    sim.set("nodes.load.mass", masses)
    sim.set("nodes.robot.links.left_finger.mass", np.add(masses, 0.03))
    sim.set("nodes.robot.joints.grip_mirror.armature", armatures)
    shake(sim, "robot")
    joints, shared = sim.names("robot").joints, np.eye(5)[[0, 1, 2, 3, 4, 4]]
    assert sim.freedoms("load") == [f"robot.{name}" for name in joints[:5]]
    for world, (mass, armature) in enumerate(zip(masses, armatures, strict=True)):
        model = pin.buildModelFromUrdf(str(SCARA))
        finger, scale = model.inertias[model.getJointId("grip")], 1 + mass / 0.03
        finger.mass, finger.inertia = scale * finger.mass, scale * finger.inertia
        place = pin.SE3(np.eye(3), np.array([0.1, 0, 0]))
        model.appendBodyToJoint(model.getJointId("wrist"), pin.Inertia.FromBox(mass, 0.1, 0.1, 0.1), place)
        model.armature[5] = armature
        jacobian, matrix, bias = peer(model, joints, *state(sim, world, "robot"), "right_finger")
        assert_equal(
            ours(sim, "robot.right_finger", world),
            (jacobian @ shared, shared.T @ matrix @ shared, bias @ shared),
        )


def test_a_mounted_arm_has_its_carriers_freedoms_first(shared, tmp_path):
    urdf, place = bare(shared / UR5, tmp_path), (0.1, 0.2, 0.3)
    sim = build(tool=arm(pendulum_urdf(tmp_path), mount="robot.tool0", position=place), robot=arm(urdf))
    shake(sim, "robot", "tool")
    carrier, tool = (pin.buildModelFromUrdf(str(each)) for each in (urdf, tmp_path / "pendulum.urdf"))
    model = pin.appendModel(carrier, tool, carrier.getFrameId("tool0"), pin.SE3(np.eye(3), np.array(place)))
    joints = [*sim.names("robot").joints, "pivot"]
    jacobian, matrix, bias = peer(model, joints, *state(sim, 1, "robot", "tool"), "bob")
    assert_equal(ours(sim, "tool.bob", 1), (jacobian, matrix, bias))
    assert_equal(ours(sim, "robot.tool0", 1)[1:], (matrix[:6, :6], bias[:6]))


def ball_chain(reverse=False, worlds=WORLDS, dt=0.01):
    """Two bodies that hang from the origin by ball joints."""
    ends = {"a": "upper", "b": "lower"} if reverse else {"a": "lower", "b": "upper"}
    return build(
        worlds,
        dt,
        upper=mw.RigidInertial(mass=2, inertia=(0.1, 0.2, 0.25), position=(0, 0, -0.5)),
        lower=mw.RigidInertial(mass=1, inertia=(0.3, 0.1, 0.25), position=(0, 0, -1.5)),
        hip=mw.Joint(type="ball", a="upper", anchor_a=(0, 0, 0.5)),
        knee=mw.Joint(type="ball", anchor_a=(0, 0, -0.5 if reverse else 0.5), **ends),
    )


@pytest.mark.parametrize("reverse", [False, True])
def test_ball_joints(reverse):
    sim, model, down = ball_chain(reverse), pin.Model(), np.array([0, 0, -0.5])
    for parent, (mass, moments) in enumerate([(2, (0.1, 0.2, 0.25)), (1, (0.3, 0.1, 0.25))]):
        joint = model.addJoint(
            parent, pin.JointModelSpherical(), pin.SE3(np.eye(3), 2 * parent * down), str(parent)
        )
        model.appendBodyToJoint(joint, pin.Inertia(mass, down, np.diag(moments)), pin.SE3.Identity())
    frame = model.addFrame(pin.Frame("end", joint, 0, pin.SE3(np.eye(3), down), pin.FrameType.BODY))
    shake(sim, "hip", "knee")
    assert (
        sim.freedoms("upper") == sim.freedoms("knee") == [f"{j}.{k}" for j in ("hip", "knee") for k in "xyz"]
    )
    vectors, spins = state(sim, 0, "hip", "knee")
    # Pinocchio's angular velocities are in the child's axes, and ours in those of `b`.
    basis, data = np.zeros((6, 6)), model.createData()
    basis[:3, :3], basis[3:, 3:] = pin.exp3(-vectors[:3]), -np.eye(3) if reverse else pin.exp3(-vectors[3:])
    q = pin.integrate(model, pin.neutral(model), vectors * np.repeat([1, -1 if reverse else 1], 3))
    jacobian = pin.computeFrameJacobian(model, data, q, frame, pin.LOCAL_WORLD_ALIGNED) @ basis
    matrix, bias = pin.crba(model, data, q).copy(), pin.nonLinearEffects(model, data, q, basis @ spins)
    assert_equal(ours(sim, "lower", 0), (jacobian, basis.T @ matrix @ basis, bias @ basis))


def test_they_give_the_simulations_own_velocities_and_accelerations(shared, tmp_path):
    sim = build(dt=1e-8, robot=arm(bare(shared / "files/urdf/solo12.urdf", tmp_path), floating=True))
    sim.set("nodes.robot.links.base_link.center_of_mass", np.eye(3) / 20)
    shake(sim, "robot")
    sim.write({"robot/body.twist": np.arange(6.0)})

    def velocities():
        return np.hstack([sim.read("robot", port)[:, 0] for port in ("body.twist", RATES)])

    before, foot = velocities(), sim.names("robot").frames.index("FL_FOOT")
    twists = [
        sim.read("robot", p)[:, 0, foot]
        for p in ("chain.frame_velocities", "apparatus.frame_angular_velocities")
    ]
    assert_equal([(sim.jacobian("robot.FL_FOOT") @ before[..., None])[..., 0]], [np.hstack(twists)])
    expected = np.linalg.solve(sim.mass_matrix("robot"), -sim.bias_forces("robot")[..., None])[..., 0]
    sim.step()
    assert (velocities() - before) / 1e-8 == pytest.approx(expected, abs=1e-4 * np.abs(expected).max())


def test_a_pendulums_closed_forms(tmp_path):
    sim = build(1, robot=arm(pendulum_urdf(tmp_path), joint_positions=0.4, armature=0.1, rung="kinematic"))
    assert_equal(ours(sim, "robot.bob", 0), (np.eye(6)[:, 4:5], [[0.61]], [-G * np.cos(0.4)]))
    assert sim.jacobian("robot.stand").tolist() == [[[0.0]] * 6]


def pose_of_tip(model, positions):
    data, poses = model.createData(), []
    for q in positions:
        pin.framesForwardKinematics(model, data, q)
        poses.append(pin.SE3ToXYZQUAT(data.oMf[model.getFrameId("panda_hand")])[[0, 1, 2, 6, 3, 4, 5]])
    return np.array(poses)


@pytest.fixture(scope="module")
def panda(shared):
    model, sim = pin.buildModelFromUrdf(str(shared / PANDA)), build(200, robot=arm(shared / PANDA))
    assert sim.names("robot").joints == list(model.names)[1:]
    drawn = np.random.default_rng(0).uniform(
        model.lowerPositionLimit, model.upperPositionLimit, (200, model.nq)
    )
    return model, sim, drawn


@pytest.mark.parametrize("width", [7, 3])
def test_inverse_kinematics_reaches_a_pandas_poses(panda, width, record_property):
    model, sim, drawn = panda
    sim.reset()
    targets = pose_of_tip(model, drawn)
    found = sim.inverse_kinematics("robot.panda_hand", targets[:, :width])
    positions = found["joint_positions"]
    assert ((model.lowerPositionLimit <= positions) & (positions <= model.upperPositionLimit)).all()
    reached = pose_of_tip(model, positions)
    distances = np.linalg.norm(reached[:, :3] - targets[:, :3], axis=1)
    turns = np.linalg.norm(axes_of(reached) - axes_of(targets), axis=(1, 2)) * (width == 7)
    record_property("reached", share := np.mean((distances < 1e-4) & (turns < 1e-4)))
    assert share >= 0.95
    assert found["distance"] == pytest.approx(distances, abs=1e-9)
    assert np.mean(found["error"] < 1e-4) == share


def test_a_near_target_gets_a_near_solution(panda):
    model, sim, drawn = panda
    present = np.clip(drawn, model.lowerPositionLimit + 0.1, model.upperPositionLimit - 0.1)
    present[:, 7:] = 0.02
    moves = np.random.default_rng(3).uniform(-0.05, 0.05, present.shape) * (np.arange(9) < 7)
    sim.write({f"robot/{ANGLES}": present})
    found = sim.inverse_kinematics("robot.panda_hand", pose_of_tip(model, present + moves))
    assert found["error"].max() < 1e-6
    assert (
        np.linalg.norm(found["joint_positions"] - present, axis=1) < 1.5 * np.linalg.norm(moves, axis=1)
    ).all()
    assert np.array_equal(sim.read("robot", ANGLES)[:, 0], present)


def test_each_world_keeps_to_its_own_limits_and_comes_as_near_as_it_can():
    sim = build(robot=arm(SCARA, joint_positions={"elbow": 0.5, "grip": 0.01}))
    sim.set("nodes.robot.joints.elbow.max", 1.0, worlds=1)
    found = sim.inverse_kinematics("robot.hand", [(0.2, 0, 0.15), (0.2, 0, 0.15), (0, 0.5, 0.15)])
    elbow = 2 * np.arccos(0.1 / 0.15)
    expected = [(-elbow / 2, elbow), (elbow / 2, -elbow), (np.pi / 2, 0)]
    assert found["joint_positions"][:, :2] == pytest.approx(np.array(expected), abs=0.01)
    assert found["joint_positions"][:, 2:] == pytest.approx(np.tile([-0.03, 0, 0.01, 0.01], (3, 1)), abs=1e-4)
    assert found["error"] == pytest.approx([0, 0, 0.2], abs=1e-5)


def test_inverse_kinematics_of_ball_joints():
    sim, target = ball_chain(reverse=True), np.array([0, 0.8, 0.6, 0.5, 0.5, -0.5, 0.5])
    target[:3] += axes_of(target) @ (0, 0, -0.5)
    found = sim.inverse_kinematics("lower", target)
    sim.write(
        dict(zip((f"hip/{ANGLES}", f"knee/{ANGLES}"), np.hsplit(found["joint_positions"], 2), strict=True))
    )
    pose = sim.read("lower", "body.pose")[0, 0]
    assert_equal((pose[:3], axes_of(pose)), (target[:3], axes_of(target)))


@pytest.mark.parametrize(
    ("call", "given", "words"),
    [
        ("jacobian", ["robot.hnad"], "Did you mean 'hand'"),
        ("jacobian", ["robot"], "has 7 frames"),
        ("jacobian", [3], "names no node"),
        ("jacobian", ["cubes"], "has 2 copies"),
        ("mass_matrix", ["robto"], "Did you mean 'robot'"),
        ("bias_forces", ["floor"], "no link of a mechanism"),
        ("inverse_kinematics", ["robot.forearm", (0, 0, 1)], "loop that 'tie' closes"),
        ("inverse_kinematics", ["robot.base", (0, 0, 1, 0)], "not a pose"),
        ("inverse_kinematics", ["robot.base", np.ones((2, 7))], "each of the 3 worlds"),
        ("inverse_kinematics", ["robot.base", (0, 0, np.nan)], "not finite"),
        ("inverse_kinematics", ["robot.base", np.zeros(7)], "quaternion of zeros"),
    ],
)
def test_bad_input_is_refused(tied, call, given, words):
    with pytest.raises(mw.SceneError, match=words):
        getattr(tied, call)(*given)


@pytest.fixture(scope="module")
def tied():
    cubes = mw.RigidInertial(mass=1, inertia=(1, 1, 1), position=np.eye(3)[:2])
    return build(
        floor=mw.HalfSpace(), robot=arm(SCARA), tie=mw.Joint(type="ball", a="robot.hand"), cubes=cubes
    )
