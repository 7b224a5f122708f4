"""Keeps each browser's page up to date, at the pace at which it draws."""

import asyncio
import json
import time
import traceback
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from typing import Any

import viser

from mime_warp.viewer.page.drawing import Drawing, add_lights
from mime_warp.viewer.page.panel import Panel
from mime_warp.viewer.page.widgets import STYLE
from mime_warp.viewer.session import Session
from mime_warp.viewer.source import Source
from mime_warp.viewer.viser_internals import Receipts, Server

IN_FLIGHT = 2  # updates that a page may have yet to draw. It misses the frames that come meanwhile
DRAW_SECONDS, PANEL_SECONDS = 1 / 40, 0.2  # between updates, at the least
BUSY_SHARE, IDLE_SHARE = 0.03, 0.5  # of the time that pages may take, if the run is behind and if it is not
LONGEST_PAUSE, LONGEST_CLOSE = 0.5, 5.0  # s
PANEL_WIDTH = 380  # pixels


class Page:
    def __init__(self, client: viser.ClientHandle, session: Session, camera: Any) -> None:
        """`camera` is what `close` gave for the last page, if any."""
        self._client, self._session, self._camera = client, session, camera
        self._receipts = Receipts(client)
        self._source: Source | None = None
        self._drawing: Drawing | None = None
        assert session.source
        self._panel = Panel(client.gui, session, session.source)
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
                    self._place_camera()  # again, since the panel has only now taken its part of the window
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
        self._drawing.refit()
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
        if self._drawing:
            self._drawing.remove()
        self._drawing = Drawing(client, self._session, source)
        self._panel.lay_out(source, partial(self._drawing.aim, is_anew=True))
        self._drawn = self._told = None
        client.gui.set_panel_label(source.title)
        self._receipts.run(f"document.title = {json.dumps(f'{source.title} - mime_warp')}")
        if before and before.viewport is not source.viewport:
            self._drawing.aim()
        elif not before:
            self._place_camera()

    def _place_camera(self) -> None:
        assert self._drawing
        if self._camera and self._source and self._camera[0] is self._source.viewport:
            self._drawing.look(*self._camera[1:])
        else:
            self._drawing.aim()


class Pages:
    """Gives each browser that connects a page of its own, so that a slow one holds up no other."""

    def __init__(self, server: Server, session: Session) -> None:
        self._pages: dict[int, Page] = {}
        self._camera: Any = None
        self._loop = server.get_event_loop()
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

    def close(self) -> None:
        """From another thread, before the server stops: viser warns of what a page sends after that."""

        async def close_all() -> None:
            while self._pages:
                await self._pages.popitem()[1].close()

        wait([asyncio.run_coroutine_threadsafe(close_all(), self._loop)], LONGEST_CLOSE)

    def are_up_to_date(self) -> bool:
        return all(page.is_up_to_date for page in list(self._pages.values()))
