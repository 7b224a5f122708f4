"""The vertices of deformable bodies, before and after the coupled solve.

The leapfrog would take the elastic force f at a substep's start, which is unstable. Backward Euler takes it
at the end, which damps. Here the force is 4/9 f(end) + 2/3 of the last one - 1/9 of the one before. On smooth
motion that is f(start) to second order, and it makes free vibration that of BDF2. Contact has no such
history, so impacts do not rebound as they would in BDF2.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    ONE,
    THREE,
    ZERO,
    angular,
    f64,
    identity,
    is_positive,
    joined,
    linear,
    mat33,
    symmetric_part,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.reductions import Runs
from mime_warp.kernels.base.thresholds import VERTEX_RESISTANCE_ROUNDING
from mime_warp.kernels.base.tracing import is_traced
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, Substep, implicit_fraction, is_cold, is_sound, may_commit
from mime_warp.kernels.types.contacts import ContactCache, ContactWorkspace, Outcome
from mime_warp.kernels.types.islands import AWAKE
from mime_warp.kernels.types.linear_system import ElasticHessian
from mime_warp.kernels.types.particles import DEPENDENT, IMMOVABLE, Body, Particles, kick_of
from mime_warp.kernels.types.summaries import MASS_MOMENTS, MassMoment

wp.set_module_options(OPTIONS)


END_WEIGHT = f64(4.0 / 9.0)
LAST_WEIGHT = f64(2.0 / 3.0)
EARLIER_WEIGHT = f64(-1.0 / 9.0)


@wp.struct
class VertexHistory:
    kick: vec3  # m/s: what its published velocity holds beyond the last substep's mean
    last_force: vec3  # N: the elastic one of that substep
    memory: vec3  # N: what the last two add to the next


@wp.struct
class Vertices:
    """A row for each vertex of each copy in each world."""

    gravity: vec3  # m/s^2
    world: wp.array[int]
    particle: wp.array[int]
    position: wp.array[vec3]  # m
    velocity: wp.array[vec3]  # m/s
    applied: wp.array[vec3]  # N
    corrections: wp.array[vec3]  # see `HeldLoads`; empty if none is held
    mass: wp.array[f64]  # kg
    copy: wp.array[int]  # the row of its body
    history: wp.array[VertexHistory]
    # m/s^2, by body: what its vertices' memories add up to, by the solver's errors. Zero if it is pinned.
    imbalances: wp.array[vec3]
    resistance: wp.array[mat33]  # N s/m; empty if none is delivered to any row
    added_mass: wp.array[mat33]  # kg; empty unless some drag has a fluid of known density
    is_owner: wp.array[int]  # 1 for the one vertex whose resistance sets its body's `damping`


@wp.struct
class Solved:
    """What the coupled solve has left."""

    workspace: ContactWorkspace
    cache: ContactCache
    hessian: ElasticHessian
    step: wp.array[vec6]  # the last Newton step, which was not taken
    sleep: wp.array[int]


@wp.func
def last_mean(vertices: Vertices, row: int, substep: Substep) -> vec3:
    """The vertex's mean velocity over the last substep."""
    return vertices.velocity[row] - wp.where(is_cold(substep), vec3(), vertices.history[row].kick)


@wp.kernel
def predict(
    launch: LaunchRange, clock: Clock, vertices: Vertices, bodies: wp.array[Body], particles: Particles
) -> None:
    for row in grid_stride(launch, wp.tid()):
        particle = vertices.particle[row]
        substep = clock.substeps[vertices.world[row]]
        mass = vertices.mass[row]
        initial = last_mean(vertices, row, substep)
        force = mass * vertices.gravity + vertices.applied[row]
        correction = vec3()
        if vertices.corrections.shape[0] > 0:
            correction = vertices.corrections[row]
        predicted = vec3(initial)
        sound = bool(True)
        resistance = mat33()
        if mass > ZERO and vertices.resistance.shape[0] > 0:
            resistance = substep.inertia_dt * vertices.resistance[row]
            added = mat33()
            if vertices.added_mass.shape[0] > 0:
                added = vertices.added_mass[row]
            decay = wp.abs(wp.trace(resistance)) / (mass + wp.trace(added) / THREE)
            rounding = identity() * VERTEX_RESISTANCE_ROUNDING
            sound = is_positive(symmetric_part(rounding + resistance / (mass * (ONE + decay))))
            impulse = substep.inertia_dt * (force + correction / (ONE + decay)) - resistance * initial
            resistance = implicit_fraction(substep, decay) * resistance + added
            predicted += wp.inverse(identity() + resistance / mass) * impulse / mass
        elif mass > ZERO:
            predicted += substep.inertia_dt / mass * (force + correction)
        if not (sound and is_sound(joined(predicted, vertices.position[row]))):
            clock.failed[vertices.world[row]] = 1
            continue
        if vertices.resistance.shape[0] > 0:
            mean = wp.trace(resistance) / THREE
            particles.mass[particle] = mass + mean
            particles.resistance[particle].sliding = symmetric_part(resistance) - mean * identity()
            particles.resistance[particle].grounded = wp.where(mean > ZERO, 1, 0)
            if vertices.is_owner[row] == 1:
                bodies[particles.body[particle]].damping = wp.trace(vertices.resistance[row]) / (
                    THREE * clock.dt
                )
        memory = vertices.history[row].memory - mass * vertices.imbalances[vertices.copy[row]]
        particles.memories[particle].weight = wp.where(is_cold(substep), ONE, END_WEIGHT)
        particles.memories[particle].force = wp.where(is_cold(substep), vec3(), memory)
        particles.position[particle] = vertices.position[row]
        particles.predicted[particle] = joined(predicted, vec3())
        particles.trial[particle] = joined(initial, vec3())


