"""Gradients of mechanisms, by themselves and in the coupled solve, and of their sensors."""

import numpy as np
import pytest
from gradient_checks import assert_agree, compared, loss_of, taped, weights_for
from random_scenes import SCARA
from scenes import ANGLES, FRAMES, NO_GRAVITY, PANDA, RATES, G, box, pendulum_urdf, scene_of

import mime_warp as mw
from mime_warp.backend.launcher import Launcher

BALL = {"type": "sphere", "radius": 0.04}
MOTION = ["lower/body.pose", "lower/body.twist"]
READINGS = ["imu/sensor.acceleration", "imu/sensor.angular_velocity", "cell/sensor.wrench"]
BOB_INERTIA = 2 * 0.5**2 + 0.01  # kg m^2, of `pendulum_urdf`
# With a shape and a floor, a mechanism is in the coupled solve.
IN_THE_SOLVE = pytest.mark.parametrize("touches", [False, True])


def built(nodes, friction=0.4, restitution=0.0, tolerance=1e-8, worlds=1):
    scene = scene_of(nodes, dt=0.01, tolerance=tolerance)
    scene.contact_tabular().default_model(friction, restitution=restitution)
    return scene.build(worlds=worlds, device="cpu")


def link(position, mass=1.0, touches=True, **settings):
    own = {"shape": BALL} if touches else {"inertia": (0.01, 0.02, 0.025)}
    return mw.RigidInertial(mass=mass, position=position, **own, **settings)


def hinge(a, b, anchor, axis=(0, 1, 0), **settings):
    return mw.Joint(type="hinge", a=a, b=b, anchor_a=anchor, axis=axis, **settings)


def floor(height):
    return {"floor": mw.HalfSpace(position=(0, 0, height))}


def two_links(touches, **shoulder):
    """They hang straight down."""
    return floor(-2) | {
        "upper": link((0, 0, -0.3), 1.0, touches),
        "lower": link((0, 0, -0.6), 0.5, touches),
        "shoulder": hinge("upper", None, (0, 0, 0.3), **shoulder),
        "elbow": hinge("lower", "upper", (0, 0, 0.2), (1, 1, 0)),
    }


def by_command(sim, ports, path, values, change=1e-6):
    """As `compared`, in one world, for a command with these `values` (steps, ...). Its change is smooth."""
    weights, shape = weights_for(sim, ports), sim.read(*path.split("/")).shape
    values = np.reshape(values, (-1, *shape))
    direction = np.multiply.outer(
        np.linspace(0.2, 1.0, len(values)), np.random.default_rng(1).normal(size=shape)
    )

    def run(commands):
        for each in commands:
            sim.command(*path.split("/"), each)
            sim.step()
        return loss_of(sim, weights)

    sim.reset()
    with sim.tape() as tape:
        run(values)
        tape.seed(weights)
    losses = []
    for sign in (1, -1):
        sim.reset()
        losses.append(run(values + sign * change * direction))
    along = (tape.gradient([path])[path] * direction).sum()
    return {path: (along, (losses[0] - losses[1]) / (2 * change))}


def by_ports(sim, steps, ports, paths, change=1e-5):
    """Likewise, for what `sim.write` sets before the run."""
    weights = weights_for(sim, ports)
    gradients, pairs = taped(sim, steps, weights, paths), {}
    for path in paths:
        direction, losses = np.random.default_rng(1).normal(size=gradients[path].shape[1:]), []
        for sign in (1, -1):
            sim.reset()
            sim.write({path: sim.read(*path.split("/")) + sign * change * direction})
            if steps:
                sim.step(steps)
            losses.append(loss_of(sim, weights))
        pairs[path] = (gradients[path] * direction).sum(axis=(1, 2)), (losses[0] - losses[1]) / (2 * change)
    return pairs


def pushing(rung="dynamic"):
    """A SCARA whose finger is beside a crate, and the targets with which it pushes that for 100 steps."""
    start = np.array([-0.6, 1.2, -0.09, -0.6, 0.01, 0.01])
    smooth = {name: {"friction": 0} for name in ("grip", "grip_mirror")}
    place = {"position": (0.245, 0.062, 0.0205), "orientation": (1, 0, 0, 0.075)}
    nodes = floor(0) | {
        "arm": mw.Arm(urdf=SCARA, joint_positions=start, joints=smooth, rung=rung),
        "drive": mw.Drive(joint="arm"),
        "crate": mw.RigidInertial(shape=box(0.06, 0.06, 0.04), mass=0.3, **place),
    }
    return built(nodes, 0.15, tolerance=1e-7), np.linspace(start[:5], [-0.3, 1.2, -0.09, -0.8, 0.01], 100)


