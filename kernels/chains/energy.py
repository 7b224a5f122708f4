"""Takes out the energy that a substep's own error has made or lost, where a mechanism whips about.

Such errors are of second order, but in chaotic motion they add up without bound. The joints' velocities are
scaled so that the energy changes only by the work of the rows.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TINY, ZERO, angular, f64, linear
from mime_warp.kernels.base.spatial import twist_at
from mime_warp.kernels.base.thresholds import ENERGY_ONSET, ENERGY_ROUNDING, LARGEST_ENERGY_CORRECTION
from mime_warp.kernels.base.tracing import frozen, is_traced
from mime_warp.kernels.chains.coordinates import has_armature, rate_of
from mime_warp.kernels.chains.floating import momentum_of
from mime_warp.kernels.chains.kinematics import spread_twists
from mime_warp.kernels.chains.matrices import multiply_by
from mime_warp.kernels.chains.model import (
    FREE,
    LOCK,
    Chains,
    EnergyAccount,
    Mechanism,
    entry_of,
)
from mime_warp.kernels.types.clock import is_cold


@wp.func(inline=False)
def is_held(chains: wp.ref[Chains], own: Mechanism, world: int) -> bool:
    """Whether a row, and not inertia, decides the speed of any joint."""
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        for place in range(each.rows.first, each.rows.end):
            row = chains.rows[world, place]
            if row.side == 0 and chains.kinds[world, place] != LOCK:
                if row.stiffness * chains.substeps[world].inertia_dt > each.effective_mass:
                    return True
    return False


@wp.func(inline=False)
def work_of_rows(chains: wp.ref[Chains], own: Mechanism, world: int):  # type: ignore[no-untyped-def]
    """In J: between the last mean velocities and the `predicted` ones, and then in the `kicks`."""
    substep = chains.substeps[world]
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.change[world, k] = chains.predicted[world, k] - chains.last[world, k]
    work = f64(ZERO)
    in_kick = f64(ZERO)
    multiply_by(chains, own, world, chains.inertial, ONE, chains.change)
    for k in range(own.freedoms.first, own.freedoms.end):
        force = chains.product[world, k] - chains.forces[world, k]
        work += substep.inertia_dt * force * (chains.last[world, k] + HALF * chains.change[world, k])
    multiply_by(chains, own, world, chains.inertial, ONE, chains.kicks)
    for k in range(own.freedoms.first, own.freedoms.end):
        impulse = substep.inertia_dt * chains.product[world, k]
        impulse -= HALF * substep.dt * chains.forces[world, k]
        in_kick += impulse * (chains.predicted[world, k] + HALF * chains.kicks[world, k])
    return work, in_kick


@wp.func(inline=True)
def open_account(
    chains: wp.ref[Chains], own: Mechanism, world: int, any_acts: bool, is_touched: bool
) -> None:
    """Once the kicks are known: decide whether this substep's energy is checked, and find the rows' work."""
    account = wp.where(is_cold(chains.substeps[world]), EnergyAccount(), chains.accounts[world, own.index])
    jerk = f64(ZERO)
    speed = f64(ZERO)
    for k in range(own.freedoms.first, own.freedoms.end):
        weight = chains.inertial[world, entry_of(own, k, k)]
        trend = wp.where(is_cold(chains.substeps[world]), ZERO, chains.trend[world, k])
        change = chains.predicted[world, k] - chains.last[world, k] - trend
        jerk += weight * change * change
        speed += weight * chains.predicted[world, k] * chains.predicted[world, k]
    is_open = own.has_loads == 0 and not is_touched and jerk > ENERGY_ONSET * speed
    account.work = ZERO
    account.kick_work = ZERO
    if any_acts:
        work, in_kick = work_of_rows(chains, own, world)
        account.work = work + in_kick - account.last_kick_work
        account.kick_work = in_kick
        is_open = is_open and not is_held(chains, own, world)
    account.is_open = int(is_open)
    account.debt = wp.where(is_open, account.debt, ZERO)
    chains.accounts[world, own.index] = account


@wp.func(inline=False)
def energy_of(chains: wp.ref[Chains], own: Mechanism, world: int, velocities: wp.array2d[f64]):  # type: ignore[no-untyped-def]
    """In J, kinetic and of gravity, at the start poses. `chains.axes` must be for those."""
    spread_twists(chains, own, world, velocities)
    kinetic = f64(ZERO)
    potential = f64(ZERO)
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        pose = chains.start_poses[world, index]
        center = wp.transform_point(pose, link.center)
        twist = twist_at(chains.twists[world, index], center - chains.origins[world, own.index])
        spin = wp.quat_rotate_inv(pose.q, angular(twist))
        kinetic += HALF * (link.mass * wp.length_sq(linear(twist)) + wp.dot(spin, link.inertia * spin))
        potential -= link.mass * wp.dot(chains.gravity, center)
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        if has_armature(each):
            rate = rate_of(chains, own, each, world, velocities)
            kinetic += HALF * each.armature * rate * rate
    return kinetic, potential


@wp.func(inline=False)
def is_rounding(chains: wp.ref[Chains], own: Mechanism, world: int, part: f64, energy: f64) -> bool:
    """Whether a `part` of the mechanism's `energy` is lost in the rounding of that."""
    mass = f64(ZERO)
    for index in range(own.links.first, own.links.end):
        mass += frozen(chains.links[world, index].mass)
    return part <= ENERGY_ROUNDING * (wp.abs(energy) + mass * wp.length(chains.gravity) * own.size)


@wp.func(inline=False)
def settle_account(chains: wp.ref[Chains], own: Mechanism, world: int, before: f64) -> None:
    """After the move: scale the joints' velocities in `predicted` and `last`. The energy was `before`.

    The momenta of floating trees must be put back after this.
    """
    kinetic, potential = energy_of(chains, own, world, chains.predicted)
    account = chains.accounts[world, own.index]
    gain = kinetic + potential - before - account.work + account.debt
    for tree in range(own.trees.first, own.trees.end):
        momentum = momentum_of(chains, own, world, tree, chains.predicted)
        kinetic -= HALF * chains.tree_states[world, tree].mass * wp.length_sq(momentum.velocity)
        kinetic -= HALF * wp.dot(momentum.angular, wp.inverse(momentum.inertia) * momentum.angular)
    if is_traced() and is_rounding(chains, own, world, kinetic, before):
        return  # or rounding would scale the derivatives of a mechanism at rest by the largest correction
    excess = wp.clamp(gain / wp.max(kinetic, TINY), -LARGEST_ENERGY_CORRECTION, LARGEST_ENERGY_CORRECTION)
    chains.accounts[world, own.index].debt = gain - excess * kinetic
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        for k in range(
            link.freedom, link.freedom + wp.where(link.joint == FREE or link.follows == 1, 0, link.count)
        ):
            chains.predicted[world, k] = wp.sqrt(ONE - excess) * chains.predicted[world, k]
            chains.last[world, k] = wp.sqrt(ONE - excess) * chains.last[world, k]
