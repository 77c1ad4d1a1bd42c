"""The calculus of a function that can only be called: its gradient is given, and the rest is found by differences.

References
----------
J. J. Moré and S. M. Wild, "Estimating computational noise", SIAM Journal on Scientific Computing 33 (2011), 1292–1314,
for measuring rounding error along a short line.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gctutor.core.inputs import Array
from gctutor.functions.function import Calculus
from gctutor.functions.printing import code_latex
from gctutor.functions.program import NotCompilable, Program
from gctutor.functions.rounding import EPSILON
from gctutor.functions.singularities import require_finite_values

_Map = Callable[[Array, Array], Array]  # from points of shape (n, inputs) and constants, to shape (n, outputs)

_CALL = 10_000  # nanoseconds: a guess at one call of a Python function
_HESSIAN_STEPS = 10.0 ** -np.arange(4, 16, 2)  # of the box, tried in turn
_SETTLED = 1e-7  # the relative doubt in a row of the Hessian at which no shorter step is tried
_NOISE_LINE, _LONGEST_NOISE_LINE = 1e-8, 1e-5  # of the box: so short that a smooth function is a cubic along it
_NOISE_OFFSETS = np.sin(np.arange(8.0))  # places along that line, unevenly spaced


class OpaqueProgram(Program):
    def __init__(self, function: _Map, inputs: int, outputs: int, reason: str) -> None:
        self._function, self.inputs, self.outputs, self._reason = function, inputs, outputs, reason

    def __call__(self, points: Array, constants: Array) -> Array:
        flat = np.array(points, float).reshape(-1, self.inputs)  # a copy, which the function may overwrite
        with np.errstate(all="ignore"):
            return self._function(flat, constants).reshape(*points.shape[:-1], self.outputs)

    def compile(self, reads: Sequence[int], writes: Sequence[int]) -> int:
        raise NotCompilable(self._reason)

    @property
    def cost(self) -> float:
        return _CALL


class OpaqueCalculus(Calculus):
    def __init__(
        self,
        value: _Map,
        gradient: _Map,
        hessian: _Map | None,
        dim: int,
        inputs: int,
        reason: str,
        params: tuple[str, ...] = (),
        name: str = "",
        box: Array | None = None,
    ) -> None:
        self._value, self._gradient, self._hessian = value, gradient, hessian
        self._dim, self._inputs, self._reason, self._params, self._name = dim, inputs, reason, params, name
        self._widths = np.ones(dim) if box is None else box[:, 1] - box[:, 0]

    def _program(self, function: _Map, outputs: int) -> Program:
        return OpaqueProgram(function, self._inputs, outputs, self._reason)

    @property
    def value(self) -> Program:
        return self._program(self._value, 1)

    @property
    def gradient(self) -> Program:
        return self._program(self._gradient, self._dim)

    @property
    def gradient_and_value(self) -> Program:
        return self._program(self._both, self._dim + 1)

    @property
    def hessian(self) -> Program:
        return self._program(self._hessian or self._differences, self._dim**2)

    def _both(self, points: Array, constants: Array) -> Array:
        return np.hstack([self._gradient(points, constants), self._value(points, constants)])

    def _scales(self, points: Array) -> Array:
        """The box's widths, unless a point is so far out that steps of that scale would be lost in rounding."""
        return np.maximum(self._widths, 1e-3 * np.abs(points[:, : self._dim]))

    def _differences(self, points: Array, constants: Array) -> Array:
        """A flat root or a narrow well needs a short step, and anywhere else a short step only adds rounding."""
        result = np.full((len(points), self._dim, self._dim), np.nan)
        scales = self._scales(points)
        for axis in range(self._dim):
            active = np.arange(len(points))
            least_doubts = np.full(len(points), np.inf)
            for share in _HESSIAN_STEPS:
                rows, doubts = self._hessian_row(points[active], constants, axis, share * scales[active, axis])
                is_better = doubts < least_doubts[active]
                result[active[is_better], axis] = rows[is_better]
                least_doubts[active[is_better]] = doubts[is_better]
                is_unsettled = doubts > _SETTLED * np.abs(rows).max(axis=1)
                active = active[np.isnan(doubts) | (is_better & is_unsettled)]
                if len(active) == 0:
                    break
        return (result + result.transpose(0, 2, 1)).reshape(len(points), self._dim**2) / 2

    def _hessian_row(self, points: Array, constants: Array, axis: int, steps: Array) -> tuple[Array, Array]:
        """By central differences of the sixth order, with their distance from those of the fourth."""
        slopes = []
        for multiple in (1, 2, 3):
            above, below = points.copy(), points.copy()
            above[:, axis] += multiple * steps
            below[:, axis] -= multiple * steps
            change = self._gradient(above, constants) - self._gradient(below, constants)
            slopes.append(change / (above - below)[:, axis, None])
        sixth, fourth = np.tensordot([[3 / 2, -3 / 5, 1 / 10], [4 / 3, -1 / 3, 0]], slopes, axes=1)
        return sixth, np.abs(sixth - fourth).max(axis=1)

    def _noise(self, function: _Map, points: Array, constants: Array, length: float = _NOISE_LINE) -> Array:
        """What a cubic cannot fit along a short line. Its points are uneven, so that their errors are unrelated."""
        step = np.zeros_like(points)
        step[:, : self._dim] = length * self._scales(points) / np.sqrt(np.arange(self._dim) + math.pi)
        values = np.array([function(points + offset * step, constants) for offset in _NOISE_OFFSETS])
        cubics = np.vander(_NOISE_OFFSETS, 4)
        misfit = np.tensordot(np.eye(len(cubics)) - cubics @ np.linalg.pinv(cubics), values - values[0], axes=1)
        noise = 3 * np.abs(misfit).max(axis=0)
        stuck = (noise == 0).any(axis=1)  # every value rounded alike, which says nothing
        if stuck.any() and length < _LONGEST_NOISE_LINE:
            further = self._noise(function, points[stuck], constants, 30 * length)
            noise[stuck] = np.where(noise[stuck] == 0, further, noise[stuck])
        return noise + 2 * EPSILON * np.abs(values[0])

    def rounding(self, points: Array, constants: Array, rows: Array, order: int) -> Array:
        noise = partial(self._noise, self._gradient if order else self._value)
        return self._program(noise, self._dim if order else 1).mean(points, constants, rows)

    def require_finite(self, box: Array, constants: Array, rows: Array) -> None:
        require_finite_values("function", self.value, box, constants, rows)

    def require_smooth(self, box: Array, constants: Array, rows: Array) -> None:
        """Nothing shows where code that cannot be traced has a kink, so it is taken on trust."""

    def latex(self, constants: Array, samples: int, extra: str) -> str:
        return code_latex(self._name, dict(zip(self._params, constants, strict=False)), samples, extra)


def opaque_calculus(
    value: Callable[[Array], Array],
    gradient: Callable[[Array], Array],
    hessian: Callable[[Array], Array] | None,
    dim: int,
    reason: str,
    box: Array | None = None,
) -> Calculus:
    """From functions of many points at once, of shape (n, dim). The box, if given, sets the scale of differences."""
    second = None if hessian is None else partial(_of_points, hessian, dim, dim**2)
    maps = partial(_of_points, value, dim, 1), partial(_of_points, gradient, dim, dim), second
    return OpaqueCalculus(*maps, dim, dim, reason, box=box)


def _of_points(function: Callable[[Array], Array], dim: int, outputs: int, points: Array, _constants: Array) -> Array:
    return np.asarray(function(points[:, :dim]), float).reshape(len(points), outputs)
