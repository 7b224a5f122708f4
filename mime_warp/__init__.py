"""Bodies, robots and magnetic fields, in contact that never intersects.

`__all__`, `extend` and `pipelines.gym` are the public API.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mime_warp.errors import Refusal, SceneError, SimulationError
    from mime_warp.geometry.files import load_mesh
    from mime_warp.geometry.meshes import TetMesh, TriMesh
    from mime_warp.importers.scene_file import load
    from mime_warp.kinds.registry import (
        AffineBody,
        Arm,
        Buoyancy,
        Confinement,
        Drag,
        Drive,
        HalfSpace,
        Joint,
        Magnetization,
        Motor,
        Part,
        PermanentMagnet,
        PointDipole,
        RigidInertial,
        RigSimActuator,
        Shell,
        SoftBody,
        Static,
        UniformRotating,
        Wrench,
    )
    from mime_warp.labx import LabxGantry
    from mime_warp.scene import Scene
    from mime_warp.simulation import Simulation
    from mime_warp.toy.kinds import (
        ToyAnchoredBody,
        ToyBody,
        ToyCouple,
        ToyField,
        ToyHold,
        ToyPush,
        ToyRelaxation,
        ToyTwist,
    )

GPa = 1e9  # in Pa

__all__ = [
    "AffineBody", "Arm", "Buoyancy", "Confinement", "Drag", "Drive", "GPa", "HalfSpace", "Joint",
    "LabxGantry", "Magnetization", "Motor", "Part", "PermanentMagnet", "PointDipole", "Refusal",
    "RigSimActuator", "RigidInertial", "Scene", "SceneError", "Shell", "Simulation", "SimulationError",
    "SoftBody", "Static", "TetMesh", "ToyAnchoredBody", "ToyBody", "ToyCouple", "ToyField", "ToyHold",
    "ToyPush", "ToyRelaxation", "ToyTwist", "TriMesh", "UniformRotating", "Wrench", "load", "load_mesh",
]  # fmt: skip

# Imported on first use, so that the command line starts at once. The other names are built-in kinds.
_HOMES = {
    "errors": ("Refusal", "SceneError", "SimulationError"),
    "geometry.files": ("load_mesh",),
    "geometry.meshes": ("TetMesh", "TriMesh"),
    "importers.scene_file": ("load",),
    "labx": ("LabxGantry",),
    "scene": ("Scene",),
    "simulation": ("Simulation",),
    "toy.kinds": tuple(name for name in __all__ if name.startswith("Toy")),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    home = next((module for module, names in _HOMES.items() if name in names), "kinds.registry")
    return getattr(import_module(f"{__name__}.{home}"), name)


def __dir__() -> list[str]:
    return __all__
