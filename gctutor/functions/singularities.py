"""Looks for poles, jumps and kinks in a box.

Each lies where some step of the tape is zero: a divisor, or the argument of a root or of `abs`. Those zeros are found
first. But `where` can guard a division, and a Huber loss switches smoothly, so each zero is then judged by how the
function behaves as it is approached.

References
----------
R. Hooke and T. A. Jeeves, "'Direct search' solution of numerical and statistical problems", Journal of the ACM 8
(1961), 212–229, for pattern search.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gctutor.core.display import coordinates
from gctutor.core.errors import FormulaError
from gctutor.core.geometry import directions, spread
from gctutor.core.inputs import Array, Mask
from gctutor.functions.function import Calculus
from gctutor.functions.printing import Source, step_text
from gctutor.functions.program import Program, TapeProgram
from gctutor.functions.tape import ONE, Tape, unchanged

# These bound the work, so that a landscape is made within about a second however many divisions it has.
_TRIED_POINTS, _TRYING_TIME = 2048, 2e8  # points at which values are looked at, and the nanoseconds allowed for them
_PAIRS = 512  # of points, between which a change of sign is looked for
_MAX_BISECTED, _CROSSINGS = 64, 8  # steps whose changes of sign are bisected, and changes for each
_MAX_SEARCHED = 32  # steps that are searched for a zero which they only touch, as x² + y² does
_SEARCHED_ROWS = 4  # of data, in such a search in many dimensions

_HALVINGS = 52  # one for each bit of a number
_MAX_CLOUD_DIM = 6  # above it, a cloud of trials rarely holds a better point, so a pattern search goes along the axes
_ROUNDS, _SHRINKING = 90, 0.75  # of a pattern search, whose pattern so ends at 1e-12 of the box
_DISTANCES = np.array([1e-5, 1e-7, 1e-9])  # of the box: a zero is approached in steps, each a hundred times closer
_STEEPENING = 0.015  # from one of those steps to the next, the change in a smooth gradient falls to 0.01 of what it was
_UNDIMINISHED = 0.9  # and near a logarithm of zero the change stays as it was; the margin is for its smooth terms
_CERTAINTY = 100  # times the bound on rounding, for a change to count

_DIVISION, _LOGARITHM = "a division by zero", "a logarithm of zero"
_TANGENT, _POWER = "a tangent of a right angle", "a power of zero"
_ROOT, _SWITCH = "a root of zero", "from a comparison or a rounding"
_CORNER, _RAMP = "from abs", "from relu, max or min"
_POLES = (_DIVISION, _LOGARITHM, _TANGENT, _POWER)

ROUNDED_KINKS = {
    "abs": "A rounded absolute value is sqrt(u^2 + 0.01).",
    "relu": "The softplus stands in for a ReLU: for max(u, 0), write softplus(10u)/10 in a formula, "
    "np.logaddexp(0, 10 * u) / 10 in NumPy or JAX, and torch.nn.Softplus(beta=10) in PyTorch.",
}


class _Suspect(NamedTuple):
    """A step at whose zeros the function may be singular."""

    node: int
    cause: str


class Singularities:
    """Of the function that a tape's output stands for."""

    def __init__(self, calculus: Calculus, tape: Tape, output: int, dim: int, source: Source) -> None:
        self._calculus, self._source, self._dim = calculus, source, dim
        self._tape, (self._output,) = tape.rewritten([output], unchanged)  # a copy, since steps are added to it
        self._suspects = _suspects(self._tape, self._output, dim)

    @cached_property
    def _poles(self) -> "_Zeros":
        poles = [suspect for suspect in self._suspects if suspect.cause in _POLES]
        return _Zeros(self._tape, poles, self._dim, self._source)

    @cached_property
    def _all(self) -> "_Zeros":
        return _Zeros(self._tape, self._suspects, self._dim, self._source)

    def require_no_pole(self, box: Array, constants: Array, rows: Array) -> None:
        for suspect, places in self._poles.within(box, constants, rows):
            if self._source.is_formula and suspect.cause != _POWER:  # a formula has no way to guard a division
                raise self._refusal("a pole", suspect, places[0])
            for place in places[_grows(*self._approach(0, places, box, constants))]:
                raise self._refusal("a pole", suspect, place)

    def require_no_kink(self, box: Array, constants: Array, rows: Array) -> None:
        for suspect, places in self._all.within(box, constants, rows):
            for place in places[_jumps(*self._approach(0, places, box, constants))]:
                raise self._refusal("a jump", suspect, place)
            slopes = self._approach(1, places, box, constants)
            for place in places[_jumps(*slopes) | _grows(*slopes) | _steepens(*slopes)]:
                raise self._refusal("a kink", suspect, place)

    def _approach(self, order: int, places: Array, box: Array, constants: Array) -> tuple[Array, Array]:
        """The value or the gradient, and its rounding, each of shape (distances, two sides, places, entries)."""
        way = np.zeros(places.shape[1])
        way[: self._dim] = (box[:, 1] - box[:, 0]) / np.sqrt(np.arange(self._dim) + np.pi)  # along no axis or diagonal
        offsets = np.multiply.outer(np.outer(_DISTANCES, [1, -1]), way)
        points = places + offsets[:, :, None]
        program = self._calculus.gradient if order else self._calculus.value
        return program(points, constants), self._calculus.rounding(points, constants, np.empty((1, 0)), order)

    def _refusal(self, what: str, suspect: _Suspect, place: Array) -> FormulaError:
        noun, text = self._source.noun, step_text(self._tape, suspect.node, self._source)
        where = f", where {text} = 0" if text else ""
        advice = " " + ROUNDED_KINKS["relu" if suspect.cause in (_RAMP, _SWITCH) else "abs"] if what == "a kink" else ""
        return FormulaError(
            f"The {noun} has {what} ({suspect.cause}) near {coordinates(place[: self._dim])}{where}. "
            f"The theory needs a smooth f: change the {noun} or the box.{advice}"
        )


