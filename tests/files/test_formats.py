"""The readers, on what meshio and trimesh write, and on the corners of each format."""

import base64
import re
import struct

import meshio
import numpy as np
import pytest
import trimesh
from mesh_files import CUBE, TET, TEXT_FORMATS, sample, write
from scenes import volumes
from scipy.spatial import Delaunay

import mime_warp as mw

CORNERS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1.0]])
SOLID_FORMATS = [name for name in TEXT_FORMATS if name.endswith(("msh", "vtk", "vtu", "mesh", "node"))]


def loaded(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return mw.load_mesh(folder / name)


def area(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.triangles).area


@pytest.mark.parametrize("name", SOLID_FORMATS)
@pytest.mark.parametrize("binary", [False, True])
def test_tets_come_back_as_meshio_wrote_them(tmp_path, name, binary):
    points = np.random.default_rng(1).random((30, 3))
    tets = Delaunay(points).simplices
    tets = np.where(volumes(points, tets)[:, None] < 0, tets[:, [0, 2, 1, 3]], tets)
    mesh = mw.load_mesh(write(tmp_path / name, meshio.Mesh(points, [("tetra", tets)]), binary))
    assert mesh.vertices == pytest.approx(points, abs=1e-11)
    assert (mesh.tets == tets).all()
    assert mesh.notes == ()


@pytest.mark.parametrize("compression", [None, "zlib", "lzma"])
@pytest.mark.parametrize("header_type", ["UInt32", "UInt64"])
@pytest.mark.parametrize("appended", [None, "raw", "base64"])
def test_each_packing_of_a_vtu(tmp_path, compression, header_type, appended):
    data = write(tmp_path / "a.vtu", TET, True, compression=compression, header_type=header_type).read_bytes()
    tail = bytearray()

    def moved(match):
        offset, runs = len(tail), re.findall(rb"[^=]+=*", match[1])
        tail.extend(b"".join(map(base64.b64decode, runs)) if appended == "raw" else match[1])
        return b'format="appended" offset="%d">' % offset

    if appended:
        data = re.sub(rb'format="binary">\s*(\S+)', moved, data).replace(b"</VTKFile>", b"")
        data += b'<AppendedData encoding="%s">\n_%s\n</AppendedData></VTKFile>' % (appended.encode(), tail)
    assert (loaded(tmp_path, "a.vtu", data).vertices == TET.points).all()


def test_every_piece_of_a_vtu_counts(tmp_path):
    text = sample(tmp_path, "a.vtu").read_text()
    [piece] = re.findall(r"<Piece.*</Piece>", text, re.DOTALL)
    assert loaded(tmp_path, "a.vtu", text.replace(piece, piece + piece.replace("4.0", "-2.0"))).volume == 9


@pytest.mark.parametrize("name", ["2.2.msh", "4.2.vtk", "5.1.vtk", "a.vtu", "a.mesh"])
@pytest.mark.parametrize("seed", range(3))
def test_other_cells_are_cut_so_that_their_faces_match(tmp_path, name, seed):
    """A row of unit cubes: six tets, two hexahedra, two wedges and three pyramids."""
    points = np.array([[*corner, z] for z in range(6) for corner in CORNERS[:4, :2]])
    cells = {
        "tetra": np.array([[0, 6, a, b] for a, b in ((1, 2), (2, 3), (3, 7), (7, 4), (4, 5), (5, 1))]),
        "hexahedron": np.arange(8) + np.array([[4], [8]]),
        "wedge": 12 + np.array([[0, 1, 5, 3, 2, 6], [0, 5, 4, 3, 6, 7]]),
        "pyramid": 16 + np.array([[0, 1, 2, 3, 6], [0, 4, 5, 1, 6], [0, 3, 7, 4, 6]]),
    }
    order = np.random.default_rng(seed).permutation(len(points))
    given = meshio.Mesh(points[np.argsort(order)], [(kind, order[nodes]) for kind, nodes in cells.items()])
    mesh = mw.load_mesh(write(tmp_path / name, given))
    faces = np.sort(mesh.tets[:, [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]].reshape(-1, 3))
    assert (np.unique(faces, axis=0, return_counts=True)[1] == 1).sum() == 2 * 22
    assert (mesh.volume, area(mesh)) == pytest.approx((5, 22))
    assert "Cut 2 hexahedra into 24 tets" in " ".join(mesh.notes)


def test_a_cell_of_an_unknown_type_does_not_vanish(tmp_path):
    text = sample(tmp_path, "5.1.vtk").read_text().replace("CELL_TYPES 1\n10", "CELL_TYPES 1\n42")
    with pytest.raises(mw.SceneError, match="1 cells of VTK's type 42"):
        loaded(tmp_path, "a.vtk", text)


def test_gmsh_with_sparse_tags_and_an_element_in_two_groups(tmp_path):
    nodes = "4\n7 0 0 0\n2000000000 1 0 0\n3 0 1 0\n5 0 0 3"
    elements = "2\n1 4 2 1 1 7 2000000000 3 5\n2 4 2 2 1 7 2000000000 3 5"
    sections = {"MeshFormat": "2.2 0 8", "Nodes": nodes, "Elements": elements}
    text = "".join(f"${name}\n{body}\n$End{name}\n" for name, body in sections.items())
    mesh = loaded(tmp_path, "a.msh", text)
    assert (mesh.volume, mesh.notes) == (0.5, ("Left out 1 tets that repeat others.",))
    with pytest.raises(mw.SceneError, match="names node 4, which it does not list"):
        loaded(tmp_path, "a.msh", text.replace("3 5\n2", "3 4\n2"))


def test_vtk_polygonal_data(tmp_path):
    points = " ".join(map(str, CORNERS.ravel()))
    text = f"""# vtk DataFile Version 3.0\n\nASCII\nDATASET POLYDATA\nFIELD FieldData 1\nTIME 1 1 double\n0.5
POINTS 8 float\n{points}\nMETADATA\nINFORMATION 0\n\nPOLYGONS 2 10\n4 3 2 1 0\n4 4 5 6 7
TRIANGLE_STRIPS 1 11\n10 4 0 5 1 6 2 7 3 4 0\nPOINT_DATA 8\nNORMALS n float\n{points}"""
    mesh = loaded(tmp_path, "a.vtk", text)
    assert (mesh.volume, mesh.notes) == (pytest.approx(1), ())


@pytest.mark.parametrize("order", ["<", ">", None])
def test_a_ply_of_mixed_polygons(tmp_path, order):
    faces = [(0, 3, 2), (0, 2, 1), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)]
    form = {"<": "binary_little_endian", ">": "binary_big_endian", None: "ascii"}[order]
    head = (
        f"ply\ncomment é\nformat {form} 1.0\nelement vertex 8\nproperty float x\n"
        "property float y\nproperty float z"
        "\nelement face 7\nproperty list uchar uint vertex_indices\nproperty uchar red\nend_header\n"
    )
    rows = [("3f", corner) for corner in CORNERS] + [(f"B{len(f)}IB", (len(f), *f, 9)) for f in faces]
    body = (
        struct.pack(order + code, *row) if order else f"{' '.join(map(str, row))}\n".encode()
        for code, row in rows
    )
    mesh = loaded(tmp_path, "a.ply", head.encode() + b"".join(body))
    assert (mesh.volume, len(mesh.triangles), mesh.notes) == (pytest.approx(1), 12, ())


