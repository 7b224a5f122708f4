"""The CPU's threads, and the lists that spare idle islands, change no bit of any result."""

import json
import threading

import numpy as np
import pytest
import warp as wp
from scenes import box, codes, magnetic_scene, matter_scene, mixed_scene, on_floor, robot_scene

import mime_warp as mw
from mime_warp.backend import thread_pool
from mime_warp.backend.active_lists import ActiveList
from mime_warp.backend.launcher import Launcher
from mime_warp.cli.main import main
from mime_warp.solver.contact.contact_set import ContactSet

SCENES = pytest.mark.parametrize(
    ("make", "steps"), [(mixed_scene, 12), (magnetic_scene, 90), (matter_scene, 8), (robot_scene, 15)]
)


def all_of(sim):
    return np.hstack([sim._engine.stepper.read(*key).ravel() for key in sim._engine.start])


def stepped(make, steps, threads=1):
    sim = make().build("cpu", worlds=3, threads=threads)
    sim.step(2)
    sim.reset(worlds=[1])  # so that the worlds differ
    sim.step(steps)
    return sim


@SCENES
def test_the_number_of_threads_changes_nothing(make, steps, shared_out, monkeypatch):
    alone = stepped(make, steps)
    monkeypatch.setattr(ContactSet, "least_capacity", 0)
    together = stepped(make, steps, threads=2)
    assert (alone.report()["threads"], together.report()["threads"]) == (1, 2)
    assert together.report()["max_contacts"] > 5
    assert np.array_equal(all_of(together), all_of(alone))


def test_nor_do_more_threads_than_cores(shared_out):
    assert np.array_equal(all_of(stepped(mixed_scene, 1, threads=5)), all_of(stepped(mixed_scene, 1)))


@SCENES
def test_listing_the_busy_islands_changes_nothing(make, steps, monkeypatch):
    monkeypatch.setattr(ActiveList, "few_bodies", 1 << 20)
    unlisted = stepped(make, steps)
    monkeypatch.setattr(ActiveList, "few_bodies", 0)
    assert np.array_equal(all_of(stepped(make, steps)), all_of(unlisted))


def test_batches_change_nothing(monkeypatch):
    batched = stepped(mixed_scene, 12)
    monkeypatch.setattr(Launcher, "may_batch", False)
    assert np.array_equal(all_of(stepped(mixed_scene, 12)), all_of(batched))


def test_each_thread_replays_a_graph_until_the_cores_are_found_taken(shared_out, monkeypatch):
    sim, launch, seen = mixed_scene().build("cpu", threads=2), wp.capture_launch, set()
    monkeypatch.setattr(wp, "capture_launch", lambda graph: (seen.add(threading.get_ident()), launch(graph)))
    monkeypatch.setattr(thread_pool, "LOAD_WINDOW", 0.0)
    monkeypatch.setattr(thread_pool, "LEAST_CORE_FRACTION", 2.0)
    monkeypatch.setattr(thread_pool.ThreadPool, "patient", False)
    sim.step()
    assert len(seen) == 2
    seen.clear()
    sim.step()
    assert len(seen) == 1
    solo = mixed_scene().build("cpu", threads=1)
    solo.step(2)
    assert np.array_equal(all_of(sim), all_of(solo))


def test_a_thread_that_fails_leaves_none_waiting(shared_out, monkeypatch):
    sim, launch = mixed_scene().build("cpu", threads=2), wp.capture_launch

    def failing(graph):
        if threading.current_thread() is not threading.main_thread():
            raise RuntimeError("replay failed")
        launch(graph)

    monkeypatch.setattr(wp, "capture_launch", failing)
    with pytest.raises(RuntimeError, match="replay failed"):
        sim.step()


def test_a_large_scene_takes_every_core_and_a_small_one_takes_one():
    def threads(count):
        cubes = mw.RigidInertial(
            shape=box(0.1), position=(0, 0, 1), grid={"count": count, "spacing": (1, 1, 1)}
        )
        return on_floor(cubes=cubes).build("cpu").report()["threads"]

    assert threads((2, 1, 1)) == 1
    assert min(thread_pool.usable_cores(), 16) <= threads((10, 10, 7)) <= thread_pool.usable_cores()


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2", True])
def test_a_bad_number_of_threads_is_refused(threads):
    with pytest.raises(mw.SceneError) as error:
        mixed_scene().build(threads=threads)
    assert codes(error) == ["setting.invalid"]


def test_the_report_breaks_a_step_down_by_stage(tmp_path):
    mixed_scene().save(tmp_path / "scene.toml")
    command = ["run", str(tmp_path / "scene.toml"), "--steps", "12", "--threads", "2", "--stages"]
    assert main(command) == 2
    assert main([*command, "--report", str(tmp_path / "report.json")]) == 0
    report = json.loads((tmp_path / "report.json").read_text())
    assert {"laws", "free motion", "search", "linear solves", "commit"} <= set(report["stages"])
    assert min(report["stages"].values()) > 0
    assert sum(report["stages"].values()) <= report["seconds"]["stepping"]
    assert mixed_scene().build().report()["stages"] is None
