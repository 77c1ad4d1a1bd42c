"""A tape, or Wengert list: a straight-line record of operations on single numbers, in which nothing is written twice.

References
----------
R. E. Wengert, "A simple automatic derivative evaluation program", Communications of the ACM 7 (1964), 463–464.
"""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from decimal import Context, Decimal
from typing import Any, NamedTuple

ZERO, ONE = 0, 1  # every tape starts with these two numbers

_MAX_WHOLE_POWER = 100  # the highest power that is multiplied out, which is the highest that a formula may have
_HALF_PRECISION = 26  # bits: the product of two numbers this short is exact
_PAIRWISE_BLOCK, _PARTIAL_SUMS = 128, 8  # as in NumPy's summation

# These are worked out at once if their arguments are numbers.
_FOLDS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", "lt", "le", "eq")},
    "div": lambda a, b: a / b if b else a * math.inf,
    "floor": lambda a: math.floor(a) if math.isfinite(a) else a,
    "max": lambda a, b: a if a > b or a != a else b,
    "min": lambda a, b: a if a < b or a != a else b,
}


class Step(NamedTuple):
    """An operation on earlier steps. An "input", a "parameter" and a "number" have a `value` in place of arguments.

    Truth is 1 and falsehood 0.
    """

    op: str
    args: tuple[int, ...]
    value: Any = None


