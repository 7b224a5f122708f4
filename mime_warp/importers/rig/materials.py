"""Friction and restitution of single colliders, and how two of them combine into a contact model."""

import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from mime_warp.graph.tables import ContactModel

# Where two colliders differ, the later rule here wins.
RULES: dict[str, Callable[[float, float], float]] = {
    "average": lambda first, second: 0.5 * (first + second),
    "minimum": min,
    "multiply": operator.mul,
    "maximum": max,
}
PLAIN = ContactModel()


class Coefficient(NamedTuple):
    value: float
    rule: str = "average"

    def combined(self, other: "Coefficient") -> float:
        return RULES[max(self.rule, other.rule, key=list(RULES).index)](self.value, other.value)


class Material(NamedTuple):
    friction: Coefficient = Coefficient(PLAIN.friction)
    restitution: Coefficient = Coefficient(PLAIN.restitution)


def simplified(materials: Iterable[Material]) -> list[Material]:
    """Where nothing bounces, the rules for restitution make no difference, and so need no elements."""
    given = list(materials)
    bounces = any(each.restitution.value for each in given)
    return given if bounces else [Material(each.friction) for each in given]


def pair_settings(first: Material, second: Material, enabled: bool) -> dict[str, Any]:
    """As in a scene file's `pairs`; empty if the default model serves."""
    model = {
        "friction": first.friction.combined(second.friction),
        "restitution": first.restitution.combined(second.restitution),
        "enabled": enabled,
    }
    return model if any(value != getattr(PLAIN, key) for key, value in model.items()) else {}
