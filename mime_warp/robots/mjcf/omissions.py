"""What a model has that would change MuJoCo's physics, and not ours."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mime_warp.robots.diagnostics import Diagnostics
from mime_warp.robots.mjcf.couplings import ties
from mime_warp.robots.mjcf.filters import colliding
from mime_warp.robots.mjcf.library import mujoco
from mime_warp.robots.mjcf.model import WORLD, Model

SOLREF, SOLIMP = (0.02, 1.0), (0.9, 0.95, 0.001, 0.5, 2.0)  # MuJoCo's defaults
HARD = "Contact, limits and equalities are hard, so `solref` and `solimp` are passed over"
MARGIN = "Contact and limits act where they are drawn, so `margin` and `gap` are passed over"
LINEAR = "Springs and dampers are linear and elastic, so their higher terms and `springyield` are passed over"
SLIDING = "Friction resists sliding alone, equally in all directions, so any other is passed over"
STICKING = "`adhesion` and `surfacevel` are passed over"


class Omission(NamedTuple):
    remark: str
    element: str
    tree: int  # WORLD if it is of none


def refuse_unsupported(model: Model) -> None:
    mj = model.mj
    if mj.nflex:
        raise model.refusal(
            "flex", 0, "cannot be read", "Remove it, and add a `soft_body` or a `shell` to the scene."
        )
    for body in np.flatnonzero(mj.body_plugin >= 0).tolist():
        raise model.refusal("body", body, "has a plugin, which only MuJoCo can run", "Remove the plugin.")
    for tag, least in (
        ("joint", np.minimum(mj.jnt_stiffness, mj.dof_damping[mj.jnt_dofadr])),
        ("tendon", np.minimum(mj.tendon_stiffness, mj.tendon_damping)),
    ):
        for index in np.flatnonzero(least < 0.0).tolist():
            fix = "Give zero or more. An affine actuator's `biasprm` may have either sign."
            raise model.refusal(tag, index, "has a negative `stiffness` or `damping`", fix)


def omissions(model: Model) -> list[Omission]:
    def make() -> Iterator[Omission]:
        bodies = {"geom": model.mj.geom_bodyid, "joint": model.mj.jnt_bodyid}
        for remark, tag, marks in _marked(model):
            for index in np.flatnonzero(marks).tolist():
                tree = model.body(bodies[tag][index]).tree if tag in bodies else WORLD
                yield Omission(remark, model.label(tag, index), tree)

    return model.kept("omissions", lambda: list(make()))


def left_to_the_scene(model: Model, tree: int) -> list[str]:
    """Notes on what `mw.load` would take from the file, and a tree by itself does not."""
    mj, notes = model.mj, Diagnostics(model.path)
    for geom in model.within(tree, mj.geom_bodyid):
        is_taken = colliding(model)[geom] and mj.geom_type[geom] != int(mujoco.mjtGeom.mjGEOM_PLANE)
        if is_taken and (mj.geom_friction[geom, 0] != 1.0 or mj.geom_condim[geom] == 1):
            remark = "The scene's contact table gives the friction; mw.load would take the file's"
            notes.note(remark, model.label("geom", geom))
    for body in model.within(tree, np.arange(mj.nbody)):
        if (
            mj.body_gravcomp[body]
            and mj.body_treeid[body] >= 0
            and (model.has("spring") or model.has("damper"))
        ):
            notes.note("`gravcomp` is passed over; mw.load would take it", model.label("body", body))
    return notes.notes()


def _any(*values: Any) -> Any:
    """By element: whether any of its numbers in these arrays is not zero."""
    return np.any([np.any(each, axis=tuple(range(1, each.ndim))) for each in values], axis=0)


def _is_tuned(mj: Any, solref: str) -> Any:
    solimp = solref.replace("solref", "solimp")
    return _any(~np.isclose(getattr(mj, solref), SOLREF), ~np.isclose(getattr(mj, solimp), SOLIMP))


def _marked(model: Model) -> Iterator[tuple[str, str, Any]]:
    mj, touches = model.mj, colliding(model)
    yield HARD, "geom", touches & _is_tuned(mj, "geom_solref")
    yield HARD, "pair", _is_tuned(mj, "pair_solref")
    yield HARD, "joint", (mj.jnt_limited != 0) & _is_tuned(mj, "jnt_solref")
    yield HARD, "tendon", (mj.tendon_limited != 0) & _is_tuned(mj, "tendon_solref_lim")
    yield HARD, "equality", _is_tuned(mj, "eq_solref")
    yield MARGIN, "geom", touches & _any(mj.geom_margin, mj.geom_gap)
    yield MARGIN, "pair", _any(mj.pair_margin, mj.pair_gap)
    yield MARGIN, "joint", (mj.jnt_limited != 0) & _any(mj.jnt_margin)
    yield MARGIN, "tendon", (mj.tendon_limited != 0) & _any(mj.tendon_margin)
    yield SLIDING, "geom", touches & (mj.geom_condim > 3)
    yield SLIDING, "pair", (mj.pair_dim > 3) | (mj.pair_friction[:, 0] != mj.pair_friction[:, 1])
    yield STICKING, "geom", touches & _any(mj.geom_adhesion, mj.geom_surfacevel)
    yield STICKING, "pair", _any(mj.pair_adhesion)
    yield LINEAR, "joint", _any(mj.jnt_stiffnesspoly, mj.jnt_springyield, mj.dof_dampingpoly[mj.jnt_dofadr])
    yield LINEAR, "tendon", _any(mj.tendon_stiffnesspoly, mj.tendon_springyield, mj.tendon_dampingpoly)
    yield LINEAR, "actuator", _any(mj.actuator_dampingpoly)
    yield "An SDF collides as its mesh", "geom", touches & (mj.geom_type == int(mujoco.mjtGeom.mjGEOM_SDF))
    is_wet = bool(mj.opt.density or mj.opt.viscosity)
    yield (
        "A fluid acts on boxes of inertia, so `fluidshape` is passed over",
        "geom",
        is_wet & _any(mj.geom_fluid),
    )
    yield "An equality that is not `active` is left out", "equality", mj.eq_active0 == 0
    led = np.bincount(np.array([tie.bodies[1] for tie in ties(model)], int), minlength=mj.nbody)
    remark = "The bodies that one mocap body leads pull on one another through it"
    yield remark, "body", (mj.body_mocapid >= 0) & (led > 1)
    on_tendon = mj.actuator_trntype == int(mujoco.mjtTrn.mjTRN_TENDON)
    yield "A tendon has no mass, so `armature` is passed over", "tendon", _any(mj.tendon_armature)
    yield (
        "A tendon has no mass, so `armature` is passed over",
        "actuator",
        on_tendon & _any(mj.actuator_armature),
    )
    rubs = [
        mj.wrap_capstan[first : first + count].any()
        for first, count in zip(mj.tendon_adr, mj.tendon_num, strict=True)
    ]
    yield "A tendon slides freely through its sites, so `capstan` is passed over", "tendon", rubs
    yield "`delay` is passed over", "actuator", _any(mj.actuator_delay)
    yield (
        "Gravity compensation is not kept to `actuatorfrcrange`",
        "joint",
        (mj.jnt_actgravcomp & mj.jnt_actfrclimited),
    )
