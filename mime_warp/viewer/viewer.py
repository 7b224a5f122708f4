"""A server with its pages, and `sim.view`."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from numbers import Real
from typing import TYPE_CHECKING, Self

from mime_warp.core.errors import SimulationError, refuse, require_extra
from mime_warp.core.interrupts import uninterrupted
from mime_warp.viewer.listening import Listener
from mime_warp.viewer.session import Message, Session, watchable_speed

if TYPE_CHECKING:
    from mime_warp.simulation.engine import Engine

FAREWELL = 0.5  # s, at most, for pages to be sent the last state
OPEN_TO_ALL = "Anyone who can reach it can watch and steer the run, and save frames in this folder."


class Viewer:
    """It serves pages at `url` until it is closed, as by the end of a `with` block.

    Only `url` and `close` are public.
    """

    def __init__(self, host: str, port: int | None) -> None:
        require_extra("view", "viser", "The viewer")
        self._listener = Listener(host, port)
        self.url = self._listener.url
        self._closing = ExitStack()
        self._closing.enter_context(self._listener.socket)
        self._session: Session | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._session and isinstance(error, SimulationError):
            self._session.tell("run", Message("The run failed", str(error)))
        self.close()

    def __repr__(self) -> str:
        return f"<viewer at {self.url}>"

    def close(self) -> None:
        """Stop serving, and free the port. Closing it again does nothing."""
        with uninterrupted():
            self._closing.close()

    def serve(self, session: Session) -> None:
        """Start answering, and print the address."""
        from mime_warp.viewer.page.page import Pages
        from mime_warp.viewer.viser_internals import Server

        with uninterrupted():
            server = Server(self._listener)
            self._closing.callback(server.stop)
        self._session, pages = session, Pages(server, session)
        self._closing.callback(pages.close)

        def say_farewell() -> None:
            ended = Message("The viewer has closed", "This is the last that it showed.", is_problem=False)
            session.tell("busy", ended)
            deadline = time.monotonic() + FAREWELL
            while not pages.are_up_to_date() and time.monotonic() < deadline:
                time.sleep(0.02)

        self._closing.callback(say_farewell)
        warning = "" if self._listener.is_loopback else f"\n{OPEN_TO_ALL}"
        print(f"The viewer is at {self.url}{warning}", flush=True)

    def on_close(self, action: Callable[[], None]) -> None:
        self._closing.callback(action)


def view(engine: "Engine", host: str, port: int | None, paused: bool, speed: float | None) -> Viewer:
    """Show the steps that others take. It replaces a viewer that the engine has, as when a cell is rerun."""
    from mime_warp.viewer.live.run import LiveRun

    if speed is not None and not (isinstance(speed, Real) and 0.0 < speed <= math.inf):
        raise refuse("setting.invalid", f"{speed!r} is no speed.", "Give 1 for real time, or math.inf.")
    if engine.pacer:
        engine.pacer.close()
    with ExitStack() as failing:
        viewer, settings = failing.enter_context(Viewer(host, port)), engine.settings
        speed = speed or watchable_speed(settings.duration, settings.dt)
        session = Session(not paused, float(speed), world=settings.record_world)
        run = LiveRun(engine, session, "simulation")
        session.show(run.source)
        viewer.serve(session)
        run.attach(viewer.close)
        viewer.on_close(run.detach)
        failing.pop_all()
    return viewer
