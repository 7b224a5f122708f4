"""Feeds the frames of a run to its output files."""

from collections.abc import Callable
from contextlib import ExitStack

from mime_warp.exporters.frames import Frame, Layout, Writer
from mime_warp.exporters.staging import OutputPath
from mime_warp.looks import visuals_of
from mime_warp.scene_settings import SceneSettings
from mime_warp.solver.plan import Plan


class Recording:
    """Takes a frame when it opens, every so many steps, and at the end if steps are left over."""

    def __init__(
        self,
        plan: Plan,
        settings: SceneSettings,
        take_frame: Callable[[float, list[str]], Frame],
        start: float,
    ) -> None:
        self._take_frame, self._start, self._dt, self._every = (
            take_frame,
            start,
            settings.dt,
            settings.record_every,
        )
        self._layout = Layout(tuple(visuals_of(plan)), settings.up, settings.dt * settings.record_every)
        published = [
            f"{name}/{port.name}"
            for name, node in plan.nodes.items()
            for port in node.ports.publishes
            if port.kind == "state"
        ]
        self._wanted = published if settings.record_ports is None else list(settings.record_ports)
        self._ports: list[str] = []
        self._writers: list[Writer] = []
        self._steps = 0
        self._framed = -1  # the step of the last frame

    def open(
        self, usd: OutputPath | None, ports: OutputPath | None, preview: OutputPath | None, device: str
    ) -> None:
        """Each exporter is imported only if it is wanted: USD alone takes a good part of a second."""
        try:
            if usd is not None:
                from mime_warp.exporters.usd import UsdWriter

                self._writers.append(UsdWriter(usd, self._layout))
            if ports is not None:
                from mime_warp.exporters.ports import PortWriter

                self._writers.append(PortWriter(ports, self._layout))
                self._ports = self._wanted
            if preview is not None:
                from mime_warp.exporters.preview import PreviewWriter

                self._writers.append(PreviewWriter(preview, self._layout, device))
            self._add_frame()
        except BaseException:
            for writer in self._writers:
                writer.discard()
            raise

    @property
    def steps_to_frame(self) -> int:
        return self._every - self._steps % self._every

    def stepped(self, steps: int) -> None:
        self._steps += steps
        if self._steps % self._every == 0:
            self._add_frame()

    def _add_frame(self) -> None:
        if self._writers and self._framed != self._steps:
            self._framed = self._steps
            # Time runs on through a reset, so that episodes follow one another.
            frame = self._take_frame(self._start + self._steps * self._dt, self._ports)
            for writer in self._writers:
                writer.add(frame)

    def close(self) -> None:
        """One file's failure does not lose the others."""
        with ExitStack() as closing:
            for writer in reversed(self._writers):
                closing.callback(writer.close)
            self._add_frame()
