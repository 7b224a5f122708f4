"""Times scenes as they grow, and draws the curves. Each size runs in a process of its own."""

import warnings
from contextlib import ExitStack
from itertools import product
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
from growing_scenes import ball_in_bowl, landing_block, pile, stacks
from matplotlib.figure import Figure
from results import Row, peak_memory, require_sound, timed, unconverged
from scipy.spatial.transform import Rotation

from mime_warp.backend.thread_pool import usable_cores
from mime_warp.solver.sleep import Sleep

TURNS = 20  # of a run; after every fourth it is checked for intersection


class Run(NamedTuple):
    seconds: float  # a step
    unconverged: int
    gigabytes: float  # at the peak, before any check
    newton: float  # iterations a step


class Stepped:
    """The scene of this process."""

    @classmethod
    def start(cls, make, arguments, skip, sleep):
        warnings.simplefilter("ignore")  # unconverged steps are counted
        Sleep.allowed = sleep
        cls.sim, cls.seconds, cls.surfaces = make(*arguments).build("cpu"), 0.0, []
        cls.floor = -np.inf if make is ball_in_bowl else 0.0
        cls.sim.step(skip)

    @classmethod
    def step(cls, steps, is_checked):
        cls.seconds += timed(cls.sim.step, steps)
        if is_checked:
            cls.surfaces.append(cls.sim.surface())

    @classmethod
    def end(cls, steps):
        peak, report = peak_memory(), cls.sim.report()
        for surface in cls.surfaces:
            require_sound(surface.vertices, surface.triangles, cls.floor)
        newton = report["newton_iterations"] / report["steps"]
        return Run(cls.seconds / steps, report["unconverged_steps"], peak / 1e9, newton)


def in_turn(make, sizes, steps, skip=0, sleep=(True,)):
    """A `Run` for each size and `sleep`. They take turns, so that a busy moment of the machine slows all."""
    with ExitStack() as stack:
        pools = []
        for arguments, may_sleep in product(sizes, sleep):
            pools.append(stack.enter_context(get_context("spawn").Pool(1)))
            pools[-1].apply(Stepped.start, (make, arguments, skip, may_sleep))
        for turn, pool in product(range(TURNS), pools):
            pool.apply(Stepped.step, (steps // TURNS, turn % 4 == 3))
        return [pool.apply(Stepped.end, (steps,)) for pool in pools]


def compared(work, against, large, small, most=None):
    remarks = (
        f"{large.newton:.0f} and {small.newton:.0f} Newton iterations; "
        f"{large.unconverged} and {small.unconverged} unconverged; {large.gigabytes:.2f} GB"
    )
    return Row(work, against, large.seconds, small.seconds, most=most or np.inf, remarks=remarks)


def many_piles(worlds, threads, are_alike, device="cpu"):
    sim = pile(2, 2, 5).build(device, worlds, threads=threads)
    if not are_alike:
        poses = sim.read("cubes", "body.pose")
        poses[..., 3:] = Rotation.random(20 * worlds, rng=0).as_quat().reshape(worlds, 20, 4)
        sim.write({"cubes/body.pose": poses})
    return sim


def on_threads(work, are_alike):
    """The row for two threads, and the seconds a step by their number."""
    counts = sorted({1, 2, *(2**power for power in range(8) if 2**power < usable_cores()), usable_cores()})
    sims = [many_piles(64, count, are_alike) for count in counts]
    # In turn, so that a busy moment of the machine slows all.
    seconds = np.sum([[timed(sim.step, 10) for sim in sims] for _ in range(20)], axis=0) / 200
    for world in range(64):
        surface = sims[1].surface(world)
        require_sound(surface.vertices, surface.triangles)
    if not all(np.array_equal(*(each.read("cubes", "body.pose") for each in (sim, sims[0]))) for sim in sims):
        raise SystemExit("The result depends on the number of threads.")
    row = Row(work, "1 thread", seconds[1], seconds[0], 1.7, remarks=f"bit-identical; {unconverged(sims[1])}")
    return row, dict(zip(counts, seconds, strict=True))


def threads(curves):
    alike, _ = on_threads("64 worlds of a 20-cube pile, 2 threads", True)
    unlike, curves["threads, for 64 worlds of 20 cubes"] = on_threads(
        "the same, each from its own start", False
    )
    return [alike, unlike]


def cubes(curves):
    sizes = (5, 5), (8, 10), (10, 25)
    runs = in_turn(pile, sizes, 200)
    curves["cubes in a pile"] = {8 * x * y: run.seconds for (x, y), run in zip(sizes, runs, strict=True)}
    crowds = in_turn(pile, [(50, 100, 2), (10, 10, 2)], 40)
    return [
        compared("a pile of 2,000 cubes", "200 cubes", runs[-1], runs[0], 13),
        compared("10,000 cubes in two layers, 40 steps", "200 cubes", *crowds),
    ]


def tets(curves):
    sizes = (12, 12, 12), (18, 17, 18), (26, 25, 26)
    runs = in_turn(landing_block, [(cells,) for cells in sizes], 20)
    curves["tets in a block that lands"] = {
        6 * np.prod(cells): run.seconds for cells, run in zip(sizes, runs, strict=True)
    }
    return [compared("a block of 101,400 tets landing", "10,368 tets", runs[-1], runs[0], 20)]


def triangles(curves):
    sizes = 5000, 50_000, 500_000
    *runs, wide = in_turn(ball_in_bowl, [*((count, 2.0) for count in sizes), (500_000, 20.0)], 1000)
    curves["triangles in a bowl that a ball rolls in"] = {
        count: run.seconds for count, run in zip(sizes, runs, strict=True)
    }
    return [
        compared("a ball in a bowl of 500,000 triangles", "5,000, as wide", runs[-1], runs[0], 2),
        compared("the same, in a bowl ten times as wide", "5,000, as fine", wide, runs[0], 2),
    ]


def sleepers(curves):
    beside, alone = in_turn(stacks, [(25, 20, True), (0, 20, True)], 40, 60)
    asleep, awake = in_turn(stacks, [(25, 20)], 20, 60, sleep=(True, False))
    return [
        compared("the pile, beside 2,000 cubes at rest", "the pile alone", beside, alone),
        Row("those cubes and one that falls", "with sleep off", asleep.seconds, awake.seconds),
    ]


def draw(curves, path):
    figure = Figure(figsize=(3.4 * len(curves), 3.2), layout="constrained")
    for axes, (name, points) in zip(
        figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True
    ):
        sizes, times = np.array(list(points)), 1e3 * np.array(list(points.values()))
        ideal = (sizes / sizes[0]) ** (
            -1 if name.startswith("threads") else 0 if name.startswith("tri") else 1
        )
        axes.loglog(sizes, times, "o-", label="measured")
        axes.loglog(sizes, times[0] * ideal, ":", color="grey", label="ideal")
        axes.set(xlabel=name, ylabel="ms a step")
        for axis, ticks in ((axes.xaxis, sizes), (axes.yaxis, times)):
            axis.set_ticks(ticks, [f"{tick:,.0f}" if tick >= 100 else f"{tick:.2g}" for tick in ticks])
            axis.set_ticks([], minor=True)
        axes.legend(frameon=False)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=90)


CASES = {case.__name__: case for case in (threads, cubes, tets, triangles, sleepers)}
