"""The change of the wall solve with a swimmer's pose, for gradients.

That solve is in float32, and is kept over many steps. So it is differenced, on a copy of its memory, along
six *moves*: shifts along the nearest wall's normal and two tangents, and turns about those.
The resistance is stationary in the forces. So beside a plane, it is enough to move the image of those.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    TWO,
    ZERO,
    angular,
    f64,
    identity,
    joined,
    linear,
    mat33,
    mat66,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.rotation import turn_by
from mime_warp.kernels.base.spatial import turned_block
from mime_warp.kernels.base.tracing import frozen, varies
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.fluids.cavities import COLD, WARM, Anchor, Cavities, clearance_at, first_ray
from mime_warp.kernels.fluids.lanes import Lanes, Powers, Quad, Triple, along, f32, force_of
from mime_warp.kernels.fluids.loads import spin_of
from mime_warp.kernels.fluids.own_loads import load_of, uneven_flow
from mime_warp.kernels.fluids.thresholds import (
    FLAT_SLOPE_SHIFT,
    JUMP_FINENESS,
    SLOPE_FINENESS,
    SLOPE_SHIFT,
    SLOPE_TURN,
)
from mime_warp.kernels.fluids.types import CAVITY, FLAT, OPEN, STILL, Flows, Shapes, Solids, Swimmers, deforms
from mime_warp.kernels.fluids.variations import carried_move, move_of
from mime_warp.kernels.fluids.wall_solve import WallSystem, free_forces, reflected, resistance_of

wp.set_module_options(OPTIONS)

MOVES = wp.constant(6)
TWIST = wp.constant(3)  # the turn about the normal, which moves no image


@wp.struct
class Slope:
    """By one move, in m or in rad."""

    move: vec6  # of unit length
    step: f64  # to either side; zero if it changes nothing
    span: f64  # the sum of the steps so far. The rest are sums of differences until they are divided by it
    resistance: mat66
    screening: f64
    load: vec6  # of the flow at hand


@wp.struct
class Slopes:
    has_fields: int  # 1 if the flow may be other than a rigid motion
    is_screened: int  # 1 if neighbours feel their screening, wherever they share no plane
    has_plane: wp.array[int]  # see `Coupling`
    anchors: wp.array[Anchor]  # by swimmer, like the next four: as the step had it, when it was differenced
    is_due: wp.array[int]
    is_mirrored: wp.array[int]  # 1 if only its resistance beside a plane is needed
    centers: wp.array[Anchor]  # the same, solved closely
    items: wp.array2d[Slope]
    solution: wp.array[Quad]  # by node: of `centers`
    forces: wp.array2d[Triple]  # by node and move: as the sums of `Slope`. If mirrored, of the image's flows


@wp.kernel
def choose_swimmers(
    launch: LaunchRange,
    solids: Solids,
    swimmers: Swimmers,
    cavities: Cavities,
    slopes: Slopes,
    any_due: wp.array[int],
) -> None:
    """Those whose slopes are of another solve. Beside a wall that moves, all is taken as it is now."""
    for index in grid_stride(launch, wp.tid()):
        anchor = cavities.anchors[index]
        known = slopes.anchors[index]
        slopes.is_due[index] = 0
        if anchor.mode == OPEN:
            continue
        is_alone = slopes.is_screened == 0 or slopes.has_plane[swimmers.items[index].world] == 1
        is_mirrored = int(anchor.mode == FLAT and slopes.has_fields == 0 and is_alone)
        is_known = known.position == anchor.position and known.resistance == anchor.resistance
        if solids.items[anchor.wall].motion != STILL:
            anchor.position = solids.frames[swimmers.items[index].solid].position
        elif is_known and slopes.is_mirrored[index] == is_mirrored:
            continue
        slopes.is_mirrored[index] = is_mirrored
        slopes.anchors[index] = anchor
        slopes.centers[index] = anchor
        slopes.is_due[index] = 1
        raise_flag(any_due)


@wp.func
def takes(slopes: Slopes, index: int, move: int) -> bool:
    """A `move` of -1 is none."""
    if move >= 0:
        return (
            slopes.is_due[index] == 1
            and slopes.is_mirrored[index] == 0
            and slopes.items[index, move].step > ZERO
        )
    return slopes.is_due[index] == 1


@wp.kernel
def displace(
    launch: LaunchRange, move: int, side: int, solids: Solids, swimmers: Swimmers, slopes: Slopes
) -> None:
    for index in grid_stride(launch, wp.tid()):
        if takes(slopes, index, move):
            step = vec6()
            if move >= 0:
                step = f64(side) * slopes.items[index, move].step * slopes.items[index, move].move
            solid = swimmers.items[index].solid
            solids.frames[solid].position = slopes.anchors[index].position + linear(step)
            solids.frames[solid].axes = wp.quat_to_matrix(turn_by(angular(step))) * slopes.anchors[index].axes


@wp.kernel
def begin_move(
    launch: LaunchRange,
    move: int,
    side: int,
    solids: Solids,
    swimmers: Swimmers,
    cavities: Cavities,
    solution: wp.array[Quad],
    slopes: Slopes,
    any_solving: wp.array[int],
) -> None:
    """Once they are displaced and surveyed."""
    for index in grid_stride(launch, wp.tid()):
        if not takes(slopes, index, move):
            continue
        anchor = slopes.centers[index]
        anchor.position = solids.frames[swimmers.items[index].solid].position
        anchor.axes = solids.frames[swimmers.items[index].solid].axes
        if move < 0:
            anchor.distance = swimmers.surveys[index].distance + swimmers.surveys[index].lift
        elif move == 0:  # with no change of its lift, whose kink a difference would blur
            anchor.distance = anchor.distance + f64(side) * slopes.items[index, move].step
        anchor.fineness = f32(SLOPE_FINENESS)
        if move >= 0 and anchor.mode == CAVITY and slopes.has_fields == 0:
            anchor.fineness = f32(JUMP_FINENESS)
        cavities.anchors[index] = anchor
        cavities.is_solving[index] = wp.where(anchor.mode == CAVITY, WARM, COLD)
        for node in range(cavities.spans[index].first, wp.where(move < 0, 0, cavities.spans[index].end)):
            solution[node] = slopes.solution[node]
        raise_flag(any_solving)


@wp.func
def directions_from(normal: vec3) -> mat33:
    """As rows: itself, and two tangents."""
    other = wp.where(wp.abs(normal[0]) < HALF, vec3(ONE, ZERO, ZERO), vec3(ZERO, ONE, ZERO))
    tangent = wp.normalize(wp.cross(normal, other))
    return wp.matrix_from_rows(normal, tangent, wp.cross(normal, tangent))


@wp.kernel
def plan_moves(
    launch: LaunchRange,
    shapes: Shapes,
    swimmers: Swimmers,
    cavities: Cavities,
    system: WallSystem,
    slopes: Slopes,
) -> None:
    """Once they are solved for with no move. The `trial` becomes their whole forces."""
    for index in grid_stride(launch, wp.tid()):
        if slopes.is_due[index] == 0:
            continue
        anchor = cavities.anchors[index]
        slopes.centers[index] = anchor
        shape = shapes.items[swimmers.items[index].shape]
        directions = directions_from(swimmers.surveys[index].normal)
        shift = wp.where(anchor.mode == FLAT, FLAT_SLOPE_SHIFT, SLOPE_SHIFT) * clearance_at(
            shape, anchor.distance
        )
        for move in range(slopes.items.shape[1]):
            slope = Slope()
            if move < 3:
                slope.move = joined(directions[move], vec3())
                slope.step = wp.where(move == 0 or anchor.mode == CAVITY, shift, ZERO)
            elif shape.is_round == 0:
                slope.move = joined(vec3(), directions[move - 3])
                slope.step = wp.min(TWO * shift / shape.radius, SLOPE_TURN)
            slopes.items[index, move] = slope
        for node in range(cavities.spans[index].first, cavities.spans[index].end):
            slopes.solution[node] = system.solution[node]
            if node < first_ray(cavities, index):
                free = free_forces(shapes, shape, anchor.axes, node - cavities.spans[index].first)
                system.trial[node] = system.solution[node] + free
            for move in range(slopes.forces.shape[1]):
                slopes.forces[node, move] = Triple()


@wp.func
def mirrors(slopes: Slopes, index: int, move: int) -> bool:
    return slopes.is_due[index] * slopes.is_mirrored[index] == 1 and slopes.items[index, move].step > ZERO


@wp.kernel
def move_images(
    launch: LaunchRange,
    shapes: Shapes,
    swimmers: Swimmers,
    cavities: Cavities,
    system: WallSystem,
    slopes: Slopes,
) -> None:
    """Over the moves of all nodes. The plane moves the other way."""
    for place in grid_stride(launch, wp.tid()):
        node = place // MOVES
        move = place % MOVES
        index = cavities.owners[node]
        end = first_ray(cavities, index)
        if node >= end or move == TWIST or not mirrors(slopes, index, move):
            continue
        normal = swimmers.surveys[index].normal
        change = Triple()
        side = int(1)
        while side > -2:  # Warp would unroll a range
            step = f64(side) * slopes.items[index, move].step * slopes.items[index, move].move
            height = slopes.centers[index].distance + wp.dot(linear(step), normal)
            height /= shapes.items[swimmers.items[index].shape].radius
            tilted = wp.vec3f(wp.quat_rotate_inv(turn_by(angular(step)), normal))
            first = cavities.spans[index].first
            change += f32(side) * reflected(cavities, system, node, first, end, f32(height), tilted)
            side -= 2
        slopes.forces[node, move] = change


@wp.kernel
def sum_images(
    launch: LaunchRange,
    shapes: Shapes,
    swimmers: Swimmers,
    cavities: Cavities,
    system: WallSystem,
    slopes: Slopes,
) -> None:
    """Over the moves of all swimmers."""
    for place in grid_stride(launch, wp.tid()):
        index = place // MOVES
        move = place % MOVES
        if not mirrors(slopes, index, move):
            continue
        total = Powers()
        for node in range(cavities.spans[index].first, first_ray(cavities, index)):
            total -= wp.transpose(force_of(system.trial[node])) * slopes.forces[node, move]
        slope = slopes.items[index, move]
        turn = wp.quat_to_matrix(turn_by(slope.step * angular(slope.move)))
        own = slopes.centers[index].resistance
        slope.resistance = resistance_of(total, shapes.items[swimmers.items[index].shape].radius)
        slope.resistance = slope.resistance + turned_block(own, turn) - turned_block(own, wp.transpose(turn))
        slope.span = TWO * slope.step
        slopes.items[index, move] = slope


@wp.kernel
def end_move(
    launch: LaunchRange, move: int, side: int, cavities: Cavities, solution: wp.array[Quad], slopes: Slopes
) -> None:
    """A side is left out if its walls were judged to be of another sort, since the drag jumps there."""
    for index in grid_stride(launch, wp.tid()):
        anchor = cavities.anchors[index]
        center = slopes.centers[index]
        if (
            takes(slopes, index, move)
            and anchor.mode == center.mode
            and anchor.is_enclosed == center.is_enclosed
        ):
            slope = slopes.items[index, move]
            slope.span = slope.span + slope.step
            slope.resistance = slope.resistance + f64(side) * (anchor.resistance - center.resistance)
            slope.screening = slope.screening + f64(side) * (anchor.screening - center.screening)
            slopes.items[index, move] = slope
            for node in range(cavities.spans[index].first, slopes.has_fields * first_ray(cavities, index)):
                change = f32(side) * force_of(solution[node] - slopes.solution[node])
                slopes.forces[node, move] = slopes.forces[node, move] + change


@wp.kernel
def find_loads(
    launch: LaunchRange,
    shapes: Shapes,
    solids: Solids,
    swimmers: Swimmers,
    cavities: Cavities,
    flows: Flows,
    slopes: Slopes,
) -> None:
    """Over the moves of all swimmers."""
    for place in grid_stride(launch, wp.tid()):
        index = place // MOVES
        swimmer = swimmers.items[index]
        if cavities.anchors[index].mode == OPEN or deforms(swimmer):
            continue
        flow = joined(swimmers.surveys[index].flow, spin_of(swimmers.surveys[index].gradient))
        lanes = Lanes()
        for point in range(swimmer.points.first, swimmer.points.end):
            rest = uneven_flow(
                flows, point + swimmers.owners.shape[0], solids.frames[swimmer.solid].position, flow
            )
            node = cavities.spans[index].first + point - swimmer.points.first
            lanes += along(wp.vec3f(rest), slopes.forces[node, place % MOVES])
        slopes.items[index, place % MOVES].load = load_of(lanes, shapes.items[swimmer.shape].radius)


@wp.func
def is_reshaped(solids: Solids, wall: int) -> bool:
    return varies(solids.items[wall].radius)


@wp.func
def is_changed(solids: Solids, wall: int) -> bool:
    """Whether the trace moves or reshapes it. A `wall` of -1 is none."""
    if wall < 0:
        return False
    return varies(
        wp.length_sq(solids.frames[wall].position) + wp.trace(solids.frames[wall].axes)
    ) or is_reshaped(solids, wall)


@wp.func
def is_unknown(solids: Solids, cavities: Cavities, slopes: Slopes, index: int) -> bool:
    """Whether its walls change in a way that no move of the swimmer stands for."""
    wall = cavities.anchors[index].wall
    if cavities.anchors[index].is_carried == 1:
        return is_reshaped(solids, wall) or (slopes.has_fields == 1 and is_changed(solids, wall))
    for node in range(first_ray(cavities, index), cavities.spans[index].end):
        if is_changed(solids, cavities.nodes[node].wall) or is_changed(solids, cavities.nodes[node].other):
            return True
    return False


@wp.kernel
def follow_poses(
    launch: LaunchRange,
    solids: Solids,
    swimmers: Swimmers,
    cavities: Cavities,
    slopes: Slopes,
    withheld: wp.array[f64],
) -> None:
    """On a trace: give each anchor its derivatives. `withheld` has a zero for each swimmer."""
    for index in grid_stride(launch, wp.tid()):
        anchor = cavities.anchors[index]
        if anchor.mode == OPEN:
            continue
        frame = solids.frames[swimmers.items[index].solid]
        own = move_of(frame.position, frame.axes)
        walls = vec6()
        if anchor.is_carried == 1:
            walls = carried_move(solids.frames[anchor.wall], frame.position)
            anchor.resistance = turned_block(anchor.resistance, identity() + wp.skew(angular(walls)))
        if slopes.items[index, MOVES - 1].step > ZERO:  # or else it is round
            anchor.axes = anchor.axes + wp.skew(angular(own)) * anchor.axes
        for move in range(slopes.items.shape[1]):
            slope = slopes.items[index, move]
            if slope.span > ZERO:
                amount = wp.dot(own - walls, slope.move) / slope.span
                anchor.screening = anchor.screening + amount * slope.screening
                if move == 0 and anchor.mode == FLAT:
                    height = swimmers.surveys[index].distance + swimmers.surveys[index].lift
                    amount = (height - frozen(height)) / slope.span
                anchor.resistance = anchor.resistance + amount * slope.resistance
                anchor.variation = anchor.variation + amount * slope.load
        if is_unknown(solids, cavities, slopes, index):
            anchor.resistance = anchor.resistance + mat66(withheld[index])
            anchor.variation = anchor.variation + vec6(withheld[index])
        cavities.anchors[index] = anchor
