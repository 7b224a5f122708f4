import json

import meshio
import numpy as np
import pytest
import trimesh
from scenes import codes

import mime_warp as mw

REFUSED = {
    "tri/circle_lines.obj": "mesh.degenerate",
    "tri/polylines.obj": "mesh.degenerate",
}
CUBE = trimesh.creation.box((1, 2, 3))


def test_the_public_meshes(shared):
    expected = json.loads((shared / "files" / "expected.json").read_text())
    for name, facts in (expected["tri"] | expected["tet"]).items():
        path = shared / "files" / name
        if name in REFUSED:
            with pytest.raises(mw.SceneError, match=path.name) as error:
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
        assert len(mesh.vertices) in (facts["vertices"], facts["merged_vertices"]), name
        if facts["watertight"] and facts["winding_consistent"]:
            assert mesh.volume == pytest.approx(abs(facts["volume"]), rel=1e-5), name
        elif facts["watertight"]:
            assert trimesh.Trimesh(mesh.vertices, mesh.triangles).is_volume, name
        elif facts["boundary_edges"]:
            assert not mesh.closed, name


def sample(folder, suffix):
    """A solid of volume 6, as text."""
    path = folder / f"sample{suffix}"
    if suffix in (".msh", ".vtk"):
        mesh = meshio.Mesh(np.vstack([np.zeros(3), np.diag([3.0, 3.0, 4.0])]), [("tetra", [[0, 1, 2, 3]])])
        mesh.write(path, "gmsh22" if suffix == ".msh" else "vtk", binary=False)
    else:
        CUBE.export(
            path, **{".stl": {"file_type": "stl_ascii"}, ".ply": {"encoding": "ascii"}}.get(suffix, {})
        )
    return path


@pytest.mark.parametrize("suffix", [".obj", ".stl", ".ply", ".msh", ".vtk"])
@pytest.mark.parametrize(("encoding", "ending"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-16", "\r\n")])
def test_text_as_editors_save_it(tmp_path, suffix, encoding, ending):
    plain = sample(tmp_path, suffix)
    saved = tmp_path / f"pièce 2{suffix.upper()}"
    saved.write_bytes(plain.read_text().replace("\n", ending).encode(encoding))
    assert mw.load_mesh(saved) == mw.load_mesh(plain)
    assert mw.load_mesh(saved, scale=(1, -2, 1)).volume == pytest.approx(12)


@pytest.mark.parametrize("suffix", [".stl", ".ply", ".msh", ".vtk"])
def test_a_file_cut_short_is_refused(tmp_path, suffix):
    path = sample(tmp_path, suffix)
    path.write_bytes(path.read_bytes()[: int(0.85 * path.stat().st_size)])
    with pytest.raises(mw.SceneError, match=path.name) as error:
        mw.load_mesh(path)
    assert codes(error) in (["file.unreadable"], ["mesh.degenerate"])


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
