"""Convex hulls in place of a robot's collision meshes."""

from dataclasses import replace

from mime_warp.geometry.meshes import hull
from mime_warp.robots.trees import LinkMesh, Tree


def with_hulls(tree: Tree) -> Tree:
    """Each mesh has its own hull. Round shapes stay exact, and a flat mesh stays as it is."""
    return replace(tree, collisions={name: list(map(_hull_of, own)) for name, own in tree.collisions.items()})


def _hull_of(mesh: LinkMesh) -> LinkMesh:
    if mesh.primitive or not (convex := hull(mesh.vertices)):
        return mesh
    return mesh._replace(vertices=convex.vertices, triangles=convex.triangles, volume=convex.volume)
