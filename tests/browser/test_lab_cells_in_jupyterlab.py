"""What is done to a lab's cell, with real keys: an edit is kept in the right cell, or refused at once."""

import pytest
from jupyter_driver import SESSION, command, menu, pixel, save, settle, wait_for_kernel
from playwright.sync_api import expect

BOX = [(-3.2, 2.8), (-2.2, 2.2)]
MAKE = "lab = gc.LandscapeLab(start='p3', eta=0.001, sigma=50, delta=0.1)"
PLACES = {"trap": (2.0, -0.8), "top": (0.0, 1.5), "bottom": (-1.0, -1.5)}
SLOW = 180_000  # milliseconds, for a first run that has to compile


@pytest.fixture(scope="module")
def notebook(lab):
    with lab.scratch("import gctutor as gc") as page:
        yield page


@pytest.fixture
def page(notebook):
    """A notebook whose second cell is a lab with a well in the trap. The tests share its kernel."""
    page = notebook
    while page.locator(".jp-Cell").count() > 1:
        keys_on(page, 1, "d", "d")
    add_cell(page, 0, f"{MAKE}\nlab")
    expect(panel(page, 1)).to_contain_text("E = 0.00391", timeout=SLOW)
    dig(page, 1, "trap")
    expect(wells(page, 1)).to_have_count(1)
    yield page
    assert page.errors == []


def cell(page, index):
    return page.locator(".jp-Notebook .jp-Cell").nth(index)


def panel(page, index):
    return cell(page, index).locator(".gc-panel")


def wells(page, index):
    return panel(page, index).locator('[data-id^="bump"]')


def keys_on(page, index, *keys):
    """In command mode."""
    keys_in(page, index, "Escape")
    expect(cell(page, index)).to_be_focused()
    for key in keys:
        page.keyboard.press(key)


def keys_in(page, index, *keys):
    """In the editor, from its start."""
    cell(page, index).locator(".cm-content").click()
    for key in ("Control+Home", *keys):
        page.keyboard.press(key)


def add_cell(page, after, source):
    count = page.locator(".jp-Cell").count()
    keys_on(page, after, "b")
    expect(page.locator(".jp-Cell")).to_have_count(count + 1)
    keys_in(page, after + 1)
    page.keyboard.insert_text(source)
    run(page, after + 1)


def run(page, index):
    prompt = cell(page, index).locator(".jp-InputArea-prompt")
    before = prompt.inner_text()
    keys_on(page, index, "Control+Enter")
    expect(prompt).not_to_have_text(before)
    expect(prompt).not_to_contain_text("*", timeout=SLOW)


def dig(page, index, place):
    page.mouse.click(*pixel(panel(page, index).locator(".gc-canvas").first, BOX, PLACES[place]))
    settle(page)


def kept(page):
    """For each cell after the first, the places of the wells that the saved file has in it."""
    found = []
    for saved in save(page).cells[1:]:
        records = saved.metadata.get("gctutor_labs", {}).values()
        centres = [tuple(round(x, 1) for x in bump.center) for record in records for bump in record.landscape.bumps]
        found.append([name for name, place in PLACES.items() if place in centres])
    return found


def test_a_copy_takes_no_edits_until_it_is_run_and_then_keeps_its_own(page):
    keys_on(page, 1, "c", "v")
    expect(panel(page, 2)).to_contain_text("This is a copy")
    dig(page, 2, "top")
    for key in ("Control+z", "Tab", "Enter"):
        page.keyboard.press(key)
    dig(page, 1, "bottom")
    expect(wells(page, 1)).to_have_count(2)
    assert kept(page) == [["trap", "bottom"], ["trap"]]

    page.reload()  # the kernel, and the lab in it, live on
    wait_for_kernel(page)
    expect(panel(page, 2)).to_contain_text("This is a copy")
    run(page, 2)
    expect(panel(page, 2)).to_contain_text("as you left it")
    dig(page, 2, "top")
    expect(wells(page, 2)).to_have_count(2)
    assert kept(page) == [["trap", "bottom"], ["trap", "top"]]


def test_a_copy_whose_original_is_deleted_takes_no_edits_either(page):
    keys_on(page, 1)
    command(page, "notebook:duplicate-below")
    keys_on(page, 1, "d", "d")
    expect(panel(page, 1)).to_contain_text("This is a copy")
    dig(page, 1, "top")
    run(page, 1)
    expect(panel(page, 1)).to_contain_text("as you left it")
    assert kept(page) == [["trap"]]


