"""All that a scene holds, open to the rest of the package. `Scene` is what users see of it."""

import copy
import os
import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mime_warp.core.errors import Refusal, SceneError, refuse, suggest
from mime_warp.core.faults import refusing_excess
from mime_warp.core.files import FileCache, tracking_reads
from mime_warp.graph.tables import ContactTable, SubsceneTable
from mime_warp.kinds.arm import Arm
from mime_warp.kinds.arm_tables import column_of
from mime_warp.kinds.base import Kind
from mime_warp.kinds.things import Touchable
from mime_warp.model.scales import STANDARD_GRAVITY, Conditions
from mime_warp.model.scene_settings import SceneSettings
from mime_warp.runtime.plan import Plan
from mime_warp.scene.inputs import files_of
from mime_warp.scene.planning import make_plan


@dataclass
class SceneDescription:
    """Two are equal if they describe the same scene, wherever they were loaded from."""

    settings: SceneSettings
    nodes: dict[str, Kind] = field(default_factory=dict)
    contacts: ContactTable = field(default_factory=ContactTable)
    subscenes: SubsceneTable = field(default_factory=SubsceneTable)
    source: str | None = field(default=None, compare=False)  # the file that it was loaded from
    documents: frozenset[Path] = field(default=frozenset(), compare=False)  # every file that loading it read
    own_file: Path | None = field(default=None, compare=False)  # the one among them that `save` may rewrite
    notes: list[str] = field(default_factory=list, compare=False)  # on what its importer left out

    def add(self, name: str, node: Kind) -> None:
        if not isinstance(name, str) or not name:
            raise refuse("setting.invalid", f"{name!r} cannot name a node.", "Give some text.")
        if not isinstance(node, Kind):
            message = f"'{name}' is given {node!r}, which is no node."
            raise refuse("kind.unknown", message, "Give one such as mw.RigidInertial(...).", name)
        if name in self.nodes:
            raise refuse("node.duplicate", f"There is a node '{name}' already.", "Choose another name.", name)
        if isinstance(node, Touchable):
            self.contacts.create(node.contact_element)
            self.subscenes.create(node.subscene)
        if isinstance(node, Arm):
            for table in (node.links, node.geoms):
                for element in column_of(table, "contact_element").values():
                    self.contacts.create(element)
        self.nodes[name] = node

    def copy(self) -> "SceneDescription":
        """One that can be edited apart from this, and names no file in its errors. Nodes are immutable."""
        contacts, subscenes = copy.deepcopy((self.contacts, self.subscenes))
        return replace(self, nodes=dict(self.nodes), contacts=contacts, subscenes=subscenes, source=None)

    def save(self, path: str | os.PathLike[str]) -> None:
        from mime_warp.exporters.files.paths import protect_inputs
        from mime_warp.exporters.scene_file import write_scene

        if os.path.exists(path):  # or else no mesh need be read
            protect_inputs([path], self.documents - {self.own_file} | files_of(self.nodes.values()))
        write_scene(path, self.settings, self.contacts, self.subscenes, self.nodes)

    def for_build(self) -> "CheckedScene":
        """The first half of a build, which needs no Warp, and so reports a mistake at once."""
        started = time.perf_counter()
        with tracking_reads() as files:
            plan = self.plan()
        return CheckedScene(self.copy(), plan, files, started)

    def plan(self, refused: Collection[str] = ()) -> Plan:
        """Raises all refusals together. `refused` names nodes that could not even be added."""
        settings = self.settings
        up = np.eye(3)["xyz".index(settings.up)]
        gravity = 0.0 - STANDARD_GRAVITY * up if settings.gravity is None else np.array(settings.gravity)
        tables = copy.deepcopy((self.contacts, self.subscenes))
        conditions = Conditions(
            settings.dt, up, gravity, settings.gap, settings.stick_speed, settings.tolerance, *tables
        )
        refusals = self._unrecordable(refused)
        try:
            with refusing_excess("checking the scene"):
                plan = make_plan(self.nodes, conditions, refused)
        except SceneError as error:
            raise SceneError([*error.refusals, *refusals], self.source) from None
        if refusals:
            raise SceneError(refusals, self.source)
        return replace(plan, notes=(*self.notes, *plan.notes))

    def _unrecordable(self, refused: Collection[str]) -> list[Refusal]:
        refusals = []
        for path in self.settings.record_ports or ():
            name, _, port = path.rpartition("/")
            if name in self.nodes:
                known = self.nodes[name].ports().readable
                if port not in known:
                    message = f"record.ports names '{path}', but '{name}' has no port '{port}'."
                    refusals.append(Refusal("read.not-published", name, message, suggest(port, known)))
            elif name not in refused:
                fix = suggest(name, self.nodes) if name else "Write it as <node>/<port>."
                refusals.append(
                    Refusal("node.unknown", None, f"record.ports names '{path}', of no node.", fix)
                )
        return refusals


class CheckedScene(NamedTuple):
    """A scene as it was when its build began. The user may change it, or its files, during the run."""

    description: SceneDescription
    plan: Plan
    files: FileCache  # all that planning read
    started: float  # by `time.perf_counter`
