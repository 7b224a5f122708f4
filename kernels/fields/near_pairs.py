"""The true force and torque between a finite source and a magnet that is near it.

One of the two is sampled, and the other gives its exact field. A magnet's samples are dipoles within it, or
else the charges M.n on its surface. A coil's are pieces of its wire.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TINY, ZERO, f64, joined, linear, vec2, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spans import Span, span_of
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fields.dipoles import dipole_field, wrench_on
from mime_warp.kernels.fields.finite import LOOP, SPHERE, Forms, Magnet, Magnets, field_of, magnet_at
from mime_warp.kernels.fields.loads import FLUX, GRADIENT, load8, load_of, wrench_of
from mime_warp.kernels.fields.reactions import Reactions, moved, pushes_back

wp.set_module_options(OPTIONS)

ROUND_COST = wp.constant(12)  # of a cylinder's or a loop's field, in faces of a polyhedron


@wp.struct
class Pairs:
    sources: Magnets
    magnets: Magnets  # one for each member
    # For each member:
    pivots: wp.array[vec3]  # m: what its load is taken about
    rows: wp.array[wp.vec2i]  # the sources that `loads` is of; none unless it is a permanent magnet
    own: wp.array[int]
    cutoffs: wp.array[f64]  # m: beyond this, both are taken for dipoles
    near: wp.array[Span]  # it takes in the sources within that
    loads: wp.array[load8]


@wp.struct
class Sampling:
    samples: Span
    shortfall: f64  # m: how much wider the gap should be, if even the finest rule is coarse for it
    cost: f64


@wp.func
def gap_between(forms: wp.ref[Forms], sampled: Magnet, other: Magnet) -> f64:
    """In m, a lower bound: along the axes of the other's box, or from its wire."""
    own = forms.forms[sampled.form]
    form = forms.forms[other.form]
    offset = (sampled.position - other.position) * other.axes
    if form.type == LOOP:
        return (
            wp.length(vec2(wp.length(vec2(offset[0], offset[1])) - other.radius, offset[2])) - sampled.radius
        )
    turn = sampled.radius * wp.transpose(other.axes) * sampled.axes
    offset += HALF * (turn * (own.low + own.high) - other.radius * (form.low + form.high))
    gaps = wp.abs(offset) - HALF * other.radius * (form.high - form.low)
    for axis in range(3):
        gaps[axis] -= HALF * wp.dot(wp.abs(turn[axis]), own.high - own.low)
    return wp.length(wp.max(gaps, vec3()))


@wp.func
def sampling_of(forms: wp.ref[Forms], sampled: Magnet, other: Magnet) -> Sampling:
    """The coarsest rule that will do."""
    rules = forms.forms[sampled.form].rules
    gap = gap_between(forms, sampled, other)
    index = rules.first
    while index < rules.end - 1 and gap < forms.rules[index].least_gap * sampled.radius:
        index += 1
    rule = forms.rules[index]
    faces = forms.forms[other.form].faces
    cost = f64(rule.samples.end - rule.samples.first) * f64(wp.max(faces.end - faces.first, ROUND_COST))
    return Sampling(rule.samples, wp.max(rule.least_gap * sampled.radius - gap, ZERO), cost)


