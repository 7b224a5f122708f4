from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PlainValidator, model_validator

from mime_warp.arrays import Floats
from mime_warp.core.settings import Positive, invalid, numbers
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

RUBBER_POISSON = 0.49  # Yeoh's coefficients are fitted to a rubber that keeps its volume
STABLE_STRETCH = 10.0  # a fit that gives way before this gets a note


def _coefficients(value: Any) -> Floats | None:
    if value is None:
        return None
    given = numbers(value, "a list of C10, C20 and C30, in Pa", (1,), (2,), (3,))
    if given[0] <= 0.0:
        raise invalid("C10 is half the shear modulus, and is not above zero.", "List C10 first, in Pa.")
    return given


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
    coefficients: Annotated[Floats | None, PlainValidator(_coefficients)] = None
    """For `yeoh`: C10, C20 and C30, in Pa. They take the place of `young`, and `poisson` is then 0.49."""
    cell_size: Positive | None = None
    """In m: about the edges of the tets that fill a surface. By default, 0.08 of its size."""

    @model_validator(mode="before")
    @classmethod
    def _keeps_a_rubbers_volume(cls, values: Any) -> Any:
        is_yeoh = (
            isinstance(values, dict) and isinstance(name := values.get("material"), str) and name == "yeoh"
        )
        return {"poisson": RUBBER_POISSON} | values if is_yeoh else values

    @model_validator(mode="after")
    def _has_one_stiffness(self) -> Self:
        if self.material != "yeoh":
            if self.coefficients is not None:
                raise invalid("only Yeoh's material has them.", 'Give material = "yeoh".', "coefficients")
        elif self.coefficients is None:
            raise invalid("Yeoh's material needs them.", "Give [C10, C20, C30], in Pa.", "coefficients")
        elif "young" in self.given():
            raise invalid("Yeoh's `coefficients` give the stiffness.", "Remove it. It is 6 C10.", "young")
        elif self.yield_stress:
            raise invalid("Yeoh's rubber does not yield.", "Remove it, or the `material`.", "yield_stress")
        return self

    def given(self) -> dict[str, Any]:
        """Yeoh's material has its own default for `poisson`."""
        return super().given() | ({"poisson": self.poisson} if self.material == "yeoh" else {})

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
        shear, stiffening, notes = self._shear_modulus(), (0.0, 0.0), mesh.notes
        if self.coefficients is not None:
            first, second, third = np.pad(self.coefficients, (0, 3 - len(self.coefficients))).tolist()
            shear, stiffening, notes = (
                2.0 * first,
                (second, third),
                notes + _instability(first, second, third),
            )
        return self._deformable_model(
            SoftModel,
            self.shape,
            MeshShape(Surface(mesh.vertices, mesh.triangles, volume)),
            masses=self.density * volume * shares / shares.sum(),
            tets=mesh.tets,
            tet_share=tet_share(mesh),
            lame=(shear, 2.0 * shear * self.poisson / (1.0 - 2.0 * self.poisson)),
            stiffening=stiffening,
            notes=notes,
        )


def _instability(first: float, second: float, third: float) -> tuple[str, ...]:
    """A note, if a bar of Yeoh's material with these coefficients bears less as it is pulled further."""
    stretches = np.geomspace(1.0, STABLE_STRETCH, 500)
    x = stretches**2 + 2.0 / stretches - 3.0
    forces = (stretches - stretches**-2) * (first + 2.0 * second * x + 3.0 * third * x**2)
    falling = stretches[np.flatnonzero(np.diff(forces) < 0.0)[:1]]
    return tuple(
        f"With its `coefficients` it gives way past {each:.2g} times its length." for each in falling
    )
