"""The settings of fields and laws: their notes, their refusals and their files."""

import numpy as np
import pytest
from scenes import axes_of, ball, codes, first, magnetic_scene, scene_of

import mime_warp as mw

B = "field.magnetic.flux_density"


def rotor(dt=1e-4, frequency=10, viscosity=1.0, gravity=(0, 0, 0), moment=1e-3):
    nodes = {
        "coils": mw.UniformRotating(magnitude=3e-3, frequency=frequency),
        "ball": mw.RigidInertial(shape=ball(1e-3), density=7500, collide=False),
        "magnet": mw.PermanentMagnet(on="ball", field="coils", moment=(0, moment, 0)),
        "syrup": mw.Drag(on="ball", viscosity=viscosity),
    }
    return scene_of(nodes, dt=dt, gravity=gravity)


def notes(scene):
    return scene._description.plan().notes


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"viscosity": 1e-3}, "'syrup': 'ball' may reach a Reynolds number of 130"),
        ({"viscosity": 0.01, "frequency": 0, "gravity": None}, "Reynolds number of 330"),
    ],
)
def test_a_run_that_would_mislead_gets_a_note(settings, words):
    assert notes(rotor()) == ()
    [note] = notes(rotor(**settings))
    assert words in note


def substeps(scene, steps=1):
    sim = scene.build()
    sim.step(steps)
    return sim.report()["substeps"]


@pytest.mark.parametrize("frequency", [1000, {"times": [0, 1e-4], "values": [0, -1000]}])
def test_a_field_that_turns_too_far_in_a_step_halves_it(frequency):
    assert substeps(rotor(), 5) == 0
    assert substeps(rotor(frequency=frequency), 5) in (4, 5)


@pytest.mark.parametrize("dt", [1e-3, 0.02, 1.0])
def test_a_magnet_settles_at_any_step(dt):
    sim = rotor(dt=dt, frequency=0).build()
    sim.run(1.0)
    assert abs(first(sim, "ball", "body.twist")[5]) < 1e-6
    assert axes_of(first(sim, "ball", "body.pose"))[:, 1] == pytest.approx([1, 0, 0], abs=1e-6)


def test_magnets_whose_dipoles_are_unlike_them_get_a_note():
    def pair(collide):
        beads = mw.RigidInertial(shape=ball(1e-3), position=[(0, 0, 0), (1, 0, 0)], collide=collide)
        field = mw.PointDipole(mount="beads", moment=(1e-3, 0, 0))
        return {
            "beads": beads,
            "field": field,
            "law": mw.PermanentMagnet(on="beads", moment=(1e-3, 0, 0), field="field"),
        }

    assert notes(scene_of(pair(False))) == ()
    assert notes(scene_of(pair(True))) == ()
    unlike = pair(False) | {"field": mw.PointDipole(mount="beads", moment=(0, 1e-3, 0))}
    assert "do not keep their momentum" in notes(scene_of(unlike))[0]


@pytest.mark.parametrize("suffix", [".toml", ".json"])
def test_every_law_is_saved_and_loaded(suffix, tmp_path):
    magnetic_scene().save(tmp_path / f"scene{suffix}")
    assert mw.load(tmp_path / f"scene{suffix}") == magnetic_scene()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: mw.Drag(on="body"), "one of the two"),
        (lambda: mw.Drag(on="body", viscosity=1), "has no shape"),
        (lambda: mw.Buoyancy(on="body"), "no volume"),
        (lambda: mw.UniformRotating(magnitude=1, axis=(0, 0, 0)), "no direction"),
        (lambda: mw.UniformRotating(magnitude=1, start=(0, 0, -2)), "along `axis`"),
        (lambda: mw.UniformRotating(magnitude=[1, 2]), "2 rows for 1 copies"),
        (lambda: mw.UniformRotating(magnitude={"times": [0], "values": [[[1]]]}), "wrong shape"),
        (lambda: mw.PointDipole(mount="body", moment=(1, 0, 0), position=np.eye(3)), "3 rows for 1 copies"),
        (lambda: mw.PermanentMagnet(on="body", moment=(1, 0, 0), field=["a", "a"]), "names 'a' twice"),
        (lambda: mw.Confinement(on="body", surface={"type": "tub", "radius": 1}), "Did you mean 'tube'"),
        (lambda: mw.Confinement(on="body", surface={"type": "tube", "radius": 1}, margin=1), "no room"),
        (
            lambda: mw.Confinement(on="body", surface={"type": "tube", "radius": 1}, restitution=1),
            "only `reflect`",
        ),
    ],
)
def test_a_bad_setting_is_refused(make, words):
    with pytest.raises(mw.SceneError, match=words) as error:
        scene_of({"body": mw.RigidInertial(mass=1, inertia=(1, 1, 1)), "law": make()}).build()
    assert codes(error) == ["setting.invalid"]


