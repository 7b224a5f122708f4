"""The top of the panel: messages, the state of the run, and what plays it."""

import asyncio
import math
from pathlib import Path
from typing import Any

import viser

from mime_warp.core.errors import SceneError, SimulationError
from mime_warp.viewer.page.widgets import box, on_input, table
from mime_warp.viewer.saving import save_frames
from mime_warp.viewer.session import Message, Session
from mime_warp.viewer.source import Frame, History, Source
from mime_warp.viewer.units import quantity

SPEEDS = (0.001, 0.01, 0.1, 0.25, 0.5, 1.0, 2.0, 10.0, math.inf)
SAVING = Message("Saving the frames", is_problem=False)


def _speed_name(speed: float) -> str:
    named = {1.0: "real time", math.inf: "as fast as it goes"}
    return named.get(speed, f"{speed:g} \N{MULTIPLICATION SIGN} real time")


class Transport:
    def __init__(self, gui: viser.GuiApi, session: Session, source: Source) -> None:
        self._session, self._source = session, source
        self._messages, self._status = gui.add_html(""), gui.add_html("")
        self._buttons = on_input(gui.add_button_group("Run", self._actions()), self._act)
        self._slider = on_input(gui.add_slider("History", 0, 1, 1, 0, marks=()), session.scrub)
        speeds = {_speed_name(each): each for each in sorted({*SPEEDS, session.speed})}
        self._speed: Any = gui.add_dropdown("Speed", list(speeds))
        on_input(self._speed, lambda name: session.set(speed=speeds.get(name, 1.0)))
        last = source.worlds - 1
        self._world: Any = gui.add_number("World", 0, min=0, max=last, step=1, visible=last > 0)
        on_input(self._world, lambda world: session.set(world=min(max(world, 0), last), drag=None))
        if source.is_live:
            options = ["Save as USD", *["Reload"] * session.can_reload]
            on_input(gui.add_button_group("File", options), self._act)
        self._saving: asyncio.Future[None] | None = None

    def _actions(self) -> tuple[str, ...]:
        return "Pause" if self._session.playing else "Play", "Step", "Reset"

    def _act(self, action: str) -> None:
        session = self._session
        session.tell("save", None if session.messages.get("save") != SAVING else SAVING)
        if action in ("Play", "Pause"):
            session.set(playing=action == "Play")
        elif action == "Step":
            session.step()
        elif action == "Reset":
            session.reset()
        elif action == "Reload":
            session.ask("reload")
        elif action == "Save as USD" and session.messages.get("save") != SAVING:
            session.tell("save", SAVING)
            self._saving = asyncio.ensure_future(asyncio.to_thread(self._save))

    def _save(self) -> None:
        try:
            told = Message("The frames are saved", str(save_frames(self._source, Path.cwd())), False)
        except SceneError as error:
            fix = "Start the viewer in a folder that you may write to."
            told = Message("The frames are not saved", f"{error.refusals[0].message}\n{fix}")
        except (SimulationError, OSError) as error:
            told = Message("The frames are not saved", str(error))
        self._session.tell("save", told)

    def show(self, history: History, index: int) -> None:
        session = self._session
        self._messages.content = "".join(map(box, session.messages.values()))
        self._status.content = table(self._facts(history.frames[index]))
        self._buttons.options = self._actions()
        self._slider.max, self._slider.value = max(len(history.frames) - 1, 1), index
        self._speed.value = _speed_name(session.speed)
        self._world.value = min(session.world, self._source.worlds - 1)

    def _facts(self, frame: Frame) -> list[tuple[str, str]]:
        source = self._source
        decimals = max(0, math.ceil(-math.log10(source.interval) + 0.3))
        rows = [("Time", f"{frame.time:.{decimals}f} s")]
        if source.is_live:
            took, counts = "-", "-"
            if cost := frame.cost:
                took = quantity(cost.seconds, "s")
                counts = "collision {:.0f}, Newton {:.0f}, linear {:.0f}".format(*cost[1:])
            rows += [(f"A step of {quantity(source.interval, 's')} takes", took), ("Iterations", counts)]
        if self._session.drag and source.pull is not None:
            rows[0] = "Time", f"{rows[0][1]}, pulling with {quantity(source.pull, 'N')}"
        return rows
