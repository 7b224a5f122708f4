"""What the pages' choices do to a run. No server is needed for that."""

import math
import signal
import threading
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from browsing import until

import mime_warp as mw
from mime_warp import examples
from mime_warp.exporters.placement import world_vertices
from mime_warp.geometry.poses import place
from mime_warp.viewer import player
from mime_warp.viewer.live import filming
from mime_warp.viewer.live import run as live
from mime_warp.viewer.page.bodies import Body
from mime_warp.viewer.page.meshes import creased
from mime_warp.viewer.replay import is_recording, read_recording
from mime_warp.viewer.saving import save_frames
from mime_warp.viewer.session import Drag, Grip, Selection, Session, watchable_speed
from mime_warp.viewer.units import quantity

CUBE = {"type": "box", "size": (0.1, 0.1, 0.1)}


def scene_of(dt=0.01, gravity=None, **nodes):
    scene = mw.Scene(dt=dt, gravity=gravity)
    for name, node in nodes.items():
        scene.add(name, node)
    return scene


def watched(sim, **choices):
    session = Session(**{"playing": True, "speed": math.inf} | choices)
    run = live.LiveRun(sim._engine, session, "scene.toml")
    session.show(run.source)
    run.attach(run.detach)
    return session


def present(sim):
    sim._engine.pacer._film.take()
    return sim._engine.pacer.source.history.frames[-1]


def pull(sim, session, body, point, offset):
    grip = Grip(Selection(*body), np.array(point, float), present(sim))
    session.set(drag=Drag(grip, grip.point + offset))
    return session.drag.target


def test_a_body_hangs_from_the_mouse_and_falls_when_it_is_let_go():
    cubes = mw.RigidInertial(shape=CUBE, position=[(0, 0, 0.05), (0.5, 0, 0.05)])
    sim = scene_of(floor=mw.HalfSpace(), cubes=cubes, push=mw.Wrench(on="cubes")).build(worlds=2)
    sim.step(40)  # it sleeps
    session = watched(sim, world=1)
    target = pull(sim, session, ("cubes", 1), (0.55, 0.05, 0.1), (0, 0, 0.3))
    sim.step(150)
    poses = sim.read("cubes", "body.pose")
    assert place(np.full((1, 3), 0.05), poses[1, 1:])[0, 0] == pytest.approx(target, abs=0.05)
    assert poses.reshape(4, 7)[:3, 2] == pytest.approx(0.05, abs=1e-3)
    assert not sim.read("cubes", "body.applied_wrench").any()
    session.set(drag=None)
    sim.step(100)
    assert sim.read("cubes", "body.pose")[1, 1, 2] < 0.09


def test_no_pull_takes_a_body_through_a_wall():
    sim = scene_of(floor=mw.HalfSpace(), cube=mw.RigidInertial(shape=CUBE, position=(0, 0, 0.1))).build()
    pull(sim, session := watched(sim), ("cube",), (0, 0, 0.1), (0, 0, -5))
    for _ in range(20):
        sim.step()
        assert sim.surface().vertices[:, 2].min() > 0
    assert session.source.pull > 100 * 9.81
    assert sim.read("cube", "contact.wrench")[0, 0, 2] == pytest.approx(session.source.pull + 9.81, rel=0.005)


def test_a_part_is_pulled_by_its_link():
    vane = mw.Part(mount="motor.rotor", shape=CUBE, position=(0.3, 0, 0), mass=1)
    sim = scene_of(motor=mw.Motor(), vane=vane).build()
    pull(sim, watched(sim), ("vane",), (0.3, 0, 0), (-0.3, 0.3, 0))
    sim.step(100)
    assert sim.read("motor", "apparatus.joint_positions").item() == pytest.approx(math.pi / 2, abs=0.01)


@pytest.mark.parametrize("kind", ["soft", "affine"])
def test_what_deforms_is_pulled(kind):
    soft = mw.SoftBody(shape=CUBE | {"cells": (2, 2, 2)}, young=1e5)
    sim = scene_of(gravity=(0, 0, 0), body=soft if kind == "soft" else mw.AffineBody(shape=CUBE)).build()
    corner = sim.read("body", "mesh.positions")[0, 0, 0]
    target = pull(sim, watched(sim), ("body",), corner, corner)
    sim.step(150)
    assert sim.read("body", "mesh.positions")[0, 0, 0] == pytest.approx(target, abs=0.005)


