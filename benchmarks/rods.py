"""Times the knot beside the same rod in MuJoCo's IPC, and a wire of 2,000 segments beside one of 200."""

import time

import mujoco
import numpy as np
from results import Row, require_sound, table, unconverged

import mime_warp as mw
from mime_warp.examples import knot

SOLVER = "Newton"  # MuJoCo's faster one here
STEPS_IN_TURN = 10  # so that a busy moment of the machine slows both


def peer_model(scene):
    """Its rods do not stretch. Its grips are the masses of the two last points."""
    rope = scene.nodes["rope"]
    mass = rope.density * np.pi * knot.RADIUS**2 * knot.along[-1]
    spec = mujoco.MjSpec.from_string(f"""
    <mujoco>
      <option timestep="{scene.dt}" gravity="0 0 0" integrator="discrete" solver="{SOLVER}" tolerance="1e-6"/>
      <size memory="200M"/>
      <worldbody>
        <flexcomp name="rope" type="direct" dim="1" radius="{knot.RADIUS}" mass="{mass}"
                  point="{" ".join(map(str, rope.points.ravel()))}">
          <edge equality="true" solref="0.003 1" solimp="0.99 0.999 0.001"/>
          <elasticity young="{rope.young}" shear="{rope.young / (2 + 2 * rope.poisson)}"
                      damping="{rope.damping}" section="circle"/>
          <contact ipc="true" selfcollide="auto" condim="3" friction="{knot.FRICTION}"/>
        </flexcomp>
      </worldbody>
    </mujoco>""")
    for end in (0, knot.SEGMENTS):
        spec.body(f"rope_{end}").mass += knot.GRIP_MASS
    return spec.compile()


def in_turn(steppers, steps):
    """The seconds of CPU time that each takes for a step."""
    seconds = np.zeros(len(steppers))
    for _ in range(steps // STEPS_IN_TURN):
        for index, step in enumerate(steppers):
            started = time.process_time()
            step(STEPS_IN_TURN)
            seconds[index] += time.process_time() - started
    return seconds / steps


class Peer:
    def __init__(self, dt):
        self.model = peer_model(knot.scene)
        self.model.opt.timestep, self.data = dt, mujoco.MjData(self.model)

    def step(self, steps):
        """So many of the scene's steps."""
        data, ends = self.data, self.model.flex_vertbodyid[[0, -1]]
        for _ in range(round(steps * knot.scene.dt / self.model.opt.timestep)):
            data.xfrc_applied[ends, 0] = np.array([-1, 1]) * knot.PULL * data.time / knot.scene.duration
            mujoco.mj_step(self.model, data)


def knot_rows():
    """At the scene's step MuJoCo's rope gains energy and flies slack, so it also runs at half of that."""
    sim, dt = knot.scene.build("cpu", threads=1), knot.scene.dt
    sim.step()
    sim.reset()
    peers = Peer(dt), Peer(dt / 2)
    ours, *theirs = in_turn([each.step for each in (sim, *peers)], round(knot.scene.duration / dt))
    surface = sim.surface()
    require_sound(surface.vertices, surface.triangles, floor=-np.inf)
    taken = knot.taken_up(sim.read("rope", "mesh.positions")[0, 0])
    for peer, seconds in zip(peers, theirs, strict=True):
        remarks = (
            f"{unconverged(sim)}; the knots end {taken:.1f} and "
            f"{knot.taken_up(peer.data.flexvert_xpos):.1f} diameters long"
        )
        against = f"MuJoCo's IPC at {1e3 * peer.model.opt.timestep:g} ms"
        yield Row(f"`knot`, {1e3 * dt:g} ms of it", against, ours, seconds, 2, remarks=remarks)


def swinging(segments):
    """A metre of steel wire, which is clamped level and let go."""
    scene, points = mw.Scene(dt=5e-3), np.outer(np.linspace(0, 1, segments + 1), [1, 0, 0])
    steel = {"young": 2e11, "density": 7800, "radius": 2e-4}
    scene.add("wire", mw.Rod(points=points, pins=[{"vertices": [0, 1]}], **steel))
    sim = scene.build("cpu", threads=1)
    sim.step()
    return sim


def rows():
    sims = swinging(2000), swinging(200)
    seconds = in_turn([sim.step for sim in sims], 200)
    return [
        *knot_rows(),
        Row("a wire of 2,000 segments", "one of 200", *seconds, most=12, remarks=unconverged(*sims)),
    ]


if __name__ == "__main__":
    print(table(rows()))
