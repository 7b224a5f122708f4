"""Finds the soft bodies that are squeezed. Their contacts keep the whole gap.

A gap narrows so that what fits feels no force; see `gaps.py`. A body that is dented by more than a gap does
not fit, and would follow its gap down to the least. No linearised move can slide it along a wall that near.
"""

import warp as wp

from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.thresholds import SQUEEZING_DENT
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.contacts import ContactCache
from mime_warp.kernels.types.particles import compliance_of, is_soft_solid
from mime_warp.kernels.types.surfaces import Surfaces

wp.set_module_options(OPTIONS)


@wp.func
def is_squeezed(surfaces: Surfaces, pair: wp.vec2i) -> bool:
    """Whether either body is."""
    return surfaces.squeezed[pair[0]] + surfaces.squeezed[pair[1]] > 0


@wp.kernel
def mark_squeezed(launch: LaunchRange, surfaces: Surfaces, cache: ContactCache) -> None:
    """The mark lasts for the substep, or its gaps could swing for ever."""
    for index in grid_stride(launch, wp.tid()):
        if cache.keys[index].body < 0:
            continue
        for side in range(2):
            body = cache.items[index].stencil.bodies[side]
            if is_soft_solid(surfaces.bodies[body]) and surfaces.squeezed[body] == 0:
                dent = cache.items[index].normal_multiplier * compliance_of(surfaces.bodies[body])
                if dent > SQUEEZING_DENT * surfaces.bodies[body].gap:
                    surfaces.squeezed[body] = 1
