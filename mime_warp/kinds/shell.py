from typing import Annotated

import numpy as np

from mime_warp.core.errors import refuse
from mime_warp.core.settings import Positive, number_that
from mime_warp.geometry.repairs import slivers, without_slivers
from mime_warp.geometry.shapes import Shape, mesh_of
from mime_warp.geometry.topology import area_vectors
from mime_warp.kinds.deformable import Deformable
from mime_warp.model.bodies import ShellModel
from mime_warp.model.scales import Conditions
from mime_warp.model.shapes import MeshShape, Surface

# The least ratio of a triangle's height to its longest side. A thinner one is too ill-conditioned to solve.
SLIVER = 1e-6


class Shell(Deformable):
    """Cloth, paper or a thin plate: a surface that stretches and bends. It may be open, closed or curved."""

    kind = "shell"
    system = "mime_warp.kinds.systems.deformable:ShellSystem"

    shape: Shape
    """A mesh file, a primitive or a mesh: the middle of its thickness, at rest."""
    thickness: Positive = 1e-3
    """In m. Contact keeps other things half of this away."""
    bending_stiffness: Positive | None = None
    """In N m. By default, a plate's: `young` `thickness`^3 / 12 (1 - `poisson`^2)."""
    strain_limit: Annotated[float, number_that("a ratio above 1, such as 1.1", lambda x: x > 1.0)] | None = (
        None
    )
    """The most that any length in it may be stretched to, as a ratio."""

    def mw_body(self, conditions: Conditions) -> ShellModel:
        mesh = mesh_of(self.shape)
        self._check_elements(len(mesh.triangles), "triangles")
        triangles, notes = mesh.triangles, mesh.notes
        if thin := len(slivers(mesh.vertices, triangles, SLIVER)[0]):
            triangles = without_slivers(mesh.vertices, triangles, SLIVER)
            notes += (f"Dissolved {thin} triangles that are too thin to have a stiffness.",)
            if not len(triangles) or len(slivers(mesh.vertices, triangles, SLIVER)[0]):
                message = f"{thin} triangles have next to no area, and cannot be dissolved."
                raise refuse("mesh.degenerate", message, "Mesh the surface again, more evenly.")
        areas = np.linalg.norm(area_vectors(mesh.vertices, triangles), axis=1)
        shares = np.bincount(triangles.ravel(), areas.repeat(3), len(mesh.vertices)) / 3.0
        plate = self.young / (1.0 - self.poisson**2)
        return self._deformable_model(
            ShellModel,
            self.shape,
            MeshShape(Surface(mesh.vertices, triangles), 0.5 * self.thickness),
            masses=self.density * self.thickness * shares,
            lame=(self._shear_modulus(), self.poisson * plate),
            poisson=self.poisson,
            bending_stiffness=self.bending_stiffness or plate * self.thickness**3 / 12.0,
            strain_limit=self.strain_limit,
            notes=notes,
        )
