"""What a checkpoint holds: durable state by name, which any release can restore, and a warm start."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.core.errors import refuse
from mime_warp.core.faults import ended_by, guarded
from mime_warp.core.files import caching_reads
from mime_warp.core.interrupts import uninterrupted
from mime_warp.core.limits import STEPS
from mime_warp.exporters.files.checkpoint import CheckpointFile, open_checkpoint, write_checkpoint
from mime_warp.exporters.files.claims import claiming
from mime_warp.exporters.files.paths import OutputPath, check_output, protect_inputs
from mime_warp.graph.ports import FRAME_VELOCITIES
from mime_warp.kernels.types.counters import REPORTED
from mime_warp.runtime.stepper import Key
from mime_warp.scene.fingerprint import digests_of, fingerprint_of, read_anew
from mime_warp.simulation.checkpoints import settings, warm_start
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.parameters.variants import STARTED
from mime_warp.simulation.report import report

COUNTERS = ("steps", "unconverged_steps", *REPORTED)
EXACT = "exact_shapes"  # in the header, unless round shapes touched by their facets
COLD_START = (
    "The checkpoint '{}' is from another release or set-up, so its contact forces and guesses are found "
    "anew. The run goes on from the same state, within the solver's tolerance."
)


def save(engine: Engine, path: OutputPath) -> None:
    check_output(path)
    protect_inputs([path], engine.inputs)
    with engine.timing("output"), claiming(path):
        save_unchecked(engine, path)


@guarded("saving a checkpoint")
def save_unchecked(engine: Engine, path: OutputPath) -> None:
    """For a caller that has checked and claimed the path itself."""
    if engine.fault:
        raise ended_by(engine.fault)
    engine.settle()  # which may drop warm starts
    with caching_reads(engine.files):
        _write(engine, path)


def _write(engine: Engine, path: OutputPath) -> None:
    stepper, totals = engine.stepper, report(engine)
    mechanisms = stepper.mechanisms
    header: dict[str, Any] = {
        "scene": fingerprint_of(engine.scene),
        "files": digests_of(engine.files),
        "worlds": engine.worlds,
        "report": {key: totals[key] for key in (*COUNTERS, "substeps", "min_distance")},
        "behind": mechanisms.lagging_steps() if mechanisms else {},
        EXACT: True,
        "expects_loads": bool(mechanisms and mechanisms.expects_loads),
    }

    def arrays() -> Iterator[tuple[str, NDArray[Any]]]:
        yield "clocks", stepper.clock.steps.numpy()
        if engine.variants:
            yield "settings", settings.stored(engine.variants, header)
        for section, values in _durable(engine).items():
            header[section] = list(values)
            yield from ((f"{section}/{place}", each) for place, each in enumerate(values.values()))
        yield from warm_start.stored(stepper, engine.plan, header)

    write_checkpoint(path, header, arrays())


def _durable(engine: Engine) -> dict[str, dict[Key, NDArray[Any]]]:
    """The state that any release can restore, by section.

    "state" has ports, commands and kinds' own states. "tracks" has the worlds in which each track is still
    playing. "holds" has the positions at which drives with no target hold their joints.
    """
    stepper = engine.stepper
    return {
        "state": {key: stepper.read(*key) for key in engine.start},
        "tracks": {
            (node, name): playback.playing(node)
            for group in stepper.groups.values()
            for name, playback in group.playbacks.items()
            for node in group.nodes
        },
        "holds": dict(stepper.mechanisms.holds()) if stepper.mechanisms else {},
    }


@dataclass(frozen=True)
class Saved:
    clocks: Ints
    own_settings: settings.SavedSettings | None
    state: dict[Key, Floats]
    tracks: dict[Key, Bools]
    holds: dict[Key, Floats]
    counters: dict[str, int]
    closest: float
    behind: dict[str, int]
    expects_loads: bool
    capacities: dict[str, int] | None  # None if the warm start is of no use
    notes: list[str]


@guarded("restoring a checkpoint", changes=True)
def restore(engine: Engine, path: OutputPath) -> None:
    """The file is read and checked before anything changes."""
    engine.refuse_on_tape("restore")
    with caching_reads(engine.files), open_checkpoint(path) as file:
        check_scene(engine, file)
        file.verify()
        saved = _read(engine, file)
        if not file.header.get(EXACT):
            saved = _eased(engine, saved)
        with uninterrupted():
            _take_durable(engine, saved)
            engine.notes = saved.notes
            engine.restored.add(Path(path).absolute())
            if saved.capacities is None or not warm_start.take(file, engine.stepper, saved.capacities):
                engine.notes.append(COLD_START.format(path))


def check_scene(engine: Engine, file: CheckpointFile) -> None:
    theirs, ours = file.header["scene"], fingerprint_of(engine.scene)
    spared = set() if file.header.get(EXACT) else read_anew(engine.scene)
    differing = [key for key in {**ours, **theirs} if theirs.get(key) != ours.get(key) and key not in spared]
    for name, own in digests_of(engine.files).items():  # another release may read more files, or fewer
        saved = set(file.header["files"].get(name, ()))
        differing += [] if saved <= set(own) or saved >= set(own) else [f"the file '{name}'"]
    if differing:
        more = f" and {len(differing) - 5} more" if len(differing) > 5 else ""
        message = (
            f"The checkpoint '{file.path}' is of another scene: {', '.join(differing[:5])}{more} "
            f"differ{'s' * (len(differing) == 1)}."
        )
        raise refuse("setting.invalid", message, "Use the scene, files and --set that it was saved with.")
    if (worlds := file.header["worlds"]) != engine.worlds:
        message = (
            f"The checkpoint '{file.path}' has {worlds} worlds, and this simulation has {engine.worlds}."
        )
        raise refuse("setting.invalid", message, f"Build it with worlds={worlds}, or give --worlds {worlds}.")


def _read(engine: Engine, file: CheckpointFile) -> Saved:
    header, notes = file.header, []
    sections: dict[str, dict[Key, Any]] = {}
    for section, own in _durable(engine).items():
        sections[section] = {}
        for place, (node, name) in enumerate(header[section]):
            if (like := own.get((node, name))) is not None:
                sections[section][node, name] = file.array(f"{section}/{place}", like.shape, like.dtype)
            else:
                notes.append(f"'{node}': The checkpoint holds its '{name}', which it no longer has.")
    notes += [
        f"'{node}': The checkpoint lacks its '{name}', which is as at the start."
        for node, name in engine.start
        if (node, name) not in sections["state"] and name != FRAME_VELOCITIES.name
    ]
    clocks = file.array("clocks", (engine.worlds,), np.int64)
    counters = {key: int(header["report"][key]) for key in COUNTERS}
    counters["substeps"] = int(header["report"].get("substeps", 0))  # format 1 need not have it
    if not all(0 <= count < 1 << 62 for count in counters.values()) or not (
        clocks.min() >= 0 and clocks.max() <= counters["steps"] <= 1000 * STEPS
    ):
        raise ValueError("its counts of steps are out of range")
    closest = header["report"]["min_distance"]
    return Saved(
        clocks=clocks,
        own_settings=settings.read(engine, file),
        **sections,
        counters=counters,
        closest=np.inf if closest is None else float(closest),
        behind={node: int(count) for node, count in header["behind"].items()},
        expects_loads=bool(header["expects_loads"]),
        capacities=warm_start.capacities_in(file, engine.stepper, engine.plan),
        notes=notes,
    )


def _eased(engine: Engine, saved: Saved) -> Saved:
    from mime_warp.simulation.checkpoints.easing import eased

    plans = [engine.plan] * engine.worlds
    if saved.own_settings:
        plans = [each.plan or engine.plan for each in saved.own_settings.variants[STARTED]]
    starts = {
        key: np.broadcast_to(each, engine.stepper.read(*key).shape) for key, each in engine.start.items()
    }
    state, notes = eased(plans, starts | saved.state)
    return replace(saved, state={key: state[key] for key in saved.state}, notes=saved.notes + notes)


def _take_durable(engine: Engine, saved: Saved) -> None:
    """Restore the durable state. That is enough to go on from, as after `write`, with no warm start."""
    stepper, everywhere = engine.stepper, np.ones(engine.worlds, bool)
    engine.reset()
    if saved.own_settings:
        settings.take(engine, saved.own_settings)
        for group in stepper.groups.values():
            for playback in group.playbacks.values():
                playback.rewind(everywhere)
    # What it lacks follows the worlds' settings. Frames' velocities, if it lacks them, follow the joints.
    start = {key: values for key, values in engine.start.items() if key[1] != FRAME_VELOCITIES.name}
    engine.put_state(start | saved.state, everywhere)
    for (node, name), playing in saved.tracks.items():
        stepper.group_of(node).playbacks[name].stop(node, ~playing)
    stepper.clock.steps.assign(np.array(saved.clocks))
    engine.steps = saved.counters["steps"]
    engine.lags = engine.steps - saved.clocks
    stepper.timekeeper.count_on_from(saved.counters["substeps"], saved.counters["unconverged_steps"])
    if mechanisms := stepper.mechanisms:
        mechanisms.take_holds(saved.holds)
        mechanisms.restore_lagging_steps(saved.behind)
        if saved.expects_loads:
            mechanisms.expect_loads()
    if solver := stepper.solver:
        totals = np.zeros(len(solver.totals), np.int64)
        totals[list(REPORTED.values())] = [saved.counters[key] for key in REPORTED]
        solver.totals.assign(totals)
        solver.outcome.closest.fill_(saved.closest)
