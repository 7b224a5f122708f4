"""Choosing where the kernels run."""

import math
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import warp as wp

from mime_warp.core.errors import refuse

# In particles. A GPU's step takes milliseconds however small the scene, in which the CPU steps about so many.
# An H200 draws level with one core at about 200, and cards for games are far slower in float64.
LEAST_GPU_WORK = 2048


@contextmanager
def _driver_warning_held_back() -> Iterator[None]:
    """Warp's native code warns on every machine without a GPU. Whatever else it says is passed on."""
    with tempfile.TemporaryFile() as said:
        terminal = os.dup(2)
        os.dup2(said.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)
            said.seek(0)
            lines = said.read().decode(errors="replace").splitlines(keepends=True)
            sys.stderr.writelines(line for line in lines if "Could not find or load the NVIDIA" not in line)


def choose_device(wanted: str, work: float = math.inf) -> str:
    """Warp's name for `wanted`: "auto", "cpu", "cuda" or "cuda:N". `work` is the `Plan`'s, of all worlds."""
    if not isinstance(wanted, str) or not re.fullmatch(r"auto|cpu|cuda(:\d+)?", wanted):
        raise refuse("setting.invalid", f"There is no device {wanted!r}.", "Use auto, cpu, cuda or cuda:N.")
    if wp.config.log_level == wp.LOG_INFO:  # its default, at which it greets and lists every module
        wp.config.log_level = wp.LOG_WARNING
    with _driver_warning_held_back():
        wp.init()
    present = [device.alias for device in wp.get_cuda_devices()]
    if wanted == "cpu" or (wanted == "auto" and (not present or work < LEAST_GPU_WORK)):
        return "cpu"
    name = wanted if ":" in wanted else "cuda:0"
    if name not in present:
        message = f"There is no device '{wanted}' here: Warp finds {', '.join(['cpu', *present])}."
        raise refuse("setting.invalid", message, "Use auto or cpu, or check the NVIDIA driver.")
    return name
