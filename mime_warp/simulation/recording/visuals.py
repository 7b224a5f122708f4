"""What the exporters draw of a plan."""

from collections.abc import Callable, Iterator

from mime_warp.arrays import Floats
from mime_warp.chains.surfaces import merged
from mime_warp.exporters.frames import Visual
from mime_warp.model.rods import RodModel
from mime_warp.robots.trees import LinkMesh
from mime_warp.runtime.plan import Plan


def visuals_of(plan: Plan) -> Iterator[Visual]:
    """A link has a mesh for each of its colours."""
    for name, node in plan.nodes.items():
        if model := node.model:
            yield Visual(
                name,
                model.motion,
                model.surface.vertices,
                model.surface.triangles,
                model.poses,
                model.color,
                shape=model.shape.name,
                radii=model.radii if isinstance(model, RodModel) else None,
            )
    for key, name, index, path, link_meshes in _link_meshes(plan):
        surface, color = (
            merged(link_meshes),
            getattr(plan.nodes[name].settings, "color", None) or link_meshes[0].color,
        )
        yield Visual(
            key, "rigid", surface.vertices, surface.triangles, plan.frames[name][[index]], color, path
        )


def link_poses(plan: Plan, frames_of: Callable[[str], Floats]) -> dict[str, Floats]:
    """By the names of the links' visuals. `frames_of` gives a segment's poses (1, frames, 7)."""
    frames = {name: frames_of(name) for name, node in plan.nodes.items() if node.tree and node.tree.visuals}
    return {key: frames[name][:, index] for key, name, index, _, _ in _link_meshes(plan)}


def _link_meshes(plan: Plan) -> Iterator[tuple[str, str, int, tuple[str, ...], list[LinkMesh]]]:
    for name, node in plan.nodes.items():
        for index, frame in enumerate(node.names.frames):
            link_meshes = node.tree.visuals.get(frame, ()) if node.tree else ()
            colors = list(dict.fromkeys(link_mesh.color for link_mesh in link_meshes))
            for number, color in enumerate(colors):
                path = (name, frame) if len(colors) == 1 else (name, frame, f"mesh_{number}")
                yield (
                    "\0".join(path),
                    name,
                    index,
                    path,
                    [link_mesh for link_mesh in link_meshes if link_mesh.color == color],
                )
