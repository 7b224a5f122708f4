"""A scene as users see it: nodes, the contact and subscene tables, and the settings of the world."""

import os
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal

from numpy.typing import ArrayLike

from mime_warp.core.errors import Refusal, SceneError
from mime_warp.core.garbage import uncollected
from mime_warp.core.settings import SettingsError
from mime_warp.graph.tables import ContactTabular, SubsceneTabular
from mime_warp.kinds.base import Kind
from mime_warp.model.scene_settings import SceneSettings
from mime_warp.scene.description import SceneDescription

if TYPE_CHECKING:
    from mime_warp.simulation.simulation import Simulation


class Scene:
    """All in SI units. `gap`, `stick_speed` and `tolerance` are derived for each node unless given."""

    def __init__(
        self,
        dt: float = 0.01,
        *,
        duration: float = 1.0,
        up: Literal["y", "z"] = "z",
        gravity: ArrayLike | None = None,
        gap: float | None = None,
        stick_speed: float | None = None,
        tolerance: float | None = None,
        record_every: int = 1,
        record_ports: Sequence[str] | None = None,
        record_world: int = 0,
    ) -> None:
        given = {name: value for name, value in locals().items() if name != "self"}
        try:
            settings = SceneSettings(**given)
        except SettingsError as error:
            raise SettingsError(error.problems, "Scene") from None
        self._description = SceneDescription(settings)

    @property
    def dt(self) -> float:
        """The step, in s."""
        return self._description.settings.dt

    @property
    def duration(self) -> float:
        """How long the command line runs it, in s."""
        return self._description.settings.duration

    @property
    def nodes(self) -> Mapping[str, Kind]:
        return MappingProxyType(self._description.nodes)

    def contact_tabular(self) -> ContactTabular:
        return ContactTabular(self._description.contacts)

    def subscene_tabular(self) -> SubsceneTabular:
        return SubsceneTabular(self._description.subscenes)

    def add(self, name: str, node: Kind) -> None:
        self._description.add(name, node)

    def check(self) -> list[Refusal]:
        """All that `build` would refuse, with nothing compiled. The list is empty if the scene is sound."""
        try:
            self._description.plan()
        except SceneError as error:
            return error.refusals
        return []

    def build(
        self, device: str = "auto", worlds: int = 1, *, threads: int | None = None, stages: bool = False
    ) -> "Simulation":
        """Check the scene, then compile it for `device`: "auto", "cpu", "cuda" or "cuda:N".

        On the CPU it uses up to `threads`, by default one for each core. With `stages` the report times each.
        """
        with uncollected():
            checked = self._description.for_build()
            from mime_warp.simulation.simulation import Simulation  # only now, since it imports Warp

            return Simulation(checked, device, worlds, threads, stages)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .toml or .json file that loads to an equal scene. It may replace its own scene file."""
        self._description.save(path)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scene) and self._description == other._description


class LoadedScene(Scene):
    """A scene whose description an importer has made."""

    def __init__(self, description: SceneDescription) -> None:
        self._description = description
