"""What a running simulation holds. The modules beside this one work on it, and `Simulation` hides it."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.backend.devices import choose_device
from mime_warp.core.errors import SimulationError, not_differentiated, refuse, suggest, unknown_node
from mime_warp.core.faults import guarded, refusing_excess
from mime_warp.core.files import paths_in
from mime_warp.core.interrupts import uninterrupted
from mime_warp.runtime.plan import PlannedNode
from mime_warp.runtime.stepper import Key, Stepper
from mime_warp.runtime.storage import PortBuffer
from mime_warp.scene.description import CheckedScene
from mime_warp.scene.inputs import named_files
from mime_warp.simulation.arguments import check_threads, check_worlds, chosen_worlds
from mime_warp.simulation.geometry import moving_bodies
from mime_warp.simulation.parameters.array_settings import ArraySettings
from mime_warp.simulation.parameters.variants import Variants

if TYPE_CHECKING:
    from mime_warp.runtime.backward import Backward


class Watcher(Protocol):
    """Something that acts between steps, such as a recording."""

    @property
    def steps_to_go(self) -> int:
        """The most steps that may be taken before `stepped` is called."""

    def stepped(self, steps: int) -> None: ...


class Pacer(Protocol):
    """Something that says when steps are taken, such as a viewer."""

    def admit(self, left: int, most: int) -> int:
        """Wait until a launch is due, and return its steps: from 1 to `most`, of the call's `left`."""

    def close(self) -> None: ...


class Taping(Protocol):
    """The tape that steps are being put on. It is among the watchers too."""

    @property
    def steps(self) -> int: ...

    def commanded(self, key: Key, worlds: Bools) -> None: ...

    def launching(self) -> None: ...

    def failed(self) -> None: ...


def build_engine(
    checked: CheckedScene, device: str, worlds: int, threads: int | None, stages: bool
) -> "Engine":
    with refusing_excess("building the scene"):
        return Engine(checked, device, worlds, threads, stages)


