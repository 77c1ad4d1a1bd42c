"""Reads a formula, in plain text or LaTeX, into a SymPy expression. Nothing in it is executed."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import sympy

from gctutor.core.errors import FormulaError
from gctutor.functions.grammar import Parser, plain_text, tokenize
from gctutor.functions.latex_grammar import LatexParser
from gctutor.functions.latex_tokens import is_latex, latex_tokens, restored
from gctutor.functions.names import MAX_DIM, USUAL, Naming, Vocabulary, axis_of, typeset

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
