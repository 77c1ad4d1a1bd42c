"""Starts a private JupyterLab on a copy of the lessons, and works it through Chromium."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

LESSONS = Path(__file__).parents[2] / "notebooks"
CHROMIUM = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SETTINGS = {
    "notebook-extension/tracker": {"kernelShutdown": True},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
SESSION = "window.jupyterapp?.shell.currentWidget?.sessionContext"

expect.set_options(timeout=60_000)


@contextmanager
def jupyterlab(folder):
    """Yields a `Lab` whose files, settings and state all live in `folder`."""
    shutil.copytree(LESSONS, folder / "work")
    for plugin, values in SETTINGS.items():
        path = folder / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    places = {
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTER_CONFIG_DIR": "config",
    }
    token = secrets.token_hex()
    environment = os.environ | {name: str(folder / place) for name, place in places.items()} | {"JUPYTER_TOKEN": token}
    environment.pop("TQDM_DISABLE", None)
    environment["JUPYTER_PATH"] = str(LESSONS.parent / "share" / "jupyter")  # the slides as they are, not as installed
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--expose-app-in-browser"]
    command += ["--ip=127.0.0.1", f"--port={_free_port()}", "--LabApp.extension_manager=readonly"]
    with (folder / "server.log").open("w") as log, sync_playwright() as playwright:
        server = subprocess.Popen(command, cwd=folder / "work", env=environment, stdout=log, stderr=log)
        try:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS).new_context()
            browser.set_default_timeout(120_000)
            yield Lab(browser, _address(folder, server), token, folder / "work")
        finally:
            server.kill()  # a polite shutdown can hang on a kernel that is still closing
            server.wait()


def _free_port():
    """Given port 0, the oldest Jupyter server that the course allows does not say which one it took."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _address(folder, server):
    for _ in range(600):
        for path in (folder / "runtime").glob("jpserver-*.json"):
            if (text := path.read_text()).endswith("}"):
                return json.loads(text)["url"]
        if server.poll() is not None:
            break
        time.sleep(0.1)
    raise RuntimeError((folder / "server.log").read_text())


class Lab:
    def __init__(self, browser, address, token, folder):
        self.browser, self.address, self.token, self.folder = browser, address, token, folder

    @contextmanager
    def open(self, name, *, size=(1366, 768), run=True):
        """Yields a page on which the notebook has been run from top to bottom."""
        page = self.browser.new_page()
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        workspace = secrets.token_hex(4)
        page.goto(f"{self.address}lab/workspaces/{workspace}/tree/{name}?token={self.token}")
        page.path = self.folder / name
        wait_for_kernel(page)
        try:
            if run:
                command(page, "notebook:run-all-cells")
            yield page
        finally:
            page.evaluate(f"{SESSION}?.shutdown()")
            page.close()

    def scratch(self, *sources, **options):
        name = f"scratch-{secrets.token_hex(4)}.ipynb"
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), self.folder / name)
        return self.open(name, **options)


def command(page, name, **arguments):
    """Waits until it has been carried out. Unlike `evaluate`, this fails in the end if it never is."""
    execute = "([name, args]) => jupyterapp.commands.execute(name, args).then(() => true)"
    page.wait_for_function(execute, arg=[name, arguments], timeout=300_000)


def wait_for_kernel(page):
    page.wait_for_function(f"{SESSION}?.session?.kernel?.status === 'idle'", timeout=120_000)


def menu(page, title, item, confirm=None):
    """Choose from JupyterLab's menu bar and, if a dialog follows, press its button `confirm`."""
    page.locator(".lm-MenuBar-item", has_text=title).click()
    page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()
    if confirm:
        page.locator(".jp-Dialog-button", has_text=confirm).click()


def save(page):
    """Press Ctrl+S, and return the notebook that it wrote."""
    with page.expect_response(lambda answer: answer.request.method == "PUT" and "api/contents" in answer.url):
        page.keyboard.press("Control+s")
    expect(page.locator(".lm-TabBar-tab.jp-mod-dirty")).to_have_count(0)
    return nbformat.read(page.path, as_version=4)


def settle(page):
    """Wait until no canvas has a gesture that the kernel has yet to answer."""
    expect(page.locator(".gc-canvas[data-busy]")).to_have_count(0)


def pixel(canvas, box, point):
    """Where a point of the plotted `box` is on the screen."""
    expect(canvas.locator(".gc-area > rect")).to_be_attached()
    canvas.scroll_into_view_if_needed()
    area = canvas.evaluate("root => root.querySelector('.gc-area > rect').getBoundingClientRect().toJSON()")
    (left, right), (bottom, top) = box
    across, down = (point[0] - left) / (right - left), (top - point[1]) / (top - bottom)
    return area["x"] + across * area["width"], area["y"] + down * area["height"]


def drag(page, handle, to, steps=8):
    handle.hover()
    page.mouse.down()
    page.mouse.move(*to, steps=steps)
    page.mouse.up()
    settle(page)
