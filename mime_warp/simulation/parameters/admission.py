"""Which values can be taken as an array, with no plan of their own.

They are those that a build would neither refuse nor note, and that would move nothing at the start. Any other
value is planned, so the build has the last word on it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mime_warp.arrays import Bools, Floats
from mime_warp.chains.mechanism import Coordinate, Mechanism, Solid
from mime_warp.core.settings import LARGEST
from mime_warp.geometry.mass import impossible_moments
from mime_warp.graph.ports import TWIST
from mime_warp.kinds.actuators import COEFFICIENTS, Actuators
from mime_warp.kinds.arm import Arm
from mime_warp.kinds.arm_tables import JOINT_FIELDS
from mime_warp.kinds.base import Kind
from mime_warp.kinds.drive import Drive
from mime_warp.kinds.joint import Joint
from mime_warp.kinds.motor import Motor
from mime_warp.kinds.part import Part
from mime_warp.kinds.rigid_inertial import RigidInertial
from mime_warp.runtime.plan import Plan
from mime_warp.scene.overrides import PAIRS, Keys
from mime_warp.simulation.parameters.derivation import Values, body_weight, by_node, is_own_row

SETTINGS: dict[type, tuple[str, ...]] = {
    RigidInertial: ("mass", "density", "inertia"),
    Part: ("mass", "density"),
    Drive: ("stiffness", "damping", "effort", "max_speed"),
    Actuators: COEFFICIENTS,
    Joint: ("stiffness", "damping", "min", "max"),
    Motor: ("damping",),
    Arm: ("armature",),
}
TABLES = {"links": ("mass", "inertia", "center_of_mass"), "joints": tuple(JOINT_FIELDS)}  # of an arm
CONTACT = ("friction", "restitution", "stiffness")
WEIGHTS = ("mass", "density", "inertia", "center_of_mass")
UNBOUNDED = ("min", "max", "effort", "max_speed")  # these may be infinite
MOST_RATIO = 1e4  # by which an inertia may change; past it, a mechanism's mass matrix is checked again


def shape_of(plan: Plan, keys: Keys) -> tuple[int, ...] | None:
    """Of one world's value, or None if the setting is never taken as an array."""
    if keys[0] != "nodes":
        is_pair = (
            keys[:2] == PAIRS and len(keys) == 5 and set(keys[2:4]) <= set(plan.conditions.contacts.names)
        )
        return () if (is_pair or keys[:-1] == ("contact", "default")) and keys[-1] in CONTACT else None
    node = plan.nodes[keys[1]]
    kind = type(node.settings)
    if kind is Arm and len(keys) == 5:
        names = node.names.frames if keys[2] == "links" else node.names.joints
        if keys[4] not in TABLES.get(keys[2], ()) or keys[3] not in names:
            return None
    elif len(keys) != 3 or keys[2] not in SETTINGS.get(kind, ()):
        return None
    elif kind in (Arm, Drive, Actuators):
        return (len(node.names.joints),)
    elif kind is Joint and node.settings.type not in ("hinge", "slider"):
        return None
    return {"inertia": (3, 3), "center_of_mass": (3,)}.get(keys[-1], ())


def as_array(plan: Plan, keys: Keys, values: Sequence[Any]) -> Floats | None:
    """(worlds, ...) from each world's plain value, or None if they are not the setting's numbers."""
    if (shape := shape_of(plan, keys)) is None or 0 in shape or not values:
        return None
    try:
        array = np.array(values)
    except ValueError:
        return None
    if array.dtype.kind not in "iuf":
        return None
    array = array.astype(float)
    if keys[-1] in UNBOUNDED:
        array = np.where(np.isinf(array), np.copysign(LARGEST, array), array)
    if not (np.abs(array) <= LARGEST).all():
        return None
    if shape == (3, 3) and array.shape[1:] == (3,):
        return array[..., None] * np.eye(3)
    is_for_all = array.ndim == 1 or (array.shape[1:] == (1,) and keys[2] != "armature")
    if len(keys) == 3 and len(shape) == 1 and is_for_all:  # of the joints
        return np.repeat(array.reshape(-1, 1), shape[0], axis=1)
    if array.shape[1:] != shape:
        return None
    if shape != (3, 3):
        return array
    is_symmetric = np.allclose(array, array.swapaxes(1, 2), 0.0, 1e-9 * np.abs(array).max(axis=(1, 2)).min())
    return 0.5 * (array + array.swapaxes(1, 2)) if is_symmetric else None


