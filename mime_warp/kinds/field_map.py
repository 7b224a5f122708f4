from typing import Literal

from mime_warp.geometry.formats.grids import FLUX_DENSITIES
from mime_warp.geometry.poses import pose_of
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import draft_of
from mime_warp.kinds.maps import Map, note_readers_outside, spline_of
from mime_warp.kinds.sources import Placed, Source, placed, world_poses
from mime_warp.model.magnets import Extent


class FieldMap(Map, Source):
    """A magnetic field from a file: `x`, `y`, `z` and `B`, or columns of x, y, z, Bx, By and Bz."""

    kind = "field_map"
    system = "mime_warp.kinds.systems.field_maps:FieldMapSystem"

    degree: Literal[1, 3, 5] = 5
    """Of the spline through its values. A lower one suits noisy values, or a grid that takes in a magnet."""

    def prepare(self, context: Context) -> Placed:
        spline, draft = spline_of(self, FLUX_DENSITIES, self.degree), draft_of(context)
        source = placed(context, Extent(poses=pose_of(self.position, self.orientation)))
        if not self.mount or draft.has_pose(self.mount):
            note_readers_outside(context, spline, world_poses(draft, context.name, source.extent.poses))
        return source._replace(spline=spline)
