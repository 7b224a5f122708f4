"""`mime-warp run`."""

import json
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from mime_warp.cli.progress import progress_bar
from mime_warp.errors import Refusal, SceneError
from mime_warp.exporters import formats
from mime_warp.exporters.staging import check_output, write_text
from mime_warp.importers.scene_file import read_scene
from mime_warp.values import step_count, steps_in

if TYPE_CHECKING:
    from mime_warp.simulation import Simulation


def main(options: Namespace) -> None:
    outputs = _checked_outputs(options)
    scene = read_scene(options.scene, options.set)
    duration = scene.duration if options.duration is None else options.duration
    steps = steps_in(duration, scene.dt) if options.steps is None else step_count(options.steps)
    _tell(f"Building {options.scene}. Kernels compile on their first use, and are cached.")
    sim = scene.build(options.device, options.worlds)
    start = sim.report()
    _tell(f"Running {steps} steps on {start['device']}.", *start["notes"])
    try:
        with (
            sim.record(usd=options.output, ports=options.ports, preview=options.preview),
            progress_bar(steps) as advance,
        ):
            sim._step(steps, advance)
    finally:
        report = sim.report()
        if options.report:
            write_text(options.report, json.dumps(report, indent=2, ensure_ascii=False) + "\n")
    _tell(*report["notes"][len(start["notes"]) :], _summary(sim, outputs))


def _tell(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr, flush=True)


def _checked_outputs(options: Namespace) -> list[Path]:
    """Refused before anything is built, so that a long run is never lost to a mistyped path."""
    wanted = [
        (options.output, formats.USD),
        (options.ports, formats.PORTS),
        (options.preview, formats.PICTURES),
        (options.report, (".json",)),
    ]
    refusals = []
    for path, suffixes in wanted:
        try:
            if path and check_output(path, suffixes) == Path(os.path.realpath(options.scene)):
                refusals.append(
                    Refusal("setting.invalid", None, f"'{path}' is the scene.", "Choose another name.")
                )
        except SceneError as error:
            refusals += error.refusals
    if refusals:
        raise SceneError(refusals)
    return [path for path, _ in wanted if path]


def _summary(sim: "Simulation", outputs: list[Path]) -> str:
    seconds = sim.report()["seconds"]["stepping"]
    written = (
        f"Wrote {', '.join(map(str, outputs))}." if outputs else "Nothing was written; see -o and --preview."
    )
    return f"Simulated {sim.time[0]:g} s in {seconds:.3g} s. {written}"
