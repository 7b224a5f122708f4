"""A setting as a variable: as though `sim.set` had changed it just before the tape's first step."""

from collections.abc import Hashable

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.backend.memory import Effect
from mime_warp.core.settings import LARGEST
from mime_warp.model.commands import Track
from mime_warp.scene.overrides import Keys, shown
from mime_warp.simulation.gradients.outset import Cohort
from mime_warp.simulation.gradients.recorder import Recorder
from mime_warp.simulation.gradients.replica import Replica
from mime_warp.simulation.gradients.rewinding import Adjoints
from mime_warp.simulation.gradients.setting_slopes import Chain, SettingSlopes
from mime_warp.simulation.gradients.setting_values import given_value, is_whole_number, value_of
from mime_warp.simulation.gradients.variables import Chained, Named, summed_to
from mime_warp.simulation.parameters.admission import shape_of
from mime_warp.simulation.parameters.snapshots import Place
from mime_warp.simulation.parameters.variants import EASING, is_of_start


class Setting(Chained):
    if_unlike = (
        "it was not given, and no one value has the effect of leaving it out",
        "Give it a value, in the scene or by `sim.set`.",
    )

    def __init__(self, recorder: Recorder, keys: Keys) -> None:
        engine, self._outset, self._keys = recorder.engine, recorder.outset, keys
        self._named = Named(shown(keys), keys[1] if keys[0] == "nodes" else None)
        self._variants = variants = engine.ensure_variants()
        cohorts = self._outset.cohorts(variants.plain)
        values = [self._value_in(each) for each in cohorts]
        shape = np.broadcast_shapes(*(value.shape[1:] for value, _ in values))
        slopes = SettingSlopes(engine, keys)
        chains: list[tuple[Ints, Chain]] = []
        with self._named.moving():
            for cohort, (value, is_derived) in zip(cohorts, values, strict=True):
                whole = np.array([np.broadcast_to(row, shape) for row in value])
                chains += slopes.chains(cohort, whole, is_derived)
        super().__init__(recorder, self._named, shape, chains)
        self._given_shape = shape
        if shape_of(engine.plan, keys) is not None:  # each such has one shape, however it was given
            given = given_value(cohorts[0], keys)
            self._given_shape = self._outset.shapes.get(keys, shape if given is None else np.shape(given))
        moved = {target for _, chain in chains for target in (*chain.slopes.blocks, *chain.slopes.doubtful)}
        effects = {variants.built.effect(each) for each in moved if isinstance(each, Place)}
        self._moves_start = is_of_start(engine.plan, keys) or (
            Effect.SHAPES in effects and keys[-1] not in EASING
        )
        if self._moves_start and not self._outset.is_fresh.all():
            why = f"it belongs to the start, which world {np.argmin(self._outset.is_fresh)} had left"
            raise self._named.refusal(why, "Reset before the tape, or ask for a port that `sim.write` takes.")

    def _value_in(self, cohort: Cohort) -> tuple[Floats, bool]:
        keys = self._keys
        if is_whole_number(self._variants.plain.basis, keys):
            raise self._named.refusal("it is a whole number", "Leave it out, or compare runs.")
        value, is_derived = value_of(self._variants, cohort, keys)
        if value is not None and (np.abs(value) < LARGEST).all():
            return value, is_derived
        if value is not None:
            raise self._named.refusal("it sets no limit", "Give it a finite value.")
        if isinstance(given := given_value(cohort, keys), Track):
            raise self._named.refusal("it is a track", f"Ask for '{keys[1]}/{keys[2]}', at each step.")
        if given is None:
            if len(keys) > 3:  # a build says best what is wrong with a name within a table
                self._variants.find([(keys, 1.0)])
            raise self._named.refusal("it has no value", "Give it one, in the scene or by `sim.set`.")
        raise self._named.refusal("it is not a number", "Name a number, or an array of them.")

    def gradient(self, replica: Replica, adjoints: Adjoints) -> Floats:
        result = super().gradient(replica, adjoints)
        if self._keys[-1] == "inertia" and (self._shape, self._given_shape) == ((3, 3), (3,)):
            return result.diagonal(axis1=1, axis2=2).copy()
        return summed_to(result, (len(result), *self._given_shape))

    def _is_own(self, target: Hashable) -> bool:
        return self._keys[0] == "nodes" and target == self._keys[1:]

    def _adjoints(
        self, replica: Replica, adjoints: Adjoints, target: Hashable, worlds: Ints, entries: Ints
    ) -> Floats:
        """A world that has left its start, or was written to, does not follow a change of that."""
        found = super()._adjoints(replica, adjoints, target, worlds, entries)
        if isinstance(target, Place):
            is_of_start = self._variants.built.effect(target) in (Effect.SHAPES, Effect.PLACES)
            return found * self._outset.is_fresh[worlds, None] if is_of_start else found
        if self._is_own(target):
            return found
        assert isinstance(target, tuple)
        follows = self._outset.has_start(self._variants, target)[worlds]
        if self._moves_start and replica.locate(target).among == "state" and found[~follows].any():
            path = "/".join(target)
            raise self._named.refusal(
                f"it gives the start of '{path}', which was written", "Ask for the port."
            )
        return np.asarray(found * follows[:, None])
