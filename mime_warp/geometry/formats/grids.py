"""Vectors on a rectangular grid, from a NumPy archive or a table of text."""

import csv
import io
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.core.archives import DAMAGE
from mime_warp.core.errors import SceneError
from mime_warp.core.files import read_bytes, read_text, unreadable
from mime_warp.core.limits import MAP_POINTS, check_limit, most_unpacked
from mime_warp.core.settings import LARGEST

SAME_PLANE = 1e-6  # coordinates that differ by less, as a fraction of the grid's extent, are one
LONGEST_PREAMBLE, LONGEST_LINE = 1000, 10_000  # lines, and characters, that are searched for a header
_PREFIXES = {"": 1.0, "c": 1e-2, "m": 1e-3, "u": 1e-6, "\u00b5": 1e-6, "\u03bc": 1e-6, "n": 1e-9}
LENGTHS = {f"{prefix}m": size for prefix, size in _PREFIXES.items()} | {"in": 0.0254}
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_HEADING = re.compile(r"(.*?)(?:\s*[(\[]\s*(.*?)\s*[)\]].*|(?:_|\s*/\s*|\s+)([^\s_]*[mTsG]))?")


class Quantity(NamedTuple):
    key: str  # of its array in an archive
    columns: str  # their usual names
    units: dict[str, float]  # those that a header may name, in SI


FLUX_DENSITIES = Quantity(
    "B", "Bx, By, Bz", {f"{prefix}T": size for prefix, size in _PREFIXES.items()} | {"G": 1e-4}
)
VELOCITIES = Quantity("velocity", "ux, uy, uz", {f"{unit}/s": size for unit, size in LENGTHS.items()})


class VectorGrid(NamedTuple):
    axes: tuple[Floats, ...]  # x, y and z in m, each rising
    values: Floats  # (x, y, z, 3)


def read_grid(path: Path, quantity: Quantity) -> VectorGrid:
    is_archive = path.suffix.lower() == ".npz" or read_bytes(path).startswith(b"PK\x03\x04")
    grid = (_from_archive if is_archive else _from_table)(path, quantity)
    for name, axis in zip("xyz", grid.axes, strict=True):
        if len(axis) < 2:
            raise unreadable(path, f"its grid has only one {name}", "Give two or more along each axis.")
    return grid


