"""Inverse kinematics for many worlds at once: Levenberg-Marquardt within the limits, with restarts."""

from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.chains.articulation import Articulation, Frames, freedoms_of, path_to, skew
from mime_warp.core.batched import length, times
from mime_warp.geometry.poses import rotation_vector, turn_by

# Errors are in rad, or in lengths of the chain.
CONVERGED = 1e-10
REACHED = 1e-6  # no other start is tried
AS_GOOD = 1.01  # of two errors that differ by less, the nearer solution is taken
FIRST_DAMPING = 0.1  # of the squared error; so steps are short far from the goal, and Newton's near it
STALLED = 1e-4  # an iteration that gains less of the squared error is the last
MOST_ITERATIONS = 100
RESTARTS = (8, 24, 64)  # in each round, for each world that has not reached its goal
RETURNS = 3  # rounds in which the solution of a restart is moved back toward the present positions
MOST_ROWS = 16384  # starts that are solved at a time


class Goal(NamedTuple):
    """For each world, where a frame in a link is to be."""

    link: int
    within: Frames
    origins: Floats  # (worlds, 3) m
    axes: Floats | None  # (worlds, 3, 3), unless only its origin counts


class Solution(NamedTuple):
    positions: Floats  # (worlds, freedoms)
    misses: Floats  # (worlds, 6): the translation in m, and the rotation vector, that are left
    size: Floats  # (worlds,) m: the length of the chain, by which a rotation is weighed


