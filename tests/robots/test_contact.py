"""Mechanisms in contact, with every frame held against ipctk."""

import ipctk
import numpy as np
import pytest
from scenes import (
    ANGLES,
    FRAMES,
    NO_GRAVITY,
    PANDA,
    RATES,
    UR5,
    G,
    Referee,
    ball,
    box,
    first,
    history,
    on_floor,
    scene_of,
)

import mime_warp as mw

POSE, EFFORT = "body.pose", "drive.effort"
READY = np.array([0, -np.pi / 4, 0, -3 * np.pi / 4, 0, np.pi / 2, np.pi / 4])  # the hand points down
RAISED = READY + np.array([0, 0, 0, 0.2, 0, -0.2, 0])


def pinching(shared, thing, grip, friction=0.5, **settings):
    """A Panda closes on a thing on a post, and lifts from 0.4 s on. Its two fingers share `grip`."""
    lift = {"times": [0.4, 0.9], "values": [READY, RAISED]}
    scene = on_floor(
        settings,
        friction,
        panda=mw.Arm(urdf=shared / PANDA, joint_positions=[*READY, 0.03, 0.03]),
        arm=mw.Drive(joint=[f"panda.panda_joint{k}" for k in range(1, 8)], target=lift),
        hand=mw.Drive(joint="panda.panda_finger_joint1", mode="effort", target=-grip),
        post=mw.Static(shape=box(0.1, 0.1, 0.45), position=(0.307, 0, 0.225)),
        thing=thing,
    )
    return Referee(scene, together=[("panda",)])


def plate(mass=0.1):
    return mw.RigidInertial(shape=box(0.04, 0.001, 0.05), mass=mass, position=(0.307, 0, 0.475))


def test_the_panda_lifts_a_plate_and_drops_it_once_its_grip_is_too_weak(shared, record_property):
    referee = pinching(shared, plate(), grip=20)
    sim = referee.step(40)
    hand = sim.names("panda").frames.index("panda_hand")

    def depth():
        return first(sim, "panda", FRAMES)[hand, 2] - first(sim, "thing", POSE)[2]

    held = depth()
    referee.step(60)
    assert first(sim, "thing", POSE)[2] > 0.54
    record_property("m slipped", depth() - held)
    assert depth() == pytest.approx(held, abs=2e-4)
    assert first(sim, "hand", EFFORT) == [-20]
    fingers = first(sim, "panda", "contact.frame_wrenches")[-2:]
    assert fingers[:, 1] == pytest.approx([-10, 10], rel=0.02)
    assert fingers[:, 2].sum() == pytest.approx(-0.1 * G, rel=0.02)
    for share, drops in ((1.05, False), (0.95, True)):
        sim.command("hand", "target", -share * 0.1 * G / 0.5)
        referee.step(50)
        assert depth() - held > 0.05 if drops else depth() - held < 1e-3


def test_the_panda_lifts_a_soft_block(shared):
    jelly = mw.SoftBody(shape=box(0.03, 0.03, 0.05, cells=(3, 3, 5)), young=1e5, position=(0.307, 0, 0.475))
    sim = pinching(shared, jelly, grip=6, friction=0.8).step(100)
    assert first(sim, "thing", "mesh.positions")[:, 2].min() > 0.5


@pytest.mark.parametrize("limits", [{}, {"effort": np.inf, "max_speed": np.inf, "stiffness": 1e5}])
def test_a_ur5_driven_hard_into_the_floor_stops_on_it(shared, limits):
    start = [0, -0.8, 0.8, -1.57, -1.57, 0]
    scene = on_floor(
        ur5=mw.Arm(urdf=shared / UR5, joint_positions=start),
        drive=mw.Drive(joint="ur5", target=[0, 0.8, 0.8, -1.57, -1.57, 0], **limits),
    )
    referee = Referee(scene, together=[("ur5",)])
    sim = referee.step(150)
    surface = sim.surface()
    assert (
        0
        < surface.vertices[surface.triangles[surface.owner != surface.owners.index("ur5.base_link")], 2].min()
        < 2e-3
    )
    assert np.abs(first(sim, "ur5", RATES)).max() < 0.02
    push = first(sim, "ur5", "contact.frame_wrenches")[:, 2].sum()
    assert push > 150
    assert first(sim, "floor", "contact.wrench")[2] == pytest.approx(-push)


