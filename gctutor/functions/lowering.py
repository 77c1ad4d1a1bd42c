"""Lowers a formula's SymPy expression to a tape, after which it is treated just as traced NumPy code is."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import sympy

from gctutor.core.inputs import Array
from gctutor.functions import algebra
from gctutor.functions.calculus import TapeCalculus
from gctutor.functions.formula import Reading
from gctutor.functions.names import column_symbol, coordinate_names, symbol
from gctutor.functions.printing import Source, formula_latex
from gctutor.functions.tape import ONE, ZERO, Tape


class FormulaCalculus(TapeCalculus):
    """It keeps the expression only to show it."""

    def __init__(self, reading: Reading, parameters: tuple[str, ...], columns: tuple[str, ...]) -> None:
        self._arguments = reading, parameters, columns
        dim = len(reading.axes)
        self._symbols = [*map(symbol, coordinate_names(dim)), *(column_symbol(name, dim) for name in columns)]
        tape, output = lowered(reading.expression, self._symbols, [symbol(name) for name in parameters])
        super().__init__(tape, output, dim, Source((*reading.axes, *columns), parameters, is_formula=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return formula_calculus, self._arguments

    def latex(self, constants: Array, samples: int, extra: str) -> str:
        reading, parameters, _ = self._arguments
        typed = zip(self._symbols, map(symbol, self.source.inputs), strict=True)
        expression = reading.expression.xreplace({usual: name for usual, name in typed if usual != name})
        return formula_latex(expression, reading.axes, dict(zip(parameters, constants, strict=True)), samples, extra)


@lru_cache(maxsize=128)
def formula_calculus(reading: Reading, parameters: tuple[str, ...], columns: tuple[str, ...] = ()) -> FormulaCalculus:
    """Shared between landscapes, so that moving a slider or a well differentiates and compiles nothing."""
    return FormulaCalculus(reading, parameters, columns)


def lowered(
    expression: sympy.Expr, inputs: Sequence[sympy.Symbol], parameters: Sequence[sympy.Symbol]
) -> tuple[Tape, int]:
    """A new tape, and the expression's node on it."""
    tape = Tape()
    nodes = {name: tape.leaf("input", i) for i, name in enumerate(inputs)}
    nodes |= {name: tape.leaf("parameter", i) for i, name in enumerate(parameters)}

    def node(part: sympy.Expr) -> int:
        if part not in nodes:
            nodes[part] = _step(tape, part, node)
        return nodes[part]

    return tape, node(expression)


def _step(t: Tape, part: sympy.Expr, node: Callable[[sympy.Expr], int]) -> int:
    if part.is_number:
        return t.number(float(part))
    if part.is_Mul or _is_divisor(part):
        return _product(t, sympy.Mul.make_args(part), node)
    args = [node(arg) for arg in part.args]
    if part.is_Add:
        return t.total(args)
    if part.is_Pow:
        return t.power(*args)
    if isinstance(part, algebra.Softplus):
        return t("logaddexp", *args, ZERO)
    return t(type(part).__name__.lower(), *args)  # every other function has the same name on a tape


def _product(t: Tape, factors: Sequence[sympy.Expr], node: Callable[[sympy.Expr], int]) -> int:
    """SymPy has no quotients: it writes x/y as x times y to the power −1."""
    coefficient = sympy.Mul(*(factor for factor in factors if factor.is_number))
    varying = [factor for factor in factors if not factor.is_number]
    result = ONE
    for factor in varying:
        if not _is_divisor(factor):
            result = t("mul", result, node(factor))
    for factor in filter(_is_divisor, varying):
        result = t("div", result, t.power(node(factor.base), node(-factor.exp)))
    return t.times(node(coefficient), result)


def _is_divisor(part: sympy.Expr) -> bool:
    return bool(part.is_Pow and part.exp.is_number and part.exp.is_negative)
