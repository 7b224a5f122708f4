"""Rigid bodies: the velocity that each would have untouched, and the move at the end of a step."""

import warp as wp

from mime_warp.kernels.algebra import HALF, ONE, angular, f64, joined, linear, mat33, quat, vec3, vec6
from mime_warp.kernels.lanes import Lanes, share
from mime_warp.kernels.rigid.rotation import turn_by
from mime_warp.kernels.step.model import Clock, Nodes, is_sound, may_commit

wp.set_module_options({"enable_backward": False})

pose7 = wp.types.vector(7, f64)  # position in m, then a unit quaternion (w, x, y, z)
MIDPOINT_ITERATIONS = wp.constant(8)
LONGEST_LEG = f64(1.0)  # rad
MOST_LEGS = f64(1000.0)  # past that many radians in a step, the wobble is slowed


@wp.struct
class RigidBodies:
    """A row for each copy in each world."""

    gravity: vec3  # m/s^2
    world: wp.array[int]
    node: wp.array[int]  # in the coupled solve, or -1 if nothing can touch it
    mass: wp.array[f64]  # kg
    inertia: wp.array[mat33]  # kg m^2 about the centre of mass, in the body's axes
    pose: wp.array[pose7]
    twist: wp.array[vec6]
    applied: wp.array[vec6]  # [N; N m]
    free: wp.array[vec6]


@wp.func
def orientation_of(pose: pose7) -> quat:
    return quat(pose[4], pose[5], pose[6], pose[3])


@wp.func
def midpoint_spin(inertia: mat33, spin: vec3, torque: vec3, dt: f64) -> vec3:
    """The angular velocity after `dt`, by the implicit midpoint rule on Euler's equations.

    With no torque it keeps both the energy and the size of the angular momentum. All is in one frame.
    """
    change = vec3()
    for _ in range(MIDPOINT_ITERATIONS):
        middle = spin + HALF * change
        momentum = inertia * middle
        residual = dt * (torque - wp.cross(middle, momentum)) - inertia * change
        gyroscopic = wp.skew(momentum) - wp.skew(middle) * inertia
        correction = wp.inverse(inertia - HALF * dt * gyroscopic) * residual
        change += correction
        if wp.length_sq(correction) <= f64(1e-12) * wp.length_sq(middle):
            break
    return spin + change


@wp.func
def free_spin(inertia: mat33, spin: vec3, torque: vec3, dt: f64) -> vec3:
    """As `midpoint_spin`, in legs short enough for Newton's method to converge."""
    turn = dt * wp.length(spin)
    if not turn > LONGEST_LEG:
        return midpoint_spin(inertia, spin, torque, dt)
    legs = int(wp.min(turn / LONGEST_LEG + ONE, MOST_LEGS))
    coasting = spin
    for _ in range(legs):
        coasting = midpoint_spin(inertia, coasting, vec3(), wp.min(dt / f64(legs), dt * LONGEST_LEG / turn))
    return coasting + dt * (wp.inverse(inertia) * torque)


@wp.kernel
def predict(lanes: Lanes, clock: Clock, bodies: RigidBodies, nodes: Nodes) -> None:
    for row in share(lanes, wp.tid()):
        pose = bodies.pose[row]
        twist = bodies.twist[row]
        applied = bodies.applied[row]
        axes = wp.quat_to_matrix(orientation_of(pose))
        inertia = axes * bodies.inertia[row] * wp.transpose(axes)
        velocity = linear(twist) + clock.dt * (bodies.gravity + linear(applied) / bodies.mass[row])
        free = joined(velocity, free_spin(inertia, angular(twist), angular(applied), clock.dt))
        bodies.free[row] = free
        position = vec3(pose[0], pose[1], pose[2])
        if not (is_sound(free) and is_sound(joined(position, position))):
            clock.failed[bodies.world[row]] = 1
            continue
        node = bodies.node[row]
        if node >= 0:
            nodes.position[node] = position
            nodes.orientation[node] = orientation_of(pose)
            nodes.inertia[node] = inertia
            nodes.free[node] = free
            nodes.trial[node] = twist


@wp.kernel
def commit(lanes: Lanes, clock: Clock, nodes: Nodes, bodies: RigidBodies) -> None:
    for row in share(lanes, wp.tid()):
        if not may_commit(clock, bodies.world[row]):
            continue
        twist = bodies.free[row]
        if bodies.node[row] >= 0:
            twist = nodes.safe[bodies.node[row]]
        pose = bodies.pose[row]
        position = vec3(pose[0], pose[1], pose[2]) + clock.dt * linear(twist)
        q = wp.normalize(turn_by(clock.dt * angular(twist)) * orientation_of(pose))
        bodies.pose[row] = pose7(position[0], position[1], position[2], q[3], q[0], q[1], q[2])
        bodies.twist[row] = twist
