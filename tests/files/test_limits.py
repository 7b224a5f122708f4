"""What is too large is refused before memory is spent on it, and no file runs code."""

import base64
import io
import json
import pickle
import re
import struct
import sys
import tracemalloc
import zipfile
import zlib
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from mesh_files import CUBE, TET, TEXT_FORMATS, sample, write
from scenes import ball, box, codes, pendulum_urdf, scene_of

import mime_warp as mw
from mime_warp.core import limits

BILLION = 10**9
BLOCK = rb".*\n\d \d \d "  # up to the count of a Gmsh section's first block
LAUGHS = "".join(f'<!ENTITY a{k + 1} "{f"&a{k};" * 10}">' for k in range(9))


def refused(action, *arguments, most=20e6):
    """The one refusal, for which no more than `most` bytes were allocated."""
    for module in ("collada", "mime_warp.simulation.simulation", "scipy.spatial", "scipy.sparse.csgraph"):
        import_module(module)  # not the file's doing
    tracemalloc.start()
    try:
        with pytest.raises(mw.SceneError) as error:
            action(*arguments)
        assert tracemalloc.get_traced_memory()[1] < most
    finally:
        tracemalloc.stop()
    [refusal] = error.value.refusals
    return refusal


def changed(path, pattern, replacement):
    data, count = re.subn(pattern, lambda match: match[1] + replacement, path.read_bytes(), count=1)
    assert count
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("a.ply", rb"(element vertex )8"),
        ("a.ply", rb"(element face )12"),
        ("a.dae", rb'(<float_array count=")\d+'),
        ("2.2.msh", rb"(\$Nodes\n)4"),
        ("2.2.msh", rb"(\$Elements\n)1"),
        *((f"4.{k}.msh", rb"(\$%s\n%s)\d+" % each) for k in (0, 1) for each in
          ((b"Nodes", b""), (b"Nodes", b"1 "), (b"Nodes", BLOCK), (b"Elements", BLOCK))),
        *((name, each) for name in ("4.2.vtk", "5.1.vtk") for each in
          (rb"(POINTS )4", rb"(CELLS )\d", rb"(CELLS \d )\d", rb"(CELL_TYPES )1")),
        ("a.vtu", rb'(NumberOfPoints=")4'),
        ("a.vtu", rb'(NumberOfCells=")1'),
        ("a.mesh", rb"(Vertices\n)4"),
        ("a.mesh", rb"(Tetrahedra\n)1"),
        ("a.node", rb"(\n)4(?= 3)"),
    ],
)  # fmt: skip
def test_a_text_header_that_claims_a_billion(tmp_path, name, pattern):
    refusal = refused(mw.load_mesh, changed(sample(tmp_path, name), pattern, b"%d" % BILLION))
    assert name in refusal.message
    assert "1,000,000,000" in refusal.message


