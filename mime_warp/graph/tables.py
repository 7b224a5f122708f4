"""The two tables that say which surfaces may touch, and how."""

from typing import Annotated, Any, Generic, TypeVar

from pydantic import BeforeValidator

from mime_warp.core.errors import refuse, suggest
from mime_warp.core.settings import Flag, Fraction, NonNegative, Positive, Settings

DEFAULT = "default"


def _unless_derived(value: Any) -> Any:
    return None if isinstance(value, str) and value == "derived" else value  # TOML has no None


class SubsceneModel(Settings):
    enabled: Flag = True


class ContactModel(SubsceneModel):
    friction: NonNegative = 0.5
    stiffness: Annotated[Positive | None, BeforeValidator(_unless_derived)] = None
    restitution: Fraction = 0.0


Model = TypeVar("Model", bound=SubsceneModel)


class PairTable(Generic[Model]):
    """A symmetric table, with a model for each pair of names that is listed."""

    noun: str  # what its names name, for messages

    def __init__(self, default: Model) -> None:
        self.names = [DEFAULT]
        self.default = default
        self.pairs: dict[tuple[str, str], Model] = {}  # by their names, in sorted order
        # For each pair from a file, the keys that it left to the default.
        self.inherited: dict[tuple[str, str], set[str]] = {}

    def create(self, name: str) -> str:
        if not isinstance(name, str) or not name:
            raise refuse("setting.invalid", f"{name!r} cannot name a {self.noun}.", "Give some text.")
        if name not in self.names:
            self.names.append(name)
        return name

    def insert(self, first: str, second: str, model: Model) -> None:
        for name in (first, second):
            if name not in self.names:
                message = (
                    f"The pair ({first!r}, {second!r}) names {name!r}, but there is no such {self.noun}."
                )
                raise refuse("setting.invalid", message, suggest(str(name), self.names))
        if first == second == DEFAULT:
            self.default = model
        else:
            self.pairs[min(first, second), max(first, second)] = model
            self.inherited.pop((min(first, second), max(first, second)), None)

    def _listed(self, first: str, second: str) -> Model | None:
        return (
            self.default
            if first == second == DEFAULT
            else self.pairs.get((min(first, second), max(first, second)))
        )

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and (self.default, self.pairs) == (other.default, other.pairs)


class ContactTable(PairTable[ContactModel]):
    noun = "contact element"

    def __init__(self) -> None:
        super().__init__(ContactModel())

    def model_for(self, first: str, second: str) -> ContactModel:
        return self._listed(first, second) or self.default


class SubsceneTable(PairTable[SubsceneModel]):
    noun = "subscene"

    def __init__(self) -> None:
        super().__init__(SubsceneModel())

    def allows(self, first: str, second: str) -> bool:
        model = self._listed(first, second)
        return first == second if model is None else model.enabled


class _Tabular:
    """What users see of a `PairTable`."""

    def __init__(self, table: PairTable[Any]) -> None:
        self._table = table

    def create(self, name: str) -> str:
        """Add a row, or find the one of that name. The result is the name, which nodes and `insert` take."""
        return self._table.create(name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Tabular) and self._table == other._table


class ContactTabular(_Tabular):
    """Symmetric. A pair that is not listed, an element with itself included, takes the default."""

    def insert(
        self,
        first: str,
        second: str,
        friction: float,
        stiffness: float | None = None,
        enabled: bool = True,
        *,
        restitution: float = 0.0,
    ) -> None:
        """`friction` is zero or more. `stiffness` is the barrier's, in Pa; None derives it from the bodies.

        `restitution`, from 0 to 1, is the share of their speed of approach with which the two rebound.
        """
        model = ContactModel(friction=friction, stiffness=stiffness, enabled=enabled, restitution=restitution)
        self._table.insert(first, second, model)

    def default_model(
        self,
        friction: float,
        stiffness: float | None = None,
        enabled: bool = True,
        *,
        restitution: float = 0.0,
    ) -> None:
        self.insert(DEFAULT, DEFAULT, friction, stiffness, enabled, restitution=restitution)


class SubsceneTabular(_Tabular):
    """Symmetric. A pair of subscenes that is not listed may touch only if they are the same one."""

    def insert(self, first: str, second: str, enabled: bool = True) -> None:
        self._table.insert(first, second, SubsceneModel(enabled=enabled))

    def default_model(self, enabled: bool = True) -> None:
        """For the default subscene with itself, and no other pair."""
        self.insert(DEFAULT, DEFAULT, enabled)