def test_a_pull_is_the_same_on_two_threads(shared_out):
    ends = []
    for threads in (1, 2):
        soft = mw.SoftBody(shape=CUBE | {"cells": (2, 2, 2)}, young=1e5)
        sim = scene_of(gravity=(0, 0, 0), body=soft).build("cpu", threads=threads)
        pull(sim, watched(sim), ("body",), (0.05, 0.05, 0.05), (0.1, 0, 0))
        sim.step(2)
        ends.append(sim.read("body", "mesh.velocities"))
    assert ends[0][..., 0].mean() > 0.01
    assert np.array_equal(*ends)


def test_a_microrobot_is_pulled_through_its_fluid_while_its_magnet_acts():
    sim = scene_of(
        dt=1e-3,
        gravity=(0, 0, 0),
        bead=mw.RigidInertial(shape={"type": "sphere", "radius": 5e-6}),
        water=mw.Drag(on="bead", viscosity=1e-3),
        coils=mw.UniformField(flux_density=(1e-4, 0, 0)),
        magnet=mw.PermanentMagnet(on="bead", field="coils", moment=(0, 1e-12, 0)),
    ).build()
    sim.step()
    target = pull(sim, watched(sim), ("bead",), (0, 0, 0), (2e-5, 0, 0))
    sim.step(500)
    pose = sim.read("bead", "body.pose")[0]
    assert pose[0, :3] == pytest.approx(target, abs=2e-7)
    assert place(np.array([[0.0, 1, 0]]), pose)[0, 0] == pytest.approx((1, 0, 0), abs=0.01)


def test_watching_changes_no_result():
    plain, sim = (mw.load(Path(examples.__file__).with_name("chain.toml")).build("cpu") for _ in range(2))
    session = watched(sim, contacts=True)
    plain.step(8)
    for _ in range(8):
        sim.step()
        frame = present(sim)
    assert np.array_equal(sim.surface().vertices, plain.surface().vertices)
    assert np.array_equal(frame.contacts["force"], plain.contacts()["force"])
    assert frame.cost.newton_iterations >= 1
    assert session.source.history.clocks[-1] == frame.time == sim.time[0]


def test_sliders_have_names_units_and_ranges_and_set_the_shown_world():
    sim = scene_of(
        motor=mw.Motor(inertia=1.0),
        spin=mw.Drive(joint="motor.shaft", mode="velocity", max_speed=7),
        coils=mw.UniformRotating(magnitude=5e-3, frequency=20),
        cube=mw.RigidInertial(shape=CUBE, mass=2, collide=False),
        push=mw.Wrench(on="cube", force=(0, 0, 0), torque=(1, 0, 0)),
    ).build(worlds=2)
    session = watched(sim, world=1, fields=True)
    sliders = {(each.node, each.label): each for each in session.source.sliders}
    assert {
        key: (each.units, each.high) for key, each in sliders.items() if key[1][-2:] not in (" y", " z")
    } == {
        ("spin", "motor.shaft"): ("rad/s", 7),
        ("coils", "magnitude"): ("T", 0.01),
        ("coils", "frequency"): ("Hz", 40),
        ("coils", "axis x"): ("", 1),
        ("push", "force x"): ("N", pytest.approx(2 * 2 * 9.81, rel=1e-3)),
        ("push", "torque x"): ("N m", 2),
    }
    session.commands |= {sliders["coils", "axis z"]: 0.0, sliders["push", "torque y"]: 0.5}
    session.commands[sliders["coils", "magnitude"]] = 2e-3
    sim.step()
    assert sim.read("push", "torque")[:, 0].tolist() == [[1, 0, 0], [1, 0.5, 0]]
    assert "coils/axis" in session.messages["command"].text
    [field] = present(sim).fields.values()
    assert np.linalg.norm(field.vectors, axis=1) == pytest.approx(2e-3)


