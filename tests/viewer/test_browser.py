"""The viewer as its users meet it, in headless Chromium."""

import io
import os
import re
import signal
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from browsing import (
    CHROMIUM,
    PATIENCE,
    PLACES,
    chromium,
    open_tab,
    page_at,
    picture,
    press,
    settle,
    shown_time,
    until,
    viewing,
)
from PIL import Image
from playwright.sync_api import expect

import mime_warp as mw
from mime_warp.cli.main import main

MARKUP = '<img src=x onerror="window.ran=1"> **[a](b)** &amp;'
OPENS = """url => new Promise(done => {
    const socket = new WebSocket(url);
    socket.onopen = () => done(true);
    socket.onerror = () => done(false);
})"""


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    with chromium() as launched:
        yield launched


@contextmanager
def stepping(sim, **options):
    """A user's own loop, on another thread."""
    is_over = threading.Event()

    def loop():
        while not is_over.is_set():
            sim.step()

    with sim.view(port=0, **options) as viewer:
        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        try:
            yield viewer
        finally:
            is_over.set()
            viewer._session.set(playing=True, cursor=None)
            thread.join()


def type_in(page, label, value):
    page.locator("div:has(> div > p > label)", has_text=label).locator("input:visible").fill(str(value))


def test_the_funnel_from_the_command_line(browser, tmp_path):
    main(["example", "funnel", str(tmp_path)])
    file = tmp_path / "funnel.toml"
    good = file.read_text()
    with viewing(file.name, "--paused", "--threads", 1, cwd=tmp_path) as (process, url):
        assert url.startswith("http://127.0.0.1:")
        with page_at(browser, url) as page:
            start = until(lambda: len(places := page.evaluate(PLACES)) == 4 and places)
            assert shown_time(page) == 0.0
            pixels = np.array(Image.open(io.BytesIO(picture(page))).convert("RGB"), int)[:, :330]
            red, green, blue = pixels.transpose(2, 0, 1)
            for has_color in (red - blue > 60, blue - red > 60, green - np.maximum(red, blue) > 25):
                assert has_color.sum() > 200  # the dice, the rings and the jelly are in view, and lit

            press(page, "Play")
            until(lambda: shown_time(page) >= 0.05)
            press(page, "Pause")
            expect(page.get_by_role("button", name="Play")).to_be_visible()
            page.get_by_label("Contacts").dispatch_event("click")
            expect(page.get_by_text("Touching pairs")).to_be_visible()  # so the run has come to rest
            paused, places = shown_time(page), page.evaluate(PLACES)
            assert sum(now != before for now, before in zip(places, start, strict=True)) == 3

            fetched = []
            page.on("request", lambda request: fetched.append(request.url))
            page.reload()
            settle(page)
            until(lambda: page.evaluate(PLACES) == places)
            assert shown_time(page) == paused
            expect(page.get_by_label("Contacts")).to_be_checked()
            assert [each for each in fetched if not each.startswith(("data:", "blob:"))] == [f"{url}/"]

            press(page, "Step")
            until(lambda: shown_time(page) == pytest.approx(paused + 0.005))
            type_in(page, "History", 0)
            until(lambda: shown_time(page) == 0.0 and page.evaluate(PLACES) == start)
            press(page, "Save as USD")
            expect(page.get_by_text("funnel-frames.usdc")).to_be_visible()

            file.write_text(good.replace("young", "yuong"))
            expect(page.get_by_role("alert")).to_contain_text(re.compile("nodes.jelly.*Did you mean", re.S))
            assert page.evaluate(PLACES) == start
            file.write_text(good[: good.index("[nodes.rings]")])
            expect(page.get_by_role("alert")).to_have_count(0)
            until(lambda: len(page.evaluate(PLACES)) == 2)

            process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 130
    assert said.endswith("Interrupted.\n")
    assert "Traceback" not in said
    assert (tmp_path / "funnel-frames.usdc").exists()


