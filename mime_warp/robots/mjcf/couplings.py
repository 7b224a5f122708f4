"""A model's tendons and equalities, whether they lie within one tree or join several."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.geometry.poses import pose_of
from mime_warp.robots.mjcf.library import mujoco
from mime_warp.robots.mjcf.model import WORLD, Member, Model
from mime_warp.robots.tendons import JointTerm, Stretch, Tendon, Term, named_by
from mime_warp.robots.trees import Coupling

CONNECT, WELD, JOINTS, TENDONS = (
    int(getattr(mujoco.mjtEq, f"mjEQ_{k}")) for k in ("CONNECT", "WELD", "JOINT", "TENDON")
)
JOINT, SITE, PULLEY = (int(getattr(mujoco.mjtWrap, f"mjWRAP_{k}")) for k in ("JOINT", "SITE", "PULLEY"))


class Tie(NamedTuple):
    """A `<connect>` or a `<weld>`: a pose in each of two bodies."""

    equality: int
    is_weld: bool
    bodies: tuple[int, int]
    poses: tuple[Floats, Floats]

    def trees(self, model: Model) -> set[int]:
        return {model.body(each).tree for each in self.bodies} - {WORLD}


def trees_of(tendon: Tendon[Member]) -> set[int]:
    return {each.tree for each in named_by(tendon.terms) if each}


def active(model: Model, *types: int) -> list[int]:
    """The equalities of these types that hold."""
    mj = model.mj
    is_on = np.isin(mj.eq_type, types) & (mj.eq_active0 != 0) & model.has("equality", "constraint")
    return np.flatnonzero(is_on).tolist()


def ties(model: Model) -> list[Tie]:
    def tie(index: int) -> Tie:
        data, is_weld = mj.eq_data[index], bool(mj.eq_type[index] == WELD)
        ends = int(mj.eq_obj1id[index]), int(mj.eq_obj2id[index])
        poses = pose_of(data[:3]), pose_of(data[3:6])
        if mj.eq_objtype[index] == int(mujoco.mjtObj.mjOBJ_SITE):
            poses = model.pose("site", ends[0]), model.pose("site", ends[1])
            ends = int(mj.site_bodyid[ends[0]]), int(mj.site_bodyid[ends[1]])
        elif is_weld:
            poses = pose_of(data[3:6], data[6:10]), pose_of(data[:3])
        way = -1 if ends[0] == WORLD or mj.body_mocapid[ends[0]] >= 0 else 1  # what leads comes second
        return Tie(index, is_weld and data[10] != 0.0, ends[::way], poses[::way])  # type: ignore[arg-type]

    mj = model.mj
    return model.kept("ties", lambda: [tie(k) for k in active(model, CONNECT, WELD)])


def mimics(model: Model) -> dict[int, tuple[int, Coupling]]:
    """By follower: the joint equalities that are linear and within a tree, and what each makes it follow."""

    def make() -> dict[int, tuple[int, Coupling]]:
        mj, leaders = model.mj, dict[int, int]()
        found = {}
        for index in active(model, JOINTS):
            own, other = int(mj.eq_obj1id[index]), int(mj.eq_obj2id[index])
            shift, slope, *higher = mj.eq_data[index, :5].tolist()
            source = other
            while source in leaders:
                source = leaders[source]
            if other < 0 or any(higher) or own in leaders or source == own:
                continue
            if model.joint(own).tree == model.joint(other).tree:
                offset = _reference(model, own) + shift - slope * _reference(model, other)
                leaders[own], found[own] = other, (index, Coupling(model.joint(other).name, slope, offset))
        return found

    return model.kept("mimics", make)


def tendons(model: Model) -> list[Tendon[Member]]:
    """Those that exert a force, and the equalities of joints and tendons that no mimic stands for."""
    return model.kept("tendons", lambda: [*_own_tendons(model), *_held_sums(model)])


def terms_of(model: Model, tendon: int, weight: float = 1.0) -> list[Term[Member]]:
    """Of its length times `weight`."""
    mj, first = model.mj, model.mj.tendon_adr[tendon]
    wraps = range(first, first + mj.tendon_num[tendon])
    if mj.wrap_type[first] == JOINT:
        return [JointTerm(model.joint(mj.wrap_objid[k]), weight * float(mj.wrap_prm[k])) for k in wraps]
    if any(mj.wrap_type[k] not in (SITE, PULLEY) for k in wraps):
        raise model.refusal("tendon", tendon, "wraps round a geom", "Route it through sites alone.")

    def point(site: int) -> tuple[Member | None, Floats]:
        return (
            (None, mj.site_pos[site].copy())
            if mj.site_bodyid[site] == WORLD
            else (model.site(site), np.zeros(3))
        )

    terms: list[Term[Member]] = []
    divisor = 1.0
    for before, after in pairwise(wraps):
        if mj.wrap_type[before] == PULLEY:
            divisor = float(mj.wrap_prm[before])
        elif mj.wrap_type[after] == SITE:
            (a, at_a), (b, at_b) = point(mj.wrap_objid[before]), point(mj.wrap_objid[after])
            terms.append(Stretch((a, b), (at_a, at_b), weight / divisor))
    return terms


def reflected(model: Model, values: Floats, targets: Ints) -> float:
    """The sum of those actuators' `values`, such as their damping, as their gears pass it on."""
    mj = model.mj
    return float(values[targets] @ mj.actuator_gear[mj.actuator_outadr[targets], 0] ** 2)


