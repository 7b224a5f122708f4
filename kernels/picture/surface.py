"""Triangles to look at: their shading normals, and what a ray finds on them.

Lengths are in picture units, in which the subject is about 1 across and lies at the origin.
"""

import warp as wp

wp.set_module_options({"enable_backward": False})

FAR = wp.constant(1.0e6)
CREASE_COSINE = wp.constant(0.766)  # faces that meet at more than 40 degrees keep their edge


@wp.struct
class Surface:
    mesh: wp.uint64  # a wp.Mesh, or 0 if there are no triangles
    corner_normals: wp.array[wp.vec3]  # (3 triangles,)
    colors: wp.array[wp.vec3]  # (triangles,) linear


@wp.struct
class Hit:
    distance: float  # FAR for a miss
    color: wp.vec3  # linear
    normal: wp.vec3  # for shading; on the side that the ray came from
    lift: wp.vec3  # from the hit to where its shadow ray starts
    gloss: float


@wp.kernel
def measure_faces(
    points: wp.array[wp.vec3],
    corners: wp.array[int],
    face_normals: wp.array[wp.vec3],
    corner_angles: wp.array[float],
) -> None:
    corner = wp.tid()
    first = corner - corner % 3
    here = points[corners[corner]]
    ahead = wp.normalize(points[corners[first + (corner + 1) % 3]] - here)
    behind = wp.normalize(points[corners[first + (corner + 2) % 3]] - here)
    face_normals[corner] = wp.normalize(wp.cross(ahead, behind))
    corner_angles[corner] = wp.acos(wp.dot(ahead, behind))


@wp.kernel
def smooth_normals(
    corners: wp.array[int],
    fan_starts: wp.array[int],
    fans: wp.array[int],
    face_normals: wp.array[wp.vec3],
    corner_angles: wp.array[float],
    corner_normals: wp.array[wp.vec3],
) -> None:
    """Average the faces around each corner's vertex, short of a crease. `fans` lists corners by vertex."""
    corner = wp.tid()
    vertex = corners[corner]
    total = wp.vec3()
    for slot in range(fan_starts[vertex], fan_starts[vertex + 1]):
        other = fans[slot]
        if wp.dot(face_normals[other], face_normals[corner]) > CREASE_COSINE:
            total += corner_angles[other] * face_normals[other]
    corner_normals[corner] = wp.normalize(total)


@wp.func
def nearer_hit(surface: Surface, start: wp.vec3, direction: wp.vec3, best: Hit) -> Hit:
    """What the ray meets on `surface`, if that is nearer than `best`."""
    if surface.mesh == wp.uint64(0):
        return best
    query = wp.mesh_query_ray(surface.mesh, start, direction, best.distance)
    if not query.result:
        return best
    side = wp.where(wp.dot(query.normal, direction) < 0.0, 1.0, -1.0)
    point = start + query.t * direction
    weights = wp.vec3(query.u, query.v, 1.0 - query.u - query.v)
    normal = wp.vec3()
    lift = wp.vec3()
    reach = float(0.0)
    for k in range(3):
        corner_normal = side * surface.corner_normals[3 * query.face + k]
        offset = wp.mesh_get_point(surface.mesh, 3 * query.face + k) - point
        normal += weights[k] * corner_normal
        # Rise to the curved surface that the normals imply, or the facets would shadow each other.
        lift += weights[k] * wp.max(wp.dot(offset, corner_normal), 0.0) * corner_normal
        reach = wp.max(reach, wp.length(offset))
    hit = Hit()
    hit.distance = query.t
    hit.color = surface.colors[query.face]
    hit.normal = wp.normalize(normal)
    hit.lift = lift + side * (2.0e-4 + 3.0e-7 * reach) * query.normal  # rounding grows with the triangle
    hit.gloss = 1.0
    return hit


@wp.func
def blocks(surface: Surface, start: wp.vec3, direction: wp.vec3, reach: float) -> bool:
    if surface.mesh == wp.uint64(0):
        return False
    return wp.mesh_query_ray_anyhit(surface.mesh, start, direction, reach)


@wp.kernel
def find_hidden(surface: Surface, eye: wp.vec3, points: wp.array[wp.vec3], hidden: wp.array[int]) -> None:
    """1 for each point that `surface` hides from `eye`, and 0 for the others."""
    index = wp.tid()
    hidden[index] = wp.where(wp.mesh_query_ray_anyhit(surface.mesh, eye, points[index] - eye, 1.0), 1, 0)
