"""Projects the system's matrix on the rigid motions of the aggregates: P^T H P, a row by each thread."""

import warp as wp

from mime_warp.kernels.base.algebra import ZERO, f64, identity, joined, linear, mat33, mat66, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.thresholds import COARSE_RATIO
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.aggregates import Aggregates, add_block, entry_of, is_stored
from mime_warp.kernels.types.contacts import ContactWorkspace
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.linear_system import ElasticHessian, LinearSystem
from mime_warp.kernels.types.particles import Body, Particles, stiffness_ratio

wp.set_module_options(OPTIONS)


@wp.func
def projected(first_arm: vec3, block: mat33, second_arm: vec3) -> mat66:
    """The `block` between two vertices, as one between the twists of their aggregates."""
    turning = wp.matrix_from_rows(
        wp.cross(second_arm, block[0]), wp.cross(second_arm, block[1]), wp.cross(second_arm, block[2])
    )
    x = joined(block[0], turning[0])
    y = joined(block[1], turning[1])
    z = joined(block[2], turning[2])
    return wp.matrix_from_rows(
        x,
        y,
        z,
        first_arm[1] * z - first_arm[2] * y,
        first_arm[2] * x - first_arm[0] * z,
        first_arm[0] * y - first_arm[1] * x,
    )


@wp.kernel
def choose_aggregates(
    launch: LaunchRange,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    aggregates: Aggregates,
    any_used: wp.array[int],
) -> None:
    """Only a body that is stiff, or that barriers stiffen, uses its own. Else block Jacobi is quicker."""
    for index in grid_stride(launch, wp.tid()):
        own = aggregates.items[index]
        ratio = stiffness_ratio(bodies[own.body], particles.substeps[own.body], bodies[own.body].vertex_mass)
        island = islands.states[islands.label[own.body]]
        is_stiff = ratio >= COARSE_RATIO or island.is_squeezed == 1 or island.cuts > ZERO
        is_used = island.iterating == 1 and is_stiff
        aggregates.is_used[index] = int(is_used)
        if is_used:
            raise_flag(any_used)


@wp.kernel
def place_members(launch: LaunchRange, particles: Particles, aggregates: Aggregates) -> None:
    for place in grid_stride(launch, wp.tid()):
        particle = aggregates.members[place]
        own = aggregates.items[aggregates.of[particle]]
        first = aggregates.members[own.members.first]
        move = particles.substeps[own.body].dt * linear(particles.trial[particle] - particles.trial[first])
        aggregates.arms[particle] = particles.position[particle] - particles.position[first] + move


@wp.kernel
def project_rows(
    launch: LaunchRange,
    particles: Particles,
    hessian: ElasticHessian,
    workspace: ContactWorkspace,
    system: LinearSystem,
    aggregates: Aggregates,
) -> None:
    """Of inertia, drag, elements and contacts. A term that gives products may add its own."""
    for index in grid_stride(launch, wp.tid()):
        if aggregates.is_used[index] == 0:
            continue
        own = aggregates.items[index]
        for entry in range(own.row, entry_of(aggregates, index, index) + 1):
            aggregates.is_filled[entry] = 0
        weight = aggregates.weights[own.body]
        for place in range(own.members.first, own.members.end):
            particle = aggregates.members[place]
            arm = aggregates.arms[particle]
            sliding = system.sliding[particle] * identity()
            if particles.resistance.shape[0] > 0:
                sliding += particles.resistance[particle].sliding / particles.substeps[own.body].inertia_dt
            add_block(aggregates, entry_of(aggregates, index, index), projected(arm, sliding, arm))
            for stored in range(hessian.starts[particle], hessian.starts[particle + 1]):
                other = hessian.columns[stored]
                if is_stored(aggregates, index, aggregates.of[other]):
                    block = projected(arm, weight * hessian.blocks[stored], aggregates.arms[other])
                    add_block(aggregates, entry_of(aggregates, index, aggregates.of[other]), block)
            for member in range(workspace.starts[particle], workspace.ends[particle]):
                contact = workspace.entries[member].contact
                for slot in range(workspace.slots):
                    other = workspace.jacobians[contact].particles[slot]
                    share = f64(workspace.entries[member].weight * workspace.jacobians[contact].weights[slot])
                    if other >= 0 and share != ZERO:
                        if is_stored(aggregates, index, aggregates.of[other]):
                            block = projected(
                                arm, share * workspace.linearised[contact].matrix, aggregates.arms[other]
                            )
                            add_block(aggregates, entry_of(aggregates, index, aggregates.of[other]), block)
