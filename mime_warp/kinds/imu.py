from mime_warp.core.settings import invalid
from mime_warp.graph.ports import ACCELERATION, ANGULAR_VELOCITY, POSE, Ports
from mime_warp.kinds.context import Context
from mime_warp.kinds.part import Part
from mime_warp.kinds.rigid_inertial import RigidInertial
from mime_warp.kinds.sensors import MountedSensor, Mounting


class Imu(MountedSensor):
    """An accelerometer and a gyroscope. Both read in its own axes."""

    kind = "imu"
    system = "mime_warp.kinds.systems.imus:ImuSystem"

    def ports(self) -> Ports:
        return self._ports(ACCELERATION, ANGULAR_VELOCITY)

    def prepare(self, context: Context) -> Mounting | None:
        mounting = super().prepare(context)
        is_on_body = mounting and mounting.port == POSE
        if self.mount and is_on_body and not isinstance(context.nodes[self.mount.node], RigidInertial | Part):
            fix = "Name a `rigid_inertial`, a static body, a part, or a frame as in 'robot.hand'."
            raise invalid(f"the acceleration of '{self.mount.node}' is not known.", fix, "mount")
        return mounting
