import math
from typing import Annotated, Self

from pydantic import model_validator

from mime_warp.core.limits import IMAGE_SIDE
from mime_warp.core.settings import PlaneCounts, Problem, SettingsError, number_that
from mime_warp.graph.ports import Ports
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import draft_of
from mime_warp.kinds.sensors import Meshes, MountedSensor, Mounting, name_one_copy


class Camera(MountedSensor):
    """A pinhole camera, which `sim.render` looks through. It looks along its -z axis, with +y up."""

    kind = "camera"
    system = "mime_warp.kinds.systems.cameras:CameraSystem"

    resolution: PlaneCounts = (320, 240)
    """Its width and height, in pixels."""
    fov: Annotated[float, number_that("an angle in rad, between 0 and pi", lambda x: 0.0 < x < math.pi)] = (
        math.pi / 4
    )
    """The field of view from top to bottom, in rad."""
    meshes: Meshes = "visual"
    """Which of a robot's shapes it sees: `visual` or `collision`."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if max(self.resolution) > IMAGE_SIDE:
            message = f"{max(self.resolution):,} pixels is past the limit of {IMAGE_SIDE:,} to a side."
            raise SettingsError([Problem(("resolution",), message, "Use fewer.", "limit.exceeded")])
        return self

    def ports(self) -> Ports:
        return Ports()

    def prepare(self, context: Context) -> Mounting | None:
        mounting = super().prepare(context)
        if self.mount and mounting and len(mounting.solids) > 1:
            raise name_one_copy(self.mount, draft_of(context).copies[self.mount.node], "mount")
        return mounting

    def mw_group_key(self) -> Meshes:
        return self.meshes