def test_commands_change_no_graph_and_bad_calls_change_nothing():
    sim = rotor().build(worlds=2)
    graph = sim._engine.stepper._graph
    sim.command("coils", "axis", (0, 2, 0), worlds=[1])
    for call, words in (
        (lambda: sim.command("coils", "axis", (0, 0, 0)), "no direction"),
        (lambda: sim.read("coils", B), "sim.field"),
        (lambda: sim.read("coils", "heading"), "no port"),
        (lambda: sim.field("ball", "body.pose", (0, 0, 0)), "no field"),
        (lambda: sim.field("coils", B, np.zeros((3, 1, 3))), "Give a point"),
    ):
        with pytest.raises(mw.SceneError, match=words):
            call()
    sim.run(0.025)
    assert sim._engine.stepper._graph is graph
    assert sim.field("coils", B, (0, 0, 0))[:, 0] == pytest.approx(np.array([(0, 3e-3, 0), (0, 0, -3e-3)]))


def test_a_reset_run_repeats_the_first_exactly():
    sim = magnetic_scene().build()
    sim.step(100)
    before = sim.read("beads", "body.pose")
    sim.command("dipoles", "moment", (0, 0, 0))
    sim.reset()
    sim.step(100)
    assert np.array_equal(sim.read("beads", "body.pose"), before)


def driven_pair(**changes):
    """A heavy magnet, and a light body whose dipole it feels."""
    nodes = {
        "heavy": mw.RigidInertial(mass=1, inertia=(1, 1, 1)),
        "light": mw.RigidInertial(shape=ball(1e-3), position=(0.02, 0, 0)),
        "field": mw.PointDipole(mount="light", moment=(1e-3, 0, 0)),
        "law": mw.PermanentMagnet(on="heavy", moment=(0, 1, 0), field="field"),
    }
    return scene_of(nodes | changes, dt=1e-3, gravity=(0, 0, 0))


def test_a_dipoles_mount_halves_the_step_if_it_is_light_or_spins():
    assert substeps(driven_pair()) > 0
    assert (
        substeps(driven_pair(light=mw.RigidInertial(mass=1, inertia=(1, 1, 1), position=(0.02, 0, 0)))) == 0
    )
    spinning = mw.RigidInertial(
        mass=1, inertia=(1, 1, 1), position=(0.02, 0, 0), angular_velocity=(0, 0, 999)
    )
    assert substeps(driven_pair(light=spinning)) == 3


def test_each_copy_is_judged_by_its_own_drag():
    def with_drag_on(*copies):
        scene = scene_of(
            {name: rotor(frequency=0).nodes[name] for name in ("coils", "magnet")},
            dt=1.9e-3,
            gravity=(0, 0, 0),
        )
        scene.add("ball", mw.RigidInertial(shape=ball(1e-3), position=np.eye(3)))
        for copy in copies:
            scene.add(f"drag{copy}", mw.Drag(on={"node": "ball", "copy": copy}, viscosity=1))
        return substeps(scene)

    assert with_drag_on(0, 1, 2) == 0
    assert with_drag_on(0, 2) > 0


def test_a_pull_or_a_later_flow_counts_toward_the_reynolds_number():
    def in_water(moment, flow):
        nodes = {
            "ball": mw.RigidInertial(shape=ball(1e-3)),
            "field": mw.PointDipole(position=(0.05, 0, 0), moment=(moment, 0, 0)),
            "law": mw.PermanentMagnet(on="ball", moment=(1e-3, 0, 0), field="field"),
            "water": mw.Drag(
                on="ball", viscosity=1e-3, flow={"times": [0, 1], "values": [(0, 0, 0), (flow, 0, 0)]}
            ),
        }
        return notes(scene_of(nodes, dt=1e-5, gravity=(0, 0, 0)))

    assert in_water(0, 0) == ()
    assert "Reynolds" in in_water(20, 0)[0]
    assert "Reynolds number of 600" in in_water(0, 0.3)[0]


def test_a_dipole_whose_mount_was_forgotten_is_refused():
    [refusal] = driven_pair(field=mw.PointDipole(moment=(1, 0, 0))).check()
    assert "`mount`" in refusal.fix
