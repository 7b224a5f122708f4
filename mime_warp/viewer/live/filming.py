"""Takes the frames of a run, as often as it can afford, and keeps the recent ones."""

import time
from collections import deque
from functools import partial
from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.faults import guarded
from mime_warp.exporters.frames import RecordingLayout
from mime_warp.exporters.placement import plane_poses
from mime_warp.geometry.poses import rotations
from mime_warp.kernels.types.counters import LINEAR_ITERATIONS, NEWTON_ITERATIONS, PASSES
from mime_warp.simulation import access
from mime_warp.simulation.contacts import contacts
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.rendering import render
from mime_warp.simulation.report import report
from mime_warp.viewer.live.describing import source_of, vector_fields
from mime_warp.viewer.live.snapshots import Snapshot, Snapshots, moving_of
from mime_warp.viewer.session import Session
from mime_warp.viewer.source import Frame, History, StepCost, Vectors

FRAME_SECONDS = 1 / 60  # between frames, about; a launch that ends a little early still gets one
MOST_FRAMES, MOST_BYTES = 1800, 256 << 20  # that are kept
FIELD_GRID = 6  # points along the longest side


class Budget:
    """Spaces some work out, so that it takes a small share of the time."""

    BUSY, IDLE = 0.03, 0.3  # the shares, if the run is behind and if it has time to spare
    LONGEST = 1.0  # s that it waits: a first time may have compiled kernels

    def __init__(self, least: float) -> None:
        self._least, self._ended, self._cost = least, -np.inf, 0.0

    def is_due(self, is_behind: bool) -> bool:
        pause = min(self._cost / (self.BUSY if is_behind else self.IDLE), self.LONGEST)
        return time.perf_counter() - self._ended >= max(pause, self._least) - self._cost

    def spend(self, since: float) -> None:
        self._ended = time.perf_counter()
        self._cost = self._ended - since


