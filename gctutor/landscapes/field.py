"""A landscape as the census and the search see it: derivatives, and how much of each is rounding.

Nothing here measures f against its size elsewhere. The box only says where to look, and sets a floor on lengths
some fourteen orders of magnitude below its own.
"""

from collections.abc import Callable

import numpy as np

from gctutor.core.geometry import directions
from gctutor.core.inputs import Array, Mask
from gctutor.functions.function import Function
from gctutor.functions.rounding import EPSILON, UNDERFLOW

PLAIN = 0.02  # of the box; a gradient that is all rounding this far from a root marks a plain, and no component

_PLAIN_PROBES = PLAIN * np.array([0.618, 1])  # one alone might land on another component
_MAX_ASPECT = 256  # a box more lopsided than this is taken to mean that the coordinates have different units
_FINEST = 1e-14  # of the box; without a floor, a flat root at the origin would be approached for ever
_EDGE = 1e-9  # of the box; a root on the boundary may be found this far outside it
_SAFETY = 4  # the bounds on rounding are of first order, and the compiled formula may order its terms otherwise


def units(box: Array) -> Array:
    """The unit of length along each axis: one, unless the box is very lopsided. Dividing by it is exact."""
    widths = box[:, 1] - box[:, 0]
    if widths.max() <= _MAX_ASPECT * widths.min():
        return np.ones(len(box))
    return 2.0 ** np.round(np.log2(widths / widths.max()))


class Field:
    """f and its derivatives in the coordinates u = x / units, in which distances are Euclidean.

    Work is measured by the number of `hessians` taken. A `watcher`, such as a progress bar, is told of each batch.
    """

    def __init__(self, function: Function, box: Array) -> None:
        self.function, self.dim, self.units = function, function.dim, units(box)
        self.bounds, self.box = box, box / self.units[:, None]  # in x, and in u
        self.center, self.widths = self.box.mean(axis=1), self.box[:, 1] - self.box[:, 0]
        self.size = float(self.widths.max())
        self._areas = np.outer(self.units, self.units)
        self.hessians = 0
        self.watcher: Callable[[], object] | None = None

    def value(self, u: Array) -> Array:
        return self.function(u * self.units)

    def gradient(self, u: Array) -> Array:
        return self.function.gradient(u * self.units) * self.units

    def hessian(self, u: Array) -> Array:
        return self.hessian_in_x(u * self.units) * self._areas

    def hessian_in_x(self, x: Array) -> Array:
        self.hessians += x.size // self.dim
        if self.watcher is not None:
            self.watcher()
        return self.function.hessian(x)

    def inside(self, u: Array, margin: float | Array = _EDGE) -> Mask:
        """Whether each point is in the box, widened on every side by `margin` times its width."""
        return (np.abs(u - self.center) <= (0.5 + margin) * self.widths + EPSILON * np.abs(self.center)).all(axis=-1)

    def grain(self, u: Array) -> Array:
        """The least change in each coordinate that means anything."""
        return _SAFETY * EPSILON * np.abs(u) + _FINEST * self.widths

    def gradient_noise(self, u: Array) -> Array:
        """A bound on the rounding error in each entry of the gradient."""
        return self._noise(u, 1) * self.units

    def value_noise(self, roots: Array) -> Array:
        """How far f at each root, as computed, may be from f at the exact critical point."""
        misplaced = (np.abs(self.gradient(roots)) * self.grain(roots)).sum(axis=-1)
        return self._noise(roots, 0)[..., 0] + _SAFETY * misplaced

    def level_noise(self, roots: Array) -> Array:
        """How much f may differ between roots of one flat component, whose slope is zero only to within rounding."""
        slopes = np.abs(self.gradient(roots)) + self.gradient_noise(roots)
        return self.value_noise(roots) + slopes @ (PLAIN * self.widths)

    def on_plain(self, u: Array) -> Mask:
        """Whether the gradient is all rounding for a good way from each point, in some direction off the axes."""
        ways = directions(self.dim, 8)[2 * self.dim if self.dim > 1 else 0 :]  # an axis may be a line of roots
        probes = u[:, None] + _PLAIN_PROBES[:, None, None, None] * self.widths * ways
        level = np.abs(self.gradient(probes)) <= self.gradient_noise(probes)
        return np.asarray(np.any(level.all(axis=(0, 3)), axis=1))

    def _noise(self, u: Array, order: int) -> Array:
        noise = self.function.rounding(u * self.units, order)
        return _SAFETY * np.where(np.isfinite(noise), noise, 0) + UNDERFLOW
