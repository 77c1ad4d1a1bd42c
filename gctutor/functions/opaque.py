"""The calculus of a function that can only be called: its gradient is given, and the rest is found by differences.

References
----------
J. J. Moré and S. M. Wild, "Estimating computational noise", SIAM Journal on Scientific Computing 33 (2011), 1292–1314,
for measuring rounding error along a short line.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from gctutor.core.errors import GCTutorError
from gctutor.core.geometry import spread
from gctutor.core.inputs import Array
from gctutor.functions.function import Calculus
from gctutor.functions.printing import code_latex
from gctutor.functions.program import NotCompilable, Program
from gctutor.functions.rounding import EPSILON
from gctutor.functions.singularities import ROUNDED_KINKS, require_finite_values
from gctutor.functions.user_code import UserCode

_Map = Callable[[Array, Array], Array]  # from points of shape (n, inputs) and constants, to shape (n, outputs)

_HESSIAN_STEPS = 10.0 ** -np.arange(4, 16, 2)  # of the box, tried in turn
_SETTLED = 1e-7  # the relative doubt in a row of the Hessian at which no shorter step is tried
_NOISE_LINE, _LONGEST_NOISE_LINE = 1e-8, 1e-5  # of the box: so short that a smooth function is a cubic along it
_NOISE_OFFSETS = np.sin(np.arange(8.0))  # places along that line, unevenly spaced
_MULTIPLES = np.array([1, 2, 3])  # of the step, at which the gradient is taken on each side

_LINES, _PARTS = 32, 8  # lines across the box along which a kink is looked for, and the parts into which each is cut
_ZOOMS = 9  # times that one part is cut again, which leaves 1e-8 of the line
_LEAST_KINK = 1e-4  # of the gradient's size: a lesser jump may be the error of float32, or of a numerical integral


class OpaqueProgram(Program):
    def __init__(self, function: _Map, inputs: int, outputs: int, cost: float, reason: str) -> None:
        self._function, self.inputs, self.outputs, self._cost, self._reason = function, inputs, outputs, cost, reason

    def __call__(self, points: Array, constants: Array) -> Array:
        flat = np.asarray(points, float).reshape(-1, self.inputs)
        with np.errstate(all="ignore"):
            return self._function(flat, constants).reshape(*points.shape[:-1], self.outputs)

    def compile(self, reads: Sequence[int], writes: Sequence[int]) -> int:
        raise NotCompilable(self._reason)

    @property
    def cost(self) -> float:
        return self._cost


class OpaqueCalculus(Calculus):
    """From the value, the gradient and perhaps the Hessian. The box sets the scale of differences."""

    def __init__(self, codes: Sequence[UserCode], box: Array, reason: str) -> None:
        self._value, self._gradient, *hessian = codes
        self._hessian: _Map = hessian[0] if hessian else self._differences
        self._dim, self._widths, self._reason = len(box), box[:, 1] - box[:, 0], reason

    def _program(self, function: _Map, outputs: int) -> Program:
        return OpaqueProgram(function, self._value.inputs, outputs, self._gradient.cost, self._reason)

    @cached_property
    def value(self) -> Program:
        return self._program(self._value, 1)

    @cached_property
    def gradient(self) -> Program:
        return self._program(self._gradient, self._dim)

    @cached_property
    def gradient_and_value(self) -> Program:
        return self._program(self._both, self._dim + 1)

    @cached_property
    def hessian(self) -> Program:
        return self._program(self._hessian, self._dim**2)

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
        probes = np.tile(points, (2, len(_MULTIPLES), 1, 1))
        probes[0, :, :, axis] += np.outer(_MULTIPLES, steps)
        probes[1, :, :, axis] -= np.outer(_MULTIPLES, steps)
        above, below = self.gradient(probes, constants)
        slopes = (above - below) / (probes[0] - probes[1])[..., axis, None]
        sixth, fourth = np.tensordot([[3 / 2, -3 / 5, 1 / 10], [4 / 3, -1 / 3, 0]], slopes, axes=1)
        return sixth, np.abs(sixth - fourth).max(axis=1)

    def _noise(self, function: _Map, points: Array, constants: Array, length: float = _NOISE_LINE) -> Array:
        """What a cubic cannot fit along a short line. Its points are uneven, so that their errors are unrelated."""
        step = np.zeros_like(points)
        step[:, : self._dim] = length * self._scales(points) / np.sqrt(np.arange(self._dim) + math.pi)
        probes = points + np.multiply.outer(_NOISE_OFFSETS, step)
        values = function(probes.reshape(-1, points.shape[1]), constants)
        values = values.reshape(*probes.shape[:2], values.shape[1])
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

    @np.errstate(all="ignore")
    def require_smooth(self, box: Array, constants: Array, rows: Array) -> None:
        """Along some lines, close in on where the gradient changes most unevenly. Only at a kink does that persist."""
        lines = np.arange(_LINES)
        data = rows[lines * len(rows) // _LINES]
        starts = np.hstack([spread(box, _LINES, skip=1), data])
        ends = np.hstack([spread(box, _LINES, skip=1 + _LINES)[::-1], data])
        shares = np.linspace(0, 1, _PARTS + 1)[:, None, None]
        jumps, sizes = [], []
        for _ in range(_ZOOMS):
            points = starts + shares * (ends - starts)
            slopes = self.gradient(points, constants)
            changes = np.diff(slopes, axis=0)
            unevenness = np.abs(changes - np.median(changes, axis=0)).max(axis=2)
            part = unevenness.argmax(axis=0)
            starts, ends = points[part, lines], points[part + 1, lines]
            jumps.append(unevenness[part, lines])
            sizes.append(np.abs(slopes).max(axis=(0, 2)))
        is_kink = (jumps[-1] > 0.9 * jumps[-3]) & (jumps[-1] > _LEAST_KINK * sizes[0])
        for place in starts[is_kink]:
            raise GCTutorError(
                f"The function has a kink at {self._value.place(place)}, where its gradient jumps. "
                f"The theory needs a smooth f: change the function or the box. {ROUNDED_KINKS['relu']}"
            )

    def latex(self, constants: Array, samples: int, extra: str) -> str:
        return code_latex(self._value.name, dict(zip(self._value.params, constants, strict=False)), samples, extra)
