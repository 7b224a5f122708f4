"""Islands that have come to rest, and whose loads do not change, are not solved for.

One wakes when its loads change, or in the collision pass in which a thing that is awake comes near.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, TWO, ZERO, angular, f64, linear, quat, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.thresholds import (
    ACCELERATING_STEPS,
    ARCHIVE_PERIOD,
    LEAST_SPEED_GAIN,
    REST_STEPS,
    STILL_SPEED,
    TOPPLING_TIME,
)
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, is_stepping, may_commit
from mime_warp.kernels.types.confinements import UNCONFINED
from mime_warp.kernels.types.contacts import Outcome
from mime_warp.kernels.types.islands import ARCHIVED, ARCHIVING, ASLEEP, AWAKE, WAKING, Islands
from mime_warp.kernels.types.particles import FIXED, IMMOVABLE, Body, Particles
from mime_warp.kernels.types.summaries import REST_SUMMARIES, RestSummary

wp.set_module_options(OPTIONS)


@wp.struct
class RestState:
    """What a particle was doing, when it last moved."""

    free_change: vec6  # what its loads alone would add to its velocity in a whole step
    velocity: vec6
    position: vec3
    orientation: quat
    rising: int  # steps in a row in which it has gained speed
    resting_steps: f64  # steps for which it has been slow, not gathered speed, and had the same loads


@wp.func
def speed_of(velocity: vec6, body: Body) -> f64:
    return wp.length(linear(velocity)) + wp.length(angular(velocity)) * body.bounding_radius


@wp.func
def is_driven(particles: Particles, particle: int, body: Body) -> bool:
    """Whether something may move it that its predicted velocity does not show."""
    if particles.confinements.shape[0] > 0:
        if particles.confinements[particle].shape != UNCONFINED:
            return True
    return body.carried == 1


@wp.kernel
def summarise_rest(
    launch: LaunchRange,
    clock: Clock,
    bodies: wp.array[Body],
    particles: Particles,
    outcome: Outcome,
    islands: Islands,
    before: wp.array[RestState],
    after: wp.array[RestState],
    summaries: wp.array[RestSummary],
) -> None:
    """While `trial` holds the last velocity. A body that friction holds only creeps, which is slow."""
    for place in grid_stride(launch, wp.tid()):
        particle = islands.particles[place]
        index = particles.body[particle]
        body = bodies[index]
        rest_state = before[particle]
        if particles.role[particle] == IMMOVABLE or not is_stepping(clock, body.world):
            after[particle] = rest_state
            summaries[place] = RestSummary()
            continue
        still = STILL_SPEED * body.tolerance
        speed = speed_of(particles.trial[particle], body)
        slow = wp.where(outcome.gripped[index] == 1, wp.min(HALF * body.stick_speed, body.tolerance), still)
        substep = particles.substeps[index]
        scale = clock.dt / substep.inertia_dt
        free_change = scale * (particles.predicted[particle] - particles.trial[particle])
        change = speed_of(free_change - rest_state.free_change, body)
        change -= TWO * scale * speed_of(particles.trial[particle] - rest_state.velocity, body)
        slept = speed == ZERO and speed_of(rest_state.velocity, body) == ZERO
        dt = particles.substeps[index].dt
        if slept:  # only a write could have moved it
            turn = wp.length(particles.orientation[particle] - rest_state.orientation)
            change += (
                wp.length(particles.position[particle] - rest_state.position) + turn * body.bounding_radius
            ) / dt
        rest_state.resting_steps = rest_state.resting_steps + substep.dt / clock.dt
        gain = speed - speed_of(rest_state.velocity, body)
        rest_state.rising = wp.where(gain > LEAST_SPEED_GAIN * still, rest_state.rising + 1, 0)
        if (
            speed > slow
            or rest_state.rising >= ACCELERATING_STEPS
            or change > still
            or is_driven(particles, particle, body)
        ):
            rest_state.resting_steps = ZERO
        if rest_state.resting_steps == ZERO or not slept:  # else a load could creep up on it unseen
            rest_state.free_change = free_change
            rest_state.velocity = particles.trial[particle]
            rest_state.position = particles.position[particle]
            rest_state.orientation = particles.orientation[particle]
        after[particle] = rest_state
        restless = rest_state.resting_steps < wp.max(REST_STEPS, TOPPLING_TIME * wp.sqrt(body.half_size) / dt)
        is_archived = islands.sleep[index] == ARCHIVED
        summaries[place] = RestSummary(
            int(restless), int(speed > still), outcome.grounded[index], int(is_archived)
        )


@wp.kernel
def fall_asleep(launch: LaunchRange, summaries: wp.array[RestSummary], islands: Islands) -> None:
    """An island that is not grounded sleeps only if it is quite still, or it would lose its momentum."""
    for index in grid_stride(launch, wp.tid()):
        if islands.states[index].active == 1:
            total = REST_SUMMARIES.total(summaries, islands.runs.spans[index])
            if total.restless == 0 and (total.creeps == 0 or total.grounded == 1):
                islands.states[index].active = 0
            else:
                islands.states[index].awaits_contacts = total.archived


@wp.kernel
def note_sleepers(launch: LaunchRange, bodies: wp.array[Body], islands: Islands) -> None:
    for index in grid_stride(launch, wp.tid()):
        is_active = islands.states[islands.label[index]].active == 1
        if islands.sleep[index] == ARCHIVED:
            islands.sleep[index] = wp.where(is_active, WAKING, ARCHIVED)
        else:
            islands.sleep[index] = wp.where(is_active or bodies[index].motion == FIXED, AWAKE, ASLEEP)


@wp.kernel
def note_wakers(launch: LaunchRange, islands: Islands, archive_changed: wp.array[int]) -> None:
    """After a search."""
    for index in grid_stride(launch, wp.tid()):
        if islands.sleep[index] == WAKING:
            islands.sleep[index] = ASLEEP
            raise_flag(archive_changed)
        if islands.sleep[index] == ASLEEP and islands.states[islands.label[index]].active == 1:
            islands.sleep[index] = AWAKE


@wp.kernel
def begin_archiving(
    launch: LaunchRange, clock: Clock, bodies: wp.array[Body], islands: Islands, any_archiving: wp.array[int]
) -> None:
    for index in grid_stride(launch, wp.tid()):
        if islands.sleep[index] == ASLEEP and may_commit(clock, bodies[index].world):
            if clock.steps[bodies[index].world] % wp.int64(ARCHIVE_PERIOD) == wp.int64(0):
                islands.sleep[index] = ARCHIVING
                raise_flag(any_archiving)


@wp.kernel
def end_archiving(launch: LaunchRange, islands: Islands, changed: wp.array[int]) -> None:
    for index in grid_stride(launch, wp.tid()):
        if islands.sleep[index] == ARCHIVING:
            islands.sleep[index] = ARCHIVED
            raise_flag(changed)


@wp.kernel
def wake(
    launch: LaunchRange,
    bodies: wp.array[Body],
    owners: wp.array[int],
    worlds: wp.array[int],
    rest_states: wp.array[RestState],
) -> None:
    """In the worlds that are marked."""
    for particle in grid_stride(launch, wp.tid()):
        if worlds[bodies[owners[particle]].world] == 1:
            rest_states[particle] = RestState()
