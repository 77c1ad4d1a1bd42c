import ast
import re
from functools import cache

import pytest
from lessons import LESSONS, cells, exercise_name
from wrong_answers import WRONG

import gctutor as gc
from gctutor.exercises.checking import all_exercises

CASES = [
    pytest.param(path, blank.source, solution.source, id=exercise_name(blank.source))
    for path in LESSONS
    for blank, solution in zip(cells(path, "exercise"), cells(path, "solution"), strict=True)
]


@cache
def setup_of(path):
    namespace = {}
    for cell in cells(path, "setup"):
        exec(cell.source, namespace)
    return namespace


def feedback(path, source):
    """The value of the last line, after the lesson's cells that are tagged "setup"."""
    *body, last = ast.parse(source).body
    namespace = dict(setup_of(path))
    exec(compile(ast.Module(body, []), "solution", "exec"), namespace)
    return eval(compile(ast.Expression(last.value), "solution", "eval"), namespace)


@pytest.mark.parametrize(("path", "blank", "solution"), CASES)
def test_blank_printed_solution_and_mistake(path, blank, solution):
    name = exercise_name(blank)
    assert feedback(path, blank).status == "not attempted"
    solved = feedback(path, "\n".join(re.findall(r"```python\n(.*?)```", solution, re.S)))
    assert (solved.exercise, solved.status) == (name, "correct"), solved.reason
    mistake, words = WRONG[name]
    wrong = feedback(path, f"gc.check({name!r}, {mistake})")
    assert wrong.status == "not yet"
    assert words in wrong.reason


def test_every_check_is_in_a_lesson():
    assert sorted(case.id for case in CASES) == sorted(all_exercises()) == sorted(WRONG)


@pytest.mark.parametrize("nonsense", ["<b>", [1, [2]], float("nan"), len, {}])
def test_nonsense_is_never_correct_and_never_raises(nonsense):
    for name, judge in all_exercises().items():
        result = gc.check(name, *[nonsense] * judge.__code__.co_argcount)
        assert result.status == "not yet", name
        assert "<b>" not in result._repr_html_().partition("</b>")[2]


def test_an_unknown_exercise():
    with pytest.raises(gc.GCTutorError, match="Did you mean '01-route'"):
        gc.check("01-rout", 1)
