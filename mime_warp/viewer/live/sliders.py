"""The name, unit and range of each number of each command."""

import math
import re
from collections.abc import Iterator, Mapping

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.mechanism import Coordinate, Servo
from mime_warp.core.settings import LARGEST
from mime_warp.model.commands import Track
from mime_warp.runtime.plan import Plan, PlannedNode
from mime_warp.runtime.stepper import Key
from mime_warp.viewer.source import Slider

_UNIT = r"(?:kg|m|s|N|A|T|Hz|Pa|rad|V|W|J|K)(?:\^-?\d)?(?!\w)"
# As a setting's docstring gives them: "In N m, in the world's axes."
UNITS = re.compile(rf"\b[Ii]n ((?:1/)?{_UNIT}(?:[ /]{_UNIT})*)")
JOINT_UNITS = {"position": ("m", "rad"), "velocity": ("m/s", "rad/s"), "effort": ("N", "N m")}
UNNAMED = re.compile(r"actuator_\d+")  # as one is called that an MJCF file gives no name
HEADROOM = 2.0  # a slider reaches this many times the most that the scene gives its command
TYPICAL_FLUX = 0.01  # T


def sliders_of(plan: Plan, now: Mapping[Key, Floats], size: float, duration: float) -> Iterator[Slider]:
    """`size`, in m, and `duration`, in s, are the scene's. They set the range of a command that is zero."""
    duration = duration or 1.0
    acceleration = max(float(np.linalg.norm(plan.conditions.gravity)), size / duration**2)
    joints = (each for mechanism in plan.mechanisms for each in mechanism.coordinates)
    driven = {(j.servo.node, j.servo.command, j.servo.item): j for j in joints if j.servo}
    for name, node in plan.nodes.items():
        for command, mark in node.commands.items():
            if mark.is_switch:
                yield Slider(name, command, (), command, "", 0.0, 1.0, is_switch=True)
                continue
            values, given = now[name, command], node.settings.mw_command_value(command)
            peak = float(np.abs(given.values if isinstance(given, Track) else values).max(initial=0.0))
            found = UNITS.search(type(node.settings).model_fields[command].description or "")
            units = found[1] if found else ""
            reach = HEADROOM * (peak or _typical(units, plan, node, size, duration, acceleration))
            reach = max(peak, 1.0) if mark.is_direction else reach
            for place in np.ndindex(values.shape[1:]):
                slider = Slider(
                    name, command, place, _label(command, mark.shape, place), units, -reach, reach
                )
                if joint := driven.get((name, command, place[0] if place else 0)):
                    slider = _of_joint(slider, joint, abs(values[(0, *place)]), size, acceleration)
                yield slider


def _label(command: str, shape: tuple[int, ...], place: tuple[int, ...]) -> str:
    axes = "".join("xyz"[i] for i in place) if set(shape) == {3} else ", ".join(map(str, place))
    return f"{command} {axes}".strip()


def _typical(
    units: str, plan: Plan, node: PlannedNode, size: float, duration: float, gravity: float
) -> float:
    if units in ("N", "N m"):
        loaded = [plan.nodes[link.node] for link in node.ports.delivers]
        weight = gravity * (max(map(_mass, loaded), default=0.0) or 1.0)
        arm = max((each.model.size for each in loaded if each.model), default=0.0) or size
        return weight if units == "N" else 0.5 * weight * arm
    known = {"T": TYPICAL_FLUX, "T/m": TYPICAL_FLUX / size, "m": size / 2, "m/s": size / duration, "Pa": 1e3}
    return (known | dict.fromkeys(("1/s", "Hz"), 5.0 / duration)).get(units, 1.0)


def _mass(node: PlannedNode) -> float:
    if node.tree:
        return sum(frame.mass for frame in node.tree.frames)
    return float(node.model.masses.sum()) if node.model else 0.0


def _of_joint(slider: Slider, joint: Coordinate, peak: float, size: float, gravity: float) -> Slider:
    """Its range is the joint's or the drive's, where they have one. `peak` is the target's size now."""
    assert joint.servo
    servo, name = joint.servo, joint.label[1:-1]
    if UNNAMED.fullmatch(name) and len(terms := joint.summed or ()) == 1:
        name = terms[0][1].label[1:-1]
    mode, moved, scale = _as_drive(joint) if servo.mode == "affine" else (servo.mode, joint, servo.scale)
    low, high = _control_range(servo)
    if not mode:
        units, reach = "", HEADROOM * (peak or 0.5)
    else:
        units, travel = JOINT_UNITS[mode][moved.is_angle], math.pi if moved.is_angle else size / 2
        units = units if math.isclose(scale, 1.0) else units.replace("rad", "deg")
        effort = moved.effective_mass * gravity / moved.lever
        typical = {"position": travel, "velocity": HEADROOM * travel, "effort": HEADROOM * effort}[mode]
        reach = max(typical / scale, HEADROOM * peak)
        limits = {"position": (moved.lower, moved.upper), "velocity": (-servo.max_speed, servo.max_speed)}
        lower, upper = limits.get(mode, (-servo.effort, servo.effort))
        low, high = (low, high) if high < LARGEST else (lower / scale, upper / scale)
    low, high = (each if abs(each) < 1e-3 * LARGEST else math.copysign(reach, each) for each in (low, high))
    label = name if slider.command in ("target", "control") else slider.label
    return slider._replace(label=label, units=units, low=min(low, high - 1e-3 * reach), high=high)


def _control_range(servo: Servo) -> tuple[float, float]:
    """A plain motor that has none spans the controls that give its least and its most force."""
    is_plain = servo.scale and not (servo.stiffness or servo.damping or any(servo.gain_slopes))
    if servo.control_range[1] < LARGEST or not is_plain or max(map(abs, servo.force_range)) >= LARGEST:
        return servo.control_range
    low, high = sorted((force - servo.bias) / servo.scale for force in servo.force_range)
    return low, high


def _as_drive(actuator: Coordinate) -> tuple[str | None, Coordinate, float]:
    """The mode of the drive that an affine actuator amounts to, if any; its joint; and its scale."""
    servo, terms = actuator.servo, actuator.summed or ()
    if not servo or len(terms) != 1 or terms[0][0] != 1.0 or any(servo.gain_slopes) or not servo.scale:
        return None, actuator, 1.0
    gains = {"position": servo.stiffness, "velocity": servo.damping, "effort": 1.0}
    mode = next(mode for mode, gain in gains.items() if gain)
    return mode if gains[mode] == servo.scale else None, terms[0][1], 1.0
