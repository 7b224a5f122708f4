"""What a page is drawn from: a running simulation, or a recording."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from mime_warp.arrays import Floats
from mime_warp.exporters.channels import Channel
from mime_warp.exporters.frames import Visual
from mime_warp.viewer.viewport import Viewport


class Vectors(NamedTuple):
    """To be drawn as arrows."""

    tails: Floats  # (n, 3) m
    vectors: Floats  # (n, 3)
    units: str


class StepCost(NamedTuple):
    """Means over the steps since the frame before."""

    seconds: float
    collision_passes: float
    newton_iterations: float
    linear_iterations: float


@dataclass(frozen=True, eq=False)
class Frame:
    """One instant of one world. It is never changed, so any thread may read it."""

    time: float  # s, on that world's clock
    moving: Callable[[], dict[str, Floats]]  # as `RecordedFrame.moving`
    ports: Mapping[tuple[str, str], Floats] = field(default_factory=dict)  # by node and name: (copies, ...)
    fields: Mapping[str, Vectors] = field(default_factory=dict)
    contacts: Mapping[str, Any] | None = None  # as from `sim.contacts`
    images: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # by camera: (height, width, 3)
    cost: StepCost | None = None


class History(NamedTuple):
    frames: Sequence[Frame]
    clocks: Sequence[float]  # s, one for each. Unlike a frame's time, they rise through a reset


class Slider(NamedTuple):
    """One number of a command."""

    node: str
    command: str
    place: tuple[int, ...]  # in one copy's value
    label: str
    units: str
    low: float
    high: float
    is_switch: bool = False


class NodeFacts(NamedTuple):
    kind: str
    copies: int
    frames: Sequence[str]
    ports: Mapping[str, Channel]  # those that frames hold


@dataclass(eq=False, kw_only=True)
class Source:
    """Only its last four fields change, and each is replaced whole."""

    title: str
    up: Literal["y", "z"]
    interval: float  # s between frames, at the least
    viewport: Viewport
    visuals: Sequence[Visual]
    collisions: Sequence[Visual] = ()  # the shapes that touch
    is_live: bool = False
    worlds: int = 1
    nodes: Mapping[str, NodeFacts] = field(default_factory=dict)
    sliders: Sequence[Slider] = ()
    cameras: Sequence[str] = ()
    has_fields: bool = False
    history: History = field(default_factory=lambda: History((), ()))
    notes: Sequence[str] = ()
    pull: float | None = None  # N, while the mouse holds a body
    is_behind: bool = False  # the run cannot keep the chosen speed, and so has no time to spare

    def __post_init__(self) -> None:
        self.title = self.title.encode(errors="replace").decode()  # a file's name need not be UTF-8
