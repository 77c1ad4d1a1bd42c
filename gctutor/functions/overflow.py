"""Rewrites logarithms and quotients of exponentials, so that neither they nor their derivatives overflow on the way.

The usual forms of softplus and of the sigmoid are single steps. Any other gets the shift of log-sum-exp: a sum
Σ cᵢ exp(uᵢ) is written as exp(s) Σ cᵢ exp(uᵢ − s), with s near the logarithm of its largest term. Then exp(s) cancels
in a quotient, and is just s in a logarithm. That holds for any s, so s is rounded, and has no derivative.

References
----------
P. Blanchard, D. J. Higham and N. J. Higham, "Accurately computing the log-sum-exp and softmax functions", IMA Journal
of Numerical Analysis 41 (2021), 2311–2330.
"""

import math
from functools import partial, reduce

from gctutor.functions.tape import ONE, ZERO, Tape

_GRAIN = 64.0  # s is a multiple of this, so it is 0, and changes no bit, for sums between about 1e-14 and 1e14
_TINY = 1e-100  # added to the size of a coefficient, so that exp(uᵢ − s) and its square are finite where that is zero
_MAX_TERMS = 64  # a longer sum is gathered into one term, which keeps the work linear in the tape's length

_LOGARITHMS = {"log": 1.0, "log1p": 1.0, "log2": 1 / math.log(2), "log10": 1 / math.log(10)}  # multiples of ln
_EXPONENTIALS = {"exp", "exp_sum", "expm1", "cosh", "sinh"}

Terms = dict[int, int]  # Σ c exp(u), as the node of c for each node u


def stabilised(t: Tape, op: str, *args: int) -> int:
    """The rule for `Tape.rewritten` that writes log(1 + e^u) as softplus and 1/(1 + e^u) as a sigmoid."""
    if op not in ("log", "log1p", "div", "sub"):
        return t(op, *args)
    inner, parts, _ = t.steps[args[-1]]
    if op == "log1p" and inner == "exp":
        return t("logaddexp", parts[0], ZERO)
    if op == "log" and inner == "sigmoid":
        return t("neg", t("logaddexp", t("neg", parts[0]), ZERO))
    if op == "sub" and inner == "sigmoid" and args[0] == ONE:
        return t("sigmoid", t("neg", parts[0]))
    if op == "log" and inner == "add":
        first, second = (_exponent(t, part) for part in parts)
        if first is not None and second is not None:
            return t("logaddexp", second, first)
    if op == "div" and inner == "add" and parts[0] == ONE and t.steps[parts[1]].op == "exp":
        (u,) = t.steps[parts[1]].args
        return t("sigmoid", u) if args[0] == parts[1] else t("mul", args[0], t("sigmoid", t("neg", u)))
    return t(op, *args)


def _exponent(t: Tape, node: int) -> int | None:
    """u, if the step is plainly e^u."""
    op, args, value = t.steps[node]
    if op == "number" and value > 0:
        return t.number(math.log(value))
    return args[0] if op == "exp" else None


def shifted(tape: Tape, output: int) -> tuple[Tape, int]:
    """Another tape, with the shift in every logarithm, root and divisor that is built from exponentials."""
    shifter = _Shifter()
    new, (result,) = tape.rewritten([output], shifter.write, onto=shifter.tape)
    return new, result


