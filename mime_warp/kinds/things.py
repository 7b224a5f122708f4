"""The settings that things share: where their copies are, and what they may touch."""

import math
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import PlainValidator, model_validator

from mime_warp.arrays import Floats
from mime_warp.core.limits import COPIES, ELEMENTS, check_limit
from mime_warp.core.settings import (
    PER_COPY,
    Color,
    Counts,
    Flag,
    Index,
    Name,
    Positive,
    Settings,
    SettingsError,
    Vector,
    Vectors,
    constant,
    invalid,
    numbers,
)
from mime_warp.geometry.poses import unit
from mime_warp.graph.tables import DEFAULT
from mime_warp.kinds.base import Kind
from mime_warp.model.bodies import BodyModel
from mime_warp.model.shapes import CollisionShape

M = TypeVar("M", bound=BodyModel)


class Grid(Settings):
    count: Counts
    spacing: Vector


def _quaternions(value: Any, wanted: str, *shapes: tuple[int, ...]) -> Floats:
    turns = numbers(value, wanted, *shapes)
    if not (np.linalg.norm(turns, axis=-1) > 0.0).all():
        raise invalid("a quaternion of zeros is no turn.", "Give [1, 0, 0, 0] to leave it unturned.")
    return turns


Quaternion = Annotated[Floats, PlainValidator(lambda v: _quaternions(v, "a quaternion (w, x, y, z)", (4,)))]
Quaternions = Annotated[
    Floats,
    PlainValidator(
        lambda v: _quaternions(v, "a quaternion (w, x, y, z), or a row of 4 per copy", (4,), (-1, 4))
    ),
    PER_COPY,
]


def _orientation(value: Any) -> Floats | Literal["random"]:
    if isinstance(value, str) and value == "random":
        return "random"
    return _quaternions(value, 'a quaternion (w, x, y, z), a row of 4 per copy, or "random"', (4,), (-1, 4))


class Touchable(Kind):
    collide: Flag = True
    """If false, it touches nothing."""
    contact_element: Name = DEFAULT
    """Its row in the contact table."""
    subscene: Name = DEFAULT
    """Its row in the subscene table."""
    gap: Positive | None = None
    """Where its barrier begins, in m. A pair uses the smaller. By default, the scene's."""
    color: Color | None = None
    """Red, green and blue, from 0 to 1."""

    def _model_of(self, model_class: type[M], shape: CollisionShape, poses: Floats, **rest: Any) -> M:
        shared = {name: getattr(self, name) for name in Touchable.model_fields}
        return model_class(shape=shape, poses=poses, **shared, **rest)


class Thing(Touchable):
    position: Vectors = constant(0, 0, 0)
    """Of the shape's own origin, in m. A row per copy makes copies."""
    grid: Grid | None = None
    """`{ count, spacing }` repeats it from `position`, with z varying fastest."""

    @model_validator(mode="after")
    def _rows_agree(self) -> Self:
        if self.grid and self.position.size > 3:
            raise invalid("a grid repeats from one position.", "Give one, or remove `grid`.", "position")
        for problem in self.mw_misfits(self.copies()):
            raise SettingsError([problem])
        return self

    def copies(self) -> int:
        return math.prod(self.grid.count) if self.grid else max(self.mw_row_counts().values(), default=1)

    def _check_elements(self, count: int, what: str) -> None:
        """Refuse too many elements in all, before any copy is made. Each copy has `count`."""
        check_limit("Its copies", self.copies(), COPIES)
        check_limit(f"The {what} of all its copies", count * self.copies(), ELEMENTS)

    def _positions(self) -> Floats:
        """(copies, 3) m."""
        check_limit("Its copies", self.copies(), COPIES)
        if self.grid:
            return self.position + np.indices(self.grid.count).reshape(3, -1).T * np.array(self.grid.spacing)
        return np.broadcast_to(self.position, (self.copies(), 3))


class ShapedThing(Thing):
    orientation: Annotated[Floats | Literal["random"], PlainValidator(_orientation), PER_COPY] = constant(
        1, 0, 0, 0
    )
    """A quaternion (w, x, y, z), a row per copy, or "random"."""
    seed: Index = 0
    """For a random orientation."""

    def _poses(self) -> Floats:
        """(copies, 7) of the shape's own frame."""
        positions = self._positions()
        if isinstance(self.orientation, str):
            turns = np.random.default_rng(self.seed).normal(size=(len(positions), 4))
        else:
            turns = np.broadcast_to(self.orientation, (len(positions), 4))
        return np.hstack([positions, unit(turns)])
