"""Sums the reactions on the mounts of a group of sources."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mime_warp.backend.memory import Array, make, records, records_from
from mime_warp.backend.reductions import fold, runs_of
from mime_warp.graph.ports import MOMENT
from mime_warp.kernels.base.algebra import vec6
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.fields import reactions
from mime_warp.kernels.types.summaries import WRENCH_SUM
from mime_warp.kinds.sources import Placed
from mime_warp.runtime.points import body_copies
from mime_warp.runtime.runtime_group import RuntimeGroup

JOBS = 4096  # a node's members are shared out until a world has about so many


def reacting_nodes(group: RuntimeGroup, sources: Mapping[str, Placed]) -> set[str]:
    """Those whose mounts need a reaction."""
    senders = group.port_table.senders(group.key, MOMENT.name)
    return {link.node for _, name, link in senders if not sources[link.node].is_balanced(name)}


class Reactions:
    """For a group that has `reacting_nodes`. A job has `least_members`, unless there are fewer."""

    def __init__(
        self,
        group: RuntimeGroup,
        sources: Mapping[str, Placed],
        pivots: Array,
        wrenches: Array,
        least_members: int,
    ) -> None:
        self._launch, port_table, constant = group.launcher, group.port_table, group.memory.constant
        members, registry = group.members(MOMENT.name), group.registries[MOMENT.name]
        reacting, jobs, copies = reacting_nodes(group, sources), [], []
        for name in group.nodes:
            rows, mount = port_table.own_rows(name), port_table.plan.nodes[name].ports.mount
            copies.append(np.indices(rows.shape)[1].ravel() + ((mount and mount.copy) or 0))
            if name in reacting:
                spans = registry.spans[rows.ravel()]
                count = int(spans[0, 1] - spans[0, 0])
                size = max(least_members, -(-count // max(1, JOBS // rows.shape[1])))
                firsts = spans[:, :1] + np.arange(0, count, size)
                columns = rows.reshape(-1, 1), firsts, np.minimum(firsts + size, spans[:, 1:])
                jobs.append(np.stack(np.broadcast_arrays(*columns), axis=-1).reshape(-1, 3))
        table = np.concatenate(jobs)
        self._size = int((table[:, 2] - table[:, 1]).max())
        exemptions, exempt = _exemptions(group, sources)
        self._reactions = make(
            reactions.Reactions,
            jobs=constant(records_from(reactions.Job, table), reactions.Job),
            pivots=pivots,
            copies=constant(np.concatenate(copies), int),
            positions=members.positions,
            moments=members.values[MOMENT.name],
            rows=members.rows,
            own=members.own,
            exemptions=constant(exemptions, Span),
            exempt=constant(exempt, Span),
        )
        self._parts = group.memory.scratch(len(table), vec6)
        self._runs, _ = runs_of(
            group.memory, np.unique(table[:, 0], return_inverse=True)[1]
        )  # in order already
        self._wrenches, self._worlds = wrenches, port_table.worlds

    def add_up(self, kernel: Any, *sources: Any, cost: int = 1) -> None:
        """`kernel` takes `sources`, the reactions, and a wrench for each job. `cost` is a pair's."""
        self._launch(kernel, len(self._parts), *sources, self._reactions, self._parts, cost=cost * self._size)
        fold(self._launch, WRENCH_SUM, len(self._parts), self._runs, self._parts, self._worlds)
        given = self._reactions.jobs, self._runs, self._parts, self._wrenches
        self._launch(reactions.total_jobs, len(self._runs.spans), *given)


def _exemptions(group: RuntimeGroup, sources: Mapping[str, Placed]) -> tuple[Any, Any]:
    """The two tables of spans in `reactions.Reactions`."""
    registry = group.registries[MOMENT.name]
    spans = records(Span, len(registry.table))
    exempt: list[tuple[int, int]] = []
    for _, name, link in group.port_table.senders(group.key, MOMENT.name):
        mutual, places = sources[link.node].mutual.get(name, []), registry.places[name, link.other]
        copies = body_copies(group.port_table, name, link).ravel()
        for copy in dict.fromkeys([None, *(own for own, _ in mutual)]):
            others = [other for own, other in mutual if own in (None, copy)]
            spans[places if copy is None else places[copies == copy]] = len(exempt), len(exempt) + len(others)
            exempt += [(0, np.iinfo(np.int32).max) if j is None else (j, j + 1) for j in others]
    return spans, records_from(Span, np.reshape(exempt, (-1, 2)))
