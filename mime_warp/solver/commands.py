"""Settings that may change while a simulation runs."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import PlainValidator, model_validator

from mime_warp.arrays import Floats
from mime_warp.settings import Settings, invalid, numbers


class Track(Settings):
    """Linear between its samples, and held outside them."""

    times: Annotated[Floats, PlainValidator(lambda value: numbers(value, "a list of times in s", (-1,)))]
    values: Annotated[Floats, PlainValidator(lambda value: numbers(value, "a value for each time"))]

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if (np.diff(self.times) <= 0.0).any():
            raise invalid("they do not rise.", "Give each time later than the one before.", "times")
        if self.values.shape[:1] != self.times.shape:
            raise invalid(f"there are {len(self.times)} times.", "Give one value for each.", "values")
        return self


def _vector_command(value: Any) -> Floats | Track:
    if isinstance(value, Mapping):
        value = Track(**{str(key): item for key, item in value.items()})
    if not isinstance(value, Track):
        return numbers(value, "3 numbers, a row of 3 per copy, or a track", (3,), (-1, 3))
    if value.values.shape[-1] != 3 or value.values.ndim not in (2, 3):
        raise invalid(
            "they are not vectors.", "Give 3 numbers for each time, or a row of 3 per copy.", "values"
        )
    return value


VectorCommand = Annotated[Floats | Track, PlainValidator(_vector_command)]


def samples_of(command: Floats | Track, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Times (k,) in s, and values (copies or 1, k, width), for a command whose own shape is `shape`."""
    times, values = (
        (command.times, command.values) if isinstance(command, Track) else (np.zeros(1), command[None])
    )
    return times, values.reshape(len(times), -1, int(np.prod(shape))).transpose(1, 0, 2)
