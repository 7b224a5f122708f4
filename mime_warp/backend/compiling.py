"""Makes a step ready to be captured: fuses it for a GPU, and loads its kernels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import warp as wp

from mime_warp.backend.fusing import FusedKernel
from mime_warp.backend.launcher import Launch, Launcher
from mime_warp.backend.programs import MOST_PARAMETERS, Branch, Fused, Program, fuse, launches_in
from mime_warp.backend.thread_pool import usable_cores
from mime_warp.kernels.base.call_lists import call_in_turn
from mime_warp.kernels.base.thread_barrier import spin_barrier
from mime_warp.kernels.base.warp_internals import module_of, name_of, parameter_bytes

Work = Callable[[], None]
Loaded = tuple[Any, int]  # a kernel, and the threads of its blocks


class Compiled(NamedTuple):
    work: Work  # to be captured in place of the original
    useful_workers: int  # as many as it can keep busy


def compile_work(launch: Launcher, work: Work) -> Compiled:
    launches = [each for each in launch.rehearse(work) if each.cost]
    largest = max((each.cost for each in launches), default=0)
    workers = 1 if launch.is_for_gpu else max(1, largest // launch.workload)
    kernels = [(each.kernel, launch.block_of(each.block)) for each in launches if _is_direct(launch, each)]
    kernels += [(spin_barrier, 1)] * (workers > 1) + [(call_in_turn, 1)] * launch.may_batch
    work = _counting(launch, work)
    if launch.is_fusing:
        work = _replay(launch, fuse(launch.outline(work)), kernels)
    _load(launch, kernels)
    return Compiled(work, workers)


def _is_direct(launch: Launcher, each: Launch) -> bool:
    """Whether it is launched as it is written. See `by_itself`."""
    return not (launch.is_fusing and each.threads is None and parameter_bytes(each.kernel) > MOST_PARAMETERS)


def _counting(launch: Launcher, work: Work) -> Work:
    """If stages are timed, `work` also counts the launches that a GPU would make if they were not."""
    if not (stopwatch := launch.stopwatch):
        return work
    launch.stopwatch = None
    counts = list(launches_in(fuse(launch.outline(work))))
    launch.stopwatch = stopwatch
    return partial(launch.counted, work, counts)


def _replay(launch: Launcher, program: Program, kernels: list[Loaded]) -> Work:
    """What runs the `program`. Its fused kernels are added to `kernels`."""
    parts: list[Work] = []
    for each in program:
        if isinstance(each, Fused):
            fused = FusedKernel(launch.memory, each)
            kernels.append((fused.kernel, fused.block))
            parts.append(fused.launch)
        elif isinstance(each, Branch):
            branch = launch.repeat if each.repeats else launch.when
            parts.append(partial(branch, each.condition, _replay(launch, each.body, kernels)))
        else:
            parts.append(each.run)

    def run() -> None:
        for part in parts:
            part()

    return run


def _load(launch: Launcher, kernels: Sequence[Loaded]) -> None:
    """Their modules are compiled side by side."""
    for block in {block for _, block in kernels}:
        own = sorted((kernel for kernel, size in kernels if size == block), key=name_of)
        modules = list(dict.fromkeys(map(module_of, own)))
        wp.force_load(launch.device, modules, block_dim=block, max_workers=min(usable_cores(), 8))
