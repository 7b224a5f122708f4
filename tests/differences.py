"""Runs a kernel on a list of values, and differentiates it numerically."""

import warp as wp

STEP = 1e-6


def evaluate(kernel, values):
    given, returned = (argument.type.dtype for argument in kernel.adj.args)
    out = wp.zeros(len(values), dtype=returned)
    wp.launch(kernel, len(values), [wp.array(values, dtype=given), out])
    return out.numpy()


def slope(kernel, values, direction=1.0):
    return (evaluate(kernel, values + STEP * direction) - evaluate(kernel, values - STEP * direction)) / (
        2 * STEP
    )
