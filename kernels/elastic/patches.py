"""The patches of soft bodies: each vertex has one, made of a quarter of each of its tets.

A patch bears part of the shear stiffness, by its mean F, and most of a large lambda, by its mean dilation.
So a mesh has one constraint of volume for a vertex, and not five, and does not lock. `geometry/smoothing.py`
says how the shear stiffness is shared, and `material.py` has the forces.

The Hessian is applied without a matrix, which would reach each vertex's neighbours' neighbours.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ZERO, f64, linear, mat33, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.prefetch import ahead, fetch
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.elastic.isotropic import (
    ProjectedHessian,
    SolidMaterial,
    hessian_block,
    hessian_product,
)
from mime_warp.kernels.types.islands import Islands, island_at
from mime_warp.kernels.types.linear_system import TermSums
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)


@wp.struct
class Patch:
    particle: int
    volume: f64  # m^3 at rest
    lam: f64  # Pa: resists the mean dilation
    material: SolidMaterial  # resists the mean F


@wp.struct
class Member:
    """A vertex of a patch. Each vertex is a member of its own patch, and of those of its members."""

    gradient: vec3  # 1/m: the mean over the patch of its shape function's gradient, at rest
    particle: int


@wp.struct
class Mirror:
    """Beside a member: where that one's own patch lists this patch's vertex."""

    patch: int
    member: int


@wp.struct
class Load:
    """A patch's stress and its lambda times its dilation, both times its volume, in N m; or their changes."""

    stress: mat33
    tension: f64


@wp.struct
class Patches:
    items: wp.array[Patch]
    member_starts: wp.array[int]  # (patches + 1,)
    members: wp.array[Member]
    mirrors: wp.array[Mirror]
    tet_starts: wp.array[int]  # (patches + 1,)
    tets: wp.array[int]
    tet_members: wp.array[wp.vec4i]  # beside `tets`: the member that each corner is
    dilation_gradients: wp.array[vec3]  # 1/m, by member: of the mean dilation by its position
    # Copies of each mirror's two gradients, so that products read them in order
    mirrored_gradients: wp.array[vec3]
    mirrored_dilation_gradients: wp.array[vec3]
    modelled_stresses: wp.array[mat33]  # see `stress_against_rotation`
    hessians: wp.array[ProjectedHessian]
    loads: wp.array[Load]  # at the trial velocities
    load_changes: wp.array[Load]  # for the search direction


@wp.func
def bears_load(patch: Patch) -> bool:
    """Either all the patches of a body do, or none: see `tet_share`."""
    return patch.lam > ZERO or patch.material.moduli.mu > ZERO


@wp.func
def mean_deformations(  # type: ignore[no-untyped-def]
    particles: Particles, patches: Patches, index: int, velocities: wp.array[vec6], dt: f64
):
    """The mean F at the step's start, and at its end with these `velocities`."""
    origin = particles.position[patches.items[index].particle]
    velocity = linear(velocities[patches.items[index].particle])
    start = mat33()
    rate = mat33()
    for place in range(patches.member_starts[index], patches.member_starts[index + 1]):
        member = patches.members[place]
        start += wp.outer(particles.position[member.particle] - origin, member.gradient)
        rate += wp.outer(linear(velocities[member.particle]) - velocity, member.gradient)
    return start, start + dt * rate


@wp.func
def mean_of(patches: Patches, index: int, by_tet: wp.array[f64]) -> f64:
    """Of values that are each times their tet's volume."""
    total = f64(ZERO)
    for place in range(patches.tet_starts[index], patches.tet_starts[index + 1]):
        total += by_tet[patches.tets[place]]
    return total / (f64(4.0) * patches.items[index].volume)


