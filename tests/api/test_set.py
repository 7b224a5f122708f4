"""A world with a value from `sim.set` is held against a scene file that is loaded with it, bit for bit."""

import json

import numpy as np
import pytest
from scenes import everything, magnetic_scene, matter_scene, mixed_scene, robot_scene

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
