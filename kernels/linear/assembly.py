"""Each particle's row of the linear system: its inertia, and all that the terms have left for it.

These kernels do in one launch what would else take one for each term.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    TWO,
    ZERO,
    angular,
    f64,
    identity,
    inverse_of_positive,
    is_positive,
    joined,
    linear,
    mat33,
    mat66,
    symmetric_block,
    symmetric_part,
    vec2,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.spectral import positive_part
from mime_warp.kernels.base.thresholds import CONFINEMENT_PENALTY
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.contact.round_sides import virial_of_side
from mime_warp.kernels.types.confinements import UNCONFINED, confinement_matrix
from mime_warp.kernels.types.contacts import ContactWorkspace, IncidentContact
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.linear_system import ElasticHessian, LinearSystem, TermSums
from mime_warp.kernels.types.particles import (
    ARTICULATED,
    DEPENDENT,
    IMMOVABLE,
    ORIENTED,
    Body,
    Particles,
    elastic_weight,
)
from mime_warp.kernels.types.summaries import ResidualNorms

wp.set_module_options(OPTIONS)


@wp.func
def precondition(system: LinearSystem, particle: int, role: int, residual: vec6) -> ResidualNorms:
    """Block Jacobi. Stores the `residual` and its preconditioned self, and returns their norms."""
    velocity = system.sliding_inverse[particle] * linear(residual)
    spin = vec3()
    if role == ORIENTED:
        torque = angular(residual) - system.transfer[particle] * linear(residual)
        spin = system.turning_inverse[particle] * torque
        velocity -= spin * system.transfer[particle]
    result = joined(velocity, spin)
    system.residual[particle] = residual
    system.preconditioned[particle] = result
    squares = vec2(wp.length_sq(linear(residual)), wp.length_sq(angular(residual)))
    weights = vec2(system.error_by_force[particle], system.error_by_torque[particle])
    return ResidualNorms(wp.dot(result, residual), wp.dot(squares, weights))


@wp.func
def incident_contact(workspace: ContactWorkspace, contact: int, slot: int) -> IncidentContact:
    entry = IncidentContact()
    entry.contact = contact
    entry.weight = workspace.jacobians[contact].weights[slot]
    if slot == 0:
        entry.arm = workspace.linearised[contact].first_arm
    elif slot == 1:
        entry.arm = workspace.linearised[contact].second_arm
    return entry


@wp.func
def crossed(arm: vec3, matrix: mat33) -> mat33:
    """`arm` crossed with each column."""
    return wp.matrix_from_rows(
        arm[1] * matrix[2] - arm[2] * matrix[1],
        arm[2] * matrix[0] - arm[0] * matrix[2],
        arm[0] * matrix[1] - arm[1] * matrix[0],
    )


@wp.func
def mirrored(matrix: mat33) -> mat33:
    """A symmetric matrix from its lower half. The compiler then drops the work on the upper half."""
    result = mat33()
    for i in range(3):
        for j in range(3):
            result[i, j] = matrix[wp.max(i, j), wp.min(i, j)]
    return result


@wp.func
def clear_row(particles: Particles, system: LinearSystem, particle: int) -> None:
    """Of a link that has no contact, as most have. Its mechanism has its inertia and its drag."""
    system.sliding[particle] = ZERO
    system.turning[particle] = mat33()
    system.blocks[particle] = mat66()
    system.residual[particle] = vec6()
    system.last_force[particle] = vec3()
    system.grounded[particle] = 0
    if particles.resistance.shape[0] > 0:
        system.grounded[particle] = particles.resistance[particle].grounded


@wp.kernel
def assemble(
    launch: LaunchRange,
    bodies: wp.array[Body],
    particles: Particles,
    hessian: ElasticHessian,
    sums: TermSums,
    islands: Islands,
    workspace: ContactWorkspace,
    system: LinearSystem,
) -> None:
    """Gather each particle's force and diagonal block, and list the contacts that act on it."""
    for rank in grid_stride(launch, wp.tid()):
        place = item_at(launch, rank)
        if islands.states[islands.runs.of[place]].iterating == 0:
            continue
        particle = islands.particles[place]
        role = particles.role[particle]
        system.solution[particle] = vec6()
        force = vec3()
        diagonal = mat33()
        if sums.force.shape[0] > 0:
            force = sums.force[particle]
            sums.force[particle] = vec3()
        if sums.diagonal.shape[0] > 0:
            diagonal = sums.diagonal[particle]
            sums.diagonal[particle] = mat33()
        if particles.memories.shape[0] > 0:
            force = particles.memories[particle].weight * force + particles.memories[particle].force
            diagonal *= particles.memories[particle].weight
            particles.memories[particle].total = force
        if system.idle[particle] == 1:
            system.direction[particle] = vec6()
            system.preconditioned[particle] = vec6()
            system.grounded[particle] = 1
            system.norms[place] = ResidualNorms()
            continue

        if role == ARTICULATED and workspace.starts[particle] == workspace.starts[particle + 1]:
            clear_row(particles, system, particle)
            workspace.ends[particle] = workspace.starts[particle]
            system.norms[place] = ResidualNorms()
            continue

        # Inertia, the proximal term and implicit drag
        dt = particles.substeps[islands.runs.of[place]].inertia_dt
        deceleration = (particles.predicted[particle] - particles.trial[particle]) / dt
        proximal_weight = islands.states[islands.runs.of[place]].proximal_weight
        to_center = particles.proximal_center[particle] - particles.trial[particle]
        force += particles.mass[particle] * linear(deceleration + proximal_weight * to_center / dt)
        torque = particles.inertia[particle] * angular(deceleration)
        system.sliding[particle] = (ONE + proximal_weight) * particles.mass[particle] / dt
        sliding = system.sliding[particle] * identity()
        for block in range(hessian.starts[particle], hessian.starts[particle + 1]):
            if hessian.columns[block] == particle:
                sliding += hessian.blocks[block]
        sliding += diagonal
        coupling = mat33()
        turning = mat33()
        grounded = int(0)
        if particles.resistance.shape[0] > 0:
            resistance = particles.resistance[particle]
            force += resistance.sliding * linear(deceleration) + angular(deceleration) * resistance.coupling
            torque += resistance.coupling * linear(deceleration)
            sliding += resistance.sliding / dt
            coupling = resistance.coupling / dt
            grounded = resistance.grounded
        if role == ARTICULATED:  # its mechanism has its inertia and its drag
            force = vec3()
            torque = vec3()
            sliding = mat33()
            coupling = mat33()
            system.sliding[particle] = ZERO

        # Contacts
        last_force = vec3()
        virial = mat33()  # the symmetric part of the sum of force times lever arm
        end = workspace.starts[particle]
        for member in range(workspace.starts[particle], workspace.starts[particle + 1]):
            contact = workspace.members[member] // workspace.slots
            # The momentum correction escapes the proximal term. So with one, even a contact that exerts no
            # force must ground the island, or the correction would run it into something immovable.
            if workspace.acting[contact] >= 0 or proximal_weight > ZERO:
                for slot in range(workspace.slots):
                    other = workspace.jacobians[contact].particles[slot]
                    if other >= 0 and particles.role[other] == IMMOVABLE:
                        grounded = 1
            if workspace.acting[contact] < 0:
                continue
            entry = incident_contact(workspace, contact, workspace.members[member] % workspace.slots)
            workspace.entries[end] = entry
            end += 1
            contact_force = workspace.linearised[contact].force
            matrix = mirrored(workspace.linearised[contact].matrix)
            force += entry.weight * contact_force
            sliding += entry.weight * entry.weight * matrix
            if role == ORIENTED or role == ARTICULATED:
                last_force += entry.weight * workspace.linearised[contact].last_force
                lever = crossed(entry.arm, matrix)
                torque += wp.cross(entry.arm, contact_force)
                coupling += entry.weight * lever
                turning += crossed(entry.arm, wp.transpose(lever))
                virial += symmetric_part(wp.outer(workspace.linearised[contact].last_force, entry.arm))
                if workspace.round_sides.shape[0] > 0:
                    virial += virial_of_side(
                        workspace.round_sides[2 * contact + workspace.members[member] % workspace.slots],
                        workspace.linearised[contact].last_force,
                    )
        workspace.ends[particle] = end
        sliding = mirrored(sliding)
        turning = mirrored(turning)
        virial = mirrored(virial)

        if role >= DEPENDENT:  # its reduced coordinates take this row over
            if role == ARTICULATED:
                geometric = particles.substeps[islands.runs.of[place]].dt * (
                    wp.trace(virial) * identity() - virial
                )
                system.turning[particle] = TWO * positive_part(geometric) - geometric
                turning += system.turning[particle]
            system.blocks[particle] = symmetric_block(sliding, coupling, turning)
            system.residual[particle] = joined(force, torque)
            system.last_force[particle] = last_force
            system.grounded[particle] = grounded
            system.norms[place] = ResidualNorms()
            continue
        if particles.confinements.shape[0] > 0:
            if proximal_weight > ZERO and particles.confinements[particle].shape != UNCONFINED:
                grounded = 1  # as for contacts
            if particles.confinements[particle].pressed == 1:
                particles.confinements[particle].stiffness = CONFINEMENT_PENALTY * wp.trace(sliding)
                sliding += confinement_matrix(
                    particles.confinements[particle], particles.substeps[islands.runs.of[place]].dt
                )
                grounded = 1
        system.grounded[particle] = grounded

        # The preconditioner
        system.sliding_inverse[particle] = inverse_of_positive(sliding)
        body = particles.body[particle]
        error_by_impulse = dt / bodies[body].tolerance
        by_force = error_by_impulse / particles.mass[particle]
        by_torque = f64(ZERO)
        if role == ORIENTED:
            transfer = coupling * system.sliding_inverse[particle]
            system.transfer[particle] = transfer
            turning -= transfer * wp.transpose(coupling)
            own = particles.inertia[particle] / dt
            # Geometric stiffness: a force's torque changes as its lever arm turns. Without it, a loaded
            # link of a chain would swing wider in each iteration.
            geometric = particles.substeps[islands.runs.of[place]].dt * (
                wp.trace(virial) * identity() - virial
            )
            proximal = proximal_weight * (
                own
                + particles.substeps[islands.runs.of[place]].dt
                * wp.sqrt(wp.ddot(virial, virial))
                * identity()
            )
            if not is_positive(HALF * own + geometric):
                # Where the force would topple the body within the step, take the eigenvalues' sizes.
                geometric = TWO * positive_part(geometric) - geometric
            torque += proximal * angular(to_center)
            own += proximal
            system.turning[particle] = own + geometric
            system.turning_inverse[particle] = inverse_of_positive(own + geometric + turning)
            mobility = wp.trace(wp.inverse(particles.inertia[particle]))
            by_torque = error_by_impulse * bodies[body].bounding_radius * mobility * HALF
        system.error_by_force[particle] = by_force * by_force
        system.error_by_torque[particle] = by_torque * by_torque
        system.norms[place] = precondition(system, particle, role, joined(force, torque))
        system.direction[particle] = system.preconditioned[particle]


