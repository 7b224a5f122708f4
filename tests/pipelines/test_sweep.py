import os
import pickle
import re
import shutil
import signal
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import psutil
import pytest
from scenes import PANDA
from sweeping import COMMAND, MESH, SLOW, SLOW_SPEEDS, SPEED, column, points_kept, until, write_scene

from mime_warp.cli import sweep as command
from mime_warp.cli.main import main
from mime_warp.core.files import caching_reads
from mime_warp.pipelines import worker
from mime_warp.pipelines.grid import Grid
from mime_warp.pipelines.pools import Lost, attempt
from mime_warp.pipelines.sources import SceneSources
from mime_warp.scene.scene import LoadedScene

DENSITY = "nodes.puck.density"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scene()


class InlinePool:
    """Works in this process, which saves starting one, and lets a test say which batches die."""

    capacity = 1

    def __init__(self):
        self.batches, self.ended, self.dies = [], [], lambda batch: False

    def submit(self, ticket, work, batch):
        self.batches.append(batch)
        outcome = Lost("test") if self.dies(batch) else attempt(work, pickle.loads(pickle.dumps(batch)))
        self.ended.append((ticket, outcome))

    def wait(self):
        return self.ended.pop(0)

    def close(self):
        pass


@pytest.fixture
def pool(monkeypatch):
    pool = InlinePool()
    monkeypatch.setattr(command, "LocalPool", lambda processes: pool)
    return pool


def sweep(*varied, more=()):
    return main(["sweep", "scene.toml", "-o", "out.csv", *(f"--vary={each}" for each in varied), *more])


def test_a_grid_on_two_processes_is_batched_where_it_can_be():
    varied = f"{DENSITY}=1,2,4", "world.duration=1,2", "nodes.push.force=[2,0,0],[-4,0,0]"
    assert sweep(*varied, more=["--processes", "2"]) == 0
    expected = [6 * force * time / density for density in (1, 2, 4) for time in (1, 2) for force in (2, -4)]
    assert column(SPEED, float) == pytest.approx(expected)
    assert column(DENSITY, int) == [1] * 4 + [2] * 4 + [4] * 4
    assert column("nodes.push.force")[:2] == ["[2, 0, 0]", "[-4, 0, 0]"]
    assert set(zip(*map(column, ("status", "worlds", "format")), strict=True)) == {("ok", "6", "1")}


@pytest.mark.parametrize("worlds", [1, 4])
def test_a_block_slides_as_coulomb_says_with_or_without_batches(pool, worlds):
    Path("scene.toml").write_text(
        '[nodes.floor]\nkind = "half_space"\n[nodes.puck]\nkind = "rigid_inertial"\nposition = [0, 0, 0.05]\n'
        'shape = { type = "box", size = [0.4, 0.4, 0.1] }\n'
    )
    varied = "contact.default.friction=0.1,0.3", "nodes.puck.velocity=[2,0,0],[3,0,0]"
    assert sweep(*varied, more=["--worlds", str(worlds), "--duration", "0.5"]) == 0
    expected = [speed - friction * 9.81 * 0.5 for friction in (0.1, 0.3) for speed in (2, 3)]
    assert column(SPEED, float) == pytest.approx(expected, abs=0.02)
    assert column("worlds", int) == [worlds] * 4


def test_a_setting_that_worlds_share_keeps_no_other_from_being_batched(pool):
    varied = "nodes.puck.grid.count=[1,1,1],[2,1,1]", f"{DENSITY}=1,2,3"
    assert sweep(*varied, more=["--set=nodes.puck.grid.spacing=[2,0,0]"]) == 0
    assert column("worlds", int) == [3] * 6


def test_each_point_of_a_batch_has_its_own_notes(pool):
    coils = '--set=nodes.coils={kind="uniform_rotating", magnitude=1, frequency=1, start=[1,0,1]}'
    assert sweep("nodes.coils.axis=[0,0,1],[0,1,0],[1,0,0]", more=[coils]) == 0
    assert column("worlds", int) == [3] * 3
    assert ["not across" in (note or "") for note in column("message")] == [True, False, True]


def test_a_stage_is_run_again_when_a_layer_of_it_changes(pool):
    Path("scene.usda").write_text("#usda 1.0\n(subLayers = [@body.usda@]\nmetersPerUnit = 1)\n")
    for speed in (1, 2):
        Path("body.usda").write_text(
            '#usda 1.0\ndef Sphere "puck" (apiSchemas = ["PhysicsRigidBodyAPI", "PhysicsCollisionAPI"])\n'
            f"{{\nvector3f physics:velocity = ({speed}, 0, 0)\n}}\n"
        )
        assert main(["sweep", "scene.usda", "-o", "out.csv", "--vary=world.dt=0.1", "--steps=1"]) == 0
        assert column(SPEED, float) == pytest.approx([speed])