def test_an_arm_that_pushes_a_box_by_its_targets():
    sim, targets = pushing()
    assert_agree(by_command(sim, ["crate/body.pose"], "drive/target", targets, 1e-4))
    assert sim.read("crate", "body.pose")[0, 0, 1] > 0.11


def test_an_effort_at_each_step_turns_a_joint_as_the_closed_form_says(tmp_path):
    nodes = {"it": mw.Arm(urdf=pendulum_urdf(tmp_path)), "drive": mw.Drive(joint="it", mode="effort")}
    sim = scene_of(nodes, dt=0.01, **NO_GRAVITY).build()
    gradient = taped(sim, 100, {f"it/{ANGLES}": 1.0}, ["drive/target"])["drive/target"].ravel()
    np.testing.assert_allclose(gradient, 0.01 * (1.0 - 0.01 * (np.arange(100) + 0.5)) / BOB_INERTIA, 1e-9)


def test_sensors_follow_the_closed_forms_and_a_rangefinder_is_refused(tmp_path):
    nodes = floor(-2) | {
        "it": mw.Arm(urdf=pendulum_urdf(tmp_path), joint_velocities=2.0),
        "imu": mw.Imu(mount="it.bob", position=(0.3, 0, 0)),
        "cell": mw.ForceTorque(frame="it.bob"),
        "range": mw.Rangefinder(mount="it.bob"),
    }
    sim, path = scene_of(nodes, dt=0.01, **NO_GRAVITY).build(), f"it/{RATES}"
    for steps in (0, 20):
        for port, size, expected in ((READINGS[0], 3, -2 * 2.0 * 0.3), (READINGS[2], 6, -2 * 2 * 2.0 * 0.5)):
            sim.reset()
            with sim.tape() as tape:
                if steps:
                    sim.step(steps)
                tape.seed({port: np.eye(size)[0]})
            assert tape.gradient([path])[path] == pytest.approx(expected, rel=1e-6)
    with pytest.raises(mw.SceneError, match="no gradient through the reading 'range/sensor"):
        taped(sim, 3, {"range/sensor.distances": 1.0}, [path])


@IN_THE_SOLVE
def test_a_mechanism_at_rest_by_a_load_of_zero_and_by_a_spring_that_is_slack(touches):
    sim = built(two_links(touches, stiffness=3.0, damping=0.1) | {"push": mw.Wrench(on="lower")})
    pairs = by_command(sim, MOTION, "push/force", np.zeros((30, 3)))
    assert_agree(pairs | by_ports(sim, 30, MOTION, [f"shoulder/{ANGLES}", f"elbow/{RATES}"]), 1e-5)


def test_a_servo_that_was_never_commanded_holds_where_its_joint_is_put():
    sim = built(two_links(False, position=0.2) | {"drive": mw.Drive(joint="shoulder", effort=5.0)})
    pairs = by_ports(sim, 20, MOTION, [f"shoulder/{ANGLES}"], 1e-7)
    pairs |= by_command(sim, MOTION, "drive/target", np.full(20, 0.2), 1e-7)
    assert_agree(pairs | compared(sim, 20, [f"shoulder/{ANGLES}"], {"nodes.shoulder.position": 0.2}), 1e-4)


def test_an_actuator_that_still_holds_its_joint_has_no_gradient_by_its_command():
    sim = built(two_links(False) | {"motor": mw.RigSimActuator(joint="shoulder", mode="velocity")})
    assert_agree(by_ports(sim, 20, MOTION, [f"shoulder/{ANGLES}"]), 1e-4)
    with pytest.raises(mw.SceneError, match="'motor/target', since it still holds its joint"):
        taped(sim, 3, weights_for(sim, MOTION), ["motor/target"])
    assert_agree(by_command(sim, MOTION, "motor/target", np.full(20, 30.0), 1e-4), 1e-4)


def dragging(worlds=1):
    """A stiff drive drags a ball round on the floor."""
    nodes = floor(-0.3405) | {
        "upper": link((0.15, 0, -0.15), touches=False),
        "lower": link((0.3, 0, -0.3), 0.5),
        "shoulder": hinge("upper", None, (-0.15, 0, 0.15), (0, 0, 1), velocity=2.0),
        "elbow": hinge("lower", "upper", (-0.2, 0, 0.1)),
        "drive": mw.Drive(joint="shoulder", mode="velocity", target=2.0),
        "cell": mw.ForceTorque(frame="lower"),
    }
    return built(nodes, worlds=worlds)


def test_the_effort_of_a_stiff_drive_and_a_load_cell_follow_the_friction_that_they_bear():
    sim = dragging(worlds=2)
    sim.set("nodes.lower.mass", [0.5, 2.0])
    for port in ("drive/drive.effort", READINGS[2]):
        assert_agree(compared(sim, 30, [port], {"contact.default.friction": 0.4}, 1e-3), 1e-4)


