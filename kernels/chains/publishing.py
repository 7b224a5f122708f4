"""Moves mechanisms at the end of a step, and works out the ports that follow from their state."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    HUGE,
    ONE,
    ZERO,
    angular,
    f64,
    joined,
    linear,
    pose_of,
    vec2,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.rotation import rotation_vector
from mime_warp.kernels.base.spatial import twist_at
from mime_warp.kernels.base.thresholds import KINEMATIC_LAG
from mime_warp.kernels.base.tracing import is_traced, revalued
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.chains.active_set import exerted
from mime_warp.kernels.chains.coordinates import linearise_loop, rate_of
from mime_warp.kernels.chains.energy import energy_of, settle_account
from mime_warp.kernels.chains.floating import give_momentum, momentum_of
from mime_warp.kernels.chains.kinematics import (
    find_axes,
    joint_motion,
    load_velocities,
    place_links,
    place_start,
    spread_twists,
    three_from,
    within,
)
from mime_warp.kernels.chains.model import BALL, FREE, POSITION, PRESCRIBED, SPRING, Chains, Mechanism, row_in
from mime_warp.kernels.chains.prefetch import fetch_next_world
from mime_warp.kernels.chains.row_setup import servo_correction
from mime_warp.kernels.types.clock import Clock, is_cold, may_commit

wp.set_module_options(OPTIONS)


@wp.struct
class FrameVelocities:
    """The port of frames' linear velocities, which only some segments have."""

    rows: wp.array[int]  # for each row of the frames' poses: its row in `values`, or -1
    values: wp.array[vec3]


@wp.func(inline=True)
def publish(chains: wp.ref[Chains], own: Mechanism, world: int, frames: FrameVelocities) -> None:
    """Write the ports that follow from the start poses and the velocities in `predicted`."""
    ports = chains.ports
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
            row = frames.rows[row_in(site.pose_row, world)]
            if row >= 0:
                frames.values[row] = linear(twist_at(twist, pose.p - chains.origins[world, own.index]))
            continue
        ports.poses[row_in(site.pose_row, world)] = pose_of(pose.p, pose.q)
        if site.twist_row.first >= 0:
            ports.twists[row_in(site.twist_row, world)] = twist_at(
                twist, pose.p - chains.origins[world, own.index]
            )


