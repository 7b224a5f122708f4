"""The forces of tets and their patches in a solved substep, as `elastic/material.py` has them. All is traced.

A patch's tension is handed to its tets, which takes fewer entries than the gradient of its dilation would.
"""

from functools import cache
from typing import Any, NamedTuple

import warp as wp

from mime_warp.kernels.adjoint.arithmetic import (
    applied_plus,
    combination,
    counts,
    dot_plus,
    mixture,
    product,
    product_plus,
)
from mime_warp.kernels.adjoint.principal_axes import frozen_moduli, principal_of, stress_from
from mime_warp.kernels.base.algebra import ONE, THREE, ZERO, f64, mat33, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.thresholds import VOLUME_BARRIER_ONSET
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.damping import stress_of_change, viscous_moduli
from mime_warp.kernels.elastic.isotropic import (
    SolidMaterial,
    cofactor_matrix,
    volume_barrier_response,
    volume_dilation,
)
from mime_warp.kernels.elastic.material import Material
from mime_warp.kernels.elastic.materials import corotated
from mime_warp.kernels.elastic.patches import Load, Patches, mean_of
from mime_warp.kernels.elastic.tets import Tets
from mime_warp.kernels.types.islands import Islands, island_at
from mime_warp.kernels.types.linear_system import Elements, TermSums
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)


@wp.struct
class Strained:
    """A tet or a patch."""

    deformation: mat33
    dilation: f64
    by_dilation: mat33  # its gradient by F


@wp.struct
class Start:
    """Of one that is damped, as the substep begins."""

    metric: mat33  # F^T F
    dilation: f64


@wp.struct
class SolidBalance:
    ends: wp.array[vec3]  # m: see `SystemAssembly.ends`
    strains: wp.array[Strained]
    tet_starts: wp.array[Start]
    # Cages have none of these.
    dilations: wp.array[f64]  # as `Dilations.values`
    patches_of: wp.array[wp.vec4i]  # by tet; -1 if it is in none
    patch_metrics: wp.array[mat33]  # as in `Start`
    loads: wp.array[Load]  # by patch; but its tension is in Pa


@wp.func
def dilation_of_volume(deformation: mat33):  # type: ignore[no-untyped-def]
    cofactors = cofactor_matrix(deformation)
    return dot_plus(deformation[0], cofactors[0], -ONE), cofactors


@wp.func
def dilation_of_stretches(deformation: mat33):  # type: ignore[no-untyped-def]
    axes = principal_of(deformation)
    return dot_plus(wp.get_diag(axes.own), vec3(ONE), -THREE), stress_from(axes, vec3(ONE), vec3(ONE))


# For each material's `dilation`, the one that is traced.
DILATIONS = {volume_dilation: dilation_of_volume, corotated.dilation: dilation_of_stretches}


@wp.func
def metric_of(deformation: mat33) -> mat33:
    columns = wp.transpose(deformation)
    metric = mat33()
    for i in range(3):
        for j in range(i + 1):
            metric[i, j] = dot_plus(columns[i], columns[j], ZERO)
            metric[j, i] = metric[i, j]
    return metric


@wp.func
def with_viscous(stress: mat33, deformation: mat33, start: mat33, material: SolidMaterial, dt: f64) -> mat33:
    """`start` is the metric."""
    if not counts(material.damping):
        return stress
    viscous = viscous_moduli(material.moduli, material.damping, dt)
    return product_plus(deformation, stress_of_change(metric_of(deformation) - start, viscous), stress)


@wp.func
def mean_deformation(patches: Patches, index: int, points: wp.array[vec3]) -> mat33:
    """Its members are taken three at a time."""
    total = mat33()
    end = patches.member_starts[index + 1]
    for first in range(patches.member_starts[index], end, 3):
        places = mat33()
        gradients = mat33()
        for k in range(wp.min(end - first, 3)):
            places[k] = points[patches.members[first + k].particle]
            gradients[k] = patches.members[first + k].gradient
        total = product_plus(wp.transpose(places), gradients, total)
    return total


@wp.func
def is_iterating(particles: Particles, islands: Islands, particle: int) -> bool:
    return islands.states[island_at(particles, islands, particle)].iterating == 1


