from collections.abc import Callable, Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from mime_warp.arrays import Floats, Ints
from mime_warp.chains.specs import MechanismSpec, PinnedVertices
from mime_warp.core.errors import refuse
from mime_warp.core.settings import LARGEST, Flag, Number, constant, invalid, numbers
from mime_warp.geometry.centrelines import edges_along, tangents_of, transported
from mime_warp.geometry.polylines import Polyline, PolylineFile, read_polyline
from mime_warp.geometry.poses import place, unit
from mime_warp.graph.ports import FIELD_COUPLING, ORIENTATIONS, POSITIONS, SPINS, Ports
from mime_warp.kinds.deformable import Deformable
from mime_warp.model.bodies import BodyModel
from mime_warp.model.rods import FREE, WORLD, RodModel, half_radii, segments_of
from mime_warp.model.scales import Conditions
from mime_warp.model.shapes import MeshShape, Surface
from mime_warp.robots.trees import Tree
from mime_warp.start.rod_overlaps import first_overlap

SHORTEST = 1e-6  # of the longest segment. A shorter one is too stiff to solve for
SHARPEST = np.radians(170.0)  # a hinge's rotation vector wraps at half a turn
MOST_TWIST = 0.5 * np.pi  # rad: of one hinge at the start, for the same reason
ROUNDNESS = 0.05  # of its radius: how far the points of a ring may be from a circle


def _radii(value: Any) -> Floats:
    radii = numbers(value, "a number above zero, or one for each point", (), (-1,))
    if radii.min() < 1.0 / LARGEST:
        raise invalid(f"{radii.min():g} is not above zero.", "Give the radius in m.")
    return radii


