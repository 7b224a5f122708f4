"""A mechanism's inertia, and the forces that its loads and its own motion put on its freedoms."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    THREE,
    TINY,
    ZERO,
    angular,
    block_of,
    f64,
    identity,
    joined,
    linear,
    mat33,
    mat66,
    symmetric_block,
    vec3,
    vec6,
)
from mime_warp.kernels.base.spatial import block_from, twist_at, wrench_from
from mime_warp.kernels.base.thresholds import EXPLICIT_GEOMETRIC_STIFFNESS
from mime_warp.kernels.base.tracing import is_traced
from mime_warp.kernels.chains.coordinates import applied_effort, has_armature
from mime_warp.kernels.chains.dense import add_diagonal, scale_matrix
from mime_warp.kernels.chains.floating import cancel_net_bias
from mime_warp.kernels.chains.kinematics import (
    add_column,
    collect_blocks,
    collect_wrenches,
    joint_twist,
    spread_twists,
    three_from,
)
from mime_warp.kernels.chains.model import (
    FREE,
    Chains,
    Mechanism,
    RigidLink,
    Site,
    SpatialInertia,
    entry_of,
    is_recursive,
    row_in,
)
from mime_warp.kernels.types.clock import Substep, is_cold, own_fraction


@wp.func(inline=True)
def add_rotors(chains: wp.ref[Chains], site: Site, world: int) -> None:
    """Add the rotors that are delivered to a frame.

    Their mean inertia and its rate together give the step's change of momentum, I1 w1 - I0 w0.
    """
    row = row_in(site.operator_row, world)
    pair = chains.ports.frame_inertias[row]
    early = mat33()
    late = mat33()
    for k in range(9):
        early[k // 3, k % 3] = pair[k]
        late[k // 3, k % 3] = pair[9 + k]
    spatial = chains.inertias[world, site.link]
    spatial.momentum = spatial.momentum + chains.ports.frame_momenta[row]
    spatial.inertia = spatial.inertia + f64(0.25) * (early + late + wp.transpose(early + late))
    spatial.inertia_rate = spatial.inertia_rate + (late - early) / chains.whole_dt
    chains.inertias[world, site.link] = spatial


@wp.func(inline=True)
def has_drag(chains: wp.ref[Chains], own: Mechanism, site: Site) -> bool:
    if site.is_body == 1:
        return site.operator_row.first >= 0
    return own.has_resistance == 1 and site.load_row.first >= 0 and chains.ports.frame_fluids.shape[0] > 0


@wp.func(inline=True)
def drag_of(chains: wp.ref[Chains], site: Site, world: int):  # type: ignore[no-untyped-def]
    """The resistance and the added mass of a site that `has_drag`."""
    if site.is_body == 0:
        row = 2 * row_in(site.load_row, world)
        return chains.ports.frame_fluids[row], chains.ports.frame_fluids[row + 1]
    added_mass = mat66()
    if chains.ports.added_masses.shape[0] > 0:
        added_mass = chains.ports.added_masses[row_in(site.operator_row, world)]
    return chains.ports.resistances[row_in(site.operator_row, world)], added_mass


@wp.func(inline=True)
def load_links(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    """Fill in the spatial inertias and loads, and start each link's block with its resistance."""
    origin = chains.origins[world, own.index]
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        axes = wp.quat_to_matrix(chains.start_poses[world, index].q)
        spatial = SpatialInertia()
        spatial.center = chains.start_poses[world, index].p - origin + axes * link.center
        spatial.inertia = axes * link.inertia * wp.transpose(axes)
        spatial.load = wrench_from(joined(link.mass * chains.gravity, vec3()), spatial.center)
        chains.inertias[world, index] = spatial
        if own.has_resistance == 1:
            chains.blocks[world, index] = mat66()
    has_twists = bool(False)
    for index in range(own.sites.first, wp.where(own.has_loads == 1, own.sites.end, 0)):
        site = chains.sites[world, index]
        if site.link < 0 or site.load_row.first < 0:
            continue
        row = row_in(site.load_row, world)
        if site.is_body == 1:
            load = chains.ports.wrenches[row] + chains.ports.backgrounds[row]
            if chains.ports.wrench_corrections.shape[0] > 0 and site.operator_row.first < 0:
                load += chains.ports.wrench_corrections[row]
        else:
            load = chains.ports.frame_wrenches[row]
            if chains.ports.frame_corrections.shape[0] > 0:
                load += chains.ports.frame_corrections[row]
        is_resisted = has_drag(chains, own, site)
        if site.operator_row.first < 0 and not is_resisted and not is_traced() and wp.length_sq(load) == ZERO:
            continue
        arm = wp.transform_point(chains.start_poses[world, site.link], site.pose.p) - origin
        if site.operator_row.first >= 0 and site.is_body == 0:
            add_rotors(chains, site, world)
        if is_resisted:
            if not has_twists:
                spread_twists(chains, own, world, chains.last)
                has_twists = True
            resistance, added_mass = drag_of(chains, site, world)
            load -= resistance * twist_at(chains.twists[world, site.link], arm)
            block = HALF * (resistance + wp.transpose(resistance))
            block += added_mass / chains.substeps[world].inertia_dt
            chains.blocks[world, site.link] = chains.blocks[world, site.link] + block_from(block, arm)
        chains.inertias[world, site.link].load = chains.inertias[world, site.link].load + wrench_from(
            load, arm
        )


