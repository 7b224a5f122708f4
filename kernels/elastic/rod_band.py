"""The rods' part in conjugate gradients: their products, and a direct solve along each as its preconditioner.

A rod's block of the system is banded, with 4x4 blocks. It holds the rod's inertia, drag and contacts too, so
the solve is exact unless it touches something else that moves. The factor is stored as a skyline. Its rows
reach further back where a loop closes, and where the rod touches itself, as long as there is room.

The exact Hessian is needed, or a curved wire would hardly spin. Where it is indefinite, as in buckling, the
factorisation fails, and is repeated with more of the reliefs.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    ONE,
    ZERO,
    f64,
    inverse_of_positive,
    joined,
    linear,
    mat33,
    vec3,
    vec4,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.thresholds import LEAST_BAND_PIVOT, LEAST_RELIEF, RELIEF_GROWTH
from mime_warp.kernels.base.warp_internals import SIMD_OPTIONS
from mime_warp.kernels.elastic.rod_blocks import bordered, combined, plus, scaled, times
from mime_warp.kernels.elastic.rod_forces import on_vertex
from mime_warp.kernels.elastic.rod_frames import change_of, handle_lever, leading
from mime_warp.kernels.elastic.rod_types import BandRow, Rods, SegmentBlocks, Skyline, SpinSolve, mat44
from mime_warp.kernels.types.contacts import ContactWorkspace
from mime_warp.kernels.types.islands import Island, Islands
from mime_warp.kernels.types.linear_system import LinearSystem
from mime_warp.kernels.types.particles import POINT_MASS, Body, Particles

wp.set_module_options(SIMD_OPTIONS)

# What a row's unknowns add to the change of its own segment, and to that of the one before.
TO_OWN = vec4(-1.0, -1.0, -1.0, 1.0)
TO_LAST = vec4(1.0, 1.0, 1.0, 0.0)


@wp.func
def freedoms_of(rods: wp.ref[Rods], particles: wp.ref[Particles], row: int) -> vec4:
    """1 for each of a row's unknowns that the band solves for."""
    if row < 0:
        return vec4()
    moves = f64(int(particles.role[rods.rows[row].particle] == POINT_MASS))
    return vec4(moves, moves, moves, f64(rods.rows[row].spins))


@wp.func
def band_row(blocks: wp.array[SegmentBlocks], row: int, before: int, masks: mat44) -> BandRow:
    """The rows of `masks` are the `freedoms_of` that row and of the two before it."""
    to_own = wp.cw_mul(TO_OWN, masks[0])
    to_last = wp.cw_mul(TO_LAST, masks[0])
    result = BandRow()
    result.own = scaled(to_own, blocks[row].own, to_own)
    if before >= 0:
        crossing = scaled(to_own, blocks[row].back, to_last)
        result.own += scaled(to_last, blocks[before].own, to_last) + crossing + wp.transpose(crossing)
        earlier = wp.cw_mul(TO_OWN, masks[1])
        result.back = scaled(to_own, blocks[row].back, earlier) + scaled(to_last, blocks[before].own, earlier)
        result.back += scaled(to_last, blocks[before].back, wp.cw_mul(TO_LAST, masks[1]))
        result.far_back = scaled(to_last, blocks[before].back, wp.cw_mul(TO_OWN, masks[2]))
    return result


@wp.kernel
def assemble_band(
    launch: LaunchRange,
    particles: Particles,
    islands: Islands,
    workspace: ContactWorkspace,
    system: LinearSystem,
    rods: Rods,
) -> None:
    """Once the system is assembled. Its diagonal blocks hold all but the rods' elasticity."""
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        if islands.states[islands.label[own.body]].iterating == 0:
            continue
        far = int(-1)
        neighbour = int(-2)
        if own.before >= 0:
            far = rods.rows[own.before].before
            neighbour = rods.rows[own.before].particle
        masks = wp.matrix_from_rows(
            freedoms_of(rods, particles, row),
            freedoms_of(rods, particles, own.before),
            freedoms_of(rods, particles, far),
            vec4(),
        )
        diagonal = wp.diag(vec3(ONE))
        back = mat33()
        if masks[0, 0] > ZERO:
            diagonal = inverse_of_positive(system.sliding_inverse[own.particle])
            for member in range(workspace.starts[own.particle], workspace.ends[own.particle]):
                entry = workspace.entries[member]
                # A stencil may name a segment's end twice. Only the same side of it is kept, as a whole.
                twice = -entry.weight
                beside = f64(ZERO)
                for slot in range(workspace.slots):
                    other = workspace.jacobians[entry.contact].particles[slot]
                    weight = workspace.jacobians[entry.contact].weights[slot]
                    twice += wp.where(other == own.particle, weight, ZERO)
                    beside += wp.where(other == neighbour and weight * entry.weight > ZERO, weight, ZERO)
                matrix = entry.weight * workspace.linearised[entry.contact].matrix
                diagonal += twice * matrix
                back += beside * masks[1, 0] * matrix
        inertia = rods.pieces[row].inertia / particles.substeps[own.body].inertia_dt
        result = band_row(rods.blocks, row, own.before, masks)
        result.own += bordered(diagonal, vec3(), vec3(), wp.where(own.spins == 1, inertia, ONE))
        result.back += bordered(back, vec3(), vec3(), ZERO)
        rods.band[row] = result
        rods.band_reliefs[row] = band_row(rods.reliefs, row, own.before, masks)
        solve = SpinSolve()
        if own.spins == 1:
            solve.residual = rods.forces[row][3] + inertia * (rods.spins[row] - rods.iterates[row].spin)
        rods.solves[row] = solve


