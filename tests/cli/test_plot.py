import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from scenes import box, scene_of

import mime_warp as mw
from mime_warp import assets
from mime_warp.cli.main import main

ODD = r"$\x$ é/_a"


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    row = {"count": (30, 1, 1), "spacing": (1, 0, 0)}
    nodes = {
        ODD: mw.RigidInertial(shape=box(0.1), collide=False),
        "dice": mw.RigidInertial(shape=box(0.1), grid=row, collide=False),
        "robot": mw.Arm(urdf=Path(assets.__file__).parent / "scara.urdf", collide=False),
    }
    sim, path = scene_of(nodes).build(worlds=2), tmp_path_factory.mktemp("plot") / "run.npz"
    sim.write({"dice/body.twist": (0, 2, 0, 0, 0, 0)}, worlds=1)
    with sim.record(ports=path):
        sim.step(10)
    return path


@pytest.fixture
def panels(monkeypatch):
    """Runs the command, and gives the axes that it would have saved."""
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda self, path, **_: (figures.append(self), path.touch()))

    def plot(*arguments):
        assert main(["plot", *map(str, arguments)]) == 0
        return figures[-1].axes

    return plot


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def test_each_panel_has_one_unit_and_the_recorded_numbers(recording, panels):
    place, turn, speed, spin = panels(recording, f"{ODD}/body.pose", f"{ODD}/body.twist")
    assert [each.get_ylabel() for each in (place, turn, speed, spin)] == ["[m]", "[1]", "[m/s]", "[rad/s]"]
    assert (legend(turn), legend(speed), spin.get_xlabel()) == (
        ["qw", "qx", "qy", "qz"],
        ["vx", "vy", "vz"],
        "time [s]",
    )
    time, values = speed.lines[2].get_data()
    assert (time, values) == (pytest.approx(0.01 * np.arange(11)), pytest.approx(-9.81 * time))
    angles, lengths = panels(recording, "apparatus.joint_positions")
    assert (angles.get_ylabel(), lengths.get_ylabel()) == ("[rad]", "[m]")
    assert "elbow" in legend(angles) and "lift" in legend(lengths)


def test_choosing_worlds_copies_and_rows(recording, panels):
    [axes] = panels(recording, "dice/body.pose.x", "dice/body.pose.y", "--world", 1, "--copy", 7)
    assert [line.get_ydata()[-1] for line in axes.lines] == pytest.approx([7, 0.2])
    [axes] = panels(recording, "dice/body.pose.x")
    assert (axes.get_title("left"), len(axes.lines)) == ("dice/body.pose, 12 of 30 copies", 12)
    place, _ = panels(recording, "robot/apparatus.frame_poses.hand")
    assert legend(place) == ["x", "y", "z"]


def test_a_file_that_numpy_saved_again_takes_its_units_from_the_vocabulary(recording, panels, tmp_path):
    np.savez_compressed(
        tmp_path / "again.npz", **{k: v[::2].astype("f4") for k, v in np.load(recording).items()}
    )
    speed, spin = panels(tmp_path / "again.npz", "dice/body.twist", "--copy", 0)
    assert (speed.get_ylabel(), spin.get_ylabel()) == ("[m/s]", "[rad/s]")
    assert speed.lines[2].get_ydata()[-1] == pytest.approx(-0.981)


def test_the_picture_is_written_and_names_stay_text(recording, tmp_path):
    assert main(["plot", str(recording), f"{ODD}/body.pose.z"]) == 0
    assert np.asarray(Image.open(recording.with_name("run.ports.png")).convert("L")).std() > 5
    assert main(["plot", str(recording), f"{ODD}/body.pose.z", "-o", str(tmp_path / "a.svg")]) == 0
    assert f"{ODD}/body.pose" in ElementTree.parse(tmp_path / "a.svg").getroot().itertext()


def test_what_cannot_be_plotted_is_refused(recording, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run.npz").write_bytes(recording.read_bytes())
    Path("cut.npz").write_bytes(recording.read_bytes()[:-500])
    Path("run.csv").write_text("time [s],world\n")
    np.savez("other.npz", x=[1])
    np.savez("pickle.npz", time=np.array([{}]))
    with zipfile.ZipFile("later.npz", "w") as archive:
        archive.comment = b'{"format": 2}'
    for arguments, told in {
        "run.npz dise": "Did you mean 'dice'?",
        "run.npz dice/body.pose.k": "has no 'dice/body.pose.k'",
        "run.npz --world 2": "0 to 1",
        "run.npz --copy 30": "copy 30",
        "run.npz -o a.txt": ".png or .svg or .pdf",
        "rum.npz": "Did you mean 'run.npz'?",
        "cut.npz": "not a whole .npz",
        "run.csv": "--ports run.npz",
        "other.npz": "no `time`",
        "pickle.npz": "plain numbers",
        "later.npz": "format 2",
    }.items():
        assert main(["plot", *arguments.split()]) == 2
        assert told in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["plot", "run.npz"]) == 2
    assert "mime-warp[plot]" in capsys.readouterr().err
    assert not list(Path().glob("*.png"))
