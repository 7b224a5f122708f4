"""The field of a magnet or a coil of finite size."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    ONE,
    THREE,
    TWO,
    f64,
    mat33,
    orientation_of,
    pose7,
    vec3,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spans import Span, span_of
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fields.dipoles import MU0, MU0_OVER_4PI, Dipole, packed, packed_field, unpacked
from mime_warp.kernels.fields.polyhedra import Edge, Face, polyhedron_attraction, polyhedron_field
from mime_warp.kernels.fields.round_fields import cylinder_attraction, cylinder_field, loop_field
from mime_warp.kernels.fields.values import FieldValue, turned

wp.set_module_options(OPTIONS)

SPHERE, CYLINDER, BOX, MESH, LOOP = (wp.constant(number) for number in range(5))
TYPES = {"sphere": SPHERE, "cylinder": CYLINDER, "box": BOX, "mesh": MESH, "loop": LOOP}


@wp.struct
class Form:
    """See `model.magnets.Form`. Lengths are in its radii."""

    type: int
    volume: f64
    far: f64
    low: vec3
    high: vec3
    faces: Span
    edges: Span
    rules: Span
    contour: int  # the rule on the surface that goes with `edge_samples`
    edge_samples: Span
    octet: int  # the first of the samples of its eight-point rule


@wp.struct
class Sample:
    """See `geometry.cubature.Rule`."""

    point: vec3
    vector: vec3
    share: f64


@wp.struct
class EdgeSample:
    """See `geometry.cubature.EdgeRule`."""

    point: vec3
    tangent: vec3
    flanks: mat33
    jump: mat33


@wp.struct
class Rule:
    least_gap: f64
    samples: Span


@wp.struct
class Forms:
    forms: wp.array[Form]
    faces: wp.array[Face]
    edges: wp.array[Edge]
    rules: wp.array[Rule]
    samples: wp.array[Sample]
    edge_samples: wp.array[EdgeSample]


@wp.struct
class Magnets:
    """Uniformly magnetised solids, or loops of current, in the world."""

    dipoles: wp.array[Dipole]  # each one's centroid and whole moment
    poses: wp.array[pose7]
    radii: wp.array[f64]  # m
    forms: wp.array[int]


@wp.struct
class Magnet:
    position: vec3
    moment: vec3
    axes: mat33
    radius: f64
    form: int


@wp.func
def magnet_at(magnets: wp.ref[Magnets], row: int) -> Magnet:
    axes = wp.quat_to_matrix(orientation_of(magnets.poses[row]))
    dipole = magnets.dipoles[row]
    return Magnet(dipole.position, dipole.moment, axes, magnets.radii[row], magnets.forms[row])


@wp.func
def field_of(forms: wp.ref[Forms], magnet: Magnet, position: vec3) -> FieldValue:
    """B in T and its gradient in T/m, in the world's axes. The magnet's radius must not be zero."""
    form = forms.forms[magnet.form]
    inverse = ONE / magnet.radius
    point = inverse * (position - magnet.position) * magnet.axes
    moment = inverse * inverse * inverse * magnet.moment * magnet.axes
    polarization = MU0 / form.volume * moment
    field = FieldValue()
    if form.type == SPHERE:
        if wp.length_sq(point) < ONE:
            field.vector = TWO / THREE * polarization
        else:
            field = unpacked(packed_field(moment, point, wp.length_sq(point)))
    elif wp.length_sq(point) > form.far * form.far:
        sums = packed()
        for index in range(form.octet, form.octet + 8):
            offset = point - forms.samples[index].point
            sums += packed_field(forms.samples[index].share * moment, offset, wp.length_sq(offset))
        field = unpacked(sums)
    elif form.type == BOX or form.type == MESH:
        field = polyhedron_field(forms.faces, form.faces, forms.edges, form.edges, polarization, point)
    elif form.type == CYLINDER:
        field = cylinder_field(form.high[0], form.high[2], polarization, point)
    else:
        field = loop_field(point)
        field = FieldValue(polarization[2] * field.vector, polarization[2] * field.gradient)
    return turned(magnet.axes, FieldValue(field.vector, inverse * field.gradient))


@wp.struct
class Potentials:
    """In T m. Outside a magnet, B is the gradient of the one and the curl of the other."""

    scalar: f64
    vector: vec3


@wp.func
def potentials_of(forms: wp.ref[Forms], magnet: Magnet, position: vec3) -> Potentials:
    """Of a polyhedron or a cylinder, in the world's axes."""
    form = forms.forms[magnet.form]
    point = (position - magnet.position) * magnet.axes / magnet.radius
    attraction = vec3()
    if form.type == BOX or form.type == MESH:
        attraction = polyhedron_attraction(forms.faces, form.faces, forms.edges, form.edges, point)
    else:
        attraction = cylinder_attraction(form.high[0], form.high[2], point)
    attraction = MU0_OVER_4PI / (form.volume * magnet.radius * magnet.radius) * (magnet.axes * attraction)
    return Potentials(wp.dot(attraction, magnet.moment), wp.cross(attraction, magnet.moment))


@wp.kernel
def evaluate(
    launch: LaunchRange,
    forms: Forms,
    sources: Magnets,
    positions: wp.array[vec3],
    rows: wp.array[wp.vec2i],
    own: wp.array[int],
    fluxes: wp.array[vec3],
    gradients: wp.array[mat33],
) -> None:
    for point in grid_stride(launch, wp.tid()):
        flux = vec3()
        gradient = mat33()
        span = span_of(rows[point])
        for row in range(span.first, span.end):
            if row != own[point]:
                field = field_of(forms, magnet_at(sources, row), positions[point])
                flux += field.vector
                gradient += field.gradient
        fluxes[point] = flux
        gradients[point] = gradient
