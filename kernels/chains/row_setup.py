"""Springs, friction, limits, loops and drives, as rows: linear forces on a coordinate, within bounds."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, HUGE, ONE, TAU, TINY, TWO, ZERO, f64, vec2, vec3
from mime_warp.kernels.base.rotation import nearest_vector, rotation_vector, turn_by
from mime_warp.kernels.base.thresholds import (
    BRAKING_FACTOR,
    DRIVEN_LOOP_LIMIT_STIFFNESS,
    HARD_ROW_STIFFNESS,
    LARGEST_DRIVE_STIFFNESS,
    LARGEST_LOOP_DRIVE_STIFFNESS,
    LEAST_DERIVED_DRIVE_STIFFNESS,
    LIMIT_OVER_DRIVE,
    LOOP_STIFFNESS,
    SAME_HOLD,
)
from mime_warp.kernels.base.tracing import frozen, is_traced
from mime_warp.kernels.chains.coordinates import applied_correction, linearise_loop, rate_of
from mime_warp.kernels.chains.model import (
    AFFINE,
    DRIVE,
    EFFORT,
    FRICTION,
    LOCK,
    LOWER,
    POSITION,
    PRESCRIBED,
    SPRING,
    UPPER,
    Chains,
    Coordinate,
    Mechanism,
    Row,
    Servo,
    entry_of,
    row_in,
)
from mime_warp.kernels.types.clock import Substep, is_cold, own_fraction

NEWMARK_BETA = f64(0.25)


@wp.func
def row_with(goal: f64, stiffness: f64, low: f64, high: f64) -> Row:
    row = Row()
    row.goal = goal
    row.stiffness = stiffness
    row.low = low
    row.high = high
    return row


@wp.func
def distance_to_limit(distance: f64, limit_slack: f64) -> f64:
    """A coordinate further than `limit_slack` past its limit is not put back, but goes no further."""
    return wp.where(distance > -limit_slack, distance, ZERO)


@wp.func(inline=True)
def servo_and_target(chains: wp.ref[Chains], each: Coordinate, world: int):  # type: ignore[no-untyped-def]
    """The coordinate's servo and its target, in SI units."""
    servo = chains.servos[world, each.servo]
    target = chains.targets[world, each.servo]
    if servo.mode != POSITION and chains.holds[world, each.servo] < HUGE and target == ZERO:
        servo.mode = POSITION
        servo.stiffness = servo.holding_stiffness
        servo.damping = servo.holding_damping
        return servo, chains.holds[world, each.servo]
    target *= servo.scale
    if is_traced() and servo.mode == POSITION:  # `sim.write` moves such a target along with its joint
        hold = chains.holds[world, each.servo]
        if wp.abs(target - hold) <= SAME_HOLD * wp.abs(hold):
            target += hold - frozen(hold)
    return servo, target


@wp.func(inline=False)
def turn_target(chains: wp.ref[Chains], index: int, world: int, is_kinematic: bool) -> f64:
    """The position target of one component of a rotation vector.

    The three go the short way round together, if their limits allow. A kinematic joint gets the target whose
    distance, taken as an angular velocity, reaches the wanted rotation in one step.
    """
    component = chains.coordinates[world, index].component
    now = vec3()
    wanted = vec3()
    for k in range(3):
        each = chains.coordinates[world, index - component + k]
        now[k] = chains.ports.positions[row_in(each.source, world)]
        wanted[k] = now[k]
        if each.servo >= 0:
            servo, target = servo_and_target(chains, each, world)
            wanted[k] = wp.where(servo.mode == POSITION, target, now[k])
    if is_kinematic:
        return now[component] + rotation_vector(turn_by(wanted) * turn_by(-now))[component]
    nearest = nearest_vector(wanted, rotation_vector(turn_by(now)))
    is_allowed = bool(True)
    for k in range(3):
        each = chains.coordinates[world, index - component + k]
        if each.lower > -HUGE or each.upper < HUGE:
            kept = wp.clamp(nearest[k], wp.max(each.lower, -HALF * TAU), wp.min(each.upper, HALF * TAU))
            is_allowed = is_allowed and kept == nearest[k]
    return wp.where(is_allowed, nearest[component], wanted[component])


