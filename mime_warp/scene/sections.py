"""Reads the sections of a scene file, for the importer and for the overrides of a built scene."""

from collections.abc import Collection
from typing import Any

from mime_warp.core.errors import Refusal, SceneError, suggest
from mime_warp.core.settings import Problem, SettingsError
from mime_warp.graph.tables import DEFAULT, PairTable
from mime_warp.model.scene_settings import PLACES

TABLE_KEYS = ("default", "pairs", "unused")
SECTIONS = {
    section: [key for table, key in PLACES.values() if table == section]
    + list(TABLE_KEYS if section in ("contact", "subscenes") else ())
    for section in ("world", "contact", "subscenes", "solver", "record")
}


class SectionReader:
    """Reads on past a mistake, so that all are reported together in `refusals`."""

    def __init__(self) -> None:
        self.refusals: list[Refusal] = []

    def refuse(self, place: str, message: str, fix: str) -> None:
        self.refusals.append(Problem((), message, fix).refusal(place))

    def table(self, values: Any, place: str, keys: Collection[str] | None = None) -> dict[str, Any]:
        if not isinstance(values, dict):
            self.refuse(
                place, "it is not a table.", "Give keys with values, as in a [table] or between { and }."
            )
            return {}
        for key in values if keys is not None else ():
            if key not in (keys or ()):
                homes = [section for section, known in SECTIONS.items() if key in known]
                fix = f"Move it under [{homes[0]}]." if homes else suggest(key, keys or ())
                self.refuse(f"{place}.{key}", "there is no such setting.", fix)
        return values

    def fill(self, table: PairTable[Any], section: dict[str, Any], place: str) -> None:
        """Fill `table` from its section. A pair takes what it leaves out from the default model."""
        unused = section.get("unused", [])
        if isinstance(unused, list) and all(isinstance(name, str) and name for name in unused):
            for name in unused:
                table.create(name)
        else:
            self.refuse(f"{place}.unused", "it is not a list of names.", 'Give them as in ["ice"].')
        inherited: dict[str, Any] = {}
        if "default" in section:
            values = self.table(section["default"], f"{place}.default")
            self._insert(table, [DEFAULT, DEFAULT], values, f"{place}.default")
            inherited = {key: value for key, value in table.default if key != "enabled"}
        pairs = section.get("pairs", [])
        if not isinstance(pairs, list):
            return self.refuse(f"{place}.pairs", "it is not a list.", "Give [{ between = [a, b], ... }].")
        seen = {frozenset([DEFAULT])} if "default" in section else set()
        for number, pair in enumerate(pairs):
            here = f"{place}.pairs[{number}]"
            values = inherited | self.table(pair, here)
            names = values.pop("between", None)
            if not (
                isinstance(names, list) and len(names) == 2 and all(isinstance(name, str) for name in names)
            ):
                self.refuse(f"{here}.between", "it is not two names.", 'Give them as in ["rubber", "ice"].')
            elif frozenset(names) in seen:
                self.refuse(here, f"the pair {names} is given twice.", "Keep one; the table is symmetric.")
            else:
                seen.add(frozenset(names))
                self._insert(table, names, values, here)
                table.inherited[min(names), max(names)] = dict(table.default).keys() - {"enabled", *pair}

    def _insert(self, table: PairTable[Any], names: list[str], values: dict[str, Any], place: str) -> None:
        try:
            table.insert(names[0], names[1], type(table.default)(**values))
        except SettingsError as error:
            self.refusals += [problem.refusal(place) for problem in error.problems]
        except SceneError as error:
            self.refuse(
                place, error.refusals[0].message, f"{error.refusals[0].fix} One exists once a node names it."
            )
