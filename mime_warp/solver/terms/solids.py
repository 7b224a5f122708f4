"""The elastic energy of soft bodies, which their tets share with their vertices' patches."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import warp as wp
from numpy.typing import NDArray

from mime_warp.arrays import Bools, Ints
from mime_warp.backend.active_lists import ActiveList
from mime_warp.backend.memory import Array, Role, make, records
from mime_warp.geometry.smoothing import shape_gradients
from mime_warp.kernels.adjoint import solids
from mime_warp.kernels.base.algebra import f64, mat33, vec3
from mime_warp.kernels.elastic import guesses, patches, tets
from mime_warp.kernels.elastic.isotropic import ProjectedHessian
from mime_warp.model.bodies import SoftModel
from mime_warp.solver.layout.placement import Placement
from mime_warp.solver.terms.term import SolverContext
from mime_warp.solver.terms.tets import TetElasticity, TetMeshAtRest

# Tets begin to lock at a lambda of this many times their mu, which is a Poisson's ratio of 1/3. They keep no
# more, and less where their share is small, since such a mesh is coarse.
LOCKING_LAMBDA = 2.0


class SolidElasticity(TetElasticity):
    def __init__(self, context: SolverContext, material: str, bodies: Sequence[Placement[SoftModel]]) -> None:
        super().__init__(context, material, [_tets_of(each) for each in bodies])
        self.assembly.add_products()
        memory, count = self.launch.memory, len(self._tets.items)
        self._tets.dilations = make(
            tets.Dilations,
            values=memory.scratch(count, f64),
            rates=memory.scratch(count, f64),
            gradients=memory.scratch(4 * count, vec3),
        )
        self._tets.modelled_stresses = memory.scratch(count, mat33)
        self._any_pushed, self._sweeps = memory.scratch(1, int), memory.scratch(1, int)
        layout = _joined(bodies)
        items, members = layout.items, layout.members
        centres = items["particle"].copy()
        self._active_patches = self.island_set.active_list_at(centres)
        self._patches = make(
            patches.Patches,
            items=memory.parameter(
                "patches", items, patches.Patch, worlds=lambda: self.layout.particle_worlds()[centres]
            ),
            member_starts=memory.constant(np.append(0, layout.member_counts.cumsum()), int),
            members=memory.constant(members, patches.Member),
            mirrors=memory.constant(layout.mirrors, patches.Mirror),
            tet_starts=memory.constant(np.append(0, layout.tet_counts.cumsum()), int),
            tets=memory.constant(layout.tets, int),
            tet_members=memory.constant(layout.tet_members, wp.vec4i),
            dilation_gradients=memory.scratch(len(members), vec3),
            mirrored_gradients=memory.constant(members["gradient"][layout.mirrors["member"]], vec3),
            mirrored_dilation_gradients=memory.scratch(len(members), vec3),
            modelled_stresses=memory.scratch(len(items), mat33),
            hessians=memory.scratch(len(items), ProjectedHessian),
            loads=memory.scratch(len(items), patches.Load),
            load_changes=memory.scratch(len(items), patches.Load),
        )
        own, dilations = self._patches, self._tets.dilations
        memory.leave_untraced(dilations.values, dilations.rates, dilations.gradients)
        memory.leave_untraced(own.dilation_gradients, own.mirrored_dilation_gradients)
        memory.leave_untraced(own.hessians, own.loads, own.load_changes)

    def active_lists(self) -> Iterable[ActiveList]:
        return [*super().active_lists(), self._active_patches]

    def mend_guess(self) -> None:
        self.launch.clear(self._sweeps)
        self._find_pushes()
        self.launch.repeat(self._any_pushed, self._push)

    def _find_pushes(self) -> None:
        self.launch.clear(self._any_pushed)
        given = self.particles, self.islands, self._tets, self.assembly.elements
        self.launch(guesses.find_pushes, self._active.whole, *given, self._any_pushed)

    def _push(self) -> None:
        given = self.particles, self._tets, self.assembly.elements
        self.launch(guesses.apply_pushes, self.layout.particle_count, *given)
        self._find_pushes()
        self.launch(guesses.count_sweep, 1, self._sweeps, self._any_pushed)

    def _by_patch(self, kernel: Any, *arguments: Any) -> None:
        self.launch(kernel, self._active_patches.extent, self.particles, self.islands, *arguments)

    def linearise(self) -> None:
        super().linearise()
        self._by_patch(self._material.linearise_patches, self._tets.dilations, self._patches)
        self._by_patch(patches.gather_patch_forces, self._patches, self.assembly.sums)

    def multiply(self, direction: Array) -> None:
        self._by_patch(patches.find_load_changes, direction, self._patches)
        self._by_patch(patches.gather_patch_products, self._patches, self.assembly.sums)

    def evaluate(self, step: Array) -> None:
        super().evaluate(step)
        given = step, self._tets.dilations, self._patches, self.assembly.sums
        self._by_patch(self._material.evaluate_patches, *given)

    def _patch_arrays(self) -> dict[str, Array]:
        memory, own, count = self.launch.memory, self._patches, len(self._tets.items)
        zeros, listed = partial(memory.zeros, Role.GRADIENT), own.tets.numpy()
        owners = np.arange(len(own.items)).repeat(np.diff(own.tet_starts.numpy()))
        patches_of = np.full((count, 4), -1)
        patches_of[np.unique(listed)] = owners[np.argsort(listed, kind="stable")].reshape(-1, 4)
        return {
            "dilations": zeros(count, f64),
            "patches_of": memory.upload(Role.GRADIENT, patches_of, wp.vec4i),
            "patch_metrics": zeros(len(own.items), mat33),
            "loads": zeros(len(own.items), patches.Load),
        }

    def _strain(self, is_end: int) -> None:
        super()._strain(is_end)
        given = self.particles, self.islands, self._patches, self._solids
        self.launch(self._traced.load_patches, self._active_patches.extent, is_end, *given)

    def balance(self) -> None:
        super().balance()
        self._by_patch(solids.gather_patch_forces, self._patches, self._solids, self.assembly.sums)


class SharedModuli(NamedTuple):
    """In Pa. They add up to the body's, so a uniform strain has the material's own energy."""

    of_tets: tuple[float, float]  # mu and lambda
    of_patches: tuple[float, float]
    of_dilation: float  # the rest of lambda


def _shared_moduli(model: SoftModel) -> SharedModuli:
    (mu, lam), share = model.lame, model.tet_share
    if model.plasticity:
        # Plastic flow keeps the volume, and meets far less than mu. A greater bulk modulus would lock.
        bulk, of_shear = lam + 2.0 / 3.0 * mu, -2.0 / 3.0 * mu
        kept = share * min(sum(model.plasticity), bulk, -of_shear)
        of_patches = (1.0 - share) * mu, (1.0 - share) * of_shear
        return SharedModuli((share * mu, share * of_shear + kept), of_patches, bulk - kept)
    in_tets = share * min(lam, LOCKING_LAMBDA * share * mu)
    in_patches = (1.0 - share) * min(lam, 0.0)
    return SharedModuli((share * mu, in_tets), ((1.0 - share) * mu, in_patches), max(lam - in_tets, 0.0))


def _further_moduli(model: SoftModel, share: float) -> tuple[float, float]:
    first, second = model.plasticity or model.stiffening
    return share * first, share * second


def stiffness_over_tets(model: SoftModel) -> float:
    """How many times stiffer the body is than its tets alone, when it is stretched along one axis only."""
    (mu, lam), (tet_mu, tet_lam) = model.lame, _shared_moduli(model).of_tets
    return (2.0 * mu + lam) / (2.0 * tet_mu + tet_lam)


def _tets_of(body: Placement[SoftModel]) -> TetMeshAtRest:
    model = body.model
    points, moduli = model.surface.vertices[model.tets], _shared_moduli(model).of_tets
    further = _further_moduli(model, model.tet_share)
    return TetMeshAtRest(
        body, model.tets, points, moduli, barrier=sum(model.lame), damping=model.damping, further=further
    )


class PatchLayout(NamedTuple):
    """The constant arrays of `Patches`, with counts for each patch in place of starts."""

    items: NDArray[Any]
    member_counts: Ints
    members: NDArray[Any]
    mirrors: NDArray[Any]
    tet_counts: Ints
    tets: Ints
    tet_members: Ints

    def moved(self, particle: int, tet: int, patch: int, member: int) -> "PatchLayout":
        """With these first numbers."""
        items, members, mirrors = self.items.copy(), self.members.copy(), self.mirrors.copy()
        items["particle"] += particle
        members["particle"] += particle
        mirrors["patch"] += patch
        mirrors["member"] += member
        return self._replace(
            items=items,
            members=members,
            mirrors=mirrors,
            tets=self.tets + tet,
            tet_members=self.tet_members + member,
        )


def _layout_of(model: SoftModel, pinned: Bools) -> PatchLayout:
    """Of one copy. A tet whose corners are all `pinned` is left out, or it would dilute the mean strain."""
    numbers = np.flatnonzero(~pinned[model.tets].all(axis=1))
    volumes, gradients = shape_gradients(model.surface.vertices[model.tets[numbers]])
    centres, corners = np.unique(model.tets[numbers], return_inverse=True)
    count, order = len(centres), np.argsort(corners.ravel(), kind="stable")
    moduli = _shared_moduli(model)
    items = records(patches.Patch, count, particle=centres, lam=moduli.of_dilation)
    items["volume"] = np.bincount(corners.ravel(), volumes.repeat(4) / 4.0)
    material = items["material"]
    material["moduli"]["mu"], material["moduli"]["lam"] = moduli.of_patches
    material["moduli"]["further"][:, :2] = _further_moduli(model, 1.0 - model.tet_share)
    material["damping"] = model.damping
    # Each pair of a tet's corners makes the second a member of the first one's patch.
    pairs, places = np.unique(corners[:, :, None] * count + corners[:, None], return_inverse=True)
    owners, others = np.divmod(pairs, max(count, 1))
    members = records(patches.Member, len(pairs), particle=centres[others])
    weights = volumes[:, None] / (4.0 * items["volume"][corners])
    np.add.at(members["gradient"], places, weights[:, :, None, None] * gradients[:, None])
    listed = np.searchsorted(pairs, others * count + owners)
    return PatchLayout(
        items,
        np.bincount(owners),
        members,
        records(patches.Mirror, len(pairs), patch=others, member=listed),
        np.bincount(corners.ravel()),
        numbers[order // 4],
        places.reshape(-1, 4)[order],
    )


def _joined(bodies: Sequence[Placement[SoftModel]]) -> PatchLayout:
    """Of every copy in every world, in the order of their tets."""
    layouts, tet, patch, member = [], 0, 0, 0
    for body in bodies:
        patterns, pattern_of = np.unique(body.model.pinned, axis=0, return_inverse=True)
        own = [_layout_of(body.model, each) for each in patterns]
        for (_, copy), first in np.ndenumerate(body.particles):
            layouts.append(layout := own[pattern_of[copy]].moved(int(first), tet, patch, member))
            tet += len(body.model.tets)
            patch += len(layout.items)
            member += len(layout.members)
    # Unless it is given their type, NumPy drops the padding of records.
    return PatchLayout(*(np.concatenate(each, dtype=each[0].dtype) for each in zip(*layouts, strict=True)))
