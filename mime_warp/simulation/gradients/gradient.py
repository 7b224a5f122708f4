"""From a tape's seeds and some paths to their gradients."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.errors import SimulationError
from mime_warp.core.faults import ended_by, explaining
from mime_warp.core.files import caching_reads
from mime_warp.graph.ports import SENSOR_PORTS
from mime_warp.runtime.stepper import Key
from mime_warp.simulation.gradients.outset import Writing
from mime_warp.simulation.gradients.paths import Path
from mime_warp.simulation.gradients.recorder import Recorder
from mime_warp.simulation.gradients.replica import Replica, replica_for
from mime_warp.simulation.gradients.rewinding import Rewinding, Seeds
from mime_warp.simulation.gradients.settings import Setting
from mime_warp.simulation.gradients.variables import Command, Named, Variable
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
        # Settings come first, since they may be refused before anything is compiled.
        paths = list(paths)
        variables: dict[Path, Variable] = {k: Setting(recorder, k.keys) for k in paths if k.kind == "setting"}
        replica = replica_for(engine, recorder.history)
        variables |= {
            k: _port_or_command(recorder, replica, k, writing) for k in paths if k.kind != "setting"
        }
        wanted = (located for each in variables.values() for located in each.wanted(replica))
        adjoints = Rewinding(replica, recorder.history, seeds).run(wanted)
        if moving := [path.text for path, each in variables.items() if each.moves_start]:
            _refuse_first_readings(recorder, seeds, moving[0], lambda key: adjoints.at(replica.locate(key)))
        found = {path.text: variables[path].gradient(replica, adjoints) for path in paths}
    for path, each in variables.items():
        _require_finite(path.text, np.moveaxis(found[path.text], each.worlds_axis, 0))
    if recorder.unconverged:
        message = f"{recorder.unconverged} steps of the tape did not converge, so its gradient is inexact."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return found


def _port_or_command(recorder: Recorder, replica: Replica, path: Path, writing: Writing | None) -> Variable:
    return (
        Command(recorder.engine, path.key)
        if path.kind == "command"
        else written(recorder, replica, path.key, writing)
    )


def _refuse_first_readings(
    recorder: Recorder, seeds: Seeds, path: str, adjoints: Callable[[Key], Any]
) -> None:
    """A sensor's reading before the first step follows from the start, but by no traced step."""
    links = (link for node in recorder.engine.plan.nodes.values() for link in node.ports.reads)
    for node, port in (*seeds.get(0, ()), *((link.node, link.port.name) for link in links)):
        if any(port == each.name for each in SENSOR_PORTS) and adjoints((node, port)).any():
            why = f"the loss depends on what '{node}/{port}' read before the tape's first step"
            raise Named(path, node).refusal(why, "Use its readings only from the first step on.")


def _require_finite(path: str, gradient: Floats) -> None:
    if worlds := np.flatnonzero(~np.isfinite(gradient).all(axis=tuple(range(1, gradient.ndim)))).tolist():
        message = f"The gradient by {path} is not finite in world {worlds[0]}. Take it over fewer steps."
        raise SimulationError(message, worlds)
