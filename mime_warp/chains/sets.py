"""Sets that are joined pair by pair."""

from collections.abc import Hashable


class Sets:
    def __init__(self) -> None:
        self._above: dict[Hashable, Hashable] = {}

    def find(self, member: Hashable) -> Hashable:
        """One member that stands for the whole set."""
        while (above := self._above.get(member, member)) != member:
            self._above[member] = self._above.get(above, above)
            member = above
        return member

    def join(self, first: Hashable, second: Hashable) -> bool:
        """Returns whether they were apart."""
        first, second = self.find(first), self.find(second)
        self._above[first] = second
        return first != second
