"""Takes steps in launches of bounded time, tells the watchers, and reports worlds that fail."""

import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import numpy as np

from mime_warp.core.errors import WORLD_FAILURE, SimulationError
from mime_warp.core.faults import ended_by, guarded, raise_explained
from mime_warp.core.interrupts import uninterrupted
from mime_warp.kernels.base.thresholds import LARGEST_SQUARED_SPEED
from mime_warp.simulation.arguments import step_count
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.report import UNCONVERGED, unconverged_steps

CHECK_EVERY = 64  # steps between checks of convergence, in scenes where a check costs more than a step
MOST_NAMED = 5
LAUNCH_SECONDS = 0.05  # a launch cannot be interrupted, so each takes about this long


def step(engine: Engine, steps: int) -> None:
    if type(steps) is int and steps == 1 and not (engine.watchers or engine.stepper.solver):
        # A step with no coupled solve can take less time than deferring an interrupt, so none is deferred.
        if _advance(engine, 1):
            _raise_failure(engine)
        if not engine.steps % CHECK_EVERY:
            _warn_if_unconverged(engine)
    else:
        step_with_progress(engine, steps, lambda _: None)
        _warn_if_unconverged(engine)


def _warn_if_unconverged(engine: Engine) -> None:
    """Warn only once, since the report has the count."""
    if not engine.has_warned and unconverged_steps(engine):
        engine.has_warned = True
        message = f"A step did not converge, {UNCONVERGED} `sim.report()` counts such steps."
        warnings.warn(message, RuntimeWarning, stacklevel=4)


@guarded("stepping")
def step_with_progress(engine: Engine, steps: int, progress: Callable[[int], None]) -> None:
    left, any_failed = step_count(steps), False
    try:
        while left and not (any_failed and engine.stepper.failed().all()):
            count = min([left, engine.steps_per_launch, *(each.steps_to_go for each in engine.watchers)])
            if engine.pacer:
                count = engine.pacer.admit(left, count)
            spent = engine.seconds["stepping"]
            with uninterrupted():
                any_failed = _advance(engine, count)
            pace = (engine.seconds["stepping"] - spent) / count
            engine.steps_per_launch = max(
                1, min(2 * engine.steps_per_launch, int(LAUNCH_SECONDS / max(pace, 1e-9)))
            )
            left -= count
            progress(count)
    except BaseException:
        if not engine.fault:
            engine.stepper.forgive()
        raise
    if any_failed:
        _raise_failure(engine)


def _advance(engine: Engine, count: int) -> bool:
    """Returns whether any world has failed. It guards itself, since `guarded` would slow a short step."""
    if engine.fault:
        raise ended_by(engine.fault)
    if engine.variants:
        engine.settle()
    if engine.taping:
        engine.taping.launching()
    started = time.perf_counter()
    try:
        any_failed = engine.stepper.advance(count)
    except Exception as error:
        _raise_launch_error(engine, error)
    engine.seconds["stepping"] += time.perf_counter() - started
    if any_failed or engine.watchers:
        _count(engine, _catch_up(engine) if any_failed else count)
    else:
        engine.steps += count
    return any_failed


def _raise_launch_error(engine: Engine, error: Exception) -> NoReturn:
    try:
        raise_explained(engine, error, "stepping", changes=True)
    except SimulationError:
        with suppress(SimulationError):  # some of the steps may have been taken, and have their frames
            if taken := _catch_up(engine):
                _count(engine, taken)
        raise


@guarded("stepping")
def _catch_up(engine: Engine) -> int:
    """Update `lags` after a world has failed. Returns how many steps the furthest world has taken."""
    clocks = engine.stepper.clock.steps.numpy()
    count = int((clocks + engine.lags).max()) - engine.steps
    engine.lags = engine.steps + count - clocks
    return count


def _count(engine: Engine, steps: int) -> None:
    engine.steps += steps
    for watcher in engine.watchers:
        with engine.timing("output"):
            watcher.stepped(steps)


@guarded("stepping")
def _raise_failure(engine: Engine) -> None:
    worlds = np.flatnonzero(engine.stepper.failed())
    engine.stepper.forgive()
    if engine.taping:
        engine.taping.failed()
    raise SimulationError(
        f"After t = {engine.time[worlds[0]]:g} s, world {worlds[0]} {WORLD_FAILURE} "
        f"({len(worlds)} of {engine.worlds} worlds did). It keeps its last good state."
        f"{_runaways(engine, worlds[0])} Check the commands and the state that you gave it.",
        worlds.tolist(),
    )


def _runaways(engine: Engine, world: int) -> str:
    """A sentence that names the bodies whose solve diverged, and the nodes that act on them; or nothing."""
    if not (solver := engine.stepper.solver):
        return ""
    steps = solver.context.assembly.system.solution.numpy()
    has_diverged = ~(np.abs(steps).sum(axis=1) < np.sqrt(float(LARGEST_SQUARED_SPEED)))
    bodies = [
        name
        for name, each in solver.layout.placements.items()
        if name in engine.plan.nodes
        and has_diverged[each.particles[world, :, None] + np.arange(each.particle_count)].any()
    ]
    laws = [
        name
        for name, node in engine.plan.nodes.items()
        if any(
            link.setting == "on" and link.other.node in bodies
            for link in (*node.ports.reads, *node.ports.delivers)
        )
    ]
    named, acting = (", ".join(f"'{name}'" for name in names[:MOST_NAMED]) for names in (bodies, laws))
    return f" The motion of {named} grew without bound{acting and f' under {acting}'}." if bodies else ""
