"""Builds SymPy expressions for the grammar, refusing any that is not real or whose exact arithmetic could run away."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np
import scipy.special
import sympy

from gctutor.core.errors import FormulaError

# Far beyond any formula for teaching, and small enough that exact arithmetic is instant and a product is finite.
MAX_EXPONENT, MAX_NUMBER = 100, 1e100
_MAX_EXACT_BITS = 1000  # in the denominator of a fraction; a longer one becomes a float
_OUT_OF_RANGE = f"This number is out of range; the limit is {MAX_NUMBER:g}."
_TOO_HIGH = f"This exponent is too large; the limit is {MAX_EXPONENT}."
_UNREAL = (sympy.zoo, sympy.nan, sympy.oo, -sympy.oo, sympy.I, sympy.re, sympy.im, sympy.arg)


class Special(sympy.Function):
    """A real function that SymPy lacks, or whose own version allows for complex arguments and is slow to build."""

    numeric: Callable[..., float]
    is_real = True

    @classmethod
    def eval(cls, *arguments: sympy.Expr) -> sympy.Expr | None:
        if not all(argument.is_number for argument in arguments):
            return None
        with np.errstate(all="ignore"):
            return sympy.Float(cls.numeric(*map(float, arguments)))


class Sigmoid(Special):
    numeric, is_positive = scipy.special.expit, True


class Softplus(Special):
    numeric, is_positive = staticmethod(lambda u: np.logaddexp(u, 0)), True


class Log1p(Special):
    numeric = np.log1p


class Arcsin(Special):
    numeric = np.arcsin


class Arccos(Special):
    numeric = np.arccos


class Arcsinh(Special):
    numeric = np.arcsinh


class Arccosh(Special):
    numeric = np.arccosh


class Arctanh(Special):
    numeric = np.arctanh


class Sign(Special):
    numeric = np.sign


class Abs(Special):
    numeric, is_nonnegative = np.abs, True

    def _eval_power(self, exponent: sympy.Expr) -> sympy.Expr | None:
        return self.args[0] ** exponent if exponent.is_even else None


class Max(Special):
    numeric = np.maximum


class Min(Special):
    numeric = np.minimum


def relu(u: sympy.Expr) -> sympy.Expr:
    return Max(u, 0)


def largest(*arguments: sympy.Expr) -> sympy.Expr:
    return reduce(Max, arguments)


def smallest(*arguments: sympy.Expr) -> sympy.Expr:
    return reduce(Min, arguments)


def number(text: str) -> sympy.Expr:
    if len(text) > 40 or abs(int(text.lower().partition("e")[2] or 0)) > math.log10(MAX_NUMBER):
        raise FormulaError(f"This number is out of range; the limit is 40 digits and {MAX_NUMBER:g}.")
    return bounded(sympy.Rational(text))


def quotient(dividend: sympy.Expr, divisor: sympy.Expr) -> sympy.Expr:
    if divisor.is_zero:
        raise FormulaError("This divides by zero.")
    return bounded(dividend / divisor)


def raised(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    if base is sympy.E:
        return applied(sympy.exp, exponent)
    constant = exponent.as_coeff_Add()[0] if exponent.free_symbols else exponent
    if abs(constant) > MAX_EXPONENT:
        raise FormulaError(_TOO_HIGH)
    if base.is_number and exponent.is_number and not exponent.is_Integer and base.is_positive:
        return bounded(sympy.Float(base.evalf() ** exponent.evalf()))  # exact roots factorise: slow
    return bounded(base**exponent)


def root(radicand: sympy.Expr, degree: sympy.Expr) -> sympy.Expr:
    if degree == 2:
        return applied(sympy.sqrt, radicand)
    power = quotient(sympy.S.One, degree)
    if degree.is_odd and not radicand.is_nonnegative:  # a negative number has a real cube root
        return bounded(Sign(radicand) * raised(Abs(radicand), power))
    return raised(radicand, power)


def applied(function: Callable[..., sympy.Expr], *arguments: sympy.Expr) -> sympy.Expr:
    argument = arguments[0]
    if argument.is_number and function in (sympy.exp, sympy.sinh, sympy.cosh) and abs(argument) > 1000:
        raise FormulaError(_OUT_OF_RANGE)
    logs = [term for term in sympy.Add.make_args(argument) if term.has(sympy.log)] if function is sympy.exp else []
    if any(abs(term.as_coeff_Mul()[0]) > MAX_EXPONENT for term in logs):
        raise FormulaError(f"This is a power whose exponent is too large; the limit is {MAX_EXPONENT}.")
    return bounded(function(*arguments))


def bounded(value: sympy.Expr) -> sympy.Expr:
    parts = _parts(value)
    if any(part in _UNREAL or part.func in _UNREAL for part in parts) or (value.is_number and not value.is_real):
        raise FormulaError("This is not a real number.")
    if any(part.is_Pow and part.exp.is_number and abs(part.exp) > MAX_EXPONENT for part in parts):
        raise FormulaError(_TOO_HIGH)
    numbers = {part for part in parts if part.is_Number} | ({value} if value.is_number else set())
    if any(abs(float(n)) > MAX_NUMBER for n in numbers):
        raise FormulaError(_OUT_OF_RANGE)
    # SymPy turns tan(x + pi/2) into a cotangent, and sqrt(x^2) into its own Abs, which nothing else here knows.
    if any(isinstance(part, sympy.cot | sympy.Abs) for part in parts):
        value = value.replace(sympy.cot, lambda u: sympy.cos(u) / sympy.sin(u)).replace(sympy.Abs, Abs)
    return value.xreplace({n: n.evalf() for n in numbers if n.is_Rational and n.q.bit_length() > _MAX_EXACT_BITS})


def _parts(value: sympy.Expr) -> set[sympy.Expr]:
    parts, waiting = set(), [value]
    while waiting:
        if (part := waiting.pop()) not in parts:
            parts.add(part)
            waiting += part.args
    return parts
