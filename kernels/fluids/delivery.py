"""Adds the swimmers' loads to their ports."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TAU, THREE, TWO, ZERO, block_of, identity, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spatial import block_from, wrench_from
from mime_warp.kernels.base.tracing import varies
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.cavities import Cavities
from mime_warp.kernels.fluids.films import (
    Films,
    facing_area,
    film_reach,
    film_share,
    resolved_clearance,
    squeezed_share,
)
from mime_warp.kernels.fluids.inertia import excess_drag
from mime_warp.kernels.fluids.own_loads import wall_velocity
from mime_warp.kernels.fluids.types import BODY, LINK, Flows, FluidPorts, Shapes, Skin, Solids, Swimmers

wp.set_module_options(OPTIONS)


@wp.kernel
def deliver_rigid(launch: LaunchRange, solids: Solids, swimmers: Swimmers, ports: FluidPorts) -> None:
    for index in grid_stride(launch, wp.tid()):
        swimmer = swimmers.items[index]
        arm = solids.frames[swimmer.solid].arm
        loads = swimmers.loads[index]
        resistance = block_from(HALF * (loads.resistance + wp.transpose(loads.resistance)), arm)
        added_mass = block_from(loads.added_mass, arm)
        background = wrench_from(loads.background, arm)
        row = swimmer.resistance_row
        if solids.items[swimmer.solid].motion == BODY:
            ports.resistances[row] = ports.resistances[row] + resistance
            ports.backgrounds[swimmer.background_row] = ports.backgrounds[swimmer.background_row] + background
            if ports.added_masses.shape[0] > 0:
                ports.added_masses[row] = ports.added_masses[row] + added_mass
        elif solids.items[swimmer.solid].motion == LINK:
            ports.frame_wrenches[row] = ports.frame_wrenches[row] + background
            ports.frame_fluids[2 * row] = ports.frame_fluids[2 * row] + resistance
            ports.frame_fluids[2 * row + 1] = ports.frame_fluids[2 * row + 1] + added_mass


@wp.kernel
def deliver_skin(
    launch: LaunchRange,
    shapes: Shapes,
    solids: Solids,
    swimmers: Swimmers,
    skin: Skin,
    cavities: Cavities,
    films: Films,
    flows: Flows,
    pulls: wp.array[vec3],
    ports: FluidPorts,
) -> None:
    """Each vertex is tied to the velocity in `pulls` of its blob, which gives the blob its true force."""
    for place in grid_stride(launch, wp.tid()):
        own = skin.items[place]
        sample = skin.samples[place]
        index = swimmers.owners[own.point]
        swimmer = swimmers.items[index]
        shape = shapes.items[swimmer.shape]
        survey = swimmers.surveys[index]
        offset = sample.position - swimmers.positions[own.point]
        varying = flows.gradients[own.point] * offset
        traction = swimmer.viscosity * shape.traction * own.area
        resistance = traction * identity()
        force = traction * (pulls[own.point] + varying)
        if survey.wall >= 0 and survey.squeeze > ZERO:
            near = films.walls[own.point]
            if near.solid >= 0:
                clearance = near.distance + wp.dot(offset, near.normal) - swimmer.half_thickness
                inverse = ONE / wp.max(clearance - survey.shift, swimmer.roughness)
                shear = wp.max(inverse - ONE / resolved_clearance(shape, cavities.anchors[index]), ZERO)
                across = wp.outer(near.normal, near.normal)
                squeeze = survey.squeeze * squeezed_share(solids, near.solid, survey.film_mass)
                film = squeeze * inverse * inverse * across + shear * (identity() - across)
                share = film_share(swimmer, shape, near, film_reach(shape, survey))
                film *= share * swimmer.viscosity * facing_area(swimmer, sample, near.normal)
                center = solids.frames[swimmer.solid].position
                foot = sample.position - clearance * near.normal - center
                resistance += film
                force += film * wall_velocity(
                    solids, survey, cavities.anchors[index], center, near.solid, foot, foot
                )
        row = swimmer.resistance_row + own.vertex
        if (swimmer.density > ZERO or varies(swimmer.density)) and ports.nodal_added_masses.shape[0] > 0:
            # Both act across the surface, and add up to those of the whole shape.
            normal = wp.normalize(sample.area)
            across = wp.outer(normal, normal)
            loads = swimmers.loads[index]
            added_mass = own.area / shape.area * wp.trace(block_of(loads.added_mass, 0, 0)) * across
            ports.nodal_added_masses[row] = ports.nodal_added_masses[row] + added_mass
            force += (
                added_mass * loads.acceleration
                + own.area / shape.area * swimmer.density * swimmer.volume * loads.acceleration
            )
            velocity = ports.velocities[swimmer.velocity_row + own.vertex]
            slip = velocity - flows.velocities[own.point] - varying
            width = TWO * shape.traction * shape.area / (THREE * TAU)  # of a ball with its resistance
            excess = excess_drag(swimmer.density * wp.length(slip) * width / swimmer.viscosity)
            secant = THREE * traction * excess[0] * across
            resistance += (ONE + excess[1]) * secant
            force += secant * ((ONE + excess[1]) * velocity - slip)
        ports.nodal_resistances[row] = ports.nodal_resistances[row] + resistance
        ports.nodal_forces[swimmer.background_row + own.vertex] = (
            ports.nodal_forces[swimmer.background_row + own.vertex] + force
        )