@wp.func
def relieved_row(rods: wp.ref[Rods], row: int, relief: f64) -> BandRow:
    if relief == ZERO:
        return rods.band[row]
    return BandRow(
        plus(rods.band[row].own, relief, rods.band_reliefs[row].own),
        plus(rods.band[row].back, relief, rods.band_reliefs[row].back),
        plus(rods.band[row].far_back, relief, rods.band_reliefs[row].far_back),
    )


@wp.func
def seam_block(rods: wp.ref[Rods], row: int, column: int, relief: f64) -> mat44:
    """Of a `column` that follows one of a loop's last rows across the seam, by that `row`; otherwise zero."""
    after = rods.rows[row].after
    if after == column:
        return relieved_row(rods, column, relief).back
    if after >= 0:
        if rods.rows[after].after == column:
            return relieved_row(rods, column, relief).far_back
    return mat44()


@wp.func
def forward(pivot: mat44, values: vec4) -> vec4:
    """Solve with a diagonal block of the Cholesky factor, whose diagonal holds the reciprocals."""
    a = values[0] * pivot[0, 0]
    b = (values[1] - pivot[1, 0] * a) * pivot[1, 1]
    c = (values[2] - pivot[2, 0] * a - pivot[2, 1] * b) * pivot[2, 2]
    return vec4(a, b, c, (values[3] - pivot[3, 0] * a - pivot[3, 1] * b - pivot[3, 2] * c) * pivot[3, 3])


@wp.func
def backward(pivot: mat44, values: vec4) -> vec4:
    """Likewise with its transpose."""
    d = values[3] * pivot[3, 3]
    c = (values[2] - pivot[3, 2] * d) * pivot[2, 2]
    b = (values[1] - pivot[3, 1] * d - pivot[2, 1] * c) * pivot[1, 1]
    return vec4((values[0] - pivot[3, 0] * d - pivot[2, 0] * c - pivot[1, 0] * b) * pivot[0, 0], b, c, d)


@wp.func
def touched_row(
    rods: wp.ref[Rods],
    particles: wp.ref[Particles],
    workspace: wp.ref[ContactWorkspace],
    span: Span,
    row: int,
    member: int,
    slot: int,
) -> int:
    """The earlier row of its rod that a contact of this `row` has in that `slot` on its far side; or -1."""
    contact = workspace.entries[member].contact
    other = workspace.jacobians[contact].particles[slot]
    column = row + other - rods.rows[row].particle
    is_across = workspace.entries[member].weight * workspace.jacobians[contact].weights[slot] < ZERO
    if other >= 0 and column >= span.first and column < row and is_across:
        if particles.role[other] == POINT_MASS:
            return column
    return -1


@wp.func
def contacts_of(
    particles: wp.ref[Particles], workspace: wp.ref[ContactWorkspace], particle: int, wanted: bool
) -> Span:
    """Its entries in the `workspace`, if they are `wanted` and it is free."""
    if wanted and particles.role[particle] == POINT_MASS:
        return Span(workspace.starts[particle], workspace.ends[particle])
    return Span(0, 0)


@wp.func
def laid_out(
    rods: wp.ref[Rods],
    particles: wp.ref[Particles],
    workspace: wp.ref[ContactWorkspace],
    rod: int,
    with_touches: bool,
) -> bool:
    """Find the rod's skyline. Returns whether that fits in its room, as it does without its touches."""
    span = rods.spans[rod]
    end = rods.rooms[rod].first
    for row in range(span.first, span.end):
        first = rods.rows[row].first_column
        members = contacts_of(particles, workspace, rods.rows[row].particle, with_touches)
        for member in range(members.first, members.end):
            for slot in range(workspace.slots):
                column = touched_row(rods, particles, workspace, span, row, member, slot)
                first = wp.where(column >= 0, wp.min(first, column), first)
        rods.skylines[row] = Skyline(first, end - first)
        end += row + 1 - first
        if end > rods.rooms[rod].end:
            return False
    return True


