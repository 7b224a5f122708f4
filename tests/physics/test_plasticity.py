"""Soft bodies and shells that yield, against the closed forms of bars, strips and billets."""

import numpy as np
import pytest
from scenes import NO_GRAVITY, Referee, box, everything, first, on_floor, scene_of, sheet, volumes

import mime_warp as mw

STEEL = {"young": 2e11, "density": 7800, "yield_stress": 2.5e8}
PUTTY = {"young": 4e6, "yield_stress": 2e4}


def bar(kind, **material):
    """Along x, 0.1 m long, with a section of 1e-4 m^2."""
    if kind == "solid":
        return mw.SoftBody(shape=box(0.1, 0.01, 0.01, cells=(6, 2, 2)), **material)
    return mw.Shell(shape=sheet(0.1, 0.05, 6, 3), thickness=2e-3, **material)


class TensileTest:
    def __init__(self, body, dt=0.01, worlds=1):
        self.sim = scene_of({"bar": body}, dt=dt, **NO_GRAVITY).build(worlds=worlds)
        points = first(self.sim, "bar", "mesh.positions")
        ends = np.sign(points[:, 0]) * (np.abs(points[:, 0]) > 0.0499)
        # Each face of an end, or each edge for a shell, shares its load among its corners.
        triangles = self.sim._engine.plan.models["bar"].surface.triangles
        at_end = np.abs(ends[triangles])
        loaded = at_end * (at_end.sum(axis=1, keepdims=True) == (2 if body.kind == "shell" else 3))
        shares = np.bincount(triangles.ravel(), loaded.ravel())
        self._shares = 2 * ends * shares / shares.sum()
        self._stress = 0.0

    def strains_at(self, stress):
        """The logarithmic strain in each world, once the force over the first area has gone to `stress`."""
        for each in (
            np.interp(np.cos(np.linspace(0, np.pi, 50)), (-1, 1), (stress, self._stress)).tolist()
            + [stress] * 5
        ):
            forces = np.outer(1e-4 * each * self._shares, (1, 0, 0))
            self.sim.array("bar", "mesh.nodal_force").assign(np.tile(forces, (len(self.sim.time), 1, 1, 1)))
            self.sim.step()
        self._stress = stress
        assert self.sim.report()["unconverged_steps"] == 0
        spans = self._shares @ self.sim.read("bar", "mesh.positions")[:, 0]
        return np.log(np.linalg.norm(spans, axis=1) / 0.1)


@pytest.mark.parametrize("kind", ["solid", "shell"])
@pytest.mark.parametrize(("material", "hardening"), [(STEEL, 2e10), (PUTTY, 4e5)], ids=["steel", "putty"])
def test_a_bar_follows_the_bilinear_law_and_keeps_its_set(kind, material, hardening, record_property):
    test = TensileTest(bar(kind, hardening=hardening, pins=[{"vertices": [0], "stiffness": 1.0}], **material))
    young, limit = material["young"], material["yield_stress"]
    errors, plastic = [], 0.0
    # The last load is past the first yield stress, and short of the hardened one.
    for load in (0.8, 0, 1.3, 1.6, 0, 1.5):
        [strain] = test.strains_at(load * limit)
        # The bar thins as it stretches. A shell's stress is over the area that it would keep if unloaded.
        true_stress = load * limit * np.exp(strain - (kind == "shell") * load * limit / young)
        plastic = max(plastic, (true_stress - limit) / hardening)
        wanted = true_stress / young + plastic
        errors.append((strain - wanted) / max(wanted, limit / young))
    record_property("error", np.abs(errors).max())
    assert np.abs(errors).max() < 0.02 and plastic > 3 * limit / young


@pytest.mark.parametrize("kind", ["solid", "shell"])
def test_its_history_is_state(kind, tmp_path):
    def made():
        return TensileTest(bar(kind, hardening=2e5, **PUTTY), worlds=3)

    test = made()
    test.sim.set("nodes.bar.yield_stress", [2e4, 2e4, 4e4])
    test.strains_at(3e4)
    test.sim.reset(worlds=[0])
    test.sim.save(tmp_path / "run.ckpt")
    other = made()
    other.sim.restore(tmp_path / "run.ckpt")
    other._stress = 3e4
    strains = test.strains_at(0.0)
    assert strains[2] == pytest.approx(0, abs=1e-4) and strains[1] > 0.05
    other.strains_at(0.0)
    assert np.array_equal(everything(other.sim), everything(test.sim))
    test.sim.reset()
    assert test.strains_at(0.0) == pytest.approx(0, abs=1e-9)


