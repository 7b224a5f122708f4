"""A built scene, running, as users see it. Each method hands its work to the module for that job."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from mime_warp.arrays import Floats
from mime_warp.exporters.files.paths import OutputPath
from mime_warp.graph.resolving import Names
from mime_warp.scene.description import CheckedScene
from mime_warp.simulation import access, contacts, kinematics, rendering, stepping
from mime_warp.simulation.arguments import steps_in
from mime_warp.simulation.checkpoints import contents as checkpoints
from mime_warp.simulation.engine import build_engine
from mime_warp.simulation.geometry import CollisionSurface
from mime_warp.simulation.recording.outputs import Outputs
from mime_warp.simulation.recording.recorder import Recording
from mime_warp.simulation.report import report
from mime_warp.simulation.set_value import set_value

if TYPE_CHECKING:
    from mime_warp.simulation.gradients.tape import Tape
    from mime_warp.viewer.viewer import Viewer


class Simulation:
    """Made by `Scene.build`. `worlds=` takes indices or a mask, and by default means all."""

    def __init__(
        self, checked: CheckedScene, device: str, worlds: int, threads: int | None, stages: bool
    ) -> None:
        self._engine = build_engine(checked, device, worlds, threads, stages)

    @property
    def time(self) -> Floats:
        """(worlds,) s."""
        return self._engine.time

    def step(self, steps: int = 1) -> None:
        """A world that fails keeps its last good state. The others go on, and then the error is raised."""
        stepping.step(self._engine, steps)

    def run(self, duration: float) -> None:
        """Step on for `duration` in s, rounded up to whole steps."""
        stepping.step(self._engine, steps_in(duration, self._engine.settings.dt))

    def read(self, node: str, port: str, worlds: ArrayLike | None = None) -> Floats:
        """A copy of a port or a command: (worlds, copies, ...)."""
        return self._engine.read(node, port, worlds)

    def array(self, node: str, name: str) -> Any:
        """The live Warp array behind a port or a command. What is written through it is not checked."""
        return access.array(self._engine, node, name)

    def command(self, node: str, name: str, value: ArrayLike, worlds: ArrayLike | None = None) -> None:
        """Set a command from the next step on. It replaces a track until `reset`."""
        access.command(self._engine, node, name, value, worlds)

    def names(self, node: str) -> Names:
        """Its `frames` and `joints`, in the order of its ports' rows. A drive has those that it drives."""
        return Names(*map(list, self._engine.node(node).names))

    def field(self, node: str, port: str, points: ArrayLike) -> Floats:
        """A field now: (worlds, points, ...). `points`, in m, is (3,), (points, 3) or (worlds, points, 3)."""
        return access.field(self._engine, node, port, points)

    def write(self, values: Mapping[str, ArrayLike], worlds: ArrayLike | None = None) -> None:
        """Set state ports, by "node/port", all or none. Refused if surfaces would touch or intersect."""
        access.write(self._engine, values, worlds)

    def set(self, path: str, value: Any, worlds: ArrayLike | None = None) -> None:
        """Change a physical setting by its `--set` path, with all that is derived from it. It outlasts
        `reset`.

        A setting of the start state moves a world that is still at its start, and others when they are reset.
        """
        set_value(self._engine, path, value, worlds)

    def reset(self, worlds: ArrayLike | None = None) -> None:
        """Put the state, the commands and the clock back to the start."""
        self._engine.reset(worlds)

    def save(self, path: OutputPath) -> None:
        """Write a checkpoint of all worlds. It replaces only a checkpoint, in one move or not at all."""
        checkpoints.save(self._engine, path)

    def restore(self, path: OutputPath) -> None:
        """Go on from a checkpoint of the same scene, with as many worlds."""
        checkpoints.restore(self._engine, path)

    def surface(self, world: int = 0) -> CollisionSurface:
        """The collision surface now."""
        return access.surface(self._engine, world)

    def contacts(self, world: int = 0) -> dict[str, Any]:
        """The contacts that bore a load in the last step.

        `a` and `b` index `owners`. `position` (m), `normal` (from b to a) and `force` (N, on a) are
        (contacts, 3), and `distance` (m) is (contacts,).
        """
        return contacts.contacts(self._engine, world)

    def render(self, camera: str, device: bool = False) -> dict[str, Any]:
        """What a camera sees now: `color` (worlds, height, width, 3), `depth` in m and `segmentation`.

        With `device`, they are Warp arrays, which the next call overwrites.
        """
        return rendering.render(self._engine, camera, device)

    def freedoms(self, node: str) -> list[str]:
        """The names of the columns of its Jacobians and its mass matrix, as in "robot.elbow"."""
        return kinematics.freedoms(self._engine, node)

    def jacobian(self, frame: str) -> Floats:
        """(worlds, 6, freedoms): the linear, then angular, velocity of a frame's origin, in world axes."""
        return kinematics.jacobian(self._engine, frame)

    def mass_matrix(self, node: str) -> Floats:
        """(worlds, freedoms, freedoms). A floating root's freedoms come first, and are its `body.twist`."""
        return kinematics.mass_matrix(self._engine, node)

    def bias_forces(self, node: str) -> Floats:
        """(worlds, freedoms): the efforts that gravity and Coriolis forces take."""
        return kinematics.bias_forces(self._engine, node)

    def inverse_kinematics(self, frame: str, pose: ArrayLike) -> dict[str, Floats]:
        """For each world, `joint_positions` within the limits that put a frame at `pose`, and the `error`.

        `pose` is (7,) or (worlds, 7), or likewise a position alone. Of several solutions it takes one near
        the present positions. `error`, in m, joins the `distance` (m) and the `angle` (rad) that are left.
        """
        return kinematics.inverse_kinematics(self._engine, frame, pose)

    @contextmanager
    def record(
        self,
        usd: OutputPath | None = None,
        ports: OutputPath | Sequence[OutputPath] | None = None,
        preview: OutputPath | None = None,
        arrows: str | Sequence[str] = (),
    ) -> Iterator[None]:
        """Record the steps taken within the block. The files appear when it ends, even by an error."""
        drawn = [arrows] if isinstance(arrows, str) else arrows
        files = [ports] if isinstance(ports, str | os.PathLike) else list(ports or ())
        outputs = Outputs(usd, files, preview, drawn)
        start = float(self.time[self._engine.settings.record_world])
        with Recording(self._engine, outputs, start).running():
            yield

    def tape(self) -> "AbstractContextManager[Tape]":
        """Keep the steps taken within a `with` block, for the gradient of a loss on them."""
        from mime_warp.simulation.gradients.tape import taping

        return taping(self._engine)

    def view(
        self,
        *,
        host: str = "127.0.0.1",
        port: int | None = None,
        paused: bool = False,
        speed: float | None = None,
    ) -> "Viewer":
        """Show the steps in a browser, at the result's `url`, until it is closed or its `with` block ends.

        Steps wait while the page is paused, and keep to `speed` times real time; `math.inf` sets no limit.
        """
        from mime_warp.viewer.viewer import view

        return view(self._engine, host, port, paused, speed)

    def report(self) -> dict[str, Any]:
        """Totals since the build. An iteration that several worlds take together counts once."""
        return report(self._engine)
