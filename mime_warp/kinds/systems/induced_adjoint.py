"""Stands in on a trace for the iteration of magnets that induce one another."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mime_warp.backend.addresses import addresses_of
from mime_warp.backend.launcher import Launcher
from mime_warp.backend.memory import Role, viewed
from mime_warp.backend.trace import Numbers, TracingLauncher
from mime_warp.kernels.base.algebra import f64, vec3
from mime_warp.kernels.fields import induced, induced_adjoint
from mime_warp.kinds.systems.dipole_sums import DipoleSums


class InducedAdjoint:
    def __init__(self, launch: Launcher, bodies: Any, sums: DipoleSums) -> None:
        assert isinstance(launch, TracingLauncher)
        self._launch, self._bodies, self._sums, self._rows = launch, bodies, sums, len(bodies.moment)
        zeros = partial(launch.memory.zeros, Role.GRADIENT)
        self._moments = Numbers(launch, addresses_of(bodies.moment).ravel())
        self._sizes, self._count, self._going = zeros(self._rows, f64), zeros(1, int), zeros(1, int)

    def trace(self) -> None:
        """One iteration, from the moments that the step has found."""
        with self._launch.inner_solve(self._transpose):
            self._moments.make_inputs()
            self._launch(induced_adjoint.place, self._rows, self._bodies)
            self._sums.sort()
            self._sums.add_up()
            self._launch(induced_adjoint.relax, self._rows, self._bodies)
            self._moments.note_outputs()

    def _transpose(self, sweep: Callable[[], None]) -> None:
        launch, progress = self._launch, (self._count, self._going)
        terms = viewed(self._moments.adjoints, vec3)

        def iterate() -> None:
            sweep()
            self._moments.collect()
            self._moments.seed()
            launch(induced.count_iteration, 1, 0, *progress)
            launch(induced_adjoint.judge, self._rows, self._bodies, terms, self._sizes, *progress)

        launch.clear(self._sizes)
        launch(induced.count_iteration, 1, 1, *progress)
        launch.repeat(self._going, iterate)
