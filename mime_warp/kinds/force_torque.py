from mime_warp.core.settings import Vector, constant
from mime_warp.geometry.poses import pose_of
from mime_warp.graph.ports import SENSED_WRENCH, Ports
from mime_warp.graph.references import FrameReference
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import draft_of
from mime_warp.kinds.free_bodies import FreeBody, free_body_of
from mime_warp.kinds.sensors import mounting_of, name_one_copy
from mime_warp.kinds.things import Quaternion


class ForceTorque(Kind):
    """A six-axis load cell. It reads what a link's parent puts on it, through a joint or a weld."""

    kind = "force_torque"
    system = "mime_warp.kinds.systems.load_cells:LoadCellSystem"

    frame: FrameReference
    """The link: a frame, a part, or a rigid body that is the `a` of one joint."""
    position: Vector = (0.0, 0.0, 0.0)
    """The point that torques are taken about, in m, from the origin of that frame or shape."""
    orientation: Quaternion = constant(1, 0, 0, 0)
    """Of the axes that it reads in, likewise, as a quaternion (w, x, y, z)."""

    def ports(self) -> Ports:
        return Ports(publishes=(SENSED_WRENCH,))

    def prepare(self, context: Context) -> FreeBody | None:
        draft = draft_of(context)
        mounting = mounting_of(draft, self.frame, pose_of(self.position, self.orientation), "frame")
        if mounting and len(mounting.solids) > 1:
            raise name_one_copy(self.frame, draft.copies[self.frame.node], "frame")
        return mounting and free_body_of(context, mounting)
