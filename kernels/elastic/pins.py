"""Pins that are soft or may let go. Each of their vertices has a spring to an anchor.

A spring's span is state, so its anchor moves with a vertex that is written. The anchor of a pin with a mount
is a particle of next to no mass, which the link carries as it does a pinned vertex.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ZERO, f64, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.springs import Springs, span_rate
from mime_warp.kernels.elastic.vertices import Solved, VertexHistory, elastic_force, with_force
from mime_warp.kernels.types.clock import Clock, is_cold, may_commit
from mime_warp.kernels.types.islands import Islands, island_at
from mime_warp.kernels.types.linear_system import LinearSystem
from mime_warp.kernels.types.particles import DEPENDENT, Body, Particles
from mime_warp.kernels.types.summaries import StepSummary

wp.set_module_options(OPTIONS)


@wp.struct
class PinnedBody:
    body: int
    springs: Span
    is_fixed: int  # 1 if it has a pin of the plain sort too


@wp.func
def pulls(springs: Springs, index: int) -> bool:
    """Now, or in the last substep, whose force its vertex remembers."""
    return springs.is_acting[index] == 1 or wp.length_sq(springs.spans[index]) > ZERO


@wp.kernel
def switch_springs(
    launch: LaunchRange, enabled: wp.array[f64], chosen: wp.array[wp.vec2i], springs: Springs
) -> None:
    """`chosen` has the springs of one pin, each with its row of the command."""
    for place in grid_stride(launch, wp.tid()):
        index = chosen[place][0]
        is_used = springs.items[index].stiffness > ZERO
        springs.is_acting[index] = int(is_used and enabled[chosen[place][1]] >= HALF)


@wp.kernel
def mark_bodies(
    launch: LaunchRange, pinned: wp.array[PinnedBody], springs: Springs, bodies: wp.array[Body]
) -> None:
    for row in grid_stride(launch, wp.tid()):
        is_held = pinned[row].is_fixed
        for index in range(pinned[row].springs.first, pinned[row].springs.end):
            is_held = is_held | springs.is_acting[index]
        bodies[pinned[row].body].pinned = is_held


@wp.kernel
def place_anchors(
    launch: LaunchRange,
    springs: Springs,
    histories: wp.array[VertexHistory],
    particles: Particles,
    released: wp.array[int],
) -> None:
    """Once the vertices are predicted. `released` gets the vertex of each spring that lets go, or else -1."""
    for index in grid_stride(launch, wp.tid()):
        vertex = springs.items[index].particles[0]
        anchor = springs.items[index].particles[1]
        released[index] = wp.where(springs.is_acting[index] == 0 and pulls(springs, index), vertex, -1)
        if anchor >= 0:
            is_first = is_cold(particles.substeps[particles.body[anchor]])
            particles.position[anchor] = particles.position[vertex] - springs.spans[index]
            particles.predicted[anchor] = particles.trial[vertex]
            particles.trial[anchor] = particles.trial[vertex]
            particles.memories[anchor].weight = particles.memories[vertex].weight
            particles.memories[anchor].force = wp.where(is_first, vec3(), histories[index].memory)


@wp.kernel
def ground_islands(
    launch: LaunchRange,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    springs: Springs,
    system: LinearSystem,
    summaries: wp.array[StepSummary],
) -> None:
    """An island that a spring holds to the world does not keep its momentum."""
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        vertex = springs.items[index].particles[0]
        is_iterating = islands.states[island_at(particles, islands, vertex)].iterating == 1
        if is_iterating and springs.items[index].particles[1] < 0 and pulls(springs, index):
            body = particles.body[vertex]
            system.grounded[vertex] = 1
            summaries[islands.places[body] + vertex - bodies[body].first_particle].grounded = 1


@wp.kernel
def commit_springs(
    launch: LaunchRange,
    clock: Clock,
    bodies: wp.array[Body],
    particles: Particles,
    solved: Solved,
    springs: Springs,
    histories: wp.array[VertexHistory],
) -> None:
    """The anchor of a spring that has let go follows its vertex, and takes hold of it wherever it then is."""
    for index in grid_stride(launch, wp.tid()):
        spring = springs.items[index]
        world = bodies[particles.body[spring.particles[0]]].world
        if not may_commit(clock, world):
            continue
        substep = clock.substeps[world]
        span = vec3()
        history = VertexHistory()
        if springs.is_acting[index] == 1:
            span = springs.spans[index] + substep.dt * span_rate(spring, particles.safe)
            if spring.particles[1] >= 0:
                if particles.role[spring.particles[1]] == DEPENDENT:
                    force = elastic_force(spring.particles[1], particles, solved)
                    history = with_force(histories[index], force, substep)
        springs.spans[index] = span
        histories[index] = history
