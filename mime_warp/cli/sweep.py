"""`mime-warp sweep`."""

import sys
from argparse import Namespace
from contextlib import closing

from mime_warp.backend.devices import choose_device
from mime_warp.backend.thread_pool import usable_cores
from mime_warp.cli.progress import progress_bar
from mime_warp.core.errors import SimulationError, refuse
from mime_warp.exporters.files.paths import check_output, unused_path
from mime_warp.pipelines.batches import RunOptions
from mime_warp.pipelines.grid import Grid
from mime_warp.pipelines.pools import LocalPool, Pool
from mime_warp.pipelines.ray_pool import RayPool
from mime_warp.pipelines.sweep import Sweep
from mime_warp.simulation.arguments import step_count, steps_in


def main(options: Namespace) -> None:
    _check(options)
    grid, run_options = Grid(options.vary), RunOptions(options.measure, options.steps, options.duration)
    sweep = Sweep(options.scene, options.set, grid, run_options, options.output)
    total, done = len(grid.points), len(sweep.results)
    print(f"Sweeping {total} points{f', of which {done} were done before' if done else ''}.", file=sys.stderr)
    if done < total:
        if options.device == "auto":
            options.device = choose_device("auto", min(options.worlds, total - done) * sweep.parallel_work)
        with closing(_pool(options)) as pool:
            try:
                with progress_bar(total - done, "points") as advance:
                    sweep.run(pool, options.worlds, options.device, lambda n: _threads(options, n), advance)
            except BaseException as error:
                if sweep.results:
                    table = options.output
                    if table.exists():  # only a whole sweep replaces a table
                        table = unused_path(table.parent, f"{table.stem}.partial", table.suffix)
                    sweep.write(table)
                    error.add_note(f"Wrote '{table}' so far. The same command resumes.")
                raise
    sweep.write(options.output)
    if bad := [point for point in grid.points if sweep.results[point].status != "ok"]:
        first = f"{' '.join(grid.assignments(bad[0]))}: {sweep.results[bad[0]].message}"
        raise SimulationError(
            f"{len(bad)} of {total} points did; '{options.output}' has them all. With {first}"
        )
    print(f"Wrote '{options.output}'.", file=sys.stderr)


def _check(options: Namespace) -> None:
    check_output(options.output, (".csv",))
    for name in ("worlds", "processes", "threads"):
        if (count := getattr(options, name)) is not None and count < 1:
            raise refuse("setting.invalid", f"--{name} is {count}.", "Give 1 or more.")
    step_count(options.steps or 0)
    steps_in(options.duration or 0.0, 1.0)
    if options.device not in ("auto", "cpu") and not (options.ray and options.device == "cuda"):
        options.device = choose_device(options.device)


def _pool(options: Namespace) -> Pool:
    if options.ray is None:
        alone = options.device != "cpu"  # processes would take turns on the one GPU
        return LocalPool(
            options.processes or (1 if alone else max(1, usable_cores() // (options.threads or 1)))
        )
    print(f"Waiting for a worker of the Ray cluster at '{options.ray}'.", file=sys.stderr, flush=True)
    return RayPool(options.ray, options.threads or 1, options.device)


def _threads(options: Namespace, at_once: int) -> int:
    count: int = options.threads or (1 if options.ray else max(1, usable_cores() // at_once))
    return count