@wp.func(inline=True)
def servo_correction(chains: wp.ref[Chains], servo: int, world: int) -> f64:
    """A commanded effort is held over the step. Adding this gives its mean over `inertia_dt`."""
    efforts = chains.efforts[world, servo]
    substep = chains.substeps[world]
    return wp.where(is_cold(substep), ZERO, (ONE - own_fraction(substep)) * (efforts[0] - efforts[1]))


@wp.func(inline=True)
def effort_correction(chains: wp.ref[Chains], each: Coordinate, world: int) -> f64:
    """For all efforts on a coordinate that are held."""
    if each.servo < 0:
        return applied_correction(chains, each, world)
    return applied_correction(chains, each, world) + servo_correction(chains, each.servo, world)


@wp.func
def drive_row(servo: Servo, target: f64, value: f64, inertia: f64, stiffest: f64, substep: Substep) -> Row:
    """An implicit PD controller as a row.

    Its bounds are its forces at the two speed limits. Beyond those, the rows for too great a speed take over.
    """
    stiffness = servo.damping + substep.dt * servo.stiffness
    if stiffness == ZERO:
        effort = wp.where(servo.mode == EFFORT, wp.clamp(target, -servo.effort, servo.effort), ZERO)
        if is_traced() and servo.mode != EFFORT:  # the gains are zero, but not the derivatives by them
            effort = wp.where(servo.mode == POSITION, servo.stiffness * (target - value), stiffness * target)
        return row_with(ZERO, stiffness, effort, effort)
    goal = target
    if servo.mode == EFFORT:
        goal = target / stiffness
    elif servo.mode == POSITION:
        goal = servo.stiffness * (target - value) / stiffness
        # At its target the bounds meet, though any move from there leaves the goal between them.
        if servo.brakes == 1 and inertia > ZERO and not (is_traced() and target == value):
            stoppable = wp.sqrt(
                BRAKING_FACTOR * servo.effort * wp.abs(target - value) / (inertia * substep.inertia_dt)
            )
            goal = wp.clamp(goal, -stoppable, stoppable)
    if inertia > ZERO and servo.mode != EFFORT:
        stiffness = wp.clamp(
            stiffness, f64(servo.is_derived) * LEAST_DERIVED_DRIVE_STIFFNESS * inertia, stiffest * inertia
        )
    low = wp.clamp(stiffness * (goal - servo.max_speed), -servo.effort, servo.effort)
    high = wp.clamp(stiffness * (goal + servo.max_speed), -servo.effort, servo.effort)
    return row_with(goal, stiffness, low, high)


@wp.func
def spring_row(each: Coordinate, value: f64, rate: f64, dt: f64) -> Row:
    """By Newmark's average acceleration, which is stable at any stiffness, and damps nothing."""
    extension = value - wp.clamp(value, each.rest[0], each.rest[1])
    if is_traced() and each.rest[0] == each.rest[1]:  # at rest, the clamp's ties would weaken it
        extension = value - each.rest[0]
    spring = wp.where(extension == ZERO and each.rest[0] < each.rest[1], ZERO, each.stiffness)
    damping = f64(each.damping)
    if each.is_cable == 1:  # as in MuJoCo, its tension stays between none and three times its spring's
        most = wp.where(rate > ZERO, TWO, ONE) * spring * extension
        damping *= most / wp.max(wp.length(vec2(most, damping * rate)), TINY)
    stiffness = damping + NEWMARK_BETA * dt * spring
    goal = spring * (NEWMARK_BETA * dt * rate - extension) / wp.max(stiffness, TINY)
    return row_with(goal, stiffness, -HUGE, wp.where(each.is_cable == 1, ZERO, HUGE))


