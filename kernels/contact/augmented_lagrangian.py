"""A contact's force as the solver sees it: the barrier and friction, each behind an augmented Lagrangian.

Each acts in series with a quadratic penalty, which is shifted by a multiplier: the force of the last
iteration. The penalty bounds the stiffness, and gives a force at any distance, even a negative one. At
convergence it is unstretched, so the barrier and friction hold exactly.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, THREE, TINY, ZERO, f64, vec3
from mime_warp.kernels.base.barrier import FORCE_AT_STEEP, POWER, STEEP, barrier_response
from mime_warp.kernels.base.thresholds import BARRIER_TOLERANCE, MOST_BARRIER_ITERATIONS
from mime_warp.kernels.contact.friction import friction_point, friction_response
from mime_warp.kernels.types.contacts import ContactParameters


@wp.struct
class ContactResponse:
    normal_force: f64  # N
    normal_stiffness: f64  # N s/m
    friction_force: vec3  # N, along the slip
    heading: vec3  # of the slip
    tangent_stiffness: f64  # N s/m: of friction, along the heading
    secant_stiffness: f64  # and across it


@wp.func
def in_series(first: f64, second: f64) -> f64:
    return first * second / (first + second)


@wp.func
def penalised_response(s: f64, multiplier: f64, penalty: f64):  # type: ignore[no-untyped-def]
    """As `barrier_response`, for the barrier in series with a `penalty` that is slack at `multiplier`.

    Here s may be anything, even negative: the penalty takes up what the barrier does not.
    """
    most = multiplier + penalty * (ONE - s)
    if most <= ZERO:
        return ZERO, ZERO
    # Newton's method finds the barrier's own s. From the left it cannot overshoot on this convex curve.
    leftmost = wp.max(ONE - wp.sqrt(most / THREE), STEEP)
    if most > FORCE_AT_STEEP:
        leftmost = STEEP / wp.sqrt(wp.sqrt(most / FORCE_AT_STEEP))  # a fourth root is quick, and further left
    leftmost = wp.max(leftmost, s - multiplier / penalty)
    point = wp.where(s < ONE, wp.max(s, leftmost), leftmost)
    force = f64(ZERO)
    stiffness = f64(ZERO)
    for _ in range(MOST_BARRIER_ITERATIONS):
        response, slope = barrier_response(point)
        fraction = slope / (slope + penalty)
        force = response + fraction * (multiplier + penalty * (point - s) - response)
        stiffness = fraction * penalty
        change = s + (force - multiplier) / penalty - point
        if wp.abs(change) <= BARRIER_TOLERANCE * wp.min(point, ONE - point):
            break
        point = wp.max(point + change, leftmost)
        if point < STEEP and most > FORCE_AT_STEEP:
            point = wp.max(point, STEEP * wp.pow(FORCE_AT_STEEP / most, ONE / POWER))
    return force, stiffness


@wp.func
def respond(parameters: ContactParameters, change: vec3) -> ContactResponse:
    """At the trial velocities plus a `change` in the sides' relative velocity, in m/s."""
    response = ContactResponse()
    approach = wp.dot(change, parameters.normal)
    separation = parameters.separation + parameters.rate * approach
    force, stiffness = penalised_response(separation, parameters.multiplier, parameters.penalty)
    response.normal_force = parameters.force_scale * force
    response.normal_stiffness = parameters.force_scale * parameters.rate * stiffness
    rebound = parameters.rebound_force - parameters.rebound_stiffness * approach
    if rebound > ZERO:
        response.normal_force = response.normal_force + wp.min(rebound, parameters.rebound_limit)
        if rebound < parameters.rebound_limit:
            response.normal_stiffness = response.normal_stiffness + parameters.rebound_stiffness
    limit = parameters.friction_limit
    if limit > ZERO:
        penalty = parameters.friction_penalty
        trial = parameters.trial_friction + penalty * (change - approach * parameters.normal)
        size = wp.length(trial)
        speed = friction_point(size, penalty, limit, parameters.stick_speed)
        secant, tangent = friction_response(speed, limit, parameters.stick_speed)
        response.heading = trial * (ONE / wp.max(size, TINY))
        response.friction_force = secant * speed * response.heading
        response.tangent_stiffness = in_series(tangent, penalty)
        response.secant_stiffness = in_series(secant, penalty)
    return response
