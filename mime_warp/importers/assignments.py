"""The PATH=VALUE of `--set`, applied to the tables of a scene file."""

import re
import tomllib
from collections.abc import Iterable
from typing import Any

from mime_warp.core.errors import refuse, suggest
from mime_warp.core.settings import keys_of
from mime_warp.scene.overrides import PAIRS, in_order, with_pair


def override(document: dict[str, Any], assignments: Iterable[str]) -> None:
    """Apply each "path=value" in turn. Both sides are TOML; a value that is not is taken as text."""
    for assignment in assignments:
        keys, value = _parse_assignment(assignment)
        nodes = document.get("nodes")
        known = nodes if isinstance(nodes, dict) else {}
        if keys[0] == "nodes" and len(keys) > 2 and keys[2] != "kind" and keys[1] not in known:
            raise refuse(
                "node.unknown", f"--set {assignment}: there is no node '{keys[1]}'.", suggest(keys[1], known)
            )
        keys, table = list(in_order(tuple(keys))), document
        contact = document.get("contact", {})
        pairs = contact.get("pairs", []) if isinstance(contact, dict) else None
        if tuple(keys[:2]) == PAIRS and len(keys) == 5 and isinstance(pairs, list):
            keys, value = list(PAIRS), with_pair(pairs, tuple(keys), value)
        for key in keys[:-1]:
            if key == "shape" and isinstance(table.get(key), str):
                table[key] = {"type": "mesh", "file": table[key]}
            table = table.setdefault(key, {})
            if not isinstance(table, dict):
                raise refuse(
                    "setting.invalid", f"--set {assignment}: '{key}' is not a table.", "Set it whole."
                )
        table[keys[-1]] = value


def _parse_assignment(assignment: str) -> tuple[list[str], Any]:
    keys, text = split_assignment(assignment)
    try:
        return keys, tomllib.loads(f"value={text}")["value"]
    except (ValueError, RecursionError):
        return keys, text.strip()


def split_assignment(assignment: str) -> tuple[list[str], str]:
    """The keys of its path, and the text of its value."""
    for equals in re.finditer("=", assignment):  # a quoted key may hold one too
        path, text = assignment[: equals.start()], assignment[equals.end() :]
        if keys := keys_of(path):
            return keys, text
    fix = "Write it as in --set nodes.ball.density=500, and quote a name that has spaces or dots."
    raise refuse("setting.invalid", f"--set {assignment}: this is not path=value.", fix)
