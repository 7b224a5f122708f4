"""Finds the particles that mechanisms carry, and the pairs of bodies that their collision filters exclude."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from mime_warp.arrays import Floats, Ints
from mime_warp.chains.mechanism import GROUND, Mechanism
from mime_warp.model.anchors import anchors_name
from mime_warp.solver.layout.pieces import piece_names
from mime_warp.solver.layout.placement import Placement


class Carried(NamedTuple):
    """A particle that follows a link."""

    model: str
    link: int
    bodies: Ints  # (worlds,)
    particles: Ints
    pose: Floats | None  # (7,) in the link, unless it is a pinned vertex


def carried_by(mechanism: Mechanism, placements: Mapping[str, Placement[Any]]) -> Iterator[Carried]:
    for solid, (name, copy) in mechanism.surfaces.items():
        link, pose = mechanism.sites[solid]
        if link != GROUND and name in placements:
            for piece in (placements[each] for each in piece_names(name, placements[name].model)):
                yield Carried(name, link, piece.bodies[:, copy], piece.particles[:, copy], pose)
    for (name, copy, _), vertices, link in mechanism.pins:
        for bodies, particles in pinned_particles(placements, name, copy, vertices):
            yield Carried(name, link, bodies, particles, None)


def pinned_particles(
    placements: Mapping[str, Placement[Any]], name: str, copy: int, vertices: Ints
) -> Iterator[tuple[Ints, Ints]]:
    """For each that has mass or is a rod's handle: its body and its particle in every world."""
    count = placements[name].particle_count
    for vertex in vertices:
        own, number = (name, vertex) if vertex < count else (anchors_name(name), vertex - count)
        placement = placements[own]
        if number >= len(masses := placement.model.masses) or masses[number] > 0.0:
            yield placement.bodies[:, copy], placement.particles[:, copy] + number


def excluded_pairs(placements: Mapping[str, Placement[Any]]) -> Iterator[tuple[int, int]]:
    """Of bodies in the first world, both ways round."""
    for placement in placements.values():
        for copy, others in placement.model.excluded.items():
            for name, other in others:
                if name in placements:
                    yield placement.bodies[0, copy], placements[name].bodies[0, other]
