"""Checks that a mechanism can move, and finds its scales and its velocities at the start."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.kinematics import fit_twists, mass_matrix, start_poses
from mime_warp.chains.mechanism import GROUND, Coordinate, Mechanism, Solid
from mime_warp.chains.skeleton import SolidProperties
from mime_warp.core.batched import choose, unless_zero
from mime_warp.core.errors import refuse
from mime_warp.geometry.rounding import rounding

SINGULAR = 1e-13  # of a freedom's own inertia: what is left once those before it move freely


def initialise(mechanism: Mechanism, properties: Mapping[Solid, SolidProperties]) -> list[str]:
    """Check the masses, and set the scales and the start velocities. Returns notes for the user."""
    poses = mechanism.placed = start_poses(mechanism)
    masses = mass_matrix(mechanism, poses)
    _check_masses(mechanism, masses)
    set_scales(mechanism, masses)
    given = set()
    for coordinate in mechanism.coordinates:
        if coordinate.velocity is not None and not coordinate.loop:
            mechanism.velocities[coordinate.freedom] = coordinate.velocity
            given.add(coordinate.freedom)
    wanted = {solid: twist for solid in mechanism.bodies if (twist := properties[solid].twist) is not None}
    mechanism.velocities, short = fit_twists(mechanism, poses, mechanism.velocities, wanted, given)
    return [
        *(f"'{solid.node}': Its joints allow only part of its start velocity." for solid in short),
        *_coordinate_notes(mechanism),
    ]


def _coordinate_notes(mechanism: Mechanism) -> Iterator[str]:
    for each in mechanism.coordinates:
        if each.loop and each.velocity:
            yield f"{each.label}: It closes a loop, so the other joints decide its start velocity."
        past = max(each.lower - each.position, each.position - each.upper)
        if not each.of_segment and past > rounding(each.position):
            yield f"{each.label}: It starts at {each.position:g}, past a limit, and goes no further out."


def _check_masses(mechanism: Mechanism, masses: Floats) -> None:
    kinematic = {each.freedom for each in mechanism.coordinates if each.kinematic}
    dynamic = [k for k in range(mechanism.freedoms) if k not in kinematic]
    left, lacking = masses[np.ix_(dynamic, dynamic)], []
    with suppress(np.linalg.LinAlgError):
        if (np.linalg.cholesky(left).diagonal() ** 2 > SINGULAR * left.diagonal()).all():
            return
    for place, freedom in enumerate(dynamic):
        if left[place, place] > SINGULAR * abs(masses[freedom, freedom]):
            rest = slice(place + 1, None)
            left[rest, rest] -= np.outer(left[rest, place], left[place, rest] / left[place, place])
        else:
            lacking.append(freedom)
    if not lacking:
        return
    joints = [each for each in mechanism.coordinates if each.freedom in lacking and not each.leader]
    labels = list(dict.fromkeys(each.label for each in joints))
    node = joints[0].node if joints else next(link.root.node for link in mechanism.links if link.root)
    named = ", ".join(labels[:6]) + (f" and {len(labels) - 6} more" if len(labels) > 6 else "")
    raise refuse(
        "setting.invalid",
        f"Nothing with inertia is moved by {named or f'the floating root of {node!r}'}, so no force can act.",
        f"Give '{node}' masses and inertias, or on an arm an `armature`; or set rung = \"kinematic\".",
        node,
    )


def set_scales(mechanism: Mechanism, masses: Floats) -> None:
    """The mass matrix `masses`, and the links' masses, may have a first axis of worlds."""
    links, diagonal = mechanism.links, masses.diagonal(0, -2, -1).T
    reaches = np.zeros((*masses.shape[:-2], mechanism.freedoms + 2))
    for link in links:
        span = reaches[..., link.freedom : link.freedom + (3 if link.type == "ball" else 1)]
        span[:] = np.maximum(span, np.asarray(link.reach)[..., None])
    levers: dict[Coordinate | None, float] = {}  # for rotation constraints, from the coordinates before them
    for each in mechanism.coordinates:
        if each.loop:
            each.lever = levers.get(each, mechanism.size) if each.is_angle else 1.0
            ends = (unless_zero(links[index].carried, np.inf) for index in each.loop.links if index != GROUND)
            least = reduce(np.minimum, ends, np.inf)
            each.effective_mass = choose(least < np.inf, least, 1.0) * np.square(each.lever)
        else:
            each.lever = unless_zero(reaches[..., each.freedom], mechanism.size) if each.is_angle else 1.0
            each.effective_mass, levers[each.exact] = diagonal[each.freedom], each.lever
