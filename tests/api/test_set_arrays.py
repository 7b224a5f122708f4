"""Values that `sim.set` takes as arrays: no value is planned, and each world runs as a scene built for it."""

import json
from pathlib import Path

import numpy as np
import pytest
from scenes import ANGLES, G, box, everything, first, on_floor, pendulum_urdf, scene_of

import mime_warp as mw
from mime_warp import assets, extend
from mime_warp.importers.scene_file import read_scene
from mime_warp.scene.description import SceneDescription
from mime_warp.simulation.parameters.snapshots import columns_of

SCARA = Path(assets.__file__).parent / "scara.urdf"
INF = np.inf


def workshop():
    """A floating arm that falls over, and a fixed one with a payload that presses on a block."""
    pair = [{"node": "pair", "copy": copy} for copy in range(2)]
    return on_floor(
        loose=mw.Arm(urdf=SCARA, floating=True, position=(0, 1, 0), joint_velocities={"elbow": 2}),
        swing=mw.Drive(joint=["loose.shoulder", "loose.lift"], target=[1.5, -0.05]),
        held=mw.Arm(urdf=SCARA, joint_positions={"lift": -0.05, "grip": 0.01}, links={"hand": {"mass": 0.3}}),
        press=mw.Drive(joint="held.lift", mode="velocity", target=-0.3),
        load=mw.Part(mount="held.forearm", shape=box(0.02), position=(0.1, 0, 0.06)),
        block=mw.RigidInertial(
            shape=box(0.045), position=(0.3, 0, 0.0225), velocity=(0.3, 0, 0), contact_element="wax"
        ),
        pair=mw.RigidInertial(shape=box(0.1), position=[(1, 0, 0.05), (1.2, 0, 0.1)]),
        hinge=mw.Joint(type="hinge", a=pair[1], b=pair[0], anchor_a=(-0.1, 0, 0), axis=(0, 1, 0)),
        gantry=mw.LabxGantry(travel=(0, 0, 1), displacement=0.01),
    )


# A value for each of two worlds.
VALUES = {
    "nodes.loose.links.base.mass": [1.0, 5.0],
    "nodes.loose.links.forearm.mass": [2.0, 0.1],
    "nodes.loose.links.forearm.inertia": [(1e-3, 4e-3, 4e-3), (2e-4, 1e-3, 1.1e-3)],
    "nodes.loose.links.upper_arm.center_of_mass": [(0.1, 0.02, 0), (0, 0, 0.03)],
    "nodes.loose.joints.elbow.damping": [0.05, 0.0],
    "nodes.loose.joints.elbow.friction": [0.0, 0.02],
    "nodes.loose.joints.elbow.max": [0.05, INF],
    "nodes.loose.joints.wrist.min": [-INF, -0.01],
    "nodes.loose.joints.wrist.armature": [1e-3, 0.0],
    "nodes.loose.armature": [[0.01] * 6, [0.0, 0.1, 0.2, 0.3, 0.0, 0.0]],
    "nodes.held.links.hand.mass": [0.1, 4.0],
    "nodes.held.links.base.mass": [1.0, 2.0],
    "nodes.held.joints.grip.friction": [0.0, 0.5],
    "nodes.swing.stiffness": [(20, 300), (5, 1000)],
    "nodes.swing.damping": [[3], [40]],
    "nodes.swing.effort": [(INF, 30), (1, 2)],
    "nodes.swing.max_speed": [(1, INF), (INF, 0.1)],
    "nodes.press.damping": [50, 400],
    "nodes.load.mass": [0.0, 2.0],
    "nodes.block.density": [100, 8000],
    "nodes.pair.mass": [0.3, 3.0],
    "nodes.pair.inertia": [
        np.diag([1e-3, 2e-3, 2e-3]).tolist(),
        [[2e-3, 1e-4, 0], [1e-4, 2e-3, 0], [0, 0, 3e-3]],
    ],
    "nodes.hinge.stiffness": [0.0, 3.0],
    "nodes.hinge.max": [0.01, 1.0],
    "contact.pairs.wax.default.friction": [0.9, 0.05],
    "contact.default.friction": [0.0, 1.3],
    "contact.default.restitution": [0.5, 0.0],
}


@pytest.fixture
def plans(monkeypatch):
    """A list that grows by one with each scene that is planned."""
    made, plan = [], SceneDescription.plan
    monkeypatch.setattr(SceneDescription, "plan", lambda *given: made.append(1) or plan(*given))
    return made


