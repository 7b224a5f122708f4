import pytest
import warp as wp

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
    assert capsys.readouterr().out.count(" ok") == len(doctor.STEPS)


@pytest.mark.parametrize("error", [1.05, float("nan")])
def test_it_sees_a_device_that_is_wrong(error, monkeypatch, capsys):
    run = doctor._run

    def askew(name, steps, device, threads):
        outcome = run(name, steps, device, threads)
        return outcome if threads == 1 else outcome._replace(moves=error * outcome.moves)

    monkeypatch.setattr(doctor, "STEPS", {"chain": 3})
    monkeypatch.setattr(doctor, "_run", askew)
    assert main(["doctor", "--device", "cpu"]) == 1
    assert "WRONG" in capsys.readouterr().out
