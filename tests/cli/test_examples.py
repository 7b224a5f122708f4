"""Each example runs from where `mime-warp example` puts it, and does what it says."""

import runpy
from pathlib import Path

import ipctk
import numpy as np
import pytest
from scenes import Referee, axes_of, first

import mime_warp as mw
from mime_warp import examples
from mime_warp.cli.main import main


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed_by(name, capsys):
    assert main(["example", name]) == 0
    capsys.readouterr()
    runpy.run_path(f"{name}.py", run_name="__main__")
    return [line.split() for line in capsys.readouterr().out.splitlines()]


def test_every_example_is_listed_and_has_a_test_here(capsys):
    names = [file.stem for file in Path(examples.__file__).parent.iterdir() if file.name[0] != "_"]
    assert main(["example"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines() if line[0] != " "] == sorted(
        names
    )
    assert all(f'"{name}"' in Path(__file__).read_text() for name in names)


@pytest.mark.parametrize("name", ["chain", "funnel"])
def test_a_scene_of_contact(name):
    assert main(["example", name, "my folder"]) == 0
    scene = mw.load(f"my folder/{name}.toml")
    assert Referee(scene).step(round(scene.duration / scene.dt)).report()["max_contacts"] > 10
    Path(f"my folder/{name}.toml").write_text("# edited")
    assert main(["example", name, "my folder"]) == 2


def test_the_finger_curls_round_the_bar(capsys):
    angles, forces = np.array([(words[2], words[-2]) for words in printed_by("finger", capsys)], float).T
    assert angles[0] < 90 and angles[-1] > 180 and forces[-1] > 0.1


def test_the_press_leaves_a_crease_with_straight_flanks():
    assert main(["example", "crease"]) == 0
    referee = Referee(mw.load("crease.toml"))

    def turning(steps):
        line = first(referee.step(steps), "sheet", "mesh.positions").reshape(41, 3, 3).mean(axis=1)
        edges = np.diff(line, axis=0)
        return np.degrees(np.diff(np.unwrap(np.arctan2(edges[:, 2], edges[:, 0]))))

    pressed, left = turning(51), turning(29)
    assert 70 < left.sum() < pressed.sum() - 1 < 100
    assert left[14:25].sum() > 0.95 * left.sum()


def test_the_screw_swims_round_the_bend_touching_the_wall():
    assert main(["example", "screw"]) == 0
    referee, touching = Referee(mw.load("screw.toml")), []
    for _ in range(400):
        referee.sim.step(9)
        touching.append(first(referee.step(1), "vessel", "contact.wrench").any())
    assert np.mean(touching) > 0.1
    x, y, _ = first(referee.sim, "screw", "body.pose")[:3]
    assert (x, y) == (pytest.approx(0.018, abs=0.002), pytest.approx(0.02, abs=0.005))
    assert not any("dt is" in note or "Reynolds" in note for note in referee.sim.report()["notes"])


def test_the_roller_is_carried_by_each_pulse_and_rolls_back_between_them():
    assert main(["example", "roller"]) == 0
    sim, speeds = mw.load("roller.toml").build(), []
    for _ in range(4):
        sim.run(0.25)
        speeds.append(1e6 * first(sim, "roller", "body.twist")[0])
    # The flow is 350, 200, 50 and 200 um/s. The roller slips, and makes about a twentieth of its rim's speed.
    assert speeds[0] > speeds[1] > 0 > speeds[2]
    assert speeds[0] - speeds[1] == pytest.approx(speeds[3] - speeds[2], rel=0.05)
    assert first(sim, "roller", "body.twist")[4] == pytest.approx(-2 * np.pi * 20, rel=0.01)


def test_the_coils_steer_the_screw_into_either_branch(capsys):
    x, y = np.array([words[1:3] for words in printed_by("branch", capsys)], float).T
    assert (x > 3).all()
    assert np.arctan2(y, x) == pytest.approx([0.6, -0.6], abs=0.25)


def test_the_guidewire_is_steered_into_either_branch_in_whole_steps():
    assert main(["example", "guidewire"]) == 0
    found = runpy.run_path("guidewire.py", run_name="__main__")
    sim, fork = found["sim"], found["FORK"]
    x, y, _ = sim.read("wire", "mesh.positions")[:, 0, -1].T
    assert (x > 0.015).all()
    assert np.arctan2(y, x) == pytest.approx([fork, -fork], abs=0.1)
    assert (found["scene"].dt, sim.report()["substeps"], sim.report()["unconverged_steps"]) == (5e-3, 0, 0)


def test_the_knot_is_pulled_tight_and_never_passes_through_itself():
    assert main(["example", "knot"]) == 0
    found = runpy.run_path("knot.py")
    sim, count = found["scene"].build(), found["SEGMENTS"]
    one, other = np.triu_indices(count, 3)
    stencils, last = np.column_stack([one, one + 1, other, other + 1]), found["points"]
    for _ in range(500):
        sim.step()
        rope = first(sim, "rope", "mesh.positions")
        middles = (rope[1:] + rope[:-1]) / 2
        for near in stencils[np.linalg.norm(middles[one] - middles[other], axis=1) < 0.012]:
            assert ipctk.edge_edge_distance(*rope[near]) > (2 * found["RADIUS"]) ** 2
        assert np.linalg.norm(rope - last, axis=1).max() < 2 * found["RADIUS"]  # so none has jumped another
        last = rope
    assert 10 < found["taken_up"](rope) < 14  # the ideal overhand knot takes 10.1 diameters
    assert sim.report()["newton_iterations"] < 3.5 * sim.report()["steps"]


def test_the_crate_slips(capsys):
    speeds = [float(words[2]) for words in printed_by("push", capsys)]
    assert speeds == pytest.approx([0, 0, 0, (11 - 9.81) / 10, (20 - 9.81) / 10], abs=0.01)


def test_the_step_out_curve(capsys):
    field, ball = np.array([words[:2] for words in printed_by("step_out", capsys)[1:]], float).T
    assert ball == pytest.approx(field - np.sqrt(np.maximum(field**2 - 19.0**2, 0)), rel=0.01)


def test_the_beads_chain_along_the_field_and_part_without_it(capsys):
    groups = [int(words[2]) for words in printed_by("beads", capsys)[:6]]
    assert groups[1] <= 8 and groups[-1] >= 22
    sim = runpy.run_path("beads.py")["make_scene"]().build()
    sim.command("coils", "flux_density", (0, 3e-3, 0))  # left on, it holds the chains against the shear
    sim.run(2.0)
    centers = sim.read("beads", "body.pose")[0, :, :3]
    bonds = (centers[:, None] - centers)[np.triu_indices(len(centers), 1)]
    bonds = bonds[np.linalg.norm(bonds, axis=1) < 2.1 * 2.25e-6]
    assert len(bonds) >= 16
    assert np.median(np.abs(bonds[:, 1]) / np.linalg.norm(bonds, axis=1)) > 0.95
    assert np.linalg.norm(bonds, axis=1).min() > 2 * 2.25e-6
    assert sim.report()["unconverged_steps"] == 0


def test_the_trap_draws_its_bead_in_at_the_closed_forms_rate(capsys):
    times, places = np.array([words[::2] for words in printed_by("trap", capsys)], float).T
    assert places == pytest.approx(500 * (1 - np.exp(-1e-3 * times * 1e-5 / (6 * np.pi * 1e-9))), rel=0.005)


def test_the_gripper_lifts_the_ball_by_friction():
    assert main(["example", "gripper"]) == 0
    scene = mw.load("gripper.toml")
    referee = Referee(scene, together=[("robot",)])
    assert first(referee.step(260), "ball", "mesh.positions").mean(axis=0) == pytest.approx(
        (0.134, 0.208, 0.104), abs=0.003
    )
    assert first(referee.step(90), "ball", "mesh.positions")[:, 2].min() < 1e-3
    assert [note for note in referee.sim.report()["notes"] if "robot" in note] == []
    scene.contact_tabular().default_model(0.05)
    sim = scene.build()
    sim.step(200)
    assert first(sim, "ball", "mesh.positions")[:, 2].min() < 1e-3


def test_the_arms_magnet_swims_the_screw_along_its_vessel():
    assert main(["example", "magnet_arm"]) == 0
    referee = Referee(mw.load("magnet_arm.toml"), together=[("robot", "housing", "magnet")])
    for _ in range(200):
        referee.sim.step(19)
        sim = referee.step(1)
    x, y, _ = first(sim, "screw", "body.pose")[:3]
    assert (x, y) == (pytest.approx(0.018, abs=0.002), pytest.approx(0.018, abs=0.005))
    assert not any("dt" in note for note in sim.report()["notes"])
    # It is the spin that moves it, and not the pull of the magnet.
    sim.reset()
    sim.command("spin", "target", 125.7)
    sim.run(0.5)
    assert first(sim, "screw", "body.pose")[0] < -0.003


def test_the_cloth_is_twisted_three_full_turns():
    assert main(["example", "twist"]) == 0
    referee = Referee(mw.load("twist.toml"))
    rest = first(referee.sim, "cloth", "mesh.positions").reshape(38, 13, 3)
    assert np.ptp(rest[..., 0], axis=1).max() == 0
    sim = referee.step(320)
    rows = first(sim, "cloth", "mesh.positions").reshape(38, 13, 3)
    across = rows[:, -1] - rows[:, 0]
    turns = np.unwrap(np.arctan2(across[:, 2], across[:, 1])) / (2 * np.pi)
    assert turns[-1] - turns[0] == pytest.approx(3, abs=0.01)
    assert sim.report()["max_contacts"] > 300


def test_the_strip_peels_off_the_floor_and_wriggles(capsys):
    places, heights = np.array([words[3:6:2] for words in printed_by("crawler", capsys)], float).T
    assert (np.diff(places) < -0.15).all()  # against its wave, as a swimmer goes
    assert (heights > 0.3).all()
    assert (heights < 2.5).all()


def test_the_medley_all_touches():
    assert main(["example", "medley"]) == 0
    scene, blocks = mw.load("medley.toml"), ("rigid", "affine", "soft")
    referee = Referee(scene, together=[("robot",)])
    before = first(referee.sim, "soft", "mesh.positions").mean(axis=0)
    sim = referee.step(200)
    # Only the arm can move the last block, through the other two.
    assert first(sim, "soft", "mesh.positions").mean(axis=0)[1] - before[1] > 0.01
    assert all(first(sim, name, "contact.wrench").any() for name in blocks)
    cloth = first(sim, "cloth", "mesh.positions")
    assert np.mean(cloth[:, 2] > 0.03) > 0.3


def test_each_world_puts_its_block_on_the_stand(capsys):
    lines = printed_by("pick_place", capsys)[:4]
    assert np.array([words[2:5] for words in lines], float) == pytest.approx(
        np.tile([100, 220, 45], (4, 1)), abs=0.5
    )
    assert [float(words[7]) for words in lines] == pytest.approx([1.2] * 4, abs=0.01)


def test_the_screw_is_steered_to_each_target(capsys):
    places = np.array([words[1:4] for words in printed_by("steer", capsys)], float)
    targets = 1e3 * np.array(runpy.run_path("steer.py")["TARGETS"])
    assert np.linalg.norm(targets, axis=1).min() > 10
    assert np.linalg.norm(places - targets, axis=1).max() < 0.5


def test_the_pendulum_learns_to_swing_up(capsys):
    assert main(["example", "swing_up"]) == 0
    capsys.readouterr()
    runpy.run_path("swing_up.py")["main"](generations=8)
    *generations, verdict = (line.split() for line in capsys.readouterr().out.splitlines())
    assert float(generations[0][4]) < 0 < 0.4 < float(generations[-1][4])
    assert float(verdict[0].rstrip("%")) > 80


def test_the_peg_finds_its_hole_by_feel(capsys):
    rows = np.array([[words[k] for k in (0, 3, 7)] for words in printed_by("peg", capsys)], float)
    errors, touches, depths = rows.T
    assert len(rows) == 4 and (errors > 5).all() and (depths > 30).all()
    assert (touches >= errors / 0.8 - 1).all() and (touches < 20).all()  # each moves it by 0.8 mm


def test_the_data_sets_depths_and_labels_put_each_ball_where_it_landed(capsys):
    printed_by("dataset", capsys)
    data = dict(np.load("dataset.npz"))
    assert data["color"].shape == (16, 120, 160, 3) and len(np.unique(data["camera_poses"], axis=0)) == 16
    sample, row, column = np.nonzero(data["segmentation"] == data["labels"].tolist().index("ball"))
    assert len(set(sample)) == 16
    rays = np.column_stack([column - 79.5, 59.5 - row, np.full(len(row), -data["focal_length"])])
    seen = rays * data["depth"][sample, row, column, None] / data["focal_length"]
    cameras = data["camera_poses"][sample]
    points = cameras[:, :3] + np.einsum("nij,nj->ni", axes_of(cameras), seen)
    assert np.linalg.norm(points - data["poses"][sample, 2, :3], axis=1) == pytest.approx(0.03, abs=1e-9)


def test_the_crates_mass_and_friction_are_recovered(capsys):
    first_guess, *_, verdict = printed_by("identify", capsys)
    assert (float(first_guess[1]), float(first_guess[4].rstrip(":"))) == (4, 0.15)
    assert (float(verdict[1]), float(verdict[4].rstrip(","))) == pytest.approx((2, 0.3), rel=0.01)


@pytest.mark.long
@pytest.mark.parametrize("guess", [(1, 0.15), (1, 0.6), (4, 0.6)])
def test_they_are_recovered_from_the_other_guesses_that_are_off_by_a_factor_of_two(guess):
    assert main(["example", "identify"]) == 0
    found = runpy.run_path("identify.py")
    sim, truth = found["make_scene"]().build(), found["torch"].tensor([2, 0.3]).double()
    assert found["fit"](sim, found["path_of"](sim, truth), guess).numpy() == pytest.approx(truth, rel=0.01)


def test_the_throw_that_is_found_bounces_once_and_stays_in_the_cup(capsys):
    *throws, _ = printed_by("throw", capsys)
    assert float(throws[0][-2]) > 500 and len(throws) <= 4
    found = runpy.run_path("throw.py")
    sim = found["make_scene"]().build()
    sim.set("nodes.ball.velocity", np.array(throws[-1][3:6], float))
    places = np.array([sim.step() or first(sim, "ball", "body.pose")[:3] for _ in range(150)])
    assert np.count_nonzero(np.diff(np.sign(np.diff(places[: found["STEPS"], 2]))) > 0) == 1
    assert np.linalg.norm(places[-1] - found["CUP"]) < 0.03


def test_the_strip_that_is_designed_settles_in_the_wanted_curve(capsys):
    angles = np.radians(np.array(printed_by("strip", capsys)[-1][1:], float))
    found = runpy.run_path("strip.py")
    sim = found["make_scene"]().build()
    sim.set(found["SETTING"], found["along"](angles)[None])
    sim.step(3 * found["STEPS"])
    reached = first(sim, "strip", "mesh.positions")[2::2, ::2]
    assert np.abs(reached - found["WANTED"]).max() < 0.05 * np.ptp(found["WANTED"][:, 1])
