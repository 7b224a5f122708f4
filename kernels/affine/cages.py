"""An affine body's part in a Newton iteration.

Its cage is a tet with a quarter of its mass at each corner, placed so as to have its whole mass matrix. The
vertices of its surface are particles with no mass, which follow the corners with constant weights.
"""

import warp as wp

from mime_warp.kernels.affine.corners import arms_of, corners3, moment_of, rotated, spin_for, spun
from mime_warp.kernels.base.algebra import (
    ZERO,
    block_of,
    inverse_of_positive,
    joined,
    linear,
    mat33,
    vec3,
    vec4,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.thresholds import LARGEST_NEWTON_ROTATION
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.linear_system import ElasticHessian, LinearSystem
from mime_warp.kernels.types.particles import Body, Particles
from mime_warp.kernels.types.summaries import ResidualNorms, StepSummary

wp.set_module_options(OPTIONS)


@wp.struct
class Cages:
    """A row for each affine body. A body's particles are its vertices, followed by its four corners."""

    bodies: wp.array[int]
    first_weights: wp.array[int]
    weights: wp.array[vec4]  # for the vertices of each shape
    residuals: wp.array[corners3]
    factors: wp.array3d[mat33]  # (cages, 4, 4): L below the diagonal and the inverse of D on it, of L D L^T


@wp.func
def gathered(cages: Cages, cage: int, body: Body, forces: wp.array[vec6]) -> corners3:
    """The forces on the corners that are equivalent to `forces` on all of the body's particles."""
    total = corners3()
    for vertex in range(body.particle_count - 4):
        total += wp.outer(
            cages.weights[cages.first_weights[cage] + vertex], linear(forces[body.first_particle + vertex])
        )
    for k in range(4):
        total[k] = total[k] + linear(forces[body.first_particle + body.particle_count - 4 + k])
    return total


@wp.func
def spread(cages: Cages, cage: int, body: Body, corners: corners3, velocities: wp.array[vec6]) -> None:
    for vertex in range(body.particle_count - 4):
        velocities[body.first_particle + vertex] = joined(
            cages.weights[cages.first_weights[cage] + vertex] * corners, vec3()
        )
    for k in range(4):
        velocities[body.first_particle + body.particle_count - 4 + k] = joined(corners[k], vec3())


@wp.func
def precondition(
    cages: Cages, cage: int, body: Body, particles: Particles, residual: corners3, system: LinearSystem
) -> ResidualNorms:
    """Solve with the cage's factorised matrix. Returns the body's contribution to the residual's norms."""
    result = corners3(residual)
    for row in range(4):
        for column in range(row):
            result[row] = result[row] - cages.factors[cage, row, column] * result[column]
    for row in range(3, -1, -1):
        result[row] = cages.factors[cage, row, row] * result[row]
        for column in range(row + 1, 4):
            result[row] = result[row] - result[column] * cages.factors[cage, column, row]
    cages.residuals[cage] = residual
    spread(cages, cage, body, result, system.preconditioned)
    compliance = particles.substeps[particles.body[body.first_particle]].inertia_dt / (
        body.tolerance * particles.mass[body.first_particle + body.particle_count - 1]
    )
    return ResidualNorms(wp.ddot(result, residual), compliance * compliance * wp.ddot(residual, residual))


@wp.func
def factorise(cages: Cages, cage: int) -> None:
    for k in range(4):
        inverse = inverse_of_positive(cages.factors[cage, k, k])
        cages.factors[cage, k, k] = inverse
        for row in range(3, k, -1):
            factor = cages.factors[cage, row, k] * inverse
            for column in range(k + 1, row + 1):
                reduced = cages.factors[cage, row, column] - factor * wp.transpose(
                    cages.factors[cage, column, k]
                )
                cages.factors[cage, row, column] = reduced
            cages.factors[cage, row, k] = factor


@wp.kernel
def assemble(
    launch: LaunchRange,
    cages: Cages,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    hessian: ElasticHessian,
    system: LinearSystem,
) -> None:
    for cage in grid_stride(launch, wp.tid()):
        body = bodies[cages.bodies[cage]]
        if islands.states[islands.label[cages.bodies[cage]]].iterating == 0:
            continue
        first_corner = body.first_particle + body.particle_count - 4
        for row in range(4):
            for column in range(row):
                cages.factors[cage, row, column] = hessian.blocks[hessian.starts[first_corner + row] + column]
            cages.factors[cage, row, row] = block_of(system.blocks[first_corner + row], 0, 0)
        for vertex in range(body.particle_count - 4):
            block = block_of(system.blocks[body.first_particle + vertex], 0, 0)
            weights = cages.weights[cages.first_weights[cage] + vertex]
            for row in range(wp.where(wp.trace(block) > ZERO, 4, 0)):
                for column in range(row + 1):
                    total = cages.factors[cage, row, column] + weights[row] * weights[column] * block
                    cages.factors[cage, row, column] = total
        factorise(cages, cage)
        residual = gathered(cages, cage, body, system.residual)
        system.norms[islands.places[cages.bodies[cage]]] = precondition(
            cages, cage, body, particles, residual, system
        )
        for particle in range(body.first_particle, body.first_particle + body.particle_count):
            system.direction[particle] = system.preconditioned[particle]


@wp.kernel
def update_residual(
    launch: LaunchRange,
    cages: Cages,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    system: LinearSystem,
) -> None:
    for cage in grid_stride(launch, wp.tid()):
        body = bodies[cages.bodies[cage]]
        island = islands.label[cages.bodies[cage]]
        if islands.states[island].solving == 1:
            residual = cages.residuals[cage] - islands.states[island].cg_alpha * gathered(
                cages, cage, body, system.product
            )
            system.norms[islands.places[cages.bodies[cage]]] = precondition(
                cages, cage, body, particles, residual, system
            )


@wp.func
def newton_move(body: Body, particles: Particles, change: wp.array[vec6]):  # type: ignore[no-untyped-def]
    """The corners' arms at the end of the trial step, and what `change` would add to them, in m."""
    places = corners3()
    moves = corners3()
    dt = particles.substeps[particles.body[body.first_particle]].dt
    for k in range(4):
        particle = body.first_particle + body.particle_count - 4 + k
        places[k] = (
            particles.position[particle]
            - particles.position[particle - k]
            + dt * linear(particles.trial[particle])
        )
        moves[k] = dt * linear(change[particle])
    return arms_of(places), arms_of(moves)


@wp.kernel
def limit_rotations(
    launch: LaunchRange,
    cages: Cages,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    change: wp.array[vec6],
    summaries: wp.array[StepSummary],
) -> None:
    for cage in grid_stride(launch, wp.tid()):
        body = bodies[cages.bodies[cage]]
        if islands.states[islands.label[cages.bodies[cage]]].iterating == 1:
            arms, moves = newton_move(body, particles, change)
            rotation = wp.length(spin_for(arms, moment_of(arms, moves)))
            if rotation > LARGEST_NEWTON_ROTATION:
                place = islands.places[cages.bodies[cage]]
                summaries[place].step_limit = wp.min(
                    summaries[place].step_limit, LARGEST_NEWTON_ROTATION / rotation
                )
                summaries[place].step_limited = 1


@wp.kernel
def retract_steps(
    launch: LaunchRange,
    cages: Cages,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    change: wp.array[vec6],
) -> None:
    """Make the Newton step's rotation exact. A straight step would stretch the body, and lock it."""
    for cage in grid_stride(launch, wp.tid()):
        body = bodies[cages.bodies[cage]]
        step_length = islands.states[islands.label[cages.bodies[cage]]].step_length
        if step_length > ZERO:
            arms, moves = newton_move(body, particles, change)
            rotation = step_length * spin_for(arms, moment_of(arms, moves))
            straight = arms + step_length * moves
            corners = (rotated(straight - spun(arms, rotation), rotation) - straight) / (
                step_length * particles.substeps[particles.body[body.first_particle]].dt
            )
            for k in range(4):
                corners[k] = corners[k] + linear(change[body.first_particle + body.particle_count - 4 + k])
            spread(cages, cage, body, corners, change)
