"""`sim.contacts`, against the ports of wrenches and the bodies' shapes."""

import numpy as np
import pytest
from scenes import FRAMES, G, box, mixed_scene, on_floor, robot_scene, scene_of

import mime_warp as mw


def wrench_on(contacts, owner, point):
    index = contacts["owners"].index(owner)
    forces = contacts["force"] * ((contacts["a"] == index) * 1.0 - (contacts["b"] == index))[:, None]
    return np.r_[forces.sum(axis=0), np.cross(contacts["position"] - point, forces).sum(axis=0)]


def test_the_forces_sum_to_each_bodys_wrench_in_each_world():
    sim = mixed_scene().build(worlds=2)
    sim.step(6)
    sim.reset(worlds=[1])
    assert len(sim.contacts(1)["a"]) == 0 < len(sim.contacts(0)["a"])
    sim.step(10)
    for world in range(2):
        contacts = sim.contacts(world)
        assert contacts["owners"] == [*sim.surface().owners, "floor"]
        assert len(contacts["a"]) > 10 and (contacts["distance"] > 0).all()
        assert (np.vecdot(contacts["force"], contacts["normal"]) > -1e-9).all()
        for owner in contacts["owners"]:
            node, _, copy = owner.rstrip("]").partition("[")
            wanted = sim.read(node, "contact.wrench")[world, int(copy or 0), :3]
            assert wrench_on(contacts, owner, 0)[:3] == pytest.approx(wanted, abs=1e-9)


def test_so_do_those_on_links():
    sim = robot_scene().build()
    sim.step(30)
    contacts, wrenches = sim.contacts(), sim.read("robot", "contact.frame_wrenches")[0, 0]
    assert np.abs(wrenches).max() > 1
    for frame, pose, wrench in zip(
        sim.names("robot").frames, sim.read("robot", FRAMES)[0, 0], wrenches, strict=True
    ):
        if f"robot.{frame}" in contacts["owners"]:
            assert wrench_on(contacts, f"robot.{frame}", pose[:3]) == pytest.approx(wrench, abs=5e-3)


def test_sleeping_contacts_are_where_the_bodies_touch_and_outlast_a_checkpoint(tmp_path):
    scene = on_floor(
        crate=mw.RigidInertial(shape=box(0.1), position=(1, 2, 0.0505), mass=2),
        ball=mw.RigidInertial(shape={"type": "sphere", "radius": 0.02}, position=(1, 2, 0.122), mass=3),
    )
    sim, other = scene.build(), scene.build()
    sim.run(1.0)
    assert sim._engine.stepper.solver.contacts.archive.needed.numpy()[0] > 0
    sim.save(tmp_path / "run.ckpt")
    other.restore(tmp_path / "run.ckpt")
    for contacts in (sim.contacts(), other.contacts()):
        crate, ball = (sim.read(name, "body.pose")[0, 0, :3] for name in ("crate", "ball"))
        assert wrench_on(contacts, "floor", crate) == pytest.approx((0, 0, -5 * G, 0, 0, 0), abs=0.01)
        [top] = np.flatnonzero((contacts["a"] == 1) | (contacts["b"] == 1))
        clearance = ball[2] - crate[2] - 0.07
        assert contacts["distance"][top] == pytest.approx(clearance, abs=1e-5)
        assert contacts["position"][top] == pytest.approx(ball - (0, 0, 0.02), abs=clearance + 1e-5)
        assert contacts["normal"][top] == pytest.approx(
            (0, 0, 1 if contacts["a"][top] == 1 else -1), abs=1e-3
        )


def test_a_scene_in_which_nothing_can_touch_has_none():
    sim = scene_of({"floor": mw.HalfSpace(), "motor": mw.Motor(inertia=1)}).build()
    sim.step()
    assert {name: np.shape(each) for name, each in sim.contacts().items()} == {
        **dict.fromkeys(["a", "b", "distance"], (0,)),
        **dict.fromkeys(["position", "normal", "force"], (0, 3)),
        "owners": (1,),
    }
    with pytest.raises(mw.SceneError, match="worlds"):
        sim.contacts(1)
