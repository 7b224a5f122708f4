"""`sim.contacts`: the contacts that bore a load in the last step."""

from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.backend.memory import records
from mime_warp.core.faults import guarded
from mime_warp.geometry.poses import pose_of
from mime_warp.kernels.types.contacts import ContactReading
from mime_warp.simulation.arguments import chosen_worlds
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.geometry import copy_names, with_triangles
from mime_warp.solver.layout.layout import SolverLayout
from mime_warp.solver.layout.pieces import piece_names

COLUMNS = ("position", "normal", "force", "distance")


@guarded("reading the contacts")
def contacts(engine: Engine, world: int) -> dict[str, Any]:
    """Its `owners` are those of the collision surface, and then the half-spaces."""
    index, solver = int(chosen_worlds([world], engine.worlds)[0]), engine.stepper.solver
    models = with_triangles(engine.plan.models)
    models |= {name: model for name, model in engine.plan.models.items() if model.collides}
    owners: list[str] = []
    owner_of = np.full(solver.layout.body_count if solver else 0, -1)
    for name, model in models.items():
        for piece in piece_names(name, model) if solver else ():
            assert solver
            owner_of[solver.layout.placements[piece].bodies[index]] = len(owners) + np.arange(
                len(model.poses)
            )
        owners += copy_names(name, model)
    found = records(ContactReading, 0)
    if solver:
        found = solver.contacts.read_at(engine.stepper.clock, _particle_poses(engine, solver.layout, index))
        found = found[(found["bodies"][:, 0] >= 0) & found["force"].any(axis=1)]
        found = found[owner_of[found["bodies"][:, 0]] >= 0]
    a, b = owner_of[found["bodies"]].T.copy()
    return {"a": a, "b": b, **{name: np.array(found[name]) for name in COLUMNS}, "owners": owners}


def _particle_poses(engine: Engine, layout: SolverLayout, world: int) -> Floats:
    """(particles, 7), from the ports of one `world`. The solver's own are lost in a checkpoint."""
    poses, moving = pose_of(np.zeros((layout.particle_count, 3))), engine.moving_bodies(world)
    for name, model in engine.plan.models.items():
        for piece in piece_names(name, model) if name in layout.placements else ():
            firsts = layout.placements[piece].particles[world]
            if model.motion == "deformable":
                poses[firsts[:, None] + np.arange(moving[name].shape[1]), :3] = moving[name]
            else:
                poses[firsts] = moving.get(name, model.poses)
    return poses
