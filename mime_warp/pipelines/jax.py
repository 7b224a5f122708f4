"""A run as a function that JAX can differentiate and compile."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from mime_warp.pipelines.rollouts import Rollout, Taped, shapes_of
from mime_warp.simulation.simulation import Simulation

try:
    import jax
    import jax.numpy as jnp
    from jax.custom_derivatives import SymbolicZero
except ImportError as error:
    raise ImportError("This rollout needs JAX. Run: pip install 'mime-warp[jax]'") from error

__all__ = ["rollout"]

_ONE_AT_A_TIME = threading.RLock()  # compiled code may call back on several threads at once

Arrays = dict[str, Any]


def rollout(
    sim: Simulation, steps: int, inputs: Mapping[str, Any], ports: str | Sequence[str]
) -> dict[str, jax.Array]:
    """Reset `sim`, give it the `inputs`, and return `ports` after each step: (steps, worlds, copies, ...).

    `inputs` maps paths to arrays or plain numbers. A setting is shaped as for `sim.set`, and a state port as
    for `sim.write`. A command has a first axis of steps, and each row is shaped as for `sim.command`.
    The results have the inputs' floating-point type.
    """
    run = Rollout(sim, steps, shapes_of(inputs), ports)
    arrays = {path: each for path, each in inputs.items() if isinstance(each, jax.Array)}
    dtype = jnp.result_type(float, *arrays.values())
    steps_of = _Steps(run, {k: None if k in arrays else np.array(v, float) for k, v in inputs.items()}, dtype)
    function = jax.custom_vjp(steps_of.run)
    function.defvjp(steps_of.forward, steps_of.backward, symbolic_zeros=True)
    outputs = function(arrays)
    return {path: outputs[path] for path in run.outputs}


class _Steps:
    """It keeps the tape of its latest run. If a loop wants an earlier one, that run is taken again."""

    def __init__(self, run: Rollout, plain: Arrays, dtype: Any) -> None:
        """`plain` has all inputs in their order, with None for each that is an array of JAX."""
        self._plain = plain
        self._run, self._ticket = run, 0
        self._varied: Arrays = {}
        self._outputs = {path: jax.ShapeDtypeStruct(shape, dtype) for path, shape in run.outputs.items()}
        self._taped: Taped | None = None

    def run(self, arrays: Arrays) -> Any:
        return _on_host(lambda given: self._run.run(self._plain | given), self._outputs, arrays)

    def forward(self, primals: Arrays) -> Any:
        arrays = {path: each.value for path, each in primals.items()}
        self._varied |= {
            k: jax.ShapeDtypeStruct(jnp.shape(v), jnp.result_type(v))
            for k, v in arrays.items()
            if primals[k].perturbed
        }
        results = self._outputs, jax.ShapeDtypeStruct((), np.uint32)
        outputs, ticket = _on_host(self._record, results, arrays)
        return outputs, (arrays, ticket)

    def backward(self, residuals: Any, slopes: Arrays) -> Any:
        seeds = {path: each for path, each in slopes.items() if not isinstance(each, SymbolicZero)}
        found = _on_host(partial(self._pull_back, list(self._varied)), self._varied, *residuals, seeds)
        return ({path: found.get(path) for path in residuals[0]},)

    def _record(self, arrays: Arrays) -> tuple[Arrays, int]:
        outputs, self._taped = self._run.run_on_tape(self._plain | arrays)
        self._ticket += 1
        return outputs, self._ticket

    def _pull_back(self, paths: list[str], arrays: Arrays, ticket: Any, seeds: Arrays) -> Arrays:
        if ticket != self._ticket:
            self._record(arrays)
        assert self._taped
        return self._run.pull_back(self._taped, seeds, paths)


def _on_host(work: Callable[..., Any], results: Any, *arguments: Any) -> Any:
    """Call `work` with NumPy's arrays: now if they are known, and otherwise when they are."""

    def call(*given: Any) -> Any:
        with _ONE_AT_A_TIME:
            found = work(*jax.tree.map(np.asarray, given))
        return jax.tree.map(lambda like, each: np.asarray(each, like.dtype), results, found)

    if not any(isinstance(each, jax.core.Tracer) for each in jax.tree.leaves(arguments)):
        return jax.tree.map(jnp.asarray, call(*arguments))
    return jax.pure_callback(call, results, *arguments, vmap_method="sequential")
