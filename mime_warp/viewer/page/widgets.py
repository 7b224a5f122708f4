"""What the parts of the panel share. Any text that is made into HTML is escaped here."""

from collections.abc import Callable, Iterable
from html import escape
from itertools import chain, repeat
from typing import Any

from mime_warp.exporters.palette import Color
from mime_warp.viewer.page.meshes import css_color
from mime_warp.viewer.session import Message, Session

STYLE = """<style>
.mw { margin: 0 .65rem .6rem; font-size: .8rem; line-height: 1.45; overflow-wrap: anywhere }
.mw.hint { color: #747b84 }
.mw.box { padding: .5rem .65rem; border-left: 3px solid #3d8fde; border-radius: 3px; background: #eef5fd }
.mw.problem { border-color: #d6363f; background: #fdf0f0 }
.mw.box div { max-height: 16rem; overflow-y: auto; white-space: pre-wrap }
table.mw { width: calc(100% - 1.3rem); border-collapse: collapse; font-variant-numeric: tabular-nums }
table.mw td { padding: .05rem 0; vertical-align: top }
table.mw td:first-child { color: #747b84 }
table.mw td:last-child { text-align: right; white-space: nowrap; padding-left: .5rem }
div:has(> p > label[for]) { width: 8.6em !important }
.mantine-Slider-root + .mantine-NumberInput-root { width: 3.6rem !important }
</style>"""


def hint(text: str) -> str:
    return f'<p class="mw hint">{escape(text)}</p>'


def box(message: Message) -> str:
    heading = f"<b>{escape(message.heading)}</b>" * bool(message.heading)
    marks = 'class="mw box problem" role="alert"' if message.is_problem else 'class="mw box"'
    return f"<div {marks}>{heading}<div>{escape(message.text)}</div></div>"


def table(rows: Iterable[tuple[str, str]], colors: Iterable[Color] = ()) -> str:
    """The first rows' names have those `colors`."""
    styles = chain((f' style="color: {css_color(each)}"' for each in colors), repeat(""))
    cells = "".join(
        f"<tr><td{style}>{escape(name)}</td><td>{escape(value)}</td></tr>"
        for (name, value), style in zip(rows, styles, strict=False)
    )
    return f'<table class="mw">{cells}</table>' if cells else ""


def on_input(handle: Any, action: Callable[[Any], None]) -> Any:
    """Call `action` with each value that the user gives. Returns the `handle`."""

    async def heard(event: Any) -> None:  # as a coroutine, it runs in order and on the pages' thread
        if event.client is not None:
            action(handle.value)

    (handle.on_update if hasattr(type(handle), "on_update") else handle.on_click)(heard)
    return handle


def bound(handle: Any, session: Session, choice: str) -> Any:
    """Let the `handle` set that choice of the session."""
    return on_input(handle, lambda value: session.set(**{choice: value}))
