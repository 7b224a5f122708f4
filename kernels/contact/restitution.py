"""Restitution. An impact is first solved as a dead one, and the next substep gives it its rebound.

A rebound returns the square of the restitution times the work that the impact took, as in Stronge (1990).
The mass that the impact has shown turns that into an impulse and a speed. The contact exceeds neither, so
it gives no more energy even if that mass has changed, and it can do so even if its body is wedged.

An impact ends with a substep, wherever in one it began. A rebound that left then would make the motion a
sawtooth in the time of impact, with no derivative by it. So it waits for part of a substep, which makes every
rebound equally late, and takes its full speed in the next.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TWO, ZERO, angular, f64, joined, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.rotation import turn_by
from mime_warp.kernels.base.thresholds import LEAST_GAP, REBOUND_SHORTFALL, REBOUND_STIFFNESS, UNSPENT_IMPACT
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.contact.round_sides import reached
from mime_warp.kernels.types.clock import Clock, may_commit
from mime_warp.kernels.types.contacts import (
    LASTING,
    Contact,
    ContactCache,
    ContactParameters,
    ContactWorkspace,
    Impact,
)
from mime_warp.kernels.types.particles import FIXED, Body, Particles
from mime_warp.kernels.types.surfaces import Surfaces

wp.set_module_options(OPTIONS)


@wp.func
def with_rebound(
    parameters: ContactParameters, impact: Impact, opening: f64, inertia_dt: f64
) -> ContactParameters:
    """`opening` is the contact's speed at the trial velocities, in m/s."""
    result = parameters
    due = impact.rebound / inertia_dt
    result.rebound_stiffness = REBOUND_STIFFNESS * impact.impulse / (impact.change * inertia_dt)
    result.rebound_force = due + result.rebound_stiffness * (impact.rebound_speed - opening)
    result.rebound_limit = due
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


@wp.struct
class Speeds:
    """At which a contact opens, in m/s."""

    before: f64  # in the last substep
    free: f64  # in this one, with no contact
    after: f64  # as solved
    ahead: f64  # that, as the next substep will find it once the bodies have turned
    gain: f64  # what free fall takes from it in a substep


@wp.func
def speeds_of(workspace: ContactWorkspace, particles: Particles, contact: Contact, index: int) -> Speeds:
    speeds = Speeds()
    substep = particles.substeps[contact.stencil.bodies[0]]
    for slot in range(workspace.slots):
        particle = workspace.jacobians[index].particles[slot]
        if particle >= 0:
            approach = particles.approaches[particle]
            if approach.supported == 1 and contact.impact.speed == ZERO:
                approach.free = approach.initial  # what lay on something would have stayed there
            time = substep.dt * (ONE - HALF * contact.arm_lag)
            row = normal_row(workspace, particles, index, slot, contact.normal, time)
            speeds.before = speeds.before + wp.dot(row, approach.initial)
            speeds.free = speeds.free + wp.dot(row, approach.free)
            speeds.after = speeds.after + wp.dot(row, particles.safe[particle])
            row = normal_row(workspace, particles, index, slot, contact.normal, substep.dt * (ONE + HALF))
            speeds.ahead = speeds.ahead + wp.dot(row, particles.safe[particle])
    speeds.gain = (speeds.before - speeds.free) * substep.dt / substep.inertia_dt
    return speeds


@wp.func
def rebound_speed(impact: Impact, restitution: f64, start: f64, gain: f64) -> f64:
    """In m/s: the mean over a substep that begins at the opening speed `start`.

    Velocities are those of a substep's middle, where the pair was, and will be, a little apart.
    """
    left = wp.max(-start, ZERO)
    opening = wp.max(start, ZERO)
    square = (
        TWO * impact.work * impact.change / impact.impulse + left * (left + gain) + HALF * HALF * gain * gain
    )
    return wp.sqrt(restitution * restitution * wp.max(square, ZERO) + opening * opening) - HALF * gain


@wp.func
def aimed_at(impact: Impact, speed: f64, speeds: Speeds) -> Impact:
    """With the rebound that gives that `speed` in the next substep."""
    result = impact
    result.speed = LASTING
    result.rebound_speed = speed
    result.rebound = impact.impulse / impact.change * wp.max(speed - speeds.ahead + speeds.gain, ZERO)
    return result


