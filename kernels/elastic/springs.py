"""Springs on a weighted sum of up to four particles: those of soft pins, and the threads of stitches.

One that spans the vector d has the energy k max(|d| - length, 0)^2 / 2. It never pushes, so that is convex.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, ZERO, f64, identity, linear, mat33, vec3, vec4, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.tracing import is_traced
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.islands import Islands, island_at
from mime_warp.kernels.types.linear_system import ELEMENT_BLOCKS, Elements
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)


@wp.struct
class Spring:
    particles: wp.vec4i  # -1 for those that it lacks
    weights: vec4
    stiffness: f64  # N/m
    length: f64  # m


@wp.struct
class Springs:
    items: wp.array[Spring]
    spans: wp.array[vec3]  # m, at the substep's start
    is_acting: wp.array[int]  # in this substep
    first_element: int


@wp.func
def span_rate(spring: Spring, velocities: wp.array[vec6]) -> vec3:
    rate = vec3()
    for k in range(4):
        if spring.particles[k] >= 0:
            rate += spring.weights[k] * linear(velocities[spring.particles[k]])
    return rate


@wp.func
def unit_response(span: vec3, length: f64):  # type: ignore[no-untyped-def]
    """The energy's gradient and Hessian by the span, for a stiffness of 1 N/m."""
    if length == ZERO:
        return vec3(span), identity()
    distance = wp.length(span)
    if distance <= length:
        return vec3(), mat33()
    taut = ONE - length / distance
    return taut * span, taut * identity() + (ONE - taut) * wp.outer(span / distance, span / distance)


@wp.kernel
def linearise_springs(
    launch: LaunchRange, particles: Particles, islands: Islands, springs: Springs, elements: Elements
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        spring = springs.items[index]
        island = island_at(particles, islands, spring.particles[0])
        if islands.states[island].iterating == 0:
            continue
        dt = particles.substeps[island].dt
        gradient, hessian = unit_response(
            springs.spans[index] + dt * span_rate(spring, particles.trial), spring.length
        )
        element = springs.first_element + index
        for a in range(4):
            own = f64(springs.is_acting[index]) * spring.stiffness * spring.weights[a]
            elements.forces[4 * element + a] = -own * gradient
            if not is_traced():
                for b in range(a + 1):
                    block = dt * own * spring.weights[b] * hessian
                    elements.blocks[ELEMENT_BLOCKS * element + a * (a + 1) // 2 + b] = block


@wp.kernel
def evaluate_springs(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    step: wp.array[vec6],
    springs: Springs,
    elements: Elements,
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        spring = springs.items[index]
        island = island_at(particles, islands, spring.particles[0])
        if islands.states[island].line_search_trial == 0:
            continue
        change = span_rate(spring, step)
        rate = span_rate(spring, particles.trial) + islands.states[island].step_length * change
        gradient, _hessian = unit_response(
            springs.spans[index] + particles.substeps[island].dt * rate, spring.length
        )
        stiffness = f64(springs.is_acting[index]) * spring.stiffness
        elements.slopes[springs.first_element + index] = stiffness * wp.dot(gradient, change)
