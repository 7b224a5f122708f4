"""Lays out the shapes of swimmers, which all their copies and worlds share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from mime_warp.arrays import Floats, starts_of
from mime_warp.backend.memory import Memory, make, records
from mime_warp.fluids.blobs import Blobs, blobs_of, nearest_of, traction_of
from mime_warp.fluids.stokes import about_origin, carried
from mime_warp.kernels.fluids import types
from mime_warp.kinds.immersed import Immersed
from mime_warp.model.bodies import ElasticModel

# The most swimmers in a world at each level of detail but the last.
CROWDS = 4, 16
CROSS_BLUR = 1.0  # in spacings. With less, two rigid bodies that touch would have no positive mobility


def level_for(swimmers: int) -> int:
    return sum(swimmers > most for most in CROWDS)


def spans(counts: Iterable[int]) -> NDArray[Any]:
    """Consecutive ones, as `Span` records."""
    ends = np.cumsum([0, *counts])
    return records(types.Span, len(ends) - 1, first=ends[:-1], end=ends[1:])


class ShapeTable:
    def __init__(self, shapes: Sequence[Immersed], level: int, has_points: bool) -> None:
        """A swimmer that is alone in a uniform flow needs no points."""
        self._level, self._has_points = level, has_points
        self._tables: dict[str, list[NDArray[Any]]] = {name: [] for name in STRUCTS}
        self._known: dict[Any, int] = {}
        self.blobs: dict[int, Blobs] = {}
        self.numbers = np.array([self._number_of(each) for each in shapes])
        self.items = self._joined("items")

    def upload(self, memory: Memory) -> Any:
        arrays = {name: memory.constant(self._joined(name), dtype) for name, dtype in STRUCTS.items()}
        return make(types.Shapes, **arrays)

    def _joined(self, name: str) -> NDArray[Any]:
        parts = self._tables[name] or [np.zeros((0, 3, 3)) if name == "blocks" else records(STRUCTS[name], 0)]
        return np.concatenate(parts, dtype=parts[0].dtype)  # or NumPy would drop the padding of records

    def _add(self, name: str, rows: NDArray[Any]) -> tuple[int, int]:
        first = sum(map(len, self._tables[name]))
        self._tables[name].append(rows)
        return first, first + len(rows)

    def _number_of(self, shape: Immersed) -> int:
        key = tuple((each.model.surface, each.pose.tobytes()) for each in shape.pieces)
        if key not in self._known:
            self._known[key] = len(self._known)
            self._add("items", self._row_of(shape))
        return self._known[key]

    def _row_of(self, shape: Immersed) -> NDArray[Any]:
        ellipsoid = shape.ellipsoid
        row = records(
            types.Shape,
            1,
            is_round=bool(shape.sphere),
            radius=shape.sphere or np.linalg.norm(shape.corners() - shape.center, axis=2).max(),
            centroid=shape.centroid - shape.center,
            axes=ellipsoid.axes,
            radii=ellipsoid.radii,
            resistance=shape.own_resistance,
            added_mass=about_origin(ellipsoid.added_mass(), ellipsoid.center - shape.center),
        )
        if self._has_points:
            self._add_response(shape, row)
        if isinstance(model := shape.pieces[0].model, ElasticModel):
            self._add_blobs(shape, model, row)
        return row

    def _add_response(self, shape: Immersed, row: NDArray[Any]) -> None:
        stokes, radius = shape.stokes, row["radius"][0]
        response = stokes.levels[self._level]
        count = len(response.points)
        # Its loads must be those of the matrix as rounded to float32, since they cancel against it.
        rounded = (0.5 * (response.matrix + response.matrix.T) / radius).astype(np.float32)
        loads = response._replace(matrix=radius * rounded.astype(float)).loads
        owners = nearest_of(response.points, stokes.samples)
        order = np.argsort(owners, kind="stable")
        samples = self._add_samples(
            stokes.samples[order], stokes.sample_areas[order], starts_of(owners, count)
        )
        points = records(
            types.Point, count, position=response.points, loads=loads, blur=CROSS_BLUR * response.spacing
        )
        points["samples"] = samples
        row["nodes"] = row["points"] = self._add("points", points)
        blocks = rounded.reshape(count, 3, count, 3).transpose(0, 2, 1, 3).reshape(-1, 3, 3)
        row["first_block"] = self._add("blocks", blocks)[0]
        row["spacing"] = response.spacing
        row["resolved"] = carried(response.points).reshape(-1, 6).T @ loads.reshape(-1, 6)

    def _add_samples(self, positions: Floats, areas: Floats, starts: Any) -> NDArray[Any]:
        first, _ = self._add("samples", records(types.Sample, len(positions), position=positions, area=areas))
        return records(types.Span, len(starts) - 1, first=first + starts[:-1], end=first + starts[1:])

    def _add_blobs(self, shape: Immersed, model: ElasticModel, row: NDArray[Any]) -> None:
        blobs = blobs_of(shape.stokes, self._level, model.surface.vertices, shape.pieces[0].triangles)
        self.blobs[len(self._known) - 1] = blobs
        count, starts = len(blobs.points), blobs.starts
        points = records(types.Point, count, position=blobs.points, blur=blobs.blurs)
        points["area"] = np.add.reduceat(blobs.areas, starts[:-1])
        points["samples"] = records(types.Span, count, first=starts[:-1], end=starts[1:])
        row["points"] = self._add("points", points)
        row["traction"], row["area"] = traction_of(shape.stokes, blobs.areas.sum()), blobs.areas.sum()
        row["spread"], row["resolved"] = blobs.spread, shape.own_resistance - blobs.correction


STRUCTS: dict[str, Any] = {
    "items": types.Shape,
    "points": types.Point,
    "samples": types.Sample,
    "blocks": wp.mat33f,
}
