"""Every use of Warp's private or experimental names. No other module may have one.

Each is checked here or by tests/guards/test_warp_internals.py, so that a Warp release that drops one gives a
clear error, and not a wrong result.
"""

import ctypes
import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import warp as wp

# With this, kernels take any strides, and a bad index stops the process. On a GPU it would read other memory.
IS_CHECKED = os.environ.get("MIME_WARP_CHECKED") == "1"

# Warp's arrays take negative indices and any strides. Ours need neither, and on the CPU, indexing without
# them takes a third off an arm's step. C++ prefers these overloads to Warp's more general ones.
INDEXING = """
namespace wp {
template <typename T> inline T* address(const array_t<T>& a, int i) { %s }
template <typename T> inline T* address(const array_t<T>& a, int i, int j) { %s }
template <typename T> inline void array_store(const array_t<T>& a, int i, T value) { *address(a, i) = value; }
template <typename T> inline void array_store(const array_t<T>& a, int i, int j, T value) {
    *address(a, i, j) = value;
}
}
"""
DENSE = "return a.data + i;", "return (T*)((char*)a.data + (long long)i * a.strides[0]) + j;"
CHECKED = (
    "if (i < 0 || i >= a.shape[0]) __builtin_trap(); return &index(a, i);",
    "if (i < 0 || i >= a.shape[0] || j < 0 || j >= a.shape[1]) __builtin_trap(); return &index(a, i, j);",
)
# The CPU's compiler finds no vector instructions for Warp's arithmetic on 4 or 8 doubles. These overloads
# name them, and round alike.
SIMD = """
namespace wp {
#define OVERLOAD(N, name, A, B, result) \\
    inline vec_t<N, double> name(A a, B b) { \\
        const auto lanes = result; vec_t<N, double> c; __builtin_memcpy(&c, &lanes, 8 * N); return c; }
#define OVERLOADS(N) \\
    typedef double lanes##N __attribute__((vector_size(8 * N), aligned(8), may_alias)); \\
    typedef vec_t<N, double> doubles##N; \\
    OVERLOAD(N, add, doubles##N, doubles##N, *(lanes##N*)&a + *(lanes##N*)&b) \\
    OVERLOAD(N, sub, doubles##N, doubles##N, *(lanes##N*)&a - *(lanes##N*)&b) \\
    OVERLOAD(N, cw_mul, doubles##N, doubles##N, *(lanes##N*)&a * *(lanes##N*)&b) \\
    OVERLOAD(N, mul, double, doubles##N, a * *(lanes##N*)&b) \\
    OVERLOAD(N, div, double, doubles##N, a / *(lanes##N*)&b)
OVERLOADS(4)
OVERLOADS(8)
#undef OVERLOADS
#undef OVERLOAD
}
"""
BLOCK_BARRIER = "WP_TILE_SYNC();"  # native code. On the CPU it needs `wp.config.enable_cpu_blocks`


def _member(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        raise ImportError(
            f"mime_warp needs Warp's internal name '{name}', which Warp {wp.__version__} lacks. "
            "Install mime-warp again with pip, which picks a release of warp-lang that it was tested on."
        ) from None


def _options(on_cpu: str, everywhere: str = "", is_ours: bool = True) -> dict[str, Any]:
    whole = INDEXING % (CHECKED if IS_CHECKED else DENSE) * is_ours + on_cpu + everywhere
    build = _member(wp, "ModuleBuildOptions")(extra_cpu_preamble=whole, extra_cuda_preamble=everywhere)
    return {"enable_backward": False, "extra_build_options": build}


# What each module of the step's kernels passes to `wp.set_module_options`.
OPTIONS, SIMD_OPTIONS = _options(""), _options(SIMD)


def _header(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def trace_options() -> dict[str, Any]:
    """For the module whose kernels work on the trace itself."""
    return _options("", _header("trace.h"))


@cache
def traced(kernel: Any, is_ours: bool) -> Any:
    """The same kernel, compiled with a float64 that traces its arithmetic. A user's keeps Warp's indexing."""
    options = _options("", _header("trace.h") + _header("traced_number.h"), is_ours)
    name = f"{_member(module_of(kernel), 'name').rpartition('.')[2]}_{_member(kernel, 'key')}"
    options["optimization_level"] = 1  # its time goes in calls, which more would not shorten
    make = wp.kernel(name=f"traced_{name}", module="unique", module_options=options)
    return make(python_function_of(kernel))


def scalar_type(dtype: Any) -> Any:
    """Of a vector, matrix or quaternion type; or the type itself, if it is a scalar one."""
    if dtype is int:
        return wp.int32
    return dtype if wp.types.type_is_scalar(dtype) else _member(dtype, "_wp_scalar_type_")


def record_dtype(struct: Any) -> Any:
    """The NumPy type that is laid out as a Warp struct."""
    return _member(struct, "numpy_dtype")()


def field_names(struct: Any) -> list[str]:
    return list(_member(struct, "vars"))


def struct_of(instance: Any) -> tuple[Any, dict[str, Any]]:
    """The type of an instance of a struct, and its fields."""
    struct = _member(instance, "_cls")
    return struct, {name: getattr(instance, name) for name in field_names(struct)}


def leaves_of(argument: Any) -> Iterator[Any]:
    """The arrays and numbers that a kernel's argument holds: itself, or all fields of a struct."""
    if not wp.types.is_struct(argument):
        yield argument
        return
    for field in struct_of(argument)[1].values():
        yield from leaves_of(field)


def module_of(kernel: Any) -> Any:
    """The unit in which Warp compiles a kernel, as `wp.force_load` takes it."""
    return _member(kernel, "module")


def python_function_of(kernel: Any) -> Any:
    return _member(kernel, "func")


@cache
def parameter_bytes(kernel: Any) -> int:
    """With 32 for the size of its launch, which Warp adds."""
    array = ctypes.sizeof(wp.array().__ctype__())
    types = (each for name, each in python_function_of(kernel).__annotations__.items() if name != "return")
    return 32 + sum(
        ctypes.sizeof(_member(each, "ctype")) if wp.types.type_is_struct(each) else array for each in types
    )


def has_kernels(module: str) -> bool:
    """For the name of a Python module that has been imported."""
    return bool(_member(wp.get_module(module), "kernels"))


def name_of(kernel: Any) -> str:
    return f"{_member(module_of(kernel), 'name')}.{_member(kernel, 'key')}"


def native_call(recorded: Any) -> tuple[int, Any, Any]:
    """Of a launch that was recorded on the CPU: its function's address, and the two structs that takes."""
    bounds, *arguments = _member(recorded, "params")
    function = _member(_member(recorded, "hooks"), "forward")
    packed = _struct_of(tuple(map(type, arguments)))(*arguments)
    return ctypes.cast(function, ctypes.c_void_p).value or 0, bounds, packed


@cache
def _struct_of(types: tuple[Any, ...]) -> Any:
    fields = [(f"argument_{place}", each) for place, each in enumerate(types)]
    return type("Arguments", (ctypes.Structure,), {"_fields_": fields})


def launches_of(work: Callable[[], None]) -> list[tuple[Any, Any, list[Any]]]:
    """Run `work`. Returns the kernel, the size and the arguments of each `wp.launch` that it made."""
    with wp.Tape() as tape:
        work()
    launches = (each for each in _member(tape, "launches") if not callable(each))
    return [(kernel, size, [*inputs, *outputs]) for kernel, size, _, inputs, outputs, *_ in launches]
