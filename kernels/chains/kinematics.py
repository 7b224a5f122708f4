"""Where a mechanism's links are, and how velocities and forces pass along them."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    ZERO,
    f64,
    joined,
    orientation_of,
    position_of,
    quat,
    vec3,
    vec6,
)
from mime_warp.kernels.base.rotation import turn_by
from mime_warp.kernels.chains.model import (
    BALL,
    FREE,
    HINGE,
    SLIDER,
    Chains,
    Mechanism,
    RigidLink,
    entry_of,
    row_in,
    transform,
)


@wp.func
def three_from(values: wp.array2d[f64], world: int, first: int) -> vec3:
    return vec3(values[world, first], values[world, first + 1], values[world, first + 2])


@wp.func(inline=True)
def joint_motion(
    chains: wp.ref[Chains], link: RigidLink, world: int, velocities: wp.array2d[f64]
) -> transform:
    """A joint's transform after a step at these `velocities`. A ball's has the sense of its ports."""
    row = row_in(link.position, world)
    dt = chains.substeps[world].dt
    if link.joint == FREE:
        pose = chains.ports.poses[row]
        turn = turn_by(dt * three_from(velocities, world, link.freedom + 3))
        position = position_of(pose) + dt * three_from(velocities, world, link.freedom)
        return transform(position, wp.normalize(turn * orientation_of(pose)))
    positions = chains.ports.positions
    if link.joint == BALL:
        start = turn_by(vec3(positions[row], positions[row + 1], positions[row + 2]))
        return transform(vec3(), turn_by(dt * three_from(velocities, world, link.freedom)) * start)
    value = link.multiplier * (positions[row] + dt * velocities[world, link.freedom]) + link.offset
    if link.joint == SLIDER:
        return transform(vec3(ZERO, ZERO, value), quat(ZERO, ZERO, ZERO, ONE))
    return transform(vec3(), quat(ZERO, ZERO, wp.sin(HALF * value), wp.cos(HALF * value)))


@wp.func(inline=True)
def center_of(chains: wp.ref[Chains], world: int, tree: int, poses: wp.array2d[transform]):  # type: ignore[no-untyped-def]
    """A floating tree's mass, and its centre of mass."""
    origin = poses[world, chains.trees[world, tree].root].p
    mass = f64(ZERO)
    moment = vec3()
    for index in range(chains.trees[world, tree].root, chains.trees[world, tree].end):
        if chains.links[world, index].tree == tree:
            pose = poses[world, index]
            arm = pose.p - origin + wp.quat_rotate(pose.q, chains.links[world, index].center)
            mass += chains.links[world, index].mass
            moment += chains.links[world, index].mass * arm
    return mass, origin + moment / mass


@wp.func(inline=True)
def center_velocity(chains: wp.ref[Chains], world: int, tree: int, velocities: wp.array2d[f64]) -> vec3:
    """Of a floating tree's centre of mass, at the start poses."""
    velocity = vec3()
    for index in range(chains.trees[world, tree].root, chains.trees[world, tree].end):
        link = chains.links[world, index]
        for k in range(wp.where(link.tree == tree, link.count, 0)):
            velocity += velocities[world, link.freedom + k] * chains.drifts[world, link.column + k]
    return velocity


@wp.func(inline=False)
def straighten_trees(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    velocities: wp.array2d[f64],
    poses: wp.array2d[transform],
) -> None:
    """Shift each floating tree, so that its centre of mass has gone straight."""
    for tree in range(own.trees.first, own.trees.end):
        _mass, center = center_of(chains, world, tree, poses)
        shift = chains.tree_states[world, tree].center - center
        shift += chains.substeps[world].dt * center_velocity(chains, world, tree, velocities)
        for index in range(chains.trees[world, tree].root, chains.trees[world, tree].end):
            if chains.links[world, index].tree == tree:
                poses[world, index] = transform(poses[world, index].p + shift, poses[world, index].q)


@wp.func(inline=True)
def follow_joints(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    velocities: wp.array2d[f64],
    poses: wp.array2d[transform],
) -> None:
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        pose = joint_motion(chains, link, world, velocities)
        if link.joint == BALL and link.multiplier < ZERO:
            pose = wp.transform_inverse(pose)
        if link.joint != FREE:
            pose = link.placement * pose
        if link.parent >= 0:
            pose = poses[world, link.parent] * pose
        poses[world, index] = pose


@wp.func(inline=True)
def place_links(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    velocities: wp.array2d[f64],
    poses: wp.array2d[transform],
) -> None:
    """In the world, after a substep at these `velocities`."""
    follow_joints(chains, own, world, velocities, poses)
    if own.trees.first < own.trees.end:
        straighten_trees(chains, own, world, velocities, poses)


@wp.func
def within(poses: wp.array2d[transform], world: int, link: int, pose: transform) -> transform:
    """In the world, a `pose` that is given in a link."""
    if link < 0:
        return pose
    return poses[world, link] * pose


