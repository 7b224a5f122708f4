import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import PlainValidator, model_validator

from mime_warp.chains.specs import Column, JointBetween, JointType, Leader
from mime_warp.core.settings import (
    LARGEST,
    Direction,
    Flag,
    Number,
    Settings,
    Vector,
    constant,
    invalid,
    numbers,
)
from mime_warp.geometry.joint_axes import AXES, TURNS, Axis
from mime_warp.geometry.poses import turn_from_z, unit
from mime_warp.graph.ports import APPLIED_EFFORT, JOINT_POSITIONS, JOINT_VELOCITIES, Ports
from mime_warp.graph.references import FrameReference, JointReference
from mime_warp.kinds.base import Kind
from mime_warp.kinds.things import Quaternion
from mime_warp.model.bodies import BodyModel
from mime_warp.robots.trees import Tree

# The types that have each setting, beside a generic joint, which has them all.
USERS = {
    "min": ("hinge", "slider", "distance", "spring"),
    "max": ("hinge", "slider", "distance", "spring"),
    "stiffness": ("hinge", "slider", "ball", "spring"),
    "damping": ("hinge", "slider", "ball", "distance", "spring"),
    "mimic": ("hinge", "slider"),
    "position": ("hinge", "slider", "spring"),
    "velocity": ("hinge", "slider"),
}
GENERIC = ("free", "orientation", "reverse")  # the settings that only a generic joint has
# The settings that a generic joint has for each axis, in the order of a `Column`, with their defaults.
BY_AXIS = {
    "position": 0.0,
    "velocity": None,
    "min": -math.inf,
    "max": math.inf,
    "stiffness": 0.0,
    "damping": 0.0,
}


def _free(value: Any) -> tuple[Axis, ...]:
    names: Any = value.split() if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(k, str) and k in AXES for k in names):
        raise invalid(f"{value!r:.60} is not a list of axes.", f"Give a list of any of: {', '.join(AXES)}.")
    if len(set(names)) < len(names):
        raise invalid("it names an axis twice.", "Name each once.")
    if set(TURNS) <= set(names) and tuple(names[names.index("rx") :][:3]) != TURNS:
        raise invalid("three turns are one rotation vector.", "List them together, as rx, ry, rz.")
    return tuple(names)


def _by_axis(is_limit: bool = False, least: float = -math.inf) -> PlainValidator:
    def number(value: Any) -> float:
        if is_limit and isinstance(value, float) and math.isinf(value):
            return math.copysign(LARGEST, value)  # which a JSON file can hold
        if (checked := float(numbers(value, "a number", ()))) < least:
            raise invalid(f"{checked:g} is out of range.", "Give a number that is zero or more.")
        return checked

    def check(value: Any) -> Any:
        value = value.tolist() if isinstance(value, np.ndarray) else value
        if isinstance(value, Mapping):
            return {str(axis): number(each) for axis, each in value.items()}
        return tuple(map(number, value)) if isinstance(value, list | tuple) else number(value)

    return PlainValidator(check)


Numbers = float | tuple[float, ...] | dict[str, float]
ByAxis = Annotated[Numbers, _by_axis()]
Limits = Annotated[Numbers, _by_axis(is_limit=True)]
Gains = Annotated[Numbers, _by_axis(least=0.0)]


class Mimic(Settings):
    joint: JointReference
    multiplier: Number = 1.0
    offset: Number = 0.0
    axis: Axis | None = None  # that follows, of a generic joint with several


