"""A function written in Python, as a landscape keeps it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy

from gctutor.core.errors import GCTutorError, warn
from gctutor.core.inputs import Array
from gctutor.functions.data import as_rows, probe_rows
from gctutor.functions.function import Calculus
from gctutor.functions.program import TapeProgram
from gctutor.functions.python_code import UserCode, python_calculus

TERM = "term"  # the column that says which of a list of functions a row stands for


class Code(NamedTuple):
    """It is traced once, so a landscape and its edited copies do not change with the variables that it read."""

    calculus: Calculus
    identity: Any  # what is compared: the trace, or if there is none, the functions themselves


def read_code(
    function: Callable[..., Any],
    gradient: Callable[..., Any] | None,
    box: Array,
    params: Mapping[str, float],
    columns: Mapping[str, Array],
    faults: Mapping[str, str],
) -> Code:
    """`faults` says what is wrong with each column that is not among `columns`."""
    if faults:
        _require_unused(function, faults)
    shapes = {name: column.shape[1:] for name, column in columns.items()}
    constants, rows = np.array(list(params.values())), probe_rows(as_rows(columns))
    try:
        calculus = python_calculus(
            function, len(box), tuple(params), shapes, gradient, box=box, constants=constants, rows=rows
        )
    except GCTutorError as error:
        if not isinstance(error.__cause__, KeyError) or str(error.__cause__.args[0]) not in faults:
            raise
        raise GCTutorError(faults[str(error.__cause__.args[0])]) from None
    value = calculus.value
    return Code(calculus, value.operations if isinstance(value, TapeProgram) else (function, gradient))


def _require_unused(function: Callable[..., Any], faults: Mapping[str, str]) -> None:
    arguments = list(inspect.signature(function).parameters.values())[1:]
    for argument in arguments:
        if argument.name in faults:
            raise GCTutorError(faults[argument.name])
    if any(argument.kind is argument.VAR_KEYWORD for argument in arguments):  # it might go through all that it is given
        for fault in faults.values():
            if "missing" in fault:
                warn(f"{fault} The loss is not given that column.")


def chosen_term(functions: Sequence[Any], params: list[str]) -> Callable[..., Any]:
    """A list of functions as one loss, whose row of data is the place in the list."""
    if any(isinstance(function, str | sympy.Basic) for function in functions):
        raise GCTutorError("The terms must be all Python functions, or all formulas.")
    terms = [UserCode(f, f"Term {i}", 1, tuple(params), {}, outputs=1).traceable() for i, f in enumerate(functions, 1)]

    def one_of_the_terms(point: Array, /, **named: Any) -> Any:
        low, high = 0, len(terms)
        while high - low > 1:  # a trace follows comparisons, and cannot follow an index
            middle = (low + high) // 2
            low, high = (low, middle) if named[TERM] < middle else (middle, high)
        return terms[low](point, *(named[name] for name in params))

    return one_of_the_terms