def built_with(scene, settings, folder):
    scene.save(folder / "scene.toml")
    texts = (f"{path}={json.dumps(value).replace('Infinity', 'inf')}" for path, value in settings.items())
    return read_scene(folder / "scene.toml", list(texts)).build("cpu")


def parameters(sim, world):
    """All of the device's parameters in one world, by their table and column."""
    engine = sim._engine
    engine.settle()
    return {
        (number, each.name, name): column if each.separate else column[each.rows(engine.worlds)[world]]
        for number, each in enumerate(engine.stepper.memory.parameters)
        if each.array.size
        for name, column in columns_of(each.array.numpy())
        if column.dtype.kind == "f" or name in each.effects  # the others are indices among all worlds
    }


def differing(sim, world, alone):
    theirs = parameters(alone, 0)
    return [key for key, own in parameters(sim, world).items() if (own.ravel() != theirs[key].ravel()).any()]


@pytest.fixture(scope="module")
def randomised():
    sim = workshop().build("cpu", 3)
    for path, values in VALUES.items():
        sim.set(path, values[::-1], worlds=[1, 2])
    return sim


def test_worlds_run_bit_for_bit_as_scenes_built_with_their_values(randomised, plans, tmp_path):
    sim = randomised
    sim.step(3)
    for path, values in VALUES.items():
        sim.set(path, values, worlds=[1, 2])
    sim.reset()
    assert not plans
    sim.step(15)
    for world in range(3):
        own = {path: values[world - 1] for path, values in VALUES.items() if world}
        alone = built_with(workshop(), own, tmp_path)
        alone.step(15)
        assert differing(sim, world, alone) == []
        assert np.array_equal(everything(sim)[world], everything(alone)[0])
    assert len(np.unique(everything(sim), axis=0)) == 3


def test_a_checkpoint_keeps_them_without_planning_them(randomised, plans, tmp_path):
    sim = randomised
    sim.step(2)
    sim.set("nodes.block.mass", [0.1, 0.2, 0.3])  # which is yet to be derived when it is saved
    sim.save(tmp_path / "run.ckpt")
    sim.step(3)
    expected = everything(sim)
    sim.set("nodes.swing.stiffness", 1)
    plans.clear()
    sim.restore(tmp_path / "run.ckpt")
    sim.step(3)
    assert np.array_equal(everything(sim), expected)
    assert not plans


def pendulum(folder, **nodes):
    arm = mw.Arm(urdf=pendulum_urdf(folder))
    return scene_of({"arm": arm, "hold": mw.Drive(joint="arm", target=0.3), **nodes})


@pytest.mark.parametrize(
    "steps",
    [
        # A planned value comes between two arrays, and the default gains go by all three.
        [("links.bob.mass", 5), ("joint_positions", 1.0), ("joints.pivot.damping", 2)],
        # A whole table replaces a value in it.
        [("links.bob.mass", 5), ("links", {"bob": {"center_of_mass": [1, 0, 0]}})],
        [("armature", 3), ("joints.pivot.armature", 1), ("armature", 2)],
        # The limit moves the start, and then no longer does.
        [("joints.pivot.max", 1), ("joints.pivot.min", 0.2), ("joints.pivot.min", 0.1)],
        [("joints.pivot.max", 0.5), ("joint_positions", 0.8)],
        # No mass is allowed only because of the armature.
        [("armature", 1), ("links.bob.mass", 0)],
        [("armature", 1), ("links.bob.mass", 0), ("links.bob.mass", 0.5)],
    ],
)
def test_arrays_and_planned_values_mix_in_any_order(steps, tmp_path):
    sim, settings = pendulum(tmp_path).build("cpu", 2), {}
    for path, value in steps:
        sim.set(f"nodes.arm.{path}", value, worlds=1)
        settings[f"nodes.arm.{path}"] = value
    texts = {path: value for path, value in settings.items() if not isinstance(value, dict)}
    if "nodes.arm.links" in settings:
        texts = {"nodes.arm.links.bob.center_of_mass": [1, 0, 0]}
    alone = built_with(pendulum(tmp_path), texts, tmp_path)
    assert differing(sim, 1, alone) == differing(sim, 0, pendulum(tmp_path).build("cpu")) == []
    assert np.array_equal(everything(sim)[1], everything(alone)[0])
    assert sim.report()["notes"] == [f"In world 1: {note}" for note in alone.report()["notes"]]


