"""What a kernel may tell the trace of its arithmetic. In an ordinary launch these cost nothing.

See docs/architecture.md#gradients.
"""

import warp as wp

from mime_warp.kernels.base.algebra import f64, mat33, mat66, quat, vec2, vec3, vec4, vec6


def _either(traced: str, plain: str) -> str:
    return f"\n#ifdef TRACED\nreturn {traced};\n#else\nreturn {plain};\n#endif\n"


@wp.func_native(_either("true", "false"))
def is_traced() -> bool:
    """For a shortcut that gives the right value but not its derivative, such as one for a load of zero."""


@wp.func_native(_either("trace::is_traced(number.bits)", "false"))
def varies(number: f64) -> bool:
    """Whether it follows from an input of the trace."""


for Numbers in (f64, vec2, vec3, vec4, vec6, quat, mat33, mat66):  # each makes an overload

    @wp.func_native(_either("wp::frozen(number)", "number"))
    def frozen(number: Numbers) -> Numbers:
        """Its value, with no derivative. Arithmetic on that is not traced."""

    @wp.func_native(_either("wp::revalued(number, value)", "value"))
    def revalued(number: Numbers, value: Numbers) -> Numbers:
        """That `value`, with the derivatives of `number`: for what a solve found only to its tolerance."""
