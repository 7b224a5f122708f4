"""How a setting moves the device's parameters and the start, by the code that `sim.set` runs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.backend.memory import Effect
from mime_warp.core.errors import SceneError
from mime_warp.runtime.plan import Plan
from mime_warp.scene.overrides import Keys, unchangeable
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.gradients.differences import Derived, Entries, Response, Slopes
from mime_warp.simulation.gradients.outset import Cohort
from mime_warp.simulation.parameters.admission import WEIGHTS, admitted, is_root_center, shape_of
from mime_warp.simulation.parameters.array_settings import MOST_WORLDS
from mime_warp.simulation.parameters.array_values import overlap, rival_of
from mime_warp.simulation.parameters.columns import Columns
from mime_warp.simulation.parameters.variants import ACTING, START_SETTINGS, Variant, Variants

OFFSETS = (*START_SETTINGS, "poisson", "center_of_mass", "anchor", "anchor_b", "min", "max")


class Chain:
    """The derivatives of all that follows from a value, in the worlds that have it."""

    def __init__(self, derived: Derived, slopes: Slopes, unlike: Entries | None = None) -> None:
        self.derived, self.slopes = derived, slopes
        self.unlike = unlike or {}  # what would change if the value were given as it is
        self.is_careful = False

    def refine(self) -> None:
        if not self.is_careful:
            self.slopes, self.is_careful = self.derived.careful(), True


class _Planned(NamedTuple):
    chain: Chain
    others: list[Any]  # the assignments beside the setting's
    nearby: Plan  # with a value that has been moved


class _Known:
    """By setting and shape. Optimisers ask for the same gradient again and again."""

    def __init__(self) -> None:
        self.latest: dict[Any, _Planned] = {}
        self.by_variant: WeakKeyDictionary[Variant, dict[Any, _Planned]] = WeakKeyDictionary()


_KNOWN: WeakKeyDictionary[Engine, _Known] = WeakKeyDictionary()


class SettingSlopes:
    def __init__(self, engine: Engine, keys: Keys) -> None:
        self._engine, self._variants, self._keys = engine, engine.ensure_variants(), keys
        self._known, self._is_offset = _KNOWN.setdefault(engine, _Known()), keys[-1] in OFFSETS

    def chains(self, cohort: Cohort, value: Floats, is_derived: bool) -> Iterator[tuple[Ints, Chain]]:
        """With the worlds of each. `value` has a row for each of the cohort's."""
        if chain := self._by_arrays(cohort, value, is_derived) or self._beside_arrays(
            cohort, value, is_derived
        ):
            yield cohort.worlds, chain
            return
        for row, worlds in enumerate(np.split(cohort.worlds, cohort.rows)):
            held = [(keys, each[row].tolist()) for keys, each in cohort.held.items()]
            variant = self._variants.plus(cohort.variants[ACTING], held)
            yield worlds, self._by_plans(variant, value[row : row + 1], is_derived).chain

    def _columns(self, cohort: Cohort, values: dict[Keys, Floats]) -> dict[Any, Any]:
        """Each is (rows, ...)."""
        planned, rows = partial(self._variants.column_of, cohort.variants), len(next(iter(values.values())))
        batches = [
            Columns(
                self._engine.stepper,
                cohort.variants[ACTING].basis,
                planned,
                {keys: each[first : first + MOST_WORLDS] for keys, each in values.items()},
                min(MOST_WORLDS, rows - first),
            ).found
            for first in range(0, rows, MOST_WORLDS)
        ]
        return {place: np.concatenate([each[place] for each in batches]) for place in batches[0]}

    def _by_arrays(self, cohort: Cohort, value: Floats, is_derived: bool) -> Chain | None:
        """With no plan, for all worlds at once."""
        keys, plan = self._keys, cohort.variants[ACTING].basis
        if shape_of(plan, keys) != value.shape[1:] or is_root_center(plan, keys):
            return None
        others = {k: each for k, each in cohort.held.items() if k != rival_of(keys)}

        def respond(values: Floats) -> list[Response]:
            stacked = {k: np.concatenate([each] * len(values)) for k, each in others.items()}
            stacked[keys] = np.concatenate(_symmetric(keys, values))
            if not admitted(plan, keys, stacked).all():
                raise unchangeable(keys, "a value near this one needs a plan")
            found = self._columns(cohort, stacked).items()
            split = {place: each.reshape(len(values), -1) for place, each in found}
            return [{place: each[row] for place, each in split.items()} for row in range(len(values))]

        with suppress(SceneError):
            if self._engine.ensure_array_settings().is_derivable(keys):
                [base] = respond(value[None])
                derived = Derived(respond, value, base, self._is_offset)
                is_changed = is_derived and keys[-1] not in WEIGHTS  # a weight is the same if it is given
                unlike = derived.unlike(self._present(cohort, base)) if is_changed else None
                return Chain(derived, derived.quick(), unlike)
        return None

    def _present(self, cohort: Cohort, places: Iterable[Any]) -> Response:
        """Those columns, as the cohort has them."""
        held = self._columns(cohort, cohort.held) if cohort.held else {}
        planned = partial(self._variants.column_of, cohort.variants)
        return {k: held[k] if k in held else np.stack([planned(k)] * cohort.rows) for k in places}

    def _beside_arrays(self, cohort: Cohort, value: Floats, is_derived: bool) -> Chain | None:
        """By the plans of the cohort's variant, if its values in arrays have no bearing on the result."""
        if (value != value[0]).any() or any(overlap(self._keys, keys) for keys in cohort.held):
            return None
        if cohort.held and is_derived:
            return None
        chain, _, nearby = self._by_plans(cohort.variants[ACTING], value[:1], is_derived)
        if cohort.held:
            first = {keys: each[:1] for keys, each in cohort.held.items()}
            if self._columns(cohort, first).keys() & {*chain.slopes.blocks, *chain.slopes.doubtful}:
                return None
            if not all(admitted(nearby, keys, cohort.held).all() for keys in cohort.held):
                return None
        return chain

    def _by_plans(self, variant: Variant, value: Floats, is_derived: bool) -> _Planned:
        own, name = self._known.by_variant.setdefault(variant, {}), (self._keys, value.shape)
        if name not in own:
            own[name] = self._known.latest[name] = self._planned(variant, value, is_derived)
        return own[name]

    def _planned(self, variant: Variant, value: Floats, is_derived: bool) -> _Planned:
        """Linear slopes that were found for another value need one plan to check, or none."""
        others = [each for each in variant.assignments if each[0] != self._keys]
        plans = _Plans(self._variants, self._keys, others)
        actual = plans.response_of(variant)
        base = plans(value[None])[0] if is_derived else actual
        derived = Derived(plans, value, base, self._is_offset)
        unlike = derived.unlike(actual) if is_derived else {}
        last = self._known.latest.get((self._keys, value.shape))
        if last and (old := last.chain.slopes).is_linear:
            if last.others == others and last.chain.derived.extends_to(old, derived):
                return _Planned(Chain(derived, old, unlike), others, last.nearby)
            if (slopes := derived.checked(old.blocks)).doubtful.keys() <= old.doubtful.keys():
                return _Planned(Chain(derived, slopes, unlike), others, plans.last)
        return _Planned(Chain(derived, derived.quick(), unlike), others, plans.last)


class _Plans:
    """Responds to values of a setting by planning each, after the `others`."""

    last: Plan

    def __init__(self, variants: Variants, keys: Keys, others: list[Any]) -> None:
        self._variants, self._keys = variants, keys
        self._others = [each for each in others if each[0][: len(keys)] != keys]

    def __call__(self, values: Floats) -> list[Response]:
        responses = []
        for [value] in _symmetric(self._keys, values):
            variant = self._variants.find([*self._others, (self._keys, value.tolist())])
            responses.append(self.response_of(variant))
            self.last = variant.basis
        return responses

    def response_of(self, variant: Variant) -> Response:
        built = self._variants.built
        changes = {k: each for k, each in variant.changes.items() if built.effect(k) != Effect.HASTENS}
        return {**built.columns, **built.start, **changes, **variant.start}  # type: ignore[dict-item]


def _symmetric(keys: Keys, values: Floats) -> Floats:
    """`values` is (values, rows, ...)."""
    is_tensor = keys[-1] == "inertia" and values.shape[2:] == (3, 3)
    return 0.5 * (values + values.swapaxes(2, 3)) if is_tensor else values
