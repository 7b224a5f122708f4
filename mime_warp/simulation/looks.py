"""The colours, labels and light that cameras see."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, Literal

import numpy as np
import warp as wp

from mime_warp.backend.memory import Memory, make
from mime_warp.exporters.camera import UPRIGHT
from mime_warp.exporters.palette import Color, picked_colors
from mime_warp.geometry.poses import unit
from mime_warp.kernels.sensors.cameras import Looks
from mime_warp.kinds.systems.sights import Sight
from mime_warp.robots.trees import Tree
from mime_warp.runtime.plan import Plan, PlannedNode
from mime_warp.simulation.geometry import with_triangles

TO_SUN = unit(np.array([0.3, -0.5, 0.8]))  # where z is up


def looks_of(memory: Memory, plan: Plan, sights: Sequence[Sight], up: Literal["y", "z"]) -> Any:
    """The `Looks` of the pieces that these `sights` make."""
    picked, labels = _picked_colors(plan, sights), _first_labels(plan)
    colors: list[Color] = []
    first_colors: list[int] = []
    by_piece: list[int] = []
    for name, frame, form in sights:
        node = plan.nodes[name]
        first_colors += [len(colors)] * node.copies
        colors += [_given(node) or color or picked[name] for color in form.colors]
        first = _link_label(labels, name, node.tree, frame) if node.tree else labels.get((name, None), -1)
        by_piece += range(first, first + node.copies) if first >= 0 else [-1] * node.copies
    return make(
        Looks,
        up=wp.vec3(*UPRIGHT[up][2]),
        to_sun=wp.vec3(*(TO_SUN @ UPRIGHT[up])),
        square=_square(plan, sights),
        labels=memory.constant(by_piece, int),
        first_colors=memory.constant(first_colors, int),
        colors=memory.constant(np.reshape(colors, (-1, 3)), wp.vec3),
    )


def _picked_colors(plan: Plan, sights: Sequence[Sight]) -> dict[str, Color]:
    """For the nodes that have none of their own, in the order in which a recording picks them."""
    bodies = {name: node.model for name, node in plan.nodes.items() if node.model}
    plain = {name: (each.shape.name, each.motion) for name, each in bodies.items() if each.color is None}
    lacking = {each.node for each in sights if each.frame is not None and None in each.form.colors}
    robots = [name for name, node in plan.nodes.items() if name in lacking and not _given(node)]
    return picked_colors(plain | dict.fromkeys(robots, ("mesh", "rigid")))


def _given(node: PlannedNode) -> Color | None:
    return getattr(node.settings, "color", None)


def _first_labels(plan: Plan) -> dict[tuple[str, int | None], int]:
    """By node and frame: its first copy among the owners of the collision surface."""
    models = with_triangles(plan.models)
    firsts = accumulate((len(model.poses) for model in models.values()), initial=0)
    return {
        model.link or (name, None): first
        for (name, model), first in zip(models.items(), firsts, strict=False)
    }


def _link_label(
    labels: Mapping[tuple[str, int | None], int], node: str, tree: Tree, frame: int | None
) -> int:
    """A link with no collision shape takes its nearest parent's that has one, or else the robot's first."""
    rows: dict[str | None, int] = {each.name: index for index, each in enumerate(tree.frames)}
    while frame is not None and (node, frame) not in labels:
        frame = rows.get(tree.frames[frame].parent)
    return labels.get((node, frame), min((labels[key] for key in labels if key[0] == node), default=-1))


def _square(plan: Plan, sights: Sequence[Sight]) -> float:
    """In m: the side of the squares on planes. It is the power of ten that is nearest to what moves."""
    moving = (each for each in sights if each.frame is not None or plan.models[each.node].moves)
    size = max((float(each.form.half_size.max()) for each in moving), default=1.0)
    return float(10.0 ** np.round(np.log10(2.0 * size)))