class Film:
    def __init__(self, engine: Engine, session: Session, title: str) -> None:
        self._engine, self._session = engine, session
        self._snapshots = Snapshots(engine.plan, engine.stepper, engine.settings.record_world)
        self.source = source_of(engine, title, _snapshot(engine, self._snapshots))
        self._fields = vector_fields(engine.plan)
        self._kept: deque[tuple[Frame, float, int]] = deque()  # with its clock and its bytes
        self._bytes = 0
        self._frames, self._images, self._notes = Budget(0.7 * FRAME_SECONDS), Budget(0.1), Budget(1.0)
        self._steps, self._totals = engine.steps, _totals(engine)
        self._cost: StepCost | None = None
        self._choices: tuple[Any, ...] = ()
        self.take()

    @property
    def world(self) -> int:
        return min(self._session.world, self._engine.worlds - 1)

    def _chosen(self) -> tuple[Any, ...]:
        return self.world, self._session.contacts, self._session.fields, self._session.cameras

    @property
    def is_stale(self) -> bool:
        """Whether the last frame is not the present, or lacks something that is to be shown."""
        return self._steps != self._engine.steps or self._choices != self._chosen()

    def clear(self) -> None:
        self._kept.clear()
        self._bytes = 0

    def offer(self) -> None:
        """Take a frame if one is due."""
        is_asked_for = self._session.contacts or self._session.fields  # they cost more, and are worth it
        if self._frames.is_due(self.source.is_behind and not is_asked_for):
            self.take(is_whole=False)

    def take(self, is_whole: bool = True) -> None:
        """Unless it `is_whole`, the images and the notes may be those of an earlier frame."""
        engine, source = self._engine, self.source
        self._choices = world, has_contacts, has_fields, has_images = self._chosen()
        if world != self._snapshots.world:
            self._snapshots = Snapshots(engine.plan, engine.stepper, world)
            self._session.set(cursor=None)
            self.clear()
        images = self._kept[-1][0].images if self._kept and has_images else {}
        if has_images and (is_whole or not images or self._images.is_due(is_behind=False)):
            started, worlds = time.perf_counter(), range(world, world + 1)
            images = {name: render(engine, name, False, worlds)["color"][0] for name in source.cameras}
            self._images.spend(started)
        started = time.perf_counter()
        if is_whole or self._notes.is_due(source.is_behind):
            source.notes = report(engine)["notes"]
            self._notes.spend(started)
        ports = _snapshot(engine, self._snapshots)
        frame = Frame(
            float(engine.time[world]),
            partial(moving_of, engine.plan, ports),
            ports,
            self._field_vectors(world, ports) if has_fields else {},
            _contacts(engine, world) if has_contacts else None,
            images,
            self._step_cost(),
        )
        arrays = *images.values(), *(frame.contacts or {}).values()
        self._keep(frame, ports.nbytes + sum(getattr(each, "nbytes", 0) for each in arrays))
        self._frames.spend(started)

    def _keep(self, frame: Frame, size: int) -> None:
        kept, clock = self._kept, self._engine.steps * self._engine.settings.dt
        while kept and kept[-1][1] >= clock:  # it is taken again, or a checkpoint was restored
            self._bytes -= kept.pop()[2]
        kept.append((frame, clock, size))
        self._bytes += size
        while len(kept) > MOST_FRAMES or (self._bytes > MOST_BYTES and len(kept) > 1):
            self._bytes -= kept.popleft()[2]
        frames, clocks, _ = zip(*kept, strict=True)
        self.source.history = History(frames, clocks)

    def _step_cost(self) -> StepCost | None:
        steps, before = self._engine.steps - self._steps, self._totals
        self._steps, self._totals = self._engine.steps, _totals(self._engine)
        if steps > 0:
            self._cost = StepCost(*((self._totals - before) / steps).tolist())
        return self._cost

    def _field_vectors(self, world: int, ports: Snapshot) -> dict[str, Vectors]:
        """Each field, summed over its sources, on a grid over what is in view and above the planes."""
        source, engine = self.source, self._engine
        low, high = source.viewport.box
        spacing = float((high - low).max()) / (FIELD_GRID - 1)
        counts = np.maximum(np.round((high - low) / spacing).astype(int), 1) + 1
        center = source.viewport.center
        if self._session.follow:
            center = center + spacing * np.round(
                source.viewport.shift(moving_of(engine.plan, ports)) / spacing
            )
        points = center + spacing * (np.indices(tuple(counts)).reshape(3, -1).T - 0.5 * (counts - 1))
        planes = plane_poses(RecordingLayout(tuple(source.visuals), source.up, 0.0))
        heights = np.vecdot(points[:, None] - planes[:, :3], rotations(planes)[:, :, 2])
        points = points[(heights >= 0.0).all(axis=1)]
        fields = {}
        for port, nodes in self._fields.items() if len(points) else ():
            each = [access.field(engine, node, port.name, points)[world] for node in nodes]
            fields[port.name] = Vectors(points, np.sum(each, axis=0), port.units)
        return fields


@guarded("viewing")
def _snapshot(engine: Engine, snapshots: Snapshots) -> Snapshot:
    return snapshots.take()


@guarded("viewing")
def _totals(engine: Engine) -> Floats:
    """Those that a `StepCost` is made of."""
    solver = engine.stepper.solver
    counts = solver.totals.numpy()[[PASSES, NEWTON_ITERATIONS, LINEAR_ITERATIONS]] if solver else np.zeros(3)
    return np.array([engine.seconds["stepping"], *counts])


def _contacts(engine: Engine, world: int) -> dict[str, Any]:
    """Only the names that they use are kept, since a crowd's would outweigh the frame."""
    found = contacts(engine, world)
    used = np.unique([found["a"], found["b"]]).tolist()
    return found | {"owners": {index: found["owners"][index] for index in used}}
