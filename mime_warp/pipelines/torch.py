"""A run as a function that PyTorch can differentiate."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from mime_warp.core.errors import refuse
from mime_warp.pipelines.rollouts import Rollout, shapes_of
from mime_warp.simulation.simulation import Simulation

try:
    import torch
except ImportError as error:
    raise ImportError("This rollout needs PyTorch. Run: pip install 'mime-warp[torch]'") from error

__all__ = ["rollout"]


def rollout(
    sim: Simulation, steps: int, inputs: Mapping[str, Any], ports: str | Sequence[str]
) -> dict[str, torch.Tensor]:
    """Reset `sim`, give it the `inputs`, and return `ports` after each step: (steps, worlds, copies, ...).

    `inputs` maps paths to tensors or plain numbers. A setting is shaped as for `sim.set`, and a state port as
    for `sim.write`. A command has a first axis of steps, and each row is shaped as for `sim.command`.
    The results have the inputs' floating-point type and device.
    """
    shapes = shapes_of(inputs)
    run = Rollout(sim, steps, shapes, ports)
    given = [each for each in inputs.values() if torch.is_tensor(each) and each.is_floating_point()]
    dtype = reduce(torch.promote_types, (each.dtype for each in given)) if given else torch.float64
    like = {"dtype": dtype, "device": given[0].device if given else None}
    if torch.is_grad_enabled() and any(each.requires_grad for each in given):
        outputs = _Steps.apply(run, list(inputs), like, *inputs.values())
    else:
        outputs = _tensors(run.run({path: _numbers(each) for path, each in inputs.items()}), like)
    return dict(zip(run.outputs, outputs, strict=True))


def _numbers(value: Any) -> Any:
    return value.detach().to("cpu", torch.float64).numpy() if torch.is_tensor(value) else value


def _tensors(arrays: Mapping[str, np.ndarray], like: Mapping[str, Any]) -> tuple[torch.Tensor, ...]:
    return tuple(torch.as_tensor(each, **like) for each in arrays.values())


class _Steps(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, run: Rollout, paths: list[str], like: Any, *values: Any) -> Any:
        outputs, ctx.taped = run.run_on_tape(dict(zip(paths, map(_numbers, values), strict=True)))
        ctx.run, ctx.paths = run, paths
        needed = zip(paths, values, ctx.needs_input_grad[3:], strict=True)
        ctx.likes = {k: {"dtype": v.dtype, "device": v.device} for k, v, is_needed in needed if is_needed}
        ctx.set_materialize_grads(False)
        return _tensors(outputs, like)

    @staticmethod
    def backward(ctx: Any, *slopes: Any) -> Any:
        if torch.is_grad_enabled():
            message = "There is no second derivative through a rollout."
            raise refuse("setting.invalid", message, "Leave out `create_graph=True`.")
        seeds = {k: _numbers(v) for k, v in zip(ctx.run.outputs, slopes, strict=True) if v is not None}
        found = ctx.run.pull_back(ctx.taped, seeds, ctx.likes)
        return (
            None,
            None,
            None,
            *(
                torch.as_tensor(found[path], **ctx.likes[path]) if path in found else None
                for path in ctx.paths
            ),
        )