@pytest.mark.parametrize(
    ("durations", "more", "share"), [("1,2", [], 4), ("1", [], 8), ("1", ["--threads=3"], 3)]
)
def test_each_process_has_its_share_of_the_cores(pool, monkeypatch, durations, more, share):
    given, build = [], worker.build_engine
    monkeypatch.setattr(
        worker, "build_engine", lambda *first, **rest: given.append(first[-1]) or build(*first, **rest)
    )
    monkeypatch.setattr(command, "usable_cores", lambda: 8)
    pool.capacity = 4
    assert sweep(f"world.duration={durations}", more=more) == 0
    assert set(given) == {share}


def test_statistics_over_the_frames(pool):
    measures = [f"--measure=puck/body.twist{each}" for each in ("", ":mean", ":min", ":max")]
    assert sweep(f"{DENSITY}=12,6", more=[*measures, "--steps=4"]) == 0
    for prefix, speed in {"": 0.4, "mean ": 0.25, "min ": 0.1, "max ": 0.4}.items():
        assert column(prefix + SPEED, float) == pytest.approx([speed, 2 * speed])
    assert "body.pose" not in Path("out.csv").read_text()


def test_points_that_are_refused_or_fail_lose_no_others(pool, capsys):
    assert sweep(f"{DENSITY}=-1,3,'heavy',4", "nodes.push.torque=[0,0,0],[1e30,1e30,0]") == 1
    assert column("status") == ["refused", "refused", "ok", "failed"] * 2
    assert column(SPEED, float)[2::4] == pytest.approx([4, 3])
    assert column(SPEED)[3] is None and "not finite" in column("message")[3]
    assert DENSITY in column("message")[0]
    assert "6 of 8 points" in capsys.readouterr().err


def test_a_point_that_kills_its_process_is_singled_out_and_tried_again_next_time(pool):
    pool.dies = lambda batch: (
        len(batch.changes) < 5 and (batch.scene.nodes["puck"].density == 3 or {DENSITY: 3} in batch.changes)
    )
    assert sweep(f"{DENSITY}=1:6:6", more=["--worlds=4"]) == 1
    assert column("status") == ["ok", "ok", "failed", "ok", "ok", "ok"]
    assert "died 3 times" in column("message")[2]
    pool.__init__()
    assert sweep(f"{DENSITY}=1:6:6") == 0
    assert column(SPEED, float) == pytest.approx(12 / np.arange(1, 7))
    assert len(pool.batches) == 1


def test_only_what_is_unchanged_is_resumed(pool, capsys):
    def done_before(*arguments, **more):
        assert sweep(*arguments, **more) == 0
        return capsys.readouterr().err.partition("of which ")[2][:1]

    assert done_before(f"{DENSITY}=1,2") == ""
    with open("out.csv.resume", "a") as results_log:
        results_log.write('\n{"files": {"torn')
    assert done_before(f"{DENSITY}=3,2,1") == "2"
    assert done_before(f"{DENSITY}=3,2,1") == "3"
    assert column(SPEED, float) == pytest.approx([4, 6, 12])
    assert done_before(f"{DENSITY}=3,2,1", more=["--steps=5"]) == ""
    assert done_before(f"{DENSITY}=3,2,1", more=["--set=world.duration=2"]) == ""
    Path("puck.obj").write_text(MESH.replace("v 1 0 0", "v 2 0 0"))
    assert done_before(f"{DENSITY}=3,2,1") == ""
    assert column(SPEED, float) == pytest.approx([2, 3, 6])
    for text in ('{"mime-warp sweep": 2}', "my notes"):
        Path("out.csv.resume").write_text(text)
        assert sweep(f"{DENSITY}=3") == 2
        assert Path("out.csv.resume").read_text() == text


def test_an_interrupted_sweep_writes_what_it_has(pool):
    pool.dies = lambda batch: batch.scene.settings.duration == 2 and signal.raise_signal(signal.SIGINT)
    assert sweep("world.duration=1,2") == 130
    assert column("status") == ["ok", "pending"]
    assert sweep("world.duration=3,4,2") == 130
    assert column("status") == ["ok", "pending"]  # only a whole sweep replaces a table
    assert Path("out.partial.csv").read_text().count(",ok,") == 2


