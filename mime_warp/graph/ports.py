"""What a node offers to others, and asks of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mime_warp.graph.extensions import find_entry
from mime_warp.graph.references import NodeReference

POINTWISE_KINDS = ("field", "registration")  # these join every copy at one end to every copy at the other


@dataclass(frozen=True)
class Port:
    """A port as a kind declares it. The build checks it against the vocabulary."""

    name: str
    kind: str
    units: str
    frame: str
    shape: tuple[int, ...]


def _stated(port: Port | str) -> Port:
    """For a bare name, the port as the vocabulary declares it."""
    if isinstance(port, Port):
        return port
    if entry := find_entry(port):
        return Port(port, entry.kind, entry.units, entry.frame, entry.shape or ())
    return Port(port, "", "", "", ())


class Link:
    """The use of a `port` on the `other` node, which the user named in `setting`.

    A field is read, and a registration made, `at` the points of a state port: the first three numbers of
    each of its rows. `terms` are what a constraint says beyond its port's value. An `optional` link is
    dropped if the other node lacks the port. Joint positions are read as angles, unless the reader says
    that it takes `lengths` too. A `direct` delivery has no outbox: a built-in system adds to the port itself.
    """

    def __init__(
        self,
        port: Port | str,
        other: NodeReference,
        setting: str,
        *,
        at: "Link | None" = None,
        terms: Any = None,
        optional: bool = False,
        lengths: bool = False,
        direct: bool = False,
    ) -> None:
        self.port, self.other, self.setting = _stated(port), other, setting
        self.at, self.terms, self.optional, self.lengths, self.direct = at, terms, optional, lengths, direct

    @property
    def node(self) -> str:
        return self.other.node


class Ports:
    """A node's own ports, and its links to those of others.

    A field that is carried by a body names that body as `mount`. The body then does not feel the field.
    """

    def __init__(
        self,
        *,
        publishes: Iterable[Port | str] = (),
        accepts: Iterable[Port | str] = (),
        reads: Iterable[Link] = (),
        delivers: Iterable[Link] = (),
        mount: NodeReference | None = None,
        hidden: Iterable[Port] = (),
    ) -> None:
        self.hidden = tuple(hidden)  # ports that the solver needs, and that no user can read or link to
        self.publishes, self.accepts = tuple(map(_stated, publishes)), tuple(map(_stated, accepts))
        self.delivers, self.mount = tuple(delivers), mount
        named = tuple(reads)
        places = [link.at for link in (*named, *self.delivers) if link.at]
        self.reads = tuple({(k.port, k.other, k.setting): k for k in (*places, *named)}.values())

    @property
    def own(self) -> tuple[Port, ...]:
        return *self.publishes, *self.accepts, *self.hidden

    @property
    def readable(self) -> list[str]:
        """The names of its own ports that hold one value for each copy."""
        return [port.name for port in (*self.publishes, *self.accepts) if port.kind not in POINTWISE_KINDS]


POSE = Port("body.pose", "state", "m; 1", "world", (7,))
TWIST = Port("body.twist", "state", "m/s; rad/s", "world", (6,))
APPLIED_WRENCH = Port("body.applied_wrench", "load", "N; N m", "world", (6,))
BACKGROUND_LOAD = Port("body.background_load", "load", "N; N m", "world", (6,))
RESISTANCE = Port("body.resistance", "operator", "N s/m; N s; N m s", "world", (6, 6))
CONFINEMENT = Port("body.confinement", "inequality constraint", "m", "world", ())
FLUX_DENSITY = Port("field.magnetic.flux_density", "field", "T", "world", (3,))
GRADIENT = Port("field.magnetic.gradient", "field", "T/m", "world", (3, 3))
MOMENT = Port("magnet.moment", "registration", "A m^2", "world", (3,))
INDUCED_MOMENT = Port("magnet.induced_moment", "state", "A m^2", "world", (3,))
FLOW_VELOCITY = Port("flow.velocity", "field", "m/s", "world", (3,))
FLOW_GRADIENT = Port("flow.gradient", "field", "1/s", "world", (3, 3))
CONTACT_WRENCH = Port("contact.wrench", "state", "N; N m", "world", (6,))
POSITIONS = Port("mesh.positions", "state", "m", "world", (-1, 3))
VELOCITIES = Port("mesh.velocities", "state", "m/s", "world", (-1, 3))
NODAL_FORCE = Port("mesh.nodal_force", "load", "N", "world", (-1, 3))
NODAL_RESISTANCE = Port("mesh.nodal_resistance", "operator", "N s/m", "world", (-1, 3, 3))
ORIENTATIONS = Port("mesh.orientations", "state", "1", "world", (-1, 4))
SPINS = Port("mesh.spins", "state", "rad/s", "none", (-1,))
FIELD_COUPLING = Port("mesh.field_coupling", "operator", "J", "world", (-1, 3, 3))
FRAME_POSES = Port("apparatus.frame_poses", "state", "m; 1", "world", (-1, 7))
FRAME_SPINS = Port("apparatus.frame_angular_velocities", "state", "rad/s", "world", (-1, 3))
FRAME_VELOCITIES = Port("chain.frame_velocities", "state", "m/s", "world", (-1, 3))
FRAME_WRENCHES = Port("contact.frame_wrenches", "state", "N; N m", "world", (-1, 6))
LINK_WRENCH = Port("apparatus.link_wrench", "load", "N; N m", "world", (-1, 6))
LINK_MOMENTUM = Port("apparatus.link_momentum", "operator", "N m s", "world", (-1, 3))
LINK_INERTIA = Port("apparatus.link_inertia", "operator", "kg m^2", "world", (-1, 2, 3, 3))
JOINT_POSITIONS = Port("apparatus.joint_positions", "state", "1", "none", (-1,))
JOINT_VELOCITIES = Port("apparatus.joint_velocities", "state", "rad/s", "none", (-1,))
APPLIED_EFFORT = Port("drive.applied_effort", "load", "N m or N", "none", (-1,))
DRIVE_EFFORT = Port("drive.effort", "state", "N m or N", "none", (-1,))
ACCELERATION = Port("sensor.acceleration", "state", "m/s^2", "sensor", (3,))
ANGULAR_VELOCITY = Port("sensor.angular_velocity", "state", "rad/s", "sensor", (3,))
SENSED_WRENCH = Port("sensor.wrench", "state", "N; N m", "sensor", (6,))
DISTANCES = Port("sensor.distances", "state", "m", "none", (-1,))
SENSOR_PORTS = (ACCELERATION, ANGULAR_VELOCITY, SENSED_WRENCH, DISTANCES)

# Those with a row for each frame of a segment, and for each of its joints.
FRAME_PORTS = (
    FRAME_POSES, FRAME_SPINS, FRAME_VELOCITIES, FRAME_WRENCHES, LINK_WRENCH, LINK_MOMENTUM, LINK_INERTIA,
)  # fmt: skip
JOINT_PORTS = (JOINT_POSITIONS, JOINT_VELOCITIES, APPLIED_EFFORT)
