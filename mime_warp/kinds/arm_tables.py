"""An arm's `links` and `joints`: settings by name, in place of those that its file gives."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from mime_warp.arrays import Floats
from mime_warp.core.errors import suggest
from mime_warp.core.settings import (
    LARGEST,
    Flag,
    Name,
    NonNegative,
    Settings,
    SettingsError,
    Vector,
    invalid,
    numbers,
)
from mime_warp.geometry.mass import impossible_moments
from mime_warp.kinds.rigid_inertial import Inertia, tensor_of
from mime_warp.robots.trees import Frame, FrameJoint, Tree

Table = Mapping[str, Mapping[str, Any]]  # by name, as in a scene file
JOINT_FIELDS = {
    "damping": "damping", "friction": "friction", "armature": "armature", "min": "lower", "max": "upper",
}  # fmt: skip


def _limit(value: Any) -> float:
    """Infinity is kept as the largest number, which a JSON file can hold."""
    if isinstance(value, float | np.floating) and math.isinf(value):
        return math.copysign(LARGEST, value)
    return float(numbers(value, "a number, or inf for no limit", ()))


Limit = Annotated[float, PlainValidator(_limit)]


class LinkSettings(Settings):
    mass: NonNegative | None = None
    inertia: Inertia | None = None
    center_of_mass: Vector | None = None
    contact_element: Name | None = None
    collide: Flag | None = None


class JointSettings(Settings):
    damping: NonNegative | None = None
    friction: NonNegative | None = None
    armature: NonNegative | None = None
    min: Limit | None = None
    max: Limit | None = None


class GeomSettings(Settings):
    contact_element: Name | None = None


def _table_of(entry: type[Settings], what: str) -> PlainValidator:
    """The checked table holds plain data, so it is saved, edited and digested as any other."""

    def check(value: Any) -> Table | None:
        example = f"{{ name = {{ {next(iter(entry.model_fields))} = 1 }} }}"
        if not isinstance(value, Mapping | None):
            raise invalid(f"{value!r:.60} is not a table by {what} name.", f"Write it as in {example}.")
        table = {}
        for name, given in (value or {}).items():
            if not isinstance(given, Mapping):
                raise invalid(f"{given!r:.60} is not a table.", f"Write it as in {example}.", str(name))
            try:
                checked = entry(**{str(key): each for key, each in given.items()}).given()
            except SettingsError as error:
                raise SettingsError([p._replace(path=(str(name), *p.path)) for p in error.problems]) from None
            table[str(name)] = {key: np.asarray(each).tolist() for key, each in checked.items()}
        return table or None

    return PlainValidator(check)


LinkTable = Annotated[Any, _table_of(LinkSettings, "link")]
JointTable = Annotated[Any, _table_of(JointSettings, "joint")]
GeomTable = Annotated[Any, _table_of(GeomSettings, "geom")]


@dataclass(frozen=True, eq=False, kw_only=True)
class EditedFrame(Frame):
    original: Frame  # as its file has it


def column_of(table: Table | None, setting: str) -> dict[str, Any]:
    """By name, where it is given."""
    return {name: entry[setting] for name, entry in (table or {}).items() if setting in entry}


def scaled_inertia(frame: Frame, mass: Any) -> Floats:
    """(..., 3, 3): what the frame's inertia becomes if its `mass` (...) is spread as in its file."""
    frame = frame.original if isinstance(frame, EditedFrame) else frame
    ratio = np.asarray(mass) / frame.mass if frame.mass else np.ones_like(mass)
    return np.asarray(ratio[..., None, None] * np.array(frame.inertia, float))


def with_links(tree: Tree, links: Table) -> Tree:
    """The tree with the masses, inertias and centres of mass of `links`."""
    _check_names("links", "link", links, [frame.name for frame in tree.frames])
    inertias = {name: tensor_of(np.array(each)) for name, each in column_of(links, "inertia").items()}

    def edited(frame: Frame) -> Frame:
        mass = links[frame.name].get("mass", frame.mass)
        return replace(
            EditedFrame(**vars(frame), original=frame),
            mass=mass,
            inertia=inertias[frame.name] if frame.name in inertias else scaled_inertia(frame, mass),
            center_of_mass=links[frame.name].get("center_of_mass", frame.center_of_mass),
        )

    notes = [
        f"One moment of inertia of '{name}' exceeds the other two together, as in no real body."
        for name, inertia in inertias.items()
        if impossible_moments(inertia)
    ]
    frames = [edited(frame) if frame.name in links else frame for frame in tree.frames]
    return replace(tree, frames=frames, notes=(*tree.notes, *notes))


def with_joints(tree: Tree, joints: Table) -> Tree:
    """The tree with the damping, friction, armature and limits of `joints`."""
    _check_names("joints", "moving joint", joints, [joint.name for joint in tree.joints])

    def edited(joint: FrameJoint) -> FrameJoint:
        given: dict[str, Any] = {
            JOINT_FIELDS[key]: math.copysign(math.inf, value) if abs(value) >= LARGEST else value
            for key, value in joints[joint.name].items()
        }
        new = replace(joint, **given)
        if new.lower > new.upper or math.inf in (new.lower, -new.upper):
            message = f"its limits would be from {new.lower:g} to {new.upper:g}."
            raise invalid(message, "Give a `min` that is at most its `max`.", "joints", joint.name)
        return new

    return replace(tree, joints=[edited(joint) if joint.name in joints else joint for joint in tree.joints])


def with_geoms(tree: Tree, geoms: Table) -> Tree:
    """The tree with the contact elements of `geoms`."""
    _check_names(
        "geoms", "colliding geom", geoms, [mesh.name for own in tree.collisions.values() for mesh in own]
    )
    elements = column_of(geoms, "contact_element")
    collisions = {
        frame: [mesh._replace(contact_element=elements.get(mesh.name)) for mesh in own]
        for frame, own in tree.collisions.items()
    }
    return replace(tree, collisions=collisions)


def _check_names(setting: str, what: str, given: Collection[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise invalid(f"the robot has no such {what}.", suggest(name, known), setting, name)
