"""What is asked of every lesson once it has been run in JupyterLab."""

from itertools import pairwise

import pytest
from jupyter_driver import command, settle
from lessons import cells
from playwright.sync_api import expect

SHOWN = ".jp-Cell.jp-deck-mod-onscreen"
PICTURES = "panel => [...panel.querySelectorAll('.gc-canvas > svg')].map(svg => svg.innerHTML).join()"
OVERHANG = """cells => {
  const frame = cell => cell.closest('.jp-WindowedPanel-outer').getBoundingClientRect();
  return Math.max(...cells.flatMap(cell => [
    cell.getBoundingClientRect().bottom - Math.min(innerHeight, frame(cell).bottom + 1),
    Math.max(0, frame(cell).top - 1) - cell.getBoundingClientRect().top,
    ...[...cell.querySelectorAll('.jp-RenderedHTMLCommon, .jp-RenderedText, .cm-scroller')]
        .map(part => part.scrollWidth - part.clientWidth - 2),
  ]));
}"""


def check_lesson(page, path):
    """The lesson has run cleanly, every slide fits the screen, and its widget is live there."""
    page.set_viewport_size({"width": 1920, "height": 1080})
    code = [cell.source for cell in cells(path) if cell.cell_type == "code"]
    expect(page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)
    expect(page.locator('[data-mime-type="application/vnd.jupyter.stderr"]')).to_have_count(0)
    expect(page.locator(".progress-bar-danger")).to_have_count(0)
    widgets = sum("gc.demos." in source or "gc.LandscapeLab(" in source for source in code)
    expect(page.locator(".gc-panel .gc-summary:first-child")).to_have_count(widgets)
    expect(page.locator("mjx-merror, [data-mjx-error]")).to_have_count(0)
    for text in page.locator(".jp-MarkdownOutput").all_text_contents():
        assert "$" not in text

    page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 0")
    command(page, "deck:start")
    starts = [i for i, cell in enumerate(cells(path)) if cell.metadata["slideshow"]["slide_type"] == "slide"]
    assert len(starts) > 3
    expect(page.locator(f"{SHOWN} p").first).to_be_visible()
    size = page.locator(f"{SHOWN} p").first.evaluate("p => parseFloat(getComputedStyle(p).fontSize) * p.currentCSSZoom")
    assert size >= 22
    for start, end in pairwise([*starts, len(cells(path))]):
        page.evaluate("i => { jupyterapp.shell.currentWidget.content.activeCellIndex = i }", end - 1)
        expect(page.locator(SHOWN).first).to_have_attribute("data-windowed-list-index", str(start))
        expect(page.locator(f"{SHOWN}:visible")).to_have_count(end - start)
        page.wait_for_function(f"({OVERHANG})([...document.querySelectorAll('{SHOWN}')]) <= 0")
        if page.locator(f"{SHOWN} .gc-panel").count():
            work_the_widget(page, page.locator(f"{SHOWN} .gc-panel"))
    command(page, "deck:stop")
    assert page.errors == []


def work_the_widget(page, panel):
    """Move a handle or, failing that, a slider, and see the picture answer."""
    expect(panel.locator(".gc-area path").first).to_be_attached()
    before = panel.evaluate(PICTURES)
    handle = panel.locator(".gc-handle" if panel.locator(".gc-handle").count() else ".noUi-handle").first
    handle.hover()
    box = handle.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.down()
    page.mouse.move(x + 40, y, steps=3)
    page.mouse.up()
    settle(page)
    if panel.locator(".gc-movable").count():
        moved = handle.bounding_box()
        assert moved["x"] + moved["width"] / 2 == pytest.approx(x + 40, abs=3)
    page.wait_for_function(f"([panel, old]) => ({PICTURES})(panel) !== old", arg=[panel.element_handle(), before])
    expect(panel.locator(".gc-error")).to_have_count(0)
