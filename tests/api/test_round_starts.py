"""Starts are checked and eased by the exact shapes."""

import numpy as np
import pytest
from scenes import ball, box, on_floor, scene_of, sheet

import mime_warp as mw
from mime_warp.model.shapes import MeshShape, RoundShape

TILTED = (0.9, 0.3, 0.2, 0.1)  # so that no vertex is lowest
LYING = {"axis": (0, 1, 0)}
BALL = ball(0.05, 24)
FLOORS = {
    "plane": mw.HalfSpace(),
    "box": mw.Static(shape=box(2, 2, 0.2), position=(0, 0, -0.1)),
    "sheet": mw.Static(shape=sheet(2, 2, 3, 3)),
    "drum": mw.Static(shape={"type": "cylinder", "radius": 1, "height": 0.2}, position=(0, 0, -0.1)),
}


def cylinder(radius, height, **rest):
    return {"type": "cylinder", "radius": radius, "height": height, **rest}


def torus(major, minor, **rest):
    return {"type": "torus", "major_radius": major, "minor_radius": minor, **rest}


def tube(radius, height, **rest):
    return {"type": "tube", "radius": radius, "height": height, **rest}


def body(shape, *position, **rest):
    return mw.RigidInertial(shape=shape, position=position or (0, 0, 0), **rest)


def planned(scene):
    return scene._description.plan()


@pytest.mark.parametrize("floor", FLOORS)
@pytest.mark.parametrize(
    ("shape", "turn"),
    [
        (BALL, TILTED),
        (cylinder(0.05, 0.02, **LYING), (1, 0, 0.07, 0)),
        (cylinder(0.02, 0.1), (1, 0, 0, 0)),
        ({"type": "capsule", "radius": 0.05, "height": 0.3, **LYING}, (1, 0, 0.07, 0)),
        (torus(0.04, 0.01, **LYING), (1, 0, 0.07, 0)),
        (torus(0.2, 0.05), (1, 0, 0, 0)),
    ],
    ids=["ball", "wheel", "post", "capsule", "hoop", "ring"],
)
@pytest.mark.parametrize("sunk", [0, 1e-4])
def test_what_touches_a_floor_is_raised_straight_up(shape, turn, floor, sunk):
    plan = planned(
        scene_of({"floor": FLOORS[floor], "it": body(shape, 0.01, 0.02, 0.05 - sunk, orientation=turn)})
    )
    assert isinstance(plan.models["it"].shape, RoundShape)
    gap = plan.scales["it"].gap
    assert plan.models["it"].poses[0, :3] == pytest.approx((0.01, 0.02, 0.05 + 0.95 * gap), abs=1e-3 * gap)


def test_balls_that_all_touch_are_parted():
    balls = body(BALL, 0, 0, 0.05, orientation="random", grid={"count": (5, 5, 5), "spacing": (0.1,) * 3})
    plan = planned(on_floor(balls=balls))
    centers, gap = plan.models["balls"].poses[:, :3], plan.scales["balls"].gap
    apart = np.linalg.norm(centers - centers[:, None], axis=2) + np.eye(125)
    assert apart.min() > 0.1 + 0.9 * gap and np.abs(centers - balls._positions()).max() < 5 * gap


@pytest.mark.parametrize("shape", [BALL, cylinder(0.05, 0.02, **LYING), torus(0.04, 0.01, **LYING)])
@pytest.mark.parametrize("floor", FLOORS)
def test_a_start_on_the_facets_is_eased_with_a_note(shape, floor):
    shape, turn = shape | {"resolution": 10}, TILTED if shape is BALL else (1, 0, 0.001, 0)
    lowest = (
        planned(scene_of({"it": body(shape, orientation=turn)})).models["it"].start_positions()[..., 2].min()
    )
    plan = planned(
        scene_of({"floor": FLOORS[floor], "it": body(shape, 0, 0, 1e-5 - lowest, orientation=turn)})
    )
    assert plan.models["it"].poses[0, 2] == pytest.approx(0.05 + 0.95 * plan.scales["it"].gap, abs=1e-6)
    assert any("Moved it" in note for note in plan.notes)
    [refusal] = scene_of({"floor": FLOORS[floor], "it": body(shape, 0, 0, 0.03)}).check()
    assert refusal.code == "start.intersecting"


def test_what_fits_only_by_its_facets_keeps_them():
    wheel = body(cylinder(0.05, 0.02, **LYING), 0, 0, 0.0499, orientation=(1, 0, np.tan(np.pi / 48), 0))
    plan = planned(on_floor(lid=mw.HalfSpace(position=(0, 0, 0.0998), normal=(0, 0, -1)), wheel=wheel))
    assert isinstance(plan.models["wheel"].shape, MeshShape)
    assert any("'wheel': Its exact shape does not fit" in note for note in plan.notes)


