"""Trial values, with which arrays are compared against a plan."""

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.kinds.arm import Arm
from mime_warp.runtime.plan import Plan
from mime_warp.scene.overrides import RIVALS, Keys
from mime_warp.simulation.parameters import admission
from mime_warp.simulation.parameters.admission import CONTACT, SETTINGS, TABLES, WEIGHTS, is_root_center

ODD = 0.317  # a number that a scene is unlikely to have


def families_of(plan: Plan, keys: Keys) -> list[list[Keys]]:
    """Settings to try together with that one: all of its node's, and failing that, only those of its name."""
    if is_root_center(plan, keys):
        return [[keys]]
    if keys[0] != "nodes":
        return [[(*keys[:-1], name) for name in CONTACT], [keys]]
    node, spared = plan.nodes[keys[1]], RIVALS[keys[-1] if keys[-1] == "density" else "mass"]
    every: list[Keys] = [(*keys[:2], name) for name in SETTINGS[type(node.settings)] if name != spared]
    if isinstance(node.settings, Arm):
        for table, names in zip(TABLES, node.names, strict=True):
            every += [(*keys[:2], table, name, key) for name in names for key in TABLES[table]]
    every = [each for each in every if not is_root_center(plan, each)]
    return [every, [each for each in every if each[2::2] == keys[2::2]]]


def trial_value(plan: Plan, keys: Keys) -> Floats | None:
    """(1, ...): a value that is admitted, and unlikely to be the planned one; or else None."""
    if keys[-1] in WEIGHTS:
        tried = _weights(plan, keys)
    elif keys[-1] in ("min", "max"):
        start = next(admission.coordinates_of(plan, keys))[1].position
        tried = np.array([start + (ODD if keys[-1] == "max" else -ODD)])
    else:
        tried = np.multiply.outer([ODD, 1e3 * ODD, 1e6 * ODD], np.ones(admission.shape_of(plan, keys) or ()))
    return next((each[None] for each in tried[admission.admitted(plan, keys, {keys: tried})]), None)


def _weights(plan: Plan, keys: Keys) -> Floats:
    mass, center, inertia = admission.planned_weight(plan, keys)
    if keys[-1] == "center_of_mass":
        return np.array([center + 0.01 * ODD * admission.mechanisms_of(plan, keys[1])[0].size])
    if keys[-1] == "inertia":
        return np.array([ODD * (inertia + inertia.T)])  # exactly symmetric, as a setting is made
    model, heaviest = (
        plan.nodes[keys[1]].model,
        max((each.mass for each in plan.solids.values()), default=0.0),
    )
    volume = model.solid.volume if model and model.solid and keys[-1] == "density" else 1.0
    return np.array([1.0 - ODD, 1.0 + ODD]) * (mass or 0.1 * heaviest or 1.0) / (volume or 1.0)
