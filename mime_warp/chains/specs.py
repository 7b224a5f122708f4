"""What the kinds hand over, to be joined into mechanisms. All is in SI units and radians."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from mime_warp.arrays import Bools, Floats
from mime_warp.geometry.joint_axes import Axis
from mime_warp.graph.references import NodeReference
from mime_warp.model.bodies import RigidModel
from mime_warp.model.commands import Track
from mime_warp.robots.tendons import Tendon, Term
from mime_warp.robots.trees import Tree

SimpleType = Literal["fixed", "hinge", "slider", "ball", "distance", "spring"]
JointType = Literal[SimpleType, "generic"]
Mode = Literal["position", "velocity", "effort"]
Range = tuple[float, float]
UNLIMITED = (-math.inf, math.inf)


@dataclass(frozen=True)
class MountedTree:
    tree: Tree
    mount: NodeReference | None
    pose: Floats  # (7,) of its root, in the mount's own coordinates
    kinematic: bool
    floating_twist: Floats | None = None  # (6,) of its root's centre of mass, if nothing holds that
    self_collide: bool = True
    pattern: RigidModel | None = None  # the contact settings and colour of its links
    contact_elements: Mapping[str, str] = field(default_factory=dict)  # by frame, in place of the pattern's


@dataclass(frozen=True)
class WeldedPart:
    """The node's body, whose pose is so far in the mount's own coordinates."""

    mount: NodeReference | None


class Leader(NamedTuple):
    joint: NodeReference
    multiplier: float
    offset: float
    column: int = 0  # of the joint that follows


class Column(NamedTuple):
    """The settings of one of a joint's positions."""

    position: float  # as placed
    velocity: float | None
    lower: float
    upper: float
    stiffness: float
    damping: float


@dataclass(frozen=True)
class JointBetween:
    type: JointType
    a: NodeReference
    b: NodeReference | None
    anchor_a: Floats
    anchor_b: Floats | None
    orientation: Floats  # (4,) of its axes, in a. Those of a hinge or a slider have its axis as z
    columns: Sequence[Column]
    mimic: Leader | None
    collide_connected: bool
    free: tuple[Axis, ...] = ()  # of a generic one: the axis of each column
    reverse: bool = False  # its positions are those of b against a


@dataclass(frozen=True)
class DriveSpec:
    """Each array is one number, or one for each joint. None leaves a value to the build."""

    joints: Sequence[NodeReference]
    mode: Mode
    target: Floats | Track | None
    effort: Floats | None
    max_speed: Floats | None
    stiffness: Floats | None
    damping: Floats | None
    # It drives one joint, in degrees on a hinge; skips one that cannot be driven; and with no target, holds.
    is_actuator: bool = False


@dataclass(frozen=True)
class ActuatorSpec:
    """Its force is (gain + gain_slopes . [l, l']) control + bias - stiffness l - damping l', at length l."""

    name: str
    terms: Sequence[Term[NodeReference]]
    gain: float
    gain_slopes: Range
    bias: float
    stiffness: float
    damping: float
    control_range: Range
    force_range: Range


@dataclass(frozen=True)
class ActuatorsSpec:
    actuators: Sequence[ActuatorSpec]
    control: Floats | Track | None


@dataclass(frozen=True)
class TendonSpec:
    tendon: Tendon[NodeReference]


@dataclass(frozen=True)
class PinnedVertices:
    """The anchors of a body's mounted springs are numbered on from its particles. See model/anchors.py."""

    pins: Sequence[tuple[NodeReference | None, Bools]]  # a mount, and (copies, vertices) that it holds


MechanismSpec = (
    MountedTree | WeldedPart | JointBetween | DriveSpec | ActuatorsSpec | TendonSpec | PinnedVertices
)
