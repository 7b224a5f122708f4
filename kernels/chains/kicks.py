"""What the second half of a substep adds to a mechanism's mean velocities, to give those of its end."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, ZERO, f64, joined, vec3
from mime_warp.kernels.chains.coordinates import add_effort, rate_of
from mime_warp.kernels.chains.dense import (
    copy_vector,
)
from mime_warp.kernels.chains.energy import open_account
from mime_warp.kernels.chains.floating import outside_torque
from mime_warp.kernels.chains.kinematics import center_of, center_velocity
from mime_warp.kernels.chains.matrices import solve
from mime_warp.kernels.chains.model import LOCK, Chains, Mechanism
from mime_warp.kernels.chains.row_setup import effort_correction
from mime_warp.kernels.types.clock import own_fraction
from mime_warp.kernels.types.particles import Extrapolation


@wp.func(inline=False)
def let_rows_resist(chains: wp.ref[Chains], own: Mechanism, world: int, fraction: f64) -> None:
    """The rows resist the kick as they would any change, so a limit's or a drive's impulse is not repeated.

    `chains.factors` must hold their stiffness. A loop's acceleration is smooth, and so is left as it is.
    """
    copy_vector(own, world, chains.zeros, chains.change)
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        rate = rate_of(chains, own, each, world, chains.kicks)
        effort = -fraction * effort_correction(chains, each, world)
        for place in range(each.rows.first, each.rows.end):
            if chains.rows[world, place].side == 0 and chains.kinds[world, place] != LOCK:
                effort -= chains.rows[world, place].stiffness * rate
        add_effort(chains, own, each, world, effort, chains.change)
    solve(chains, own, world, chains.change)
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.kicks[world, k] = chains.kicks[world, k] + chains.change[world, k]


@wp.func(inline=False)
def stop_at_goals(chains: wp.ref[Chains], own: Mechanism, world: int) -> bool:
    """A drive at its greatest effort, or sliding friction, takes no joint past the speed it aims at.

    Returns whether that has cut the kicks.
    """
    fraction = f64(ONE)
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        rate = rate_of(chains, own, each, world, chains.predicted)
        gain = rate_of(chains, own, each, world, chains.kicks)
        for place in range(each.rows.first, each.rows.end):
            row = chains.rows[world, place]
            short = row.goal - rate
            is_bounded = chains.kinds[world, place] < LOCK and row.side != 0 and row.low < row.high
            if is_bounded and short * gain > ZERO:
                fraction = wp.min(fraction, short / gain)
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.kicks[world, k] = fraction * chains.kicks[world, k]
    return fraction < ONE


@wp.func(inline=False)
def kick_trees(
    chains: wp.ref[Chains], own: Mechanism, world: int, is_pushed: bool, trend: Extrapolation
) -> None:
    """Find the impulse on each floating tree, and its kick. `middle` holds the change of the velocities."""
    substep = chains.substeps[world]
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.change[world, k] = chains.kicks[world, k] / own_fraction(substep)
    for tree in range(own.trees.first, own.trees.end):
        root = chains.trees[world, tree].root
        torque = chains.tree_states[world, tree].torque
        lasting = vec3(torque)
        if is_pushed:  # contacts act at the substep's end
            _mass, center = center_of(chains, world, tree, chains.end_poses)
            torque = outside_torque(
                chains, own, world, tree, chains.middle, center - chains.end_poses[world, root].p
            )
            lasting = trend.fraction * torque
        elif own.has_loops == 1 and own.is_anchored + own.trees.end - own.trees.first > 1:
            arm = chains.tree_states[world, tree].center - chains.start_poses[world, root].p
            torque = outside_torque(chains, own, world, tree, chains.middle, arm)
            lasting = outside_torque(chains, own, world, tree, chains.change, arm)
        falling = f64(trend.falls_freely) * (ONE - trend.fraction) * HALF * substep.dt * chains.gravity
        velocity = center_velocity(chains, world, tree, chains.kicks) + falling
        chains.tree_states[world, tree].impulse = substep.inertia_dt * torque
        chains.tree_states[world, tree].kick = joined(velocity, HALF * substep.dt * lasting)


@wp.func(inline=True)
def find_kicks(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    any_acts: bool,
    is_touched: bool,
    is_pushed: bool,
    trend: Extrapolation,
) -> None:
    """For the mean velocities in `predicted`.

    It `is_pushed` if its contacts or pins may change a tree's momentum. `end_poses` must then be current.
    """
    relaxed = ONE + chains.decays[world, own.index]
    fraction = trend.fraction * own_fraction(chains.substeps[world]) / (relaxed * relaxed)
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.middle[world, k] = chains.predicted[world, k] - chains.last[world, k]
        chains.kicks[world, k] = fraction * chains.middle[world, k]
    if any_acts:
        let_rows_resist(chains, own, world, fraction)
    if own.trees.first < own.trees.end:
        kick_trees(chains, own, world, is_pushed, trend)
    is_stopped = bool(False)
    if any_acts:
        is_stopped = stop_at_goals(chains, own, world)
    open_account(chains, own, world, any_acts, is_touched or is_stopped)
