"""TOML and JSON files, RigWorks documents among them, as nested tables."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from mime_warp.core.errors import SceneError, refuse
from mime_warp.core.files import read_bytes, read_text, unreadable
from mime_warp.core.limits import NESTING

RIG_SUFFIXES = (".rig", ".rigz")
SUFFIXES = (".toml", ".json", *RIG_SUFFIXES)
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*){{{NESTING}}}""")


def read_document(path: Path) -> dict[str, Any]:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        read_bytes(path)  # a missing file is the likelier mistake
        problem = "a scene file is .toml, .json, .rig, .rigz, .urdf, .xml, .mjcf, .usd, .usda, .usdc or .usdz"
        raise unreadable(path, problem, "Name a scene file; a mesh goes in its `shape`.")
    if suffix == ".rigz":
        from mime_warp.importers.rig.archive import read_archived_text

        text = read_archived_text(path)
    else:
        text = read_text(path)
    if not text.strip():
        raise unreadable(path, "it is empty", "Start from one of `mime-warp example`.")
    too_deep = refuse(
        "limit.exceeded", f"'{path}' nests more than {NESTING} deep.", "Flatten its lists and tables."
    )
    if suffix == ".toml" and _LONG_KEY.search(text):  # tomllib's time grows with the square of a key's parts
        raise too_deep
    try:
        document = tomllib.loads(text) if suffix == ".toml" else json.loads(text, object_pairs_hook=_unique)
    except SceneError:
        raise
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise _syntax_error(path, text, str(error)) from None
    if not isinstance(document, dict):
        raise unreadable(path, "it is not a table of settings", "Put the scene between { and }.")
    if _nests_too_deeply(document):
        raise too_deep
    return document


def _nests_too_deeply(document: dict[str, Any]) -> bool:
    level: list[Any] = [document]
    for _ in range(NESTING):
        members = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
        level = [item for item in members if isinstance(item, dict | list)]
    return bool(level)


def is_rig(path: Path, document: dict[str, Any]) -> bool:
    """RigWorks documents are often saved as .json, and a scene file has neither of these keys."""
    suffix = path.suffix.lower()
    return suffix in RIG_SUFFIXES or (suffix == ".json" and ("rig" in document or "entities" in document))


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            is_node = isinstance(value, dict) and "kind" in value
            code, node = ("node.duplicate", key) if is_node else ("setting.invalid", None)
            raise refuse(code, f"'{key}' is given twice in one table.", "Rename or remove one.", node)
        table[key] = value
    return table


def _syntax_error(path: Path, text: str, detail: str) -> SceneError:
    place = re.search(r"line (\d+),? column (\d+)", detail)
    start = max(int(place[2]) - 60, 0) if place else 0  # all of a JSON file may be one line
    line = text.split("\n")[int(place[1]) - 1][start:].strip()[:80] if place else ""
    if twice := re.match(r"Cannot declare \('nodes', (['\"])([^'\"]*)\1\) twice", detail):
        message = f"The node '{twice[2]}' is declared again{f', on line {place[1]}' if place else ''}."
        return refuse("node.duplicate", message, "Choose another name.", twice[2])
    fix = "Mend that line."
    if re.search(r"[=:]\s*-?\d+,\d|\d,0\d", line):
        fix = "Write a decimal point, not a decimal comma."
    elif line.startswith(("//", "/*", "```")):
        fix = "Remove that line; the format has no such comments or fences."
    elif line.startswith(("}", "]")) and detail.startswith("Expecting"):
        fix = "Look for a comma after the last item before it, or a bracket too many or too few."
    elif "\N{NO-BREAK SPACE}" in line:
        fix = "It has a no-break space, as text from a web page does. Type an ordinary one."
    elif "\\" in line:
        fix = "In a path, write / in place of \\."
    return unreadable(path, f"{detail}{f': {line}' if line else ''}", fix)
