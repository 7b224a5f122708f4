"""Where the viewer listens, and whom it answers."""

import errno
import ipaddress
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from mime_warp.core.errors import refuse

DEFAULT_PORTS = (*range(8080, 8100), 0)  # the first that is free; 0 leaves the choice to the system
# The page holds all its own code and fonts, so it may fetch nothing. No other page may frame it.
POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' blob:; style-src 'unsafe-inline'; "
    "img-src data: blob:; font-src data:; worker-src blob: data:; "
    "connect-src 'self' ws://{host} data: blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)


class Listener:
    """A bound socket. Without a `port`, it takes the first free one from 8080 up."""

    def __init__(self, host: str, port: int | None) -> None:
        if port is not None and (type(port) is not int or not 0 <= port <= 65535):
            raise refuse(
                "setting.invalid", f"{port!r} is no port.", "Give one from 1 to 65535, or 0 for any."
            )
        if not isinstance(host, str) or not host:  # an empty one would mean every interface
            raise refuse("setting.invalid", f"{host!r} is no host.", "Give an address, such as 127.0.0.1.")
        self.socket = _bind(host, DEFAULT_PORTS if port is None else (port,))
        bound, number = self.socket.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        self.is_loopback = address.is_loopback
        self._names = {
            "localhost",
            host.lower(),
            *([] if self.is_loopback else [socket.gethostname().lower()]),
        }
        shown = socket.gethostname() if address.is_unspecified else host
        self.url = f"http://{f'[{shown}]' if ':' in shown else shown}:{number}"

    def objection(self, host: str, origin: str | None) -> str | None:
        """Why a request with these headers is refused, if it is. Any port will do, since SSH may map it."""
        if not self._is_own(host):  # another site can point its own name at this machine: DNS rebinding
            return "The viewer does not answer to this name. Use its IP address, or give the name to --host."
        if origin is not None and origin.lower() != f"http://{host.lower()}":
            return "The viewer accepts no connection from another site's page."
        return None

    def _is_own(self, host: str) -> bool:
        with suppress(ValueError):
            parts = urlsplit(f"//{host}")
            if parts.netloc == host and "@" not in host and parts.port != 0:
                return parts.hostname in self._names or bool(ipaddress.ip_address(parts.hostname or ""))
        return False


def _bind(host: str, ports: tuple[int, ...]) -> socket.socket:
    port, *others = ports
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        code = getattr(error, "errno", None)
        if code == errno.EADDRINUSE and others:
            return _bind(host, ports[1:])
    if code in (errno.EADDRINUSE, errno.EACCES):
        problem = "is in use" if code == errno.EADDRINUSE else "is reserved"
        fix = "Give another with --port or port=, or leave it out to take a free one."
        raise refuse("setting.invalid", f"Port {port} on {host} {problem}.", fix)
    fix = "Give one of its addresses with --host or host=, or leave it out for 127.0.0.1."
    raise refuse("setting.invalid", f"Cannot listen on '{host}', which is not this machine.", fix)