@pytest.mark.parametrize("self_collide", [True, False])
def test_links_collide_with_one_another(shared, self_collide):
    nodes = {
        "ur5": mw.Arm(urdf=shared / UR5, joint_positions=[0, -1.57, 2, 0, 0, 0], self_collide=self_collide),
        "drive": mw.Drive(joint="ur5", target=[0, -1.57, 3.1, 0, 0, 0]),
    }
    sim = scene_of(nodes).build()

    def crosses():
        surface = sim.surface()
        is_near = np.array([name in ("ur5.shoulder_link", "ur5.upper_arm_link") for name in surface.owners])
        is_far = np.array(["wrist" in name for name in surface.owners])
        triangles = surface.triangles[(is_near | is_far)[surface.owner]]
        mesh = ipctk.CollisionMesh(surface.vertices, ipctk.edges(triangles), triangles)
        patches = np.zeros(len(surface.vertices), np.int32)
        patches[surface.triangles[is_far[surface.owner]]] = 1
        mesh.can_collide = ipctk.make_vertex_patches_filter(patches)
        return ipctk.has_intersections(mesh, surface.vertices)

    crossings = [sim.step() or crosses() for _ in range(70)]
    assert any(crossings) != self_collide
    assert (first(sim, "ur5", ANGLES)[2] < 3.05) == self_collide


def test_links_that_overlap_at_the_start_are_spared_with_a_note(shared):
    sim = scene_of({"panda": mw.Arm(urdf=shared / PANDA), "drive": mw.Drive(joint="panda")}).build()
    notes = " ".join(sim.report()["notes"])
    assert "'panda.panda_leftfinger' with 'panda.panda_rightfinger'" in notes
    assert "panda_joint4 = -0.0698" in notes
    sim.step(20)
    assert first(sim, "panda", ANGLES) == pytest.approx([0, 0, 0, -0.0698, 0, 0, 0, 0, 0], abs=1e-3)


def test_a_floating_robot_lands_and_the_floor_bears_its_weight(shared):
    scene = on_floor(
        ur5=mw.Arm(urdf=shared / UR5, floating=True, position=(0, 0, 0.3), orientation=(1, 0.2, 0.1, 0))
    )
    sim = Referee(scene, together=[("ur5",)]).step(200)
    [wrenches] = history(sim, 50, ("floor", "contact.wrench"))
    assert wrenches[:, 2].mean() == pytest.approx(-20.9939 * G, rel=0.03)


def test_a_swinging_rod_hands_on_its_angular_momentum():
    nodes = {
        "rod": mw.RigidInertial(shape=box(1, 0.05, 0.05), mass=3, position=(0.5, 0, 0)),
        "hinge": mw.Joint(type="hinge", a="rod", anchor_a=(-0.5, 0, 0), velocity=2),
        "puck": mw.RigidInertial(shape=ball(0.05), mass=1, position=(0.8, 0.2, 0)),
    }
    scene = scene_of(nodes, dt=0.002, **NO_GRAVITY)
    scene.contact_tabular().default_model(0.0)
    sim = Referee(scene).step(100)
    inertia, pose, twist = 1 + 3 * 0.05**2 / 12, first(sim, "puck", POSE), first(sim, "puck", "body.twist")
    puck = np.cross(pose[:3], twist[:3])[2] + 0.4 * 0.05**2 * twist[5]
    assert puck > 0.7
    assert inertia * first(sim, "hinge", RATES) + puck == pytest.approx(2 * inertia, rel=5e-3)


@pytest.mark.parametrize("speed", [30, 300, 2000])
def test_a_fast_blade_does_not_jump_a_wire(speed):
    nodes = {
        "motor": mw.Motor(speed=speed),
        "blade": mw.Part(
            mount="motor.rotor", shape=box(0.2, 0.002, 0.02), density=1000, position=(0.15, 0, 0)
        ),
        "wire": mw.Static(shape=box(0.001, 0.001, 0.1), position=(-0.2, 0.1, 0)),
    }
    sim = Referee(scene_of(nodes)).step(15)
    assert 2.0 < first(sim, "motor", ANGLES) < np.arctan2(0.1, -0.2)


@pytest.mark.parametrize("rung", ["kinematic", "dynamic"])
def test_a_box_rides_on_a_turntable_without_creeping(rung):
    nodes = {
        "motor": mw.Motor(rung=rung, inertia=1),
        "table": mw.Part(mount="motor.rotor", shape=box(0.6, 0.6, 0.02), position=(0, 0, -0.01)),
        "drive": mw.Drive(joint="motor", mode="velocity", target={"times": [0.1, 1], "values": [0, 3]}),
        "box": mw.RigidInertial(shape=box(0.05), position=(0.2, 0, 0.025)),
    }
    sim = scene_of(nodes).build()
    sim.run(4.0)
    [angle] = first(sim, "motor", ANGLES)
    assert first(sim, "box", POSE)[:2] == pytest.approx(
        0.2 * np.array([np.cos(angle), np.sin(angle)]), abs=1e-3
    )


