"""A slider for each number of each command, and a checkbox for each switch."""

import math
import time
from itertools import groupby
from typing import Any

import viser

from mime_warp.viewer.page.widgets import hint, on_input
from mime_warp.viewer.session import Session
from mime_warp.viewer.source import Frame, Slider, Source
from mime_warp.viewer.units import labelled, scaled_units

MOST_SLIDERS = 150  # with more, a page has only those of the selected node
NOTCHES = 1000  # at the least
HANDS_OFF = 1.0  # s after the user has moved a slider, in which frames that are on their way do not move it


class Knob:
    """It shows the command of the first copy, and sets that of all."""

    def __init__(self, gui: viser.GuiApi, session: Session, slider: Slider) -> None:
        self._session, self._slider, self._factor = session, slider, 1.0
        self._handle: Any = on_input(self._add(gui, slider), self._set)
        self._touched = -math.inf

    def _add(self, gui: viser.GuiApi, slider: Slider) -> Any:
        self._factor, units = scaled_units(max(-slider.low, slider.high), slider.units)
        low, high = slider.low / self._factor, slider.high / self._factor
        self._decimals = -math.floor(math.log10((high - low) / NOTCHES))
        low, high, label = self._rounded(low), self._rounded(high), labelled(slider.label, units)
        return gui.add_slider(label, low, high, float(f"1e{-self._decimals}"), low, marks=())

    def _rounded(self, value: float) -> float:
        return float(round(value, self._decimals)) + 0.0

    def _set(self, value: float) -> None:
        self._touched = time.monotonic()
        self._session.commands[self._slider] = value * self._factor
        self._session.changed.set()

    def show(self, frame: Frame) -> bool:
        """Returns whether it shows the frame's value now."""
        if time.monotonic() < self._touched + HANDS_OFF:
            return False
        slider = self._slider
        self._put(frame.ports[slider.node, slider.command][(0, *slider.place)])
        return True

    def _put(self, command: float) -> None:
        handle, value = self._handle, self._rounded(command / self._factor)
        if math.isfinite(value):
            handle.min, handle.max, handle.value = min(handle.min, value), max(handle.max, value), value


class Switch(Knob):
    def _add(self, gui: viser.GuiApi, slider: Slider) -> Any:
        return gui.add_checkbox(slider.label, False)

    def _put(self, command: float) -> None:
        self._handle.value = bool(command >= 0.5)


class Commands:
    def __init__(self, gui: viser.GuiApi, session: Session, source: Source) -> None:
        self._gui, self._session, self._source = gui, session, source
        self._is_crowded = len(source.sliders) > MOST_SLIDERS
        if not source.sliders:
            gui.add_html(hint("This scene has no commands. A drive would give a robot's joints sliders."))
        elif self._is_crowded:
            gui.add_html(hint("This scene has many commands. Select a node under Plots to see its own."))
        self._place = gui.add_folder(None)
        self._folders: list[viser.GuiFolderHandle] = []
        self._knobs: list[Knob] = []
        self._sliders: list[Slider] = []

    def show(self, frame: Frame) -> bool:
        """Returns whether all sliders show the frame's values now."""
        node = self._session.selected and self._session.selected.node
        sliders = [each for each in self._source.sliders if not self._is_crowded or each.node == node]
        if sliders != self._sliders:
            self._lay_out(sliders)
        return all([knob.show(frame) for knob in self._knobs])  # noqa: C419 (each must be called)

    def _lay_out(self, sliders: list[Slider]) -> None:
        for folder in self._folders:
            folder.remove()
        self._sliders, self._folders, self._knobs = sliders, [], []
        for node, own in groupby(sliders, lambda slider: slider.node):
            copies = self._source.nodes[node].copies
            with (
                self._place,
                self._gui.add_folder(f"{node}, all {copies} copies" if copies > 1 else node) as folder,
            ):
                self._folders.append(folder)
                self._knobs += [
                    (Switch if each.is_switch else Knob)(self._gui, self._session, each) for each in own
                ]
