"""`sim.set`: gives worlds values in arrays, or else new variants, and moves those still at their start."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.core.faults import guarded
from mime_warp.core.files import caching_reads
from mime_warp.core.interrupts import uninterrupted
from mime_warp.scene.overrides import for_each_world, settable
from mime_warp.simulation.access import command
from mime_warp.simulation.arguments import chosen_worlds
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.geometry import writable_ports
from mime_warp.simulation.parameters.admission import as_array, is_root_center


@guarded("changing a setting", changes=True)
def set_value(engine: Engine, path: str, value: Any, worlds: ArrayLike | None) -> None:
    engine.refuse_on_tape("set")
    with engine.timing("build"), caching_reads(engine.files):
        _set(engine, path, value, chosen_worlds(worlds, engine.worlds))


def _set(engine: Engine, path: str, value: Any, chosen: Ints) -> None:
    """Every world's value is checked before any is taken."""
    keys = settable(engine.scene, path)
    node = engine.plan.nodes[keys[1]] if keys[0] == "nodes" else None
    values = for_each_world(engine.scene, keys, value, len(chosen), len(node.names.joints) if node else 0)
    array, taken = as_array(engine.plan, keys, values), np.zeros(len(chosen), bool)
    moves_start = array is not None and is_root_center(engine.plan, keys)
    if array is not None:
        taken = engine.ensure_array_settings().admitted(keys, array, chosen)
    variants = engine.ensure_variants()
    if array is not None and taken.all() and not moves_start:
        variants.given_shapes[keys] = np.shape(values[0])
        return variants.arrays.put(keys, array, chosen)
    at_start = engine.mask(chosen) & worlds_at_start(engine)
    taken &= at_start[chosen] | (not moves_start)
    rest = [value for value, is_taken in zip(values, taken, strict=True) if not is_taken]
    proposed, folded = variants.proposed(keys, rest, chosen[~taken], at_start)
    with uninterrupted():
        variants.arrays.clear(folded)
        if array is not None:
            variants.given_shapes[keys] = np.shape(values[0])
            variants.arrays.put(keys, array[taken], chosen[taken])
        _take(engine, proposed, at_start)
        if engine.stepper.solver:
            engine.stepper.solver.wake(engine.mask(chosen))
        if node and keys[2] in node.commands and values and isinstance(values[0], list | float | int):
            start = np.broadcast_to(engine.start[keys[1], keys[2]], engine.read(keys[1], keys[2]).shape)
            command(engine, keys[1], keys[2], start[chosen], chosen)


def worlds_at_start(engine: Engine) -> Bools:
    """The worlds that have been neither stepped nor written to."""
    marks: Bools = engine.stepper.clock.steps.numpy() == 0
    for (node, name), start in engine.start.items():
        if marks.any() and name in writable_ports(engine.plan.nodes[node].ports):
            marks &= _alike(engine.stepper.read(node, name), start)
    return marks


def _take(engine: Engine, variants: Any, at_start: Bools) -> None:
    """Apply the variants.

    Worlds `at_start` move to their new start, but keep the commands that they were given.
    """
    stepper = engine.stepper
    state = {key: stepper.read(*key) for key in engine.start} if at_start.any() else {}
    untouched = {key: _alike(values, engine.start[key]) for key, values in state.items()}
    disturbed = engine.ensure_variants().take(variants)
    engine.settle()
    if state:
        for key, marks in untouched.items():
            state[key][marks] = np.broadcast_to(engine.start[key], state[key].shape)[marks]
        engine.put_state(state, at_start)
        if stepper.mechanisms:
            stepper.mechanisms.restart(at_start)
        stepper.sense_anew(at_start)
    if disturbed.any():
        engine.drop_warm_start(np.flatnonzero(disturbed))


def _alike(values: Floats, start: Floats) -> Bools:
    """For each world, whether its values are those of the start."""
    return np.asarray(np.all(values == start, axis=tuple(range(1, values.ndim))))
