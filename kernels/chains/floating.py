"""Keeps the momentum of floating trees.

A tree's mass matrix changes within a substep, so stepping its root's velocity would not. Instead,
`place_links` moves its centre of mass on a straight line, at the velocity that the joints' velocities give it
at the start. Its angular momentum changes only by outside impulses, and its root's spin is derived from that.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, angular, f64, identity, joined, linear, mat33, vec3
from mime_warp.kernels.base.spatial import twist_at, wrench_from
from mime_warp.kernels.chains.dense import (
    row_times,
)
from mime_warp.kernels.chains.kinematics import (
    center_of,
    spread_twists,
    three_from,
)
from mime_warp.kernels.chains.matrices import multiply_by
from mime_warp.kernels.chains.model import Chains, Mechanism, is_recursive


@wp.struct
class Momentum:
    """Of a tree, in the world's axes."""

    velocity: vec3  # m/s: of its centre of mass
    angular: vec3  # N m s, about that
    inertia: mat33  # kg m^2, likewise, were it rigid
    arm: vec3  # m: from its root to that centre


@wp.func(inline=False)
def load_trees(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    """Once `load_links` has run: find each tree's mass and centre, and its loads' torque about that."""
    for tree in range(own.trees.first, own.trees.end):
        mass, center = center_of(chains, world, tree, chains.start_poses)
        torque = vec3()
        for index in range(chains.trees[world, tree].root, chains.trees[world, tree].end):
            if chains.links[world, index].tree == tree:
                load = chains.inertias[world, index].load
                torque += angular(wrench_from(load, chains.origins[world, own.index] - center))
        chains.tree_states[world, tree].mass = mass
        chains.tree_states[world, tree].center = center
        chains.tree_states[world, tree].torque = torque


@wp.func(inline=False)
def cancel_net_bias(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    """In `find_forces`: leave out the acceleration that the velocities alone would give a tree's centre."""
    for tree in range(own.trees.first, own.trees.end):
        total = vec3()
        for index in range(chains.trees[world, tree].root, chains.trees[world, tree].end):
            if chains.links[world, index].tree == tree:
                total += linear(chains.inertias[world, index].load - chains.wrenches[world, index])
        total /= chains.tree_states[world, tree].mass
        for index in range(chains.trees[world, tree].root, chains.trees[world, tree].end):
            if chains.links[world, index].tree == tree:
                force = joined(chains.links[world, index].mass * total, vec3())
                wrench = wrench_from(force, chains.inertias[world, index].center)
                chains.wrenches[world, index] = chains.wrenches[world, index] + wrench


@wp.func(inline=False)
def outside_torque(
    chains: wp.ref[Chains], own: Mechanism, world: int, tree: int, change: wp.array2d[f64], arm: vec3
) -> vec3:
    """In N m: on a tree whose velocities have had this `change`, about a point at `arm` from its root.

    Contacts and loops have made up whatever the known forces leave of that change.
    """
    first = chains.links[world, chains.trees[world, tree].root].freedom
    if is_recursive(own):
        multiply_by(chains, own, world, chains.inertial, ONE, change)
    else:
        for k in range(first, first + 6):
            chains.product[world, k] = row_times(own, world, chains.inertial, k, change)
    force = three_from(chains.product, world, first) - three_from(chains.forces, world, first)
    torque = three_from(chains.product, world, first + 3) - three_from(chains.forces, world, first + 3)
    return chains.tree_states[world, tree].torque + torque - wp.cross(arm, force)


@wp.func(inline=False)
def momentum_of(
    chains: wp.ref[Chains], own: Mechanism, world: int, tree: int, velocities: wp.array2d[f64]
) -> Momentum:
    """At the start poses, which `chains.axes` must be for."""
    spread_twists(chains, own, world, velocities)
    mass, center = center_of(chains, world, tree, chains.start_poses)
    root = chains.trees[world, tree].root
    result = Momentum()
    result.arm = center - chains.start_poses[world, root].p
    for index in range(root, chains.trees[world, tree].end):
        link = chains.links[world, index]
        if link.tree != tree:
            continue
        pose = chains.start_poses[world, index]
        axes = wp.quat_to_matrix(pose.q)
        inertia = axes * link.inertia * wp.transpose(axes)
        arm = pose.p - center + axes * link.center
        twist = twist_at(chains.twists[world, index], center - chains.origins[world, own.index] + arm)
        result.velocity = result.velocity + link.mass / mass * linear(twist)
        result.angular = result.angular + inertia * angular(twist) + link.mass * wp.cross(arm, linear(twist))
        result.inertia = (
            result.inertia + inertia + link.mass * (wp.length_sq(arm) * identity() - wp.outer(arm, arm))
        )
    return result


@wp.func(inline=False)
def give_momentum(
    chains: wp.ref[Chains],
    world: int,
    tree: int,
    has: Momentum,
    velocity: vec3,
    missing: vec3,
    velocities: wp.array2d[f64],
) -> None:
    """Add the rigid motion that gives a tree that `velocity`, and the angular momentum that is `missing`."""
    first = chains.links[world, chains.trees[world, tree].root].freedom
    spin = wp.inverse(has.inertia) * missing
    gained = joined(velocity - has.velocity - wp.cross(spin, has.arm), spin)
    for k in range(6):
        velocities[world, first + k] = velocities[world, first + k] + gained[k]