def require_finite_values(noun: str, value: Program, box: Array, constants: Array, rows: Array) -> None:
    count = int(np.clip(_TRYING_TIME / (value.cost * len(rows)), 8, _TRIED_POINTS))
    points = np.vstack([spread(box, count), box.T])
    values = value.mean(points, constants, rows)[:, 0]
    if not np.isfinite(values).all():
        bad = np.argmin(np.isfinite(values))
        what = "is not a number (NaN)" if np.isnan(values[bad]) else "overflows or is infinite"
        raise FormulaError(f"The {noun} {what} at {coordinates(points[bad])}. Change the {noun} or the box.")


# Judging a zero. Each test takes what `_approach` returns, and answers for each place.


@np.errstate(all="ignore")
def _grows(values: Array, noise: Array) -> Mask:
    """Near a pole, even a logarithmic one, the change from each distance to the next keeps its sign and size."""
    far, near = np.diff(values, axis=0)
    keeps_on = np.sign(far) * near > _UNDIMINISHED * np.abs(far)
    is_certain = np.abs(near) > _CERTAINTY * noise.sum(axis=0)
    return np.asarray((keeps_on & is_certain).any(axis=(0, 2)))


@np.errstate(all="ignore")
def _jumps(values: Array, noise: Array) -> Mask:
    """Across a jump, the gap between the two sides does not shrink with the distance."""
    _, far, near = np.abs(values[:, 0] - values[:, 1])
    drift = np.abs(values[1] - values[2]).min(axis=0)  # round the tip of a cone, both sides are alike
    stays_open = near > 0.5 * far + drift
    is_certain = near > _CERTAINTY * noise[-1].sum(axis=0)
    return np.asarray((stays_open & is_certain).any(axis=1))


@np.errstate(all="ignore")
def _steepens(slopes: Array, noise: Array) -> Mask:
    """Where the curvature is infinite, as for |x|^1.5, the gradient settles too slowly, on each side and across."""
    far, near = np.abs(np.diff(slopes, axis=0))
    on_a_side = (near > _STEEPENING * far) & (near > _CERTAINTY * noise[1:].sum(axis=0))
    _, far, near = np.abs(slopes[:, 0] - slopes[:, 1])
    across = near > _STEEPENING * far
    return np.asarray((on_a_side.any(axis=0) & across).any(axis=1))


# Listing the suspects.