def test_a_lab_that_is_moved_or_cut_or_brought_back_goes_on(page):
    add_cell(page, 1, "1 + 1")
    keys_on(page, 1, "Control+Shift+ArrowDown")
    expect(wells(page, 2)).to_have_count(1)
    page.wait_for_timeout(1000)  # JupyterLab undoes as one any changes that are under half a second apart
    keys_on(page, 2, "d", "d")
    expect(page.locator(".gc-panel")).to_have_count(0)
    keys_on(page, 0, "z")
    dig(page, 2, "top")
    expect(wells(page, 2)).to_have_count(2)
    keys_on(page, 2, "x")
    keys_on(page, 0, "v")
    dig(page, 1, "bottom")
    expect(wells(page, 1)).to_have_count(3)
    assert kept(page) == [["trap", "top", "bottom"], []]


def test_a_split_and_a_merge_lose_nothing(page):
    keys_in(page, 1, "End", "Control+Shift+Minus")
    expect(panel(page, 2)).to_contain_text("takes no edits")  # JupyterLab 4.4 splits a cell by making copies of it
    dig(page, 2, "bottom")
    run(page, 1)
    run(page, 2)
    expect(panel(page, 2)).to_contain_text("as you left it")
    dig(page, 2, "top")
    expect(wells(page, 2)).to_have_count(2)
    assert kept(page)[0] == ["trap", "top"]

    run(page, 1)
    expect(panel(page, 2)).to_contain_text("has since made a new one")
    keys_on(page, 2, "Control+Backspace")  # keeps the lower cell's metadata, which is as it was at the split
    expect(page.locator(".jp-Cell")).to_have_count(2)
    run(page, 1)
    expect(wells(page, 1)).to_have_count(2)
    assert kept(page) == [["trap", "top"]]


def test_an_edit_that_is_still_on_its_way_when_the_cell_is_run_again_is_kept(page):
    add_cell(page, 1, "import os, time")
    keys_in(page, 2, "End")
    page.keyboard.insert_text("\nwhile not os.path.exists('go on'): time.sleep(0.05)")
    page.keyboard.press("Control+Enter")
    page.mouse.click(*pixel(panel(page, 1).locator(".gc-canvas").first, BOX, PLACES["top"]))
    keys_on(page, 1, "Control+Enter")
    page.path.with_name("go on").touch()
    expect(panel(page, 1)).to_contain_text("as you left it")
    expect(wells(page, 1)).to_have_count(2)
    assert kept(page)[0] == ["trap", "top"]


def test_a_notebook_that_is_closed_and_opened_again_in_the_same_kernel_goes_on_keeping_edits(page):
    save(page)
    page.evaluate(f"Object.assign({SESSION}.kernelPreference, {{shutdownOnDispose: false}})")
    page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    expect(page.locator(".gc-panel")).to_have_count(0)
    command(page, "docmanager:open", path=page.path.name)
    dig(page, 1, "top")
    expect(wells(page, 1)).to_have_count(2)
    assert kept(page) == [["trap", "top"]]


def test_a_failure_in_the_background_shows_and_frees_run(page):
    add_cell(page, 1, "lab._runner._report = lambda fraction: 1 / 0")
    button = panel(page, 1).get_by_title("Simulate SGD")
    button.click()
    expect(panel(page, 1)).to_contain_text("Unexpected ZeroDivisionError", timeout=SLOW)
    add_cell(page, 2, "del lab._runner._report")
    button.click()
    expect(panel(page, 1)).to_contain_text("The solver predicts", timeout=SLOW)
    expect(button).to_be_enabled()


def test_a_front_end_that_cannot_keep_edits_says_so(page):
    """JupyterLab's console has no document behind it, like the widgets of other editors."""
    expect(panel(page, 1)).not_to_contain_text("cannot keep")
    command(page, "notebook:create-console")
    console = page.locator(".jp-CodeConsole")
    console.locator(".jp-CodeConsole-promptCell .cm-content").click()
    page.keyboard.insert_text("gc.LandscapeLab()")
    page.keyboard.press("Shift+Enter")
    expect(console.get_by_text("cannot keep the lab's edits")).to_be_visible()
    page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    command(page, "docmanager:open", path=page.path.name)


def test_the_advice_after_a_restart_brings_the_lab_back(page):
    menu(page, "Kernel", "Restart Kernel…", "Restart")
    expect(panel(page, 1).get_by_text("choose Run All Cells in the Run menu")).to_be_visible()
    wait_for_kernel(page)
    menu(page, "Run", "Run All Cells")
    expect(panel(page, 1)).to_contain_text("as you left it", timeout=SLOW)
    expect(wells(page, 1)).to_have_count(1)
