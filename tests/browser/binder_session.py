"""A student's session on Binder, from the link to the loss of the server. `.ci/binder` builds the image and runs this.

python tests/browser/binder_session.py REPOSITORY COMMAND...
"""

import os
import re
import sys
from pathlib import Path

import nbformat
from as_a_user import served
from jupyter_driver import menu, settle
from playwright.sync_api import expect
from press_run import LAB, browser_page, open_first_lesson, run_a_lab


def expect_notice(page):
    expect(page.get_by_text("Binder does not keep your work").filter(visible=True)).to_be_in_viewport()


def expect_kernels(page, count):
    """As the status bar counts them."""
    expect(page.get_by_title(re.compile(rf"\b{count} Kernel session"))).to_be_visible()


def compiled(repository):
    return {path.name for path in Path(repository).rglob("*.nbc")}


def close_another_lesson(page):
    """Its kernel must go with its tab."""
    menu(page, "File", "Open from Path…")
    page.locator(".jp-Dialog input").fill("notebooks/01_three_hump_camel.ipynb")
    page.keyboard.press("Enter")
    expect_kernels(page, 2)
    expect_notice(page)
    menu(page, "File", "Close Tab")
    expect_kernels(page, 1)


def dig_a_well(panel):
    panel.locator(".gc-canvas").first.click()
    expect(panel.locator('[data-id^="bump"]')).to_have_count(1)
    settle(panel.page)


def download(page):
    with page.expect_download() as started:
        page.locator(".jp-NotebookPanel-toolbar").get_by_text("Download").click()
    return nbformat.read(started.value.path(), as_version=4)


def main(repository, *command):
    before = compiled(repository)
    with browser_page() as page:
        # Whether to save a lesson that was only looked at, and the message that the server has gone.
        dismiss = page.locator(".jp-Dialog-button", has_text=re.compile("^(Discard|Close)$"))
        page.add_locator_handler(dismiss, lambda: dismiss.click())
        with served(command, dict(os.environ)) as address:
            open_first_lesson(page, address)
            expect_notice(page)
            close_another_lesson(page)
            dig_a_well(run_a_lab(page))
            expect(page.get_by_text("Jupyter news")).to_have_count(0)
        cell = download(page).cells[0]
    assert cell.source == LAB and "radius" in str(cell.metadata), "the download lacks the well"
    assert before and compiled(repository) == before, "postBuild left the student something to compile"
    print("The work was downloaded after the server had gone.")


if __name__ == "__main__":
    main(*sys.argv[1:])
