"""The arrays behind ports and commands."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import warp as wp

from mime_warp.arrays import Floats, Ints
from mime_warp.backend.memory import Array, Memory, Role
from mime_warp.graph.references import NodeReference
from mime_warp.kernels.base.algebra import f64, mat33, mat66, vec3, vec6

ELEMENT_TYPES: dict[tuple[int, ...], Any] = {(): f64, (3,): vec3, (6,): vec6, (3, 3): mat33, (6, 6): mat66}


def width_of(shape: tuple[int, ...]) -> int:
    """How many numbers a row holds. A first length of -1 makes rows of its own."""
    return abs(math.prod(shape))


def typed(rows: Array, shape: tuple[int, ...]) -> Array:
    """`rows` (n, width) as n scalars, vectors or matrices, in the same memory. A higher rank is flattened."""
    own = shape[1:] if shape[:1] == (-1,) else shape
    dtype = ELEMENT_TYPES.get(own) or (
        wp.types.matrix(own, f64) if len(own) == 2 else wp.types.vector(width_of(own), f64)
    )
    return wp.array(
        ptr=rows.ptr, dtype=dtype, shape=rows.shape[:1], strides=rows.strides[:1], device=rows.device
    )


def as_rows(array: Array) -> Array:
    """(n, width): the numbers of an array whose items hold only float64. The caller keeps that alive."""
    width = array.strides[0] // 8
    return wp.array(ptr=array.ptr, dtype=f64, shape=(len(array), width), device=array.device)


class PortBuffer:
    """One port or command of several nodes, as rows of numbers, so that one launch serves them all.

    `shapes` gives each node's (worlds, copies, ...); its rows are together, in that order.
    """

    def __init__(
        self, memory: Memory, role: Role, shapes: Mapping[str, tuple[int, ...]], shape: tuple[int, ...]
    ) -> None:
        self.shapes, self.shape = dict(shapes), shape
        ends = np.cumsum([math.prod(whole) // width_of(shape) for whole in shapes.values()]).tolist()
        self.rows = {name: slice(*span) for name, *span in zip(shapes, [0, *ends], ends, strict=False)}
        self.array = memory.zeros(role, (ends[-1], width_of(shape)), f64)

    def span(self, nodes: Iterable[str]) -> slice:
        """The rows of `nodes`, which lie side by side."""
        spans = [self.rows[node] for node in nodes]
        return slice(spans[0].start, spans[-1].stop)

    def view(self, node: str) -> Array:
        if 0 in self.shapes[node]:  # Warp slices nothing empty
            return wp.zeros(self.shapes[node], dtype=f64, device=self.array.device)
        if len(self.shapes[node]) > 4:  # Warp's arrays have at most four axes
            inner = wp.types.matrix(self.shapes[node][-2:], f64)
            rows = self.array[self.rows[node]]
            return wp.array(ptr=rows.ptr, dtype=inner, shape=self.shapes[node][:-2], device=rows.device)
        return self.array[self.rows[node]].reshape(self.shapes[node])

    def read(self, node: str) -> Floats:
        return np.array(self.view(node).numpy())

    def write(self, node: str, values: Floats) -> None:
        if 0 not in self.shapes[node]:
            self.view(node).assign(
                np.array(np.broadcast_to(values, self.shapes[node]), np.float64, order="C")
            )

    def write_all(self, values: Mapping[str, Floats]) -> None:
        """In one transfer, for nodes that lie side by side."""
        rows = [
            np.broadcast_to(each, self.shapes[node]).reshape(-1, self.array.shape[1])
            for node, each in values.items()
        ]
        if (whole := np.concatenate(rows, dtype=np.float64)).size:
            self.array[self.span(values)].assign(whole)

    def first_worlds(self) -> dict[str, Floats]:
        """For each node, its (1, copies, ...) in the first world."""
        whole = self.array.numpy()
        return {node: whole[rows].reshape(self.shapes[node])[:1].copy() for node, rows in self.rows.items()}

    def indices(self, of: NodeReference) -> Ints:
        """The rows of a node, or of one copy, frame or joint: (worlds, copies, rows of each)."""
        rows = self.rows[of.node]
        worlds, copies = self.shapes[of.node][:2]
        indices = np.arange(rows.start, rows.stop).reshape(
            worlds, copies, (rows.stop - rows.start) // (worlds * copies)
        )
        if of.item is not None and self.shape[:1] == (-1,):
            return indices[:, of.rows, of.item : of.item + 1]
        return indices[:, of.rows]

    def worlds(self, nodes: Iterable[str]) -> Ints:
        """The world of each row of `nodes`."""
        counts = ((self.shapes[node][0], self.rows[node].stop - self.rows[node].start) for node in nodes)
        return np.concatenate([np.arange(worlds).repeat(rows // worlds) for worlds, rows in counts])
