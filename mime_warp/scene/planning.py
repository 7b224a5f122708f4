"""Runs every check on a scene's nodes, and turns them into a plan. Nothing here compiles."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TypeVar

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.builder import MechanismBuilder
from mime_warp.chains.mechanism import Solid
from mime_warp.chains.specs import DriveSpec
from mime_warp.chains.surfaces import JoinedBodies, site_poses
from mime_warp.core.errors import Refusal, SceneError
from mime_warp.core.limits import COPIES, ELEMENTS, check_limit
from mime_warp.core.settings import Problem, node_path, refusals_of
from mime_warp.graph.ports import (
    DRIVE_EFFORT,
    FIELD_COUPLING,
    FRAME_PORTS,
    JOINT_PORTS,
    JOINT_POSITIONS,
    NODAL_FORCE,
    POINTWISE_KINDS,
    Link,
    Ports,
)
from mime_warp.graph.resolving import Attachment, Names, Resolver
from mime_warp.graph.wiring import EXCLUSIVE_KINDS, check_wiring, connected, describe
from mime_warp.kinds.base import Kind
from mime_warp.kinds.draft import Draft
from mime_warp.kinds.joint import Joint
from mime_warp.kinds.systems.hydrodynamics.surroundings import with_wall_loads
from mime_warp.kinds.things import Thing
from mime_warp.model.bodies import BodyModel
from mime_warp.model.scales import Conditions, derive_scales
from mime_warp.robots.trees import Tree
from mime_warp.runtime.plan import Plan, PlannedNode
from mime_warp.start.initial_state import separate_bodies

T = TypeVar("T")


def make_plan(given: Mapping[str, Kind], conditions: Conditions, refused: Collection[str] = ()) -> Plan:
    """Raises all refusals together. `refused` names further nodes, whose settings were refused already."""
    _check_bodies(given)
    refusals: list[Refusal] = []
    trees = _each(given, lambda _, node: node.mw_tree(), refusals)
    nodes, attachments = _resolved(given, trees, _blamed(refusals, refused), refusals)
    ports = connected({name: node.ports() for name, node in nodes.items()})
    refusals += check_wiring(ports, given.keys() - nodes.keys() | set(refused))
    models = _each(nodes, lambda _, node: _checked_model(node, conditions), refusals)
    copies = _copies(nodes, ports)
    for name, count in copies.items():
        problems = dict.fromkeys([*_wrong_copies(ports[name], count, copies), *nodes[name].mw_misfits(count)])
        refusals += [problem.refusal(node_path(name), name) for problem in problems]
    whole = {name: node for name, node in nodes.items() if name not in _blamed(refusals) or name in models}
    pieces = _each(whole, lambda name, node: node.mw_piece(trees.get(name), models.get(name)), refusals)
    twists = _each(nodes, lambda _, node: node.mw_start_twists(), refusals)
    builder = MechanismBuilder(
        pieces, models, twists, conditions, _blamed(refusals, refused) | given.keys() - nodes.keys()
    )
    refusals += [*builder.refusals, *_lengths_as_angles(ports, builder)]
    notes = [
        f"'{name}': {note}" for name, each in (trees | models).items() for note in each.notes
    ] + builder.notes
    sound = _sound(ports, _blamed(refusals, refused) | builder.faulty)
    joined = JoinedBodies(builder, models, given)
    scales = derive_scales(joined.models, conditions)
    eased, crossings = separate_bodies(joined, scales, conditions, notes)
    refusals += crossings
    frames = _frame_poses(builder, trees)
    kept = {name: nodes[name] for name in sound}
    draft = Draft(
        kept,
        ports,
        joined.models,
        eased,
        frames,
        copies,
        conditions,
        refusals,
        notes,
        set(joined.units),
        builder.turn_rate,
        builder,
    )
    prepared = {name: draft.prepared(name) for name in sound}
    if refusals or refused:
        raise SceneError(refusals)
    planned = {
        name: PlannedNode(
            node.model_copy(update={target.command: target.value})
            if (target := builder.targets.get(name))
            else node,
            ports[name],
            node.mw_own_commands(),
            copies[name],
            eased.get(name),
            prepared[name],
            node.mw_system_class,
            trees.get(name),
            _names(name, trees, builder),
            _lengths(name, trees, builder) | node.mw_port_lengths(),
        )
        for name, node in nodes.items()
    }
    attachments = [a for a in attachments if all(k.setting != a.setting for k in _links(ports[a.node]))]
    drives = {name: piece for name, piece in pieces.items() if isinstance(piece, DriveSpec)}
    rest = attachments, conditions, scales, tuple(notes), builder.skeleton.properties, drives
    return with_wall_loads(Plan(planned, eased, builder.mechanisms, frames, *rest))


def _check_bodies(nodes: Mapping[str, Kind]) -> None:
    """Refuse too many bodies in all, before any is placed. A single node past the limit is refused later."""
    counts = (node.copies() for node in nodes.values() if isinstance(node, Thing))
    check_limit("The bodies of all nodes", sum(count for count in counts if count <= COPIES), COPIES)


def _each(
    nodes: Mapping[str, Kind], make: Callable[[str, Kind], T | None], refusals: list[Refusal]
) -> dict[str, T]:
    """What `make` gives for each node, where it gives anything and does not refuse."""
    made = {}
    for name, node in nodes.items():
        try:
            if (result := make(name, node)) is not None:
                made[name] = result
        except SceneError as error:
            refusals += refusals_of(name, error)
    return made


def _blamed(refusals: list[Refusal], refused: Collection[str] = ()) -> set[str]:
    return {*refused, *(refusal.node or "" for refusal in refusals)}


def _resolved(
    nodes: Mapping[str, Kind], trees: Mapping[str, Tree], refused: set[str], refusals: list[Refusal]
) -> tuple[dict[str, Kind], list[Attachment]]:
    """The nodes whose frames and joints are all found, and what they name."""
    names = {name: _names(name, trees) for name in trees}
    names |= {name: Names([], [*n.free]) for name, n in nodes.items() if isinstance(n, Joint) and n.free}
    known = dict.fromkeys([*nodes, *refused])
    welds = {
        name: {*tree.welds, *(joint.within.joint for joint in tree.joints if joint.within)}
        for name, tree in trees.items()
    }
    accepted = {name: node.ports().accepts for name, node in nodes.items()}
    meshes = {name: FIELD_COUPLING in ports for name, ports in accepted.items() if NODAL_FORCE in ports}
    resolved, attachments = {}, []
    for name, node in nodes.items():
        resolver = Resolver(known, names, refused, meshes, welds if node.mw_accepts_welds else {})
        found = resolver.resolved(node)
        refusals += [problem.refusal(node_path(name), name) for problem in resolver.problems]
        if not resolver.problems and not any(each.node in refused for _, each in resolver.found):
            resolved[name] = found
            attachments += [Attachment(name, str(place[0]), each) for place, each in resolver.found]
    return resolved, attachments


def _names(name: str, trees: Mapping[str, Tree], builder: MechanismBuilder | None = None) -> Names:
    if tree := trees.get(name):
        return Names([frame.name for frame in tree.frames], [joint.name for joint in tree.joints])
    return builder.names(name) if builder else Names([], [])


def _lengths(name: str, trees: Mapping[str, Tree], builder: MechanismBuilder) -> dict[str, int]:
    if target := builder.targets.get(name):
        return dict.fromkeys((DRIVE_EFFORT.name, target.command), target.rows)
    if name not in builder.skeleton.coordinates:
        return {}
    frames, joints = map(len, _names(name, trees, builder))
    return {port.name: frames for port in FRAME_PORTS} | {port.name: joints for port in JOINT_PORTS}


def _frame_poses(builder: MechanismBuilder, trees: Mapping[str, Tree]) -> dict[str, Floats]:
    poses = {solid: pose for each in builder.mechanisms for solid, pose in site_poses(each).items()}
    return {
        name: np.array([poses[Solid(name, 0, index)] for index in range(len(tree.frames))])
        for name, tree in trees.items()
        if Solid(name, 0, 0) in poses
    }


def _lengths_as_angles(ports: Mapping[str, Ports], builder: MechanismBuilder) -> Iterator[Refusal]:
    for name, own in ports.items():
        for link in (link for link in own.reads if link.port == JOINT_POSITIONS and not link.lengths):
            joints = builder.skeleton.coordinates.get(link.node, [])
            if sliding := [
                each for each in joints if not each.is_angle and link.other.item in (None, each.item)
            ]:
                message = f"{describe(name, link, False)} as angles, but {sliding[0].label} is prismatic."
                fix = (
                    "Name revolute joints only, or give its kind's link lengths=True if it takes metres too."
                )
                yield Refusal("port.units", name, message, fix)


def _links(ports: Ports) -> tuple[Link, ...]:
    return *ports.delivers, *ports.reads


def _copies(nodes: Mapping[str, Kind], ports: Mapping[str, Ports]) -> dict[str, int]:
    """Each node's number of copies, where known. A law has one for each copy of the node that it acts on."""
    counts: dict[str, int | None] = {}

    def count(name: str) -> int | None:
        if name in nodes and name not in counts:
            counts[name] = 1  # nodes may read one another's state
            aligned = (k for k in _links(ports[name]) if k.port.kind not in POINTWISE_KINDS)
            others = [count(link.node) for link in aligned if link.other.copy is None]
            counts[name] = nodes[name].copies() or (
                None if None in others else max(filter(None, [1, *others]))
            )
        return counts.get(name)

    return {name: copies for name in nodes if (copies := count(name))}


