"""The field of many dipoles, summed pair by pair, and the reaction on each."""

import warp as wp

from mime_warp.kernels.base.algebra import ZERO, f64, mat33, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spans import Span, span_of
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fields.dipoles import Dipole, packed, packed_field, unpacked, wrench_on
from mime_warp.kernels.fields.reactions import Reactions, moved, pushes_back

wp.set_module_options(OPTIONS)


@wp.struct
class Probes:
    """Points at which dipoles are summed. The last three arrays may be empty."""

    positions: wp.array[vec3]
    rows: wp.array[wp.vec2i]  # the dipoles that each feels
    own: wp.array[int]  # the one of those that it does not
    fluxes: wp.array[vec3]
    gradients: wp.array[mat33]
    cores: wp.array[f64]  # m: within this, a dipole's field stops growing
    cutoffs: wp.array[f64]  # m: a dipole within this is left out
    near: wp.array[Span]  # it takes in every row that was left out so


@wp.struct
class Partial:
    """A sum for one probe, under way."""

    position: vec3
    own: int
    core: f64  # m^2
    cutoff: f64  # m^2
    sums: packed
    near: Span


@wp.func
def begun(probes: Probes, point: int) -> Partial:
    core = f64(ZERO)
    cutoff = f64(ZERO)
    if probes.cores.shape[0] > 0:
        core = probes.cores[point]
    if probes.cutoffs.shape[0] > 0:
        cutoff = probes.cutoffs[point]
    none = Span(probes.rows[point][1], 0)
    return Partial(probes.positions[point], probes.own[point], core * core, cutoff * cutoff, packed(), none)


@wp.func
def add_dipole(partial: wp.ref[Partial], dipole: Dipole, row: int) -> None:
    if row != partial.own:
        offset = partial.position - dipole.position
        square = wp.length_sq(offset)
        if square < partial.cutoff:
            partial.near = Span(wp.min(partial.near.first, row), wp.max(partial.near.end, row + 1))
        else:
            partial.sums += packed_field(dipole.moment, offset, wp.max(square, partial.core))


@wp.func
def plain_sum(dipoles: wp.array[Dipole], span: Span, skipped: int, position: vec3) -> packed:
    """Quicker than `add_dipole`, where no dipole is within a core or a cutoff."""
    sums = packed()
    for index in range(span.first, span.end):
        if index != skipped:
            dipole = dipoles[index]
            offset = position - dipole.position
            sums += packed_field(dipole.moment, offset, wp.length_sq(offset))
    return sums


@wp.func
def finish(probes: Probes, point: int, partial: Partial) -> None:
    field = unpacked(partial.sums)
    probes.fluxes[point] = field.vector
    probes.gradients[point] = field.gradient
    if probes.near.shape[0] > 0:
        probes.near[point] = partial.near


@wp.kernel
def sum_pairs(launch: LaunchRange, dipoles: wp.array[Dipole], probes: Probes) -> None:
    for point in grid_stride(launch, wp.tid()):
        partial = begun(probes, point)
        sources = span_of(probes.rows[point])
        if partial.core + partial.cutoff == ZERO:
            partial.sums = plain_sum(dipoles, sources, partial.own, partial.position)
        else:
            for row in range(sources.first, sources.end):
                add_dipole(partial, dipoles[row], row)
        finish(probes, point, partial)


@wp.kernel
def react(
    launch: LaunchRange, dipoles: wp.array[Dipole], reactions: Reactions, wrenches: wp.array[vec6]
) -> None:
    for index in grid_stride(launch, wp.tid()):
        job = reactions.jobs[index]
        dipole = dipoles[job.row]
        sums = packed()
        for member in range(job.first, job.end):
            if pushes_back(reactions, member, job.row):
                offset = dipole.position - reactions.positions[member]
                sums += packed_field(reactions.moments[member], offset, wp.length_sq(offset))
        arm = dipole.position - reactions.pivots[job.row]
        wrenches[index] = moved(wrench_on(dipole.moment, unpacked(sums)), arm)
