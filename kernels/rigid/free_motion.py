"""Rigid bodies: the velocity that each would have with no contact, and the move at the end of a step."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    ZERO,
    angular,
    f64,
    joined,
    linear,
    mat33,
    mat66,
    orientation_of,
    pose7,
    pose_of,
    position_of,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.rotation import turn_by
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.rigid.resistance import (
    Resisted,
    free_twist,
    gives_power,
    resisted_by,
    spin_by_force,
    unresisted,
)
from mime_warp.kernels.rigid.spin import free_spin
from mime_warp.kernels.types.clock import Clock, Substep, is_sound, may_commit
from mime_warp.kernels.types.confinements import (
    UNCONFINED,
    Confinement,
    clearance,
    inward,
    rebound,
    return_force,
    seen_from,
)

wp.set_module_options(OPTIONS)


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
    resistance: wp.array[mat66]  # empty if none is delivered to any row
    confinements: wp.array[Confinement]  # likewise
    margin: wp.array[f64]  # m
    solved: wp.array[vec6]  # the twist of this step: the predicted one, until the coupled solve replaces it


@wp.func
def confined(
    confinement: Confinement, body: Resisted, inertia: mat33, predicted: vec6, substep: Substep
) -> vec6:
    """The twist of a body that only its confinement holds back."""
    dt = substep.dt
    turning = spin_by_force(body, inertia, substep.inertia_dt)
    sliding = body.mobility - body.thrust * turning
    force = return_force(confinement, dt * linear(predicted), dt * sliding)
    velocity = linear(predicted) + sliding * force
    velocity -= clearance(confinement, dt * velocity) / dt * inward(confinement, dt * velocity)
    return joined(velocity, angular(predicted) + turning * force)


@wp.func
def inertia_of(rigid: RigidBodies, row: int) -> mat33:
    """In the world's axes."""
    axes = wp.quat_to_matrix(orientation_of(rigid.pose[row]))
    return axes * rigid.inertia[row] * wp.transpose(axes)


@wp.kernel
def predict(launch: LaunchRange, clock: Clock, rigid: RigidBodies) -> None:
    for row in grid_stride(launch, wp.tid()):
        dt = clock.substeps[rigid.world[row]].inertia_dt
        twist = rigid.twist[row]
        mass = rigid.mass[row]
        load = rigid.applied[row] + rigid.background[row] + joined(mass * rigid.gravity, vec3())
        inertia = inertia_of(rigid, row)
        position = position_of(rigid.pose[row])
        sound = is_sound(joined(position, position))
        if rigid.resistance.shape[0] > 0:
            body = resisted_by(rigid.resistance[row], mass, dt)
            predicted = free_twist(body, mass, inertia, twist, load, dt)
            sound = sound and not gives_power(rigid.resistance[row], predicted)
        else:
            body = unresisted(mass, dt)
            spin = free_spin(inertia, mat33(), angular(twist), angular(load), dt)
            predicted = joined(linear(twist) + dt / mass * linear(load), spin)
        if rigid.confinements.shape[0] > 0:
            confinement = seen_from(rigid.confinements[row], position, rigid.margin[row])
            sound = sound and wp.isfinite(rigid.margin[row])
            if rigid.particle[row] < 0 and confinement.shape != UNCONFINED:
                pressed = (
                    clearance(confinement, clock.substeps[rigid.world[row]].dt * linear(predicted)) < ZERO
                )
                if pressed:
                    predicted = confined(
                        confinement, body, inertia, predicted, clock.substeps[rigid.world[row]]
                    )
                rigid.confinements[row].pressed = wp.where(pressed, 1, 0)
                rigid.confinements[row].normal = inward(
                    confinement, clock.substeps[rigid.world[row]].dt * linear(predicted)
                )
        rigid.solved[row] = predicted
        if not (sound and is_sound(predicted)):
            clock.failed[rigid.world[row]] = 1


@wp.kernel
def commit(launch: LaunchRange, clock: Clock, rigid: RigidBodies) -> None:
    for row in grid_stride(launch, wp.tid()):
        if not may_commit(clock, rigid.world[row]):
            continue
        if rigid.jointed.shape[0] > 0:
            if rigid.jointed[row] == 1:
                continue
        twist = rigid.solved[row]
        pose = rigid.pose[row]
        dt = clock.substeps[rigid.world[row]].dt
        position = position_of(pose) + dt * linear(twist)
        q = wp.normalize(turn_by(dt * angular(twist)) * orientation_of(pose))
        rigid.pose[row] = pose_of(position, q)
        if rigid.confinements.shape[0] > 0:
            if rigid.confinements[row].pressed == 1:
                velocity = rebound(rigid.confinements[row], linear(rigid.twist[row]), linear(twist))
                twist = joined(velocity, angular(twist))
        rigid.twist[row] = twist
