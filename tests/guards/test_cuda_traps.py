"""What the CPU accepts and CUDA does not. Each guard is also shown to catch its trap."""

import ast
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import warp as wp
from scenes import magnetic_scene, matter_scene, mixed_scene, robot_scene, state_of

from mime_warp import kernels
from mime_warp.backend.launcher import Launcher
from mime_warp.solver.contact import contact_set
from mime_warp.solver.contact.broad_phase import BroadPhase
from mime_warp.solver.contact.contact_set import ContactSet

STEPS = 15


def run(**options):
    sim = mixed_scene().build("cpu", **options)
    sim.step(STEPS)
    return sim


@pytest.fixture(scope="module")
def plain():
    sim = run()
    assert sim.report()["max_contacts"] > 50
    return state_of(sim)


@contextmanager
def host_work():
    """Lists every allocation and read-back."""
    seen = []

    def watch(patch, owner, name):
        original = getattr(owner, name)
        patch.setattr(owner, name, lambda *args, **kwargs: (seen.append(name), original(*args, **kwargs))[1])

    with pytest.MonkeyPatch.context() as patch:
        for name in ("_init_new", "_init_from_data", "numpy", "list"):
            watch(patch, wp.array, name)
        # These allocate in native code, out of Python's sight.
        for owner, name in ((wp.utils, "array_sum"), (wp.utils, "array_inner"), (wp.Bvh, "rebuild")):
            watch(patch, owner, name)
        scan = wp.utils.array_scan

        def checked_scan(*args, temp_storage=None, **kwargs):
            seen.extend(["array_scan"] if temp_storage is None else [])
            return scan(*args, temp_storage=temp_storage, **kwargs)

        patch.setattr(wp.utils, "array_scan", checked_scan)
        yield seen


def test_the_captured_step_neither_allocates_nor_reads_back():
    stepper = run()._engine.stepper
    with host_work() as seen:
        stepper.launch.capture(stepper.run)
    assert seen == []


@pytest.mark.parametrize(
    "trap", [lambda a: wp.zeros_like(a), lambda a: a.numpy(), lambda a: wp.utils.array_scan(a, a), wp.clone]
)
def test_that_guard_sees_its_traps(trap):
    array = wp.zeros(4, dtype=int, device="cpu")
    with host_work() as seen:
        trap(array)
    assert seen


def test_stepping_only_replays_the_graph(monkeypatch):
    sim = run()
    launches = []
    monkeypatch.setattr(wp, "launch", lambda *args, **kwargs: launches.append(args))
    before = state_of(sim)
    sim.step(2)
    assert launches == []
    assert np.abs(state_of(sim) - before).max() > 0


def test_launches_do_not_grow_with_worlds(monkeypatch):
    """Apart from the levels of one sum over all contacts, which are logarithmic."""

    def launches(worlds):
        stepper, count = mixed_scene().build("cpu", worlds)._engine.stepper, []
        with monkeypatch.context() as patch:
            patch.setattr(wp, "launch", lambda kernel, *_, **__: count.append(kernel.key != "fold_wrenches"))
            stepper.launch.capture(stepper.run)
        return sum(count)

    assert launches(1) <= launches(3) == launches(9)


def stack_queries(source):
    """Uses of Warp's resumable tree queries, which on CUDA share one stack in each thread."""
    names = [node.attr for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute)]
    return [name for name in names if "bvh_query" in name or "mesh_query_aabb" in name]


def test_no_kernel_can_nest_tree_queries():
    assert stack_queries("query = wp.bvh_query_aabb(tree, low, high)")
    sources = list(Path(kernels.__file__).parent.rglob("*.py"))
    assert len(sources) > 20
    assert [file.name for file in sources if stack_queries(file.read_text())] == []


def test_no_kernel_uses_atomics():
    """Their order varies on a GPU, and on the CPU Warp's are not atomic."""
    assert [
        f.name for f in Path(kernels.__file__).parent.rglob("*.py") if "wp.atomic_" in f.read_text()
    ] == []


def test_nothing_relies_on_numpy_being_a_view(plain, monkeypatch, tmp_path):
    view = wp.array.numpy

    def frozen_copy(array, *args, **kwargs):
        copy = view(array, *args, **kwargs).copy()
        copy.flags.writeable = False
        return copy

    monkeypatch.setattr(wp.array, "numpy", frozen_copy)
    monkeypatch.setattr(ContactSet, "least_capacity", 0)
    sim = mixed_scene().build("cpu")
    sim.command("push", "force", (5, 0, 0))
    sim.write({"brick/body.pose": (1, 1, 1, 1, 0, 0, 0)})
    sim.step()
    assert sim.read("brick", "body.pose")[0, 0, 0] > 1.0
    sim.reset()
    with sim.record(ports=tmp_path / "run.npz", preview=tmp_path / "end.png"):
        sim.step(STEPS)
    assert np.array_equal(state_of(sim), plain)


@pytest.mark.parametrize(("threads", "shuffled"), [(1 << 20, 0), (1 << 20, 1), (1 << 20, 0.618), (7, 1)])
def test_the_order_of_threads_changes_nothing(plain, monkeypatch, threads, shuffled):
    monkeypatch.setattr(Launcher, "as_on_cuda", threads)
    monkeypatch.setattr(Launcher, "shuffled", shuffled)
    assert np.array_equal(state_of(run()), plain)


