"""The mechanisms' part in a Newton iteration of the coupled solve.

Contact acts on attached particles as on any others. These kernels project the particles' forces and Hessian
blocks onto the joints by J^T, and take the joints' changes back to the particles by J. A mechanism's whole
matrix, factorised, is its block of the preconditioner.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, TINY, ZERO, angular, f64, linear, mat66
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spatial import block_from
from mime_warp.kernels.base.thresholds import (
    JOINT_LIMIT_TOLERANCE,
    LARGEST_RESIDUAL_STIFFNESS,
    LOOP_CLOSURE_TOLERANCE,
    RELAXATION_SOLVES,
)
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.chains.active_set import (
    add_row_forces,
    add_row_stiffness,
    ratio_test,
    rows_model_error,
    switch_rows,
)
from mime_warp.kernels.chains.attached_particles import (
    JointUnknowns,
    Pull,
    add_pulls,
    arm_of,
    collect_from_particles,
    move_attached,
    spread_to_particles,
)
from mime_warp.kernels.chains.coordinates import add_stiffness, find_rate_corrections, rate_of
from mime_warp.kernels.chains.dense import (
    add_diagonal,
    add_matrix,
    copy_vector,
    factorise_densely,
    scale_matrix,
)
from mime_warp.kernels.chains.dynamics import find_forces, find_midpoint_velocities
from mime_warp.kernels.chains.kinematics import center_velocity, collect_blocks, find_axes, place_links
from mime_warp.kernels.chains.loops import add_loop_geometric_stiffness, relinearise_loops
from mime_warp.kernels.chains.matrices import multiply_by, solve
from mime_warp.kernels.chains.model import (
    DRIVE,
    FRICTION,
    LOCK,
    PRESCRIBED,
    SPRING,
    Chains,
    Mechanism,
    entry_of,
    is_recursive,
    row_in,
)
from mime_warp.kernels.chains.recursive import factorise_recursively
from mime_warp.kernels.types.islands import Islands, momentum_correction
from mime_warp.kernels.types.linear_system import LinearSystem
from mime_warp.kernels.types.particles import Particles
from mime_warp.kernels.types.summaries import ModelError, ResidualNorms, StepSummary, add_errors, add_norms

wp.set_module_options(OPTIONS)


@wp.func
def island_of(own: Mechanism, world: int, islands: Islands) -> int:
    return islands.label[row_in(own.body, world)]


@wp.func
def place_of(own: Mechanism, world: int, islands: Islands) -> int:
    """Where it adds to its island's sums: at the first particle of its first body."""
    return islands.places[row_in(own.body, world)]


@wp.func(inline=True)
def precondition(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    unknowns: JointUnknowns,
    particles: Particles,
    system: LinearSystem,
) -> ResidualNorms:
    """Solve with the mechanism's block, and return its part of the residual's norms."""
    copy_vector(own, world, unknowns.residual, unknowns.preconditioned)
    solve(chains, own, world, unknowns.preconditioned)
    spread_to_particles(chains, own, world, unknowns.preconditioned, particles, system.preconditioned)
    rz = f64(ZERO)
    squared_error = f64(ZERO)
    for k in range(own.freedoms.first, own.freedoms.end):
        residual = unknowns.residual[world, k]
        diagonal = wp.min(
            unknowns.local[world, entry_of(own, k, k)],
            LARGEST_RESIDUAL_STIFFNESS * chains.inertial[world, entry_of(own, k, k)],
        )
        error = wp.where(diagonal > ZERO, residual * wp.max(own.size, ONE) / (diagonal * own.tolerance), ZERO)
        rz += residual * unknowns.preconditioned[world, k]
        squared_error += error * error
    return ResidualNorms(rz, squared_error)


@wp.func(inline=True)
def add_proximal_term(
    chains: wp.ref[Chains], own: Mechanism, world: int, proximal_weight: f64, unknowns: JointUnknowns
) -> None:
    """Start the local matrix with the proximal term, and add that term's force to the residual.

    The term scales the drives' stiffness as well as the inertia, or it could not hold a driven joint back.
    """
    scale_matrix(own, world, proximal_weight, chains.inertial, unknowns.local)
    if proximal_weight == ZERO:
        return
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        for place in range(each.rows.first, each.rows.end):
            row = chains.rows[world, place]
            if chains.kinds[world, place] == DRIVE or chains.kinds[world, place] == PRESCRIBED:
                speed = wp.max(wp.abs(row.goal), own.tolerance / each.lever)
                pull = wp.min(row.stiffness, wp.max(-row.low, row.high) / speed)
                add_stiffness(chains, own, each, world, proximal_weight * pull, unknowns.local)
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.middle[world, k] = unknowns.proximal_center[world, k] - unknowns.trial[world, k]
    multiply_by(chains, own, world, unknowns.local, proximal_weight, chains.middle)
    for k in range(own.freedoms.first, own.freedoms.end):
        unknowns.residual[world, k] = unknowns.residual[world, k] + chains.product[world, k]


