"""Rigid and soft bodies in contact that never intersects. The names in `__all__` are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mime_warp.errors import Refusal, SceneError, SimulationError
    from mime_warp.geometry.files import load_mesh
    from mime_warp.geometry.meshes import TetMesh, TriMesh
    from mime_warp.importers.scene_file import load
    from mime_warp.kinds.registry import HalfSpace, RigidInertial, SoftBody, Static, Wrench
    from mime_warp.scene import Scene
    from mime_warp.simulation import Simulation

GPa = 1e9  # in Pa

__all__ = [
    "GPa", "HalfSpace", "Refusal", "RigidInertial", "Scene", "SceneError", "Simulation", "SimulationError",
    "SoftBody", "Static", "TetMesh", "TriMesh", "Wrench", "load", "load_mesh",
]  # fmt: skip

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "errors": ("Refusal", "SceneError", "SimulationError"),
    "geometry.files": ("load_mesh",),
    "geometry.meshes": ("TetMesh", "TriMesh"),
    "importers.scene_file": ("load",),
    "kinds.registry": ("HalfSpace", "RigidInertial", "SoftBody", "Static", "Wrench"),
    "scene": ("Scene",),
    "simulation": ("Simulation",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