class Joint(Kind):
    """Joins two bodies or frames, or one to the world. Its position is that of `a` relative to `b`."""

    kind = "joint"

    type: JointType
    """`fixed`, `hinge`, `slider`, `ball`, `distance`, `spring` or `generic`."""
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
    free: Annotated[tuple[Axis, ...], PlainValidator(_free)] | None = None
    """Of a generic joint: any of `x y z rx ry rz`. It has a position for each, in this list's order. Its limits, gains, `position` and `velocity` are one number, a list, or a table by axis."""  # noqa: E501
    orientation: Quaternion = constant(1, 0, 0, 0)
    """Of a generic joint's axes, in those of `a`, as a quaternion (w, x, y, z)."""
    reverse: Flag = False
    """If true, a generic joint's positions are those of `b` relative to `a`, and `a` carries its axes."""
    min: Limits | None = None
    """Its least position, in rad or m. A distance joint with no limit and no drive keeps its length."""
    max: Limits | None = None
    """Its greatest position."""
    stiffness: Gains = 0.0
    """Of a spring that pulls its position to zero, in N/m or N m/rad."""
    damping: Gains = 0.0
    """In N s/m or N m s/rad."""
    mimic: Mimic | None = None
    """`{ joint, multiplier, offset }`: its position follows that of another hinge or slider. A generic joint adds the `axis` that follows."""  # noqa: E501
    collide_connected: Flag = False
    """Whether `a` and `b` touch each other."""
    position: ByAxis = 0.0
    """What its position counts as, with the bodies as they are placed."""
    velocity: ByAxis | None = None
    """At the start. By default, what the bodies' own velocities give."""

    @model_validator(mode="after")
    def _suits_its_type(self) -> Self:
        for name in self.given().keys() & {*USERS, *GENERIC}:
            if self.type not in (users := (*USERS.get(name, ()), "generic")):
                raise invalid(
                    f"a {self.type} joint has none.", f"Remove it, or use one of: {', '.join(users)}.", name
                )
        if self.type == "generic" and self.free is None:
            raise invalid("it is missing.", f"List the free axes, of: {', '.join(AXES)}.", "free")
        if self.type == "generic" and "axis" in self.given():
            raise invalid("a generic joint has none.", "Turn its axes with `orientation`.", "axis")
        for column in self._columns():
            if column.lower > column.upper or math.inf in (column.lower, -column.upper):
                raise invalid(f"it is above `max`, which is {column.upper:g}.", "Swap the two.", "min")
        self._leader()
        return self

    def _columns(self) -> list[Column]:
        return [Column(*values) for values in zip(*map(self._for_each, BY_AXIS), strict=True)]

    def _for_each(self, setting: str) -> list[Any]:
        """Its value for each of the joint's positions."""
        value, default, free = getattr(self, setting), BY_AXIS[setting], self.free or ()
        if self.type != "generic" and isinstance(value, tuple | dict):
            raise invalid(
                f"a {self.type} joint takes one number.", "Give one, or use a generic joint.", setting
            )
        if isinstance(value, dict):
            for axis in value.keys() - free:
                raise invalid("it is not a free axis.", f"Name any of: {', '.join(free)}.", setting, axis)
            value = tuple(value.get(axis, default) for axis in free)
        count = {"fixed": 0, "ball": 3, "generic": len(free)}.get(self.type, 1)
        if not isinstance(value, tuple):
            value = (default if value is None else value,) * count
        if len(value) != count:
            fix = f"Give one for each of: {', '.join(free)}; or a table by axis."
            raise invalid(f"it has {len(value)} numbers for {count} axes.", fix, setting)
        if setting in ("min", "max"):
            return [each if abs(each) < LARGEST else math.copysign(math.inf, each) for each in value]
        return list(value)

    def _leader(self) -> Leader | None:
        if not (mimic := self.mimic):
            return None
        free, column = self.free or (), 0
        if mimic.axis or (self.type == "generic" and len(free) != 1):
            able = [axis for axis in free if axis not in TURNS or not set(TURNS) <= set(free)]
            if mimic.axis not in able:
                fix = f"Give one of: {', '.join(able)}." if able else "Remove it."
                message = "it must be a generic joint's free axis, and not one of three free turns."
                raise invalid(message, fix, "mimic", "axis")
            column = free.index(mimic.axis)
        return Leader(mimic.joint, mimic.multiplier, mimic.offset, column)

    def ports(self) -> Ports:
        return Ports(publishes=(JOINT_POSITIONS, JOINT_VELOCITIES), accepts=(APPLIED_EFFORT,))

    def copies(self) -> int:
        return 1

    def mw_piece(self, tree: Tree | None, model: BodyModel | None) -> JointBetween:
        has_axis = self.type in ("hinge", "slider")
        return JointBetween(
            self.type,
            self.a,
            self.b,
            anchor_a=np.array(self.anchor_a),
            anchor_b=None if self.anchor_b is None else np.array(self.anchor_b),
            orientation=turn_from_z(unit(np.array(self.axis))) if has_axis else unit(self.orientation),
            columns=self._columns(),
            mimic=self._leader(),
            collide_connected=self.collide_connected,
            free=self.free or (),
            reverse=self.reverse,
        )
