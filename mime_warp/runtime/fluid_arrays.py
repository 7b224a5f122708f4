"""What drag gives to bodies beside its ports: added masses, and the resistances of links."""

from collections.abc import Mapping

from mime_warp.backend.memory import Array, Memory
from mime_warp.graph.ports import LINK_WRENCH, NODAL_RESISTANCE, RESISTANCE
from mime_warp.kernels.base.algebra import mat33, mat66
from mime_warp.runtime.plan import Plan
from mime_warp.runtime.storage import PortBuffer

# By the port whose rows it follows: each array's name, its entries for a row, and their type.
BESIDE = {
    RESISTANCE: ("added_masses", 1, mat66),
    NODAL_RESISTANCE: ("nodal_added_masses", 1, mat33),
    LINK_WRENCH: ("frame_fluids", 2, mat66),
}


def fluid_arrays(memory: Memory, plan: Plan, ports: Mapping[str, PortBuffer]) -> dict[str, Array]:
    """Those that the scene needs."""
    needed = {
        link.port
        for node in plan.nodes.values()
        for link in node.ports.delivers
        if link.terms == RESISTANCE and (link.port == LINK_WRENCH or node.prepared.density)
    }
    return {
        name: memory.scratch(entries * len(ports[port.name].array), dtype)
        for port, (name, entries, dtype) in BESIDE.items()
        if port in needed
    }
