"""The panel beside the drawing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import viser

from mime_warp.viewer.page.commands import Commands
from mime_warp.viewer.page.plots import Plots
from mime_warp.viewer.page.showing import Showing
from mime_warp.viewer.page.transport import Transport
from mime_warp.viewer.page.widgets import box, hint
from mime_warp.viewer.session import Message, Session
from mime_warp.viewer.source import History, Source

MOUSE = "Drag to turn, right-drag to pan, scroll to zoom. Click a body to select it; Ctrl-drag to pull it."


class Panel:
    """Its tabs outlast a `source`, so that the one that is open stays so when the scene is reloaded."""

    def __init__(self, gui: viser.GuiApi, session: Session, source: Source) -> None:
        self._gui, self._session, self._source = gui, session, source
        self._places: dict[str, Any] = {"top": gui.add_folder(None)}
        first = ["Commands", "Show"] if source.sliders else ["Show", "Commands"]
        tabs = gui.add_tab_group()
        for name in [*first, "Plots", "Notes"] if source.is_live else ["Show"]:
            self._places[name] = tabs.add_tab(name)
        if source.is_live:
            gui.add_html(hint(MOUSE))
        self._contents: list[viser.GuiFolderHandle] = []

    @contextmanager
    def _within(self, place: str) -> Iterator[None]:
        with self._places[place], self._gui.add_folder(None) as folder:
            self._contents.append(folder)
            yield

    def lay_out(self, source: Source, aim: Callable[[], None]) -> None:
        """`aim` fits the camera to the scene."""
        while self._contents:
            self._contents.pop().remove()
        self._source, given = source, (self._gui, self._session, source)
        with self._within("top"):
            self._transport = Transport(*given)
        with self._within("Show"):
            self._showing = Showing(*given, aim)
        if source.is_live:
            with self._within("Commands"):
                self._commands = Commands(*given)
            with self._within("Plots"):
                self._plots = Plots(*given)
            with self._within("Notes"):
                self._notes = self._gui.add_html("")

    def show(self, history: History, index: int) -> bool:
        """Returns whether it is all up to date."""
        self._transport.show(history, index)
        self._showing.show(frame := history.frames[index])
        if not self._source.is_live:
            return True
        notes = (box(Message("", note, is_problem=False)) for note in self._source.notes)
        self._notes.content = "".join(notes) or hint("There are no notes.")
        self._plots.show(history.frames[: index + 1])
        return self._commands.show(frame)
