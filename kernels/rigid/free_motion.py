"""Rigid bodies: the velocity that each would have with no contact, and the move at the end of a substep.

A body carries its angular momentum from one substep to the next, and its angular velocity follows from that.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    TINY,
    ZERO,
    angular,
    f64,
    identity,
    joined,
    linear,
    mat33,
    mat66,
    orientation_of,
    pose7,
    pose_of,
    position_of,
    quat,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.rotation import turn_by
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.rigid.resistance import Mobility, gives_power, resisted, response, unresisted
from mime_warp.kernels.rigid.spin import mean_spin
from mime_warp.kernels.types.clock import Clock, decay_rates, implicit_fraction, is_cold, is_sound, may_commit
from mime_warp.kernels.types.confinements import (
    UNCONFINED,
    Confinement,
    clearance,
    inward,
    rebound_speed,
    return_force,
    seen_from,
    sliding_correction,
)

wp.set_module_options(OPTIONS)


@wp.struct
class Stride:
    """One body's substep: the predicted one, until the coupled solve corrects it."""

    twist: vec6  # the mean
    momentum: vec3  # N m s: the angular one, meanwhile
    kick: vec6  # [m/s; N m s]: what the velocity and that momentum have gained on top by the end


@wp.struct
class Coasting:
    """What the coupled solve needs of a body beside its `Stride`."""

    twist: vec6  # the mean one under no load
    inertia: mat33  # kg m^2, halfway through
    implicit_fraction: f64  # of its resistance


@wp.struct
class RigidBodies:
    """A row for each copy in each world."""

    gravity: vec3  # m/s^2
    world: wp.array[int]
    particle: wp.array[int]  # in the coupled solve, or -1 if nothing can touch it
    jointed: wp.array[int]  # 1 if a mechanism moves it; empty if none does
    mass: wp.array[f64]  # kg
    inertia: wp.array[mat33]  # kg m^2 about the centre of mass, in the body's axes
    pose: wp.array[pose7]
    twist: wp.array[vec6]
    applied: wp.array[vec6]  # [N; N m]
    background: wp.array[vec6]
    applied_corrections: wp.array[vec6]  # see `HeldLoads`; each is empty if none is held
    background_corrections: wp.array[vec6]
    resistance: wp.array[mat66]  # empty if none is delivered to any row
    added_mass: wp.array[mat66]  # empty unless some drag has a fluid of known density
    confinements: wp.array[Confinement]  # empty if none is delivered to any row
    margin: wp.array[f64]  # m
    kicks: wp.array[vec6]  # of the last substep, which `twist` holds and the next takes back
    strides: wp.array[Stride]
    coasting: wp.array[Coasting]  # empty if there is no coupled solve


@wp.func
def turned(inertia: mat33, turn: quat) -> mat33:
    axes = wp.quat_to_matrix(turn)
    return axes * inertia * wp.transpose(axes)


@wp.func
def is_isotropic(inertia: mat33) -> bool:
    """As for a ball or a cube, whose inertia need not be turned, inverted or integrated."""
    return inertia == inertia[0, 0] * identity()


@wp.func
def is_jointed(rigid: RigidBodies, row: int) -> bool:
    if rigid.jointed.shape[0] > 0:
        return rigid.jointed[row] == 1
    return False


@wp.func
def held_correction(rigid: RigidBodies, row: int) -> vec6:
    correction = vec6()
    if rigid.applied_corrections.shape[0] > 0:
        correction += rigid.applied_corrections[row]
    if rigid.background_corrections.shape[0] > 0:
        correction += rigid.background_corrections[row]
    return correction


@wp.func
def confined(confinement: Confinement, body: Mobility, predicted: vec6, dt: f64) -> vec6:
    """The twist of a body that only its confinement holds back."""
    compliance = body.sliding + body.thrust * body.turning * body.transfer
    force = return_force(confinement, dt * linear(predicted), dt * compliance)
    twist = predicted + response(body, joined(force, vec3()))
    move = dt * linear(twist)
    return twist - joined(clearance(confinement, move) / dt * inward(confinement, move), vec3())


