"""Trees of many links, which are solved by recursion."""

import numpy as np
import pinocchio as pin
import pytest
from scenes import ANGLES, RATES, scene_of

import mime_warp as mw
from mime_warp.runtime.mechanism_tables import MechanismTables


def random_urdf(folder, seed, links):
    """Hinges and sliders on any axis. Each link hangs from one of the three before it."""
    rng, parts = np.random.default_rng(seed), []

    def numbers(low, high):
        return " ".join(map(str, rng.uniform(low, high, 3)))

    for k in range(links):
        mass = 10 ** rng.uniform(-1, 1)
        x, y, z = mass * rng.uniform(1e-3, 2e-3, 3)
        parts.append(
            f'<link name="l{k}"><inertial><origin xyz="{numbers(-0.02, 0.02)}"/><mass value="{mass}"/>'
            f'<inertia ixx="{x}" iyy="{y}" izz="{z}" ixy="0" ixz="0" iyz="0"/></inertial>'
            '<collision><geometry><box size="0.05 0.04 0.03"/></geometry></collision></link>'
        )
        if k:
            parts.append(
                f'<joint name="j{k}" type="{"prismatic" if k % 5 == 0 else "revolute"}">'
                f'<parent link="l{rng.integers(max(0, k - 3), k)}"/><child link="l{k}"/>'
                f'<origin xyz="{numbers(-0.1, 0.1)}" rpy="{numbers(-3, 3)}"/><axis xyz="{numbers(-1, 1)}"/>'
                '<limit lower="-9" upper="9" effort="0" velocity="0"/></joint>'
            )
    (path := folder / "tree.urdf").write_text(f'<robot name="tree">{"".join(parts)}</robot>')
    return path


@pytest.mark.parametrize(("seed", "links"), [(0, 14), (1, 40), (2, 120)])
def test_forward_dynamics_equal_pinocchios(tmp_path, seed, links):
    urdf, dt = random_urdf(tmp_path, seed, links), 1e-9
    q, v = np.random.default_rng(seed).uniform(-0.5, 0.5, (2, links - 1))
    arm = mw.Arm(urdf=urdf, collide=False, joint_positions=q, joint_velocities=v)
    sim, model = scene_of({"robot": arm}, dt=dt).build(), pin.buildModelFromUrdf(str(urdf))
    sim.step()
    order = np.argsort([model.joints[model.getJointId(name)].idx_v for name in sim.names("robot").joints])
    theirs = pin.aba(model, model.createData(), q[order], v[order], np.zeros(links - 1))
    ours = ((sim.read("robot", RATES)[0, 0] - v) / dt)[order]
    assert np.linalg.norm(ours - theirs) < 1e-6 * np.linalg.norm(theirs)


@pytest.mark.parametrize("seed", range(3))
def test_a_driven_tree_lands_as_with_a_dense_matrix(tmp_path, monkeypatch, seed):
    def landed():
        arm = mw.Arm(urdf=random_urdf(tmp_path, seed, 20), floating=True, self_collide=False)
        drives = mw.Drive(joint="robot", stiffness=200, damping=5, effort=8, target=0.05)
        height = scene_of({"robot": arm}).build().surface().vertices[:, 2].min() - 0.002
        nodes = {"floor": mw.HalfSpace(position=(0, 0, height)), "robot": arm, "drives": drives}
        sim = scene_of(nodes, dt=0.005, tolerance=1e-6).build()
        sim.step(30)
        assert sim.report()["max_contacts"] > 0
        return sim.read("robot", ANGLES)

    recursive = landed()
    monkeypatch.setattr(MechanismTables, "most_dense_freedoms", 1000)
    dense = landed()
    assert not np.array_equal(recursive, dense) and np.abs(dense).max() > 0.02
    assert recursive == pytest.approx(dense, abs=1e-5)