@wp.func(inline=False)
def affine_row(chains: wp.ref[Chains], index: int, world: int, value: f64, rate: f64) -> Row:
    """An `ActuatorSpec` as a row. It is implicit in what resists motion, and explicit in what feeds it."""
    servo = chains.servos[world, index]
    control = wp.clamp(chains.targets[world, index], servo.control_range[0], servo.control_range[1])
    stiffness = servo.stiffness - servo.gain_slopes[0] * control
    damping = servo.damping - servo.gain_slopes[1] * control
    force = servo.scale * control + servo.bias - stiffness * value - wp.min(damping, ZERO) * rate
    implicit = wp.max(damping, ZERO) + chains.substeps[world].dt * wp.max(stiffness, ZERO)
    low = servo.force_range[0]
    high = servo.force_range[1]
    is_held = servo.stiffness == ZERO and servo.damping == ZERO and wp.length_sq(servo.gain_slopes) == ZERO
    before = chains.efforts[world, index][0]
    chains.efforts[world, index] = vec2(before, wp.where(is_held, wp.clamp(force, low, high), ZERO))
    if implicit == ZERO:
        force = wp.clamp(force, low, high) + servo_correction(chains, index, world)
        row = row_with(ZERO, implicit, force, force)
        row.side = 1
        return row
    row = row_with(force / implicit, implicit, low, high)
    row.side = int(force - implicit * rate > high) - int(force - implicit * rate < low)
    return row


@wp.func(inline=True)
def set_drive_rows(
    chains: wp.ref[Chains],
    each: Coordinate,
    index: int,
    world: int,
    place: int,
    value: f64,
    rate: f64,
    inertia: f64,
    hard_stiffness: f64,
) -> f64:
    """Set a drive's rows, from `place` on.

    Returns the stiffness that the joint's limits need to resist it, which is not finite if the target is not.
    """
    servo, target = servo_and_target(chains, each, world)
    if each.component >= 0 and servo.mode == POSITION:
        target = turn_target(chains, index, world, False)
    stiffest = wp.where(each.outranks_drives == 1, LARGEST_LOOP_DRIVE_STIFFNESS, LARGEST_DRIVE_STIFFNESS)
    effort = wp.where(servo.mode == EFFORT and servo.damping == ZERO, target, ZERO)
    before = chains.efforts[world, each.servo][0]
    chains.efforts[world, each.servo] = vec2(before, wp.clamp(effort, -servo.effort, servo.effort))
    if servo.mode == EFFORT and servo.damping == ZERO:
        target = chains.efforts[world, each.servo][1] + servo_correction(chains, each.servo, world)
    drive = drive_row(servo, target, value, inertia, stiffest, chains.substeps[world])
    if wp.abs(drive.goal) > servo.max_speed or drive.low == drive.high:
        drive.side = wp.where(drive.goal > ZERO, -1, 1)
    chains.rows[world, place] = drive
    stiffness = hard_stiffness + wp.where(each.loop < 0, LIMIT_OVER_DRIVE * drive.stiffness, ZERO)
    if servo.max_speed < HUGE:
        row = row_with(servo.max_speed, stiffness, -servo.effort - drive.low, ZERO)
        row.side = wp.where(wp.max(drive.goal, rate) > servo.max_speed and row.low < ZERO, 0, 1)
        chains.rows[world, place + 1] = row
        row = row_with(-servo.max_speed, stiffness, ZERO, servo.effort - drive.high)
        row.side = wp.where(wp.min(drive.goal, rate) < -servo.max_speed and row.high > ZERO, 0, -1)
        chains.rows[world, place + 2] = row
    return wp.where(wp.isfinite(target), stiffness, target)


