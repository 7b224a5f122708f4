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


def knot_row():
    sim, model = knot.scene.build("cpu", threads=1), peer_model(knot.scene)
    data, ends = mujoco.MjData(model), model.flex_vertbodyid[[0, -1]]
    sim.step()
    sim.reset()

    def theirs(steps):
        for _ in range(steps):
            data.xfrc_applied[ends, 0] = np.array([-1, 1]) * knot.PULL * data.time / knot.scene.duration
            mujoco.mj_step(model, data)

    seconds = in_turn([sim.step, theirs], round(knot.scene.duration / knot.scene.dt))
    surface = sim.surface()
    require_sound(surface.vertices, surface.triangles, floor=-np.inf)
    taken = (knot.taken_up(each) for each in (sim.read("rope", "mesh.positions")[0, 0], data.flexvert_xpos))
    remarks = (
        f"{unconverged(sim)}; the knots take up {' and '.join(f'{each:.1f}' for each in taken)} diameters"
    )
    return Row(f"`knot`, {knot.SEGMENTS} segments", "MuJoCo's IPC", *seconds, 2, remarks=remarks)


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
        knot_row(),
        Row("a wire of 2,000 segments", "one of 200", *seconds, most=12, remarks=unconverged(*sims)),
    ]


if __name__ == "__main__":
    print(table(rows()))