@wp.func
def last_weight(substep: Substep) -> f64:
    """Of the last mean velocities, in those at the substep's start. Alone, they would be unstable."""
    return wp.where(is_cold(substep), HALF, own_fraction(substep))


@wp.func(inline=True)
def find_midpoint_velocities(
    chains: wp.ref[Chains], own: Mechanism, world: int, means: wp.array2d[f64]
) -> None:
    """Set `middle` to those at the substep's start, between the last substep's means and these."""
    fraction = last_weight(chains.substeps[world])
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.middle[world, k] = wp.lerp(means[world, k], chains.last[world, k], fraction)


@wp.func(inline=True)
def find_forces(chains: wp.ref[Chains], own: Mechanism, world: int, forces: wp.array2d[f64]) -> f64:
    """The loads less the Coriolis and centrifugal forces, by the recursive Newton-Euler algorithm.

    They are taken at the `middle` velocities. Returns the square of the fastest link's angular speed.
    """
    fastest = f64(ZERO)
    for index in range(own.links.first, own.links.end):
        link = chains.links[world, index]
        twist = joint_twist(chains, link, world, chains.middle)
        bias = vec6()
        if link.joint == FREE:
            bias = joined(wp.cross(three_from(chains.middle, world, link.freedom), angular(twist)), vec3())
        elif link.parent >= 0:
            above = chains.twists[world, link.parent]
            sliding = wp.cross(angular(above), linear(twist)) + wp.cross(linear(above), angular(twist))
            bias = chains.biases[world, link.parent] + joined(
                sliding, wp.cross(angular(above), angular(twist))
            )
            twist += above
        chains.twists[world, index] = twist
        chains.biases[world, index] = bias
        spatial = chains.inertias[world, index]
        spin = angular(twist)
        velocity = linear(twist_at(twist, spatial.center))
        force = link.mass * (linear(twist_at(bias, spatial.center)) + wp.cross(spin, velocity))
        torque = spatial.inertia * angular(bias) + wp.cross(spin, spatial.inertia * spin)
        fastest = wp.max(fastest, wp.length_sq(spin))
        if own.has_rotors == 1:
            torque += wp.cross(spin, spatial.momentum) + spatial.inertia_rate * spin
        chains.wrenches[world, index] = spatial.load - wrench_from(joined(force, torque), spatial.center)
    if own.trees.first < own.trees.end:
        cancel_net_bias(chains, own, world)
    for k in range(own.freedoms.first, own.freedoms.end):
        forces[world, k] = ZERO
    collect_wrenches(chains, own, world, forces)
    for index in range(own.coordinates.first, wp.where(own.has_loads == 1, own.coordinates.end, 0)):
        each = chains.coordinates[world, index]
        if each.applied.first >= 0 and each.loop < 0:
            effort = each.multiplier * applied_effort(chains, each, world)
            forces[world, each.freedom] = forces[world, each.freedom] + effort
    return fastest


@wp.func(inline=True)
def keep_column(
    chains: wp.ref[Chains], own: Mechanism, world: int, link: RigidLink, k: int, wrench: vec6
) -> None:
    """As `add_column`, for a recursive mechanism."""
    entry = entry_of(own, link.freedom + k, link.freedom + k)
    axis = chains.axes[world, link.column + k]
    chains.inertial[world, entry] = chains.inertial[world, entry] + wp.dot(axis, wrench)
    chains.columns[world, link.column + k].inertia = chains.inertial[world, entry]
    chains.columns[world, link.column + k].start_axis = axis