def admitted(plan: Plan, keys: Keys, values: Values) -> Bools:
    """(worlds,): where `plan` can take `values[keys]`, beside the other `values`. NaN is never admitted."""
    given, name = values[keys], keys[-1]
    if keys[0] == "contact":
        most = 1.0 if name == "restitution" else LARGEST
        marks = (given >= (1.0 / LARGEST if name == "stiffness" else 0.0)) & (given <= most)
        table = plan.conditions.contacts  # a pair that is added to it is enabled
        marks &= keys[:2] != PAIRS or keys[2:4] in table.pairs or table.default.enabled
    elif any(_is_users_check(node.settings) for node in plan.nodes.values()):
        marks = np.zeros(given.shape, bool)
    elif name in WEIGHTS:
        marks = _weight_fits(plan, keys, values) & np.ones(len(given), bool)
    elif isinstance(plan.nodes[keys[1]].settings, Actuators):
        marks = ~np.isnan(given)
    elif keys[1] in plan.drives:
        marks = _gain_fits(plan, keys, given)
    else:
        marks = _joint_fits(plan, keys, given)
    return np.asarray(marks.reshape(len(given), -1).all(axis=1))


def is_root_center(plan: Plan, keys: Keys) -> bool:
    """Whether it is a floating arm's root's centre of mass, which is where its `body.pose` is."""
    if keys[-1] != "center_of_mass":
        return False
    solid = _solid_of(plan, keys)
    return any(link.root == solid for mechanism in plan.mechanisms for link in mechanism.links)


def _is_users_check(settings: Kind) -> bool:
    """A user's own `prepare` may read, note and refuse the settings of any node."""
    return not type(settings).prepare.__module__.startswith("mime_warp.")


def _solid_of(plan: Plan, keys: Keys) -> Solid:
    return Solid(keys[1], 0, plan.nodes[keys[1]].names.frames.index(keys[3]) if len(keys) == 5 else None)


def mechanisms_of(plan: Plan, node: str) -> list[Mechanism]:
    return [each for each in plan.mechanisms if any(solid.node == node for solid in each.sites)]


def planned_weight(plan: Plan, keys: Keys) -> tuple[float, Floats, Floats]:
    if props := plan.solids.get(_solid_of(plan, keys)):
        return props.mass, props.center, props.inertia
    return body_weight(plan.nodes[keys[1]], {})


def _weighed_by_laws(plan: Plan) -> set[str]:
    """The nodes whose masses a law may go by, as drag and magnets do."""
    laws = [node.ports for node in plan.nodes.values() if type(node.settings).prepare is not Kind.prepare]
    mounts = {ports.mount.node for ports in laws if ports.mount and not ports.mount.frame}
    return mounts | {link.node for ports in laws for link in ports.delivers}


def _weight_fits(plan: Plan, keys: Keys, values: Values) -> Any:
    name, node, given = keys[1], plan.nodes[keys[1]], values[keys]
    mechanisms, (mass, _, inertia) = mechanisms_of(plan, name), planned_weight(plan, keys)
    carriers = (
        {s.node for each in mechanisms for s in each.sites} if isinstance(node.settings, Part) else {name}
    )
    if carriers & _weighed_by_laws(plan) or any(_start_goes_by_mass(plan, each) for each in mechanisms):
        return False
    least, _, most = np.linalg.eigvalsh(inertia)
    if keys[-1] == "center_of_mass":  # a point mass may be put on its own joint's axis
        can_shift = not is_root_center(plan, keys) or _root_can_shift(plan, mechanisms[0])
        return can_shift & (least * MOST_RATIO**2 > most) & ~np.isnan(given).any(axis=1)
    if keys[-1] == "inertia":
        moments = np.linalg.eigvalsh(given := np.nan_to_num(given))
        is_near = (moments[:, 0] > max(least / MOST_RATIO, 0.0)) & (moments[:, 2] <= MOST_RATIO * most)
        return is_near & ~impossible_moments(given) & ~impossible_moments(inertia)
    fits = given >= (1.0 / LARGEST if isinstance(node.settings, RigidInertial) else 0.0)
    if node.model and node.model.solid:
        needs_volume = keys[-1] == "density" or isinstance(node.settings, Part)
        if needs_volume and not node.model.solid.volume:
            return False
        given = given * node.model.solid.volume if keys[-1] == "density" else given
    for mechanism in mechanisms:
        heaviest = max(plan.solids[solid].mass for solid in mechanism.sites)
        fits = fits & (given >= mass / MOST_RATIO) & (given <= MOST_RATIO * (mass or heaviest))
        fits = fits & (bool(node.tree) or _keeps_roots(plan, mechanism, values))
    return fits