def test_a_floating_roots_center_of_mass_moves_its_pose_and_not_its_links(plans, tmp_path):
    arm = mw.Arm(urdf=SCARA, floating=True, orientation=(1, 0.1, 0, 0.3), position=(0, 0, 0.02))
    scene, path = on_floor(arm=arm, hold=mw.Drive(joint="arm")), "nodes.arm.links.base.center_of_mass"
    sim, centers = scene.build("cpu", 2), [[0.05, 0, 0.01], [-0.02, 0.03, 0.2]]
    sim.set(path, (0, 0, 0))
    plans.clear()
    sim.set(path, centers)
    assert not plans
    sim.step(12)
    for world, center in enumerate(centers):
        alone = built_with(scene, {path: center}, tmp_path)
        alone.step(12)
        assert first(alone, "arm", "contact.frame_wrenches").any()
        assert everything(sim)[world] == pytest.approx(everything(alone)[0], rel=1e-6, abs=1e-7)
    with pytest.raises(mw.SceneError, match="Reset it first"):
        sim.set(path, (0, 0, 0.09), worlds=0)


def test_under_way_a_links_mass_acts_at_once(tmp_path):
    sim = pendulum(tmp_path).build(worlds=3)
    sim.run(0.3)
    sim.set("nodes.arm.links.bob.mass", [1, 4, 8])
    sim.run(0.3)
    assert sim.read("hold", "drive.effort").ravel() == pytest.approx(
        -0.5 * np.cos(0.3) * G * np.array([1, 4, 8]), rel=1e-3
    )


class Counterweight(extend.Kind):
    """Its check goes by another node's mass."""

    kind = "test.counterweight"

    def ports(self):
        return extend.Ports()

    def prepare(self, context):
        if context.nodes["arm"].links and context.nodes["arm"].links["bob"]["mass"] > 10:
            raise extend.invalid("it is too light.", "Lighten the bob.")


class Weighing(extend.System):
    def __init__(self, group):
        super().__init__(group)
        self.masses = group.values(lambda _: group.port_table.plan.nodes["arm"].tree.frames[1].mass)


class Balance(extend.Kind):
    """Its parameter goes by a link's mass, in a way that no array knows of."""

    kind = "test.balance"
    system = Weighing

    def ports(self):
        return extend.Ports()


def test_a_setting_is_planned_if_a_system_goes_by_it(tmp_path):
    sim = pendulum(tmp_path, balance=Balance()).build(worlds=2)
    sim.set("nodes.arm.links.bob.mass", [3, 11])
    assert sim._engine.stepper.systems["balance",].masses.numpy().tolist() == [3, 11]


def test_a_users_check_sees_every_value(tmp_path):
    sim = pendulum(tmp_path, check=Counterweight()).build(worlds=2)
    with pytest.raises(mw.SceneError, match="too light"):
        sim.set("nodes.arm.links.bob.mass", [3, 11])


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("arm.links.bob.mass", [1, -1], "zero or more"),
        ("arm.links.bob.mass", [1, 0], "Nothing with inertia"),
        ("arm.links.bob.mass", [1, np.nan], "not finite"),
        ("arm.links.bob.mass", [1, 2, 3], "does not fit"),
        ("arm.links.bobb.mass", 1, "Did you mean 'bob'"),
        ("arm.links.bob.inertia", [(1, 1, 1), (1, 1, 0)], "not positive"),
        ("arm.links.bob.collide", False, "share their surfaces"),
        ("arm.joints.pivot.min", [-1, 4], "from 4 to 3"),
        ("arm.joints.pivot.friction", True, "not a number"),
        ("hold.stiffness", [[1, 2], [3, 4]], "2 numbers for 1 joints"),
        ("hold.effort", [1, 0], "not above zero"),
    ],
)
def test_one_bad_value_refuses_them_all(path, value, words, tmp_path):
    sim, plain = (pendulum(tmp_path).build(worlds=2) for _ in range(2))
    with pytest.raises(mw.SceneError, match=words):
        sim.set(f"nodes.{path}", value)
    sim.step(2)
    plain.step(2)
    assert np.array_equal(sim.read("arm", ANGLES), plain.read("arm", ANGLES))
