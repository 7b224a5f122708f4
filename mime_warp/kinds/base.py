"""What every kind of node has."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from mime_warp.graph.ports import Ports
from mime_warp.settings import Problem, Settings
from mime_warp.solver.commands import samples_of
from mime_warp.solver.conditions import Conditions
from mime_warp.solver.parts import Part
from mime_warp.solver.systems import Group, System


class Kind(Settings):
    """A subclass's fields are its Python arguments, its keys in a scene file and its reference page."""

    kind: ClassVar[str]  # its name in a scene file
    _commands: ClassVar[dict[str, tuple[int, ...]]] = {}  # the shape of each setting that is a command

    @abstractmethod
    def _ports(self) -> Ports: ...

    def _part(self, conditions: Conditions) -> Part | None:
        """What it puts into the world, if it is a thing. This may read files, and may refuse."""
        return None

    @classmethod
    @abstractmethod
    def _system(cls, group: Group) -> System:
        """The only place that imports kernels, so that checking a scene needs no Warp."""

    def _misfits(self, copies: int) -> Iterator[Problem]:
        """The commands that do not suit that many `copies`."""
        for name, shape in self._commands.items():
            rows = len(samples_of(getattr(self, name), shape)[1])
            if rows not in (1, copies):
                yield Problem(
                    (name,), f"it has {rows} rows for {copies} copies.", "Give one, or one per copy."
                )
