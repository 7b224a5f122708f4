"""A segment's frames and joints. All is in SI units and radians."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike

from mime_warp.arrays import Floats, Ints
from mime_warp.core.settings import AFTER_FORMAT_1, INTERNAL
from mime_warp.geometry.joint_axes import Axis
from mime_warp.geometry.primitives import RoundSolid
from mime_warp.robots.tendons import Tendon


@dataclass(frozen=True, eq=False)
class Frame:
    """It is welded to its `parent` unless a joint moves it. The one frame with no parent is the root."""

    name: str
    parent: str | None = None
    _: KW_ONLY
    position: ArrayLike = (0.0, 0.0, 0.0)  # in its parent, with its joint at zero
    orientation: ArrayLike = (1.0, 0.0, 0.0, 0.0)  # (w, x, y, z)
    mass: float = 0.0
    center_of_mass: ArrayLike = (0.0, 0.0, 0.0)  # in the frame
    inertia: ArrayLike = ((0.0, 0.0, 0.0),) * 3  # about the centre of mass, in the frame's axes
    is_site: bool | None = field(default=None, metadata=AFTER_FORMAT_1)  # it only marks a place on its parent


class Coupling(NamedTuple):
    """A joint's position is `multiplier` times that of `joint`, plus `offset`."""

    joint: str
    multiplier: float = 1.0
    offset: float = 0.0


class FreeAxis(NamedTuple):
    """One axis of a `joint` that has several, which move their frame as those of a generic joint do."""

    joint: str
    type: str  # as its file calls it
    axis: Axis
    orientation: ArrayLike  # (w, x, y, z) of that joint's axes, in the frame


class Mounting(NamedTuple):
    """What a joint of MJCF has beside. Several may move one frame, each carrying the next in the list."""

    anchor: ArrayLike = (0.0, 0.0, 0.0)  # a point of its axis, in the frame
    reference: float = 0.0  # the position at which the frame lies as it is placed
    stiffness: float = 0.0
    rest: float = 0.0  # the position that its spring pulls to
    cone: float = math.inf  # the most that a ball joint turns, about any axis


@dataclass(frozen=True, eq=False)
class FrameJoint:
    """Turns `frame` about, or slides it along, an `axis` through its origin and in its own axes."""

    name: str
    frame: str
    type: Literal["revolute", "prismatic"]
    axis: ArrayLike
    _: KW_ONLY
    lower: float = -math.inf
    upper: float = math.inf
    effort: float = math.inf  # what a drive takes, unless it gives its own
    max_speed: float = math.inf  # likewise
    damping: float = 0.0
    friction: float = 0.0
    armature: float = 0.0
    mimic: Coupling | None = field(default=None, metadata=INTERNAL)
    within: FreeAxis | None = field(default=None, metadata=AFTER_FORMAT_1)  # internal too
    mounting: Mounting | None = field(default=None, metadata=AFTER_FORMAT_1)  # likewise
    position: float = 0.0  # at the start
    velocity: float = 0.0
    command: str | None = None  # a scalar command of the segment, which is the target of its position


class LinkMesh(NamedTuple):
    """A mesh in the coordinates of its frame."""

    vertices: Floats  # (n, 3)
    triangles: Ints  # (m, 3), counter-clockwise
    volume: float = 0.0  # zero unless it bounds a solid
    color: tuple[float, float, float] | None = None
    primitive: RoundSolid | None = None  # that it is the mesh of
    name: str = ""
    contact_element: str | None = None  # if it is not that of its link


class Closure(NamedTuple):
    """Closes a loop: a pose in frame `a` stays at one in frame `b`, or in the tree's mount."""

    name: str
    type: Literal["point", "fixed"]  # the first leaves the rotation free
    a: str
    b: str | None
    poses: tuple[Floats, Floats]


class Couplings(NamedTuple):
    """What MJCF adds to a tree."""

    closures: Sequence[Closure] = ()
    tendons: Sequence[Tendon[str]] = ()
    apart: Collection[tuple[str, str]] = ()  # the frames that never touch. All others do, neighbours too
    twist: Floats | None = None  # (6,) of the root's centre of mass at the start, if its file lets it float
    controls: Mapping[str, float] = {}  # that its keyframe gives, by actuator


@dataclass(frozen=True, eq=False)
class Tree:
    """`frames` and `joints` are in the order of the ports' rows; a child may come before its parent."""

    frames: Sequence[Frame]
    joints: Sequence[FrameJoint] = ()
    _: KW_ONLY
    collisions: Mapping[str, Sequence[LinkMesh]] = field(default_factory=dict, metadata=INTERNAL)  # by frame
    visuals: Mapping[str, Sequence[LinkMesh]] = field(default_factory=dict, metadata=INTERNAL)
    welds: Sequence[str] = field(default=(), metadata=INTERNAL)  # the names of its fixed joints
    couplings: Couplings | None = field(default=None, metadata=AFTER_FORMAT_1)  # internal too
    notes: Sequence[str] = ()
