"""Shells, against closed forms and ipctk."""

import numpy as np
import pytest
from scenes import (
    NO_GRAVITY,
    G,
    IntersectionError,
    Referee,
    ball,
    box,
    first,
    history,
    on_floor,
    refusal_of,
    scene_of,
    sheet,
)
from scipy.integrate import solve_ivp
from scipy.spatial import Delaunay

import mime_warp as mw

POSITIONS = "mesh.positions"
UPRIGHT = (1, 0, 1, 0)  # takes x down


def stretches(rest, now, triangles):
    """The greater principal stretch of each triangle."""
    before, after = (points[triangles[:, 1:]] - points[triangles[:, :1]] for points in (rest, now))
    grams = [edges @ edges.transpose(0, 2, 1) for edges in (before, after)]
    return np.sqrt(np.linalg.eigvals(np.linalg.solve(*grams)).real.max(axis=1))


def hanging(**settings):
    top = [{"box": [(-1, -1, -1e-9), (1, 1, 1)]}]
    return mw.Shell(
        shape=sheet(1, 0.05, 20, 1), position=(0, 0, -0.5), orientation=UPRIGHT, pins=top, **settings
    )


@pytest.mark.parametrize("poisson", [0, 0.3])
def test_a_hanging_strip_stretches_as_the_closed_form_says(poisson, record_property):
    sim = scene_of({"strip": hanging(young=1e6, poisson=poisson)}, dt=0.05).build()
    sim.run(2.0)
    stretch = -np.sort(first(sim, "strip", POSITIONS)[:, 2])[:2].mean() - 1
    record_property("relative", stretch / (1000 * G / 2e6) - 1)
    assert stretch == pytest.approx(1000 * G / 2e6, rel=0.02)


def staggered(length, width, columns, rows):
    """Nearly equilateral triangles, from x = 0 on, with one more column of them behind."""
    dx = length / columns
    points = [(x, y) for y in np.linspace(0, width, rows + 1) for x in (-dx, 0, length)]
    for row, y in enumerate(np.linspace(0, width, rows + 1)):
        points += [(x, y) for x in dx * (np.arange(1 - row % 2, columns) + row % 2 / 2)]
    return mw.TriMesh(np.pad(points, ((0, 0), (0, 1))), Delaunay(points).simplices)


@pytest.mark.parametrize("mesh", ["coarse", "fine", "staggered"])
@pytest.mark.parametrize(("poisson", "width"), [(0, 0.02), (0.3, 0.01), (0.3, 1.0)])
def test_a_clamped_strip_sags_as_plate_theory_says(mesh, poisson, width, record_property):
    length, thickness, young, columns = 0.1, 1e-3, 2e9, 10 if mesh == "coarse" else 20
    rows, dx = max(1, round(min(width / length, 4) * columns)), length / columns
    shape = {
        "shape": sheet(length + dx, width, columns + 1, rows),
        "position": ((length - dx) / 2, width / 2, 0),
    }
    if mesh == "staggered":
        shape = {"shape": staggered(length, width, columns, rows)}
    clamp = [{"box": [(-1, -9, -1), (1e-9, 9, 1)]}]
    strip = mw.Shell(**shape, thickness=thickness, young=young, poisson=poisson, pins=clamp, collide=False)
    sim = scene_of({"strip": strip}, dt=0.05, tolerance=1e-6).build()
    sim.run(0.5)
    points = first(sim, "strip", POSITIONS)
    tip = points[np.argmin(np.abs(points[:, :2] - (length, width / 2)).sum(axis=1))]
    # A wide plate cannot curl across itself, and a narrow one can.
    stiffness = young * thickness**3 / 12 / (1 - poisson**2 if width > length else 1)
    sag = 1000 * thickness * G * length**4 / (8 * stiffness)
    record_property("relative", -tip[2] / sag - 1)
    assert -tip[2] == pytest.approx(sag, rel=0.1)


def test_a_curved_shell_is_at_rest_as_it_is_given():
    nodes = {
        "ball": mw.Shell(shape=ball(0.05), velocity=(1, 0, 0)),
        "tube": mw.Shell(shape={"type": "tube", "radius": 0.1, "height": 0.1}, position=(0, 0, 1)),
    }
    sim = scene_of(nodes, **NO_GRAVITY).build()
    starts = [first(sim, name, POSITIONS) for name in nodes]
    sim.step(10)
    assert first(sim, "ball", POSITIONS) == pytest.approx(np.add(starts[0], (0.1, 0, 0)), abs=1e-9)
    assert first(sim, "tube", POSITIONS) == pytest.approx(starts[1], abs=1e-9)


