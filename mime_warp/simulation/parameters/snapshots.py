"""Finds what a setting changes on the device, by laying out one world with it and one without.

So everything that is derived from a setting follows it, by the same code as in a build. The two worlds may
differ in their state, and in the arrays that are declared as a `Parameter`. Any other difference means that
the setting cannot be changed.
"""

import ctypes
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import warp as wp
from numpy.typing import NDArray

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.backend.launcher import Launch
from mime_warp.backend.memory import Array, Effect, Parameter, Role
from mime_warp.kernels.base.warp_internals import leaves_of, name_of
from mime_warp.runtime.plan import Plan
from mime_warp.runtime.stepper import Key, Stepper


class Place(NamedTuple):
    parameter: int  # an index into `Memory.parameters`
    column: str


Changes = Mapping[Place, NDArray[Any]]
Writes = Mapping[Place, list[tuple[Ints, NDArray[Any]]]]  # some worlds, and a column for all or for each


def columns_of(values: NDArray[Any], name: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """Views of the fields of an array of records, named as in "a.b"; or else the array itself, as ""."""
    if values.dtype.names is None:
        yield name, values
    for field in values.dtype.names or ():
        yield from columns_of(values[field], f"{name}.{field}".lstrip("."))


class Snapshot:
    """All the numbers of a plan, laid out as one world that never steps."""

    def __init__(self, plan: Plan, device: str) -> None:
        stepper = Stepper(plan, device, 1)
        memory = stepper.memory
        launches = stepper.launch.rehearse(stepper.run)  # a system may first ask for an array in a stage
        replaced = [each.array for each in memory.parameters]
        shared = [
            array
            for array in memory.arrays(Role.PARAMETER, Role.WARM_START, Role.SCRATCH)
            if not any(array is each for each in replaced)
        ]
        self.shared = [_contents(array) for array in shared], [_numbers(each) for each in launches]
        memory.separate_worlds()
        self._effects = [each.effects for each in memory.parameters]
        self.columns = {
            Place(number, name): np.array(values)
            for number, each in enumerate(memory.parameters)
            if each.array.size
            for name, values in columns_of(each.array.numpy())
        }
        if stepper.mechanisms:
            stepper.mechanisms.refresh(np.ones(1, bool))
        self.start: dict[Key, Floats] = {
            (node, name): each.read(node) for (node, name), each in stepper.port_buffers().items()
        }

    def effect(self, place: Place) -> Effect | None:
        return self._effects[place.parameter].get(place.column)

    def shapes(self) -> dict[Any, tuple[int, ...]]:
        return {key: values.shape for each in (self.columns, self.start) for key, values in each.items()}

    def changes_to(self, other: "Snapshot") -> Changes | None:
        """The columns in which `other` differs, or None if it differs in more than a world can."""
        if self.shapes() != other.shapes() or self.shared != other.shared:
            return None
        changes = {
            key: new for key, new in other.columns.items() if new.tobytes() != self.columns[key].tobytes()
        }
        integers = (key for key, new in changes.items() if new.dtype.kind != "f")
        if any(self.effect(key) not in (Effect.SWITCHES, Effect.HASTENS) for key in integers):
            return None
        return changes


def _contents(array: Array) -> tuple[Any, ...]:
    """An array's bytes, column by column, since the padding between a record's fields may hold anything."""
    return array.shape, *(values.tobytes() for _, values in columns_of(array.numpy()))


def _numbers(launch: Launch) -> tuple[Any, ...]:
    """The arguments of a launch that are not arrays. All worlds share them."""
    leaves = (leaf for argument in launch.arguments for leaf in leaves_of(argument))
    numbers = (leaf for leaf in leaves if not isinstance(leaf, wp.array | None))
    values = (bytes(each) if isinstance(each, ctypes.Array) else repr(each) for each in numbers)
    return name_of(launch.kernel), launch.threads, *values


def write_columns(parameters: Sequence[Parameter], count: int, writes: Writes) -> tuple[Bools, Bools]:
    """Returns masks of the `count` worlds: those that changed, and those whose contacts that affects."""
    changed, disturbed = np.zeros((2, count), bool)
    for number in {number for number, _ in writes}:
        table, rows = parameters[number].array.numpy().copy(), parameters[number].rows(count)
        for column, view in columns_of(table):
            for worlds, values in writes.get(Place(number, column), ()):
                differs = worlds[(view[rows[worlds]] != values).reshape(len(worlds), -1).any(axis=1)]
                changed[differs] = True
                disturbed[differs] |= parameters[number].affects_contact
                view[rows[worlds]] = values
        parameters[number].array.assign(table)
    return changed, disturbed
