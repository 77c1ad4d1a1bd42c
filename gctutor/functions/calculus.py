"""The calculus of a function on a tape: its value, its derivatives, their rounding, and what its form reveals."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property

from gctutor.core.inputs import Array
from gctutor.functions.derivatives import gradient, lifted, one_sided
from gctutor.functions.function import Calculus, Feature
from gctutor.functions.hessians import FactoredHessian, HessianProgram
from gctutor.functions.overflow import shifted, stabilised
from gctutor.functions.printing import Source, code_latex
from gctutor.functions.program import Program, TapeProgram
from gctutor.functions.rounding import error_bounds
from gctutor.functions.singularities import Singularities, require_finite_values
from gctutor.functions.tape import Tape, unchanged

_MAX_DIRECT_DIM = 6  # up to which a Hessian is one tape; its length is the dimension times the gradient's
_MAX_FEATURES, _MAX_FEATURE_SIZE = 40, 200  # and steps in each: Newton's method is run on every one before a census
_MAX_EXAMINED = 20_000  # steps in a tape whose features are looked for, which takes a tenth of a second
_MAX_SHARED_DEPTH = 100  # how far down two terms are compared, well within Python's limit on recursion

_EXPONENTIALS = {"exp", "exp_sum", "expm1"}
_STEP_LIKE = {"tanh", "atan", "cosh", "sigmoid", "erf", "erfc"}


class TapeCalculus(Calculus):
    """The tape's inputs are `dim` coordinates and then a row of data. It is never changed: work is done on copies."""

    def __init__(self, tape: Tape, output: int, dim: int, source: Source) -> None:
        tape, (output,) = tape.rewritten([output], stabilised)
        self._as_written = tape, output  # which is examined, while the shifted form is worked out
        self._tape, self._output = shifted(tape, output)
        self.dim, self.source, self._inputs = dim, source, len(source.inputs)

    def differentiated(
        self, form: Callable[..., int] = lifted, onto: Tape | None = None, shift: int = 0
    ) -> tuple[Tape, list[int], list[int]]:
        """Another tape, with the nodes of the coordinates and of the gradient. See `Tape.rewritten`."""
        tape, (output,) = self._tape.rewritten([self._output], form, onto, shift)
        x = [tape.leaf("input", shift + axis) for axis in range(self.dim)]
        return tape, x, gradient(tape, output, x)

    @cached_property
    def value(self) -> Program:
        return TapeProgram(self._tape, [self._output], self._inputs)

    @cached_property
    def gradient(self) -> Program:
        tape, _, slopes = self.differentiated()
        return TapeProgram(tape, slopes, self._inputs)

    @cached_property
    def gradient_and_value(self) -> Program:
        tape, _, slopes = self.differentiated()
        _, value = self._tape.rewritten([self._output], unchanged, onto=tape)
        return TapeProgram(tape, [*slopes, *value], self._inputs)

    @cached_property
    def hessian(self) -> Program:
        axes = range(self.dim)
        if self.dim <= _MAX_DIRECT_DIM:
            tape, x, slopes = self.differentiated(one_sided)
            rows = [gradient(tape, slope, x) for slope in slopes]
            entries = [rows[min(i, j)][max(i, j)] for i in axes for j in axes]
            return TapeProgram(tape, entries, self._inputs)
        if self._inputs > self.dim:
            tape, (output,) = self._tape.rewritten([self._output], one_sided)
            if factored := FactoredHessian.of(tape, output, self.dim, self._inputs):
                return factored
        # The Hessian times a vector v is the gradient of ⟨v, ∇f⟩. The first inputs are given over to v.
        tape, x, slopes = self.differentiated(one_sided, shift=self.dim)
        along = tape.total([tape.times(tape.leaf("input", i), slopes[i]) for i in axes])
        return HessianProgram(TapeProgram(tape, gradient(tape, along, x), self.dim + self._inputs))

    def rounding(self, points: Array, constants: Array, rows: Array, order: int) -> Array:
        return (self._gradient_bounds if order else self._value_bounds).mean(points, constants, rows)

    @cached_property
    def _value_bounds(self) -> Program:
        return self._bounds(self._tape, [self._output])

    @cached_property
    def _gradient_bounds(self) -> Program:
        tape, _, slopes = self.differentiated()
        return self._bounds(tape, slopes)

    def _bounds(self, tape: Tape, outputs: list[int]) -> Program:
        return TapeProgram(*error_bounds(tape, outputs, averaged=self._inputs > self.dim), self._inputs)

    @cached_property
    def _singularities(self) -> Singularities:
        return Singularities(self, *self._as_written, self.dim, self.source)

    def require_finite(self, box: Array, constants: Array, rows: Array) -> None:
        self._singularities.require_no_pole(box, constants, rows)
        require_finite_values(self.source.noun, self.value, box, constants, rows)

    def require_smooth(self, box: Array, constants: Array, rows: Array) -> None:
        self._singularities.require_no_kink(box, constants, rows)

    def latex(self, constants: Array, samples: int, extra: str) -> str:
        return code_latex(self.source.name, dict(zip(self.source.parameters, constants, strict=True)), samples, extra)

    @cached_property
    def features(self) -> list[Feature]:
        tape, output = self._as_written
        if len(tape.steps) > _MAX_EXAMINED:
            return []
        tape, (output,) = tape.rewritten([output], stabilised)
        parts = _feature_steps(tape, output, self.dim)
        data = [tape.leaf("input", i) for i in range(self.dim, self._inputs)]
        reading_data = tape.depending(tape.needed(parts), data)
        return [Feature(TapeCalculus(tape, part, self.dim, self.source), part in reading_data) for part in parts]


