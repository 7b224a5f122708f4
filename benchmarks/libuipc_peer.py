"""A scene's pile of cubes in libuipc, as affine bodies. It needs `pip install pyuipc`, and a GPU."""

import numpy as np
import uipc
from scipy.spatial.transform import Rotation
from uipc import geometry
from uipc.constitution import AffineBodyConstitution

RIGIDITY, RESISTANCE = 1e8, 1e9  # Pa: of its bodies and of its barrier


class Pile:
    """With our start, step, gap, friction and stick speed, and its own default tolerances."""

    def __init__(self, scene, folder, backend="cuda"):
        plan = scene._description.plan()
        cubes, scales = plan.models["cubes"], plan.scales["cubes"]
        uipc.Logger.set_level(uipc.Logger.Level.Error)
        config = uipc.Scene.default_config() | {"dt": scene.dt, "gravity": [[0.0], [0.0], [-9.81]]}
        config["contact"] |= {"d_hat": scales.gap, "eps_velocity": scales.stick_speed}
        self._scene = uipc.Scene(config)
        self._scene.contact_tabular().default_model(plan.conditions.contacts.default.friction, RESISTANCE)

        mesh = geometry.trimesh(cubes.surface.vertices, cubes.surface.triangles.astype(np.int32))
        geometry.label_surface(mesh)
        mesh.instances().resize(len(cubes.poses))
        density = cubes.masses[0] / np.prod(scene.nodes["cubes"].shape.size)
        AffineBodyConstitution().apply_to(mesh, RIGIDITY, density)
        transforms = uipc.view(mesh.transforms())
        transforms[:, :3, 3] = cubes.poses[:, :3]
        transforms[:, :3, :3] = Rotation.from_quat(cubes.poses[:, 3:], scalar_first=True).as_matrix()
        self._cubes, _ = self._scene.objects().create("cubes").geometries().create(mesh)
        self._scene.objects().create("floor").geometries().create(geometry.ground(0.0, [0.0, 0.0, 1.0]))

        self._engine = uipc.Engine(backend, folder)
        self._world = uipc.World(self._engine)
        self._world.init(self._scene)
        if not self._world.is_valid():
            raise RuntimeError("libuipc refused the pile.")

    def step(self, steps=1):
        for _ in range(steps):
            self._world.advance()
        self._world.retrieve()

    def mean_height(self):
        return self._cubes.geometry().transforms().view()[:, 2, 3].mean()
