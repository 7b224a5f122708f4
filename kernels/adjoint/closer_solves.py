"""Finds the substeps that are solved again, more closely, before they are traced.

Between rigid bodies, a contact on an edge or a corner has a normal, a gap or a mollifier that changes
within a fraction of the gap. At the default tolerance those lag, and a derivative can have the wrong sign.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, ZERO, f64
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, Verdict, may_commit
from mime_warp.kernels.types.contacts import ContactCache
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.particles import DEFORMABLE, Body

wp.set_module_options(OPTIONS)

CLOSE_MOVE = f64(1e-3)  # in gaps: the error of a step that is close enough. The default is up to 0.1
HEARD = f64(0.01)  # a contact with a smaller mollifier bears next to nothing


@wp.func
def close_tolerance(clock: Clock, body: Body) -> f64:
    return wp.min(body.tolerance, CLOSE_MOVE * body.gap / clock.dt)


@wp.kernel
def find_rough(
    launch: LaunchRange,
    clock: Clock,
    bodies: wp.array[Body],
    islands: Islands,
    cache: ContactCache,
    is_rough: wp.array[int],
    any_rough: wp.array[int],
) -> None:
    """`is_rough` is by island. Impacts do not count: solved anew, one might end in another substep."""
    for index in grid_stride(launch, wp.tid()):
        contact = cache.items[index]
        first = bodies[contact.stencil.bodies[0]]
        second = bodies[contact.stencil.bodies[1]]
        is_rigid = first.motion != DEFORMABLE and second.motion != DEFORMABLE
        is_loaded = contact.normal_multiplier > ZERO and contact.mollifier > HEARD
        is_delicate = contact.on_face == 0 or contact.mollifier < ONE - HEARD
        is_loose = close_tolerance(clock, first) < first.tolerance
        if is_rigid and is_loaded and is_delicate and is_loose and may_commit(clock, first.world):
            if contact.normal_frozen == 0 and contact.restitution == ZERO:
                is_rough[islands.label[contact.stencil.bodies[0]]] = 1
                is_rough[islands.label[contact.stencil.bodies[1]]] = 1
                raise_flag(any_rough)


@wp.kernel
def tighten(
    launch: LaunchRange,
    clock: Clock,
    islands: Islands,
    is_rough: wp.array[int],
    bodies: wp.array[Body],
    tolerances: wp.array[f64],
) -> None:
    for index in grid_stride(launch, wp.tid()):
        tolerances[index] = bodies[index].tolerance
        if is_rough[islands.label[index]] == 1:
            bodies[index].tolerance = close_tolerance(clock, bodies[index])


@wp.kernel
def loosen(launch: LaunchRange, tolerances: wp.array[f64], bodies: wp.array[Body]) -> None:
    for index in grid_stride(launch, wp.tid()):
        bodies[index].tolerance = tolerances[index]


@wp.kernel
def judge(launch: LaunchRange, clock: Clock, first: wp.array[Verdict], is_kept: wp.array[int]) -> None:
    """The closer solve is dropped if a world gave it up, and had not given up the `first`."""
    for world in grid_stride(launch, wp.tid()):
        verdict = clock.verdicts[world]
        if verdict.too_long > first[world].too_long or verdict.unconverged > first[world].unconverged:
            is_kept[0] = 0
