"""The shapes and colours of a URDF's links."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from mime_warp.core.errors import refuse
from mime_warp.core.limits import ELEMENTS, check_limit
from mime_warp.geometry.files import millimetre_length
from mime_warp.geometry.formats.contents import Color
from mime_warp.robots.diagnostics import listed
from mime_warp.robots.mesh_store import MeshStore, UnusableError
from mime_warp.robots.trees import LinkMesh
from mime_warp.robots.urdf_links import Origin, read_origin
from mime_warp.robots.urdf_primitives import read_primitive
from mime_warp.robots.urdf_xml import Element

SEGMENTS = {"collision": 16, "visual": 32}  # around a circle
LinkMeshes = dict[str, list[LinkMesh]]  # by link


def read_link_meshes(
    robot: Element, links: Mapping[str, Element], meshes: MeshStore, colliding: Collection[str]
) -> tuple[LinkMeshes, LinkMeshes]:
    """The collisions and the visuals of the links that have any. Only the `colliding` have collisions."""
    diagnostics = robot.diagnostics
    reader = _MeshReader(robot, meshes)
    collisions: LinkMeshes = {}
    visuals: LinkMeshes = {}
    lacking: dict[str, Element] = {}
    needed: dict[str, Element] = {}
    for name, link in links.items():
        with diagnostics.gathering():
            solid, unusable = reader.link_meshes(link, "collision")
            for fault, shape in unusable.items():
                (needed if name in colliding else lacking).setdefault(fault, shape)
            shown, unusable = reader.link_meshes(link, "visual")
            for fault in unusable:
                diagnostics.note(
                    "Visual meshes are missing or unreadable; any collision shapes stand in", fault
                )
            if solid and (unusable or not shown):
                color = next(filter(None, map(reader.color, link.all("visual"))), None)
                shown = [link_mesh._replace(color=color or link_mesh.color) for link_mesh in solid]
            if solid and name in colliding:
                collisions[name] = [link_mesh._replace(color=None) for link_mesh in solid]
            if shown:
                visuals[name] = shown
    if needed:
        faults = [f"line {shape.line}, {shape}: {fault}" for fault, shape in needed.items()]
        message = (
            f"In '{diagnostics.path}', collision meshes are missing or unreadable: {listed(faults, '; ')}."
        )
        fix = "Add their package's folder to `packages`, mend the files, or set `collide = false`."
        diagnostics.add(refuse("file.unreadable", message, fix))
    for fault in lacking:
        diagnostics.note(
            "Collision meshes are missing or unreadable, which only `collide = false` allows", fault
        )
    return collisions, visuals


class _MeshReader:
    def __init__(self, robot: Element, meshes: MeshStore) -> None:
        self._meshes, self._triangles = meshes, 0
        self._colors: dict[str, Color] = {}
        visuals = [visual for link in robot.all("link") for visual in link.all("visual")]
        for material in (each for holder in (robot, *visuals) for each in holder.all("material")):
            with robot.diagnostics.gathering():
                if (color := _own_color(material)) and material.attributes.get("name"):
                    self._colors.setdefault(material.attributes["name"], color)
        robot.diagnostics.raise_refusals()

    def color(self, part: Element) -> Color | None:
        material = part.optional("material")
        return _own_color(material) or self._colors.get(material.attributes.get("name", ""))

    def link_meshes(self, link: Element, role: str) -> tuple[list[LinkMesh], dict[str, Element]]:
        """The meshes of the link's <visual> or <collision> elements, and the shapes that cannot be had."""
        link_meshes: list[LinkMesh] = []
        unusable: dict[str, Element] = {}
        for part in link.all(role):
            origin, color = read_origin(part), self.color(part)
            shapes = part.optional("geometry").children
            if not shapes:
                _note_empty(part)
            for shape in shapes:
                try:
                    link_meshes += [
                        _placed(link_mesh, origin, color) for link_mesh in self._shape(shape, role)
                    ]
                except UnusableError as error:
                    unusable.setdefault(str(error), shape)
        return link_meshes, unusable

    def _shape(self, shape: Element, role: str) -> list[LinkMesh]:
        if shape.tag == "mesh":
            if all(scale := mesh_scale(shape)):
                unscaled = self._meshes.link_meshes(shape.text("filename"), role == "collision")
                self._triangles += sum(len(link_mesh.triangles) for link_mesh in unscaled)
                check_limit("The triangles of the robot's meshes", self._triangles, ELEMENTS)
                if scale == [1.0] * 3 and any(millimetre_length(s.vertices, s.triangles) for s in unscaled):
                    remark = 'Meshes look like millimetres; if so, give them scale="0.001 0.001 0.001"'
                    shape.diagnostics.note(remark, f"'{shape.text('filename')}'")
                return [_scaled(link_mesh, scale) for link_mesh in unscaled]
        elif link_mesh := read_primitive(shape, SEGMENTS[role]):
            return [link_mesh]
        _note_empty(shape)
        return []


def mesh_scale(shape: Element) -> list[float]:
    return [float(each) for each in np.broadcast_to(shape.numbers("scale", (3, 1), (1.0,)), 3)]


def _note_empty(element: Element) -> None:
    element.diagnostics.note(
        "Shapes with no volume or no geometry are left out", f"{element} on line {element.line}"
    )


def _scaled(link_mesh: LinkMesh, scale: list[float]) -> LinkMesh:
    growth = math.prod(scale)
    triangles = link_mesh.triangles[:, ::-1].copy() if growth < 0.0 else link_mesh.triangles
    return LinkMesh(link_mesh.vertices * scale, triangles, link_mesh.volume * abs(growth), link_mesh.color)


def _placed(link_mesh: LinkMesh, origin: Origin, color: Color | None) -> LinkMesh:
    """A mesh's own colour wins over the URDF's, as it does in RViz."""
    vertices = link_mesh.vertices @ origin.rotation.T + origin.position
    primitive = link_mesh.primitive and link_mesh.primitive.moved(origin.rotation, origin.position)
    return link_mesh._replace(vertices=vertices, color=link_mesh.color or color, primitive=primitive)


def _own_color(material: Element) -> Color | None:
    color = material.optional("color")
    levels = color.numbers("rgba", (4, 3), ())[:3]
    if not all(0.0 <= level <= 1.0 for level in levels):
        color.diagnostics.note("Colours outside [0, 1] are passed over", f"line {color.line}")
        return None
    return (levels[0], levels[1], levels[2]) if levels else None
