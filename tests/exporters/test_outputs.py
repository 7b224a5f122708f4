import numpy as np
import pytest
from PIL import Image
from pxr import Usd, UsdGeom
from scenes import box, first, mixed_scene, on_floor, scene_of
from scipy.spatial.transform import Rotation
from usd_checks import validation_errors

import mime_warp as mw


def matrices(poses):
    """As USD has them: rows are the axes, then the position."""
    result = np.tile(np.eye(4), (len(poses), 1, 1))
    result[:, :3, :3] = Rotation.from_quat(poses[:, 3:], scalar_first=True).as_matrix().transpose(0, 2, 1)
    result[:, 3, :3] = poses[:, :3]
    return result


@pytest.mark.parametrize("suffix", [".usda", ".usdc", ".usdz"])
def test_the_stage_is_valid_and_holds_the_ports(tmp_path, suffix):
    sim = mixed_scene().build()
    with sim.record(usd=tmp_path / f"run{suffix}", ports=tmp_path / "run.npz"):
        sim.step(12)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["run.npz", f"run{suffix}"]
    assert validation_errors(tmp_path / f"run{suffix}") == []
    stage, ports = Usd.Stage.Open(str(tmp_path / f"run{suffix}")), np.load(tmp_path / "run.npz")
    assert (UsdGeom.GetStageMetersPerUnit(stage), UsdGeom.GetStageUpAxis(stage)) == (1, "Z")
    assert stage.GetEndTimeCode() / stage.GetTimeCodesPerSecond() == pytest.approx(0.12)
    assert ports["time"] == pytest.approx(0.01 * np.arange(13))
    assert np.array_equal(ports["dice/body.pose"][-1], sim.read("dice", "body.pose"))
    world = stage.GetDefaultPrim()
    assert world.GetChild("floor").IsA(UsdGeom.Plane)
    brick, jelly = UsdGeom.Mesh(world.GetChild("brick")), UsdGeom.Mesh(world.GetChild("jelly"))
    assert np.mean(brick.GetPointsAttr().Get(), axis=0) == pytest.approx((-0.01, 0, 0), abs=1e-7)
    for frame in range(13):
        expected = matrices(ports["brick/body.pose"][frame, 0])[0]
        assert np.array(brick.ComputeLocalToWorldTransform(frame)) == pytest.approx(expected, abs=1e-7)
        dice = UsdGeom.PointInstancer(world.GetChild("dice")).ComputeInstanceTransformsAtTime(frame, frame)
        assert np.array(dice) == pytest.approx(matrices(ports["dice/body.pose"][frame, 0]), abs=1e-6)
        points = ports["jelly/mesh.positions"][frame, 0].reshape(-1, 3)
        assert np.array(jelly.GetPointsAttr().Get(frame)) == pytest.approx(points, abs=1e-7)


def test_the_validators_see_a_bad_stage(tmp_path):
    Usd.Stage.CreateNew(str(tmp_path / "bare.usda")).Save()
    assert validation_errors(tmp_path / "bare.usda")


def test_any_name_stays_text_and_gets_a_prim_of_its_own(tmp_path):
    names = ["2 bras/é", "2_bras_e", "_2_bras_e", "=A1", "球", 'a"b\\']
    nodes = {name: mw.RigidInertial(shape=box(0.1), position=(k, 0, 0)) for k, name in enumerate(names)}
    sim = scene_of(nodes | {"point": mw.RigidInertial(mass=1, inertia=(1, 1, 1))}, up="y").build()
    with sim.record(usd=tmp_path / "run.usda", ports=tmp_path / "run.npz"):
        sim.step()
    assert validation_errors(tmp_path / "run.usda") == []
    stage = Usd.Stage.Open(str(tmp_path / "run.usda"))
    assert UsdGeom.GetStageUpAxis(stage) == "Y"
    assert [prim.GetMetadata("displayName") for prim in stage.GetDefaultPrim().GetChildren()] == [
        *names,
        "point",
        None,  # the materials
    ]
    assert [np.load(tmp_path / "run.npz")[f"{name}/body.pose"][0, 0, 0, 0] for name in names] == list(
        range(6)
    )


