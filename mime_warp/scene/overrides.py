"""Gives a scene other settings by their paths, as `--set` does to its file."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mime_warp.core.errors import SceneError, refuse, suggest, unknown_node
from mime_warp.core.settings import PER_COPY, Settings, SettingsError, keys_of, node_path
from mime_warp.graph.tables import DEFAULT
from mime_warp.kinds.actuators import COEFFICIENTS
from mime_warp.kinds.base import Kind
from mime_warp.kinds.joint import BY_AXIS, Joint
from mime_warp.model.commands import Track
from mime_warp.model.scene_settings import PLACES
from mime_warp.scene.description import SceneDescription
from mime_warp.scene.sections import SectionReader

Keys = tuple[str, ...]
Assignment = tuple[Keys, Any]  # the value is plain data, as in JSON

SCALES = {PLACES[name]: name for name in ("gap", "stick_speed", "tolerance")}
CONTACT_PATHS = (
    *(f"contact.default.{key}" for key in ("friction", "restitution", "stiffness")),
    "contact.pairs",
)
PAIRS = ("contact", "pairs")
FIXED = ("kind", "shape", "color")  # of a node
RIVALS = {"mass": "density", "density": "mass", "viscosity": "resistance", "resistance": "viscosity"}
BY_JOINT = ("joint_positions", "joint_velocities", "armature")  # of an arm
DRIVE_SETTINGS = ("target", "effort", "max_speed", "stiffness", "damping")
ACTUATOR_SETTINGS = ("control", *COEFFICIENTS)


def shown(keys: Keys) -> str:
    return ".".join(node_path(key).removeprefix("nodes.") for key in keys)


def unchangeable(keys: Keys, why: str) -> SceneError:
    message = f"{shown(keys)} cannot change in a built simulation: {why}."
    node = keys[1] if keys[0] == "nodes" and len(keys) > 1 else None
    return refuse("setting.invalid", message, "Give it in the scene, and build again.", node)


def settable(scene: SceneDescription, path: Any) -> Keys:
    """The keys of a setting's path. A path that can never be set is refused."""
    keys = tuple(keys_of(path) if isinstance(path, str) else ())
    if not keys:
        fix = "Write it as in nodes.ball.density, and quote a name that has spaces or dots."
        raise refuse("setting.invalid", f"{path!r} is not the path of a setting.", fix)
    if keys[0] == "nodes" and len(keys) > 1:
        if keys[1] not in scene.nodes:
            raise unknown_node(keys[1], scene.nodes)
        node = scene.nodes[keys[1]]
        if len(keys) == 2 or keys[2] in (*FIXED, *node.mw_file_settings):
            raise unchangeable(keys, "the worlds share their nodes, shapes and colours")
        if keys[2] not in (known := type(node).model_fields):
            message = f"{shown(keys)}: there is no such setting."
            raise refuse("setting.invalid", message, suggest(keys[2], known), keys[1])
        if keys[2] == "collision" or (
            keys[2] == "links" and keys[4:] in (("collide",), ("contact_element",))
        ):
            raise unchangeable(keys, "the worlds share their surfaces, and what those may touch")
    elif keys not in SCALES and keys[:2] not in (("contact", "default"), PAIRS):
        if keys in PLACES.values() or keys[0] == "subscenes":
            raise unchangeable(keys, "the worlds share it")
        paths = [*map(shown, SCALES), *CONTACT_PATHS]
        paths += [shown(("nodes", name, keys[-1])) for name in scene.nodes]
        raise refuse("setting.invalid", f"{shown(keys)}: there is no such setting.", suggest(path, paths))
    if keys[:2] == PAIRS and len(keys) not in (2, 5):
        fix = "Name two contact elements and a key, as in contact.pairs.rubber.ice.friction."
        raise refuse("setting.invalid", f"{shown(keys)}: there is no such setting.", fix)
    return in_order(keys)


def in_order(keys: Keys) -> Keys:
    """A pair of contact elements has one path, whichever is named first."""
    if keys[:2] != PAIRS or len(keys) != 5:
        return keys
    return (
        ("contact", DEFAULT, keys[4])
        if set(keys[2:4]) == {DEFAULT}
        else (*PAIRS, *sorted(keys[2:4]), keys[4])
    )


def with_pair(pairs: list[Any], keys: Keys, value: Any) -> list[Any]:
    """A file's `pairs`, with the setting at contact.pairs.FIRST.SECOND.KEY. A pair that it lacks is added."""
    names = list(keys[2:4])
    own = [each for each in pairs if isinstance(each, dict) and each.get("between") in (names, names[::-1])]
    new = {"between": names} | (own[0] if own else {}) | {keys[4]: value}
    return [*(each for each in pairs if each not in own[:1]), new]


def for_each_world(scene: SceneDescription, keys: Keys, value: Any, worlds: int, joints: int) -> list[Any]:
    """`value` as plain data for each of so many `worlds`. `joints` is how many the node has, or drives."""
    try:
        value = json.loads(json.dumps(value, default=_listed))
    except (TypeError, ValueError, RecursionError):
        message = f"{shown(keys)}: {value!r:.60} is not a value that a scene file could hold."
        raise refuse("setting.invalid", message, "Give numbers, text, lists or tables.") from None
    array = _numbers_in(value)
    if array is None:
        return [value] * worlds
    rank, takes_copies = form_of(scene, keys, array, joints)
    leading = array.ndim - rank
    if leading < 0:
        return [value] * worlds
    array = array if leading else array[None]
    if leading > 2 or len(array) not in (1, worlds):
        own = array.shape[leading:]
        message = f"{shown(keys)}: a value shaped {array.shape} does not fit."
        shapes = (
            f"{own} or {(worlds, *own)}" + f", or {(worlds, 'copies', *own)}".replace("'", "") * takes_copies
        )
        raise refuse("setting.invalid", message, f"Shape it {shapes}.")
    if leading == 2 and (array.shape[1] == 1 or not takes_copies):
        if not np.array_equal(array, np.broadcast_to(array[:, :1], array.shape), equal_nan=True):
            message = f"{shown(keys)}: the copies of a node share this setting."
            raise refuse("setting.invalid", message, "Give one for each world, or make a node of each copy.")
        array = array[:, 0]
    if (
        takes_copies
        and array.ndim == rank + 1
        and (copies := scene.nodes[keys[1]].mw_row_counts().get(keys[2], 1)) > 1
    ):
        array = array[:, None].repeat(copies, axis=1)  # its rows may be what sets the number of copies
    rows: list[Any] = np.broadcast_to(array, (worlds, *array.shape[1:])).tolist()
    return rows


