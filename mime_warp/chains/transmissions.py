"""Gives tendons and actuators their coordinates, whose values are sums over joints or along a path."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.mechanism import (
    GROUND,
    Coordinate,
    Coupling,
    LoopConstraint,
    LoopType,
    Mechanism,
    Servo,
    Site,
    Solid,
)
from mime_warp.chains.skeleton import Skeleton
from mime_warp.chains.specs import ActuatorSpec, MountedTree
from mime_warp.core.batched import Batched, choose, unless_zero
from mime_warp.core.settings import LARGEST, invalid
from mime_warp.geometry.poses import ORIGIN, compose, pose_of
from mime_warp.graph.references import NodeReference
from mime_warp.robots.tendons import JointTerm, Stretch, Tendon, Term

HELD_SLACK = 1e-5  # in m or rad: how far from its length a tendon with equal limits may start
End = tuple[Solid | None, Floats]  # a pose in a solid, or in the world


class Span(NamedTuple):
    """A loop constraint, before the links of its ends are known."""

    type: LoopType
    axis: int
    weight: float
    ends: tuple[End, End]


@dataclass(eq=False)
class Transmission:
    coordinate: Coordinate
    joints: list[JointTerm[Coordinate]] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    rests_as_placed: bool = False

    def members(self) -> Iterator[Hashable]:
        """What it joins into one mechanism."""
        yield self.coordinate
        yield from (term.joint for term in self.joints)
        yield from (solid for span in self.spans for solid, _ in span.ends if solid)


def tendon_of(skeleton: Skeleton, node: str, tendon: Tendon[NodeReference]) -> Transmission:
    """That of a `tendon` node, whose ports have its length."""
    made = _of_tendon(skeleton, node, f"'{node}'", tendon, None)
    made.coordinate.item = 0
    skeleton.coordinates[node] = [made.coordinate]
    return made


def tendons_within(skeleton: Skeleton, node: str, spec: MountedTree) -> Iterator[Transmission]:
    """Those of a segment's own tree."""
    frames = {each.name: NodeReference(node, item=row) for row, each in enumerate(spec.tree.frames)}
    joints = {each.name: NodeReference(node, item=row) for row, each in enumerate(spec.tree.joints)}
    for tendon in spec.tree.couplings.tendons if spec.tree.couplings else ():
        terms: list[Any] = [
            term._replace(joint=joints[term.joint])
            if isinstance(term, JointTerm)
            else term._replace(frames=tuple(map(frames.get, term.frames)))  # type: ignore[arg-type, call-arg, union-attr]
            for term in tendon.terms
        ]
        resolved: Any = replace(tendon, terms=terms)
        yield _of_tendon(skeleton, node, f"'{node}.{tendon.name}'", resolved, spec)


def actuator_of(skeleton: Skeleton, node: str, item: int, spec: ActuatorSpec) -> Transmission:
    made = _resolved(skeleton, Coordinate(node, None, f"'{spec.name}'", False), spec.terms, None)
    if kinematic := [term.joint.label for term in made.joints if term.joint.kinematic]:
        message = f"{kinematic[0]} is kinematic, and takes no effort."
        raise invalid(message, 'Set rung = "dynamic" on its node, or use a `drive`.', "transmissions", item)
    own = {key: getattr(spec, key) for key in ("gain_slopes", "bias", "control_range", "force_range")}
    made.coordinate.servo = Servo(
        node, "control", item, "affine", np.inf, np.inf, spec.stiffness, spec.damping, spec.gain, **own
    )
    return made


def _of_tendon(
    skeleton: Skeleton, node: str, label: str, tendon: Tendon[NodeReference], within: MountedTree | None
) -> Transmission:
    own: Any = {key: getattr(tendon, key) for key in ("lower", "upper", "stiffness", "damping", "friction")}
    coordinate = Coordinate(node, None, label, False, rest=tendon.rest or (0.0, 0.0), **own)
    made = _resolved(skeleton, coordinate, tendon.terms, within)
    made.rests_as_placed = tendon.rest is None
    return made


def _resolved(
    skeleton: Skeleton,
    coordinate: Coordinate,
    terms: Sequence[Term[NodeReference]],
    within: MountedTree | None,
) -> Transmission:
    def end(frame: NodeReference | None, point: Floats = ORIGIN[:3]) -> End:
        if within and not frame:
            return skeleton.mounted(within.mount, compose(within.pose, pose_of(point)))[:2]
        return skeleton.mounted(frame, pose_of(point))[:2]

    made = Transmission(coordinate)
    for term in terms:
        if isinstance(term, JointTerm):
            own = skeleton.coordinates.get(term.joint.node, [])
            own = own if term.joint.item is None else [own[term.joint.item]]
            if len(own) != 1 or own[0].component is not None:
                raise invalid(f"{term.joint} is not one hinge or slider.", "Name one.")
            made.joints.append(JointTerm(own[0], *term[1:]))
        elif isinstance(term, Stretch):
            first, second = map(end, term.frames, term.points)
            made.spans.append(Span("length", 0, term.weight, (first, second)))
        else:
            ends = end(term.frame), end(term.against)
            made.spans += [
                Span("torque" if k > 2 else "thrust", k % 3, float(term.wrench[k]), ends)
                for k in np.flatnonzero(term.wrench).tolist() or [0]
            ]
    coordinate.is_angle = not made.spans and all(term.joint.is_angle for term in made.joints)
    return made


