"""Which bodies swim, and which walls each of them feels."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy as shallow_copy
from dataclasses import dataclass, replace
from typing import NamedTuple

from mime_warp.geometry.boundaries import Plane, Sphere
from mime_warp.graph.ports import APPLIED_WRENCH, CONFINEMENT, LINK_WRENCH, RESISTANCE, Link
from mime_warp.graph.references import NodeReference
from mime_warp.kinds.drag import Resisted
from mime_warp.kinds.immersed import Immersed
from mime_warp.kinds.part import Part
from mime_warp.model.bodies import BodyModel, Copy, ElasticModel
from mime_warp.runtime.plan import Plan

Wall = Copy | str  # a body, or the name of a confinement


@dataclass(frozen=True, eq=False)
class Swimmer:
    """One copy of a body, or a link, whose drag follows from its shape and its surroundings."""

    law: str
    row: int  # among the copies of that
    on: NodeReference  # with its copy
    shape: Immersed
    walls: tuple[Wall, ...]
    is_free: bool  # nothing but contact can hold it

    @property
    def model(self) -> BodyModel:
        return self.shape.pieces[0].model

    @property
    def bodies(self) -> list[Copy]:
        return _bodies_of(self.on, self.shape)


class Class(NamedTuple):
    """What decides whether two models may touch."""

    collides: bool
    contact_element: str
    subscene: str


def class_of(model: BodyModel) -> Class:
    return Class(model.collides, model.contact_element, model.subscene)


def meet(plan: Plan, first: Class, second: Class) -> bool:
    """By `collide` and the two tables."""
    conditions = plan.conditions
    return (
        first.collides
        and second.collides
        and conditions.contacts.model_for(first.contact_element, second.contact_element).enabled
        and conditions.subscenes.allows(first.subscene, second.subscene)
    )


def boundary_of(plan: Plan, confinement: str) -> Plane | Sphere:
    link = next(each for each in plan.nodes[confinement].ports.delivers if each.port == CONFINEMENT)
    surface: Plane | Sphere = link.terms.surface
    return surface


def carrier_of(plan: Plan, wall: Wall) -> NodeReference | None:
    """The body or the frame that takes the loads on a wall, if any force can move that."""
    if isinstance(wall, str) or not (model := plan.models[wall[0]]).moves or wall[1] in model.driven:
        return None
    if model.link:
        node, row = model.link
        return NodeReference(node, 0, plan.nodes[node].names.frames[row], item=row)
    on = NodeReference(*wall)
    while isinstance(part := plan.nodes[on.node].settings, Part) and part.mount:
        on = _copy_of(part.mount, 0)
    return on


def walls_of(swimmers: Iterable[Swimmer]) -> list[Wall]:
    lists = {id(each.walls): each.walls for each in swimmers}
    return list(dict.fromkeys(wall for each in lists.values() for wall in each))


def with_wall_loads(plan: Plan) -> Plan:
    """The plan, in which each drag also delivers to the carriers of its walls."""
    drags = [name for name, node in plan.nodes.items() if isinstance(node.prepared, Resisted)]
    by_law: dict[str, list[Swimmer]] = {}
    for each in swimmers_of(plan, drags) if drags else ():
        by_law.setdefault(each.law, []).append(each)
    nodes = dict(plan.nodes)
    for law, swimmers in by_law.items():
        carriers = filter(None, (carrier_of(plan, wall) for wall in walls_of(swimmers)))
        ports = shallow_copy(nodes[law].ports)
        for on in dict.fromkeys(replace(each, copy=None) for each in carriers):
            is_rigid = RESISTANCE in plan.nodes[on.node].ports.accepts
            port = LINK_WRENCH if on.frame else RESISTANCE if is_rigid else APPLIED_WRENCH
            ports.delivers += (Link(port, on, "viscosity", terms=RESISTANCE, direct=True),)
        nodes[law] = replace(nodes[law], ports=ports)
    return replace(plan, nodes=nodes)


def held_bodies(plan: Plan) -> set[Copy]:
    """Those that a joint or a confinement may hold."""
    joined = {(each.node, each.copy) for mechanism in plan.mechanisms for each in mechanism.bodies}
    links = (link for node in plan.nodes.values() for link in node.ports.delivers if link.port == CONFINEMENT)
    return joined | {(k.node, copy) for k in links for copy in range(plan.nodes[k.node].copies)[k.other.rows]}


def swimmers_of(plan: Plan, drags: Collection[str]) -> list[Swimmer]:
    """Those of all `drags`, but for a rigid body that is alone in a uniform Stokes flow."""
    given = [
        (name, row, _copy_of(plan.nodes[name].settings.on, row), shape)
        for name in drags
        for row, shape in enumerate(plan.nodes[name].prepared.copies)
    ]
    wetted = {body for _, _, on, shape in given for body in _bodies_of(on, shape)}
    surroundings = _Surroundings(plan, wetted)
    classes = [class_of(shape.pieces[0].model) for *_, shape in given]
    held = held_bodies(plan)
    swimmers, needed = [], set()
    for (name, row, on, shape), own in zip(given, classes, strict=True):
        node, walls = plan.nodes[name], surroundings.walls_of(on, shape)
        is_held = on.is_mesh or on.frame or (on.node, on.copy) in held
        swimmers.append(Swimmer(name, row, on, shape, walls, not is_held))
        is_plain = node.commands and not (on.is_mesh or on.frame or walls or node.prepared.density)
        if not is_plain or shape is not node.prepared.copies[0] or (len(given) > 1 and own.collides):
            needed.add(name)
    return [each for each in swimmers if each.law in needed]


def _copy_of(on: NodeReference, row: int) -> NodeReference:
    return NodeReference(on.node, row if on.copy is None else on.copy, on.frame, None, on.item, on.is_mesh)


def _bodies_of(on: NodeReference, shape: Immersed) -> list[Copy]:
    return [(each.name, (on.copy or 0) * (each.name == on.node)) for each in shape.pieces]


class _Surroundings:
    def __init__(self, plan: Plan, wetted: set[Copy]) -> None:
        self._plan = plan
        self._rigid = {
            (name, copy): model
            for name, model in plan.models.items()
            if model.collides and not isinstance(model, ElasticModel)
            for copy in range(len(model.poses))
            if (name, copy) not in wetted
        }
        self._confinements: Mapping[tuple[str, int | None], str] = {
            (link.node, link.other.copy): name
            for name, node in plan.nodes.items()
            for link in node.ports.delivers
            if link.port == CONFINEMENT
        }
        self._known: dict[tuple[Class, frozenset[Copy], str | None], tuple[Wall, ...]] = {}

    def confinement_of(self, on: NodeReference) -> str | None:
        return self._confinements.get((on.node, on.copy)) or self._confinements.get((on.node, None))

    def walls_of(self, on: NodeReference, shape: Immersed) -> tuple[Wall, ...]:
        """A moving body that it is joined to may overlap it, and is left out. Fixed ones never are."""
        models = self._plan.models
        excluded = (models[name].excluded.get(copy, ()) for name, copy in _bodies_of(on, shape))
        key = class_of(shape.pieces[0].model), frozenset().union(*excluded), self.confinement_of(on)
        if key not in self._known:
            own, joined, confinement = key
            walls = [
                body
                for body, model in self._rigid.items()
                if meet(self._plan, own, class_of(model)) and not (model.moves and body in joined)
            ]
            self._known[key] = (*walls, confinement) if confinement else tuple(walls)
        return self._known[key]