def test_the_record_settings(tmp_path):
    settings = {"record_every": 4, "record_ports": ["cube/body.pose"], "record_world": 1}
    sim = scene_of({"cube": mw.RigidInertial(shape=box(1))}, **settings).build(worlds=2)
    sim.write({"cube/body.twist": (1, 0, 0, 0, 0, 0)}, worlds=1)
    with sim.record(usd=tmp_path / "run.usdc", ports=tmp_path / "run.npz"):
        sim.step(3)
        sim.step(7)
    ports = np.load(tmp_path / "run.npz")
    assert ports.files == ["time", "cube/body.pose"]
    assert ports["time"] == pytest.approx([0, 0.04, 0.08, 0.1])
    assert ports["cube/body.pose"].shape == (4, 2, 1, 7)
    stage = Usd.Stage.Open(str(tmp_path / "run.usdc"))
    cube = UsdGeom.Mesh(stage.GetPrimAtPath("/World/cube"))
    assert cube.ComputeLocalToWorldTransform(stage.GetEndTimeCode())[3][0] == pytest.approx(0.1)


def test_a_failed_run_leaves_the_frames_so_far(tmp_path):
    sim = mixed_scene().build()
    with pytest.raises(mw.SimulationError), sim.record(usd=tmp_path / "run.usdc", ports=tmp_path / "run.npz"):
        sim.step(3)
        sim.array("push", "torque").fill_(np.nan)
        sim.step(3)
    assert np.load(tmp_path / "run.npz")["time"] == pytest.approx([0, 0.01, 0.02, 0.03])
    assert validation_errors(tmp_path / "run.usdc") == []


def test_a_refused_output_leaves_the_others_as_they_were(tmp_path):
    (tmp_path / "run.usda").write_text("precious")
    with (
        pytest.raises(mw.SceneError),
        mixed_scene().build().record(usd=tmp_path / "run.usda", ports=tmp_path / "no" / "run.npz"),
    ):
        pass
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("run.usda", "precious")]


def red_pixels(picture):
    red, green, blue = np.asarray(picture.convert("RGB"), int).transpose(2, 0, 1)
    return (red > 60) & (red > 2 * green) & (red > 2 * blue), red


@pytest.mark.parametrize(("size", "up"), [(1e-4, "z"), (1.0, "y"), (1e3, "z")])
def test_a_picture_frames_and_shades_a_body_of_any_size(tmp_path, size, up):
    position = size * np.eye(3)["xyz".index(up)] + (1e4 * size, 0, 0)
    sim = on_floor(
        {"up": up}, cube=mw.RigidInertial(shape=box(size), position=position, color=(1, 0, 0))
    ).build()
    with sim.record(preview=tmp_path / "end.png"):
        pass
    mask, red = red_pixels(Image.open(tmp_path / "end.png"))
    assert 0.02 < mask.mean() < 0.6
    assert not (mask[0].any() or mask[-1].any() or mask[:, 0].any() or mask[:, -1].any())
    assert np.ptp(np.percentile(red[mask], [10, 90])) > 20


def test_an_animation_shows_the_fall(tmp_path):
    sim = on_floor(
        {"record_every": 5}, cube=mw.RigidInertial(shape=box(0.1), position=(0, 0, 0.5), color=(1, 0, 0))
    ).build()
    with sim.record(preview=tmp_path / "run.gif"):
        sim.step(30)
    animation, rows = Image.open(tmp_path / "run.gif"), []
    for frame in range(animation.n_frames):
        animation.seek(frame)
        rows.append(np.nonzero(red_pixels(animation)[0])[0].mean())
    assert len(rows) == 7
    assert (np.diff(rows) > 0).all()
    assert first(sim, "cube", "body.pose")[2] < 0.06
