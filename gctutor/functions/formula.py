"""Reads a formula, in plain text or LaTeX, into a SymPy expression, and lowers that to a tape.

Nothing in the formula is executed. Once on the tape, it is treated just as traced NumPy code is.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import sympy

from gctutor.core.errors import FormulaError
from gctutor.core.inputs import Array
from gctutor.functions import algebra
from gctutor.functions.calculus import TapeCalculus
from gctutor.functions.grammar import Parser, plain_text, tokenize
from gctutor.functions.latex_grammar import LatexParser
from gctutor.functions.latex_tokens import is_latex, latex_tokens, restored
from gctutor.functions.names import (
    MAX_DIM,
    USUAL,
    Naming,
    Vocabulary,
    axis_of,
    column_symbol,
    coordinate_names,
    symbol,
    typeset,
)
from gctutor.functions.printing import Source, formula_latex
from gctutor.functions.tape import ONE, ZERO, Tape

MAX_LENGTH = 4000  # characters: a page, which is read within seconds
_LENGTH_PER_AXIS = 200  # from 20 dimensions up, the limit grows with the box
_LETTERS = {"w": "w", "θ": "θ|theta"}  # by which the coordinates may be called instead of x


class Reading(NamedTuple):
    """The expression is in the usual coordinates, whatever the formula calls them."""

    expression: sympy.Expr
    axes: tuple[str, ...]  # what the formula calls them


def read(text: str, dim: int, parameters: Iterable[str] = (), columns: Iterable[str] = ()) -> Reading:
    """What `text` stands for, in `dim` coordinates and the given parameters and columns of data."""
    parameters = tuple(parameters)
    Vocabulary(dim, parameters, (), USUAL)  # it checks their names
    _require_text(text, dim)
    return _read(text, dim, parameters, tuple(columns))


@lru_cache(maxsize=256)
def _read(text: str, dim: int, parameters: tuple[str, ...], columns: tuple[str, ...]) -> Reading:
    text = restored(text, {*parameters, *columns}.__contains__)
    errors = []
    for naming in _namings(text, [*parameters, *columns], bare=dim == 1):
        vocabulary = Vocabulary(dim, parameters, columns, naming)
        try:
            return Reading(_expression(text, vocabulary, dim), tuple(vocabulary.axes()))
        except FormulaError as error:
            errors.append(error)
    raise errors[-1]


def parse(text: str, dim: int, parameters: Iterable[str] = ()) -> sympy.Expr:
    return read(text, dim, parameters).expression


def parse_mean(texts: Sequence[str], dim: int, parameters: Collection[str]) -> sympy.Expr:
    return sympy.Add(*(parse(text, dim, parameters) for text in texts)) / len(texts)


def infer_names(text: str, parameters: Iterable[str] = (), dim: int = 2) -> tuple[int, list[str]]:
    """The dimension that a formula needs, and the parameters that it uses, new ones included.

    A formula that suits any dimension, such as a sum up to d, is given `dim`.
    """
    _require_text(text, dim)
    parameters = [name for name in parameters if axis_of(name) is None]
    text = restored(text, parameters.__contains__)
    outcome: FormulaError | tuple[int, list[str]] = (1, [])
    for naming in _namings(text, parameters, bare=False):
        vocabulary = Vocabulary(MAX_DIM, parameters, (), naming, invent=True)
        try:
            used = {s.name for s in _expression(text, vocabulary, dim).free_symbols}
        except FormulaError as error:
            outcome = error
            continue
        outcome = max(vocabulary.spellings, default=0) + 1, [name for name in vocabulary.parameters if name in used]
        if vocabulary.spellings:
            break
    if isinstance(outcome, FormulaError):
        raise outcome
    return outcome


def _require_text(text: str, dim: int) -> None:
    if not isinstance(text, str):
        raise FormulaError(f"A formula is text, such as 'x^2 + y^2', not a {type(text).__name__}.")
    if len(text) > (limit := max(MAX_LENGTH, _LENGTH_PER_AXIS * dim)):
        raise FormulaError(f"The formula has {len(text):,} characters; the limit is {limit:,}.")


def _expression(text: str, vocabulary: Vocabulary, size: int) -> sympy.Expr:
    if is_latex(text):
        return LatexParser(text, latex_tokens(text), vocabulary, size).read()
    return Parser(text, tokenize(text), vocabulary).read()


def _namings(text: str, given: list[str], *, bare: bool) -> Iterator[Naming]:
    """The ways in which a text may be numbering its coordinates, the usual one first. `bare` allows a lone w."""
    yield USUAL
    text = plain_text(text)[0]
    given = [typeset(name) for name in given]
    sums_from_zero = re.search(r"_\s*\{\s*[a-z]\s*=\s*0", text)
    has_other_letter = re.search("w|θ|theta", text)
    if (re.search(r"x\}?_?\{?0", text) or sums_from_zero) and "x0" not in given and not has_other_letter:
        yield Naming("x", 0)
    for letter, spelled in _LETTERS.items():
        is_numbered = re.search(rf"(?:{spelled})\}}?(?:[0-9]|_)", text)
        appears = re.search(rf"(?:{spelled})(?!here|ith)", text)  # and not just in "where" or "with"
        stands_alone = appears and (bare or is_latex(text)) and letter not in given
        is_abbreviation = re.search(rf"\b(?:where|with|and)\b[^=]*(?:{spelled})[^=]*=", text)
        is_parameter = any(re.fullmatch(rf"{letter}[0-9]+", name) for name in given)
        if (is_numbered or stands_alone) and not is_abbreviation and not is_parameter:
            yield Naming(letter, 1)
            if re.search(rf"(?:{spelled})\}}?_?\{{?0", text) or sums_from_zero:
                yield Naming(letter, 0)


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
    return t(type(part).__name__.lower().replace("arc", "a"), *args)  # as a tape calls every other function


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