@wp.func(inline=False)
def keep_masses(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    rate = ONE / chains.substeps[world].inertia_dt
    for index in range(own.links.first, own.links.end):
        mass = rate * chains.links[world, index].mass
        center = chains.inertias[world, index].center
        turning = rate * chains.inertias[world, index].inertia - mass * wp.outer(center, center)
        turning += mass * wp.length_sq(center) * identity()
        chains.masses[world, index] = symmetric_block(mass * identity(), wp.skew(mass * center), turning)


@wp.func(inline=True)
def keep_resistance(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    """Add the links' blocks to the matrix of a recursive mechanism."""
    for index in range(own.links.first, own.links.end):
        chains.masses[world, index] = chains.masses[world, index] + chains.blocks[world, index]
    for index in range(own.links.end - 1, own.links.first - 1, -1):
        link = chains.links[world, index]
        block = chains.blocks[world, index]
        for k in range(link.count):
            keep_column(chains, own, world, link, k, block * chains.axes[world, link.column + k])
        if link.parent >= 0:
            chains.blocks[world, link.parent] = chains.blocks[world, link.parent] + block


@wp.func(inline=False)
def add_resistance(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    """To `inertial`, from the links' blocks."""
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.change[world, k] = chains.inertial[world, entry_of(own, k, k)]
    if is_recursive(own):
        keep_resistance(chains, own, world)
    else:
        collect_blocks(chains, own, world, chains.inertial)
    resisting = f64(TINY)
    added = f64(ZERO)
    for index in range(own.sites.first, own.sites.end):
        if has_drag(chains, own, chains.sites[world, index]):
            resistance, added_mass = drag_of(chains, chains.sites[world, index], world)
            resisting += wp.trace(block_of(resistance, 0, 0))
            added += wp.trace(block_of(added_mass, 0, 0)) / chains.substeps[world].inertia_dt
    lasting = added / (added + resisting)  # the fraction of the blocks that is inertia, and so damps nothing
    decay = chains.decays[world, own.index]
    for k in range(own.freedoms.first, own.freedoms.end):
        if chains.change[world, k] > ZERO:
            excess = chains.inertial[world, entry_of(own, k, k)] / chains.change[world, k] - ONE
            decay += (ONE - lasting) * excess / (ONE + lasting * excess)
    chains.decays[world, own.index] = decay


@wp.func(inline=True)
def find_inertia(chains: wp.ref[Chains], own: Mechanism, world: int) -> bool:
    """The mass matrix over dt, by the composite rigid body algorithm (Walker and Orin 1982).

    Call it after `find_forces`, which tells how hard each link is pulled. A pull gives a link geometric
    stiffness, which the step takes explicitly. Where that would be unstable, as in a long hanging chain, the
    link gets the inertia that Newmark's implicit method would add. Returns whether any link did.
    """
    scale_matrix(own, world, ZERO, chains.inertial, chains.inertial)
    chains.decays[world, own.index] = ZERO
    any_more = bool(False)
    dt = chains.substeps[world].dt
    for index in range(own.links.end - 1, own.links.first - 1, -1):
        link = chains.links[world, index]
        spatial = chains.inertias[world, index]
        geometric_stiffness = spatial.geometric_stiffness + wp.sqrt(
            wp.length_sq(linear(spatial.load)) * wp.length_sq(link.center)
        )
        added_inertia = wp.max(
            HALF * dt * dt * geometric_stiffness - EXPLICIT_GEOMETRIC_STIFFNESS * link.middle_moment,
            ZERO,
        )
        if added_inertia > ZERO:
            any_more = True
            chains.inertias[world, index].added_inertia = added_inertia
            chains.inertias[world, index].inertia = spatial.inertia + added_inertia * identity()
        own_moment = link.mass * spatial.center
        mass = spatial.mass + link.mass
        moment = spatial.moment + own_moment
        turning = spatial.turning + spatial.inertia - wp.outer(own_moment, spatial.center)
        turning += wp.diag(vec3(added_inertia + wp.dot(own_moment, spatial.center)))
        if own.has_rotors == 1:  # a fast nutation makes the acceleration as short-lived as resistance does
            nutation = THREE * dt * wp.length(spatial.momentum) / (wp.trace(turning) + TINY)
            chains.decays[world, own.index] = chains.decays[world, own.index] + nutation * nutation
        for k in range(link.count):
            axis = chains.axes[world, link.column + k] * (ONE / chains.substeps[world].inertia_dt)
            force = mass * linear(axis) + wp.cross(angular(axis), moment)
            torque = turning * angular(axis) + wp.cross(moment, linear(axis))
            if link.tree >= 0:
                by_force = chains.substeps[world].inertia_dt / chains.tree_states[world, link.tree].mass
                chains.drifts[world, link.column + k] = by_force * force
            if is_recursive(own):
                keep_column(chains, own, world, link, k, joined(force, torque))
            else:
                add_column(chains, own, world, index, k, joined(force, torque), chains.inertial)
        if link.parent >= 0:
            squared_arm = wp.length_sq(
                chains.start_poses[world, index].p - chains.start_poses[world, link.parent].p
            )
            pull = wp.sqrt(squared_arm * wp.length_sq(linear(chains.wrenches[world, index])))
            above = chains.inertias[world, link.parent]
            chains.inertias[world, link.parent].geometric_stiffness = above.geometric_stiffness + pull
            chains.inertias[world, link.parent].mass = above.mass + mass
            chains.inertias[world, link.parent].moment = above.moment + moment
            chains.inertias[world, link.parent].turning = above.turning + turning
    if is_recursive(own):
        keep_masses(chains, own, world)
    if own.has_resistance == 1:
        add_resistance(chains, own, world)
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        if has_armature(each):
            armature = each.multiplier * each.multiplier * each.armature
            add_diagonal(
                own, world, each.freedom, armature / chains.substeps[world].inertia_dt, chains.inertial
            )
    return any_more
