"""What only a body's contacts together can show: which are ghosts, and how much play it has."""

import warp as wp

from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.collision.shapes.table import (
    is_round,
)
from mime_warp.kernels.contact.ghosts import silence_ghosts
from mime_warp.kernels.contact.play import (
    ALL_FIXED,
    NO_PARTNER,
    blunt_beside_support,
    is_shell,
    narrow_to_play,
    next_partner,
)
from mime_warp.kernels.contact.squeezing import is_squeezed
from mime_warp.kernels.types.contacts import (
    Candidate,
    ContactCache,
    ContactWorkspace,
)
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.particles import FIXED
from mime_warp.kernels.types.surfaces import Surfaces

wp.set_module_options(OPTIONS)


@wp.kernel
def compare_contacts(
    launch: LaunchRange,
    surfaces: Surfaces,
    islands: Islands,
    candidates: wp.array[Candidate],
    workspace: ContactWorkspace,
    cache: ContactCache,
) -> None:
    """Only the first body of a contact's `fit` changes it."""
    for index in grid_stride(launch, wp.tid()):
        body = surfaces.bodies[index]
        island = islands.label[index]
        if body.motion == FIXED or is_shell(body) or islands.states[island].active == 0:
            continue
        span = Span(
            workspace.starts[body.first_particle], workspace.starts[body.first_particle + body.particle_count]
        )
        silence_ghosts(surfaces, candidates, cache, workspace, span, index)
        radius = body.surface_radius
        if is_round(body.shape):
            radius += surfaces.rounds[index].rim_radius
        partner = next_partner(cache, workspace, span, index, ALL_FIXED - 1)
        while partner != NO_PARTNER:
            fit = wp.vec2i(index, partner)
            if partner != ALL_FIXED:
                blunt_beside_support(cache, workspace, span, fit)
            if not is_squeezed(surfaces, wp.vec2i(index, wp.where(partner == ALL_FIXED, index, partner))):
                is_free = islands.states[island].blocked_passes == 0
                narrow_to_play(cache, workspace, span, fit, radius, is_free)
            partner = next_partner(cache, workspace, span, index, partner)
