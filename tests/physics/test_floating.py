"""Whatever its drives do, a thing that floats keeps its momentum."""

import numpy as np
import pinocchio as pin
import pytest
from scenes import ANGLES, NO_GRAVITY, RATES, G, axes_of, bare, box, first, on_floor, scene_of

import mime_warp as mw

POSE, TWIST = "body.pose", "body.twist"


def momenta(sim, names):
    """The centre of mass, its velocity, and the angular momentum about it; and a scale for the last."""
    rows = []
    for name in names:
        model = sim._engine.plan.models[name]
        for pose, twist in zip(sim.read(name, POSE)[0], sim.read(name, TWIST)[0], strict=True):
            axes = axes_of(pose)
            rows.append(
                [model.masses.sum(), *pose[:3], *twist[:3], *axes @ model.inertia @ axes.T @ twist[3:]]
            )
    masses, places, velocities, spins = np.split(np.array(rows), [1, 4, 7], axis=1)
    center, velocity = (np.average(each, axis=0, weights=masses[:, 0]) for each in (places, velocities))
    parts = spins + masses * np.cross(places - center, velocities - velocity)
    return center, velocity, parts.sum(axis=0), np.linalg.norm(parts, axis=1).sum()


def drift(sim, measure, steps, gravity=0.0, act=lambda step: None, axes=slice(None)):
    """The worst of the centre from its path [m], and of the angular momentum as a fraction."""
    center, velocity, spin, scale = measure()
    off, turned = 0.0, 0.0
    for step in range(steps):
        act(step)
        sim.step()
        time, now = sim.time[0], measure()
        path = center + time * velocity - (0, 0, gravity * time**2 / 2)
        off, scale = max(off, np.linalg.norm((now[0] - path)[axes])), max(scale, now[3])
        turned = max(turned, np.linalg.norm((now[2] - spin)[slice(None) if axes == slice(None) else 2]))
    assert sim.report()["unconverged_steps"] == 0
    return off, turned / scale


def bars(height=0.0, **start):
    return {
        "bars": mw.RigidInertial(
            shape=box(0.2, 0.03, 0.05), position=[(-0.11, 0, height), (0.11, 0, height)], **start
        ),
        "hinge": mw.Joint(
            type="hinge", a={"node": "bars", "copy": 0}, b={"node": "bars", "copy": 1}, anchor_a=(0.11, 0, 0)
        ),
        "fold": mw.Drive(joint="hinge", target=1.5),
    }


@pytest.mark.parametrize("dt", [0.001, 0.01, 0.05])
def test_two_bars_that_fold_on_ice_stay_where_they_are(dt, record_property):
    sim = on_floor({"dt": dt}, friction=0, **bars(0.0256)).build()
    off, turned = drift(sim, lambda: momenta(sim, ["bars"]), 200, axes=slice(2))
    record_property("m, and fraction", (off, turned))
    assert first(sim, "hinge", ANGLES) == pytest.approx(1.5, abs=1e-3)
    assert off < 1e-6 * 0.4 and turned < 1e-3


@pytest.mark.parametrize("dt", [0.002, 0.02])
def test_a_thrown_snake_that_strikes_itself_keeps_its_momenta(dt, record_property):
    random, places = np.random.default_rng(0), [(0.12 * k, 0, 0) for k in range(5)]
    nodes = {"links": mw.RigidInertial(shape=box(0.1, 0.03, 0.03), position=places, velocity=(1, 2, 3))}
    for k in range(4):
        ends = {"a": {"node": "links", "copy": k}, "b": {"node": "links", "copy": k + 1}}
        nodes[f"joint{k}"] = mw.Joint(type="hinge", anchor_a=(0.06, 0, 0), axis=(0, 0.1 * k, 1), **ends)
        nodes[f"drive{k}"] = mw.Drive(joint=f"joint{k}", effort=0.2)
    sim = scene_of(nodes, dt=dt).build()

    def writhe(step):
        for k in range(4 * (step % round(0.2 / dt) == 0)):
            sim.command(f"drive{k}", "target", random.uniform(1, 2.6))

    off, turned = drift(sim, lambda: momenta(sim, ["links"]), round(2 / dt), G, writhe)
    record_property("m, and fraction", (off, turned))
    assert sim.report()["max_contacts"] > 0
    assert off < 1e-6 * 0.6 and turned < 1e-3