@wp.func(inline=True)
def prescribed_rate(chains: wp.ref[Chains], each: Coordinate, index: int, world: int, value: f64) -> f64:
    if each.servo < 0:
        return each.speed
    servo, target = servo_and_target(chains, each, world)
    if each.component >= 0 and servo.mode == POSITION:
        target = turn_target(chains, index, world, True)
    goal = wp.where(servo.mode == POSITION, (target - value) / chains.substeps[world].time_left, target)
    return wp.where(wp.isfinite(target), wp.clamp(goal, -servo.max_speed, servo.max_speed), target)


@wp.func(inline=True)
def set_rows(chains: wp.ref[Chains], own: Mechanism, world: int):  # type: ignore[no-untyped-def]
    """Set up this step's rows, each on the side where it is likely to end.

    Returns whether all targets are finite, and whether any row may exert a force. A limit that has not been
    reached exerts none.
    """
    dt = chains.substeps[world].dt
    rate_scale = ONE / dt
    is_sound = bool(True)
    any_acts = bool(False)
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        value = f64(ZERO)
        inertia = each.effective_mass * rate_scale
        hard_stiffness = (
            wp.where(each.outranks_drives == 1, DRIVEN_LOOP_LIMIT_STIFFNESS, LOOP_STIFFNESS) * inertia
        )
        if each.loop >= 0:
            value = linearise_loop(chains, own, each, world)
            chains.values[world, index] = value
            any_acts = True
        else:
            value = each.multiplier * chains.ports.positions[row_in(each.source, world)] + each.offset
            inertia = chains.inertial[world, entry_of(own, each.freedom, each.freedom)]
            ratio = wp.where(each.outranks_drives == 1, DRIVEN_LOOP_LIMIT_STIFFNESS, HARD_ROW_STIFFNESS)
            hard_stiffness = ratio * wp.max(inertia, each.effective_mass * rate_scale)
        rate = rate_of(chains, own, each, world, chains.last)
        slowest = -rate_scale * distance_to_limit(value - each.lower, each.limit_slack)
        fastest = rate_scale * distance_to_limit(each.upper - value, each.limit_slack)
        for place in range(each.rows.first, each.rows.end):
            kind = chains.kinds[world, place]
            if kind == LOWER or kind == UPPER:
                bound = wp.where(kind == LOWER, slowest, fastest)
                side = wp.where(kind == LOWER, -1, 1)
                limit = row_with(
                    bound, hard_stiffness, wp.min(f64(-side) * HUGE, ZERO), wp.max(f64(-side) * HUGE, ZERO)
                )
                limit.side = wp.where(f64(side) * (bound - rate) > ZERO, side, 0)
                any_acts = any_acts or limit.side == 0
                chains.rows[world, place] = limit
                continue
            any_acts = True
            if kind == DRIVE and chains.servos[world, each.servo].mode == AFFINE:
                chains.rows[world, place] = affine_row(chains, each.servo, world, value, rate)
                is_sound = is_sound and wp.isfinite(chains.targets[world, each.servo])
            elif kind == DRIVE:
                hard_stiffness = set_drive_rows(
                    chains, each, index, world, place, value, rate, inertia, hard_stiffness
                )
                is_sound = is_sound and wp.isfinite(hard_stiffness)
            elif kind == SPRING:
                chains.rows[world, place] = spring_row(each, value, rate, dt)
            elif kind == FRICTION:
                friction = row_with(ZERO, hard_stiffness, -each.friction, each.friction)
                if wp.abs(rate) * inertia > each.friction:
                    friction.side = wp.where(rate > ZERO, -1, 1)
                chains.rows[world, place] = friction
            elif kind == LOCK:
                chains.rows[world, place] = row_with(
                    (each.lower - value) * rate_scale, hard_stiffness, -HUGE, HUGE
                )
            elif kind == PRESCRIBED:
                goal = prescribed_rate(chains, each, index, world, value)
                is_sound = is_sound and wp.isfinite(goal)
                chains.rows[world, place] = row_with(
                    wp.clamp(goal, slowest, fastest),
                    hard_stiffness,
                    -each.constraint_force_limit,
                    each.constraint_force_limit,
                )
    return is_sound, any_acts
