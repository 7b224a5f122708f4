"""Times `make demo` with an empty kernel cache, and how soon a second run takes its first step."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def time_demo(cache):
    """Seconds until the first step is done, and until the end."""
    started, first_step = time.perf_counter(), None
    environment = os.environ | {"WARP_CACHE_PATH": cache}
    options = {"cwd": ROOT, "env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(["make", "demo"], text=True, **options) as demo:
        for line in demo.stderr:
            if first_step is None and "s left" in line:
                first_step = time.perf_counter() - started
    if demo.returncode:
        raise SystemExit("`make demo` failed.")
    return first_step, time.perf_counter() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for label in ("empty kernel cache", "second run"):
            first, whole = time_demo(folder)
            print(f"{label:20} first step after {first:5.1f} s, done after {whole:5.1f} s")
