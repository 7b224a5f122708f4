"""The system of things that do no more than feel contact."""

from mime_warp.graph.ports import CONTACT_WRENCH
from mime_warp.kernels.contact.wrenches import publish_wrenches
from mime_warp.solver.group import Group
from mime_warp.solver.systems import System


class Touched(System):
    """Publishes each body's contact wrench, about its node."""

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self._bodies = group._launch.upload(group._numbers("bodies"), int)

    def _commit(self) -> None:
        group = self.group
        if group._coupled:
            wrenches = group.port(CONTACT_WRENCH.name)
            group._launch(publish_wrenches, group.rows, self._bodies, group._coupled.outcome, wrenches)
