"""The course of a step: each collision pass moves the safe velocities toward the trial ones."""

import warp as wp

from mime_warp.kernels.algebra import ONE, ZERO, f64, vec2, vec6
from mime_warp.kernels.collision.neighbours import Neighbours
from mime_warp.kernels.collision.placement import partway
from mime_warp.kernels.collision.surfaces import Surfaces
from mime_warp.kernels.lanes import Lanes, share
from mime_warp.kernels.linear.segments import Tally, tally_of, total_tally
from mime_warp.kernels.step.islands import BACK_OFF, Island, Islands
from mime_warp.kernels.step.model import HELD, RIGID, Body, Clock, Nodes

wp.set_module_options({"enable_backward": False})

LARGEST_TURN = f64(0.5)  # rad in one pass, for a body that has neighbours


@wp.struct
class Progress:
    """What a body carries from one pass's island into the next."""

    active: int
    rounds: f64
    effort: f64
    damping: f64


@wp.kernel
def begin_nodes(lanes: Lanes, clock: Clock, bodies: wp.array[Body], supported: wp.array[int], nodes: Nodes):
    """`trial` holds the last velocity, which is the better guess for what something holds up."""
    for node in share(lanes, wp.tid()):
        body = nodes.body[node]
        if nodes.role[node] == HELD or clock.failed[bodies[body].world] == 1:
            nodes.free[node] = vec6()
            nodes.trial[node] = vec6()
        elif supported[body] == 0 and bodies[body].pinned == 0:
            nodes.trial[node] = nodes.free[node]
        nodes.safe[node] = vec6()
        nodes.earliest[node] = ONE


@wp.kernel
def begin_islands(lanes: Lanes, clock: Clock, bodies: wp.array[Body], islands: Islands):
    for index in share(lanes, wp.tid()):
        island = Island()
        island.damping = ONE
        island.span = ZERO  # nothing is checked yet
        if islands.label[index] == index and bodies[index].motion >= RIGID:
            island.active = 1 - clock.failed[bodies[index].world]
        islands.states[index] = island


@wp.kernel
def shorten_guess(lanes: Lanes, islands: Islands, nodes: Nodes):
    for node in share(lanes, wp.tid()):
        nodes.trial[node] = islands.states[islands.label[nodes.body[node]]].advance * nodes.trial[node]


@wp.kernel
def note_progress(lanes: Lanes, islands: Islands, progress: wp.array[Progress], spans: wp.array[f64]):
    for index in share(lanes, wp.tid()):
        island = islands.label[index]
        progress[index].active = islands.states[island].active
        progress[index].rounds = islands.states[island].rounds
        progress[index].effort = islands.states[island].effort
        progress[index].damping = islands.states[island].damping
        spans[index] = ONE


@wp.kernel
def tally_progress(
    lanes: Lanes,
    surfaces: Surfaces,
    neighbours: Neighbours,
    nodes: Nodes,
    progress: wp.array[Progress],
    islands: Islands,
    tallies: wp.array[Tally],
):
    for place in share(lanes, wp.tid()):
        body = nodes.body[islands.nodes[place]]
        crowded = neighbours.starts[body + 1] > neighbours.starts[body]
        turn = wp.where(crowded, surfaces.sweeps[body].turn, ZERO)
        active = f64(progress[body].active)
        sums = vec6(active, active * progress[body].damping, active * progress[body].rounds, ZERO, ZERO, ZERO)
        tallies[place] = tally_of(sums, vec2(turn, active * progress[body].effort))


@wp.kernel
def renew_islands(lanes: Lanes, tallies: wp.array[Tally], islands: Islands):
    """A converged body is taken up again if an active one comes near."""
    for index in share(lanes, wp.tid()):
        island = Island()
        island.span = ONE
        if islands.label[index] == index:
            total = total_tally(tallies, islands.runs.spans[index])
            if total.sums[0] > ZERO:
                island.active = 1
                island.damping = total.sums[1] / total.sums[0]
                island.rounds = total.sums[2] / total.sums[0]
                island.effort = total.peaks[1]
                island.span = LARGEST_TURN / wp.max(total.peaks[0], LARGEST_TURN)
        islands.states[index] = island


@wp.kernel
def share_spans(lanes: Lanes, islands: Islands, spans: wp.array[f64], shortened: wp.array[int]):
    for index in share(lanes, wp.tid()):
        spans[index] = islands.states[islands.label[index]].span
        if spans[index] < ONE:
            shortened[0] = 1


@wp.kernel
def tally_obstacles(lanes: Lanes, nodes: Nodes, islands: Islands, tallies: wp.array[Tally]):
    for place in share(lanes, wp.tid()):
        node = islands.nodes[place]
        tallies[place] = tally_of(vec6(), -vec2(nodes.earliest[node], nodes.limit[node]))


@wp.kernel
def choose_advance(lanes: Lanes, tallies: wp.array[Tally], islands: Islands):
    for index in share(lanes, wp.tid()):
        if islands.states[index].active == 1:
            least = -total_tally(tallies, islands.runs.spans[index]).peaks
            advance = wp.min(wp.where(least[0] < ONE, BACK_OFF * least[0], ONE), least[1])
            islands.states[index].advance = advance
            if advance * islands.states[index].span == ONE:
                islands.states[index].verified = 1
                islands.states[index].rounds = islands.states[index].rounds + ONE


@wp.kernel
def advance_nodes(lanes: Lanes, islands: Islands, nodes: Nodes):
    for node in share(lanes, wp.tid()):
        island = islands.label[nodes.body[node]]
        if islands.states[island].active == 1:
            fraction = islands.states[island].span * islands.states[island].advance
            nodes.safe[node] = partway(nodes.safe[node], nodes.trial[node], fraction)


@wp.kernel
def find_active(lanes: Lanes, islands: Islands, any_active: wp.array[int]):
    for index in share(lanes, wp.tid()):
        if islands.states[index].active == 1:
            any_active[0] = 1
