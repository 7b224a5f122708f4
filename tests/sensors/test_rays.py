"""Rangefinders and cameras, against trimesh's rays and closed forms."""

import numpy as np
import pytest
import trimesh
import warp as wp
from scenes import FRAMES, axes_of, box, codes, first, on_floor, refusal_of, robot_scene, scene_of, sheet
from trimesh.ray.ray_triangle import ray_triangle_id

import mime_warp as mw

DISTANCES = "sensor.distances"
TILTED = (np.cos(0.4), np.sin(0.4), 0, 0)  # a camera then looks down, and along +y
LINKS = """<robot name="painted">
<link name="base"><collision><geometry><box size="1 1 1"/></geometry></collision>
<visual><geometry><box size="0.8 0.8 0.6"/></geometry>
<material name="r"><color rgba="1 0 0 1"/></material></visual>
</link>
<link name="lamp"><visual><geometry><sphere radius="0.2"/></geometry>
<material name="b"><color rgba="0 0 1 1"/></material></visual></link>
<joint name="weld" type="fixed"><parent link="base"/><child link="lamp"/><origin xyz="0 1 0"/></joint>
</robot>"""


class EveryTriangle:
    """In place of the R-tree that trimesh would take from another package."""

    def __init__(self, triangles):
        self.bounds, self._all = np.array([-9.0] * 3 + [9.0] * 3), range(len(triangles))

    def intersection(self, _):
        return self._all


def trimesh_rays(surface, origin, directions):
    """The distance along each of `directions`, in its lengths, and the owner that it meets; or inf and -1."""
    triangles = trimesh.Trimesh(surface.vertices, surface.triangles, process=False).triangles
    origins = np.tile(origin, (len(directions), 1))
    faces, rays, points = ray_triangle_id(
        triangles, origins, trimesh.unitize(directions), tree=EveryTriangle(triangles), multiple_hits=False
    )
    distances, owners = np.full(len(directions), np.inf), np.full(len(directions), -1)
    distances[rays] = np.linalg.norm(points - origin, axis=1) / np.linalg.norm(directions[rays], axis=1)
    owners[rays] = surface.owner[faces]
    return distances, owners


def pixel_rays(width, height, fov):
    rows, columns = np.indices((height, width)).reshape(2, -1) + 0.5
    focal = height / 2 / np.tan(fov / 2)
    return np.column_stack([(columns - width / 2) / focal, (height / 2 - rows) / focal, -np.ones(len(rows))])


def test_depth_segmentation_and_ranges_equal_trimeshs_rays():
    """On rigid, fixed and deforming meshes, in two worlds that differ, from a mount that tumbles."""
    rays, grid = pixel_rays(24, 18, 0.9), {"count": (6, 6, 1), "spacing": (0.07, 0.07, 0)}
    on_drone = {"mount": "drone", "position": (0.01, 0.02, 0.03), "orientation": TILTED}
    nodes = {
        "table": mw.Static(shape=box(0.6, 0.6, 0.02)),
        "dice": mw.RigidInertial(
            shape=box(0.035), position=(-0.2, -0.1, 0.05), grid=grid, orientation="random"
        ),
        "jelly": mw.SoftBody(shape=box(0.08, cells=(2, 2, 2)), position=[(0, -0.2, 0.06), (0.2, -0.2, 0.1)]),
        "flag": mw.Shell(
            shape=sheet(0.2, 0.2, 4, 4), position=(0, 0, 0.2), pins=[{"box": [(-1, -1, 0), (-0.09, 1, 1)]}]
        ),
        "drone": mw.RigidInertial(
            mass=1, inertia=(1, 1, 1), position=(0, -0.5, 0.5), angular_velocity=(0, 1, 2)
        ),
        "eye": mw.Camera(resolution=(24, 18), fov=0.9, **on_drone),
        "lidar": mw.Rangefinder(directions=rays, max_range=0.8, **on_drone),
    }
    sim = scene_of(nodes).build(worlds=2)
    sim.step(4)
    sim.reset(worlds=[1])
    for steps in (0, 4):
        sim.step(steps)
        images = sim.render("eye")
        for world in range(2):
            drone = sim.read("drone", "body.pose")[world, 0]
            origin = drone[:3] + axes_of(drone) @ on_drone["position"]
            axes = axes_of(drone) @ axes_of(np.r_[0, 0, 0, TILTED])
            depths, owners = trimesh_rays(sim.surface(world), origin, rays @ axes.T)
            assert len(set(owners)) > 12
            assert images["depth"][world].ravel() == pytest.approx(depths, abs=1e-9)
            assert images["segmentation"][world].ravel().tolist() == owners.tolist()
            ranges = np.minimum(depths * np.linalg.norm(rays, axis=1), 0.8)
            assert sim.read("lidar", DISTANCES)[world, 0] == pytest.approx(ranges, abs=1e-9)


