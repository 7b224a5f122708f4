"""The field of many dipoles in N log N: a treecode (Barnes and Hut 1986) with multipoles of high degree.

A cell is taken whole if the first two degrees that its expansion leaves out are small beside the field at the
point. So the error is relative everywhere: within a cloud, and far from it.
"""

import math

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, THREE, TINY, TWO, ZERO, f64, vec2, vec3
from mime_warp.kernels.base.kd_trees import Forest, after, cell_index, is_leaf, nth_of_level, slots_of
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import SIMD_OPTIONS
from mime_warp.kernels.fields.complex_numbers import times
from mime_warp.kernels.fields.dipole_sums import Probes, add_dipole, begun, finish
from mime_warp.kernels.fields.dipoles import Dipole, packed
from mime_warp.kernels.fields.harmonics import coefficient, column_of, displaced, write_regular
from mime_warp.kernels.fields.quartets import Quartet, quartet_of, quartet_sum

wp.set_module_options(SIMD_OPTIONS)

DEGREE = wp.constant(7)  # of a cell's potential. A dipole's is 1
TOP = wp.constant(DEGREE + 2)  # of its second derivatives, and of the moments that tell its error
COLUMNS = wp.constant((TOP + 1) * (TOP + 2) // 2)
WIDEST = f64(0.7)  # a cell's radius over its distance
# What one cell may err by, as a fraction of the field at a point. The errors of some 50 add up.
FLUX_TOLERANCE, GRADIENT_TOLERANCE = 4e-5, 1e-5
# The mean squares of B and G over a sphere, for the first degree left out, over those of a dipole.
FLUX_ERROR = f64((DEGREE + 2) / 2.0 / FLUX_TOLERANCE**2)
GRADIENT_ERROR = f64(math.prod((DEGREE + 2, DEGREE + 3, 2 * DEGREE + 5)) / 30.0 / GRADIENT_TOLERANCE**2)


@wp.struct
class Term:
    """What the two parts of one irregular harmonic add to the field."""

    real: packed
    imaginary: packed


@wp.struct
class Expansions:
    first: int  # the row of the first point of the first tree
    dipoles: wp.array[Dipole]  # by slot
    quartets: wp.array2d[Quartet]  # the same, for each leaf
    # For each cell:
    harmonics: wp.array2d[vec2]  # scratch
    moments: wp.array2d[vec2]  # about its centre
    terms: wp.array2d[Term]
    powers: wp.array[f64]  # the sum of its dipoles' squared moments
    errors: wp.array[f64]  # the squared size of the moments that `terms` leaves out


@wp.kernel
def take_positions(
    launch: LaunchRange, first: int, dipoles: wp.array[Dipole], positions: wp.array[vec3]
) -> None:
    for point in grid_stride(launch, wp.tid()):
        positions[point] = dipoles[first + point].position


@wp.kernel
def expand_leaves(launch: LaunchRange, forest: Forest, dipoles: wp.array[Dipole], cells: Expansions) -> None:
    for index in grid_stride(launch, wp.tid()):
        at = nth_of_level(forest.depth, index)
        cell = cell_index(forest, at[0], at[1])
        slots = slots_of(forest, at[0], at[1])
        for column in range(cells.moments.shape[1]):
            cells.moments[cell, column] = vec2()
        power = f64(ZERO)
        for slot in range(slots.first, slots.end):
            dipole = dipoles[cells.first + forest.order[slot]]
            cells.dipoles[slot] = dipole
            power += wp.length_sq(dipole.moment)
            write_regular(cells.harmonics, cell, TOP - 1, dipole.position - forest.cells[cell].center)
            for n in range(int(1), TOP + 1):
                for m in range(n + 1):
                    moment = displaced(cells.harmonics, cell, n, m, dipole.moment)
                    cells.moments[cell, column_of(n, m)] = cells.moments[cell, column_of(n, m)] + moment
        cells.powers[cell] = power
        for k in range(cells.quartets.shape[1]):
            cells.quartets[index, k] = quartet_of(cells.dipoles, slots.first + 4 * k, slots.end)


@wp.kernel
def prepare_shifts(launch: LaunchRange, forest: Forest, cells: Expansions) -> None:
    """The harmonics of each cell's offset from its parent."""
    for index in grid_stride(launch, wp.tid()):
        cell = index & ((2 << forest.depth) - 1)
        if cell > 1:
            offset = forest.cells[index].center - forest.cells[index - cell + cell // 2].center
            write_regular(cells.harmonics, index, TOP - 1, offset)


@wp.func
def indices_of(column: int) -> wp.vec2i:
    """The inverse of `column_of`."""
    n = int(0)
    while column_of(n + 1, 0) <= column:
        n += 1
    return wp.vec2i(n, column - column_of(n, 0))


@wp.kernel
def expand_parents(launch: LaunchRange, forest: Forest, level: int, cells: Expansions) -> None:
    """A thread for each moment of each cell."""
    for index in grid_stride(launch, wp.tid()):
        at = nth_of_level(level, index // COLUMNS)
        cell = cell_index(forest, at[0], at[1])
        left = cell_index(forest, at[0], 2 * at[1])
        own = indices_of(index % COLUMNS)
        total = vec2()
        for child in range(left, left + 2):
            for k in range(own[0]):
                rest = own[0] - k
                for m in range(wp.max(-k, own[1] - rest), wp.min(k, own[1] + rest) + 1):
                    shift = coefficient(cells.harmonics, child, k, m)
                    total += times(shift, coefficient(cells.moments, child, rest, own[1] - m))
        cells.moments[cell, index % COLUMNS] = total
        if index % COLUMNS == 0:
            cells.powers[cell] = cells.powers[left] + cells.powers[left + 1]


@wp.func
def squared_size(moments: wp.array2d[vec2], cell: int, n: int) -> f64:
    """Of a degree's moments; it does not change in a rotation."""
    weight = f64(ONE)
    for k in range(2, n + 1):
        weight *= f64(k * k)
    total = weight * wp.length_sq(moments[cell, column_of(n, 0)])
    for m in range(1, n + 1):
        weight *= f64(n + m) / f64(n - m + 1)
        total += TWO * weight * wp.length_sq(moments[cell, column_of(n, m)])
    return total


@wp.kernel
def differentiate(launch: LaunchRange, forest: Forest, cells: Expansions) -> None:
    """From the moments of the potential, those of B and G. A thread for each term of each cell."""
    for index in grid_stride(launch, wp.tid()):
        cell = index // COLUMNS
        if (cell & ((2 << forest.depth) - 1)) == 0:
            continue
        own = indices_of(index % COLUMNS)
        n = own[0]
        m = own[1]
        once = wp.where(n - 1 <= DEGREE, n - 1, -1)
        lower = coefficient(cells.moments, cell, once, m - 1)
        upper = coefficient(cells.moments, cell, once, m + 1)
        bx = HALF * (lower - upper)
        by = times(vec2(ZERO, HALF), lower + upper)
        bz = coefficient(cells.moments, cell, once, m)
        lowest = coefficient(cells.moments, cell, n - 2, m - 2) / f64(12.0)
        lower = coefficient(cells.moments, cell, n - 2, m - 1) / (TWO * THREE)
        middle = coefficient(cells.moments, cell, n - 2, m) / (TWO * THREE)
        upper = coefficient(cells.moments, cell, n - 2, m + 1) / (TWO * THREE)
        highest = coefficient(cells.moments, cell, n - 2, m + 2) / f64(12.0)
        xx = middle - lowest - highest
        yy = middle + lowest + highest
        xy = times(vec2(ZERO, ONE), highest - lowest)
        xz = upper - lower
        yz = times(vec2(ZERO, -ONE), lower + upper)
        both = wp.where(m == 0, ONE, TWO)  # m and -m
        cells.terms[cell, index % COLUMNS] = Term(
            both * packed(bx[0], by[0], bz[0], xx[0], yy[0], xy[0], xz[0], yz[0]),
            both * packed(bx[1], by[1], bz[1], xx[1], yy[1], xy[1], xz[1], yz[1]),
        )
        if n == 0:
            # A symmetric cell lacks every other degree. The second is weighed as at its least distance.
            radius = forest.cells[cell].radius
            second = squared_size(cells.moments, cell, TOP) * WIDEST * WIDEST / (radius * radius + TINY)
            cells.errors[cell] = squared_size(cells.moments, cell, DEGREE + 1) + second


@wp.func
def expansion_at(terms: wp.array2d[Term], cell: int, offset: vec3, inverse: f64) -> packed:
    """`inverse` is of the offset's squared length. The loops are unrolled."""
    sums = packed()
    diagonal = vec2(wp.sqrt(inverse), ZERO)
    across = inverse * vec2(offset[0], offset[1])
    along = inverse * offset[2]
    for m in range(wp.static(TOP + 1)):
        earlier = vec2()
        value = diagonal
        for n in range(wp.static(m), wp.static(TOP + 1)):
            if wp.static(n >= 2):
                column = wp.static(n * (n + 1) // 2 + m)
                sums += value[0] * terms[cell, column].real
                if wp.static(m > 0):
                    sums += value[1] * terms[cell, column].imaginary
            following = f64(2 * n + 1) * along * value - f64(n * n - m * m) * inverse * earlier
            earlier = value
            value = following
        diagonal = f64(2 * m + 1) * times(diagonal, across)
    return sums


@wp.func
def field_scales(
    forest: Forest, cells: wp.ref[Expansions], tree: int, position: vec3, own: int, least: f64
) -> vec2:
    """Rough sums of m^2 / r^6 and m^2 / r^8, without the slot `own`. No r^2 is taken below `least`."""
    scales = vec2()
    cell = int(1)
    while cell > 0:
        index = cell_index(forest, tree, cell)
        slots = slots_of(forest, tree, cell)
        square = wp.length_sq(position - forest.cells[index].center)
        radius = forest.cells[index].radius
        if square > radius * radius and not (slots.first <= own and own < slots.end):
            inverse = ONE / wp.max(square, least)
            scales += cells.powers[index] * inverse * inverse * inverse * vec2(ONE, inverse)
        elif is_leaf(forest, cell):
            for slot in range(slots.first, slots.end):
                if slot != own:
                    dipole = cells.dipoles[slot]
                    inverse = ONE / wp.max(wp.length_sq(position - dipole.position), least)
                    scales += wp.length_sq(dipole.moment) * inverse * inverse * inverse * vec2(ONE, inverse)
        else:
            cell = 2 * cell
            continue
        cell = after(cell)
    return scales


@wp.kernel
def sum_cells(
    launch: LaunchRange,
    forest: Forest,
    slots_by_point: wp.array[int],
    cells: Expansions,
    probes: Probes,
    points: wp.array[int],
) -> None:
    """At the `points` among the probes, each of which feels one whole tree."""
    for place in grid_stride(launch, wp.tid()):
        point = points[place]
        if points.shape[0] == slots_by_point.shape[0]:
            # They are most likely the tree's own points. In its order, neighbours read the same cells.
            point = points[forest.order[place]]
        partial = begun(probes, point)
        tree = (probes.rows[point][0] - cells.first) // forest.size
        own = int(-1)
        if partial.own >= 0:
            own = slots_by_point[partial.own - cells.first]
        least = wp.max(partial.core, partial.cutoff)
        scales = field_scales(forest, cells, tree, partial.position, own, least)
        clearance = wp.sqrt(least)
        cell = int(1)
        while cell > 0:
            index = cell_index(forest, tree, cell)
            slots = slots_of(forest, tree, cell)
            offset = partial.position - forest.cells[index].center
            radius = forest.cells[index].radius
            square = wp.length_sq(offset)
            nearest = wp.max(radius / WIDEST, radius + clearance)
            holds_own = slots.first <= own and own < slots.end
            if square > nearest * nearest and not holds_own:
                inverse = ONE / square
                error = cells.errors[index]
                for _ in range(DEGREE + 3):
                    error *= inverse
                if FLUX_ERROR * error <= scales[0] and GRADIENT_ERROR * error * inverse <= scales[1]:
                    partial.sums += expansion_at(cells.terms, index, offset, inverse)
                    cell = after(cell)
                    continue
            if is_leaf(forest, cell):
                is_clear = clearance == ZERO or square > (radius + clearance) * (radius + clearance)
                if is_clear and not holds_own:
                    leaf = index - ((tree + 1) << forest.depth)
                    partial.sums += quartet_sum(cells.quartets, leaf, partial.position)
                else:
                    for slot in range(slots.first, slots.end):
                        add_dipole(partial, cells.dipoles[slot], cells.first + forest.order[slot])
                cell = after(cell)
            else:
                cell = 2 * cell
        finish(probes, point, partial)
