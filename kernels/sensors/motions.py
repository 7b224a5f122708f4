"""How links move at the end of a step, as IMUs and load cells read it."""

import warp as wp

from mime_warp.kernels.base.algebra import angular, f64, joined, linear, mat33, vec3, vec6
from mime_warp.kernels.base.spatial import twist_at, wrench_from
from mime_warp.kernels.sensors.mounts import transform


@wp.struct
class LinkMotions:
    """By world and link. Both are spatial vectors in the world's axes, about their mechanism's origin."""

    twists: wp.array2d[vec6]
    accelerations: wp.array2d[vec6]
    origins: wp.array2d[vec3]  # m, by world and mechanism


@wp.struct
class Mass:
    """In the frame of a link."""

    mass: f64  # kg
    center: vec3  # m
    inertia: mat33  # kg m^2, about `center`


@wp.func
def acceleration_at(twist: vec6, acceleration: vec6, arm: vec3) -> vec3:
    """In m/s^2, of the point at `arm` from the origin of a link's spatial vectors."""
    return linear(twist_at(acceleration, arm)) + wp.cross(angular(twist), linear(twist_at(twist, arm)))


@wp.func
def turning_torque(inertia: mat33, twist: vec6, acceleration: vec6) -> vec3:
    """Euler's equation, in the world's axes."""
    return inertia * angular(acceleration) + wp.cross(angular(twist), inertia * angular(twist))


@wp.func
def needed_wrench(
    body: Mass, pose: transform, twist: vec6, acceleration: vec6, origin: vec3, gravity: vec3
) -> vec6:
    """About the `origin`: what it takes, beside its weight, to move a `body` so."""
    axes = wp.quat_to_matrix(pose.q)
    arm = pose.p - origin + axes * body.center
    force = body.mass * (acceleration_at(twist, acceleration, arm) - gravity)
    torque = turning_torque(axes * body.inertia * wp.transpose(axes), twist, acceleration)
    return wrench_from(joined(force, torque), arm)
