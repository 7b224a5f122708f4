"""Each contact's force, as a linear function of the velocities, for one Newton iteration.

The forces are unknowns beside the velocities. Each law is linearised not at the iterate, where it may
be undefined or flat, but where the law meets a line through the iterate and its force.
"""

import warp as wp

from mime_warp.kernels.algebra import ONE, ZERO, angular, f64, identity, linear, mat33, vec3, vec6
from mime_warp.kernels.contact.barrier import barrier_point, barrier_response
from mime_warp.kernels.contact.friction import friction_point, friction_response
from mime_warp.kernels.contact.touches import Contacts, Spring, Touches
from mime_warp.kernels.lanes import Lanes, share
from mime_warp.kernels.step.islands import Islands
from mime_warp.kernels.step.model import Nodes
from mime_warp.kernels.tuning import T

wp.set_module_options({"enable_backward": False})

# As shares of the pair's firmness: the slopes of those lines, and the most that friction may stiffen a solve.
NORMAL_SLOPE = f64(T("NS", 0.1))
FRICTION_SLOPE = f64(T("FS", 0.05))
STIFFEST_GRIP = f64(T("GRIP", 1e3))
K_GL = f64(T("GL", 0.1))
K_MM = f64(T("MM", 1.0))


@wp.func
def relative_velocity(contacts: Contacts, index: int, velocities: wp.array[vec6]) -> vec3:
    """Of the contact's first side against its second, in m/s, for node `velocities`."""
    nodes = contacts.links[index].nodes
    weights = contacts.links[index].weights
    first = velocities[nodes[0]]
    second = velocities[nodes[1]]
    velocity = weights[0] * linear(first) + wp.cross(angular(first), contacts.springs[index].first_arm)
    velocity += weights[1] * linear(second) + wp.cross(angular(second), contacts.springs[index].second_arm)
    if nodes[2] >= 0:
        velocity += weights[2] * linear(velocities[nodes[2]])
    if nodes[3] >= 0:
        velocity += weights[3] * linear(velocities[nodes[3]])
    return velocity


@wp.kernel
def linearise_forces(
    lanes: Lanes, nodes: Nodes, turns: wp.array[mat33], islands: Islands, touches: Touches, contacts: Contacts
):
    """`turns` holds each node's rotation over the step, less the identity."""
    for index in share(lanes, wp.tid()):
        contacts.acting[index] = -1
        island = contacts.links[index].island
        if island < 0 or islands.states[island].iterating == 0:
            continue
        link = contacts.links[index]
        first_swing = turns[link.nodes[0]] * link.first_arm
        second_swing = turns[link.nodes[1]] * link.second_arm
        velocity = (first_swing + second_swing) / nodes.dt
        for slot in range(4):
            if link.nodes[slot] >= 0:
                velocity += link.weights[slot] * linear(nodes.trial[link.nodes[slot]])

        normal = touches.items[index].normal
        gap = touches.items[index].gap
        strength = touches.items[index].strength
        s = (wp.dot(normal, link.offset + nodes.dt * velocity) - touches.items[index].lift) / gap
        slope = NORMAL_SLOPE * link.firmness * gap / strength
        point = barrier_point(s, touches.items[index].push / strength, slope)
        force, stiffness = barrier_response(point)
        load = wp.lerp(touches.items[index].load, strength * force, islands.states[island].refresh)
        load = wp.where(load > f64(1e-9) * link.firmness * gap, load, ZERO)
        touches.items[index].load = load
        if point >= ONE and load == ZERO:
            continue

        spring = Spring()
        spring.first_arm = link.first_arm + first_swing
        spring.second_arm = link.second_arm + second_swing
        spring.borne = wp.max(touches.items[index].push, ZERO) * normal - touches.items[index].drag
        spring.force = strength * (force + stiffness * (point - s)) * normal
        spring.matrix = (nodes.dt * strength * stiffness / gap) * wp.outer(normal, normal)
        mismatch = wp.where(point < ONE, wp.abs(point - s) * gap / nodes.dt, ZERO)

        limit = touches.items[index].friction * load
        if limit > ZERO:
            flatten = identity() - wp.outer(normal, normal)
            slip = flatten * velocity
            resistance = link.firmness * nodes.dt
            total = flatten * touches.items[index].drag + FRICTION_SLOPE * resistance * slip
            speed = friction_point(wp.length(total), FRICTION_SLOPE * resistance, limit, link.stick_speed)
            heading = wp.normalize(total)
            secant, tangent = friction_response(speed, limit, link.stick_speed)
            # What the cap holds back still builds up in `drag`, as in an augmented Lagrangian.
            stiffest = STIFFEST_GRIP * wp.max(resistance, limit * nodes.dt / gap * K_GL)
            sideways = wp.min(secant, stiffest)
            grip = sideways * flatten + (wp.min(tangent, stiffest) - sideways) * wp.outer(heading, heading)
            spring.force = spring.force - secant * speed * heading - grip * (slip - speed * heading)
            spring.matrix = spring.matrix + grip
            if secant > stiffest:
                mismatch = wp.max(mismatch, wp.length(slip - speed * heading))
        spring.mismatch = K_MM * mismatch / link.tolerance
        contacts.springs[index] = spring
        contacts.acting[index] = island


@wp.kernel
def update_forces(lanes: Lanes, islands: Islands, change: wp.array[vec6], contacts: Contacts, touches: Touches):
    """Move the forces toward what the linear model gives for the velocities' `change`."""
    for index in share(lanes, wp.tid()):
        island = contacts.links[index].island
        if island < 0 or islands.states[island].stride == ZERO:
            continue
        force = vec3()
        if contacts.acting[index] >= 0:
            velocity = relative_velocity(contacts, index, change)
            force = contacts.springs[index].force - contacts.springs[index].matrix * velocity
        stride = islands.states[island].stride
        normal = touches.items[index].normal
        push = wp.dot(force, normal)
        touches.items[index].push = wp.lerp(touches.items[index].push, push, stride)
        touches.items[index].drag = wp.lerp(touches.items[index].drag, push * normal - force, stride)
