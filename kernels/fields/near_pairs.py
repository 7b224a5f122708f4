"""The true force and torque between a finite source and a magnet that is near it.

One of the two is sampled, and the other gives its exact field. A magnet's samples are dipoles within it, or
else the charges M.n on its surface. A coil's are pieces of its wire.

Across a narrow gap, B on a face is singular under the other magnet's edges, and no rule converges. There the
theorems of Green and Stokes turn each face's force into an integral of the other's potentials along its own
edges: a *contour*. Those are continuous. The torque keeps one term on the faces, also of a potential.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    TINY,
    ZERO,
    angular,
    f64,
    joined,
    linear,
    vec2,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spans import Span, span_of
from mime_warp.kernels.base.tracing import is_traced
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fields.dipoles import dipole_field, wrench_on
from mime_warp.kernels.fields.finite import (
    BOX,
    CYLINDER,
    LOOP,
    SPHERE,
    EdgeSample,
    Forms,
    Magnet,
    Magnets,
    Sample,
    field_of,
    magnet_at,
    potentials_of,
)
from mime_warp.kernels.fields.loads import FLUX, load8, load_of, wrench_of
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
    is_contour: bool
    shortfall: f64  # m: how much wider the gap should be, if even the finest rule is coarse for it
    cost: f64


@wp.func
def gap_between(forms: wp.ref[Forms], sampled: Magnet, other: Magnet) -> f64:
    """In m, a lower bound on the distance to where the other's field varies sharply.

    That is its wire, or else its box; but beside a flat face the field is smooth as far as the edges.
    """
    own = forms.forms[sampled.form]
    form = forms.forms[other.form]
    offset = (sampled.position - other.position) * other.axes
    if form.type == LOOP:
        return (
            wp.length(vec2(wp.length(vec2(offset[0], offset[1])) - other.radius, offset[2])) - sampled.radius
        )
    turn = sampled.radius * wp.transpose(other.axes) * sampled.axes
    offset += HALF * (turn * (own.low + own.high) - other.radius * (form.low + form.high))
    beyond = wp.abs(offset) - HALF * other.radius * (form.high - form.low)
    extents = vec3()
    for axis in range(3):
        extents[axis] = HALF * wp.dot(wp.abs(turn[axis]), own.high - own.low)
    gaps = wp.max(beyond - extents, vec3())
    planes = wp.max(wp.abs(beyond) - extents, vec3())  # from those of the nearer faces
    gap = wp.length(gaps)
    if form.type == BOX:
        along_x = wp.length(vec3(gaps[0], planes[1], planes[2]))
        along_y = wp.length(vec3(planes[0], gaps[1], planes[2]))
        return wp.min(wp.min(along_x, along_y), wp.length(vec3(planes[0], planes[1], gaps[2])))
    if form.type == CYLINDER:
        inset = other.radius * form.high[0] - wp.length(vec2(offset[0], offset[1]))
        return wp.length(vec2(gap, wp.max(inset - wp.length(vec2(extents[0], extents[1])), ZERO)))
    return gap


@wp.func
def sampling_of(forms: wp.ref[Forms], sampled: Magnet, other: Magnet) -> Sampling:
    """The coarsest rule that will do."""
    form = forms.forms[sampled.form]
    gap = gap_between(forms, sampled, other)
    index = form.rules.first
    while index < form.rules.end - 1 and gap < forms.rules[index].least_gap * sampled.radius:
        index += 1
    rule = forms.rules[index]
    count = rule.samples.end - rule.samples.first
    source = forms.forms[other.form]
    contour = forms.rules[form.contour]
    edges = form.edge_samples.end - form.edge_samples.first
    whole = edges + contour.samples.end - contour.samples.first
    is_contour = edges > 0 and source.type != LOOP and source.type != SPHERE
    is_contour = is_contour and (whole < count or gap < rule.least_gap * sampled.radius)
    if is_contour:
        rule = contour
        count = whole
    cost = f64(count) * f64(wp.max(source.faces.end - source.faces.first, ROUND_COST))
    return Sampling(rule.samples, is_contour, wp.max(rule.least_gap * sampled.radius - gap, ZERO), cost)


@wp.func
def density_of(forms: wp.ref[Forms], magnet: Magnet) -> vec3:
    """In A m, in its axes: M times its radius squared, or a loop's current times its radius."""
    return (
        magnet.moment * magnet.axes / (forms.forms[magnet.form].volume * wp.max(magnet.radius, f64(1e-100)))
    )


