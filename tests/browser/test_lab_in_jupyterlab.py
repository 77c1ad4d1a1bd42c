import re

import numpy as np
import pytest
from jupyter_driver import drag, pixel, settle
from lessons import LESSONS
from playwright.sync_api import expect
from presenting import check_lesson

import gctutor as gc

BOX = [(-3.2, 2.8), (-2.2, 2.2)]


def exponent(panel):
    return float(re.search(r"Exponent E = ([\d.e-]+\d)", panel.locator(".gc-note").inner_text())[1])


def enter(panel, label, text):
    field = panel.get_by_label(label, exact=True)
    field.fill(text)
    field.press("Enter")


def saved(panel, folder, name):
    enter(panel, "file", name)
    panel.get_by_role("button", name="Save").click()
    expect(panel.locator(".gc-note")).to_contain_text(f"Saved the landscape as {name}")
    return gc.Landscape.load(folder / name)


def test_a_student_reshapes_the_landscape_in_lesson_01(lab):
    with lab.open("01_three_hump_camel.ipynb") as page:
        panel = page.locator(".gc-panel")
        note, board = panel.locator(".gc-note"), panel.locator(".gc-canvas").first
        expect(note).to_contain_text("Exponent E = 0.00391")

        enter(panel, "f =", "(x^2 - 1)^2 + x + y^2 +")
        expect(note).to_contain_text("The formula stops")
        enter(panel, "f =", "(x² − 1)² + x + y²")
        expect(panel.locator(".gc-error")).to_have_count(0)
        enter(panel, "noise σ", "1")
        _, summit, trap = np.sort(np.roots([4, 0, -4, 1]))
        x = np.linspace(summit, 2, 100_001)
        f = (x**2 - 1) ** 2 + x
        expect(note).to_contain_text(f"Exponent E = {2 * (f[0] - f.min()):.4g}")

        page.mouse.click(*pixel(board, BOX, (0, 1.2)))
        settle(page)
        height = panel.bounding_box()["height"]
        drag(page, panel.locator('[data-id="bump 0"]'), pixel(board, BOX, (trap + 0.3, 0)))
        shown = exponent(panel)
        (well,) = saved(panel, lab.folder, "dragged.json").bumps
        assert well.center == pytest.approx((trap + 0.3, 0), abs=0.03)
        x, y = np.meshgrid(np.linspace(-0.5, 2, 2501), np.linspace(-0.05, 0.05, 101))
        inside = np.maximum(1 - ((x - well.center[0]) ** 2 + (y - well.center[1]) ** 2) / well.radius**2, 0)
        floor = ((x**2 - 1) ** 2 + x + y**2 + well.height * inside**4).min(axis=0)
        assert shown == pytest.approx(2 * (np.maximum.accumulate(floor) - floor).max(), rel=2e-3)

        panel.get_by_role("button", name="Run").click()  # hopeless at this noise
        expect(panel.get_by_role("button", name="Stop")).to_be_enabled()
        panel.get_by_role("button", name="Stop").click()
        expect(note).to_contain_text("Stopped")
        panel.get_by_role("button", name="Suggest").click()
        expect(panel.locator(".gc-outdated")).to_contain_text("Outdated")
        panel.get_by_role("button", name="Run").click()
        expect(note).to_contain_text("Measured exponent")
        assert panel.bounding_box()["height"] == height
        check_lesson(page, LESSONS[1])


def test_the_keyboard_does_all_that_the_pointer_does(lab):
    with lab.scratch("import gctutor as gc; gc.LandscapeLab(sigma=50)") as page:
        panel = page.locator(".gc-panel")
        expect(panel.locator('[data-id="start"]')).to_be_visible()

        def press(*keys):
            for key in keys:
                page.keyboard.press(key)
                settle(page)

        panel.locator(".gc-canvas > svg").first.focus()
        press("Shift+ArrowUp", "Shift+ArrowUp", "Enter")
        (before,) = saved(panel, lab.folder, "before.json").bumps
        assert before.center == pytest.approx((-0.2, 0.88), abs=0.01)
        panel.locator(".gc-canvas > svg").first.focus()
        press("Tab", "Tab", "Shift+ArrowRight", "+", "]", "Delete", "Control+z")
        (after,) = saved(panel, lab.folder, "after.json").bumps
        assert after.center == pytest.approx((0.4, 0.88), abs=0.01)
        assert (after.height / before.height, after.radius / before.radius) == pytest.approx((1.15, 1.15))
        panel.locator(".noUi-handle:visible").first.focus()
        press("ArrowLeft", "ArrowUp", "ArrowDown", "ArrowDown")
        expect(panel.locator(".noUi-handle:visible").first).to_be_focused()
        panel.locator('[data-id="start"]').focus()
        press(*["Shift+ArrowLeft"] * 4)
        expect(panel.locator(".gc-note")).to_contain_text("Exponent E = 0")
        assert page.locator(".jp-Cell").count() <= 2  # no key reached the notebook's own shortcuts
