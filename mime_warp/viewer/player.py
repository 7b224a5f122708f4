"""Runs a scene file for as long as it is viewed, and builds it anew whenever one of its files changes."""

import gc
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from mime_warp.core.errors import SceneError, SimulationError
from mime_warp.core.files import paths_in, tracking_reads
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.stepping import step_with_progress
from mime_warp.viewer.live.run import LiveRun
from mime_warp.viewer.session import Message, Session, watchable_speed

LOOK_EVERY = 0.25  # s between looks at the files. A change must last that long, since editors save in steps

Stamps = dict[Path, tuple[int, ...]]


class Player:
    """`build` reads the file at `path` and builds it, and `tell` prints a line for the terminal."""

    def __init__(
        self, path: Path, session: Session, build: Callable[[], Engine], tell: Callable[[str], None]
    ) -> None:
        self._path, self._session, self._build, self._tell = path, session, build, tell
        self._loaded = self._seen = _stamps([path.absolute()])
        self._looked_at = 0.0
        self._engine, self._run = self._load()
        settings = self._engine.settings
        session.set(speed=watchable_speed(settings.duration, settings.dt), can_reload=True)
        session.set(world=settings.record_world)

    def _load(self) -> tuple[Engine, LiveRun]:
        before = _stamps(self._loaded)  # so that an edit during the build is not missed
        with tracking_reads() as read:
            try:
                engine = self._build()
            finally:  # a refusal may be mended in a file that the last good scene did not have
                self._loaded = _stamps(paths_in(read)) | before
        self._loaded = _stamps(engine.inputs) | self._loaded
        run = LiveRun(engine, self._session, self._path.name)
        engine.watchers.append(run)
        self._session.show(run.source)
        return engine, run

    def advance(self) -> None:
        """Do what is due, or wait a moment. No step is taken while no page is open."""
        if self._has_changed() or self._run.is_reload_asked:
            self._reload()
        try:
            if steps := self._run.steps_due(self._engine.steps_per_launch, bool(self._session.pages)):
                step_with_progress(self._engine, steps, lambda _: None)
            else:
                self._run.rest()
        except SimulationError as error:
            way_on = "Press Reload." if self._engine.fault else "Reset starts again."
            if self._session.messages.get("run") != (told := Message("The run failed", f"{error} {way_on}")):
                self._tell(f"The run failed. {error}")
            self._session.set(playing=False, drag=None)
            self._session.tell("run", told)
            time.sleep(LOOK_EVERY)  # after a device's fault, every read fails too

    def _has_changed(self) -> bool:
        if time.monotonic() < self._looked_at + LOOK_EVERY:
            return False
        self._looked_at, before, self._seen = time.monotonic(), self._seen, _stamps(self._loaded)
        return self._seen != self._loaded and self._seen == before

    def _reload(self) -> None:
        session, self._run.is_reload_asked = self._session, False
        session.tell("busy", Message(f"Loading {self._path.name}", is_problem=False))
        try:
            self._engine, self._run = self._load()
            gc.collect()  # the last engine is in a cycle with its watcher, and may fill a GPU
            self._tell(f"Reloaded {self._path}.")
        except SceneError as error:
            text = "\n\n".join(f"{each.message}\n{each.fix}" for each in error.refusals)
            session.tell("file", Message(f"{self._path.name} is refused. The last good scene stays", text))
            self._tell(str(error))
        except SimulationError as error:
            session.tell("file", Message(f"{self._path.name} cannot be built", str(error)))
            self._tell(str(error))
        session.tell("busy", None)


def _stamps(paths: Iterable[Path]) -> Stamps:
    """What tells that a file has been written or replaced. It is empty for one that is missing."""
    stamps: Stamps = dict.fromkeys(paths, ())
    for path in stamps:
        with suppress(OSError, ValueError):
            status = path.stat()
            stamps[path] = status.st_mtime_ns, status.st_size, status.st_ino
    return stamps
