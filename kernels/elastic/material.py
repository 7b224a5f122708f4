"""Makes the kernels of tets and their patches for a material: an energy of the principal stretches."""

import sys
from typing import Any, NamedTuple

import warp as wp

from mime_warp.kernels.base.algebra import TWO, ZERO, f64, mat33, symmetric_part, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.spectral import svd
from mime_warp.kernels.base.thresholds import (
    KEPT_HESSIAN_CHANGE,
    KEPT_HESSIAN_RATIO,
    ROUGH_SOLVES,
    STIFF_RATIO,
    VOLUME_BARRIER_ONSET,
)
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.damping import viscous_moduli, viscous_stress, with_damping
from mime_warp.kernels.elastic.edges import edge_changes, edges_of
from mime_warp.kernels.elastic.isotropic import (
    Moduli,
    ProjectedHessian,
    SolidMaterial,
    cofactor_matrix,
    cofactors_of,
    hessian_block,
    project,
    volume_barrier,
    volume_barrier_response,
    volume_hessian,
)
from mime_warp.kernels.elastic.patches import (
    Load,
    Patches,
    bears_load,
    gather_dilation_gradients,
    linear_rates,
    load_change,
    mean_deformations,
    mean_of,
)
from mime_warp.kernels.elastic.tets import Dilations, Tets, gradient_of, modelled_stress
from mime_warp.kernels.types.islands import Island, Islands, island_at
from mime_warp.kernels.types.linear_system import ELEMENT_BLOCKS, Elements, TermSums
from mime_warp.kernels.types.particles import Particles


class Material(NamedTuple):
    """Warp functions of F, with the barrier on small volumes, and the kernels that use them."""

    energy: Any  # J/m^3
    stress: Any  # Pa: the first Piola-Kirchhoff one
    projected_hessian: Any
    dilation: Any
    linearise: Any
    evaluate: Any
    linearise_patches: Any
    evaluate_patches: Any
    # As they were given, for `adjoint/solids.py`
    gradient: Any
    stress_weights: Any


@wp.func
def without_rotation(rate: mat33, deformation: mat33) -> mat33:
    """The `rate` of F, less its spin; see `step/line_search.py`.

    A slight shear of a flattened element has a great spin, and taking that out would strain it more.
    """
    straining = symmetric_part(rate * wp.inverse(deformation)) * deformation
    return wp.where(wp.ddot(straining, straining) <= TWO * wp.ddot(rate, rate), straining, rate)


@wp.func
def is_outdated(deformation: mat33, linearised: mat33) -> bool:
    """Whether a tet needs a new Hessian, the costliest part of an iteration. The last is of `linearised`."""
    change = deformation - linearised
    has_moved = wp.ddot(change, change) > KEPT_HESSIAN_CHANGE * KEPT_HESSIAN_CHANGE
    return has_moved or wp.determinant(deformation) < VOLUME_BARRIER_ONSET


