"""A run that is stopped and resumed writes the very files of one that was not."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mime_warp as mw
from mime_warp.cli import checkpointing
from mime_warp.cli.main import main
from mime_warp.exporters.files.frame_log import FrameLog
from mime_warp.simulation import access
from mime_warp.simulation.checkpoints.contents import save
from mime_warp.simulation.recording.recorder import Recording

SUFFIXES = (".usdc", ".npz", ".csv", ".mcap")
SAVING = ["--checkpoint", "run.ck", "--checkpoint-every", "7"]


def run(stem, steps=41):
    outputs = ["-o", f"{stem}.usdc", "--ports", f"{stem}.npz", "--ports", f"{stem}.csv"]
    outputs += ["--ports", f"{stem}.mcap", "--arrows", "contact.wrench"]
    return ["run", "scene.toml", "--device", "cpu", "--steps", str(steps), *outputs]


def contents(stem):
    return [Path(stem + suffix).read_bytes() for suffix in SUFFIXES]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_run_that_is_killed_and_resumed_ends_bit_identical():
    for suffix in SUFFIXES:
        Path(f"a{suffix}").write_text("precious")
    command = [sys.executable, "-m", "mime_warp", *run("a", 100_000_000), *SAVING]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while not (Path("run.ck").exists() and Path("run.ck.frames").stat().st_size > 8000):
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.01)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    assert set(contents("a")) == {b"precious"}
    assert any(Path().glob(".mime-warp-*"))
    saved = int(np.load("run.ck")["clocks"][0])
    assert saved > 0 and saved % 7 == 0
    assert main([*run("a", saved + 31), "--resume", "run.ck"]) == 0
    assert main(run("b", saved + 31)) == 0
    assert contents("a") == contents("b")
    assert np.ptp(np.load("a.npz")["dice/body.pose"][-10:], axis=0).max() > 1e-3
    assert not any(Path().glob(".mime-warp-*/owner"))


def test_resuming_after_ctrl_c_and_then_after_the_end(at_step, capsys):
    assert main(run("b")) == main(run("c")) == 0
    assert contents("b") == contents("c")
    at_step(10, lambda _: signal.raise_signal(signal.SIGINT))
    assert main([*run("a"), *SAVING]) == 130
    assert "from step 11, add --resume 'run.ck'" in capsys.readouterr().err
    assert main([*run("a", 23), "--resume", "run.ck", "--checkpoint", "other.ck"]) == 0
    for _ in range(2):  # the second has no step left to take
        assert main([*run("a"), "--resume", "other.ck", "--checkpoint", "other.ck"]) == 0
        assert contents("a") == contents("b")
    assert main([*run("a", 40), "--resume", "other.ck"]) == 2
    assert main([*run("a", 50), "--resume", "other.ck", "--set", "nodes.dice.density=5"]) == 2
    assert main([*run("a"), "--resume", "missing.ck"]) == 2
    assert contents("a") == contents("b")


@pytest.mark.parametrize("marks", [1, 2])
def test_a_death_between_the_frames_and_their_checkpoint(monkeypatch, marks):
    assert main([*run("a", 9), *SAVING]) == main(run("b")) == 0
    mark, left = FrameLog.mark, list(range(marks))

    def mark_and_die(frame_log, file):
        mark(frame_log, file)
        if not left.pop():
            raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(FrameLog, "mark", mark_and_die)
        main([*run("a"), *SAVING, "--resume", "run.ck"])
    assert np.load("run.ck")["clocks"][0] == (9, 14)[marks - 1]
    assert main([*run("a"), "--resume", "run.ck"]) == 0
    assert contents("a") == contents("b")


@pytest.mark.parametrize("loss", ["missing", "cut short", "of another run", "with a frame of another run"])
def test_without_its_frames_a_resumed_run_says_so_and_keeps_the_first_part(capsys, loss):
    assert main([*run("a", 9), *SAVING]) == main(run("b")) == 0
    first, frames = contents("a"), Path("run.ck.frames")
    if loss == "cut short":
        os.truncate(frames, frames.stat().st_size - 1)
    elif loss == "missing":
        frames.unlink()
    else:
        assert main([*run("c", 9), "--checkpoint", "c.ck", "--set", "nodes.dice.density=5"]) == 0
        theirs = Path("c.ck.frames").read_bytes()
        frames.write_bytes(theirs if loss == "of another run" else frames.read_bytes()[:-200] + theirs[-200:])
    assert main([*run("a"), "--resume", "run.ck"]) == 0
    assert "recordings begin late" in capsys.readouterr().err
    assert contents("a") == first
    rest, whole = np.load("a.partial.npz"), np.load("b.npz")
    assert rest["time"][0] == 0.09
    assert all(np.array_equal(rest[key][1:], whole[key][5:]) for key in whole)


@pytest.mark.parametrize("other", ["--set nodes.dice.density=5", "--worlds 2"])
def test_the_checkpoint_of_another_scene_is_not_replaced(capsys, other):
    assert main([*run("a", 9), *SAVING]) == 0
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main([*run("a"), *SAVING, *other.split()]) == 2
    assert "This run would replace it" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("step", [0, 8], ids=["before its first save", "after"])
def test_a_checkpoint_serves_one_run_at_a_time(at_step, step):
    assert main(run("b")) == 0
    Path("link.ck").symlink_to("run.ck")
    others = []

    def intrude(engine):
        command = [sys.executable, "-m", "mime_warp", *run("c"), "--checkpoint", "link.ck"]
        others.append(subprocess.run(command, capture_output=True, text=True))
        with pytest.raises(mw.SceneError, match="Another run"):
            save(engine, "run.ck")

    at_step(step, lambda engine: others or intrude(engine))
    assert main([*run("a", 9), *SAVING]) == 0
    assert others[0].returncode == 2 and "Another run is saving" in others[0].stderr
    assert main([*run("a"), *SAVING, "--resume", "run.ck"]) == 0
    assert contents("a") == contents("b")
    assert not any(Path().glob(".*"))


def test_a_checkpoint_that_moves_on_while_it_is_resumed_gets_no_later_frames(before_calls):
    assert main([*run("a", 9), *SAVING]) == main([*run("a", 14), "--checkpoint", "later.ck"]) == 0

    def move_on(*_):
        for suffix in ("", ".frames"):
            shutil.copy(f"later.ck{suffix}", f"run.ck{suffix}")

    before_calls(Recording, "running", move_on)
    assert main([*run("b", 16), "--resume", "run.ck"]) == 0
    assert np.load("b.npz")["time"] == pytest.approx([0.09, 0.1, 0.12, 0.14, 0.16])


def test_frames_in_format_1_still_resume():
    for file in (Path(__file__).parent / "format_1").glob("*.*"):
        shutil.copy(file, file.name)
    for steps in (12, 14):  # the second from what the first has saved
        assert main([*run("a", steps), *SAVING, "--resume", "run.ck"]) == 0
        ports = np.load("a.npz")
        assert ports["time"] == pytest.approx(np.arange(0, steps + 1, 2) / 100)
        assert ports["dice/body.pose"][0, 0, :, 2] == pytest.approx([0.1, 0.3])


def test_frames_of_other_steps_are_not_joined_on():
    assert main([*run("a", 9), *SAVING]) == 0
    assert main([*run("b", 15), "--resume", "run.ck", "--set", "record.every=5"]) == 0
    assert np.load("b.npz")["time"] == pytest.approx([0.09, 0.1, 0.15])


def test_a_checkpoint_that_can_no_longer_be_written_fails_the_run(at_step, capsys):
    Path("saves").mkdir()
    at_step(9, lambda _: Path("saves/run.ck").unlink() or Path("saves/run.ck").mkdir())
    assert main([*run("a"), "--checkpoint", "saves/run.ck", "--checkpoint-every", "7"]) == 1
    assert "it is a folder" in capsys.readouterr().err
    assert np.load("a.npz")["time"][-1] == pytest.approx(0.14)


def test_a_failure_leaves_the_checkpoint_from_before_it(at_step, monkeypatch):
    monkeypatch.setattr(checkpointing, "INTERVAL", 0.0)
    at_step(5, lambda engine: access.array(engine, "push", "torque")[1].fill_(np.nan))
    assert main([*run("a", 12), "--worlds", "2", "--checkpoint", "run.ck"]) == 1
    assert np.load("run.ck")["clocks"].tolist() == [5, 5]


def test_forgetting_to_resume_and_pressing_ctrl_c_loses_nothing(at_step, capsys):
    assert main([*run("a", 9), *SAVING]) == main(run("b")) == 0
    at_step(2, lambda _: signal.raise_signal(signal.SIGINT))
    assert main([*run("c"), *SAVING]) == 130
    assert "The first save replaces 'run.ck'" in capsys.readouterr().err
    for checkpoint, step in (("run.ck", 9), ("run.partial.ck", 3)):
        assert np.load(checkpoint)["clocks"].tolist() == [step]
        assert main([*run(f"from{step}"), "--resume", checkpoint]) == 0
        assert contents(f"from{step}") == contents("b")