@wp.func(inline=True)
def add_contact_geometric_stiffness(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    unknowns: JointUnknowns,
    particles: Particles,
    system: LinearSystem,
) -> None:
    """A contact force's torque about each joint above it changes as that joint turns.

    As for rigid bodies, this takes the size of that stiffness, which keeps the matrix positive definite.
    """
    copy_vector(own, world, chains.zeros, chains.middle)
    for index in range(own.links.first, own.links.end):
        unknowns.pulls[world, index] = Pull()
    for index in range(own.attached.first, own.attached.end):
        particle = row_in(chains.attached[world, index].particle, world)
        force = system.last_force[particle]
        if wp.length_sq(force) > ZERO:
            link = chains.attached[world, index].link
            pull = Pull(force, wp.outer(force, arm_of(chains, own, world, particle, particles)))
            unknowns.pulls[world, link] = add_pulls(unknowns.pulls[world, link], pull)
    for index in range(own.links.end - 1, own.links.first - 1, -1):
        pull = unknowns.pulls[world, index]
        if wp.length_sq(pull.force) + wp.ddot(pull.moment, pull.moment) == ZERO:
            continue
        joint = chains.links[world, index]
        for k in range(joint.count):
            axis = chains.axes[world, joint.column + k]
            spin = angular(axis)
            stiffness = wp.dot(pull.force, wp.cross(spin, linear(axis))) + wp.dot(spin, pull.moment * spin)
            stiffness -= wp.length_sq(spin) * wp.trace(pull.moment)
            chains.middle[world, joint.freedom + k] = chains.middle[world, joint.freedom + k] + stiffness
        if joint.parent >= 0:
            unknowns.pulls[world, joint.parent] = add_pulls(unknowns.pulls[world, joint.parent], pull)
    dt = chains.substeps[world].dt
    for k in range(own.freedoms.first, own.freedoms.end):
        add_diagonal(own, world, k, dt * wp.abs(chains.middle[world, k]), unknowns.local)


@wp.func(inline=True)
def factorise_with_contacts(
    chains: wp.ref[Chains],
    own: Mechanism,
    world: int,
    scale: f64,
    unknowns: JointUnknowns,
    particles: Particles,
    system: LinearSystem,
) -> None:
    """The `local` matrix, which holds `scale` times the inertia, and the attached particles' blocks.

    A recursion needs both on the same axes. So there the links' masses are moved to the end poses.
    """
    for link in range(own.links.first, own.links.end):
        block = mat66()
        if is_recursive(own):
            center = wp.transform_point(chains.end_poses[world, link], chains.links[world, link].center)
            shift = center - chains.origins[world, own.index] - chains.inertias[world, link].center
            block = scale * block_from(chains.masses[world, link], shift)
        chains.blocks[world, link] = block
    for index in range(own.attached.first, own.attached.end):
        link = chains.attached[world, index].link
        particle = row_in(chains.attached[world, index].particle, world)
        if wp.trace(system.blocks[particle]) != ZERO:
            block = block_from(system.blocks[particle], arm_of(chains, own, world, particle, particles))
            chains.blocks[world, link] = chains.blocks[world, link] + block
    scale_matrix(own, world, ONE, unknowns.local, chains.factors)
    if is_recursive(own):
        factorise_recursively(chains, own, world, scale, False)
    else:
        collect_blocks(chains, own, world, chains.factors)
        factorise_densely(own, world, True, chains.factors)


@wp.func(inline=False)
def follow_coriolis_forces(
    chains: wp.ref[Chains], own: Mechanism, world: int, unknowns: JointUnknowns, islands: Islands
) -> None:
    """Take them at the trial velocities. They lag by a solve, and stop following in a step that drags on."""
    solves = islands.states[island_of(own, world, islands)].solves
    if solves == 1 or solves > RELAXATION_SOLVES:
        return
    find_midpoint_velocities(chains, own, world, unknowns.trial)
    find_axes(chains, own, world, chains.start_poses)
    find_forces(chains, own, world, chains.forces)


