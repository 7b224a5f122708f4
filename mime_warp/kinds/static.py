import numpy as np

from mime_warp.geometry.primitives import Primitive
from mime_warp.geometry.shapes import Shape, mesh_of
from mime_warp.graph.ports import CONTACT_WRENCH, Ports
from mime_warp.kinds.things import ShapedThing
from mime_warp.model.bodies import FixedModel
from mime_warp.model.roundness import shape_and_facets
from mime_warp.model.scales import Conditions
from mime_warp.model.shapes import surface_of


class Static(ShapedThing):
    """A fixed surface with two sides. It may be open, and a body may start inside a closed one."""

    kind = "static"
    system = "mime_warp.kinds.systems.contact_wrenches:BodyWrenches"

    shape: Shape
    """A mesh file, a primitive or a mesh."""

    def ports(self) -> Ports:
        return Ports(publishes=(CONTACT_WRENCH,))

    def mw_body(self, conditions: Conditions) -> FixedModel:
        mesh = None if isinstance(self.shape, Primitive) else mesh_of(self.shape)
        surface = surface_of(mesh or self.shape, np.zeros(3))
        self._check_elements(self.collide * len(surface.triangles), "triangles")
        shape, facets = shape_and_facets(self.shape, surface, copies=self.copies())
        return self._model_of(
            FixedModel, shape, self._poses(), facets=facets, notes=mesh.notes if mesh else ()
        )
