"""Checks a formula that a student has derived, or a derivation step by step."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy

from gctutor.core.errors import GCTutorError
from gctutor.exercises.marking import NotYet, require
from gctutor.functions.formula import parse

Ranges = Mapping[str, tuple[float, float]]

_TRIALS = 12  # random points at which two formulas are compared: enough to tell apart those that differ on a part
_GREEK = re.compile("[α-ω]")


def same_formula(answer: Any, right: str, names: Ranges, mistakes: Iterable[tuple[str, str]], otherwise: str) -> None:
    """Pass if the answer, as text or SymPy, is the same function of the `names` as `right`, however it is arranged.

    Each name comes with a range in which the identity has to hold. Greek letters may be typed or spelt out.
    """
    if isinstance(answer, sympy.Expr | int | float):
        answer = str(answer)
    require(isinstance(answer, str), f"Give the formula as text in quotes, in terms of {', '.join(names)}.")
    if answer.strip() in ("", "..."):
        raise NotImplementedError
    expression = _read(answer, names)
    if _identical(expression, _read(right, names), names):
        return
    for wrong, reason in mistakes:
        require(not _identical(expression, _read(wrong, names), names), reason)
    require(not _identical(-expression, _read(right, names), names), "That is right but for its sign.")
    raise NotYet(otherwise)


class Step(NamedTuple):
    answer: Any
    right: str
    mistakes: Sequence[tuple[str, str]]
    otherwise: str


def derivation(names: Ranges, *steps: Step) -> None:
    """Pass if every step is right. Else name the first that is wrong or blank."""
    for number, step in enumerate(steps, 1):
        try:
            same_formula(step.answer, step.right, names, step.mistakes, step.otherwise)
        except NotImplementedError:
            if number == 1:
                raise
            raise NotYet(f"Right so far. Go on to step {number}.") from None
        except (NotYet, GCTutorError) as reason:
            raise NotYet(f"Step {number}: {reason}") from None


def _read(text: str, names: Ranges) -> sympy.Expr:
    spelt = _GREEK.sub(lambda letter: f" {unicodedata.name(letter[0]).split()[-1].lower()}", text)
    return parse(spelt.replace("lamda", "lambda"), 1, [name for name in names if name != "x"])


def _identical(first: sympy.Expr, second: sympy.Expr, names: Ranges) -> bool:
    """Their difference, taken exactly, vanishes to twenty digits at scattered points. Simplifying it can hang."""
    difference, rng = first - second, np.random.default_rng(0)
    if any(symbol.name not in names for symbol in difference.free_symbols):
        return False
    symbols = sorted(first.free_symbols | second.free_symbols, key=str)
    for _ in range(_TRIALS):
        point = {s: sympy.Float(rng.uniform(*names.get(s.name, (1, 2))), 40) for s in symbols}
        gap, size = (abs(expression.evalf(30, subs=point)) for expression in (difference, second))
        if not (gap.is_finite and gap <= 1e-20 * (1 + size)):
            return False
    return True
