import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.core.settings import Vector, invalid
from mime_warp.geometry.topology import components, edge_numbers, is_consistent, open_edges
from mime_warp.geometry.winding import winding_numbers
from mime_warp.graph.ports import POSITIONS, Link, Ports
from mime_warp.graph.references import Reference
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import draft_of
from mime_warp.model.bodies import ShellModel, SoftModel
from mime_warp.model.commands import ScalarCommand
from mime_warp.start.intersections import shown_point


class Pressure(Kind):
    """A gas within a closed shell, or in the cavities of a soft body. It pushes on the walls as they move."""

    kind = "pressure"
    system = "mime_warp.kinds.systems.pressure:PressureSystem"

    on: Reference
    """The closed shell or the soft body with a cavity, or `{ node, copy }` for one copy."""
    pressure: ScalarCommand = np.zeros(())
    """In Pa, above that outside. A negative one sucks."""
    cavity: Vector | None = None
    """A point within the one cavity that it fills, in m, in the shape's own coordinates. By default, all."""

    def ports(self) -> Ports:
        return Ports(reads=(Link(POSITIONS, self.on, "on", optional=True),))

    def prepare(self, context: Context) -> Ints:
        """The triangles of the walls, which face away from the gas."""
        model = draft_of(context).models.get(self.on.node)
        if not isinstance(model, SoftModel | ShellModel):
            raise invalid(f"'{self.on.node}' has no walls to push.", "Name a shell or a soft body.", "on")
        vertices, triangles = model.surface.vertices, model.surface.triangles
        if isinstance(model, ShellModel):
            self._check_closed(vertices, triangles)
        pieces = _pieces(triangles)
        volumes = np.array([np.linalg.det(vertices[each] - vertices[each[0, 0]]).sum() for each in pieces])
        if isinstance(model, SoftModel):
            pieces = [each[:, ::-1] for each, volume in zip(pieces, volumes, strict=True) if volume < 0.0]
        elif volumes.sum() < 0.0:
            pieces = [each[:, ::-1] for each in pieces]
        if not pieces:
            fix = "Mesh it with a hollow that is closed all round. Cap a channel where its hose would enter."
            raise invalid(f"'{self.on.node}' has no cavity.", fix, "on")
        return np.concatenate(pieces) if self.cavity is None else self._chosen(vertices, pieces)

    def _check_closed(self, vertices: Floats, triangles: Ints) -> None:
        if len(holes := open_edges(triangles)):
            where = shown_point(vertices[holes[0]].mean(axis=0))
            message = f"'{self.on.node}' is open along {len(holes)} edges, one at {where}."
            raise invalid(message, "Close its mesh.", "on")
        if not is_consistent(triangles):
            message = f"the triangles of '{self.on.node}' disagree about which side is out."
            raise invalid(message, "Leave `orient` out, or mend its mesh.", "on")

    def _chosen(self, vertices: Floats, pieces: list[Ints]) -> Ints:
        for each in pieces:
            if winding_numbers(np.array([self.cavity]), vertices[each])[0] > 0.5:
                return each
        middles = ", ".join(shown_point(vertices[each].mean(axis=(0, 1))) for each in pieces[:5])
        message = f"it lies in no cavity of '{self.on.node}'."
        raise invalid(message, f"Give a point in its shape's own coordinates, such as {middles}.", "cavity")


def _pieces(triangles: Ints) -> list[Ints]:
    """The sets of triangles that edges connect."""
    count = len(triangles)
    links = np.column_stack([np.arange(count).repeat(3), count + edge_numbers(triangles)])
    labels = components(int(links.max()) + 1, links)[:count]
    return [triangles[labels == each] for each in np.unique(labels)]
