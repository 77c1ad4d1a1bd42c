"""The teacher's side of a homework: exercises that are defined in a file of the teacher's own, the key."""

import inspect
import re
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from gctutor.core import inputs
from gctutor.core.errors import GCTutorError
from gctutor.exercises.marking import NotYet, numbers, require
from gctutor.exercises.students import Student

Function = TypeVar("Function", bound=Callable[..., Any])

IN_A_LESSON = re.compile(r"(\d\d)-[\w-]+")  # the names of the course's own exercises
_WRONG = "That is not the right answer."


@dataclass(frozen=True)
class Exercise:
    judge: Callable[..., Any]
    points: float

    def require_correct(self, answers: Sequence[Any], student: Student | None) -> None:
        """Raises `NotYet` for a wrong answer. Any other error is the judge's, and says nothing of the student."""
        signature = inspect.signature(self.judge)
        extra = {"student": student} if "student" in signature.parameters else {}
        if extra and student is None:
            raise GCTutorError("This exercise depends on the student. Add student=gc.Student(ID) to the check.")
        try:
            signature.bind(*answers, **extra)
        except TypeError:
            raise NotYet(f"This exercise takes {len(signature.parameters) - len(extra)} answer(s).") from None
        try:
            verdict = self.judge(*answers, **extra)
        except AssertionError as reason:
            raise NotYet(str(reason) or _WRONG) from None
        if not isinstance(verdict, bool | np.bool_):
            raise GCTutorError(f"A judge must return True or False, not {reprlib.repr(verdict)}.")
        require(verdict, _WRONG)


DEFINED: dict[str, Exercise] = {}


def exercise(name: str, *, points: float = 1) -> Callable[[Function], Function]:
    """Define an exercise of your own, in the file that you pass to ``gctutor grade --key``.

    The decorated function is the judge. It takes the answers and then, if it has a last parameter named ``student``,
    the `Student`. It returns True or False, or gives the reason for a wrong answer with ``assert`` or `compare`.

    Parameters
    ----------
    name : str
        What the notebook passes to `Student.submit`. Names such as "01-route" belong to the lessons.
    points : float
        What a correct answer earns.

    Returns
    -------
    callable
        The decorator.

    Examples
    --------
    >>> import gctutor as gc
    >>> @gc.exercise("quiz-step", points=2)
    ... def step(eta):
    ...     assert eta > 0, "A step size is positive."
    ...     return eta < 0.1
    >>> gc.check("quiz-step", -1)
    Not yet. A step size is positive.
    """
    if not isinstance(name, str) or not name.strip() or IN_A_LESSON.fullmatch(name):
        raise GCTutorError('Name the exercise, and not as the lessons do: for instance @gc.exercise("hw1-barrier").')
    if inputs.finite(points, "points") < 0:
        raise GCTutorError(f"points cannot be negative, as {points} is.")

    def define(judge: Function) -> Function:
        if "student" in list(inspect.signature(judge).parameters)[:-1]:
            raise GCTutorError(f"In the judge of {name!r}, put `student` last, after the answers.")
        if name in DEFINED and DEFINED[name].judge.__name__ != judge.__name__:  # running a cell again is no clash
            raise GCTutorError(f"Two exercises are named {name!r}.")
        DEFINED[name] = Exercise(judge, float(points))
        return judge

    return define


def compare(
    answer: Any, right: Any, mistakes: Mapping[str, Any] | None = None, *, rtol: float = 0.01, atol: float = 0
) -> bool:
    """For the judge of an `exercise`: compare an answer with the right one, and with the likely mistakes.

    Numbers match if ``|answer − value| ≤ atol + rtol |value|``. Text matches whatever its case and outer spaces.

    Parameters
    ----------
    answer : object
        The student's.
    right : float, array_like or str
        The right answer.
    mistakes : dict, optional
        From each reason that a student may be given to the wrong answer that earns it.
    rtol, atol : float
        The relative and absolute tolerances.

    Returns
    -------
    bool
        Whether the answer is right. A likely mistake ends the judge at once, with its reason.

    Examples
    --------
    >>> import gctutor as gc
    >>> @gc.exercise("quiz-cost")
    ... def cost(answer):
    ...     return gc.compare(answer, 2 * 3 / 50**2, {"A factor 2 is missing.": 3 / 50**2})
    >>> gc.check("quiz-cost", 0.0012)
    Not yet. A factor 2 is missing.
    """

    def matches(value: Any) -> bool:
        if isinstance(value, str):
            return str(answer).strip().casefold() == value.strip().casefold()
        wanted = inputs.array(value, "The key's value")
        if np.isnan(wanted).any():
            raise GCTutorError(f"The key's value is {reprlib.repr(value)}, which no answer can match.")
        return np.allclose(numbers(answer, wanted.shape), wanted, rtol=rtol, atol=atol)

    if min(inputs.finite(rtol, "rtol"), inputs.finite(atol, "atol")) < 0:
        raise GCTutorError("rtol and atol cannot be negative.")
    mistakes = {} if mistakes is None else mistakes
    if not isinstance(mistakes, Mapping) or not all(isinstance(key, str) for key in mistakes):
        raise GCTutorError('Give the mistakes as {"the reason": the wrong answer}.')
    if matches(right):
        return True
    for reason, wrong in mistakes.items():
        require(not matches(wrong), reason)
    return False
