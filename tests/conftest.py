from pathlib import Path

import pytest

from mime_warp.solver.crew import Crew
from mime_warp.solver.launcher import Launcher

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public meshes, scenes and collision queries that lies beside the checkout."""
    if not (SHARED / "files").is_dir():
        pytest.skip("the public test files are not at ../shared")
    return SHARED


@pytest.fixture
def shared_out(monkeypatch):
    """Even the smallest launch is shared among the threads."""
    monkeypatch.setattr(Launcher, "grain", 2)
    monkeypatch.setattr(Launcher, "workload", 1)
    monkeypatch.setattr(Crew, "patient", True)


def pytest_addoption(parser):
    parser.addoption("--scenes", type=int, default=12, help="how many random scenes to run")


def pytest_generate_tests(metafunc):
    if "scene_seed" in metafunc.fixturenames:
        metafunc.parametrize("scene_seed", range(metafunc.config.getoption("scenes")))
