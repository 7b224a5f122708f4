"""What rays can meet: pieces, each of one shape, and the BVHs of those that are meshes."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, HUGE, f64, identity, mat33, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.sensors.mounts import PosePorts, pose_from, transform

wp.set_module_options(OPTIONS)

# A piece's shape. The round ones lie along z, and a sphere is a capsule of no length.
PLANE = wp.constant(0)
CAPSULE = wp.constant(1)
CYLINDER = wp.constant(2)
MESH = wp.constant(3)
DEFORMING = wp.constant(4)

LEAF_BITS = wp.constant(2)  # a leaf has up to 2^this triangles
PADDING = 4e-6  # of a mesh's size. Its boxes are float32, and this covers their rounding and the rays'


@wp.struct
class RayNode:
    """An inner node of a BVH. Each axis has the lows of its two children, and then their highs."""

    x: wp.vec4
    y: wp.vec4
    z: wp.vec4
    # Each is a node, counted from the root, or else a leaf; see `leaf_range`.
    children: wp.vec2i


@wp.struct
class Piece:
    """A shape of one copy of a body, or of one link. All worlds share this record."""

    shape: int
    port: int  # that holds its pose
    row: int  # there, in the first world
    row_stride: int  # from one world to the next
    offset: transform  # from that pose to the centre of its box
    half_size: vec3  # m, of that box. A round one has its radius in x
    root: int  # its first BVH node, in the first world
    root_stride: int
    first_triangle: int
    first_vertex: int  # in `vertices`; or if it deforms, in `positions`
    vertex_stride: int
    weld: int  # the number of the sensors' mount that it is welded to, or -1


@wp.struct
class PlacedPiece:
    """A piece in one world, now."""

    axes: mat33  # from its own to the world's
    center: vec3  # m, of its box
    half_size: vec3
    squared_radius: f64  # m^2, of a sphere around that box


@wp.struct
class Scenery:
    """Its worlds may be some of the simulation's, from `first_world` on."""

    first_world: int
    poses: PosePorts
    positions: wp.array[vec3]  # m: the port of the vertices that move one by one
    pieces: wp.array[Piece]
    placed: wp.array2d[PlacedPiece]  # by world and piece
    # A rigid mesh's boxes and vertices are about its centre, and a deforming one's boxes about its vertex 0.
    nodes: wp.array[RayNode]
    vertices: wp.array[vec3]
    triangles: wp.array[wp.vec4i]  # three vertices, and a number among its piece's colours
    radii: wp.array[f64]  # m, by triangle: zero unless it is a rod's segment, whose last two corners are one


@wp.func
def first_vertex_of(scenery: wp.ref[Scenery], piece: Piece, world: int) -> int:
    return piece.first_vertex + (scenery.first_world + world) * piece.vertex_stride


@wp.func
def leaf_range(child: int):  # type: ignore[no-untyped-def]
    """The first triangle of a leaf, and the one after its last."""
    code = -1 - child
    first = code >> LEAF_BITS
    return first, first + (code & ((1 << LEAF_BITS) - 1)) + 1


@wp.func
def box_of(node: RayNode):  # type: ignore[no-untyped-def]
    low = wp.min(wp.vec3(node.x[0], node.y[0], node.z[0]), wp.vec3(node.x[1], node.y[1], node.z[1]))
    high = wp.max(wp.vec3(node.x[2], node.y[2], node.z[2]), wp.vec3(node.x[3], node.y[3], node.z[3]))
    return low, high


@wp.kernel
def refit(launch: LaunchRange, scenery: Scenery, level: wp.array[wp.vec2i]) -> None:
    """The boxes of one `level` of the deforming meshes' BVHs. Each entry is a piece, and a node of that."""
    for index in grid_stride(launch, wp.tid()):
        world = index // level.shape[0]
        entry = level[index % level.shape[0]]
        piece = scenery.pieces[entry[0]]
        root = piece.root + world * piece.root_stride
        first_vertex = first_vertex_of(scenery, piece, world)
        node = scenery.nodes[root + entry[1]]
        for side in range(2):
            low = wp.vec3()
            high = wp.vec3()
            if node.children[side] >= 0:
                low, high = box_of(scenery.nodes[root + node.children[side]])
            else:
                least = vec3(HUGE)
                most = vec3(-HUGE)
                first, end = leaf_range(node.children[side])
                for triangle in range(piece.first_triangle + first, piece.first_triangle + end):
                    for k in range(3):
                        corner = scenery.positions[first_vertex + scenery.triangles[triangle][k]]
                        least = wp.min(least, corner - vec3(scenery.radii[triangle]))
                        most = wp.max(most, corner + vec3(scenery.radii[triangle]))
                least -= scenery.positions[first_vertex]
                most -= scenery.positions[first_vertex]
                padding = vec3(f64(PADDING) * (wp.length(piece.half_size) + wp.length(most)))
                low = wp.vec3(least - padding)
                high = wp.vec3(most + padding)
            node.x[side] = low[0]
            node.y[side] = low[1]
            node.z[side] = low[2]
            node.x[2 + side] = high[0]
            node.y[2 + side] = high[1]
            node.z[2 + side] = high[2]
        scenery.nodes[root + entry[1]] = node


@wp.kernel
def place_pieces(launch: LaunchRange, scenery: Scenery) -> None:
    for index in grid_stride(launch, wp.tid()):
        world = index // scenery.pieces.shape[0]
        piece = scenery.pieces[index % scenery.pieces.shape[0]]
        placed = PlacedPiece()
        if piece.shape == DEFORMING:
            low, high = box_of(scenery.nodes[piece.root + world * piece.root_stride])
            placed.axes = identity()
            placed.center = scenery.positions[first_vertex_of(scenery, piece, world)] + HALF * (
                vec3(low) + vec3(high)
            )
            placed.half_size = HALF * (vec3(high) - vec3(low))
        else:
            row = piece.row + (scenery.first_world + world) * piece.row_stride
            pose = pose_from(scenery.poses, piece.port, row, piece.offset)
            placed.axes = wp.quat_to_matrix(pose.q)
            placed.center = pose.p
            placed.half_size = piece.half_size
        placed.squared_radius = wp.length_sq(placed.half_size)
        scenery.placed[world, index % scenery.pieces.shape[0]] = placed
