"""Memory that runs out, and a device that fails, told in the words that Warp and NumPy use."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import warp as wp

import mime_warp as mw
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Memory
from mime_warp.cli.main import main
from mime_warp.exporters.ports.csv_writer import CsvWriter
from mime_warp.exporters.preview.painter import Painter
from mime_warp.runtime.stepper import Stepper
from mime_warp.solver.contact.contact_set import ContactSet

LOST = "Failed to synchronize device cuda:0: Warp CUDA error 700: an illegal memory access was encountered"


def too_much(*_, **__):
    wp.empty((1 << 30, 1 << 29), dtype=wp.uint8)


def too_much_for_numpy(*_, **__):
    np.empty(1 << 59, np.uint8)


def lost(*_, **__):
    raise RuntimeError(LOST)


def falling_dice():
    scene = mw.Scene(record_every=7)
    scene.add("floor", mw.HalfSpace())
    grid, shape = {"count": (3, 3, 1), "spacing": (0.3, 0.3, 0.3)}, {"type": "box", "size": (0.1, 0.1, 0.1)}
    scene.add("dice", mw.RigidInertial(shape=shape, grid=grid, position=(0, 0, 0.31)))
    return scene


@pytest.mark.parametrize("fail", [too_much, too_much_for_numpy])
def test_a_scene_that_does_not_fit_is_refused(monkeypatch, capsys, fail):
    monkeypatch.setattr(Memory, "zeros", fail)
    with pytest.raises(mw.SceneError, match=r"(?s)limit\.exceeded.*Memory ran out.*fewer worlds"):
        mw.load("scene.toml").build()
    assert main(["run", "scene.toml"]) == 2
    assert "fewer worlds" in capsys.readouterr().err


def test_a_device_that_fails_at_the_build(monkeypatch):
    monkeypatch.setattr(Launcher, "capture", lost)
    with pytest.raises(mw.SimulationError, match=r"device failed while building.*error 700"):
        mw.load("scene.toml").build()


def test_a_buffer_that_cannot_grow_keeps_the_frames_and_their_times(monkeypatch):
    for room in ("first_capacity", "least_capacity"):  # so that their landing outgrows it
        monkeypatch.setattr(ContactSet, room, 0)
    sim = falling_dice().build()
    with (
        monkeypatch.context() as patch,
        pytest.raises(mw.SimulationError, match=r"Memory ran out while stepping.*fewer worlds") as error,
        sim.record(ports="cut.npz"),
    ):
        patch.setattr(Memory, "zeros", too_much)
        sim.step(40)
    assert error.value.worlds == [] and "cut.npz" in error.value.__notes__[-1]
    steps, cut = sim.report()["steps"], np.load("cut.npz")
    assert steps % 7 and cut["time"][-1] == pytest.approx(0.01 * steps) == sim.time[0]
    whole = falling_dice().build()
    whole.step(steps)
    assert cut["dice/body.pose"][-1] == pytest.approx(whole.read("dice", "body.pose"))
    for go_on in (sim.step, sim.reset, lambda: sim.save("run.ck")):
        with pytest.raises(mw.SimulationError, match="cannot go on"):
            go_on()


def test_a_device_that_is_lost_in_a_run(at_step, monkeypatch, capsys):
    def lose(_):
        for owner, name in ((wp, "capture_launch"), (wp.array, "numpy"), (wp.array, "zero_"), (wp, "launch")):
            patch.setattr(owner, name, lost)

    saving = ["--checkpoint", "run.ck", "--checkpoint-every", "4", "--ports", "a.npz"]
    with monkeypatch.context() as patch:
        at_step(7, lose)
        assert main(["run", "scene.toml", *saving, "--preview", "a.png", "--report", "a.json"]) == 1
    told = capsys.readouterr().err
    assert all(part in told for part in ("device failed while stepping", "a.npz", "from step 4"))
    assert np.load("a.npz")["time"] == pytest.approx([0, 0.02, 0.04, 0.06])
    assert main(["run", "scene.toml", *saving, "--resume", "run.ck", "--steps", "6"]) == 0


def test_a_read_that_finds_no_memory_ends_nothing(monkeypatch):
    sim = mw.load("scene.toml").build()
    with monkeypatch.context() as patch:
        patch.setattr(wp.array, "numpy", too_much_for_numpy)
        for read in (
            lambda: sim.read("dice", "body.pose"),
            lambda: sim.time,
            lambda: sim.save("run.ck"),
            sim.surface,
            sim.report,
        ):
            with pytest.raises(mw.SimulationError, match="Memory ran out"):
                read()
    sim.step()
    assert sim.time == pytest.approx([0.01])


def test_a_sound_checkpoint_is_not_called_damaged_for_lack_of_memory(monkeypatch):
    sim = mw.load("scene.toml").build()
    sim.save("run.ck")
    monkeypatch.setattr(wp.array, "assign", too_much)
    with pytest.raises(mw.SimulationError, match="Memory ran out"):
        sim.restore("run.ck")


def test_a_writer_that_finds_no_memory_keeps_the_frames(before_calls, monkeypatch):
    before_calls(CsvWriter, "_record", lambda _, frame: frame.time > 0.05 and too_much_for_numpy())
    monkeypatch.setattr(Painter, "paint", too_much)
    sim = mw.load("scene.toml").build()
    with (
        pytest.raises(mw.SimulationError, match=r"Memory ran out while writing.*a\.csv.*fewer ports"),
        sim.record(ports="a.csv", preview="a.png"),
    ):
        sim.step(10)
    assert len(Path("a.csv").read_text().splitlines()) == 1 + 3


def test_other_errors_are_left_as_they_are(monkeypatch):
    def mistake(*_):
        raise RuntimeError("Error launching kernel 'mine', passed 2 arguments but kernel requires 3.")

    sim = mw.load("scene.toml").build()
    monkeypatch.setattr(Stepper, "advance", mistake)
    with pytest.raises(RuntimeError) as error:
        sim.step()
    assert type(error.value) is RuntimeError


LIMITED = r"""
import re, resource
import numpy as np
import mime_warp as mw

def allow(more):
    size = 1024 * int(re.search(r"VmSize:\s*(\d+)", open("/proc/self/status").read())[1])
    resource.setrlimit(resource.RLIMIT_AS, (size + more, resource.getrlimit(resource.RLIMIT_AS)[1]))

scene = mw.load("scene.toml")
sim = scene.build("cpu", worlds=500, threads=1)
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")


def under_a_limit(program):
    command = [sys.executable, "-c", LIMITED + program]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@linux
def test_under_a_real_limit_fewer_worlds_can_then_be_built():
    program = """
allow(200 << 20)
try:
    scene.build("cpu", worlds=200_000, threads=1)
except mw.SceneError as error:
    print(error)
    scene.build("cpu", worlds=10, threads=1).step()
"""
    assert "Memory ran out while building" in under_a_limit(program)


@linux
def test_the_files_close_when_no_memory_is_left():
    program = """
hoard = []
try:
    with sim.record(usd="a.usdc", ports="a.npz"):
        sim.step(20)
        allow(1 << 20)
        while True:
            hoard.append(np.empty(1 << 16, np.uint8))
except MemoryError:
    pass
"""
    under_a_limit(program)
    assert len(np.load("a.npz")["time"]) == 11
    assert Path("a.usdc").stat().st_size
