"""Bodies may start inside a static shape. An exact round shape is solid, so such a one stays a mesh."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mime_warp.arrays import Ints
from mime_warp.geometry.poses import place, rotations
from mime_warp.geometry.winding import winding_numbers
from mime_warp.model.bodies import BodyModel
from mime_warp.model.roundness import fine_wall
from mime_warp.model.shapes import RoundShape
from mime_warp.start.broad_phase import Batch, MayTouch, near_pairs

PROBES = 15  # vertices of a body


def hollowed(batches: Sequence[Batch], may_touch: MayTouch) -> dict[str, BodyModel]:
    """New models, which collide as meshes, for the round static bodies that hold another."""
    models: dict[str, BodyModel] = {}
    if not any(batch.model.is_round_wall for batch in batches):
        return models
    for pairs in near_pairs(
        batches, lambda a, b: a.is_round_wall != b.is_round_wall and may_touch(a, b), [0.0] * len(batches)
    ):
        wall, body, rows = batches[pairs.first], batches[pairs.second], pairs.rows
        if not wall.model.is_round_wall:
            wall, body, rows = body, wall, rows[:, ::-1]
        if isinstance(wall.shape, RoundShape) and wall.node not in models and _holds(wall, body, rows):
            shape = fine_wall(wall.shape.primitive, wall.surface, np.zeros(3), len(wall.poses))
            models[wall.node] = replace(wall.model, shape=shape)
    return models


def _holds(wall: Batch, body: Batch, rows: Ints) -> bool:
    """Whether a copy of the body is mostly inside. It is the facets that users have put it in or on."""
    assert isinstance(wall.shape, RoundShape)
    used, frames = body.surface.used, wall.poses[rows[:, 0]]
    probes = body.surface.vertices[used[np.linspace(0, len(used) - 1, PROBES).astype(int)]]
    local = (place(probes, body.poses[rows[:, 1]]) - frames[:, None, :3]) @ rotations(frames)
    distances = wall.shape.signed_distance(local)
    middles = np.arange(len(local)), np.argsort(distances, axis=1)[:, PROBES // 2]
    corners = wall.surface.vertices[wall.surface.triangles]
    return any(
        winding_numbers(each[None], corners)[0] > 0.5 for each in local[middles][distances[middles] < 0.0]
    )
