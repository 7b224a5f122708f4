"""Links, stages and RigWorks documents give exact shapes. A link may have several."""

import json

import numpy as np
import pytest
from scenes import G, first, on_floor, scene_of
from stages import SOLID, load, prim

import mime_warp as mw
from mime_warp.model.shapes import MeshShape, RoundShape

INERTIAL = """<inertial><origin xyz="0.02 0.01 0"/><mass value="2"/>
<inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>"""


def geom(shape, xyz="0 0 0", rpy="0 0 0"):
    return f'<collision><origin xyz="{xyz}" rpy="{rpy}"/><geometry>{shape}</geometry></collision>'


def robot(folder, *links, joints="", **settings):
    text = "".join(
        f'<link name="{name}">{INERTIAL}{shapes}</link>' for name, shapes in zip("abc", links, strict=False)
    )
    (folder / "robot.urdf").write_text(f'<robot name="robot">{text}{joints}</robot>')
    return mw.Arm(urdf=folder / "robot.urdf", **settings)


def hinge(parent, child):
    return f'<joint name="{child}" type="continuous"><parent link="{parent}"/><child link="{child}"/></joint>'


# Its shapes overlap one another, and it stands on all three round ones.
STOOL = (
    geom('<box size="0.3 0.3 0.02"/>')
    + geom('<sphere radius="0.04"/>', "-0.1 0.1 -0.01")
    + geom('<cylinder radius="0.03" length="0.02"/>', "-0.1 -0.1 -0.02", "1.5707963267948966 0 0")
    + geom('<capsule radius="0.02" length="0.04"/>', "0.12 0 -0.01")
)


def test_a_link_with_several_shapes_is_one_body_to_its_user(tmp_path):
    sim = on_floor(stool=robot(tmp_path, STOOL, floating=True, position=(0, 0, 0.05))).build(worlds=2)
    model = sim._engine.plan.models["stool.a"]
    assert [type(each) for each in model.pieces] == [RoundShape] * 3 + [MeshShape]
    assert sim.surface().owners == ["stool.a"] and list(sim._engine.plan.scales) == ["stool.a", "floor"]
    sim.set("nodes.stool.gap", [1e-3, 5e-4])
    sim.run(0.5)
    for wrench in sim.read("stool", "contact.frame_wrenches")[:, 0, 0]:
        assert wrench == pytest.approx(2 * G * np.array([0, 0, 1, 0.01, -0.02, 0]), abs=0.02)
    assert 0.05 < first(sim, "stool", "apparatus.frame_poses")[0, 2] < 0.051


@pytest.mark.parametrize("self_collide", [True, False])
def test_filters_hold_for_all_pieces(tmp_path, self_collide):
    balls = geom('<sphere radius="0.03"/>', "0 0.1 0") + geom('<sphere radius="0.03"/>', "0 0.2 0")
    above = geom('<sphere radius="0.01"/>', "0 0 0.1") + geom('<sphere radius="0.03"/>', "0 0 0.2")
    arm = robot(
        tmp_path,
        balls,
        balls,
        above,
        joints=hinge("a", "b") + hinge("b", "c"),
        joint_velocities={"c": -10},
        self_collide=self_collide,
    )
    sim = scene_of({"arm": arm}, gravity=(0, 0, 0)).build()
    sim.run(0.3)
    assert (sim.read("arm", "apparatus.joint_positions").sum() > -np.pi / 2) == self_collide
    assert not sim.report()["notes"]


@pytest.mark.parametrize("apis", [SOLID, "Collision"])
@pytest.mark.parametrize(
    ("kind", "axis", "scale", "extents"),
    [
        ("Cylinder", "X", (3, 2, 2), (0.6, 0.2, 0.2)),
        ("Cylinder", "Y", (-1, 0.5, 1), (0.1, 0.1, 0.1)),
        ("Capsule", "Y", 2, (0.2, 0.6, 0.2)),
        ("Capsule", "Z", 1, (0.1, 0.1, 0.3)),
        ("Sphere", "Z", (2, -2, 2), (0.2, 0.2, 0.2)),
        ("Cylinder", "X", (1, 1, 2), None),
        ("Capsule", "X", (2, 1, 1), None),
        ("Sphere", "Z", (1, 1, 1.01), None),
    ],
)
def test_a_stage_keeps_round_what_its_scale_keeps_round(tmp_path, kind, axis, scale, extents, apis):
    lines = "double radius = 0.1", "double height = 0.4", f'uniform token axis = "{axis}"'
    scene = load(tmp_path, prim(kind, "it", apis, *lines, at=(1, 2, 3), scale=scale))
    scene.save(tmp_path / "saved.toml")
    model = mw.load(tmp_path / "saved.toml")._description.plan().models["it"]
    if extents is None:
        assert isinstance(model.shape, MeshShape)
    else:
        assert isinstance(model.shape, RoundShape) and model.shape.primitive.type == kind.lower()
        corners = np.add((1, 2, 3), np.outer((-1, 1), extents))
        assert np.vstack(model.shape.boxes(model.poses)) == pytest.approx(corners)


@pytest.mark.parametrize(
    ("collider", "reach"), [({"kind": "sphere"}, 0.2), ({"kind": "capsule", "height": 0.6}, 0.6)]
)
def test_a_rigworks_collider_with_an_offset_is_exact(tmp_path, collider, reach):
    components = {
        "rig.sim.rigidbody": {},
        "rig.sim.collider": {**collider, "radius": 0.1, "offset": [1, 0, 0]},
        "rig.spatial.transform": {"scale": [2, 2, 2]},
    }
    (tmp_path / "it.rig").write_text(
        json.dumps({"rig": "1.0.0", "entities": [{"id": "it", "components": components}]})
    )
    model = mw.load(tmp_path / "it.rig")._description.plan().models["it"]
    assert isinstance(model.shape, RoundShape)
    assert np.ravel(model.shape.boxes(model.poses)) == pytest.approx((1.8, -reach, -0.2, 2.2, reach, 0.2))
