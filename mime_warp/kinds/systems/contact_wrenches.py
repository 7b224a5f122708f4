"""The systems that publish contact wrenches, in the sensor stage."""

import numpy as np
import warp as wp

from mime_warp.graph.ports import CONTACT_WRENCH, FRAME_WRENCHES
from mime_warp.graph.references import NodeReference
from mime_warp.kernels.contact.wrenches import publish_wrenches
from mime_warp.runtime.runtime_group import RuntimeGroup
from mime_warp.runtime.systems import BuiltinSystem


class BodyWrenches(BuiltinSystem):
    """Publishes each body's contact wrench, about its particle."""

    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        self._bodies = group.memory.constant(np.add.outer(group.bodies(), (0, 1)), wp.vec2i)

    def sense(self) -> None:
        group = self.group
        if group.solver:
            wrenches = group.port(CONTACT_WRENCH.name)
            group.launcher(publish_wrenches, group.rows, self._bodies, group.solver.outcome, wrenches)


class LinkWrenches(BuiltinSystem):
    """Publishes the contact wrench on each link of a segment, about its frame's origin."""

    def __init__(self, group: RuntimeGroup) -> None:
        super().__init__(group)
        buffer = group.buffers[FRAME_WRENCHES.name]
        bodies = np.full((len(buffer.array), 2), -1)
        for placement in group.solver.layout.placements.values() if group.solver else ():
            if (link := placement.model.link) and link.node in group.nodes:
                rows = buffer.indices(NodeReference(link.node))[:, :, link.row]
                # A link's pieces follow one another.
                bodies[rows, 0] = np.where(bodies[rows, 0] < 0, placement.bodies, bodies[rows, 0])
                bodies[rows, 1] = placement.bodies + 1
        self._bodies = group.memory.constant(bodies[buffer.span(group.nodes)], wp.vec2i)

    def sense(self) -> None:
        group = self.group
        if group.solver:
            wrenches = group.port(FRAME_WRENCHES.name)
            group.launcher(publish_wrenches, len(wrenches), self._bodies, group.solver.outcome, wrenches)
