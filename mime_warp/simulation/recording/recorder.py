"""Feeds the frames of a run to its output files."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.core.errors import SimulationError
from mime_warp.core.faults import DeviceError, explaining, guarded
from mime_warp.core.interrupts import allow_interrupt, uninterrupted
from mime_warp.exporters.files.atomic import RECORD_LESS, AtomicWriter
from mime_warp.exporters.files.frame_log import FrameLog, History, Resumed, find_history
from mime_warp.exporters.files.paths import OutputPath
from mime_warp.exporters.frames import RecordedFrame, RecordingLayout
from mime_warp.exporters.ports.csv_writer import CsvWriter
from mime_warp.exporters.ports.npz_writer import NpzWriter
from mime_warp.graph.ports import FRAME_POSES
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.recording.arrows import Arrows
from mime_warp.simulation.recording.bag_names import bag_joints, bag_ports, bag_poses
from mime_warp.simulation.recording.outputs import Outputs
from mime_warp.simulation.recording.port_labels import channels_of, published_states
from mime_warp.simulation.recording.visuals import link_poses, visuals_of

CLOSING_MEMORY = 64 << 20  # bytes held back, so that the files can still close once memory has run out


class Recording:
    """Takes a frame when it opens, every so many steps, and at the end if steps are left over.

    The simulation's time is `start` plus `steps` steps, and frames are counted from `start`. With `steps`,
    the frames before now are missing unless `resumed` names a checkpoint that has them.
    """

    def __init__(
        self,
        engine: Engine,
        outputs: Outputs,
        start: float,
        steps: int = 0,
        *,
        resumed: Resumed | None = None,
        frame_log: FrameLog | None = None,
    ) -> None:
        self.written: list[Path] = []
        self.lacks_start = False  # whether frames before the first are missing
        self._engine, self._outputs, self._resumed, self._frame_log = engine, outputs, resumed, frame_log
        self._start, self._steps, self._every = start, steps, engine.settings.record_every
        self._framed = -1  # the step of the last frame
        self._ports: dict[str, None] = {}  # that some writer needs
        self._read_sensors: Callable[[], dict[str, Floats]] = dict  # unless there is a bag
        self._writers: list[AtomicWriter] = []
        self._preview: AtomicWriter | None = None  # the last of them

    @contextmanager
    def running(self) -> Iterator[None]:
        """Record the steps taken within the block."""
        with self._engine.timing("output"), explaining("recording", RECORD_LESS):
            reserve = np.empty(CLOSING_MEMORY, np.uint8)  # never written, so it takes only address space
            self._open()
        self._engine.watchers.append(self)
        failure = None
        try:
            yield
        except BaseException as error:
            failure = error
            raise
        finally:
            del reserve
            with uninterrupted(), self._engine.timing("output"):
                self._engine.watchers.remove(self)
                self._close(failure)

    def _open(self) -> None:
        self._outputs.check()
        self._outputs.protect_inputs(self._engine.inputs | self._engine.restored)
        if not self._outputs.files():
            return
        try:
            self._make_writers()
            if self._steps:
                choice = self._every, self._engine.settings.record_world
                history = self._resumed and find_history(self._resumed, choice, self._frame())
                self.lacks_start = not history
                if history:
                    self._replay(history)
                    return
            self._add_frame()
        except BaseException:
            for writer in self._writers:
                writer.discard()
            raise

    def _make_writers(self) -> None:
        """A large library is imported only if it is wanted: USD alone takes a good part of a second."""
        engine, outputs = self._engine, self._outputs
        plan, settings = engine.plan, engine.settings
        visuals = tuple(visuals_of(plan))
        self._arrows = Arrows(engine, outputs.arrows, visuals)
        layout = RecordingLayout(visuals, settings.up, settings.dt * self._every, self._arrows.sets)
        if outputs.usd is not None:
            from mime_warp.exporters.usd.writer import UsdWriter

            self._writers.append(UsdWriter(outputs.usd, layout))
        for path in outputs.ports:
            self._writers.append(self._port_writer(path, layout))
        if outputs.preview is not None:
            from mime_warp.exporters.preview.writer import PreviewWriter

            self._preview = PreviewWriter(outputs.preview, layout, engine.device)
            self._writers.append(self._preview)

    def _port_writer(self, path: OutputPath, layout: RecordingLayout) -> AtomicWriter:
        plan, chosen = self._engine.plan, self._engine.settings.record_ports
        if (suffix := Path(path).suffix.lower()) == ".mcap":
            from mime_warp.exporters.ports.mcap_writer import McapWriter
            from mime_warp.simulation.recording.bag_sensors import BagSensors

            poses, joints = bag_poses(plan), bag_joints(plan)
            self._ports |= dict.fromkeys(bag_ports(poses, joints))
            sensors = BagSensors(self._engine)
            self._read_sensors = sensors.now
            return McapWriter(path, poses, joints, sensors.sensors, self._engine.settings.record_world)
        channels = channels_of(plan, published_states(plan) if chosen is None else list(chosen))
        self._ports |= dict.fromkeys(channels)
        if suffix == ".csv":
            return CsvWriter(path, channels)
        return NpzWriter(path, channels, layout.frame_interval)

    def _replay(self, history: History) -> None:
        for frame in history:
            allow_interrupt()
            self.lacks_start |= self._framed < 0 and frame.time > self._start
            self._add(frame)
            self._framed = round((frame.time - self._start) / self._engine.settings.dt)
        if self._frame_log and self._resumed:
            self._frame_log.inherit(self._resumed)

    @property
    def steps_to_go(self) -> int:
        return self._every - self._steps % self._every

    def stepped(self, steps: int) -> None:
        self._steps += steps
        if self._steps % self._every == 0:
            self._add_frame()

    def _frame(self) -> RecordedFrame:
        """The present frame. Its time runs on through a reset, so that episodes follow one another."""
        frame = _read_frame(
            self._engine, self._start + self._steps * self._engine.settings.dt, list(self._ports)
        )
        return replace(frame, arrows=self._arrows.now(frame.moving), sensors=self._read_sensors())

    def _add_frame(self) -> None:
        if self._writers and self._framed != self._steps:
            self._framed = self._steps
            self._add(self._frame())

    def _add(self, frame: RecordedFrame) -> None:
        for writer in self._writers:
            writer.add(frame)
        if self._frame_log:
            self._frame_log.add(frame)

    def _close(self, failure: BaseException | None) -> None:
        """Close every file, even if one fails, and without hiding the `failure` that ended the run."""
        errors: list[BaseException] = [failure] if failure else []
        self._frame_log = None  # a resumed run would not have this closing frame
        with ExitStack() as closing:
            for writer in self._writers:
                closing.callback(writer.discard)
            if not isinstance(failure, DeviceError):  # it has no state left to read
                with _collecting(errors):
                    self._add_frame()
            is_whole = not (errors or self.lacks_start)
            for writer in self._writers:
                if writer is self._preview and isinstance(failure, KeyboardInterrupt):
                    continue  # drawing takes seconds
                with _collecting(errors):
                    writer.close(is_whole)
                    self.written.append(writer.target)
        if not errors:
            return
        for other in errors[1:]:
            if str(other):
                errors[0].add_note(str(other))
        if self.written:
            errors[0].add_note(f"The frames so far are in {', '.join(map(repr, map(str, self.written)))}.")
        if self._preview and self._preview.target not in self.written:
            errors[0].add_note("The preview was not drawn.")
        if not failure:
            raise errors[0]


@guarded("recording")
def _read_frame(engine: Engine, when: float, ports: list[str]) -> RecordedFrame:
    world = engine.settings.record_world
    moving = engine.moving_bodies(world) | link_poses(
        engine.plan, lambda node: engine.read(node, FRAME_POSES.name)[world]
    )
    return RecordedFrame(when, moving, {path: engine.read(*path.rsplit("/", 1)) for path in ports})


@contextmanager
def _collecting(errors: list[BaseException]) -> Iterator[None]:
    try:
        with explaining("recording", RECORD_LESS):
            yield
    except (SimulationError, KeyboardInterrupt) as error:
        errors.append(error)
