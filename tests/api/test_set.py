"""A world with a value from `sim.set` is held against a scene file that is loaded with it, bit for bit."""

import json

import numpy as np
import pytest
import warp as wp
from scenes import (
    ANGLES,
    G,
    box,
    everything,
    magnetic_scene,
    matter_scene,
    mixed_scene,
    on_floor,
    robot_scene,
    scene_of,
    sheet,
)

import mime_warp as mw
from mime_warp import extend
from mime_warp.importers.scene_file import read_scene

CASES = {
    mixed_scene: (
        12,
        [
            {
                "nodes.dice.density": 7000,
                "nodes.brick.mass": 0.05,
                "nodes.brick.inertia": [1e-4, 2e-4, 2.5e-4],
            },
            {
                "nodes.jelly.young": 3e4,
                "nodes.jelly.poisson": 0.45,
                "nodes.jelly.density": 300,
                "nodes.dice.seed": 4,
            },
            {
                "contact.default.friction": 0.05,
                "contact.default.stiffness": 1e7,
                "contact.gap": 5e-4,
                "solver.tolerance": 1e-3,
                "nodes.push.force": [0, 3, 0],
                "nodes.brick.position": [0.3, 0.1, 0.015],
            },
        ],
    ),
    magnetic_scene: (
        60,
        [
            {
                "nodes.magnets.moment": [0, 2e-4, 0],
                "nodes.dipoles.moment": [0, 2e-4, 0],
                "nodes.oil.viscosity": 0.03,
            },
            {
                "nodes.coils.frequency": 30,
                "nodes.coils.start": [0, 1, 0],
                "nodes.lift.fluid_density": 200,
                "nodes.wall.surface.radius": 0.0045,
                "nodes.wall.restitution": 0.9,
                "nodes.dipole.position": [0, 0, 1e-4],
                "nodes.glue.resistance": np.diag([1, 1, 1, 1e-6, 1e-6, 1e-6]).tolist(),
            },
        ],
    ),
    robot_scene: (
        12,
        [
            {
                "nodes.servos.stiffness": 300,
                "nodes.servos.damping": 20,
                "nodes.motor.damping": 1e-4,
                "nodes.cart.density": 200,
                "nodes.blade.density": 5000,
                "nodes.hold.effort": 0.1,
            },
            {
                "nodes.robot.joint_positions.lift": -0.05,
                "nodes.motor.speed": -10,
                "nodes.gantry.displacement": 0.01,
                "nodes.motor.position": [0.01, 0, 0.06],
                "nodes.tow.max": 0.3,
                "nodes.hold.target": 40,
            },
        ],
    ),
    matter_scene: (
        6,
        [
            {
                "nodes.cloth.young": 1e5,
                "nodes.cloth.thickness": 5e-4,
                "nodes.cloth.strain_limit": 1.02,
                "nodes.block.stiffness": 1e5,
                "nodes.block.density": 400,
                "nodes.block.angular_velocity": [0, 0, -3],
            },
            {
                'nodes."cloth drag".viscosity': 1,
                'nodes."jelly lift".fluid_density': 900,
                'nodes."jelly magnet".magnetization': [0, 0, 5e4],
            },
        ],
    ),
}


def solo(scene, settings, folder):
    scene.save(folder / "scene.toml")
    assignments = [f"{path}={json.dumps(value)}" for path, value in settings.items()]
    return read_scene(folder / "scene.toml", assignments).build("cpu")


@pytest.mark.parametrize("make", CASES)
def test_a_world_with_set_values_matches_a_scene_built_with_them(make, tmp_path):
    steps, worlds = CASES[make][0], [{}, *CASES[make][1]]
    sim = make().build("cpu", len(worlds))
    expected = []
    for world, settings in enumerate(worlds):
        for path, value in settings.items():
            sim.set(path, value, worlds=world)
        alone = solo(make(), settings, tmp_path)
        assert np.array_equal(everything(sim)[world], everything(alone)[0])
        alone.step(steps)
        expected.append(everything(alone)[0])
    assert len(np.unique(expected, axis=0)) == len(worlds)
    for _ in range(2):
        sim.step(steps)
        assert (everything(sim) == expected).all(axis=1).tolist() == [True] * len(worlds)
        sim.reset()


def pushed(worlds=3, **settings):
    body = mw.RigidInertial(**{"mass": 2, "inertia": (1, 1, 1)} | settings)
    push = mw.Wrench(on="body", force={"times": [0, 1], "values": [(6, 0, 0)] * 2}, torque=(0, 0, 1))
    return scene_of({"body": body, "push": push}, gravity=(0, 0, 0)).build(worlds=worlds)


