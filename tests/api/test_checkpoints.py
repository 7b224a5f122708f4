import numpy as np
import pytest
from scenes import everything, magnetic_scene, matter_scene, mixed_scene, robot_scene


def counts(sim):
    return {key: value for key, value in sim.report().items() if key != "seconds"}


@pytest.mark.parametrize(
    ("make", "steps"), [(mixed_scene, 9), (magnetic_scene, 70), (robot_scene, 12), (matter_scene, 7)]
)
def test_a_restored_run_goes_on_bit_for_bit(make, steps, tmp_path):
    sim, resumed = make().build("cpu", 2), make().build("cpu", 2)
    sim.step(2)
    sim.reset(worlds=1)
    sim.step(steps)
    sim.save(tmp_path / "run.ckpt")
    sim.step(steps // 2)
    for _ in range(2):  # into a fresh simulation, and into one whose scratch is of a later time
        resumed.restore(tmp_path / "run.ckpt")
        resumed.step(steps // 2)
        assert np.array_equal(everything(resumed), everything(sim))
        assert counts(resumed) == counts(sim)
    assert sim.report()["max_contacts"] > 0
