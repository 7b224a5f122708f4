"""Measures the energy that a step makes, where a mechanism whips about faster than steps can follow."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, ZERO, angular, f64, linear
from mime_warp.kernels.base.thresholds import TOLERATED_ENERGY_GAIN
from mime_warp.kernels.chains.dense import copy_vector
from mime_warp.kernels.chains.dynamics import find_forces
from mime_warp.kernels.chains.kinematics import find_axes, place_links, spread_twists, twist_at
from mime_warp.kernels.chains.model import Chains, Mechanism


@wp.func(inline=True)
def find_midpoint_velocities(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    for k in range(own.freedoms.first, own.freedoms.end):
        last = chains.last[world, k]
        chains.middle[world, k] = HALF * (last + chains.predicted[world, k])


@wp.func(inline=False)
def kinetic_energy(
    chains: wp.ref[Chains], own: Mechanism, world: int, velocities: wp.array2d[f64], steps: f64
) -> f64:
    """In J, at these `velocities`, in the pose that they lead to after so many `steps`."""
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.middle[world, k] = steps * velocities[world, k]
    place_links(chains, own, world, chains.middle, chains.end_poses)
    find_axes(chains, own, world, chains.end_poses)
    spread_twists(chains, own, world, velocities)
    energy = f64(ZERO)
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        pose = chains.end_poses[world, index]
        arm = wp.transform_point(pose, link.center) - chains.origins[world, own.index]
        twist = twist_at(chains.twists[world, index], arm)
        spin = wp.quat_rotate_inv(pose.q, angular(twist))
        energy += HALF * (link.mass * wp.length_sq(linear(twist)) + wp.dot(spin, link.inertia * spin))
        energy += HALF * chains.inertias[world, index].added_inertia * wp.length_sq(spin)
    return energy


@wp.func(inline=True)
def fraction_without_gain(chains: wp.ref[Chains], own: Mechanism, world: int) -> f64:
    """The factor on the predicted velocities that removes any energy which the step has created.

    The mass matrix changes with the pose, and that changes the kinetic energy. In exact motion, the work of
    the Coriolis and centrifugal forces cancels this. What it fails to cancel is the gain.
    """
    after = kinetic_energy(chains, own, world, chains.predicted, HALF)
    gain = after - kinetic_energy(chains, own, world, chains.last, -HALF)
    gain += kinetic_energy(chains, own, world, chains.last, ZERO)
    # This comes last, so that it leaves the axes as they were.
    gain -= kinetic_energy(chains, own, world, chains.predicted, ZERO)
    copy_vector(own, world, chains.zeros, chains.middle)
    find_forces(chains, own, world, chains.change)
    find_midpoint_velocities(chains, own, world)
    dt = chains.substeps[world].dt
    for k in range(own.freedoms.first, own.freedoms.end):
        gain += dt * (chains.forces[world, k] - chains.change[world, k]) * chains.middle[world, k]
    if not gain > TOLERATED_ENERGY_GAIN * after or own.has_rotors == 1:
        return ONE
    return wp.sqrt(wp.max(ONE - gain / after, ZERO))
