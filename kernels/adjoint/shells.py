"""The forces of shells in a solved substep, as in `elastic/triangles.py` and `bending.py`. All is traced."""

import warp as wp

from mime_warp.kernels.adjoint.arithmetic import applied_plus, combination, counts, product, product_plus
from mime_warp.kernels.adjoint.principal_axes import Principal, frozen_moduli, shear_stresses, spread_apart
from mime_warp.kernels.base.algebra import ONE, ZERO, mat33, vec2, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.thresholds import LEAST_STRETCH
from mime_warp.kernels.base.tracing import frozen
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.bending import BendingStencils, dihedral_angle
from mime_warp.kernels.elastic.damping import stress_of_change, viscous_moduli
from mime_warp.kernels.elastic.membrane import MembraneMaterial, response, stretch_of
from mime_warp.kernels.elastic.triangles import Triangle
from mime_warp.kernels.types.islands import Islands, island_at
from mime_warp.kernels.types.linear_system import Elements
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)


@wp.func
def sides_of(triangle: Triangle, points: wp.array[vec3]) -> mat33:
    """Its first two columns lead from the first corner to the others."""
    origin = points[triangle.particles[0]]
    return wp.matrix_from_cols(
        points[triangle.particles[1]] - origin, points[triangle.particles[2]] - origin, vec3()
    )


@wp.func
def plane_principal_of(triangle: Triangle, points: wp.array[vec3]):  # type: ignore[no-untyped-def]
    """And the gradients of its second and third corners' shape functions in those axes, as rows."""
    g = triangle.gradients
    gradients = mat33(g[0], g[1], ZERO, g[2], g[3], ZERO, ZERO, ZERO, ZERO)
    sides = sides_of(triangle, points)
    columns = wp.transpose(product(frozen(sides), frozen(gradients)))
    stretch = stretch_of(columns[0], columns[1])
    axis = stretch.axis
    right = mat33(axis[0], -axis[1], ZERO, axis[1], axis[0], ZERO, ZERO, ZERO, ZERO)
    gradients = product(gradients, right)
    own = product(stretch.frame, product(sides, gradients))
    spread = spread_apart(vec3(stretch.values[0], stretch.values[1], ZERO))
    return Principal(wp.transpose(stretch.frame), own, right, spread), gradients


@wp.func
def membrane_stress(axes: Principal, material: MembraneMaterial) -> mat33:
    """U^T P V, with no damping."""
    own = axes.own
    plain = MembraneMaterial(
        frozen_moduli(material.moduli), frozen(material.limit), frozen(material.strength), ZERO
    )
    stresses, _moduli = response(vec2(own[0, 0], own[1, 1]), material)
    values, _slopes = response(vec2(axes.spread[0], axes.spread[1]), plain)
    shears = shear_stresses(axes, vec3(values[0], values[1], ZERO), 0, 1)
    tilting = wp.cw_div(frozen(stresses), wp.max(vec2(axes.spread[0], axes.spread[1]), vec2(LEAST_STRETCH)))
    return wp.matrix_from_rows(
        vec3(stresses[0], shears[0], ZERO),
        vec3(shears[1], stresses[1], ZERO),
        vec3(tilting[0] * own[2, 0], tilting[1] * own[2, 1], ZERO),
    )


@wp.kernel
def load_triangles(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    ends: wp.array[vec3],
    triangles: wp.array[Triangle],
    elements: Elements,
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        triangle = triangles[item_at(launch, rank)]
        island = island_at(particles, islands, triangle.particles[0])
        if islands.states[island].iterating == 0:
            continue
        axes, gradients = plane_principal_of(triangle, ends)
        material = triangle.material
        stress = membrane_stress(axes, material)
        if counts(material.damping):
            start = product(sides_of(triangle, particles.position), gradients)
            change = product(wp.transpose(axes.own), axes.own) - product(wp.transpose(start), start)
            viscous = viscous_moduli(material.moduli, material.damping, particles.substeps[island].dt)
            stress = product_plus(axes.own, stress_of_change(change, viscous), stress)
        first = 4 * triangle.element
        for k in range(2):
            pull = applied_plus(stress, -triangle.volume * gradients[k], vec3())
            elements.forces[first + 1 + k] = applied_plus(axes.left, pull, vec3())
        others = wp.matrix_from_rows(elements.forces[first + 1], elements.forces[first + 2], vec3())
        elements.forces[first] = combination(vec3(-ONE), others, vec3())


@wp.kernel
def bend_stencils(
    launch: LaunchRange,
    is_end: int,
    particles: Particles,
    islands: Islands,
    ends: wp.array[vec3],
    stencils: BendingStencils,
) -> None:
    """With `is_end` 0 it leaves the start's angles, where they are damped, for the next call."""
    points = wp.where(is_end == 1, ends, particles.position)
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        stencil = stencils.items[index]
        is_damped = counts(stencils.damping[index])
        if not (is_end == 1 or is_damped) or islands.states[islands.label[stencil.body]].iterating == 0:
            continue
        corners = stencil.particles
        origin = points[corners[0]]
        angle, by_edge, by_first, by_second = dihedral_angle(
            points[corners[1]] - origin, points[corners[2]] - origin, points[corners[3]] - origin
        )
        if is_end == 1:
            others = wp.matrix_from_rows(by_edge, by_first, by_second)
            stencils.gradients[4 * index] = combination(vec3(-ONE), others, vec3())
            for k in range(3):
                stencils.gradients[4 * index + 1 + k] = others[k]
            if is_damped:
                rate = (angle - stencils.angles[index]) / particles.substeps[stencil.body].dt
                angle += stencils.damping[index] * rate
            angle -= stencil.rest
        stencils.angles[index] = angle
