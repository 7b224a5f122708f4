"""Gathers what elements give to their particles: forces, Hessian blocks and limits of the step."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, f64, mat33, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.prefetch import ahead, fetch
from mime_warp.kernels.base.tracing import is_traced
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.islands import Islands, island_at
from mime_warp.kernels.types.linear_system import ElasticHessian, Elements, TermSums
from mime_warp.kernels.types.particles import Particles, elastic_weight

wp.set_module_options(OPTIONS)


@wp.kernel
def gather_elements(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    elements: Elements,
    sums: TermSums,
    hessian: ElasticHessian,
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        particle = item_at(launch, rank)
        if islands.states[island_at(particles, islands, particle)].iterating == 0:
            continue
        force = vec3()
        for place in range(elements.corner_starts[particle], elements.corner_starts[particle + 1]):
            fetch(elements.forces, ahead(elements.corners, place), 1)
            force += elements.forces[elements.corners[place]]
        sums.force[particle] = sums.force[particle] + force
        if is_traced():
            continue
        for block in range(hessian.starts[particle], hessian.starts[particle + 1]):
            total = mat33()
            for place in range(elements.source_starts[block], elements.source_starts[block + 1]):
                fetch(elements.blocks, ahead(elements.sources, place) // 2, 1)
                source = elements.blocks[elements.sources[place] // 2]
                total += wp.where(elements.sources[place] % 2 == 1, wp.transpose(source), source)
            hessian.blocks[block] = elastic_weight(particles, particle) * total


@wp.kernel
def gather_limits(launch: LaunchRange, elements: Elements, own: wp.array[f64], particles: Particles) -> None:
    """`own` has the limits that terms give by particle, unless it is empty."""
    for rank in grid_stride(launch, wp.tid()):
        particle = item_at(launch, rank)
        limit = f64(ONE)
        if own.shape[0] > 0:
            limit = own[particle]
        for place in range(elements.corner_starts[particle], elements.corner_starts[particle + 1]):
            limit = wp.min(limit, elements.limits[elements.corners[place] // 4])
        particles.step_limit[particle] = limit
