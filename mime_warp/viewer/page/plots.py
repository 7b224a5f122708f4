"""The selected node's ports, against time."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np
import viser

from mime_warp.exporters.channels import Channel, components
from mime_warp.exporters.palette import MOVING
from mime_warp.graph.ports import FRAME_PORTS
from mime_warp.viewer.page.meshes import css_color
from mime_warp.viewer.page.widgets import bound, hint, on_input
from mime_warp.viewer.session import Selection, Session
from mime_warp.viewer.source import Frame, Source
from mime_warp.viewer.units import labelled, scaled_units

MOST_POINTS, MOST_LINES = 300, 32
NOTHING = "none"
BY_FRAME = {port.name for port in FRAME_PORTS}
COLORS = list(map(css_color, MOVING))


class Plots:
    def __init__(self, gui: viser.GuiApi, session: Session, source: Source) -> None:
        self._gui, self._session, self._source = gui, session, source
        self._labels = {name: f"{name} ({node.kind})" for name, node in source.nodes.items()}
        nodes = {label: Selection(name) for name, label in self._labels.items()}
        self._node: Any = gui.add_dropdown("Node", [NOTHING, *nodes])
        on_input(self._node, lambda label: session.set(selected=nodes.get(label)))
        self._copy = on_input(gui.add_number("Copy", 0, min=0, step=1), lambda copy: self._choose(copy=copy))
        self._port = bound(gui.add_dropdown("Port", [NOTHING]), session, "port")
        self._frame = on_input(gui.add_dropdown("Of frame", [NOTHING]), self._choose_frame)
        self._row = on_input(gui.add_number("Vertex", 0, min=0, step=1), lambda row: self._choose(row=row))
        self._place, self._hint = gui.add_folder(None), gui.add_html("")
        self._plots: list[Any] = []
        self._plotted: object = None

    def _choose(self, **changes: Any) -> None:
        if selected := self._session.selected:
            self._session.set(selected=selected._replace(**changes))

    def _choose_frame(self, name: str) -> None:
        if name in self._frame.options:
            self._choose(row=self._frame.options.index(name))

    def show(self, frames: Sequence[Frame]) -> None:
        """`frames` end with the one that is shown."""
        session, selected = self._session, self._session.selected
        node = self._source.nodes.get(selected.node) if selected else None
        self._node.value = self._labels[selected.node] if selected and node else NOTHING
        self._port.visible = bool(node and node.ports)
        if not (selected and node and node.ports):
            self._copy.visible = self._frame.visible = self._row.visible = False
            self._hint.content = hint(
                "It has no ports to plot." if node else "Click a body, or choose a node."
            )
            return self._draw(None, [])
        port = session.port if session.port in node.ports else next(iter(node.ports))
        channel, shape = node.ports[port], frames[-1].ports[selected.node, port].shape
        _offer(self._port, list(node.ports), port)
        place: tuple[int, ...] = (min(max(selected.copy, 0), node.copies - 1),)
        self._copy.visible, self._copy.value = node.copies > 1, place[0]
        has_rows = channel.shape[:1] == (-1,) and len(shape) > 2
        self._frame.visible, self._row.visible = (
            has_rows and port in BY_FRAME,
            has_rows and port not in BY_FRAME,
        )
        if has_rows:
            place += (min(max(selected.row, 0), shape[1] - 1),)
            channel, self._row.value = Channel(channel.units, channel.frame, channel.shape[1:]), place[1]
            if port in BY_FRAME:
                _offer(self._frame, list(node.frames), node.frames[place[1]])
        run = _thinned(frames)
        values = np.array([each.ports[selected.node, port][place].ravel()[:MOST_LINES] for each in run])
        lines: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for column, (row, name, units) in enumerate(
            islice(components(channel, shape[len(place) :]), MOST_LINES)
        ):
            lines[units].append((column, (row + name).removeprefix(".") or port))
        count = int(np.prod(shape[len(place) :]))
        self._hint.content = hint(f"These are the first {MOST_LINES} of {count}.") * (count > MOST_LINES)
        times, panels = np.array([each.time for each in run]), []
        pace, seconds = scaled_units(times[-1], "s")
        for units, own in lines.items():
            columns, labels = zip(*own, strict=True)
            shown = np.nan_to_num(values[:, columns], posinf=0.0, neginf=0.0)
            factor, scaled = scaled_units(
                float(np.abs(shown).max()), units.removeprefix("1" * (units == "1"))
            )
            panels.append(
                (labelled(port, scaled), labelled("t", seconds), labels, (times / pace, *shown.T / factor))
            )
        self._draw([each[:3] for each in panels], panels)

    def _draw(self, layout: object, panels: list[Any]) -> None:
        if layout != self._plotted:
            for plot in self._plots:
                plot.remove()
            with self._place:
                self._plotted, self._plots = layout, [self._add(*each) for each in panels]
        else:
            for plot, (*_, data) in zip(self._plots, panels, strict=True):
                plot.data = data

    def _add(self, title: str, time: str, labels: Sequence[str], data: Any) -> Any:
        lines = ({"label": each, "stroke": color, "width": 1.5} for each, color in zip(labels, cycle(COLORS)))
        series: Any = ({"label": time}, *lines)
        return self._gui.add_uplot(data, series, title=title, scales={"x": {"time": False}}, height=170)


def _offer(dropdown: Any, options: list[str], value: str) -> None:
    if list(dropdown.options) != options:
        dropdown.options = options
    dropdown.value = value


def _thinned(frames: Sequence[Frame]) -> Sequence[Frame]:
    """Some of those since the clock was last reset, and always the last."""
    first = len(frames) - 1
    while first and frames[first - 1].time < frames[first].time:
        first -= 1
    return [*frames[first : -1 : -(-(len(frames) - first) // MOST_POINTS)], frames[-1]]
