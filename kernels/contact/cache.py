"""Keeps contacts, with their multipliers, from one collision pass to the next."""

import warp as wp

from mime_warp.kernels.base.algebra import HUGE, ZERO
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.collision.search import Queries
from mime_warp.kernels.collision.stencils import gap_of, stencil_of
from mime_warp.kernels.contact.play import fit_of
from mime_warp.kernels.types.contacts import (
    Candidate,
    Contact,
    ContactCache,
    ContactKey,
    copy_contact,
    release,
)
from mime_warp.kernels.types.islands import WAKING
from mime_warp.kernels.types.particles import Body
from mime_warp.kernels.types.surfaces import Surfaces

wp.set_module_options(OPTIONS)


@wp.kernel
def adopt_candidates(
    launch: LaunchRange,
    surfaces: Surfaces,
    queries: Queries,
    sleep: wp.array[int],
    candidates: wp.array[Candidate],
    before: ContactCache,
    archived: ContactCache,
    cache: ContactCache,
) -> None:
    """A pair that was a contact already keeps its multipliers, which warm-start the next solve."""
    for index in grid_stride(launch, wp.tid()):
        candidate = candidates[index]
        body = queries.body[candidate.query]
        if candidate.earlier >= 0 and sleep[body] == WAKING:
            copy_contact(archived, candidate.earlier, cache, index)
        elif candidate.earlier >= 0:
            copy_contact(before, candidate.earlier, cache, index)
        else:
            cache.keys[index] = candidate.key
            contact = Contact()
            contact.stencil = stencil_of(surfaces, body, candidate.key)
            gap, min_distance = gap_of(surfaces, contact.stencil)
            contact.full_gap = gap
            contact.fitting_gap = HUGE
            contact.fit = fit_of(surfaces.bodies, contact.stencil.bodies)
            contact.min_distance = min_distance
            cache.items[index] = contact


@wp.kernel
def copy_contacts(launch: LaunchRange, source: ContactCache, target: ContactCache) -> None:
    for index in grid_stride(launch, wp.tid()):
        copy_contact(source, index, target, index)


@wp.kernel
def forget_contacts(
    launch: LaunchRange, bodies: wp.array[Body], worlds: wp.array[int], cache: ContactCache
) -> None:
    """In the worlds that are marked."""
    for index in grid_stride(launch, wp.tid()):
        if worlds[bodies[cache.items[index].stencil.bodies[0]].world] == 1:
            cache.keys[index] = ContactKey(-1, 0, 0)


@wp.kernel
def release_contacts(
    launch: LaunchRange, bodies: wp.array[Body], worlds: wp.array[int], cache: ContactCache
) -> None:
    """In the marked `worlds`, whose solve was given up. Its forces and normals are no guide to the next.

    The gaps stay. A new contact's is only its distance, so each failure would narrow those that bear load.
    """
    for index in grid_stride(launch, wp.tid()):
        if worlds[bodies[cache.items[index].stencil.bodies[0]].world] == 1:
            release(cache, index)
            cache.items[index].dormant = int(cache.items[index].impact.rebound == ZERO)
            cache.items[index].normal_frozen = 0
            cache.items[index].distance = ZERO
