"""The triangles of shells: their forces and stiffness in the plane, and how far they may be stretched."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, HUGE, ONE, TINY, ZERO, f64, linear, vec2, vec3, vec4, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.thresholds import (
    KEPT_STRAIN_MARGIN,
    LEAST_MOVE_FRACTION,
    LIMIT_BACKTRACK,
    MOST_LIMIT_BACKTRACKS,
    NEARLY_TAUT,
    STIFF_RATIO,
    STRAIN_BARRIER_ONSET,
)
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.damping import plane_viscous_stress, viscous_moduli, with_plane_damping
from mime_warp.kernels.elastic.edges import edge_change, edge_of
from mime_warp.kernels.elastic.membrane import (
    MembraneMaterial,
    Stretch,
    hessian_block,
    in_axes,
    intended_stretches,
    projected_hessian,
    response,
    stretch_of,
    tilting_of,
)
from mime_warp.kernels.types.islands import Islands, island_at
from mime_warp.kernels.types.linear_system import ELEMENT_BLOCKS, Elements
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)


@wp.struct
class Triangle:
    particles: wp.vec3i
    element: int
    gradients: vec4  # 1/m: of the shape functions of its second and third corners, in its plane at rest
    volume: f64  # m^3
    material: MembraneMaterial


@wp.func
def gradient_of(triangle: Triangle, corner: int) -> vec2:
    second = vec2(triangle.gradients[0], triangle.gradients[1])
    third = vec2(triangle.gradients[2], triangle.gradients[3])
    return wp.where(corner == 0, -(second + third), wp.where(corner == 1, second, third))


@wp.func
def stretch_at(triangle: Triangle, second: vec3, third: vec3) -> Stretch:
    """The triangle's stretch, given the edges from its first corner to its `second` and `third`."""
    g = triangle.gradients
    return stretch_of(g[0] * second + g[2] * third, g[1] * second + g[3] * third)


@wp.func
def start_metric(particles: Particles, triangle: Triangle, stretch: Stretch) -> vec3:
    """F^T F at the step's start, in the principal directions of `stretch`. See `plane_viscous_stress`."""
    origin = particles.position[triangle.particles[0]]
    second = particles.position[triangle.particles[1]] - origin
    third = particles.position[triangle.particles[2]] - origin
    by_second = in_axes(stretch, gradient_of(triangle, 1))
    by_third = in_axes(stretch, gradient_of(triangle, 2))
    along = by_second[0] * second + by_third[0] * third
    across = by_second[1] * second + by_third[1] * third
    return vec3(wp.length_sq(along), wp.length_sq(across), wp.dot(along, across))


@wp.func
def traction_of(stretch: Stretch, elastic: vec2, viscous: vec3, gradient: vec2) -> vec3:
    """The whole first Piola-Kirchhoff stress, times a shape function's gradient from `in_axes`."""
    damped = vec2(
        viscous[0] * gradient[0] + viscous[2] * gradient[1],
        viscous[2] * gradient[0] + viscous[1] * gradient[1],
    )
    pull = wp.cw_mul(elastic, gradient) + wp.cw_mul(stretch.values, damped)
    return pull[0] * stretch.frame[0] + pull[1] * stretch.frame[1]


