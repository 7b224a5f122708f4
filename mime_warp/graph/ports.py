"""What a node offers to others, and asks of them."""

from dataclasses import dataclass

from mime_warp.graph.references import NodeReference


@dataclass(frozen=True)
class Port:
    """A kind's own statement of a port. The builder holds it against the vocabulary."""

    name: str
    kind: str
    units: str
    frame: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Link:
    """The use of a `port` on the `other` node, which the user named in `setting`."""

    port: Port
    other: NodeReference
    setting: str

    @property
    def node(self) -> str:
        return self.other.node


@dataclass(frozen=True)
class Ports:
    publishes: tuple[Port, ...] = ()
    accepts: tuple[Port, ...] = ()
    reads: tuple[Link, ...] = ()
    delivers: tuple[Link, ...] = ()


POSE = Port("body.pose", "state", "m; 1", "world", (7,))
TWIST = Port("body.twist", "state", "m/s; rad/s", "world", (6,))
APPLIED_WRENCH = Port("body.applied_wrench", "load", "N; N m", "world", (6,))
CONTACT_WRENCH = Port("contact.wrench", "state", "N; N m", "world", (6,))
POSITIONS = Port("mesh.positions", "state", "m", "world", (-1, 3))
VELOCITIES = Port("mesh.velocities", "state", "m/s", "world", (-1, 3))
NODAL_FORCE = Port("mesh.nodal_force", "load", "N", "world", (-1, 3))