@wp.func(inline=True)
def begin_residual(chains: wp.ref[Chains], own: Mechanism, world: int, unknowns: JointUnknowns) -> bool:
    """With the loads and the inertia, once the links are placed. Returns whether its loops are implicit."""
    find_axes(chains, own, world, chains.end_poses)
    is_implicit = own.has_loops * chains.implicit[world, own.index] == 1
    if is_implicit:
        relinearise_loops(chains, own, world)
    find_rate_corrections(chains, own, world, unknowns.trial)
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.middle[world, k] = chains.last[world, k] - unknowns.trial[world, k]
    multiply_by(chains, own, world, chains.inertial, ONE, chains.middle)
    for k in range(own.freedoms.first, own.freedoms.end):
        unknowns.residual[world, k] = chains.forces[world, k] + chains.product[world, k]
    return is_implicit


@wp.kernel
def assemble(
    launch: LaunchRange,
    chains: Chains,
    unknowns: JointUnknowns,
    particles: Particles,
    islands: Islands,
    system: LinearSystem,
) -> None:
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if own.body.first < 0 or islands.states[island_of(own, world, islands)].iterating == 0:
            continue
        if islands.states[island_of(own, world, islands)].iterations == 0 and own.has_rotors == 0:
            follow_coriolis_forces(chains, own, world, unknowns, islands)
        if islands.states[island_of(own, world, islands)].iterations == 0:  # else the last step has
            place_links(chains, own, world, unknowns.trial, chains.end_poses)
        is_implicit = begin_residual(chains, own, world, unknowns)
        copy_vector(own, world, chains.zeros, unknowns.solution)
        add_row_forces(chains, own, world, unknowns.trial, unknowns.residual)
        collect_from_particles(chains, own, world, system.residual, particles, unknowns.residual)

        proximal_weight = islands.states[island_of(own, world, islands)].proximal_weight
        add_proximal_term(chains, own, world, proximal_weight, unknowns)
        add_matrix(own, world, chains.inertial, unknowns.local)
        dt = chains.substeps[world].dt
        for index in range(own.coordinates.first, own.coordinates.end):
            each = chains.coordinates[world, index]
            if each.contact_force_limit > ZERO:  # it may have no mass, and have given way
                add_diagonal(own, world, each.freedom, each.effective_mass / dt, unknowns.local)
        add_row_stiffness(chains, own, world, unknowns.local)
        add_contact_geometric_stiffness(chains, own, world, unknowns, particles, system)
        if is_implicit:
            add_loop_geometric_stiffness(chains, own, world, ONE, unknowns.local)

        factorise_with_contacts(chains, own, world, ONE + proximal_weight, unknowns, particles, system)
        place = place_of(own, world, islands)
        norms = precondition(chains, own, world, unknowns, particles, system)
        system.norms[place] = add_norms(system.norms[place], norms)
        for index in range(own.attached.first, own.attached.end):
            particle = row_in(chains.attached[world, index].particle, world)
            system.direction[particle] = system.preconditioned[particle]
            system.grounded[particle] = system.grounded[particle] | own.is_anchored


@wp.kernel
def multiply(
    launch: LaunchRange,
    chains: Chains,
    unknowns: JointUnknowns,
    particles: Particles,
    islands: Islands,
    system: LinearSystem,
) -> None:
    """Update the joints' search direction, as the particles' has been, and multiply it by the matrix."""
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if own.body.first < 0 or islands.states[island_of(own, world, islands)].solving == 0:
            continue
        island = islands.states[island_of(own, world, islands)]
        for k in range(own.freedoms.first, own.freedoms.end):
            earlier = wp.where(island.cg_iterations == 0, ZERO, island.cg_beta * unknowns.direction[world, k])
            unknowns.direction[world, k] = unknowns.preconditioned[world, k] + earlier
        curvature = f64(ZERO)
        multiply_by(chains, own, world, unknowns.local, ONE + island.proximal_weight, unknowns.direction)
        for k in range(own.freedoms.first, own.freedoms.end):
            unknowns.product[world, k] = chains.product[world, k]
            curvature += unknowns.product[world, k] * unknowns.direction[world, k]
        collect_from_particles(chains, own, world, system.product, particles, unknowns.product)
        place = place_of(own, world, islands)
        system.curvatures[place] = system.curvatures[place] + curvature


