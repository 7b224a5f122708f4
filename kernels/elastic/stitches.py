"""Stitches: threads from the vertices of one body to points on the triangles of another."""

import warp as wp

from mime_warp.kernels.base.algebra import f64, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.springs import Springs
from mime_warp.kernels.types.particles import Body, Particles

wp.set_module_options(OPTIONS)


@wp.kernel
def measure_threads(launch: LaunchRange, particles: Particles, springs: Springs) -> None:
    for index in grid_stride(launch, wp.tid()):
        spring = springs.items[index]
        span = vec3()
        for k in range(1, 4):
            arm = particles.position[spring.particles[k]] - particles.position[spring.particles[0]]
            span += spring.weights[k] * arm
        springs.spans[index] = span
        springs.is_acting[index] = 1


@wp.kernel
def collect_imbalances(
    launch: LaunchRange, owners: wp.array[int], imbalances: wp.array[vec3], by_body: wp.array[vec3]
) -> None:
    for row in grid_stride(launch, wp.tid()):
        by_body[owners[row]] = imbalances[row]


@wp.kernel
def share_imbalances(
    launch: LaunchRange,
    bodies: wp.array[Body],
    masses: wp.array[f64],
    owners: wp.array[int],
    by_body: wp.array[vec3],
    imbalances: wp.array[vec3],
) -> None:
    """The elastic forces of stitched bodies add up to nothing only over them all. See `Vertices`."""
    for row in grid_stride(launch, wp.tid()):
        body = int(bodies[owners[row]].first_sibling)
        first = by_body[body]  # differences from it leave no rounding where this is done twice
        excess = vec3()
        mass = f64(0.0)
        is_held = int(0)
        while body >= 0:
            excess += masses[body] * (by_body[body] - first)
            mass += masses[body]
            is_held = is_held | bodies[body].pinned
            body = bodies[body].next_sibling
        imbalances[row] = wp.where(is_held == 1, vec3(), first + excess / mass)
