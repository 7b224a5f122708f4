"""Bodies, robots and magnetic fields, in contact that never intersects.

`__all__`, `extend` and `pipelines.gym` are the public API.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mime_warp.core.errors import Refusal, SceneError, SimulationError
    from mime_warp.extensions.labx import LabxGantry
    from mime_warp.extensions.toy.kinds import (
        ToyAnchoredBody,
        ToyBody,
        ToyCouple,
        ToyField,
        ToyHold,
        ToyPush,
        ToyRelaxation,
        ToyTwist,
    )
    from mime_warp.geometry.files import load_mesh
    from mime_warp.geometry.meshes import TetMesh, TriMesh
    from mime_warp.importers.scene_file import load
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
    from mime_warp.kinds.magnet_source import MagnetSource
    from mime_warp.kinds.magnetization import Magnetization
    from mime_warp.kinds.motor import Motor
    from mime_warp.kinds.permanent_magnet import PermanentMagnet
    from mime_warp.kinds.pipe_flow import PipeFlow
    from mime_warp.kinds.point_dipole import PointDipole
    from mime_warp.kinds.pressure import Pressure
    from mime_warp.kinds.rangefinder import Rangefinder
    from mime_warp.kinds.registry import Joint, Part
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
    from mime_warp.scene.scene import Scene
    from mime_warp.simulation.simulation import Simulation

GPa = 1e9  # in Pa

__all__ = [
    "Actuators", "AffineBody", "Arm", "BoxDrag", "Buoyancy", "Camera", "Coil", "Confinement", "Drag", "Drive",
    "FieldMap", "FlowMap", "ForceTorque", "GPa", "HalfSpace", "Imu", "InducedMagnet", "Joint", "LabxGantry",
    "MagnetSource", "Magnetization", "Motor", "Part", "PermanentMagnet", "PipeFlow", "PointDipole",
    "Pressure", "Rangefinder", "Refusal", "RigSimActuator", "RigidInertial", "Rod", "Scene", "SceneError",
    "ShearFlow", "Shell", "Simulation", "SimulationError", "SoftBody", "Static", "Stitch", "Tendon",
    "TetMesh", "ToyAnchoredBody", "ToyBody", "ToyCouple", "ToyField", "ToyHold", "ToyPush", "ToyRelaxation",
    "ToyTwist", "TriMesh", "UniformField", "UniformRotating", "Wrench", "load", "load_mesh",
]  # fmt: skip

# Imported on first use, so that the command line starts at once. The other names are built-in kinds.
_HOMES = {
    "core.errors": ("Refusal", "SceneError", "SimulationError"),
    "geometry.files": ("load_mesh",),
    "geometry.meshes": ("TetMesh", "TriMesh"),
    "importers.scene_file": ("load",),
    "extensions.labx": ("LabxGantry",),
    "scene.scene": ("Scene",),
    "simulation.simulation": ("Simulation",),
    "extensions.toy.kinds": tuple(name for name in __all__ if name.startswith("Toy")),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    home = next((module for module, names in _HOMES.items() if name in names), "kinds.registry")
    return getattr(import_module(f"{__name__}.{home}"), name)


def __dir__() -> list[str]:
    return __all__
