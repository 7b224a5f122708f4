"""The wrench in a joint or a weld, from the balance of all that lies on one side of it."""

import warp as wp

from mime_warp.kernels.base.algebra import ZERO, angular, f64, joined, linear, mat33, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.spatial import twist_at, wrench_from
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.chains.active_set import exerted
from mime_warp.kernels.chains.coordinates import applied_effort, unit_wrench
from mime_warp.kernels.chains.dynamics import drag_of, has_drag
from mime_warp.kernels.chains.kinematics import within
from mime_warp.kernels.chains.model import (
    LOCK,
    Chains,
    Coordinate,
    Mechanism,
    Site,
    WorldIndex,
    row_in,
)
from mime_warp.kernels.sensors.accelerations import delivered_load, mass_of
from mime_warp.kernels.sensors.motions import (
    LinkMotions,
    Mass,
    acceleration_at,
    needed_wrench,
    turning_torque,
)
from mime_warp.kernels.sensors.mounts import Mount, PosePorts, has_stepped, is_due, sensor_pose
from mime_warp.kernels.types.clock import Clock

wp.set_module_options(OPTIONS)

# A lock whose Jacobian is below this holds nothing, as across a planar linkage. Its force is only rounding.
IDLE_LOCK = f64(1e-10)


@wp.struct
class FreeBody:
    """What lies on one side of a load cell. The spans are of the lists in `LoadCells`."""

    mechanism: int
    sign: f64  # -1 if it is the parent's side
    shared_link: int  # that a weld divides, in its mechanism; -1 for the ground
    links: Span
    sites: Span
    loops: Span
    bodies: Span
    pins: Span


@wp.struct
class SolvedBody:
    body: WorldIndex
    particle: WorldIndex


@wp.struct
class LoadCells:
    poses: PosePorts
    # By node and world
    mounts: wp.array[Mount]
    shares: wp.array[Mass]  # of the `shared_link`
    wrenches: wp.array[vec6]
    # By node
    free_bodies: wp.array[FreeBody]
    # Each numbered within its mechanism
    links: wp.array[int]
    sites: wp.array[int]
    loops: wp.array[wp.vec3i]  # a coordinate, its term, and 1 or -1 as its first link or second is within
    # These are empty if there is no coupled solve.
    bodies: wp.array[SolvedBody]
    contact_wrenches: wp.array[vec6]  # by body
    positions: wp.array[vec3]  # m, by particle, at the substep's start
    velocities: wp.array[vec6]  # the means over the substep
    pins: wp.array[WorldIndex]  # particles
    pin_forces: wp.array2d[vec3]  # N, by world and pin, on the link


@wp.func
def end_position(cells: LoadCells, particle: int, dt: f64) -> vec3:
    return cells.positions[particle] + dt * linear(cells.velocities[particle])