@pytest.mark.parametrize("name", ["a.ply", "a.stl", "a.glb"])
def test_binary_surfaces_come_back_as_trimesh_wrote_them(tmp_path, name):
    CUBE.export(tmp_path / name)
    mesh = mw.load_mesh(tmp_path / name)
    assert (mesh.vertices[mesh.triangles] == CUBE.triangles).all()


@pytest.mark.parametrize("name", [name for name in TEXT_FORMATS if name != "a.obj"])
def test_a_file_cut_short_anywhere_is_refused_or_whole(tmp_path, name):
    data = sample(tmp_path, name).read_bytes()
    for length in range(0, len(data) - 30, 1 + len(data) // 40):
        with pytest.raises(mw.SceneError, match=name):
            loaded(tmp_path, name, data[:length])


@pytest.mark.parametrize("name", [*SOLID_FORMATS, "a.ply"])
def test_damage_gives_a_mesh_or_a_refusal_in_plain_words(tmp_path, name):
    given = (
        meshio.Mesh(CUBE.vertices, [("triangle", CUBE.faces.astype(np.int32))]) if name == "a.ply" else TET
    )
    random, refusals = np.random.default_rng(0), []
    for binary in (False, True):
        data = write(tmp_path / name, given, binary).read_bytes()
        for place in random.integers(len(data), size=60):
            damaged = data[:place] + random.choice([b"9", b"-", b" ", b"\xff", b"\n"]) + data[place + 1 :]
            try:
                loaded(tmp_path, name, damaged)
            except mw.SceneError as error:
                refusals.append(str(error))
    assert len(refusals) > 20
    assert not [
        text for text in refusals if re.search("reshape|out of bounds|unpack|NoneType|index out", text)
    ]
