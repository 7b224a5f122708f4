"""The accelerations of links at the end of a substep.

The substep's change of velocity gives the joints' accelerations at its start. Those of its end differ by
what inverse dynamics finds to have changed meanwhile, which the rows resist as they would any force. Contacts
and loops would resist too, so under those the joints' accelerations are kept as they are.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, ZERO, angular, f64, joined, linear, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spatial import wrench_from
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.chains.coordinates import add_effort, rate_of
from mime_warp.kernels.chains.dynamics import find_forces, find_midpoint_velocities
from mime_warp.kernels.chains.kinematics import (
    center_velocity,
    collect_wrenches,
    find_axes,
    joint_twist,
    load_velocities,
    three_from,
)
from mime_warp.kernels.chains.matrices import solve
from mime_warp.kernels.chains.model import FREE, Chains, Mechanism, Site, row_in
from mime_warp.kernels.chains.row_setup import effort_correction
from mime_warp.kernels.sensors.motions import LinkMotions, Mass, acceleration_at, needed_wrench
from mime_warp.kernels.sensors.mounts import has_stepped, is_due
from mime_warp.kernels.types.clock import Clock, may_commit

wp.set_module_options(OPTIONS)


@wp.struct
class JointMotions:
    """By world and freedom."""

    changes: wp.array2d[f64]  # the accelerations, times `inertia_dt`
    unbalanced: wp.array2d[f64]  # the forces that those leave over at the substep's end


@wp.func(inline=True)
def mass_of(chains: wp.ref[Chains], world: int, link: int) -> Mass:
    own = chains.links[world, link]
    return Mass(own.mass, own.center, own.inertia)


@wp.func(inline=True)
def delivered_load(chains: wp.ref[Chains], site: Site, world: int) -> vec6:
    """In the world's axes, about the site."""
    if site.load_row.first < 0:
        return vec6()
    row = row_in(site.load_row, world)
    if site.is_body == 1:
        return chains.ports.wrenches[row] + chains.ports.backgrounds[row]
    return chains.ports.frame_wrenches[row]


@wp.func(inline=True)
def held_correction(chains: wp.ref[Chains], site: Site, world: int) -> vec6:
    """What the substep has added to that load. See `HeldLoads`."""
    if site.is_body == 0 and chains.ports.frame_corrections.shape[0] > 0:
        return chains.ports.frame_corrections[row_in(site.load_row, world)]
    if site.is_body == 1 and chains.ports.wrench_corrections.shape[0] > 0 and site.operator_row.first < 0:
        return chains.ports.wrench_corrections[row_in(site.load_row, world)]
    return vec6()


@wp.func(inline=True)
def is_unobstructed(chains: wp.ref[Chains], own: Mechanism, world: int) -> bool:
    return own.has_loops == 0 and chains.touched[world, own.index] == 0


@wp.func(inline=False)
def accelerate(
    chains: wp.ref[Chains], own: Mechanism, world: int, changes: wp.array2d[f64], motions: LinkMotions
) -> None:
    """Fill in the `motions`, at the start poses and the `middle` velocities."""
    rate = ONE / chains.substeps[world].inertia_dt
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        twist = joint_twist(chains, link, world, chains.middle)
        acceleration = rate * joint_twist(chains, link, world, changes)
        if link.joint == FREE:
            velocity = three_from(chains.middle, world, link.freedom)
            acceleration += joined(wp.cross(velocity, angular(twist)), vec3())
        elif link.parent >= 0:
            above = motions.twists[world, link.parent]
            acceleration += motions.accelerations[world, link.parent] + joined(
                wp.cross(angular(above), linear(twist)) + wp.cross(linear(above), angular(twist)),
                wp.cross(angular(above), angular(twist)),
            )
            twist += above
        motions.twists[world, index] = twist
        motions.accelerations[world, index] = acceleration
    # A floating tree's centre of mass goes straight but for the `changes`. See `chains/floating.py`.
    for tree in range(own.trees.first, own.trees.end):
        mass = f64(ZERO)
        force = vec3()
        for index in range(chains.trees[world, tree].root, chains.trees[world, tree].end):
            link = chains.links[world, index]
            if link.tree == tree:
                center = wp.transform_point(chains.start_poses[world, index], link.center)
                arm = center - chains.origins[world, own.index]
                mass += link.mass
                force += link.mass * acceleration_at(
                    motions.twists[world, index], motions.accelerations[world, index], arm
                )
        missing = joined(rate * center_velocity(chains, world, tree, changes) - force / mass, vec3())
        for index in range(chains.trees[world, tree].root, chains.trees[world, tree].end):
            if chains.links[world, index].tree == tree:
                motions.accelerations[world, index] = motions.accelerations[world, index] + missing


@wp.func(inline=True)
def add_to_link(chains: wp.ref[Chains], own: Mechanism, world: int, site: Site, load: vec6) -> None:
    pose = chains.start_poses[world, site.link]
    arm = wp.transform_point(pose, site.pose.p) - chains.origins[world, own.index]
    chains.wrenches[world, site.link] = chains.wrenches[world, site.link] + wrench_from(load, arm)


