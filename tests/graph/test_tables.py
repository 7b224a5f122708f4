import pytest
from scenes import G, box, first, scene_of

import mime_warp as mw
from mime_warp.scene.fingerprint import fingerprint_of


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
    "arguments", [("default", "typo", 0.5), ("default", "default", -0.5), ("default", "default", 0.5, -1)]
)
def test_a_bad_model_is_refused(arguments):
    with pytest.raises(mw.SceneError):
        mw.Scene().contact_tabular().insert(*arguments)


def test_restitution_is_inherited_saved_and_set_for_each_world(tmp_path):
    (tmp_path / "given.toml").write_text("""
        [contact]
        default = { friction = 1.5, restitution = 0.5 }
        pairs = [{ between = ["a", "a"], friction = 3 }, { between = ["a", "default"], restitution = 0 }]
        [nodes]
        cube = { kind = "rigid_inertial", shape = { type = "box", size = [1, 1, 1] }, contact_element = "a" }
        floor = { kind = "half_space", position = [0, 0, -1] }
    """)
    scene = mw.load(tmp_path / "given.toml")
    scene.save(tmp_path / "saved.toml")
    assert mw.load(tmp_path / "saved.toml").contact_tabular() == scene.contact_tabular()
    sim = scene.build(worlds=2)
    sim.set("contact.default.restitution", [0.5, 0.25])
    sim._engine.settle()  # as the next step would
    tables = sim._engine.stepper.solver.layout.tables
    assert tables.restitution.numpy().tolist() == [[0.5, 0], [0, 0.5], [0.25, 0], [0, 0.25]]
    assert tables.friction.numpy().tolist() == [[3, 1.5], [1.5, 1.5]] * 2


def test_only_a_restitution_above_zero_is_in_a_fingerprint():
    scene = mw.Scene()
    before = fingerprint_of(scene._description)
    scene.contact_tabular().default_model(0.5, restitution=0)
    assert fingerprint_of(scene._description) == before
    scene.contact_tabular().default_model(0.5, restitution=0.5)
    assert fingerprint_of(scene._description).keys() - before.keys() == {"contact.default.restitution"}
    with pytest.raises(mw.SceneError, match="from 0 to 1"):
        scene.contact_tabular().default_model(0.5, restitution=1.5)
