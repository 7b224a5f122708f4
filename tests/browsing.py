"""Headless Chromium, and `mime-warp view` in a process of its own. The viewer's benchmark uses it too."""

import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

PATIENCE = 180  # s. A first build compiles kernels, and a loaded machine draws slowly
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = ["--enable-unsafe-swiftshader", "--disable-quic", "--disable-background-networking"]
# Without a GPU, Chromium takes seconds to fill a picture. So it fills none until `window.paints` is set.
UNPAINTED = """{
    const calls = WebGL2RenderingContext.prototype;
    for (const name of Object.keys(calls).filter(each => /^(draw(Arrays|Elements)|clear$|blit)/.test(each))) {
        const call = calls[name];
        calls[name] = function (...given) { if (window.paints) call.apply(this, given) };
    }
}"""
# Each body's place in the page, in its units: of its vertices, its instances or itself.
PLACES = """() => Object.entries(window.__viserSceneTree.getState())
    .filter(([name, node]) => /visual\\/\\d+$/.test(name) && node)
    .map(([name, {message: {props}}]) => [
        ...(props.batched_positions ?? props.vertices),
        ...(window.__viserMutable.nodePoseData[name]?.position ?? []),
        ...(window.__viserMutable.nodePoseData[name]?.wxyz ?? []),
    ])"""


@contextmanager
def chromium(*flags):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*FLAGS, *flags])
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def page_at(browser, url, width=720, height=560):
    page = browser.new_page(viewport={"width": width, "height": height})
    try:
        page.set_default_timeout(1000 * PATIENCE)
        page.add_init_script(UNPAINTED)
        page.goto(url)
        settle(page)
        yield page
    finally:
        page.close()


def settle(page):
    """Wait for the panel, and hide viser's warning that there is no GPU."""
    page.add_style_tag(content=".mantine-Notifications-root { display: none }")
    page.locator("table.mw").first.wait_for()


def picture(page):
    """Of the window, painted in full: a PNG file's bytes."""
    page.evaluate("""() => new Promise(done => {
        window.paints = true;
        window.__viserMutable.requestRender();
        requestAnimationFrame(() => requestAnimationFrame(done));
    })""")
    taken = page.screenshot()
    page.evaluate("window.paints = false")
    return taken


def shown_time(page):
    return float(re.search(r"Time\s+([\d.]+) s", page.locator("table.mw").first.inner_text())[1])


def press(page, name):
    """Without waiting for the frames by which Playwright would see that the button stands still."""
    page.get_by_role("button", name=name, exact=True).dispatch_event("click")


def open_tab(page, name):
    page.get_by_role("tab", name=name).click(force=True)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen."
        time.sleep(0.05)
    return result


@contextmanager
def viewing(*arguments, cwd=None):
    """Yields the process and its address. If it is still running afterwards, it gets a Ctrl-C."""
    command = [sys.executable, "-m", "mime_warp", "view", *map(str, arguments), "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=cwd, **pipes) as process:
        try:
            found = next(filter(None, (re.search(r"http://\S+", line) for line in process.stdout)), None)
            assert found, process.stderr.read()
            yield process, found[0]
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()