def _wrong_copies(ports: Ports, own: int, copies: Mapping[str, int]) -> Iterator[Problem]:
    for link in _links(ports):
        count = copies.get(link.node)
        if count and (link.other.copy or 0) >= count:
            message = f"'{link.node}' has no copy {link.other.copy}."
            yield Problem((link.setting, "copy"), message, f"Give a number from 0 to {count - 1}.")
        elif (
            count not in (None, 1, own) and link.other.copy is None and link.port.kind not in POINTWISE_KINDS
        ):
            message = f"'{link.node}' has {count} copies, and this node has {own}."
            yield Problem((link.setting,), message, "Name one as { node, copy }, or give both as many.")
        elif own > 1 and link.port.kind in EXCLUSIVE_KINDS and (count == 1 or link.other.copy is not None):
            message = f"its {own} copies all deliver {link.port.name} to '{link.node}', which takes only one."
            yield Problem((link.setting,), message, "Give both as many copies.", "target.exclusive")


def _sound(ports: Mapping[str, Ports], faulty: set[str]) -> list[str]:
    """The nodes that are not `faulty`, and are not linked to a faulty one, directly or through others."""
    while more := {n for n in ports.keys() - faulty if any(k.node in faulty for k in _links(ports[n]))}:
        faulty = faulty | more
    return [name for name in ports if name not in faulty]


def _checked_model(node: Kind, conditions: Conditions) -> BodyModel | None:
    model = node.mw_body(conditions)
    if model and model.collides:
        check_limit(
            "The triangles of all its copies", len(model.poses) * len(model.surface.triangles), ELEMENTS
        )
    return model
