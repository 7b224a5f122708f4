from typing import Annotated, Any

from pydantic import PlainValidator

from mime_warp.arrays import Floats
from mime_warp.core.settings import Positive, constant, not_zero, numbers
from mime_warp.graph.ports import DISTANCES, Ports
from mime_warp.kinds.sensors import Meshes, MountedSensor


def _directions(value: Any) -> Floats:
    directions: Floats = not_zero(numbers(value, "3 numbers, or a row of 3 for each ray", (3,), (-1, 3)))
    return directions


class Rangefinder(MountedSensor):
    """Rays from one point, each of which measures the distance to a surface: a range sensor or a lidar."""

    kind = "rangefinder"
    system = "mime_warp.kinds.systems.rangefinders:RangefinderSystem"

    directions: Annotated[Floats, PlainValidator(_directions)] = constant(0, 0, 1)
    """Of its ray, or a row for each ray, in its own axes. Their lengths do not matter."""
    max_range: Positive = 100.0
    """In m. A ray that meets nothing within it reads this."""
    meshes: Meshes = "collision"
    """Which of a robot's shapes it sees: `collision` or `visual`."""

    def ports(self) -> Ports:
        return self._ports(DISTANCES)

    def mw_port_lengths(self) -> dict[str, int]:
        return {DISTANCES.name: self.directions.size // 3}

    def mw_group_key(self) -> Meshes:
        return self.meshes