class _Shifter:
    """Writes each step as it is, and knows it as a sum of exponentials too. What no output needs is dropped later."""

    def __init__(self) -> None:
        self.tape = Tape()
        self._sums: dict[int, Terms] = {}
        self._unbounded: set[int] = set()  # sums that may overflow. Those of sigmoids alone can only underflow
        self._recipes: dict[int, tuple[str, tuple[int, ...]]] = {}  # of sums whose terms have not been needed yet

    def write(self, t: Tape, op: str, *args: int) -> int:
        """The rule for `Tape.rewritten`."""
        if op in _LOGARITHMS and self._is_sum(inner := self.write(t, "add", ONE, *args) if op == "log1p" else args[0]):
            mantissa, exponent = self._gathered(inner)
            logarithm = t("add", t("log", mantissa), exponent)
            if op == "log1p":  # which is more exact where there is no shift
                return t("select", exponent, logarithm, t(op, *args))
            return t("mul", logarithm, t.number(_LOGARITHMS[op]))
        if (op == "div" and self._is_sum(args[1])) or (self._is_root(op, args) and self._is_sum(args[0])):
            terms = self._terms_of(op, args)
            node = self._added(terms, ZERO)
            self._sums[node] = terms
            self._recipes.pop(node, None)
        else:
            node = t(op, *args)
            if self._makes_sum(op, args) and not self._is_sum(node) and node not in args:
                self._recipes[node] = op, args
        if self._is_sum(node) and (self._is_exponential(op, args) or not self._unbounded.isdisjoint(args)):
            self._unbounded.add(node)
        return node

    def _is_sum(self, node: int) -> bool:
        return node in self._sums or node in self._recipes

    def _is_root(self, op: str, args: tuple[int, ...]) -> bool:
        return op == "sqrt" or (op == "pow" and not (self.tape.known(args[1]) or 0.0).is_integer())

    def _is_exponential(self, op: str, args: tuple[int, ...]) -> bool:
        return op in _EXPONENTIALS or (op == "pow" and (self.tape.known(args[0]) or 0) > 0)

    def _makes_sum(self, op: str, args: tuple[int, ...]) -> bool:
        if self._is_exponential(op, args) or op == "sigmoid":
            return True
        if op in ("add", "sub") and any(self.tape.known(arg) for arg in args):  # beside a number, underflow is harmless
            return not self._unbounded.isdisjoint(args)
        if op == "pow":
            return self._is_sum(args[0]) and self.tape.known(args[1]) is not None
        operands = args[1:] if op == "select" else args
        return op in ("add", "sub", "neg", "mul", "div", "select") and any(map(self._is_sum, operands))

    def _terms(self, node: int) -> Terms:
        """Worked out on demand, since most exponentials never come under a logarithm or into a divisor."""
        waiting = [node] if node in self._recipes else []
        while waiting:
            if waiting[-1] not in self._recipes:
                waiting.pop()
                continue
            op, args = self._recipes[waiting[-1]]
            is_leaf = self._is_exponential(op, args) or op == "sigmoid"
            if unknown := [arg for arg in args if arg in self._recipes and not is_leaf]:
                waiting += unknown
            else:
                self._sums[waiting[-1]] = self._terms_of(op, args)
                del self._recipes[waiting.pop()]
        return self._sums.get(node, {ZERO: node})

    def _terms_of(self, op: str, args: tuple[int, ...]) -> Terms:
        t, a, b = self.tape, args[0], args[-1]
        if op in ("exp", "exp_sum"):
            return {t.total(args): ONE}
        if op == "expm1":
            return {a: ONE, ZERO: t.number(-1)}
        if op in ("cosh", "sinh"):
            return {a: t.number(0.5), t("neg", a): t.number(0.5 if op == "cosh" else -0.5)}
        if op == "sigmoid":
            return {t("neg", t("logaddexp", t("neg", a), ZERO)): ONE}
        if self._is_exponential(op, args):
            return {t("mul", b, t.number(math.log(t.steps[a].value))): ONE}
        if op == "neg":
            return {u: t("neg", c) for u, c in self._terms(a).items()}
        if op in ("add", "sub"):
            terms = dict(self._terms(a))
            for u, c in self._terms(b).items():
                terms[u] = t(op, terms.get(u, ZERO), c)
            return terms if len(terms) <= _MAX_TERMS else {(s := self._shift(terms)): self._added(terms, s)}
        if op in ("mul", "div"):
            if op == "mul" and len(self._terms(a)) < len(self._terms(b)):
                a, b = b, a
            mantissa, exponent = self._gathered(b)
            move = "add" if op == "mul" else "sub"
            return {t(move, u, exponent): t(op, c, mantissa) for u, c in self._terms(a).items()}
        if op == "select":
            pairs = zip(self._gathered(args[1]), self._gathered(b), strict=True)
            mantissa, exponent = (t("select", a, yes, no) for yes, no in pairs)
            return {exponent: mantissa}
        power = t.number(0.5) if op == "sqrt" else b
        mantissa, exponent = self._gathered(a)
        return {t.times(power, exponent): t.power(mantissa, power)}

    def _gathered(self, node: int) -> tuple[int, int]:
        """m and s, for which the step is m exp(s)."""
        terms = self._terms(node)
        exponent = self._shift(terms) if len(terms) > 1 else next(iter(terms))
        return self._added(terms, exponent), exponent

    def _shift(self, terms: Terms) -> int:
        t = self.tape
        sizes = []
        for u, c in terms.items():
            size = t("add", t("abs", c), t.number(_TINY))
            sizes.append(t("add", u, t("log", size) if t.known(c) is None else t.number(math.log(t.steps[size].value))))
        largest = reduce(partial(t, "max"), sizes)
        return t("mul", t("rint", t("mul", largest, t.number(1 / _GRAIN))), t.number(_GRAIN))

    def _added(self, terms: Terms, shift: int) -> int:
        """Σ c exp(u − shift)."""
        t = self.tape
        return t.total([c if u == shift else t.times(c, t("exp", t("sub", u, shift))) for u, c in terms.items()])
