"""Shows which kernels a scene's steps spend their time in, on the CPU."""

import argparse
import time
from collections import Counter
from unittest import mock

import warp as wp

import mime_warp as mw


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene")
    parser.add_argument("--skip", type=int, default=50, help="steps to take first")
    parser.add_argument("--steps", type=int, default=10)
    options = parser.parse_args()
    sim = mw.load(options.scene).build("cpu")
    sim.step(options.skip)
    seconds, calls, prepare = Counter(), Counter(), wp.launch

    def timed(kernel, *arguments, **rest):
        command = prepare(kernel, *arguments, record_cmd=True, **rest)
        started = time.perf_counter()
        command.launch()
        seconds[kernel.key] += time.perf_counter() - started
        calls[kernel.key] += 1

    # Outside a capture, the same code launches each kernel at once.
    with (
        mock.patch.object(wp, "launch", timed),
        mock.patch.object(wp, "capture_launch", lambda _: sim._stepper._run()),
    ):
        sim.step(options.steps)
    print(f"{'kernel':24}{'ms a step':>10}{'share':>7}{'launches a step':>17}")
    for name, spent in seconds.most_common(16):
        milliseconds, launches = 1e3 * spent / options.steps, calls[name] / options.steps
        print(f"{name:24}{milliseconds:10.2f}{spent / seconds.total():7.0%}{launches:17.1f}")


if __name__ == "__main__":
    main()
