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
    starts = ((n, mark) for n, line in enumerate(lines) for mark in ";\t|, " if _is_data(line, mark))
    first, mark = next(starts, (0, ""))
    if not mark:
        raise unreadable(path, "no line has six numbers", wanted)
    width = len(_cells(lines[first], mark))
    columns, scales = _columns(path, lines[:first], mark, width, quantity)
    rows, numbers = [], []
    for number, line in enumerate(lines[first:], first + 1):
        cells = _cells(line, mark)
        if not any(cells) or cells[0].startswith(("#", "%")):
            continue
        if len(cells) != width:
            raise unreadable(path, f"line {number} has {len(cells)} columns, not {width}", wanted)
        rows.append([_number(path, number, cells[column]) for column in columns])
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
    cells = _cells(line[:10_000], mark)
    return len(cells) >= 6 and sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= 3


def _number(path: Path, line: int, cell: str) -> float:
    """Where commas do not part the columns, one in a number is a decimal comma."""
    try:
        value = float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        value = np.nan
    if not abs(value) <= LARGEST:
        fix = "Give a plain number, and 0 where there is no value."
        raise unreadable(path, f"line {line} has {cell[:40]!r} in place of a number", fix)
    return value


def _columns(path: Path, above: list[str], mark: str, width: int, quantity: Quantity) -> tuple[Ints, Floats]:
    """Where x, y, z and the three components are, and their units in SI, by a header if there is one."""
    fix = f"Head the columns x, y, z, {quantity.columns}."
    for line in reversed(above):
        text = line.lstrip("#% ")
        cells = re.findall(r"[^\s(\[]+(?:\s*[(\[].*?[)\]])?", text) if mark == " " else _cells(text, mark)
        headings = [found.groups() for cell in cells if (found := _HEADING.fullmatch(cell))]
        roles = [_role(name) for name, *_ in headings]
        if len(cells) == width and {0, 1, 2} <= set(roles):
            break
    else:
        if width > 6:
            raise unreadable(path, f"it has {width} columns, and no header says which to take", fix)
        _refuse_stray_units(path, above, quantity)
        return np.arange(6), np.ones(6)
    if all(roles.count(role) == 1 for role in range(6)):
        columns = [roles.index(role) for role in range(6)]
    elif width == 6 and roles[3:] == [-1] * 3:
        columns = [*(roles.index(role) for role in range(3)), 3, 4, 5]
    else:
        raise unreadable(path, f"its header '{line[:80]}' does not tell the columns apart", fix)
    scales = []
    for role, column in enumerate(columns):
        units, unit = (LENGTHS if role < 3 else quantity.units), headings[column][1] or headings[column][2]
        if unit and unit not in units:
            problem = f"the column '{cells[column]}' has the unit '{unit}'"
            raise unreadable(path, problem, f"Use one of: {', '.join(filter(str.isascii, units))}.")
        scales.append(units.get(unit, 1.0))
    if not any(any(heading[1:]) for heading in headings[:3]):
        scales[:3] = [_length_unit(path, above)] * 3
    _refuse_stray_units(path, above[above.index(line) + 1 :], quantity)
    return np.array(columns), np.array(scales)


def _role(name: str) -> int:
    """0 to 2 for a coordinate, 3 to 5 for a component, and -1 for anything else."""
    name = name.lower()
    if name in ("x", "y", "z", "u", "v", "w"):
        return "xyzuvw".index(name)
    found = re.fullmatch(r"(?:\w+\.)?(?:b|u|v|vel|velocity)[_. ]?([xyz])", name)
    return 3 + "xyz".index(found[1]) if found else -1


def _length_unit(path: Path, above: list[str]) -> float:
    """COMSOL names it on a line of its own."""
    found = re.search(r"length unit\W+(\w+)", "\n".join(above), re.IGNORECASE)
    if found and found[1] not in LENGTHS:
        raise unreadable(path, f"its length unit is '{found[1]}'", "Export it in m or mm.")
    return LENGTHS[found[1]] if found else 1.0


def _refuse_stray_units(path: Path, lines: list[str], quantity: Quantity) -> None:
    """Units that belong to no known column would otherwise be taken as SI."""
    scaled = {unit for unit, size in (LENGTHS | quantity.units).items() if size != 1.0} - {"in", "G"}
    if found := [word for word in re.findall(r"[^\W_]+(?:/s)?", " ".join(lines)) if word in scaled]:
        fix = f"Head the columns x, y, z, {quantity.columns}, each with its unit, as in 'x (mm)'."
        raise unreadable(path, f"it names the unit '{found[0]}', but not for which columns", fix)


def _planes(coordinates: Floats) -> tuple[Floats, Ints]:
    """The distinct coordinates, and each point's index among them."""
    distinct, places = np.unique(coordinates, return_inverse=True)
    is_new = np.diff(distinct, prepend=-np.inf) > SAME_PLANE * np.ptp(distinct)
    return distinct[is_new], (np.cumsum(is_new) - 1)[places]
