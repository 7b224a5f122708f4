"""Whom the server answers, and what it sends, as seen by a stand-in for a page."""

import http.client
import json
import math
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import msgspec
import pytest
import viser
import zstandard
from browsing import PATIENCE, until
from websockets.sync.client import connect

import mime_warp as mw
from mime_warp import examples
from mime_warp.cli.main import main
from mime_warp.core import errors
from mime_warp.viewer import listening
from mime_warp.viewer.page.page import IN_FLIGHT
from mime_warp.viewer.viser_internals import ASK_RECEIPT, RECEIPT, Server

PROTOCOL = f"viser-v{viser.__version__}"
CAMERA = {"wxyz": (1, 0, 0, 0), "position": (1, 1, 1), "look_at": (0, 0, 0), "up_direction": (0, 0, 1)}
LENS = {"fov": 1.0, "near": 0.1, "far": 10.0, "image_height": 9, "image_width": 9}


def falling(count=(1, 1, 1)):
    scene = mw.Scene(dt=0.01)
    cube, grid = {"type": "box", "size": (0.1, 0.1, 0.1)}, {"count": count, "spacing": (0.2, 0.2, 0.2)}
    scene.add("cubes", mw.RigidInertial(shape=cube, grid=grid, collide=False))
    return scene.build()


def port_of(viewer):
    return int(viewer.url.rpartition(":")[2])


class StandIn:
    def __init__(self, connection):
        self.connection = connection
        self.send("ViewerCameraMessage", **CAMERA, **LENS)

    def send(self, kind, **fields):
        self.connection.send(msgspec.msgpack.encode({"type": kind, **fields}))

    def update(self):
        """The messages up to the next that asks for a receipt, and their bytes."""
        messages, size = [], 0
        while not any(each.get("source") == ASK_RECEIPT for each in messages):
            data = self.connection.recv(PATIENCE)
            packed = data[16 : 16 + int.from_bytes(data[8:16], "little")]
            messages += msgspec.msgpack.decode(zstandard.decompress(packed))["messages"]
            size += len(data)
        return messages, size

    def acknowledge(self):
        self.send("GuiUpdateMessage", uuid=RECEIPT, updates={})


@contextmanager
def stand_in(viewer):
    address = viewer.url.replace("http", "ws")
    with connect(address, subprotocols=[PROTOCOL], max_size=None, proxy=None) as connection:
        yield StandIn(connection)


@pytest.fixture(scope="module")
def viewer():
    with falling().view(port=0) as opened:
        yield opened


def status(viewer, **headers):
    """Of a request to the viewer's own socket, whatever name the headers give."""
    connection = http.client.HTTPConnection("127.0.0.1", port_of(viewer))
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    upgrade |= {"Sec-WebSocket-Key": "a" * 22 + "==", "Sec-WebSocket-Protocol": PROTOCOL}
    connection.request("GET", "/", headers=headers | (upgrade if "Origin" in headers else {}))
    with connection.getresponse() as response:
        return response.status


@pytest.mark.parametrize("host", ["localhost:9000", "127.0.0.1:9000", "[::1]:9000", "LOCALHOST"])
def test_it_answers_to_this_machines_names_on_any_port(viewer, host):
    assert status(viewer, Host=host) == 200
    assert status(viewer, Host=host, Origin=f"http://{host}") == 101


@pytest.mark.parametrize(
    "host", ["site.example:80", "localhost.site.example", "a@localhost", "localhost:x", ""]
)
def test_a_name_that_was_rebound_to_it_is_refused(viewer, host):
    assert status(viewer, Host=host) == 403
    assert status(viewer, Host=host, Origin=f"http://{host}") == 403


@pytest.mark.parametrize("origin", ["http://site.example", "http://localhost:1", "null"])
def test_another_origin_is_refused(viewer, origin):
    assert status(viewer, Host="localhost:2", Origin=origin) == 403


def test_it_listens_on_loopback(viewer):
    assert viewer._listener.socket.getsockname()[0] == "127.0.0.1"


def test_a_page_cannot_open_a_tunnel(viewer, monkeypatch):
    monkeypatch.setattr(viser._viser, "ViserTunnel", tunnel := Mock())
    asked, refuse = threading.Event(), Server.request_share_url
    monkeypatch.setattr(Server, "request_share_url", lambda s: (refuse(s), asked.set()))
    with stand_in(viewer) as page:
        page.send("ShareUrlRequest")
        until(lambda: asked.is_set() or tunnel.called)
    assert not tunnel.called


