"""Settings that may change while a simulation runs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import PlainValidator, model_validator

from mime_warp.arrays import Floats
from mime_warp.core.settings import Positive, Settings, invalid, not_zero, numbers


class Track(Settings):
    """Linear between its samples, and held outside them."""

    times: Annotated[Floats, PlainValidator(lambda value: numbers(value, "a list of times in s", (-1,)))]
    values: Annotated[Floats, PlainValidator(lambda value: numbers(value, "a value for each time"))]
    period: Positive | None = None  # s: with this, its first so many seconds repeat for ever

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if (np.diff(self.times) <= 0.0).any():
            raise invalid("they do not rise.", "Give each time later than the one before.", "times")
        if self.values.shape[:1] != self.times.shape:
            raise invalid(f"there are {len(self.times)} times.", "Give one value for each.", "values")
        return self


@dataclass(frozen=True)
class Command:
    """Marks a setting as a command, an input that may change during a run, and checks its values."""

    shape: tuple[int, ...]
    is_direction: bool = False
    is_switch: bool = False  # it is on from 0.5 up, and takes true and false too

    def parse(self, value: Any) -> Floats | Track:
        value = self.numeric(value)
        if isinstance(value, Mapping):
            value = Track(**{str(key): item for key, item in value.items()})
        shape, row = ((), "joint") if self.shape == (-1,) else (self.shape, "copy")
        one = (
            "true or false"
            if self.is_switch
            else f"{' x '.join(map(str, shape))} numbers"
            if shape
            else "a number"
        )
        if not isinstance(value, Track):
            value = numbers(value, f"{one}, that for each {row}, or a track", shape, (-1, *shape))
        elif shape not in (value.values.shape[1:], value.values.shape[2:]):
            raise invalid(
                "they have the wrong shape.", f"Give {one} for each time, or per {row} too.", "values"
            )
        self.check(value.values if isinstance(value, Track) else value)
        return value

    def parse_optional(self, value: Any) -> Floats | Track | None:
        return None if value is None else self.parse(value)

    def numeric(self, value: Any) -> Any:
        """For a switch: with 1 and 0 in place of true and false."""
        if not self.is_switch:
            return value
        if isinstance(value, Mapping):
            return {key: self.numeric(item) if key == "values" else item for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.numeric(item) for item in value]
        return np.asarray(value, float) if np.asarray(value).dtype == bool else value

    def check(self, values: Floats) -> None:
        if self.is_switch and ((values < 0.0) | (values > 1.0)).any():
            raise invalid("it is neither on nor off.", "Give true or false, or 1 or 0.")
        if self.is_direction:
            not_zero(values)


_SCALAR, _VECTOR, _DIRECTION = Command(()), Command((3,)), Command((3,), is_direction=True)
ScalarCommand = Annotated[Floats | Track, PlainValidator(_SCALAR.parse), _SCALAR]
VectorCommand = Annotated[Floats | Track, PlainValidator(_VECTOR.parse), _VECTOR]
DirectionCommand = Annotated[Floats | Track, PlainValidator(_DIRECTION.parse), _DIRECTION]
_MATRIX = Command((3, 3))
MatrixCommand = Annotated[Floats | Track, PlainValidator(_MATRIX.parse), _MATRIX]
SWITCH = Command((), is_switch=True)
OptionalSwitchCommand = Annotated[Floats | Track | None, PlainValidator(SWITCH.parse_optional), SWITCH]
# The next two may be None, and the build then fills in a value.
_PER_JOINT = Command((-1,))
PerJointCommand = Annotated[Floats | Track | None, PlainValidator(_PER_JOINT.parse_optional), _PER_JOINT]
OptionalScalarCommand = Annotated[Floats | Track | None, PlainValidator(_SCALAR.parse_optional), _SCALAR]


class Samples(NamedTuple):
    times: Floats  # (k,) s
    values: Floats  # (copies or 1, k, width)


def samples_of(command: Floats | Track, shape: tuple[int, ...]) -> Samples:
    """The samples of a command whose own shape is `shape`."""
    times, values = (
        (command.times, command.values)
        if isinstance(command, Track)
        else (np.zeros(1), np.asarray(command, float))
    )
    return Samples(times, values.reshape(len(times), -1, int(np.prod(shape))).transpose(1, 0, 2))


def start_of(command: Floats | Track, shape: tuple[int, ...]) -> Floats:
    """(copies or 1, *shape): its value at t = 0."""
    times, samples = samples_of(command, shape)
    place = float(np.interp(0.0, times, np.arange(len(times))))
    early, late = samples[:, math.floor(place)], samples[:, math.ceil(place)]
    return np.asarray(early + place % 1.0 * (late - early)).reshape(-1, *shape)


def peak_of(command: Floats | Track, shape: tuple[int, ...]) -> float:
    """Its largest size, over all copies and times."""
    return float(np.linalg.norm(samples_of(command, shape).values, axis=2).max())