def _suspects(t: Tape, output: int, dim: int) -> list[_Suspect]:
    whole = [suspect for node in t.needed([output]) for suspect in _suspects_of_step(t, node)]
    found = [_Suspect(factor, cause) for node, cause in whole for factor in t.factors(node)]
    nodes = t.needed(node for node, _ in found)
    degrees, positive = t.degrees(nodes, dim), _positive(t, nodes)
    return [suspect for suspect in dict.fromkeys(found) if degrees[suspect.node] and suspect.node not in positive]


def _suspects_of_step(t: Tape, node: int) -> Iterator[_Suspect]:
    op, args, _ = t.steps[node]
    if op == "div":
        yield _Suspect(args[1], _DIVISION)
    elif op in ("log", "log2", "log10"):
        yield _Suspect(args[0], _LOGARITHM)
    elif op == "log1p":
        yield _Suspect(t("add", ONE, args[0]), _LOGARITHM)
    elif op == "tan":
        yield _Suspect(t("cos", args[0]), _TANGENT)
    elif op == "sqrt":
        yield _Suspect(args[0], _ROOT)
    elif op == "pow" and not t.whole_exponent(op, args):
        yield _Suspect(args[0], _ROOT if (t.known(args[1]) or 0) > 0 else _POWER)
    elif op in ("abs", "sign", "atan2"):
        yield _Suspect(args[0], _CORNER if op == "abs" else _SWITCH)
    elif op in ("max", "min", "lt", "le"):
        yield _Suspect(t("sub", *args), _RAMP if op in ("max", "min") else _SWITCH)
    elif op in ("floor", "rint", "fmod"):
        turns = t("div", *args) if op == "fmod" else args[0]
        yield _Suspect(t("cos" if op == "rint" else "sin", t("mul", turns, t.number(math.pi))), _SWITCH)


def _positive(t: Tape, nodes: list[int]) -> set[int]:
    """Steps that are plainly above zero everywhere."""
    above: set[int] = set()
    not_below: set[int] = set()
    for node in nodes:
        op, args, value = t.steps[node]
        if op in ("exp", "exp_sum", "cosh", "sigmoid") or (op == "number" and value > 0):
            is_above = True
        elif op in ("mul", "div", "sqrt"):
            is_above = above.issuperset(args)
        elif op == "add":
            is_above = not_below.issuperset(args) and not above.isdisjoint(args)
        elif op == "logaddexp":
            is_above = not not_below.isdisjoint(args)
        else:
            is_above = (op == "max" and not above.isdisjoint(args)) or (op == "pow" and args[0] in above)
        is_even_power = (op == "mul" and args[0] == args[1]) or (t.whole_exponent(op, args) or 1) % 2 == 0
        keeps_sign = op in ("add", "mul", "div", "pow") and not_below.issuperset(args)
        if is_above:
            above.add(node)
        if is_above or is_even_power or keeps_sign or op in ("abs", "sqrt") or t.known(node) == 0:
            not_below.add(node)
    return above


# Finding their zeros.


