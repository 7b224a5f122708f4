"""A mechanism as plain data: a forest of links, and the loops that close over it."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.chains.specs import UNLIMITED, Mode, Range
from mime_warp.geometry.joint_axes import Axis

FREEDOMS = {"hinge": 1, "slider": 1, "ball": 3, "free": 6}
GROUND = -1  # in place of a link
LoopType = Literal[
    "shift", "tilt", "length", "heading", "turn", "winding", "spin", "vector",
    "angle", "thrust", "torque", "joint"
]  # fmt: skip


class Solid(NamedTuple):
    """Names a rigid unit: one copy of a body, or one frame of a segment."""

    node: str
    copy: int = 0
    frame: int | None = None


class Gains(NamedTuple):
    stiffness: float
    damping: float


@dataclass(frozen=True)
class Servo:
    """What drives one coordinate, in SI units."""

    node: str
    command: str
    item: int  # its row in that command, and in the node's efforts
    mode: Mode | Literal["affine"]
    effort: float
    max_speed: float
    stiffness: float
    damping: float
    scale: float = 1.0  # from the command's units
    brakes: bool = False  # it slows down in time for its effort to stop it
    holding: Gains | None = None  # the gains with which it holds still until it is commanded
    is_derived: bool = False  # the user gave no gain
    publishes: bool = True
    # Of an affine one, whose gain is `scale`. See `ActuatorSpec`.
    gain_slopes: Range = (0.0, 0.0)
    bias: float = 0.0
    control_range: Range = UNLIMITED
    force_range: Range = UNLIMITED


@dataclass(frozen=True)
class LoopConstraint:
    """A scalar function C(q) that measures frame a against frame b, each a pose in its link.

    "shift" is a's origin along one `axis` of b, "tilt" is a's z axis along one of b's, and "length" is the
    distance between the origins. "heading" is the angle from b's x axis to a's, about b's z.

    "angle" is the length of a's rotation vector. "thrust" and "torque" have no value, and their rates are the
    velocity along, and the angular velocity about, an axis of a. "joint" is a `power` of that joint's
    position less the `reference`.

    The rest are a component of a's rotation vector. A "turn" is held at zero, and a "winding" is the only
    one that is not. The rate of a "spin" is the angular velocity, and that of a "vector" is its own.
    """

    type: LoopType
    axis: int
    links: tuple[int, int]
    frames: tuple[Floats, Floats]
    weight: float = 1.0  # in the sum of a tendon or an actuator
    joint: "Coordinate | None" = None
    power: int = 1
    reference: float = 0.0
    solids: tuple[Solid | None, Solid | None] = (None, None)  # that it ties, unless it lies within a joint


class Coupling(NamedTuple):
    """A mimic's position is `multiplier` times that of `coordinate`, plus `offset`."""

    coordinate: "Coordinate"
    multiplier: float
    offset: float


@dataclass(eq=False)
class Coordinate:
    """One number of a joint, in rad or m.

    It is `offset` plus `multiplier` times a freedom, or else `offset` plus the value of a loop constraint.
    """

    node: str
    item: int | None  # its row in the node's ports, if it has one
    label: str
    is_angle: bool
    position: float = 0.0  # at the start
    velocity: float | None = None
    lower: float = -math.inf
    upper: float = math.inf
    effort: float = math.inf
    max_speed: float = math.inf
    stiffness: float = 0.0
    rest: Range = (0.0, 0.0)  # its spring is slack between these two
    damping: float = 0.0
    friction: float = 0.0
    armature: float = 0.0
    kinematic: bool = False
    locked: bool = False  # at its start position
    undrivable: str | None = None  # the reason, if it cannot be driven
    of_segment: bool = False
    group: str | None = None  # the name of a segment's joint that has several coordinates
    floats: bool = False  # that joint is a floating one, which constrains nothing
    component: int | None = None  # if it is one of three turns, which
    outranks_drives: bool = False  # drives may push against limits through a loop constraint
    exact: "Coordinate | None" = None  # of such a rotation: see `add_rotation_constraints`
    leader: Coupling | None = None  # if it mimics another
    servo: Servo | None = None
    freedom: int = -1
    loop: LoopConstraint | None = None
    further: tuple[LoopConstraint, ...] = ()  # that a tendon or an actuator adds to its `loop`
    summed: tuple[tuple[float, "Coordinate"], ...] | None = None  # of those two: the joints, with weights
    multiplier: float = 1.0
    offset: float = 0.0
    lever: float = 1.0  # m/rad, or 1: how far it may move a point
    effective_mass: float = 1.0  # kg m^2 or kg: about the inertia that it moves

    @property
    def has_limits(self) -> bool:
        return self.lower > -math.inf or self.upper < math.inf

    @property
    def terms(self) -> tuple[LoopConstraint, ...]:
        return (self.loop, *self.further) if self.loop else ()

    @property
    def source(self) -> "Coordinate":
        return self.leader.coordinate if self.leader else self


@dataclass(eq=False)
class RigidLink:
    """Its frame is its joint's. A hinge turns about z, and a slider runs along it."""

    parent: int
    type: Literal["hinge", "slider", "ball", "free"]
    placement: Floats  # (7,) in its parent with the joint at zero; of a free link, in the world at the start
    coordinate: Coordinate | None  # the first of its joint's
    root: Solid | None = None  # of a free link: the body whose pose and twist are its state
    sign: float = 1.0  # of a ball: -1 if its coordinates are those of the parent against it
    freedom: int = -1  # its first
    mass: float = 0.0
    center: Floats = field(default_factory=lambda: np.zeros(3))
    inertia: Floats = field(default_factory=lambda: np.zeros((3, 3)))
    reach: float = 0.0  # m: of all that it carries, from its origin
    carried: float = 0.0  # kg: its mass with that of all links below
    driven: bool = False  # nothing dynamic moves it


class Series(NamedTuple):
    """The links of a generic joint, each the child of the one before."""

    first: int
    last: int
    frames: tuple[Floats, Floats]  # the joint's: in the parent of the first link, and in the last
    is_forward: bool  # whether the last has frame a
    free: tuple[Axis, ...]
    coordinates: list[Coordinate]


class Site(NamedTuple):
    link: int
    pose: Floats  # (7,) in that link


class Pins(NamedTuple):
    body: Solid
    vertices: Ints
    link: int


@dataclass(eq=False)
class Mechanism:
    """Links come after their parents. Its freedoms are the velocities that the solver finds."""

    links: list[RigidLink] = field(default_factory=list)
    coordinates: list[Coordinate] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)
    frames: dict[Solid, Site] = field(default_factory=dict)  # of segments
    bodies: dict[Solid, Site] = field(default_factory=dict)  # centres of mass, which have a `body.pose`
    surfaces: dict[Solid, tuple[str, int]] = field(default_factory=dict)  # a part's name, and its copy
    pins: list[Pins] = field(default_factory=list)
    velocities: Floats = field(default_factory=lambda: np.zeros(0))  # (freedoms,) at the start
    placed: list[Floats] = field(default_factory=list)  # `start_poses`, before it was eased out of contact
    size: float = 1.0  # m
    is_anchored: bool = False

    @property
    def freedoms(self) -> int:
        return len(self.velocities)

    @property
    def sites(self) -> dict[Solid, Site]:
        """Where a solid is both, its frame."""
        return self.bodies | self.frames

    def is_driven(self, link: int) -> bool:
        return link == GROUND or self.links[link].driven
