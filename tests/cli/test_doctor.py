from pathlib import Path

import numpy as np
import pytest
import warp as wp

import mime_warp as mw
from mime_warp import examples
from mime_warp.cli import doctor
from mime_warp.cli.main import main


@pytest.mark.skipif(wp.is_cuda_available(), reason="there is a GPU")
def test_without_a_gpu_it_says_so(capsys):
    assert main(["doctor"]) == 0
    said = capsys.readouterr().out
    assert "cores" in said and "no GPU" in said
    assert main(["doctor", "--device", "cuda"]) == 2


def test_it_holds_a_device_against_the_cpu(device, capsys):
    assert main(["doctor", "--device", device]) == 0
    assert capsys.readouterr().out.count(" ok") == len(doctor.CASES)


@pytest.mark.parametrize("error", [1.05, float("nan")])
def test_it_sees_a_device_that_is_wrong(error, monkeypatch, capsys):
    run = doctor._run

    def askew(case, device, threads):
        outcome = run(case, device, threads)
        return outcome if threads == 1 else outcome._replace(moves=error * outcome.moves)

    monkeypatch.setattr(doctor, "CASES", {"chain": doctor.Case("chain", 3)})
    monkeypatch.setattr(doctor, "_run", askew)
    assert main(["doctor", "--device", "cpu"]) == 1
    assert "WRONG" in capsys.readouterr().out


def test_its_robot_touches_something():
    case = doctor.CASES["a robot in contact"]
    sim = mw.load(Path(examples.__file__).with_name(f"{case.example}.toml")).build()
    sim.step(case.steps)
    assert np.abs(sim.read("robot", "contact.frame_wrenches")).max() > 0.1
