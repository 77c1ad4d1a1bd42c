"""A user's own Python function: checked, then traced onto a tape if it can be, and otherwise only called."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from gctutor.core.display import coordinates, listing
from gctutor.core.errors import GCTutorError
from gctutor.core.geometry import spread
from gctutor.core.inputs import Array
from gctutor.functions.calculus import TapeCalculus
from gctutor.functions.function import Calculus
from gctutor.functions.opaque import OpaqueCalculus
from gctutor.functions.printing import Source
from gctutor.functions.program import NotCompilable
from gctutor.functions.rounding import EPSILON
from gctutor.functions.tracing import plain_results, record, require_agreement

_PROBES = 12  # points of the box at which a function is tried, and compared with its trace and its gradient
_STEPS = np.geomspace(1e-2, 1e-10, 10)  # of the box: differences are taken at each, and the steadiest is believed
_TOLERANCE = 1e-5  # of the gradient's largest entry: by how much a given gradient may differ from differences
_MAX_SLOPES = 240  # compared with differences, so that a slow function of many coordinates is not called for minutes


class UserCode:
    """`function(x, **row, **params)`, which is passed only the names that it takes."""

    def __init__(
        self,
        function: Callable[..., Any],
        what: str,
        dim: int,
        params: tuple[str, ...],
        columns: Mapping[str, tuple[int, ...]],
        outputs: int,
    ) -> None:
        if not callable(function):
            raise GCTutorError(f"{what} must be a function of one point, not a {type(function).__name__}.")
        self.what, self.name = what, getattr(function, "__name__", "")
        self.shapes = [(dim,), *columns.values(), *[()] * len(params)]
        self._function, self._dim, self._outputs = function, dim, outputs
        names = [*columns, *params]
        self._taken = {name: names.index(name) for name in _names_taken(function, what, names)}
        ends = np.cumsum([math.prod(shape) for shape in self.shapes]).tolist()
        self._places = [(name, ends[i], ends[i + 1], self.shapes[i + 1]) for name, i in self._taken.items()]

    def traceable(self) -> Callable[..., Any]:
        """As a function of one argument for each of `shapes`."""
        function, taken = self._function, self._taken
        return lambda x, *others: function(x, **{name: others[i] for name, i in taken.items()})

    def _at(self, flat: Array) -> Any:
        named = {name: flat[a:b].reshape(shape) if shape else flat[a] for name, a, b, shape in self._places}
        return self._function(flat[: self._dim], **named)

    def __call__(self, points: Array, constants: Array) -> Array:
        """At each row of `points`: a point, then a row of data. Outside its domain, a function is not a number."""
        results = np.empty((len(points), self._outputs))
        for i, flat in enumerate(_joined(points, constants)):
            try:
                results[i] = np.asarray(self._at(flat)).ravel()
            except (ArithmeticError, ValueError):  # as math.exp and math.log raise where NumPy gives inf or nan
                results[i] = np.nan
        return results

    def require_working(self, points: Array, constants: Array) -> None:
        for flat in _joined(points, constants):
            place = coordinates(flat[: self._dim]) if self._dim <= 6 else "a point of the box"
            try:
                with np.errstate(all="ignore"):
                    result = self._at(flat)
                    array = np.asarray(result)
            except Exception as error:
                raise GCTutorError(
                    f"{self.what} itself fails at {place}, given as an array of shape ({self._dim},): "
                    f"{type(error).__name__}: {error}"
                ) from error
            wanted = "one real number" if self._outputs == 1 else f"{self._outputs} real numbers"
            if array.dtype.kind not in "fiub":
                raise GCTutorError(f"{self.what} must return {wanted}, but at {place} it returns {result!r:.80}.")
            if array.size != self._outputs:
                raise GCTutorError(f"{self.what} must return {wanted}, not an array of shape {array.shape}.")


def _joined(points: Array, constants: Array) -> Array:
    return np.hstack([points, np.broadcast_to(constants, (len(points), len(constants)))])


def _names_taken(function: Callable[..., Any], what: str, names: list[str]) -> list[str]:
    try:
        first, *others = inspect.signature(function).parameters.values()
    except ValueError:  # it has no signature, or no argument; calling it will tell which
        return []
    if first.name in names and first.kind is first.POSITIONAL_OR_KEYWORD:
        raise GCTutorError(
            f"{what}'s first argument is the point, so it cannot be called {first.name}, like a parameter or a column "
            f"of data. Call it something else, as in loss(w, {', '.join(names[:4])})."
        )
    named = [other for other in others if other.kind in (other.POSITIONAL_OR_KEYWORD, other.KEYWORD_ONLY)]
    if missing := [other.name for other in named if other.default is other.empty and other.name not in names]:
        known = f" (there are {listing(names)})" if names else ""
        raise GCTutorError(
            f"{what} takes {listing(missing)}, but no parameter or column of data has such a name{known}. "
            f"The whole point comes as the first argument, with coordinates {first.name}[0], {first.name}[1], ..."
        )
    if any(other.kind is other.VAR_KEYWORD for other in others):
        return names
    return [other.name for other in named if other.name in names]


def require_gradient(value: UserCode, gradient: UserCode, points: Array, constants: Array, box: Array) -> None:
    """Raise unless the gradient matches central differences of the value, as far as those can be trusted."""
    dim = len(box)
    for point in points[: max(_MAX_SLOPES // dim, 2)]:
        with np.errstate(all="ignore"):
            given = gradient(point[None], constants)[0]
            slopes = partial(_slope, partial(value, constants=constants), point)
            found, doubt = np.transpose([slopes(axis, high - low) for axis, (low, high) in enumerate(box)])
            allowed = 10 * doubt + _TOLERANCE * np.abs(found).max(where=np.isfinite(found), initial=0)
            wrong = np.isfinite(doubt) & ~(np.abs(given - found) <= allowed)
        if wrong.any():
            axis, place = wrong.argmax(), coordinates(point[:dim]) if dim <= 6 else "a point of the box"
            raise GCTutorError(
                f"gradient= does not match the function. At {place} its entry {axis} is {given[axis]:.6g}, "
                f"but differences of the function give {found[axis]:.6g}."
            )


def _slope(value: Callable[[Array], Array], point: Array, axis: int, width: float) -> tuple[float, float]:
    """A partial derivative, and how far it may be out."""
    steps = _STEPS * width
    probes = np.tile(point, (2, len(steps), 1))
    probes[0, :, axis] += steps
    probes[1, :, axis] -= steps
    above, below = value(probes.reshape(-1, len(point))).reshape(2, -1)
    slopes = (above - below) / (probes[0, :, axis] - probes[1, :, axis])
    changes = np.abs(np.diff(slopes))
    noise = np.fmax.accumulate((changes * steps[1:])[::-1])[::-1]  # in the values, as the shorter steps show it
    doubts = changes + (noise + EPSILON * np.abs(above[1:])) / steps[1:]
    doubts[(slopes[1:] == 0) & slopes.any()] = np.inf  # the step was lost in the function's own rounding
    best = np.argmin(np.nan_to_num(doubts[:-2], nan=np.inf, posinf=np.inf))  # the last two only show the noise
    return slopes[best + 1], doubts[best]


def python_calculus(
    function: Callable[..., Any],
    dim: int,
    params: tuple[str, ...],
    columns: Mapping[str, tuple[int, ...]],
    gradient: Callable[..., Any] | None = None,
    *,
    box: Array,
    constants: Array,
    rows: Array,
) -> Calculus:
    """From a user's `function(x, **params, **row)`, where `columns` has the shape of each entry of a row.

    The function is traced if it can be. If it cannot, its `gradient` is used, and both run in Python.
    """
    code = UserCode(function, "The function", dim, params, columns, outputs=1)
    chosen = rows[np.linspace(0, len(rows) - 1, _PROBES).astype(int)]
    points = np.hstack([spread(box, _PROBES, skip=1), chosen])
    expected = _pure_results(code, points, constants)
    slopes = None
    if gradient is not None:
        slopes = UserCode(gradient, "The gradient", dim, params, columns, outputs=dim)
        _pure_results(slopes, points, constants)
        require_gradient(code, slopes, points, constants, box)
    try:
        tape, outputs = record(code.traceable(), code.shapes, points.shape[1])
        require_agreement(tape, outputs, points, constants, expected)
    except NotCompilable as failure:
        if slopes is None:
            raise GCTutorError(
                f"The function cannot be differentiated automatically, because {failure}. Write it with NumPy's "
                "operations alone, or give its gradient as a second function, with gradient=."
            ) from None
        reason = f"the function cannot be traced: {failure}"
        return OpaqueCalculus(code, slopes, None, dim, points.shape[1], reason, params, code.name, box)
    inputs = [entry for name, shape in [("x", (dim,)), *columns.items()] for entry in _entries(name, shape)]
    return TapeCalculus(tape, outputs[0], dim, Source(tuple(inputs), params, code.name))


def _entries(name: str, shape: tuple[int, ...]) -> list[str]:
    """What Python calls each number in an argument."""
    return [f"{name}{list(index)}" if index else name for index in np.ndindex(shape)]


def _pure_results(code: UserCode, points: Array, constants: Array) -> Sequence[Array | None]:
    code.require_working(points, constants)
    try:
        return plain_results(code.traceable(), code.shapes, np.hstack([points, np.tile(constants, (len(points), 1))]))
    except NotCompilable as failure:
        raise GCTutorError(
            f"{code.what} must depend on its arguments alone, but {failure}. Noise belongs in the oracle."
        ) from None
