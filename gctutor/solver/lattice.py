"""A regular grid, of which only some points may be in use, and the answers that were found on one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt

from gctutor.core.errors import GCTutorError
from gctutor.core.inputs import Array, Indices, Mask

MAX_POINTS = 2e6  # in a grid's box: no chain on more could be solved, so they are never laid out
NEVER = 1e100  # stands for ln ∞, which could not be interpolated
_SMOOTH = 1  # a cubic that is further than this from the straight line, in a logarithm, has met a jump


class TooFine(GCTutorError):
    """The grid would be past the solver's limits of time or memory."""

    @classmethod
    def of(cls, states: float, neighbours: float) -> "TooFine":
        return cls(
            f"The solver would need a grid of {states:.2g} points, each joined to {neighbours:.2g} others, which "
            "is past its limit. Use a larger step size or tolerance, or a smaller batch or box."
        )


@dataclass(frozen=True, eq=False)
class Lattice:
    axes: Array  # orthonormal columns
    corner: Array  # the first point, in coordinates along the axes
    spacing: Array
    used: Array  # of booleans, one for each point

    @classmethod
    def over(cls, axes: Array, box: Array, spacing: Array) -> "Lattice":
        shape = np.ceil(np.ptp(box, axis=1) / spacing - 1e-9) + 1
        if not shape.prod() <= MAX_POINTS:
            raise TooFine.of(shape.prod(), 4)
        return cls(axes, box[:, 0].copy(), spacing, np.ones(shape.astype(int), bool))

    def only(self, kept: Array) -> "Lattice":
        """`kept` has a boolean for each point in use."""
        return replace(self, used=self.table(kept, False))

    def around(self, x: Array, reach: int) -> tuple["Lattice", Indices]:
        """The part within so many cells of one point, and the numbers that its states have in the whole."""
        middle = np.rint(self.place(x)).astype(np.intp)
        first = np.maximum(middle - reach, 0)
        window = tuple(map(slice, first, middle + reach + 1))
        part = replace(self, corner=self.corner + first * self.spacing, used=self.used[window])
        return part, self.states[window][part.used]

    @cached_property
    def cells(self) -> Indices:
        """The points in use, as whole numbers of spacings from the corner."""
        return np.ascontiguousarray(np.argwhere(self.used))

    @cached_property
    def points(self) -> Array:
        return self.position(self.cells)

    @cached_property
    def states(self) -> Indices:
        """Each point's number among those in use, or −1."""
        return self.table(np.arange(len(self.cells)), -1)

    def position(self, cells: Array) -> Array:
        return (self.corner + cells * self.spacing) @ self.axes.T

    def place(self, x: Array) -> Array:
        """The inverse of `position`."""
        return (x @ self.axes - self.corner) / self.spacing

    def nearest(self, x: Array) -> Indices:
        """The state at the grid point nearest to each x, or −1."""
        cells = np.clip(np.rint(self.place(x)), 0, np.subtract(self.used.shape, 1)).astype(np.intp)
        return self.states[tuple(cells.T)]

    def table(self, values: Array, elsewhere: float) -> Array:
        """Values at the points in use, spread out to the grid's shape."""
        table = np.full(self.used.shape + values.shape[1:], elsewhere, values.dtype)
        table[self.used] = values
        return table


class GridLogs:
    """Logarithms as one grid gives them, interpolated. Where it failed, they are the nearest values that did not.

    Each point has one value, or a row of them. A density or a small chance is locally Gaussian, and needs `cubic`
    interpolation, which is then exact.
    """

    def __init__(self, lattice: Lattice, logs: Array, order: int, cubic: bool = False) -> None:
        self.order = order  # the error falls like this power of the spacing
        self._cubic = cubic
        self._lattice = replace(lattice)  # without its cached arrays
        self._failed = lattice.table(np.isnan(logs), False)
        values = lattice.table(np.clip(logs, -NEVER, NEVER), np.nan)
        for column in np.ndindex(logs.shape[1:]):
            table = values[(..., *column)]
            _, nearest_known = distance_transform_edt(np.isnan(table), return_indices=True)
            table[:] = table[tuple(nearest_known)]
        self._values = np.nan_to_num(values)

    @property
    def spacing(self) -> float:
        return float(self._lattice.spacing[0])

    def __call__(self, x: Array) -> Array:
        linear = self._interpolate(self._values, x)
        if not self._cubic:
            return linear
        cubic = self._interpolate(self._values, x, nodes=4)
        return np.where(np.abs(cubic - linear) < _SMOOTH, cubic, linear)

    def failed(self, x: Array) -> Mask:
        return self._interpolate(self._failed, x) > 0

    def covers(self, x: Array) -> Mask:
        places = self._lattice.place(x)
        within = ((places >= -1e-6) & (places <= np.subtract(self._lattice.used.shape, 1 - 1e-6))).all(axis=-1)
        return within & (self._interpolate(self._lattice.used, np.nan_to_num(x)) > 0)

    def _interpolate(self, table: Array, x: Array, nodes: int = 2) -> Array:
        """Lagrange's polynomial through so many of the nearest points along each axis."""
        shape = np.array(self._lattice.used.shape)
        places = np.clip(self._lattice.place(x).reshape(-1, len(shape)), 0, shape - 1)
        first = np.clip(places.astype(np.intp) - nodes // 2 + 1, 0, np.maximum(shape - nodes, 0))
        offsets = places - first
        weights = [np.prod([(offsets - j) / (i - j) for j in range(nodes) if j != i], axis=0) for i in range(nodes)]
        total = np.zeros((len(places), *table.shape[len(shape) :]))
        for node in np.ndindex((nodes,) * len(shape)):
            weight = np.prod([weights[i][:, axis] for axis, i in enumerate(node)], axis=0)
            cells = np.minimum(first + node, shape - 1)
            total += (weight * table[tuple(cells.T)].T).T
        return total.reshape(x.shape[:-1] + total.shape[1:])
