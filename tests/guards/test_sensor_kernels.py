"""Sensors and cameras keep the rules for kernels."""

import numpy as np
import pytest
import warp as wp
from scenes import everything, robot_scene

import mime_warp as mw
from mime_warp.backend.launcher import Launcher
from mime_warp.kernels.base.warp_internals import leaves_of, name_of
from mime_warp.solver.contact.contact_set import ContactSet


def built(worlds, threads=1):
    """Each sensor on each sort of mount, with contacts, pins and a loop."""
    scene, rays = robot_scene(), np.random.default_rng(0).normal(size=(40, 3))
    sensors = {
        "on hand": mw.Imu(mount="robot.hand"),
        "on die": mw.Imu(mount="die"),
        "on carts": mw.Imu(mount="cart"),
        "wrist": mw.ForceTorque(frame="robot.hand"),
        "grips": mw.ForceTorque(frame="gantry.carriage"),
        "hitch": mw.ForceTorque(frame={"node": "cart", "copy": 0}),
        "lidar": mw.Rangefinder(mount="cart", directions=rays),
        "eye": mw.Camera(position=(0, 0.1, 1), resolution=(24, 20)),
    }
    for name, sensor in sensors.items():
        scene.add(name, sensor)
    return scene.build("cpu", worlds, threads=threads)


def seen(sim):
    """Of the last world, which is two steps behind any others."""
    sim.step(2)
    sim.reset(worlds=[-1])
    sim.step(8)
    images = [each[-1].ravel() for each in sim.render("eye").values()]
    return np.concatenate([everything(sim)[-1], *images, sim.contacts(-1)["position"].ravel()])


@pytest.fixture(scope="module")
def alone():
    return seen(built(1))


def test_no_thread_order_other_world_or_full_buffer_changes_a_bit(alone, monkeypatch):
    monkeypatch.setattr(Launcher, "as_on_cuda", 1 << 20)
    monkeypatch.setattr(Launcher, "shuffled", 0.618)
    monkeypatch.setattr(ContactSet, "least_capacity", 0)
    monkeypatch.setattr(ContactSet, "first_capacity", 0)
    assert np.array_equal(seen(built(2)), alone)


def test_nor_does_the_number_of_threads(alone, shared_out):
    assert np.array_equal(seen(built(2, threads=2)), alone)


def test_sensors_change_no_motion_and_a_scene_without_them_launches_none():
    sims = built(1), robot_scene().build("cpu")
    for sim, has_sensors in zip(sims, (True, False), strict=True):
        stepper = sim._engine.stepper
        launches = stepper.launch.rehearse(stepper.run)
        assert any(".sensors." in name_of(launch.kernel) for launch in launches) == has_sensors
        leaves = (leaf for launch in launches for each in launch.arguments for leaf in leaves_of(each))
        arrays = {id(leaf): leaf for leaf in leaves if isinstance(leaf, wp.array) and leaf.size}
        assert all(map(stepper.memory.holds, arrays.values()))
        sim.step(8)
    for key in sims[1]._engine.start:
        assert np.array_equal(*(sim._engine.stepper.read(*key) for sim in sims))