@wp.func
def elastic_force(particle: int, particles: Particles, solved: Solved) -> vec3:
    """In N, over the substep just solved.

    In a stiff body, the solver's tolerance makes a large error in the stress. So this is the force that
    balances the vertex's inertia and contacts. A vertex on a link also bears the link's force, and takes the
    stress less what the last Newton step would have removed.

    Derivatives are those of the stress. The contacts' are stiffer, and would swamp the transposed solve.
    """
    if is_traced():
        return particles.memories[particle].total
    if particles.role[particle] == DEPENDENT:
        force = particles.memories[particle].total
        for block in range(solved.hessian.starts[particle], solved.hessian.starts[particle + 1]):
            force -= solved.hessian.blocks[block] * linear(solved.step[solved.hessian.columns[block]])
        return force
    change = linear(particles.safe[particle] - particles.predicted[particle])
    impulse = particles.mass[particle] * change
    if particles.resistance.shape[0] > 0:
        impulse += particles.resistance[particle].sliding * change
    force = impulse / particles.substeps[particles.body[particle]].inertia_dt
    workspace = solved.workspace
    for member in range(workspace.starts[particle], workspace.starts[particle + 1]):
        index = workspace.members[member] // workspace.slots
        contact = solved.cache.items[index]
        weight = workspace.jacobians[index].weights[workspace.members[member] % workspace.slots]
        force -= weight * (contact.normal_multiplier * contact.normal - contact.friction_multiplier)
    return force


@wp.func
def with_force(history: VertexHistory, force: vec3, substep: Substep) -> VertexHistory:
    """After a substep in which the vertex had this elastic `force`."""
    earlier = wp.where(is_cold(substep), force, history.last_force)
    return VertexHistory(history.kick, force, LAST_WEIGHT * force + EARLIER_WEIGHT * earlier)


@wp.kernel
def commit(
    launch: LaunchRange,
    clock: Clock,
    particles: Particles,
    solved: Solved,
    vertices: Vertices,
    moments: wp.array[MassMoment],
) -> None:
    for row in grid_stride(launch, wp.tid()):
        particle = vertices.particle[row]
        if may_commit(clock, vertices.world[row]):
            body = particles.body[particle]
            substep = clock.substeps[vertices.world[row]]
            mean = linear(particles.safe[particle])
            history = vertices.history[row]
            history.kick = vec3()
            if particles.role[particle] == IMMOVABLE:
                history = VertexHistory()
            elif solved.sleep[body] == AWAKE:
                change = mean - last_mean(vertices, row, substep)
                history.kick = kick_of(particles.extrapolations[body], substep, change, vertices.gravity)
                history = with_force(history, elastic_force(particle, particles, solved), substep)
            vertices.history[row] = history
            vertices.velocity[row] = mean + history.kick
            vertices.position[row] = vertices.position[row] + substep.dt * mean
        mass = vertices.mass[row]
        moments[row] = MassMoment(mass * vertices.position[row], mass, vertices.history[row].memory)


@wp.kernel
def publish_wrenches(
    launch: LaunchRange,
    bodies: wp.array[int],
    table: wp.array[Body],
    outcome: Outcome,
    vertices: Vertices,
    runs: Runs,
    moments: wp.array[MassMoment],
    wrenches: wp.array[vec6],
) -> None:
    """The solver takes a body's wrench about its first vertex. Publish it about the centre of mass."""
    for row in grid_stride(launch, wp.tid()):
        if outcome.fresh[bodies[row]] == 0:
            continue
        total = MASS_MOMENTS.total(moments, runs.spans[row])
        vertices.imbalances[row] = wp.where(table[bodies[row]].pinned == 1, vec3(), total.force / total.mass)
        arm = vertices.position[runs.spans[row].first] - total.moment / total.mass
        wrench = outcome.wrench[bodies[row]]
        wrenches[row] = joined(linear(wrench), angular(wrench) + wp.cross(arm, linear(wrench)))
