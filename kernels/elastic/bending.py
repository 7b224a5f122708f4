"""The bending of shells. Its energy is a constant quadratic form in the changes of the dihedral angles.

A stencil is an edge with the two triangles beside it, as in Grinspun et al. (2003). The Gauss-Newton Hessian
is applied without a matrix, which would be three times the membrane's. Each angle also counts
`damping` times its rate.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, TINY, ZERO, f64, joined, linear, mat33, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.thresholds import SLIVER_SQUARED_HEIGHT
from mime_warp.kernels.base.tracing import is_traced
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.edges import edge_changes, edges_of
from mime_warp.kernels.types.aggregates import Aggregates, add_block, entry_of, is_stored
from mime_warp.kernels.types.islands import Islands, island_at
from mime_warp.kernels.types.linear_system import TermSums
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)

COUPLED = wp.constant(5)  # a stencil's own edge, and the other edges of its two triangles
coupled_weights = wp.types.vector(5, f64)
coupled_numbers = wp.types.vector(5, wp.int32)


@wp.struct
class BendingStencil:
    particles: wp.vec4i  # the two ends of its edge, and the two vertices opposite
    body: int
    rest: f64  # rad


@wp.struct
class Coupling:
    """A stencil's row of the quadratic form, with the diagonal entry first."""

    others: coupled_numbers
    weights: coupled_weights  # N m


@wp.struct
class AngleTrial:
    """An angle from rest [rad], and its rate along the Newton step [rad/s], at the step length on trial."""

    angle: f64
    rate: f64
    modelled_angle: f64  # as Newton's quadratic model predicts it
    modelled_rate: f64


@wp.struct
class BendingStencils:
    items: wp.array[BendingStencil]
    couplings: wp.array[Coupling]
    damping: wp.array[f64]  # s
    corner_starts: wp.array[int]  # (particles + 1,)
    corners: wp.array[int]  # into `gradients`, by particle
    gradients: wp.array[vec3]  # (4 stencils,) rad/m
    angles: wp.array[f64]  # rad from rest, with damping, at the trial velocities
    changes: wp.array[f64]  # rad: what the search direction would add to them
    moments: wp.array[f64]  # N m: the quadratic form's matrix times `angles`, or times `changes`
    trials: wp.array[AngleTrial]


@wp.func
def dihedral_angle(edge: vec3, first: vec3, second: vec3):  # type: ignore[no-untyped-def]
    """The angle between the two triangles' normals, and its gradient by each argument.

    The arguments are the vectors from the edge's start to its end, and to the two opposite vertices.
    """
    one = wp.cross(edge, first)
    other = wp.cross(second, edge)
    square = wp.length_sq(edge)
    length = wp.sqrt(square)
    angle = wp.atan2(wp.dot(wp.cross(one, other), edge), length * wp.dot(one, other))
    least = SLIVER_SQUARED_HEIGHT * square * square + TINY
    by_first = -length / wp.max(wp.length_sq(one), least) * one
    by_second = -length / wp.max(wp.length_sq(other), least) * other
    by_edge = -(ONE / wp.max(square, TINY)) * (
        wp.dot(first, edge) * by_first + wp.dot(second, edge) * by_second
    )
    return angle, by_edge, by_first, by_second


@wp.func
def damped_angle(particles: Particles, stencils: BendingStencils, index: int, angle: f64, dt: f64) -> f64:
    """In rad from rest: the angle whose elastic moment is the whole moment of a step that ends at `angle`."""
    result = angle - stencils.items[index].rest
    if stencils.damping[index] > ZERO:
        edges = edges_of(particles, stencils.items[index].particles, particles.trial, ZERO)
        start, _by_edge, _by_first, _by_second = dihedral_angle(edges[0], edges[1], edges[2])
        result += stencils.damping[index] / dt * (angle - start)
    return result


@wp.func
def linear_rate(stencils: BendingStencils, index: int, velocities: wp.array[vec6]) -> f64:
    corners = stencils.items[index].particles
    rate = f64(ZERO)
    for k in range(4):
        rate += wp.dot(stencils.gradients[4 * index + k], linear(velocities[corners[k]]))
    return rate


