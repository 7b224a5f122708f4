"""Sets the state of a running simulation: all of what is asked, or none."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from mime_warp.arrays import Bools, Floats
from mime_warp.chains.followers import followers
from mime_warp.chains.kinematics import fit_twists, joint_motion, joint_values, series_values
from mime_warp.chains.mechanism import FREEDOMS, GROUND, Mechanism, RigidLink, Series, Solid
from mime_warp.core.errors import Refusal, SceneError
from mime_warp.geometry.poses import ORIGIN, compose, inverse, pose_of, rotation_vector
from mime_warp.graph.ports import FRAME_POSES, JOINT_POSITIONS, JOINT_VELOCITIES, POSE, POSITIONS, TWIST
from mime_warp.runtime.plan import Plan
from mime_warp.runtime.stepper import Key, Stepper
from mime_warp.simulation.geometry import moving_bodies
from mime_warp.simulation.state_checks import state_refusals

PLACING = (POSE.name, POSITIONS.name, JOINT_POSITIONS.name)
# How far a written value may differ from what follows from the joints: in rad, or as a fraction of the
# mechanism's size.
AGREEMENT = 1e-6


def write_state(plans: Sequence[tuple[Plan, Bools]], stepper: Stepper, values: Mapping[Key, Floats]) -> None:
    """Each plan gives the geometry of the worlds that it marks. If any of them is refused, all are."""
    if len(plans) == 1:
        return StateUpdate(plans[0][0], stepper, values, plans[0][1]).apply()
    buffers, mechanisms = stepper.port_buffers(), stepper.mechanisms
    before = {key: stepper.read(*key) for key in buffers}
    holds = dict(mechanisms.holds()) if mechanisms else {}
    try:
        for plan, worlds in plans:
            own = {key: stepper.read(*key) for key in values}
            for key, each in own.items():
                each[worlds] = values[key][worlds]
            StateUpdate(plan, stepper, own, worlds).apply()
    except BaseException:
        for (node, name), buffer in buffers.items():
            buffer.write(node, before[node, name])
        if mechanisms:
            mechanisms.refresh(np.any([worlds for _, worlds in plans], axis=0))
            mechanisms.take_holds(holds)
        raise


class StateUpdate:
    """One call of `sim.write`.

    `values` are (worlds, copies, ...), and are new only in the masked `worlds`.
    """

    def __init__(self, plan: Plan, stepper: Stepper, values: Mapping[Key, Floats], worlds: Bools) -> None:
        self._plan, self._stepper, self._values, self._worlds = plan, stepper, dict(values), worlds
        for node in {node for node, _ in values}:
            self._complete(node)
        self._before = {key: stepper.read(*key) for key in self._values}

    def _complete(self, node: str) -> None:
        """Add the state that follows, for the copies whose values are new."""
        planned, read = self._plan.nodes[node], partial(self._stepper.read, node)
        written = {port: value for (name, port), value in self._values.items() if name == node}
        if further := planned.settings.mw_dependent_state(planned.model, written, read):
            changes = (value != read(port) for port, value in written.items())
            is_new = np.any([each.any(axis=tuple(range(2, each.ndim))) for each in changes], axis=0)
            for name, value in further.items():
                self._values[node, name] = np.where(
                    np.expand_dims(is_new, tuple(range(2, value.ndim))), value, read(name)
                )

    def apply(self) -> None:
        mechanisms, is_placing = self._stepper.mechanisms, any(port in PLACING for _, port in self._values)
        positions = mechanisms.positions() if mechanisms else None
        for mechanism in self._plan.mechanisms:
            self._infer_joints(mechanism)
        self._set(self._values)
        try:
            for mechanism in self._plan.mechanisms if is_placing else ():
                self._bring_followers(mechanism)
            if refusals := [*self._disagreements()] or (is_placing and self._crossings()):
                raise SceneError(refusals)
            for mechanism in self._plan.mechanisms:
                self._fit_twists(mechanism)
        except BaseException:
            self._set(self._before)
            raise
        if mechanisms and positions is not None:
            mechanisms.hold_anew(positions)

    def _infer_joints(self, mechanism: Mechanism) -> None:
        """Where a jointed body is given a pose, its joint takes the position that comes nearest to that."""
        moved = {s: self._changed((s.node, POSE.name), s.copy) for s in mechanism.bodies}
        roots = {link.root for link in mechanism.links}
        if not any(each.any() for solid, each in moved.items() if solid not in roots):
            return
        poses = [np.tile(ORIGIN, (len(self._worlds), 1))] * (len(mechanism.links) + 1)
        firsts = {series.first: series for series in mechanism.series}
        in_series = {index for series in mechanism.series for index in range(series.first, series.last + 1)}
        for index, link in enumerate(mechanism.links):
            if index in firsts:
                self._infer_series(mechanism, firsts[index], poses[link.parent], moved)
            if link.root:
                poses[index] = self._to_be((link.root.node, POSE.name))[:, link.root.copy]
            if not link.coordinate:
                continue
            joint, base = link.coordinate.source, compose(poses[link.parent], link.placement)
            key, columns = joint_state_of(link)
            values = self._to_be(key)[:, 0, columns]
            for solid, site in () if index in in_series else mechanism.bodies.items():
                if site.link == index and joint is link.coordinate and not joint.kinematic:
                    wanted = moved[solid] & ~self._changed(key, 0)
                    given = self._to_be((solid.node, POSE.name))[:, solid.copy]
                    values[wanted] = joint_values(
                        link, compose(inverse(base), given, inverse(site.pose)), values
                    )[wanted]
            poses[index] = compose(base, joint_motion(link, values))

    def _infer_series(
        self, mechanism: Mechanism, series: Series, parent: Floats, moved: Mapping[Solid, Bools]
    ) -> None:
        """Likewise for all axes of a generic joint, whose first link hangs on the poses `parent`."""
        joint = series.coordinates[0]
        key, first = (joint.node, JOINT_POSITIONS.name), joint.item or 0
        values = self._to_be(key)[:, 0, first : first + len(series.free)]
        for solid, site in mechanism.bodies.items():
            if site.link == series.last and not joint.kinematic:
                wanted = moved[solid] & ~self._changed(key, 0)
                last = compose(self._to_be((solid.node, POSE.name))[:, solid.copy], inverse(site.pose))
                values[wanted] = series_values(series, parent, last, values)[wanted]

    def _bring_followers(self, mechanism: Mechanism) -> None:
        """Those whose joints are not written go with the links that they are tied to."""
        for series, loop, side, is_welded in followers(mechanism):
            key, first = (series.coordinates[0].node, JOINT_POSITIONS.name), series.coordinates[0].item or 0
            poses = [*self._link_poses(mechanism), ORIGIN]
            own, other = (compose(poses[loop.links[k]], loop.frames[k]) for k in (side, 1 - side))
            wanted = other if is_welded else pose_of(other[..., :3], own[:, 3:])
            last = compose(np.broadcast_to(wanted, own.shape), inverse(loop.frames[side]))
            is_open = self._worlds & ~self._changed(key, 0)
            is_open &= ~np.isclose(last, poses[series.last], 0.0, AGREEMENT).all(axis=1)
            if is_open.any():
                values = self._to_be(key)[:, 0, first : first + len(series.free)]
                values[is_open] = series_values(series, ORIGIN, last, values)[is_open]
                self._set({key: self._values[key]})

    def _to_be(self, key: Key) -> Floats:
        if key not in self._values:
            self._before[key], self._values[key] = self._stepper.read(*key), self._stepper.read(*key)
        return self._values[key]

    def _set(self, values: Mapping[Key, Floats]) -> None:
        for (node, port), each in values.items():
            self._stepper.buffer(node, port).write(node, each)
        if self._stepper.mechanisms:
            self._stepper.mechanisms.refresh(self._worlds)

    def _crossings(self) -> list[Refusal]:
        moving = moving_bodies(self._plan, self._stepper.read)
        for world in np.flatnonzero(self._worlds).tolist():
            if refusals := state_refusals(self._plan, {name: v[world] for name, v in moving.items()}, world):
                return refusals
        return []

    def _changed(self, key: Key, copy: int) -> Bools:
        """(worlds,): whether a copy's row was given a new value."""
        if key not in self._values:
            return np.zeros_like(self._worlds)
        return ~np.all(np.isclose(self._values[key], self._before[key], 1e-12, 1e-15)[:, copy], axis=1)

    def _disagreements(self) -> Iterator[Refusal]:
        gaps = self._stepper.mechanisms.open_loops(self._worlds) if self._stepper.mechanisms else ()
        for node, world, error in {gap[0]: gap for gap in sorted(gaps, key=lambda gap: gap[2])}.values():
            message = f"In world {world}, the loop that '{node}' closes would be open by {error:.3g} m."
            yield Refusal(
                "setting.invalid", node, message, "Write all of its joints, so that it stays closed."
            )
        for mechanism in self._plan.mechanisms:
            for node in dict.fromkeys(each.node for each in mechanism.coordinates if each.loop):
                for port in (JOINT_POSITIONS.name, JOINT_VELOCITIES.name):
                    changed = self._changed(key := (node, port), 0)
                    if changed.any() and not np.allclose(
                        self._stepper.read(*key)[changed], self._values[key][changed], 1e-5, AGREEMENT
                    ):
                        message = f"The {port} of '{node}' follow from the bodies that it joins, and differ."
                        yield Refusal(
                            "setting.invalid", node, message, "Write those bodies, or their other joints."
                        )
            for node, copy, _ in mechanism.bodies:
                if not (changed := self._changed(key := (node, POSE.name), copy)).any():
                    continue
                off = compose(inverse(self._stepper.read(*key)), self._values[key])[changed, copy]
                if np.abs([off[:, :3] / mechanism.size, rotation_vector(off)]).max() > AGREEMENT:
                    message = (
                        f"The joint of '{node}' does not let it have that pose, with all else where it is."
                    )
                    fix = f"Write {JOINT_POSITIONS.name} of its joints, and its pose will follow."
                    yield Refusal("setting.invalid", node, message, fix)

    def _fit_twists(self, mechanism: Mechanism) -> None:
        """A jointed body comes as near to a written twist as the joints that were not written allow."""
        roots = {link.root for link in mechanism.links}
        changed = {s: self._changed((s.node, TWIST.name), s.copy) for s in mechanism.bodies}
        worlds = np.flatnonzero(
            np.sum([each for solid, each in changed.items() if solid not in roots], axis=0)
        )
        if not len(worlds):
            return
        places = {}  # of each freedom in the ports
        for link in mechanism.links:
            for k in range(FREEDOMS[link.type]):
                if joint := link.coordinate and link.coordinate.source:
                    places[link.freedom + k] = (joint.node, JOINT_VELOCITIES.name), 0, (joint.item or 0) + k
                elif link.root:
                    places[link.freedom + k] = (link.root.node, TWIST.name), link.root.copy, k
        ports: dict[Key, Any] = {key: self._stepper.read(*key) for key, _, _ in places.values()}
        given = {each.freedom for each in mechanism.coordinates if each.kinematic}
        given |= {
            k
            for k, ((node, port), _, _) in places.items()
            if (node, port) in self._values and port != TWIST.name
        }
        poses = self._link_poses(mechanism)
        written = [solid for solid in changed if (solid.node, TWIST.name) in self._values]
        for world in worlds:
            velocities = np.array([ports[key][world, *row] for _, (key, *row) in sorted(places.items())])
            wanted = {s: self._values[s.node, TWIST.name][world, s.copy] for s in written}
            fitted, _ = fit_twists(mechanism, [*poses[:, world], ORIGIN], velocities, wanted, given)
            for freedom, (key, *row) in places.items():
                ports[key][world, *row] = fitted[freedom]
        self._set(ports)

    def _link_poses(self, mechanism: Mechanism) -> Floats:
        """(links, worlds, 7)."""
        poses = np.empty((len(mechanism.links), len(self._worlds), 7))
        for (node, copy, frame), (link, pose) in mechanism.sites.items():
            if link != GROUND:
                rows = self._stepper.read(node, (POSE if frame is None else FRAME_POSES).name)[:, copy]
                poses[link] = compose(rows if frame is None else rows[:, frame], inverse(pose))
        for index in sorted({*range(len(poses))} - {site.link for site in mechanism.sites.values()}):
            inner = mechanism.links[index]  # it carries no solid
            key, columns = joint_state_of(inner)
            moved = joint_motion(inner, self._stepper.read(*key)[:, 0, columns])
            poses[index] = compose(
                ORIGIN if inner.parent == GROUND else poses[inner.parent], inner.placement, moved
            )
        return poses


def joint_state_of(link: RigidLink) -> tuple[Key, slice]:
    """The port and the columns that hold the position of a link's joint."""
    assert link.coordinate
    joint = link.coordinate.source
    first = joint.item or 0
    return (joint.node, JOINT_POSITIONS.name), slice(first, first + FREEDOMS[link.type])
