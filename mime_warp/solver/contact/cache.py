"""A buffer of contacts, in the order of the queries that found them."""

from typing import Any

import warp as wp

from mime_warp.backend.launcher import Launcher, Used
from mime_warp.backend.memory import Array, Role, make
from mime_warp.kernels.base.algebra import vec6
from mime_warp.kernels.contact.cache import copy_contacts
from mime_warp.kernels.types.contacts import Contact, ContactCache, ContactKey
from mime_warp.solver.layout.layout import SolverLayout


class ContactBuffer:
    def __init__(
        self, launch: Launcher, layout: SolverLayout, name: str = "", has_reactions: bool = False
    ) -> None:
        """With a `name`, it outlasts the step."""
        self._launch, self._name, queries = launch, name, layout.query_count
        self._types = {"keys": ContactKey, "items": Contact} | ({"reactions": vec6} if has_reactions else {})
        if layout.has_round:
            self._types["radials"] = vec6
        self.cache: Any = make(ContactCache, starts=self._zeros("starts", queries + 1, int))
        self.count = self.cache.starts[queries:]

    def _zeros(self, field: str, size: int, dtype: Any) -> Array:
        role = Role.WARM_START if self._name else Role.SCRATCH
        return self._launch.memory.zeros(role, size, dtype, f"{self._name} {field}")

    @property
    def used(self) -> Used:
        return Used(len(self.cache.keys), self.count)

    def resize(self, capacity: int, keep: bool = False) -> None:
        for field, dtype in self._types.items():
            array = self._zeros(field, capacity, dtype)
            if self._name:  # `ContactHistory` takes its place
                self._launch.memory.leave_untraced(array)
            if keep:
                wp.copy(array, getattr(self.cache, field))
            setattr(self.cache, field, array)

    def copy_to(self, other: "ContactBuffer") -> None:
        self._launch.copy(self.cache.starts, other.cache.starts)
        self._launch(copy_contacts, self.used, self.cache, other.cache)
