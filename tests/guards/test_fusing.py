"""The kernels that a GPU fuses into one block, run in the blocks that Warp emulates on the CPU."""

import numpy as np
import pytest
import warp as wp
from scenes import box, matter_scene, on_floor, robot_scene, staggered

import mime_warp as mw
from mime_warp.backend import fusing, programs
from mime_warp.backend.compiling import compile_work
from mime_warp.backend.launcher import Launcher


@pytest.fixture
def fused(monkeypatch):
    """Switches fusing on, for what is built after the call."""

    def switch():
        monkeypatch.setattr(wp.config, "enable_cpu_blocks", True)
        monkeypatch.setattr(Launcher, "as_on_cuda", 1 << 20)
        monkeypatch.setattr(Launcher, "fuses", True)

    return switch


def heap(across=3):
    grid = {"count": (across, across, 4), "spacing": (0.13, 0.13, 0.125)}
    start = {"position": (0, 0, 0.07), "orientation": (1, 0.1, 0.05, 0), "velocity": (0, 0, -1)}
    return on_floor(cubes=mw.RigidInertial(shape=box(0.1), grid=grid, **start))


@pytest.mark.parametrize(("make", "steps"), [(heap, 8), (matter_scene, 8), (robot_scene, 15)])
def test_fusing_changes_nothing(make, steps, fused):
    plain = staggered(make(), 2, steps)
    fused()
    assert np.array_equal(staggered(make(), 2, steps), plain)
    assert any("while holds" in source and "choose_alpha" in source for source, _ in fusing.KERNELS)


def test_the_report_counts_the_launches_that_a_gpu_makes(fused, monkeypatch):
    timed = heap().build("cpu", stages=True)
    timed.step(8)
    fused()
    sim, made = heap().build("cpu"), []
    sim.step(8)  # so that its buffers have grown
    sim.reset()
    timed.reset()
    before = timed.report()["launches"]
    timed._engine.stepper.advance(8)
    stepper = sim._engine.stepper

    def watch(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *args, **options: (made.append(name), original(*args, **options))
        )

    for owner, name in ((wp, "launch"), (wp, "copy"), (wp.array, "zero_")):
        watch(owner, name)
    for name in ("radix_sort_pairs", "array_scan"):
        watch(wp.utils, name)
    stepper.timekeeper.mailbox[:] = [8, 0, 0, 1]
    work = compile_work(stepper.launch, stepper.run).work
    made.clear()
    work()  # outside a graph, each launch is a call
    assert timed.report()["launches"] - before == len(made) > 100
    assert sim.report()["launches"] is None


def test_a_large_scene_is_not_left_to_one_block():
    stepper = heap().build("cpu", worlds=200)._engine.stepper
    parts = programs.fused_in(programs.fuse(stepper.launch.outline(stepper.run)))
    names = {call.kernel.key for each in parts for call in programs.calls_in(each.parts)}
    assert "clear_words" in names and not names & {"multiply_rows", "multiply_contacts", "sweep_bodies"}
