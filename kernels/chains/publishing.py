"""Moves mechanisms at the end of a step, and works out the ports that follow from their state."""

import warp as wp

from mime_warp.kernels.base.algebra import HUGE, ZERO, angular, f64, joined, pose_of, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.rotation import rotation_vector
from mime_warp.kernels.base.thresholds import KINEMATIC_LAG
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.chains.coordinates import linearise_loop, rate_of
from mime_warp.kernels.chains.dense import copy_vector
from mime_warp.kernels.chains.kinematics import (
    joint_motion,
    load_velocities,
    place_start,
    spread_twists,
    three_from,
    twist_at,
    within,
)
from mime_warp.kernels.chains.model import BALL, FREE, POSITION, PRESCRIBED, SPRING, Chains, Mechanism, row_in
from mime_warp.kernels.chains.prefetch import fetch_next_world
from mime_warp.kernels.types.clock import Clock, may_commit

wp.set_module_options(OPTIONS)


@wp.func(inline=True)
def publish(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    """Write the ports that follow from the joints' positions and the velocities in `predicted`."""
    ports = chains.ports
    place_start(chains, own, world)
    spread_twists(chains, own, world, chains.predicted)
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        if each.position.first < 0:
            continue
        if each.loop >= 0:
            value = linearise_loop(chains, own, each, world)
        else:
            value = each.multiplier * ports.positions[row_in(each.source, world)] + each.offset
        ports.positions[row_in(each.position, world)] = value
        ports.velocities[row_in(each.velocity, world)] = rate_of(chains, own, each, world, chains.predicted)
    for index in range(own.sites.first, own.sites.end):
        site = chains.sites[world, index]
        if site.pose_row.first < 0:
            continue
        pose = within(chains.start_poses, world, site.link, site.pose)
        twist = vec6()
        if site.link >= 0:
            twist = chains.twists[world, site.link]
        if site.is_body == 0:
            ports.frame_poses[row_in(site.pose_row, world)] = pose_of(pose.p, pose.q)
            ports.frame_spins[row_in(site.twist_row, world)] = angular(twist)
            continue
        ports.poses[row_in(site.pose_row, world)] = pose_of(pose.p, pose.q)
        if site.twist_row.first >= 0:
            ports.twists[row_in(site.twist_row, world)] = twist_at(
                twist, pose.p - chains.origins[world, own.index]
            )


@wp.func(inline=True)
def move_joints(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    ports = chains.ports
    dt = chains.substeps[world].dt
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        row = row_in(link.position, world)
        if link.joint == FREE:
            pose = joint_motion(chains, link, world, chains.predicted)
            spin = three_from(chains.predicted, world, link.freedom + 3)
            ports.poses[row] = pose_of(pose.p, pose.q)
            mean = joined(three_from(chains.predicted, world, link.freedom), spin)
            row = row_in(link.velocity, world)
            ports.twists[row] = mean
        elif link.joint == BALL:
            turn = rotation_vector(joint_motion(chains, link, world, chains.predicted).q)
            for k in range(3):
                ports.positions[row + k] = turn[k]
        elif link.follows == 0:
            ports.positions[row] = ports.positions[row] + dt * chains.predicted[world, link.freedom]


@wp.func(inline=True)
def publish_efforts(chains: wp.ref[Chains], own: Mechanism, world: int) -> bool:
    """Returns whether a kinematic joint fell behind."""
    is_behind = bool(False)
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        effort = f64(ZERO)
        for place in range(
            each.rows.first, wp.where(each.servo >= 0 or each.contact_force_limit > ZERO, each.rows.end, 0)
        ):
            row = chains.rows[world, place]
            if chains.kinds[world, place] < SPRING:
                effort += wp.clamp(row.force, row.low, row.high)
            if chains.kinds[world, place] == PRESCRIBED:
                lag = wp.abs(chains.predicted[world, each.freedom] - row.goal)
                is_behind = is_behind or lag * each.lever > wp.max(
                    own.tolerance, KINEMATIC_LAG * own.size / chains.substeps[world].dt
                )
        if each.servo >= 0:
            servo = chains.servos[world, each.servo]
            if servo.mode != POSITION and chains.targets[world, each.servo] != ZERO:
                chains.holds[world, each.servo] = HUGE  # a target came through the live array
            if servo.result.first >= 0:
                chains.ports.efforts[row_in(servo.result, world)] = wp.clamp(
                    effort, -servo.effort, servo.effort
                )
    return is_behind


@wp.kernel
def commit(launch: LaunchRange, clock: Clock, chains: Chains) -> None:
    """The coupled solve has left its result in `predicted`."""
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        fetch_next_world(chains, own, world, True)
        if may_commit(clock, world):
            for k in range(own.freedoms.first, own.freedoms.end):
                chains.trend[world, k] = chains.predicted[world, k] - chains.last[world, k]
            move_joints(chains, own, world)
            diagnostics = chains.diagnostics[world, own.index]
            diagnostics.unconverged_steps += chains.unconverged[world, own.index]
            diagnostics.lagging_steps += int(publish_efforts(chains, own, world))
            for k in range(own.freedoms.first, own.freedoms.end):
                mean = chains.predicted[world, k]
                chains.predicted[world, k] = mean
            publish(chains, own, world)
            chains.diagnostics[world, own.index] = diagnostics


@wp.kernel
def refresh(launch: LaunchRange, chosen: wp.array[int], chains: Chains) -> None:
    """In the `chosen` worlds, whose state was set from outside."""
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if chosen[world] == 0:
            continue
        load_velocities(chains, own, world, chains.predicted)
        copy_vector(own, world, chains.zeros, chains.trend)
        publish(chains, own, world)
        for index in range(own.coordinates.first, own.coordinates.end):
            each = chains.coordinates[world, index]
            if each.loop >= 0:
                chains.values[world, index] = linearise_loop(chains, own, each, world)