@wp.kernel
def linearise_stencils(
    launch: LaunchRange, particles: Particles, islands: Islands, stencils: BendingStencils
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        if islands.states[islands.label[stencils.items[index].body]].iterating == 0:
            continue
        corners = stencils.items[index].particles
        dt = particles.substeps[stencils.items[index].body].dt
        edges = edges_of(particles, corners, particles.trial, dt)
        angle, by_edge, by_first, by_second = dihedral_angle(edges[0], edges[1], edges[2])
        stencils.gradients[4 * index] = -(by_edge + by_first + by_second)
        stencils.gradients[4 * index + 1] = by_edge
        stencils.gradients[4 * index + 2] = by_first
        stencils.gradients[4 * index + 3] = by_second
        stencils.angles[index] = damped_angle(particles, stencils, index, angle, dt)


@wp.kernel
def find_changes(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    direction: wp.array[vec6],
    stencils: BendingStencils,
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        if islands.states[islands.label[stencils.items[index].body]].solving == 1:
            time = particles.substeps[stencils.items[index].body].dt + stencils.damping[index]
            stencils.changes[index] = time * linear_rate(stencils, index, direction)


@wp.kernel
def find_moments(launch: LaunchRange, angles: wp.array[f64], stencils: BendingStencils) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        moment = f64(ZERO)
        coupling = stencils.couplings[index]
        for k in range(COUPLED):
            moment += coupling.weights[k] * angles[coupling.others[k]]
        stencils.moments[index] = moment


@wp.func
def moments_on(stencils: BendingStencils, particle: int) -> vec3:
    """In N: the sum of each moment times its angle's gradient."""
    total = vec3()
    for place in range(stencils.corner_starts[particle], stencils.corner_starts[particle + 1]):
        corner = stencils.corners[place]
        total += stencils.moments[corner >> 2] * stencils.gradients[corner]
    return total


@wp.kernel
def gather_forces(
    launch: LaunchRange, particles: Particles, islands: Islands, stencils: BendingStencils, sums: TermSums
) -> None:
    """Sum each particle's bending force, and its diagonal block, which uses only the form's diagonal."""
    for rank in grid_stride(launch, wp.tid()):
        particle = item_at(launch, rank)
        if islands.states[island_at(particles, islands, particle)].iterating == 0:
            continue
        sums.force[particle] = sums.force[particle] - moments_on(stencils, particle)
        if is_traced():
            continue
        dt = particles.substeps[particles.body[particle]].dt
        block = mat33()
        for place in range(stencils.corner_starts[particle], stencils.corner_starts[particle + 1]):
            corner = stencils.corners[place]
            weight = (dt + stencils.damping[corner >> 2]) * stencils.couplings[corner >> 2].weights[0]
            block += wp.outer(weight * stencils.gradients[corner], stencils.gradients[corner])
        sums.diagonal[particle] = sums.diagonal[particle] + block


@wp.kernel
def gather_products(
    launch: LaunchRange, particles: Particles, islands: Islands, stencils: BendingStencils, sums: TermSums
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        particle = item_at(launch, rank)
        if islands.states[island_at(particles, islands, particle)].solving == 1:
            sums.product[particle] = sums.product[particle] + moments_on(stencils, particle)


@wp.func
def coarse_gradient(stencils: BendingStencils, aggregates: Aggregates, corner: int) -> vec6:
    """Of an angle, by the twist of the aggregate of one of its corners, through that corner."""
    arm = aggregates.arms[stencils.items[corner >> 2].particles[corner & 3]]
    return joined(stencils.gradients[corner], wp.cross(arm, stencils.gradients[corner]))


@wp.kernel
def project_stencils(
    launch: LaunchRange, particles: Particles, stencils: BendingStencils, aggregates: Aggregates
) -> None:
    """By the form's diagonal alone. An aggregate's motion does not bend the stencils within it."""
    for index in grid_stride(launch, wp.tid()):
        own = aggregates.items[index]
        for member in range(own.members.first, wp.where(aggregates.is_used[index] == 1, own.members.end, 0)):
            particle = aggregates.members[member]
            for place in range(stencils.corner_starts[particle], stencils.corner_starts[particle + 1]):
                stencil = stencils.corners[place] >> 2
                others = wp.vec4i()
                for k in range(4):
                    others[k] = aggregates.of[stencils.items[stencil].particles[k]]
                if others == wp.vec4i(index):
                    continue
                weight = (particles.substeps[own.body].dt + stencils.damping[stencil]) * stencils.couplings[
                    stencil
                ].weights[0]
                gradient = weight * coarse_gradient(stencils, aggregates, stencils.corners[place])
                for k in range(4):
                    if is_stored(aggregates, index, others[k]):
                        block = wp.outer(gradient, coarse_gradient(stencils, aggregates, 4 * stencil + k))
                        add_block(aggregates, entry_of(aggregates, index, others[k]), block)


@wp.kernel
def try_angles(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    step: wp.array[vec6],
    stencils: BendingStencils,
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        island = islands.label[stencils.items[index].body]
        if islands.states[island].line_search_trial == 0:
            continue
        corners = stencils.items[index].particles
        changes = edge_changes(corners, step)
        time = particles.substeps[island].dt
        length = islands.states[island].step_length
        edges = edges_of(particles, corners, particles.trial, time) + length * time * changes
        angle, by_edge, by_first, by_second = dihedral_angle(edges[0], edges[1], edges[2])
        trial = AngleTrial()
        trial.angle = damped_angle(particles, stencils, index, angle, time)
        trial.rate = (
            wp.dot(by_edge, changes[0]) + wp.dot(by_first, changes[1]) + wp.dot(by_second, changes[2])
        )
        trial.modelled_rate = linear_rate(stencils, index, step)
        reach = length * (time + stencils.damping[index])
        trial.modelled_angle = stencils.angles[index] + reach * trial.modelled_rate
        stencils.trials[index] = trial


@wp.kernel
def gather_slope_errors(
    launch: LaunchRange, particles: Particles, islands: Islands, stencils: BendingStencils, sums: TermSums
) -> None:
    """Sum how the true slope differs from Newton's model. Each stencil counts once, at its first corner."""
    for rank in grid_stride(launch, wp.tid()):
        particle = item_at(launch, rank)
        if islands.states[island_at(particles, islands, particle)].line_search_trial == 0:
            continue
        error = f64(ZERO)
        for place in range(stencils.corner_starts[particle], stencils.corner_starts[particle + 1]):
            if stencils.corners[place] & 3 == 0:
                own = stencils.trials[stencils.corners[place] >> 2]
                coupling = stencils.couplings[stencils.corners[place] >> 2]
                for k in range(COUPLED):
                    other = stencils.trials[coupling.others[k]]
                    error += coupling.weights[k] * (
                        other.angle * own.rate - other.modelled_angle * own.modelled_rate
                    )
        sums.slope_error[particle] = sums.slope_error[particle] + error
