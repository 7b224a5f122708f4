"""Stages whose robots start within something, and stages that are exact only to float32."""

import numpy as np
import pytest
from scenes import ANGLES, Referee, first
from stages import BODY, SOLID, cube, joint, load, mesh, notes, physics, prim

import mime_warp as mw

GAP = 0.003 * np.sqrt(3) * 0.1  # of a cube
PLANE = prim("Plane", "floor", "Collision", 'uniform token axis = "Z"')
SQUARE = [(-2, -2, 0), (2, -2, 0), (2, 2, 0), (-2, 2, 0)]
FLOORS = {
    "plane": PLANE,
    "block": cube("floor", "Collision", size=4, at=(0, 0, -2)),
    "slab": cube("floor", "Collision", size=1, at=(0, 0, -0.005), scale=(4, 4, 0.01)),
    "sheet": mesh("floor", "Collision", SQUARE, [(0, 1, 2, 3)]),
}


def walker(height, x=0.0, name=""):
    """A torso at that height, and a foot whose sole is 0.25 m lower."""
    ends = {"body0": f"</torso{name}>", "body1": f"</foot{name}>", "localPos0": (0, 0, -0.2)}
    bodies = cube(f"torso{name}", at=(x, 0, height)), cube(f"foot{name}", at=(x, 0, height - 0.2))
    return "".join([*bodies, joint("Revolute", f"hip{name}", **ends)])


@pytest.mark.parametrize("floor", FLOORS)
@pytest.mark.parametrize("height", [0.24, 0.02])
def test_a_free_robot_is_lifted_out_of_its_floor_and_stands_on_it(tmp_path, floor, height):
    scene = load(tmp_path, FLOORS[floor], walker(height), walker(0.5, 1, "2"))
    assert f"lifted clear: /torso (by {0.25 - height + GAP:.3g} m)." in notes(scene)
    assert scene.nodes["torso2"].position == pytest.approx((1, 0, 0.5))
    sim = Referee(scene).step(5)
    for name, middle in (("torso", 0.25), ("foot", 0.05)):
        assert first(sim, name, "body.pose")[:3] == pytest.approx((0, 0, middle), abs=2 * GAP)
    scene.save(tmp_path / "saved.toml")
    assert mw.load(tmp_path / "saved.toml").check() == []


@pytest.mark.parametrize("height", [-0.06, -0.4, -3.0])
def test_a_robot_that_is_buried_in_a_solid_floor_is_lifted_out(tmp_path, height):
    scene = load(tmp_path, FLOORS["block"], walker(height))
    assert scene.nodes["torso"].position == pytest.approx((0, 0, 0.25), abs=2 * GAP)
    assert "lifted clear: /torso" in notes(scene) and scene.check() == []


@pytest.mark.parametrize("floor", ["Plane", "Cube"])
def test_on_a_slope_it_rises_no_further_than_it_must(tmp_path, floor):
    ground = PLANE if floor == "Plane" else FLOORS["block"]
    scene = load(tmp_path, prim("Xform", "hill", "", ground, turn=(20, 0, 0)), walker(0.21))
    touching = 0.25 + 0.05 * np.tan(np.radians(20))
    assert 0 < scene.nodes["torso"].position[2] - touching < 2 * GAP


def test_a_single_body_is_a_robot_if_it_is_an_articulation(tmp_path):
    head = 'metersPerUnit = 0.01\nupAxis = "Y"'
    floor = prim("Plane", "floor", "Collision", 'uniform token axis = "Y"')
    drone = load(tmp_path, floor, cube("a", f"{SOLID} ArticulationRoot", size=10), head=head)
    assert drone.nodes["a"].position == pytest.approx((0, 0.05 + GAP, 0))
    assert load(tmp_path, floor, cube("a", size=10), head=head).check()[0].code == "start.intersecting"


