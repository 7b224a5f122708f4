"""Materials, layers and articulations, as contact elements and their table."""

from itertools import combinations_with_replacement
from typing import Any, NamedTuple

from mime_warp.core.limits import check_limit
from mime_warp.graph.tables import DEFAULT
from mime_warp.importers.rig.fields import ALL_LAYERS
from mime_warp.importers.rig.materials import Coefficient, Material, pair_settings, simplified
from mime_warp.importers.rig.model import Rig
from mime_warp.importers.rig.physics import Articulation, Collider, Joint

MOST_ELEMENTS = 1000  # the table grows with their square
LINKING = ("fixed", "hinge", "slider", "ball")  # what hangs on a rope or a spring is no link


class _Surface(NamedTuple):
    """All that decides how a collider meets others. Colliders that agree in it share an element."""

    material: Material = Material()
    layer: int = 0
    mask: int = ALL_LAYERS
    articulation: str | None = None  # its root, unless its links touch each other
    body: str | None = None  # only if the table must keep it from another body


def contact_table(rig: Rig) -> tuple[dict[str, str], list[dict[str, Any]]]:
    """The element of each collider, and the table's `pairs`."""
    roots, apart = _articulations(rig), _kept_apart(rig)
    singled_out = {body for pair in apart for body in pair}
    names: dict[_Surface, str] = {}
    elements = {}
    colliders = dict(rig.having(Collider))
    materials = simplified(_material(rig, id_, collider) for id_, collider in colliders.items())
    for (id_, collider), material in zip(colliders.items(), materials, strict=True):
        owner = rig.owner(id_) or id_
        root = roots.get(owner)
        surface = _Surface(
            material,
            int(collider.layer),
            int(collider.mask) & ALL_LAYERS,
            None if root is None or rig.of(root, Articulation).selfCollide else root,
            owner if owner in singled_out else None,
        )
        elements[id_] = names.setdefault(surface, DEFAULT if surface == _Surface() else f"like-{id_}")
    check_limit("The colliders that differ in material, layer or articulation", len(names), MOST_ELEMENTS)
    pairs = []
    for first, second in combinations_with_replacement(names, 2):
        if model := pair_settings(first.material, second.material, _may_touch(first, second, apart)):
            pairs.append({"between": [names[first], names[second]], **model})
    return elements, pairs


def _material(rig: Rig, id_: str, collider: Collider) -> Material:
    if collider.restitutionThreshold:
        rig.report.note_fields("{} is not honoured", id_, ["restitutionThreshold"])
    return Material(
        Coefficient(collider.friction, collider.frictionCombine),
        Coefficient(collider.restitution, collider.restitutionCombine),
    )


def _may_touch(first: _Surface, second: _Surface, apart: set[frozenset[str]]) -> bool:
    return (
        bool(first.mask >> second.layer & 1 and second.mask >> first.layer & 1)
        and (first.articulation is None or first.articulation != second.articulation)
        and frozenset((first.body, second.body)) not in apart
    )


def _kept_apart(rig: Rig) -> set[frozenset[str]]:
    """The pairs of bodies that the table must exclude from contact.

    A joint excludes its own two nodes, but a fixed compound body is several nodes.
    """
    pairs = set()
    for _, joint in rig.having(Joint):
        a, b = rig.owner(joint.a), rig.owner(joint.b)
        if a and b and not joint.collideConnected and rig.is_dynamic(a) != rig.is_dynamic(b):
            fixed = b if rig.is_dynamic(a) else a
            if any(collider != fixed for collider in rig.colliders.get(fixed, [])):
                pairs.add(frozenset((a, b)))
    return pairs


def _articulations(rig: Rig) -> dict[str, str]:
    """The root of each link. Links hang under their root, or are dynamic bodies joined to a link."""
    roots = {id_: root for id_, root in rig.roots.items() if root}
    neighbours: dict[str, list[str]] = {}
    for _, joint in rig.having(Joint):
        a, b = rig.owner(joint.a), rig.owner(joint.b)
        if a and b and joint.kind in LINKING:
            neighbours.setdefault(b, []).append(a)
            neighbours.setdefault(a, []).append(b)
    reached = list(roots)
    for link in reached:
        for other in neighbours.get(link, []):
            if other not in roots and rig.is_dynamic(other):
                roots[other] = roots[link]
                reached.append(other)
    return roots
