"""Does what the pages ask of a simulation, and keeps its steps to their speed."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from mime_warp.core.errors import SceneError, SimulationError
from mime_warp.simulation import access
from mime_warp.simulation.engine import Engine
from mime_warp.viewer.live.filming import FRAME_SECONDS, Film
from mime_warp.viewer.live.pulling import Pull, pull_of
from mime_warp.viewer.session import Grip, Message, Session, watchable_speed

SLACK = 0.05  # s that a run may fall behind and still make up
LONGEST_REST = 0.25  # s
PULL_RATE = 12.0  # rad/s, as it is watched: the least frequency of the mouse's spring
PULL_SAG = 0.03  # of the scene's size: the most that a body hangs below the mouse


class LiveRun:
    """A `Watcher` and a `Pacer` of an engine."""

    steps_to_go = 1 << 62  # it limits launches as a pacer instead

    def __init__(self, engine: Engine, session: Session, title: str) -> None:
        self._engine, self._session = engine, session
        self._film = Film(engine, session, title)
        self.source = self._film.source
        self.is_reload_asked = False
        self.close: Callable[[], None] = self.detach
        self._steps_asked = 0
        self._paced_at, self._owed = (
            time.perf_counter(),
            0.0,
        )  # the next step is due so many simulated s later
        self._rest = 0.0  # s
        self._was_cut = self._is_last = False  # of the launches of one call
        self._grip: Grip | None = None
        self._pull: Pull | None = None

    def attach(self, close: Callable[[], None]) -> None:
        """Watch and pace the steps that others take. `close` closes the viewer."""
        self.close, self._engine.pacer = close, self
        self._engine.watchers.append(self)

    def detach(self) -> None:
        self._engine.pacer = None
        self._engine.watchers.remove(self)
        with suppress(SimulationError):  # which has been raised already
            self._let_go()
            self._film.take()

    def admit(self, left: int, most: int) -> int:
        while not (count := self.steps_due(most)):
            self.rest()
        self._is_last, self._was_cut = self._was_cut and count == left, count < left
        return count

    def stepped(self, steps: int) -> None:
        if self._is_last:  # the caller may now be idle for long, as between the cells of a notebook
            self._film.take(is_whole=False)
        else:
            self._film.offer()

    def steps_due(self, most: int, is_watched: bool = True) -> int:
        """Serve the pages, and return how many steps to take now. If none, `rest` and ask again."""
        session, dt = self._session, self._engine.settings.dt
        session.changed.clear()
        self._serve()
        now = time.perf_counter()
        if session.playing and not session.pages:  # no page is left to play the history on
            session.cursor = None
        if not (session.playing and session.cursor is None and is_watched):
            self._paced_at, self._owed, self._rest, self.source.is_behind = now, 0.0, LONGEST_REST, False
            if self._film.is_stale:
                self._film.take()
            count = min(self._steps_asked, 1)
            self._steps_asked -= count
        else:
            due = self._paced_at + self._owed / session.speed
            self._rest, self.source.is_behind = min(due - now, LONGEST_REST), now - due > SLACK
            count = 0 if due > now else max(int(min(session.speed * FRAME_SECONDS / dt, most)), 1)
            count = min(count, 1) if session.drag else count
            if count:
                self._paced_at, self._owed, self._steps_asked = max(due, now - SLACK), count * dt, 0
        if count:
            self._apply_pull()
        return count

    def rest(self) -> None:
        """Wait until a step is due, or a page asks for something."""
        self._session.changed.wait(self._rest)

    def _serve(self) -> None:
        session = self._session
        while session.requests:
            request = session.requests.popleft()
            self._steps_asked += request == "step"
            self.is_reload_asked |= request == "reload"
            if request == "reset":
                self._engine.reset()
                self._film.clear()
                self._film.take()
                session.set(cursor=None, drag=None)
                session.tell("run", None)
        if session.commands:
            self._command()
            if not session.playing:
                self._film.take(is_whole=False)

    def _command(self) -> None:
        engine, session, world = self._engine, self._session, self._film.world
        while session.commands:
            slider, value = session.commands.popitem()
            try:
                values = engine.read(slider.node, slider.command, [world])
                np.moveaxis(values[0], 0, -1)[slider.place] = value  # in every copy
                access.command(engine, slider.node, slider.command, values, [world])
                session.tell("command", None)
            except SceneError as error:
                refusal = error.refusals[0]
                session.tell(
                    "command", Message("The command is refused", f"{refusal.message}\n{refusal.fix}")
                )

    def _apply_pull(self) -> None:
        engine, drag = self._engine, self._session.drag
        if (grip := drag.grip if drag else None) is not self._grip:
            self._let_go()
            self._grip, self._pull = grip, grip and self._pull_at(grip)
        if self._pull and drag:
            engine.stepper.extra_loads(self._pull.port).set(self._pull.rows, self._pull.loads(drag.target))
        self.source.pull = self._pull.force if self._pull else None

    def _let_go(self) -> None:
        if self._pull:
            self._engine.stepper.extra_loads(self._pull.port).clear()

    def _pull_at(self, grip: Grip) -> Pull | None:
        engine, settings = self._engine, self._engine.settings
        if self._session.source is not self.source or grip.body.node not in engine.plan.nodes:
            return None
        gravity = float(np.linalg.norm(engine.plan.conditions.gravity))
        rate = max(
            PULL_RATE / watchable_speed(settings.duration, settings.dt),
            math.sqrt(gravity / (PULL_SAG * self.source.viewport.size)),
        )
        return pull_of(engine, self._film.world, grip, rate)
