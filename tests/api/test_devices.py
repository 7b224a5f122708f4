"""What "auto" takes on a machine that has a GPU."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import warp as wp
from scenes import box, on_floor

import mime_warp as mw
from mime_warp import examples
from mime_warp.backend.devices import choose_device
from mime_warp.simulation import engine


def cubes(count):
    grid = {"count": (count, 1, 1), "spacing": (1, 1, 1)}
    return on_floor(cubes=mw.RigidInertial(shape=box(0.1), position=(0, 0, 1), grid=grid))


def jelly(cells):
    return on_floor(jelly=mw.SoftBody(shape=box(0.1, cells=(cells,) * 3), young=1e5, position=(0, 0, 1)))


def example(name):
    return mw.load(Path(examples.__file__).with_name(f"{name}.toml"))


class Chosen(Exception):
    pass


@pytest.mark.parametrize(
    ("make", "size", "worlds", "wanted", "expected"),
    [
        (cubes, 200, 1, "auto", "cpu"),
        (cubes, 200, 1, "cuda", "cuda:0"),
        (cubes, 200, 64, "auto", "cuda:0"),
        (cubes, 5000, 1, "auto", "cuda:0"),
        (cubes, 5000, 1, "cpu", "cpu"),
        (jelly, 3, 1, "auto", "cpu"),
        (jelly, 16, 1, "auto", "cuda:0"),
        (example, "magnet_arm", 16, "auto", "cpu"),
        (example, "magnet_arm", 1024, "auto", "cuda:0"),
    ],
)
def test_auto_keeps_a_small_scene_on_the_cpu(make, size, worlds, wanted, expected, monkeypatch):
    def stop(*arguments):
        raise Chosen(choose_device(*arguments))

    monkeypatch.setattr(wp, "get_cuda_devices", lambda: [SimpleNamespace(alias="cuda:0")])
    monkeypatch.setattr(engine, "choose_device", stop)
    with pytest.raises(Chosen, match=expected):
        make(size).build(wanted, worlds)
