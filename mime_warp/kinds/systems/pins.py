"""Lays out the springs of a group's pins that are soft or may let go."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mime_warp.backend.memory import records
from mime_warp.kernels.base.algebra import vec3
from mime_warp.kernels.elastic.pins import PinnedBody
from mime_warp.kernels.elastic.springs import Spring
from mime_warp.model.anchors import anchors_name
from mime_warp.model.bodies import ElasticModel
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.solver.terms.springs import PinSprings, PinSwitch

# A pin with no `stiffness` is this many times as stiff as what holds each vertex within a step. So it gives
# by about a hundredth of what the elements beside it do.
FIRMNESS = 100.0


def pin_springs(group: RuntimeGroup) -> PinSprings | None:
    """The nodes of a group all have the same commands, and so the same numbers of such pins."""
    assert group.solver
    tables: list[NDArray[Any]] = []
    bodies, counts, chosen = [], {}, defaultdict(list)
    for name, placement in group.placements(ElasticModel).items():
        model, rows = placement.model, group.port_table.own_rows(name).reshape(-1, 1)
        if not model.spring_pins:
            return None
        table, first = _springs_of(group, name), sum(each.size for each in tables)
        counts[name] = table.shape[2]
        numbers = first + np.arange(table.size).reshape(len(rows), -1)
        ends = np.cumsum([len(pin.vertices) for pin in model.spring_pins])
        for pin, own in zip(model.spring_pins, np.split(numbers, ends[:-1], axis=1), strict=True):
            chosen[pin.command].append(np.stack(np.broadcast_arrays(own, rows), axis=2).reshape(-1, 2))
        own_bodies = records(PinnedBody, len(rows), body=placement.bodies.ravel())
        own_bodies["is_fixed"] = np.tile(model.pinned.any(axis=1), group.port_table.worlds)
        own_bodies["springs"]["first"], own_bodies["springs"]["end"] = numbers[:, 0], numbers[:, -1] + 1
        tables.append(table.ravel())
        bodies.append(own_bodies)
    return PinSprings(
        group.solver.context,
        np.concatenate(tables, dtype=tables[0].dtype),
        group.element_state("stretches of pins", counts, vec3),
        np.concatenate(bodies),
        [PinSwitch(group.command(command), np.concatenate(own)) for command, own in chosen.items()],
        group.key[0],
    )


def _springs_of(group: RuntimeGroup, name: str) -> NDArray[Any]:
    """(worlds, copies, springs). A copy's spring on a vertex that it does not hold has no stiffness."""
    assert group.solver
    placements = group.solver.layout.placements
    firm = FIRMNESS / group.port_table.plan.scales[name].compliance
    firsts, tables, anchored = placements[name].particles, [], 0
    for pin in placements[name].model.spring_pins:
        count = len(pin.vertices)
        table = records(Spring, firsts.size * count, particles=-1, weights=(1, -1, 0, 0))
        table = table.reshape(*firsts.shape, count)
        table["particles"][..., 0] = firsts[..., None] + pin.vertices
        if pin.is_mounted:
            anchors = placements[anchors_name(name)].particles
            table["particles"][..., 1] = anchors[..., None] + anchored + np.arange(count)
            anchored += count
        shares = pin.held / np.maximum(pin.held.sum(axis=1, keepdims=True), 1)
        table["stiffness"] = pin.stiffness * shares if pin.stiffness else firm * pin.held
        tables.append(table)
    return np.concatenate(tables, axis=2, dtype=tables[0].dtype)
