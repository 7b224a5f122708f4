"""Derives, for many worlds at once, all that follows from masses, joints' settings and gains.

It runs the build's own functions on arrays. So a world gets the numbers of a scene that was built for it.
"""

from collections import defaultdict
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.drives import COMMANDED, Drives
from mime_warp.chains.kinematics import mass_matrix
from mime_warp.chains.mechanism import Coordinate, Mechanism
from mime_warp.chains.sizing import set_scales
from mime_warp.chains.surfaces import articulated_mass
from mime_warp.chains.transmissions import scale_transmission
from mime_warp.chains.weighing import weigh
from mime_warp.core.batched import Batched, total
from mime_warp.core.settings import LARGEST
from mime_warp.kinds.arm_tables import JOINT_FIELDS, column_of, scaled_inertia
from mime_warp.kinds.part import Part
from mime_warp.model.bodies import RigidModel
from mime_warp.model.scales import with_compliances
from mime_warp.runtime.plan import Plan, PlannedNode
from mime_warp.scene.overrides import Keys

Values = Mapping[Keys, Floats]  # by setting: (worlds, ...), with NaN in a world that leaves it as planned
Unit = tuple[str, int | None]  # a rigid body or a part, or an arm and one of its frames


class Weight(NamedTuple):
    mass: Batched  # kg
    center: Batched  # m, in its frame
    inertia: Batched  # kg m^2


class Derivation:
    """What `plan` becomes with `values`, for so many `worlds`.

    A drive's setting is given in all of those worlds or in none.
    """

    def __init__(self, plan: Plan, values: Values, worlds: int) -> None:
        self._plan, self._worlds = plan, worlds
        self._own = by_node(values)
        self.weights: dict[Unit, Weight] = {}
        for name, own in self._own.items():
            self.weights |= weights_of(name, plan.nodes[name], own)
        self.shifts: dict[
            tuple[int, int], Floats
        ] = {}  # m, by mechanism and link: of a root's centre of mass
        self.mechanisms = [self._weighed(number, each) for number, each in enumerate(plan.mechanisms)]
        masses = {name: float(model.masses.sum()) for name, model in plan.models.items()}
        self.effective_masses: dict[str, Batched] = {}  # by model, where they may have changed
        for name, model in plan.models.items():
            if weight := self.weights.get(model.link or (name, None)):
                masses[name] = self.effective_masses[name] = weight.mass
        counted = [(model, len(model.poses) * masses[name]) for name, model in plan.models.items()]
        self.yielding_mass = total(mass for model, mass in counted if model.yields)
        self._drive(total(mass for model, mass in counted if not model.link))
        for mechanism in self.mechanisms:
            for solid, (name, _) in mechanism.surfaces.items():
                if isinstance(model := plan.models[name], RigidModel) and model.articulated_mass:
                    self.effective_masses[name] = articulated_mass(mechanism, mechanism.sites[solid].link)
        self.scales = dict(plan.scales) | {
            name: with_compliances(plan.scales[name], plan.models[name], mass, plan.conditions)
            for name, mass in self.effective_masses.items()
            if name in plan.scales and plan.models[name].yields
        }

    def _weighed(self, number: int, planned: Mechanism) -> Mechanism:
        mechanism, solids = _copied(planned), {solid: self._plan.solids[solid] for solid in planned.sites}
        for solid, props in solids.items():
            if weight := self.weights.get((solid.node, solid.frame)):
                solids[solid] = replace(props, **weight._asdict())
        origins = {}
        for index, link in enumerate(mechanism.links):
            if link.root and (shift := solids[link.root].center - self._plan.solids[link.root].center).any():
                origins[index] = self.shifts[number, index] = shift
        for each in mechanism.coordinates:
            if each.node in self._own and is_own_row(each):
                _set_joint(each, self._plan.nodes[each.node], self._own[each.node])
        weigh(mechanism, solids, origins)
        # A root's block of the mass matrix is wrong if its origin has shifted, but no scale comes from that.
        set_scales(mechanism, mass_matrix(mechanism, mechanism.placed, (self._worlds,)))
        for each in (each for each in mechanism.coordinates if each.summed is not None):
            scale_transmission(each, mechanism)
        return mechanism

    def _drive(self, loose_mass: Batched) -> None:
        mechanism_of = {each: mechanism for mechanism in self.mechanisms for each in mechanism.coordinates}
        drives = Drives({}, mechanism_of, self._plan.conditions, loose_mass)
        specs = {
            name: replace(spec, **{key: each.T for (key,), each in self._own.get(name, {}).items()})  # type: ignore[arg-type]
            for name, spec in self._plan.drives.items()
        }
        for each, servo in ((each, each.servo) for each in mechanism_of if each.servo):
            is_commanded = each.of_segment and servo.node == each.node
            if spec := COMMANDED if is_commanded else specs.get(servo.node):
                each.servo = drives.servo(servo.node, servo.item, spec, each)
            elif servo.mode == "affine":
                for (key,), values in self._own.get(servo.node, {}).items():
                    field = "scale" if key == "gain" else key
                    servo = replace(servo, **{field: filled(values[:, servo.item], getattr(servo, field))})
                each.servo = servo


