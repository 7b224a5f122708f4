"""Balanced k-d trees over points that move, for sums that take a far group of them as one.

A forest has a tree for each world, all of one size and so of one shape. A tree's *cells* are numbered as in a
heap: the root is 1, and the children of c are 2 c and 2 c + 1. Its points are sorted into *slots*, of which
each cell has a fixed span. A sum walks it with no stack:

    cell = 1
    while cell > 0:
        if it is far: take it whole; cell = after(cell)
        elif is_leaf(forest, cell): take its slots; cell = after(cell)
        else: cell = 2 * cell
"""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, HUGE, ONE, TINY, ZERO, f64, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.warp_internals import OPTIONS

wp.set_module_options(OPTIONS)

KEY_STEPS = wp.constant(1 << 16)  # along the axis on which a cell is split
SURVEYED = wp.constant(48)  # about so many of a cell's points choose that axis


@wp.struct
class Cell:
    center: vec3  # m: of its box
    radius: f64  # m: of a ball about that, which holds all its points
    half: vec3  # m: of its box


@wp.struct
class Forest:
    size: int  # the points of each tree
    depth: int  # of its leaves
    spans: wp.array[Span]  # for each cell of one tree: its slots
    order: wp.array[int]  # the point in each slot. Slots and points both run on from tree to tree
    cells: wp.array[Cell]  # see `cell_index`


@wp.func
def cell_index(forest: Forest, tree: int, cell: int) -> int:
    return (tree << (forest.depth + 1)) + cell


@wp.func
def is_leaf(forest: Forest, cell: int) -> bool:
    return cell >= 1 << forest.depth


@wp.func
def slots_of(forest: Forest, tree: int, cell: int) -> Span:
    span = forest.spans[cell]
    return Span(tree * forest.size + span.first, tree * forest.size + span.end)


@wp.func
def after(cell: int) -> int:
    """The next cell in depth-first order that is not within this one, or 0."""
    above = int(cell)
    while (above & 1) == 1:
        above = above >> 1
    return wp.where(above == 0, 0, above + 1)


@wp.func
def nth_of_level(level: int, index: int) -> wp.vec2i:
    """The tree and the cell, for a launch over one level of all trees."""
    return wp.vec2i(index >> level, (1 << level) + (index & ((1 << level) - 1)))


@wp.func
def point_in(forest: Forest, level: int, slot: int) -> int:
    """The root's points are in their own order, so no step depends on an earlier one's."""
    if level == 0:
        return slot
    return forest.order[slot]


@wp.kernel
def survey(launch: LaunchRange, forest: Forest, level: int, positions: wp.array[vec3]) -> None:
    """Give each cell of a level a rough box. It only chooses the split, and so cannot make a sum wrong."""
    for index in grid_stride(launch, wp.tid()):
        at = nth_of_level(level, index)
        slots = slots_of(forest, at[0], at[1])
        count = slots.end - slots.first
        low = vec3(HUGE)
        high = vec3(-HUGE)
        for k in range(wp.min(count, SURVEYED)):
            # By the golden ratio, since a stride could fall in step with a lattice.
            place = wp.where(count > SURVEYED, int(wp.frac(f64(k) * f64(0.6180339887)) * f64(count)), k)
            position = positions[point_in(forest, level, slots.first + place)]
            low = wp.min(low, position)
            high = wp.max(high, position)
        forest.cells[cell_index(forest, at[0], at[1])] = Cell(HALF * (low + high), ZERO, HALF * (high - low))


@wp.kernel
def make_keys(
    launch: LaunchRange, forest: Forest, level: int, positions: wp.array[vec3], keys: wp.array[wp.int64]
) -> None:
    """Sorting by them orders each cell of the level along its longest side."""
    for slot in grid_stride(launch, wp.tid()):
        tree = slot // forest.size
        number = int(
            ((wp.int64(slot % forest.size + 1) << wp.int64(level)) - wp.int64(1)) // wp.int64(forest.size)
        )
        cell = forest.cells[cell_index(forest, tree, (1 << level) + number)]
        axis = int(wp.argmax(cell.half))
        point = point_in(forest, level, slot)
        along = (positions[point][axis] - cell.center[axis]) / (cell.half[axis] + TINY)
        step = int(0)
        if along > -ONE:  # and not NaN
            step = int(HALF * (wp.min(along, ONE) + ONE) * f64(KEY_STEPS - 1))
        forest.order[slot] = point
        keys[slot] = wp.int64((tree << level) + number) * wp.int64(KEY_STEPS) + wp.int64(step)


@wp.kernel
def bound_leaves(
    launch: LaunchRange, forest: Forest, positions: wp.array[vec3], slots: wp.array[int]
) -> None:
    """It also gives each point's slot."""
    for index in grid_stride(launch, wp.tid()):
        at = nth_of_level(forest.depth, index)
        span = slots_of(forest, at[0], at[1])
        low = vec3(HUGE)
        high = vec3(-HUGE)
        for slot in range(span.first, span.end):
            slots[forest.order[slot]] = slot
            low = wp.min(low, positions[forest.order[slot]])
            high = wp.max(high, positions[forest.order[slot]])
        center = HALF * (low + high)
        square = f64(ZERO)
        for slot in range(span.first, span.end):
            square = wp.max(square, wp.length_sq(positions[forest.order[slot]] - center))
        forest.cells[cell_index(forest, at[0], at[1])] = Cell(center, wp.sqrt(square), HALF * (high - low))


@wp.kernel
def bound_parents(launch: LaunchRange, forest: Forest, level: int) -> None:
    for index in grid_stride(launch, wp.tid()):
        at = nth_of_level(level, index)
        left = forest.cells[cell_index(forest, at[0], 2 * at[1])]
        right = forest.cells[cell_index(forest, at[0], 2 * at[1] + 1)]
        low = wp.min(left.center - left.half, right.center - right.half)
        high = wp.max(left.center + left.half, right.center + right.half)
        center = HALF * (low + high)
        radius = wp.max(
            wp.length(left.center - center) + left.radius, wp.length(right.center - center) + right.radius
        )
        half = HALF * (high - low)
        forest.cells[cell_index(forest, at[0], at[1])] = Cell(center, wp.min(radius, wp.length(half)), half)