def speeds(sim, column=0):
    return sim.read("body", "body.twist")[:, 0, column]


def test_rank_says_whether_a_value_is_for_each_world():
    sim = pushed(position=np.eye(3)[:2])
    sim.set("nodes.body.mass", np.array([1, 3], np.float32), worlds=[2, 0])
    sim.set("nodes.body.inertia", [(1, 1, 2), (3, 3, 4), (5, 5, 8)])
    for value in (np.arange(3.0), np.arange(9.0).reshape(3, 3), np.arange(6.0).reshape(1, 2, 3)):
        sim.set("nodes.body.position", value)
        expected = np.broadcast_to(value[:, None] if value.ndim == 2 else value, (3, 2, 3))
        assert np.array_equal(sim.read("body", "body.pose")[..., :3], expected)
    sim.step(100)
    assert speeds(sim) == pytest.approx([2, 3, 6])
    assert speeds(sim, 5) == pytest.approx([1 / 2, 1 / 4, 1 / 8])


def test_under_way_a_parameter_acts_at_once_and_a_start_waits_for_the_reset():
    sim = pushed()
    sim.step(50)
    sim.set("nodes.body.velocity", (10, 0, 0), worlds=0)
    sim.set("nodes.body.mass", 1, worlds=[True, True, False])
    sim.set("nodes.push.force", (-2, 0, 0), worlds=2)
    sim.step(50)
    assert speeds(sim) == pytest.approx([4.5, 4.5, 1])
    sim.reset()
    sim.step(100)
    assert speeds(sim) == pytest.approx([16, 6, -1])


def test_what_was_written_or_commanded_outlasts_a_set():
    sim = pushed(2)
    sim.write({"body/body.twist": (5, 0, 0, 0, 0, 0)}, worlds=0)
    sim.command("push", "force", (1, 0, 0))
    sim.set("nodes.body.mass", 0.5)
    sim.set("nodes.body.velocity", (-1, 0, 0))
    sim.step(100)
    assert speeds(sim) == pytest.approx([7, 1])


def test_friction_can_change_under_way_and_a_files_pairs_follow_its_default(tmp_path):
    cube = {"kind": "rigid_inertial", "shape": box(0.2, 0.2, 0.05), "velocity": (2, 0, 0)}
    nodes = {
        name: cube | {"position": (0, place, 0.025), "contact_element": name}
        for place, name in enumerate("ab")
    }
    pairs = [{"between": ["a", "default"], "stiffness": 1e8}, {"between": ["b", "default"], "friction": 0.5}]
    document = {"contact": {"pairs": pairs}, "nodes": nodes | {"floor": {"kind": "half_space"}}}
    (tmp_path / "scene.json").write_text(json.dumps(document))
    sim = mw.load(tmp_path / "scene.json").build(worlds=3)
    sim.step(10)
    sim.set("contact.default.friction", 0.1, worlds=1)
    sim.set("contact.pairs", [{"between": ["b", "default"], "friction": 0.0}], worlds=2)
    before = [sim.read(name, "body.twist")[:, 0, 0] for name in "ab"]
    sim.step(10)
    slowing = np.subtract(before, [sim.read(name, "body.twist")[:, 0, 0] for name in "ab"]) / (0.1 * G)
    assert slowing == pytest.approx(np.array([[0.5, 0.1, 0.5], [0.5, 0.5, 0.0]]), abs=0.02)