def by_node(values: Values) -> dict[str, dict[Keys, Floats]]:
    """The keys are then those within the node."""
    nodes: dict[str, dict[Keys, Floats]] = defaultdict(dict)
    for keys, each in values.items():
        if keys[0] == "nodes":
            nodes[keys[1]][keys[2:]] = each
    return dict(nodes)


def is_own_row(each: Coordinate) -> bool:
    """Whether it is a row of its node's ports, and not a constraint that was added for one."""
    return each.item is not None and not (each.loop and each.loop.type == "vector")


def filled(values: Floats | None, planned: Batched) -> Batched:
    return planned if values is None else np.where(np.isnan(values), planned, values)


def weights_of(name: str, node: PlannedNode, own: Values) -> dict[Unit, Weight]:
    """Of those of the node's rigid units that have `own` values."""
    if node.tree:
        named = {keys[1] for keys in own if keys[0] == "links"}
        return {
            (name, row): link_weight(node, row, own)
            for row, frame in enumerate(node.tree.frames)
            if frame.name in named
        }
    return {(name, None): body_weight(node, own)} if node.model else {}


def link_weight(node: PlannedNode, row: int, own: Values) -> Weight:
    assert node.tree
    frame = node.tree.frames[row]
    mass, center, inertia = (own.get(("links", frame.name, k)) for k in ("mass", "center_of_mass", "inertia"))
    mass, planned = filled(mass, frame.mass), np.array(frame.inertia, float)
    is_given = frame.name in column_of(node.settings.links, "inertia")
    return Weight(
        mass,
        filled(center, np.array(frame.center_of_mass, float)),
        filled(inertia, planned if is_given else scaled_inertia(frame, mass)),
    )


def body_weight(node: PlannedNode, own: Values) -> Weight:
    """Of a rigid body or a part. No world has both a `mass` and a `density`."""
    assert node.model and node.model.solid
    model, (volume, _, unit_inertia) = node.model, node.model.solid
    mass, density = (own.get((key,), np.array(np.nan)) for key in ("mass", "density"))
    if isinstance(node.settings, Part):
        density = filled(density, mass / volume)
        mass = density * volume
    else:
        mass = filled(mass, density * volume)
        density = mass / volume if node.settings.inertia is None else np.array(np.nan)
    inertia = filled(np.multiply.outer(density, unit_inertia), getattr(model, "inertia", np.zeros((3, 3))))
    return Weight(filled(mass, model.masses[0])[()], np.zeros(3), filled(own.get(("inertia",)), inertia))


def _set_joint(each: Coordinate, node: PlannedNode, own: Values) -> None:
    """An arm's `joints` come before its `armature`."""
    name = node.names.joints[each.item or 0]
    if ("armature",) in own and name not in column_of(node.settings.joints, "armature"):
        each.armature = filled(own["armature",][:, each.item], each.armature)
    for key, field in (JOINT_FIELDS | {"stiffness": "stiffness"}).items():
        values = own.get(("joints", name, key), None if key == "armature" else own.get((key,)))
        if values is not None:
            values = np.where(np.abs(values) >= LARGEST, np.copysign(np.inf, values), values)
            setattr(each, field, filled(values, getattr(each, field)))


def _copied(mechanism: Mechanism) -> Mechanism:
    """With links and coordinates of its own."""
    new: dict[Coordinate | None, Coordinate] = {each: copy(each) for each in mechanism.coordinates}
    for each in new.values():
        each.exact = new.get(each.exact)
        each.summed = each.summed and tuple((weight, new[joint]) for weight, joint in each.summed)
        each.leader = each.leader and each.leader._replace(coordinate=new[each.leader.coordinate])
    links = [replace(link, coordinate=new.get(link.coordinate)) for link in mechanism.links]
    return replace(mechanism, links=links, coordinates=list(new.values()))
