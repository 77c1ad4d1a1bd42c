"""Writes a function out: as text that the grammar reads as the same function, as LaTeX, or in part for a message."""

import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import sympy
from sympy.printing.str import StrPrinter

from gctutor.core.display import listing
from gctutor.core.errors import FormulaError
from gctutor.functions.names import FUNCTIONS, Naming, axis_of, coordinate_names, symbol, typeset
from gctutor.functions.tape import Tape

_MAX_TERMS = 1000  # in a SymPy sum or product, as in a LaTeX one
_MAX_SHOWN = 60  # operations, names and numbers in a part of a function that a message quotes: about two lines
_OPERATORS: dict[str, Callable[..., sympy.Expr]] = {
    **{op: getattr(operator, op) for op in ("add", "sub", "mul", "neg", "pow")},
    "div": operator.truediv,
    "exp_sum": lambda a, b: sympy.exp(a + b),
}


class Source(NamedTuple):
    """Where a tape came from, and what its author calls each input and parameter."""

    inputs: tuple[str, ...]
    parameters: tuple[str, ...]
    name: str = ""  # of a Python function
    is_formula: bool = False

    @property
    def noun(self) -> str:
        return "formula" if self.is_formula else "function"


class _Printer(StrPrinter):
    """SymPy's own text calls Euler's number E, and a parameter may have that name, or the name pi."""

    def __init__(self, parameters: Collection[str]) -> None:
        super().__init__()
        self._pi = "(4*atan(1))" if "pi" in parameters else "pi"

    def _print_Exp1(self, _number: sympy.Expr) -> str:
        return "exp(1)"

    def _print_Pi(self, _number: sympy.Expr) -> str:
        return self._pi

    def _print_Float(self, number: sympy.Expr) -> str:
        return repr(float(number))


def formula_text(expression: sympy.Expr, parameters: Collection[str]) -> str:
    return str(_Printer(parameters).doprint(expression)).replace("**", "^")


def step_text(tape: Tape, node: int, source: Source) -> str | None:
    """The expression that a step stands for, unless it is too long to quote."""
    parts: dict[int, sympy.Expr] = {}
    sizes: dict[int, int] = {}
    for step in tape.needed([node]):
        op, args, value = tape.steps[step]
        sizes[step] = 1 + sum(sizes[arg] for arg in args)
        if sizes[step] > _MAX_SHOWN:
            return None
        if op == "number":
            parts[step] = sympy.Integer(value) if value.is_integer() else sympy.Float(value, 6)
        elif not args:
            parts[step] = sympy.Symbol((source.inputs if op == "input" else source.parameters)[value])
        else:
            parts[step] = _OPERATORS.get(op, sympy.Function(op))(*(parts[arg] for arg in args))
    text = str(sympy.sstr(parts[node], full_prec=False))
    return text.replace("**", "^") if source.is_formula else text


def formula_latex(
    expression: sympy.Expr, axes: Sequence[str], params: Mapping[str, float], samples: int, extra: str
) -> str:
    """A fraction that was typed as a decimal, such as 0.123, is shown as one."""
    decimals = {n: n.evalf(12) for n in expression.atoms(sympy.Rational) if n.q > 64 and 10**30 % n.q == 0}
    arguments = ", ".join(sympy.latex(symbol(name)) for name in axes)
    values = {sympy.latex(symbol(name)): value for name, value in params.items()}
    return _equation(arguments, sympy.latex(expression.xreplace(decimals)), values, samples, extra)


def code_latex(name: str, params: Mapping[str, float], samples: int, extra: str) -> str:
    """For a function that is known only by its name."""

    def word(text: str) -> str:
        return r"\mathtt{" + re.sub(r"\W", "", text).replace("_", r"\_") + "}"

    body = word(name) + "(x)" if name.isidentifier() else r"\text{a Python function of } x"
    return _equation("x", body, {word(key): value for key, value in params.items()}, samples, extra)


