"""Rollouts, as PyTorch and JAX differentiate them."""

import runpy
import sys

import jax
import numpy as np
import pytest
import torch
from scenes import box, on_floor, scene_of

import mime_warp as mw
from mime_warp.pipelines import jax as for_jax
from mime_warp.pipelines import torch as for_torch

POSE, TWIST, FORCE = "sled/body.pose", "sled/body.twist", "push/force"
FRICTION, MASS, VELOCITY = "contact.default.friction", "nodes.sled.mass", "nodes.sled.velocity"
STEPS, DT, WORLDS, COPIES = 4, 0.01, 2, 5
SPAN = STEPS * DT
REACH = DT**2 * (STEPS - np.arange(STEPS) - 0.5)  # dx/dF of a kilogram, for each step's force


@pytest.fixture(scope="module")
def built():
    places = np.outer(np.arange(COPIES), (0, 1, 0))
    puck = mw.RigidInertial(mass=1, inertia=(1, 2, 2.5), position=places)
    return scene_of({"sled": puck, "push": mw.Wrench(on="sled")}, dt=DT).build(worlds=WORLDS, threads=1)


@pytest.fixture
def pucks(built):
    built.set(MASS, 1)
    built.set(VELOCITY, (0, 0, 0))
    return built


def leaf(values, dtype=torch.float64):
    return torch.tensor(np.asarray(values), dtype=dtype, requires_grad=True)


def travel(rollout, sim, inputs):
    """Along x, summed over the pucks."""
    return rollout(sim, STEPS, inputs, [POSE])[POSE][-1, ..., 0].sum()


def test_gradcheck_passes_on_a_scene_with_contact():
    sled = mw.RigidInertial(shape=box(0.2, 0.1, 0.05), position=(0, 0, 0.0252), mass=1)
    sim = on_floor({"tolerance": 1e-10}, sled=sled, push=mw.Wrench(on="sled")).build(threads=1)

    def run(*values):
        inputs = dict(zip((FRICTION, MASS, TWIST, FORCE), values, strict=True))
        found = for_torch.rollout(sim, 6, inputs, [POSE, TWIST])
        return found[POSE][-1, 0, 0, :3], found[TWIST][2::3, 0, 0, [0, 5]]

    inputs = leaf(0.4), leaf(1.5), leaf([1, 0.3, 0, 0, 0, 0]), leaf([(2, 1, -1)])
    assert torch.autograd.gradcheck(run, inputs)
    assert len(sim.contacts()["a"]) >= 4


@pytest.mark.parametrize(
    "shape", [(3,), (1, 3), (WORLDS, 3), (WORLDS, 1, 3), (1, COPIES, 3), (WORLDS, COPIES, 3)]
)
def test_an_input_may_have_any_shape_that_its_method_takes(pucks, shape):
    share = WORLDS * COPIES * 3 / np.prod(shape)
    velocity, twist = leaf(np.ones(shape)), leaf(np.ones((*shape[:-1], 6)))
    forces, force = leaf(np.ones((STEPS, *shape))), leaf(np.ones((1, *shape)))
    travel(for_torch.rollout, pucks, {VELOCITY: velocity, FORCE: forces}).backward()
    travel(for_torch.rollout, pucks, {TWIST: twist, FORCE: force}).backward()
    for each, wanted in (velocity, SPAN), (twist, SPAN), (forces, REACH), (force, REACH.sum()):
        np.testing.assert_allclose(each.grad[..., 0].numpy().T - share * wanted, 0, atol=1e-9)
        assert not each.grad[..., 1:].abs().max() > 1e-12


@pytest.mark.parametrize("shape", [(), (1,), (WORLDS,), (WORLDS, 1), (WORLDS, COPIES)])
def test_a_number_may_be_given_for_all_worlds_or_for_each(pucks, shape):
    mass = leaf(np.full(shape, 2.0))
    travel(for_torch.rollout, pucks, {MASS: mass, FORCE: [(1, 0, 0)]}).backward()
    np.testing.assert_allclose(mass.grad, -WORLDS * COPIES * REACH.sum() / 4 / mass.numel(), rtol=1e-5)


def test_a_pose_with_a_quaternion_of_any_length(pucks):
    def run(pose):
        return for_torch.rollout(pucks, 2, {POSE: pose, "push/torque": [(9, 5, 1)]}, POSE)[POSE][-1, 0, 0]

    assert torch.autograd.gradcheck(run, leaf([0, 0, 0, 2, 1, 0, 0.5]), fast_mode=True)


def test_float32_several_outputs_and_backward_twice(pucks):
    twist = leaf(np.ones(6), torch.float32)
    found = for_torch.rollout(pucks, STEPS, {TWIST: twist}, [TWIST, POSE])
    assert [(k, v.shape[-1], v.dtype) for k, v in found.items()] == [
        (TWIST, 6, torch.float32),
        (POSE, 7, torch.float32),
    ]
    assert found[POSE].shape[:3] == (STEPS, WORLDS, COPIES)
    assert found[POSE][-1].detach().numpy() == pytest.approx(pucks.read("sled", "body.pose"))
    loss = found[POSE][:, 0, 0, 0].sum() + found[TWIST][1, 0, 0, 0]
    loss.backward(retain_graph=True)
    loss.backward(retain_graph=True)
    assert twist.grad[0].item() == pytest.approx(2 * (1 + DT * STEPS * (STEPS + 1) / 2))
    assert not torch.autograd.grad(0 * loss, twist, retain_graph=True)[0].any()
    with pytest.raises(mw.SceneError, match="no second derivative"):
        torch.autograd.grad(loss, twist, create_graph=True)


