"""Shows which kernels a scene's steps spend their time in. `mime-warp run --stages` is coarser."""

import argparse
from collections import Counter
from unittest import mock

import mime_warp as mw
from mime_warp.backend.launcher import Launcher
from mime_warp.kernels.base.stopwatch import add_launches, enter_stage
from mime_warp.kernels.base.warp_internals import name_of

STAGE = Launcher.stage


def timed(method, name=None):
    def launch(launcher, *arguments, **options):
        if name or arguments[0] not in (enter_stage, add_launches):
            STAGE(launcher, name or ".".join(name_of(arguments[0]).split(".")[-2:]))
        return method(launcher, *arguments, **options)

    return launch


def profile(scene, skip, steps, rows=16, **options):
    """Each launch is a stage, which adds about 0.3 us to it."""
    methods = {name: timed(getattr(Launcher, name), name) for name in ("sort", "scan")}
    idle = {"stage": lambda launcher, name: name or STAGE(launcher, name)}
    with mock.patch.multiple(Launcher, __call__=timed(Launcher.__call__), **methods, **idle):
        sim = scene.build(stages=True, **options)
        sim.step(skip)
        before = Counter(sim.report()["stages"])
        sim.step(steps)
    seconds = Counter(sim.report()["stages"]) - before
    print(f"{'kernel':44}{'ms a step':>10}{'fraction':>10}")
    for name, spent in [("all", seconds.total()), *seconds.most_common(rows)]:
        print(f"{name:44}{1e3 * spent / steps:10.2f}{spent / seconds.total():10.0%}")
    return sim


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene")
    parser.add_argument("--skip", type=int, default=50, help="steps to take first")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    profile(mw.load(given.scene), given.skip, given.steps, threads=given.threads)