def actuators_on(model: Model, tag: str, index: int) -> Ints:
    """Those of a joint or a tendon."""
    names = ("TENDON",) if tag == "tendon" else ("JOINT", "JOINTINPARENT")
    is_of_type = np.isin(
        model.mj.actuator_trntype, [int(getattr(mujoco.mjtTrn, f"mjTRN_{k}")) for k in names]
    )
    return np.flatnonzero(is_of_type & (model.mj.actuator_trnid[:, 0] == index))


def _own_tendons(model: Model) -> Iterator[Tendon[Member]]:
    mj = model.mj
    for index, name in enumerate(model.names("tendon")):
        is_limited = mj.tendon_limited[index] and model.has("limit", "constraint")
        lower, upper = mj.tendon_range[index].tolist() if is_limited else (-math.inf, math.inf)
        stiffness = float(mj.tendon_stiffness[index]) * model.has("spring")
        damping = mj.tendon_damping[index] + reflected(
            model, mj.actuator_damping, actuators_on(model, "tendon", index)
        )
        damping = float(damping) * model.has("damper")
        friction = float(mj.tendon_frictionloss[index]) * model.has("frictionloss", "constraint")
        if is_limited or stiffness or damping or friction:
            shortest, longest = mj.tendon_lengthspring[index].tolist()
            yield Tendon(
                name, terms_of(model, index), lower, upper, stiffness, (shortest, longest), damping, friction
            )


def _held_sums(model: Model) -> Iterator[Tendon[Member]]:
    """Each is y - y0 = polynomial(x - x0), with all that varies moved to the left."""
    mj, followed = model.mj, {index for index, _ in mimics(model).values()}
    for index in active(model, JOINTS, TENDONS):
        own, other = int(mj.eq_obj1id[index]), int(mj.eq_obj2id[index])
        length, *factors = mj.eq_data[index, : 5 if other >= 0 else 1].tolist()
        terms: list[Term[Member]]
        if index in followed:
            continue
        if mj.eq_type[index] == JOINTS:
            terms = [JointTerm(model.joint(own), 1.0, 1, _reference(model, own))]
            terms += [
                JointTerm(model.joint(other), -factor, power, _reference(model, other))
                for power, factor in enumerate(factors, 1)
                if factor
            ]
        elif any(factors[1:]):
            raise model.refusal("equality", index, "of tendons is not linear", "Give `polycoef` two numbers.")
        else:
            terms, length = terms_of(model, own), length + float(mj.tendon_length0[own])
            if factors:
                terms += terms_of(model, other, -factors[0])
                length -= factors[0] * float(mj.tendon_length0[other])
        yield Tendon(model.names("equality")[index], terms, length, length)


def _reference(model: Model, joint: int) -> float:
    return float(model.mj.qpos0[model.mj.jnt_qposadr[joint]])