@wp.func(inline=True)
def move_joints(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    """By the mean velocities in `predicted`. A free joint takes its end pose."""
    ports = chains.ports
    dt = chains.substeps[world].dt
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        row = row_in(link.position, world)
        if link.joint == FREE:
            pose = chains.end_poses[world, index]
            ports.poses[row] = pose_of(pose.p, pose.q)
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
                effort += exerted(row)
            if chains.kinds[world, place] == PRESCRIBED:
                lag = wp.abs(chains.predicted[world, each.freedom] - row.goal)
                is_behind = is_behind or lag * each.lever > wp.max(
                    own.tolerance, KINEMATIC_LAG * own.size / chains.substeps[world].dt
                )
        if each.servo >= 0:
            servo = chains.servos[world, each.servo]
            if servo.mode != POSITION and chains.targets[world, each.servo] != ZERO:
                chains.holds[world, each.servo] = HUGE  # a target came through the live array
            effort -= servo_correction(chains, each.servo, world)
            chains.efforts[world, each.servo] = vec2(chains.efforts[world, each.servo][1])
            if servo.result.first >= 0:
                chains.ports.efforts[row_in(servo.result, world)] = wp.clamp(
                    effort, -servo.effort, servo.effort
                )
    return is_behind


@wp.func(inline=False)
def take_stock(chains: wp.ref[Chains], own: Mechanism, world: int) -> f64:
    """Before the move: find what each floating tree's momentum is to be, and where its root ends.

    Returns the mechanism's energy.
    """
    if own.trees.first < own.trees.end:
        place_links(chains, own, world, chains.predicted, chains.end_poses)
    if own.body.first >= 0:  # the coupled solve has left those of the end
        find_axes(chains, own, world, chains.start_poses)
    load_velocities(chains, own, world, chains.middle)
    for tree in range(own.trees.first, own.trees.end):
        state = chains.tree_states[world, tree]
        before = momentum_of(chains, own, world, tree, chains.middle).angular
        before -= wp.where(is_cold(chains.substeps[world]), vec3(), chains.last_tree_kicks[world, tree])
        early = momentum_of(chains, own, world, tree, chains.predicted)
        state.momentum = joined(early.velocity, before + state.impulse)
        state.early_momentum = early.angular
        chains.tree_states[world, tree] = state
    kinetic, potential = energy_of(chains, own, world, chains.middle)
    return kinetic + potential


@wp.func(inline=False)
def keep_momenta(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    """After it: give them to the mean velocities in `last`, and with their kicks to those in `predicted`.

    Resistance and rotors take angular momentum that is not accounted for, so there the root keeps its spin.
    """
    kept = wp.where(own.has_resistance + own.has_rotors == 0, ONE, ZERO)
    for tree in range(own.trees.first, own.trees.end):
        state = chains.tree_states[world, tree]
        late = momentum_of(chains, own, world, tree, chains.last)
        missing = angular(state.momentum) - HALF * (state.early_momentum + late.angular)
        give_momentum(chains, world, tree, late, linear(state.momentum), kept * missing, chains.last)
        # So that to give them again changes nothing.
        chains.tree_states[world, tree].early_momentum = state.early_momentum + kept * missing
        late = momentum_of(chains, own, world, tree, chains.predicted)
        wanted = state.momentum + state.kick
        missing = angular(wanted) - late.angular
        give_momentum(chains, world, tree, late, linear(wanted), kept * missing, chains.predicted)
        chains.last_tree_kicks[world, tree] = angular(state.kick)
        root = chains.links[world, chains.trees[world, tree].root]
        chains.ports.twists[row_in(root.velocity, world)] = joined(
            three_from(chains.predicted, world, root.freedom),
            three_from(chains.predicted, world, root.freedom + 3),
        )


@wp.kernel
def commit(launch: LaunchRange, clock: Clock, chains: Chains, frames: FrameVelocities) -> None:
    """The coupled solve has left its result in `predicted`."""
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        fetch_next_world(chains, own, world, True)
        if not may_commit(clock, world):
            continue
        floats = own.trees.first < own.trees.end
        account = chains.accounts[world, own.index]
        chains.accounts[world, own.index].last_kick_work = account.kick_work
        energy = f64(ZERO)
        if floats or account.is_open == 1:
            energy = take_stock(chains, own, world)
        move_joints(chains, own, world)
        if (
            publish_efforts(chains, own, world)
            and clock.substeps[world].time_left == clock.substeps[world].dt
        ):
            chains.lagging_steps[world, own.index] = chains.lagging_steps[world, own.index] + 1
        for k in range(own.freedoms.first, own.freedoms.end):
            mean = chains.predicted[world, k]
            chains.trend[world, k] = mean - chains.last[world, k]
            chains.last[world, k] = mean
            chains.predicted[world, k] = mean + chains.kicks[world, k]
        place_start(chains, own, world)
        if floats:
            keep_momenta(chains, own, world)
        if account.is_open == 1:
            settle_account(chains, own, world, energy)
            if floats:
                keep_momenta(chains, own, world)
        for k in range(own.freedoms.first, own.freedoms.end):
            chains.last_kicks[world, k] = chains.predicted[world, k] - chains.last[world, k]
        publish(chains, own, world, frames)


@wp.kernel
def refresh(launch: LaunchRange, chosen: wp.array[int], chains: Chains, frames: FrameVelocities) -> None:
    """In the `chosen` worlds, whose state was set from outside."""
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if chosen[world] == 0:
            continue
        load_velocities(chains, own, world, chains.predicted)
        place_start(chains, own, world)
        publish(chains, own, world, frames)
        for index in range(own.coordinates.first, own.coordinates.end):
            each = chains.coordinates[world, index]
            if each.loop >= 0:
                chains.values[world, index] = linearise_loop(chains, own, each, world)
            if is_traced() and each.servo >= 0 and each.source.first >= 0:  # as in `Mechanisms.hold_anew`
                hold = chains.holds[world, each.servo]
                position = chains.ports.positions[row_in(each.source, world)]
                chains.holds[world, each.servo] = wp.where(hold < HUGE, revalued(position, hold), hold)