@wp.func
def gather_dilation_gradients(patches: Patches, index: int, by_corner: wp.array[vec3]) -> None:
    for place in range(patches.member_starts[index], patches.member_starts[index + 1]):
        patches.dilation_gradients[place] = vec3()
    weight = f64(0.25) / patches.items[index].volume
    for place in range(patches.tet_starts[index], patches.tet_starts[index + 1]):
        fetch(by_corner, 4 * ahead(patches.tets, place), 4)
        for corner in range(4):
            member = patches.tet_members[place][corner]
            gradient = by_corner[4 * patches.tets[place] + corner]
            patches.dilation_gradients[member] = patches.dilation_gradients[member] + weight * gradient


@wp.func
def linear_rates(patches: Patches, index: int, velocities: wp.array[vec6]):  # type: ignore[no-untyped-def]
    """In 1/s: of the mean F and the mean dilation."""
    rate = mat33()
    dilation_rate = f64(ZERO)
    for place in range(patches.member_starts[index], patches.member_starts[index + 1]):
        velocity = linear(velocities[patches.members[place].particle])
        rate += wp.outer(velocity, patches.members[place].gradient)
        dilation_rate += wp.dot(velocity, patches.dilation_gradients[place])
    return rate, dilation_rate


@wp.func
def load_change(patches: Patches, index: int, rate: mat33, dilation_rate: f64, dt: f64) -> Load:
    """In Newton's quadratic model, for velocities that add these `linear_rates`."""
    patch = patches.items[index]
    return Load(
        hessian_product(patches.hessians[index], dt * patch.volume * rate),
        (dt + patch.material.damping) * patch.volume * patch.lam * dilation_rate,
    )


@wp.func
def loads_on(patches: Patches, index: int, loads: wp.array[Load]) -> vec3:
    """In N: the gradient of all patches' energy by the position of this patch's vertex."""
    total = vec3()
    for place in range(patches.member_starts[index], patches.member_starts[index + 1]):
        load = loads[patches.mirrors[place].patch]
        total += load.stress * patches.mirrored_gradients[place]
        total += load.tension * patches.mirrored_dilation_gradients[place]
    return total


@wp.kernel
def gather_patch_forces(
    launch: LaunchRange, particles: Particles, islands: Islands, patches: Patches, sums: TermSums
) -> None:
    """Sum each vertex's force, and its diagonal block."""
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        particle = patches.items[index].particle
        island = island_at(particles, islands, particle)
        if islands.states[island].iterating == 0 or not bears_load(patches.items[index]):
            continue
        dt = particles.substeps[island].dt
        block = mat33()
        for place in range(patches.member_starts[index], patches.member_starts[index + 1]):
            coming = ahead(patches.mirrors, place)
            fetch(patches.hessians, coming.patch, 1)
            fetch(patches.dilation_gradients, coming.member, 1)
            mirror = patches.mirrors[place]
            patch = patches.items[mirror.patch]
            normal = patches.dilation_gradients[mirror.member]
            patches.mirrored_dilation_gradients[place] = normal
            gradient = patches.mirrored_gradients[place]
            block += hessian_block(patches.hessians[mirror.patch], dt * patch.volume * gradient, gradient)
            block += wp.outer((dt + patch.material.damping) * patch.volume * patch.lam * normal, normal)
        sums.diagonal[particle] = sums.diagonal[particle] + block
        sums.force[particle] = sums.force[particle] - loads_on(patches, index, patches.loads)


@wp.kernel
def find_load_changes(
    launch: LaunchRange, particles: Particles, islands: Islands, direction: wp.array[vec6], patches: Patches
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        island = island_at(particles, islands, patches.items[index].particle)
        if islands.states[island].solving == 1 and bears_load(patches.items[index]):
            rate, dilation_rate = linear_rates(patches, index, direction)
            dt = particles.substeps[island].dt
            patches.load_changes[index] = load_change(patches, index, rate, dilation_rate, dt)


@wp.kernel
def gather_patch_products(
    launch: LaunchRange, particles: Particles, islands: Islands, patches: Patches, sums: TermSums
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        particle = patches.items[index].particle
        if islands.states[island_at(particles, islands, particle)].solving == 1 and bears_load(
            patches.items[index]
        ):
            sums.product[particle] = sums.product[particle] + loads_on(patches, index, patches.load_changes)
