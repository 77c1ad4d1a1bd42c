"""What the words in a formula mean: coordinates, parameters, columns of data, constants and functions."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

import sympy

from gctutor.core.display import listing
from gctutor.core.errors import FormulaError
from gctutor.functions import algebra

MAX_DIM = 200  # the kernel keeps this many rows of its block for each vector
MAX_PARAMETERS = 40  # the lab gives each a slider

_RESERVED = {
    **{name: getattr(sympy, name) for name in ["exp", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "atan"]},
    **{"log": sympy.log, "ln": sympy.log, "arctan": sympy.atan},
}
# These are functions only before a bracket, and a parameter may have the same name.
_UNRESERVED = {
    **{"sigmoid": algebra.Sigmoid, "softplus": algebra.Softplus, "log1p": algebra.Log1p, "erf": sympy.erf},
    **{"abs": algebra.Abs, "relu": algebra.relu, "max": algebra.largest, "min": algebra.smallest},
    **{"arcsin": algebra.Arcsin, "arccos": algebra.Arccos},
    **{"arcsinh": algebra.Arcsinh, "arccosh": algebra.Arccosh, "arctanh": algebra.Arctanh},
}
_SYNONYMS = {"fabs": "abs", "maximum": "max", "minimum": "min", "expit": "sigmoid"}
FUNCTIONS = _RESERVED | _UNRESERVED
_CONSTANTS = {"pi": sympy.pi, "e": sympy.E}
_JUMPS = {"sign", "sgn", "floor", "ceil", "ceiling", "round", "heaviside", "piecewise"}
_POWER_SLIP = re.compile("x[3-9]")  # a coordinate, or a power without its ^

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi rho sigma tau phi chi psi omega"
)
GREEK = dict(zip(_GREEK_NAMES.split(), "αβγδεζηθικλμνξρστφχψω", strict=True))
GREEK |= {name.title(): letter.upper() for name, letter in GREEK.items()}


def symbol(name: str) -> sympy.Symbol:
    return sympy.Symbol(name, real=True)


def column_symbol(name: str, dim: int) -> sympy.Symbol:
    """A column may be called x, and must not be taken for the coordinate. No formula can spell the space."""
    return symbol(f"{name} " if name in coordinate_names(dim) else name)


def coordinate_names(dim: int) -> list[str]:
    return list("xyz"[:dim]) if dim <= 3 else [f"x{i + 1}" for i in range(dim)]


def axis_of(word: str) -> int | None:
    """The axis that a word such as y, X, x2 or x_2 stands for."""
    word = word.lower()
    if word in ("x", "y", "z"):
        return "xyz".index(word)
    numbered = re.fullmatch(r"x_?([1-9][0-9]{0,2})", word)
    return int(numbered[1]) - 1 if numbered else None


def is_name(name: object) -> bool:
    """Whether a formula could use it for a parameter or a column."""
    return isinstance(name, str) and bool(re.fullmatch(r"[^\W\d_]\w{0,29}", name)) and name.lower() not in _RESERVED


def typeset(name: str) -> str:
    """What names have in common if they look alike in print, as alpha_1, α1 and α_1 do."""
    name = unicodedata.normalize("NFKC", name)
    return re.sub(r"^[A-Za-z]+", lambda stem: GREEK.get(stem[0], stem[0]), name).replace("_", "")


class Naming(NamedTuple):
    """How a formula numbers its coordinates: by which letter, and from 0 or from 1."""

    letter: str
    first: int

    def axis(self, word: str) -> int | None:
        if self == USUAL:
            return axis_of(word)
        numbered = re.fullmatch(rf"{self.letter}(0|[1-9][0-9]{{0,2}})", typeset(word))
        return int(numbered[1]) - self.first if numbered and int(numbered[1]) >= self.first else None

    def names(self, dim: int) -> list[str]:
        return [f"{self.letter}{self.first + axis}" for axis in range(dim)]


USUAL = Naming("x", 1)  # which has x, y and z too


class Vocabulary:
    """The names that one formula may use. With `invent`, an unknown name becomes a new parameter."""

    def __init__(
        self, dim: int, parameters: Iterable[str], columns: Iterable[str], naming: Naming, *, invent: bool = False
    ) -> None:
        self.dim, self.naming, self.invent = dim, naming, invent
        self.parameters, self.columns = list(parameters), list(columns)
        self.aliases: dict[str, str] = {}  # in LaTeX, the given name that each printed one stands for
        self.local: set[str] = set()  # names that the formula defines: indices, the dimension, abbreviations
        self.spellings: dict[int, str] = {}
        self._read_columns: set[str] = set()
        if len(self.parameters) > MAX_PARAMETERS:
            raise FormulaError(f"A formula can have at most {MAX_PARAMETERS} parameters.")
        for name in self.parameters:
            if isinstance(name, str) and (name.lower() in _RESERVED or self._is_axis(axis_of(name))):
                raise FormulaError(f"{name!r} cannot name a parameter: it is already a coordinate or a function.")
            if not is_name(name):
                raise FormulaError(f"{name!r} cannot name a parameter: use a letter, then up to 29 letters or digits.")

    def given(self, word: str) -> str | None:
        """The parameter or column that a word stands for."""
        if word in self.parameters or word in self.columns:
            return word
        return self.aliases.get(typeset(word)) if self.aliases else None

    def function(self, word: str, *, called: bool) -> str | None:
        name = _SYNONYMS.get(word.lower(), word.lower())
        return name if name in _RESERVED or (called and name in _UNRESERVED and not self.given(word)) else None

    def split(self, word: str, *, called: bool, indexed: bool = False) -> list[str]:
        """A word as known names in a row, such as xy as x and y. A bracket or a running subscript may follow it."""
        if indexed:
            whole = typeset(word) == self.naming.letter or len(word) == 1 or self.given(f"{word}_1")
            return [word] if whole else [*self.split(word[:-1], called=False), word[-1]]
        if word.lower() in _JUMPS and not self.given(word):
            raise FormulaError(f"{word} has a jump, which no gradient can see. A rounded step is tanh(x/0.1).")
        if pieces := self._known_pieces(word, called):
            return pieces
        self._refuse_unknown(word, called)
        rest = self._known_pieces(word[1:], called)
        self.parameters.append(word[0] if rest else word)
        return [word[0], *rest] if rest else [word]

    def meaning(self, name: str) -> sympy.Expr:
        """The value of a name that is not a function."""
        if given := self.given(name):
            if given in self.parameters:
                return symbol(given)
            self._read_columns.add(given)
            return column_symbol(given, self.dim)
        if name.lower() in _CONSTANTS:
            return _CONSTANTS[name.lower()]
        axis = 0 if self.is_vector(name) and (self.dim == 1 or self.invent) else self.naming.axis(name)
        if axis is not None and axis < self.dim:
            return self.coordinate(axis, name.lower().replace("_", ""))
        self._refuse_unknown(name, called=False)
        self.parameters.append(name)
        return symbol(name)

    def coordinate(self, axis: int, spelling: str) -> sympy.Expr:
        others = set(self.spellings.values())
        if (spelling == "x2" and others & {"x", "y"}) or (spelling in ("x", "y") and "x2" in others):
            raise FormulaError("Beside x or y, x2 is ambiguous. Write x^2 for the square, or y for the coordinate.")
        spellings = others | {spelling}
        if self.invent and spellings & {"x", "y"} and (slips := sorted(filter(_POWER_SLIP.fullmatch, spellings))):
            digit = slips[0][1]  # no box says that there are so many coordinates
            raise FormulaError(
                f"Beside x or y, x{digit} is ambiguous. Write x^{digit} for the power, or number all the coordinates."
            )
        self.spellings[axis] = spelling
        return symbol("xyz"[axis] if self.dim <= 3 else f"x{axis + 1}")

    def is_vector(self, word: str) -> bool:
        """Whether it is the letter of the coordinates, with no number."""
        return typeset(word) == self.naming.letter and not self.given(word)

    def axes(self) -> list[str]:
        """What to call the coordinates, once the whole formula is read and no name in it could mean two things."""
        for name in sorted(self._read_columns):
            if self._is_axis(axis := axis_of(name)) and axis not in self.spellings and not self._is_renamed():
                raise FormulaError(
                    f"{name} is ambiguous: it is a column of data, and could be a coordinate too. "
                    f"Call the coordinates {listing(Naming('w', 1).names(self.dim))}, or rename the column."
                )
        if self.naming.first == 0 and len(self.spellings) < self.dim and not self.invent:
            raise FormulaError(
                f"{self.naming.letter}0 is ambiguous. As a parameter it needs a value; if the coordinates are counted "
                f"from 0, the formula must use all of {listing(self.naming.names(self.dim))}."
            )
        usual = coordinate_names(self.dim)
        return usual if self.naming == USUAL and self._read_columns.isdisjoint(usual) else self.naming.names(self.dim)

    def _is_renamed(self) -> bool:
        return self.naming != USUAL and bool(self.spellings)

    def _is_axis(self, axis: int | None) -> bool:
        return axis is not None and axis < self.dim

    def _refuse_unknown(self, word: str, called: bool) -> None:
        """Raise, unless the word can become a new parameter."""
        axes = coordinate_names(self.dim) if self.naming == USUAL else self.naming.names(self.dim)
        if self.naming.letter != "x" and axis_of(word) is not None:
            raise FormulaError(
                f"Unknown name {word!r} beside {axes[0]}. Call the coordinates by one letter; "
                "a parameter needs a value, and a column needs data."
            )
        if self.naming == USUAL and (slip := re.fullmatch(r"([xyzXYZ]+)([2-9])", word)):
            raise FormulaError(self._missing_operator(*slip.groups()))
        if axis_of(word) is not None or re.fullmatch(rf"[X{self.naming.letter}]-?\d*", typeset(word)):
            if self.invent:  # there is no box yet
                raise FormulaError(f"{word} is not a coordinate: they are numbered from {axes[0]} up to {axes[-1]}.")
            raise FormulaError(
                f"{word} is not a coordinate here: the box has dimension {self.dim}, "
                f"so f is a function of {listing(axes)}."
            )
        if called and len(word) > 1 and typeset(word)[0] not in GREEK.values() and "_" not in word:
            close = get_close_matches(word.lower(), FUNCTIONS, n=1)
            advice = f"Did you mean {close[0]}?" if close else f"The functions are {listing(FUNCTIONS, 20)}."
            raise FormulaError(f"Unknown function {word!r}. {advice}")
        if not self.invent:
            known = listing([*self.parameters, *self.columns, *axes], 12)
            raise FormulaError(f"Unknown name {word!r}. This formula can use {known}; a parameter needs a value.")

    def _missing_operator(self, letters: str, digit: str) -> str:
        """What to say of a word such as y2."""
        advice = f"For a power, write {letters}^{digit}; for a product, {digit}*{letters}."
        if letters.lower() == "x":
            return f"{letters}{digit} is not a coordinate of a landscape of dimension {self.dim}. {advice}"
        if len(letters) == 1 and (self.invent or int(digit) <= self.dim):
            advice += f" Coordinate number {digit} is x{digit}."
        return f"An operator seems to be missing in {letters}{digit}. {advice}"

    def _knows(self, word: str, called: bool) -> bool:
        if self._is_axis(self.naming.axis(word)) or self.is_vector(word) or word in self.local:
            return True
        if "_" in word and re.sub("_[0-9]+$", "", word) in self.local:
            return True
        return bool(self.given(word) or self.function(word, called=called)) or word.lower() in _CONSTANTS

    def _known_pieces(self, word: str, called: bool) -> list[str]:
        pieces = []
        while word:
            sizes = range(min(len(word), 30), 0, -1)
            size = next((n for n in sizes if self._knows(word[:n], called and n == len(word))), 0)
            if size == 0:
                return []
            pieces.append(word[:size])
            word = word[size:]
        return pieces