@IN_THE_SOLVE
def test_a_four_bar_by_its_effort_and_its_mass(touches):
    nodes = floor(-2) | {
        "crank": link((0, 0, -0.1), touches=touches),
        "coupler": link((0.2, 0, -0.25), touches=touches),
        "rocker": link((0.4, 0, -0.15), touches=touches),
        "a": hinge("crank", None, (0, 0, 0.1)),
        "b": hinge("coupler", "crank", (-0.2, 0, 0.05)),
        "c": hinge("rocker", None, (0, 0, 0.15)),
        "d": hinge("coupler", "rocker", (0.2, 0, -0.05)),
        "drive": mw.Drive(joint="a", mode="effort", target=1.0),
    }
    sim, ports = built(nodes), ["coupler/body.pose", "coupler/body.twist"]
    pairs = by_command(sim, ports, "drive/target", np.ones(40), 1e-4)
    assert_agree(pairs | compared(sim, 40, ports, {"nodes.coupler.mass": 1.0}), 1e-4)


@pytest.mark.long
def test_the_threads_of_a_gpu_give_the_same_gradient(monkeypatch):
    def gradient():
        sim = dragging(worlds=3)
        return taped(sim, 10, weights_for(sim, [*MOTION, READINGS[2]]), ["drive/target"])["drive/target"]

    expected = gradient()
    monkeypatch.setattr(Launcher, "as_on_cuda", 5)
    np.testing.assert_allclose(gradient(), expected, rtol=1e-6, atol=1e-7)


@pytest.mark.long
@IN_THE_SOLVE
@pytest.mark.parametrize(
    ("mode", "gains"),
    [
        ("position", {}),
        ("position", {"effort": 3.0}),
        ("position", {"stiffness": 20.0, "damping": 1.0}),
        ("velocity", {}),
        ("velocity", {"damping": 0.5}),
        ("effort", {}),
        ("effort", {"damping": 0.1}),
    ],
)
def test_drives_by_their_targets_and_gains(touches, mode, gains):
    sim = built(two_links(touches) | {"drive": mw.Drive(joint="shoulder", mode=mode, target=0.4, **gains)})
    settings = {f"nodes.drive.{name}": value for name, value in gains.items()} | {"nodes.lower.mass": 0.5}
    ports = [*MOTION, "drive/drive.effort"]
    pairs = by_command(sim, ports, "drive/target", np.full(40, 0.4))
    assert_agree(pairs | compared(sim, 40, ports, settings, 1e-6), 1e-3)


@pytest.mark.long
@IN_THE_SOLVE
def test_a_joint_that_meets_its_limit(touches):
    own = {"max": 0.3, "velocity": 3.0, "damping": 0.05}
    settings = {f"nodes.shoulder.{name}": value for name, value in own.items()}
    assert_agree(compared(built(two_links(touches, **own)), 60, MOTION, settings, 1e-5), 1e-4)


@pytest.mark.long
@IN_THE_SOLVE
def test_a_tendon_and_actuators(touches):
    both = {"name": "both", "joints": ["shoulder", {"joint": "elbow", "weight": 0.5}], "force_range": (-1, 1)}
    thrust = {"name": "thrust", "frame": "lower", "force": (1, 0, 0)}
    nodes = two_links(touches) | {
        "cord": mw.Tendon(
            path=[{"position": (0.3, 0, 0)}, "lower"], stiffness=50, rest_length=0.6, damping=1
        ),
        "motors": mw.Actuators(transmissions=[both, thrust], stiffness=(3, 0), damping=(0.1, 0)),
    }
    sim, ports = built(nodes), [*MOTION, f"cord/{ANGLES}", "motors/drive.effort"]
    pairs = by_command(sim, ports, "motors/control", np.tile([0.3, 0.5], (60, 1)))
    assert_agree(
        pairs | compared(sim, 60, ports, {"nodes.cord.stiffness": 50, "nodes.cord.damping": 1}), 1e-3
    )


@pytest.mark.long
@IN_THE_SOLVE
@pytest.mark.parametrize("steps", [1, 50])
def test_sensors_on_a_swinging_link(touches, steps):
    sensors = {"imu": mw.Imu(mount="lower", position=(0.1, 0, 0)), "cell": mw.ForceTorque(frame="lower")}
    sim = built(two_links(touches, velocity=2.0, stiffness=1.0) | sensors)
    for port in READINGS:
        assert_agree(by_ports(sim, steps, [port], [f"elbow/{ANGLES}", f"shoulder/{RATES}"]), 1e-3)


