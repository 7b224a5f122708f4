"""Runs mime_warp beside its peers and at several sizes, prints a table, and draws the scaling curves."""

import argparse
import platform
from pathlib import Path

import arm
import cameras
import cloth
import gpu
import gradients
import large_builds
import launches
import mjcf
import pile
import randomising
import robots
import rods
import scaling
import screw
import sheets
import small_gap
import viewer
import warp as wp
from results import ROOT, table

from mime_warp.backend.thread_pool import usable_cores

PEERS = {
    each.__name__: each
    for each in (
        pile,
        cloth,
        sheets,
        arm,
        robots,
        mjcf,
        cameras,
        randomising,
        rods,
        gradients,
        viewer,
        screw,
        small_gap,
        large_builds,
        launches,
    )
}


def main():
    wp.config.log_level = wp.LOG_WARNING
    peers = PEERS | ({"gpu": gpu} if wp.is_cuda_available() else {})
    names = [*peers, *scaling.CASES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(names)}; by default all")
    parser.add_argument("--curves", type=Path, default=ROOT / "out" / "scaling.png")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(names):
        parser.error(f"there is no case {min(unknown)}")
    rows, curves = [], {}
    for name in options.cases or names:
        new = peers[name].rows() if name in peers else scaling.CASES[name](curves)
        print(*(f"{row.work}, against {row.against}: {row.cells()[4]}" for row in new), sep="\n", flush=True)
        rows += new
    print(f"\nOn {usable_cores()} cores ({platform.machine()}), with Warp {wp.__version__}:\n\n{table(rows)}")
    if curves:
        scaling.draw(curves, options.curves)
        print(f"\nThe curves are in {options.curves}.")


if __name__ == "__main__":
    main()