@pytest.mark.parametrize(
    ("name", "pattern", "claim"),
    [
        ("a.stl", rb"(?s)(\A.{80}).{4}", struct.pack("<I", BILLION)),
        ("a.ply", rb"(element vertex )8", b"%d" % BILLION),
        ("2.2.msh", rb"(\$Nodes\n)4", b"%d" % BILLION),
        ("4.0.msh", rb"(?s)(\$Nodes\n.{28}).{8}", struct.pack("<Q", BILLION)),
        ("4.1.msh", rb"(?s)(\$Nodes\n.{44}).{8}", struct.pack("<Q", BILLION)),
        ("4.2.vtk", rb"(POINTS )4", b"%d" % BILLION),
        ("a.vtu", rb'(NumberOfPoints=")4', b"%d" % BILLION),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_binary_header_that_claims_a_billion(tmp_path, name, pattern, claim):
    CUBE.export(tmp_path / name) if name in ("a.stl", "a.ply") else write(tmp_path / name, TET, True)
    assert "1,000,000,000" in refused(mw.load_mesh, changed(tmp_path / name, pattern, claim)).message


def test_a_collada_polygon_that_claims_a_billion_corners(tmp_path):
    path = sample(tmp_path, "a.dae")
    text = path.read_text().replace("<p>", f"<vcount>{'3 ' * 11}{BILLION}</vcount><p>")
    path.write_text(text.replace("triangles", "polylist"))
    assert "promise 1,000,000,033 corners" in refused(mw.load_mesh, path).message


def test_an_obj_that_names_vertex_a_billion_and_a_grid_of_as_many(tmp_path):
    assert (
        "line"
        in refused(mw.load_mesh, changed(sample(tmp_path, "a.obj"), rb"(\nf )\d", b"%d" % BILLION)).message
    )
    grid = "DATASET STRUCTURED_POINTS\nDIMENSIONS 1000 1000 1000\nORIGIN 0 0 0\nSPACING 1 1 1\n"
    (tmp_path / "a.vtk").write_text(f"# vtk DataFile Version 3.0\n\nASCII\n{grid}")
    assert "STRUCTURED_POINTS" in refused(mw.load_mesh, tmp_path / "a.vtk").message


@pytest.mark.parametrize("is_instanced", [False, True])
def test_a_glb_that_claims_a_billion(tmp_path, is_instanced):
    data = CUBE.subdivide().subdivide().subdivide().subdivide().export(file_type="glb")
    length = int.from_bytes(data[12:16], "little")
    header = json.loads(data[20 : 20 + length])
    if is_instanced:
        header["nodes"] += [{"mesh": 0}] * 20_000
    else:
        header["accessors"].append({"componentType": 5126, "type": "VEC3", "count": BILLION})
    text = json.dumps(header).encode()
    (tmp_path / "a.glb").write_bytes(
        data[:12] + struct.pack("<I", len(text)) + b"JSON" + text + data[20 + length :]
    )
    told = "triangles: 61,443,072" if is_instanced else "1,000,000,000"
    assert told in refused(mw.load_mesh, tmp_path / "a.glb").message


@pytest.mark.parametrize("name", ["a.urdf", "a.dae", "a.vtu"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "entities", [f'<!ENTITY a0 "ha">{LAUGHS}', '<!ENTITY a9 SYSTEM "b.txt">'], ids=["many", "file"]
)
def test_xml_entities_are_not_expanded(tmp_path, name, encoding, entities):
    (tmp_path / "b.txt").write_text("b")
    (path := tmp_path / name).write_text(f'<!DOCTYPE a [{entities}]><robot name="a">&a9;</robot>', encoding)
    assert "XML entit" in refused(mw.load if name == "a.urdf" else mw.load_mesh, path).message


@pytest.mark.parametrize("claimed", [4, 10**7])
def test_a_vtu_that_swells(tmp_path, claimed):
    packed = zlib.compress(bytes(50 << 20))
    block = base64.b64encode(struct.pack("<4I", 1, 96, 96, len(packed))) + base64.b64encode(packed)
    path = changed(write(tmp_path / "a.vtu", TET, True), rb'(format="binary">\s*)\S+', block)
    changed(path, rb'(NumberOfPoints=")4', b"%d" % claimed)
    assert "expand" in refused(mw.load_mesh, path).message


@pytest.mark.parametrize(
    ("member", "size", "told"), [("a.rig", 40 << 20, "would expand"), ("../a.rig", 1, "leads out")]
)
def test_a_zip_that_swells_or_escapes(tmp_path, member, size, told):
    (folder := tmp_path / "in").mkdir()
    with zipfile.ZipFile(folder / "a.rigz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, b" " * size)
    assert told in refused(mw.load, folder / "a.rigz").message
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "a.rigz"]


@pytest.mark.parametrize("name", ["a.toml", "a.urdf", "a.rigz", "a.stl"])
def test_a_file_past_the_limit(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)  # a hole, which takes no room
    assert refused(mw.load_mesh if name == "a.stl" else mw.load, tmp_path / name).code == "limit.exceeded"


@pytest.mark.parametrize("depth", [101, 20_000])
@pytest.mark.parametrize(
    ("name", "start", "opening", "closing"),
    [
        ("a.toml", "a = ", "[", "]"),
        ("a.toml", "a", ".a", ""),
        ("a.json", '{"a": ', "[", "]"),
        ("a.rig", '{"a": ', "[", "]"),
        *((f"a.{suffix}", "", "<robot>", "</robot>") for suffix in ("urdf", "dae", "vtu")),
    ],
)
def test_nesting_past_the_limit(tmp_path, name, start, opening, closing, depth):
    end = {"a": " = 1", '{"a": ': "}"}.get(start, "")
    (path := tmp_path / name).write_text(start + opening * depth + closing * depth + end)
    assert refused(mw.load_mesh if name in ("a.dae", "a.vtu") else mw.load, path).code == "limit.exceeded"


def copies(count, spacing=2):
    return {"grid": {"count": (count, 1, 1), "spacing": (spacing,) * 3}}


@pytest.mark.parametrize(
    ("nodes", "worlds"),
    [
        *(([kind(shape=box(1), **copies(9_000_000))], 1) for kind in
          (mw.Static, mw.RigidInertial, mw.AffineBody, mw.Shell, mw.SoftBody)),
        ([mw.RigidInertial(shape=box(1), **copies(BILLION))], 1),
        ([mw.RigidInertial(mass=1, inertia=(1, 1, 1), **copies(9_000_000))] * 2, 1),
        ([mw.RigidInertial(shape=box(1), **copies(20_000, spacing=0))], 1),
        ([mw.RigidInertial(shape=ball(1, 9000))], 1),
        ([mw.RigidInertial(shape={"type": "cylinder", "radius": 1, "height": 1, "resolution": 10**6})], 1),
        ([mw.Shell(shape={"type": "sheet", "size": (1, 1), "cells": (10**5, 10**5)})], 1),
        ([mw.RigidInertial(shape=box(1))], BILLION),
        ([mw.RigidInertial(shape=box(1), **copies(100))], 500_000),
    ],
)  # fmt: skip
def test_too_many_copies_elements_or_worlds(nodes, worlds):
    scene = scene_of({str(k): node for k, node in enumerate(nodes)})
    assert refused(lambda: scene.build(worlds=worlds)).code == "limit.exceeded"


def test_the_manual_states_each_limit():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    for name, value in vars(limits).items():
        if name.isupper() and name not in ("PHASE", "RELAXATION"):  # docs/time.md has those in a formula
            forms = (f"{value:,}", f"{value // 10**6} million", f"{value >> 20} MiB", f"{value >> 30} GiB")
            assert any(f" {form}" in page for form in (*forms, f"1e{np.log10(value):g}") if form[0] != "0"), (
                name
            )


class Trap:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return Path.touch, (self.mark,)


def test_loading_a_file_never_runs_code(tmp_path, monkeypatch):
    mark = tmp_path / "ran"
    code = f"__import__('pathlib').Path('{mark}').touch()"
    (tmp_path / "trap.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    files = {}
    for k, node in enumerate(
        [{"kind": "trap"}, {"kind": "trap.Kind"}, {"kind": "trap:Kind"},
         {"kind": "static", "shape": "trap.py"},
         {"kind": "half_space", "system": "trap:System"}, {"kind": "half_space", "gap": code}]
    ):  # fmt: skip
        files[f"{k}.json"] = json.dumps({"nodes": {"a": node}}).encode()
    files["b.json"] = json.dumps({"extensions": ["trap"], "import": "trap"}).encode()
    urdf = pendulum_urdf(tmp_path).read_text()
    files["b.urdf"] = files["b.xacro"] = urdf.replace('value="2"', f'value="${{{code}}}"').encode()
    array = io.BytesIO()
    np.save(array, np.array([Trap(mark)]))
    for suffix in {".toml", ".rig", ".rigz", ".glb", ".npy", ".pkl", *(Path(n).suffix for n in TEXT_FORMATS)}:
        files |= {f"c{suffix}": pickle.dumps(Trap(mark)), f"d{suffix}": array.getvalue()}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        for load in (mw.load_mesh, lambda path: mw.load(path)._description.plan()):
            with pytest.raises(mw.SceneError) as error:
                load(tmp_path / name)
            assert codes(error)
    assert not mark.exists()
    assert "trap" not in sys.modules
    pickle.loads(files["c.pkl"])
    assert mark.exists()  # so the trap was a live one