def test_an_actuators_slider_has_its_name_or_its_joints_and_reaches_its_limits(tmp_path):
    (tmp_path / "lever.xml").write_text("""<mujoco>
        <worldbody><body name="lever"><joint name="hip"/><geom size="0.1"/></body></worldbody>
        <actuator>
            <position name="servo" joint="hip" kp="5" ctrlrange="-0.5 2"/>
            <motor joint="hip" gear="3" ctrlrange="-1 1"/>
            <general name="winch" joint="hip" gainprm="-2" forcerange="-20 0"/>
        </actuator>
    </mujoco>""")
    sliders = watched(mw.load(tmp_path / "lever.xml").build()).source.sliders
    assert [(each.label, each.units, each.low, each.high) for each in sliders] == [
        ("servo", "rad", -0.5, 2),
        ("lever.hip", "", -1, 1),
        ("winch", "", 0, 10),
    ]


def test_a_users_loop_waits_while_paused_and_steps_one_by_one():
    sim = scene_of(cube=mw.RigidInertial(shape=CUBE, collide=False)).build()
    session = watched(sim, playing=False)
    thread = threading.Thread(target=sim.step, args=(1000,), daemon=True)
    thread.start()
    for steps in (1, 2):
        session.step()
        until(lambda: len(session.source.history.frames) == steps + 1)  # noqa: B023
        assert sim._engine.steps == steps
    session.reset()
    until(lambda: len(session.source.history.frames) == 1)
    session.set(playing=True)
    thread.join()
    assert session.source.history.frames[-1].time == pytest.approx(9.98)