@pytest.mark.parametrize("spin", [(0, 20, 0), (40, 60, 30)])
def test_a_hammer_turns_about_the_centre_of_its_handle_and_its_head(spin, record_property):
    nodes = {
        "handle": mw.RigidInertial(
            shape=box(0.3, 0.02, 0.02), mass=0.1, velocity=(0, 0, 2.5), angular_velocity=spin
        ),
        "head": mw.Part(mount="handle", shape=box(0.03, 0.03, 0.1), position=(0.15, 0, 0), mass=0.5),
    }
    sim = scene_of(nodes, **NO_GRAVITY).build()
    inertia = np.diag(
        0.1 * np.array([8e-4, 0.0904, 0.0904]) / 12 + 0.5 * np.array([0.0109, 0.0109, 0.0018]) / 12
    )
    inertia += np.diag([0, 1, 1]) * (0.1 * 0.125**2 + 0.5 * 0.025**2)
    energies = []

    def measure():
        pose, twist = first(sim, "handle", POSE), first(sim, "handle", TWIST)
        axes = axes_of(pose)
        arm, momentum = 0.125 * axes[:, 0], axes @ inertia @ axes.T @ twist[3:]
        energies.append(momentum @ twist[3:])
        return pose[:3] + arm, twist[:3] + np.cross(twist[3:], arm), momentum, np.linalg.norm(momentum)

    off, turned = drift(sim, measure, 500)
    record_property("m, fraction, and energy", (off, turned, np.ptp(energies) / energies[0]))
    assert off < 1e-6 * 0.3 and turned < 1e-3
    assert 0.97 * energies[0] < min(energies) <= max(energies) < 1.005 * energies[0]


@pytest.mark.parametrize("robot", ["solo12", "nao"])
def test_a_floating_robot_that_flails_keeps_its_momenta(shared, tmp_path, robot, record_property):
    urdf = bare(shared / f"files/urdf/{robot}.urdf", tmp_path)
    model = pin.buildModelFromUrdf(str(urdf), pin.JointModelFreeFlyer())
    data, random = model.createData(), np.random.default_rng(1)
    arm = mw.Arm(
        urdf=urdf, floating=True, collide=False, velocity=(1, 0, 2), angular_velocity=(0.3, 0.2, 0.1)
    )
    sim = scene_of({"robot": arm, "drive": mw.Drive(joint="robot")}, dt=0.005).build()
    order = [sim.names("robot").joints.index(name) for name in model.names[2:]]
    base = sim.names("robot").frames.index(model.frames[2].name)

    def measure():
        pose, twist = first(sim, "robot", POSE), first(sim, "robot", TWIST)
        axes, origin = axes_of(pose), first(sim, "robot", "apparatus.frame_poses")[base, :3]
        root = np.append((twist[:3] + np.cross(twist[3:], origin - pose[:3])) @ axes, twist[3:] @ axes)
        turned = np.append(np.zeros(6), first(sim, "robot", ANGLES)[order])
        place = pin.integrate(model, pin.neutral(model), turned)
        place[:7] = *origin, *pose[4:], pose[3]
        rates = np.append(root, first(sim, "robot", RATES)[order])
        spin = pin.computeCentroidalMomentum(model, data, place, rates).angular.copy()
        return (
            pin.centerOfMass(model, data, place, rates).copy(),
            data.vcom[0].copy(),
            spin,
            np.linalg.norm(spin),
        )

    def flail(step):
        if step % 10 == 0:
            sim.command("drive", "target", random.normal(size=sim.read("drive", "target").shape[-1]))

    off, turned = drift(sim, measure, 400, G, flail)
    record_property("m, and fraction", (off, turned))
    assert off < 1e-6 * 0.5 and turned < 1e-3


@pytest.mark.parametrize("rotation", [0.1, 1, 3])
@pytest.mark.parametrize("kind", [mw.RigidInertial, mw.AffineBody])
def test_a_tumbler_keeps_its_angular_momentum_and_its_energy(kind, rotation, record_property):
    spin = rotation / 0.01 * np.array([0.1, 0.96, 0.26])
    sim = scene_of({"body": kind(shape=box(0.1, 0.2, 0.3), angular_velocity=spin)}, **NO_GRAVITY).build()
    start = momenta(sim, ["body"])[2] @ spin
    _, turned = drift(sim, lambda: momenta(sim, ["body"]), 300)
    kept = momenta(sim, ["body"])[2] @ first(sim, "body", TWIST)[3:] / start
    record_property("fraction, and energy", (turned, kept))
    assert turned < (1e-12 if kind is mw.RigidInertial else 1e-3)
    assert kept == pytest.approx(1, abs=1e-9 if kind is mw.RigidInertial else 0.01)
