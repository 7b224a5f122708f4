"""Affine bodies before and after the coupled solve."""

import warp as wp

from mime_warp.kernels.affine.cages import corners3
from mime_warp.kernels.algebra import (
    FOUR,
    ONE,
    angular,
    f64,
    identity,
    joined,
    linear,
    pose7,
    pose_of,
    vec3,
    vec4,
    vec6,
)
from mime_warp.kernels.contact.wrenches import Outcome
from mime_warp.kernels.lanes import Lanes, share
from mime_warp.kernels.rigid.rotation import nearest_turn
from mime_warp.kernels.step.model import Clock, Nodes, is_sound, may_commit

wp.set_module_options({"enable_backward": False})

QUARTERS = vec4(f64(0.25))


@wp.struct
class AffineBodies:
    """A row for each copy in each world."""

    gravity: vec3  # m/s^2
    world: wp.array[int]
    body: wp.array[int]
    corner: wp.array[int]  # the node of the first
    first_node: wp.array[int]
    gradients: wp.array[corners3]  # 1/m: of the corners' weights, at rest
    places: wp.array[corners3]  # m: of the corners
    velocities: wp.array[corners3]
    applied: wp.array[vec6]
    pose: wp.array[pose7]
    twist: wp.array[vec6]
    wrench: wp.array[vec6]


@wp.struct
class AffineVertices:
    """A row for each of their vertices."""

    owner: wp.array[int]  # its body's row
    node: wp.array[int]
    weights: wp.array[vec4]
    position: wp.array[vec3]  # m


@wp.func
def arms_of(places: corners3) -> corners3:
    return places - wp.outer(vec4(ONE), QUARTERS * places)


@wp.func
def spin_for(arms: corners3, moment: vec3) -> vec3:
    """The angular velocity with which unit masses at `arms` would have that angular momentum."""
    spread = wp.transpose(arms) * arms
    size = wp.trace(spread)
    return wp.inverse(identity() - spread / size) * moment / size


@wp.kernel
def predict(lanes: Lanes, clock: Clock, affine: AffineBodies, nodes: Nodes) -> None:
    for row in share(lanes, wp.tid()):
        arms = arms_of(affine.places[row])
        mass = nodes.mass[affine.corner[row]]
        turning = spin_for(arms, angular(affine.applied[row]) / mass)
        sliding = affine.gravity + linear(affine.applied[row]) / (FOUR * mass)
        for k in range(4):
            node = affine.corner[row] + k
            free = affine.velocities[row][k] + clock.dt * (sliding + wp.cross(turning, arms[k]))
            if not is_sound(joined(free, affine.places[row][k])):
                clock.failed[affine.world[row]] = 1
                continue
            nodes.position[node] = affine.places[row][k]
            nodes.free[node] = joined(free, vec3())
            nodes.trial[node] = joined(affine.velocities[row][k], vec3())


@wp.kernel
def predict_vertices(lanes: Lanes, affine: AffineBodies, vertices: AffineVertices, nodes: Nodes) -> None:
    for row in share(lanes, wp.tid()):
        owner = vertices.owner[row]
        node = vertices.node[row]
        free = vec6()
        for k in range(4):
            free += vertices.weights[row][k] * nodes.free[affine.corner[owner] + k]
        nodes.position[node] = vertices.weights[row] * affine.places[owner]
        nodes.free[node] = free
        nodes.trial[node] = joined(vertices.weights[row] * affine.velocities[owner], vec3())


@wp.kernel
def commit(lanes: Lanes, clock: Clock, nodes: Nodes, outcome: Outcome, affine: AffineBodies) -> None:
    for row in share(lanes, wp.tid()):
        if not may_commit(clock, affine.world[row]):
            continue
        velocities = corners3()
        for k in range(4):
            velocities[k] = linear(nodes.safe[affine.corner[row] + k])
        places = affine.places[row] + clock.dt * velocities
        arms = arms_of(places)
        moment = vec3()
        for k in range(4):
            moment += wp.cross(arms[k], velocities[k])
        center = QUARTERS * places
        turn = wp.quat_from_matrix(nearest_turn(wp.transpose(arms) * affine.gradients[row]))
        earlier = affine.pose[row]
        if turn[3] * earlier[3] + turn[0] * earlier[4] + turn[1] * earlier[5] + turn[2] * earlier[6] < f64(
            0.0
        ):
            turn = -turn
        affine.places[row] = places
        affine.velocities[row] = velocities
        affine.pose[row] = pose_of(center, turn)
        affine.twist[row] = joined(QUARTERS * velocities, spin_for(arms, moment))
        first = affine.first_node[row]
        arm = nodes.position[first] + clock.dt * linear(nodes.safe[first]) - center
        wrench = outcome.wrench[affine.body[row]]
        affine.wrench[row] = joined(linear(wrench), angular(wrench) + wp.cross(arm, linear(wrench)))


@wp.kernel
def commit_vertices(lanes: Lanes, affine: AffineBodies, vertices: AffineVertices) -> None:
    for row in share(lanes, wp.tid()):
        vertices.position[row] = vertices.weights[row] * affine.places[vertices.owner[row]]
