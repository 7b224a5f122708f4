"""How far a body's velocity may be carried on from the middle of a substep to its end, for the ports.

That takes the acceleration at the end, and the last one stands in for it. But an impact does not last, and
carrying it on would show a rebound. So an island's accelerations count only as far as the last three agree.
One fraction serves the whole island, which keeps its momentum. The next substep takes it back, so the motion
does not depend on it.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TINY, ZERO, angular, joined, linear, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, is_cold, may_commit
from mime_warp.kernels.types.contacts import Outcome
from mime_warp.kernels.types.islands import AWAKE, Islands
from mime_warp.kernels.types.particles import DEFORMABLE, IMMOVABLE, Body, Extrapolation, Particles
from mime_warp.kernels.types.summaries import TRENDS, Trend

wp.set_module_options(OPTIONS)


@wp.struct
class Motion:
    """Of a particle, in the last substep. Rotations are scaled to the speed of the body's surface."""

    velocity: vec6
    acceleration: vec6


@wp.kernel
def summarise_trends(
    launch: LaunchRange,
    clock: Clock,
    bodies: wp.array[Body],
    particles: Particles,
    outcome: Outcome,
    grounded: wp.array[int],
    islands: Islands,
    motions: wp.array[Motion],
    trends: wp.array[Trend],
) -> None:
    for place in grid_stride(launch, wp.tid()):
        particle = islands.particles[place]
        body = particles.body[particle]
        trend = Trend()
        trend.last_agreement = ONE
        trend.grounded = grounded[particle]
        if particles.role[particle] != IMMOVABLE and may_commit(clock, bodies[body].world):
            substep = particles.substeps[body]
            safe = particles.safe[particle]
            velocity = joined(linear(safe), HALF * bodies[body].bounding_radius * angular(safe))
            last = motions[particle]
            if is_cold(substep):
                last = Motion(velocity, vec6())
            acceleration = (velocity - last.velocity) / substep.inertia_dt
            motions[particle] = Motion(velocity, acceleration)
            # A rigid body that touches nothing knows its own acceleration.
            if outcome.supported[body] + bodies[body].carried > 0 or bodies[body].motion == DEFORMABLE:
                weighted = particles.mass[particle] * acceleration
                trend.square = wp.dot(weighted, acceleration)
                trend.product = wp.dot(weighted, last.acceleration)
                trend.last_square = particles.mass[particle] * wp.length_sq(last.acceleration)
                trend.power = wp.dot(weighted, velocity)
                trend.gripped = outcome.gripped[body]
                trend.last_agreement = wp.where(
                    outcome.rebounded[body] == 1, ZERO, particles.extrapolations[body].agreement
                )
        trends[place] = trend


@wp.kernel
def judge_trends(
    launch: LaunchRange,
    particles: Particles,
    trends: wp.array[Trend],
    islands: Islands,
    by_island: wp.array[Extrapolation],
) -> None:
    for index in grid_stride(launch, wp.tid()):
        if islands.label[index] != index:
            continue
        result = Extrapolation()
        if islands.sleep[index] == AWAKE:
            total = TRENDS.total(trends, islands.runs.spans[index])
            substep = particles.substeps[index]
            result.agreement = wp.max(total.product, ZERO) / wp.max(
                wp.max(total.square, total.last_square), TINY
            )
            result.fraction = wp.min(result.agreement, total.last_agreement)
            result.falls_freely = 1 - total.grounded
            was_slowing = total.power < substep.inertia_dt * total.square
            if total.grounded * total.gripped == 1 and was_slowing:
                # Friction stops a body, and does not send it back.
                to_rest = -total.power / wp.max(HALF * substep.dt * total.square, TINY)
                result.fraction = wp.clamp(to_rest, ZERO, result.fraction)
        by_island[index] = result


@wp.kernel
def spread_trends(
    launch: LaunchRange,
    clock: Clock,
    bodies: wp.array[Body],
    islands: Islands,
    by_island: wp.array[Extrapolation],
    particles: Particles,
) -> None:
    for index in grid_stride(launch, wp.tid()):
        if may_commit(clock, bodies[index].world):
            particles.extrapolations[index] = by_island[islands.label[index]]
