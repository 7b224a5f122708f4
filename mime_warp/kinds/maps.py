"""What `field_map` and `flow_map` share: a grid of vectors in a file, and the spline through them."""

from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.settings import FilePath, constant, numbers
from mime_warp.geometry.formats.grids import Quantity, read_grid
from mime_warp.geometry.poses import compose, inverse
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import draft_of
from mime_warp.kinds.things import Quaternion
from mime_warp.model.commands import ScalarCommand


class Spline(NamedTuple):
    """A tensor product of B-splines."""

    degrees: tuple[int, ...]  # along x, y and z
    knots: tuple[Floats, ...]  # m
    coefficients: Floats  # (x, y, z, 3)


class Map(Kind):
    mw_file_settings = ("file",)

    file: FilePath
    """An `.npz` or a CSV file of vectors on a rectangular grid. The map is zero outside the grid."""
    scale: ScalarCommand = numbers(1, "a number")
    """It multiplies the file's vectors, and not its coordinates."""
    orientation: Quaternion = constant(1, 0, 0, 0)
    """Of the file's axes, as a quaternion (w, x, y, z)."""


def spline_of(node: Map, quantity: Quantity, degree: int) -> Spline:
    """It passes through the file's values. An axis with too few points for `degree` has a lower one."""
    from scipy.interpolate import make_interp_spline

    axes, coefficients = read_grid(node.file, quantity)
    fits = []
    for axis in axes:  # each pass fits the first axis, and moves it behind the other two
        fits.append(make_interp_spline(axis, coefficients, k=min(degree, len(axis) - 1)))
        coefficients = np.moveaxis(fits[-1].c, 0, 2)
    return Spline(tuple(fit.k for fit in fits), tuple(fit.t for fit in fits), coefficients)


def note_readers_outside(context: Context, spline: Spline, poses: Floats) -> None:
    """`poses` (copies, 7) are those of the map in the world, at the start."""
    draft = draft_of(context)
    low, high = (np.array([knots[end] for knots in spline.knots]) for end in (0, -1))
    links = (link for name in draft.nodes for link in draft.ports[name].reads if link.node == context.name)
    for body in dict.fromkeys(link.at.other for link in links if link.at):
        if len(poses) == 1 and draft.has_pose(body) and body != draft.ports[context.name].mount:
            places = compose(inverse(poses), draft.poses(body))[:, :3]
            if ((places < low) | (places > high)).any():
                extent = " x ".join(f"[{a:g}, {b:g}]" for a, b in zip(low, high, strict=True))
                context.note(f"{body} starts outside its grid of {extent} m, where it is zero.")
