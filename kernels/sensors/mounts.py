"""Where sensors are, and when they measure."""

import warp as wp

from mime_warp.kernels.base.algebra import orientation_of, pose7, position_of
from mime_warp.kernels.types.clock import Clock, may_commit

transform = wp.transformd

# Which port holds a pose.
FIXED = wp.constant(0)
BODY = wp.constant(1)
FRAME = wp.constant(2)


@wp.struct
class PosePorts:
    bodies: wp.array[pose7]
    frames: wp.array[pose7]


@wp.struct
class Mount:
    """Of one copy of a sensor, in one world."""

    world: int
    port: int
    row: int
    offset: transform  # from the pose in that row, or else from the world


@wp.func
def pose_from(ports: PosePorts, port: int, row: int, offset: transform) -> transform:
    if port == FIXED:
        return offset
    pose = pose7()
    if port == BODY:
        pose = ports.bodies[row]
    else:
        pose = ports.frames[row]
    return transform(position_of(pose), orientation_of(pose)) * offset


@wp.func
def sensor_pose(ports: PosePorts, mount: Mount) -> transform:
    return pose_from(ports, mount.port, mount.row, mount.offset)


@wp.func
def has_stepped(chosen: wp.array[int]) -> bool:
    """`chosen` is empty in a step. Otherwise it marks the worlds whose state was set from outside."""
    return chosen.shape[0] == 0


@wp.func
def is_due(clock: Clock, chosen: wp.array[int], world: int) -> bool:
    if has_stepped(chosen):
        return may_commit(clock, world)
    return chosen[world] == 1
