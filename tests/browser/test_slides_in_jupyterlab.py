"""A small lecture with a live kernel, given with real keys."""

import io

import nbformat
import pytest
from jupyter_driver import SESSION, command, menu, pixel, save, settle, wait_for_kernel
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from PIL import Image
from playwright.sync_api import expect
from presenting import check_fit, leave, look, press, start, walk

LINES = [f"line {n:03}" for n in range(150)]
LECTURE = [
    ("slide", new_markdown_cell, "# Title"),
    ("slide", new_markdown_cell, "## Vote\n\nWhich?"),
    ("fragment", new_code_cell, "import gctutor as gc\nprint(6 * 7)"),
    ("notes", new_markdown_cell, "A secret"),
    ("slide", new_code_cell, "gc.demos.LegendreTransform()"),
    ("slide", new_code_cell, "gc.demos.ForestBuilder()"),
    ("slide", new_code_cell, "gc.LandscapeLab(start='p3', eta=0.001, sigma=50, delta=0.1)"),
    ("slide", new_markdown_cell, "<details><summary>Solution</summary>\n\n" + "\n\n".join(LINES[:40]) + "\n</details>"),
    ("-", new_code_cell, "for n in range(40, 150): print(f'line {n:03}')"),
    ("subslide", new_markdown_cell, "$$" + "x + " * 60 + "y$$"),
    ("slide", new_markdown_cell, "## The end"),
]
CONTENT = "JSON.stringify(jupyterapp.shell.currentWidget.model.toJSON())"
IS_RUN = "[...jupyterapp.shell.currentWidget.model.cells].every(cell => cell.type !== 'code' || cell.executionCount)"
CAMEL = [(-3.2, 2.8), (-2.2, 2.2)]
SLOW = 300_000  # milliseconds, for a first run that has to compile


def wait_for_all_cells(page):
    page.wait_for_function(IS_RUN, timeout=SLOW, polling=200)


@pytest.fixture(scope="module")
def lecture(lab):
    cells = [new(source, metadata={"slideshow": {"slide_type": kind}}) for kind, new, source in LECTURE]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(new_notebook(cells=cells, metadata=kernel), lab.folder / "lecture.ipynb")
    with lab.open("lecture.ipynb", size=(1280, 720), run=False) as page:
        menu(page, "Run", "Run All Cells")
        wait_for_all_cells(page)
        yield page


@pytest.fixture
def page(lecture):
    """On the title slide. Whatever the test does there must leave the notebook as it was."""
    before = lecture.evaluate(CONTENT)
    assert start(lecture)["text"].strip() == "Title"
    yield lecture
    leave(lecture)
    assert lecture.evaluate(CONTENT) == before
    assert lecture.errors == []


def slide(view):
    return int(view["place"].split()[0])


def go_to(page, number):
    while slide(look(page)) < number:
        press(page, "PageDown")
    return page.locator(".gc-slides .gc-panel")


def pull(page, handle, by):
    handle.hover()
    box = handle.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.down()
    page.mouse.move(x + by, y, steps=3)
    page.mouse.up()
    settle(page)
    return x + by


@pytest.mark.parametrize(
    ("forward", "back"),
    [
        ("ArrowRight", "ArrowLeft"),
        ("ArrowDown", "ArrowUp"),
        ("PageDown", "PageUp"),
        ("Space", "Shift+Space"),
        ("Enter", "Backspace"),
        ("n", "p"),
    ],
)
def test_an_answer_waits_for_a_key(page, forward, back):
    question = press(page, forward)
    assert "Which?" in question["text"]
    assert "42" not in question["text"]
    answer = press(page, forward)["text"]
    assert "Which?" in answer
    assert "42" in answer
    assert "secret" not in answer
    assert press(page, back) == question
    assert slide(press(page, back, back)) == 1


