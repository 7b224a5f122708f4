"""Materials, the camera, the lights and arrows, as USD's own computations see them."""

import numpy as np
import pytest
from pxr import Gf, Usd, UsdGeom, UsdLux, UsdShade, UsdUtils
from scenes import ball, box, magnetic_scene, matter_scene, mixed_scene, on_floor, robot_scene, scene_of
from usd_checks import validation_errors

import mime_warp as mw

FIELD = "field.magnetic.flux_density"


def stage_of(sim, path, steps, arrows=()):
    with sim.record(usd=path, arrows=arrows):
        sim.step(steps)
    assert validation_errors(path) == []
    return Usd.Stage.Open(str(path))


def arrows_in(stage, name, frame):
    """Where the arrows of a port begin, and from there to their tips."""
    [prim] = [prim for prim in stage.Traverse() if prim.GetMetadata("displayName") == name]
    instancer = UsdGeom.PointInstancer(prim)
    matrices = np.array(instancer.ComputeInstanceTransformsAtTime(frame, frame))
    matrices = matrices @ np.array(instancer.ComputeLocalToWorldTransform(frame))
    return matrices[:, 3, :3], matrices[:, 2, :3], np.array(prim.GetAttribute("primvars:vector").Get(frame))


def test_every_shape_has_a_material_of_its_colour_and_no_file_is_needed(tmp_path):
    scene = mixed_scene()
    scene.add("Looks", mw.Static(shape=box(0.1), position=(1, 0, 0), color=(0, 1, 0)))
    stage = stage_of(scene.build(), tmp_path / "run.usdc", 2, "contact.wrench")
    colors = {}
    for prim in filter(lambda prim: prim.IsA(UsdGeom.Gprim), stage.Traverse()):
        shader = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()[0].ComputeSurfaceSource()[0]
        assert shader.GetShaderId() == "UsdPreviewSurface"
        colors[str(prim.GetPath())] = tuple(shader.GetInput("diffuseColor").Get())
    assert (len(colors), colors["/World/ramp"], colors["/World/Looks"]) == (12, (0, 0, 1), (0, 1, 0))
    layers, assets, unresolved = UsdUtils.ComputeAllDependencies(str(tmp_path / "run.usdc"))
    assert (len(layers), assets, unresolved) == (1, [], [])


@pytest.mark.parametrize(
    ("size", "up", "speed"), [(1e-4, "z", 3), (1.0, "y", 3), (1e3, "z", 3), (1, "z", 300)]
)
def test_the_camera_sees_the_body_throughout_and_the_sun_is_up(tmp_path, size, up, speed):
    axis = np.eye(3)["xyz".index(up)]
    cube = mw.RigidInertial(
        shape=box(size),
        position=size * (axis + np.array([1e4, 0, 0])),
        velocity=(speed * size, 0, 0),
        collide=False,
    )
    stage = stage_of(on_floor({"up": up, "gravity": (0, 0, 0)}, cube=cube).build(), tmp_path / "run.usda", 70)
    mesh = UsdGeom.Mesh.Get(stage, "/World/cube")
    for frame in range(71):
        frustum = UsdGeom.Camera.Get(stage, "/Camera").GetCamera(frame).frustum
        matrix = mesh.ComputeLocalToWorldTransform(frame) * frustum.ComputeViewMatrix()
        matrix *= frustum.ComputeProjectionMatrix()
        seen = np.array([matrix.Transform(Gf.Vec3d(point)) for point in mesh.GetPointsAttr().Get()])
        assert np.abs(seen).max() < 1
        assert np.ptp(seen[:, 1]) > 0.3
        assert np.dot(frustum.ComputeUpVector(), axis) > 0.8
    sun = UsdLux.DistantLight.Get(stage, "/Lights/sun").ComputeLocalToWorldTransform(0)
    assert np.dot(sun.TransformDir(Gf.Vec3d(0, 0, -1)), axis) < -0.5
    assert sun.GetDeterminant() == pytest.approx(1)


def test_the_arrows_of_a_dipole_follow_its_closed_form(tmp_path):
    moment, centre = np.array([0.2, 0, 1.0]), np.array([1e3, 0, 0])
    nodes = {
        "magnet": mw.RigidInertial(shape=ball(0.01), position=centre),
        "dipole": mw.PointDipole(mount="magnet", moment=moment),
    }
    stage = stage_of(
        scene_of(nodes, gravity=(0, 0, 0)).build(), tmp_path / "run.usdc", 1, [f"dipole/{FIELD}"]
    )
    tails, arrows, vectors = arrows_in(stage, f"dipole/{FIELD}", 1)
    distance = np.linalg.norm(offsets := tails - centre, axis=1, keepdims=True)
    field = 1e-7 * (3 * offsets * (offsets @ moment)[:, None] / distance**2 - moment) / distance**3
    assert vectors == pytest.approx(field, rel=1e-4, abs=1e-6)
    shown = field / np.linalg.norm(field, axis=1, keepdims=True) ** (2 / 3)
    spacing = tails[1, 2] - tails[0, 2]
    assert arrows == pytest.approx(
        0.8 * spacing * shown / np.linalg.norm(shown, axis=1).max(), abs=1e-4 * spacing
    )


def test_the_arrows_of_contact_show_the_weights(tmp_path):
    cubes = {
        n: mw.RigidInertial(shape=box(0.1), position=(m, 0, 0.05), mass=m) for n, m in (("a", 1), ("b", 8))
    }
    stage = stage_of(on_floor(**cubes).build(), tmp_path / "run.usdc", 30, "contact.wrench")
    (tail, light, force), (_, heavy, _), (_, floor, _) = (
        arrows_in(stage, f"{name}/contact.wrench", 30) for name in ("a", "b", "floor")
    )
    assert tail[0] == pytest.approx((1, 0, 0.05), abs=1e-3)
    assert force[0] == pytest.approx((0, 0, 9.81), abs=0.01)
    assert light[0, 2] > 0.05
    assert [heavy[0, 2], floor[0, 2]] == pytest.approx(light[0, 2] * np.array([2, -(9 ** (1 / 3))]), rel=1e-3)


@pytest.mark.parametrize(
    ("make", "arrows"),
    [(magnetic_scene, [FIELD]), (matter_scene, [FIELD]), (robot_scene, ["contact.frame_wrenches"])],
)
def test_drawing_arrows_does_not_change_the_run(tmp_path, make, arrows):
    for name, drawn in (("plain", []), ("drawn", [*arrows, "contact.wrench"])):
        sim = make().build()
        with sim.record(usd=tmp_path / "run.usdc", ports=tmp_path / f"{name}.npz", arrows=drawn):
            sim.step(3)
    assert (tmp_path / "plain.npz").read_bytes() == (tmp_path / "drawn.npz").read_bytes()
    assert validation_errors(tmp_path / "run.usdc") == []


def test_arrows_that_cannot_be_drawn_are_refused(tmp_path):
    sim = mixed_scene().build()
    for usd, arrows, told in (
        (tmp_path / "run.usdc", "dise/contact.wrench", "Did you mean 'dice/contact.wrench'"),
        (None, "contact.wrench", "in a stage"),
    ):
        with pytest.raises(mw.SceneError, match=told), sim.record(usd=usd, arrows=arrows):
            pass
    assert not any(tmp_path.iterdir())
