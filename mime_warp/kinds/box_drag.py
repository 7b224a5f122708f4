from mime_warp.core.settings import NonNegative, Number, Positive, Vector, constant
from mime_warp.graph.ports import FRAME_POSES, FRAME_SPINS, FRAME_VELOCITIES, LINK_WRENCH, Link, Ports
from mime_warp.graph.references import FrameReference
from mime_warp.kinds.base import Kind
from mime_warp.kinds.things import Quaternion


class BoxDrag(Kind):
    """MuJoCo's rule for a link in air or water, and its gravity compensation. For a true flow, use `drag`."""

    kind = "box_drag"
    system = "mime_warp.kinds.systems.box_drag:BoxDragSystem"

    on: FrameReference
    """A frame of an arm."""
    size: tuple[NonNegative, NonNegative, NonNegative]
    """Of the box that stands for the link, in m."""
    mass: Positive
    """Of that box, in kg. It sets the weight that is compensated, and how short a step the drag needs."""
    position: Vector = (0.0, 0.0, 0.0)
    """Of the box's centre, in m, in the frame."""
    orientation: Quaternion = constant(1, 0, 0, 0)
    """Likewise, as a quaternion (w, x, y, z)."""
    density: NonNegative = 0.0
    """Of the fluid, in kg/m^3. It gives each face a drag that grows with the square of its speed."""
    viscosity: NonNegative = 0.0
    """In Pa s. It gives the Stokes drag of a sphere whose diameter is the mean of `size`."""
    wind: Vector = (0.0, 0.0, 0.0)
    """The fluid's velocity, in m/s."""
    buoyancy: Number = 0.0
    """The fraction of the weight that is taken off it."""

    def ports(self) -> Ports:
        reads = (Link(port, self.on, "on") for port in (FRAME_POSES, FRAME_SPINS, FRAME_VELOCITIES))
        return Ports(reads=reads, delivers=(Link(LINK_WRENCH, self.on, "on"),))
