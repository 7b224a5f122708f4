"""A model's actuators, as the node `actuators`."""

from typing import Any

import numpy as np

from mime_warp.geometry.poses import turned
from mime_warp.importers.mjcf.references import Table, mount_of, reference, terms_table
from mime_warp.robots.diagnostics import Diagnostics
from mime_warp.robots.mjcf.couplings import actuators_on, terms_of
from mime_warp.robots.mjcf.library import mujoco
from mime_warp.robots.mjcf.model import BALL, FREE, Model
from mime_warp.robots.tendons import JointTerm

ENUMS = {
    "dyntype": mujoco.mjtDyn,
    "gaintype": mujoco.mjtGain,
    "biastype": mujoco.mjtBias,
    "trntype": mujoco.mjtTrn,
}
SUPPORTED = {
    "dyntype": ("none",),
    "gaintype": ("fixed", "affine"),
    "biastype": ("none", "affine"),
    "trntype": ("joint", "jointinparent", "tendon", "site"),
}
FIX = (
    "Make it a motor, or a position, velocity or affine actuator with no `timeconst`, on a joint or a tendon."
)


def actuators_node(model: Model, diagnostics: Diagnostics) -> Table:
    mj, transmissions, laws = model.mj, [], []
    for index, name in enumerate(model.names("actuator")):
        with diagnostics.gathering():
            types = {key: _type(model, index, key) for key in ENUMS}
            group = int(mj.actuator_group[index])
            is_on = model.has("actuation") and not (0 <= group <= 30 and mj.opt.disableactuator >> group & 1)
            gain = mj.actuator_gainprm[index, :3] * is_on * (1.0, *[types["gaintype"] == "affine"] * 2)
            bias = mj.actuator_biasprm[index, :3] * (is_on and types["biastype"] == "affine")
            table = {"name": name, **_target(model, index, types["trntype"], bool(gain[1] or bias[1]))}
            if gain[1:].any():
                table["gain_slopes"] = gain[1:].tolist()
            control = mj.actuator_ctrladr[index]
            if mj.actuator_ctrllimited[control] and model.has("clampctrl"):
                table["control_range"] = mj.actuator_ctrlrange[control].tolist()
            if is_on and (forces := _force_range(model, index, types["trntype"], diagnostics)):
                table["force_range"] = forces
            transmissions.append(table)
            laws.append([gain[0], bias[0], 0.0 - bias[1], 0.0 - bias[2]])
    diagnostics.raise_refusals()
    columns = dict(zip(("gain", "bias", "stiffness", "damping"), np.transpose(laws).tolist(), strict=True))
    given = {key: values for key, values in columns.items() if key == "gain" or any(values)}
    return {"kind": "actuators", "transmissions": transmissions, **given}


def _type(model: Model, index: int, key: str) -> str:
    name: str = ENUMS[key](int(getattr(model.mj, f"actuator_{key}")[index])).name.split("_")[1].lower()
    if name not in SUPPORTED[key]:
        raise model.refusal("actuator", index, f"has the {key} '{name}', which cannot be read", FIX)
    if model.mj.actuator_plugin[index] >= 0:
        raise model.refusal("actuator", index, "has a plugin, which only MuJoCo can run", FIX)
    return name


def _target(model: Model, index: int, type: str, uses_length: bool) -> Table:
    mj = model.mj
    (target, other), gear = mj.actuator_trnid[index], mj.actuator_gear[mj.actuator_outadr[index]]
    if type == "tendon":
        return terms_table(model, terms_of(model, target, float(gear[0])))
    if type == "site":
        if other >= 0:
            raise model.refusal("actuator", index, "has a `refsite`, which cannot be read", FIX)
        frame = reference(model, model.site(target))
        return {"frame": frame, "force": gear[:3].tolist(), "torque": gear[3:].tolist()}
    if mj.jnt_type[target] == FREE or (mj.jnt_type[target] == BALL and uses_length):
        problem = "is on a free joint, or holds the position of a ball joint"
        raise model.refusal("actuator", index, problem, "Put it on a site, or use a `drive` on that joint.")
    if mj.jnt_type[target] != BALL:
        return terms_table(model, [JointTerm(model.joint(target), float(gear[0]))])
    child = mj.jnt_bodyid[target]
    own, other, torque = child, mj.body_parentid[child], gear[:3]
    if type == "jointinparent":
        own, other, torque = other, own, -turned(model.pose("body", child), torque)
    return mount_of(model, own, "frame") | mount_of(model, other, "against") | {"torque": torque.tolist()}


def _force_range(model: Model, index: int, type: str, diagnostics: Diagnostics) -> list[float] | None:
    """Its own, within what its joint or its tendon allows."""
    mj, target = model.mj, model.mj.actuator_trnid[index, 0]
    forces: Any = mj.actuator_forcerange[index] if mj.actuator_forcelimited[index] else None
    tag, prefix = ("tendon", "tendon") if type == "tendon" else ("joint", "jnt")
    # A tendon's range bounds the actuator's force before its gear, and a joint's after it.
    gear = 1.0 if tag == "tendon" else mj.actuator_gear[mj.actuator_outadr[index], 0]
    if type != "site" and gear and getattr(mj, f"{prefix}_actfrclimited")[target]:
        allowed = np.sort(getattr(mj, f"{prefix}_actfrcrange")[target] / gear)
        forces = allowed if forces is None else np.clip(forces, *allowed)
        if len(actuators_on(model, tag, target)) > 1:
            diagnostics.note(
                "`actuatorfrcrange` bounds each actuator, and not their sum", model.label(tag, target)
            )
    return None if forces is None else list(forces.tolist())