def test_keys_do_not_reach_the_notebook_and_the_lecture_resumes(page):
    assert "The end" in press(page, "d", "d", "Enter", "x", "Shift+Enter", "End", "ArrowRight")["text"]
    here = press(page, "Home", "ArrowRight")
    leave(page)
    expect(page.locator(".jp-Cell.jp-mod-active")).to_contain_text("Vote")
    expect(page.locator(".jp-Cell.jp-mod-active")).to_be_focused()
    page.keyboard.press("Alt+Shift+P")
    expect(page.locator(".gc-slides")).to_be_visible()
    assert look(page) == here
    leave(page)
    expect(page.locator(".jp-Cell.jp-mod-active")).to_be_focused()
    page.keyboard.press("Alt+P")
    expect(page.locator(".gc-slides")).to_be_visible()
    assert slide(look(page)) == 1


def test_a_clicker_blanks_the_screen_and_loses_no_slide(page):
    here = press(page, "PageDown", ".")
    assert Image.open(io.BytesIO(page.screenshot())).convert("L").getextrema() == (0, 0)
    assert press(page, "PageDown") == here
    assert Image.open(io.BytesIO(page.screenshot())).convert("L").getextrema()[1] > 200


def test_the_keys_work_in_full_screen(page):
    page.keyboard.press("f")
    page.wait_for_function("document.fullscreenElement")
    assert slide(press(page, "F5", "PageDown")) == 2
    page.keyboard.press("f")
    page.wait_for_function("!document.fullscreenElement")


def test_what_is_too_long_pages_on_and_what_is_too_wide_shrinks(page):
    go_to(page, 6)
    page.locator(".gc-slides summary").click()
    expect(page.locator(".gc-slides").get_by_text(LINES[0])).to_be_visible()
    page.evaluate("new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)))")
    views = list(walk(page))
    for view in views:
        check_fit(page, view)
    assert all(sum(line in view["text"] for view in views) == 1 for line in LINES[:40])
    assert 6 <= sum(slide(view) == 6 for view in views) <= 10


def test_widgets_are_live_and_give_the_keys_back(page):
    panel = go_to(page, 3)
    handle, note = panel.locator(".gc-movable"), panel.locator(".gc-note")
    expect(note).to_contain_text("p = 0.80")
    x = pull(page, handle, -60)
    expect(note).not_to_contain_text("p = 0.80")
    box = handle.bounding_box()
    assert box["x"] + box["width"] / 2 == pytest.approx(x, abs=3)
    check_fit(page, look(page))
    assert slide(press(page, "ArrowLeft")) == 2
    go_to(page, 3)
    pull(page, panel.locator(".noUi-handle"), -30)
    assert slide(press(page, "Space")) == 4

    panel.locator('[data-id="p3 p2"]').click()
    panel.get_by_role("spinbutton").click()
    assert slide(press(page, "Home", "Shift+End", "7", "ArrowLeft", "Enter")) == 4
    expect(panel.locator('[data-id="p3 p2"]')).to_have_attribute("aria-label", "Edge from p3 to p2, cost 7, chosen")
    assert slide(press(page, "ArrowLeft")) == 3

    expect(handle).to_be_visible()
    before = note.inner_text()
    assert slide(press(page, "Tab", "ArrowDown")) == 3
    expect(note).not_to_have_text(before, use_inner_text=True)
    assert slide(press(page, "PageDown")) == 4


@pytest.mark.parametrize("clicked", [".gc-source", ".gc-movable", ".noUi-handle", "nav [data-action=fullScreen]"])
def test_every_key_works_after_a_click(page, clicked):
    def after_a_click(key):
        if slide(look(page)) > 3:
            press(page, "Home")
        go_to(page, 3)
        page.locator(f".gc-slides {clicked}").first.click()
        return slide(press(page, key))

    assert [after_a_click(key) for key in ("n", "p", "Enter", "Backspace", "N")] == [4, 2, 4, 2, 4]
    after_a_click("b")
    expect(page.locator(".gc-slides.gc-blank")).to_be_visible()
    press(page, "b")


def test_a_field_keeps_what_is_typed_in_it(page):
    panel = go_to(page, 5)
    panel.get_by_role("button", name="File").click()
    field = panel.get_by_label("file", exact=True)
    field.click()
    assert slide(press(page, "Control+a", "n", "p", "x", "Enter", "Backspace", "b", "Enter")) == 5
    expect(field).to_have_value("npb")
    panel.get_by_role("button", name="File").click()
    expect(field).to_be_hidden()


