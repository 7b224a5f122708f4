"""The columns of the mechanisms' tables that follow from masses, gains and limits.

A build fills them in from numbers, and `sim.set` from arrays with a value for each world.
"""

import numpy as np

from mime_warp.chains.mechanism import Coordinate, Mechanism, RigidLink, Servo
from mime_warp.core.batched import Batched
from mime_warp.kernels.base import algebra
from mime_warp.kernels.base.thresholds import KINEMATIC_JUMP, LIMIT_SLACK

HUGE = float(algebra.HUGE)


def link_numbers(link: RigidLink) -> dict[str, Batched]:
    middle = np.linalg.eigvalsh(link.inertia)[..., 1]
    return {"mass": link.mass, "center": link.center, "inertia": link.inertia, "middle_moment": middle}


def coordinate_numbers(
    each: Coordinate, mechanism: Mechanism, dt: float, loose_mass: Batched, crushing_force: Batched
) -> dict[str, Batched]:
    """A kinematic joint must outweigh the `loose_mass`, in kg, which is all that it may have to push."""
    stall_force, mass = crushing_force * each.lever, each.effective_mass
    if each.kinematic:
        mass = np.maximum(mass, loose_mass * np.square(each.lever))
    is_constrained = any(c.loop or (c.source is each and not c.kinematic) for c in mechanism.coordinates)
    jump_force = float(KINEMATIC_JUMP) * mass * mechanism.size / (each.lever * dt**2)
    return {key: getattr(each, key) for key in ("stiffness", "damping", "friction", "armature", "lever")} | {
        "lower": each.position if each.locked else np.maximum(each.lower, -HUGE),
        "upper": np.minimum(each.upper, HUGE),
        "limit_slack": float(LIMIT_SLACK) * (1.0 if each.is_angle else mechanism.size),
        "effective_mass": mass,
        "constraint_force_limit": jump_force if is_constrained else HUGE,
        "contact_force_limit": stall_force if each.kinematic and not each.leader else 0.0,
        "stall_force": stall_force,
    }


def servo_numbers(each: Coordinate, servo: Servo) -> dict[str, Batched]:
    copied = "scale", "bias", "stiffness", "damping", "brakes", "is_derived"
    return {key: getattr(servo, key) for key in copied} | {
        "effort": HUGE if each.kinematic else np.minimum(servo.effort, HUGE),
        "max_speed": np.minimum(servo.max_speed, HUGE),
        "holding_stiffness": servo.holding.stiffness if servo.holding else 0.0,
        "holding_damping": servo.holding.damping if servo.holding else 0.0,
    }
