"""Motions that are zero, but that have a pose's derivatives on a trace."""

import warp as wp

from mime_warp.kernels.base.algebra import joined, mat33, vec3, vec6
from mime_warp.kernels.base.spatial import twist_at
from mime_warp.kernels.base.tracing import frozen
from mime_warp.kernels.fluids.loads import spin_of
from mime_warp.kernels.fluids.types import Frame


@wp.func
def move_of(position: vec3, axes: mat33) -> vec6:
    """In m and rad, in the world's axes."""
    turn = spin_of(axes * wp.transpose(frozen(axes)))
    return joined(position - frozen(position), turn - frozen(turn))


@wp.func
def carried_move(frame: Frame, position: vec3) -> vec6:
    """Of what is fixed to the `frame` at that `position`."""
    return twist_at(move_of(frame.position, frame.axes), frozen(position - frame.position))