@wp.func
def factorised(
    rods: wp.ref[Rods],
    particles: wp.ref[Particles],
    workspace: wp.ref[ContactWorkspace],
    span: Span,
    relief: f64,
    with_touches: bool,
) -> bool:
    """Whether it is positive definite. With the whole `relief` it is, and a small pivot is only rounding."""
    for row in range(span.first, span.end):
        first = rods.skylines[row].first_column
        own = rods.skylines[row].offset
        given = relieved_row(rods, row, relief)
        rest = given.own
        least = LEAST_BAND_PIVOT * wp.abs(wp.get_diag(rest))
        for column in range(first, row):
            # Its transpose, whose rows the substitution then takes whole.
            block = mat44()
            if column == row - 1:
                block = wp.transpose(given.back)
            elif column == row - 2:
                block = wp.transpose(given.far_back)
            if row >= span.end - 2:
                block += seam_block(rods, row, column, relief)
            rods.factors[own + column] = block
        members = contacts_of(particles, workspace, rods.rows[row].particle, with_touches)
        for member in range(members.first, members.end):
            for slot in range(workspace.slots):
                touched = touched_row(rods, particles, workspace, span, row, member, slot)
                if touched >= 0:
                    entry = workspace.entries[member]
                    weight = entry.weight * workspace.jacobians[entry.contact].weights[slot]
                    matrix = bordered(workspace.linearised[entry.contact].matrix, vec3(), vec3(), ZERO)
                    rods.factors[own + touched] = plus(rods.factors[own + touched], weight, matrix)
        for column in range(first, row):
            block = rods.factors[own + column]
            other = rods.skylines[column].offset
            for k in range(wp.max(first, rods.skylines[column].first_column), column):
                block = plus(block, -ONE, times(wp.transpose(rods.factors[other + k]), rods.factors[own + k]))
            pivot = rods.factors[other + column]
            a = pivot[0, 0] * block[0]
            b = pivot[1, 1] * (block[1] - pivot[1, 0] * a)
            c = pivot[2, 2] * (block[2] - pivot[2, 0] * a - pivot[2, 1] * b)
            d = pivot[3, 3] * (block[3] - pivot[3, 0] * a - pivot[3, 1] * b - pivot[3, 2] * c)
            block = wp.matrix_from_rows(a, b, c, d)
            rods.factors[own + column] = block
            rest = plus(rest, -ONE, times(wp.transpose(block), block))
        factor = mat44()
        for j in range(4):
            if not rest[j, j] > least[j] and relief < ONE:
                return False
            inverse = ONE / wp.sqrt(wp.max(wp.abs(rest[j, j]), least[j]))
            below = inverse * rest[j]
            rest -= wp.outer(below, below)
            for i in range(4):
                factor[i, j] = wp.where(i == j, inverse, below[i])
        rods.factors[own + row] = factor
    return True


@wp.func
def precondition(
    rods: wp.ref[Rods],
    span: Span,
    body: Body,
    particles: wp.ref[Particles],
    islands: wp.ref[Islands],
    system: wp.ref[LinearSystem],
) -> None:
    """In place of what block Jacobi has given the rod's vertices, and their norms."""
    for row in range(span.first, span.end):
        own = rods.rows[row]
        force = wp.where(
            particles.role[own.particle] == POINT_MASS, linear(system.residual[own.particle]), vec3()
        )
        values = vec4(force[0], force[1], force[2], rods.solves[row].residual)
        entry = rods.skylines[row].offset
        for column in range(rods.skylines[row].first_column, row):
            values = values - combined(rods.work[column], rods.factors[entry + column])
        rods.work[row] = forward(rods.factors[entry + row], values)
    index = rods.rows[span.first].body
    by_torque = particles.substeps[index].inertia_dt / body.tolerance
    for row in range(span.end - 1, span.first - 1, -1):
        own = rods.rows[row]
        entry = rods.skylines[row].offset
        values = backward(rods.factors[entry + row], rods.work[row])
        for column in range(rods.skylines[row].first_column, row):
            rods.work[column] = rods.work[column] - rods.factors[entry + column] * values
        place = islands.places[index] + own.particle - body.first_particle
        norms = system.norms[place]
        if particles.role[own.particle] == POINT_MASS:
            system.preconditioned[own.particle] = joined(leading(values), vec3())
            norms.rz = wp.dot(leading(values), linear(system.residual[own.particle]))
        if own.spins == 1:
            torque = rods.solves[row].residual
            error = by_torque * torque * rods.pieces[row].radii[0] / rods.pieces[row].inertia
            rods.solves[row].preconditioned = values[3]
            norms.rz += values[3] * torque
            norms.squared_error += error * error
        system.norms[place] = norms