def _feature_steps(t: Tape, output: int, dim: int) -> list[int]:
    """The steps whose stationary points are the centres of bells, funnels and steps."""
    nodes = t.needed([output])
    degrees = t.degrees(nodes, dim)
    exponents: dict[int, int] = {}  # of each step that is a bell, times some factor
    others: list[int] = []
    for node in nodes:
        op, args, _ = t.steps[node]
        if op in _EXPONENTIALS:
            exponents[node] = args[0]
        elif op == "mul" and (inner := [exponents[arg] for arg in args if arg in exponents]):
            exponents[node] = t.total(inner)  # a product of bells is a bell
        elif op in ("log", "log1p", "log2", "log10", "sqrt", "div"):
            others += t.factors(args[-1])
        elif op == "pow" and not t.whole_exponent(op, args):
            others.append(args[0] if degrees[args[0]] else args[1])
        elif op == "logaddexp":
            others.append(t("sub", *args))
        elif op in _STEP_LIKE:
            others.append(t("mul", args[0], args[0]) if degrees[args[0]] == 1 else args[0])

    parts = list(dict.fromkeys([*exponents.values(), *others]))
    nodes = t.needed(parts)
    degrees = t.degrees(nodes, dim)
    steep = [node for node in nodes if t.steps[node].op in {*_EXPONENTIALS, "cosh"} and degrees[node]]
    too_steep = t.depending(nodes, steep)  # for Newton's method
    parts = [part for part in parts if degrees[part] == 2 and part not in too_steep]
    return [part for part in parts[:_MAX_FEATURES] if len(t.needed([part])) <= _MAX_FEATURE_SIZE]


def term_gradients(terms: Sequence[TapeCalculus]) -> tuple[Program, Program]:
    """For the terms of a sum: the gradient of the one whose place in the list follows the point, and those of all."""
    tape, dim = Tape(), terms[0].dim
    gradients = [term.differentiated(onto=tape)[2] for term in terms]
    every = TapeProgram(tape, [slope for slopes in gradients for slope in slopes], dim)

    def chosen(low: int, high: int, depth: int) -> list[int]:
        if high - low == 1:
            return gradients[low]
        middle = (low + high) // 2
        is_lower = tape("lt", tape.leaf("input", dim), tape.number(middle))
        return _selected(tape, is_lower, chosen(low, middle, depth), chosen(middle, high, depth), depth)

    candidates = [TapeProgram(tape, chosen(0, len(terms), depth), dim + 1) for depth in (0, _MAX_SHARED_DEPTH)]
    return min(candidates, key=lambda program: program.cost), every


def _selected(t: Tape, condition: int, yes: list[int], no: list[int], depth: int) -> list[int]:
    """A choice between two lists of steps, pushed down as far as they have one form, or to the given depth.

    A vector of lanes works out both sides of a choice, so sin(2x) or sin(3x) is better written sin((2 or 3)x).
    """

    def likeness(first: Sequence[int], second: Sequence[int]) -> int:
        return sum((a == b) + (t.steps[a].op == t.steps[b].op) for a, b in zip(first, second, strict=True))

    @cache
    def either(a: int, b: int, depth: int) -> int:
        op, first, _ = t.steps[a]
        other_op, second, _ = t.steps[b]
        if a == b or depth == 0 or not first or op != other_op or op in ("select", "pow"):
            return t("select", condition, a, b)
        if op in ("add", "mul") and likeness(first, second[::-1]) > likeness(first, second):
            second = second[::-1]
        return t(op, *(either(*pair, depth - 1) for pair in zip(first, second, strict=True)))

    return [either(*pair, depth) for pair in zip(yes, no, strict=True)]