def attach(transmission: Transmission, mechanism: Mechanism, skeleton: Skeleton) -> Iterator[str]:
    """Add its coordinate to a mechanism that has its scales. Yields notes for the user."""
    each, joints = transmission.coordinate, transmission.joints
    if closing := [term.joint.label for term in joints if term.joint.loop or term.joint.freedom < 0]:
        raise invalid(f"{closing[0]} closes a loop, or is a tendon.", "Name the joints that it follows from.")
    each.position = sum(t.weight * (t.joint.position - t.reference) ** t.power for t in joints)
    for span in (span for span in transmission.spans if span.type == "length"):
        a, b = (
            compose(skeleton.properties[solid].pose, pose) if solid else pose for solid, pose in span.ends
        )
        each.position += span.weight * float(np.linalg.norm(a[:3] - b[:3]))
    if each.servo and len(joints) == 1 and joints[0].power == 1 and not transmission.spans:
        _gear(each, joints[0])
    else:
        each.loop, *further = [
            *map(_joint_constraint, joints),
            *_constraints(transmission, mechanism, skeleton),
        ]
        each.further = tuple(further)
    each.summed = tuple((term.weight, term.joint) for term in joints)
    scale_transmission(each, mechanism)
    mechanism.coordinates.append(each)
    if transmission.rests_as_placed:
        each.rest = each.position, each.position
    past = max(each.lower - each.position, each.position - each.upper)
    if each.lower == each.upper:
        if past > HELD_SLACK:
            message = f"{each.label} is held at {each.lower:g}, but starts at {each.position:.9g}."
            raise invalid(message, "Give that length, or start the joints where they agree with it.")
        each.locked, each.position, each.lower, each.upper = True, each.lower, -np.inf, np.inf
    elif past > HELD_SLACK:
        yield f"{each.label}: It starts at {each.position:g}, past a limit, and goes no further out."


def _gear(each: Coordinate, term: JointTerm[Coordinate]) -> None:
    """On one joint it needs no Jacobian, and so the mechanism no dense matrix."""
    joint, each.freedom = term.joint, term.joint.freedom
    each.multiplier, each.offset = (
        term.weight * joint.multiplier,
        term.weight * (joint.offset - term.reference),
    )
    each.leader = Coupling(joint.source, each.multiplier, each.offset)


def _joint_constraint(term: JointTerm[Coordinate]) -> LoopConstraint:
    nowhere = (GROUND, GROUND), (ORIGIN, ORIGIN)
    return LoopConstraint("joint", 0, *nowhere, term.weight, term.joint, term.power, term.reference)


def _constraints(
    transmission: Transmission, mechanism: Mechanism, skeleton: Skeleton
) -> Iterator[LoopConstraint]:
    sites = mechanism.sites

    def site(solid: Solid | None, pose: Floats) -> Site:
        base = (
            sites.get(solid) or Site(GROUND, skeleton.properties[solid].pose)
            if solid
            else Site(GROUND, ORIGIN)
        )
        return Site(base.link, compose(base.pose, pose))

    for span in transmission.spans:
        a, b = (site(*end) for end in span.ends)
        ends, solids = ((a.link, b.link), (a.pose, b.pose)), (span.ends[0][0], span.ends[1][0])
        yield LoopConstraint(span.type, span.axis, *ends, span.weight, solids=solids)


def scale_transmission(each: Coordinate, mechanism: Mechanism) -> None:
    """Give it the scales of the term that gives way most. Masses may have a first axis of worlds."""
    terms: list[Batched] = [
        (weight, joint.lever, joint.effective_mass) for weight, joint in each.summed or ()
    ]
    for loop in (loop for loop in each.terms if not loop.joint):
        lever = mechanism.size if loop.type == "torque" else 1.0
        masses = (unless_zero(mechanism.links[k].carried, LARGEST) for k in loop.links if k != GROUND)
        terms.append((loop.weight, lever, reduce(np.minimum, masses, LARGEST) * np.square(lever)))
    least = np.inf
    for weight, lever, mass in ((abs(weight) or 1.0, *rest) for weight, *rest in terms):
        is_softer, least = mass / weight**2 < least, np.minimum(least, mass / weight**2)
        each.lever = choose(is_softer, lever / weight, each.lever)
        each.effective_mass = choose(
            is_softer, choose(mass < LARGEST, mass, 1.0) / weight**2, each.effective_mass
        )
