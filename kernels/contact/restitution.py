"""Restitution. An impact is first solved as a dead one, and the next substep gives it its rebound.

A rebound returns the square of the restitution times the work that the impact took, as in Stronge (1990).
The mass that the impact has shown turns that into an impulse and a speed. The contact exceeds neither, so
it gives no more energy even if that mass has changed, and it can do so even if its body is wedged.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TWO, ZERO, angular, f64, joined, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.rotation import turn_by
from mime_warp.kernels.base.thresholds import LEAST_GAP, NORMAL_PENALTY, REBOUND_MARGIN, UNSPENT_IMPACT
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.contact.round_sides import reached
from mime_warp.kernels.types.clock import Clock, may_commit
from mime_warp.kernels.types.contacts import (
    LASTING,
    ContactCache,
    ContactParameters,
    ContactWorkspace,
    Impact,
)
from mime_warp.kernels.types.particles import Body, Particles

wp.set_module_options(OPTIONS)


@wp.func
def with_rebound(
    parameters: ContactParameters, impact: Impact, opening: f64, inertia_dt: f64
) -> ContactParameters:
    """`opening` is the contact's speed at the trial velocities, in m/s."""
    result = parameters
    due = impact.rebound / inertia_dt
    result.rebound_stiffness = NORMAL_PENALTY * impact.impulse / (impact.change * inertia_dt)
    result.rebound_force = due + result.rebound_stiffness * (impact.rebound_speed - opening)
    result.rebound_limit = REBOUND_MARGIN * due
    result.multiplier = wp.max(parameters.multiplier - result.rebound_limit / parameters.force_scale, ZERO)
    return result


@wp.func
def normal_row(
    workspace: ContactWorkspace, particles: Particles, index: int, slot: int, normal: vec3, time: f64
) -> vec6:
    """The opening speed by the velocity of the particle in a `slot`, with its arm of that `time`, in s."""
    weight = workspace.jacobians[index].weights[slot]
    arm = vec3()
    if slot < 2:
        turn = turn_by(time * angular(particles.safe[workspace.jacobians[index].particles[slot]]))
        arm = wp.where(slot == 0, workspace.jacobians[index].first_arm, workspace.jacobians[index].second_arm)
        arm = wp.quat_rotate(turn, arm)
        if workspace.round_sides.shape[0] > 0:
            side = workspace.round_sides[2 * index + slot]
            arm += reached(side, wp.quat_rotate(turn, side.axis), normal, weight).offset
    return joined(weight * normal, wp.cross(arm, normal))


@wp.kernel
def find_rebounds(
    launch: LaunchRange,
    clock: Clock,
    bodies: wp.array[Body],
    particles: Particles,
    workspace: ContactWorkspace,
    cache: ContactCache,
) -> None:
    """Once a substep is solved."""
    for index in grid_stride(launch, wp.tid()):
        if (
            cache.keys[index].body < 0
            or cache.items[index].restitution + cache.items[index].impact.rebound == ZERO
        ):
            continue
        contact = cache.items[index]
        pair = contact.stencil.bodies
        if not may_commit(clock, bodies[pair[0]].world):
            continue
        impact = contact.impact
        is_loaded = contact.normal_multiplier > ZERO and impact.rebound == ZERO
        cache.items[index].impact = Impact(wp.where(is_loaded, LASTING, ZERO), ZERO, ZERO, ZERO, ZERO, ZERO)
        if not is_loaded or impact.speed == LASTING:
            continue
        # The opening speed: before, with no contact, as solved, and as the next substep will find it.
        before = f64(ZERO)
        free = f64(ZERO)
        after = f64(ZERO)
        ahead = f64(ZERO)
        dt = particles.substeps[pair[0]].dt
        inertia_dt = particles.substeps[pair[0]].inertia_dt
        for slot in range(workspace.slots):
            particle = workspace.jacobians[index].particles[slot]
            if particle >= 0:
                approach = particles.approaches[particle]
                if approach.supported == 1 and impact.speed == ZERO:
                    approach.free = approach.initial  # what lay on something would have stayed there
                row = normal_row(
                    workspace, particles, index, slot, contact.normal, dt * (ONE - HALF * contact.arm_lag)
                )
                before += wp.dot(row, approach.initial)
                free += wp.dot(row, approach.free)
                after += wp.dot(row, particles.safe[particle])
                row = normal_row(workspace, particles, index, slot, contact.normal, dt * (ONE + HALF))
                ahead += wp.dot(row, particles.safe[particle])
        impulse = contact.normal_multiplier * inertia_dt
        impact.speed = wp.where(impact.speed == ZERO, -free, impact.speed)
        impact.impulse = impact.impulse + impulse
        impact.change = impact.change + after - free
        impact.work = impact.work - HALF * impulse * (before + after)
        if contact.restitution * impact.speed <= wp.min(bodies[pair[0]].tolerance, bodies[pair[1]].tolerance):
            continue
        if after >= -UNSPENT_IMPACT * impact.speed and impact.change > ZERO:
            mass = impact.impulse / impact.change
            gain = dt * (before - free) / inertia_dt  # of speed, in a substep of free fall
            # Velocities are those of a substep's middle, where the pair was, and will be, a little apart.
            left = wp.max(-ahead, ZERO)
            squared_speed = TWO * impact.work / mass + left * (left + gain) + HALF * HALF * gain * gain
            returned = contact.restitution * contact.restitution * wp.max(squared_speed, ZERO)
            opening = wp.max(ahead, ZERO)
            impact.rebound_speed = wp.sqrt(returned + opening * opening) - HALF * gain
            if impact.rebound_speed <= opening:
                continue
            impact.rebound = mass * wp.max(impact.rebound_speed - ahead + gain, ZERO)
            impact.speed = LASTING
            # The barrier would else add a push of its own.
            cache.items[index].gap = wp.clamp(contact.distance, LEAST_GAP * contact.full_gap, contact.gap)
        cache.items[index].impact = impact
