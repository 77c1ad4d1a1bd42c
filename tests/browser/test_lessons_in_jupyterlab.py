"""Each lesson, run in real JupyterLab and then presented as slides. Lesson 01 gets the same in the lab's test."""

import pytest
from lessons import LESSONS
from presenting import check_lesson


@pytest.mark.parametrize("path", [LESSONS[0], *LESSONS[2:]], ids=lambda path: path.stem)
def test_a_lesson_runs_and_presents(lab, path):
    with lab.open(path.name) as page:
        check_lesson(page, path)
