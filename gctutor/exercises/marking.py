"""Tools for writing an exercise's judge: a function that returns praise, or raises `NotYet` with a reason."""

import reprlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from gctutor.core.inputs import Array

Judge = Callable[..., str]
T = TypeVar("T")

_CLOSE = 0.05  # an answer this near the right one was probably rounded on the way

# For an answer in the form that an exercise once took.
OUT_OF_DATE = "If your lesson asks for something else, it is out of date: `gctutor start` puts the new one beside it."

EXERCISES: dict[str, Judge] = {}


class NotYet(Exception):
    pass


def exercise(name: str) -> Callable[[Judge], Judge]:
    return lambda judge: EXERCISES.setdefault(name, judge)


def require(condition: Any, reason: str) -> None:
    if not condition:
        raise NotYet(reason)


def instance(answer: Any, kind: type[T], what: str) -> T:
    require(isinstance(answer, kind), f"The answer should be {what}, not {reprlib.repr(answer)}.")
    return answer


def numbers(answer: Any, shape: tuple[int, ...] = ()) -> Array:
    wanted = f"an array of shape {shape}" if shape else "one number"
    try:
        values = np.asarray(answer, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise NotYet(f"The answer should be {wanted}, not {reprlib.repr(answer)}.") from None
    require(values.size == np.prod(shape), f"The answer should be {wanted}, not an array of shape {values.shape}.")
    return values.reshape(shape)


def compare(
    answer: Any, right: ArrayLike, mistakes: Iterable[tuple[ArrayLike, str]], otherwise: str, rtol: float = 0.01
) -> None:
    """Pass if the answer is near `right`, or is `right` rounded to two digits or more.

    Else give the reason for the first known mistake that it is near, or say that it is close.
    """
    values = numbers(answer, np.shape(right))
    if _matches(values, right, rtol):
        return
    for wrong, reason in mistakes:
        require(not _matches(values, wrong, rtol), reason)
    rough = np.allclose(values, right, rtol=max(_CLOSE, 2 * rtol), atol=1e-12) or _is_rounded(values, right, 1)
    require(not rough, "That is close. Keep three digits, and round only at the end.")
    raise NotYet(otherwise)


def _matches(values: Array, right: ArrayLike, rtol: float) -> bool:
    return np.allclose(values, right, rtol=rtol, atol=1e-12) or any(_is_rounded(values, right, n) for n in (2, 3, 4))


def _is_rounded(values: Array, right: ArrayLike, digits: int) -> bool:
    rounded = [float(f"{value:.{digits}g}") for value in np.ravel(right)]
    if len(rounded) not in (1, values.size):
        return False
    return np.allclose(values.ravel(), rounded, rtol=1e-9, atol=1e-12)


def choose(answer: Any, right: str, mistakes: dict[str, str]) -> None:
    """A choice among a few words."""
    options = ", ".join(map(repr, sorted([right, *mistakes])))
    word = str(getattr(answer, "name", answer)).strip().lower()
    require(word == right, mistakes.get(word, f"Answer with one of {options}."))


def call(function: Any, *arguments: Any) -> Any:
    """Call a student's function. One that still returns ``...`` has not been attempted."""
    require(callable(function), "The answer should be the function itself: pass its name, without brackets.")
    try:
        result = function(*arguments)
    except NotImplementedError:
        raise
    except Exception as error:
        raise NotYet(f"Your function raised {type(error).__name__}: {error}") from None
    if result is ...:
        raise NotImplementedError
    require(result is not None, "Your function returned nothing. Does it end with return?")
    return result
