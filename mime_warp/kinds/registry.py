"""The kinds that a scene file may name."""

from mime_warp.kinds.base import Kind
from mime_warp.kinds.half_space import HalfSpace
from mime_warp.kinds.rigid_inertial import RigidInertial
from mime_warp.kinds.soft_body import SoftBody
from mime_warp.kinds.static import Static
from mime_warp.kinds.wrench import Wrench

KINDS: dict[str, type[Kind]] = {
    kind.kind: kind for kind in (HalfSpace, Static, RigidInertial, SoftBody, Wrench)
}
