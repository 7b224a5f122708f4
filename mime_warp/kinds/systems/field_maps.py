"""The system of magnetic field maps."""

from mime_warp.kernels.fields import map_reactions, splines
from mime_warp.kinds.systems.maps import MAP_COST, maps_of
from mime_warp.kinds.systems.sources import SourceSystem, field_at
from mime_warp.runtime.points import Points
from mime_warp.runtime.runtime_group import RuntimeGroup


class FieldMapSystem(SourceSystem):
    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group, members_per_job=1)
        self._maps = maps_of(
            group, {name: each.spline for name, each in group.prepared.items()}, self.placed.poses
        )

    def evaluate(self, points: Points) -> None:
        self.group.launcher(splines.evaluate, points.count, self._maps, *field_at(points), cost=MAP_COST)

    def react(self) -> None:
        if self.reactions:
            self.reactions.add_up(map_reactions.react, self._maps, cost=MAP_COST)
