"""Writes the kernel that runs a `Fused` part of a step in one block. It calls the step's own kernels."""

import ast
import hashlib
import inspect
import linecache
import textwrap
from collections.abc import Iterator
from functools import cache
from typing import Any

import warp as wp

from mime_warp.backend.memory import Array, Memory, Role, make
from mime_warp.backend.programs import (
    Branch,
    Call,
    Fused,
    Operation,
    Outline,
    Program,
    calls_in,
    fuse,
    fused_in,
    key_of,
)
from mime_warp.kernels.base.blocks import holds, synchronise
from mime_warp.kernels.base.launching import LaunchRange
from mime_warp.kernels.base.warp_internals import OPTIONS, name_of, python_function_of

REFERENCE: Any = wp.ref
KERNELS: dict[tuple[str, int], Any] = {}  # by their source and their block


class FusedKernel:
    """Structs reach it as arrays of one, since as parameters they would soon exceed CUDA's limit.

    It passes them on by reference, so no thread copies one to its stack.
    """

    def __init__(self, memory: Memory, fused: Fused) -> None:
        self._memory, self.block, self._threads = memory, fused.block, fused.threads
        self._ranges: list[Any] = []
        self._names: dict[Any, str] = {}
        self._types: dict[str, Any] = {"ranges": wp.array[LaunchRange]}
        self._functions: dict[str, Any] = {}
        self._values: list[Any] = []
        lines = ["thread = wp.tid()", *self._lines(fused.parts)]
        # None is needed at the end, where some threads of a launch of several blocks would miss it.
        body = "\n".join(lines).removesuffix("\nsynchronise()")
        name = "_to_".join(dict.fromkeys(_short_name(calls_in(fused.parts)[end]) for end in (0, -1)))
        source = f"def {name}({', '.join(self._types)}):\n{textwrap.indent(body, '    ')}\n"
        if (source, self.block) not in KERNELS:
            names = {"wp": wp, "holds": holds, "synchronise": synchronise} | self._functions
            function = _defined(source, names, self._types)
            KERNELS[source, self.block] = wp.kernel(
                function, module="unique", module_options=OPTIONS, launch_bounds=self.block
            )
        self.kernel = KERNELS[source, self.block]
        self._arguments = [self._uploaded(self._ranges, LaunchRange), *self._values]

    def launch(self) -> None:
        wp.launch(
            self.kernel, self._threads, self._arguments, device=self._memory.device, block_dim=self.block
        )

    def _lines(self, program: Program) -> Iterator[str]:
        for each in program:
            if isinstance(each, Branch):
                condition = self._parameter(id(each.condition), each.condition, wp.array[int])
                yield f"{'while' if each.repeats else 'if'} holds({condition}):"
                yield from (f"    {line}" for line in list(self._lines(each.body)) or ["pass"])
            for call in each.calls if isinstance(each, Operation) else ():
                name, function, types = _as_function(call.kernel)
                self._functions[name] = function
                given = map(
                    self._parameter, (key_of(call, k) for k in range(len(types))), call.arguments, types
                )
                yield f"{name}(thread, ranges[{len(self._ranges)}], {', '.join(given)})"
                yield "synchronise()"
                limit, count, items = call.extent
                self._ranges.append(
                    make(LaunchRange, limit=limit, count=count, items=items, width=self._threads)
                )

    def _parameter(self, key: Any, value: Any, annotation: Any) -> str:
        """The expression by which the kernel reads this `value`."""
        if key not in self._names:
            name, is_struct = f"given_{len(self._values)}", wp.types.is_struct(value)
            self._names[key] = f"{name}[0]" if is_struct else name
            self._types[name] = wp.array[annotation] if is_struct else annotation
            self._values.append(self._uploaded([value], annotation) if is_struct else value)
        return self._names[key]

    def _uploaded(self, structs: list[Any], dtype: Any) -> Array:
        return self._memory.declare(Role.SCRATCH, wp.array(structs, dtype=dtype, device=self._memory.device))


def _short_name(call: Call) -> str:
    return "_".join(name_of(call.kernel).split(".")[-2:])


def kernels_for(memory: Memory, program: Outline) -> list[Any]:
    """Those that a GPU would compile for it."""
    return list(dict.fromkeys(FusedKernel(memory, each).kernel for each in fused_in(fuse(program))))


@cache
def _as_function(kernel: Any) -> tuple[str, Any, list[Any]]:
    """Its name, itself as a function that takes its thread first, and the types after its `LaunchRange`."""
    original, name = python_function_of(kernel), name_of(kernel).replace(".", "_")
    [tree] = ast.parse(textwrap.dedent(inspect.getsource(original)).replace("wp.tid()", "thread")).body
    assert isinstance(tree, ast.FunctionDef)
    tree.name, tree.decorator_list = name, []
    tree.args.args = [ast.arg(each) for each in ("thread", *inspect.signature(original).parameters)]
    names = original.__globals__ | dict(inspect.getclosurevars(original).nonlocals)
    types = {key: value for key, value in original.__annotations__.items() if key != "return"}
    by_reference = {key: REFERENCE[each] for key, each in types.items() if wp.types.type_is_struct(each)}
    function = _defined(ast.unparse(tree), names, {"thread": int} | types | by_reference)
    return name, wp.func(function, module="unique", inline=True), list(types.values())[1:]


def _defined(source: str, names: dict[str, Any], types: dict[str, Any]) -> Any:
    """Warp reads a function's source, so that is left where `inspect` looks for it."""
    file = f"<fused {hashlib.sha256(source.encode()).hexdigest()[:16]}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    made: dict[str, Any] = {}
    exec(compile(source, file, "exec"), names | {"__name__": __name__}, made)
    [function] = made.values()
    function.__annotations__ = types
    return function
