"""What a contact takes from one substep into the next, and so what its adjoint is carried back by.

A contact is found again by its key, since a substep that is solved anew with its sleepers awake lists others.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ZERO, f64, vec3, vec4, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.reductions import lower_bound
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.contacts import Contact, ContactCache, ContactKey, Impact

wp.set_module_options(OPTIONS)


@wp.struct
class ContactHistory:
    """As in `Contact` and `ContactCache`."""

    normal: vec3
    weights: vec4
    radials: vec6
    gap: f64
    distance: f64
    impact: Impact


@wp.func
def matters(contact: Contact) -> bool:
    """Whether it bears a load, or has a normal that one may act along later. Others are not traced."""
    return contact.normal_multiplier > ZERO or contact.normal_frozen != 0


@wp.func
def place_among(starts: wp.array[int], keys: wp.array[ContactKey], cache: ContactCache, index: int) -> int:
    """Of the contact at `index` of `cache`, in another list; or -1."""
    query = lower_bound(cache.starts, cache.starts.shape[0], index + 1) - 1
    key = cache.keys[index]
    for place in range(starts[query], starts[query + 1]):
        other = keys[place]
        if other.body == key.body and other.triangle == key.triangle and other.feature == key.feature:
            return place
    return -1


@wp.func
def history_of(cache: ContactCache, index: int) -> ContactHistory:
    contact = cache.items[index]
    radials = vec6()
    if cache.radials.shape[0] > 0:
        radials = cache.radials[index]
    return ContactHistory(
        contact.normal, contact.weights, radials, contact.gap, contact.distance, contact.impact
    )


@wp.kernel
def recall(
    launch: LaunchRange,
    committed: ContactCache,
    histories: wp.array[ContactHistory],
    is_wanted: wp.array2d[int],
) -> None:
    """Over the whole capacity. `is_wanted` has a row for each, and a column for each of its numbers."""
    for index in grid_stride(launch, wp.tid()):
        wanted = int(0)
        if index < committed.starts[committed.starts.shape[0] - 1]:
            histories[index] = history_of(committed, index)
            wanted = int(matters(committed.items[index]))
        for k in range(is_wanted.shape[1]):
            is_wanted[index, k] = wanted


@wp.kernel
def hand_on(
    launch: LaunchRange,
    cache: ContactCache,
    later_starts: wp.array[int],
    later_keys: wp.array[ContactKey],
    handed: wp.array[ContactHistory],
) -> None:
    """To the places that the contacts have at the start of the next substep."""
    for index in grid_stride(launch, wp.tid()):
        if cache.keys[index].body >= 0 and matters(cache.items[index]):
            place = place_among(later_starts, later_keys, cache, index)
            if place >= 0:
                handed[place] = history_of(cache, index)