def _free_bodies(plan: Plan, mechanism: Mechanism) -> list[Solid]:
    return [solid for solid in mechanism.bodies if TWIST in plan.nodes[solid.node].ports.publishes]


def _start_goes_by_mass(plan: Plan, mechanism: Mechanism) -> bool:
    """Start velocities that the joints may not allow are fitted by mass."""
    free, roots = _free_bodies(plan, mechanism), {link.root for link in mechanism.links}
    if all(solid in roots for solid in free):
        return False
    return bool(mechanism.velocities.any() or any(np.any(plan.solids[solid].twist) for solid in free))


def _root_can_shift(plan: Plan, mechanism: Mechanism) -> bool:
    """With a spin, the frames' start velocities would change. Written poses of bodies go by the plan."""
    root = mechanism.links[0]
    return len(_free_bodies(plan, mechanism)) == 1 and not mechanism.velocities[root.freedom :][3:6].any()


def _keeps_roots(plan: Plan, mechanism: Mechanism, values: Values) -> Any:
    """Each floating tree grows from the heaviest of the bodies that are left, or the first of several."""
    tops: list[int] = []
    for index, link in enumerate(mechanism.links):
        tops.append(index if link.parent < 0 else tops[link.parent])
    free = [solid for solid in _free_bodies(plan, mechanism) if mechanism.bodies[solid].link >= 0]
    own, keeps = by_node(values), True
    for index, link in enumerate(mechanism.links):
        if link.root and link.root.frame is None:
            left = [solid for solid in free if tops[mechanism.bodies[solid].link] >= index]
            masses = [body_weight(plan.nodes[solid.node], own.get(solid.node, {})).mass for solid in left]
            keeps = keeps & (np.argmax(np.broadcast_arrays(*masses), axis=0) == left.index(link.root))
    return keeps


def _gain_fits(plan: Plan, keys: Keys, given: Floats) -> Bools:
    name, mode = keys[-1], plan.drives[keys[1]].mode
    # A magnet's notes go by how fast its mount can turn.
    turns_source = mode == "velocity" and any(node.ports.mount for node in plan.nodes.values())
    is_noted = (name == "stiffness" and mode != "position") or (name == "max_speed" and turns_source)
    return ((given > 0.0) if name in UNBOUNDED else (given >= 0.0)) & (not is_noted)


def coordinates_of(plan: Plan, keys: Keys) -> Iterator[tuple[Mechanism, Coordinate]]:
    item = plan.nodes[keys[1]].names.joints.index(keys[3]) if len(keys) == 5 else None
    for mechanism in plan.mechanisms:
        for each in mechanism.coordinates:
            if each.node == keys[1] and is_own_row(each) and item in (None, each.item):
                yield mechanism, each


def _joint_fits(plan: Plan, keys: Keys, given: Floats) -> Bools:
    if keys[-1] == "armature":  # it may be all that a joint moves
        joints = sorted((each for _, each in coordinates_of(plan, keys)), key=lambda each: each.item or 0)
        return given >= np.array([each.armature for each in joints]) / MOST_RATIO
    if keys[-1] not in ("min", "max"):
        return given >= 0.0
    [(mechanism, joint)] = coordinates_of(plan, keys)
    start, planned = joint.position, joint.lower if keys[-1] == "min" else joint.upper
    mimics = (each for each in mechanism.coordinates if each.leader and is_own_row(each))
    is_tied = any(joint in (each, each.source) for each in mimics) or joint.component is not None
    is_tied |= any(each.locked for each in mechanism.coordinates)
    # A joint that starts at a limit may have been put there by it.
    is_plain = joint.lower <= start <= joint.upper and start != planned and not is_tied
    return ((given <= start) if keys[-1] == "min" else (given >= start)) & is_plain