@wp.func
def after_impact(contact: Contact, impulse: f64, speeds: Speeds, tolerance: f64, dt: f64) -> Impact:
    impact = contact.impact
    impact.speed = wp.max(impact.speed, -speeds.free)
    if impact.change < ZERO:  # others have driven the pair together, which says nothing of its mass
        impact.impulse = ZERO
        impact.change = ZERO
    impact.impulse = impact.impulse + impulse
    impact.change = impact.change + speeds.after - speeds.free
    impact.work = impact.work - HALF * impulse * (speeds.before + speeds.after)
    if contact.restitution * impact.speed > tolerance:
        impact.age = impact.age + dt * (ONE + wp.min(speeds.after, ZERO) / impact.speed)
        if speeds.after < -UNSPENT_IMPACT * impact.speed or impact.change <= ZERO:
            return impact
        speed = rebound_speed(impact, contact.restitution, speeds.ahead, speeds.gain)
        opening = wp.max(speeds.ahead, ZERO)
        if speed > opening:
            early = (
                TWO - UNSPENT_IMPACT - impact.age / dt
            )  # in substeps, before the oldest that a hard impact gets
            impact.wait = early - wp.floor(early)
            leaving = speed + HALF * impact.wait * speeds.gain
            return aimed_at(impact, wp.lerp(leaving, opening, impact.wait), speeds)
    ended = Impact()
    ended.speed = LASTING
    return ended


@wp.func
def after_rebound(contact: Contact, impulse: f64, speeds: Speeds) -> Impact:
    """If the rebound has waited, or met another mass than the impact, a further one gives what is owed."""
    impact = contact.impact
    has_waited = impact.wait > ZERO
    if not has_waited or impulse > (ONE - UNSPENT_IMPACT) * impact.impulse:  # or it would not show a mass
        impact.impulse = impulse
        impact.change = speeds.after - speeds.free
    if impact.work <= ZERO or impact.change <= ZERO:
        return Impact()
    mass = impact.impulse / impact.change
    wanted = rebound_speed(impact, contact.restitution, speeds.before, speeds.gain)
    owed = wanted * wanted - speeds.after * speeds.after  # m^2/s^2
    if impact.wait < ZERO:
        reached = speeds.after - impact.wait * speeds.gain
        owed = TWO * impact.work / mass + speeds.before * speeds.before - reached * reached
    speed = wp.sqrt(speeds.ahead * speeds.ahead + wp.max(owed, ZERO))
    if has_waited and owed > ZERO:
        impact.work = HALF * mass * owed
        impact.wait = impact.wait - ONE
        return aimed_at(impact, speed + impact.wait * speeds.gain, speeds)
    if (
        speeds.after > ZERO
        and owed > (REBOUND_SHORTFALL * REBOUND_SHORTFALL - ONE) * speeds.after * speeds.after
    ):
        impact.work = ZERO
        return aimed_at(impact, speed - speeds.gain, speeds)
    return Impact()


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
        is_elastic = cache.items[index].restitution + cache.items[index].impact.rebound > ZERO
        if cache.keys[index].body < 0 or not is_elastic:
            continue
        contact = cache.items[index]
        pair = contact.stencil.bodies
        if not may_commit(clock, bodies[pair[0]].world):
            continue
        impulse = contact.normal_multiplier * particles.substeps[pair[0]].inertia_dt
        if impulse == ZERO and contact.impact.wait <= ZERO:
            cache.items[index].impact = Impact()
        elif contact.impact.rebound > ZERO:
            speeds = speeds_of(workspace, particles, contact, index)
            cache.items[index].impact = after_rebound(contact, impulse, speeds)
        elif contact.impact.speed != LASTING:
            speeds = speeds_of(workspace, particles, contact, index)
            tolerance = wp.min(bodies[pair[0]].tolerance, bodies[pair[1]].tolerance)
            dt = particles.substeps[pair[0]].dt
            cache.items[index].impact = after_impact(contact, impulse, speeds, tolerance, dt)
            if cache.items[index].impact.rebound > ZERO:  # the barrier would else add a push of its own
                cache.items[index].gap = wp.clamp(contact.distance, LEAST_GAP * contact.full_gap, contact.gap)
        if cache.items[index].impact.rebound > ZERO:  # it is reckoned for a substep as long as this one
            clock.verdicts[bodies[pair[0]].world].stays = 1


@wp.kernel
def find_margins(
    launch: LaunchRange,
    particles: Particles,
    workspace: ContactWorkspace,
    cache: ContactCache,
    surfaces: Surfaces,
) -> None:
    """Bodies that are rebounding must stay in one island, though they may have parted."""
    for index in grid_stride(launch, wp.tid()):
        first = surfaces.bodies[index].first_particle
        count = wp.where(surfaces.bodies[index].motion == FIXED, 0, surfaces.bodies[index].particle_count)
        speed = f64(ZERO)
        for place in range(workspace.starts[first], workspace.starts[first + count]):
            impact = cache.items[workspace.members[place] // workspace.slots].impact
            speed = wp.max(speed, wp.where(impact.rebound > ZERO, impact.rebound_speed, ZERO))
        surfaces.margins[index] = speed * particles.substeps[index].dt
