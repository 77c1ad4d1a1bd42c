"""Tracing: runs NumPy code on symbols, down every branch, and checks the record against the function itself."""

import inspect
import math
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gctutor.core.inputs import Array
from gctutor.functions.closure_inspection import generator_states, memory, rebound
from gctutor.functions.program import NotCompilable, Program, TapeProgram
from gctutor.functions.rounding import error_bounds
from gctutor.functions.symbols import HIDDEN_STATE, Recording, Symbol, Symbols, TooLong
from gctutor.functions.tape import Tape

MAX_PATHS = 256  # ways through a function's `if`s; it is run once for each
_MAX_DECISIONS = 64  # along one way, which is how a `while` on a value is noticed
_AGREEMENT = 1e-9  # relative; the libraries' own sums and functions differ from the tape's in the last digits

Shapes = Sequence[tuple[int, ...]]


def trace(function: Callable[..., Any], shapes: Shapes) -> Program:
    """The program that does what `function` does to one array for each shape. May raise `NotCompilable`.

    Its inputs are the arguments, and its outputs the results, flattened in order. The function is run several times,
    on numbers and on symbols, and may neither draw random numbers nor change anything that it can reach.
    """
    points = _probes(shapes)
    before = memory(function)
    expected = plain_results(function, shapes, points)
    if memory(function) != before:
        raise NotCompilable("it changes something outside itself, such as an attribute or a global variable")
    tape, outputs = record(function, shapes, points.shape[1])
    require_agreement(tape, outputs, points, np.empty(0), expected)
    return TapeProgram(tape, outputs, points.shape[1])


def _probes(shapes: Shapes) -> Array:
    """Arguments of many sizes, of either sign or all positive. Scalars are whole, since they often count steps."""
    rng, points = np.random.default_rng(0), []
    for count, size in zip((0, 1, 2, 7, 100, 10_000), (1.0, 1e-3, 30.0, 0.1, 1.0, 1e3), strict=True):
        parts = [size * rng.normal(size=math.prod(shape)) if shape else [count] for shape in shapes]
        points += [np.concatenate([[], *parts]), np.abs(np.concatenate([[], *parts]))]
    return np.array(points)


def arguments(flat: Any, shapes: Shapes) -> list[Any]:
    """Fresh copies, which the function may overwrite."""
    ends = np.cumsum([math.prod(shape) for shape in shapes], dtype=int)
    return [
        flat[end - math.prod(shape) : end].reshape(shape).copy()[()] for shape, end in zip(shapes, ends, strict=True)
    ]


def _flattened(result: Any) -> list[Any]:
    if isinstance(result, tuple | list):
        return [item for part in result for item in _flattened(part)]
    return list(np.asarray(result, dtype=object).flat)


def plain_results(function: Callable[..., Any], shapes: Shapes, points: Array) -> list[Array | None]:
    """At each point, or None where the function raises. It must give the same when asked again."""

    def result(point: Array) -> Array | None:
        try:
            with np.errstate(all="ignore"):
                return np.array(_flattened(function(*arguments(point, shapes))), float)
        except Exception:  # the point may lie outside its domain
            return None

    before = generator_states(function)
    results = [result(point) for point in points]
    if generator_states(function) != before:
        raise NotCompilable("it draws its own random numbers")
    for point, first in zip(points, results, strict=True):
        again = result(point)
        if first is not None and (again is None or not np.array_equal(first, again, equal_nan=True)):
            raise NotCompilable(HIDDEN_STATE)
    return results


def record(function: Callable[..., Any], shapes: Shapes, inputs: int) -> tuple[Tape, list[int]]:
    """The first `inputs` numbers among the arguments are the tape's inputs, and the rest its parameters."""
    try:
        return _record(function, shapes, inputs, stand_ins=True)
    except TooLong:
        raise
    except NotCompilable as failure:
        try:  # the stand-ins for NumPy's arrays may themselves have been in the way
            return _record(function, shapes, inputs, stand_ins=False)
        except NotCompilable:
            raise failure from None


def _record(function: Callable[..., Any], shapes: Shapes, inputs: int, *, stand_ins: bool) -> tuple[Tape, list[int]]:
    tape, paths = Recording(), 0
    symbols = np.empty(sum(map(math.prod, shapes)), object).view(Symbols)
    for i in range(len(symbols)):
        symbols[i] = Symbol(tape, tape.leaf("input", i) if i < inputs else tape.leaf("parameter", i - inputs))

    def explore(given: dict[int, bool]) -> list[int]:
        """The outputs where the given conditions hold. Each other condition is first taken as false."""
        nonlocal paths
        paths += 1
        taken = dict(given)

        def decide(condition: int) -> bool:
            if tape.known(condition) is not None:
                return bool(tape.known(condition))
            if paths > MAX_PATHS or len(taken) > _MAX_DECISIONS:
                raise NotCompilable(
                    f"there are more than {MAX_PATHS} ways through its `if`, `while`, `min` and `max` on values that "
                    "vary (np.where, np.minimum and np.maximum have no such limit)"
                )
            return taken.setdefault(condition, False)

        tape.decide = decide
        with np.errstate(all="ignore"):
            outputs = [tape.node(item) for item in _flattened(function(*arguments(symbols, shapes)))]
        for condition in reversed(list(taken)[len(given) :]):
            del taken[condition]
            others = explore({**taken, condition: True})
            if len(others) != len(outputs):
                raise NotCompilable("the size of its result depends on the values of its arguments")
            outputs = [tape("select", condition, yes, no) for yes, no in zip(others, outputs, strict=True)]
        return outputs

    try:
        function = rebound(function, {}) if stand_ins else function
        outputs = explore({})
    except TooLong:
        raise
    except Exception as error:
        raise NotCompilable(_reason(error)) from error
    return tape, outputs


def _reason(error: BaseException) -> str:
    cause = error.__cause__ if isinstance(error.__cause__, NotCompilable) else error  # NumPy wraps some errors
    reason = str(cause) if isinstance(cause, NotCompilable) else f"tracing it raised {type(error).__name__}: {error}"
    libraries = str(Path(inspect.getfile(Tape)).parent), str(Path(np.__file__).parents[1])
    frames = traceback.extract_tb(error.__traceback__)
    own_frames = [frame for frame in frames if not frame.filename.startswith(libraries)]
    line = own_frames[-1].line if own_frames else None
    return f"{reason}, in `{line}`" if line else reason


def require_agreement(
    tape: Tape, outputs: list[int], points: Array, constants: Array, expected: Sequence[Array | None]
) -> None:
    """A wrong trace must not pass in silence, so one that could not be compared is refused too."""
    usable = {i: result for i, result in enumerate(expected) if result is not None}
    if not usable:
        raise NotCompilable("it raised an error on all the numbers that it was tried with")
    if all(len(result) == len(outputs) for result in usable.values()):
        points = points[list(usable)]
        wanted = np.array(list(usable.values()))
        found = TapeProgram(tape, outputs, points.shape[1])(points, constants)
        wrong = np.isfinite(wanted) & ~np.isclose(found, wanted, rtol=_AGREEMENT, atol=0)
        if wrong.any():  # unless terms cancel
            bounds = TapeProgram(*error_bounds(tape, outputs), points.shape[1])(points, constants)
            with np.errstate(all="ignore"):
                wrong &= ~(np.abs(found - wanted) <= 100 * bounds + np.finfo(float).tiny)
        if not wrong.any():
            return
    raise NotCompilable("it gives other results on numbers than when it is traced, as if it told the two apart")