class Rod(Deformable):
    """A rope, a wire or a hair: a round rod that stretches, bends and twists. It may be curved, or a loop."""

    kind = "rod"
    system = "mime_warp.kinds.systems.rods:RodSystem"
    mw_file_settings = ("points",)

    points: Polyline
    """Its centreline at rest, in m: a row for each point; or an OBJ polyline's file, or `{ file, scale }`."""
    radius: Annotated[Floats, PlainValidator(_radii)] = constant(1e-3).reshape(())
    """In m: one, or one for each point. Contact keeps other things this far away."""
    closed: Flag = False
    """Whether its last point is joined to its first. Unless given, it is if its file holds a loop."""
    twist: Number = 0.0
    """In rad: the whole twist that it has at the start. It is right-handed, and spread along it."""
    straight: Flag | None = None
    """If true, it is a straight rod that starts bent into `points`. By default only a twisted circle is."""

    def ports(self) -> Ports:
        shared = super().ports()
        return Ports(
            publishes=(*shared.publishes, ORIENTATIONS, SPINS), accepts=(*shared.accepts, FIELD_COUPLING)
        )

    def mw_body(self, conditions: Conditions) -> RodModel:
        points, closed = self._centreline()
        if self.radius.size not in (1, len(points)):
            message = f"it has {self.radius.size} numbers for {len(points)} points."
            raise invalid(message, "Give one, or one for each point.", "radius")
        self._check_elements(len(points), "points")
        radii, segments = np.broadcast_to(self.radius, len(points)), segments_of(len(points), closed)
        lengths = np.linalg.norm(edges_along(points, closed), axis=1)
        halves = 0.5 * np.pi * lengths[:, None] * half_radii(radii, segments) ** 2
        is_twisted_ring = closed and self.twist != 0.0 and _is_circle(points)
        shear = self._shear_modulus()
        model = self._deformable_model(
            RodModel,
            None,
            MeshShape(Surface(points, segments), float(radii.max())),
            masses=self.density * np.bincount(segments[:, :2].ravel(), halves.ravel()),
            lame=(shear, 2.0 * shear * self.poisson / (1.0 - 2.0 * self.poisson)),
            radii=radii,
            closed=closed,
            is_straight=is_twisted_ring if self.straight is None else self.straight,
            twist=self.twist,
            young=self.young,
            holders=self._holders(place(points, self._poses())),
            notes=(),
        )
        if self.collide and self.self_collide and (overlap := first_overlap(model, points)):
            fix = "Move them apart, give a smaller `radius`, or set self_collide = false."
            if not closed and np.linalg.norm(points[-1] - points[0]) <= SHORTEST * lengths.max():
                fix = "Its ends coincide. For a loop, leave out the last point and set closed = true."
            raise refuse("start.intersecting", f"It overlaps itself: {overlap}.", fix)
        self._check_twist(model)
        return model

    def _centreline(self) -> tuple[Floats, bool]:
        points, closed = self.points, self.closed
        if isinstance(points, PolylineFile):
            points, is_loop = read_polyline(points)
            closed = closed if "closed" in self.model_fields_set else is_loop
        if len(points) < 2 + closed:
            raise invalid(f"it has only {len(points)}.", f"Give {2 + closed} or more points.", "points")
        lengths = np.linalg.norm(edges_along(points, closed), axis=1)
        for first in np.flatnonzero(lengths <= SHORTEST * lengths.max())[:1]:
            is_last = first == len(points) - 1
            fix = "Leave out the last: `closed` joins the ends." if is_last else "Leave out one of the two."
            raise invalid(f"points {first} and {(first + 1) % len(points)} coincide.", fix, "points")
        tangents = tangents_of(points, closed)
        cosines = np.vecdot(tangents, np.roll(tangents, 1, axis=0))
        for point in np.flatnonzero(cosines < np.cos(SHARPEST)):
            if point or closed:
                fix = "List the points in order along it, and round a tight bend with more of them."
                raise invalid(f"it doubles back at point {point}.", fix, "points")
        return points, closed

    def _check_twist(self, model: RodModel) -> None:
        if self.twist and not model.spans.any(axis=1).all():
            raise invalid("it has no hinge that could twist.", "Give it more points, or fewer pins.", "twist")
        if (most := np.abs(model.twists).max()) > MOST_TWIST:
            fix = f"Give at most {MOST_TWIST / most * abs(self.twist):.3g} rad, or more points."
            raise invalid(f"it would twist by {most:.3g} rad at one point.", fix, "twist")

    def _holder_numbers(self) -> list[int]:
        """For each pin. Those with one mount have one number."""
        mounts = [pin.mount for pin in self.pins]
        return [1 + mounts.index(mount) if mount else WORLD for mount in mounts]

    def _holders(self, positions: Floats) -> Ints:
        holders = np.full(positions.shape[:2], FREE)
        for number, (pin, holder) in enumerate(zip(self.pins, self._holder_numbers(), strict=True)):
            if not pin.is_spring:
                holders[pin.held_vertices(positions, number)] = holder
        return holders

    def mw_piece(self, tree: Tree | None, model: BodyModel | None) -> MechanismSpec | None:
        """Each mount also holds the handles of the segments that it clamps."""
        spec = super().mw_piece(tree, model)
        if not (isinstance(spec, PinnedVertices) and isinstance(model, RodModel)):
            return spec
        clamps, count = model.clamps[:, model.has_handle].repeat(2, axis=1), len(model.radii)
        return PinnedVertices(
            [
                (mount, np.hstack([held[:, :count], clamps == holder, held[:, count:]]))
                for (mount, held), holder in zip(spec.pins, self._holder_numbers(), strict=True)
            ]
        )

    def mw_dependent_state(
        self, model: BodyModel | None, written: Mapping[str, Floats], read: Callable[[str], Floats]
    ) -> dict[str, Floats]:
        if not (isinstance(model, RodModel) and written.keys() & {POSITIONS.name, ORIENTATIONS.name}):
            return {}
        positions = written.get(POSITIONS.name, read(POSITIONS.name))
        if (given := written.get(ORIENTATIONS.name)) is None:
            before = read(ORIENTATIONS.name), read(POSITIONS.name)
            return {ORIENTATIONS.name: model.carried_orientations(*before, positions)}
        if not given.any(axis=-1).all():
            raise refuse(
                "setting.invalid", f"{ORIENTATIONS.name} has a quaternion of zeros.", "Give (w, x, y, z)."
            )
        frames = transported(unit(given[..., : len(model.segments), :]), edges_along(positions, model.closed))
        return {ORIENTATIONS.name: model.by_vertex(frames)}


def _is_circle(points: Floats) -> bool:
    """If so, a straight rod that is closed has the same shape at rest."""
    arms = points - points.mean(axis=0)
    local = arms @ np.linalg.eigh(arms.T @ arms)[1]
    radii = np.hypot(local[:, 1], local[:, 2])
    return bool(np.hypot(radii - radii.mean(), local[:, 0]).max() <= ROUNDNESS * radii.mean())
