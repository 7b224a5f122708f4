"""Affine bodies before and after the coupled solve."""

import warp as wp

from mime_warp.kernels.affine.corners import (
    QUARTERS,
    arms_of,
    corners3,
    moment_of,
    rotation_correction,
    spin_for,
    spun,
)
from mime_warp.kernels.base.algebra import (
    FOUR,
    HALF,
    ONE,
    angular,
    f64,
    joined,
    linear,
    pose7,
    pose_of,
    vec3,
    vec4,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.rotation import nearest_turn
from mime_warp.kernels.base.thresholds import LARGEST_AFFINE_ROTATION
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, Substep, is_cold, is_sound, limit_substep, may_commit
from mime_warp.kernels.types.contacts import Outcome
from mime_warp.kernels.types.particles import Particles, kick_of

wp.set_module_options(OPTIONS)


@wp.struct
class AffineBodies:
    """A row for each copy in each world."""

    gravity: vec3  # m/s^2
    world: wp.array[int]
    body: wp.array[int]
    corner: wp.array[int]  # the particle of its cage's first corner
    first_particle: wp.array[int]
    gradients: wp.array[corners3]  # 1/m: of the corners' shape functions, at rest
    places: wp.array[corners3]  # m: the corners' positions
    velocities: wp.array[corners3]
    applied: wp.array[vec6]
    corrections: wp.array[vec6]  # see `HeldLoads`; empty if none is held
    kicks: wp.array[vec6]  # the twist that `velocities` hold beyond the last substep's mean
    pose: wp.array[pose7]
    twist: wp.array[vec6]
    wrench: wp.array[vec6]


@wp.struct
class AffineVertices:
    """A row for each surface vertex of the affine bodies."""

    owner: wp.array[int]  # its body's row
    particle: wp.array[int]
    weights: wp.array[vec4]
    position: wp.array[vec3]  # m


@wp.func
def last_means(affine: AffineBodies, row: int, substep: Substep) -> corners3:
    """The corners' velocities, with the momenta that the body had over the last substep."""
    kick = wp.where(is_cold(substep), vec6(), affine.kicks[row])
    return affine.velocities[row] - rigid_velocities(arms_of(affine.places[row]), kick)


@wp.func
def acceleration_by(load: vec6, gravity: vec3, arms: corners3, mass: f64) -> vec6:
    """Linear and angular, for corners of that `mass` each."""
    return joined(gravity + linear(load) / (FOUR * mass), spin_for(arms, angular(load) / mass))


@wp.func
def rigid_velocities(arms: corners3, twist: vec6) -> corners3:
    return wp.outer(vec4(ONE), linear(twist)) + spun(arms, angular(twist))


@wp.kernel
def predict(launch: LaunchRange, clock: Clock, affine: AffineBodies, particles: Particles) -> None:
    for row in grid_stride(launch, wp.tid()):
        substep = clock.substeps[affine.world[row]]
        arms = arms_of(affine.places[row])
        load = affine.applied[row]
        if affine.corrections.shape[0] > 0:
            load += affine.corrections[row]
        acceleration = acceleration_by(load, affine.gravity, arms, particles.mass[affine.corner[row]])
        coasting = last_means(affine, row, substep)
        gained = rigid_velocities(arms, substep.inertia_dt * acceleration)
        rotation = substep.dt * wp.length(spin_for(arms, moment_of(arms, coasting)))
        limit_substep(clock, affine.world[row], rotation / LARGEST_AFFINE_ROTATION)
        # Predict a true rotation. If the implicit elastic force had to supply the centripetal
        # acceleration, it would slow the spin.
        if rotation <= LARGEST_AFFINE_ROTATION:
            coasting += rotation_correction(arms, substep.dt * coasting) / substep.dt
        for k in range(4):
            particle = affine.corner[row] + k
            predicted = coasting[k] + gained[k]
            if not is_sound(joined(predicted, affine.places[row][k])):
                clock.failed[affine.world[row]] = 1
                continue
            particles.position[particle] = affine.places[row][k]
            particles.predicted[particle] = joined(predicted, vec3())
            particles.trial[particle] = joined(coasting[k], vec3())


@wp.kernel
def predict_vertices(
    launch: LaunchRange, affine: AffineBodies, vertices: AffineVertices, particles: Particles
) -> None:
    for row in grid_stride(launch, wp.tid()):
        owner = vertices.owner[row]
        particle = vertices.particle[row]
        predicted = vec6()
        trial = vec6()
        for k in range(4):
            trial += vertices.weights[row][k] * particles.trial[affine.corner[owner] + k]
            predicted += vertices.weights[row][k] * particles.predicted[affine.corner[owner] + k]
        particles.position[particle] = vertices.weights[row] * affine.places[owner]
        particles.predicted[particle] = predicted
        particles.trial[particle] = trial


@wp.kernel
def commit(
    launch: LaunchRange, clock: Clock, particles: Particles, outcome: Outcome, affine: AffineBodies
) -> None:
    for row in grid_stride(launch, wp.tid()):
        if not may_commit(clock, affine.world[row]):
            continue
        velocities = corners3()
        for k in range(4):
            velocities[k] = linear(particles.safe[affine.corner[row] + k])
        dt = clock.substeps[affine.world[row]].dt
        places = affine.places[row] + dt * velocities
        arms = arms_of(places)
        before = arms_of(affine.places[row])
        velocity = QUARTERS * velocities
        substep = clock.substeps[affine.world[row]]
        mass = particles.mass[affine.corner[row]]
        kick = HALF * dt * acceleration_by(affine.applied[row], affine.gravity, arms, mass)
        if outcome.supported[affine.body[row]] == 1:
            trend = particles.extrapolations[affine.body[row]]
            initial = last_means(affine, row, substep)
            turning = spin_for(arms, moment_of(before, velocities - initial))
            kick = joined(
                kick_of(trend, substep, velocity - QUARTERS * initial, affine.gravity),
                kick_of(trend, substep, turning, vec3()),
            )
        moment = moment_of(arms, velocities)
        center = QUARTERS * places
        axes = nearest_turn(wp.transpose(arms) * affine.gradients[row])
        # Store the velocities of the step's end: those with its strain rate, momentum and angular momentum.
        carried = before * nearest_turn(wp.transpose(before) * affine.gradients[row]) * wp.transpose(axes)
        straining = (arms - carried) / dt
        spin = spin_for(arms, moment - moment_of(arms, straining))
        rotation = wp.quat_from_matrix(axes)
        earlier = affine.pose[row]
        alignment = (
            rotation[3] * earlier[3]
            + rotation[0] * earlier[4]
            + rotation[1] * earlier[5]
            + rotation[2] * earlier[6]
        )
        if alignment < f64(0.0):  # of the two equal quaternions, publish the one nearer to the last
            rotation = -rotation
        affine.places[row] = places
        affine.velocities[row] = straining + rigid_velocities(arms, joined(velocity, spin) + kick)
        affine.kicks[row] = kick
        affine.pose[row] = pose_of(center, rotation)
        affine.twist[row] = joined(velocity, spin_for(arms, moment)) + kick
        first = affine.first_particle[row]
        arm = particles.position[first] + dt * linear(particles.safe[first]) - center
        wrench = outcome.wrench[affine.body[row]]
        affine.wrench[row] = joined(linear(wrench), angular(wrench) + wp.cross(arm, linear(wrench)))


@wp.kernel
def commit_vertices(launch: LaunchRange, affine: AffineBodies, vertices: AffineVertices) -> None:
    for row in grid_stride(launch, wp.tid()):
        vertices.position[row] = vertices.weights[row] * affine.places[vertices.owner[row]]
