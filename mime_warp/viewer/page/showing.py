"""The choices of what is drawn, with the contacts' forces and the cameras' images."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import viser

from mime_warp.viewer.page.bodies import grid_spacing
from mime_warp.viewer.page.marks import field_color, sizes_of
from mime_warp.viewer.page.widgets import bound, hint, on_input, table
from mime_warp.viewer.session import Session
from mime_warp.viewer.source import Frame, Source
from mime_warp.viewer.units import quantity

MOST_PAIRS = 8
IMAGE_WIDTH = 320  # pixels, about


class Showing:
    def __init__(self, gui: viser.GuiApi, session: Session, source: Source, aim: Callable[[], None]) -> None:
        self._gui, self._session = gui, session
        self._choices: dict[str, Any] = {}
        if source.is_live:
            self._choices["shapes"] = gui.add_dropdown("Shapes", ["visual", "collision"])
        self._check("see_through", "See through")
        self._check("frames", "Frames")
        self._check("contacts", "Contacts", source.is_live)
        self._forces = gui.add_html("")
        self._check("fields", "Fields" if source.is_live else "Arrows", source.has_fields)
        self._fields = gui.add_html("")
        self._check("cameras", "Cameras", bool(source.cameras))
        blank = np.zeros((1, 1, 3), np.uint8)
        self._images = {
            name: gui.add_image(blank, label=name, format="jpeg", jpeg_quality=85, visible=False)
            for name in source.cameras
        }
        self._shown_images: Mapping[str, Any] = {}
        self._check("follow", "Follow")
        on_input(gui.add_button_group("Camera", ["Fit to the scene"]), lambda _: aim())
        for choice, handle in self._choices.items():
            bound(handle, session, choice)
        if any(visual.shape == "plane" for visual in source.visuals):
            gui.add_html(hint(f"The grid's squares are {quantity(grid_spacing(source.viewport), 'm')} wide."))

    def _check(self, choice: str, label: str, applies: bool = True) -> None:
        if applies:
            self._choices[choice] = self._gui.add_checkbox(label, False)

    def show(self, frame: Frame) -> None:
        session = self._session
        for choice, handle in self._choices.items():
            handle.value = getattr(session, choice)
        self._forces.content = self._contact_table(frame.contacts) if session.contacts else ""
        fields = frame.fields if session.fields else {}
        peaks = (quantity(sizes_of(each.vectors).max(initial=0.0), each.units) for each in fields.values())
        legend = ((name, f"up to {peak}") for name, peak in zip(fields, peaks, strict=True))
        self._fields.content = table(legend, map(field_color, range(len(fields))))
        images = frame.images if session.cameras else {}
        for name, handle in self._images.items():
            handle.visible = name in images
            if name in images and images is not self._shown_images:
                handle.image = _fitted(images[name])
        self._shown_images = images

    def _contact_table(self, contacts: Mapping[str, Any] | None) -> str:
        """The pairs of bodies that press hardest on each other: of the selected node, if there is one."""
        if contacts is None:
            return hint("This frame was taken while contacts were not shown.")
        a, b, owners, selected = contacts["a"], contacts["b"], contacts["owners"], self._session.selected
        pairs, places = np.unique(np.sort([a, b], axis=0).T, axis=0, return_inverse=True)
        sums = np.zeros((len(pairs), 3))
        np.add.at(sums, places.ravel(), np.where(a < b, 1.0, -1.0)[:, None] * contacts["force"])
        forces = np.linalg.norm(sums, axis=1)
        order = np.argsort(-forces)
        if selected:
            is_own = re.compile(rf"{re.escape(selected.node)}(\[{selected.copy}\]|\..*)?", re.S).fullmatch
            own = [index for index, name in owners.items() if is_own(name)]
            order = order[np.isin(pairs[order], own).any(axis=1)]
        rows = [
            (" and ".join(owners[i] for i in pairs[k]), quantity(forces[k], "N")) for k in order[:MOST_PAIRS]
        ]
        of = f" of {selected.node}" if selected else ""
        return table(rows) + hint(f"Touching pairs{of}: {len(order)}. Loaded contacts in all: {len(a)}.")


def _fitted(image: Any) -> Any:
    """At about the panel's width, by whole pixels."""
    width = image.shape[1]
    if width < IMAGE_WIDTH:
        return image.repeat(times := min(-(-IMAGE_WIDTH // width), 16), axis=0).repeat(times, axis=1)
    return np.ascontiguousarray(image[:: width // IMAGE_WIDTH, :: width // IMAGE_WIDTH])
