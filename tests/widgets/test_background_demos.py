"""The background work of a demo, on one whose work ends when the test lets it."""

import threading
from contextvars import ContextVar

import pytest
from demoing import adjust, settled

from gctutor.core.errors import GCTutorError, warn
from gctutor.plots.scene import Dots, Scene
from gctutor.widgets.demos.demo import BackgroundDemo
from gctutor.widgets.panel import slider


class Square(BackgroundDemo):
    def __init__(self):
        super().__init__()
        self.may_end, self.finished = threading.Event(), []
        self.may_end.set()
        self._x = slider("x", 2, -1, 9, 1)
        self._assemble([self._x], ["Square"])
        self.may_end.clear()

    def _square(self, report, x):
        while not self.may_end.wait(0.001):
            report(0.5)
        report(1)
        if x < 0:
            raise GCTutorError("Too small.")
        if x == 8:
            raise MemoryError("No room.")
        if x == 9:
            warn("Rather large.")
        self.finished.append(x)
        return Scene().add(Dots([(x, x * x)])), f"{x * x:g}"

    def _view(self):
        scene, text = self._result(self._square, self._x.value) or (None, "")
        return [scene], [text]


@pytest.fixture
def demo():
    demo = Square()
    yield demo
    demo.may_end.set()


def banner(demo):
    return demo._canvases[0].outdated


def test_the_first_view_is_complete(demo):
    assert (demo._summary, banner(demo), demo._runner.thread) == (["4"], "", None)


def test_only_the_last_setting_is_worked_out_and_none_twice(demo):
    for x in (3, 4, 3, 5):
        demo._x.value = x
    assert banner(demo) == "Working…" and "4" not in demo._summary
    demo.may_end.set()
    assert repr(demo) == "Square: 25" and not banner(demo)
    assert repr(adjust(demo, x=2)) == "Square: 4"
    assert demo.finished == [2, 5]


@pytest.mark.parametrize("stop", [lambda d: d._runner.stop.click(), lambda d: d._keeper.receive("gone")])
def test_stopped_work_leaves_no_result_and_can_be_run_again(demo, stop):
    demo._x.value = 3
    stop(demo)
    assert banner(settled(demo)).startswith("Stopped") and demo.finished == [2]
    demo.may_end.set()
    demo._runner.run.click()
    assert repr(demo) == "Square: 9" and not banner(demo)


def test_errors_and_warnings_stay_with_their_setting(demo):
    demo.may_end.set()
    for x in (-1, 9, 3, -1, 9):
        note = adjust(demo, x=x)._note.value
        assert ("Too small" in note, "Rather large" in note, bool(banner(demo))) == (x == -1, x == 9, x == -1)


def test_an_unexpected_failure_is_shown_and_run_is_offered(demo):
    demo.may_end.set()
    assert "Unexpected MemoryError: No room." in adjust(demo, x=8)._note.value
    assert banner(demo).startswith("Failed")
    assert (demo._runner.run.disabled, demo._runner.run.layout.display) == (False, None)
    assert repr(adjust(demo, x=3)) == "Square: 9" and "No room" not in demo._note.value


def test_updates_from_the_background_find_the_kernels_context(demo):
    """ipykernel 7.0 reads a context variable that has no default whenever a widget is updated."""
    parent, found = ContextVar("parent"), []
    parent.set("the click")
    demo._runner.bar.observe(lambda _: found.append(parent.get()), "value")
    demo.may_end.set()
    assert repr(adjust(demo, x=3)) == "Square: 9"
    assert set(found) == {"the click"}
