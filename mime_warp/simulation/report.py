"""What `sim.report` gives."""

import math
from typing import Any

from mime_warp.core.faults import guarded
from mime_warp.core.settings import LARGEST
from mime_warp.kernels.base.thresholds import CONVERGENCE_HALVINGS
from mime_warp.kernels.types.counters import (
    COUNTER_COUNT,
    LINEAR_ITERATIONS,
    MOST_CONTACTS,
    NEWTON_ITERATIONS,
    PASSES,
)
from mime_warp.simulation.engine import Engine

UNCONVERGED = f"even at dt / {1 << CONVERGENCE_HALVINGS}. It is free of intersection, but too slow."
REPORT_FORMAT = 1


@guarded("reading the counters")
def unconverged_steps(engine: Engine) -> int:
    return engine.stepper.timekeeper.unconverged


@guarded("reporting")
def report(engine: Engine) -> dict[str, Any]:
    solver = engine.stepper.solver
    totals = solver.totals.numpy().tolist() if solver else [0] * COUNTER_COUNT
    closest = float(solver.outcome.closest.numpy().min()) if solver else math.inf
    notes = [*engine.plan.notes, *engine.notes, *(engine.variants.notes() if engine.variants else ())]
    behind = engine.stepper.mechanisms.lagging_steps() if engine.stepper.mechanisms else {}
    notes += [
        f"'{node}': It fell behind its prescribed motion in {count} steps, so as not to crush anything."
        for node, count in behind.items()
    ]
    if unconverged := unconverged_steps(engine):
        notes.append(f"{unconverged} steps did not converge, {UNCONVERGED}")
    return {
        "format": REPORT_FORMAT,
        "device": engine.device,
        "threads": engine.stepper.threads,
        "steps": engine.steps,
        "substeps": engine.stepper.timekeeper.substeps,
        "seconds": dict(engine.seconds),
        "stages": engine.stepper.stages(),
        "launches": engine.stepper.launches(),
        "collision_passes": totals[PASSES],
        "newton_iterations": totals[NEWTON_ITERATIONS],
        "linear_iterations": totals[LINEAR_ITERATIONS],
        "unconverged_steps": unconverged,
        "max_contacts": totals[MOST_CONTACTS],
        "min_distance": closest if closest < LARGEST else None,
        "notes": notes,
    }
