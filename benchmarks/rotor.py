"""Times rotor.toml beside mime-engine 0.2, which is installed in an environment of its own on first use."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import mime_warp as mw

ROOT = Path(__file__).resolve().parents[1]
SCENE = ROOT.parent / "shared" / "scenes" / "rotor.toml"
AT_ONCE, CALLED, ROUNDS = 100_000, 5_000, 9


def peer_python(folder):
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "mime-engine==0.2.0"], check=True)
    return python


def time_ours(sim):
    started = time.perf_counter()
    sim.step(AT_ONCE)
    stepped = time.perf_counter()
    for _ in range(CALLED):
        sim.step()
    seconds = (stepped - started) / AT_ONCE, (time.perf_counter() - stepped) / CALLED
    return *seconds, sim.read("ball", "body.twist")[0, 0, 5]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, default=ROOT / "build" / "mime-engine", help="its environment")
    options = parser.parse_args()
    sim = mw.load(SCENE).build("cpu")
    command = [peer_python(options.peer), Path(__file__).with_name("mime_engine_peer.py")]
    ours, theirs = [], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        for _ in range(ROUNDS):  # in turn, so that a busy moment of the machine slows both
            print(file=peer.stdin, flush=True)
            theirs.append([float(word) for word in peer.stdout.readline().split()])
            ours.append(time_ours(sim))
    ours, theirs = np.median(ours, axis=0), np.median(theirs, axis=0)
    print(f"Medians of {ROUNDS} rounds\n{'':14}{'us a step':>10}{'us a call':>11}{'spin, rad/s':>13}")
    for name, (step, call, spin, *_) in (("mime_warp", ours), ("mime-engine", theirs)):
        print(f"{name:14}{1e6 * step:10.2f}{1e6 * call:11.2f}{spin:13.2f}")
    print(f"{'ratio':14}{ours[0] / theirs[0]:10.2f}{ours[1] / theirs[1]:11.2f}")
    print(f"Its own run_scan takes {1e6 * theirs[3]:.2f} us a step, a ratio of {ours[0] / theirs[3]:.2f}.")


if __name__ == "__main__":
    main()