def _listed(value: Any) -> Any:
    if isinstance(value, Settings):
        return value.mw_as_table()
    if isinstance(value, Mapping):
        return dict(value)
    if (array := np.asarray(value)).dtype.kind not in "biufU":
        raise TypeError(value)
    return array.tolist()


def _numbers_in(value: Any) -> Any:
    try:
        array = np.array(value)
    except ValueError:
        return None
    return array if array.dtype.kind in "iuf" and array.size else None


def form_of(scene: SceneDescription, keys: Keys, given: Any, joints: int) -> tuple[int, bool]:
    """The rank of one value of the setting, and whether it may also have an axis of copies."""
    if keys[0] != "nodes":
        return 0, False
    node, name = scene.nodes[keys[1]], keys[2]
    kind, command = getattr(node, "kind", ""), node.mw_own_commands().get(name)
    if len(keys) == 3:
        if name in {"arm": BY_JOINT, "drive": DRIVE_SETTINGS, "actuators": ACTUATOR_SETTINGS}.get(kind, ()):
            return int(given.ndim > 1 or joints > 1), False
        if name in BY_AXIS and isinstance(node, Joint) and node.free:
            return int(given.ndim > 1 or joints > 1), False
        if command:
            return len(command.shape), True
        if PER_COPY in type(node).model_fields[name].metadata or kind == name == "magnetization":
            return 1, True
        if (kind, name) == ("rigid_inertial", "inertia"):
            return _inertia_rank(given), False
    if kind == "arm" and name in ("links", "joints") and len(keys) == 5:
        return _inertia_rank(given) if keys[4] == "inertia" else int(keys[4] == "center_of_mass"), False
    present: Any = node
    for key in keys[2:]:
        present = dict(present).get(key) if isinstance(present, Settings | Mapping) else None
    if (numbers := _numbers_in(present)) is not None:
        return numbers.ndim, False
    for rank in range(given.ndim):
        try:
            _edited_node(keys[1], node, keys[2:], given[(0,) * (given.ndim - rank)].tolist())
        except SceneError:
            continue
        return rank, False
    return given.ndim, False


def _inertia_rank(given: Any) -> int:
    """A (3, 3) value is a tensor if symmetric, or else the moments of three worlds."""
    return 1 + int(given.shape[-2:] == (3, 3) and np.allclose(given, given.swapaxes(-1, -2), 1e-5, 0.0))


def edited(scene: SceneDescription, assignments: Sequence[Assignment]) -> SceneDescription:
    result, contacts = scene.copy(), _contact_section(scene)
    for keys, value in assignments:
        if keys[0] == "nodes":
            result.nodes[keys[1]] = _edited_node(keys[1], result.nodes[keys[1]], keys[2:], value)
        elif keys in SCALES:
            try:
                result.settings = type(result.settings)(**dict(result.settings) | {SCALES[keys]: value})
            except SettingsError as error:
                raise SceneError(each.refusal(keys[0]) for each in error.problems) from None
        elif keys[:2] == PAIRS and len(keys) == 5:
            contacts["pairs"] = with_pair(contacts["pairs"], keys, value)
        else:
            contacts = _with(contacts, keys[1:], value, keys)
    if any(keys[0] == "contact" for keys, _ in assignments):
        result.contacts.pairs.clear()
        reader = SectionReader()
        reader.fill(result.contacts, contacts, "contact")
        if reader.refusals:
            raise SceneError(reader.refusals)
    return result


def _contact_section(scene: SceneDescription) -> dict[str, Any]:
    """The contact table as its file has it, where a pair inherits what it omits from the default."""
    table = scene.contacts
    pairs = [
        {"between": list(names), **{k: v for k, v in model if k not in table.inherited.get(names, ())}}
        for names, model in table.pairs.items()
    ]
    return {DEFAULT: dict(table.default), "pairs": pairs}


def _edited_node(name: str, node: Kind, keys: Keys, value: Any) -> Kind:
    values = _with(node.given(), keys, value, ("nodes", name, *keys))
    try:
        try:
            return type(node)(**values)
        except SettingsError:
            if values.pop(RIVALS.get(keys[0], ""), None) is None:
                raise
            return type(node)(**values)  # a mass takes the place of a density, and so on
    except SettingsError as error:
        raise SceneError(each.refusal(node_path(name), name) for each in error.problems) from None


def _with(table: Any, keys: Keys, value: Any, whole: Keys) -> Any:
    if not keys:
        return value
    if isinstance(table, Track):
        raise unchangeable(whole, "the worlds share their tracks")
    table = table.mw_as_table() if isinstance(table, Settings) else {} if table is None else table
    if not isinstance(table, Mapping):
        message = f"{shown(whole)}: {shown(whole[: -len(keys)])} is not a table."
        raise refuse("setting.invalid", message, "Set it whole.")
    return {**table, keys[0]: _with(table.get(keys[0]), keys[1:], value, whole)}