@pytest.mark.parametrize(
    "obstacle",
    [
        cube("wall", "Collision", size=4, at=(2, 0, 0)),
        prim("Plane", "wall", "Collision", 'uniform token axis = "X"'),
        cube("ceiling", "Collision", size=4, at=(0, 0, 2.28)),
    ],
    ids=["wall", "plane", "ceiling"],
)
def test_a_robot_that_rising_does_not_free_is_refused(tmp_path, obstacle):
    scene = load(tmp_path, PLANE, obstacle, walker(0.21))
    assert scene.nodes["torso"].position[2] == 0.21
    assert {refusal.code for refusal in scene.check()} == {"start.intersecting"}


def test_a_robot_that_only_touches_its_floor_is_eased_as_any_body_is(tmp_path):
    scene = load(tmp_path, PLANE, walker(0.25))
    assert scene.nodes["torso"].position[2] == 0.25
    assert "Moved it" in notes(scene)


@pytest.mark.parametrize(
    "rails",
    [
        cube("rail", "Collision", size=1, scale=(2, 0.02, 0.02)),
        cube("rail", "Collision", size=0.02),
        prim("Plane", "rail", "Collision", 'uniform token axis = "Y"'),
        cube("rail", "Collision", at=(0, 0.1, 0)) + cube("other", "Collision", at=(0, -0.1, 0)),
    ],
    ids=["through", "within", "plane", "wedged"],
)
def test_a_cart_slides_along_what_it_is_drawn_around_and_meets_all_else(tmp_path, rails):
    cart = cube("cart", SOLID, physics(velocity=(1, 0, 0)))
    buffer = cube("buffer", "Collision", at=(0.3, 0, 0))
    scene = load(tmp_path, cart, rails, buffer, joint("Prismatic", "slide", body1="</cart>"))
    assert "do not collide with them: /cart with /rail" in notes(scene)
    sim = scene.build()
    sim.step(30)
    assert first(sim, "slide", ANGLES)[0] == pytest.approx(0.2, abs=3 * GAP)


def test_a_jointed_body_keeps_the_floor_that_it_only_touches(tmp_path):
    rail = cube("rail", "Collision", size=1, scale=(0.02, 0.02, 2))
    slide = joint("Prismatic", "slide", body1="</cart>", axis="Z", localPos0=(0, 0, 0.05))
    sim = load(tmp_path, cube("cart", at=(0, 0, 0.05)), rail, PLANE, slide).build()
    sim.step(20)
    assert first(sim, "cart", "body.pose")[2] == pytest.approx(0.05, abs=2 * GAP)


def test_a_base_that_is_fixed_within_the_floor_needs_no_note(tmp_path):
    assert notes(load(tmp_path, PLANE, cube("base"), joint("Fixed", "root", body1="</base>"))) == ""


@pytest.mark.parametrize("kind", ["Fixed", "Revolute", "Prismatic", "Spherical"])
def test_frames_that_disagree_get_a_note_unless_that_is_rounding(tmp_path, kind):
    def told(miss, at=0.0):
        ends = {"body1": "</a>", "localPos0": (at, at + miss, 0)}
        return notes(load(tmp_path, cube("a", at=(at, at, 0)), joint(kind, "j", **ends)))

    assert told(4e-9) == told(0, 1234.567) == ""
    assert "mend `localPos`" in told(1e-3)


@pytest.mark.parametrize("length", [0.1, 0.3, 0.7, 123.456])
def test_a_body_that_starts_on_a_float32_limit_is_not_past_it(tmp_path, length):
    body = cube("a", at=(length, 0, 0))
    for kind, low, high in (
        ("Distance", "minDistance", "maxDistance"),
        ("Prismatic", "lowerLimit", "upperLimit"),
    ):
        for limits in ({low: length, high: 2 * length}, {low: 0.5 * length, high: length}):
            assert notes(load(tmp_path, body, joint(kind, "j", body1="</a>", **limits))) == ""


def test_a_thin_plate_in_float32_is_a_real_body(tmp_path):
    def told(moments):
        return notes(load(tmp_path, prim("Xform", "a", BODY, physics(mass=1.0, diagonalInertia=moments))))

    assert told((0.1, 0.2, 0.3)) == told((0.01, 0.02, 0.03)) == told((0.7, 0.1, 0.8)) == ""
    assert "no real body" in told((0.1, 0.2, 0.31))
