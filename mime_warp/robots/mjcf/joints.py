"""The joints of a body."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.geometry.joint_axes import AXES, TURNS, Axis
from mime_warp.geometry.poses import ORIGIN, compose, inverse, pose_of, rotation_vector, turned
from mime_warp.robots.mjcf.couplings import actuators_on, mimics, reflected, ties
from mime_warp.robots.mjcf.model import BALL, FREE, HINGE, Model
from mime_warp.robots.trees import FrameJoint, FreeAxis, Mounting

MOCAP = "mocap"  # the name of the joint that places a mocap body
MOCAP_ARMATURE = (
    1e-6  # of the mass that is welded to a mocap body: some inertia, so that its joint is dynamic
)


def joints_of(model: Model, joint: int, data: Any) -> Iterator[FrameJoint]:
    """One for each of its freedoms, as they are in the `MjData`."""
    mj, name, frame = model.mj, model.joint(joint).name, model.body(model.mj.jnt_bodyid[joint]).name
    type, freedom, place = mj.jnt_type[joint], mj.jnt_dofadr[joint], mj.jnt_qposadr[joint]
    geared = actuators_on(model, "joint", joint)
    damping = mj.dof_damping[freedom] + reflected(model, mj.actuator_damping, geared)
    passive: Any = {
        "damping": float(damping) * model.has("damper"),
        "friction": float(mj.dof_frictionloss[freedom]) * model.has("frictionloss", "constraint"),
        "armature": float(mj.dof_armature[freedom]) + reflected(model, mj.actuator_armature, geared),
    }
    stiffness = float(mj.jnt_stiffness[joint]) * model.has("spring")
    is_limited = mj.jnt_limited[joint] and model.has("limit", "constraint")
    lower, upper = mj.jnt_range[joint].tolist() if is_limited else (-math.inf, math.inf)
    positions, velocities, anchor = data.qpos[place:], data.qvel[freedom:], mj.jnt_pos[joint].copy()
    if type == FREE:
        pose, placed = pose_of(positions[:3], positions[3:7]), model.pose("body", mj.jnt_bodyid[joint])
        start = [*pose[:3], *rotation_vector(compose(pose, inverse(placed)))]
        speeds = [*velocities[:3], *turned(pose, velocities[3:6])]
        for axis, position, velocity, rest in zip(AXES, start, speeds, [*placed[:3], 0, 0, 0], strict=True):
            within = FreeAxis(name, "floating", axis, inverse(placed)[3:])  # along the world's axes
            mounting = Mounting(stiffness=stiffness, rest=float(rest))
            yield _along(frame, within, mounting, position, velocity=float(velocity), **passive)
    elif type == BALL:
        turn, mounting = pose_of(orientation=positions[:4]), Mounting(anchor, stiffness=stiffness, cone=upper)
        for axis, position, velocity in zip(
            TURNS, rotation_vector(turn), turned(turn, velocities[:3]), strict=True
        ):
            within = FreeAxis(name, "ball", axis, ORIGIN[3:])
            yield _along(frame, within, mounting, position, velocity=float(velocity), **passive)
    else:
        reference, rest = float(mj.qpos0[place]), float(mj.qpos_spring[place])
        yield FrameJoint(
            name,
            frame,
            "revolute" if type == HINGE else "prismatic",
            mj.jnt_axis[joint].copy(),
            lower=lower,
            upper=upper,
            effort=_effort(model, joint),
            mimic=mimics(model).get(joint, (None, None))[1],
            mounting=Mounting(anchor * (type == HINGE), reference, stiffness, rest),
            position=float(positions[0]),
            velocity=float(velocities[0]),
            **passive,
        )


def mocap_joints(model: Model, body: int, data: Any) -> Iterator[FrameJoint]:
    """Its pose in the world. It is kinematic, unless an equality ties it to another body."""
    led = [each.bodies[0] for each in ties(model) if each.bodies[1] == body]
    masses = model.mj.body_subtreemass[led].sum() * np.repeat([1.0, model.mj.stat.meansize**2], 3)
    for axis, position, mass in zip(AXES, mocap_positions(model, body, data), masses, strict=True):
        within = FreeAxis(MOCAP, "floating" if led else "mocap", axis, ORIGIN[3:])
        yield _along(
            model.body(body).name, within, Mounting(), position, armature=MOCAP_ARMATURE * float(mass)
        )


def mocap_positions(model: Model, body: int, data: Any) -> Floats:
    """(6,): a position in m and a rotation vector."""
    index = model.mj.body_mocapid[body]
    return np.array([*data.mocap_pos[index], *rotation_vector(pose_of(orientation=data.mocap_quat[index]))])


def _along(frame: str, within: FreeAxis, mounting: Mounting, position: float, **rest: Any) -> FrameJoint:
    axis: Axis = within.axis
    return FrameJoint(
        f"{within.joint}.{axis}",
        frame,
        "revolute" if axis in TURNS else "prismatic",
        np.eye(3)[AXES.index(axis) % 3],
        within=within,
        mounting=mounting,
        position=float(position),
        **rest,
    )


def _effort(model: Model, joint: int) -> float:
    """The most that its actuators could give, which a `drive` takes as its default."""
    mj, own = model.mj, actuators_on(model, "joint", joint)
    most = float(np.abs(mj.jnt_actfrcrange[joint]).max()) if mj.jnt_actfrclimited[joint] else math.inf
    if len(own) and mj.actuator_forcelimited[own].all():
        gears = np.abs(mj.actuator_gear[mj.actuator_outadr[own], 0])
        most = min(most, float(np.abs(mj.actuator_forcerange[own]).max(axis=1) @ gears))
    return most or math.inf
