"""Warns where a body in a fluid of unknown density may move too fast for Stokes drag."""

import math

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.geometry.mass import WATER
from mime_warp.graph.references import NodeReference
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import draft_of
from mime_warp.kinds.immersed import Immersed
from mime_warp.kinds.permanent_magnet import PermanentMagnet, exposures_of
from mime_warp.kinds.wrench import Wrench
from mime_warp.model.commands import Track, peak_of, samples_of

MOST_REYNOLDS = 5.0


def check_reynolds(
    context: Context, on: NodeReference, viscosity: float, shape: Immersed, flow: Floats | Track
) -> None:
    """Note a high Reynolds number, from the body's start speed and the steady speeds of its loads.

    `flow` is in m/s.
    """
    draft, body = draft_of(context), context.nodes[on.node]
    resistance, mass = viscosity * shape.resistance, sum(each.model.masses[0] for each in shape.pieces)
    pushes = [law for _, law in draft.laws_on(on, Wrench)]
    weight = mass * np.linalg.norm(context.gravity)
    sliding, turning = (np.linalg.eigvalsh(resistance[k : k + 3, k : k + 3])[0] for k in (0, 3))
    speed = (weight + sum(peak_of(law.force, (3,)) for law in pushes)) / sliding
    spin = sum(peak_of(law.torque, (3,)) for law in pushes) / turning
    for _, magnet in draft.laws_on(on, PermanentMagnet):
        for each in exposures_of(magnet, draft):
            if math.isfinite(each.force):
                speed += each.force / sliding
                spin += min(each.rate, each.torque / turning)
    velocities = np.reshape(getattr(body, "velocity", np.zeros(3)), (-1, 1, 3))
    if len(velocities) > 1:
        velocities = velocities[on.rows]
    speed = max(speed, np.linalg.norm(velocities - samples_of(flow, (3,)).values, axis=2).max())
    spin = max(spin, peak_of(getattr(body, "angular_velocity", np.zeros(3)), (3,)))
    reynolds = WATER * max(speed, shape.radius * spin) * 2.0 * shape.radius / viscosity
    if reynolds > MOST_REYNOLDS:
        rounded = float(f"{reynolds:.2g}")
        context.note(
            f"'{on.node}' may reach a Reynolds number of {rounded:g}, in a fluid of {WATER:g} kg/m^3. "
            "Stokes drag holds below about 1, and is too weak above. Give a `fluid_density` to go beyond it."
        )