def press(thing, **more):
    """A kinematic plate that is told to go down to the floor, and then up again."""
    travel = {"times": [0, 0.3, 0.4, 0.5], "values": [0, 0.15, 0.15, 0]}
    return on_floor(
        gantry=mw.LabxGantry(travel=(0, 0, -1), displacement=travel, position=(0, 0, 0.2)),
        plate=mw.Part(mount="gantry.carriage", shape=box(0.3, 0.3, 0.02)),
        thing=thing,
        **more,
    )


def test_a_kinematic_press_falls_behind_on_a_rigid_box_and_says_so():
    referee = Referee(press(mw.RigidInertial(shape=box(0.1), position=(0, 0, 0.05))))
    sim = referee.step(40)
    assert first(sim, "gantry", ANGLES) == pytest.approx(0.09, abs=1e-3)
    assert any("'gantry': It fell behind" in note for note in sim.report()["notes"])
    assert first(referee.step(15), "gantry", ANGLES) == pytest.approx(0, abs=1e-9)


def test_a_kinematic_press_squashes_a_soft_block_on_time():
    sim = Referee(press(mw.SoftBody(shape=box(0.08, cells=(3, 3, 3)), position=(0, 0, 0.04)))).step(40)
    assert first(sim, "gantry", ANGLES) == pytest.approx(0.15, abs=1e-6)
    assert not any("behind" in note for note in sim.report()["notes"])


def test_kinematic_and_fixed_things_pass_through_one_another():
    bystander = mw.RigidInertial(shape=box(0.1), position=(1, 0, 0.05))
    sim = press(mw.Static(shape=box(0.4), position=(0, 0, 0.01)), bystander=bystander).build()
    sim.step(40)
    assert first(sim, "gantry", ANGLES) == pytest.approx(0.15, abs=1e-9)


def test_a_state_in_which_an_arm_would_cross_something_is_refused(shared):
    sim = on_floor(ur5=mw.Arm(urdf=shared / UR5, joint_positions=[0, -1, 0, 0, 0, 0])).build()
    before = first(sim, "ur5", FRAMES)
    with pytest.raises(mw.SceneError, match=r"'ur5\.\w+' and 'floor' overlap") as error:
        sim.write({f"ur5/{ANGLES}": [0, 1, 0, 0, 0, 0]})
    assert error.value.refusals[0].node == "ur5"
    assert np.array_equal(first(sim, "ur5", FRAMES), before)


@pytest.mark.parametrize("jump", [0.2, 0.3, 0.65, 1.0])
@pytest.mark.parametrize("pusher", ["link", "body"])
def test_a_box_cannot_slip_round_a_small_paddle_that_jumps(jump, pusher):
    nodes = {"box": mw.RigidInertial(shape=box(0.04), position=(0.1, 0.003, 0.01))}
    if pusher == "link":
        nodes["gantry"] = mw.LabxGantry(displacement={"times": [0, 0.01], "values": [0, jump]})
        nodes["paddle"] = mw.Part(mount="gantry.carriage", shape=box(0.01, 0.05, 0.05))
    else:
        nodes["paddle"] = mw.RigidInertial(shape=box(0.01, 0.05, 0.05), mass=1e6, velocity=(100 * jump, 0, 0))
    sim = Referee(scene_of(nodes)).step(2 if pusher == "link" else 1, converged=False)
    assert first(sim, "box", POSE)[0] > jump


def test_an_arm_that_stands_on_a_static_table_still_meets_it(shared):
    nodes = {
        "table": mw.Static(shape=box(2, 2, 0.1), position=(0, 0, 1)),
        "ur5": mw.Arm(
            urdf=shared / UR5, mount="table", position=(0, 0, 0.05), joint_positions=[0, -0.5, 0, 0, 0, 0]
        ),
    }
    sim = Referee(scene_of(nodes), together=[("ur5.s", "ur5.u", "ur5.f", "ur5.w", "ur5.e")]).step(60)
    assert first(sim, "ur5", FRAMES)[:, 2].min() > 1.04
    assert first(sim, "table", "contact.wrench")[2] < -10