def test_a_mass_takes_the_place_of_a_density_and_files_may_be_gone(tmp_path):
    (tmp_path / "tet.obj").write_text(
        "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    )
    sim = pushed(2, mass=None, density=6, shape=tmp_path / "tet.obj", collide=False)
    (tmp_path / "tet.obj").unlink()
    sim.set("nodes.body.mass", 3, worlds=1)
    sim.step(100)
    assert speeds(sim) == pytest.approx([6, 2])


def test_a_write_goes_by_each_worlds_own_joints():
    bob = mw.RigidInertial(mass=1, inertia=(1, 1, 1), position=(1, 0, 0))
    sim = scene_of({"bob": bob, "pivot": mw.Joint(type="hinge", a="bob", anchor_a=(-1, 0, 0))}).build(
        worlds=2
    )
    sim.set("nodes.pivot.anchor_a", (-3, 0, 0), worlds=1)
    quarter = [0.5**0.5, 0, 0, 0.5**0.5]
    with pytest.raises(mw.SceneError):
        sim.write({"bob/body.pose": [0, 1, 0, *quarter]})
    assert not sim.read("pivot", ANGLES).any()
    sim.write({"bob/body.pose": [[0, 1, 0, *quarter], [-2, 3, 0, *quarter]]})
    assert sim.read("pivot", ANGLES).ravel() == pytest.approx([np.pi / 2] * 2)


def test_a_free_linkage_keeps_its_heaviest_body():
    nodes = {name: mw.RigidInertial(mass=mass, inertia=(1, 1, 1)) for name, mass in (("a", 1), ("b", 2))}
    sim = scene_of(nodes | {"hinge": mw.Joint(type="hinge", a="a", b="b")}).build()
    sim.set("nodes.a.mass", 1.5)
    with pytest.raises(mw.SceneError, match="'b' must stay the heaviest"):
        sim.set("nodes.a.mass", 3)


@pytest.fixture(scope="module")
def under_way():
    sim = on_floor(
        cubes=mw.RigidInertial(shape=box(0.1), position=[(0, 0, 0.1), (1, 0, 0.1)]),
        other=mw.RigidInertial(shape=box(0.1), position=[(2, 0, 0.1), (3, 0, 0.1)]),
        cloth=mw.Shell(shape=sheet(0.1, 0.1, 1, 1), position=(0, 1, 1)),
        push=mw.Wrench(on="cubes"),
    ).build(worlds=2)
    sim.step()
    return sim


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("nodes.cube.mass", 1, "Did you mean 'cubes'"),
        ("nodes.cubes.densty", 1, "Did you mean 'density'"),
        ("cubes.density", 1, "nodes.cubes.density"),
        ("nodes..", 1, "not the path"),
        ("nodes.cubes.density", [500, -1], "above zero"),
        ("nodes.cubes.density", np.nan, "not finite"),
        ("nodes.cubes.density", object(), "not a value"),
        ("nodes.cubes.density", [1, 2, 3], "does not fit"),
        ("nodes.cubes.density", [[1, 2]], "copies of a node share"),
        ("contact.default.friction", -2, "zero or more"),
        ("contact.default.restitution", 2, "from 0 to 1"),
        ("nodes.cubes.position", [[(0, 0, 1), (0.05, 0, 1)]], "start.intersecting"),
        ("nodes.cloth.thickness", 0.01, "Reset it first"),
        *(
            (path, value, "cannot change in a built simulation")
            for path, value in {
                "world.dt": 0.1,
                "world.gravity": (0, 0, -1),
                "nodes.cubes.shape.size": (1, 1, 1),
                "nodes.cubes.center_of_mass": (0.01, 0, 0),
                "nodes.cubes.collide": False,
                "nodes.cubes.subscene": "apart",
                "nodes.floor.position": (0, 0, -1),
                "nodes.push.on": "other",
                "nodes.push.force": {"times": [0], "values": [(1, 0, 0)]},
                "contact.default.enabled": False,
            }.items()
        ),
    ],
)
def test_what_cannot_be_set_is_refused_and_changes_nothing(under_way, path, value, words):
    with pytest.raises(mw.SceneError, match=words):
        under_way.set(path, value)
    variants = under_way._engine.variants
    assert variants is None or ((variants.of == variants.plain).all() and not variants.arrays.holders().any())


@wp.kernel
def scale(
    factor: wp.float64,
    own: wp.array[wp.float64],
    forces: wp.array[wp.float64],
    loads: wp.array[wp.spatial_vectord],
):
    row = wp.tid()
    loads[row][0] = factor * own[row] * forces[row]


class Scaling(extend.System):
    def __init__(self, group):
        super().__init__(group)
        [self.node] = group.nodes.values()
        self.own = wp.full(group.rows, self.node.kept, dtype=wp.float64)

    def deliver(self):
        group = self.group
        given = self.node.passed, self.own, group.values("force")
        group.launch(scale, group.rows, *given, group.outbox("body.applied_wrench"))


class Scaled(extend.Kind):
    kind = "test.scaled"
    system = Scaling
    on: extend.Reference
    force: extend.Number = 1.0
    passed: extend.Number = 1.0
    kept: extend.Number = 1.0

    def ports(self):
        return extend.Ports(delivers=[extend.Link("body.applied_wrench", self.on, "on")])


def test_a_users_values_can_be_set_and_what_it_holds_otherwise_is_refused():
    nodes = {"body": mw.RigidInertial(mass=1, inertia=(1, 1, 1)), "law": Scaled(on="body")}
    sim = scene_of(nodes).build(worlds=2)
    sim.set("nodes.law.force", [2, 3])
    for name in ("passed", "kept"):
        with pytest.raises(mw.SceneError, match="cannot change"):
            sim.set(f"nodes.law.{name}", 5)
    sim.step(100)
    assert speeds(sim) == pytest.approx([2, 3])
