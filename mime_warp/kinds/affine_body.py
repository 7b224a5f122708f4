from collections.abc import Callable, Mapping

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.geometry.poses import turned
from mime_warp.geometry.rotations import place
from mime_warp.geometry.shapes import Shape, mass_of, mesh_of
from mime_warp.geometry.topology import compact
from mime_warp.graph.ports import APPLIED_WRENCH, CONTACT_WRENCH, POSE, POSITIONS, TWIST, Ports
from mime_warp.kinds.things import ShapedThing
from mime_warp.settings import Positive, Vectors, constant
from mime_warp.solver.conditions import Conditions
from mime_warp.solver.parts import Cage, Part, Surface

# A regular tet, whose corners have a mean of zero and second moments of one.
CORNERS = np.array([[1.0, 1.0, 1.0], [1.0, -1.0, -1.0], [-1.0, -1.0, 1.0], [-1.0, 1.0, -1.0]])
SHEAR_OF_STIFFNESS = 4.0  # for small strains, the energy is then stiffness |A A^T - I|^2 a unit of volume


class AffineBody(ShapedThing):
    """A stiff solid with twelve unknowns: it may stretch and shear, but only alike throughout."""

    kind = "affine_body"
    system = "mime_warp.kinds.systems.affine:AffineSystem"

    shape: Shape
    """A closed surface, a mesh of tets or a solid primitive."""
    density: Positive = 1000.0
    """In kg/m^3."""
    stiffness: Positive = 1e8
    """In Pa. It strains as a solid with 8 times this as its Young's modulus, and no Poisson effect."""
    velocity: Vectors = constant(0, 0, 0)
    """Of the centre of mass at the start, in m/s."""
    angular_velocity: Vectors = constant(0, 0, 0)
    """At the start, in rad/s, in the world's axes."""

    def ports(self) -> Ports:
        return Ports(publishes=(POSE, TWIST, POSITIONS, CONTACT_WRENCH), accepts=(APPLIED_WRENCH,))

    def _part(self, conditions: Conditions) -> Part:
        mesh = mesh_of(self.shape)
        self._check_elements(len(mesh.triangles), "triangles")
        solid = mass_of(self.shape, mesh)
        # Four equal masses with the body's second moments have its whole mass matrix.
        squares, axes = np.linalg.eigh(
            (0.5 * np.trace(solid.inertia) * np.eye(3) - solid.inertia) / solid.volume
        )
        root = axes * np.sqrt(np.maximum(squares, 1e-14 * squares[-1])) @ axes.T
        vertices, triangles = compact(mesh.vertices - solid.center, mesh.triangles)
        weights = 0.25 * (1.0 + np.linalg.solve(root, vertices.T).T @ CORNERS.T)
        mass, poses = self.density * solid.volume, self._poses()
        poses[:, :3] = place(solid.center[None], poses)[:, 0]
        return self._part_of(
            "deformable",
            Surface(vertices, triangles, solid.volume),
            poses,
            masses=np.concatenate([np.zeros(len(vertices)), np.full(4, 0.25 * mass)]),
            heft=mass,
            inertia=self.density * solid.inertia,
            origin=-solid.center,
            cage=Cage(CORNERS @ root, weights, SHEAR_OF_STIFFNESS * self.stiffness),
            notes=mesh.notes,
        )

    def _state_for(
        self, part: Part | None, written: Mapping[str, Floats], read: Callable[[str], Floats]
    ) -> dict[str, Floats]:
        """A pose or a twist that is written leaves it unstrained."""
        assert part and part.cage
        poses, twists = (written.get(port.name, read(port.name))[..., None, :] for port in (POSE, TWIST))
        arms = turned(poses, part.cage.corners)
        state = {"corner velocities": twists[..., :3] + np.cross(twists[..., 3:], arms)}
        if POSE.name in written:
            state |= {
                "corners": poses[..., :3] + arms,
                POSITIONS.name: poses[..., :3] + turned(poses, part.surface.vertices),
            }
        return state