@pytest.mark.long
@IN_THE_SOLVE
def test_a_chain_of_balls_that_is_solved_recursively(touches):
    nodes = floor(-2)
    for k in range(5):
        nodes[f"link{k}"] = link((0.15 * k + 0.1, 0, 0), 0.2, touches)
        above = f"link{k - 1}" if k else None
        nodes[f"ball{k}"] = mw.Joint(
            type="ball", a=f"link{k}", b=above, anchor_a=(-0.075, 0, 0), damping=0.01
        )
    assert_agree(by_ports(built(nodes), 30, ["link4/body.pose"], [f"ball2/{ANGLES}", f"ball0/{RATES}"]))


@pytest.mark.long
def test_a_floating_tree_that_slides_and_rolls_on_the_floor():
    nodes = floor(0) | {
        "upper": link((0, 0, 0.0405), velocity=(1, 0, 0)),
        "lower": link((0.2, 0, 0.0405), 0.5, velocity=(1, 0.2, 0)),
        "elbow": hinge("lower", "upper", (-0.1, 0, 0), (0, 0.2, 1)),
        "drive": mw.Drive(joint="elbow", mode="effort", target=0.002),
    }
    assert_agree(by_ports(built(nodes, 0.1), 60, MOTION, ["upper/body.twist", f"elbow/{RATES}"]))


@pytest.mark.long
@pytest.mark.parametrize("restitution", [0.0, 0.6])
def test_a_pendulum_that_strikes_a_ball(restitution):
    nodes = floor(-0.34) | {
        "bob": link((0.2, 0, -0.2)),
        "pivot": hinge("bob", None, (-0.2, 0, 0.2), (0, 1, 0.1)),
        "it": link((-0.07, 0.02, -0.2995), 0.3),
    }
    sim = built(nodes, 0.2, restitution)
    assert_agree(by_ports(sim, 45, ["it/body.pose", "bob/body.pose"], [f"pivot/{ANGLES}", f"pivot/{RATES}"]))


@pytest.mark.long
def test_a_kinematic_arm_that_pushes_a_box():
    sim, targets = pushing("kinematic")
    assert_agree(by_command(sim, ["crate/body.pose"], "drive/target", targets, 1e-4))


@pytest.mark.long
def test_mimic_fingers_that_hold_a_box_weigh_it():
    nodes = floor(0) | {
        "arm": mw.Arm(urdf=SCARA, joint_positions=(-0.6, 1.2, -0.092, -0.6, 0.022, 0.022)),
        "lift": mw.Drive(joint="arm.lift", target={"times": [0.1, 0.5], "values": [-0.092, -0.07]}),
        "brakes": mw.Drive(joint=["arm.shoulder", "arm.elbow", "arm.wrist"]),
        "grip": mw.Drive(joint="arm.grip", target=0.0, effort=4),
        "it": mw.RigidInertial(shape=box(0.04, 0.04, 0.05), mass=0.1, position=(0.2476, 0, 0.0252)),
    }
    sim = built(nodes, 0.7, tolerance=1e-6)
    gradient = taped(sim, 80, {"lift/drive.effort": 1.0}, ["nodes.it.mass"])["nodes.it.mass"]
    assert gradient == pytest.approx(G, rel=0.01)


@pytest.mark.long
def test_a_panda_by_its_targets_gains_masses_and_joints(shared):
    start = np.array([0, 0.35, 0, -2.3, 0, 2.65, 0.78, 0.02, 0.02])
    own = {
        "links": {"panda_link4": {"mass": 3.5}},
        "joints": {"panda_joint2": {"friction": 0.3, "armature": 0.1}},
    }
    nodes = floor(-0.05) | {
        "arm": mw.Arm(urdf=shared / PANDA, packages=shared / "files/urdf", joint_positions=start, **own),
        "drive": mw.Drive(joint="arm", stiffness=300.0, damping=20.0),
    }
    settings = {
        "nodes.arm.links.panda_link4.mass": 3.5,
        "nodes.arm.joints.panda_joint2.friction": 0.3,
        "nodes.arm.joints.panda_joint2.armature": 0.1,
        "nodes.arm.joint_positions": start,
        "nodes.drive.stiffness": 300.0,
    }
    sim, ports = built(nodes, tolerance=1e-7), [f"arm/{FRAMES}", f"arm/{RATES}"]
    targets = start[:8] + np.outer(np.linspace(0, 1, 100), [0.3, -0.2, 0.2, 0.1, 0.1, 0, 0, 0.01])
    pairs = by_command(sim, ports, "drive/target", targets, 1e-5)
    assert_agree(pairs | compared(sim, 100, ports, settings, 1e-5), 1e-3)
