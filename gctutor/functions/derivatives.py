"""Automatic differentiation in reverse mode. A derivative is only more steps on the same tape.

Each step has an adjoint: the derivative of the output with respect to that step. The output's own is 1. Going back
through the tape, the chain rule passes each step's adjoint on to its arguments, and those of the coordinates are the
gradient.

References
----------
A. Griewank and A. Walther, "Evaluating Derivatives", 2nd edition, SIAM (2008), chapters 3 and 14.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

from gctutor.functions.tape import ONE, ZERO, Tape

_LIFT = 1e-100  # added under a root: far below rounding, yet its power -3/2 does not overflow
_CHOICES = {"select", "max", "min"}


def _square(t: Tape, a: int) -> int:
    return t("mul", a, a)


def _scaled(t: Tape, factor: float, a: int) -> int:
    return t("mul", t.number(factor), a)


def _over(t: Tape, a: int, b: int) -> int:
    """a / b. A product is quicker, if b is a number."""
    return t("div", a, b) if t.known(b) is None else t("mul", a, t("div", ONE, b))


def _lead(t: Tape, a: int, b: int) -> int:
    """1 if a is the greater, 0 if b is, and a half at a tie."""
    return t("select", t("eq", a, b), t.number(0.5), t("lt", b, a))


def _bell(t: Tape, a: int) -> int:
    return _scaled(t, 2 / math.sqrt(math.pi), t("exp", t("neg", _square(t, a))))


def _through_base(t: Tape, d: int, v: int, a: int, b: int) -> int:
    if n := t.whole_exponent("pow", (a, b)):
        return t("mul", t("mul", d, b), t.power(a, t.number(n - 1)))
    if not (t.known(b) or 0.0).is_integer():  # a root, whose base is `lifted`
        return t("div", t("mul", t("mul", d, b), v), a)
    # b·a^(b − 1) for a small base, which may be zero, and b·a^b/a for a large one.
    is_small = t("lt", t("abs", a), ONE)
    product = t("mul", t("mul", d, b), t("pow", a, t("sub", b, is_small)))
    return t("select", b, t("div", product, t("select", is_small, ONE, a)), ZERO)


def _times(slope: Callable[..., int]) -> Callable[..., int]:
    return lambda t, d, *rest: t.times(d, slope(t, *rest))


def _divided_by(divisor: Callable[..., int]) -> Callable[..., int]:
    return lambda t, d, *rest: _over(t, d, divisor(t, *rest))


# For each operation v = op(a, b) and each of its arguments: d times the derivative of v in that argument.
# Where that derivative is a quotient, d is divided first. So no step is much larger or smaller than the function's own:
# the slope of 1/b is never formed as 1/b², which underflows long before 1/b does.
CHAIN_RULES: dict[str, tuple[Callable[..., int], ...]] = {
    "add": (lambda t, d, v, a, b: d, lambda t, d, v, a, b: d),
    "sub": (lambda t, d, v, a, b: d, lambda t, d, v, a, b: t("neg", d)),
    "neg": (lambda t, d, v, a: t("neg", d),),
    "mul": (lambda t, d, v, a, b: t.times(d, b), lambda t, d, v, a, b: t.times(d, a)),
    "div": (lambda t, d, v, a, b: _over(t, d, b), lambda t, d, v, a, b: t("neg", t("mul", _over(t, d, b), v))),
    "abs": (_times(lambda t, v, a: t("sign", a)),),
    "max": (_times(lambda t, v, a, b: _lead(t, a, b)), _times(lambda t, v, a, b: _lead(t, b, a))),
    "min": (_times(lambda t, v, a, b: _lead(t, b, a)), _times(lambda t, v, a, b: _lead(t, a, b))),
    "select": (
        lambda t, d, v, c, a, b: ZERO,
        lambda t, d, v, c, a, b: t("select", c, d, ZERO),
        lambda t, d, v, c, a, b: t("select", c, ZERO, d),
    ),
    "sqrt": (lambda t, d, v, a: t("div", _scaled(t, 0.5, d), v),),
    "pow": (_through_base, _times(lambda t, v, a, b: t("select", v, t("mul", v, t("log", a)), ZERO))),
    "fmod": (lambda t, d, v, a, b: d, _times(lambda t, v, a, b: t("rint", t("div", t("sub", v, a), b)))),
    "exp": (_times(lambda t, v, a: v),),
    "exp_sum": (_times(lambda t, v, a, b: v), _times(lambda t, v, a, b: v)),
    "expm1": (_times(lambda t, v, a: t("exp", a)),),
    "log": (_divided_by(lambda t, v, a: a),),
    "log2": (_divided_by(lambda t, v, a: _scaled(t, math.log(2), a)),),
    "log10": (_divided_by(lambda t, v, a: _scaled(t, math.log(10), a)),),
    "log1p": (_divided_by(lambda t, v, a: t("add", ONE, a)),),
    "logaddexp": (
        _times(lambda t, v, a, b: t("sigmoid", t("sub", a, b))),
        _times(lambda t, v, a, b: t("sigmoid", t("sub", b, a))),
    ),
    "sigmoid": (_times(lambda t, v, a: t("mul", v, t("sigmoid", t("neg", a)))),),  # 1 − v is all rounding at large a
    "sin": (_times(lambda t, v, a: t("cos", a)),),
    "cos": (lambda t, d, v, a: t.times(t("neg", d), t("sin", a)),),
    "tan": (_times(lambda t, v, a: t("add", ONE, _square(t, v))),),
    "sinh": (_times(lambda t, v, a: t("cosh", a)),),
    "cosh": (_times(lambda t, v, a: t("sinh", a)),),
    "tanh": (_times(lambda t, v, a: t("sub", ONE, _square(t, v))),),
    "asin": (_divided_by(lambda t, v, a: t("sqrt", t("sub", ONE, _square(t, a)))),),
    "acos": (_divided_by(lambda t, v, a: t("neg", t("sqrt", t("sub", ONE, _square(t, a))))),),
    "atan": (_divided_by(lambda t, v, a: t("add", ONE, _square(t, a))),),
    "atan2": (
        _times(lambda t, v, a, b: t("div", b, t("add", _square(t, a), _square(t, b)))),
        _times(lambda t, v, a, b: t("div", t("neg", a), t("add", _square(t, a), _square(t, b)))),
    ),
    "asinh": (_divided_by(lambda t, v, a: t("cosh", v)),),
    "acosh": (_divided_by(lambda t, v, a: t("sinh", v)),),
    "atanh": (_divided_by(lambda t, v, a: t("sub", ONE, _square(t, a))),),
    "erf": (_times(lambda t, v, a: _bell(t, a)),),
    "erfc": (_times(lambda t, v, a: t("neg", _bell(t, a))),),
    **dict.fromkeys(("sign", "floor", "rint", "lt", "le", "eq"), ()),
}
_SQUARE_RULE = (lambda t, d, v, a, b: t("mul", _scaled(t, 2, d), a),)


def gradient(t: Tape, output: int, variables: Sequence[int]) -> list[int]:
    """A branch that is not taken adds nothing, even where its own derivative is infinite or not a number."""
    nodes = t.needed([output])
    varying = t.depending(nodes, variables)
    terms: dict[int, list[int]] = defaultdict(list, {output: [ONE]})  # of each step's adjoint
    conditions = {output: ONE}  # under which a step has any effect on the output
    for node in reversed(nodes):
        op, args, _ = t.steps[node]
        if node not in terms or not args:
            continue
        adjoint = t.total(terms.pop(node))
        condition = conditions.pop(node)
        rules = _SQUARE_RULE if op == "mul" and args[0] == args[1] else CHAIN_RULES[op]
        for arg, rule in zip(args, rules, strict=False):
            if arg not in varying:
                continue
            term, taken = rule(t, adjoint, node, *args), condition
            if term == ZERO:
                continue
            if op in _CHOICES or condition != ONE:
                slope = rule(t, ONE, node, *args)
                if op in _CHOICES:
                    taken = t("select", condition, slope, ZERO)
                if t.steps[slope].args and op != "select":  # it may not be finite where it is not taken
                    term = t("select", taken, term, ZERO)
            terms[arg].append(term)
            earlier = conditions.get(arg, taken)
            conditions[arg] = taken if taken in (ONE, earlier) else t("select", earlier, ONE, taken)
    return [t.total(terms[variable]) for variable in variables]


# The rest are rules for `Tape.rewritten`. Each gives the same function, in a form that is safer to differentiate.


def lifted(t: Tape, op: str, *args: int) -> int:
    """Keeps the base of each root from zero, where the chain rule would read 0/0.

    The slope at the tip of a cone is then zero, and an even function of a distance has its true derivatives.
    """
    if op == "sqrt":
        return t("sqrt", t("add", args[0], t.number(_LIFT)))
    if op == "pow":
        base, exponent = args
        is_whole = t("eq", t("floor", exponent), exponent)
        return t("pow", t("add", base, t("select", is_whole, ZERO, t.number(_LIFT))), exponent)
    if op == "mul" and args[0] == args[1] and t.steps[args[0]].op == "sqrt":
        return t.steps[args[0]].args[0]
    return t(op, *args)


def one_sided(t: Tape, op: str, *args: int) -> int:
    """Also decides every tie, as the second derivatives of a smooth function built from `abs` and `max` need."""
    if op == "abs":
        return t("select", t("lt", ZERO, args[0]), args[0], t("neg", args[0]))
    if op in ("max", "min"):
        a, b = sorted(args, key=lambda arg: t.known(arg) is not None)
        chosen, other = (a, b) if op == "max" else (b, a)
        return t("select", t("lt", b, a), chosen, other)
    return lifted(t, op, *args)
