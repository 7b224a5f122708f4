"""The plastic flow of a solved substep, as the commits of `elastic/plastic_*.py` have it. All is traced."""

import warp as wp

from mime_warp.kernels.adjoint.arithmetic import product
from mime_warp.kernels.adjoint.principal_axes import frozen_moduli, principal_of, stretch_from
from mime_warp.kernels.adjoint.shells import plane_principal_of
from mime_warp.kernels.adjoint.solids import SolidBalance, mean_deformation
from mime_warp.kernels.base.algebra import ZERO, f64, identity, mat33, vec2, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.isotropic import Moduli
from mime_warp.kernels.elastic.materials.von_mises import flow_of
from mime_warp.kernels.elastic.membrane import plane_flow
from mime_warp.kernels.elastic.patches import Patches
from mime_warp.kernels.elastic.plastic_membranes import MembraneSet, plane_shed
from mime_warp.kernels.elastic.plastic_solids import SolidSet, shed_of
from mime_warp.kernels.elastic.tets import Tet
from mime_warp.kernels.elastic.triangles import Triangle
from mime_warp.kernels.elastic.yielding import Commit, has_moved
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)


@wp.func
def after_flow(earlier: SolidSet, trial: mat33, moduli: Moduli) -> SolidSet:
    axes = principal_of(trial)
    stretches = wp.get_diag(axes.own)
    flow = flow_of(stretches, moduli)
    if flow.plastic == ZERO:
        return earlier
    plain = frozen_moduli(moduli)
    values = shed_of(axes.spread, flow_of(axes.spread, plain), plain)
    change = stretch_from(axes, shed_of(stretches, flow, moduli), values, 3)
    return SolidSet(product(identity() + earlier.undoing, change) - identity(), earlier.strain + flow.plastic)


@wp.kernel
def commit_solids(
    launch: LaunchRange,
    commit: Commit,
    particles: Particles,
    tets: wp.array[Tet],
    patches: Patches,
    solids: SolidBalance,
    rows: wp.array[int],
    tet_sets: wp.array[SolidSet],
    patch_sets: wp.array[SolidSet],
) -> None:
    """Over the tets and then the patches. `rows` has each patch's row of its sets."""
    for index in grid_stride(launch, wp.tid()):
        place = index - tets.shape[0]
        if place < 0:
            if has_moved(commit, particles.body[tets[index].particles[0]]):
                trial = solids.strains[index].deformation
                tet_sets[index] = after_flow(tet_sets[index], trial, tets[index].material.moduli)
        elif has_moved(commit, particles.body[patches.items[place].particle]):
            trial = mean_deformation(patches, place, solids.ends)
            moduli = patches.items[place].material.moduli
            patch_sets[rows[place]] = after_flow(patch_sets[rows[place]], trial, moduli)


@wp.kernel
def commit_triangles(
    launch: LaunchRange,
    commit: Commit,
    particles: Particles,
    ends: wp.array[vec3],
    triangles: wp.array[Triangle],
    sets: wp.array[MembraneSet],
) -> None:
    for index in grid_stride(launch, wp.tid()):
        triangle = triangles[index]
        if not has_moved(commit, particles.body[triangle.particles[0]]):
            continue
        axes, _gradients = plane_principal_of(triangle, ends)
        moduli = triangle.material.moduli
        stretches = vec2(axes.own[0, 0], axes.own[1, 1])
        flow = plane_flow(stretches, moduli)
        if flow.plastic > ZERO:
            plain = frozen_moduli(moduli)
            spread = vec2(axes.spread[0], axes.spread[1])
            shed = plane_shed(stretches, flow, moduli)
            values = plane_shed(spread, plane_flow(spread, plain), plain)
            whole = stretch_from(axes, vec3(shed[0], shed[1], ZERO), vec3(values[0], values[1], ZERO), 2)
            unit = wp.identity(2, dtype=f64)
            change = wp.mat22d(whole[0, 0], whole[0, 1], whole[1, 0], whole[1, 1])
            undoing = (unit + sets[index].undoing) * change - unit
            sets[index] = MembraneSet(undoing, sets[index].strain + flow.plastic)
