"""Differentiates what the host derives from a value, such as the parameters that follow from a setting.

One evaluation may be a whole plan. So `quick` moves many numbers at once, and assumes that each derived entry
follows at most one number of each column of the value. A random move checks that. Only where it fails, and
the gradient depends on it, does `careful` move each number by itself.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mime_warp.arrays import Floats, Ints
from mime_warp.core.errors import SceneError
from mime_warp.core.settings import LARGEST

RELATIVE_STEP = 1e-6
FEW = 9  # numbers, which are moved one by one
RADIX = 1024  # one move tells so many rows of a value apart, by how far it moves each
AGREEMENT = 1e-4  # of a change with its prediction
CURVATURE = 1e-11  # of a target's size: a change that a step's square may cause
ROUNDING = 1e-14  # likewise, that rounding may cause
GROWTH = 1.98  # a change that grows less when the step is doubled is a jump
BATCH = 64  # numbers that `careful` moves in one call
RESOLVED_SCALE = 1e-3  # of a value that is added to others, and would be lost in their rounding

Response = Mapping[Hashable, NDArray[Any]]  # by target. Each has an equal share of its entries for each row
Entries = dict[Hashable, Ints]


class Switched(Exception):
    """An integer has changed with the value."""


class Block(NamedTuple):
    """The derivatives of some `entries` of a target, each by one of the value's `numbers`."""

    entries: Ints
    numbers: Ints
    slopes: Floats  # (rows, as many)


@dataclass
class Slopes:
    blocks: dict[Hashable, Block]
    doubtful: Entries = field(default_factory=dict)  # they move, but not as the blocks say
    is_linear: bool = False  # to rounding, but for the doubtful


