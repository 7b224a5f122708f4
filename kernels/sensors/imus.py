"""Accelerometers and gyroscopes, on links and on free rigid bodies."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    ZERO,
    angular,
    joined,
    linear,
    orientation_of,
    position_of,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.rigid.free_motion import RigidBodies, turned
from mime_warp.kernels.sensors.motions import LinkMotions, acceleration_at
from mime_warp.kernels.sensors.mounts import Mount, PosePorts, has_stepped, is_due, sensor_pose
from mime_warp.kernels.types.clock import Clock, is_cold

wp.set_module_options(OPTIONS)


@wp.struct
class Imus:
    """A row for each copy in each world."""

    gravity: vec3  # m/s^2
    poses: PosePorts
    mounts: wp.array[Mount]
    accelerations: wp.array[vec3]
    angular_velocities: wp.array[vec3]


@wp.struct
class OnLink:
    row: int  # of the IMU
    mechanism: int
    link: int  # -1 if it is fixed


@wp.struct
class OnBody:
    row: int  # of the IMU
    body: int  # among the `RigidBodies`
    solved: int  # among the bodies of the coupled solve, or -1


@wp.func
def publish(imus: Imus, row: int, origin: vec3, twist: vec6, acceleration: vec6) -> None:
    """For spatial vectors about that `origin`."""
    pose = sensor_pose(imus.poses, imus.mounts[row])
    proper = acceleration_at(twist, acceleration, pose.p - origin) - imus.gravity
    imus.accelerations[row] = wp.quat_rotate_inv(pose.q, proper)
    imus.angular_velocities[row] = wp.quat_rotate_inv(pose.q, angular(twist))


@wp.kernel
def measure_on_links(
    launch: LaunchRange,
    clock: Clock,
    chosen: wp.array[int],
    imus: Imus,
    places: wp.array[OnLink],
    motions: LinkMotions,
) -> None:
    for index in grid_stride(launch, wp.tid()):
        place = places[index]
        world = imus.mounts[place.row].world
        if not is_due(clock, chosen, world):
            continue
        if place.link < 0:
            publish(imus, place.row, vec3(), vec6(), vec6())
        else:
            origin = motions.origins[world, place.mechanism]
            twist = motions.twists[world, place.link]
            publish(imus, place.row, origin, twist, motions.accelerations[world, place.link])


@wp.kernel
def note_momenta(
    launch: LaunchRange, clock: Clock, places: wp.array[OnBody], rigid: RigidBodies, before: wp.array[vec6]
) -> None:
    """Before the commit: each body's velocity and angular momentum over the last substep."""
    for index in grid_stride(launch, wp.tid()):
        body = places[index].body
        inertia = turned(rigid.inertia[body], orientation_of(rigid.pose[body]))
        kick = wp.where(is_cold(clock.substeps[rigid.world[body]]), vec6(), rigid.kicks[body])
        before[index] = joined(linear(rigid.twist[body]), inertia * angular(rigid.twist[body])) - kick


@wp.func
def is_unobstructed(rigid: RigidBodies, place: OnBody, supported: wp.array[int]) -> bool:
    """Whether nothing but its loads has acted on it."""
    is_free = bool(True)
    if place.solved >= 0:
        is_free = supported[place.solved] == 0
    if rigid.confinements.shape[0] > 0:
        is_free = is_free and rigid.confinements[place.body].pressed == 0
    if rigid.resistance.shape[0] > 0:
        is_free = is_free and wp.ddot(rigid.resistance[place.body], rigid.resistance[place.body]) == ZERO
    return is_free


@wp.kernel
def measure_on_bodies(
    launch: LaunchRange,
    clock: Clock,
    chosen: wp.array[int],
    imus: Imus,
    places: wp.array[OnBody],
    rigid: RigidBodies,
    before: wp.array[vec6],
    supported: wp.array[int],
) -> None:
    for index in grid_stride(launch, wp.tid()):
        place = places[index]
        body = place.body
        if not is_due(clock, chosen, rigid.world[body]):
            continue
        rates = vec6()  # of its velocity, and of its angular momentum
        if has_stepped(chosen) and is_unobstructed(rigid, place, supported):
            load = rigid.applied[body] + rigid.background[body]
            rates = joined(linear(load) / rigid.mass[body] + rigid.gravity, angular(load))
        elif has_stepped(chosen):
            now = joined(linear(rigid.strides[body].twist), rigid.strides[body].momentum)
            rates = (now - before[index]) / clock.substeps[rigid.world[body]].inertia_dt
        inertia = turned(rigid.inertia[body], orientation_of(rigid.pose[body]))
        spin = angular(rigid.twist[body])
        turning = wp.inverse(inertia) * (angular(rates) - wp.cross(spin, inertia * spin))
        # Seen by an observer who keeps pace with its centre of mass.
        center = position_of(rigid.pose[body])
        publish(imus, place.row, center, joined(vec3(), spin), joined(linear(rates), turning))
