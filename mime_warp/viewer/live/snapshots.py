"""Copies one world's ports, with one read for each port however many nodes have it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.graph.ports import FRAME_POSES, NODAL_FORCE
from mime_warp.graph.references import NodeReference
from mime_warp.runtime.plan import Plan, PlannedNode
from mime_warp.runtime.stepper import Key, Stepper
from mime_warp.runtime.storage import PortBuffer
from mime_warp.simulation.geometry import moving_bodies
from mime_warp.simulation.recording.visuals import link_poses

Places = dict[Key, tuple[int, slice, tuple[int, ...]]]  # which array, its rows, and their shape


class Snapshot(Mapping[Key, Floats]):
    """By node and name: (copies, ...)."""

    def __init__(self, arrays: list[Floats], places: Places) -> None:
        self._arrays, self._places = arrays, places
        self.nbytes = sum(array.nbytes for array in arrays)

    def __getitem__(self, key: Key) -> Floats:
        array, rows, shape = self._places[key]
        return self._arrays[array][rows].reshape(shape)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


class Snapshots:
    def __init__(self, plan: Plan, stepper: Stepper, world: int) -> None:
        self.world = world
        holders: dict[PortBuffer, list[Key]] = defaultdict(list)
        for name, node in plan.nodes.items():
            for port in (*kept_ports(node), *node.commands):
                holders[stepper.buffer(name, port)].append((name, port))
        self._places: Places = {}
        self._rows = []
        for number, (buffer, keys) in enumerate(holders.items()):
            rows, first = [buffer.indices(NodeReference(node))[world].ravel() for node, _ in keys], 0
            for key, own in zip(keys, rows, strict=True):
                self._places[key] = number, slice(first, first + len(own)), buffer.shapes[key[0]][1:]
                first += len(own)
            self._rows.append((buffer, np.concatenate(rows)))

    def take(self) -> Snapshot:
        return Snapshot(
            [buffer.array.numpy().take(rows, axis=0) for buffer, rows in self._rows], self._places
        )


def kept_ports(node: PlannedNode) -> list[str]:
    """Its states and loads. A mesh's loads are left out for their size."""
    return [port.name for port in node.ports.own if port.kind in ("state", "load") and port != NODAL_FORCE]


def moving_of(plan: Plan, ports: Mapping[Key, Floats]) -> dict[str, Floats]:
    """As `RecordedFrame.moving`. It also has the links' collision shapes."""
    bodies = moving_bodies(plan, lambda node, port: ports[node, port][None])
    links = link_poses(plan, lambda node: ports[node, FRAME_POSES.name])
    return {name: each[0] for name, each in bodies.items()} | links
