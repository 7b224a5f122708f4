"""The drag on rods, by resistive force theory. Beyond the Stokes range, Morison's terms are added to it."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, TAU, f64, identity, mat33, vec2, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS

wp.set_module_options(OPTIONS)

CYLINDER_DRAG = f64(1.1)  # the coefficient of a long cylinder in a cross flow, below the drag crisis


@wp.struct
class WettedVertex:
    neighbours: wp.vec2i  # the rows before and after it; -1 at an end
    owner: int  # the row of its drag
    nodal_row: int  # in the rod's ports
    radius: f64  # m
    density: f64  # kg/m^3, of the fluid
    coefficients: vec2  # Pa s: the Stokes drag on a unit of length, along the rod and across it


@wp.kernel
def resist_rods(
    launch: LaunchRange,
    vertices: wp.array[WettedVertex],
    positions: wp.array[vec3],
    velocities: wp.array[vec3],
    is_uniform: int,
    flows: wp.array[vec3],
    resistances: wp.array[mat33],
    forces: wp.array[vec3],
) -> None:
    """`flows` are by drag if the flow `is_uniform`, and otherwise by vertex."""
    for row in grid_stride(launch, wp.tid()):
        own = vertices[row]
        flow = flows[wp.where(is_uniform == 1, own.owner, row)]
        resistance = mat33()
        force = vec3()
        for side in range(2):
            if own.neighbours[side] >= 0:
                edge = positions[own.neighbours[side]] - positions[row]
                length = HALF * wp.length(edge)
                along = wp.outer(wp.normalize(edge), wp.normalize(edge))
                across = identity() - along
                stokes = length * (own.coefficients[0] * along + own.coefficients[1] * across)
                # The quadratic drag, linearised about the present slip.
                slip = across * (velocities[row] - flow)
                secant = CYLINDER_DRAG * own.density * own.radius * length * wp.length(slip)
                tangent = secant * (across + wp.outer(wp.normalize(slip), wp.normalize(slip)))
                resistance += stokes + tangent
                force += (stokes + tangent) * flow + secant * slip
        resistances[row] = resistance
        forces[row] = force


@wp.kernel
def add_masses(
    launch: LaunchRange, vertices: wp.array[WettedVertex], positions: wp.array[vec3], masses: wp.array[mat33]
) -> None:
    """A cylinder that accelerates across its axis takes its own volume of fluid along."""
    for row in grid_stride(launch, wp.tid()):
        own = vertices[row]
        mass = mat33()
        for side in range(2):
            if own.neighbours[side] >= 0:
                edge = positions[own.neighbours[side]] - positions[row]
                mass += wp.length(edge) * (identity() - wp.outer(wp.normalize(edge), wp.normalize(edge)))
        masses[own.nodal_row] = HALF * HALF * TAU * own.density * own.radius * own.radius * mass