def test_a_sweep_outlives_a_worker_and_resumes_after_a_kill():
    def workers():
        return [each for each in driver.children() if "spawn_main" in "".join(each.cmdline())]

    arguments = [*SLOW, "--processes", "1"]
    driver = psutil.Popen([*COMMAND, *arguments], stderr=subprocess.DEVNULL)
    try:
        until(lambda: points_kept() or driver.poll() is not None)
        workers()[0].kill()
        until(lambda: points_kept() == 2 or driver.poll() is not None)
        [orphan] = workers()
    finally:
        driver.kill()
        driver.wait()
    until(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE)
    assert (points_kept(), Path("out.csv").exists()) == (2, False)
    assert main(["sweep", *arguments]) == 0
    assert points_kept() == 3
    assert column(SPEED, float) == pytest.approx(SLOW_SPEEDS)


def test_users_text_stays_text_and_columns_may_differ_between_points(pool):
    name = '=A1, "ü"'
    Path("scene.toml").write_text(Path("scene.toml").read_text().replace("nodes.puck", f"nodes.'{name}'"))
    shutil.copy("puck.obj", "@other.obj")
    varied = f"nodes.'{name}'.shape=puck.obj, @other.obj", f"nodes.'{name}'.grid.count=[1,1,1],[2,1,1]"
    fixed = [f"--set=nodes.push.on='{name}'", f"--set=nodes.'{name}'.grid.spacing=[2,0,0]"]
    assert sweep(*varied, more=fixed) == 0
    assert column('nodes."=A1, \\"ü\\"".shape') == ["puck.obj"] * 2 + ["'@other.obj"] * 2
    assert column(f"'{name}/body.twist[1].vx [m/s]", float) == [None, pytest.approx(0.012)] * 2


def test_a_robots_meshes_travel_with_its_scene(shared):
    shutil.copytree((shared / PANDA).parents[1], home := "example-robot-data/robots/panda_description")
    scene, files, _ = pickle.loads(pickle.dumps(SceneSources(Path(home, "urdf/panda.urdf"), []).read([])))
    shutil.rmtree("example-robot-data")
    assert LoadedScene(scene).check()
    with caching_reads(files):
        assert LoadedScene(scene).check() == []


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1, 2.5,1e3,", [1, 2.5, 1000]),
        ("[1, 2]", [1, 2]),
        (".5,1", [0.5, 1]),
        ("-0.3:0.3:7", [-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3]),
        ("true,false", [True, False]),
        ('"a,b","c"', ["a,b", "c"]),
        ("[a.stl, C:\\b.stl]", ["a.stl", "C:\\b.stl"]),
        ('{type="box", "a b"=[1,inf]},{}', [{"type": "box", "a b": [1, np.inf]}, {}]),
    ],
)
def test_values_as_people_type_them(text, values):
    grid = Grid([f"x={text}"])
    assert [tomllib.loads(*grid.assignments(point))["x"] for point in grid.points] == values


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--vary nodes.puck.densty=1:2:1000", "Did you mean 'density'"),
        ("--vary nodes.puk.density=1,2", "Did you mean 'puck'"),
        ("--vary density", "path=values"),
        ("--vary world.dt=", "cannot be told apart"),
        ("--vary world.dt=1,,2", "cannot be told apart"),
        ("--vary world.dt=0:1:0.1", "first:last:count"),
        ("--vary world.dt=0:1:1e9", "limit.exceeded"),
        ("--vary world.dt=1 --vary world.dt=2", "twice"),
        ("--vary world.dt=1 --measure puck/pose", "body.pose"),
        ("--vary world.dt=1 --measure puck/body.pose:sum", "mean"),
        ("--vary world.dt=1 --set nodes.puck.shape=gone.obj", "no such file"),
        ("--vary world.dt=1 --processes 0", "--processes is 0"),
        ("--vary world.dt=1 --steps -1", "-1 steps"),
        ("--vary world.dt=1 --device gpu", "no device"),
        ("--vary world.dt=1 -o out.xlsx", ".csv"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_run(arguments, words, capsys):
    assert sweep(more=arguments.split()) == 2
    assert words in capsys.readouterr().err
    assert sorted(os.listdir()) == ["puck.obj", "scene.toml"]


def test_the_manuals_commands(pool):
    page = (Path(__file__).parents[2] / "docs" / "pipelines.md").read_text("utf-8")
    [commands] = re.findall(r"```sh\n(.*?)```", page, re.S)
    for line in commands.replace("\\\n", "").splitlines():
        assert main(line.split()[1:]) == 0
    os.rename("speeds.csv", "out.csv")
    speeds = np.reshape(column("mean screw/body.twist.vx [m/s]", float), (3, 2))
    assert (np.diff(speeds, axis=0) > 0).all()
