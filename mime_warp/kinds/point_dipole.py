from mime_warp.geometry.poses import pose_of
from mime_warp.kinds.context import Context
from mime_warp.kinds.sources import MagnetField, Placed, placed
from mime_warp.model.commands import VectorCommand, start_of
from mime_warp.model.magnets import Extent


class PointDipole(MagnetField):
    """The magnetic field of a dipole, fixed in the world or riding on a body or a frame."""

    kind = "point_dipole"
    system = "mime_warp.kinds.systems.sources:DipoleSystem"

    moment: VectorCommand
    """In A m^2, in the axes of `mount`."""

    def prepare(self, context: Context) -> Placed:
        source = placed(context, Extent(poses=pose_of(self.position)))
        return source._replace(moments=start_of(self.moment, (3,)))
