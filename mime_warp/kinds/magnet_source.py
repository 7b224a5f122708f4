from mime_warp.core.settings import Vectors, constant
from mime_warp.geometry.poses import compose, pose_of, turned
from mime_warp.geometry.shapes import Shape
from mime_warp.kinds.context import Context
from mime_warp.kinds.sources import MagnetField, Placed, placed
from mime_warp.kinds.things import Quaternions
from mime_warp.model.magnets import MU0, extent_of


class MagnetSource(MagnetField):
    """The field of a uniformly polarised solid. It has no mass, and nothing touches it."""

    kind = "magnet_source"
    system = "mime_warp.kinds.systems.finite_sources:FiniteSystem"

    shape: Shape
    """A box, a cylinder, a sphere or a closed mesh. Any other primitive is taken as its mesh."""
    polarization: Vectors
    """J = mu0 M, in T, in the shape's axes. Its size is the material's remanence."""
    orientation: Quaternions = constant(1, 0, 0, 0)
    """Of the shape in the axes of `mount`: a quaternion (w, x, y, z), or a row per copy."""

    def prepare(self, context: Context) -> Placed:
        extent, poses = extent_of(self.shape), pose_of(self.position, self.orientation)
        source = placed(context, extent._replace(poses=compose(poses, extent.poses)))
        return source._replace(moments=turned(poses, self.polarization) * extent.volume / MU0)
