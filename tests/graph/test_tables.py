import pytest
from scenes import G, box, first, scene_of

import mime_warp as mw


def dropped(key, floor, cube):
    body = mw.RigidInertial(shape=box(0.1), position=(0, 0, 0.06), velocity=(2, 0, 0), **{key: cube})
    return scene_of({"floor": mw.HalfSpace(**{key: floor}), "cube": body})


def lands(scene):
    sim = scene.build()
    sim.step(20)
    return first(sim, "cube", "body.pose")[2] > 0.04


def friction(scene):
    sim = scene.build()
    sim.step(20)
    return (2 - first(sim, "cube", "body.twist")[0]) / (0.2 * G)


@pytest.mark.parametrize(
    ("floor", "cube", "expected"),
    [("ice", "rubber", 0.1), ("rubber", "ice", 0.1), ("ice", "ice", 0.3), ("default", "ice", 0.3)],
)
def test_an_unlisted_pair_of_elements_takes_the_default(floor, cube, expected):
    scene = dropped("contact_element", floor, cube)
    table = scene.contact_tabular()
    table.insert(table.create("rubber"), table.create("ice"), 0.1, 1.0 * mw.GPa, True)
    table.default_model(0.3)
    assert friction(scene) == pytest.approx(expected, rel=0.03)


def test_a_disabled_default_parts_all_but_the_listed_elements():
    scene = dropped("contact_element", "ice", "ice")
    scene.contact_tabular().default_model(0.5, enabled=False)
    assert not lands(scene)
    scene.contact_tabular().insert("ice", "ice", 0.5)
    assert lands(scene)


@pytest.mark.parametrize("default", [True, False])
@pytest.mark.parametrize(
    ("floor", "cube"), [("default", "default"), ("left", "left"), ("left", "default"), ("left", "right")]
)
def test_an_unlisted_pair_of_subscenes_touches_only_if_they_are_one(floor, cube, default):
    scene = dropped("subscene", floor, cube)
    scene.subscene_tabular().default_model(default)
    assert lands(scene) == (default if floor == "default" else floor == cube)


def test_both_tables_must_allow_a_pair():
    scene = dropped("subscene", "left", "right")
    scene.subscene_tabular().insert("right", "left", True)
    assert lands(scene)
    scene.contact_tabular().default_model(0.5, enabled=False)
    assert not lands(scene)


@pytest.mark.parametrize(("floor", "cube"), [(True, False), (False, True)])
def test_what_does_not_collide_falls_through(floor, cube):
    assert not lands(dropped("collide", floor, cube))


@pytest.mark.parametrize(
    "arguments", [("default", "typo", 0.5), ("default", "default", 1.5), ("default", "default", 0.5, -1)]
)
def test_a_bad_model_is_refused(arguments):
    with pytest.raises(mw.SceneError):
        mw.Scene().contact_tabular().insert(*arguments)
