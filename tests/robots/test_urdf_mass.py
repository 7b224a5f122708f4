"""Moving links that have shapes and no <inertial>."""

import numpy as np
import pytest
import trimesh
from scenes import ANGLES, G, first, scene_of
from scipy.spatial.transform import Rotation

import mime_warp as mw
from mime_warp.robots.urdf import read_urdf

BOX = '<box size="0.4 0.2 0.1"/>'
INERTIAL = '<inertial><mass value="{}"/><inertia ixx="1" iyy="1" izz="1"/></inertial>'


def shape(geometry, origin="", role="collision"):
    return f"<{role}><origin {origin}/><geometry>{geometry}</geometry></{role}>"


def robot(folder, moving, base="", welded=""):
    (folder / "a.urdf").write_text(f"""<robot name="a">
    <link name="base">{base}</link><link name="moving">{moving}</link><link name="welded">{welded}</link>
    <joint name="j" type="continuous"><parent link="base"/><child link="moving"/><axis xyz="0 1 0"/></joint>
    <joint name="w" type="fixed"><parent link="moving"/><child link="welded"/></joint></robot>""")
    return folder / "a.urdf"


def masses(path, **options):
    return [frame.mass for frame in read_urdf(path, **options).frames]


def test_a_bar_swings_as_its_shape_says(tmp_path):
    sim = scene_of({"arm": mw.Arm(urdf=robot(tmp_path, shape(BOX, 'xyz="0.2 0 0"')))}, dt=1e-3).build()
    sim.step()
    inertia = 8 * (0.4**2 + 0.1**2) / 12 + 8 * 0.2**2
    assert first(sim, "arm", ANGLES)[0] == pytest.approx(8 * G * 0.2 / inertia * 1e-6 / 2, rel=1e-3)
    assert "1000 kg/m^3: 'moving' (8 kg)" in sim.report()["notes"][0]


@pytest.mark.parametrize("seed", range(3))
def test_placed_and_scaled_shapes_weigh_what_trimesh_finds(tmp_path, seed):
    random, cone = np.random.default_rng(seed), trimesh.creation.cone(0.1, 0.3)
    cone.export(tmp_path / "cone.ply")
    scale = random.uniform(0.5, 2, 3) * (1, -1, 1)
    solids = {
        f'<mesh filename="cone.ply" scale="{" ".join(map(str, scale))}"/>': cone.apply_scale(scale),
        '<cylinder radius="0.1" length="0.3"/>': trimesh.creation.cylinder(0.1, 0.3, sections=2000),
        BOX: trimesh.creation.box((0.4, 0.2, 0.1)),
    }
    text = ""
    for geometry, solid in solids.items():
        xyz, rpy = random.normal(size=(2, 3))
        solid.vertices = Rotation.from_euler("xyz", rpy).apply(np.array(solid.vertices)) + xyz
        text += shape(geometry, f'xyz="{" ".join(map(str, xyz))}" rpy="{" ".join(map(str, rpy))}"')
    whole, frame = trimesh.util.concatenate(solids.values()), read_urdf(robot(tmp_path, text)).frames[1]
    assert frame.mass == pytest.approx(1000 * whole.volume, rel=1e-5)
    assert frame.center_of_mass == pytest.approx(whole.center_mass, abs=1e-5)
    assert frame.inertia == pytest.approx(1000 * whole.moment_inertia, abs=1e-3)


def test_which_links_and_shapes_count(tmp_path):
    box, drawn = shape(BOX), shape('<box size="0.1 0.1 0.1"/>', role="visual")
    assert masses(path := robot(tmp_path, box + drawn, box, drawn)) == pytest.approx([0, 8, 1])
    assert masses(path, collide=False, floating=True) == pytest.approx([8, 8, 1])
    assert masses(robot(tmp_path, box + INERTIAL.format(0))) == [0, 0, 0]
    assert masses(robot(tmp_path, box, welded=INERTIAL.format(2))) == [0, 0, 2]
    assert masses(robot(tmp_path, INERTIAL.format(2), welded=box)) == [0, 2, 0]


def test_an_open_mesh_weighs_as_its_hull_and_a_missing_one_nothing(tmp_path):
    path = robot(tmp_path, shape('<mesh filename="cup.stl"/>'))
    [refusal] = scene_of({"arm": mw.Arm(urdf=path, collide=False)}).check()
    assert "Nothing with inertia" in refusal.message
    cube = trimesh.creation.box((0.1, 0.1, 0.1))
    trimesh.Trimesh(cube.vertices, cube.faces[2:]).export(tmp_path / "cup.stl")
    assert masses(path) == pytest.approx([0, 1, 0])
    assert "hulls: 'cup.stl'" in " ".join(read_urdf(path).notes)


def test_a_zero_byte_after_the_robot(tmp_path):
    path = robot(tmp_path, INERTIAL.format(1))
    path.write_bytes(path.read_bytes() + b"\n\0")
    assert masses(path) == [0, 1, 0]
