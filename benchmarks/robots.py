"""Times robots in contact beside MuJoCo, on one thread each, under the same random targets."""

import re
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import mujoco
import numpy as np
from results import Row, timed, unconverged

import mime_warp as mw

DT, HELD = 0.005, 4  # a target is held for so many steps
TURNS, TARGETS = 5, 20  # each side takes so many targets in a turn
FRICTION = 1.0  # MuJoCo's default
CUBE, CUBE_MASS = 0.055, 0.1
UPRIGHT = (1.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Robot:
    urdf: str  # in example-robot-data
    worlds: int
    gains: tuple[float, float]
    spread: float  # rad: of the targets about `stance`
    most: float  # times MuJoCo's time
    height: float
    stance: dict[str, float] = field(default_factory=dict)  # by a pattern of the joint's name
    orientation: tuple[float, ...] = UPRIGHT
    cube: tuple[float, ...] | None = None  # where one starts; the robot is then fixed

    def angles(self, joints):
        return np.array(
            [next((v for key, v in self.stance.items() if re.search(key, name)), 0.0) for name in joints]
        )


ROBOTS = {
    "Go2": Robot("go2_description/urdf/go2.urdf", 16, (60, 2), 0.25, 5, 0.34, {"thigh": 0.8, "calf": -1.5}),
    "G1": Robot(
        "g1_description/urdf/g1_29dof_rev_1_0.urdf",
        *(4, (100, 3), 0.1, 10, 0.795),
        {
            "hip_pitch": -0.1,
            "knee": 0.3,
            "ankle_pitch": -0.2,
            "left_shoulder_roll": 0.2,
            "shoulder_roll": -0.2,
        },
    ),
    "Allegro": Robot(
        "allegro_hand_description/urdf/allegro_right_hand.urdf",
        *(16, (3, 0.1), 0.4, 10, 0.2),
        {r"_(1|5|9)\.": 0.9, r"_(2|3|6|7|10|11)\.": 0.6, r"_12\.": 1.0, r"_1[345]\.": 0.5},
        orientation=(0.5**0.5, 0.0, -(0.5**0.5), 0.0),
        cube=(0.025, -0.02, 0.245),
    ),
}


def share():
    return Path(metadata.distribution("example-robot-data").locate_file("cmeel.prefix/share"))


def urdf_of(robot):
    return share() / "example-robot-data" / "robots" / robot.urdf


def peer_model(robot):
    """The same URDF. MuJoCo collides the convex hulls of its meshes."""
    text = re.sub(r"<visual>.*?</visual>", "", urdf_of(robot).read_text(), flags=re.DOTALL)
    text = text.replace("package://", f"{share()}/")
    options = '<mujoco><compiler strippath="false" fusestatic="false" balanceinertia="true"/></mujoco>'
    spec = mujoco.MjSpec.from_string(text.replace("</robot>", f"{options}</robot>"))
    spec.option.timestep, spec.option.integrator = DT, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    root = spec.worldbody.first_body()
    root.pos, root.quat = (0, 0, robot.height), robot.orientation
    for joint in spec.joints:
        spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_position(*robot.gains)
    joints = [joint.name for joint in spec.joints]
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    if robot.cube:
        for child in root.bodies:  # MuJoCo does not filter a child against a parent that is fixed
            spec.add_exclude(bodyname1=root.name, bodyname2=child.name)
        root = spec.worldbody.add_body(pos=robot.cube)
        root.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=(CUBE / 2,) * 3, mass=CUBE_MASS)
    root.add_freejoint()
    return spec.compile(), joints


def scene_of(robot, joints):
    scene, start = mw.Scene(dt=DT), dict(zip(joints, robot.angles(joints).tolist(), strict=True))
    scene.contact_tabular().default_model(FRICTION)
    scene.add("floor", mw.HalfSpace())
    place = {"position": (0, 0, robot.height), "orientation": robot.orientation, "floating": not robot.cube}
    scene.add("robot", mw.Arm(urdf=urdf_of(robot), packages=[share()], joint_positions=start, **place))
    driven = [{"node": "robot", "joint": joint} for joint in joints]
    scene.add("drives", mw.Drive(joint=driven, stiffness=robot.gains[0], damping=robot.gains[1]))
    if robot.cube:
        shape = {"type": "box", "size": (CUBE,) * 3}
        scene.add("cube", mw.RigidInertial(shape=shape, mass=CUBE_MASS, position=robot.cube))
    return scene


def targets_of(robot, joints):
    """(turns, targets, worlds, joints)"""
    shape = TURNS, TARGETS, robot.worlds, len(joints)
    return robot.angles(joints) + robot.spread * np.random.default_rng(0).uniform(-1, 1, shape)


def follow(sim, targets):
    for each in targets:
        sim.command("drives", "target", each[:, None])
        sim.step(HELD)


def peer_follows(model, worlds, targets):
    for world, data in enumerate(worlds):
        for each in targets:
            data.ctrl = each[world]
            mujoco.mj_step(model, data, nstep=HELD)


def row(name):
    robot = ROBOTS[name]
    model, joints = peer_model(robot)
    sim = scene_of(robot, joints).build("cpu", robot.worlds, threads=1)
    worlds = [mujoco.MjData(model) for _ in range(robot.worlds)]
    for data in worlds:
        for joint, angle in zip(joints, robot.angles(joints), strict=True):
            data.joint(joint).qpos = angle
    sim.step()  # which loads the kernels
    # In turn, so that a busy moment of the machine slows both.
    turns = [
        (timed(follow, sim, targets), timed(peer_follows, model, worlds, targets))
        for targets in targets_of(robot, joints)
    ]
    heights = sim.read("cube" if robot.cube else "robot", "body.pose")[:, 0, 2].mean()
    theirs = np.mean([data.xpos[-1 if robot.cube else 1, 2] for data in worlds])
    if not sim.report()["min_distance"] > 0:
        raise RuntimeError("A result intersects.")
    remarks = f"{unconverged(sim)}; they end {heights:.2f} and {theirs:.2f} m high"
    seconds = np.sum(turns, axis=0) / (TURNS * TARGETS * HELD)
    return Row(f"{name}, {robot.worlds} worlds", "MuJoCo", *seconds, most=robot.most, remarks=remarks)


def rows():
    return [row(name) for name in ROBOTS]
