"""The value that a setting has in a world: the one that was given, or else the one that a build derives."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.settings import Settings
from mime_warp.graph.ports import JOINT_POSITIONS, JOINT_VELOCITIES
from mime_warp.kinds.arm import Arm
from mime_warp.kinds.arm_tables import JOINT_FIELDS
from mime_warp.kinds.joint import Joint
from mime_warp.kinds.part import Part
from mime_warp.kinds.rigid_inertial import RigidInertial
from mime_warp.runtime.plan import Plan
from mime_warp.scene.overrides import PAIRS, SCALES, Keys
from mime_warp.simulation.gradients.outset import Cohort
from mime_warp.simulation.parameters.admission import WEIGHTS, shape_of
from mime_warp.simulation.parameters.array_values import rival_of
from mime_warp.simulation.parameters.derivation import (
    Derivation,
    body_weight,
    by_node,
    is_own_row,
    link_weight,
)
from mime_warp.simulation.parameters.variants import ACTING, Variants

START_PORTS = {
    "joint_positions": JOINT_POSITIONS.name,
    "joint_velocities": JOINT_VELOCITIES.name,
    "velocity": JOINT_VELOCITIES.name,
}
GAINS = ("stiffness", "damping", "effort", "max_speed")


def given_value(cohort: Cohort, keys: Keys) -> Any:
    """As the scene or a planned `sim.set` gave it, or None. It need not be a number."""
    variant = cohort.variants[ACTING]
    value: Any = variant.basis.conditions
    rest: Keys = (SCALES[keys],) if keys in SCALES else ()
    if keys[0] == "nodes":
        value, rest = variant.basis.nodes[keys[1]].settings, keys[2:]
    elif keys[:2] == keys and keys not in SCALES:  # a whole table
        return {}
    elif keys not in SCALES:
        value, rest = value.contacts.model_for(*_pair_of(keys)), keys[-1:]
    for key in rest:
        table = dict(value) if isinstance(value, Settings | Mapping) else getattr(value, "__dict__", {})
        value = table.get(key)
    raw = dict(variant.assignments).get(keys, value)  # before a validator has scaled it
    return raw if isinstance(value, tuple | np.ndarray) and np.shape(raw) == np.shape(value) else value


def is_whole_number(plan: Plan, keys: Keys) -> bool:
    """Or several. A type says so, since the default of a real number may be an `int` too."""

    def has_int(annotation: Any) -> bool:
        return annotation is int or any(map(has_int, get_args(annotation)))

    fields = type(plan.nodes[keys[1]].settings).model_fields if keys[0] == "nodes" and len(keys) == 3 else {}
    return keys[-1] in fields and has_int(fields[keys[-1]].annotation)


def _pair_of(keys: Keys) -> Keys:
    return keys[2:4] if keys[:2] == PAIRS and len(keys) == 5 else ("default", "default")


def value_of(variants: Variants, cohort: Cohort, keys: Keys) -> tuple[Floats | None, bool]:
    """(the cohort's rows, ...), or None if it is no number; and whether it is derived.

    A setting that can be taken as an array has the shape of that.
    """
    if keys in cohort.held:
        return cohort.held[keys], False
    plan = cohort.variants[ACTING].basis
    if (default := ("contact", "default", keys[-1])) in cohort.held and _follows_default(plan, keys):
        return cohort.held[default], False
    given = None if rival_of(keys) in cohort.held else given_value(cohort, keys)
    if isinstance(given, Mapping) and keys[-1] in START_PORTS:  # it names only some joints
        given = None
    if given is None:
        value = _derived(variants, cohort, keys)
    else:
        value = np.array(given)[None] if np.array(given).dtype.kind in "iuf" else None
    if value is None or not value.size:
        return None, False
    shape = shape_of(plan, keys) or value.shape[1:]
    if shape == (3, 3) and value.shape[1:] == (3,) and keys[-1] == "inertia":
        value = value[..., None] * np.eye(3)
    value = value.reshape(len(value), *(1,) * (len(shape) + 1 - value.ndim), *value.shape[1:])
    return np.broadcast_to(value, (cohort.rows, *shape)).astype(float), given is None


def _follows_default(plan: Plan, keys: Keys) -> bool:
    table, pair = plan.conditions.contacts, (keys[2], keys[-2])
    return keys[:2] == PAIRS and (pair not in table.pairs or keys[-1] in table.inherited.get(pair, ()))


def _derived(variants: Variants, cohort: Cohort, keys: Keys) -> Floats | None:
    """(rows or 1, ...)."""
    variant, name = cohort.variants[ACTING], keys[-1]
    plan = variant.basis
    if keys in SCALES and plan.scales:
        return np.array([min(getattr(each, SCALES[keys]) for each in plan.scales.values())])
    if keys[0] != "nodes":
        return None
    node = plan.nodes[keys[1]]
    if keys[2:] == ("gap",) and keys[1] in plan.scales:
        return np.array([plan.scales[keys[1]].gap])
    if (key := (keys[1], START_PORTS.get(keys[2], keys[2]))) in variants.built.start:
        start, joints = variants.start_of(variant, key)[:, 0], node.names.joints
        return start if len(keys) == 3 else start[:, joints.index(name)] if name in joints else None
    if name in WEIGHTS and (
        isinstance(node.settings, RigidInertial | Part) or shape_of(plan, keys) is not None
    ):
        return _weight(plan, cohort, keys)
    if keys[1] in plan.drives and keys[2] in GAINS:
        coordinates = _coordinates(plan, cohort)
        rows = {
            each.servo.item: each.servo for each in coordinates if each.servo and each.servo.node == keys[1]
        }
    elif isinstance(node.settings, Arm | Joint) and name in JOINT_FIELDS and shape_of(plan, keys) is not None:
        rows = {
            each.item: each
            for each in _coordinates(plan, cohort)
            if each.node == keys[1] and is_own_row(each)
        }
        name = JOINT_FIELDS[name]
    else:
        return None
    items = [node.names.joints.index(keys[3])] if len(keys) == 5 else sorted(rows)
    values = np.array([np.broadcast_to(getattr(rows[item], name), cohort.rows) for item in items]).T
    return values if shape_of(plan, keys) or len(items) != 1 else values[:, 0]


def _coordinates(plan: Plan, cohort: Cohort) -> list[Any]:
    mechanisms = Derivation(plan, cohort.held, cohort.rows).mechanisms if cohort.held else plan.mechanisms
    return [each for mechanism in mechanisms for each in mechanism.coordinates]


def _weight(plan: Plan, cohort: Cohort, keys: Keys) -> Floats | None:
    node, own = plan.nodes[keys[1]], by_node(cohort.held).get(keys[1], {})
    if node.tree:
        weight = link_weight(node, node.names.frames.index(keys[3]), own)
    elif node.model and node.model.solid:
        weight = body_weight(node, own)
        if keys[-1] == "density":
            return np.reshape(weight.mass, -1) / volume if (volume := node.model.solid.volume) else None
        weight = weight._replace(center=-node.model.origin)
    else:
        return None
    if keys[-1] == "mass":
        return np.reshape(weight.mass, -1)
    return (
        np.reshape(weight.center, (-1, 3))
        if keys[-1] != "inertia"
        else np.reshape(weight.inertia, (-1, 3, 3))
    )
