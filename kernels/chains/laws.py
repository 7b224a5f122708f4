"""Springs, friction, limits, loops and drives, each as a row: a linear force on a coordinate, within bounds."""

import warp as wp

from mime_warp.kernels.algebra import HUGE, ONE, ZERO, f64
from mime_warp.kernels.chains.coordinates import gauge_start, rate_of
from mime_warp.kernels.chains.model import (
    DRIVE,
    EFFORT,
    FRICTION,
    LOCK,
    LOWER,
    POSITION,
    PRESCRIBED,
    SPRING,
    TOO_FAST,
    UPPER,
    VELOCITY,
    Chains,
    Coordinate,
    Mechanism,
    Row,
    Servo,
    entry_of,
    row_in,
)

# Stiffnesses, as multiples of a coordinate's inertia over dt. The direct solve takes these in its stride.
RIGID = f64(1e9)
RIGID_LOOP = f64(1e8)
FIRMEST_DRIVE = f64(1e10)
OVER_DRIVE = f64(1e5)  # a limit is also this much stiffer than the drive that may push against it
BRAKING = f64(0.8)  # twice the share of its effort with which a drive plans to stop
STRAY = f64(1e-3)  # rad, or sizes: a coordinate that is no further past a limit is put back


@wp.func
def row_with(goal: f64, stiffness: f64, low: f64, high: f64) -> Row:
    row = Row()
    row.goal = goal
    row.stiffness = stiffness
    row.low = low
    row.high = high
    return row


@wp.func
def limit_rate(room: f64, stray: f64, dt: f64) -> f64:
    """The fastest that it may near a limit that is `room` away. From far outside it only goes no further."""
    return wp.where(room > -stray, room / dt, ZERO)


@wp.func(inline=True)
def order_of(chains: Chains, each: Coordinate, world: int):  # type: ignore[no-untyped-def]
    """The coordinate's servo and its target, in SI units."""
    servo = chains.servos[each.servo]
    target = chains.targets[world, each.servo]
    if chains.holds[world, each.servo] < HUGE and target == servo.idle:
        servo.mode = POSITION
        servo.stiffness = servo.holding[0]
        servo.damping = servo.holding[1]
        return servo, chains.holds[world, each.servo]
    return servo, servo.scale * target


@wp.func
def drive_row(servo: Servo, target: f64, value: f64, inertia: f64, dt: f64) -> Row:
    """Its bounds are its force at the two greatest speeds, from where other rows take over."""
    stiffness = servo.damping + dt * servo.stiffness
    if stiffness == ZERO:
        effort = wp.where(servo.mode == EFFORT, wp.clamp(target, -servo.effort, servo.effort), ZERO)
        return row_with(ZERO, ZERO, effort, effort)
    goal = target
    if servo.mode == EFFORT:
        goal = target / stiffness
    elif servo.mode == POSITION:
        goal = servo.stiffness * (target - value) / stiffness
        if servo.brakes == 1 and inertia > ZERO:
            stoppable = wp.sqrt(BRAKING * servo.effort * wp.abs(target - value) / (inertia * dt))
            goal = wp.clamp(goal, -stoppable, stoppable)
    if inertia > ZERO and servo.mode != EFFORT:
        stiffness = wp.min(stiffness, FIRMEST_DRIVE * inertia)
    low = wp.clamp(stiffness * (goal - servo.max_speed), -servo.effort, servo.effort)
    high = wp.clamp(stiffness * (goal + servo.max_speed), -servo.effort, servo.effort)
    return row_with(goal, stiffness, low, high)


@wp.func(inline=True)
def set_rows(chains: Chains, own: Mechanism, world: int) -> bool:
    """For this step, with each row on the side where it is likely to end. False if a target is not finite."""
    dt = chains.dt
    is_sound = bool(True)
    for index in range(own.coordinates[0], own.coordinates[1]):
        each = chains.coordinates[index]
        value = f64(ZERO)
        inertia = each.heft / dt
        if each.gauge >= 0:
            value = gauge_start(chains, own, each, world)
            chains.values[world, index] = value
        else:
            value = each.multiplier * chains.ports.positions[row_in(each.source, world)] + each.offset
            inertia = chains.inertial[world, entry_of(own, each.freedom, each.freedom)]
        rate = rate_of(chains, own, each, world, chains.last)
        rigid = wp.where(each.gauge >= 0, RIGID_LOOP, RIGID) * wp.max(inertia, each.heft / dt)
        servo = Servo()
        servo.mode = VELOCITY
        servo.max_speed = HUGE
        target = each.speed
        drive = Row()
        if each.servo >= 0:
            servo, target = order_of(chains, each, world)
            is_sound = is_sound and wp.isfinite(target)
            drive = drive_row(servo, target, value, inertia, dt)
            if each.gauge < 0 and each.crush == ZERO:
                rigid += OVER_DRIVE * drive.stiffness
        stray = STRAY * own.size / wp.where(each.lever == ONE, ONE, own.size)
        slowest = -limit_rate(value - each.lower, stray, dt)
        fastest = limit_rate(each.upper - value, stray, dt)
        for place in range(each.rows[0], each.rows[1]):
            kind = chains.kinds[place]
            row = Row()
            if kind == LOWER:
                row = row_with(slowest, rigid, ZERO, HUGE)
                row.side = wp.where(rate > slowest, -1, 0)
            elif kind == UPPER:
                row = row_with(fastest, rigid, -HUGE, ZERO)
                row.side = wp.where(rate < fastest, 1, 0)
            elif kind == SPRING:
                # Newmark's average acceleration: stable at any stiffness, and it damps nothing.
                stiffness = each.damping + f64(0.25) * dt * each.stiffness
                goal = each.stiffness * (f64(0.25) * dt * rate - value) / stiffness
                row = row_with(goal, stiffness, -HUGE, HUGE)
            elif kind == FRICTION:
                row = row_with(ZERO, rigid, -each.friction, each.friction)
                if wp.abs(rate) * inertia > each.friction:
                    row.side = wp.where(rate > ZERO, -1, 1)
            elif kind == LOCK:
                row = row_with((each.lower - value) / dt, rigid, -HUGE, HUGE)
            elif kind == PRESCRIBED:
                goal = wp.where(servo.mode == POSITION, (target - value) / dt, target)
                goal = wp.clamp(wp.clamp(goal, -servo.max_speed, servo.max_speed), slowest, fastest)
                row = row_with(goal, rigid, -HUGE, HUGE)
            elif kind == DRIVE:
                row = drive
                if wp.abs(drive.goal) > servo.max_speed or drive.low == drive.high:
                    row.side = wp.where(drive.goal > ZERO, -1, 1)
            elif kind == TOO_FAST:
                row = row_with(servo.max_speed, rigid, -servo.effort - drive.low, ZERO)
                row.side = wp.where(wp.max(drive.goal, rate) > servo.max_speed and row.low < ZERO, 0, 1)
            else:
                row = row_with(-servo.max_speed, rigid, ZERO, servo.effort - drive.high)
                row.side = wp.where(wp.min(drive.goal, rate) < -servo.max_speed and row.high > ZERO, 0, -1)
            chains.rows[world, place] = row
    return is_sound