class Search:
    """It moves the joints between the root and the goal's link, from `present`. A floating root stays.

    `present`, `lower` and `upper` are (worlds, freedoms). The unknowns are those joints' freedoms.
    """

    def __init__(
        self, model: Articulation, goal: Goal, present: Floats, lower: Floats, upper: Floats
    ) -> None:
        self._model, self._goal, self._path = model, goal, path_to(model.mechanism, goal.link)
        links = {k: model.mechanism.links[k] for k in self._path if model.mechanism.links[k].type != "free"}
        every = np.arange(model.mechanism.freedoms)
        self._moved = moved = np.unique(
            np.concatenate([every[:0], *(every[freedoms_of(k)] for k in links.values())])
        )
        self._present, self._lower, self._upper = present, lower[:, moved], upper[:, moved]
        self._balls = [
            np.searchsorted(moved, every[freedoms_of(k)]) for k in links.values() if k.type == "ball"
        ]
        slides = np.isin(moved, [link.freedom for link in links.values() if link.type == "slider"])
        # A whole turn of a hinge changes nothing, unless another joint mimics it.
        leaders = [
            link.freedom for link in model.mechanism.links if link.coordinate and link.coordinate.leader
        ]
        hinges = [link.freedom for link in links.values() if link.type == "hinge"]
        self._is_periodic = np.isin(moved, hinges) & ~np.isin(moved, leaders)
        travel = np.nan_to_num(self._upper - self._lower, posinf=0.0)[:, slides].sum(axis=1)
        size = length(model.origins[:, list(links)[1:]]).sum(axis=1) + length(goal.within.origins) + travel
        self._size = np.where(size > 0.0, size, model.mechanism.size)
        self._units = np.where(slides, self._size[:, None], 1.0)

    def solve(self) -> Solution:
        worlds = np.arange(len(self._present))
        near = np.clip(self._present[:, self._moved], self._lower, self._upper)
        best, errors = self._descend(worlds, near.copy())
        missed = np.flatnonzero(errors > REACHED) if len(self._moved) else worlds[:0]
        random = np.random.default_rng(0)  # all worlds get the same draws, so none depends on the others
        for count in RESTARTS:
            draws, left = random.random((count, len(self._moved))), missed[errors[missed] > REACHED]
            for own in np.split(left, range(0, len(left), MOST_ROWS // count))[1:]:
                self._try(own, self._starts(own, draws, near[own]), best, errors, near)
        for _ in range(RETURNS if len(missed) else 0):
            self._try(missed, self._toward(missed, best[missed], near[missed]), best, errors, near)
        best = self._nearest(worlds, best[:, None], errors[:, None], near)[0]
        positions = self._present.copy()
        positions[:, self._moved] = best
        misses = self._linearised(worlds, best)[0]
        misses[:, :3] *= self._size[:, None]
        return Solution(positions, misses, self._size)

    def _try(self, worlds: Ints, starts: Floats, best: Floats, errors: Floats, near: Floats) -> None:
        """Descend from `starts` (worlds, starts, unknowns), and update those worlds' `best` and `errors`."""
        found, reached = self._descend(worlds.repeat(starts.shape[1]), np.concatenate(starts))
        found = np.concatenate([best[worlds, None], found.reshape(starts.shape)], axis=1)
        reached = np.column_stack([errors[worlds], reached.reshape(starts.shape[:2])])
        best[worlds], errors[worlds] = self._nearest(worlds, found, reached, near[worlds])

    def _toward(self, worlds: Ints, values: Floats, near: Floats) -> Floats:
        """Starts that lie toward `near`, in the null space: a restart leaves redundant joints anywhere."""
        jacobians, units = self._linearised(worlds, values)[1], self._units[worlds]
        way = (near - values) / units
        way -= times(np.linalg.pinv(jacobians, 1e-6) @ jacobians, way)
        starts = values[:, None] + np.array([[1.0], [0.3]]) * (way * units)[:, None]
        return np.clip(starts, self._lower[worlds, None], self._upper[worlds, None])

    def _starts(self, worlds: Ints, draws: Floats, near: Floats) -> Floats:
        """(worlds, draws, unknowns): spread over the ranges, but within a turn or so of `near`."""
        half = np.pi * self._units[worlds]
        low = np.maximum(self._lower[worlds], np.minimum(near - half, self._upper[worlds] - 2.0 * half))
        high = np.minimum(self._upper[worlds], low + 2.0 * half)
        return low[:, None] + draws * (high - low)[:, None]

    def _nearest(self, worlds: Ints, found: Floats, errors: Floats, near: Floats) -> tuple[Floats, Floats]:
        """Of the best of each world's solutions `found` (worlds, solutions, unknowns), and its error."""
        lower, upper, turn = self._lower[worlds, None], self._upper[worlds, None], 2.0 * np.pi
        turns = np.round((near[:, None] - found) / turn)
        turns = np.clip(turns, np.ceil((lower - found) / turn), np.floor((upper - found) / turn))
        found = np.clip(found + turn * turns * self._is_periodic, lower, upper)
        is_good = errors <= np.maximum(AS_GOOD * errors.min(axis=1, keepdims=True), REACHED)
        distances = length((found - near[:, None]) / self._units[worlds, None])
        chosen = np.arange(len(worlds)), np.where(is_good, distances, np.inf).argmin(axis=1)
        return found[chosen], errors[chosen]

    def _descend(self, worlds: Ints, values: Floats) -> tuple[Floats, Floats]:
        """From each row of `values`, in its world. Returns where they end, and their errors."""
        misses, jacobians = self._linearised(worlds, values)
        costs, dampings = np.vecdot(misses, misses), np.full(len(worlds), FIRST_DAMPING)
        rows = np.flatnonzero(costs > CONVERGED**2)
        for _ in range(MOST_ITERATIONS):
            if not (len(rows) and len(self._moved)):
                break
            own, before = worlds[rows], costs[rows]
            tried = self._stepped(own, values[rows], misses[rows], jacobians[rows], dampings[rows] * before)
            new_misses, new_jacobians = self._linearised(own, tried)
            after = np.vecdot(new_misses, new_misses)
            gains, kept = after < before, rows[after < before]
            values[kept], costs[kept] = tried[gains], after[gains]
            misses[kept], jacobians[kept] = new_misses[gains], new_jacobians[gains]
            dampings[rows] *= np.where(gains, 0.5, 8.0)
            has_stalled = np.abs(after - before) <= STALLED * before
            rows = rows[(costs[rows] > CONVERGED**2) & ~has_stalled]
        return values, np.sqrt(costs)

    def _stepped(
        self, worlds: Ints, values: Floats, misses: Floats, jacobians: Floats, dampings: Floats
    ) -> Floats:
        """A damped least-squares step. A joint that meets a limit stops there, and the rest make up."""
        lower, upper, units = self._lower[worlds], self._upper[worlds], self._units[worlds]
        slopes = times(jacobians.swapaxes(1, 2), misses)
        is_held: Bools = ((values <= lower) & (slopes < 0.0)) | ((values >= upper) & (slopes > 0.0))
        steps = np.zeros_like(values)
        for _ in range(2):
            free = jacobians * ~is_held[:, None]
            normal = free @ free.swapaxes(1, 2) + (dampings + 1e-14)[:, None, None] * np.eye(6)
            left = misses - times(jacobians, steps * is_held)
            steps = steps * is_held + (free.swapaxes(1, 2) @ np.linalg.solve(normal, left[..., None]))[..., 0]
            wanted = values + steps * units
            tried = np.clip(wanted, lower, upper)
            steps, is_held = (tried - values) / units, is_held | (tried != wanted)
            if (tried == wanted).all():
                break
        for ball in self._balls:  # whose rotation vector is at most pi
            short = rotation_vector(turn_by(tried[:, ball]))
            tried[:, ball] = np.clip(short, lower[:, ball], upper[:, ball])
        return tried

    def _linearised(self, worlds: Ints, values: Floats) -> tuple[Floats, Floats]:
        """The misses (rows, 6), and the Jacobians (rows, 6, unknowns) that make them up, with no units."""
        model, goal, positions = self._model.of(worlds), self._goal, self._present[worlds]
        positions[:, self._moved] = values
        placed = model.place(positions, self._path)
        frames = placed[goal.link].frames.carry(Frames(*(each[worlds] for each in goal.within)))
        jacobians = model.jacobian(placed, goal.link, frames.origins)[:, :, self._moved]
        for ball in self._balls:
            jacobians[:, :, ball] = jacobians[:, :, ball] @ _spin_of_rate(values[:, ball])
        misses = np.zeros((len(worlds), 6))
        misses[:, :3] = (goal.origins[worlds] - frames.origins) / self._size[worlds, None]
        jacobians[:, :3] /= self._size[worlds, None, None]
        if goal.axes is None:
            jacobians[:, 3:] = 0.0
        else:
            misses[:, 3:] = _logarithm(goal.axes[worlds] @ frames.axes.swapaxes(1, 2))
        return misses, jacobians * self._units[worlds, None]


def _spin_of_rate(vectors: Floats) -> Floats:
    """(..., 3, 3): from the rate of a rotation vector to the angular velocity; SO(3)'s left Jacobian."""
    angles, cross = np.maximum(length(vectors), 1e-4)[..., None, None], skew(vectors)
    first, second = (1.0 - np.cos(angles)) / angles**2, (angles - np.sin(angles)) / angles**3
    return np.asarray(np.eye(3) + first * cross + second * cross @ cross)


def _logarithm(matrices: Floats) -> Floats:
    """The rotation vectors of (rows, 3, 3), through the largest of four multiples of each quaternion."""
    traces, products = np.trace(matrices, 0, 1, 2), np.empty((len(matrices), 4, 4))
    products[:, 0, 0] = 1.0 + traces
    products[:, 0, 1:] = products[:, 1:, 0] = (
        matrices[:, (2, 0, 1), (1, 2, 0)] - matrices[:, (1, 2, 0), (2, 0, 1)]
    )
    products[:, 1:, 1:] = matrices + matrices.swapaxes(1, 2) + (1.0 - traces)[:, None, None] * np.eye(3)
    turns = products[np.arange(len(matrices)), products.diagonal(0, 1, 2).argmax(axis=1)]
    sines = np.maximum(length(turns[:, 1:]), 1e-300)
    angles = np.copysign(2.0 * np.arctan2(sines, np.abs(turns[:, 0])), turns[:, 0])
    return np.asarray(turns[:, 1:] * (angles / sines)[:, None])
