"""The kinds that a scene file may name."""

from mime_warp.core.errors import suggest
from mime_warp.graph.extensions import Extension, all_kinds, find_kind, load_failures, register
from mime_warp.kinds.actuator import RigSimActuator
from mime_warp.kinds.actuators import Actuators
from mime_warp.kinds.affine_body import AffineBody
from mime_warp.kinds.arm import Arm
from mime_warp.kinds.box_drag import BoxDrag
from mime_warp.kinds.buoyancy import Buoyancy
from mime_warp.kinds.camera import Camera
from mime_warp.kinds.coil import Coil
from mime_warp.kinds.confinement import Confinement
from mime_warp.kinds.drag import Drag
from mime_warp.kinds.drive import Drive
from mime_warp.kinds.field_map import FieldMap
from mime_warp.kinds.flow_map import FlowMap
from mime_warp.kinds.force_torque import ForceTorque
from mime_warp.kinds.half_space import HalfSpace
from mime_warp.kinds.imu import Imu
from mime_warp.kinds.induced_magnet import InducedMagnet
from mime_warp.kinds.joint import Joint
from mime_warp.kinds.magnet_source import MagnetSource
from mime_warp.kinds.magnetization import Magnetization
from mime_warp.kinds.motor import Motor
from mime_warp.kinds.part import Part
from mime_warp.kinds.permanent_magnet import PermanentMagnet
from mime_warp.kinds.pipe_flow import PipeFlow
from mime_warp.kinds.point_dipole import PointDipole
from mime_warp.kinds.pressure import Pressure
from mime_warp.kinds.rangefinder import Rangefinder
from mime_warp.kinds.rigid_inertial import RigidInertial
from mime_warp.kinds.rod import Rod
from mime_warp.kinds.shear_flow import ShearFlow
from mime_warp.kinds.shell import Shell
from mime_warp.kinds.soft_body import SoftBody
from mime_warp.kinds.static import Static
from mime_warp.kinds.stitch import Stitch
from mime_warp.kinds.tendon import Tendon
from mime_warp.kinds.uniform_field import UniformField
from mime_warp.kinds.uniform_rotating import UniformRotating
from mime_warp.kinds.wrench import Wrench

__all__ = ["all_kinds", "find_kind", "unknown_kind_fix"]

THINGS = (HalfSpace, Static, RigidInertial, AffineBody, SoftBody, Shell, Rod)
CHAINS = (Arm, Motor, Part, Joint, Tendon, Drive, Actuators, RigSimActuator)
FIELDS = (UniformRotating, PointDipole, UniformField, MagnetSource, Coil, FieldMap)
FLOWS = (ShearFlow, PipeFlow, FlowMap)
LAWS = (
    Wrench,
    PermanentMagnet,
    Magnetization,
    Buoyancy,
    Drag,
    BoxDrag,
    Confinement,
    InducedMagnet,
    Stitch,
    Pressure,
)
SENSORS = (Imu, ForceTorque, Rangefinder, Camera)
register(Extension(kinds=(*THINGS, *CHAINS, *FIELDS, *FLOWS, *LAWS, *SENSORS)))


def unknown_kind_fix(name: str) -> str:
    return " ".join([suggest(name, all_kinds()), *load_failures()])
