"""Gradients by settings and by start states: their shapes, their values, and how many plans they take."""

from pathlib import Path

import numpy as np
import pytest
from gradient_checks import assert_agree, central, compared, loss_of, taped, weights_for
from scenes import NO_GRAVITY, box, line, on_floor, scene_of

import mime_warp as mw
from mime_warp import assets
from mime_warp.core.errors import refuse
from mime_warp.pipelines.rollouts import Rollout
from mime_warp.simulation.gradients.differences import Derived
from mime_warp.simulation.parameters.variants import Variants

POSE, TWIST = "sled/body.pose", "sled/body.twist"
FRICTION, MASS, VELOCITY = "contact.default.friction", "nodes.sled.mass", "nodes.sled.velocity"


@pytest.fixture
def plans(monkeypatch):
    """It grows by one for each scene that is planned."""
    seen, planned = [], Variants._planned
    monkeypatch.setattr(Variants, "_planned", lambda self, given: seen.append(1) or planned(self, given))
    return seen


def sled_scene(**given):
    start = {"position": (0, 0, 0.026), "velocity": (2, 0.5, 0)}
    sled = mw.RigidInertial(shape=box(0.2, 0.1, 0.05), **start | given)
    return on_floor({"tolerance": 1e-8}, 0.4, sled=sled, push=mw.Wrench(on="sled", force=(1, 2, 0)))


def pucks(count, **given):
    places = np.outer(np.arange(count), (1, 0, 0))
    puck = mw.RigidInertial(mass=1, inertia=(1, 2, 2.5), position=places, **given)
    return scene_of({"sled": puck, "push": mw.Wrench(on="sled", torque=(1, 2, 3))}, **NO_GRAVITY)


def test_worlds_with_their_own_settings_have_the_gradients_of_scenes_built_with_them(plans):
    frictions, masses = [0.2, 0.3, 0.3], [1.0, 2.0, 3.0]
    sim, paths = sled_scene().build(worlds=3, threads=1), [FRICTION, MASS, "nodes.sled.density", VELOCITY]
    sim.set(FRICTION, frictions)
    sim.set(MASS, masses)
    sim.set(VELOCITY, (1, 0, 0), worlds=[2])
    weights = weights_for(sim, [POSE])
    plans.clear()
    taped(sim, 20, weights, paths[:2])
    assert not plans
    found = taped(sim, 20, weights, paths)
    assert len(plans) <= 6
    for world, velocity in (1, (2, 0.5, 0)), (2, (1, 0, 0)):
        scene = sled_scene(mass=masses[world], velocity=velocity)
        scene.contact_tabular().default_model(frictions[world])
        alone = scene.build(threads=1)
        for path, wanted in taped(alone, 20, weights, paths).items():
            np.testing.assert_allclose(found[path][world], wanted[0], rtol=1e-5, err_msg=path)
    assert_agree(compared(alone, 20, weights, {FRICTION: 0.3, MASS: 3.0, VELOCITY: (1, 0, 0)}, 1e-3), 1e-3)


def test_settings_that_are_derived_count_at_their_planned_values():
    sim = sled_scene(contact_element="steel").build(threads=1)  # a litre of water
    weights = weights_for(sim, [POSE])
    settings = {
        "nodes.sled.density": 1000.0,
        MASS: 1.0,
        "contact.pairs.default.steel.friction": 0.4,
        "nodes.sled.gap": sim._engine.plan.scales["sled"].gap,
    }
    assert_agree(compared(sim, 20, weights, settings, 1e-3), 2e-3)


def test_an_inertia_has_the_shape_that_it_was_given():
    sim, path, moments = pucks(1).build(threads=1), "nodes.sled.inertia", (1.0, 2.0, 2.5)
    weights = weights_for(sim, [POSE])
    by_moments = taped(sim, 20, weights, [path])[path]
    assert_agree(compared(sim, 20, weights, {path: moments}), 1e-5)
    sim.set(path, np.diag(moments))
    [by_tensor], change = taped(sim, 20, weights, [path])[path], 1e-4 * (1 - np.eye(3))
    np.testing.assert_allclose(by_tensor, by_tensor.T)
    np.testing.assert_allclose(by_tensor.diagonal(), by_moments[0])
    wanted = central(sim, 20, weights, path, np.diag(moments), change) * np.linalg.norm(change)
    assert (by_tensor * change).sum() == pytest.approx(wanted, rel=1e-5)


def test_a_default_that_no_one_value_gives_is_refused():
    scene = sled_scene()
    scene.add("crate", mw.RigidInertial(shape=box(0.5), position=(2, 0, 0.25)))
    with pytest.raises(mw.SceneError, match=r"no gradient by contact.gap: it was not given"):
        taped(scene.build(threads=1), 5, {"crate/body.pose": np.ones(7)}, ["contact.gap"])