def test_ctrl_c_ends_a_paused_loop(monkeypatch):
    sim = scene_of(cube=mw.RigidInertial(shape=CUBE, collide=False)).build()
    watched(sim, playing=False)
    monkeypatch.setattr(live.LiveRun, "rest", lambda run: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        sim.step()
    assert sim.time[0] == 0


def test_steps_keep_to_the_speed(monkeypatch):
    sim, now = scene_of(cube=mw.RigidInertial(shape=CUBE, collide=False)).build(), [0.0]
    monkeypatch.setattr(live, "time", type("Clock", (), {"perf_counter": lambda: now[0]}))
    monkeypatch.setattr(live.LiveRun, "rest", lambda run: now.append(now.pop() + run._rest + 1e-9))
    watched(sim, speed=0.25)
    sim.step(101)
    assert now[0] == pytest.approx(4.0, abs=1e-3)
    assert [watchable_speed(*each) for each in ((1, 0.01), (0.003, 1e-5), (3600, 1), (1, 1))] == [
        1,
        1e-3,
        1e3,
        10,
    ]


def test_the_history_is_bounded(monkeypatch):
    monkeypatch.setattr(filming, "MOST_BYTES", 5000)
    sim = scene_of(cube=mw.RigidInertial(shape=CUBE, collide=False)).build()
    session = watched(sim)
    for _ in range(100):
        sim.step()
        present(sim)
    frames = session.source.history.frames
    assert 4000 < sum(frame.ports.nbytes for frame in frames) <= 5000
    assert frames[-1].time == 1.0


def test_saved_frames_replace_nothing_and_play_back_the_same(tmp_path):
    sim = mw.load(Path(examples.__file__).with_name("medley.toml")).build()
    source = watched(sim).source
    for steps in (1, 2):
        sim.step(steps)
        present(sim)
    (tmp_path / "scene-frames.usdc").write_text("mine")
    saved = save_frames(source, tmp_path)
    assert (saved.name, (tmp_path / "scene-frames.usdc").read_text()) == ("scene-frames-2.usdc", "mine")
    assert is_recording(saved)
    assert not is_recording(tmp_path / "scene-frames.usdc")
    replay = read_recording(saved)
    assert replay.history.clocks == pytest.approx(source.history.clocks)
    theirs = {visual.path: visual for visual in replay.visuals}
    for visual in source.visuals:
        wanted = world_vertices(visual, source.history.frames[-1].moving()).reshape(-1, 3)
        found = world_vertices(theirs[visual.path], replay.history.frames[-1].moving()).reshape(-1, 3)
        assert found == pytest.approx(wanted, abs=1e-6)


def test_a_recording_has_its_instances_and_arrows_and_plays_round(tmp_path, monkeypatch):
    cubes = mw.RigidInertial(shape=CUBE, position=[(0, 0, 1), (1, 0, 1)], orientation="random", collide=False)
    sim = scene_of(cubes=cubes, coils=mw.UniformField(flux_density=(0, 0, 2))).build()
    with sim.record(usd=tmp_path / "run.usdz", arrows="field.magnetic.flux_density"):
        sim.step(3)
    assert is_recording(tmp_path / "run.usdz")
    session = Session(playing=True, speed=math.inf)
    session.show(replay := read_recording(tmp_path / "run.usdz"))
    [poses], [field] = replay.history.frames[-1].moving().values(), replay.history.frames[-1].fields.values()
    assert poses == pytest.approx(sim.read("cubes", "body.pose")[0], abs=1e-6)
    assert (field.vectors == (0, 0, 2)).all()
    assert [(session.tick(), session.cursor)[1] for _ in range(5)] == [1, 2, 3, 0, 1]


def test_a_failed_step_pauses_with_a_message_and_reset_goes_on(tmp_path):
    scene = scene_of(cube=mw.RigidInertial(shape=CUBE, collide=False), push=mw.Wrench(on="cube"))
    sim, session, said = scene.build(), Session(playing=True, pages=1), []
    playing = player.Player(tmp_path / "scene.toml", session, lambda: sim._engine, said.append)
    sim.array("push", "force").fill_(math.nan)
    until(lambda: playing.advance() or said)
    assert not session.playing
    assert "not finite" in session.messages["run"].text
    session.reset()
    session.set(playing=True)
    until(lambda: playing.advance() or sim.time[0] > 0)
    assert (session.messages, len(said)) == ({}, 1)


def test_a_cube_is_cut_at_its_edges_and_a_sphere_is_not():
    ball = mw.RigidInertial(shape={"type": "sphere", "radius": 1}, position=(0, 0, 5))
    plan = scene_of(cube=mw.RigidInertial(shape=CUBE), ball=ball)._description.plan()
    for name, count in (("cube", 24), ("ball", len(plan.models["ball"].surface.vertices))):
        surface = plan.models[name].surface
        originals, triangles = creased(surface.vertices, surface.triangles)
        assert len(originals) == count
        assert np.array_equal(originals[triangles], surface.triangles)


def test_quantities():
    given = (2e-12, "A m^2"), (999.9, "N"), (0.5, "rad"), (3e-5, "kg"), (2e-6, "m^2"), (0, "T")
    assert [quantity(*each) for each in given] == [
        "2 pA m^2",
        "1 kN",
        "0.5 rad",
        "3e-05 kg",
        "2e-06 m^2",
        "0 T",
    ]


def test_a_rod_is_pulled_and_drawn_as_a_tube_live_and_recorded(tmp_path):
    points = np.linspace((0, 0, 0), (0.3, 0, 0), 8)
    rope = mw.Rod(points=points, radius=0.01, young=1e6, position=[(0, 0, 0), (0, 1, 0)])
    sim = scene_of(gravity=(0, 0, 0), rope=rope).build()
    session = watched(sim)
    pull(sim, session, ("rope", 1), (0.3, 1, 0), (0.1, 0, 0))
    sim.step(100)
    assert sim.read("rope", "mesh.positions")[0, :, -1, 0] == pytest.approx([0.3, 0.4], abs=0.005)
    present(sim)
    for source in (session.source, read_recording(save_frames(session.source, tmp_path))):
        body = Body(scene := Mock(), "rope", source.visuals[0], (1, 1, 1), source.viewport)
        body.move(*source.history.frames[-1].moving().values())
        assert scene.add_mesh_simple.call_args.args[2].max() + 1 == len(body.handle.vertices)
        size = np.ptp(body.handle.vertices, axis=0) / source.viewport.scale
        assert size == pytest.approx([0.42, 1.02, 0.02], abs=0.005)
