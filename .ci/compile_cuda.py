"""Compiles every kernel module for CUDA, and some traced kernels. It needs no GPU.

With FUSED=1, it also compiles a scene's fused kernels.
"""

import os
import pkgutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

import warp as wp

import mime_warp as mw
from mime_warp import kernels
from mime_warp.backend.fusing import kernels_for
from mime_warp.kernels.base.warp_internals import has_kernels, module_of, traced

ARCHITECTURES = [int(each) for each in sys.argv[1:]]  # such as 90, for sm_90
ROOT = Path(__file__).parents[1]
FUSED = ["examples/gripper.toml"] if os.environ.get("FUSED") else []
TRACED = [
    "mime_warp.kernels.rigid.free_motion:predict",
    "mime_warp.kernels.adjoint.contact_forces:find_forces",
    "mime_warp.extensions.toy.kernels:relax",
]


def compile_module(module):
    with tempfile.TemporaryDirectory() as folder:
        wp.compile_aot_module(module, arch=ARCHITECTURES, module_dir=folder, use_ptx=False)
        for architecture in ARCHITECTURES:
            if not any(file.stat().st_size for file in Path(folder).rglob(f"*sm{architecture}*.cubin")):
                raise RuntimeError(f"{module} gave no code for sm_{architecture}")


def compile_named(name):
    """Takes the name of a module, of a kernel to trace, or of a scene file for its fused kernels."""
    wp.config.log_level = wp.LOG_WARNING
    if name.endswith(".toml"):
        stepper = mw.load(ROOT / name).build("cpu")._engine.stepper
        modules = list(map(module_of, kernels_for(stepper.memory, stepper.launch.outline(stepper.run))))
    elif ":" in name:
        modules = [module_of(traced(pkgutil.resolve_name(name), is_ours=False))]
    else:
        module = import_module(name)
        modules = [module] if has_kernels(name) else []
    for module in modules:
        compile_module(module)
    if modules:
        print(f"compiled {name}", flush=True)
    return len(modules)


if __name__ == "__main__":
    names = [module.name for module in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}.")]
    names.append("mime_warp.extensions.toy.kernels")
    with ProcessPoolExecutor() as pool:
        compiled = sum(pool.map(compile_named, [*FUSED, *TRACED, *names]))
    print(f"{compiled} modules compiled for {', '.join(f'sm_{a}' for a in ARCHITECTURES)}")
    sys.exit(0 if compiled else "No kernel module was found.")
