"""What docs/pipelines.md says of sharing memory."""

import gc

import jax
import numpy as np
import pytest
import torch
import warp as wp
from scenes import NO_GRAVITY, box, on_floor, scene_of

import mime_warp as mw


def pucks(worlds, force=(0, 0, 0)):
    nodes = {name: mw.RigidInertial(mass=2, inertia=(1, 1, 1)) for name in ("first", "second")}
    nodes |= {"idle": mw.Wrench(on="first"), "push": mw.Wrench(on="second", force=force)}
    return scene_of(nodes, dt=0.1, **NO_GRAVITY).build("cpu", worlds)


def test_torch_shares_state_and_commands():
    sim = pucks(3)
    twist = torch.from_dlpack(sim.array("second", "body.twist"))
    force = torch.from_dlpack(sim.array("push", "force"))
    assert (twist.data_ptr(), twist.dtype) == (sim.array("second", "body.twist").ptr, torch.float64)
    force[:, 0, 0] = torch.tensor([2.0, 4.0, 6.0])
    twist[:, 0, 1] = 5.0
    sim.step(10)
    assert twist[:, 0, :2].numpy() == pytest.approx(np.array([[1, 5], [2, 5], [3, 5]]))
    assert sim.read("second", "body.pose")[:, 0, 1] == pytest.approx([5, 5, 5])
    assert not sim.read("first", "body.twist").any()
    sim.reset([1])
    assert force[:, 0, 0].tolist() == [2, 0, 6]
    del sim
    gc.collect()
    pucks(3).step()
    assert force[:, 0, 0].tolist() == [2, 0, 6]


def test_a_tensor_follows_a_body_into_contact():
    sim = on_floor(cube=mw.RigidInertial(shape=box(0.1), mass=1, position=(0, 0, 0.1))).build("cpu")
    pose, wrench = (torch.from_dlpack(sim.array("cube", port)) for port in ("body.pose", "contact.wrench"))
    sim.run(0.5)
    assert (pose[0, 0, 2].item(), wrench[0, 0, 2].item()) == pytest.approx((0.05, 9.81), rel=0.02)


def test_a_tensor_sets_a_drives_target():
    nodes = {"motor": mw.Motor(mass=1, inertia=1), "drive": mw.Drive(joint="motor.shaft")}
    sim = scene_of(nodes).build("cpu", 2)
    torch.from_dlpack(sim.array("drive", "target"))[:, 0, 0] = torch.tensor([0.25, -0.5])
    sim.run(2.0)
    assert sim.read("motor", "apparatus.joint_positions").ravel() == pytest.approx([0.25, -0.5], abs=1e-3)


def test_a_track_overwrites_a_tensor_until_it_is_commanded():
    sim = pucks(1, {"times": [0, 1], "values": [[1, 0, 0], [1, 0, 0]]})
    force = torch.from_dlpack(sim.array("push", "force"))
    for expected in (1, 7):
        force[..., 0] = 7
        sim.step()
        assert force[0, 0, 0] == expected
        sim.command("push", "force", torch.zeros(3))


def test_jax_shares_state_in_64_bits_and_commands_by_one_copy():
    sim = pucks(8)
    live = sim.array("second", "body.twist")
    with jax.enable_x64():
        twist = jax.dlpack.from_dlpack(live, copy=False)
        assert twist.unsafe_buffer_pointer() == live.ptr
        kept = jax.numpy.copy(twist).block_until_ready()
        forces = (twist[..., :3] + 2.0).block_until_ready()
        assert wp.from_dlpack(forces).ptr == forces.unsafe_buffer_pointer()
        wp.copy(sim.array("push", "force"), wp.from_dlpack(forces))
        sim.step(10)
        assert float(twist[3, 0, 0]) == pytest.approx(1.0)  # the "immutable" array has changed
        assert not kept.any()


def test_jax_copies_in_32_bits_or_where_a_port_is_not_aligned():
    live = pucks(1).array("second", "body.twist")
    assert jax.dlpack.from_dlpack(live).dtype == np.float32
    with jax.enable_x64():
        assert jax.dlpack.from_dlpack(live).unsafe_buffer_pointer() != live.ptr
        with pytest.raises(ValueError, match="aligned"):
            jax.dlpack.from_dlpack(live, copy=False)
