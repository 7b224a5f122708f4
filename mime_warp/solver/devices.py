"""Choosing where the kernels run."""

import re

import warp as wp

from mime_warp.errors import refuse


def choose_device(wanted: str) -> str:
    """Warp's name for `wanted`: "auto", "cpu", "cuda" or "cuda:N"."""
    if not isinstance(wanted, str) or not re.fullmatch(r"auto|cpu|cuda(:\d+)?", wanted):
        raise refuse("setting.invalid", f"There is no device {wanted!r}.", "Use auto, cpu, cuda or cuda:N.")
    if wp.config.log_level == wp.LOG_INFO:  # its default, at which it greets and lists every module
        wp.config.log_level = wp.LOG_WARNING
    wp.init()
    present = [device.alias for device in wp.get_cuda_devices()]
    if wanted == "cpu" or (wanted == "auto" and not present):
        return "cpu"
    name = wanted if ":" in wanted else "cuda:0"
    if name not in present:
        message = f"There is no device '{wanted}' here: Warp finds {', '.join(['cpu', *present])}."
        raise refuse("setting.invalid", message, "Use auto or cpu, or check the NVIDIA driver.")
    return name