class Engine:
    """The compiled step of a scene, with its start state, its step counts and its timings."""

    def __init__(
        self, checked: CheckedScene, device: str, worlds: int, threads: int | None, stages: bool
    ) -> None:
        scene, plan, files = checked.description, checked.plan, checked.files
        self.scene, self.plan, self.files = scene, plan, files
        self.settings = scene.settings
        self.worlds = check_worlds(worlds, plan, self.settings.record_world)
        self.inputs: set[Path] = {*scene.documents, *paths_in(files), *named_files(scene.nodes)}
        self.restored: set[Path] = set()  # checkpoints, which only a checkpoint may replace
        self.fault: SimulationError | None = None  # the one that has ended the run; see `guarded`
        self.variants: Variants | None = None  # None until `set` is first called
        self._array_settings: ArraySettings | None = None
        self.notes: list[str] = []  # beside those of the plan
        self.device = choose_device(device, self.worlds * plan.parallel_work)
        self.stepper = Stepper(plan, self.device, self.worlds, check_threads(threads), stages)
        self.seconds = {
            "build": time.perf_counter() - checked.started,
            "compile": 0.0,
            "stepping": 0.0,
            "output": 0.0,
        }
        with self.timing("compile"):
            self.stepper.compile()
        if self.stepper.mechanisms:
            self.stepper.mechanisms.refresh(np.ones(self.worlds, bool))
        # All worlds start alike, so one is kept, and a start of zeros is a single zero.
        buffers = self.stepper.port_buffers()
        starts = {buffer: buffer.first_worlds() for buffer in set(buffers.values())}
        self.start = {
            (node, name): start if (start := starts[buffer][node]).any() else np.zeros(())
            for (node, name), buffer in buffers.items()
        }
        self.steps = 0
        # How far each world's clock is behind `steps`, since a world may fail or be reset.
        self.lags = np.zeros(self.worlds, np.int64)
        self.has_warned = False  # of a step that did not converge
        self.steps_per_launch = 1
        self.watchers: list[Watcher] = []
        self.pacer: Pacer | None = None  # it is among the watchers too
        self.taping: Taping | None = None
        self.backward: Backward | None = None  # None until a gradient is taken

    def refuse_on_tape(self, method: str) -> None:
        """For what would cut the path from a tape's start to its end."""
        if self.taping and self.taping.steps:
            raise not_differentiated(
                f"`sim.{method}` on a tape", "Call it before the tape's first step, or after its block."
            )

    @property
    @guarded("reading the clocks")
    def time(self) -> Floats:
        """(worlds,) s."""
        return self.stepper.clock.steps.numpy() * self.settings.dt

    @guarded("reading a port")
    def read(self, node: str, port: str, worlds: ArrayLike | None = None) -> Floats:
        values = self.buffer(node, port).read(node)
        return values if worlds is None else values[chosen_worlds(worlds, self.worlds)]

    @guarded("resetting", changes=True)
    def reset(self, worlds: ArrayLike | None = None) -> None:
        self.refuse_on_tape("reset")
        chosen = chosen_worlds(worlds, self.worlds)
        if self.variants:
            self.variants.restart(chosen)
            self.settle()
        self.put_state(self.start, self.mask(chosen))
        for group in self.stepper.groups.values():
            for playback in group.playbacks.values():
                playback.rewind(self.mask(chosen))
        if self.stepper.mechanisms:
            self.stepper.mechanisms.rewind(self.mask(chosen))
        self.lags[chosen] = self.steps
        steps = self.stepper.clock.steps
        steps.assign(np.where(self.mask(chosen), 0, steps.numpy()))
        self.drop_warm_start(chosen)

    def ensure_variants(self) -> Variants:
        self.variants = self.variants or Variants(self.scene, self.plan, self.stepper, self.start)
        return self.variants

    def ensure_array_settings(self) -> ArraySettings:
        if not self._array_settings:
            self._array_settings = ArraySettings(self.plan, self.stepper, self.ensure_variants())
        return self._array_settings

    def settle(self) -> None:
        """Derive what follows from the values that were set as arrays. Call it before parameters are read."""
        if self.variants and self.variants.arrays.stale.any():
            self._settle()

    @guarded("changing a setting", changes=True)
    def _settle(self) -> None:
        with self.timing("build"), uninterrupted():
            if (disturbed := self.ensure_array_settings().settle()).any():
                self.stepper.forget(disturbed)

    def node(self, node: str) -> PlannedNode:
        if node not in self.plan.nodes:
            raise unknown_node(node, self.plan.nodes)
        return self.plan.nodes[node]

    def buffer(self, node: str, name: str) -> PortBuffer:
        planned = self.node(node)
        known = [*planned.ports.readable, *planned.commands]
        if name not in known:
            is_field = any(port.name == name for port in planned.ports.publishes)
            fix = "Give it points, with `sim.field`." if is_field else suggest(str(name), known)
            raise refuse("read.not-published", f"'{node}' has no port '{name}' to read.", fix, node)
        return self.stepper.buffer(node, name)

    def mask(self, chosen: Ints) -> Bools:
        return np.bincount(chosen, minlength=self.worlds) > 0

    def put_state(self, state: Mapping[Key, Floats], worlds: Bools) -> None:
        """Give the masked `worlds` this `state`, unchecked: it must be complete and consistent."""

        def write() -> None:
            for (node, name), given in state.items():
                values = self.stepper.read(node, name)
                values[worlds] = np.broadcast_to(given, values.shape)[worlds]
                self.stepper.buffer(node, name).write(node, values)

        write()
        if self.stepper.mechanisms:
            self.stepper.mechanisms.refresh(worlds)
            write()  # `refresh` derives some of these ports again, and may round them differently

    def drop_warm_start(self, chosen: Ints) -> None:
        self.stepper.forget(self.mask(chosen))

    def moving_bodies(self, world: int) -> dict[str, Floats]:
        return {name: each[world] for name, each in moving_bodies(self.plan, self.stepper.read).items()}

    @contextmanager
    def timing(self, activity: str) -> Iterator[None]:
        started, before = time.perf_counter(), self.seconds[activity]
        try:
            yield
        finally:  # it may be nested
            self.seconds[activity] = before + time.perf_counter() - started