def test_copies_are_instances_and_a_slow_page_misses_frames():
    sim = falling((100, 100, 1))
    with sim.view(port=0, speed=math.inf) as viewer, stand_in(viewer) as slow, stand_in(viewer) as quick:
        messages, size = slow.update()
        meshes = [each for each in messages if "/visual/" in each.get("name", "") and "props" in each]
        assert [each["type"] for each in meshes] == ["BatchedMeshesMessage"]
        assert size < 10_000 * 80
        quick.update()
        for _ in range(IN_FLIGHT + 5):
            quick.acknowledge()
            sim.step()
            sim._engine.pacer._film.take()
            assert quick.update()[1] < 10_000 * 30
        for _ in range(IN_FLIGHT - 1):
            slow.update()
        with pytest.raises(TimeoutError):
            slow.connection.recv(0.2)
        slow.acknowledge()
        assert f"{sim.time[0]:.3f} s" in json.dumps(slow.update()[0], default=str)


def test_collision_shapes_frames_and_contacts_are_sent_when_they_are_chosen():
    sim = mw.load(Path(examples.__file__).with_name("gripper.toml")).build()
    with sim.view(port=0, speed=math.inf) as viewer:
        viewer._session.set(shapes="collision", frames=True, contacts=True)
        sim.step(30)
        sim._engine.pacer._film.take()
        with stand_in(viewer) as page:
            messages, _ = page.update()
    meshes = [each["name"] for each in messages if each["type"] == "MeshMessage"]
    assert len(meshes) == len(sim.surface().owners)
    assert all("/collision/" in name for name in meshes)
    placed = {
        each["name"].rpartition("/")[2] for each in messages if "batched_positions" in each.get("updates", ())
    }
    assert placed == {"frames", "contacts"}


def test_closing_frees_the_port_and_a_second_viewer_replaces_the_first(capsys, caplog):
    sim = falling()
    first = sim.view(port=0)
    assert capsys.readouterr().out == f"The viewer is at {first.url}\n"
    with socket.create_connection(("127.0.0.1", port_of(first))), sim.view(port=port_of(first)) as second:
        first.close()
        assert status(second) == 200
        assert len(sim._engine.watchers) == 1
    assert (sim._engine.watchers, sim._engine.pacer) == ([], None)
    socket.create_server(("127.0.0.1", port_of(first))).close()
    assert not caplog.records  # of the connection that never asked for anything


def test_a_port_in_use_is_refused_and_the_default_moves_on(viewer, capsys, monkeypatch):
    assert main(["view", "never-read.toml", "--port", str(port_of(viewer))]) == 2
    assert f"Port {port_of(viewer)} on 127.0.0.1 is in use" in capsys.readouterr().err
    monkeypatch.setattr(listening, "DEFAULT_PORTS", (port_of(viewer), 0))
    with falling().view() as other:
        assert other.url != viewer.url


@pytest.mark.parametrize(
    "options", [{"port": 70000}, {"port": "80"}, {"host": ""}, {"speed": 0}, {"speed": "1"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(mw.SceneError, match=f"is no {next(iter(options))}"):
        falling().view(**options)


def test_a_missing_extra_is_named(monkeypatch, capsys):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    assert main(["view", "never-read.toml"]) == 2
    assert "pip install 'mime-warp[view]'" in capsys.readouterr().err


def test_a_broken_file_is_refused_at_the_start(tmp_path, capsys):
    (tmp_path / "scene.toml").write_text("[nodes.floor]\nkind = 'half_spice'")
    assert main(["view", str(tmp_path / "scene.toml"), "--port", "0"]) == 2
    assert "Did you mean 'half_space'?" in capsys.readouterr().err


def test_a_run_with_no_viewer_imports_none_of_it():
    code = "import sys, mime_warp.cli.main, mime_warp.cli.running, mime_warp.simulation.simulation\n"
    code += "print([name for name in sys.modules if 'viewer' in name or 'viser' in name])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_pages_stop_drawing_before_the_server_stops(monkeypatch):
    stop, drawing = Server.stop, []
    monkeypatch.setattr(Server, "stop", lambda server: (drawing.append(session.pages), stop(server)))
    with falling().view(port=0) as viewer, stand_in(viewer) as page:
        session = viewer._session
        page.update()
        page.acknowledge()
        until(lambda: session.pages)
        viewer.close()
    assert drawing == [0]
