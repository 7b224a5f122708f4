"""Makes the kernels of tets for a material, which is an energy of the principal stretches."""

import sys
from typing import Any, NamedTuple

import warp as wp

from mime_warp.kernels.base.algebra import f64, mat33, symmetric_part, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.thresholds import STIFF_RATIO, VOLUME_BARRIER_ONSET
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.edges import edge_changes, edges_of
from mime_warp.kernels.elastic.isotropic import (
    Moduli,
    ProjectedHessian,
    cofactor_matrix,
    cofactors_of,
    hessian_block,
    project,
    volume_barrier,
    volume_barrier_response,
    volume_hessian,
)
from mime_warp.kernels.elastic.tets import Tets, gradient_of
from mime_warp.kernels.types.islands import Islands, island_at
from mime_warp.kernels.types.linear_system import ELEMENT_BLOCKS, Elements
from mime_warp.kernels.types.particles import Particles


class Material(NamedTuple):
    """Warp functions of F and `Moduli`, with the barrier on small volumes, and the kernels that use them."""

    energy: Any  # J/m^3
    stress: Any  # Pa: the first Piola-Kirchhoff one
    projected_hessian: Any
    linearise: Any
    evaluate: Any


def isotropic_material(module: str, energy: Any, gradient: Any, hessian: Any, stress: Any = None) -> Material:
    """From Warp functions of the stretches (vec3) and `Moduli`: the energy density, and its two derivatives.

    `stress`, a function of F and `Moduli`, is optional. It saves an SVD where there is a closed form.
    The kernels are compiled with the Python `module` of that name.
    """
    wp.set_module_options(OPTIONS, sys.modules[module])

    @wp.func
    def stress_by_svd(deformation: mat33, moduli: Moduli) -> mat33:
        left, stretches, right = wp.svd3(deformation)
        return left * wp.diag(gradient(stretches, moduli)) * wp.transpose(right)

    own_stress = stress or stress_by_svd

    @wp.func
    def whole_energy(deformation: mat33, moduli: Moduli) -> f64:
        _left, stretches, _right = wp.svd3(deformation)
        return energy(stretches, moduli) + volume_barrier(wp.determinant(deformation), moduli)

    @wp.func
    def whole_stress(deformation: mat33, moduli: Moduli) -> mat33:
        result = own_stress(deformation, moduli)
        ratio = wp.determinant(deformation)
        if ratio < VOLUME_BARRIER_ONSET:
            pressure, _stiffness = volume_barrier_response(ratio, moduli)
            result += pressure * cofactor_matrix(deformation)
        return result

    @wp.func
    def projected_hessian(deformation: mat33, moduli: Moduli) -> ProjectedHessian:
        left, stretches, right = wp.svd3(deformation)
        pressure, stiffness = volume_barrier_response(wp.determinant(deformation), moduli)
        first = gradient(stretches, moduli) + pressure * cofactors_of(stretches)
        second = hessian(stretches, moduli) + volume_hessian(stretches, pressure, stiffness)
        return project(left, stretches, right, first, second)

    @wp.kernel(name="linearise_tets", module=module)
    def linearise(
        launch: LaunchRange, particles: Particles, islands: Islands, tets: Tets, elements: Elements
    ) -> None:
        for rank in grid_stride(launch, wp.tid()):
            index = item_at(launch, rank)
            tet = tets.items[index]
            island = island_at(particles, islands, tet.particles[0])
            if islands.states[island].iterating == 0:
                continue
            element = tets.first_element + index
            dt = particles.substeps[island].dt
            edges = edges_of(particles, tet.particles, particles.trial, dt)
            deformation = wp.transpose(edges) * tet.gradients
            traction = -tet.volume * whole_stress(deformation, tet.moduli)
            projected = projected_hessian(deformation, tet.moduli)
            for a in range(4):
                own = gradient_of(tet.gradients, a)
                elements.forces[4 * element + a] = traction * own
                for b in range(a + 1):
                    block = hessian_block(projected, dt * tet.volume * own, gradient_of(tet.gradients, b))
                    elements.blocks[ELEMENT_BLOCKS * element + a * (a + 1) // 2 + b] = block

    @wp.kernel(name="evaluate_tets", module=module)
    def evaluate(
        launch: LaunchRange,
        particles: Particles,
        islands: Islands,
        step: wp.array[vec6],
        tets: Tets,
        elements: Elements,
    ) -> None:
        for rank in grid_stride(launch, wp.tid()):
            index = item_at(launch, rank)
            tet = tets.items[index]
            island = island_at(particles, islands, tet.particles[0])
            if islands.states[island].line_search_trial == 0:
                continue
            changes = edge_changes(tet.particles, step)
            dt = particles.substeps[island].dt
            edges = edges_of(particles, tet.particles, particles.trial, dt)
            if tets.are_cages == 1 or islands.states[island].stiffness_ratio > STIFF_RATIO:
                changes = edges * symmetric_part(wp.inverse(edges) * changes)  # see `step/line_search.py`
            edges += islands.states[island].step_length * dt * changes
            whole = whole_stress(wp.transpose(edges) * tet.gradients, tet.moduli)
            elements.slopes[tets.first_element + index] = tet.volume * wp.ddot(
                whole, wp.transpose(changes) * tet.gradients
            )

    return Material(whole_energy, whole_stress, projected_hessian, linearise, evaluate)
