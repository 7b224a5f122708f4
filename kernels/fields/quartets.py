"""`dipoles.packed_field` for four dipoles at a time, which a CPU takes side by side."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, THREE, TWO, f64, vec3, vec4
from mime_warp.kernels.fields.dipoles import Dipole, packed


@wp.struct
class Quartet:
    x: vec4
    y: vec4
    z: vec4
    mx: vec4
    my: vec4
    mz: vec4


@wp.func
def quartet_of(dipoles: wp.array[Dipole], first: int, end: int) -> Quartet:
    """Those from `first` on. Any from `end` on are copies of the last, with no moment."""
    positions = wp.matrix(shape=(3, 4), dtype=f64)
    moments = wp.matrix(shape=(3, 4), dtype=f64)
    for k in range(4):
        dipole = dipoles[wp.min(first + k, end - 1)]
        for axis in range(3):
            positions[axis, k] = dipole.position[axis]
            if first + k < end:
                moments[axis, k] = dipole.moment[axis]
    return Quartet(positions[0], positions[1], positions[2], moments[0], moments[1], moments[2])


@wp.func
def total(lanes: vec4) -> f64:
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


@wp.func
def quartet_sum(quartets: wp.array2d[Quartet], row: int, position: vec3) -> packed:
    bx = vec4()
    by = vec4()
    bz = vec4()
    xx = vec4()
    yy = vec4()
    xy = vec4()
    xz = vec4()
    yz = vec4()
    for k in range(quartets.shape[1]):
        four = quartets[row, k]
        x = vec4(position[0]) - four.x
        y = vec4(position[1]) - four.y
        z = vec4(position[2]) - four.z
        inverse = ONE / (wp.cw_mul(x, x) + wp.cw_mul(y, y) + wp.cw_mul(z, z))
        root = vec4(wp.sqrt(inverse[0]), wp.sqrt(inverse[1]), wp.sqrt(inverse[2]), wp.sqrt(inverse[3]))
        third = wp.cw_mul(inverse, root)
        fifth = wp.cw_mul(third, inverse)
        along = wp.cw_mul(fifth, wp.cw_mul(four.mx, x) + wp.cw_mul(four.my, y) + wp.cw_mul(four.mz, z))
        bx += wp.cw_mul(THREE * along, x) - wp.cw_mul(third, four.mx)
        by += wp.cw_mul(THREE * along, y) - wp.cw_mul(third, four.my)
        bz += wp.cw_mul(THREE * along, z) - wp.cw_mul(third, four.mz)
        outward = f64(2.5) * wp.cw_mul(along, inverse)
        ux = wp.cw_mul(fifth, four.mx) - wp.cw_mul(outward, x)
        uy = wp.cw_mul(fifth, four.my) - wp.cw_mul(outward, y)
        uz = wp.cw_mul(fifth, four.mz) - wp.cw_mul(outward, z)
        xx += TWO * wp.cw_mul(ux, x) + along
        yy += TWO * wp.cw_mul(uy, y) + along
        xy += wp.cw_mul(ux, y) + wp.cw_mul(uy, x)
        xz += wp.cw_mul(ux, z) + wp.cw_mul(uz, x)
        yz += wp.cw_mul(uy, z) + wp.cw_mul(uz, y)
    return packed(total(bx), total(by), total(bz), total(xx), total(yy), total(xy), total(xz), total(yz))
