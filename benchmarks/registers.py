"""Lists the kernels that take the most of a GPU's thread on sm_90, by NVIDIA's assembler. It needs no GPU.

Those are the step's own, and the ones that are fused for three scenes.
"""

import argparse
import pkgutil
import re
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module, metadata
from pathlib import Path
from typing import NamedTuple

import warp as wp
from results import ROOT, SCENES

import mime_warp as mw
from mime_warp import kernels
from mime_warp.backend.fusing import kernels_for
from mime_warp.backend.programs import MOST_PARAMETERS
from mime_warp.kernels.base.warp_internals import has_kernels, module_of

MOST_STACK = 1024  # bytes
FUSED = {
    each.name: each for each in (SCENES / "pile.toml", SCENES / "cloth.toml", ROOT / "examples/gripper.toml")
}


class Usage(NamedTuple):
    kernel: str
    registers: int
    stack: int  # bytes, like the rest
    spilled: int
    parameters: int


def assembled(name, module):
    [ptxas] = [file.locate() for file in metadata.files("nvidia-cuda-nvcc") if file.stem == "ptxas"]
    with tempfile.TemporaryDirectory() as folder:
        wp.compile_aot_module(module, arch=90, module_dir=folder, use_ptx=True)
        [ptx] = Path(folder).rglob("*.ptx")
        command = [ptxas, "-v", "-arch=sm_90", ptx, "-o", Path(folder) / "out.cubin"]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        entries = dict(re.findall(r"\.entry (\w+)\((.*?)\)", ptx.read_text(), re.DOTALL))
    pattern = r"properties for (\w+_kernel_forward)\s+(\d+) bytes stack frame, (\d+) .*?Used (\d+)"
    for entry, stack, spilled, registers in re.findall(pattern, log, re.DOTALL):
        sizes = re.findall(r"\.param .*?(?:\[(\d+)\])?,?$", entries[entry], re.MULTILINE)
        kernel = re.sub(r"_[0-9a-f]+_cuda_kernel_forward", "", entry)
        yield Usage(
            f"{name}.{kernel}", int(registers), int(stack), int(spilled), sum(int(n or 8) for n in sizes)
        )


def usages(name):
    wp.config.log_level = wp.LOG_WARNING
    if name.endswith(".toml"):
        stepper = mw.load(FUSED[name]).build("cpu")._engine.stepper
        fused = kernels_for(stepper.memory, stepper.launch.outline(stepper.run))
        return [usage for kernel in fused for usage in assembled(name, module_of(kernel))]
    module = import_module(f"{kernels.__name__}.{name}")
    own = list(assembled(name, module)) if has_kernels(module.__name__) else []
    # A fused kernel stands in for each of the rest.
    return [usage for usage in own if usage.parameters <= MOST_PARAMETERS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", help="such as chains.newton or pile.toml; by default all")
    found = (each.name for each in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}."))
    names = parser.parse_args().modules or [*FUSED, *(name.split(".", 2)[2] for name in found)]
    with ProcessPoolExecutor() as pool:
        rows = [row for each in pool.map(usages, names) for row in each]
    print("| kernel | registers | stack, bytes | spilled, bytes | parameters, bytes |\n" + "| --- " * 5 + "|")
    for row in sorted(rows, key=lambda row: -row.stack):
        if row.stack > MOST_STACK / 2 or row.parameters > MOST_PARAMETERS * 7 / 8:
            print("| `{}` | {} | {:,} | {:,} | {:,} |".format(*row))
    deep = sum(row.stack > MOST_STACK for row in rows)
    wide = sum(row.parameters > MOST_PARAMETERS for row in rows)
    print(f"\nOf {len(rows)} kernels, {deep} have too deep a stack, and {wide} too many parameters.")


if __name__ == "__main__":
    main()