@wp.func(inline=True)
def find_axes(chains: wp.ref[Chains], own: Mechanism, world: int, poses: wp.array2d[transform]) -> None:
    """Find each joint's motion subspace: the twist for a unit rate of each of its freedoms.

    The mechanism's origin is put at its first link, so that moments about it lose no digits.
    """
    origin = vec3()
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        if index == own.links.first:
            origin = poses[world, index].p
        arm = poses[world, index].p - origin
        turn = poses[world, index].q
        if link.joint == HINGE or link.joint == SLIDER:
            axis = wp.quat_rotate(turn, vec3(ZERO, ZERO, link.multiplier))
            turning = joined(wp.cross(arm, axis), axis)
            chains.axes[world, link.column] = wp.where(link.joint == HINGE, turning, joined(axis, vec3()))
            continue
        if link.joint == FREE:
            turn = quat(ZERO, ZERO, ZERO, ONE)
        elif link.multiplier > ZERO:
            turn = within(poses, world, link.parent, link.placement).q
        for k in range(3):
            axis = vec3()
            axis[k] = link.multiplier
            axis = wp.quat_rotate(turn, axis)
            chains.axes[world, link.column + k] = joined(axis, vec3())
            chains.axes[world, link.column + link.count - 3 + k] = joined(wp.cross(arm, axis), axis)
    chains.origins[world, own.index] = origin


@wp.func(inline=True)
def place_start(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    """Find the links' poses and axes from the state in the ports."""
    follow_joints(chains, own, world, chains.zeros, chains.start_poses)
    find_axes(chains, own, world, chains.start_poses)
    for index in range(own.links.first, wp.where(own.is_simple == 1, own.links.end, 0)):
        chains.placed[world, index] = chains.ports.positions[
            row_in(chains.links[world, index].position, world)
        ]


@wp.func(inline=True)
def is_placed(chains: wp.ref[Chains], own: Mechanism, world: int) -> bool:
    """Whether what the last `place_start` found still holds."""
    holds = bool(own.is_simple == 1)
    for index in range(own.links.first, wp.where(holds, own.links.end, 0)):
        position = chains.ports.positions[row_in(chains.links[world, index].position, world)]
        holds = holds and chains.placed[world, index] == position
    return holds


@wp.func(inline=True)
def joint_twist(chains: wp.ref[Chains], link: RigidLink, world: int, velocities: wp.array2d[f64]) -> vec6:
    twist = vec6()
    for k in range(link.count):
        twist += velocities[world, link.freedom + k] * chains.axes[world, link.column + k]
    return twist


@wp.func(inline=True)
def spread_twists(chains: wp.ref[Chains], own: Mechanism, world: int, velocities: wp.array2d[f64]) -> None:
    """Find each link's twist from the joint `velocities`, outward from the roots."""
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        twist = joint_twist(chains, link, world, velocities)
        if link.parent >= 0:
            twist += chains.twists[world, link.parent]
        chains.twists[world, index] = twist


@wp.func(inline=True)
def collect_wrenches(chains: wp.ref[Chains], own: Mechanism, world: int, forces: wp.array2d[f64]) -> None:
    """Add J^T times the links' wrenches to `forces`. Each wrench becomes the sum over its subtree."""
    for index in range(own.links.end - 1, own.links.first - 1, -1):
        link = chains.links[world, index]
        wrench = chains.wrenches[world, index]
        for k in range(link.count):
            force = wp.dot(chains.axes[world, link.column + k], wrench)
            forces[world, link.freedom + k] = forces[world, link.freedom + k] + force
        if link.parent >= 0:
            chains.wrenches[world, link.parent] = chains.wrenches[world, link.parent] + wrench


@wp.func(inline=True)
def add_column(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    index: int,
    k: int,
    wrench: vec6,
    matrix: wp.array2d[f64],
) -> None:
    """Add a column of the composite rigid body algorithm, and its mirror, to a symmetric matrix.

    `wrench` is what a unit rate of the link's kth freedom calls for. It is projected on that joint and all
    above it.
    """
    freedom = chains.links[world, index].freedom + k
    above = int(index)
    while above >= 0:
        other = chains.links[world, above]
        for j in range(other.count):
            value = wp.dot(chains.axes[world, other.column + j], wrench)
            entry = entry_of(own, freedom, other.freedom + j)
            matrix[world, entry] = matrix[world, entry] + value
            if above != index:
                entry = entry_of(own, other.freedom + j, freedom)
                matrix[world, entry] = matrix[world, entry] + value
        above = other.parent


@wp.func(inline=True)
def collect_blocks(chains: wp.ref[Chains], own: Mechanism, world: int, matrix: wp.array2d[f64]) -> None:
    """Add J^T B J to `matrix`, for the symmetric block B of each link, by composite bodies."""
    for index in range(own.links.end - 1, own.links.first - 1, -1):
        link = chains.links[world, index]
        block = chains.blocks[world, index]
        for k in range(link.count):
            wrench = block * chains.axes[world, link.column + k]
            add_column(chains, own, world, index, k, wrench, matrix)
        if link.parent >= 0:
            chains.blocks[world, link.parent] = chains.blocks[world, link.parent] + block


@wp.func(inline=True)
def load_velocities(chains: wp.ref[Chains], own: Mechanism, world: int, velocities: wp.array2d[f64]) -> None:
    """From the ports, which hold the state."""
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        row = row_in(link.velocity, world)
        for k in range(link.count):
            if link.joint == FREE:
                velocities[world, link.freedom + k] = chains.ports.twists[row][k]
            else:
                velocities[world, link.freedom + k] = chains.ports.velocities[row + k]
