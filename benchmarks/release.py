"""Times scenes beside an earlier commit of mime_warp, which is installed in a folder of its own.

Each side has a process and one thread. They take turns, so that a busy moment of the machine slows both.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SCENES = ROOT.parent / "shared" / "scenes"
RELEASE = "9f94d41"
TURNS = 4

# The scene, the worlds, the steps, and how many times as fast it should be.
CASES = {
    "pile": ("pile.toml", 1, 200, 2),
    "cloth": ("cloth.toml", 1, 200, 1),
    "arm": ("arm.toml", 1024, 400, 1),
    "rotor": ("rotor.toml", 1, 200_000, 1),
    "swarm": ("rotor.toml", 1000, 2000, 1),
    "magnets": ("magnet_cloud", 1, 20, 3),
    "few_magnets": ("magnet_cloud", 1, 200, 1),
    "block": ("landing_block", 1, 20, 1),
    "bowl": ("ball_in_bowl", 1, 1000, 1),
    "nodes": ("separate_cubes", 1, 0, 10),  # its build is timed
    "soft_chain": ("published/soft_chain.toml", 1, 20, 5),
    "cloth_stack": ("published/cloth_stack.toml", 1, 24, 4),
    "mat_twist": ("published/mat_twist.toml", 1, 60, 3),
    "wrecking_ball": ("published/wrecking_ball.toml", 1, 248, 3),
}
ARGUMENTS = {
    "block": [(12, 12, 12)],
    "bowl": [50_000, 2.0],
    "nodes": [10_000],
    "magnets": [3000],
    "few_magnets": [300],
}


def serve(case):
    """Answer each line of input with the time of that many steps. The first includes the build."""
    import growing_scenes

    import mime_warp as mw

    warnings.simplefilter("ignore")  # unconverged steps are counted
    name, worlds, *_ = CASES[case]
    sim = None
    for line in sys.stdin:
        started = time.perf_counter()
        if sim is None:
            make = getattr(growing_scenes, name, None)
            sim = (make(*ARGUMENTS[case]) if make else mw.load(SCENES / name)).build("cpu", worlds, threads=1)
        sim.step(int(line))
        print(json.dumps([time.perf_counter() - started, sim.report()["unconverged_steps"]]), flush=True)


def installed(commit):
    site = ROOT / "build" / f"commit-{commit}"
    if not site.exists():
        with tempfile.TemporaryDirectory() as source:
            subprocess.run(["git", "clone", "--quiet", ROOT, source], check=True)
            subprocess.run(["git", "-C", source, "checkout", "--quiet", commit], check=True)
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site]
            subprocess.run([*install, source], check=True)
    return site


def ask(side, steps):
    print(steps, file=side.stdin, flush=True)
    return json.loads(side.stdout.readline())


def compare(case, site):
    from results import Row

    name, worlds, steps, least = CASES[case]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, __file__, "--serve", case]
    with (
        subprocess.Popen(command, **pipes) as ours,
        subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(site)}, **pipes) as theirs,
    ):
        builds = [ask(side, 1)[0] for side in (ours, theirs)]
        if not steps:
            return Row(f"building {ARGUMENTS[case][0]:,} separate nodes", site.name, *builds, least=least)
        turns = [[ask(side, steps // TURNS) for side in (ours, theirs)] for _ in range(TURNS)]
    seconds = [sum(turn[side][0] for turn in turns) / steps for side in range(2)]
    remarks = f"{turns[-1][0][1]} and {turns[-1][1][1]} unconverged"
    name = f"{ARGUMENTS[case][0]:,} magnets that feel each other" if name == "magnet_cloud" else name
    return Row(f"{name}, {worlds:,} x {steps:,} steps", site.name, *seconds, least=least, remarks=remarks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--commit", default=RELEASE)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve)
    site = installed(options.commit)
    for case in options.cases or CASES:
        print(" | ".join(compare(case, site).cells()), flush=True)


if __name__ == "__main__":
    main()
