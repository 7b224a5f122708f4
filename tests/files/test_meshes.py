import json

import pytest
import trimesh
from mesh_files import CUBE, sample
from scenes import codes

import mime_warp as mw

REFUSED = {
    "tri/circle_lines.obj": "mesh.degenerate",
    "tri/polylines.obj": "mesh.degenerate",
}


def test_the_public_meshes(shared):
    expected = json.loads((shared / "files" / "expected.json").read_text())
    for name, facts in (expected["tri"] | expected["tet"]).items():
        path = shared / "files" / name
        if name in REFUSED:
            with pytest.raises(mw.SceneError, match=f"{path.name}.* no triangles") as error:
                mw.load_mesh(path)
            assert codes(error) == [REFUSED[name]]
            continue
        mesh = mw.load_mesh(path)
        if hexahedra := facts.get("cells", {}).get("Hexahedron 8"):
            assert len(mesh.tets) == facts["tets"] + 12 * hexahedra
            assert mesh.volume == pytest.approx(expected["tet"]["tet/beam_t42.mesh"]["abs_volume"])
            continue
        if "tets" in facts:
            assert (len(mesh.vertices), len(mesh.tets)) == (facts["vertices"], facts["tets"]), name
            assert mesh.volume == pytest.approx(facts["abs_volume"], rel=1e-5), name
            continue
        assert len(mesh.triangles) == facts["triangles"], name
        judged = trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)
        assert judged.area == pytest.approx(facts["area"], rel=1e-5), name
        assert len(mesh.vertices) in (facts["vertices"], facts["merged_vertices"]), name
        if facts["watertight"] and facts["winding_consistent"]:
            assert mesh.volume == pytest.approx(abs(facts["volume"]), rel=1e-5), name
        elif facts["watertight"]:
            assert trimesh.Trimesh(mesh.vertices, mesh.triangles).is_volume, name
        elif facts["boundary_edges"]:
            assert not mesh.closed, name


@pytest.mark.parametrize("name", ["a.obj", "4.1.msh"])
def test_a_mirrored_solid_keeps_a_positive_volume(tmp_path, name):
    assert mw.load_mesh(sample(tmp_path, name), scale=(1, -2, 1)).volume == pytest.approx(12)


def test_two_solids_that_share_corners_stay_closed(shared):
    mesh = mw.load_mesh(shared / "files/tri/two_objects.obj")
    assert (len(mesh.vertices), mesh.closed, mesh.volume) == (12, True, pytest.approx(1 + 1 / 6))


def test_a_binary_stl_that_begins_with_solid(tmp_path):
    data = b"solid" + CUBE.export(file_type="stl")[5:]
    (tmp_path / "a.stl").write_bytes(data)
    assert mw.load_mesh(tmp_path / "a.stl").volume == pytest.approx(6)
    (tmp_path / "a.stl").write_bytes(data[:80] + (10**9).to_bytes(4, "little") + data[84:])
    with pytest.raises(mw.SceneError, match="promises 1,000,000,000 triangles"):
        mw.load_mesh(tmp_path / "a.stl")


def test_a_concave_face_keeps_its_notch(tmp_path):
    corners = [(2, 1), (1, 1), (1, 2), (0, 2), (0, 0), (2, 0)]
    (tmp_path / "l.obj").write_text("".join(f"v {x} {y} 0\n" for x, y in corners) + "f 1 2 3 4 5 6\n")
    mesh = mw.load_mesh(tmp_path / "l.obj")
    assert trimesh.Trimesh(mesh.vertices, mesh.triangles).area == pytest.approx(3)


@pytest.mark.parametrize(
    ("text", "told"),
    [("v 0 0 0\nv 0,5 0 0\n", "line 2 has a decimal comma"), ("v 0 0 0\nf 1 2 3\n", "line 2")],
)
def test_a_bad_line_is_named(tmp_path, text, told):
    (tmp_path / "a.obj").write_text(text)
    with pytest.raises(mw.SceneError, match=told):
        mw.load_mesh(tmp_path / "a.obj")


def test_a_binary_stl_whose_triangles_were_never_counted(tmp_path):
    data = CUBE.export(file_type="stl")
    (tmp_path / "a.stl").write_bytes(data[:80] + bytes(4) + data[84:])
    mesh = mw.load_mesh(tmp_path / "a.stl")
    assert mesh.volume == pytest.approx(6) and "counts no triangles" in mesh.notes[0]


@pytest.mark.parametrize("name", ["a.stl", "a.obj", "a.dae"])
def test_a_download_that_went_wrong_is_named(tmp_path, name):
    for text, cause in (("version https://git-lfs", "Git LFS"), ("\n<!DOCTYPE html><html>", "web page")):
        (tmp_path / name).write_text(text)
        with pytest.raises(mw.SceneError, match=cause):
            mw.load_mesh(tmp_path / name)