def test_several_rollouts_of_one_simulation_before_one_backward(pucks):
    masses = leaf([1.0, 2.0, 4.0])
    loss = sum(travel(for_torch.rollout, pucks, {MASS: each, FORCE: [(1, 0, 0)]}) for each in masses)
    pucks.set(MASS, 7)
    pucks.step(3)
    loss.backward()
    np.testing.assert_allclose(masses.grad, -WORLDS * COPIES * REACH.sum() / masses.detach() ** 2, rtol=1e-5)


def test_with_no_gradient_wanted_there_is_no_tape(pucks, monkeypatch):
    monkeypatch.setattr(for_torch.Rollout, "run_on_tape", None)
    with torch.no_grad():
        assert travel(for_torch.rollout, pucks, {TWIST: leaf(np.ones(6))}) == pytest.approx(10 * SPAN)
    assert travel(for_torch.rollout, pucks, {TWIST: np.ones(6)}) == pytest.approx(10 * SPAN)


@pytest.mark.parametrize("rollout", [for_torch.rollout, for_jax.rollout], ids=["torch", "jax"])
@pytest.mark.parametrize(
    ("inputs", "ports", "said"),
    [
        ({FORCE: np.ones(3)}, [POSE], "first axis counts the steps"),
        ({FORCE: np.ones((STEPS, 2))}, [POSE], "does not fit"),
        ({MASS: np.ones(3)}, [POSE], "does not fit"),
        ({MASS: -1}, [POSE], "above zero"),
        ({MASS: "heavy"}, [POSE], "neither one array nor plain numbers"),
        ({FORCE: np.ones((1, 3)), "nodes.push.force": np.ones(3)}, [POSE], "would replace nodes.push.force"),
        ({"sled/contact.wrench": np.ones(6)}, [POSE], "worked out in each step"),
        ({MASS: 1, "nodes.sled.density": 1}, [POSE], "would replace nodes.sled.mass"),
        ([MASS], [POSE], "not a dict of inputs"),
        ({}, [FORCE], "is a command"),
    ],
)
def test_bad_input_is_refused(built, rollout, inputs, ports, said):
    with pytest.raises(mw.SceneError, match=said):
        rollout(built, STEPS, inputs, ports)


@pytest.mark.parametrize("extra", ["torch", "jax"])
def test_without_its_library_the_extra_is_named(extra, monkeypatch):
    monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(ImportError, match=rf"mime-warp\[{extra}\]"):
        runpy.run_path(sys.modules[f"mime_warp.pipelines.{extra}"].__file__)


def test_a_loss_whose_slope_is_not_finite_is_refused(pucks):
    with pytest.raises(mw.SceneError, match=f"by '{POSE}' is not finite"):
        travel(for_torch.rollout, pucks, {TWIST: leaf(np.zeros(6))}).sqrt().backward()


@pytest.mark.parametrize("is_64", [False, True])
@pytest.mark.parametrize("compiled", [lambda function: function, jax.jit], ids=["eager", "jit"])
def test_jax_takes_values_and_gradients(pucks, compiled, is_64):
    def loss(mass, forces, twist):
        found = for_jax.rollout(pucks, STEPS, {MASS: mass, FORCE: forces, TWIST: twist}, [POSE, TWIST])
        return found[POSE][-1, 0, 0, 0]

    with jax.enable_x64(is_64):
        given = 2.0, jax.numpy.ones((STEPS, 3)), jax.numpy.zeros(6)
        value, (by_mass, by_forces) = compiled(jax.value_and_grad(loss, (0, 1)))(*given)
        assert compiled(loss)(*given) == value
    assert {each.dtype.itemsize for each in (value, by_mass, by_forces)} == {8 if is_64 else 4}
    assert (value, by_mass) == pytest.approx((REACH.sum() / 2, -REACH.sum() / 4), rel=1e-5)
    np.testing.assert_allclose(by_forces, np.outer(REACH / 2, (1, 0, 0)), rtol=1e-6, atol=1e-12)


@pytest.mark.long
def test_jax_differentiates_rollouts_in_a_loop_and_in_a_batch(pucks):
    def loss(mass):
        return travel(for_jax.rollout, pucks, {MASS: mass, FORCE: [(1, 0, 0)]})

    masses = jax.numpy.array([1.0, 2.0, 4.0])
    wanted = -WORLDS * COPIES * REACH.sum() / masses**2
    looped = jax.jit(jax.grad(lambda all: jax.lax.map(loss, all).sum() + loss(all[0] * 0 + 3)))
    np.testing.assert_allclose(looped(masses), wanted, rtol=1e-5)
    np.testing.assert_allclose(jax.vmap(jax.grad(loss))(masses), wanted, rtol=1e-5)
    _, pull_back = jax.vjp(loss, masses[1])
    pucks.set("nodes.sled.inertia", (1, 2, 2.5))
    pucks.set(MASS, 9)
    np.testing.assert_allclose([pull_back(k)[0] / k for k in (1.0, 2.0)], wanted[1], rtol=1e-5)