def curvature_of(points, rest):
    """In 1/m, of the middle half of a strip: the turning of its centreline over its length."""
    line = np.array([points[rest[:, 0] == x].mean(axis=0) for x in np.unique(rest[:, 0])])
    edges = np.diff(line[len(line) // 4 : -(len(line) // 4)], axis=0)
    angles = np.unwrap(np.arctan2(edges[:, 2], edges[:, 0]))
    return np.diff(angles).mean() / np.linalg.norm(edges, axis=1).mean()


@pytest.mark.parametrize("kind", ["solid", "shell"])
@pytest.mark.parametrize("ratio", [0.1, 0.25])
def test_a_bent_strip_springs_back_as_gardiner_says(kind, ratio, record_property):
    """For x = yield_stress R / (young thickness), it sheds 3 x - 4 x^3 of its curvature."""
    pins = [{"box": [(side, -1, -1), (side + 0.0021, 1, 1)], "enabled": True} for side in (-0.02, 0.0179)]
    if kind == "solid":
        strip = mw.SoftBody(shape=box(0.04, 0.002, 0.001, cells=(40, 2, 4)), pins=pins, **STEEL)
    else:
        strip = mw.Shell(shape=sheet(0.04, 0.002, 20, 2), thickness=1e-3, pins=pins, **STEEL)
    sim = scene_of({"strip": strip}, dt=1e-3, **NO_GRAVITY).build()
    rest = first(sim, "strip", "mesh.positions")
    (x, y, z), earlier = rest.T, rest
    for radius in ratio * 2e11 * 1e-3 / 2.5e8 / np.linspace(0.1, 1, 10):
        arc = np.column_stack(
            [(radius - z) * np.sin(x / radius), y, radius - (radius - z) * np.cos(x / radius)]
        )
        now = first(sim, "strip", "mesh.positions")
        sim.write({"strip/mesh.positions": now + arc - earlier})
        earlier = arc
        sim.step()
    bent = curvature_of(first(sim, "strip", "mesh.positions"), rest)
    sim.command("strip", "pins[1].enabled", False)
    sim.step(15)
    shed = 1 - curvature_of(first(sim, "strip", "mesh.positions"), rest) / bent
    ratio = 2.5e8 / (2e11 * 1e-3 * bent)
    record_property("error", shed / (3 * ratio - 4 * ratio**3) - 1)
    assert shed == pytest.approx(3 * ratio - 4 * ratio**3, rel=0.1)
    assert sim.report()["unconverged_steps"] == 0


def test_a_billet_is_upset_at_its_yield_stress_and_keeps_its_volume(record_property):
    stroke = {"times": [0, 1, 1.1], "values": [0, 0.021, 0.018]}
    scene = on_floor(
        friction=0,
        billet=mw.SoftBody(shape=box(0.04, cells=(3, 3, 3)), position=(0, 0, 0.0202), **PUTTY),
        press=mw.LabxGantry(travel=(0, 0, -1), displacement=stroke),
        ram=mw.Part(mount="press.carriage", shape=box(0.1, 0.1, 0.01), position=(0, 0, 0.046), density=1000),
    )
    referee = Referee(scene)
    sim = referee.step(95)
    height, force = (
        np.ptp(first(sim, "billet", "mesh.positions")[:, 2]),
        -first(sim, "floor", "contact.wrench")[2],
    )
    assert force - 0.064 * 9.81 == pytest.approx(2e4 * 0.04**3 / height, rel=0.03)
    points = first(referee.step(25), "billet", "mesh.positions")
    assert np.ptp(points[:, 2]) == pytest.approx(0.02, rel=0.03)
    assert volumes(points, sim._engine.plan.models["billet"].tets).sum() == pytest.approx(0.04**3, rel=0.005)


@pytest.mark.parametrize("kind", ["solid", "shell"])
def test_steel_that_tumbles_and_lands_gently_keeps_its_shape(kind):
    scene = on_floor(bar=bar(kind, position=(0, 0, 0.06), orientation=(1, 0.2, 0.3, 0), **STEEL))
    sim = scene.build()
    start = first(sim, "bar", "mesh.positions")
    sim.write({"bar/mesh.velocities": np.cross((3, 10, 5), start - start.mean(axis=0))})
    sim.step(40)
    assert sim.report()["unconverged_steps"] == 0
    sets = [sim._engine.stepper.read(*key) for key in sim._engine.start if key[1].startswith("plastic")]
    assert len(sets) == 2 and max(np.abs(each).max() for each in sets) < 1e-5


def test_a_strain_limit_bounds_the_whole_stretch():
    test = TensileTest(bar("shell", strain_limit=1.1, **PUTTY))
    assert np.log(1.05) < test.strains_at(6e4)[0] < np.log(1.1)


@pytest.mark.parametrize("yield_stress", [None, 1e9])
def test_a_shell_bends_by_its_own_bending_stiffness(yield_stress):
    """A cantilever sags by w L^4 / 8 D."""
    pins = [{"box": [(-1, -1, -1), (-0.0499, 1, 1)]}]
    own = {"poisson": 0, "young": 1e7, "damping": 0.03, "yield_stress": yield_stress}
    sim = scene_of(
        {"strip": mw.Shell(shape=sheet(0.11, 0.02, 22, 2), pins=pins, bending_stiffness=0.05, **own)}
    ).build()
    sim.step(30)
    assert -first(sim, "strip", "mesh.positions")[:, 2].min() == pytest.approx(
        9.81 * 0.105**4 / 0.4, rel=0.03
    )


def test_hardening_needs_a_yield_stress():
    with pytest.raises(mw.SceneError, match="hardening: what never yields"):
        bar("shell", hardening=1e3)