@pytest.mark.parametrize("aside", [0, 2e-5])
@pytest.mark.parametrize("length", [0.01, 0.1])
@pytest.mark.parametrize("kind", ["static", "rigid"])
def test_a_peg_starts_in_its_bore(kind, length, aside):
    clearance, wall = 3e-4 * length, {"mass": 1, "inertia": (1, 1, 1), "center_of_mass": (0, 0, 0)}
    shape = tube(0.005 + clearance, 0.05)
    bore = mw.Static(shape=shape) if kind == "static" else body(shape, **wall)
    peg = body(cylinder(0.005, length), min(aside, clearance), 0, 0, orientation=(1, 0, 0, 0.1))
    plan = planned(scene_of({"bore": bore, "peg": peg}))
    assert isinstance(plan.models["peg"].shape, RoundShape)
    offset = plan.models["peg"].poses[0, :2] - plan.models["bore"].poses[0, :2]
    assert np.linalg.norm(offset) < 0.9 * clearance


@pytest.mark.parametrize("aside", [0, 1e-4, 1e-3])
@pytest.mark.parametrize("peg", [cylinder(0.01, 0.1), {"type": "capsule", "radius": 0.01, "height": 0.1}])
def test_a_ring_starts_on_its_peg(peg, aside):
    play = max(aside, 3e-5)
    ring = body(torus(0.015 + play, 0.005), aside, 0, 0.005)
    plan = planned(on_floor(peg=mw.Static(shape=peg), ring=ring))
    assert all(isinstance(plan.models[name].shape, RoundShape) for name in ("peg", "ring"))
    assert np.linalg.norm(plan.models["ring"].poses[0, :2]) < play


def test_links_of_a_chain_that_touch_are_parted():
    links = {"a": body(torus(0.05, 0.01)), "b": body(torus(0.05, 0.01, **LYING), 0.08, 0, 0)}
    plan = planned(scene_of(links))
    apart = plan.models["b"].poses[0, 0] - plan.models["a"].poses[0, 0]
    assert apart == pytest.approx(0.08 - 0.95 * plan.scales["a"].gap)


@pytest.mark.parametrize(
    ("shape", "x"),
    [(ball(0.5, 24), 0), (cylinder(0.5, 1), 0.2), (torus(1, 0.5), 1), (ball(0.5, 12), 0)],
)
def test_a_static_shape_that_holds_a_body_is_a_wall(shape, x):
    nodes = {"hollow": mw.Static(shape=shape), "solid": mw.Static(shape=shape, position=(0, 0, 1.1))}
    plan = planned(scene_of(nodes | {"inside": body(BALL, x, 0, -0.4), "on": body(BALL, x, 0, 1.65)}))
    wall, solid = plan.models["hollow"].shape, plan.models["solid"].shape
    assert isinstance(wall, MeshShape) and isinstance(solid, RoundShape)
    errors = solid.signed_distance(wall.surface.vertices[wall.surface.triangles].mean(axis=1))
    assert (np.abs(errors).max() < 1e-3) == (shape.get("resolution", 24) == 24)


def test_a_body_inside_a_moving_round_shape_is_refused():
    for inner in (box(0.01), ball(0.005), cylinder(0.005, 0.01), torus(0.005, 0.001)):
        for outer in (BALL, cylinder(0.05, 0.1), box(0.1)):
            [refusal] = scene_of({"outer": body(outer), "inner": body(inner, 0.02, 0, 0)}).check()
            assert refusal.code == "start.intersecting"


def test_few_sides_make_a_prism():
    plan = planned(on_floor(nut=body(cylinder(0.05, 0.02, resolution=6, **LYING), 0, 0, 0.044)))
    assert isinstance(plan.models["nut"].shape, MeshShape) and not plan.notes


def test_a_written_pose_is_checked_by_the_exact_shape():
    globe = mw.Static(shape=ball(0.5, 24), position=(0, 0, 2))
    sim = on_floor(ball=body(BALL, 0, 0, 0.1), globe=globe).build()
    with pytest.raises(mw.SceneError, match="hollow only if a body starts inside"):
        sim.write({"ball/body.pose": (0, 0, 2, *TILTED)})
    sim.write({"ball/body.pose": (0, 0, 0.05 + 1e-7, *TILTED)})
    with pytest.raises(mw.SceneError, match="'ball' and 'floor' overlap"):
        sim.write({"ball/body.pose": (0, 0, 0.05 - 1e-7, *TILTED)})


def test_a_placed_primitive_has_the_mass_of_a_turned_one(tmp_path):
    scene = scene_of({"it": body(cylinder(0.05, 0.3, center=(1, 2, 3), axis=(2, 0, 0)), mass=2)})
    scene.save(tmp_path / "saved.toml")
    model = planned(mw.load(tmp_path / "saved.toml")).models["it"]
    across = 2 * (3 * 0.05**2 + 0.3**2) / 12
    assert model.poses[0, :3] == pytest.approx((1, 2, 3))
    assert model.inertia == pytest.approx(np.diag([0.05**2, across, across]))
    assert model.shape.signed_distance(model.surface.vertices) == pytest.approx(0, abs=1e-12)
    assert np.ptp(model.surface.vertices, axis=0) == pytest.approx((0.3, 0.1, 0.1))