def test_a_slider_turns_a_joint_and_names_stay_text(browser):
    scene = mw.Scene(dt=0.01)
    scene.add("motor", mw.Motor(inertia=0.01))
    scene.add("vane", mw.Part(mount="motor.rotor", shape={"type": "box", "size": (0.4, 0.1, 0.1)}, mass=1))
    scene.add(MARKUP, mw.Drive(joint="motor.shaft"))
    scene.add(f"eye {MARKUP}", mw.Camera(position=(0, 0, 2), resolution=(16, 12)))
    sim = scene.build(worlds=2)
    sim._engine.notes.append(MARKUP)
    with stepping(sim) as viewer, page_at(browser, viewer.url) as page:
        before = until(lambda: page.evaluate(PLACES))
        expect(page.get_by_text(MARKUP, exact=True).first).to_be_visible()
        type_in(page, "World", 1)
        until(lambda: viewer._session.world == 1)
        type_in(page, "motor.shaft [rad]", 1.5)
        turn = pytest.approx([np.cos(0.75), 0, 0, np.sin(0.75)], abs=1e-3)
        until(lambda: page.evaluate(PLACES)[0][-4:] == turn)
        assert before[0][-4:] != turn

        open_tab(page, "Show")
        page.get_by_label("Cameras").dispatch_event("click")
        expect(page.get_by_text(f"eye {MARKUP}", exact=True)).to_be_visible()
        open_tab(page, "Plots")
        page.get_by_role("textbox", name="Node").or_(page.get_by_role("combobox", name="Node")).click(
            force=True
        )
        page.get_by_role("option", name=f"{MARKUP} (drive)").dispatch_event("click")
        expect(page.locator(".u-title")).to_contain_text("drive.effort")
        expect(page.locator(".u-legend")).to_contain_text("shaft")
        open_tab(page, "Notes")
        expect(page.locator(".mw.box")).to_have_text(MARKUP)
        assert page.locator('img[src="x"], a[href="b"]').count() == 0
        assert not page.evaluate("window.ran")
    assert sim.read("motor", "apparatus.joint_positions").ravel() == pytest.approx([0, 1.5], abs=1e-3)


def test_the_mouse_selects_a_body_and_pulls_it(browser):
    scene = mw.Scene(dt=0.01, up="y", gravity=(0, 0, 0))
    scene.add("ball", mw.RigidInertial(shape={"type": "sphere", "radius": 1e-4}, position=(5, 6, 7)))
    sim = scene.build()
    with stepping(sim) as viewer, page_at(browser, viewer.url) as page:
        session = viewer._session
        until(lambda: session.pages and page.evaluate(PLACES))

        def click_the_middle():
            box = page.locator("canvas").first.bounding_box()
            middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
            page.mouse.click(*middle)
            return session.selected and middle

        x, y = until(click_the_middle)
        assert session.selected.node == "ball"
        page.keyboard.down("Control")
        page.mouse.down()
        page.mouse.move(x, y - 60, steps=3)
        until(lambda: session.source.history.frames[-1].ports["ball", "body.pose"][0, 1] > 6 + 5e-5)
        page.mouse.up()
        until(lambda: not session.drag)


def test_a_checkbox_lets_a_pin_go(browser):
    scene = mw.Scene(dt=0.01)
    pins = [{"vertices": [0], "enabled": True}]
    scene.add("rope", mw.Rod(points=np.linspace((0, 0, 0), (0, 0, -0.3), 4), radius=0.01, pins=pins))
    with stepping(scene.build()) as viewer, page_at(browser, viewer.url) as page:
        expect(switch := page.get_by_label("pins[0].enabled")).to_be_checked()
        switch.dispatch_event("click")
        source = viewer._session.source
        until(lambda: source.history.frames[-1].ports["rope", "mesh.positions"][0, 0, 2] < -0.1)
        viewer._session.reset()
        expect(switch).to_be_checked()


def test_the_camera_backs_off_when_the_view_narrows(browser):
    scene = mw.Scene()
    scene.add("ball", mw.RigidInertial(shape={"type": "sphere", "radius": 1}))
    with scene.build().view(port=0) as viewer, page_at(browser, viewer.url, 1000, 400) as page:
        distance = partial(page.evaluate, "window.__viserMutable.camera.position.length()")
        viewport = viewer._session.source.viewport
        wide = np.linalg.norm(viewport.scaled(viewport.eye))
        until(lambda: viewer._session.pages and distance() == pytest.approx(wide, rel=0.01))
        page.set_viewport_size({"width": 780, "height": 800})
        until(lambda: distance() == pytest.approx(2 * wide, rel=0.05))


class Blank(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()

    def log_message(self, *_):
        pass


def test_another_sites_page_can_neither_connect_nor_frame_it(browser):
    scene = mw.Scene()
    scene.add("floor", mw.HalfSpace())
    with scene.build().view(port=0) as viewer, ThreadingHTTPServer(("127.0.0.1", 0), Blank) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        socket, elsewhere = viewer.url.replace("http", "ws"), f"http://127.0.0.1:{other.server_port}"
        fetches = "url => fetch(url, {mode: 'no-cors'}).then(() => true, () => false)"
        with page_at(browser, f"{viewer.url}/?websocket={elsewhere.replace('http', 'ws')}") as page:
            assert page.url == f"{viewer.url}/"
            assert page.evaluate(OPENS, socket)
            assert not page.evaluate(fetches, elsewhere)
            page.goto(elsewhere)
            assert page.evaluate(fetches, elsewhere)
            assert not page.evaluate(OPENS, socket)
            page.set_content(f'<iframe src="{viewer.url}"></iframe>')
            assert page.frames[1].title() != "Viser"
            assert not page.frames[1].locator("#root").count()
        other.shutdown()
