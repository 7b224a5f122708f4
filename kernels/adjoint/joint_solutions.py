"""Keeps what the coupled solve has found for mechanisms, since tracing their free motion overwrites it."""

import warp as wp

from mime_warp.kernels.base.algebra import ZERO, f64
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.chains.attached_particles import JointUnknowns
from mime_warp.kernels.chains.model import Chains, Row, entry_of

wp.set_module_options(OPTIONS)


@wp.struct
class JointSolution:
    rows: wp.array2d[Row]  # by world and row
    inertias: wp.array2d[f64]  # kg or kg m^2, by world and freedom: see `Unknowns`


@wp.kernel
def reopen(launch: LaunchRange, chains: Chains, unknowns: JointUnknowns, solved: JointSolution) -> None:
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        inertia_dt = chains.substeps[world].inertia_dt
        for place in range(own.rows.first, own.rows.end):
            solved.rows[world, place] = chains.rows[world, place]
        for k in range(own.freedoms.first, own.freedoms.end):
            unknowns.trial[world, k] = unknowns.safe[world, k]
            solved.inertias[world, k] = inertia_dt * chains.inertial[world, entry_of(own, k, k)]
        for index in range(own.coordinates.first, own.coordinates.end):
            each = chains.coordinates[world, index]
            if each.contact_force_limit > ZERO:  # a kinematic joint may have no mass
                solved.inertias[world, each.freedom] = each.effective_mass