@wp.func(inline=False)
def add_inverse_dynamics(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    motions: LinkMotions,
    sign: f64,
    forces: wp.array2d[f64],
) -> None:
    """Add `sign` times the joint forces that the `motions` need, beside gravity and the loads."""
    for index in range(own.links.first, own.links.end):
        chains.wrenches[world, index] = sign * needed_wrench(
            mass_of(chains, world, index),
            chains.start_poses[world, index],
            motions.twists[world, index],
            motions.accelerations[world, index],
            chains.origins[world, own.index],
            chains.gravity,
        )
    for index in range(own.sites.first, wp.where(own.has_loads == 1, own.sites.end, 0)):
        site = chains.sites[world, index]
        if site.link >= 0:
            add_to_link(chains, own, world, site, -sign * delivered_load(chains, site, world))
    collect_wrenches(chains, own, world, forces)


@wp.func(inline=False)
def respond(chains: wp.ref[Chains], own: Mechanism, world: int, joints: JointMotions) -> None:
    """Add to the `changes` what the `unbalanced` forces give, and clear those."""
    solve(chains, own, world, joints.unbalanced)
    for k in range(own.freedoms.first, own.freedoms.end):
        joints.changes[world, k] = joints.changes[world, k] + joints.unbalanced[world, k]
        joints.unbalanced[world, k] = ZERO


@wp.func(inline=True)
def add_late_forces(chains: wp.ref[Chains], own: Mechanism, world: int, forces: wp.array2d[f64]) -> None:
    """What springs and commands exert at the substep's end, beyond their means over `inertia_dt`."""
    for index in range(own.links.first, own.links.end):
        chains.wrenches[world, index] = vec6()
    for index in range(own.sites.first, wp.where(own.has_loads == 1, own.sites.end, 0)):
        site = chains.sites[world, index]
        if site.link >= 0 and site.load_row.first >= 0:
            add_to_link(chains, own, world, site, -held_correction(chains, site, world))
    collect_wrenches(chains, own, world, forces)
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        stretch = chains.substeps[world].dt * rate_of(chains, own, each, world, chains.predicted)
        effort = -each.stiffness * stretch - effort_correction(chains, each, world)
        add_effort(chains, own, each, world, effort, forces)


@wp.kernel
def balance_start(
    launch: LaunchRange,
    clock: Clock,
    chains: Chains,
    sensed: wp.array[int],
    joints: JointMotions,
    motions: LinkMotions,
) -> None:
    """For the `sensed` mechanisms, once the substep is solved, and before they move."""
    for thread in grid_stride(launch, wp.tid()):
        world = thread // sensed.shape[0]
        own = chains.mechanisms[world, sensed[thread % sensed.shape[0]]]
        if not (may_commit(clock, world) and is_unobstructed(chains, own, world)):
            continue
        if own.body.first >= 0:  # the coupled solve has left those of the end
            find_axes(chains, own, world, chains.start_poses)
        # The substep may have taken its Coriolis forces at a guess of the velocities.
        find_midpoint_velocities(chains, own, world, chains.predicted)
        find_forces(chains, own, world, joints.unbalanced)
        for k in range(own.freedoms.first, own.freedoms.end):
            joints.changes[world, k] = chains.predicted[world, k] - chains.last[world, k]
            joints.unbalanced[world, k] = joints.unbalanced[world, k] - chains.forces[world, k]
        add_late_forces(chains, own, world, joints.unbalanced)
        respond(chains, own, world, joints)
        accelerate(chains, own, world, joints.changes, motions)
        add_inverse_dynamics(chains, own, world, motions, ONE, joints.unbalanced)


@wp.kernel
def accelerate_links(
    launch: LaunchRange,
    clock: Clock,
    chosen: wp.array[int],
    chains: Chains,
    sensed: wp.array[int],
    joints: JointMotions,
    motions: LinkMotions,
) -> None:
    """Once they have moved. Until a first step, no joint accelerates, and nor does a floating tree."""
    for thread in grid_stride(launch, wp.tid()):
        world = thread // sensed.shape[0]
        own = chains.mechanisms[world, sensed[thread % sensed.shape[0]]]
        if not is_due(clock, chosen, world):
            continue
        load_velocities(chains, own, world, chains.middle)
        if has_stepped(chosen) and is_unobstructed(chains, own, world):
            accelerate(chains, own, world, joints.changes, motions)
            add_inverse_dynamics(chains, own, world, motions, -ONE, joints.unbalanced)
            respond(chains, own, world, joints)
        else:
            for k in range(own.freedoms.first, own.freedoms.end):
                joints.changes[world, k] = wp.where(has_stepped(chosen), chains.trend[world, k], ZERO)
        accelerate(chains, own, world, joints.changes, motions)
