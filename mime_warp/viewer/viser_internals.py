"""All that relies on viser's private names, which is why pyproject.toml holds it to one minor release.

viser takes no socket, checks no origin, opens a public tunnel when a page asks, and sends as fast as a
browser's socket reads, however slowly its page draws.
"""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any
from unittest.mock import patch
from weakref import WeakSet

import rich
import viser
import websockets.asyncio.server as sockets
from viser import _messages
from websockets.http11 import Request, Response

from mime_warp.viewer.listening import POLICY, Listener

RECEIPT = "mime-warp receipt"
ASK_RECEIPT = (
    "requestAnimationFrame(() => window.__viserMutable.sendMessage("
    f"{{type: 'GuiUpdateMessage', uuid: '{RECEIPT}', updates: {{}}}}))"
)
LONGEST_MESSAGE = 1 << 20  # bytes, from a page

_patching = threading.Lock()
# A refusal is no fault, and nor is a probe of the port, which SSH and editors make.
_log = logging.getLogger(__name__)
_log.addFilter(lambda record: record.msg != "opening handshake failed")


class Server(viser.ViserServer):
    """It serves on the `listener`'s socket, and only those whom that accepts."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._sockets: WeakSet[sockets.ServerConnection] = WeakSet()
        self._is_guarded, serve = False, sockets.serve

        def guarded_serve(handler: Any, *_: Any, process_request: Any, **options: Any) -> Any:
            self._is_guarded = True
            options |= {"max_size": LONGEST_MESSAGE, "create_connection": self._connect, "logger": _log}
            return serve(
                handler, sock=listener.socket, process_request=self._guard(process_request), **options
            )

        with _patching, _quiet(), patch.object(sockets, "serve", guarded_serve):
            super().__init__(host="127.0.0.1", port=0, verbose=False)
        if not self._is_guarded:
            self.stop()
            raise RuntimeError(f"viser {viser.__version__} cannot be guarded. Install mime-warp[view] again.")

    def _connect(self, *arguments: Any, **options: Any) -> sockets.ServerConnection:
        self._sockets.add(connection := sockets.ServerConnection(*arguments, **options))
        return connection

    def _guard(self, answer: Callable[..., Response | None]) -> Callable[..., Response | None]:
        def guarded(connection: sockets.ServerConnection, request: Request) -> Response | None:
            host, origins = (", ".join(request.headers.get_all(name)) for name in ("Host", "Origin"))
            if objection := self._listener.objection(host, origins or None):
                return connection.respond(HTTPStatus.FORBIDDEN, objection)
            response = answer(connection, request)
            if response and "?" in request.path:
                # A query can make viser's page run another server's code, which would then have our origin.
                response = connection.respond(HTTPStatus.SEE_OTHER, "")
                response.headers["Location"] = "/"
            if response:
                response.headers["Content-Security-Policy"] = POLICY.format(host=host)
            return response

        return guarded

    def request_share_url(self, verbose: bool = True) -> None:
        """No tunnel is opened, whoever asks."""

    def stop(self) -> None:
        loop = self.get_event_loop()

        def hang_up() -> None:
            """Or a stalled browser, or a connection that it keeps in reserve, would be waited for."""
            for connection in list(self._sockets):
                if hasattr(connection, "transport"):
                    connection.transport.abort()
            loop.call_later(0.05, hang_up)  # for those that are only now being accepted

        loop.call_soon_threadsafe(hang_up)
        with _quiet():
            super().stop()


class Receipts:
    """Counts the updates that a page has been sent and has not yet drawn. A hidden tab draws none."""

    def __init__(self, client: viser.ClientHandle) -> None:
        self.pending = 0
        self.arrived = asyncio.Event()
        self._connection = client._websock_connection  # noqa: SLF001
        self._connection.register_handler(_messages.GuiUpdateMessage, self._receive)

    def run(self, script: str) -> None:
        """Run JavaScript in the page."""
        self._connection.queue_message(_messages.RunJavascriptMessage(script))

    def ask(self) -> None:
        self.pending += 1
        self.run(ASK_RECEIPT)

    def _receive(self, _: object, message: _messages.GuiUpdateMessage) -> None:
        if message.uuid == RECEIPT and self.pending:
            self.pending -= 1
            self.arrived.set()


@contextmanager
def _quiet() -> Iterator[None]:
    """viser prints a banner, with an address that is not ours."""
    console = rich.get_console()
    before, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = before
