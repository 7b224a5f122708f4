"""What a kind adds to the step. All nodes of a kind share one system, and so one launch per stage."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # checking a scene does not import Warp
    from mime_warp.runtime.group import Group
    from mime_warp.runtime.points import Points
    from mime_warp.runtime.runtime_group import RuntimeGroup


class System:
    """Each stage only launches kernels: it is captured, and then replayed.

    These four stages all see the state and the time of the step's start.
    """

    def __init__(self, group: "Group") -> None:
        self.group = group

    def deliver(self) -> None:
        """First: fill the outboxes."""

    def evaluate(self, points: "Points") -> None:
        """For a field, after its `deliver` and as often as it is read: fill in `points.values`."""

    def react(self) -> None:
        """Once all have delivered: fill the outboxes that depend on what is registered."""

    def advance(self) -> None:
        """Once the deliveries are summed: work out the next state."""


class BuiltinSystem(System):
    """It launches only through `group.launcher`, so the CPU's workers can share its stages."""

    group: "RuntimeGroup"

    def connect(self, systems: Mapping[tuple[str, ...], System]) -> None:
        """Once all `systems` are made, for one that works across groups."""

    def couple(self) -> None:
        """Once the deliveries are summed, and before any `advance`: add the loads that depend on them."""

    def commit(self) -> None:
        """After the coupled solve: take its result, in the worlds where `may_commit` holds."""

    def sense(self) -> None:
        """The sensor stage, once every system has committed: publish what follows from the step's end.

        `group.solver.outcome` has each body's contact wrench. For single contacts, ask for
        `group.solver.contacts.readings()` in `__init__`. Call `group.fetch_state` before using a read.
        """


class SensorSystem(BuiltinSystem):
    """Its ports also follow a state that is set from outside, and it may read how links accelerate."""

    def sensed_mechanisms(self) -> Collection[int]:
        """Those of the plan whose `motions` it reads."""
        return ()

    def measure(self, chosen: Any, chains: Any, motions: Any) -> None:
        """Publish, in the worlds where `is_due` holds for `chosen`. See `kernels/sensors/mounts.py`."""
