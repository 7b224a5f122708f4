"""What a source does to a magnet."""

import warp as wp

from mime_warp.kernels.base.algebra import f64, vec3, vec6
from mime_warp.kernels.fields.dipoles import wrench_on
from mime_warp.kernels.fields.values import FieldValue

# A wrench about a body's centre of mass; then the sizes of B and of G, which say how stiff it is.
load8 = wp.types.vector(8, f64)
FLUX, GRADIENT = wp.constant(6), wp.constant(7)


@wp.func
def load_of(wrench: vec6, flux: f64, gradient: f64) -> load8:
    return load8(wrench[0], wrench[1], wrench[2], wrench[3], wrench[4], wrench[5], flux, gradient)


@wp.func
def wrench_of(load: load8) -> vec6:
    return vec6(load[0], load[1], load[2], load[3], load[4], load[5])


@wp.func
def point_load(moment: vec3, field: FieldValue) -> load8:
    gradient = wp.sqrt(wp.ddot(field.gradient, field.gradient))
    return load_of(wrench_on(moment, field), wp.length(field.vector), gradient)
