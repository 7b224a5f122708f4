"""What the users of a viewer have chosen. All pages share it, so one that is reloaded shows the same."""

import math
import threading
import time
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from mime_warp.arrays import Floats
from mime_warp.viewer.source import Frame, Slider, Source

WATCHABLE = (0.2, 60.0)  # s: a run that lasts so long is shown in real time
LONGEST_STEP = 0.1  # s, as it is shown

Topic = Literal["file", "run", "command", "save", "busy"]
Request = Literal["step", "reset", "reload"]


class Message(NamedTuple):
    heading: str
    text: str = ""
    is_problem: bool = True


class Selection(NamedTuple):
    node: str
    copy: int = 0
    row: int = 0  # of a port that has one for each frame or vertex


class Grip(NamedTuple):
    """Where the mouse took hold of a body."""

    body: Selection
    point: Floats  # (3,) m, in the world
    frame: Frame  # that was shown then


class Drag(NamedTuple):
    grip: Grip
    target: Floats  # (3,) m, in the world


@dataclass(eq=False)
class Session:
    """Two threads use it with no lock, so each field is replaced whole, or is safe by itself."""

    playing: bool
    speed: float = 1.0  # simulated seconds in a second
    source: Source | None = None
    world: int = 0
    cursor: int | None = None  # the frame of the history that is shown; None for the present
    shapes: str = "visual"
    see_through: bool = False
    contacts: bool = False
    frames: bool = False
    fields: bool = False
    cameras: bool = False
    follow: bool = True
    selected: Selection | None = None
    port: str = ""  # of the selected node, to be plotted
    drag: Drag | None = None
    messages: dict[Topic, Message] = field(default_factory=dict)
    commands: dict[Slider, float] = field(default_factory=dict)  # until the run takes them
    requests: deque[Request] = field(default_factory=deque)  # likewise
    can_reload: bool = False
    pages: int = 0  # that are open, and have drawn the scene
    changes: int = 0  # of what is above, so far
    changed: threading.Event = field(default_factory=threading.Event)  # wakes the thread that steps
    _ticked: float = 0.0
    _ahead: float = 0.0  # simulated s past the cursor's frame

    def set(self, **values: Any) -> None:
        vars(self).update(values)
        self.changes += 1
        self.changed.set()

    def ask(self, request: Request) -> None:
        self.requests.append(request)
        self.changed.set()

    def tell(self, topic: Topic, message: Message | None) -> None:
        """Show a message in place of the last on its topic. None takes that away."""
        if self.messages.get(topic) != message:
            others = {key: each for key, each in self.messages.items() if key != topic}
            self.set(messages=others | ({topic: message} if message else {}))

    def show(self, source: Source) -> None:
        """Put `source` in place of the last one, and keep the choices that still make sense."""
        if self.source and self.source.viewport.suits(source.viewport):
            source.viewport = self.source.viewport
        self.frames |= not any(len(each.triangles) for each in source.visuals)  # a robot with no meshes
        self.commands.clear()
        self.requests.clear()
        self.set(source=source, cursor=None if source.is_live else 0, drag=None, messages={})

    def scrub(self, index: int) -> None:
        """Pause at that frame of the history."""
        assert self.source
        last = len(self.source.history.frames) - 1
        is_present = self.source.is_live and index >= last
        self.set(playing=False, cursor=None if is_present else min(max(index, 0), last))

    def step(self) -> None:
        if self.cursor is not None:
            return self.scrub(self.cursor + 1)
        self.set(playing=False)
        self.ask("step")

    def reset(self) -> None:
        if self.source and self.source.is_live:
            return self.ask("reset")
        self.set(cursor=0)

    def tick(self) -> None:
        """Play the history on from the cursor: up to the present, or round and round if it has none."""
        now, cursor, source = time.monotonic(), self.cursor, self.source
        elapsed, self._ticked = min(now - self._ticked, 1.0), now
        if not self.playing or cursor is None or not source:
            self._ahead = 0.0
        elif cursor >= len(clocks := source.history.clocks) - 1:
            self._ahead, self.cursor = 0.0, None if source.is_live else 0
            self.changed.set()
        elif math.isinf(self.speed):
            self.cursor = cursor + 1
        else:
            wanted = clocks[cursor] + self._ahead + elapsed * self.speed
            index = bisect_right(clocks, wanted) - 1
            self._ahead, self.cursor = wanted - clocks[index], index


def watchable_speed(duration: float, step: float) -> float:
    """Real time, unless a run of `duration` and `step`, in s, would then be a flash or a crawl."""
    is_watchable = not duration or WATCHABLE[0] <= duration <= WATCHABLE[1]
    speed = 1.0 if is_watchable else 10.0 ** math.floor(math.log10(duration))
    return max(speed, 10.0 ** math.ceil(math.log10(step / LONGEST_STEP)))