@wp.kernel
def linearise_triangles(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    triangles: wp.array[Triangle],
    normals: wp.array[vec3],
    elements: Elements,
) -> None:
    """Forces and Hessian blocks at the trial velocities. `normals` is kept for the next iteration."""
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        triangle = triangles[index]
        corners = triangle.particles
        island = island_at(particles, islands, corners[0])
        if islands.states[island].iterating == 0:
            continue
        time = particles.substeps[island].dt
        second = edge_of(particles, corners[0], corners[1], particles.trial, time)
        stretch = stretch_at(
            triangle, second, edge_of(particles, corners[0], corners[2], particles.trial, time)
        )
        stresses, moduli = response(stretch.values, triangle.material)
        hessian = projected_hessian(stretch.values, stresses, moduli)
        intended = stretch.values
        if islands.states[island].stiffness_ratio > STIFF_RATIO:
            intended = intended_stretches(stretch, normals[index])
            intended_stresses, _moduli = response(intended, triangle.material)
            hessian.tilting = tilting_of(intended, intended_stresses)
        viscous_stress = vec3()
        if triangle.material.damping > ZERO:
            viscous = viscous_moduli(triangle.material.moduli, triangle.material.damping, time)
            start = start_metric(particles, triangle, stretch)
            viscous_stress = plane_viscous_stress(stretch.values, start, viscous)
            hessian = with_plane_damping(
                hessian, stretch.values, plane_viscous_stress(intended, start, viscous), viscous
            )
        normals[index] = stretch.frame[2]
        for a in range(3):
            gradient = triangle.volume * in_axes(stretch, gradient_of(triangle, a))
            elements.forces[4 * triangle.element + a] = -traction_of(
                stretch, stresses, viscous_stress, gradient
            )
            for b in range(a + 1):
                block = hessian_block(
                    stretch, hessian, time * gradient, in_axes(stretch, gradient_of(triangle, b))
                )
                elements.blocks[ELEMENT_BLOCKS * triangle.element + a * (a + 1) // 2 + b] = block


@wp.func
def without_rotation(second: vec3, third: vec3, second_change: vec3, third_change: vec3):  # type: ignore[no-untyped-def]
    """Remove the triangle's rigid rotation from the changes of two edges. `step/line_search.py` says why."""
    doubled_area = wp.max(wp.length(wp.cross(second, third)), TINY)
    normal = wp.cross(second, third) / doubled_area
    spin = HALF * (wp.dot(second_change, third) - wp.dot(third_change, second)) / doubled_area * normal
    return (
        second_change - wp.dot(second_change, normal) * normal - wp.cross(spin, second),
        third_change - wp.dot(third_change, normal) * normal - wp.cross(spin, third),
    )


@wp.kernel
def evaluate_triangles(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    step: wp.array[vec6],
    triangles: wp.array[Triangle],
    elements: Elements,
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        triangle = triangles[item_at(launch, rank)]
        corners = triangle.particles
        island = island_at(particles, islands, corners[0])
        if islands.states[island].line_search_trial == 0:
            continue
        time = particles.substeps[island].dt
        reach = time * islands.states[island].step_length
        second_change = edge_change(corners[0], corners[1], step)
        third_change = edge_change(corners[0], corners[2], step)
        second = edge_of(particles, corners[0], corners[1], particles.trial, time)
        third = edge_of(particles, corners[0], corners[2], particles.trial, time)
        if islands.states[island].stiffness_ratio > STIFF_RATIO:
            second_change, third_change = without_rotation(second, third, second_change, third_change)
        stretch = stretch_at(triangle, second + reach * second_change, third + reach * third_change)
        stresses, _moduli = response(stretch.values, triangle.material)
        viscous_stress = vec3()
        if triangle.material.damping > ZERO:
            viscous = viscous_moduli(triangle.material.moduli, triangle.material.damping, time)
            start = start_metric(particles, triangle, stretch)
            viscous_stress = plane_viscous_stress(stretch.values, start, viscous)
        on_second = traction_of(stretch, stresses, viscous_stress, in_axes(stretch, gradient_of(triangle, 1)))
        on_third = traction_of(stretch, stresses, viscous_stress, in_axes(stretch, gradient_of(triangle, 2)))
        slope = wp.dot(on_second, second_change) + wp.dot(on_third, third_change)
        elements.slopes[triangle.element] = triangle.volume * slope


@wp.kernel
def limit_triangles(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    change: wp.array[vec6],
    triangles: wp.array[Triangle],
    elements: Elements,
) -> None:
    """The fraction of a move that keeps each triangle within its strain limit. See `limit_tets` for the move.

    The greater stretch is convex along a straight move, so it is enough to check the move's ends.
    """
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        triangle = triangles[index]
        corners = triangle.particles
        elements.limits[triangle.element] = ONE
        island = island_at(particles, islands, corners[0])
        if triangle.material.limit >= HUGE or islands.states[island].active == 0:
            continue
        dt = particles.substeps[island].dt
        second = edge_of(particles, corners[0], corners[1], particles.trial, dt)
        third = edge_of(particles, corners[0], corners[2], particles.trial, dt)
        start = stretch_at(triangle, second, third).values[0]
        if change.shape[0] > 0:
            second_move = dt * linear(change[corners[1]] - change[corners[0]])
            third_move = dt * linear(change[corners[2]] - change[corners[0]])
        else:
            if islands.states[island].iterations > 0 and start < triangle.material.limit:
                continue  # Newton's result is within the limit, so the whole move to it is allowed
            second_move = second - edge_of(particles, corners[0], corners[1], particles.safe, dt)
            third_move = third - edge_of(particles, corners[0], corners[2], particles.safe, dt)
            second -= second_move
            third -= third_move
            start = stretch_at(triangle, second, third).values[0]
        margin = wp.max(triangle.material.limit - start, ZERO)
        # Near the limit, each move may use less of the margin, or many moves would wear it down to zero.
        slackness = wp.min(
            margin / (NEARLY_TAUT * STRAIN_BARRIER_ONSET * (triangle.material.limit - ONE)), ONE
        )
        most = start + slackness * (ONE - KEPT_STRAIN_MARGIN) * margin
        fraction = f64(ONE)
        for _ in range(MOST_LIMIT_BACKTRACKS):
            if (
                stretch_at(triangle, second + fraction * second_move, third + fraction * third_move).values[0]
                <= most
            ):
                break
            fraction *= LIMIT_BACKTRACK
        elements.limits[triangle.element] = wp.where(fraction > LEAST_MOVE_FRACTION, fraction, ZERO)