class Tape:
    """A step is known by its place, a node. `tape("add", a, b)` writes a step, and returns its node.

    Steps are simplified as they are written, but only in ways that change no result, except for the sign of a zero.
    """

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._nodes: dict[Step, int] = {}
        self.number(0.0)
        self.number(1.0)

    def leaf(self, op: str, value: Any) -> int:
        return self._write(Step(op, (), value))

    def number(self, value: Any) -> int:
        return self.leaf("number", float(value) if value == value else math.nan)

    def known(self, node: int) -> float | None:
        """The value of a step, if it is a number."""
        step = self.steps[node]
        return step.value if step.op == "number" else None

    def __call__(self, op: str, *args: int) -> int:
        first, last, steps = args[0], args[-1], self.steps
        if op == "select":
            if steps[first].op == "number" or args[1] == last:
                return last if first == ZERO else args[1]
        elif steps[first].op == steps[last].op == "number" and op in _FOLDS:
            return self.number(_FOLDS[op](*(steps[arg].value for arg in args)))
        elif op in ("add", "mul"):
            return self._commutative(op, first, last) if first < last else self._commutative(op, last, first)
        elif (op, last) in (("sub", ZERO), ("div", ONE)):
            return first
        elif op == "neg" and steps[first].op == "neg":
            return steps[first].args[0]
        return self._write(Step(op, args))

    def _commutative(self, op: str, a: int, b: int) -> int:
        """The earlier node comes first, so that a + b and b + a are one step."""
        neutral = ZERO if op == "add" else ONE
        if a == neutral:
            return b
        if b == neutral:
            return a
        if op == "add" and self.steps[b].op == "neg":
            return self("sub", a, *self.steps[b].args)
        if op == "add" and self.steps[a].op == "neg":
            return self("sub", b, *self.steps[a].args)
        return self._write(Step(op, (a, b)))

    def _write(self, step: Step) -> int:
        count = len(self.steps)
        node = self._nodes.setdefault(step, count)
        if node == count:
            self.steps.append(step)
        return node

    def times(self, a: int, b: int) -> int:
        """A product in which the number zero wins even over an infinity."""
        if a == ZERO or b == ZERO:
            return ZERO
        if self.steps[a].value == -1:
            return self("neg", b)
        return self("mul", a, b)

    def total(self, terms: Sequence[int]) -> int:
        """A sum in the order of NumPy's pairwise summation, so that both round alike."""
        if len(terms) > _PAIRWISE_BLOCK:
            half = len(terms) // (2 * _PARTIAL_SUMS) * _PARTIAL_SUMS
            return self("add", self.total(terms[:half]), self.total(terms[half:]))
        result = ZERO
        whole = len(terms) // _PARTIAL_SUMS * _PARTIAL_SUMS
        if whole:
            sums = list(terms[:_PARTIAL_SUMS])
            for i in range(_PARTIAL_SUMS, whole):
                sums[i % _PARTIAL_SUMS] = self("add", sums[i % _PARTIAL_SUMS], terms[i])
            while len(sums) > 1:
                sums = [self("add", *sums[i : i + 2]) for i in range(0, len(sums), 2)]
            result = sums[0]
        for term in terms[whole:]:
            result = self("add", result, term)
        return result

    def power(self, base: int, exponent: int) -> int:
        """A whole power above the square stays one step, whose derivative is short, until it is `multiplied_out`."""
        n, fixed = self.known(exponent), self.known(base)
        if n is not None and abs(n) <= _MAX_WHOLE_POWER and (n.is_integer() or abs(n) == 0.5):
            if n < 0:
                return self("div", ONE, self.power(base, self.number(-n)))
            if n == 0.5:
                return self("sqrt", base)
            return self("pow", base, exponent) if n > 2 else _product(self, base, int(n))
        if fixed is not None and 0 < fixed < math.inf and _shortened(fixed) != fixed:
            # As in Adam's 0.9 ** n. Powers of 2 or 10 are left to pow(), which gives them exactly.
            logarithm = Decimal(fixed).ln(Context(prec=40))
            head = _shortened(float(logarithm))
            tail = logarithm - Decimal(head)
            return self("exp_sum", self("mul", exponent, self.number(head)), self("mul", exponent, self.number(tail)))
        return self("pow", base, exponent)

    def whole_exponent(self, op: str, args: Sequence[int]) -> int | None:
        """n, if this operation is a power that stands for a product of n equal factors."""
        n = self.known(args[1]) if op == "pow" else None
        return int(n) if n is not None and n.is_integer() and 0 < n <= _MAX_WHOLE_POWER else None

    def needed(self, outputs: Iterable[int]) -> list[int]:
        """The steps that the outputs depend on, in order."""
        found = set(outputs)
        waiting = list(found)
        while waiting:
            for arg in self.steps[waiting.pop()].args:
                if arg not in found:
                    found.add(arg)
                    waiting.append(arg)
        return sorted(found)

    def depth_first(self, outputs: Sequence[int]) -> list[int]:
        """The same steps, each just before its first use, so that few values are held at once."""
        order: dict[int, None] = {}
        stack = [(node, False) for node in reversed(outputs)]
        while stack:
            node, is_ready = stack.pop()
            if is_ready:
                order[node] = None
            elif node not in order:
                stack.append((node, True))
                stack += [(arg, False) for arg in reversed(self.steps[node].args)]
        return list(order)

    def depending(self, nodes: Iterable[int], sources: Iterable[int]) -> set[int]:
        """The sources, and those of the nodes that depend on one."""
        found = set(sources)
        for node in nodes:
            if not found.isdisjoint(self.steps[node].args):
                found.add(node)
        return found

    def degrees(self, nodes: Iterable[int], dim: int) -> dict[int, int]:
        """Of each step in the first `dim` inputs: 0 for a constant, 1 for a linear function and 2 for any other."""
        degrees: dict[int, int] = {}
        for node in nodes:
            op, args, value = self.steps[node]
            inner = [degrees[arg] for arg in args]
            if not args:
                degrees[node] = int(op == "input" and value < dim)
            elif op in ("add", "sub", "neg") or (op == "div" and not inner[1]):
                degrees[node] = max(inner)
            elif op == "mul":
                degrees[node] = min(sum(inner), 2)
            else:
                degrees[node] = 2 * any(inner)
        return degrees

    def factors(self, node: int) -> list[int]:
        """Simpler steps, one of which is zero wherever this one is."""
        found, waiting = {node: None}, [node]
        while waiting:
            op, args, _ = self.steps[waiting.pop()]
            for arg in self._vanishing(op, args):
                if arg not in found:
                    found[arg] = None
                    waiting.append(arg)
        return [node for node in found if not self._vanishing(*self.steps[node][:2])]

    def _vanishing(self, op: str, args: tuple[int, ...]) -> tuple[int, ...]:
        if op in ("mul", "neg", "abs", "sqrt"):
            return args
        is_positive_power = op == "pow" and (self.known(args[1]) or 0) > 0
        return args[:1] if op == "div" or is_positive_power else ()

    def rewritten(
        self, outputs: Sequence[int], rule: Callable[..., int], onto: "Tape | None" = None, shift: int = 0
    ) -> tuple["Tape", list[int]]:
        """Another tape with what the outputs need, and their nodes there. `rule(tape, op, *args)` writes each step.

        The numbers of the inputs are raised by `shift`.
        """
        tape = onto or Tape()
        new: dict[int, int] = {}
        for node in self.needed(outputs):
            op, args, value = self.steps[node]
            if args:
                new[node] = rule(tape, op, *[new[arg] for arg in args])
            else:
                new[node] = tape.leaf(op, value + shift if op == "input" else value)
        return tape, [new[node] for node in outputs]


def unchanged(t: Tape, op: str, *args: int) -> int:
    """The rule for `Tape.rewritten` that only copies."""
    return t(op, *args)


def multiplied_out(t: Tape, op: str, *args: int) -> int:
    """The rule that writes whole powers as products: pow() is many times slower, and differs between platforms."""
    n = t.whole_exponent(op, args)
    return _product(t, args[0], n) if n else t(op, *args)


def _product(t: Tape, base: int, n: int) -> int:
    """By repeated squaring."""
    if n < 2:
        return base if n else ONE
    if n % 2:
        return t("mul", _product(t, base, n - 1), base)
    half = _product(t, base, n // 2)
    return t("mul", half, half)


def _shortened(value: float) -> float:
    fraction, exponent = math.frexp(value)
    return math.ldexp(math.trunc(fraction * 2**_HALF_PRECISION), exponent - _HALF_PRECISION)
