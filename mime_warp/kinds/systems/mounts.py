"""Lays out where sensors are mounted."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.backend.memory import Array, make, records
from mime_warp.geometry.poses import compose
from mime_warp.graph.ports import FRAME_POSES, POSE, Port
from mime_warp.kernels.sensors import mounts
from mime_warp.kinds.sensors import Mounting
from mime_warp.runtime.port_table import PortTable
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.storage import typed

POSE_PORTS = {None: mounts.FIXED, POSE: mounts.BODY, FRAME_POSES: mounts.FRAME}


def whole_port(table: PortTable, port: Port) -> Array | None:
    """Its rows for all nodes, or None if no node has it."""
    return typed(table.ports[port.name].array, port.shape) if port.name in table.ports else None


def pose_ports(table: PortTable) -> Any:
    return make(mounts.PosePorts, bodies=whole_port(table, POSE), frames=whole_port(table, FRAME_POSES))


def as_transforms(poses: Floats) -> Floats:
    """With their quaternions in Warp's order, (x, y, z, w)."""
    return poses[..., [0, 1, 2, 4, 5, 6, 3]]


def lay_out_mounts(group: RuntimeGroup, mountings: Mapping[str, Mounting], **traits: Any) -> Array:
    """A `Mount` for each row of the group. `traits` are those of a `Parameter`."""
    table, ports = records(mounts.Mount, group.rows), group.port_table
    for name, (mount, port, pose, _, _) in mountings.items():
        rows = ports.own_rows(name)
        table["world"][rows] = np.arange(ports.worlds)[:, None]
        table["port"][rows], table["offset"][rows] = POSE_PORTS[port], as_transforms(pose)
        if mount and port:
            table["row"][rows] = ports.ports[port.name].indices(mount)[..., 0]
    worlds = table["world"].copy()
    return group.memory.parameter("mounts", table, mounts.Mount, worlds=lambda: worlds, **traits)


def poses_now(table: PortTable, laid_out: Array, rows: Ints) -> Floats:
    """(rows, 7) in the world, for the `rows` of one sensor among its group's mounts."""
    own = laid_out.numpy()[rows]
    poses = own["offset"][:, [0, 1, 2, 6, 3, 4, 5]]
    [port] = (port for port, number in POSE_PORTS.items() if number == own["port"][0])
    return compose(table.ports[port.name].array.numpy()[own["row"]], poses) if port else poses
