"""The plastic history of tets and their patches. F is an elastic part times a plastic one.

As a substep begins, the gradients at rest take in the plastic part. The material then sees only the rest.
"""

import warp as wp

from mime_warp.kernels.base.algebra import TWO, ZERO, f64, identity, mat33, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spectral import svd
from mime_warp.kernels.base.tracing import is_traced
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.edges import edges_of
from mime_warp.kernels.elastic.isotropic import Moduli
from mime_warp.kernels.elastic.materials.von_mises import deviatoric_strains, flow_of
from mime_warp.kernels.elastic.patches import Member, Patch, Patches, mean_deformations
from mime_warp.kernels.elastic.plasticity import Flow
from mime_warp.kernels.elastic.tets import Tet
from mime_warp.kernels.elastic.yielding import Commit, hardened, has_moved, with_slope
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)


@wp.struct
class SolidSet:
    """Checkpoints hold this, so its layout must stay."""

    undoing: mat33  # the inverse of the plastic F, less the identity
    strain: f64  # the equivalent plastic strain


@wp.func
def shed_of(stretches: vec3, flow: Flow, moduli: Moduli) -> vec3:
    """The principal stretches that are left after a `flow`, over the trial ones."""
    shed = flow.elastic / wp.sqrt(TWO * moduli.mu) - deviatoric_strains(stretches)
    return vec3(wp.exp(shed[0]), wp.exp(shed[1]), wp.exp(shed[2]))


@wp.func
def after_flow(earlier: SolidSet, trial: mat33, moduli: Moduli) -> SolidSet:
    """At the end of a substep, for the `trial` elastic F."""
    _left, stretches, right = svd(trial)
    flow = flow_of(stretches, moduli)
    if flow.plastic == ZERO:
        return earlier
    change = right * wp.diag(shed_of(stretches, flow, moduli)) * wp.transpose(right)
    return SolidSet((identity() + earlier.undoing) * change - identity(), earlier.strain + flow.plastic)


@wp.func
def moduli_at(start: mat33, rest: Moduli, earlier: SolidSet) -> Moduli:
    """For a substep that begins at the elastic F `start`."""
    moduli = hardened(rest, earlier.strain)
    if is_traced():  # which needs no Hessian
        return moduli
    _left, stretches, _right = svd(start)
    return with_slope(moduli, flow_of(stretches, moduli).stress)


@wp.kernel
def set_tets(
    launch: LaunchRange,
    particles: Particles,
    rest: wp.array[Tet],
    sets: wp.array[SolidSet],
    tets: wp.array[Tet],
) -> None:
    for index in grid_stride(launch, wp.tid()):
        tet = rest[index]
        tet.gradients = tet.gradients * (identity() + sets[index].undoing)
        start = wp.transpose(edges_of(particles, tet.particles, particles.safe, ZERO)) * tet.gradients
        tet.material.moduli = moduli_at(start, tet.material.moduli, sets[index])
        tets[index] = tet


@wp.kernel
def set_patches(
    launch: LaunchRange,
    particles: Particles,
    rest: wp.array[Patch],
    members: wp.array[Member],
    rows: wp.array[int],
    sets: wp.array[SolidSet],
    patches: Patches,
) -> None:
    """`rows` has each patch's row of `sets`."""
    for index in grid_stride(launch, wp.tid()):
        own = sets[rows[index]]
        patch = rest[index]
        patches.items[index] = patch
        for place in range(patches.member_starts[index], patches.member_starts[index + 1]):
            member = members[place]
            member.gradient = member.gradient * (identity() + own.undoing)
            patches.members[place] = member
            mirror = patches.mirrors[place]
            undoing = identity() + sets[rows[mirror.patch]].undoing
            patches.mirrored_gradients[place] = members[mirror.member].gradient * undoing
        start, _end = mean_deformations(particles, patches, index, particles.safe, ZERO)
        patch.material.moduli = moduli_at(start, patch.material.moduli, own)
        patches.items[index] = patch


@wp.kernel
def commit_tets(
    launch: LaunchRange, commit: Commit, particles: Particles, tets: wp.array[Tet], sets: wp.array[SolidSet]
) -> None:
    for index in grid_stride(launch, wp.tid()):
        tet = tets[index]
        body = particles.body[tet.particles[0]]
        if has_moved(commit, body):
            edges = edges_of(particles, tet.particles, particles.safe, particles.substeps[body].dt)
            sets[index] = after_flow(sets[index], wp.transpose(edges) * tet.gradients, tet.material.moduli)


@wp.kernel
def commit_patches(
    launch: LaunchRange,
    commit: Commit,
    particles: Particles,
    patches: Patches,
    rows: wp.array[int],
    sets: wp.array[SolidSet],
) -> None:
    for index in grid_stride(launch, wp.tid()):
        patch = patches.items[index]
        body = particles.body[patch.particle]
        if has_moved(commit, body):
            _start, trial = mean_deformations(
                particles, patches, index, particles.safe, particles.substeps[body].dt
            )
            sets[rows[index]] = after_flow(sets[rows[index]], trial, patch.material.moduli)
