"""Which bodies may meet in a move."""

import warp as wp

from mime_warp.kernels.algebra import HALF, ZERO, f64, vec3
from mime_warp.kernels.collision.surfaces import REACH, Branch, Surfaces, Tables, overlaps
from mime_warp.kernels.lanes import Lanes, share
from mime_warp.kernels.step.model import PLANE, RIGID, Nodes

wp.set_module_options({"enable_backward": False})


@wp.struct
class Neighbours:
    starts: wp.array[int]  # (bodies + 1,) only moving bodies have lists
    bodies: wp.array[int]


@wp.kernel
def morton_keys(
    lanes: Lanes,
    surfaces: Surfaces,
    nodes: Nodes,
    cell: f64,
    bits: int,
    keys: wp.array[int],
    order: wp.array[int],
) -> None:
    """Keys that sort bodies by world, and then so that near ones stay near. Space wraps round."""
    for index in share(lanes, wp.tid()):
        cells = nodes.position[surfaces.bodies[index].first_node] / cell
        period = f64(1 << bits)
        key = int(0)
        if surfaces.bodies[index].motion >= RIGID:
            for axis in range(3):
                shifted = cells[axis] / period + HALF
                place = int(period * (shifted - wp.floor(shifted)))
                for bit in range(bits):
                    key |= ((place >> bit) & 1) << (3 * bit + axis)
        keys[index] = key | (surfaces.bodies[index].world << (3 * bits))
        order[index] = index


@wp.func
def is_spared(tables: Tables, world: int, body: int, other: int) -> bool:
    first = world * (tables.spared_starts.shape[0] - 1)
    for place in range(tables.spared_starts[body - first], tables.spared_starts[body - first + 1]):
        if tables.spared[place] == other - first:
            return True
    return False


@wp.kernel
def list_neighbours(
    lanes: Lanes,
    filling: int,
    surfaces: Surfaces,
    tables: Tables,
    crowd: wp.array[Branch],
    crowd_size: int,
    leaf_of: wp.array[int],
    counts: wp.array[int],
    neighbours: Neighbours,
) -> None:
    """Count each body's neighbours or, once the counts are scanned and if `filling`, write them."""
    for index in share(lanes, wp.tid()):
        body = surfaces.bodies[index]
        if body.motion < RIGID or body.collides == 0:
            continue
        low = crowd[leaf_of[index]].low
        high = crowd[leaf_of[index]].high
        count = int(0)
        branch = body.world * crowd_size
        while branch < (body.world + 1) * crowd_size:
            if not overlaps(low, high, crowd[branch].low, crowd[branch].high):
                branch = crowd[branch].skip
                continue
            other = crowd[branch].item
            branch += 1
            if other < 0 or (other == index and body.self_collides == 0):
                continue
            if tables.allowed[body.element, surfaces.bodies[other].element] == 0:
                continue
            if tables.subscenes[body.subscene, surfaces.bodies[other].subscene] == 0:
                continue
            if body.driven * surfaces.bodies[other].driven == 1 or is_spared(
                tables, body.world, index, other
            ):
                continue
            if surfaces.bodies[other].motion == PLANE:
                normal = surfaces.sweeps[other].first_axes * vec3(ZERO, ZERO, f64(1.0))
                height = wp.dot(HALF * (low + high) - surfaces.sweeps[other].first_origin, normal)
                if height - HALF * wp.dot(high - low, wp.abs(normal)) > HALF * REACH * body.gap:
                    continue
            if filling == 1:
                neighbours.bodies[neighbours.starts[index] + count] = other
            count += 1
        counts[index] = count