@wp.func
def pair_load(forms: wp.ref[Forms], source: Magnet, magnet: Magnet, lane: int, lanes: int) -> load8:
    """On the magnet, about its centroid: that of every `lanes`-th sample, from `lane` on."""
    sampled = magnet
    other = source
    sampling = sampling_of(forms, magnet, source)
    sign = f64(ONE)
    if forms.forms[magnet.form].type != SPHERE:
        reverse = sampling_of(forms, source, magnet)
        is_as_good = reverse.shortfall == sampling.shortfall
        if reverse.shortfall < sampling.shortfall or (is_as_good and reverse.cost < sampling.cost):
            sampled = source
            other = magnet
            sampling = reverse
            sign = -ONE
    form = forms.forms[sampled.form]
    density = sampled.moment * sampled.axes / (form.volume * wp.max(sampled.radius, f64(1e-100)))
    wrench = vec6()
    flux = f64(ZERO)
    for index in range(sampling.samples.first + lane, sampling.samples.end, lanes):
        sample = forms.samples[index]
        charge = wp.dot(density, sample.vector)  # A m
        current = vec3()  # A m
        if form.type == LOOP:
            current = density[2] * (sampled.axes * sample.vector)
            charge = ZERO
        elif charge == ZERO and sample.share == ZERO:
            continue
        position = sampled.position + sampled.radius * (sampled.axes * sample.point)
        field = field_of(forms, other, position)
        force = charge * field.vector + wp.cross(current, field.vector)
        load = wrench_on(sample.share * sampled.moment, field) + joined(force, vec3())
        wrench += moved(load, position - magnet.position)
        flux += wp.length(field.vector)
    # The energy m.B is the same from either side, and so tells the field that the magnet feels.
    size = wp.length(magnet.moment) + TINY
    flux *= wp.length(sampled.moment) / (size * f64(sampling.samples.end - sampling.samples.first))
    return load_of(sign * wrench, flux, ZERO)


@wp.func
def is_near(pairs: wp.ref[Pairs], member: int, row: int) -> bool:
    offset = pairs.magnets.dipoles[member].position - pairs.sources.dipoles[row].position
    return wp.length_sq(offset) < pairs.cutoffs[member] * pairs.cutoffs[member]


@wp.kernel
def sample_pairs(launch: LaunchRange, forms: Forms, pairs: Pairs, lanes: int, parts: wp.array[load8]) -> None:
    """Each member has `lanes` threads."""
    for index in grid_stride(launch, wp.tid()):
        member = index // lanes
        near = pairs.near[member]
        if near.first < near.end:
            magnet = magnet_at(pairs.magnets, member)
            load = load8()
            for row in range(near.first, near.end):
                if row != pairs.own[member] and is_near(pairs, member, row):
                    source = magnet_at(pairs.sources, row)
                    load += pair_load(forms, source, magnet, (index + row - near.first) % lanes, lanes)
            parts[index] = load


@wp.kernel
def add_samples(launch: LaunchRange, pairs: Pairs, lanes: int, parts: wp.array[load8]) -> None:
    for member in grid_stride(launch, wp.tid()):
        if pairs.near[member].first < pairs.near[member].end:
            load = load8()
            for lane in range(lanes):
                load += parts[member * lanes + lane]
            dipole = pairs.magnets.dipoles[member]
            wrench = moved(wrench_of(load), dipole.position - pairs.pivots[member])
            load[GRADIENT] = wp.length(linear(wrench)) / (wp.length(dipole.moment) + TINY)
            pairs.loads[member] += load_of(wrench, load[FLUX], load[GRADIENT])


@wp.kernel
def react(
    launch: LaunchRange, forms: Forms, pairs: Pairs, reactions: Reactions, wrenches: wp.array[vec6]
) -> None:
    for index in grid_stride(launch, wp.tid()):
        job = reactions.jobs[index]
        source = magnet_at(pairs.sources, job.row)
        total = vec6()
        for member in range(job.first, job.end):
            if pushes_back(reactions, member, job.row):
                felt = span_of(pairs.rows[member])
                if felt.end == felt.first + 1:  # its load is all from this source
                    arm = pairs.pivots[member] - reactions.pivots[job.row]
                    total -= moved(wrench_of(pairs.loads[member]), arm)
                    continue
                magnet = magnet_at(pairs.magnets, member)
                wrench = vec6()
                if is_near(pairs, member, job.row):
                    wrench = wrench_of(pair_load(forms, source, magnet, 0, 1))
                else:
                    wrench = wrench_on(
                        magnet.moment, dipole_field(source.moment, magnet.position - source.position)
                    )
                total -= moved(wrench, magnet.position - reactions.pivots[job.row])
        wrenches[index] = total