@wp.kernel
def update_solution(
    launch: LaunchRange,
    chains: Chains,
    unknowns: JointUnknowns,
    particles: Particles,
    islands: Islands,
    system: LinearSystem,
) -> None:
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if own.body.first < 0 or islands.states[island_of(own, world, islands)].solving == 0:
            continue
        length = islands.states[island_of(own, world, islands)].cg_alpha
        for k in range(own.freedoms.first, own.freedoms.end):
            unknowns.solution[world, k] = unknowns.solution[world, k] + length * unknowns.direction[world, k]
            unknowns.residual[world, k] = unknowns.residual[world, k] - length * unknowns.product[world, k]
        place = place_of(own, world, islands)
        norms = precondition(chains, own, world, unknowns, particles, system)
        system.norms[place] = add_norms(system.norms[place], norms)


@wp.kernel
def summarise_steps(
    launch: LaunchRange,
    chains: Chains,
    unknowns: JointUnknowns,
    islands: Islands,
    summaries: wp.array[StepSummary],
) -> None:
    """Add to the island's summary what its particles do not show: the rows' errors and step limit."""
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if own.body.first < 0 or islands.states[island_of(own, world, islands)].iterating == 0:
            continue
        step_length = ratio_test(chains, own, world, unknowns.trial, unknowns.solution)
        error = f64(ZERO)
        dt = chains.substeps[world].dt
        for index in range(own.coordinates.first, own.coordinates.end):
            each = chains.coordinates[world, index]
            speed = wp.abs(rate_of(chains, own, each, world, unknowns.solution)) * each.lever
            for place in range(each.rows.first, each.rows.end):
                row = chains.rows[world, place]
                kind = chains.kinds[world, place]
                if row.side != 0 or kind == SPRING:
                    continue
                if kind == LOCK:
                    error = wp.max(error, speed * dt / (LOOP_CLOSURE_TOLERANCE * own.size))
                elif kind != DRIVE and kind != FRICTION:
                    error = wp.max(error, speed / (JOINT_LIMIT_TOLERANCE * own.tolerance))
                excess = wp.abs(row.force - wp.clamp(row.force, row.low, row.high))
                error = wp.max(error, excess * dt * each.lever / (each.effective_mass * own.tolerance + TINY))
        place = place_of(own, world, islands)
        for k in range(own.freedoms.first, own.freedoms.end):
            chains.middle[world, k] = chains.predicted[world, k] - unknowns.trial[world, k]
        for tree in range(own.trees.first, own.trees.end):
            mass = chains.tree_states[world, tree].mass
            missing = mass * center_velocity(chains, world, tree, chains.middle)
            summaries[place].missing_momentum = summaries[place].missing_momentum + missing
            gained = mass * center_velocity(chains, world, tree, unknowns.solution)
            summaries[place].step_momentum = summaries[place].step_momentum + gained
            summaries[place].mass = summaries[place].mass + mass
        summaries[place].error = wp.max(summaries[place].error, error)
        summaries[place].step_limit = wp.min(summaries[place].step_limit, step_length)


@wp.kernel
def evaluate_rows(
    launch: LaunchRange,
    chains: Chains,
    unknowns: JointUnknowns,
    islands: Islands,
    errors: wp.array[ModelError],
) -> None:
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if own.body.first < 0 or islands.states[island_of(own, world, islands)].line_search_trial == 0:
            continue
        length = islands.states[island_of(own, world, islands)].step_length
        place = place_of(own, world, islands)
        error = rows_model_error(chains, own, world, unknowns.trial, unknowns.solution, length)
        errors[place] = add_errors(errors[place], error)


@wp.kernel
def take_steps(
    launch: LaunchRange, chains: Chains, unknowns: JointUnknowns, islands: Islands, particles: Particles
) -> None:
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if own.body.first < 0:
            continue
        step_length = islands.states[island_of(own, world, islands)].step_length
        if step_length > ZERO:
            for k in range(own.freedoms.first, own.freedoms.end):
                unknowns.trial[world, k] = (
                    unknowns.trial[world, k] + step_length * unknowns.solution[world, k]
                )
            correction = momentum_correction(islands, island_of(own, world, islands))
            for tree in range(own.trees.first, own.trees.end):
                for axis in range(3):
                    k = chains.links[world, chains.trees[world, tree].root].freedom + axis
                    unknowns.trial[world, k] = unknowns.trial[world, k] + correction[axis]
                    unknowns.proximal_center[world, k] = unknowns.proximal_center[world, k] + correction[axis]
            switch_rows(chains, own, world, unknowns.trial, step_length)
            move_attached(chains, own, world, unknowns.trial, particles)
