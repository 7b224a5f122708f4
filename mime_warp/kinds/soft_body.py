from typing import Literal

import numpy as np
from pydantic import Field

from mime_warp.core.settings import Positive, invalid
from mime_warp.geometry.filling import filled
from mime_warp.geometry.meshes import TetMesh
from mime_warp.geometry.shapes import Shape, mass_of, mesh_of
from mime_warp.geometry.smoothing import tet_share
from mime_warp.geometry.topology import tet_volumes
from mime_warp.kinds.deformable import Deformable
from mime_warp.model.bodies import SoftModel
from mime_warp.model.materials import MATERIALS
from mime_warp.model.scales import Conditions
from mime_warp.model.shapes import MeshShape, Surface


class SoftBody(Deformable):
    """An elastic solid of tets."""

    kind = "soft_body"
    system = "mime_warp.kinds.systems.deformable:SoftBodySystem"

    shape: Shape
    """A file of tets, a solid primitive or a `TetMesh`; or, with the extra `tets`, any closed surface."""
    material: Literal[*MATERIALS] = Field(  # type: ignore[valid-type]
        "neo_hookean",
        description=f"One of {', '.join(f'`{name}`' for name in MATERIALS)}. All agree at small strains.",
    )
    cell_size: Positive | None = None
    """In m: about the edges of the tets that fill a surface. By default, 0.08 of its size."""

    def mw_body(self, conditions: Conditions) -> SoftModel:
        mesh = mesh_of(self.shape, filled=True)
        volume = mass_of(self.shape, mesh).volume
        if not isinstance(mesh, TetMesh):
            mesh = filled(mesh, self.cell_size)
        elif self.cell_size:
            fix = "Remove it. A primitive takes `cells` or `resolution`."
            raise invalid("the shape has its tets already.", fix, "cell_size")
        self._check_elements(len(mesh.tets), "tets")
        shares = np.bincount(
            mesh.tets.ravel(), tet_volumes(mesh.vertices, mesh.tets).repeat(4), len(mesh.vertices)
        )
        shear = self._shear_modulus()
        return self._deformable_model(
            SoftModel,
            self.shape,
            MeshShape(Surface(mesh.vertices, mesh.triangles, volume)),
            masses=self.density * volume * shares / shares.sum(),
            tets=mesh.tets,
            tet_share=tet_share(mesh),
            lame=(shear, 2.0 * shear * self.poisson / (1.0 - 2.0 * self.poisson)),
            notes=mesh.notes,
        )
