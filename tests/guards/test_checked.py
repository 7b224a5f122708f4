"""`make guards` runs this folder with MIME_WARP_CHECKED=1: with bounds checks, and CUDA's memory layout."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scenes import magnetic_scene, matter_scene, mixed_scene, robot_scene, staggered

from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Role

# The array is the middle of a larger one, so that an index which is not checked does no harm.
READ_ONE = """
import sys
import warp as wp
from mime_warp.kernels.base.warp_internals import OPTIONS

wp.set_module_options(OPTIONS)

@wp.kernel
def read(values: wp.array(dtype=int), index: int):
    values[0] = values[index]

whole = wp.zeros(8, dtype=int, device="cpu")
for index in sys.argv[1:]:
    wp.launch(read, 1, [whole[2:6], int(index)], device="cpu")
    print("read", index, flush=True)
"""


@pytest.mark.parametrize(("checked", "bad"), [("0", "4"), ("1", "4"), ("1", "-1")])
def test_a_bad_index_stops_a_checked_run(checked, bad, tmp_path):
    (tmp_path / "read_one.py").write_text(READ_ONE)
    done = subprocess.run(
        [sys.executable, "read_one.py", "3", bad],
        cwd=tmp_path,
        env=os.environ | {"MIME_WARP_CHECKED": checked},
        capture_output=True,
        text=True,
    )
    assert "read 3" in done.stdout, done.stderr
    assert (f"read {bad}" in done.stdout) == (done.returncode == 0) == (checked == "0")


def test_a_checked_run_lays_worlds_side_by_side(monkeypatch):
    monkeypatch.setattr(Launcher, "as_on_cuda", 1 << 20)
    strides = Launcher("cpu").by_world(Role.SCRATCH, 2, 5, int).strides
    assert strides == ((4, 8) if os.environ.get("MIME_WARP_CHECKED") == "1" else (20, 4))


@pytest.mark.parametrize(
    ("make", "steps"), [(mixed_scene, 12), (magnetic_scene, 90), (matter_scene, 8), (robot_scene, 15)]
)
def test_two_worlds_that_differ_step_as_on_cuda(make, steps, monkeypatch):
    """One world is laid out alike either way, and two that are equal would hide a mix-up."""

    plain = staggered(make(), 3, steps)
    assert np.abs(plain[0, 1:] - plain[1, 1:]).max() > 1e-3
    monkeypatch.setattr(Launcher, "as_on_cuda", 1 << 20)
    monkeypatch.setattr(Launcher, "shuffled", 0.618)
    assert np.array_equal(staggered(make(), 3, steps), plain)