@wp.func(inline=True)
def rotor_torque(chains: wp.ref[Chains], site: Site, world: int, twist: vec6, acceleration: vec6) -> vec3:
    """What it takes to turn the rotors that are delivered to a frame. See `add_rotors`."""
    row = row_in(site.operator_row, world)
    pair = chains.ports.frame_inertias[row]
    late = mat33()
    rate = mat33()
    for k in range(9):
        late[k // 3, k % 3] = pair[9 + k]
        rate[k // 3, k % 3] = (pair[9 + k] - pair[k]) / chains.whole_dt
    gyroscopic = wp.cross(angular(twist), chains.ports.frame_momenta[row])
    return turning_torque(late, twist, acceleration) + rate * angular(twist) + gyroscopic


@wp.func(inline=True)
def load_on(chains: wp.ref[Chains], own: Mechanism, site: Site, world: int, motions: LinkMotions) -> vec6:
    """About the mechanism's origin: what laws put on a site, with its drag."""
    load = delivered_load(chains, site, world)
    arm = within(chains.start_poses, world, site.link, site.pose).p - chains.origins[world, own.index]
    if site.link >= 0 and site.load_row.first >= 0:
        twist = motions.twists[world, site.link]
        acceleration = motions.accelerations[world, site.link]
        if has_drag(chains, own, site):
            resistance, added_mass = drag_of(chains, site, world)
            load -= resistance * twist_at(twist, arm)
            load -= added_mass * joined(acceleration_at(twist, acceleration, arm), angular(acceleration))
        if site.is_body == 0 and site.operator_row.first >= 0:
            load -= joined(vec3(), rotor_torque(chains, site, world, twist, acceleration))
    return wrench_from(load, arm)


@wp.func(inline=True)
def loop_wrench(chains: wp.ref[Chains], own: Mechanism, each: Coordinate, term: int, world: int) -> vec6:
    """About the mechanism's origin: what one term of a loop constraint puts on its first link."""
    effort = f64(ZERO)
    if each.applied.first >= 0:
        effort = applied_effort(chains, each, world)
    loop = chains.loop_constraints[world, each.loop + term]
    reach = f64(ZERO)
    for k in range(own.freedoms.first, own.freedoms.end):
        reach += wp.abs(chains.jacobians[world, loop.jacobian_offset + k])
    for place in range(each.rows.first, each.rows.end):
        row = chains.rows[world, place]
        if chains.kinds[world, place] != LOCK or reach * each.lever > IDLE_LOCK * own.size:
            effort += exerted(row)
    a = within(chains.start_poses, world, loop.links[0], loop.first)
    b = within(chains.start_poses, world, loop.links[1], loop.second)
    wrench = effort * loop.weight * unit_wrench(chains, loop, world, a, b)
    return wrench_from(wrench, a.p - chains.origins[world, own.index])


@wp.kernel
def measure(
    launch: LaunchRange,
    clock: Clock,
    chosen: wp.array[int],
    chains: Chains,
    cells: LoadCells,
    motions: LinkMotions,
) -> None:
    """Until a first step, the forces of contacts, loops and pins are not known."""
    for row in grid_stride(launch, wp.tid()):
        world = cells.mounts[row].world
        if not is_due(clock, chosen, world):
            continue
        side = cells.free_bodies[row // clock.steps.shape[0]]
        own = chains.mechanisms[world, side.mechanism]
        origin = chains.origins[world, own.index]
        total = vec6()
        if side.shared_link < 0:
            ground = wp.transform_identity(dtype=f64)
            total = needed_wrench(cells.shares[row], ground, vec6(), vec6(), origin, chains.gravity)
        for place in range(side.links.first - int(side.shared_link >= 0), side.links.end):
            link = own.links.first + side.shared_link
            mass = cells.shares[row]
            if place >= side.links.first:
                link = own.links.first + cells.links[place]
                mass = mass_of(chains, world, link)
            pose = chains.start_poses[world, link]
            twist = motions.twists[world, link]
            total += needed_wrench(
                mass, pose, twist, motions.accelerations[world, link], origin, chains.gravity
            )
        for place in range(side.sites.first, side.sites.end):
            site = chains.sites[world, own.sites.first + cells.sites[place]]
            total -= load_on(chains, own, site, world, motions)
        if has_stepped(chosen):
            dt = clock.substeps[world].dt
            for place in range(side.loops.first, side.loops.end):
                each = chains.coordinates[world, own.coordinates.first + cells.loops[place][0]]
                total -= f64(cells.loops[place][2]) * loop_wrench(
                    chains, own, each, cells.loops[place][1], world
                )
            for place in range(side.bodies.first, side.bodies.end):
                solved = cells.bodies[place]
                arm = end_position(cells, row_in(solved.particle, world), dt) - origin
                total -= wrench_from(cells.contact_wrenches[row_in(solved.body, world)], arm)
            for place in range(side.pins.first, side.pins.end):
                arm = end_position(cells, row_in(cells.pins[place], world), dt) - origin
                total -= wrench_from(joined(cells.pin_forces[world, place], vec3()), arm)
        sensor = sensor_pose(cells.poses, cells.mounts[row])
        total = side.sign * wrench_from(total, origin - sensor.p)
        cells.wrenches[row] = joined(
            wp.quat_rotate_inv(sensor.q, linear(total)), wp.quat_rotate_inv(sensor.q, angular(total))
        )
