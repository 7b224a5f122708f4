"""Newton's method on the contacts that the last pass found, island by island."""

import warp as wp

from mime_warp.kernels.algebra import (
    ONE,
    ZERO,
    angular,
    f64,
    identity,
    joined,
    linear,
    mat33,
    vec2,
    vec3,
    vec4,
    vec6,
)
from mime_warp.kernels.lanes import Lanes, share
from mime_warp.kernels.linear.segments import Tally, tally_of, total_tally
from mime_warp.kernels.linear.system import System
from mime_warp.kernels.rigid.rotation import turn_by
from mime_warp.kernels.step.islands import Islands
from mime_warp.kernels.step.model import TURNING, Body, Clock, Nodes, is_sound
from mime_warp.kernels.tuning import T

wp.set_module_options({"enable_backward": False})

MOST_ITERATIONS = wp.constant(T("NIT", 4))  # between two collision passes
PATIENCE = f64(T("PAT", 8.0))  # iterations in a step, after which friction's normal force follows ever more slowly
LARGEST_TURN = f64(0.5)  # rad that one iteration may add to a body's turn
K_DG = f64(T("DG", 0.9))
K_DD = f64(T("DD", 0.7))
K_DU = f64(T("DU", 1.3))
K_DM = f64(T("DM", 0.2))
K_INNER = f64(T("INNER", 1.0))


@wp.func
def refresh_after(effort: f64) -> f64:
    """Friction and the normal force can chase each other for ever, so the chase is damped in the end."""
    share_followed = PATIENCE / wp.max(effort, PATIENCE)
    return share_followed * share_followed


@wp.kernel
def begin_iterating(lanes: Lanes, islands: Islands, any_iterating: wp.array[int]):
    for index in share(lanes, wp.tid()):
        active = islands.states[index].active
        if islands.states[index].sweeping == 1 and islands.states[index].blocked == 0:
            active = 0  # nothing has come up that would change the solution
        islands.states[index].iterating = active
        islands.states[index].iterations = 0
        islands.states[index].refresh = refresh_after(islands.states[index].effort)
        if active == 1:
            any_iterating[0] = 1


@wp.kernel
def turn_nodes(lanes: Lanes, nodes: Nodes, islands: Islands, turns: wp.array[mat33]):
    for node in share(lanes, wp.tid()):
        if nodes.role[node] == TURNING and islands.states[islands.label[nodes.body[node]]].iterating == 1:
            turns[node] = wp.quat_to_matrix(turn_by(nodes.dt * angular(nodes.trial[node]))) - identity()


@wp.kernel
def tally_changes(
    lanes: Lanes, bodies: wp.array[Body], nodes: Nodes, system: System, islands: Islands, tallies: wp.array[Tally]
):
    for place in share(lanes, wp.tid()):
        if islands.states[islands.runs.of[place]].iterating == 0:
            continue
        node = islands.nodes[place]
        body = nodes.body[node]
        change = system.solution[node]
        spin = wp.length(angular(change))
        error = (wp.length(linear(change)) + spin * bodies[body].radius) / bodies[body].tolerance
        limit = wp.min(nodes.limit[node], LARGEST_TURN / wp.max(nodes.dt * spin, LARGEST_TURN))
        unsound = wp.where(is_sound(change), ZERO, ONE)
        others = vec3(nodes.mass[node], f64(system.grounded[node]), unsound)
        peaks = vec4(error, -limit, ZERO, ZERO)
        tallies[place] = tally_of(joined(linear(system.residual[node]), others), peaks)


@wp.kernel
def choose_strides(
    lanes: Lanes,
    clock: Clock,
    bodies: wp.array[Body],
    tallies: wp.array[Tally],
    islands: Islands,
    any_iterating: wp.array[int],
    any_searching: wp.array[int],
):
    for index in share(lanes, wp.tid()):
        islands.states[index].stride = ZERO
        if islands.states[index].iterating == 0:
            continue
        island = islands.states[index]
        total = total_tally(tallies, islands.runs.spans[index])
        error = total.peaks[0]
        if total.sums[5] > ZERO:
            clock.failed[bodies[index].world] = 1
        if total.sums[5] > ZERO or (island.verified == 1 and error <= ONE):
            islands.states[index].active = 0
            islands.states[index].iterating = 0
            continue
        island.stride = -total.peaks[1]
        island.bracket = vec2(ZERO, island.stride)
        island.searching = 1
        any_searching[0] = 1
        island.drift = vec3()
        if total.sums[4] == ZERO:
            island.drift = linear(total.sums) * (clock.dt / total.sums[3])
        island.error = error
        island.verified = 0
        island.iterations = island.iterations + 1
        island.effort = island.effort + ONE
        island.refresh = refresh_after(island.effort)
        if error <= K_INNER or island.iterations >= MOST_ITERATIONS:
            island.iterating = 0
        else:
            any_iterating[0] = 1
        islands.states[index] = island


@wp.kernel
def take_strides(lanes: Lanes, islands: Islands, change: wp.array[vec6], nodes: Nodes):
    for place in share(lanes, wp.tid()):
        island = islands.runs.of[place]
        stride = islands.states[island].stride
        if stride > ZERO:
            node = islands.nodes[place]
            drift = joined(islands.states[island].drift, vec3())
            nodes.trial[node] = nodes.trial[node] + stride * (change[node] + drift)