def isotropic_material(
    module: str, energy: Any, gradient: Any, hessian: Any, dilation: Any, stress_weights: Any = None
) -> Material:
    """From Warp functions of the stretches (vec3) and `Moduli`: the energy density, and its two derivatives.

    The energy must be mu times a function of the stretches, plus lambda / 2 times the square of a `dilation`.
    That is a function of F, which also returns its gradient by F.
    `stress_weights` is optional, and saves an SVD if the dilation is `volume_dilation`. From F, its
    determinant and `Moduli`, it gives the weights of F and of its cofactors in the stress.
    The kernels are compiled with the Python `module` of that name.
    """
    wp.set_module_options(OPTIONS, sys.modules[module])

    @wp.func
    def stress_by_svd(deformation: mat33, moduli: Moduli) -> mat33:
        left, stretches, right = svd(deformation)
        return left * wp.diag(gradient(stretches, moduli)) * wp.transpose(right)

    @wp.func
    def stress_by_weights(deformation: mat33, moduli: Moduli) -> mat33:
        scale, pressure = stress_weights(deformation, wp.determinant(deformation), moduli)
        return scale * deformation + pressure * cofactor_matrix(deformation)

    own_stress = stress_by_weights if stress_weights else stress_by_svd

    @wp.func
    def whole_energy(deformation: mat33, material: SolidMaterial) -> f64:
        _left, stretches, _right = svd(deformation)
        return energy(stretches, material.moduli) + volume_barrier(
            wp.determinant(deformation), material.barrier
        )

    @wp.func
    def whole_stress(deformation: mat33, start: mat33, material: SolidMaterial, dt: f64) -> mat33:
        """At the end of a step of `dt`, in which F goes from `start` to `deformation`."""
        result = own_stress(deformation, material.moduli)
        ratio = wp.determinant(deformation)
        if ratio < VOLUME_BARRIER_ONSET:
            pressure, _stiffness = volume_barrier_response(ratio, material.barrier)
            result += pressure * cofactor_matrix(deformation)
        if material.damping > ZERO:
            viscous = viscous_moduli(material.moduli, material.damping, dt)
            result += deformation * viscous_stress(deformation, start, viscous)
        return result

    @wp.func
    def stress_against_rotation(
        island: Island, whole: mat33, start: mat33, moduli: Moduli, modelled: wp.array[mat33], index: int
    ) -> mat33:
        """The stress for the geometric stiffness of a tet or a patch: as a rule, its `whole` stress.

        A straight step stretches what it rotates, and that passing stress would lock a stiff body. So it
        takes the stress in the last iteration's quadratic model, which balances the loads. The step's first,
        rough iteration has no good model, so the second takes the stress at the step's start.
        """
        if island.stiffness_ratio <= STIFF_RATIO or island.iterations == 0 or modelled.shape[0] == 0:
            return whole
        if island.solves == 1 and island.iterations == 1:
            return own_stress(start, moduli)
        return modelled[index]

    @wp.func
    def projected_hessian(
        deformation: mat33, geometric: mat33, material: SolidMaterial, dt: f64
    ) -> ProjectedHessian:
        """`geometric` is the stress that resists rotation: see `stress_against_rotation`."""
        left, stretches, right = svd(deformation)
        pressure, stiffness = volume_barrier_response(wp.determinant(deformation), material.barrier)
        first = gradient(stretches, material.moduli) + pressure * cofactors_of(stretches)
        second = hessian(stretches, material.moduli) + volume_hessian(stretches, pressure, stiffness)
        result = project(left, stretches, right, first, second, geometric)
        if material.damping > ZERO:
            result = with_damping(result, stretches, viscous_moduli(material.moduli, material.damping, dt))
        return result

    @wp.func
    def damped_dilation(deformation: mat33, start: mat33, damping: f64, dt: f64):  # type: ignore[no-untyped-def]
        """The dilation plus `damping` times its rate, and the gradient of the dilation alone."""
        value, by_deformation = dilation(deformation)
        if damping > ZERO:
            earlier, _gradient = dilation(start)
            value = value + damping / dt * (value - earlier)
        return value, by_deformation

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
            start = wp.transpose(edges_of(particles, tet.particles, particles.trial, ZERO)) * tet.gradients
            deformation = (
                wp.transpose(edges_of(particles, tet.particles, particles.trial, dt)) * tet.gradients
            )
            whole = whole_stress(deformation, start, tet.material, dt)
            traction = -tet.volume * whole
            for a in range(4):
                elements.forces[4 * element + a] = traction * gradient_of(tet.gradients, a)
            stiffness = tet.material.barrier * tet.volume * wp.ddot(tet.gradients, tet.gradients)
            is_stiff = dt * dt * stiffness > KEPT_HESSIAN_RATIO * particles.mass[tet.particles[0]]
            is_stiff = is_stiff or islands.states[island].stiffness_ratio > STIFF_RATIO
            is_dragging = islands.states[island].solves > ROUGH_SOLVES
            if is_stiff or is_dragging or is_outdated(deformation, tets.linearised[index]):
                tets.linearised[index] = deformation
                geometric = stress_against_rotation(
                    islands.states[island], whole, start, tet.material.moduli, tets.modelled_stresses, index
                )
                projected = projected_hessian(deformation, geometric, tet.material, dt)
                for a in range(4):
                    own = dt * tet.volume * gradient_of(tet.gradients, a)
                    for b in range(a + 1):
                        block = hessian_block(projected, own, gradient_of(tet.gradients, b))
                        elements.blocks[ELEMENT_BLOCKS * element + a * (a + 1) // 2 + b] = block
            if tets.are_cages == 0:
                value, by_deformation = damped_dilation(deformation, start, tet.material.damping, dt)
                tets.dilations.values[index] = tet.volume * value
                for a in range(4):
                    own = tet.volume * gradient_of(tet.gradients, a)
                    tets.dilations.gradients[4 * index + a] = by_deformation * own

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
            element = tets.first_element + index
            length = islands.states[island].step_length
            is_stiff = islands.states[island].stiffness_ratio > STIFF_RATIO
            if tets.are_cages == 0 and is_stiff:
                tets.modelled_stresses[index] = modelled_stress(tet, elements, element, length * changes)
            rate = wp.transpose(changes) * tet.gradients
            deformation = wp.transpose(edges) * tet.gradients
            if tets.are_cages == 1 or is_stiff:
                rate = without_rotation(rate, deformation)
            start = wp.transpose(edges_of(particles, tet.particles, particles.trial, ZERO)) * tet.gradients
            deformation += length * dt * rate
            whole = whole_stress(deformation, start, tet.material, dt)
            elements.slopes[element] = tet.volume * wp.ddot(whole, rate)
            if tets.are_cages == 0:
                value, by_deformation = damped_dilation(deformation, start, tet.material.damping, dt)
                tets.dilations.values[index] = tet.volume * value
                tets.dilations.rates[index] = tet.volume * wp.ddot(by_deformation, rate)

    @wp.kernel(name="linearise_patches", module=module)
    def linearise_patches(
        launch: LaunchRange, particles: Particles, islands: Islands, dilations: Dilations, patches: Patches
    ) -> None:
        for rank in grid_stride(launch, wp.tid()):
            index = item_at(launch, rank)
            patch = patches.items[index]
            island = island_at(particles, islands, patch.particle)
            if islands.states[island].iterating == 0 or not bears_load(patch):
                continue
            dt = particles.substeps[island].dt
            start, deformation = mean_deformations(particles, patches, index, particles.trial, dt)
            tension = patch.lam * mean_of(patches, index, dilations.values)
            whole = whole_stress(deformation, start, patch.material, dt)
            patches.loads[index] = Load(patch.volume * whole, patch.volume * tension)
            whole += tension * cofactor_matrix(deformation)
            geometric = stress_against_rotation(
                islands.states[island], whole, start, patch.material.moduli, patches.modelled_stresses, index
            )
            patches.hessians[index] = projected_hessian(deformation, geometric, patch.material, dt)
            gather_dilation_gradients(patches, index, dilations.gradients)

    @wp.kernel(name="evaluate_patches", module=module)
    def evaluate_patches(
        launch: LaunchRange,
        particles: Particles,
        islands: Islands,
        step: wp.array[vec6],
        dilations: Dilations,
        patches: Patches,
        sums: TermSums,
    ) -> None:
        for rank in grid_stride(launch, wp.tid()):
            index = item_at(launch, rank)
            patch = patches.items[index]
            island = island_at(particles, islands, patch.particle)
            if islands.states[island].line_search_trial == 0 or not bears_load(patch):
                continue
            dt = particles.substeps[island].dt
            length = islands.states[island].step_length
            rate, dilation_rate = linear_rates(patches, index, step)
            load = patches.loads[index]
            change = load_change(patches, index, rate, dilation_rate, dt)
            model = Load(load.stress + length * change.stress, load.tension + length * change.tension)
            modelled = wp.ddot(model.stress, rate) + model.tension * dilation_rate
            start, deformation = mean_deformations(particles, patches, index, particles.trial, dt)
            if islands.states[island].stiffness_ratio > STIFF_RATIO:
                pressure = model.tension * cofactor_matrix(deformation + length * dt * rate)
                patches.modelled_stresses[index] = (model.stress + pressure) / patch.volume
                rate = without_rotation(rate, deformation)
            deformation += length * dt * rate
            whole = whole_stress(deformation, start, patch.material, dt)
            tension = patch.lam * mean_of(patches, index, dilations.values)
            slope = patch.volume * (wp.ddot(whole, rate) + tension * mean_of(patches, index, dilations.rates))
            sums.slope_error[patch.particle] = sums.slope_error[patch.particle] + slope - modelled

    functions = whole_energy, whole_stress, projected_hessian, dilation
    kernels = linearise, evaluate, linearise_patches, evaluate_patches
    return Material(*functions, *kernels, gradient, stress_weights)