@wp.func
def is_rounding(square: f64, density: vec3, size: f64) -> bool:
    """Whether a squared charge is nothing, as on the faces that lie along M. `size` is the squared weight."""
    return square <= f64(1e-24) * wp.length_sq(density) * size and not is_traced()


@wp.func
def field_load(forms: wp.ref[Forms], sampled: Magnet, other: Magnet, samples: Span, lanes: int) -> load8:
    """About the centroid of `sampled`, from every `lanes`-th sample. It has the energy m.B for |B|."""
    density = density_of(forms, sampled)
    wrench = vec6()
    energy = f64(ZERO)
    for index in range(samples.first, samples.end, lanes):
        sample = forms.samples[index]
        charge = wp.dot(density, sample.vector)  # A m
        current = vec3()  # A m
        if forms.forms[sampled.form].type == LOOP:
            current = density[2] * (sampled.axes * sample.vector)
            charge = ZERO
        elif sample.share == ZERO and is_rounding(charge * charge, density, wp.length_sq(sample.vector)):
            continue
        arm = sampled.radius * (sampled.axes * sample.point)
        field = field_of(forms, other, sampled.position + arm)
        force = charge * field.vector + wp.cross(current, field.vector)
        wrench += moved(wrench_on(sample.share * sampled.moment, field) + joined(force, vec3()), arm)
        energy += sample.share * wp.dot(sampled.moment, field.vector) + wp.dot(arm, force)
    return load_of(wrench, energy, ZERO)


@wp.func
def contour_load(
    forms: wp.ref[Forms], sampled: Magnet, other: Magnet, surface: Span, lane: int, lanes: int
) -> load8:
    """As `field_load`."""
    density = density_of(forms, sampled)
    edges = forms.forms[sampled.form].edge_samples
    count = edges.end - edges.first
    wrench = vec6()  # in the axes of `sampled`
    energy = f64(ZERO)
    for index in range(lane, count + surface.end - surface.first, lanes):
        edge = EdgeSample()
        patch = Sample()
        if index < count:
            edge = forms.edge_samples[edges.first + index]
        else:
            patch = forms.samples[surface.first + index - count]
        across = edge.flanks * density
        charge = wp.dot(density, patch.vector)
        size = wp.ddot(edge.flanks, edge.flanks) + wp.length_sq(patch.vector)
        if is_rounding(wp.length_sq(across) + charge * charge, density, size):
            continue
        arm = sampled.radius * (edge.point + patch.point)
        potentials = potentials_of(forms, other, sampled.position + sampled.axes * arm)
        vector = potentials.vector * sampled.axes
        force = (
            potentials.scalar * across + wp.dot(vector, edge.tangent) * (edge.jump * density)
        ) / sampled.radius
        normal = wp.normalize(patch.vector)
        wrench += moved(joined(force, charge * (vector - wp.dot(vector, normal) * normal)), arm)
        energy += charge * potentials.scalar
    return load_of(joined(sampled.axes * linear(wrench), sampled.axes * angular(wrench)), energy, ZERO)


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
    load = load8()
    if sampling.is_contour:
        load = contour_load(forms, sampled, other, sampling.samples, lane, lanes)
    else:
        load = field_load(
            forms, sampled, other, Span(sampling.samples.first + lane, sampling.samples.end), lanes
        )
    return load_of(sign * moved(wrench_of(load), sampled.position - magnet.position), load[FLUX], ZERO)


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
            # The energy m.B and the torque m x B tell the field, and the force its gradient.
            size = wp.length(dipole.moment) + TINY
            flux = wp.length(vec2(load[FLUX], wp.length(angular(wrench_of(load))))) / size
            pairs.loads[member] += load_of(wrench, flux, wp.length(linear(wrench)) / size)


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
