"""Gradients through magnets and their fields, most of them from poses that are symmetric."""

import numpy as np
import pytest
from gradient_checks import assert_agree, compared, taped
from scenes import NO_GRAVITY, ball, box, scene_of

import mime_warp as mw

MM, SLIDING, TURNING = 1e-3, 0.1, 1.5e-7
RESISTANCE = np.diag([SLIDING] * 3 + [TURNING] * 3)
CYLINDER = {"type": "cylinder", "radius": MM, "height": 2 * MM}
MOMENT = (0, 0, 1e-4)
COIL = mw.Coil(radius=5 * MM, current=2, turns=20)


def in_syrup(shape, position, **nodes):
    body = mw.RigidInertial(shape=shape, density=7000, position=position, collide=False)
    nodes = {"it": body, "syrup": mw.Drag(on="it", resistance=RESISTANCE)} | nodes
    return scene_of(nodes, dt=1e-3, **NO_GRAVITY).build()


def poses(copies=1):
    return {"it/body.pose": np.random.default_rng(0).normal(size=(1, copies, 7)) / np.repeat([MM, 1], [3, 4])}


def magnet(moment=MOMENT):
    return mw.PermanentMagnet(on="it", field="field", moment=moment)


def test_a_magnet_in_step_with_its_field_lags_by_adlers_law():
    """sin(lag) = 2 pi f R / (m B), and the field's phase is the sum of its frequencies."""
    moment, flux, frequency, steps = 1e-3, 0.01, 5.0, 200
    field = mw.UniformRotating(magnitude=flux, frequency=frequency)
    sim = in_syrup(ball(MM), (0, 0, 0), field=field, magnet=magnet((moment, 0, 0)))
    sim.step(steps)
    w, z = sim.read("it", "body.pose")[0, 0, [3, 6]]
    angle = {"it/body.pose": 2 * np.array([0, 0, 0, -z, 0, 0, w])}
    found = taped(sim, steps, angle, ["nodes.magnet.moment", "nodes.field.magnitude", "field/frequency"])
    tangent = np.tan(np.arcsin(2 * np.pi * frequency * TURNING / (moment * flux)))
    assert found["nodes.magnet.moment"][0, 0] == pytest.approx(tangent / moment, rel=1e-3)
    assert found["nodes.field.magnitude"] == pytest.approx(tangent / flux, rel=1e-3)
    assert found["field/frequency"][:50] == pytest.approx(2 * np.pi * 1e-3, rel=1e-3)


def beside(field, strength, shape):
    sim = in_syrup(shape, (0, 0, 2.2 * MM), field=field, magnet=magnet())
    settings = {"nodes.it.position": (0, 0, 2.2 * MM), "nodes.magnet.moment": MOMENT} | strength
    assert_agree(compared(sim, 10, poses(), settings | {"nodes.it.orientation": (1, 0, 0, 0)}, 1e-5), 1e-5)


def test_a_magnet_on_the_axis_of_a_coil():
    beside(COIL, {"nodes.field.current": 2}, box(2 * MM))


@pytest.mark.parametrize("source", [CYLINDER, pytest.param(box(2 * MM), marks=pytest.mark.long)])
@pytest.mark.parametrize(
    "shape", [CYLINDER, *(pytest.param(each, marks=pytest.mark.long) for each in (ball(MM / 2), box(2 * MM)))]
)
def test_close_magnets_in_line(source, shape):
    field = mw.MagnetSource(shape=source, polarization=(0, 0, 0.05))
    beside(field, {"nodes.field.polarization": (0, 0, 0.05)}, shape)


