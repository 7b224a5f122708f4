"""Rigid bodies: the velocity that each would have untouched, and the move at the end of a step."""

import warp as wp

from mime_warp.kernels.algebra import (
    HALF,
    THREE,
    ZERO,
    angular,
    block_of,
    f64,
    identity,
    joined,
    linear,
    mat33,
    mat66,
    orientation_of,
    pose7,
    position_of,
    symmetric_part,
    vec3,
    vec6,
)
from mime_warp.kernels.lanes import Lanes, share
from mime_warp.kernels.rigid.resistance import (
    Resisted,
    free_twist,
    gives_power,
    resisted_by,
    spin_by_force,
    unresisted,
)
from mime_warp.kernels.rigid.rotation import turn_by
from mime_warp.kernels.rigid.spin import free_spin
from mime_warp.kernels.rigid.walls import NO_WALL, Wall, clearance, inward, rebound, return_force, seen_from
from mime_warp.kernels.step.model import Bias, Body, Clock, Nodes, is_sound, may_commit

wp.set_module_options({"enable_backward": False})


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
    background: wp.array[vec6]
    resistance: wp.array[mat66]  # empty if none is delivered to any row
    walls: wp.array[Wall]  # likewise
    margin: wp.array[f64]  # m
    free: wp.array[vec6]


@wp.func
def confined(wall: Wall, body: Resisted, inertia: mat33, free: vec6, dt: f64) -> vec6:
    """The twist of a body that only its wall holds back."""
    turning = spin_by_force(body, inertia, dt)
    sliding = body.mobility - body.thrust * turning
    force = return_force(wall, dt * linear(free), dt * sliding)
    velocity = linear(free) + sliding * force
    velocity -= clearance(wall, dt * velocity) / dt * inward(wall, dt * velocity)
    return joined(velocity, angular(free) + turning * force)


@wp.func
def add_resistance(resistance: mat66, mass: f64, node: int, bodies: wp.array[Body], nodes: Nodes) -> None:
    """The coupled solve is symmetric, and weighs all by masses. So those take in what they can."""
    sliding = nodes.dt * symmetric_part(block_of(resistance, 0, 0))
    turning = nodes.dt * symmetric_part(block_of(resistance, 3, 3))
    mean = wp.trace(sliding) / THREE
    bias = Bias()
    bias.sliding = sliding - mean * identity()
    bias.coupling = HALF * nodes.dt * (block_of(resistance, 3, 0) + wp.transpose(block_of(resistance, 0, 3)))
    bias.grounded = wp.where(mean > ZERO, 1, 0)
    nodes.bias[node] = bias
    nodes.mass[node] = mass + mean
    nodes.inertia[node] = nodes.inertia[node] + turning
    bodies[nodes.body[node]].damping = mean / (nodes.dt * nodes.dt)


@wp.kernel
def predict(lanes: Lanes, clock: Clock, rigid: RigidBodies, bodies: wp.array[Body], nodes: Nodes) -> None:
    for row in share(lanes, wp.tid()):
        dt = clock.dt
        pose = rigid.pose[row]
        twist = rigid.twist[row]
        mass = rigid.mass[row]
        node = rigid.node[row]
        load = rigid.applied[row] + rigid.background[row] + joined(mass * rigid.gravity, vec3())
        axes = wp.quat_to_matrix(orientation_of(pose))
        inertia = axes * rigid.inertia[row] * wp.transpose(axes)
        position = position_of(pose)
        sound = is_sound(joined(position, position))
        if rigid.resistance.shape[0] > 0:
            body = resisted_by(rigid.resistance[row], mass, dt)
            free = free_twist(body, mass, inertia, twist, load, dt)
            sound = sound and not gives_power(rigid.resistance[row], free)
        else:
            body = unresisted(mass, dt)
            spin = free_spin(inertia, mat33(), angular(twist), angular(load), dt)
            free = joined(linear(twist) + dt / mass * linear(load), spin)
        if rigid.walls.shape[0] > 0:
            wall = seen_from(rigid.walls[row], position, rigid.margin[row])
            sound = sound and wp.isfinite(rigid.margin[row])
            if node >= 0:
                nodes.walls[node] = wall
            elif wall.shape != NO_WALL:
                pressed = clearance(wall, dt * linear(free)) < ZERO
                if pressed:
                    free = confined(wall, body, inertia, free, dt)
                rigid.walls[row].pressed = wp.where(pressed, 1, 0)
                rigid.walls[row].normal = inward(wall, dt * linear(free))
        rigid.free[row] = free
        if not (sound and is_sound(free)):
            clock.failed[rigid.world[row]] = 1
        elif node >= 0:
            nodes.position[node] = position
            nodes.orientation[node] = orientation_of(pose)
            nodes.inertia[node] = inertia
            nodes.free[node] = free
            nodes.trial[node] = twist
            if rigid.resistance.shape[0] > 0:
                add_resistance(rigid.resistance[row], mass, node, bodies, nodes)


@wp.kernel
def commit(lanes: Lanes, clock: Clock, nodes: Nodes, rigid: RigidBodies) -> None:
    for row in share(lanes, wp.tid()):
        if not may_commit(clock, rigid.world[row]):
            continue
        node = rigid.node[row]
        twist = rigid.free[row]
        if node >= 0:
            twist = nodes.safe[node]
        pose = rigid.pose[row]
        position = position_of(pose) + clock.dt * linear(twist)
        q = wp.normalize(turn_by(clock.dt * angular(twist)) * orientation_of(pose))
        rigid.pose[row] = pose7(position[0], position[1], position[2], q[3], q[0], q[1], q[2])
        if rigid.walls.shape[0] > 0:
            wall = rigid.walls[row]
            if node >= 0:
                wall = nodes.walls[node]
            if wall.pressed == 1:
                twist = joined(rebound(wall, linear(rigid.twist[row]), linear(twist)), angular(twist))
        rigid.twist[row] = twist
