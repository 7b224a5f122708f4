"""Raises an imported robot out of its floor.

Other simulators push a robot out in their first steps, so many files start it inside. The `robot` moves as
one, and the `fixed` bodies stay. `may_touch` is asked only about a body of the robot and a fixed one.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.geometry.poses import place
from mime_warp.start.broad_phase import Batch, MayTouch, near_pairs
from mime_warp.start.depenetration import TARGET_DISTANCE, shifted
from mime_warp.start.proximities import Proximities
from mime_warp.start.proximity import proximities
from mime_warp.start.separation import Separation

STEEPEST = 0.5  # the cosine of the slope past which a plane is a wall
ROUNDS = 40


class RobotPlacement:
    def __init__(
        self, robot: Sequence[Batch], fixed: Sequence[Batch], may_touch: MayTouch, up: Floats
    ) -> None:
        self._robot, self._batches, self._up = robot, [*robot, *fixed], up
        self._units = [np.full(len(each.poses), int(k >= len(robot))) for k, each in enumerate(self._batches)]
        self._gap = min(batch.gap for batch in robot)
        own = {batch.model for batch in robot}
        self._may_touch: MayTouch = lambda a, b: (a in own) != (b in own) and may_touch(a, b)

    def is_stuck(self, lift: float = 0.0) -> bool:
        """Whether it would be refused, `lift` [m] higher: it overlaps too deeply to be depenetrated."""
        start = Separation(
            self._lifted(lift), self._may_touch, self._units, np.array([True, False]), self._up
        )
        return bool(start.solve()[1])

    def lift(self) -> float:
        """How far to raise it, in m, so that it stands just above its floor.

        Zero if it is not stuck, or if rising does not free it, as in a wall or under a low ceiling.
        """
        if not self.is_stuck():
            return 0.0
        lift = self._lowered(above) if (above := self._above_floor()) else 0.0
        return lift if lift > 0.0 and not self.is_stuck(lift) else 0.0

    def _lifted(self, lift: float) -> list[Batch]:
        return shifted(self._batches, self._units, np.outer([lift, 0.0], self._up))

    def _proximities(self, lift: float, reach: float) -> Iterator[tuple[Batch, Proximities]]:
        """With each fixed thing that is within `reach` [m]."""
        now = self._lifted(lift)
        for pairs in near_pairs(now, self._may_touch, [reach] * len(now)):
            if len((close := proximities(now[pairs.first], now[pairs.second], pairs.rows, reach)).pairs):
                yield now[pairs.second], close

    def _above_floor(self) -> float | None:
        """A lift that takes all of it above every point of contact, so no foot stays under the floor."""
        heights = np.concatenate(
            [(place(b.surface.vertices[b.surface.used], b.poses) @ self._up).ravel() for b in self._robot]
        )
        heights = np.append(heights, heights.min() - max(batch.model.sagitta for batch in self._robot))
        lift = buried = 0.0
        for _ in range(ROUNDS):
            if not (found := list(self._proximities(lift, 0.5 * self._gap))):
                if not self.is_stuck(lift):
                    return lift
                lift = buried = lift + float(np.ptp(heights))  # it is wholly inside a solid
                continue
            needs = []
            for floor, close in found:
                if floor.shape.is_bounded:
                    needs.append((close.points @ self._up).max() + self._gap - heights.min())
                    if needs[-1] - buried > np.ptp(heights) + 2.0 * self._gap:  # it would climb a wall
                        return None
                elif (slopes := close.normals @ self._up).min() >= STEEPEST:
                    needs.append(lift + ((self._gap - close.clearances) / slopes).max())
            if max(needs, default=lift) <= lift:
                break
            lift = float(max(needs))
        return None

    def _lowered(self, lift: float) -> float:
        """Lowers it onto uneven ground by conservative advancement: each move is less than its distance."""
        reach = 2.0 * self._gap
        for _ in range(ROUNDS):
            least = min(
                (close.clearances.min() for _, close in self._proximities(lift, reach)), default=reach
            )
            if least < 1.5 * self._gap:
                break
            lift -= float(least) - TARGET_DISTANCE * self._gap
            reach = 2.0 * reach if least == reach else max(0.5 * least, 2.0 * self._gap)
        return lift
