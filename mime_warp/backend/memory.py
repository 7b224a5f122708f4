"""Device memory. Each array gets a role where it is made. Checkpoints and `sim.set` go by those roles."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from mime_warp.arrays import Ints
from mime_warp.kernels.base.warp_internals import record_dtype, scalar_type, struct_of

Array = Any  # a Warp array; its stubs do not describe views, structs or generic element types
Shape = int | tuple[int, ...]


class Role(Enum):
    STATE = auto()
    """Where the simulation is. Its owner saves it under a name that every later release understands."""
    WARM_START = auto()
    """Carried from step to step, so that the next is quicker. Only the same code restores it."""
    PARAMETER = auto()
    """Follows from the scene. All worlds share it, unless it is made by `Memory.parameter`."""
    SCRATCH = auto()
    """No step depends on what an earlier step has left in it."""
    GRADIENT = auto()
    """Belongs to the backward pass, and outlasts each step that this goes back through."""


class Effect(Enum):
    """What it means for a column of a parameter to change, where that is more than a new number."""

    PLACES = auto()
    """It says where something starts. It waits for a reset, or it would move that thing."""
    SHAPES = auto()
    """It says how things are put together. Under way, it might leave them crossed or overstretched."""
    CLEARS = auto()
    """It says how far surfaces must stay apart, so written states are checked against it."""
    SWITCHES = auto()
    """It is an integer that may change. Any other is an index or a count, and needs a new build."""
    HASTENS = auto()
    """It is such an integer, but only chooses a shortcut, which no traced kernel takes."""


@dataclass
class Parameter:
    """An array in which each world can have its own values.

    A world's rows are, in order, those that the array would have if that world were alone.
    """

    name: str
    array: Array
    worlds: Callable[[], Ints] | None = None  # gives each row's; by default the worlds follow one another
    effects: Mapping[str, Effect] = field(default_factory=dict)  # by column, as "a.b"; "" for a plain array
    affects_contact: bool = True  # so that a change makes the contacts' warm start useless
    separate: Callable[[], Array] | None = None  # while the worlds share rows: makes and installs their own

    def rows(self, worlds: int) -> Ints:
        """(worlds, rows of each)."""
        order = np.argsort(self.worlds(), kind="stable") if self.worlds else np.arange(len(self.array))
        return order.reshape(worlds, len(order) // worlds)


class Memory:
    def __init__(self, device: Any) -> None:
        self.device = device
        self.is_locked = False  # while a step is captured
        self.warm_starts: dict[str, Array] = {}
        self.parameters: list[Parameter] = []
        self._arrays: WeakValueDictionary[tuple[Role, int], Array] = WeakValueDictionary()
        self._numbers = count()
        self._untraced: WeakValueDictionary[int, Array] = WeakValueDictionary()

    def zeros(self, role: Role, shape: Shape, dtype: Any, name: str = "") -> Array:
        """A warm start needs a `name`. It takes the place of an earlier one of that name."""
        self._check_unlocked()
        return self.declare(role, wp.zeros(shape, dtype=dtype, device=self.device), name)

    def upload(self, role: Role, values: ArrayLike, dtype: Any, name: str = "") -> Array:
        """For a struct, `values` is a table from `records`."""
        self._check_unlocked()
        table = np.asarray(values)
        if table.dtype.names is None:
            table = np.asarray(table, wp.dtype_to_numpy(scalar_type(dtype)))
        return self.declare(role, wp.array(table, dtype=dtype, device=self.device), name)

    def scratch(self, shape: Shape, dtype: Any) -> Array:
        return self.zeros(Role.SCRATCH, shape, dtype)

    def warm_start(self, name: str, shape: Shape, dtype: Any) -> Array:
        return self.zeros(Role.WARM_START, shape, dtype, name)

    def constant(self, values: ArrayLike, dtype: Any) -> Array:
        """A parameter that the worlds share. `sim.set` refuses a setting that would change it."""
        return self.upload(Role.PARAMETER, values, dtype)

    def parameter(self, name: str, values: ArrayLike, dtype: Any, **traits: Any) -> Array:
        """One that `sim.set` may change. `traits` are the further fields of `Parameter`."""
        self.parameters.append(Parameter(name, self.constant(values, dtype), **traits))
        return self.parameters[-1].array

    def separate_worlds(self) -> None:
        """Give each world its own rows of every parameter. The step must then be captured anew."""
        for each in self.parameters:
            if each.separate:
                each.array, each.separate = each.separate(), None

    def declare(self, role: Role, array: Array, name: str = "") -> Array:
        """For an array that was made elsewhere."""
        if role is Role.WARM_START:
            assert name
            self.warm_starts[name] = array
        self._arrays[role, next(self._numbers)] = array
        return array

    def leave_untraced(self, *arrays: Array) -> None:
        """No derivative passes through these: they are neither inputs of the trace, nor written by it."""
        self._untraced |= {id(each): each for each in arrays}

    def is_traced(self, array: Array) -> bool:
        return id(array) not in self._untraced

    def arrays(self, *roles: Role) -> Iterator[Array]:
        """In the order in which they were made."""
        return (array for (role, _), array in list(self._arrays.items()) if role in roles)

    def holds(self, array: Array) -> bool:
        """Whether it is an array that has a role, or a view of one."""
        first, end = span_of(array)
        spans = (span_of(each) for each in self._arrays.values() if each.size)
        return any(low <= first and end <= high for low, high in spans)

    def _check_unlocked(self) -> None:
        if self.is_locked:
            raise RuntimeError("A step cannot allocate. Make this array in the system's __init__.")


def records(struct: Any, length: int, /, **columns: ArrayLike) -> NDArray[Any]:
    """A NumPy table that is laid out as an array of a Warp struct. Fields that are not given are zero."""
    table = np.zeros(length, record_dtype(struct))
    for name, values in columns.items():
        table[name] = values
    return table


def records_from(struct: Any, rows: NDArray[Any]) -> NDArray[Any]:
    """As `records`, from an array (length, fields) whose columns are in the order of the struct's fields."""
    return records(
        struct, len(rows), **dict(zip(np.dtype(record_dtype(struct)).names or (), rows.T, strict=True))
    )


def make(struct: Any, **fields: Any) -> Any:
    """An instance of a Warp struct."""
    instance = struct()
    for name, value in fields.items():
        setattr(instance, name, value)
    return instance


def remade(instance: Any, **fields: Any) -> Any:
    """A copy of an instance of a Warp struct, with other values of some `fields`."""
    struct, own = struct_of(instance)
    return make(struct, **own | fields)


def repeated(row: Array, times: int, length: int) -> Array:
    """(times, length), with all rows in the memory of `row`, which the caller keeps alive."""
    shape, strides = (times, length), (0, *row.strides)
    return wp.array(ptr=row.ptr, dtype=row.dtype, shape=shape, strides=strides, device=row.device)


def viewed(array: Array, dtype: Any) -> Array:
    """The memory of a contiguous array, which the caller keeps alive, as a list of another type."""
    first, end = span_of(array)
    length = (end - first) // wp.types.type_size_in_bytes(dtype)
    return wp.array(ptr=first, dtype=dtype, shape=length, device=array.device)


def words_of(array: Array) -> Array:
    return viewed(array, wp.int32)


def span_of(array: Array) -> tuple[int, int]:
    """The addresses of its first byte, and of the one after its last."""
    last = sum((length - 1) * stride for length, stride in zip(array.shape, array.strides, strict=True))
    return array.ptr, array.ptr + last + wp.types.type_size_in_bytes(array.dtype)