class Derived:
    """`respond` gives a response for each of several values, or raises a `SceneError` if one is refused.

    `value` is (rows, ...), where the rows are independent, and `base` is its response.
    """

    def __init__(
        self,
        respond: Callable[[Floats], Iterable[Response]],
        value: Floats,
        base: Response,
        is_offset: bool = False,
    ) -> None:
        self._respond, self.base, self._shape, self._rows = respond, base, value.shape, len(value)
        self.value = value.reshape(len(value), -1)
        scales = np.abs(self.value).max(axis=1, keepdims=True)
        scales = np.maximum(scales, RESOLVED_SCALE) if is_offset else np.where(scales, scales, 1.0)
        self._step, self._count = RELATIVE_STEP * scales, self.value.shape[1]
        self._random = np.random.default_rng(0).uniform(0.5, 1.0, self._count)

    def quick(self) -> Slopes:
        width = self._count if self._count <= FEW else self._shape[-1] if len(self._shape) > 2 else 1
        items, columns = np.divmod(np.arange(self._count), width)
        powers = RADIX ** np.arange(-(-int(items[-1]).bit_length() // (RADIX.bit_length() - 1)))
        sizes = np.vstack([np.ones(self._count), 1.0 + items // powers[:, None] % RADIX / RADIX])
        moves = (columns == np.arange(width)[:, None, None]) * sizes
        sign, changes = self._either_way(moves.reshape(-1, self._count))
        blocks = {}
        for target, change in changes.items():
            change = change.reshape(width, len(sizes), *change.shape[1:])
            column, entries = np.nonzero(change[:, 0].any(axis=1))
            own = change[column, :, :, entries]  # (entries, sizes, rows)
            clearest = own[np.arange(len(own)), :, np.abs(own[:, 0]).argmax(axis=1)]
            digits = np.clip(np.rint(RADIX * (clearest[:, 1:] / clearest[:, :1] - 1.0)), 0, RADIX - 1)
            numbers = np.minimum(digits @ powers, items[-1]).astype(np.int64) * width + column
            blocks[target] = Block(entries, numbers, own[:, 0].T / (sign * self._step))
        return self.checked(blocks)

    def checked(self, blocks: dict[Hashable, Block]) -> Slopes:
        """By one random move, the other way from that of `quick` if it is allowed."""
        sign, changes = self._either_way(-self._random[None])
        return self._judged(blocks, -sign * self._random * self._step, changes)

    def extends_to(self, slopes: Slopes, other: "Derived") -> bool:
        """Whether linear `slopes`, which hold here, predict the response to the `other` value."""
        with suppress(Switched):
            changes = self._differences([other.base])
            found = self._judged(slopes.blocks, other.value - self.value, changes)
            return found.doubtful.keys() <= slopes.doubtful.keys()
        return False

    def _judged(self, blocks: dict[Hashable, Block], move: Floats, changes: Mapping[Any, Floats]) -> Slopes:
        result = Slopes(blocks, is_linear=True)
        for target in {*blocks, *changes}:
            predicted, extent = np.zeros((2, *self._rows_of(self.base[target]).shape))
            if block := blocks.get(target):
                terms = block.slopes * move[:, block.numbers]
                np.add.at(predicted.T, block.entries, terms.T)
                np.add.at(extent.T, block.entries, np.abs(terms.T))
            change = changes[target][0] if target in changes else 0.0 * extent
            error, size = np.abs(change - predicted), self._size(target)
            if (error <= AGREEMENT * extent + CURVATURE * size).all():
                result.is_linear &= bool((error <= ROUNDING * (size + extent)).all())
            else:
                result.doubtful[target] = np.flatnonzero((np.abs(change) + extent).any(axis=0))
        return result

    def careful(self) -> Slopes:
        """By central differences, so each side of a kink counts half. What is still doubtful jumps."""
        parts = defaultdict(list)
        for first in range(0, self._count, BATCH):
            sides = self._sides(np.eye(min(BATCH, self._count - first), self._count, first))
            for target in {target for changes in sides.values() for target in changes}:
                total = sum(sign * changes[target] for sign, changes in sides.items() if target in changes)
                slopes = total / (len(sides) * self._step)
                numbers, entries = np.nonzero(slopes.any(axis=1))
                parts[target].append((entries, first + numbers, slopes[numbers, :, entries].T))
        result = Slopes({key: Block(*map(np.hstack, zip(*own, strict=True))) for key, own in parts.items()})
        for changes in self._sides(np.outer([2.0, 4.0], self._random)).values():
            for target, (near, far) in changes.items():
                jumps = ~(np.abs(far) >= GROWTH * np.abs(near) - CURVATURE * self._size(target))
                if jumps.any():
                    known = result.doubtful.get(target, np.empty(0, np.int64))
                    result.doubtful[target] = np.union1d(known, np.flatnonzero(jumps.any(axis=0)))
        return result

    def unlike(self, other: Response) -> Entries:
        """Where the numbers of `other` differ from the base by more than rounding."""
        numbers = {target: each for target, each in other.items() if each.dtype.kind == "f"}
        changes = self._differences([numbers]).items()
        marks = {key: (np.abs(each[0]) > CURVATURE * self._size(key)).any(axis=0) for key, each in changes}
        return {target: np.flatnonzero(each) for target, each in marks.items() if each.any()}

    def _rows_of(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(self._rows, -1)

    def _size(self, target: Hashable) -> Floats:
        """(rows, 1). The largest number stands for no limit, and does not count."""
        sizes = np.abs(self._rows_of(self.base[target]))
        return np.asarray(sizes.max(axis=1, keepdims=True, initial=0.0, where=sizes < LARGEST))

    def _either_way(self, moves: Floats) -> tuple[float, dict[Hashable, Floats]]:
        """A value may lie on a bound."""
        with suppress(SceneError):
            return 1.0, self._changes(moves)
        return -1.0, self._changes(-moves)

    def _sides(self, moves: Floats) -> dict[float, dict[Hashable, Floats]]:
        sides = dict([self._either_way(moves)])
        if 1.0 in sides:
            with suppress(SceneError):
                sides[-1.0] = self._changes(-moves)
        return sides

    def _changes(self, moves: Floats) -> dict[Hashable, Floats]:
        """`moves` is (moves, numbers), in steps."""
        values = self.value + moves[:, None] * self._step
        return self._differences(list(self._respond(values.reshape(len(moves), *self._shape))))

    def _differences(self, responses: list[Response]) -> dict[Hashable, Floats]:
        """(responses, rows, entries), for each target that differs from the base."""
        found: dict[Hashable, Floats] = {}
        for index, response in enumerate(responses):
            for target, new in response.items():
                if new is (old := self.base[target]) or new.tobytes() == old.tobytes():
                    continue
                if new.dtype.kind != "f":
                    raise Switched
                new, old = self._rows_of(new), self._rows_of(old)
                if target not in found:
                    found[target] = np.zeros((len(responses), *old.shape))
                np.subtract(new, old, out=found[target][index], where=new != old)
        return found
