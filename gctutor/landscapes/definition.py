"""What a user says about a landscape, checked, and the function that it stands for."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy
from numpy.typing import ArrayLike

from gctutor.core import inputs
from gctutor.core.display import listing
from gctutor.core.errors import FormulaError, GCTutorError
from gctutor.core.inputs import Array
from gctutor.functions.bumps import Bump
from gctutor.functions.data import as_rows, read_data
from gctutor.functions.formula import Reading, parse_mean, read
from gctutor.functions.function import Calculus, Function
from gctutor.functions.lowering import formula_calculus
from gctutor.functions.names import column_symbol, coordinate_names, is_name
from gctutor.functions.printing import as_text
from gctutor.landscapes.checks import checked_box, checked_bumps, checked_params, require_finite, require_slopes
from gctutor.landscapes.code import Code, read_code

_MAX_SHOWN = 1000  # numbers of data that are written out in a `repr`


@dataclass(frozen=True, eq=False)
class Definition:
    formula: str
    box: Array
    params: dict[str, float]
    data: Mapping[str, Array]
    bumps: tuple[Bump, ...]
    title: str
    terms: tuple[str, ...]  # if there are any, f is their mean, and `formula` only shows it
    code: Code | None  # if f is written in Python, and `formula` is its name

    @classmethod
    def checked(
        cls,
        formula: Any,
        box: ArrayLike,
        params: Mapping[str, float] | None = None,
        data: Mapping[str, ArrayLike] | None = None,
        bumps: Iterable[Bump] = (),
        title: str = "",
        terms: tuple[str, ...] = (),
        gradient: Callable[..., Any] | None = None,
    ) -> "Definition":
        sides, values, (columns, faults) = checked_box(box), checked_params(params), read_data(data)
        if shared := set(values) & set(columns):
            raise GCTutorError(f"{listing(sorted(shared))} cannot be both a parameter and a column of data.")
        code = None
        if isinstance(formula, sympy.Basic):
            formula = as_text(formula, len(sides), values, [*columns, *faults])
        if callable(formula):
            code = read_code(formula, gradient, sides, values, columns, faults)
            formula = getattr(formula, "__name__", type(formula).__name__)
        elif not isinstance(formula, str):
            raise FormulaError(
                "A formula is text, such as 'x^2 + y^2', a SymPy expression or a Python function, "
                f"not a {type(formula).__name__}."
            )
        elif gradient is not None:
            raise GCTutorError("gradient= is for a function written in Python. A formula's is worked out exactly.")
        elif columns or faults:
            columns = _formula_columns(formula, len(sides), values, columns, faults)
        return cls(formula, sides, values, columns, (), "", terms, code).replaced(bumps=bumps, title=title)

    def replaced(self, **changes: Any) -> "Definition":
        """The formula and the data stay as they are."""
        new = replace(self, **changes)
        if not isinstance(new.title, str) or len(new.title) > 200:
            raise GCTutorError("The title must be text of at most 200 characters.")
        box = checked_box(new.box)
        return replace(new, box=box, params=checked_params(new.params), bumps=checked_bumps(tuple(new.bumps), box))

    def fields(self) -> dict[str, Any]:
        """All but the data, as lists, numbers, text and bumps."""
        box, params = self.box.tolist(), dict(self.params)
        return {"title": self.title, "formula": self.formula, "box": box, "params": params, "bumps": self.bumps}

    def matches(self, other: "Definition") -> bool:
        same = self.fields() == other.fields() and self.data.keys() == other.data.keys()
        same &= (self.code and self.code.identity) == (other.code and other.code.identity)
        return same and all(np.array_equal(column, other.data[name]) for name, column in self.data.items())

    def arguments(self) -> str:
        """As they would be typed, unless the data is too long to show."""
        sides = [tuple(side) for side in self.box.tolist()]
        box = f"[{sides[0]}] * {len(sides)}" if len(sides) > 6 and len(set(sides)) == 1 else sides
        if sum(column.size for column in self.data.values()) > _MAX_SHOWN:
            data = f"<{len(next(iter(self.data.values()))):,} rows of {listing(self.data)}>"
        else:
            data = repr({name: column.tolist() for name, column in self.data.items()})
        shown = {"params": repr(self.params), "data": data, "bumps": repr(self.bumps), "title": repr(self.title)}
        extras = [f", {name}={text}" for name, text in shown.items() if getattr(self, name)]
        formula = f"<function {self.formula}>" if self.code else repr(self.formula)
        return f"{formula}, box={box}{''.join(extras)}"

    def __setstate__(self, state: dict[str, Any]) -> None:
        data = {name: inputs.frozen(column) for name, column in state["data"].items()}
        vars(self).update(state, box=inputs.frozen(state["box"]), data=data)

    def function(self) -> Function:
        constants, rows = np.array(list(self.params.values())), as_rows(self.data)
        function = Function(len(self.box), self._calculus(), constants, rows, self._bump_table())
        require_finite(function, self.box)
        require_slopes(function, self.box)
        return function

    def rebumped(self, function: Function) -> Function:
        """The function, from one that differs only in its bumps."""
        function = replace(function, bumps=self._bump_table())
        require_slopes(function, self.box)
        return function

    def _bump_table(self) -> Array:
        return np.array([[b.height, b.radius, *b.center] for b in self.bumps]).reshape(-1, len(self.box) + 2)

    def _calculus(self) -> Calculus:
        if self.code:
            return self.code.calculus
        dim = len(self.box)
        if self.terms:
            reading = Reading(parse_mean(self.terms, dim, self.params), tuple(coordinate_names(dim)))
        else:
            reading = read(self.formula, dim, self.params, self.data)
        return formula_calculus(reading, tuple(self.params), tuple(self.data))


def _formula_columns(
    text: str, dim: int, params: dict[str, float], columns: dict[str, Array], faults: dict[str, str]
) -> dict[str, Array]:
    """The columns that a formula could use. What is wrong with another is an error only if this one does use it."""
    matrices = [name for name, column in columns.items() if column.ndim > 1]
    faults = faults | {
        name: f"The column {name} is a matrix, which needs a loss written in Python." for name in matrices
    }
    names = [name for name in columns | faults if name not in params]
    try:
        used = read(text, dim, params, filter(is_name, names)).expression.free_symbols
    except FormulaError as error:
        unusable = [repr(name) for name in names if not is_name(name)]
        if not unusable or not re.match("Unknown|The character|An operator", str(error)):
            raise
        raise FormulaError(
            f"{error}\nA formula can use a column only if its name is one word, unlike {listing(unusable)}."
        ) from None
    for name, fault in faults.items():
        if column_symbol(name, dim) in used:
            raise GCTutorError(fault)
    return {name: column for name, column in columns.items() if is_name(name) and name not in faults}
