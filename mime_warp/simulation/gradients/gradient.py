"""From a tape's seeds and some paths to their gradients."""

import warnings
from collections.abc import Iterable

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.errors import SimulationError
from mime_warp.core.faults import ended_by, explaining
from mime_warp.core.files import caching_reads
from mime_warp.simulation.gradients.outset import Writing
from mime_warp.simulation.gradients.paths import Path
from mime_warp.simulation.gradients.recorder import Recorder
from mime_warp.simulation.gradients.replica import replica_for
from mime_warp.simulation.gradients.rewinding import Rewinding, Seeds
from mime_warp.simulation.gradients.settings import Setting
from mime_warp.simulation.gradients.variables import Command, Variable
from mime_warp.simulation.gradients.written import written


def gradients(
    recorder: Recorder, seeds: Seeds, paths: Iterable[Path], writing: Writing | None = None
) -> dict[str, Floats]:
    """`writing` is the call that set the ports among the `paths`, if that is known."""
    engine = recorder.engine
    if engine.fault:
        raise ended_by(engine.fault)
    if recorder.obstacle:
        raise recorder.obstacle.with_traceback(None)
    with explaining("taking a gradient"), caching_reads(engine.files):
        variables = {path.text: _variable(recorder, path, writing) for path in paths}
        replica = replica_for(engine, recorder.history)
        wanted = (located for each in variables.values() for located in each.wanted(replica))
        adjoints = Rewinding(replica, recorder.history, seeds).run(wanted)
        found = {path: each.gradient(replica, adjoints) for path, each in variables.items()}
    for path, each in variables.items():
        _require_finite(path, np.moveaxis(found[path], each.worlds_axis, 0))
    if recorder.unconverged:
        message = f"{recorder.unconverged} steps of the tape did not converge, so its gradient is inexact."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return found


def _variable(recorder: Recorder, path: Path, writing: Writing | None) -> Variable:
    if path.kind == "setting":
        return Setting(recorder, path.keys)
    return (
        Command(recorder.engine, path.key) if path.kind == "command" else written(recorder, path.key, writing)
    )


def _require_finite(path: str, gradient: Floats) -> None:
    if worlds := np.flatnonzero(~np.isfinite(gradient).all(axis=tuple(range(1, gradient.ndim)))).tolist():
        message = f"The gradient by {path} is not finite in world {worlds[0]}. Take it over fewer steps."
        raise SimulationError(message, worlds)
