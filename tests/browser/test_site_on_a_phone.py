"""Two lessons, built with the site's settings and read on a screen 360 pixels wide."""

import shutil
import subprocess
import sys

import pytest
from jupyter_driver import LESSONS
from playwright.sync_api import expect

PAGES = ["00_start_here", "12_the_proof"]  # one with an animation, and one with the longest formulas
LONG = "$" + " + ".join(f"x_{{{n}}}" for n in range(30)) + "$"
# For each formula or picture that passes the edge of the text: whether it has a box of its own in which it scrolls.
SCROLLS_BY_ITSELF = """(selector) => [...document.querySelectorAll(selector)]
  .filter((part) => part.getBoundingClientRect().right > innerWidth - 14)
  .map((part) => {
    while (getComputedStyle(part).overflowX !== "auto") part = part.parentElement;
    return Boolean(part.closest("article")) && part.getBoundingClientRect().right <= innerWidth;
  })"""


@pytest.fixture(scope="module")
def visit(lab, tmp_path_factory):
    pytest.importorskip("myst_nb")
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site") / "html"
    for name in PAGES:
        shutil.copy(LESSONS / f"{name}.ipynb", source)
    (source / "index.md").write_text(f"# Formulas\n\n> A long one, {LONG}, in a box.\n")
    settings = LESSONS.with_name("docs")
    subprocess.run([sys.executable, "-m", "sphinx", "-Q", "-c", settings, source, site], check=True)
    page = lab.browser.new_page()

    def go(name):
        page.set_viewport_size({"width": 360, "height": 740})
        page.goto((site / f"{name}.html").as_uri())
        page.evaluate("MathJax.startup.promise")
        return page

    yield go
    page.close()


@pytest.mark.parametrize("name", ["index", "12_the_proof"])
def test_no_formula_runs_off_the_screen(visit, name):
    page = visit(name)
    expect(page.locator("span.math.scrolls")).to_have_count(1 if name == "index" else 0)
    wide = page.evaluate(SCROLLS_BY_ITSELF, "article mjx-math")
    assert wide and all(wide)


@pytest.mark.parametrize("name", PAGES)
def test_just_the_figures_that_scroll_say_so(visit, name):
    page = visit(name)
    wide = page.evaluate(SCROLLS_BY_ITSELF, ".cell_output img")
    assert wide and all(wide)
    signs = page.locator(".scrolls")
    expect(signs).to_have_count(len(wide))
    assert "Scroll sideways" in signs.first.evaluate("box => getComputedStyle(box, '::after').content")
    page.set_viewport_size({"width": 1280, "height": 740})
    expect(signs).to_have_count(0)