def _from_archive(path: Path, quantity: Quantity) -> VectorGrid:
    data, keys = read_bytes(path), ("x", "y", "z", quantity.key)
    fix = f"Write it with numpy.savez(file, x=x, y=y, z=z, {quantity.key}=values)."
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            sizes = {each.filename: each.file_size for each in archive.infolist()}
        if lacking := [key for key in keys if f"{key}.npy" not in sizes]:
            raise unreadable(path, f"it has no array '{lacking[0]}'", fix)
        check_limit(f"The unpacked bytes of '{path}'", sum(sizes.values()), most_unpacked(len(data)))
        with np.load(io.BytesIO(data)) as arrays:
            *axes, values = (arrays[key].astype(float, casting="same_kind") for key in keys)
    except SceneError:
        raise
    except (*DAMAGE, MemoryError) as error:  # a damaged header can ask for any size
        raise unreadable(path, f"it is no NumPy archive of real numbers ({error})", fix) from None
    for key, array in zip(keys, (*axes, values), strict=True):
        if len(bad := np.argwhere(~(np.abs(array) <= LARGEST))):
            raise unreadable(path, f"{key}{bad[0].tolist()} is not finite", "Give a number there, such as 0.")
        if key != quantity.key and (array.ndim != 1 or len(np.unique(array)) < len(array)):
            fix = "Give each coordinate of the grid once, as numpy.linspace does."
            raise unreadable(path, f"'{key}' is not a list of distinct numbers", fix)
    if values.shape != (shape := (*map(len, axes), 3)):
        fix = 'Index it by x, y, z and component; give numpy.meshgrid indexing="ij".'
        raise unreadable(path, f"'{quantity.key}' is shaped {values.shape}, not {shape}", fix)
    check_limit(f"The points of '{path}'", values.size // 3, MAP_POINTS)
    return VectorGrid(tuple(map(np.sort, axes)), values[np.ix_(*map(np.argsort, axes))])


def _from_table(path: Path, quantity: Quantity) -> VectorGrid:
    lines = read_text(path).split("\n")
    check_limit(f"The lines of '{path}'", len(lines), MAP_POINTS)
    wanted = f"Give a row of x, y, z, {quantity.columns} for each point."
    starts = (
        (n, mark)
        for n, line in enumerate(lines[:LONGEST_PREAMBLE])
        for mark in ";\t|, "
        if _is_data(line, mark)
    )
    first, mark = next(starts, (0, ""))
    if not mark:
        raise unreadable(path, "no line has six numbers", wanted)
    width = len(_cells(lines[first], mark))
    columns, scales = _columns(path, lines[:first], mark, width, quantity)
    # Beside decimal points, a comma in a number would be one between thousands.
    decimal = "." if any("." in line for line in lines[first:] if line[:1] not in "#%") else ","
    rows, numbers = [], []
    for number, line in enumerate(lines[first:], first + 1):
        cells = _cells(line, mark)
        if not any(cells) or (cells[0].startswith(("#", "%")) and not _is_data(line, mark)):
            continue
        if len(cells) != width:
            raise unreadable(path, f"line {number} has {len(cells)} columns, not {width}", wanted)
        rows.append([_number(path, number, cells[column], decimal) for column in columns])
        numbers.append(number)
    table = np.array(rows) * scales
    axes, places = zip(*(_planes(column) for column in table.T[:3]), strict=True)
    shape, fix = tuple(map(len, axes)), "Export it on a regular grid, with each point once."
    if np.prod(shape, dtype=float) > 2 * len(table):
        raise unreadable(path, f"its {len(table):,} points do not lie on a rectangular grid", fix)
    indices = np.ravel_multi_index(places, shape)
    values = np.full((*shape, 3), np.nan)
    values[places] = table[:, 3:]
    if len(differing := np.flatnonzero((values.reshape(-1, 3)[indices] != table[:, 3:]).any(axis=1))):
        raise unreadable(path, f"the point of line {numbers[differing[0]]} has two values", fix)
    if len(missing := np.argwhere(np.isnan(values[..., 0]))):
        point = ", ".join(f"{axis[index]:g}" for axis, index in zip(axes, missing[0], strict=True))
        raise unreadable(path, f"its grid lacks the point ({point})", fix)
    return VectorGrid(axes, values)


def _cells(line: str, mark: str) -> list[str]:
    if mark == " ":
        return line.split()
    cells = (
        next(csv.reader([line], delimiter=mark, skipinitialspace=True)) if '"' in line else line.split(mark)
    )
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_data(line: str, mark: str) -> bool:
    cells = _cells(line[:LONGEST_LINE], mark)
    return len(cells) >= 6 and sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= 3


def _number(path: Path, line: int, cell: str, decimal: str) -> float:
    try:
        value = float(cell.replace(decimal, ".").replace("\u2212", "-"))
    except ValueError:
        value = np.nan
    if not abs(value) <= LARGEST:
        fix = "Give a plain number, and 0 where there is no value."
        raise unreadable(path, f"line {line} has {cell[:40]!r} in place of a number", fix)
    return value


def _columns(path: Path, above: list[str], mark: str, width: int, quantity: Quantity) -> tuple[Ints, Floats]:
    """Where x, y, z and the three components are, and their units in SI, by a header if there is one."""
    fix = f"Head the columns x, y, z, {quantity.columns}."
    headings = ((n, _headings(line, mark)) for n, line in reversed(list(enumerate(above))))
    headers = (
        (n, each)
        for n, each in headings
        if len(each) == width and {0, 1, 2} <= {_role(name) for name, _ in each}
    )
    place, header = next(headers, (0, [(name, "") for name in "xyzuvw"]))
    if len(header) != width:
        raise unreadable(path, f"it has {width} columns, and no header says which to take", fix)
    roles = [_role(name) for name, _ in header]
    if width == 6 and roles[3:] == [-1] * 3:
        roles[3:] = 3, 4, 5
    if any(roles.count(role) != 1 for role in range(6)):
        raise unreadable(path, f"its header '{above[place][:80]}' does not tell the columns apart", fix)
    columns, units = [roles.index(role) for role in range(6)], [unit for _, unit in header]
    for line in above[place + 1 :]:
        own = [cell.strip("()[] ") for cell in _cells(line.lstrip("#% "), mark)]
        if len(own) == width and not any(units) and own[columns[0]] in LENGTHS:
            units = own
    stated = re.search(r"length unit\W+(\w+)", "\n".join(above), re.IGNORECASE)  # as COMSOL has it
    chosen = [
        units[column] or (stated[1] if stated and role < 3 else "") for role, column in enumerate(columns)
    ]
    scales = []
    for role, unit in enumerate(chosen):
        known = LENGTHS if role < 3 else quantity.units
        if unit and unit not in known:
            problem = f"column {columns[role] + 1} has the unit '{unit}'"
            raise unreadable(path, problem, f"Use one of: {', '.join(filter(str.isascii, known))}.")
        if not unit and (stray := _stray_unit(above, known)):
            fix = f"Head the columns x, y, z, {quantity.columns}, each with its unit, as in 'x (m)'."
            raise unreadable(path, f"it names the unit '{stray}', but not for which columns", fix)
        scales.append(known.get(unit, 1.0))
    return np.array(columns), np.array(scales)


def _headings(line: str, mark: str) -> list[tuple[str, str]]:
    """Each column's name and unit, were this line the header."""
    text = line[:LONGEST_LINE].lstrip("#% ")
    cells = re.findall(r"[^\s(\[]+(?:\s*[(\[].*?[)\]])?", text) if mark == " " else _cells(text, mark)
    found = (each for cell in cells if (each := _HEADING.fullmatch(cell[:100])))
    return [(each[1], each[2] or each[3] or "") for each in found]


def _role(name: str) -> int:
    """0 to 2 for a coordinate, 3 to 5 for a component, and -1 for anything else."""
    name = name.lower()
    if name in ("x", "y", "z", "u", "v", "w"):
        return "xyzuvw".index(name)
    found = re.fullmatch(r"(?:\w+\.)?(?:b|u|v|vel|velocity)[_. ]?([xyz])", name)
    return 3 + "xyz".index(found[1]) if found else -1


def _stray_unit(lines: list[str], units: dict[str, float]) -> str | None:
    """One that is not SI, and is named but follows no number. A column with no unit might be in it."""
    words = re.findall(r"(?<![\d.] )(?<![^\W_])[^\W_]+(?:/s)?", " ".join(lines))
    return next((word for word in words if units.get(word, 1.0) != 1.0 and word not in ("in", "G")), None)


def _planes(coordinates: Floats) -> tuple[Floats, Ints]:
    """The distinct coordinates, and each point's index among them."""
    distinct, places = np.unique(coordinates, return_inverse=True)
    is_new = np.diff(distinct, prepend=-np.inf) > SAME_PLANE * np.ptp(distinct)
    return distinct[is_new], (np.cumsum(is_new) - 1)[places]
