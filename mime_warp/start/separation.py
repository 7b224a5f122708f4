"""Chooses the bodies to depenetrate. A start with no contact is never refused, and never made tighter."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.core.errors import Refusal
from mime_warp.geometry.topology import components
from mime_warp.start.broad_phase import Batch, MayTouch, Pairs, near_pairs
from mime_warp.start.depenetration import TOO_CLOSE, deepest_overlap, depenetrate, is_too_close, shifted
from mime_warp.start.intersections import TOUCHING, find_intersections
from mime_warp.start.proximity import proximities


@dataclass(frozen=True)
class Separation:
    """The bodies where the user put them. Each belongs to a unit: a set of bodies that shifts as one."""

    batches: Sequence[Batch]
    may_touch: MayTouch
    units: Sequence[Ints]  # of each batch's rows
    movable: Bools  # (units,)
    up: Floats  # (3,)

    def solve(self, mechanisms: Collection[int] = ()) -> tuple[Floats, list[Refusal]]:
        """The shift (units, 3) of each in m, and the refusals of what overlaps even so.

        A unit among `mechanisms` that is anchored, and so not movable, still moves if nothing else frees it.
        """
        shifts, refusals = self._depenetrated(mechanisms, np.ones_like(self.movable))
        if refusals or self._is_tightened(shifts):
            # Moving away from one face can push a body into another, as in a taut chain. So try again, and
            # move only what touches something.
            touching = self._touching_groups()
            shifts, refusals = self._depenetrated(mechanisms, touching)
        return shifts, refusals

    def misfits(self, shifts: Floats) -> set[str]:
        """The bodies that intersect in spite of the `shifts`, and might not if they were their facets."""
        found: set[str] = set()
        for pairs in self._near(now := self._shifted(shifts)):
            first, second = now[pairs.first], now[pairs.second]
            if rounded := {each.node for each in (first, second) if each.model.facets}:
                close = proximities(first, second, pairs.rows, TOUCHING * min(first.gap, second.gap))
                if (close.clearances <= -deepest_overlap(first, second)).any():
                    return set()
                found |= rounded if len(close.pairs) else set()
        return found

    def _depenetrated(self, mechanisms: Collection[int], chosen: Bools) -> tuple[Floats, list[Refusal]]:
        def neighbours(now: Sequence[Batch]) -> list[Pairs]:
            found = ((pairs, chosen[self._ends(pairs)].any(axis=1)) for pairs in self._near(now))
            return [replace(pairs, rows=pairs.rows[kept]) for pairs, kept in found if kept.any()]

        movable = self.movable & chosen
        shifts, too_deep = depenetrate(self.batches, neighbours, self.units, movable, self.up)
        stuck = {unit for unit in mechanisms if chosen[unit] and not (movable[unit] or too_deep)}
        if stuck and (stuck := stuck & self._too_close(self._shifted(shifts))):
            movable[list(stuck)] = True
            shifts, too_deep = depenetrate(self.batches, neighbours, self.units, movable, self.up)
        return shifts, too_deep or find_intersections(self._shifted(shifts), self.may_touch)

    def _shifted(self, shifts: Floats) -> list[Batch]:
        return shifted(self.batches, self.units, shifts)

    def _near(self, now: Sequence[Batch]) -> Iterator[Pairs]:
        return near_pairs(now, self.may_touch, [batch.gap for batch in now])

    def _ends(self, pairs: Pairs) -> Ints:
        """(k, 2): the units of each pair."""
        first, second = self.units[pairs.first], self.units[pairs.second]
        return np.stack([first[pairs.rows[:, 0]], second[pairs.rows[:, 1]]], axis=1)

    def _too_close(self, now: Sequence[Batch]) -> set[int]:
        """The units that may be too near another."""
        found: set[int] = set()
        for pairs in self._near(now):
            ends = self._ends(pairs)
            apart = ends[:, 0] != ends[:, 1]
            if apart.any() and is_too_close(now, replace(pairs, rows=pairs.rows[apart])):
                found.update(ends[apart].ravel().tolist())
        return found

    def _is_tightened(self, shifts: Floats) -> bool:
        if not shifts.any() or (given := self._clearance(self.batches)) <= TOUCHING:
            return False
        return self._clearance(self._shifted(shifts)) < given - TOUCHING

    def _clearance(self, now: Sequence[Batch]) -> float:
        """In gaps: the least distance between two bodies, or `TOO_CLOSE` if that is less."""
        least = TOO_CLOSE
        for pairs in self._near(now):
            first, second = now[pairs.first], now[pairs.second]
            gap = min(first.gap, second.gap)
            close = proximities(first, second, pairs.rows, least * gap)
            if (least := float(np.min(close.clearances / gap, initial=least))) <= TOUCHING:
                break
        return least

    def _touching_groups(self) -> Bools:
        """(units,): those that touch or intersect something, and all that these might push."""
        moves, touches = self.movable.copy(), np.zeros_like(self.movable)
        for batch, units in zip(self.batches, self.units, strict=True):
            moves[units] |= batch.model.moves
        links = [np.empty((0, 2), np.int64)]
        for pairs in self._near(self.batches):
            first, second, ends = self.batches[pairs.first], self.batches[pairs.second], self._ends(pairs)
            close = proximities(first, second, pairs.rows, TOUCHING * min(first.gap, second.gap))
            touches[ends[close.pairs]] = True
            links.append(ends[moves[ends].all(axis=1)])
        groups = components(len(moves), np.concatenate(links))
        return np.isin(groups, groups[touches & moves])
