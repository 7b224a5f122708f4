"""Jacobians, mass matrices, bias forces and inverse kinematics, for all worlds at once."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mime_warp.arrays import Floats
from mime_warp.chains.articulation import path_to
from mime_warp.chains.followers import followers
from mime_warp.chains.inverse_kinematics import Goal, Search
from mime_warp.chains.mechanism import Mechanism
from mime_warp.core.batched import length
from mime_warp.core.errors import SceneError, refuse
from mime_warp.core.faults import guarded
from mime_warp.core.settings import SettingsError, numbers
from mime_warp.geometry.poses import pose_of, rotations
from mime_warp.simulation.chosen_freedoms import choose_frame, choose_node
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.mechanism_state import MechanismState


def freedoms(engine: Engine, node: Any) -> list[str]:
    return choose_node(engine.plan, node).labels


@guarded("finding a Jacobian")
def jacobian(engine: Engine, frame: Any) -> Floats:
    choice, solid = choose_frame(engine.plan, frame)
    state, link = MechanismState(engine, choice.mechanism), choice.mechanism.sites[solid].link
    placed = state.model.place(state.positions, path_to(choice.mechanism, link))
    origins = placed[link].frames.carry(state.site_of(solid)).origins
    return state.model.jacobian(placed, link, origins)[:, :, choice.freedoms]


@guarded("finding a mass matrix")
def mass_matrix(engine: Engine, node: Any) -> Floats:
    choice = choose_node(engine.plan, node)
    state = MechanismState(engine, choice.mechanism)
    return state.model.mass_matrix(state.positions)[:, choice.freedoms][:, :, choice.freedoms]


@guarded("finding bias forces")
def bias_forces(engine: Engine, node: Any) -> Floats:
    choice, gravity = choose_node(engine.plan, node), engine.plan.conditions.gravity
    state = MechanismState(engine, choice.mechanism)
    return state.model.bias_forces(state.positions, state.velocities, gravity)[:, choice.freedoms]


@guarded("solving inverse kinematics")
def inverse_kinematics(engine: Engine, frame: Any, pose: ArrayLike) -> dict[str, Floats]:
    (choice, solid), poses = choose_frame(engine.plan, frame), _targets(pose, engine.worlds)
    state, link = MechanismState(engine, choice.mechanism), choice.mechanism.sites[solid].link
    _check_open(choice.mechanism, link)
    axes = rotations(pose_of(poses[:, :3], poses[:, 3:])) if poses.shape[1] == 7 else None
    goal = Goal(link, state.site_of(solid), poses[:, :3], axes)
    positions, misses, size = Search(state.model, goal, state.positions, *state.limits()).solve()
    joints = [state.joint_positions(node, positions) for node in choice.nodes]
    distance, angle = length(misses[:, :3]), length(misses[:, 3:])
    return {
        "joint_positions": np.hstack([positions[:, :0], *joints]),
        "error": np.hypot(distance, size * angle),
        "distance": distance,
        "angle": angle,
    }


def _targets(pose: ArrayLike, worlds: int) -> Floats:
    """(worlds, 7), or (worlds, 3) for positions alone."""
    wanted = f"a pose (x, y, z, qw, qx, qy, qz) or a position, or one for each of the {worlds} worlds"
    leading = ((), (1,), (worlds,), (1, 1), (worlds, 1))
    try:
        array = numbers(pose, wanted, *((*each, width) for each in leading for width in (7, 3)))
    except SettingsError as error:
        raise SceneError([error.problems[0].refusal("pose")]) from None
    rows = np.broadcast_to(array.reshape(-1, array.shape[-1]), (worlds, array.shape[-1]))
    if rows.shape[1] == 7 and not length(rows[:, 3:]).all():
        raise refuse("setting.invalid", "pose: it has a quaternion of zeros.", "Give (w, x, y, z).")
    return rows


def _check_open(mechanism: Mechanism, link: int) -> None:
    """Refuse to move a joint that lies within a closed loop."""
    moved = {index for index in path_to(mechanism, link) if mechanism.links[index].coordinate}
    following = {each.series.last for each in followers(mechanism)} - {link}
    for each in (each for each in mechanism.coordinates if each.locked):
        loops = (loop for loop in each.terms if following.isdisjoint(loop.links))
        ends = ([set(path_to(mechanism, end)) for end in loop.links] for loop in loops)
        tied = {joint.freedom for _, joint in each.summed or ()} & {mechanism.links[k].freedom for k in moved}
        if tied or any(moved & (first ^ second) for first, second in ends):
            message = f"Inverse kinematics would open the loop that '{each.node}' closes."
            raise refuse("setting.invalid", message, "Name a frame on an open chain.", each.node)
