"""Gives each driven coordinate its servo, with gains derived where the user gives none."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.mechanism import Coordinate, Gains, Mechanism, Servo
from mime_warp.chains.specs import DriveSpec, Mode, MountedTree
from mime_warp.core.batched import Batched, choose, total, unless_zero
from mime_warp.core.settings import LARGEST, Problem, SettingsError, invalid
from mime_warp.graph.references import NodeReference
from mime_warp.model.commands import Track
from mime_warp.model.scales import STANDARD_GRAVITY, Conditions

SAG = (
    1e-4  # rad, or that fraction of a slider's reach: under the weight of all that moves, or the full effort
)
RESPONSE_TIME = 0.05  # of sqrt(size / g): the time in which a position drive takes up most of an error
OVER_INERTIA = 1e4  # a drive outweighs its joint's inertia and damping within a step by at least this
CREEP_TIME = 10.0  # s in which a velocity drive at rest gives way by the sag
COMMANDED = DriveSpec((), "position", np.zeros(()), None, None, None, None)  # for a segment's own command


class Drives:
    """`coordinates` are by node. `loose_mass`, in kg, is all that a drive may have to move."""

    def __init__(
        self,
        coordinates: Mapping[str, list[Coordinate]],
        mechanism_of: Mapping[Coordinate, Mechanism],
        conditions: Conditions,
        loose_mass: float,
    ) -> None:
        self._loose_mass = loose_mass
        self._coordinates, self._mechanism_of, self._conditions = coordinates, mechanism_of, conditions
        self.notes: list[str] = []

    def add_commands(self, name: str, spec: MountedTree) -> None:
        """For the joints that follow a command of their own segment."""
        for joint, each in zip(spec.tree.joints, self._coordinates[name], strict=True):
            if joint.command:
                each.servo = replace(
                    self.servo(name, 0, COMMANDED, each), command=joint.command, publishes=False
                )

    def add(self, name: str, drive: DriveSpec) -> tuple[int, Floats | Track]:
        """Returns how many joints it has, and its target."""
        try:
            joints = self._joints(drive)
        except SettingsError as error:
            if not (drive.is_actuator and error.problems[0].code == "target.not-accepted"):
                raise
            self.notes.append(f"'{name}': Skipped: {error.problems[0].message}")
            return 1, np.zeros(()) if drive.target is None else drive.target
        _check_lengths(drive, joints)
        if drive.stiffness is not None and drive.mode != "position":
            self.notes.append(f"'{name}': `stiffness` has no effect in {drive.mode} mode.")
        starts = []
        for item, each in enumerate(joints):
            if servo := each.servo or (each.exact and each.exact.servo):
                message = f"{each.label} is driven by '{servo.node}' already."
                raise SettingsError([Problem(("joint",), message, "Remove one.", "target.exclusive")])
            if each.exact and _acts_on_position(drive.mode, each.exact):
                each = each.exact
            each.servo, each.locked = self.servo(name, item, drive, each), False
            starts.append(each.position / each.servo.scale if drive.mode == "position" else 0.0)
        if drive.target is not None:
            return len(joints), drive.target
        return len(joints), np.array(starts[0] if drive.is_actuator else starts)

    def _joints(self, drive: DriveSpec) -> list[Coordinate]:
        joints = [each for named in drive.joints for each in self._named(named)]
        for each in joints:
            if each.undrivable:
                raise _undrivable(f"{each.label} {each.undrivable}, and cannot be driven.", "Name another.")
            if each.kinematic and drive.mode == "effort":
                fix = f"Use position or velocity mode, or set rung = \"dynamic\" on '{each.node}'."
                raise _undrivable(f"{each.label} is kinematic, and takes no effort.", fix)
        if drive.is_actuator and len(joints) > 1:
            raise invalid("an actuator drives one joint.", f"Name one, as in {joints[0].label}.", "joint")
        return joints

    def _named(self, named: NodeReference) -> list[Coordinate]:
        if named.node not in self._coordinates:
            raise invalid(f"'{named.node}' has no joints.", "Name a joint, a motor or an arm.", "joint")
        own = self._coordinates[named.node]
        if named.joint and named.item is None:
            if group := [each for each in own if each.group == named.joint]:
                return group
            raise _undrivable(f"{named} is a fixed joint, and cannot be driven.", "Name another.")
        if not own:
            raise _undrivable(f"'{named.node}' has no joint that moves.", "Name another.")
        if named.item is not None:
            return [own[named.item]]
        return [each for each in own if not (each.undrivable or each.floats)] or own

    def servo(self, name: str, item: int, drive: DriveSpec, joint: Coordinate) -> Servo:
        """The drive's values may be (joints, worlds), and the mechanism's masses (worlds,)."""

        def given(values: Floats | None, default: Any) -> Any:
            return default if values is None else values[item % len(values)] if values.ndim else values[()]

        in_degrees = drive.is_actuator and joint.is_angle
        degree = math.pi / 180.0 if in_degrees else 1.0
        effort, speed = given(drive.effort, joint.effort), degree * given(drive.max_speed, joint.max_speed)
        effort, speed = (choose(limit >= LARGEST, math.inf, limit) for limit in (effort, speed))
        firm = self._stiffness(joint, effort)
        stiffness = given(drive.stiffness, firm) if drive.mode == "position" else 0.0
        defaults = {"position": self._damping(joint, stiffness), "velocity": CREEP_TIME * firm, "effort": 0.0}
        damping = given(drive.damping, defaults[drive.mode])
        holding = None
        if drive.target is None and drive.mode == "position":
            holding = Gains(stiffness, damping)
        elif drive.target is None and drive.is_actuator:
            holding = Gains(firm, self._damping(joint, firm))
        scale, brakes = 1.0 if drive.mode == "effort" else degree, drive.damping is None
        return Servo(
            name,
            "target",
            item,
            drive.mode,
            effort,
            speed,
            stiffness,
            damping,
            scale,
            brakes,
            holding,
            brakes and drive.stiffness is None,
        )

    def _stiffness(self, joint: Coordinate, effort: Batched) -> Batched:
        mechanism, conditions = self._mechanism_of[joint], self._conditions
        gravity = max(STANDARD_GRAVITY, float(np.linalg.norm(conditions.gravity)))
        weight = gravity * (self._loose_mass + total(link.mass for link in mechanism.links))
        load = np.maximum(
            weight * mechanism.size if joint.is_angle else weight, choose(effort < math.inf, effort, 0.0)
        )
        reach = next((link.reach for link in mechanism.links if link.coordinate is joint), 0.0)
        sag = SAG if joint.is_angle else SAG * np.minimum(unless_zero(reach, mechanism.size), 1.0)
        return np.maximum(
            load / sag, OVER_INERTIA * (joint.effective_mass / conditions.dt + joint.damping) / conditions.dt
        )

    def _damping(self, joint: Coordinate, stiffness: Batched) -> Batched:
        lag = RESPONSE_TIME * np.sqrt(self._mechanism_of[joint].size / STANDARD_GRAVITY)
        return np.maximum(2.0 * np.sqrt(stiffness * joint.effective_mass), stiffness * lag)


def _acts_on_position(mode: Mode, turn: Coordinate) -> bool:
    """Whether a drive on one of three rotations acts on the rotation vector, and not the angular velocity.

    A limit would not stall a driven angular velocity, which would flip the other two components instead.
    """
    return mode == "position" or (mode == "velocity" and turn.has_limits)


def _undrivable(message: str, fix: str) -> SettingsError:
    return SettingsError([Problem(("joint",), message, fix, "target.not-accepted")])


def _check_lengths(drive: DriveSpec, joints: list[Coordinate]) -> None:
    for setting in ("target", "effort", "max_speed", "stiffness", "damping"):
        value = getattr(drive, setting)
        count = np.size(value.values[0] if isinstance(value, Track) else value)
        if count not in (1, len(joints)):
            fix = f"Give one, or one for each of {', '.join(each.label for each in joints)}."
            raise invalid(f"it has {count} numbers for {len(joints)} joints.", fix, setting)
