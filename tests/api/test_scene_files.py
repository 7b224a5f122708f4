import json
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from scenes import box, codes, mixed_scene

import mime_warp as mw

WHOLE = """
format = 1
[world]
dt = 0.02
duration = 3
up = "y"
gravity = [0, -1, 0]
[contact]
gap = 1e-3
stick_speed = 2e-3
default = { friction = 0.3, stiffness = 1e6 }
pairs = [{ between = ["rubber", "default"], friction = 0.1 }]
[subscenes]
default = { enabled = true }
pairs = [{ between = ["left", "default"], enabled = true }]
[solver]
tolerance = 1e-2
[record]
every = 2
ports = ["2 bras/é/body.pose"]
world = 0
[nodes.floor]
kind = "half_space"
subscene = "left"
[nodes."2 bras/é"]
kind = "rigid_inertial"
shape = "my meshes/cube.stl"
position = [0, 1, 0]
contact_element = "rubber"
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my meshes").mkdir()
    trimesh.creation.box((1, 1, 1)).export(tmp_path / "my meshes" / "cube.stl")
    return tmp_path


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n")]
)
def test_a_file_gives_the_scene_that_python_does(folder, encoding, ending):
    scene = mw.Scene(
        0.02,
        duration=3,
        up="y",
        gravity=(0, -1, 0),
        gap=1e-3,
        stick_speed=2e-3,
        tolerance=1e-2,
        record_every=2,
        record_ports=["2 bras/é/body.pose"],
    )
    scene.add("floor", mw.HalfSpace(subscene="left"))
    scene.add(
        "2 bras/é",
        mw.RigidInertial(shape=folder / "my meshes/cube.stl", position=(0, 1, 0), contact_element="rubber"),
    )
    scene.contact_tabular().default_model(0.3, 1e6)
    scene.contact_tabular().insert("default", "rubber", 0.1, 1e6)
    scene.subscene_tabular().insert("left", "default")
    (folder / "scene.toml").write_bytes(WHOLE.replace("\n", ending).encode(encoding))
    assert mw.load(folder / "scene.toml") == scene
    assert scene.check() == []
    scene.contact_tabular().default_model(0.4, 1e6)
    assert mw.load(folder / "scene.toml") != scene


@pytest.mark.parametrize("suffix", [".toml", ".json"])
def test_a_saved_scene_loads_equal(folder, suffix):
    scene, cube = mixed_scene(), trimesh.creation.box((1, 1, 1))
    scene.add(
        'a "file"',
        mw.Static(
            shape={"type": "mesh", "file": folder / "my meshes/cube.stl", "scale": (1, 2, 3), "orient": -1}
        ),
    )
    scene.add(
        "inline",
        mw.RigidInertial(shape=mw.TriMesh(cube.vertices, cube.faces[:, ::-1]), inertia=np.eye(3), mass=0.1),
    )
    scene.add(
        "tet",
        mw.SoftBody(
            shape=mw.TetMesh(np.eye(4)[:, :3], [[0, 1, 2, 3]]),
            pins=[{"vertices": np.arange(2)}, {"box": np.eye(3)[:2]}],
        ),
    )
    table = scene.contact_tabular()
    table.default_model(0.2, 1e7)
    table.insert(table.create("of no node"), "default", 0.9, enabled=False)
    (folder / "elsewhere").mkdir()
    scene.save(folder / "elsewhere" / f"scene{suffix}")
    assert mw.load(folder / "elsewhere" / f"scene{suffix}") == scene
    assert str(folder) not in (folder / "elsewhere" / f"scene{suffix}").read_text()


def test_all_mistakes_of_a_file_are_told_together(tmp_path):
    document = {
        "world": {"dt": -1, "gravty": [0, 0, 0]},
        "contact": {"pairs": [{"between": ["ice", "default"], "friction": 0.1}]},
        "record": {"ports": ["floor/body.pose"]},
        "nodes": {
            "floor": {"kind": "half_space"},
            "a": {"kind": "rigid_inertial", "shape": {"type": "sphere", "radus": 1}, "density": "1,5"},
            "b": {"kind": "rigid"},
            "c": {"kind": "static", "shape": "missing.obj"},
            "d": {"kind": "wrench", "on": "floor"},
            "e": {"kind": "wrench", "on": "a"},
            "f": {"kind": "soft_body", "shape": box(1), "pins": [{"vertices": [10**6]}]},
            "g": {"kind": "rigid_inertial", "shape": box(1)},
        },
    }
    (tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(mw.SceneError) as error:
        mw.load(tmp_path / "bad.json")
    assert sorted(codes(error)) == sorted(
        ["setting.invalid"] * 7
        + [
            "kind.unknown",
            "file.unreadable",
            "target.not-accepted",
            "read.not-published",
            "start.intersecting",
        ]
    )
    for told in (
        "bad.json: 12 problems",
        "world.dt",
        "'gravity'?",
        "nodes.a.shape.radus",
        "'radius'?",
        "decimal point",
        "nodes.f.pins[0]",
    ):
        assert told in str(error.value)


@pytest.mark.parametrize(
    ("name", "text", "code", "told"),
    [
        ("a.toml", "format = 2", "setting.invalid", "format 2"),
        ("a.toml", "[world]\ndt = 0,01", "file.unreadable", "decimal comma"),
        ("a.toml", "[nodes.a]\nkind = 'static'\n[nodes.a]\n", "node.duplicate", "line 3"),
        ("a.json", '{"nodes": {"a": {"kind": "static"}, "a": {"kind": "static"}}}', "node.duplicate", "'a'"),
        ("a.json", "[" * 100_000, "limit.exceeded", "nests"),
        ("a.toml", "\n", "file.unreadable", "empty"),
        ("a.toml", "format =\N{NO-BREAK SPACE}1", "file.unreadable", "no-break space"),
        ("a.toml", "[world]\ndt = '0.5'", "setting.invalid", "no quotes"),
        ("a.json", "[]", "file.unreadable", "table"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read(tmp_path, name, text, code, told):
    (tmp_path / name).write_text(text)
    with pytest.raises(mw.SceneError, match=told) as error:
        mw.load(tmp_path / name)
    assert codes(error) == [code]


@pytest.mark.parametrize(
    "settings",
    [
        {"mass": 1, "density": 1},
        {"density": True},
        {"orientation": (0, 0, 0, 0)},
        {"inertia": (1, 1, -1)},
        {"position": [(0, 0, 0)] * 2, "velocity": [(0, 0, 0)] * 3},
        {"color": (0, 0, 255)},
        {"shape": None},
        {"shape": {"type": "capsule", "radius": 1, "height": 1}},
    ],
)
def test_bad_settings_are_refused_at_once(settings):
    with pytest.raises(mw.SceneError) as error:
        mw.RigidInertial(**{"shape": box(1), **settings})
    assert codes(error) == ["setting.invalid"]


@pytest.mark.parametrize(
    "settings",
    [
        {"shape": box(1), "grid": {"count": (10**6,) * 3, "spacing": (2, 2, 2)}},
        {"shape": box(1, cells=(10**4,) * 3)},
    ],
)
def test_a_vast_scene_is_refused_before_it_is_built(settings):
    scene = mw.Scene()
    scene.add("vast", mw.RigidInertial(**settings))
    assert [refusal.code for refusal in scene.check()] == ["limit.exceeded"]


def test_checking_a_scene_does_not_even_import_warp(folder):
    (folder / "scene.toml").write_text(WHOLE, encoding="utf-8")
    program = "import sys, mime_warp as mw; print(mw.load(sys.argv[1]).check(), 'warp' in sys.modules)"
    assert (
        subprocess.check_output([sys.executable, "-c", program, folder / "scene.toml"], text=True)
        == "[] False\n"
    )
