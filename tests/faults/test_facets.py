"""Checkpoints from release 9f94d41, in which round shapes are at rest on their facets.

Their warm starts, which no other release reads, were removed to keep them small.
"""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import mime_warp as mw
from mime_warp.simulation.state_checks import state_refusals

FOLDER = Path(__file__).parent / "format_1" / "facets"


def stored(path):
    with np.load(path) as file:
        keys = json.loads(file["header.json"])["state"]
        return {tuple(key): file[f"state/{place}"] for place, key in enumerate(keys)}


def is_clear(sim):
    engine = sim._engine
    return not any(state_refusals(engine.plan, engine.moving_bodies(k), k) for k in range(engine.worlds))


def restored(name, worlds=1, moves=True):
    sim, path = mw.load(FOLDER / name).build(worlds=worlds), (FOLDER / name).with_suffix(".ckpt")
    sim.restore(path)
    assert sum("to clear the exact shapes" in note for note in sim.report()["notes"]) == moves
    assert is_clear(sim)
    return sim, stored(path)


def goes_on(sim):
    before = sim.report()["unconverged_steps"]
    sim.step(10)
    assert sim.report()["unconverged_steps"] == before and is_clear(sim)


def test_a_ball_and_a_heap_resume_in_every_world(tmp_path):
    sim, old = restored("balls.toml", worlds=2)
    ball, before = sim.read("ball", "body.pose"), old["ball", "body.pose"]
    assert (before[..., 2] < 0.0502).all() and (ball[..., 2] > 0.0503).all() and (ball[..., 2] < 0.0506).all()
    assert np.array_equal(np.delete(ball, 2, axis=2), np.delete(before, 2, axis=2))
    for centers in (old["heap", "body.pose"][..., :3], heap := sim.read("heap", "body.pose")[..., :3]):
        apart = np.linalg.norm(centers[:, None] - centers[:, :, None], axis=3) + np.eye(12)
        assert ((apart.min(axis=(1, 2)) > 0.06) == (centers is heap)).all()
    assert np.abs(heap - old["heap", "body.pose"][..., :3]).max() < 0.03
    goes_on(sim)
    assert np.abs(sim.read("ball", "body.twist")[..., :3]).max() < 2e-3
    sim.save(tmp_path / "new.ckpt")
    sim.restore(tmp_path / "new.ckpt")
    assert not any("exact shapes" in note for note in sim.report()["notes"])


def test_an_overlap_that_facets_do_not_explain_is_refused(tmp_path):
    with (
        zipfile.ZipFile(FOLDER / "balls.ckpt") as source,
        zipfile.ZipFile(tmp_path / "sunk.ckpt", "w") as copy,
    ):
        place = json.loads(source.read("header.json"))["state"].index(["ball", "body.pose"])
        poses = stored(FOLDER / "balls.ckpt")["ball", "body.pose"]
        poses[1, 0, 2] = 0.03
        np.save(sunk := io.BytesIO(), poses)
        for name in source.namelist():
            copy.writestr(name, sunk.getvalue() if name == f"state/{place}.npy" else source.read(name))
    sim = mw.load(FOLDER / "balls.toml").build(worlds=2)
    with pytest.raises(mw.SceneError, match="In world 1, 'ball' and 'floor' overlap"):
        sim.restore(tmp_path / "sunk.ckpt")
    assert not sim.time.any()


def test_a_cart_rises_and_tongs_open():
    sim, old = restored("machines.toml")
    joints, frames = "apparatus.joint_positions", "apparatus.frame_poses"
    assert (old["cart", frames][0, 0, 1:, 2] < 0.05).all() and (
        sim.read("cart", frames)[0, 0, 1:, 2] > 0.05
    ).all()
    assert sim.read("cart", joints) == pytest.approx(old["cart", joints], abs=1e-3)
    assert old["tongs", joints].sum() > 2 * (0.0312 - 0.03) > sim.read("tongs", joints).sum()
    goes_on(sim)
    assert sim.read("held", "body.pose")[0, 0, 2] == pytest.approx(
        old["held", "body.pose"][0, 0, 2], abs=1e-3
    )


def test_a_ball_on_cloth_and_cloth_on_a_ball_resume():
    sim, old = restored("cloth.toml")
    pinned = sim._engine.plan.models["hammock"].pinned[0]
    new, before = sim.read("hammock", "mesh.positions")[0, 0], old["hammock", "mesh.positions"][0, 0]
    assert np.array_equal(new[pinned], before[pinned])
    assert np.abs(sim.read("drape", "mesh.positions") - old["drape", "mesh.positions"]).max() < 0.01
    goes_on(sim)


def test_a_stage_with_restitution_and_a_lying_cylinder_is_the_same_scene():
    sim, old = restored("stage.usda")
    assert sim.read("wheel", "body.pose")[0, 0, 2] > max(old["wheel", "body.pose"][0, 0, 2], 0.1)
    goes_on(sim)


def test_a_capsule_that_rests_on_an_edge_of_its_facets_is_not_moved():
    sim, old = restored("pill.rig", moves=False)
    assert np.array_equal(sim.read("pill", "body.pose"), old["pill", "body.pose"])
    goes_on(sim)
