"""Checks a state that is about to be written: nothing may cross, invert or overstretch."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.errors import Refusal
from mime_warp.geometry.bending import plane_gradients
from mime_warp.geometry.centrelines import edges_along
from mime_warp.geometry.poses import ORIGIN
from mime_warp.geometry.topology import tet_volumes
from mime_warp.model.bodies import ShellModel, SoftModel
from mime_warp.model.rods import RodModel
from mime_warp.model.shapes import MeshShape, Surface
from mime_warp.runtime.plan import Plan
from mime_warp.start.broad_phase import Batch, batches_of
from mime_warp.start.intersections import find_intersections
from mime_warp.start.rod_overlaps import first_overlap

COLLAPSED = 1e-9  # a principal stretch below this counts as collapsed


def state_refusals(plan: Plan, moving: Mapping[str, Floats], world: int) -> list[Refusal]:
    """Why a `world` cannot take the state `moving`, which is that world's row of `moving_bodies`."""
    refusals = []
    for name, model in plan.models.items():
        if isinstance(model, SoftModel) and (flat := (tet_volumes(moving[name], model.tets) <= 0.0).sum()):
            message = f"{flat} tets of '{name}' would be flat or inside out."
            refusals.append(Refusal("mesh.degenerate", name, message, "Keep every tet's volume positive."))
        if isinstance(model, RodModel):
            refusals += _rod_refusals(plan, name, model, moving[name])
        if not isinstance(model, ShellModel):
            continue
        stretches, limit = _stretches(model, moving[name]), model.strain_limit
        if flat := (stretches[..., 1] < COLLAPSED).sum():
            message = f"{flat} triangles of '{name}' would have no area."
            refusals.append(Refusal("mesh.degenerate", name, message, "Keep each one's corners apart."))
        if limit and (most := stretches.max()) >= limit:
            message = f"'{name}' would be stretched to {most:.4g}, and its `strain_limit` is {limit:g}."
            refusals.append(Refusal("setting.invalid", name, message, "Stretch it less."))
    refusals = refusals or find_intersections(list(batches_in(plan, moving)), plan.conditions.may_touch)
    return [replace(refusal, message=f"In world {world}, {refusal.message}") for refusal in refusals]


def _rod_refusals(plan: Plan, name: str, model: RodModel, positions: Floats) -> Iterator[Refusal]:
    lengths = np.linalg.norm(edges_along(positions, model.closed), axis=2)
    if flat := (lengths < COLLAPSED * model.lengths).sum():
        message = f"{flat} segments of '{name}' would have no length."
        yield Refusal("mesh.degenerate", name, message, "Keep neighbouring points apart.")
    elif model.self_collides and plan.conditions.may_touch(model, model):
        for overlap in islice(filter(None, (first_overlap(model, each) for each in positions)), 1):
            yield Refusal(
                "start.intersecting", name, f"'{name}' would overlap itself: {overlap}.", "Move them apart."
            )


def _stretches(model: ShellModel, positions: Floats) -> Floats:
    """The principal stretches of a shell, (copies, triangles, 2), the greater first."""
    triangles = model.surface.triangles
    edges = positions[:, triangles[:, 1:]] - positions[:, triangles[:, :1]]
    gradients = plane_gradients(model.surface.vertices, triangles)[1]
    return np.asarray(np.linalg.svdvals(gradients.transpose(0, 2, 1) @ edges), float)


def batches_in(plan: Plan, moving: Mapping[str, Floats]) -> Iterator[Batch]:
    """The bodies that collide, in one world's state `moving`."""
    for name, model in plan.models.items():
        if not model.collides or name not in plan.scales:
            continue
        copies, gap = np.arange(len(model.poses)), plan.scales[name].gap
        if model.motion != "deformable":
            yield from batches_of(name, model, gap, moving.get(name))
            continue
        for copy in copies:
            surface = Surface(moving[name][copy], model.surface.triangles, model.surface.volume)
            for shape in (
                model.even_parts(surface)
                if isinstance(model, RodModel)
                else [MeshShape(surface, model.shape.radius)]
            ):
                yield Batch(name, model, shape, ORIGIN[None], np.array([copy]), gap)
