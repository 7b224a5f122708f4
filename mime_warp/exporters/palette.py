"""The colours of nodes, alike in stages and pictures. All are (red, green, blue) in [0, 1]."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.exporters.frames import RecordingLayout
from mime_warp.model.bodies import Motion

Color = tuple[float, float, float]

# What moves is bright and what stays is muted, so that the eye goes to the action.
MOVING: tuple[Color, ...] = (
    (0.95, 0.50, 0.24),
    (0.24, 0.56, 0.87),
    (0.33, 0.73, 0.48),
    (0.90, 0.34, 0.44),
    (0.97, 0.78, 0.26),
    (0.60, 0.46, 0.85),
    (0.20, 0.73, 0.76),
    (0.93, 0.56, 0.74),
    (0.66, 0.77, 0.28),
    (0.69, 0.48, 0.35),
)
FIXED: tuple[Color, ...] = ((0.60, 0.66, 0.74), (0.75, 0.69, 0.61), (0.61, 0.70, 0.66))
ARROWS: tuple[Color, ...] = ((0.80, 0.10, 0.12), (0.10, 0.25, 0.70), (0.05, 0.45, 0.25), (0.45, 0.15, 0.55))
GROUND: Color = (0.88, 0.88, 0.87)
BY_SHAPE = {"plane": GROUND}  # the shapes that take no colour from a palette

GOLDEN_FRACTION = 0.6180339887498949


def picked_colors(nodes: Mapping[str, tuple[str, Motion]]) -> dict[str, Color]:
    """For nodes with no colour, given their shapes' names and their motions: the next of each palette."""
    moving = cycle(MOVING)
    palettes = {"fixed": cycle(FIXED), "rigid": moving, "deformable": moving}
    return {node: BY_SHAPE.get(shape) or next(palettes[motion]) for node, (shape, motion) in nodes.items()}


def node_colors(layout: RecordingLayout) -> dict[str, Color]:
    """Each node's own colour, or else one that is picked for it."""
    picked = picked_colors({v.path[0]: (v.shape, v.motion) for v in layout.visuals if v.color is None})
    return {visual.name: visual.color or picked[visual.path[0]] for visual in layout.visuals}


def copy_shades(color: Color, copies: int) -> Floats:
    """(copies, 3) lighter and darker shades. The first is `color`, and neighbours in the list differ well."""
    lightness = 2.0 * ((0.5 + GOLDEN_FRACTION * np.arange(copies)[:, None]) % 1.0) - 1.0
    base = np.array(color)
    return base + lightness * np.where(lightness > 0.0, 0.4 * (1.0 - base), 0.28 * base)
