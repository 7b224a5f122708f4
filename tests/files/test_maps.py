"""Field maps and flow maps, as programs and people save them."""

import numpy as np
import pytest

import mime_warp as mw
from mime_warp.geometry.formats.grids import FLUX_DENSITIES, VELOCITIES, read_grid

AXES = np.array([-1e-3, 0.5e-3]), np.array([0, 1e-3, 3e-3]), np.array([2e-3, 4e-3])
VALUES = np.random.default_rng(0).normal(size=(2, 3, 2, 3)).round(6)
ROWS = np.concatenate([np.stack(np.meshgrid(*AXES, indexing="ij"), axis=-1), VALUES], axis=-1).reshape(-1, 6)


def table(rows=ROWS, mark=",", header=""):
    return header + "".join(mark.join(f"{each:.10g}" for each in row) + "\n" for row in rows)


TABLES = {
    "bare and shuffled": table(np.random.default_rng(1).permutation(ROWS)),
    "a spreadsheet's": "\ufeffMy coil;;;;;\r\n\r\n"
    + table(mark=";", header="x;y;z;Bx;By;Bz\n").replace(".", ",")
    + ";;;;;\n",
    "with units": table(ROWS * 1e3, "\t", "x [mm]\ty [mm]\tz [mm]\tBx [mT]\tBy [mT]\tBz [mT]\n"),
    "with suffixes": table(ROWS * np.repeat([1e6, 1e4], 3), header="x_um,y_um,z_um,Bx_G,By_G,Bz_G\n"),
    "with a row of units": table(ROWS * 1e3, header="x,y,z,Bx,By,Bz\nmm,mm,mm,mT,mT,mT\n"),
    "indexed and reordered": table(np.column_stack([range(12), ROWS[:, ::-1]]), header=',"Bz",By,Bx,Z,Y,X\n'),
    "COMSOL's": table(
        ROWS * np.repeat([1e3, 1], 3),
        "   ",
        "% Nodes: 12\n% Length unit: mm\n% x  y  z  mf.Bx (T)  mf.By (T)  mf.Bz (T)\n",
    ),
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_gives_its_grid_in_si(form, tmp_path):
    (tmp_path / "map.csv").write_text(TABLES[form], "utf-8")
    axes, values = read_grid(tmp_path / "map.csv", FLUX_DENSITIES)
    assert np.concatenate(axes) == pytest.approx(np.concatenate(AXES))
    assert values == pytest.approx(VALUES)


def test_a_flows_table_has_units_of_speed(tmp_path):
    (tmp_path / "map.csv").write_text(
        table(ROWS * 100, header="x (cm),y (cm),z (cm),u (cm/s),v (cm/s),w (cm/s)\n")
    )
    assert read_grid(tmp_path / "map.csv", VELOCITIES).values == pytest.approx(VALUES)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (table(ROWS[:-1]), r"lacks the point \(0.0005, 0.003, 0.004\)"),
        (table([*ROWS, ROWS[2] * (1, 1, 1, 2, 2, 2)]), "line 3 has two values"),
        (table(np.random.default_rng(0).normal(size=(50, 6))), "do not lie on a rectangular grid"),
        (table(ROWS[::2]), "only one z"),
        (table() + "1,2,3\n", "line 13 has 3 columns"),
        (table(np.where(ROWS[0, 4] == ROWS, np.nan, ROWS)), "line 1 has 'nan'"),
        (table(header="x,y,z,Hx (A/m),Hy (A/m),Hz (A/m)\n"), "the unit 'A/m'"),
        (table(header="All lengths in mm\nx,y,z,Bx,By,Bz\n"), "the unit 'mm', but not for which"),
        (table(np.column_stack([range(12), ROWS])), "7 columns, and no header"),
        (table(mark=";") + "1,500;0;0;0;0;0\n", "line 13 has '1,500'"),
        ("", "no line has six numbers"),
    ],
    ids=lambda each: "" if "\n" in each else each,
)
def test_a_flawed_table_is_refused_with_its_place(text, complaint, tmp_path):
    (tmp_path / "map.csv").write_text(text)
    with pytest.raises(mw.SceneError, match=f"map.csv.*{complaint}"):
        read_grid(tmp_path / "map.csv", FLUX_DENSITIES)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"B": VALUES.swapaxes(0, 1)}, r"shaped \(3, 2, 2, 3\), not \(2, 3, 2, 3\)"),
        ({"B": np.where(VALUES[1, 2, 0, 1] == VALUES, np.inf, VALUES)}, r"B\[1, 2, 0, 1\] is not finite"),
        ({"B": 1j * VALUES}, "no NumPy archive of real numbers"),
        ({"y": [0, 1, 1]}, "'y' is not a list of distinct numbers"),
        ({"B": None}, "no array 'B'"),
    ],
)
def test_a_flawed_archive_is_refused_with_its_node(changes, complaint, tmp_path):
    arrays = dict(zip("xyz", AXES, strict=True)) | {"B": VALUES} | changes
    np.savez(tmp_path / "map.npz", **{key: each for key, each in arrays.items() if each is not None})
    (tmp_path / "scene.toml").write_text('format = 1\n[nodes.map]\nkind = "field_map"\nfile = "map.npz"\n')
    with pytest.raises(mw.SceneError, match=f"nodes.map.*map.npz.*{complaint}"):
        mw.load(tmp_path / "scene.toml").build()


def test_a_body_that_starts_outside_a_map_is_noted(tmp_path):
    (tmp_path / "map.csv").write_text(table())
    scene = mw.Scene()
    scene.add("body", mw.RigidInertial(mass=1, inertia=(1, 1, 1)))
    scene.add("map", mw.FieldMap(file=tmp_path / "map.csv"))
    scene.add("magnet", mw.PermanentMagnet(on="body", moment=(0, 0, 1), field="map"))
    assert "'body' starts outside its grid" in scene.build().report()["notes"][0]
