"""The reaction on the mount of a field map."""

import warp as wp

from mime_warp.kernels.base.algebra import vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fields.dipoles import wrench_on
from mime_warp.kernels.fields.reactions import Reactions, moved, pushes_back
from mime_warp.kernels.fields.splines import Maps, map_at

wp.set_module_options(OPTIONS)


@wp.kernel
def react(launch: LaunchRange, maps: Maps, reactions: Reactions, wrenches: wp.array[vec6]) -> None:
    for index in grid_stride(launch, wp.tid()):
        job = reactions.jobs[index]
        total = vec6()
        for member in range(job.first, job.end):
            if pushes_back(reactions, member, job.row):
                position = reactions.positions[member]
                wrench = wrench_on(reactions.moments[member], map_at(maps, job.row, position))
                total -= moved(wrench, position - reactions.pivots[job.row])
        wrenches[index] = total