def test_buffers_that_start_tiny_grow_and_change_nothing(plain, monkeypatch):
    for owner, name in (
        (ContactSet, "first_capacity"),
        (ContactSet, "least_capacity"),
        (BroadPhase, "first_capacity"),
    ):
        monkeypatch.setattr(owner, name, 0)
    sim = run()
    assert np.array_equal(state_of(sim), plain)
    assert sim.time == pytest.approx([STEPS * 0.01])


def test_each_world_matches_a_run_of_its_own(plain):
    sim = mixed_scene().build("cpu", worlds=3)
    sim.write({"dice/body.twist": (0.3, 0, -2, 0, 9, 0)}, worlds=[1])
    sim.step(STEPS)
    state = state_of(sim)
    assert np.array_equal(state[[0, 2]], plain.repeat(2, axis=0))
    assert np.abs(state[1] - plain[0]).max() > 1e-3


def test_fields_and_laws_keep_all_these_rules(monkeypatch):
    def stepped(worlds):
        sim = magnetic_scene().build("cpu", worlds)
        sim.step(150)
        return sim, np.hstack([sim.read(name, "body.pose")[-1].ravel() for name in ("beads", "source")])

    sim, alone = stepped(1)
    assert sim.report()["max_contacts"] > 5
    assert np.linalg.norm(sim.read("beads", "body.pose")[0][:, [0, 2]], axis=1).max() == pytest.approx(0.005)
    with host_work() as seen:
        sim._engine.stepper.launch.capture(sim._engine.stepper.run)
    assert seen == []
    monkeypatch.setattr(Launcher, "as_on_cuda", 1 << 20)
    monkeypatch.setattr(Launcher, "shuffled", 0.618)
    assert np.array_equal(stepped(3)[1], alone)


def test_mechanisms_keep_all_these_rules(monkeypatch):
    def stepped(worlds):
        sim = robot_scene().build("cpu", worlds)
        sim.command("servos", "target", [1, 1, 0, 0, 0])
        sim.write({"robot/apparatus.joint_positions": [0.1, 0, 0, 0, 0.01, 0.01]})
        sim.step(3)
        sim.reset()
        sim.command("hold", "target", 90, worlds=list(range(worlds - 1)))
        sim.step(30)
        ports = {
            "robot": "apparatus.frame_poses",
            "cart": "body.pose",
            "jelly": "mesh.positions",
            "hold": "drive.effort",
        }
        return sim, np.hstack([sim.read(*key)[-1].ravel() for key in ports.items()])

    sim, alone = stepped(1)
    assert sim.report()["unconverged_steps"] == 0
    assert np.abs(sim.read("robot", "contact.frame_wrenches")).max() > 1
    with host_work() as seen:
        sim._engine.stepper.launch.capture(sim._engine.stepper.run)
    assert seen == []
    assert np.array_equal(stepped(3)[1], alone)
    monkeypatch.setattr(Launcher, "as_on_cuda", 1 << 20)
    monkeypatch.setattr(Launcher, "shuffled", 0.618)
    for owner, name in (
        (ContactSet, "first_capacity"),
        (ContactSet, "least_capacity"),
        (BroadPhase, "first_capacity"),
    ):
        monkeypatch.setattr(owner, name, 0)
    assert np.array_equal(stepped(3)[1], alone)


def test_shells_and_affine_bodies_keep_all_these_rules(monkeypatch):
    def stepped(worlds):
        sim = matter_scene().build("cpu", worlds)
        sim.step(STEPS)
        return sim, np.vstack(
            [sim.read(name, "mesh.positions")[-1, 0] for name in ("block", "jelly", "cloth")]
        )

    sim, alone = stepped(1)
    assert sim.read("cloth", "contact.wrench").any()
    with host_work() as seen:
        sim._engine.stepper.launch.capture(sim._engine.stepper.run)
    assert seen == []
    monkeypatch.setattr(Launcher, "as_on_cuda", 1 << 20)
    monkeypatch.setattr(Launcher, "shuffled", 0.618)
    assert np.array_equal(stepped(3)[1], alone)


@pytest.mark.parametrize("make", [mixed_scene, magnetic_scene, matter_scene, robot_scene])
def test_only_bookkeeping_is_left_to_a_few_threads(make, monkeypatch):
    """Every other launch has more threads when there is more to do, and so loops over no whole scene."""

    def widths(worlds):
        stepper, seen = make().build("cpu", worlds)._engine.stepper, {}
        with monkeypatch.context() as patch:
            patch.setattr(Launcher, "as_on_cuda", 1 << 20)
            patch.setattr(
                wp,
                "launch",
                lambda kernel, width, *_, **__: seen.update({kernel: max(width, seen.get(kernel, 0))}),
            )
            stepper.launch.capture(stepper.run)
        return seen

    monkeypatch.setattr(contact_set, "AMPLE_CAPACITY", 10**6)  # or a buffer would grow only when it is full
    few, many = widths(40), widths(160)
    fixed = {kernel.key for kernel, width in few.items() if many[kernel] <= width}
    # These go by the size of a buffer.
    fixed -= {"choose_tier", "key_reactions", "order_reactions", "fold_wrenches"}
    fixed -= {"count_sweep"}  # a counter that only soft bodies have
    assert fixed == {"count", "check_capacity", "go_on", "unless_halted", "add_counters"}