def test_a_shell_bends_alike_however_its_triangles_are_wound():
    def sagged(orient):
        flat = staggered(0.1, 0.02, 10, 2)
        mesh = mw.TriMesh(flat.vertices, flat.triangles, orient=orient(len(flat.triangles)))
        strip = mw.Shell(shape=mesh, young=1e8, pins=[{"box": [(-1, -1, -1), (1e-9, 1, 1)]}])
        sim = scene_of({"strip": strip}, tolerance=1e-6).build()
        sim.step(10)
        return first(sim, "strip", POSITIONS)

    mixed = sagged(lambda count: np.random.default_rng(0).choice([1, -1], count))
    assert mixed == pytest.approx(sagged(np.ones), abs=1e-7)
    assert mixed[:, 2].min() < -0.005


@pytest.mark.parametrize("dt", [0.005, 0.04])
def test_a_strain_limit_is_never_passed(dt, record_property):
    cloth = mw.Shell(
        shape=sheet(0.4, 0.4, 12, 12), young=3e3, strain_limit=1.1, pins=[{"vertices": [0, 12, 156, 168]}]
    )
    weight = mw.RigidInertial(shape=ball(0.05), density=3000, position=(0, 0, 0.3))
    referee = Referee(scene_of({"cloth": cloth, "weight": weight}, dt=dt))
    rest, triangles = (
        first(referee.sim, "cloth", POSITIONS),
        referee.sim._engine.plan.models["cloth"].surface.triangles,
    )
    most = max(
        stretches(rest, first(referee.step(1, converged=False), "cloth", POSITIONS), triangles).max()
        for _ in range(round(0.8 / dt))
    )
    record_property("stretch, unconverged", (most, referee.sim.report()["unconverged_steps"]))
    assert 1.08 < most < 1.1
    assert first(referee.sim, "weight", "body.pose")[2] > -0.2
    assert referee.sim.report()["unconverged_steps"] <= 2
    with pytest.raises(mw.SceneError, match="strain_limit"):
        referee.sim.write({f"cloth/{POSITIONS}": 1.2 * rest})


def test_a_mount_cannot_pull_a_shell_past_its_strain_limit():
    pins = [
        {"box": [(-1, -1, -1), (-0.099, 1, 1)]},
        {"box": [(0.099, -1, -1), (1, 1, 1)], "mount": "gantry.carriage"},
    ]
    nodes = {
        "gantry": mw.LabxGantry(displacement={"times": [0, 0.2], "values": [0, 0.1]}),
        "strip": mw.Shell(shape=sheet(0.2, 0.05, 8, 2), strain_limit=1.1, pins=pins),
    }
    sim = scene_of(nodes).build()
    sim.step(20)
    assert 0.018 < first(sim, "gantry", "apparatus.joint_positions") < 0.02
    assert "'gantry': It fell behind" in sim.report()["notes"][0]


def test_thickness_is_a_contact_offset():
    scene = on_floor(
        {"gap": 1e-4},
        mat=mw.Shell(shape=sheet(0.2, 0.2, 4, 4), thickness=0.01),
        die=mw.RigidInertial(shape=box(0.04), position=(0.01, 0.02, 0.04)),
    )
    sim = Referee(scene).step(40)
    assert first(sim, "mat", POSITIONS)[:, 2] == pytest.approx(0.00505, abs=5e-5)
    assert first(sim, "die", "body.pose")[2] == pytest.approx(0.0301, abs=1e-4)
    assert first(sim, "floor", "contact.wrench")[2] == pytest.approx(-0.464 * G, rel=0.01)


def test_a_mesh_finer_than_its_thickness_and_gap_does_not_repel_itself():
    pad = mw.Shell(shape=sheet(0.01, 0.01, 10, 10), thickness=0.004, gap=0.003)
    sim = scene_of({"pad": pad}, **NO_GRAVITY).build()
    start = first(sim, "pad", POSITIONS)
    sim.step(3)
    assert first(sim, "pad", POSITIONS) == pytest.approx(start, abs=1e-12)
    assert sim.report()["max_contacts"] == 0


