"""`mime-warp doctor`."""

import platform
from argparse import Namespace
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np
import warp as wp

from mime_warp import examples
from mime_warp.arrays import Floats
from mime_warp.backend.devices import choose_device
from mime_warp.backend.thread_pool import usable_cores
from mime_warp.cli.tables import print_columns
from mime_warp.core.errors import SimulationError
from mime_warp.importers.scene_file import read_scene


class Case(NamedTuple):
    example: str
    steps: int  # it stops before rounding errors can change its outcome
    worlds: int = 1


# Together they launch nearly every kernel, both fused and by itself.
CASES = {
    "medley": Case("medley", 15),
    "chain": Case("chain", 15),
    "screw": Case("screw", 30),
    "a robot in contact": Case("gripper", 70),
    "128 such robots": Case("gripper", 5, 128),
}
AGREEMENT = 0.02  # the difference allowed between devices, as a fraction of how far things moved


class Outcome(NamedTuple):
    moves: Floats  # m: of every vertex of the last world
    seconds: float  # a step


def main(options: Namespace) -> None:
    choose_device("cpu")
    gpus = wp.get_cuda_devices()
    devices = [choose_device(options.device)] if options.device else [gpu.alias for gpu in gpus]
    print(f"mime-warp {metadata.version('mime-warp')}, Warp {wp.__version__}")
    print_columns(
        [("cpu", platform.machine(), f"{usable_cores()} cores")]
        + [(gpu.alias, gpu.name, f"sm_{gpu.arch}, {gpu.total_memory / 1e9:.0f} GB") for gpu in gpus]
    )
    print(f"Kernels are cached in {wp.config.kernel_cache_dir}.")
    if not devices:
        print("Warp finds no GPU, so scenes run on the CPU. If there is one, check its NVIDIA driver.")
    if wrong := [device for device in devices if not _agrees(device)]:
        raise SimulationError(
            f"{', '.join(wrong)} and the CPU disagree. Use --device cpu, and report this.", []
        )


def _agrees(device: str) -> bool:
    print(f"Short scenes on the CPU with one thread, and on {device}. The first run compiles.", flush=True)
    rows: list[tuple[str, ...]] = [("scene", "cpu, ms a step", f"{device}, ms a step", "apart", "")]
    for name, case in CASES.items():
        known, tried = _run(case, "cpu", 1), _run(case, device, None)
        apart = float(np.abs(tried.moves - known.moves).max() / np.abs(known.moves).max())
        times = (f"{1e3 * each.seconds:.2f}" for each in (known, tried))
        rows.append((name, *times, f"{apart:.1e}", "ok" if apart <= AGREEMENT else "WRONG"))
    print_columns(rows)
    return all(row[-1] == "ok" for row in rows[1:])


def _run(case: Case, device: str, threads: int | None) -> Outcome:
    scene = read_scene(Path(examples.__file__).with_name(f"{case.example}.toml"), [])
    sim = scene.build(device, case.worlds, threads=threads)
    start = sim.surface(case.worlds - 1).vertices
    sim.step()  # the first launch loads the graph
    loading = sim.report()["seconds"]["stepping"]
    sim.step(case.steps - 1)
    seconds = (sim.report()["seconds"]["stepping"] - loading) / (case.steps - 1)
    return Outcome(sim.surface(case.worlds - 1).vertices - start, seconds)