@pytest.mark.parametrize(("shape", "saturation"), [(ball(MM), 1e7), (box(MM, 1.5 * MM, 0.7 * MM), 8e3)])
def test_beads_that_magnetise_one_another(shape, saturation):
    places, flux = MM * np.array([[(0, 0, 0), (2.4, 0, 0), (4.8, 0, 0), (1, 2.4, 0.3)]]), (0.02, 0.01, 0)
    iron = mw.InducedMagnet(on="it", field="field", susceptibility=10, saturation=saturation)
    sim = in_syrup(shape, places[0], field=mw.UniformField(flux_density=flux), iron=iron)
    settings = {"nodes.it.position": places, "nodes.field.flux_density": flux}
    settings |= (
        {"nodes.iron.saturation": saturation} if saturation < 1e6 else {"nodes.iron.susceptibility": 10}
    )
    assert_agree(compared(sim, 20, poses(4), settings, 1e-3), 1e-3)


def test_a_resistance_that_is_the_same_in_all_axes_turns_with_its_body():
    nodes = {
        "it": mw.RigidInertial(mass=1, inertia=(1, 1, 1), velocity=(1, 0, 0), angular_velocity=(0, 0, 9)),
        "syrup": mw.Drag(on="it", resistance=np.eye(6)),
    }
    assert_agree(compared(scene_of(nodes).build(), 20, poses(), {"nodes.syrup.resistance": np.eye(6)}), 1e-5)


@pytest.mark.long
def test_magnets_that_feel_each_other_and_a_dipole_that_takes_a_reaction():
    places, moment = MM * np.array([[(0, 0, 0), (0, 0, 1.45)]]), (0, 0, 0.05e-9 / (4e-7 * np.pi))
    field = mw.MagnetSource(mount="it", shape=box(MM), polarization=(0, 0, 0.05))
    sim = in_syrup(box(MM), places[0], field=field, magnet=magnet(moment))
    assert_agree(
        compared(sim, 10, poses(2), {"nodes.it.position": places, "nodes.magnet.moment": moment}, 1e-5)
    )
    other = mw.RigidInertial(shape=box(MM), mass=1, position=(MM, 0, 3 * MM), collide=False)
    sim = in_syrup(
        box(MM),
        (0, 0, 0),
        other=other,
        field=mw.PointDipole(mount="it", moment=MOMENT),
        magnet=mw.PermanentMagnet(on="other", field="field", moment=MOMENT),
    )
    settings = {"nodes.other.position": (MM, 0, 3 * MM), "nodes.field.moment": MOMENT}
    assert_agree(compared(sim, 20, poses(), settings, 1e-5), 1e-5)


@pytest.mark.long
def test_maps_of_a_field_and_of_a_flow(tmp_path):
    axis, random = np.linspace(-4 * MM, 4 * MM, 8), np.random.default_rng(0)
    values = {name: 1e-3 * random.normal(size=(8, 8, 8, 3)) for name in ("B", "velocity")}
    for name, each in values.items():
        np.savez(tmp_path / f"{name}.npz", x=axis, y=axis, z=axis, **{name: each})
    sim = in_syrup(
        box(MM),
        (0, 0, 0),
        field=mw.FieldMap(file=tmp_path / "B.npz"),
        flow=mw.FlowMap(file=tmp_path / "velocity.npz"),
        syrup=mw.Drag(on="it", resistance=RESISTANCE, flow="flow"),
        magnet=magnet(),
    )
    settings = {"nodes.it.position": (0, 0, 0), "nodes.field.scale": 1, "nodes.flow.scale": 1}
    assert_agree(compared(sim, 20, poses(), settings, 1e-7), 1e-4)


@pytest.mark.long
def test_a_tree_of_magnets_is_refused():
    places = 3 * MM * np.indices((8, 8, 8)).reshape(3, -1).T
    iron = mw.InducedMagnet(on="it", field="field", susceptibility=1)
    sim = in_syrup(ball(MM), places, field=mw.UniformField(flux_density=(0, 0, 0.01)), iron=iron)
    with pytest.raises(mw.SceneError, match="the tree that sums the fields of the copies of 'iron'"):
        taped(sim, 1, {"it/body.pose": np.ones(7)}, ["nodes.iron.susceptibility"])
