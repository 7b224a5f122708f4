"""The system of things that do no more than feel contact."""

from mime_warp.graph.ports import CONTACT_WRENCH
from mime_warp.kernels.algebra import vec6
from mime_warp.kernels.contact.wrenches import publish_wrenches
from mime_warp.solver.systems import Group, System


class Touched(System):
    """Publishes each body's contact wrench, about its node."""

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self._bodies = group.launch.upload(group.numbers("bodies"), int)
        self._wrenches = group.blocks[CONTACT_WRENCH.name].typed(vec6)

    def commit(self) -> None:
        if coupled := self.group.coupled:
            self.group.launch(
                publish_wrenches, len(self._bodies), self._bodies, coupled.outcome, self._wrenches
            )
