import math
from typing import Self

import numpy as np
from pydantic import model_validator

from mime_warp.chains.pieces import JointBetween, JointType, Leader
from mime_warp.geometry.rotations import unit
from mime_warp.graph.ports import APPLIED_EFFORT, JOINT_POSITIONS, JOINT_VELOCITIES, Ports
from mime_warp.graph.references import FrameReference, JointReference
from mime_warp.kinds.base import Kind
from mime_warp.robots.trees import Tree
from mime_warp.settings import Direction, Flag, NonNegative, Number, Settings, Vector, invalid
from mime_warp.solver.parts import Part

# The types that have each setting.
USERS = {
    "min": ("hinge", "slider", "distance", "spring"),
    "max": ("hinge", "slider", "distance", "spring"),
    "stiffness": ("hinge", "slider", "ball", "spring"),
    "damping": ("hinge", "slider", "ball", "distance", "spring"),
    "mimic": ("hinge", "slider"),
    "position": ("hinge", "slider", "spring"),
    "velocity": ("hinge", "slider"),
}


class Mimic(Settings):
    joint: JointReference
    multiplier: Number = 1.0
    offset: Number = 0.0


class Joint(Kind):
    """Joins two bodies or frames, or one to the world. Its position is that of `a` relative to `b`."""

    kind = "joint"

    type: JointType
    """`fixed`, `hinge`, `slider`, `ball`, `distance` or `spring`."""
    a: FrameReference
    """A body, `{ node, copy }` for one copy, or a frame."""
    b: FrameReference | None = None
    """Another. By default, the world."""
    anchor_a: Vector = (0.0, 0.0, 0.0)
    """In m, in the own coordinates of `a`."""
    anchor_b: Vector | None = None
    """Likewise in `b`. By default, where `anchor_a` is."""
    axis: Direction = (0.0, 0.0, 1.0)
    """Of a hinge or a slider, in the axes of `a`."""
    min: Number | None = None
    """Its least position, in rad or m. A distance joint with no limit and no drive keeps its length."""
    max: Number | None = None
    """Its greatest position."""
    stiffness: NonNegative = 0.0
    """Of a spring that pulls its position to zero, in N/m or N m/rad."""
    damping: NonNegative = 0.0
    """In N s/m or N m s/rad."""
    mimic: Mimic | None = None
    """`{ joint, multiplier, offset }`: its position follows that of another hinge or slider."""
    collide_connected: Flag = False
    """Whether `a` and `b` touch each other."""
    position: Number = 0.0
    """What its position counts as, with the bodies as they are placed."""
    velocity: Number | None = None
    """At the start. By default, what the bodies' own velocities give."""

    @model_validator(mode="after")
    def _suits_its_type(self) -> Self:
        for name in self.given().keys() & USERS:
            if self.type not in USERS[name]:
                fix = f"Remove it, or use one of: {', '.join(USERS[name])}."
                raise invalid(f"a {self.type} joint has none.", fix, name)
        if self.min is not None and self.max is not None and self.min > self.max:
            raise invalid(f"it is above `max`, which is {self.max:g}.", "Swap the two.", "min")
        return self

    def ports(self) -> Ports:
        return Ports(publishes=(JOINT_POSITIONS, JOINT_VELOCITIES), accepts=(APPLIED_EFFORT,))

    def copies(self) -> int:
        return 1

    def _piece(self, tree: Tree | None, part: Part | None) -> JointBetween:
        return JointBetween(
            self.type,
            self.a,
            self.b,
            anchor_a=np.array(self.anchor_a),
            anchor_b=None if self.anchor_b is None else np.array(self.anchor_b),
            axis=unit(np.array(self.axis)),
            lower=-math.inf if self.min is None else self.min,
            upper=math.inf if self.max is None else self.max,
            stiffness=self.stiffness,
            damping=self.damping,
            mimic=Leader(**dict(self.mimic)) if self.mimic else None,
            collide_connected=self.collide_connected,
            position=self.position,
            velocity=self.velocity,
        )