def test_ten_cloths_stack(record_property):
    cloths = mw.Shell(
        shape=sheet(0.2, 0.2, 8, 8), position=[(0.003 * k, 0.002 * k, 0.08 + 0.01 * k) for k in range(10)],
        orientation=[(1, 0, 0, 0.1 * k) for k in range(10)], density=200,
    )  # fmt: skip
    referee = Referee(
        on_floor(post=mw.Static(shape=box(0.1, 0.1, 0.06), position=(0, 0, 0.03)), cloths=cloths)
    )
    sim = referee.step(60)
    heights = sim.read("cloths", POSITIONS)[0, :, 40, 2]
    assert np.diff(heights).min() > 0.9e-3
    assert heights[-1] < 0.06 + 10 * 0.003
    weight = sum(first(sim, name, "contact.wrench")[2] for name in ("post", "floor"))
    assert weight == pytest.approx(-10 * 0.008 * G, rel=0.1)


@pytest.mark.parametrize("self_collide", [True, False])
def test_a_cloth_that_falls_on_itself(self_collide):
    strip = mw.Shell(
        shape=sheet(0.4, 0.05, 32, 3),
        position=(0, 0, 0.21),
        orientation=(1, 0, 0.97, 0),
        young=1e5,
        self_collide=self_collide,
    )
    referee = Referee(on_floor(strip=strip))
    if self_collide:
        assert first(referee.step(80), "strip", POSITIONS)[:, 2].max() < 0.06
    else:
        with pytest.raises(IntersectionError):
            referee.step(80)


def test_a_cloth_holds_on_a_slope_and_slides_on_a_steeper_one():
    def speed(friction):
        scene = on_floor(
            {"gravity": G * np.array([1, 0, -2]) / 5**0.5},
            friction,
            cloth=mw.Shell(shape=sheet(0.1, 0.1, 4, 4)),
        )
        return history(scene.build(), 50, ("cloth", "mesh.velocities"))[0][-1, :, 0].mean()

    assert speed(0.55) < 1e-3
    assert speed(0.4) == pytest.approx(0.5 * G * (1 - 2 * 0.4) / 5**0.5, rel=0.05)


def test_triangles_with_next_to_no_area_are_dissolved():
    mesh = mw.TriMesh([(0, 0, 0), (1, 0, 0), (2, 1e-8, 0), (0, 1, 0)], [(0, 1, 3), (0, 2, 1)], orient=1)
    plan = scene_of({"cloth": mw.Shell(shape=mesh)})._description.plan()
    assert "Dissolved 1" in plan.notes[0]
    assert plan.models["cloth"].masses.sum() == pytest.approx(0.5)
    needle = mw.TriMesh(mesh.vertices, [(0, 2, 1)])
    assert refusal_of({"cloth": mw.Shell(shape=needle)}).code == "mesh.degenerate"


@pytest.mark.parametrize(
    "plate",
    [
        lambda **rest: mw.Shell(shape=sheet(0.3, 0.3, 6, 6), thickness=5e-3, **rest),
        lambda **rest: mw.SoftBody(
            shape=box(0.3, 0.3, 0.01, cells=(8, 2, 1)), position=(0, 0, 0.005), **rest
        ),
    ],
)
def test_a_steel_plate_swings_as_a_rigid_one(plate):
    hinge = [{"box": [(-1, -1, -1), (-0.149, 1, 1e-6)]}]
    sim = scene_of({"plate": plate(young=2e11, density=2000, pins=hinge)}).build()
    sim.step(15)
    angle = solve_ivp(lambda _, y: (y[1], 1.5 * G / 0.3 * np.cos(y[0])), (0, 0.15), (0, 0), rtol=1e-8).y[
        0, -1
    ]
    assert first(sim, "plate", POSITIONS)[:, 2].min() == pytest.approx(-0.3 * np.sin(angle), rel=0.03)


@pytest.mark.parametrize("height", [-0.05, 0.05])
def test_a_cloth_may_start_exactly_on_a_static_box_or_on_its_inner_floor(height):
    nodes = {
        "box": mw.Static(shape=box(1, 1, 0.1), position=(0, 0, height)),
        "cloth": mw.Shell(shape=sheet(0.2, 0.2, 4, 4)),
    }
    heights = first(Referee(scene_of(nodes)).step(10), "cloth", POSITIONS)[:, 2]
    assert heights.min() > 5e-4
    assert heights.max() < 2e-3


def test_a_collapsed_triangle_cannot_be_written():
    sim = scene_of({"cloth": mw.Shell(shape=sheet(0.2, 0.2, 2, 2))}).build()
    points = first(sim, "cloth", POSITIONS)
    points[1] = points[0]
    with pytest.raises(mw.SceneError, match="would have no area"):
        sim.write({"cloth/mesh.positions": points})