def test_a_thousand_numbers_take_a_few_plans_and_then_none(plans):
    random = np.random.default_rng(0)
    sim = pucks(400, velocity=random.normal(size=(400, 3))).build(threads=1)
    weights = weights_for(sim, [POSE])
    for most in (7, 0):
        plans.clear()
        found = taped(sim, 10, weights, [VELOCITY])[VELOCITY]
        assert len(plans) <= most
        np.testing.assert_allclose(found[0], 0.1 * weights[POSE][0, :, :3], rtol=1e-6)
        sim.set(VELOCITY, random.normal(size=(1, 400, 3)))


def test_a_setting_of_each_copy_that_is_not_linear(plans):
    turns = np.random.default_rng(0).normal(size=(1, 40, 4))
    sim, path = pucks(40).build(threads=1), "nodes.sled.orientation"
    for scale in (1.0, 2.0):  # the second has the same start, and half the gradient
        sim.reset()
        sim.set(path, scale * turns)
        plans.clear()
        taped(sim, 5, weights_for(sim, [POSE]), [path])
        assert len(plans) <= 9
        assert_agree(compared(sim, 5, [POSE], {path: scale * turns}), 1e-4)


@pytest.mark.long
def test_a_start_that_is_eased_apart_does_not_follow_its_height():
    sim = sled_scene(position=(0, 0, 0.025)).build(threads=1)
    assert_agree(compared(sim, 10, [POSE], {"nodes.sled.position": (0, 0, 0.025)}, 1e-5), 1e-3)


def test_a_port_has_the_gradient_of_writing_it():
    sim = pucks(2).build(threads=1)
    random, weights = np.random.default_rng(0), weights_for(sim, [POSE])
    pose, change = random.normal(size=(2, 1, 2, 7))

    def run(pose, paths=()):
        sim.reset()
        sim.write({POSE: pose})
        start = sim.read("sled", "body.pose")
        with sim.tape() as tape:
            sim.step(10)
            tape.seed(weights)
        return start, loss_of(sim, weights)[0], tape.gradient(paths)

    pose, _, found = run(pose, [POSE, TWIST, VELOCITY])
    wanted = (run(pose + 1e-6 * change)[1] - run(pose - 1e-6 * change)[1]) / 2e-6
    assert (found[POSE] * change).sum() == pytest.approx(wanted, rel=1e-6)
    np.testing.assert_allclose(found[VELOCITY], found[TWIST][..., :3].sum(axis=1))
    with pytest.raises(mw.SceneError, match=f"it gives the start of '{POSE}', which was written"):
        run(pose, ["nodes.sled.position"])


def derived_from(function, value):
    value = np.array(value, float)[None]
    return Derived(
        lambda values: [{"y": function(each[0])} for each in values], value, {"y": function(value[0])}
    )


def matrix_of(slopes, shape):
    matrix, (entries, numbers, values) = np.zeros(shape), slopes.blocks["y"]
    matrix[entries, numbers] = values[0]
    return matrix


