"""The load on magnetised tets and triangles. A triangle's last corner is -1."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, HUGE, ONE, TINY, f64, mat33, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.rotation import nearest_turn
from mime_warp.kernels.base.thresholds import MOST_HALVINGS
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, limit_substep

wp.set_module_options(OPTIONS)

flux_limits = wp.types.vector(MOST_HALVINGS + 1, f64)  # T: that a substep can follow, by its halvings


@wp.struct
class Magnetised:
    corners: wp.vec4i  # rows of vertices
    inverse: mat33  # of the rows that `edges_of` gives at rest
    moment: vec3  # A m^2, in the axes of the rest shape


@wp.struct
class Matter:
    elements: wp.array[Magnetised]
    moments: wp.array[vec3]  # (elements,) A m^2: each corner's part, in the world's axes
    couples: wp.array[vec3]  # (4 elements,) N: the forces that make its torque
    starts: wp.array[int]  # (vertices + 1,)
    corners: wp.array[int]  # into `couples`, by vertex


@wp.func
def edges_of(positions: wp.array[vec3], corners: wp.vec4i) -> mat33:
    """Rows from the first corner. A triangle's third is its unit normal."""
    first = positions[corners[1]] - positions[corners[0]]
    second = positions[corners[2]] - positions[corners[0]]
    if corners[3] < 0:
        normal = wp.cross(first, second)
        return wp.matrix_from_rows(first, second, normal / wp.max(wp.length(normal), TINY))
    return wp.matrix_from_rows(first, second, positions[corners[3]] - positions[corners[0]])


@wp.kernel
def turn_elements(
    launch: LaunchRange, positions: wp.array[vec3], fluxes: wp.array[vec3], matter: Matter
) -> None:
    for index in grid_stride(launch, wp.tid()):
        element = matter.elements[index]
        count = wp.where(element.corners[3] < 0, 3, 4)
        edges = edges_of(positions, element.corners)
        moment = (element.moment * nearest_turn(element.inverse * edges)) / f64(count)
        torque = vec3()
        for k in range(count):
            torque += wp.cross(moment, fluxes[element.corners[k]])
        # A force of `spin` crossed with each shape function's gradient adds up to that torque alone.
        spin = HALF * torque
        if count == 3:
            spin = torque - HALF * wp.dot(torque, edges[2]) * edges[2]
        spin *= ONE / wp.max(wp.determinant(edges), TINY)
        total = vec3()
        for k in range(1, count):
            couple = wp.cross(spin, wp.cross(edges[k % 3], edges[(k + 1) % 3]))
            matter.couples[4 * index + k] = couple
            total += couple
        matter.couples[4 * index] = -total
        matter.moments[index] = moment


@wp.kernel
def limit_flux(
    launch: LaunchRange,
    clock: Clock,
    worlds: wp.array[int],
    owners: wp.array[int],
    strongest: wp.array[flux_limits],
    fluxes: wp.array[vec3],
) -> None:
    """`owners` gives each vertex's row of `worlds` and of `strongest`."""
    for vertex in grid_stride(launch, wp.tid()):
        world = worlds[owners[vertex]]
        halvings = clock.paces[world].halvings
        flux = wp.length(fluxes[vertex])
        if flux > strongest[owners[vertex]][halvings]:
            limit_substep(clock, world, HUGE)
        elif flux > strongest[owners[vertex]][wp.max(halvings - 1, 0)]:
            limit_substep(clock, world, ONE)


@wp.kernel
def load_vertices(
    launch: LaunchRange,
    matter: Matter,
    gradients: wp.array[mat33],
    moments: wp.array[vec3],
    forces: wp.array[vec3],
) -> None:
    for vertex in grid_stride(launch, wp.tid()):
        moment = vec3()
        force = vec3()
        for place in range(matter.starts[vertex], matter.starts[vertex + 1]):
            moment += matter.moments[matter.corners[place] // 4]
            force += matter.couples[matter.corners[place]]
        moments[vertex] = moment
        forces[vertex] = force + moment * gradients[vertex]
