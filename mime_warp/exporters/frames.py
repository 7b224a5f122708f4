"""The plain data that a simulation hands to its exporters."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from mime_warp.arrays import Floats, Ints
from mime_warp.model.bodies import Motion

ROOT_FRAME = "world"  # of a bag
SensorType = Literal["imu", "force_torque", "range", "scan", "points", "camera"]


@dataclass(frozen=True)
class Visual:
    """How one node, or one mesh of a link, looks.

    `motion` says what a frame holds for it:
    - "fixed": nothing. `vertices` are in the shape's own frame, placed by `poses`.
    - "rigid": poses (copies, 7). `vertices` are in the body's axes, centred on its centre of mass.
    - "deformable": world positions (copies, len(vertices), 3). `triangles` may leave vertices unused.

    A rod has `radii`. Its vertices are its centreline, in order, and its triangles are its segments, as
    (a, b, b). `placement.py` gives the triangles and the vertices of its tube.
    """

    name: str
    motion: Motion
    vertices: Floats  # (n, 3) m; empty for a plane
    triangles: Ints  # (m, 3), counter-clockwise; empty for a plane
    poses: Floats  # (copies, 7) at the start: position in m, then a unit quaternion (w, x, y, z)
    color: tuple[float, float, float] | None = None  # None: the exporter picks one
    below: tuple[str, ...] = ()  # of a link: the names from its node's down to its own
    shape: str = "mesh"  # the name of its `CollisionShape`. A plane's normal is the +z axis of each pose
    radii: Floats | None = None  # (n,) m, of a rod

    @property
    def is_loop(self) -> bool:
        """For a rod: whether its last vertex is joined to its first."""
        return len(self.triangles) == len(self.vertices)

    @property
    def path(self) -> tuple[str, ...]:
        return self.below or (self.name,)


@dataclass(frozen=True)
class ArrowSet:
    """A port that is drawn as arrows."""

    name: str  # "<node>/<port>"
    count: int
    units: str  # sets with the same units are drawn to one scale
    length: float  # m: the drawn length of the longest such arrow in the whole run
    box: Floats  # (2, 3) m: about where they are at the start


class BagPoses(NamedTuple):
    """The copies or the frames of a node, in a bag."""

    names: list[str]
    node: str
    port: str | None  # "<node>/<port>" of the poses; None if a frame has them in `moving` or `sensors`


class PortRow(NamedTuple):
    path: str  # "<node>/<port>"
    row: int


class BagJoint(NamedTuple):
    """A joint in a ROS 2 bag. Each number is read from a port, or is a constant."""

    name: str
    position: PortRow
    velocity: PortRow | float
    effort: PortRow | float


class BagSensor(NamedTuple):
    """A sensor in a ROS 2 bag. A rangefinder's `type` follows from its rays."""

    node: str
    type: SensorType
    copies: int
    directions: Floats | None = None  # (rays, 3) of a rangefinder


@dataclass(frozen=True)
class RecordingLayout:
    """What stays the same through a recording."""

    visuals: tuple[Visual, ...]
    up: Literal["y", "z"]
    frame_interval: float  # s of simulated time between frames
    arrows: tuple[ArrowSet, ...] = ()


@dataclass(frozen=True)
class RecordedFrame:
    """One recorded instant. The arrays belong to the frame: an exporter may keep them."""

    time: float  # s. It rises from frame to frame; the last gap may be shorter than the frame interval
    moving: dict[str, Floats]  # by node name, for the one world that is drawn; see `Visual`
    ports: dict[str, Floats]  # by "<node>/<port>", each (worlds, copies, ...)
    arrows: dict[str, Floats] = field(default_factory=dict)  # likewise; (n, 2, 3): tails in m, and vectors
    # For a bag, of the one world: by "<node>/<name>", each (copies, ...). The names are `pose`, those of its
    # ports without their namespace, a rangefinder's `max_range`, and a camera's images and `fov`.
    sensors: dict[str, Floats] = field(default_factory=dict)