def test_rows_are_told_apart_however_many_there_are():
    value, order = np.linspace(1, 2, 6000).reshape(-1, 2), np.random.default_rng(0).permutation(3000)
    slopes = derived_from(lambda x: (x[:, 0] ** 2 * x[:, 1])[order], value).quick()
    entries, numbers, found = slopes.blocks["y"]
    assert not slopes.doubtful and not slopes.is_linear and (numbers // 2 == order[entries]).all()
    wanted = np.column_stack([2 * value.prod(axis=1), value[:, 0] ** 2]).ravel()[numbers]
    np.testing.assert_allclose(found[0], wanted, rtol=1e-5)


def test_entries_that_follow_several_rows_are_doubted_and_then_found_one_by_one():
    derived = derived_from(np.diff, np.linspace(1, 2, 100))
    assert len(derived.quick().doubtful["y"]) == 99
    slopes = derived.careful()
    assert not slopes.doubtful
    np.testing.assert_allclose(matrix_of(slopes, (99, 100)), np.diff(np.eye(100), axis=0), atol=1e-8)


def test_a_kink_counts_half_on_each_side_and_a_jump_is_found():
    derived = derived_from(
        lambda x: np.array([max(x, 0), x * x, x > 0, x < 0, x != 0, abs(x) ** 0.5], float), 0.0
    )
    assert derived.quick().doubtful
    slopes = derived.careful()
    assert matrix_of(slopes, (6, 1))[:2, 0] == pytest.approx([0.5, 0])
    assert slopes.doubtful["y"].tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize("bound", [0.0, 1.0])
def test_a_value_on_a_bound_is_moved_inward(bound):
    def fraction(x):
        if not 0 <= x <= 1:
            raise refuse("setting.invalid", "It is no fraction.", "")
        return np.array([3 * x])

    derived = derived_from(fraction, bound)
    for slopes in (derived.quick(), derived.careful()):
        assert matrix_of(slopes, (1, 1)) == pytest.approx(3) and not slopes.doubtful


JOINTS = ("shoulder", "elbow", "lift", "wrist")
ARM_PORTS = ["robot/apparatus.joint_positions", "robot/apparatus.frame_poses", "servos/drive.effort"]


def arm_scene(**drive):
    urdf, start = Path(assets.__file__).with_name("scara.urdf"), {"elbow": 1.0, "lift": -0.03, "grip": 0.02}
    robot = mw.Arm(urdf=urdf, joint_positions=start, collide=False)
    servos = mw.Drive(joint=[f"robot.{name}" for name in JOINTS], **drive)
    return scene_of({"robot": robot, "servos": servos})


@pytest.mark.long
def test_an_arms_settings_that_its_file_gives_in_worlds_with_their_own_gains(plans):
    sim = arm_scene(target=(0.05, 1.02, -0.031, 0.02), stiffness=20, damping=1).build(worlds=3, threads=1)
    weights, forearm = weights_for(sim, ARM_PORTS), sim._engine.plan.nodes["robot"].tree.frames[2]
    assert taped(sim, 1, weights, ["nodes.servos.damping"])["nodes.servos.damping"].shape == (3,)
    gains = np.random.default_rng(0).uniform(200, 400, (3, 4))
    sim.set("nodes.servos.stiffness", gains)
    settings = {
        "nodes.robot.links.forearm.mass": forearm.mass,
        "nodes.robot.links.forearm.center_of_mass": forearm.center_of_mass,
        "nodes.robot.joints.grip.friction": 0.1,
        "nodes.robot.joints.elbow.armature": 0.0,
        "nodes.servos.stiffness": gains,
    }
    taped(sim, 1, weights, list(settings))
    plans.clear()
    found = taped(sim, 10, weights, list(settings))
    assert not plans and found["nodes.servos.stiffness"].shape == (3, 4)
    assert_agree(compared(sim, 10, weights, dict(list(settings.items())[:2])), 1e-4)
    change = 1e-3 * np.eye(4)[1] * np.ones((3, 1))
    wanted = central(sim, 10, weights, "nodes.servos.stiffness", gains, change) * 3**0.5
    np.testing.assert_allclose(found["nodes.servos.stiffness"][:, 1], wanted, rtol=1e-4)
    for path, said in ("joints.elbow.friction", "jumps at this value"), ("links.forarm.mass", "forearm"):
        with pytest.raises(mw.SceneError, match=said):
            taped(sim, 1, weights, [f"nodes.robot.{path}"])


@pytest.mark.long
def test_default_gains_and_a_start_that_a_drive_with_no_target_holds():
    sim, path = arm_scene().build(threads=1), "nodes.robot.joint_positions.elbow"
    weights = weights_for(sim, ARM_PORTS[:2])
    assert_agree(compared(sim, 10, weights, {path: 1.0}), 1e-4)
    by_setting, by_port = taped(sim, 10, weights, [path, ARM_PORTS[0]]).values()
    assert by_port[0, 0, 1] == pytest.approx(by_setting[0], rel=1e-4)
    assert_agree(compared(sim, 10, weights, {"nodes.robot.joint_positions.wrist": 0.0}), 1e-4)
    sim = arm_scene(target=(1e-6, 1.0, -0.03, 0.0)).build(threads=1)
    gains = np.array(
        [each.servo.stiffness for each in sim._engine.plan.mechanisms[0].coordinates if each.servo]
    )
    weights, path = {ARM_PORTS[0]: np.eye(6)[2]}, "nodes.servos.stiffness"  # the lift sags
    by_gains = taped(sim, 10, weights, [path])[path]
    assert by_gains[0, 2] == pytest.approx(
        central(sim, 10, weights, path, gains, 1e-3 * gains * np.eye(4)[2])[0], 1e-3
    )


@pytest.mark.long
@pytest.mark.parametrize(
    ("node", "port"),
    [
        (mw.Rod(points=line(0.2, 8), radius=2e-3, young=1e7, pins=[{"vertices": [0]}]), "mesh.positions"),
        (mw.AffineBody(shape=box(0.1, 0.2, 0.3), angular_velocity=(1, 2, 3)), "body.pose"),
        (mw.AffineBody(shape=box(0.1, 0.2, 0.3), angular_velocity=(1, 2, 3)), "body.twist"),
    ],
)
def test_a_port_from_which_other_state_follows(node, port):
    sim, path = scene_of({"it": node}, tolerance=1e-9).build(threads=1), f"it/{port}"
    random, start = np.random.default_rng(0), sim.read("it", port)
    weights = weights_for(sim, ["it/mesh.positions"])
    offset, change = random.normal(size=(2, *start.shape))
    if port == "mesh.positions":
        offset[:, :, 0] = change[:, :, 0] = 0  # which is pinned
    rollout, value = Rollout(sim, 5, {path: start.shape}, list(weights)), start + 2e-3 * offset
    _, run = rollout.run_on_tape({path: value})
    slopes = {k: np.multiply.outer(np.arange(5) == 4, each) for k, each in weights.items()}
    along = (rollout.pull_back(run, slopes, [path])[path] * change).sum()
    losses = [rollout.run({path: value + k * change}) and loss_of(sim, weights)[0] for k in (1e-6, -1e-6)]
    assert along == pytest.approx((losses[0] - losses[1]) / 2e-6, rel=2e-3)
