"""Tries an installation as a student would: opens the address that it prints, makes a lab, and presses Run.

    python tests/browser/press_run.py COMMAND...

COMMAND starts JupyterLab, from any environment. The lab is typed into lesson 00, so use a fresh copy of the lessons.
"""

import os
import re
import sys
from contextlib import contextmanager

from as_a_user import served
from jupyter_driver import CHROMIUM, FLAGS
from playwright.sync_api import expect, sync_playwright

LAB = "import gctutor as gc; gc.LandscapeLab(start='p3', eta=0.001, sigma=50, delta=0.1)"
PATIENCE = 300_000  # milliseconds, enough to compile everything on one busy core


@contextmanager
def browser_page():
    with sync_playwright() as playwright:
        program = {"executable_path": CHROMIUM} if CHROMIUM else {"channel": "chrome"}
        page = playwright.chromium.launch(args=FLAGS, **program).new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(PATIENCE)
        yield page


def open_first_lesson(page, address):
    page.goto(address)
    expect(page.get_by_role("heading", name="Start here").first).to_be_visible(timeout=PATIENCE)
    expect(page.get_by_text("| Idle")).to_be_visible(timeout=PATIENCE)


def run_a_lab(page):
    """Returns the lab's panel once Run has finished."""
    page.get_by_role("heading", name="Start here").first.click()
    page.keyboard.press("a")
    expect(page.locator(".jp-CodeCell.jp-mod-active")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".jp-CodeCell.jp-mod-active .cm-content")).to_be_focused()
    page.keyboard.insert_text(LAB)
    page.keyboard.press("Control+Enter")

    panel = page.locator(".gc-panel").first
    run = panel.get_by_role("button", name=re.compile(r"^\W*Run$"))
    run.click()
    expect(panel.locator(".gc-note")).to_contain_text("The solver predicts", timeout=PATIENCE)
    expect(run).to_be_enabled()
    print("Run finished.")
    return panel


if __name__ == "__main__":
    with browser_page() as page, served(sys.argv[1:], dict(os.environ)) as address:
        open_first_lesson(page, address)
        run_a_lab(page)