def test_a_pop_up_waits_until_the_slides_are_left(page):
    command(page, "apputils:notify", message="Some news", options={"autoClose": False})
    toast = page.locator(".Toastify__toast", has_text="Some news")
    expect(toast).to_be_attached()
    expect(toast).to_be_hidden()
    leave(page)
    toast.get_by_title("Hide notification").click()
    expect(toast).to_have_count(0)
    start(page)


def test_a_link_presents_its_lesson_and_the_buttons_act_on_that_one(lab):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    for name, other in [("first", "second"), ("second", "first")]:
        links = new_markdown_cell(f"# The {name}\n\n[Onward]({other}.ipynb), [Words](words.md)")
        cells = [links, new_code_cell(f"print('{name}'.upper())")]
        nbformat.write(new_notebook(cells=cells, metadata=kernel), lab.folder / f"{name}.ipynb")
    (lab.folder / "words.md").write_text("# Some words")
    with lab.open("first.ipynb", run=False) as page:
        slides = page.locator(".gc-slides")
        start(page)
        page.keyboard.press("f")
        for name in ("second", "first"):  # one that has to be opened, and one that is open already
            slides.get_by_text("Onward").click()
            expect(slides).to_contain_text(f"The {name}")
            wait_for_kernel(page)
            slides.get_by_role("button", name="Restart").click()
            expect(page.locator(".jp-Dialog")).to_contain_text(f"{name}.ipynb")
            page.locator(".jp-Dialog-button", has_text="Restart").click()
            expect(slides).to_contain_text(name.upper())
        assert page.evaluate("Boolean(document.fullscreenElement)")
        slides.get_by_text("Words").click()
        expect(slides).to_have_count(0)
        expect(page.get_by_role("heading", name="Some words")).to_be_visible()
        for name in ("second", "first"):  # so that the kernels end with the test
            command(page, "docmanager:open", path=f"{name}.ipynb")
            page.evaluate(f"{SESSION}.shutdown()")
        assert page.errors == []


def test_the_slides_can_run_the_notebook(lecture):
    menu(lecture, "Edit", "Clear Outputs of All Cells")
    start(lecture)
    lecture.get_by_role("button", name="Run all cells", exact=True).click()
    expect(go_to(lecture, 3).locator(".gc-movable")).to_be_visible()
    assert slide(press(lecture, "Space")) == 4
    wait_for_all_cells(lecture)
    leave(lecture)


def test_the_lab_outlasts_a_restart_and_is_saved_as_it_was_left(lecture):
    page = lecture
    start(page)
    panel, status = go_to(page, 5), page.locator(".gc-slides nav span")
    headline = panel.locator(".gc-headline")
    expect(headline).to_contain_text("E = 0.00391")
    page.mouse.click(*pixel(panel.locator(".gc-canvas").first, CAMEL, (2.05, -0.8)))
    expect(headline).not_to_contain_text("E = 0.00391")
    dug = headline.inner_text()
    panel.get_by_role("button", name="Settings").click()
    expect(panel.get_by_label("law")).to_be_visible()
    check_fit(page, look(page))

    page.locator(".gc-slides nav").get_by_text("Restart").click()
    page.locator(".jp-Dialog-button", has_text="Restart").press("Space")
    expect(status).to_contain_text("still to run")
    expect(status).to_be_empty(timeout=SLOW)
    expect(panel).to_contain_text("as you left it")
    expect(headline).to_have_text(dug, use_inner_text=True)
    assert slide(press(page, "ArrowLeft")) == 4
    go_to(page, 5)
    leave(page)

    below = page.locator(".jp-Notebook .gc-panel", has=page.locator(".gc-headline"))
    expect(below.locator('[data-id="bump 0"]')).to_be_visible()
    page.keyboard.press("Alt+Shift+P")
    expect(panel.locator('[data-id="bump 0"]')).to_be_visible()
    leave(page)
    below.get_by_role("button", name="Reset").click()
    expect(below.locator('[data-id="bump 0"]')).to_have_count(0)
    expect(below).to_contain_text("E = 0.00391")
    notebook = save(page)
    assert "Exponent E = 0.00391" in str(notebook.metadata.widgets)
    assert not any({"jupyter", "jp-MarkdownHeadingCollapsed"} & set(cell.metadata) for cell in notebook.cells)
    assert page.errors == []
