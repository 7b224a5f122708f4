"""Keeps each browser's page up to date, at the pace at which it draws."""

import asyncio
import json
import time
import traceback
from contextlib import suppress
from typing import Any

import viser

from mime_warp.viewer.page.commands import Commands
from mime_warp.viewer.page.drawing import Drawing, add_lights
from mime_warp.viewer.page.plots import Plots
from mime_warp.viewer.page.showing import Showing
from mime_warp.viewer.page.transport import Transport
from mime_warp.viewer.page.widgets import STYLE, box, hint
from mime_warp.viewer.session import Message, Session
from mime_warp.viewer.source import History, Source
from mime_warp.viewer.viser_internals import Receipts, Server

IN_FLIGHT = 2  # updates that a page may have yet to draw. It misses the frames that come meanwhile
DRAW_SECONDS, PANEL_SECONDS = 1 / 40, 0.2  # between updates, at the least
BUSY_SHARE, IDLE_SHARE = 0.03, 0.5  # of the time that pages may take, if the run is behind and if it is not
LONGEST_PAUSE = 0.5  # s
PANEL_WIDTH = 380  # pixels
MOUSE = "Drag to turn, right-drag to pan, scroll to zoom. Click a body to select it; Ctrl-drag to pull it."


class Panel:
    def __init__(self, gui: viser.GuiApi, session: Session, source: Source, drawing: Drawing) -> None:
        self._source = source
        with gui.add_folder(None) as self.root:
            self._transport = Transport(gui, session, source)
            tabs = gui.add_tab_group()
            # The first tab is the one that is open.
            names = ["Commands", "Show"] if source.sliders else ["Show", "Commands"]
            own = {
                name: tabs.add_tab(name)
                for name in ([*names, "Plots", "Notes"] if source.is_live else ["Show"])
            }
            with own["Show"]:
                self._showing = Showing(gui, session, source, lambda: drawing.aim(is_anew=True))
            if source.is_live:
                with own["Commands"]:
                    self._commands = Commands(gui, session, source)
                with own["Plots"]:
                    self._plots = Plots(gui, session, source)
                with own["Notes"]:
                    self._notes = gui.add_html("")
                gui.add_html(hint(MOUSE))

    def show(self, history: History, index: int) -> bool:
        """Returns whether it is all up to date."""
        self._transport.show(history, index)
        self._showing.show(frame := history.frames[index])
        if not self._source.is_live:
            return True
        notes = (box(Message("", note, is_problem=False)) for note in self._source.notes)
        self._notes.content = "".join(notes) or hint("Nothing was repaired or moved, and nothing is amiss.")
        self._plots.show(history.frames[: index + 1])
        return self._commands.show(frame)


class Page:
    def __init__(self, client: viser.ClientHandle, session: Session, camera: Any) -> None:
        """`camera` is what `close` gave for the last page, if any."""
        self._client, self._session, self._camera = client, session, camera
        self._receipts = Receipts(client)
        self._source: Source | None = None
        self._drawing: Drawing | None = None
        self._panel: Panel | None = None
        self._drawn: Any = None  # the frame and the count of changes that the drawing shows
        self._told: Any = None  # and those that the panel does
        self._told_at, self._told_changes = 0.0, -1
        self._is_counted = False
        self._task = asyncio.create_task(self._run())

    @property
    def is_up_to_date(self) -> bool:
        return self._told_changes == self._session.changes and not self._receipts.pending

    async def close(self) -> Any:
        """Returns where its camera was."""
        self._task.cancel()
        with suppress(asyncio.CancelledError):
            await self._task
        self._session.set(pages=self._session.pages - self._is_counted)
        if self._drawing:
            self._drawing.let_go()
        if not (self._source and self._is_counted):
            return self._camera
        return self._source.viewport, self._client.camera.position, self._client.camera.look_at

    async def _run(self) -> None:
        session, receipts, spent = self._session, self._receipts, time.thread_time()
        try:
            while True:
                while receipts.pending >= IN_FLIGHT:
                    receipts.arrived.clear()
                    await receipts.arrived.wait()
                if receipts.arrived.is_set() and not self._is_counted:
                    self._is_counted = True
                    session.set(pages=session.pages + 1)
                session.tick()
                with self._client.atomic():
                    if self._update():
                        receipts.ask()
                await asyncio.sleep(DRAW_SECONDS)  # in which it is encoded and sent
                cost, spent = time.thread_time() - spent, time.thread_time()
                share = BUSY_SHARE if self._source and self._source.is_behind else IDLE_SHARE
                if (pause := min(cost / share, LONGEST_PAUSE) - cost - DRAW_SECONDS) > 0.0:
                    await asyncio.sleep(pause)
        except Exception as error:  # the run goes on, and a page that froze would not say why
            traceback.print_exception(error)
            self._client.add_notification("This page has stopped", f"Reload it. The cause: {error!r}")

    def _update(self) -> bool:
        """Returns whether anything was sent."""
        session, changes, source = self._session, self._session.changes, self._session.source
        assert source
        if source is not self._source:
            self._lay_out(source)
        assert self._drawing
        assert self._panel
        history, cursor = source.history, session.cursor
        index = min(len(history.frames) - 1, len(history.frames) if cursor is None else cursor)
        state, now = (history.frames[index], changes), time.monotonic()
        is_drawing = state != self._drawn
        if is_drawing:
            self._drawn = state
            self._drawing.show(state[0])
        is_prompt = changes != self._told_changes and not session.drag
        is_telling = state != self._told and (is_prompt or now > self._told_at + PANEL_SECONDS)
        if is_telling:
            self._told = state if self._panel.show(history, index) else None
            self._told_at, self._told_changes = now, changes
        return is_drawing or is_telling

    def _lay_out(self, source: Source) -> None:
        client, before, self._source = self._client, self._source, source
        if self._drawing and self._panel:
            self._drawing.remove()
            self._panel.root.remove()
        self._drawing = Drawing(client, self._session, source)
        self._panel = Panel(client.gui, self._session, source, self._drawing)
        self._drawn = self._told = None
        client.gui.set_panel_label(source.title)
        self._receipts.run(f"document.title = {json.dumps(f'{source.title} - mime_warp')}")
        if not before and self._camera and self._camera[0] is source.viewport:
            self._drawing.look(*self._camera[1:])
        elif not before or before.viewport is not source.viewport:
            self._drawing.aim()


class Pages:
    """Gives each browser that connects a page of its own, so that a slow one holds up no other."""

    def __init__(self, server: Server, session: Session) -> None:
        self._pages: dict[int, Page] = {}
        self._camera: Any = None
        server.gui.configure_theme(show_logo=False, show_share_button=False)
        server.gui.main_panel.dock_right()
        server.gui.main_panel.set_width(PANEL_WIDTH)
        server.gui.add_html(STYLE)
        add_lights(server.scene)

        @server.on_client_connect
        async def open_page(client: viser.ClientHandle) -> None:
            self._pages[client.client_id] = Page(client, session, self._camera)

        @server.on_client_disconnect
        async def close_page(client: viser.ClientHandle) -> None:
            if page := self._pages.pop(client.client_id, None):
                self._camera = await page.close()

    def are_up_to_date(self) -> bool:
        return all(page.is_up_to_date for page in list(self._pages.values()))
