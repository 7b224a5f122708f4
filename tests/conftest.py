from pathlib import Path

import pytest
import warp as wp

from mime_warp.backend.devices import choose_device
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.thread_pool import ThreadPool
from mime_warp.simulation import engine

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public meshes, scenes and collision queries that lies beside the checkout."""
    if not (SHARED / "files").is_dir():
        pytest.skip("the public test files are not at ../shared")
    return SHARED


@pytest.fixture
def record_property(record_property):
    """As text, since pytest-xdist cannot pass NumPy's numbers between its processes."""
    return lambda name, value: record_property(name, str(value))


@pytest.fixture
def shared_out(monkeypatch):
    """Even the smallest launch is shared among the threads."""
    monkeypatch.setattr(Launcher, "least_shared", 2)
    monkeypatch.setattr(Launcher, "workload", 1)
    monkeypatch.setattr(ThreadPool, "patient", True)


@pytest.fixture(scope="session", autouse=True)
def device(request):
    """Where the tests run: it is what "auto" takes, and Warp's default."""
    chosen = choose_device(request.config.getoption("device"))
    with pytest.MonkeyPatch.context() as patch, wp.ScopedDevice(chosen):
        patch.setattr(
            engine, "choose_device", lambda name, work: chosen if name == "auto" else choose_device(name)
        )
        yield chosen


def pytest_addoption(parser):
    parser.addoption("--device", default="auto", help="cpu, cuda or cuda:N")
    parser.addoption("--scenes", type=int, default=12, help="how many random scenes to run")
    parser.addoption("--long", action="store_true", help="also run the tests that are marked long")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("long"):
        config.hook.pytest_deselected(items=[each for each in items if each.get_closest_marker("long")])
        items[:] = [each for each in items if not each.get_closest_marker("long")]


def pytest_generate_tests(metafunc):
    if "scene_seed" in metafunc.fixturenames:
        metafunc.parametrize("scene_seed", range(metafunc.config.getoption("scenes")))