def _equation(arguments: str, body: str, params: Mapping[str, float], samples: int, extra: str) -> str:
    if samples:
        body = rf"\text{{mean over {samples} samples of }} \left[{body}\right]"
    values = "".join(rf",\quad {name} = {value:g}" for name, value in params.items())
    return f"f({arguments}) = {body}{extra}{values}"


def as_text(expression: sympy.Basic, dim: int, parameters: Collection[str], columns: Collection[str] = ()) -> str:
    """A user's SymPy expression as a formula. Only the names of its symbols count, and not their assumptions."""
    given = {typeset(name): name for name in [*parameters, *columns]}
    if isinstance(expression, sympy.Lambda):
        expression = _body(expression, dim, given.values())
    if isinstance(expression, sympy.Poly):
        expression = expression.as_expr()
    if not isinstance(expression, sympy.Expr) or expression.is_Matrix:
        raise FormulaError(f"f must be a SymPy expression whose value is a number, not a {type(expression).__name__}.")
    expression = _written_out(expression)
    entries = {entry: sympy.Symbol(f"{entry.base}{entry.indices[0]}") for entry in expression.atoms(sympy.Indexed)}
    expression = expression.xreplace(entries)
    if expression.has(sympy.I, sympy.oo, -sympy.oo, sympy.zoo, sympy.nan):
        raise FormulaError("The expression is not a finite real number.")
    for name in sorted({type(call).__name__ for call in expression.atoms(sympy.Function)}):
        if name.lower() not in FUNCTIONS:
            raise FormulaError(f"Unknown function {name!r}. The functions are {listing(FUNCTIONS, 20)}.")
    names = {s: symbol(_name(str(s.name), given)) for s in expression.free_symbols}
    return formula_text(expression.xreplace(names), given.values())


def _body(function: sympy.Lambda, dim: int, given: Collection[str]) -> sympy.Expr:
    """Its arguments are the coordinates in order, whatever they are called, but for parameters and columns."""
    arguments = [argument for argument in function.variables if argument.name not in given]
    if len(arguments) != dim:
        raise FormulaError(f"The Lambda has {len(arguments)} coordinates, but the box has dimension {dim}.")
    if strays := sorted(s.name for s in function.free_symbols if s.name not in given):
        raise FormulaError(f"Unknown symbol {strays[0]!r}: a parameter needs a value in params.")
    names = Naming("w", 1).names(dim) if set(given) & set(coordinate_names(dim)) else coordinate_names(dim)
    return function.expr.xreplace(dict(zip(arguments, map(symbol, names), strict=True)))


def _written_out(expression: sympy.Expr) -> sympy.Expr:
    """Without sums, products and derivatives that are only indicated, or reciprocals of sin, cos and tan."""
    terms = 1
    for series in expression.atoms(sympy.Sum, sympy.Product):
        for _, low, high in series.limits:
            terms = max(terms, high - low) if (high - low).is_number else terms
    if terms > _MAX_TERMS:
        raise FormulaError(f"A sum or product has too many terms; the limit is {_MAX_TERMS:,}.")
    if expression.has(sympy.Sum, sympy.Product, sympy.Derivative):
        expression = expression.doit()
    expression = expression.replace(sympy.sec, lambda u: 1 / sympy.cos(u))
    return expression.replace(sympy.csc, lambda u: 1 / sympy.sin(u)).replace(sympy.cot, _cotangent)


def _cotangent(u: sympy.Expr) -> sympy.Expr:
    return sympy.cos(u) / sympy.sin(u)


def _name(name: str, given: dict[str, str]) -> str:
    """A symbol is never split or taken for a constant, as a word in a formula may be."""
    if name in given.values():
        return name
    plain = re.sub(r"[\\{}]", "", name)
    if typeset(plain) in given:
        return given[typeset(plain)]
    if axis_of(plain) is None and not re.fullmatch(r"[xwθ][0-9]*", typeset(plain)):
        raise FormulaError(
            f"Unknown symbol {name!r}. The coordinates are x, y, z or x1, x2, ... or w1, w2, ..., or else the "
            "arguments of a sympy.Lambda; a parameter needs a value in params."
        )
    return plain