def test_rays_follow_the_links_and_parts_of_mechanisms():
    scene, rays = robot_scene(), pixel_rays(20, 20, 1.3)
    scene.add("lidar", mw.Rangefinder(position=(0, 0.1, 0.8), directions=rays))
    sim = scene.build()
    sim.step(5)
    depths, owners = trimesh_rays(sim.surface(), (0, 0.1, 0.8), rays)
    names = np.array([*sim.surface().owners, "floor"])[owners]
    ranges = first(sim, "lidar", DISTANCES) / np.linalg.norm(rays, axis=1)
    assert {"floor", "cart[0]", "jelly"} < set(names) and any(name.startswith("robot.") for name in names)
    # The robot's cylinders stand out a little from their facets.
    assert np.quantile(np.abs(ranges - np.minimum(depths, 0.8)), 0.95) < 1e-9


@pytest.mark.parametrize("scale", [1e-5, 1.0])
@pytest.mark.parametrize("type", ["sphere", "capsule", "cylinder"])
def test_round_shapes_are_exact(type, scale):
    """Each hit lies on the true surface, with nothing but free space before it."""
    shape = {"type": type, "radius": 0.3 * scale} | ({} if type == "sphere" else {"height": scale})
    pose, rays = np.r_[0.1 * scale, 0, -2 * scale, TILTED], pixel_rays(41, 41, 0.6)
    nodes = {
        "solid": mw.Static(shape=shape, position=pose[:3], orientation=TILTED),
        "eye": mw.Camera(resolution=(41, 41), fov=0.6),
    }
    depths = scene_of(nodes).build().render("eye")["depth"].ravel() / scale

    def distance(points):
        x, y, z = np.moveaxis((points - pose[:3] / scale) @ axes_of(pose), -1, 0)
        if type == "cylinder":
            return np.maximum(np.hypot(x, y) - 0.3, np.abs(z) - 0.5)
        return np.hypot(np.hypot(x, y), np.maximum(np.abs(z) - 0.2 * (type == "capsule"), 0)) - 0.3

    hits = np.isfinite(depths)
    assert 200 < hits.sum() < 1200
    assert distance(rays[hits] * depths[hits, None]) == pytest.approx(0, abs=1e-12)
    before = np.linspace(0, 0.9999, 300)[:, None, None] * rays * np.minimum(depths, 3)[:, None]
    assert distance(before).min() > 0


@pytest.mark.parametrize("shape", [box(0.2), {"type": "sphere", "radius": 0.1}])
def test_a_rangefinder_sees_its_carrier_only_from_outside(shape):
    down = {"directions": (0, 0, -1), "max_range": 5}
    sim = on_floor(
        pods=mw.RigidInertial(shape=shape, position=[(0, 0, 1), (1, 0, 2)]),
        cover=mw.Part(mount={"node": "pods", "copy": 0}, shape=box(0.3, 0.3, 0.15)),
        within=mw.Rangefinder(mount="pods", **down),
        above=mw.Rangefinder(mount="pods", position=(0, 0, 0.5), **down),
        stranger=mw.Rangefinder(position=(1, 0, 2), directions=[(0, 0, -2), (0, 0, 3)]),
        buried=mw.Rangefinder(position=(5, 0, -1), max_range=7),
    ).build()
    assert sim.read("within", DISTANCES).ravel() == pytest.approx([1, 2])
    assert sim.read("above", DISTANCES).ravel() == pytest.approx([0.4, 0.4])
    assert first(sim, "stranger", DISTANCES) == pytest.approx([0.1, 0.1])
    assert first(sim, "buried", DISTANCES) == pytest.approx([7])
    sim.write({"pods/body.pose": [[(0, 0, 3, 1, 0, 0, 0), (1, 0, 9, 1, 0, 0, 0)]]})
    assert sim.read("within", DISTANCES).ravel() == pytest.approx([3, 5])


