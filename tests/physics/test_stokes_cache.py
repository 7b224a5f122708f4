"""A shape's Stokes solve is kept on disk."""

import numpy as np
import pytest
from scenes import box, scene_of

import mime_warp as mw
from mime_warp.core.caches import remembered
from mime_warp.fluids import responses


def test_a_second_check_does_not_solve_again(monkeypatch):
    nodes = {"cube": mw.RigidInertial(shape=box(1e-3)), "oil": mw.Drag(on="cube", viscosity=1)}
    responses._shape_of.cache_clear()
    assert scene_of(nodes).check() == []
    responses._shape_of.cache_clear()  # as in a new process
    monkeypatch.setattr(responses, "SurfaceSolver", lambda corners: pytest.fail("it solved again"))
    assert scene_of(nodes).check() == []
    assert responses._shape_of.cache_info().misses == 1


def test_a_damaged_or_unwritable_cache_only_costs_time(monkeypatch, tmp_path):
    def value(inputs, number):
        return remembered("topic", inputs, lambda: {"x": np.array(number)})["x"]

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert [value(b"a", 1), value(b"a", 2)] == [1, 1]
    [file] = tmp_path.rglob("*.npz")
    file.write_bytes(file.read_bytes()[:40])
    assert [value(b"a", 3), value(b"a", 4), value(b"b", 5)] == [3, 3, 5]
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))  # no folder can be made in it
    assert [value(b"a", 6), value(b"a", 7)] == [6, 7]
