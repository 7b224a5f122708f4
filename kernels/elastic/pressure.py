"""Pressure on closed walls of triangles. Its energy is minus the pressure times the volume within.

Its Hessian is not positive. It cancels the stiffness against rotation that the walls get from their tension,
so without it an inflated ball would hardly roll. It is taken only for a pressure that the walls already bear,
and is dropped for the rest of a substep in which it has made the whole system indefinite.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, TWO, ZERO, f64, linear, mat33, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.tracing import is_traced
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.edges import edge_change, edge_of
from mime_warp.kernels.types.clock import Clock, is_cold, may_commit
from mime_warp.kernels.types.islands import Islands, island_at
from mime_warp.kernels.types.linear_system import ELEMENT_BLOCKS, Elements
from mime_warp.kernels.types.particles import Body, Particles
from mime_warp.kernels.types.summaries import StepSummary

wp.set_module_options(OPTIONS)

SIX = f64(6.0)


@wp.struct
class Chambers:
    """A row for each copy of each node, in each world."""

    pressures: wp.array[f64]  # Pa
    borne: wp.array[f64]  # Pa: in the last substep
    modelled: wp.array[f64]  # Pa: in the Hessian
    particles: wp.array[int]  # one of its body's, which is free if any is
    walls: wp.array[wp.vec4i]  # a triangle's particles, counter-clockwise seen from the wall; and its row
    first_element: int


@wp.kernel
def begin_chambers(
    launch: LaunchRange, particles: Particles, chambers: Chambers, disturbed: wp.array[int]
) -> None:
    """`disturbed` gets a particle of each body whose pressure has changed, or else -1."""
    for row in grid_stride(launch, wp.tid()):
        particle = chambers.particles[row]
        borne = wp.where(is_cold(particles.substeps[particles.body[particle]]), ZERO, chambers.borne[row])
        chambers.modelled[row] = wp.clamp(chambers.pressures[row], wp.min(borne, ZERO), wp.max(borne, ZERO))
        disturbed[row] = wp.where(chambers.pressures[row] != borne, particle, -1)


@wp.kernel
def linearise_walls(
    launch: LaunchRange, particles: Particles, islands: Islands, chambers: Chambers, elements: Elements
) -> None:
    """A triangle's part is not the derivative of a volume of its own, but the parts add up to the whole's."""
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        wall = chambers.walls[index]
        island = island_at(particles, islands, wall[0])
        if islands.states[island].iterating == 0:
            continue
        dt = particles.substeps[island].dt
        second = edge_of(particles, wall[0], wall[1], particles.trial, dt)
        third = edge_of(particles, wall[0], wall[2], particles.trial, dt)
        element = chambers.first_element + index
        first_block = ELEMENT_BLOCKS * element
        for a in range(3):
            elements.forces[4 * element + a] = chambers.pressures[wall[3]] / SIX * wp.cross(second, third)
            elements.blocks[first_block + a * (a + 3) // 2] = mat33()
        if is_traced():
            continue
        # Each pair of corners is coupled through the arm from their middle to the other corner.
        scale = dt * chambers.modelled[wall[3]] / SIX
        elements.blocks[first_block + 1] = wp.skew(-scale * (third - HALF * second))
        elements.blocks[first_block + 3] = wp.skew(scale * (second - HALF * third))
        elements.blocks[first_block + 4] = wp.skew(scale * HALF * (second + third))


@wp.kernel
def evaluate_walls(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    step: wp.array[vec6],
    chambers: Chambers,
    elements: Elements,
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        wall = chambers.walls[index]
        island = island_at(particles, islands, wall[0])
        if islands.states[island].line_search_trial == 0:
            continue
        dt = particles.substeps[island].dt
        reach = dt * islands.states[island].step_length
        second = edge_of(particles, wall[0], wall[1], particles.trial, dt)
        third = edge_of(particles, wall[0], wall[2], particles.trial, dt)
        normal = wp.cross(
            second + reach * edge_change(wall[0], wall[1], step),
            third + reach * edge_change(wall[0], wall[2], step),
        )
        moves = linear(step[wall[0]] + step[wall[1]] + step[wall[2]])
        elements.slopes[chambers.first_element + index] = (
            -chambers.pressures[wall[3]] / SIX * wp.dot(normal, moves)
        )


@wp.kernel
def judge_chambers(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    chambers: Chambers,
    summaries: wp.array[StepSummary],
) -> None:
    """Conjugate gradients stop where they meet no positive curvature, which must not pass for convergence."""
    for row in grid_stride(launch, wp.tid()):
        body = particles.body[chambers.particles[row]]
        island = islands.states[islands.label[body]]
        has_stopped = island.iterating == 1 and island.cg_iterations > 0 and island.cg_alpha == ZERO
        if has_stopped and chambers.modelled[row] != ZERO:
            chambers.modelled[row] = ZERO
            summaries[islands.places[body]].error = wp.max(summaries[islands.places[body]].error, TWO)


@wp.kernel
def commit_chambers(
    launch: LaunchRange, clock: Clock, bodies: wp.array[Body], particles: Particles, chambers: Chambers
) -> None:
    for row in grid_stride(launch, wp.tid()):
        if may_commit(clock, bodies[particles.body[chambers.particles[row]]].world):
            chambers.borne[row] = chambers.pressures[row]