class _Zeros:
    """Those of some suspects. A place is a point followed by a row of data."""

    def __init__(self, tape: Tape, suspects: list[_Suspect], dim: int, source: Source) -> None:
        self._tape, self._suspects, self._dim = tape, suspects, dim
        self._program = TapeProgram(tape, [suspect.node for suspect in suspects], len(source.inputs))
        # Large models often hold x/‖x‖ or a distance, which are singular only on a set too thin for any run to meet.
        self._searches = _MAX_SEARCHED if source.is_formula or dim <= _MAX_CLOUD_DIM else 0

    def within(self, box: Array, constants: Array, rows: Array) -> Iterator[tuple[_Suspect, Array]]:
        """Each suspect that vanishes in the box, with some places where it does."""
        if not self._suspects:
            return
        data = rows[np.arange(_PAIRS) % len(rows)]
        shuffled = np.random.default_rng(0).permutation(_PAIRS)
        starts = np.hstack([spread(box, _PAIRS), data])
        ends = np.hstack([spread(box, _PAIRS, _PAIRS)[shuffled], data])
        values = self._program(starts, constants)
        crosses = np.sign(values) * np.sign(self._program(ends, constants)) < 0  # of shape (pairs, suspects)

        crossing = np.flatnonzero(crosses.any(axis=0))
        for index in crossing[:: len(crossing) // _MAX_BISECTED + 1]:
            pairs = np.flatnonzero(crosses[:, index])[:_CROSSINGS]
            yield self._suspects[index], _bisected(self._alone(index), starts[pairs], ends[pairs], constants)

        others = np.flatnonzero(~crosses.any(axis=0))
        sizes = np.nan_to_num(np.abs(values[:, others]), nan=np.inf)
        with np.errstate(all="ignore"):
            nearness = sizes.min(axis=0) / np.median(sizes, axis=0)
        for index in others[np.argsort(nearness)[: self._searches]]:
            place = self._touched(index, box, constants, rows)
            if place is not None:
                yield self._suspects[index], place[None]

    def _alone(self, index: int) -> TapeProgram:
        return TapeProgram(self._tape, [self._suspects[index].node], self._program.inputs)

    def _touched(self, index: int, box: Array, constants: Array, rows: Array) -> Array | None:
        """Search along only those axes that the suspect depends on."""
        program = self._alone(index)
        used = sorted(step.value for step in program.operations[0] if step.op == "input")
        axes = [axis for axis in used if axis < self._dim]
        if axes == used:
            rows = rows[:1]
        elif self._dim > _MAX_CLOUD_DIM:
            rows = rows[:: len(rows) // _SEARCHED_ROWS + 1]
        elsewhere = spread(box, 1, skip=1)[0]  # not the centre, where a kink's factor may happen to be zero

        def completed(x: Array) -> Array:
            points = np.tile(elsewhere, (*x.shape[:-1], 1))
            points[..., axes] = x
            return points

        def nearest_to_zero(x: Array) -> Array:
            """The least size over the rows, with the sign of their product, so that any change of sign shows."""
            values = program.by_row(completed(x), constants, rows)[..., 0]
            return np.abs(values).min(axis=-1) * np.sign(values).prod(axis=-1)

        sides = box[axes]
        found = find_zero(nearest_to_zero, np.vstack([spread(sides, _TRIED_POINTS), sides.T]), sides)
        if found is None:
            return None
        point = completed(found)
        return np.append(point, rows[np.abs(program.by_row(point, constants, rows)).argmin()])


def _bisected(program: Program, starts: Array, ends: Array, constants: Array) -> Array:
    """Between each start and its end, a place where the program's output changes sign."""
    signs = np.sign(program(starts, constants))
    for _ in range(_HALVINGS):
        middles = (starts + ends) / 2
        same = np.sign(program(middles, constants)) == signs
        starts = np.where(same, middles, starts)
        ends = np.where(same, ends, middles)
    return starts


def find_zero(function: Callable[..., Array], points: Array, box: Array) -> Array | None:
    """A place in the box where the function changes sign or touches zero, by pattern search from the given points."""
    low, high = box.T

    def size(x: Array) -> Array:
        return np.fmin(np.abs(function(np.clip(x, low, high))), np.inf)  # NaN counts as infinite

    values = function(points)
    points, values = points[np.isfinite(values)], values[np.isfinite(values)]
    if len(values) == 0:
        return None
    ranked = points[np.argsort(np.abs(values))]
    in_cloud = len(box) <= _MAX_CLOUD_DIM
    if in_cloud:
        best, reach = ranked[:16], (high - low) / 8
        pattern = spread(np.tile([-1.0, 1.0], (len(box), 1)), 32 * len(box))  # its first point is its centre
    else:
        best, reach = ranked[:1], (high - low) / 4
        pattern = directions(len(box), 0)
    smallest = []
    for _ in range(_ROUNDS):
        moves = reach * pattern
        if not in_cloud:  # staying put, and making at once every move that helps
            moves = np.vstack([0 * reach, (size(best + moves) < size(best)) @ moves])
        trials = np.clip(best[:, None] + moves, low, high)
        sizes = size(trials)
        best = trials[np.arange(len(best)), sizes.argmin(axis=1)]
        reach = reach * _SHRINKING
        smallest.append(sizes.min())
    # A small positive minimum levels off as the search closes in; a true zero keeps falling.
    keeps_falling = smallest[-1] <= 1e-4 * smallest[_ROUNDS // 3]
    changes_sign = values.min() <= 0 <= values.max()
    return best[sizes.min(axis=1).argmin()] if keeps_falling or changes_sign else None