def test_a_camera_sees_a_robots_visual_meshes_in_their_colours(tmp_path):
    (tmp_path / "painted.urdf").write_text(LINKS)
    above = {"position": (0, 0, 3), "resolution": (31, 61), "fov": 2 * np.arctan(30.5 / 60)}
    sim = on_floor(
        robot=mw.Arm(urdf=tmp_path / "painted.urdf"),
        ghost=mw.Static(shape=box(0.2), position=(0, -1, 0), collide=False, color=(0, 1, 0)),
        eye=mw.Camera(**above),
        plain=mw.Camera(meshes="collision", **above),
    ).build()
    assert first(sim, "robot", FRAMES)[1, :3] == pytest.approx((0, 1, 0))
    color, depth, labels = (image[0, :, 15] for image in sim.render("eye").values())
    spots = [10, 30, 50, 60]  # the lamp, the base, the ghost and the floor, from the top down
    assert depth[spots] == pytest.approx([3 - 0.2 * 3 / 10**0.5, 2.7, 2.9, 3])
    assert (color[spots] > 100).tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 0], [1, 1, 1]]
    assert labels[spots].tolist() == [0, 0, -1, -1] and sim.surface().owners == ["robot.base"]
    assert sim.render("plain")["depth"][0, spots, 15] == pytest.approx([3, 2.5, 2.9, 3])


def test_each_world_has_its_own_lens_and_images_stay_on_the_device():
    torch = pytest.importorskip("torch")
    sim = on_floor(eye=mw.Camera(position=(0, 0, 1), resolution=(4, 2), orientation=TILTED)).build(worlds=2)
    images = sim.render("eye", device=True)
    assert [(each.shape, each.dtype) for each in images.values()] == [
        ((2, 2, 4, 3), wp.uint8),
        ((2, 2, 4), wp.float64),
        ((2, 2, 4), wp.int32),
    ]
    shared, kept = torch.from_dlpack(images["depth"]), sim.render("eye")["depth"]
    sim.set("nodes.eye.position", [(0, 0, 2), (0, 0, 3)])
    sim.set("nodes.eye.fov", [0.2, 0.4])
    sim.render("eye", device=True)
    for depths, height, fov in (
        (kept[0], 1, np.pi / 4),
        (shared[0].cpu(), 2, 0.2),
        (shared[1].cpu(), 3, 0.4),
    ):
        rays = pixel_rays(4, 2, fov) @ axes_of(np.r_[0, 0, 0, TILTED]).T
        assert depths.ravel().tolist() == pytest.approx(-height / rays[:, 2])
    with pytest.raises(mw.SceneError, match="cannot change"):
        sim.set("nodes.eye.resolution", (8, 8))


@pytest.mark.parametrize(
    ("sensor", "said"),
    [
        (mw.Imu(mount="jelly"), "mount: 'jelly' has no pose"),
        (mw.Imu(mount="block"), "acceleration of 'block' is not known"),
        (mw.Imu(mount="motor"), "has 2 frames"),
        (mw.Rangefinder(mount="walls"), "'walls' has 2 copies"),
        (mw.Camera(mount="dice"), "'dice' has 2 copies"),
        (mw.Camera(mount={"node": "dice", "copy": 2}), "from 0 to 1"),
        (mw.Camera(mount="motor.roter"), "rotor"),
        (mw.ForceTorque(frame={"node": "dice", "copy": 0}), "no joint or weld holds"),
        (mw.ForceTorque(frame={"node": "walls", "copy": 0}), "no joint or weld holds"),
    ],
)
def test_a_bad_mount_is_refused(sensor, said):
    two = [(1, 0, 0), (2, 0, 0)]
    nodes = {
        "jelly": mw.SoftBody(shape=box(0.1, cells=(1, 1, 1))),
        "block": mw.AffineBody(shape=box(0.1), position=(0, 1, 0)),
        "motor": mw.Motor(inertia=1),
        "walls": mw.Static(shape=box(0.1), position=two),
        "dice": mw.RigidInertial(mass=1, inertia=(1, 1, 1), position=two),
    }
    refusal = refusal_of(nodes | {"sensor": sensor})
    assert refusal.node == "sensor" and said in refusal.message + refusal.fix


def test_bad_settings_and_sizes_are_refused():
    for kind, settings, code in [
        (mw.Camera, {"fov": 60}, "setting.invalid"),
        (mw.Camera, {"resolution": (0, 4)}, "setting.invalid"),
        (mw.Camera, {"resolution": (10**6, 4)}, "limit.exceeded"),
        (mw.Rangefinder, {"directions": [(1, 0, 0), (0, 0, 0)]}, "setting.invalid"),
    ]:
        with pytest.raises(mw.SceneError, match=next(iter(settings))) as error:
            kind(**settings)
        assert codes(error) == [code]
    with pytest.raises(mw.SceneError, match="rays of the rangefinders"):
        scene_of({"lidar": mw.Rangefinder(directions=np.ones((1000, 3)))}).build(worlds=10**5)
    sim = scene_of({"eye": mw.Camera(resolution=(16000, 16000))}).build(worlds=4)
    with pytest.raises(mw.SceneError, match="pixels of 'eye'"):
        sim.render("eye")
    with pytest.raises(mw.SceneError, match="Did you mean 'eye'"):
        sim.render("eyes")
