"""Runs every check on a scene's nodes, and turns them into a plan. Nothing here compiles."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from mime_warp.errors import Refusal, SceneError
from mime_warp.graph.ports import POINTWISE_KINDS, Link, Ports
from mime_warp.graph.wiring import EXCLUSIVE_KINDS, check_wiring, connected
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Draft
from mime_warp.limits import ELEMENTS, check_limit
from mime_warp.settings import Problem, node_path, refusals_of
from mime_warp.solver.conditions import Conditions, Scales, derive_scales
from mime_warp.solver.parts import Part
from mime_warp.solver.plan import Plan, PlannedNode
from mime_warp.start.crossing import find_crossings
from mime_warp.start.crowd import Batch
from mime_warp.start.easing import ease_apart


def make_plan(nodes: Mapping[str, Kind], conditions: Conditions, refused: Collection[str] = ()) -> Plan:
    """Raises all refusals together. `refused` names further nodes, whose settings were refused already."""
    ports = connected({name: node.ports() for name, node in nodes.items()})
    refusals = check_wiring(ports, refused)
    parts = _parts(nodes, conditions, refusals)
    copies = _copies(nodes, ports)
    for name, count in copies.items():
        problems = dict.fromkeys([*_wrong_copies(ports[name], count, copies), *nodes[name]._misfits(count)])
        refusals += [problem.refusal(node_path(name), name) for problem in problems]
    sound = _sound(ports, {*refused, *(refusal.node or "" for refusal in refusals)})
    scales = derive_scales(parts, conditions)
    notes = [f"'{name}': {note}" for name, part in parts.items() for note in part.notes]
    eased = _settled(parts, scales, conditions, refusals, notes)
    draft = Draft(
        {name: nodes[name] for name in sound},
        ports,
        parts,
        eased,
        copies,
        conditions,
        refusals,
        notes,
    )
    prepared = {name: draft.prepared(name) for name in sound}
    if refusals or refused:
        raise SceneError(refusals)
    planned = {
        name: PlannedNode(
            node, ports[name], node._commands(), copies[name], eased.get(name), prepared[name], node._system
        )
        for name, node in nodes.items()
    }
    return Plan(planned, conditions, scales, tuple(notes))


def _links(ports: Ports) -> tuple[Link, ...]:
    return *ports.delivers, *ports.reads


def _copies(nodes: Mapping[str, Kind], ports: Mapping[str, Ports]) -> dict[str, int]:
    """A law acts on every copy of what it is linked to, unless it names one. Left out if that is unknown."""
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
    """The nodes that are not `faulty`, and are not linked to one that is, however remotely."""
    while more := {n for n in ports.keys() - faulty if any(k.node in faulty for k in _links(ports[n]))}:
        faulty = faulty | more
    return [name for name in ports if name not in faulty]


def _parts(nodes: Mapping[str, Kind], conditions: Conditions, refusals: list[Refusal]) -> dict[str, Part]:
    parts = {}
    for name, node in nodes.items():
        try:
            if part := node._part(conditions):
                if part.collides:
                    check_limit(
                        "The triangles of all its copies",
                        len(part.poses) * len(part.surface.triangles),
                        ELEMENTS,
                    )
                parts[name] = part
        except SceneError as error:
            refusals += refusals_of(name, error)
    return parts


def _settled(
    parts: dict[str, Part],
    scales: Mapping[str, Scales],
    conditions: Conditions,
    refusals: list[Refusal],
    notes: list[str],
) -> dict[str, Part]:
    """The parts, with those that touch eased apart."""
    batches = [
        Batch(name, part, part.surface, part.poses, np.arange(len(part.poses)), scales[name].gap)
        for name, part in parts.items()
        if part.collides and name in scales
    ]
    if not batches:
        return parts
    batches, too_deep = ease_apart(batches, conditions.may_touch)
    refusals += too_deep or find_crossings(batches, conditions.may_touch)
    for batch in batches:
        shifts = np.linalg.norm(batch.poses - batch.part.poses, axis=1)
        if shifts.any():
            which = "it" if len(shifts) == 1 else f"{np.count_nonzero(shifts)} copies"
            notes.append(
                f"'{batch.node}': Moved {which} by up to {shifts.max():.3g} m, to start clear of contact."
            )
    return parts | {batch.node: replace(batch.part, poses=batch.poses) for batch in batches}
