"""Carries states between MuJoCo and a scene that was loaded from the same file."""

import mujoco
import numpy as np
from scenes import ANGLES, RATES
from scipy.spatial.transform import Rotation

from mime_warp.importers.scene_file import read_scene

FREE, BALL = 0, 1
SMOOTH = (
    '<option><flag contact="disable" limit="disable" equality="disable" frictionloss="disable"/></option>'
)


def turn(quaternion):
    return Rotation.from_quat(quaternion, scalar_first=True)


def quaternion(rotation):
    return rotation.as_quat(scalar_first=True)


class Peer:
    def __init__(self, path):
        self.path, self.model = path, mujoco.MjModel.from_xml_path(str(path))
        self.data = mujoco.MjData(self.model)

    def scene(self, *assignments):
        return read_scene(self.path, assignments)

    def _joints(self, sim):
        """Each joint, its node, and its columns there, which are None if it is a floating root's."""
        model, taken = self.model, {}
        for joint in range(model.njnt):
            root = model.body_rootid[model.jnt_bodyid[joint]]
            node, type = model.body(root).name or f"body_{root}", model.jnt_type[joint]
            first, count = taken.get(node, 0), {FREE: 6, BALL: 3}.get(type, 1)
            if type == FREE and "body.pose" in sim._engine.plan.nodes[node].ports.readable:
                yield model.joint(joint), node, None
            else:
                taken[node] = first + count
                yield model.joint(joint), node, slice(first, first + count)

    def give(self, sim, world=0):
        """Write its state into a world."""
        model, values = self.model, {}
        for joint, node, columns in self._joints(sim):
            q, v, body = (
                self.data.qpos[joint.qposadr[0] :],
                self.data.qvel[joint.dofadr[0] :],
                joint.bodyid[0],
            )
            if columns is None:
                arm, spin = turn(q[3:7]).apply([model.body_ipos[body], v[3:6]])
                values[f"{node}/body.pose"] = [*q[:3] + arm, *q[3:7]]
                values[f"{node}/body.twist"] = [*v[:3] + np.cross(spin, arm), *spin]
                continue
            if joint.type[0] == FREE:
                vector = (turn(q[3:7]) * turn(model.body_quat[body]).inv()).as_rotvec()
                own = [*q[:3], *vector], [*v[:3], *turn(q[3:7]).apply(v[3:6])]
            else:
                own = (
                    (turn(q[:4]).as_rotvec(), turn(q[:4]).apply(v[:3]))
                    if joint.type[0] == BALL
                    else (q[0], v[0])
                )
            for port, value in zip((ANGLES, RATES), own, strict=True):
                values.setdefault(f"{node}/{port}", sim.read(node, port)[world, 0])[columns] = value
        sim.write(values, worlds=[world])
        if model.nu:
            sim.command("actuators", "control", self.data.ctrl, worlds=[world])

    def state_of(self, sim, world=0):
        """A world's `qpos` and `qvel`."""
        model, positions, velocities = self.model, [], []
        for joint, node, columns in self._joints(sim):
            ports = (ANGLES, RATES) if columns else ("body.pose", "body.twist")
            q, v = (sim.read(node, port)[world, 0, columns or slice(None)] for port in ports)
            if columns is None:
                arm = turn(q[3:]).apply(model.body_ipos[joint.bodyid[0]])
                q, v = (
                    [*q[:3] - arm, *q[3:]],
                    [*v[:3] - np.cross(v[3:], arm), *turn(q[3:]).inv().apply(v[3:])],
                )
            elif joint.type[0] == FREE:
                rotation = Rotation.from_rotvec(q[3:]) * turn(model.body_quat[joint.bodyid[0]])
                q, v = [*q[:3], *quaternion(rotation)], [*v[:3], *rotation.inv().apply(v[3:])]
            elif joint.type[0] == BALL:
                q, v = quaternion(Rotation.from_rotvec(q)), Rotation.from_rotvec(q).inv().apply(v)
            positions.extend(q)
            velocities.extend(v)
        return np.array(positions), np.array(velocities)

    def take(self, sim, world=0):
        self.data.qpos[:], self.data.qvel[:] = self.state_of(sim, world)
        mujoco.mj_fwdPosition(self.model, self.data)

    def random_controls(self, rng, excess=1.0):
        """Within `excess` times each range."""
        low, high = np.where(
            self.model.actuator_ctrllimited[:, None], self.model.actuator_ctrlrange, (-1, 1)
        ).T
        return 0.5 * (low + high + excess * (high - low) * rng.uniform(-1, 1, self.model.nu))

    def acceleration_error(self, states=3, dt=5e-8):
        """At seeded states and controls: the greatest difference, over MuJoCo's greatest acceleration.

        Ours are extrapolated to a step of no length, from single steps of 1, 2 and 4 times `dt`.
        """
        model, data, rng = self.model, self.data, np.random.default_rng(0)
        sims = [self.scene(f"world.dt={each * dt}").build(worlds=states) for each in (1, 2, 4)]
        wanted, before = [], []
        for world in range(states):
            mujoco.mj_resetData(model, data)
            mujoco.mj_integratePos(model, data.qpos, rng.normal(size=model.nv), 0.3)
            data.qvel[:], data.ctrl[:] = rng.normal(size=model.nv), self.random_controls(rng, 1.3)
            mujoco.mj_forward(model, data)
            wanted.append(data.qacc.copy())
            before.append(data.qvel.copy())
            for sim in sims:
                self.give(sim, world)
        changes = []
        for sim in sims:
            sim.step()
            changes.append(np.array([self.state_of(sim, world)[1] for world in range(states)]) - before)
        found = (8.0 / 3.0 * changes[0] - changes[1] + changes[2] / 12.0) / dt
        return (np.abs(found - wanted).max(axis=1) / np.abs(wanted).max(axis=1)).max()