@wp.kernel
def predict(launch: LaunchRange, clock: Clock, rigid: RigidBodies) -> None:
    for row in grid_stride(launch, wp.tid()):
        substep = clock.substeps[rigid.world[row]]
        dt = substep.inertia_dt
        mass = rigid.mass[row]
        position = position_of(rigid.pose[row])
        inertia = rigid.inertia[row]
        inverse = ONE / inertia[0, 0] * identity()
        wobbles = not is_isotropic(inertia)
        if wobbles:
            inertia = turned(inertia, orientation_of(rigid.pose[row]))
            inverse = wp.inverse(inertia)
        last_kick = wp.where(is_cold(substep), vec6(), rigid.kicks[row])
        spin = angular(rigid.twist[row]) - inverse * angular(last_kick)
        momentum = inertia * spin
        # The rotation is linearised in the momentum, about where the last torque would take that.
        expected = angular(last_kick) * (dt / wp.max(dt - HALF * substep.dt, TINY))
        mean = spin + inverse * expected
        if wobbles:
            mean = mean_spin(inertia, mean, substep.dt)
            inertia = turned(inertia, turn_by(HALF * substep.dt * mean))
            inverse = wp.inverse(inertia)
        coasting = joined(linear(rigid.twist[row]) - linear(last_kick), mean - inverse * expected)
        load = rigid.applied[row] + rigid.background[row] + joined(mass * rigid.gravity, vec3())
        sound = is_sound(joined(position, position))
        stride = Stride()
        fraction = f64(ONE)
        decay = f64(ZERO)
        if rigid.resistance.shape[0] > 0:
            resistance = rigid.resistance[row]
            added = mat66()
            if rigid.added_mass.shape[0] > 0:
                added = rigid.added_mass[row] / dt
            rates = decay_rates(resistance, added, mass, inverse, dt)
            decay = rates[0] + rates[1]
            fraction = implicit_fraction(substep, decay)
            body = resisted(fraction * resistance + added, mass, inertia, dt)
            net = load + held_correction(rigid, row) / (ONE + decay) - resistance * coasting
            stride.twist = coasting + response(body, net)
            sound = sound and not gives_power(resistance, stride.twist)
            load -= resistance * stride.twist + added * (stride.twist - coasting)
            load = joined(linear(load) / (ONE + rates[0]), angular(load) / (ONE + rates[1]))
        else:
            body = unresisted(mass, inverse, dt)
            stride.twist = coasting + response(body, load + held_correction(rigid, row))
        if rigid.confinements.shape[0] > 0:
            confinement = seen_from(rigid.confinements[row], position, rigid.margin[row])
            sound = sound and wp.isfinite(rigid.margin[row])
            correction = sliding_correction(confinement, substep.dt * linear(stride.twist))
            stride.twist = stride.twist + joined(correction / (substep.dt * (ONE + decay * decay)), vec3())
            if rigid.particle[row] < 0 and confinement.shape != UNCONFINED:
                pressed = clearance(confinement, substep.dt * linear(stride.twist)) < ZERO
                if pressed:
                    stride.twist = confined(confinement, body, stride.twist, substep.dt)
                rigid.confinements[row].pressed = wp.where(pressed, 1, 0)
                rigid.confinements[row].normal = inward(confinement, substep.dt * linear(stride.twist))
        stride.momentum = momentum + inertia * angular(stride.twist - coasting)
        stride.kick = HALF * substep.dt * joined(linear(load) / mass, angular(load))
        rigid.strides[row] = stride
        if rigid.coasting.shape[0] > 0:
            rigid.coasting[row] = Coasting(coasting, inertia, fraction)
        if not (sound and is_sound(stride.twist)):
            clock.failed[rigid.world[row]] = 1


@wp.func
def kick_on_confinement(rigid: RigidBodies, row: int, stride: Stride, dt: f64):  # type: ignore[no-untyped-def]
    """For a body that ends on its confinement: its velocity then, and the kick to take back from that."""
    confinement = seen_from(rigid.confinements[row], position_of(rigid.pose[row]), rigid.margin[row])
    kick = linear(stride.kick)
    velocity = linear(stride.twist) + kick
    speed = rebound_speed(confinement, linear(rigid.twist[row]), kick / (HALF * dt))
    velocity += (speed - wp.dot(velocity, confinement.normal)) * confinement.normal
    return velocity, wp.where(speed > ZERO, kick, velocity - linear(stride.twist))


@wp.kernel
def commit(launch: LaunchRange, clock: Clock, rigid: RigidBodies) -> None:
    for row in grid_stride(launch, wp.tid()):
        if not may_commit(clock, rigid.world[row]) or is_jointed(rigid, row):
            continue
        dt = clock.substeps[rigid.world[row]].dt
        stride = rigid.strides[row]
        kick = linear(stride.kick)
        velocity = linear(stride.twist) + kick
        if rigid.confinements.shape[0] > 0:
            if rigid.confinements[row].pressed == 1:
                velocity, kick = kick_on_confinement(rigid, row, stride, dt)
        pose = rigid.pose[row]
        turn = wp.normalize(turn_by(dt * angular(stride.twist)) * orientation_of(pose))
        momentum = stride.momentum + angular(stride.kick)
        spin = momentum / rigid.inertia[row][0, 0]
        if not is_isotropic(rigid.inertia[row]):
            spin = wp.quat_rotate(turn, wp.inverse(rigid.inertia[row]) * wp.quat_rotate_inv(turn, momentum))
        rigid.pose[row] = pose_of(position_of(pose) + dt * linear(stride.twist), turn)
        rigid.twist[row] = joined(velocity, spin)
        rigid.kicks[row] = joined(kick, angular(stride.kick))
