import numpy as np
import pytest
from scenes import Referee, ball, box, first, on_floor, scene_of

import mime_warp as mw

GAP = {"gap": 1e-3}


def cube(*position, size=0.1, kind=mw.RigidInertial, **rest):
    return kind(shape=box(size, cells=(1, 1, 1)), position=position, **rest)


@pytest.mark.parametrize("overlap", [-1e-9, 0.0, 5e-4, 9.5e-4])
@pytest.mark.parametrize("lower", [mw.RigidInertial, mw.SoftBody, mw.Static])
@pytest.mark.parametrize("aside", [0.0, 0.03])
def test_things_that_touch_are_eased_straight_apart(overlap, lower, aside):
    scene = on_floor(
        GAP, lower=cube(0, 0, 0.05 - overlap, kind=lower), upper=cube(aside, aside / 2, 0.15 - 2 * overlap)
    )
    sim = Referee(scene).sim
    assert first(sim, "upper", "body.pose")[:2] == pytest.approx((aside, aside / 2), abs=1e-9)
    assert 0.15 - 1e-3 < first(sim, "upper", "body.pose")[2] < 0.15 + 2e-3
    assert any("'upper': Moved it" in note for note in sim.report()["notes"])


def test_a_block_of_cubes_packed_into_a_corner():
    cubes = cube(0.05, 0.05, 0.05, grid={"count": (3, 3, 3), "spacing": (0.1, 0.1, 0.1)})
    scene = on_floor(
        wall=mw.HalfSpace(normal=(1, 0, 0)), side=cube(0, -0.5, 0, size=1, kind=mw.Static), cubes=cubes
    )
    sim = Referee(scene).step(10)
    assert np.abs(sim.read("cubes", "body.twist")[..., :3]).max() < 0.02


def test_a_fit_tighter_than_the_gap_is_kept_as_it_is():
    scene = on_floor(GAP, lid=mw.HalfSpace(position=(0, 0, 0.1002), normal=(0, 0, -1)), cube=cube(0, 0, 0.05))
    assert first(Referee(scene).step(5), "cube", "body.pose")[2] == pytest.approx(0.0501, abs=5e-5)


def test_what_stands_clear_is_not_moved():
    sim = on_floor(GAP, cube=cube(0, 0, 0.0505)).build()
    assert first(sim, "cube", "body.pose")[2] == 0.0505
    assert sim.report()["notes"] == []


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (cube(0, 0, 0), cube(0.03, 0.02, 0.01)),
        (cube(0, 0, 0), cube(0, 0, 0)),
        (cube(0, 0, 0), cube(0, 0, 0.0985)),
        (cube(0, 0, 0), cube(0, 0, 0, size=0.02)),
        (cube(0, 0, 0, kind=mw.SoftBody), cube(0, 0, 0, size=0.02, kind=mw.Static)),
        (cube(0, 0, 0), cube(0, 0, 0.04, size=0.02)),
        (cube(0, 0, 0), mw.Static(shape={"type": "sheet", "size": (1, 1)})),
        (cube(0, 0, 0.0485), mw.HalfSpace()),
        (cube(0, 0, -1), mw.HalfSpace()),
        (cube(0, 0, 0.05), mw.HalfSpace(position=[(0, 0, -1), (0, 0, 0.01)])),
    ],
    ids=[
        "cross",
        "coincide",
        "deep",
        "inside",
        "static inside",
        "inside, flush",
        "cut",
        "sunk",
        "buried",
        "planes",
    ],
)
def test_overlapping_bodies_are_refused_by_name(a, b):
    [refusal] = scene_of({"a": a, "b": b}, **GAP).check()
    assert refusal.code == "start.intersecting"
    assert all(part in refusal.message for part in ("'a'", "'b'", " at ("))


def test_a_body_wedged_with_no_room_is_refused():
    scene = on_floor(GAP, lid=mw.HalfSpace(position=(0, 0, 0.0995), normal=(0, 0, -1)), cube=cube(0, 0, 0.05))
    assert {refusal.code for refusal in scene.check()} == {"start.intersecting"}


def test_overlapping_copies_are_named():
    [refusal] = scene_of(
        {"a": mw.RigidInertial(shape=ball(0.1), position=[(0, 0, 0), (1, 0, 0), (1.1, 0, 0)])}
    ).check()
    assert "'a' (copy 1) and 'a' (copy 2)" in refusal.message


def test_what_cannot_collide_may_overlap():
    nodes = {
        "fixed": cube(0, 0, 0, kind=mw.Static),
        "also": cube(0.01, 0, 0, kind=mw.Static),
        "ghost": cube(0, 0, 0, collide=False),
        "elsewhere": cube(0, 0, 0, subscene="other"),
        "within": cube(0.005, 0, 0.025, size=0.02),
    }
    assert on_floor(**nodes).check() == []


@pytest.mark.parametrize("count", [(3, 1, 2), (5, 1, 4), (4, 4, 4)])
def test_a_wall_of_boxes_that_all_touch_stands(count):
    wall = mw.RigidInertial(
        shape=box(0.1), position=(0, 0, 0.05), grid={"count": count, "spacing": (0.1,) * 3}
    )
    sim = Referee(on_floor(wall=wall)).step(20)
    assert np.abs(sim.read("wall", "body.pose")[0, :, :3] - wall._positions()).max() < 3e-3