@wp.kernel
def gather_patch_forces(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    patches: Patches,
    solids: SolidBalance,
    sums: TermSums,
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        particle = patches.items[index].particle
        if is_iterating(particles, islands, particle) and counts(patches.items[index].material.moduli.mu):
            force = sums.force[particle]
            for place in range(patches.member_starts[index], patches.member_starts[index + 1]):
                stress = solids.loads[patches.mirrors[place].patch].stress
                force = applied_plus(stress, -patches.mirrored_gradients[place], force)
            sums.force[particle] = force


class SolidKernels(NamedTuple):
    """The first two take `is_end`: 0 to note the substep's start, and then 1."""

    strain_tets: Any
    load_patches: Any
    load_tets: Any


def _elastic_stress(material: Material) -> Any:
    """A function of a `Strained`, a tension against its dilation and a `SolidMaterial`. With the barrier."""
    gradient, weights = material.gradient, material.stress_weights

    @wp.func
    def by_weights(strained: Strained, tension: f64, own: SolidMaterial) -> mat33:
        ratio = ONE + strained.dilation
        scale, pressure = weights(strained.deformation, ratio, own.moduli)
        if ratio < VOLUME_BARRIER_ONSET:
            barrier, _stiffness = volume_barrier_response(ratio, own.barrier)
            pressure += barrier
        return mixture(scale, strained.deformation, pressure + tension, strained.by_dilation)

    @wp.func
    def by_stretches(strained: Strained, tension: f64, own: SolidMaterial) -> mat33:
        axes = principal_of(strained.deformation)
        plain = frozen_moduli(own.moduli)
        stress = stress_from(axes, gradient(wp.get_diag(axes.own), own.moduli), gradient(axes.spread, plain))
        if axes.spread[0] * axes.spread[1] * axes.spread[2] < VOLUME_BARRIER_ONSET:
            barrier, _stiffness = volume_barrier_response(wp.determinant(strained.deformation), own.barrier)
            stress += barrier * cofactor_matrix(strained.deformation)
        return mixture(ONE, stress, tension, strained.by_dilation)

    return by_weights if weights else by_stretches


@cache
def solid_kernels(material: Material) -> SolidKernels:
    """For one whose dilation is among the `DILATIONS`."""
    dilation, elastic_stress = DILATIONS[material.dilation], _elastic_stress(material)
    has_weights = material.stress_weights is not None

    @wp.kernel
    def strain_tets(
        launch: LaunchRange,
        is_end: int,
        particles: Particles,
        islands: Islands,
        tets: Tets,
        solids: SolidBalance,
    ) -> None:
        points = wp.where(is_end == 1, solids.ends, particles.position)
        for rank in grid_stride(launch, wp.tid()):
            index = item_at(launch, rank)
            is_damped = counts(tets.items[index].material.damping)
            corners = tets.items[index].particles
            if not (is_end == 1 or is_damped) or not is_iterating(particles, islands, corners[0]):
                continue
            origin = points[corners[0]]
            edges = wp.matrix_from_cols(
                points[corners[1]] - origin, points[corners[2]] - origin, points[corners[3]] - origin
            )
            deformation = product(edges, tets.items[index].gradients)
            value, by_deformation = dilation(deformation)
            if is_end == 0:
                solids.tet_starts[index] = Start(metric_of(deformation), value)
                continue
            solids.strains[index] = Strained(deformation, value, by_deformation)
            if tets.are_cages == 0:
                if is_damped:
                    dt = particles.substeps[particles.body[corners[0]]].dt
                    change = value - solids.tet_starts[index].dilation
                    value += tets.items[index].material.damping / dt * change
                solids.dilations[index] = tets.items[index].volume * value

    @wp.kernel
    def load_patches(
        launch: LaunchRange,
        is_end: int,
        particles: Particles,
        islands: Islands,
        patches: Patches,
        solids: SolidBalance,
    ) -> None:
        points = wp.where(is_end == 1, solids.ends, particles.position)
        for rank in grid_stride(launch, wp.tid()):
            index = item_at(launch, rank)
            patch = patches.items[index]
            if not is_iterating(particles, islands, patch.particle):
                continue
            load = Load()
            if is_end == 1 and counts(patch.lam):
                load.tension = patch.lam * mean_of(patches, index, solids.dilations)
            if counts(patch.material.moduli.mu) and (is_end == 1 or counts(patch.material.damping)):
                deformation = mean_deformation(patches, index, points)
                if is_end == 0:
                    solids.patch_metrics[index] = metric_of(deformation)
                    continue
                strained = Strained(deformation, ZERO, mat33())
                if wp.static(has_weights):
                    value, by_deformation = dilation(deformation)
                    strained = Strained(deformation, value, by_deformation)
                dt = particles.substeps[particles.body[patch.particle]].dt
                stress = elastic_stress(strained, ZERO, patch.material)
                stress = with_viscous(stress, deformation, solids.patch_metrics[index], patch.material, dt)
                load.stress = patch.volume * stress
            solids.loads[index] = load

    @wp.kernel
    def load_tets(
        launch: LaunchRange,
        particles: Particles,
        islands: Islands,
        tets: Tets,
        solids: SolidBalance,
        elements: Elements,
    ) -> None:
        for rank in grid_stride(launch, wp.tid()):
            index = item_at(launch, rank)
            tet = tets.items[index]
            if not is_iterating(particles, islands, tet.particles[0]):
                continue
            tension = f64(ZERO)
            if tets.are_cages == 0:
                for k in range(wp.where(solids.patches_of[index][0] < 0, 0, 4)):
                    tension += solids.loads[solids.patches_of[index][k]].tension
            strained = solids.strains[index]
            dt = particles.substeps[particles.body[tet.particles[0]]].dt
            stress = elastic_stress(strained, f64(0.25) * tension, tet.material)
            stress = with_viscous(
                stress, strained.deformation, solids.tet_starts[index].metric, tet.material, dt
            )
            forces = product(-tet.volume * tet.gradients, wp.transpose(stress))
            first = 4 * (tets.first_element + index)
            elements.forces[first] = combination(vec3(-ONE), forces, vec3())
            for k in range(3):
                elements.forces[first + 1 + k] = forces[k]

    return SolidKernels(strain_tets, load_patches, load_tets)
