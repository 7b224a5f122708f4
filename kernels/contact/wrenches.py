"""The sum of the contact forces on each body, once a step is solved."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, ZERO, angular, joined, linear, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.reductions import Runs
from mime_warp.kernels.base.rotation import turn_by
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.contact.round_sides import reached
from mime_warp.kernels.types.clock import Clock, may_commit
from mime_warp.kernels.types.contacts import ContactCache, ContactWorkspace, Outcome
from mime_warp.kernels.types.islands import ARCHIVED
from mime_warp.kernels.types.particles import FIXED, IMMOVABLE, Body, Particles
from mime_warp.kernels.types.summaries import CONTACT_SUMMARIES, ContactSummary

wp.set_module_options(OPTIONS)


@wp.kernel
def span_members(
    launch: LaunchRange, bodies: wp.array[Body], workspace: ContactWorkspace, runs: Runs
) -> None:
    for index in grid_stride(launch, wp.tid()):
        first = bodies[index].first_particle
        end = first + bodies[index].particle_count
        runs.spans[index] = Span(workspace.starts[first], workspace.starts[end])


@wp.kernel
def summarise_members(
    launch: LaunchRange,
    bodies: wp.array[Body],
    particles: Particles,
    cache: ContactCache,
    workspace: ContactWorkspace,
    runs: Runs,
    summaries: wp.array[ContactSummary],
) -> None:
    """For each particle of each contact."""
    for place in grid_stride(launch, wp.tid()):
        index = workspace.members[place] // workspace.slots
        slot = workspace.members[place] % workspace.slots
        jacobian = workspace.jacobians[index]
        own = jacobian.particles
        contact = cache.items[index]
        point = jacobian.point - jacobian.first_arm
        dt = particles.substeps[particles.body[own[0]]].dt
        turn = turn_by(dt * angular(particles.safe[own[0]]))
        point += wp.quat_rotate(turn, jacobian.first_arm)
        if workspace.round_sides.shape[0] > 0:
            side = workspace.round_sides[2 * index]
            point += reached(side, wp.quat_rotate(turn, side.axis), contact.normal, ONE).offset
        for k in range(4):
            if own[k] >= 0 and jacobian.weights[k] > ZERO:
                point += dt * jacobian.weights[k] * linear(particles.safe[own[k]])
        body = particles.body[own[slot]]
        first = bodies[body].first_particle
        origin = particles.position[first] + dt * linear(particles.safe[first])
        force = jacobian.weights[slot] * (
            contact.normal_multiplier * contact.normal - contact.friction_multiplier
        )
        if slot < 2:
            spin = dt * angular(particles.safe[own[slot]])
            arm = wp.quat_rotate(turn_by(spin), wp.where(slot == 0, jacobian.first_arm, -jacobian.second_arm))
            point -= HALF * contact.arm_lag * wp.cross(spin, arm)
        summary = ContactSummary()
        summary.wrench = joined(force, wp.cross(point - origin, force))
        summary.distance = contact.distance
        if contact.normal_multiplier > ZERO:
            summary.loaded = 1
            pair = contact.stencil.bodies
            summary.foreign = int(bodies[pair[0]].first_sibling != bodies[pair[1]].first_sibling)
            summary.rebounded = int(contact.impact.rebound > ZERO)
            summary.frictionless = int(contact.friction == ZERO)
            summary.grounded = int(particles.role[own[0]] == IMMOVABLE or particles.role[own[1]] == IMMOVABLE)
        runs.of[place] = body
        summaries[place] = summary
        if bodies[body].motion == FIXED:
            cache.reactions[index] = summary.wrench


@wp.kernel
def total_wrenches(
    launch: LaunchRange,
    clock: Clock,
    bodies: wp.array[Body],
    sleep: wp.array[int],
    archived: wp.array[vec6],
    runs: Runs,
    summaries: wp.array[ContactSummary],
    outcome: Outcome,
) -> None:
    """`archived` holds the wrench that sleeping bodies put on each fixed one."""
    for index in grid_stride(launch, wp.tid()):
        outcome.fresh[index] = wp.where(may_commit(clock, bodies[index].world), 1, 0)
        if outcome.fresh[index] == 0 or sleep[index] == ARCHIVED:
            continue
        total = ContactSummary()
        span = runs.spans[index]
        if span.end > span.first:
            total = CONTACT_SUMMARIES.total(summaries, span)
            outcome.closest[index] = wp.min(outcome.closest[index], total.distance)
        outcome.wrench[index] = total.wrench + archived[index]
        outcome.supported[index] = total.loaded
        outcome.gripped[index] = total.loaded - total.frictionless
        outcome.grounded[index] = total.grounded
        outcome.foreign[index] = total.foreign
        outcome.rebounded[index] = total.rebounded


@wp.kernel
def publish_wrenches(
    launch: LaunchRange, bodies: wp.array[wp.vec2i], outcome: Outcome, wrenches: wp.array[vec6]
) -> None:
    """`bodies` gives the first body behind each row of the port, or -1, and the end of that link's pieces."""
    for row in grid_stride(launch, wp.tid()):
        first = bodies[row][0]
        if first >= 0 and outcome.fresh[first] == 1:
            total = outcome.wrench[first]
            for piece in range(first + 1, bodies[row][1]):
                total += outcome.wrench[piece]
            wrenches[row] = total


@wp.kernel
def forget_outcome(
    launch: LaunchRange, bodies: wp.array[Body], worlds: wp.array[int], outcome: Outcome
) -> None:
    """In the worlds that are marked."""
    for index in grid_stride(launch, wp.tid()):
        if worlds[bodies[index].world] == 1:
            outcome.wrench[index] = vec6()
            outcome.supported[index] = 0
