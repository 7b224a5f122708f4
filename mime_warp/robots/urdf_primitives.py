"""A URDF's boxes, cylinders, spheres and capsules."""

from functools import lru_cache

from mime_warp.core.errors import SceneError
from mime_warp.core.settings import LARGEST, SettingsError
from mime_warp.geometry.mass import MassProperties
from mime_warp.geometry.primitives import (
    RESOLUTION,
    Box,
    Capsule,
    Cylinder,
    RoundSolid,
    SolidPrimitive,
    Sphere,
)
from mime_warp.robots.mesh_store import UnusableError
from mime_warp.robots.trees import LinkMesh
from mime_warp.robots.urdf_xml import Element


def read_primitive(shape: Element, segments: int) -> LinkMesh | None:
    """With `segments` around a circle, and the volume of the exact shape. None if it has no volume."""
    lengths = _lengths(shape)
    if min(lengths) < 0.0:
        raise shape.refusal(f"a length of {min(lengths):g} m is negative", "Give a length above zero.")
    if min(lengths[:1] if shape.tag == "capsule" else lengths) < 1.0 / LARGEST:
        return None
    try:
        return _meshed(shape.tag, lengths, segments)
    except (SceneError, SettingsError):
        raise shape.refusal("a shape of that size cannot be meshed", "Give its lengths in metres.") from None


def primitive_mass(shape: Element) -> MassProperties | None:
    """Of the exact shape. None if it has no volume."""
    return (
        _solid(shape.tag, _lengths(shape), RESOLUTION).mass_properties()
        if read_primitive(shape, RESOLUTION)
        else None
    )


@lru_cache(maxsize=256)
def _meshed(tag: str, lengths: tuple[float, ...], segments: int) -> LinkMesh:
    solid = _solid(tag, lengths, segments)
    mesh = solid.to_mesh(False)
    primitive = solid if isinstance(solid, RoundSolid) else None
    return LinkMesh(mesh.vertices, mesh.triangles, solid.mass_properties().volume, primitive=primitive)


def _lengths(shape: Element) -> tuple[float, ...]:
    if shape.tag == "box":
        return shape.numbers("size", (3,))
    if shape.tag == "sphere":
        return (shape.number("radius"),)
    if shape.tag in ("cylinder", "capsule"):
        return shape.number("radius"), shape.number("length")
    raise UnusableError(f"<{shape.tag}> (not a box, cylinder, sphere, capsule or mesh)")


def _solid(tag: str, lengths: tuple[float, ...], segments: int) -> SolidPrimitive:
    if tag == "box":
        return Box(size=(lengths[0], lengths[1], lengths[2]))
    if tag == "sphere":
        return Sphere(radius=lengths[0], resolution=segments)
    radius, length = lengths
    if tag == "cylinder":
        return Cylinder(radius=radius, height=length, resolution=segments)
    return Capsule(radius=radius, height=length + 2.0 * radius, resolution=segments)  # URDF omits the caps