@wp.kernel
def multiply_rows(
    launch: LaunchRange,
    particles: Particles,
    hessian: ElasticHessian,
    sums: TermSums,
    islands: Islands,
    workspace: ContactWorkspace,
    system: LinearSystem,
) -> None:
    """The system's matrix times the search direction, once the terms have left their own products."""
    for rank in grid_stride(launch, wp.tid()):
        place = item_at(launch, rank)
        particle = islands.particles[place]
        system.curvatures[place] = ZERO
        if islands.states[islands.runs.of[place]].solving == 0:
            continue
        of_terms = vec3()
        if sums.product.shape[0] > 0:
            of_terms = elastic_weight(particles, particle) * sums.product[particle]
            sums.product[particle] = vec3()
        if system.idle[particle] == 1:
            continue
        role = particles.role[particle]
        direction = system.direction[particle]
        force = system.sliding[particle] * linear(direction)
        torque = vec3()
        if role == ORIENTED or role == ARTICULATED:
            torque = system.turning[particle] * angular(direction)
        if particles.resistance.shape[0] > 0 and role != ARTICULATED:
            resistance = particles.resistance[particle]
            dt = particles.substeps[islands.runs.of[place]].inertia_dt
            force += (resistance.sliding * linear(direction) + angular(direction) * resistance.coupling) / dt
            torque += resistance.coupling * linear(direction) / dt
        if particles.confinements.shape[0] > 0:
            if particles.confinements[particle].pressed == 1:
                force += confinement_matrix(
                    particles.confinements[particle], particles.substeps[islands.runs.of[place]].dt
                ) * linear(direction)
        for block in range(hessian.starts[particle], hessian.starts[particle + 1]):
            force += hessian.blocks[block] * linear(system.direction[hessian.columns[block]])
        force += of_terms
        for slot in range(workspace.starts[particle], workspace.ends[particle]):
            entry = workspace.entries[slot]
            force += entry.weight * workspace.products[entry.contact]
            torque += wp.cross(entry.arm, workspace.products[entry.contact])
        product = joined(force, torque)
        system.product[particle] = product
        system.curvatures[place] = wp.dot(product, direction)
