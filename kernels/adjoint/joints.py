"""The forces on the joints of a solved substep, which balance. It is all traced.

Each row keeps the side and the force that the solve found. A hard one is so stiff that the point at which the
solve stopped, within its tolerance, would give quite another.
"""

import warp as wp

from mime_warp.kernels.adjoint.joint_solutions import JointSolution
from mime_warp.kernels.base.algebra import ZERO, f64
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.tracing import frozen, revalued
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.chains.active_set import force_of, shortfall
from mime_warp.kernels.chains.attached_particles import (
    JointUnknowns,
    collect_from_particles,
    move_attached,
    step_of,
)
from mime_warp.kernels.chains.coordinates import add_effort, applied_effort, rate_of
from mime_warp.kernels.chains.dense import copy_vector
from mime_warp.kernels.chains.dynamics import find_forces, find_midpoint_velocities
from mime_warp.kernels.chains.kinematics import place_links
from mime_warp.kernels.chains.matrices import solve
from mime_warp.kernels.chains.model import Chains, Mechanism, row_in
from mime_warp.kernels.chains.newton import begin_residual, island_of
from mime_warp.kernels.chains.passes import enter_solve
from mime_warp.kernels.types.contacts import ContactCache, ContactWorkspace
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.linear_system import LinearSystem
from mime_warp.kernels.types.particles import ARTICULATED, Particles

wp.set_module_options(OPTIONS)


@wp.func
def is_solved(own: Mechanism, world: int, islands: Islands) -> bool:
    return own.body.first >= 0 and islands.states[island_of(own, world, islands)].iterating == 1


@wp.func(inline=True)
def is_struck(
    chains: wp.ref[Chains], own: Mechanism, world: int, workspace: ContactWorkspace, cache: ContactCache
) -> bool:
    """Whether an impact has frozen the normal of any of its contacts."""
    for index in range(own.attached.first, own.attached.end):
        particle = row_in(chains.attached[world, index].particle, world)
        for place in range(workspace.starts[particle], workspace.starts[particle + 1]):
            if cache.items[workspace.members[place] // workspace.slots].normal_frozen != 0:
                return True
    return False


@wp.kernel
def prepare(
    launch: LaunchRange,
    chains: Chains,
    unknowns: JointUnknowns,
    solved: JointSolution,
    islands: Islands,
    workspace: ContactWorkspace,
    cache: ContactCache,
    particles: Particles,
) -> None:
    """In place of `passes.begin`. It leaves in `trial` the move by which a link meets what it strikes."""
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if not is_solved(own, world, islands):
            continue
        enter_solve(chains, own, world, particles)
        for place in range(own.rows.first, own.rows.end):
            chains.rows[world, place].side = solved.rows[world, place].side
            chains.rows[world, place].force = solved.rows[world, place].force
        if not is_struck(chains, own, world, workspace, cache):
            continue
        unhindered = wp.where(chains.touched[world, own.index] == 1, chains.last, chains.predicted)
        place_links(chains, own, world, unhindered, chains.end_poses)
        for index in range(own.attached.first, own.attached.end):
            particle = row_in(chains.attached[world, index].particle, world)
            if particles.role[particle] == ARTICULATED:
                particles.trial[particle] = step_of(chains, index, world, particles)
                particles.approaches[particle].initial = frozen(particles.trial[particle])


@wp.kernel
def follow(
    launch: LaunchRange, chains: Chains, unknowns: JointUnknowns, islands: Islands, particles: Particles
) -> None:
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if not is_solved(own, world, islands):
            continue
        copy_vector(own, world, unknowns.safe, unknowns.trial)
        move_attached(chains, own, world, unknowns.safe, particles)
        for index in range(own.attached.first, own.attached.end):
            particle = row_in(chains.attached[world, index].particle, world)
            particles.safe[particle] = particles.trial[particle]


@wp.func(inline=True)
def add_solved_rows(chains: wp.ref[Chains], own: Mechanism, world: int, unknowns: JointUnknowns) -> None:
    """As `add_row_forces`."""
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        rate = rate_of(chains, own, each, world, unknowns.safe)
        effort = f64(ZERO)
        if each.loop >= 0 and each.applied.first >= 0:
            effort = applied_effort(chains, each, world)
        for place in range(each.rows.first, each.rows.end):
            row = chains.rows[world, place]
            short = shortfall(chains, index, place, world, rate)
            if row.side == 0 and row.stiffness > ZERO:
                short = revalued(short, row.force / frozen(row.stiffness))
            chains.rows[world, place].force = force_of(row, short)
            effort += chains.rows[world, place].force
        add_effort(chains, own, each, world, effort, unknowns.residual)


@wp.kernel
def sum_forces(
    launch: LaunchRange,
    chains: Chains,
    unknowns: JointUnknowns,
    islands: Islands,
    particles: Particles,
    system: LinearSystem,
) -> None:
    """It follows `newton.assemble`, whose Coriolis forces have caught up once the solve has converged."""
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if not is_solved(own, world, islands):
            continue
        if own.has_rotors == 0:
            find_midpoint_velocities(chains, own, world, unknowns.safe)
            find_forces(chains, own, world, chains.forces)
        begin_residual(chains, own, world, unknowns)
        add_solved_rows(chains, own, world, unknowns)
        collect_from_particles(chains, own, world, system.residual, particles, unknowns.residual)


@wp.kernel
def settle_rows(launch: LaunchRange, chains: Chains, unknowns: JointUnknowns, islands: Islands) -> None:
    """After `passes.commit`: take the rows' forces a Newton step on, for what publishes them.

    That step is zero, and so is its total derivative. But with it a stiff row's force follows from the
    forces that it bears. Without it, it would need the transposed solve to be exact to one part in its
    stiffness.
    """
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if not is_solved(own, world, islands):
            continue
        for k in range(own.freedoms.first, own.freedoms.end):
            chains.change[world, k] = revalued(unknowns.residual[world, k], ZERO)
        solve(chains, own, world, chains.change)
        for index in range(own.coordinates.first, own.coordinates.end):
            each = chains.coordinates[world, index]
            gain = rate_of(chains, own, each, world, chains.change)
            for place in range(each.rows.first, each.rows.end):
                row = chains.rows[world, place]
                if row.side == 0:
                    chains.rows[world, place].force = row.force - row.stiffness * gain
