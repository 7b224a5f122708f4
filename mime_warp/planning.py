"""Runs every check on a scene's nodes, and turns them into a plan. Nothing here compiles."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from mime_warp.errors import Refusal, SceneError
from mime_warp.graph.wiring import check_wiring
from mime_warp.kinds.base import Kind
from mime_warp.limits import ELEMENTS, check_limit
from mime_warp.settings import Problem, SettingsError, node_path
from mime_warp.solver.conditions import Conditions, Scales, derive_scales
from mime_warp.solver.parts import Part
from mime_warp.solver.plan import Plan, PlannedNode
from mime_warp.start.crossing import find_crossings
from mime_warp.start.crowd import Batch
from mime_warp.start.easing import ease_apart


def make_plan(nodes: Mapping[str, Kind], conditions: Conditions, refused: Collection[str] = ()) -> Plan:
    """Raises all refusals together. `refused` names further nodes, whose settings were refused already."""
    ports = {name: node._ports() for name, node in nodes.items()}
    refusals = check_wiring(ports, refused)
    parts = _parts(nodes, conditions, refusals)
    copies = {name: len(part.poses) for name, part in parts.items()}
    for name, node in nodes.items():
        for link in ports[name].delivers:
            if link.node in copies and (link.other.copy or 0) >= copies[link.node]:
                fix = f"Give a number from 0 to {copies[link.node] - 1}."
                problem = Problem(
                    (link.setting, "copy"), f"'{link.node}' has no copy {link.other.copy}.", fix
                )
                refusals.append(problem.refusal(node_path(name), name))
        # A law acts on every copy of what it delivers to, unless it names one.
        targets = [copies.get(k.node) if k.other.copy is None else 1 for k in ports[name].delivers] or [1]
        if count := copies.get(name, targets[0]):
            copies[name] = count
            refusals += [problem.refusal(node_path(name), name) for problem in node._misfits(count)]
    scales = derive_scales(parts, conditions)
    notes = [f"'{name}': {note}" for name, part in parts.items() for note in part.notes]
    parts = _settled(parts, scales, conditions, refusals, notes)
    if refusals or refused:
        raise SceneError(refusals)
    planned = {
        name: PlannedNode(node, ports[name], node._commands, copies[name], parts.get(name), node._system)
        for name, node in nodes.items()
    }
    return Plan(planned, conditions, scales, tuple(notes))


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
        except SettingsError as error:
            refusals += [problem.refusal(node_path(name), name) for problem in error.problems]
        except SceneError as error:
            refusals += [
                replace(r, node=name, message=f"{node_path(name)}: {r.message}") for r in error.refusals
            ]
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
