"""What every kind of node has."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.chains.specs import MechanismSpec
from mime_warp.core.settings import PER_COPY, Problem, Settings
from mime_warp.graph.ports import Ports
from mime_warp.graph.references import NodeReference
from mime_warp.kinds.context import Context
from mime_warp.model.bodies import BodyModel
from mime_warp.model.commands import Command, samples_of
from mime_warp.model.scales import Conditions
from mime_warp.robots.trees import Tree
from mime_warp.runtime.systems import System


class Kind(Settings):
    """A subclass's fields are its Python arguments, its keys in a scene file and its reference page.

    The members whose names begin with `mw_` are how the rest of mime_warp asks a node about itself. They are
    internal, and the prefix keeps them clear of the settings and methods of a user's own kind.
    """

    kind: ClassVar[str]  # its name in a scene file
    system: ClassVar[type[System] | str] = System  # or "module:Class", so that checking imports no Warp
    mw_accepts_welds: ClassVar[bool] = False  # whether its settings may name a segment's fixed joint
    mw_file_settings: ClassVar[tuple[str, ...]] = ()  # those, beside `shape`, that name files or folders

    @abstractmethod
    def ports(self) -> Ports: ...

    def copies(self) -> int | None:
        """How many copies the node has. With None, it has one for each of the nodes that it is linked to."""
        return None

    def prepare(self, context: Context) -> Any:
        """Check the node against the scene, and return what its system needs to have worked out."""
        return None

    def mw_body(self, conditions: Conditions) -> BodyModel | None:
        """Its geometry and mass, if it is a body. This may read files, and may refuse."""
        return None

    def mw_tree(self) -> Tree | None:
        """Its frames and joints, if it is a segment. This may read files, and may refuse."""
        return None

    def mw_piece(self, tree: Tree | None, model: BodyModel | None) -> MechanismSpec | None:
        """What it adds to a mechanism, given its own tree and body."""
        return None

    def mw_start_twists(self) -> Floats | None:
        """Its linear and angular velocities at the start, (copies or 1, 6), if it is a rigid body."""
        return None

    def mw_dependent_state(
        self, model: BodyModel | None, written: Mapping[str, Floats], read: Callable[[str], Floats]
    ) -> dict[str, Floats]:
        """The other state that must change with the `written` ports. `read` gives a port's present value."""
        return {}

    def mw_port_lengths(self) -> dict[str, int]:
        """By port: how many rows it has, where its settings decide that."""
        return {}

    def mw_group_key(self) -> Hashable:
        """Nodes of one kind share a group, and so a system, only if this is equal."""
        return str(self.mw_system_name())

    def mw_system_name(self) -> type[System] | str:
        return type(self).system

    def mw_system_class(self) -> type[System]:
        named = self.mw_system_name()
        found: type[System] = resolve_name(named) if isinstance(named, str) else named
        return found

    @classmethod
    @cache
    def mw_commands(cls) -> dict[str, Command]:
        marks = ((name, mark) for name, field in cls.model_fields.items() for mark in field.metadata)
        return {name: mark for name, mark in marks if isinstance(mark, Command)}

    def mw_own_commands(self) -> dict[str, Command]:
        """Without those that name another node in place of a value."""
        commands = self.mw_commands().items()
        return {name: each for name, each in commands if not isinstance(getattr(self, name), NodeReference)}

    def mw_command_value(self, name: str) -> Any:
        """What the scene gives for one of its own commands."""
        return getattr(self, name)

    @classmethod
    @cache
    def _per_copy(cls) -> list[str]:
        return [name for name, field in cls.model_fields.items() if PER_COPY in field.metadata]

    def mw_row_counts(self) -> dict[str, int]:
        """How many rows it has of each setting that may have one per copy."""
        vectors = {name: len(np.atleast_2d(getattr(self, name))) for name in self._per_copy()}
        commands = self.mw_own_commands().items()
        return vectors | {
            name: len(samples_of(self.mw_command_value(name), each.shape).values)
            for name, each in commands
            if each.shape != (-1,) and self.mw_command_value(name) is not None
        }

    def mw_misfits(self, copies: int) -> Iterator[Problem]:
        """The settings that do not suit that many `copies`."""
        for name, rows in self.mw_row_counts().items():
            if rows not in (1, copies):
                yield Problem(
                    (name,), f"it has {rows} rows for {copies} copies.", "Give one, or one per copy."
                )