@wp.kernel
def factorise(
    launch: LaunchRange,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    system: LinearSystem,
    rods: Rods,
    workspace: ContactWorkspace,
) -> None:
    """And give conjugate gradients their first direction."""
    for rod in grid_stride(launch, wp.tid()):
        span = rods.spans[rod]
        body = rods.rows[span.first].body
        if islands.states[islands.label[body]].iterating == 0:
            continue
        with_touches = bool(True)
        while not laid_out(rods, particles, workspace, rod, with_touches):
            with_touches = False
        relief = f64(ZERO)
        while not factorised(rods, particles, workspace, span, relief, with_touches):
            relief = wp.clamp(RELIEF_GROWTH * relief, LEAST_RELIEF, ONE)
        rods.relief_weights[rod] = relief
        precondition(rods, span, bodies[body], particles, islands, system)
        for row in range(span.first, span.end):
            particle = rods.rows[row].particle
            if particles.role[particle] == POINT_MASS:
                system.direction[particle] = system.preconditioned[particle]


@wp.kernel
def update_solution(
    launch: LaunchRange,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    system: LinearSystem,
    rods: Rods,
) -> None:
    for rod in grid_stride(launch, wp.tid()):
        span = rods.spans[rod]
        body = rods.rows[span.first].body
        if islands.states[islands.label[body]].solving == 0:
            continue
        alpha = islands.states[islands.label[body]].cg_alpha
        for row in range(span.first, span.end):
            solve = rods.solves[row]
            solve.solution += alpha * solve.direction
            solve.residual -= alpha * solve.product
            rods.solves[row] = solve
        precondition(rods, span, bodies[body], particles, islands, system)


@wp.func
def resisted(rods: wp.ref[Rods], row: int, velocities: wp.array[vec6], spins: vec3) -> vec4:
    """A segment's row of the Hessian, times the changes. `spins` are its own between its neighbours'."""
    own = rods.rows[row]
    if own.after < 0:
        return vec4()
    before = vec4()
    if own.before >= 0:
        before = change_of(rods, own.before, velocities, spins[0])
    change = change_of(rods, row, velocities, spins[1])
    after = change_of(rods, own.after, velocities, spins[2])
    total = (
        rods.blocks[row].back * before
        + combined(change, rods.blocks[row].own)
        + combined(after, rods.blocks[own.after].back)
    )
    if rods.relief_weights[own.rod] > ZERO:
        total += rods.relief_weights[own.rod] * (
            rods.reliefs[row].back * before
            + combined(change, rods.reliefs[row].own)
            + combined(after, rods.reliefs[own.after].back)
        )
    return total


@wp.func
def spin_direction(rods: wp.ref[Rods], row: int, island: Island) -> f64:
    """Its entry of the search direction, updated as those of the particles have been."""
    if row < 0:
        return ZERO
    kept = wp.where(island.cg_iterations == 0, ZERO, island.cg_beta * rods.solves[row].direction)
    return rods.solves[row].preconditioned + kept


@wp.kernel
def multiply_segments(launch: LaunchRange, islands: Islands, direction: wp.array[vec6], rods: Rods) -> None:
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        island = islands.states[islands.label[own.body]]
        if island.solving == 1:
            spins = vec3(
                spin_direction(rods, own.before, island),
                spin_direction(rods, row, island),
                spin_direction(rods, own.after, island),
            )
            rods.products[row] = resisted(rods, row, direction, spins)


@wp.func
def add_product(system: wp.ref[LinearSystem], particle: int, force: vec3) -> f64:
    """Returns what that adds to the curvature."""
    if system.idle[particle] == 1:
        return ZERO
    system.product[particle] = system.product[particle] + joined(force, vec3())
    return wp.dot(force, linear(system.direction[particle]))


@wp.kernel
def gather_products(
    launch: LaunchRange,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    system: LinearSystem,
    rods: Rods,
) -> None:
    """Once the system has all other products, and before mechanisms take theirs."""
    for rank in grid_stride(launch, wp.tid()):
        row = item_at(launch, rank)
        own = rods.rows[row]
        island = islands.states[islands.label[own.body]]
        if island.solving == 0:
            continue
        curvature = add_product(system, own.particle, on_vertex(rods, row, rods.products))
        torque = rods.products[row][3]
        if own.spins == 1:
            direction = spin_direction(rods, row, island)
            torque += rods.pieces[row].inertia / particles.substeps[own.body].inertia_dt * direction
            rods.solves[row].direction = direction
            rods.solves[row].product = torque
            curvature += torque * direction
        elif own.handle >= 0:
            force = torque * handle_lever(rods, row)
            curvature += add_product(system, own.handle, force) + add_product(system, own.handle + 1, -force)
        place = islands.places[own.body] + own.particle - bodies[own.body].first_particle
        system.curvatures[place] = system.curvatures[place] + curvature
