"""The arrays behind ports and commands, and the wires between them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mime_warp.arrays import Floats, Ints, starts_of
from mime_warp.graph.references import NodeReference
from mime_warp.kernels.algebra import f64
from mime_warp.kernels.step.ports import sum_deliveries
from mime_warp.solver.launcher import Array, Launcher


class Block:
    """One port or command of several nodes, as rows of `width` numbers, so that one launch serves them all.

    `shapes` gives each node's (worlds, copies, ...); its rows are together, in that order.
    """

    def __init__(self, launch: Launcher, shapes: Mapping[str, tuple[int, ...]], width: int) -> None:
        self.shapes = dict(shapes)
        ends = np.cumsum([math.prod(shape) // width for shape in shapes.values()]).tolist()
        self.rows = {name: slice(*span) for name, *span in zip(shapes, [0, *ends], ends, strict=False)}
        self.array = launch.zeros((ends[-1], width), f64)

    def typed(self, dtype: Any) -> Array:
        """All rows, each as one vector or matrix."""
        return self.array.view(dtype)

    def view(self, node: str) -> Array:
        return self.array[self.rows[node]].reshape(self.shapes[node])

    def read(self, node: str) -> Floats:
        return np.array(self.view(node).numpy())

    def write(self, node: str, values: Floats) -> None:
        self.view(node).assign(np.array(np.broadcast_to(values, self.shapes[node]), np.float64, order="C"))

    def indices(self, of: NodeReference) -> Ints:
        """The rows of a node, or of one copy: (worlds, copies, rows of each)."""
        rows = self.rows[of.node]
        indices = np.arange(rows.start, rows.stop).reshape(*self.shapes[of.node][:2], -1)
        return indices if of.copy is None else indices[:, [of.copy]]

    def worlds(self) -> Ints:
        """The world of each row."""
        counts = (
            (shape[0], (self.rows[n].stop - self.rows[n].start) // shape[0])
            for n, shape in self.shapes.items()
        )
        return np.concatenate([np.arange(worlds).repeat(each) for worlds, each in counts])


class Deliveries:
    """Sums the `outbox` rows of one port name into the `port` rows that they are wired to.

    `targets` names the node that each sender delivers to. Senders to other blocks are passed over.
    """

    def __init__(
        self, launch: Launcher, outbox: Block, port: Block, targets: Mapping[str, NodeReference]
    ) -> None:
        self._launch, self._outbox, self._port = launch, outbox, port
        wires = [
            (outbox.indices(NodeReference(sender)), port.indices(target))
            for sender, target in targets.items()
            if target.node in port.rows
        ]
        sources, rows = (np.concatenate(ends, axis=None) for ends in zip(*wires, strict=True))
        self._starts = launch.upload(starts_of(rows, len(port.array)), int)
        self._sources = launch.upload(sources[np.argsort(rows, kind="stable")], int)

    def deliver(self) -> None:
        self._launch(
            sum_deliveries,
            len(self._port.array),
            self._starts,
            self._sources,
            self._outbox.array,
            self._port.array,
        )
