"""A regular grid, of which only some points may be in use, and the times that were found on one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt, map_coordinates

from gctutor.core.errors import GCTutorError
from gctutor.core.inputs import Array, Indices

MAX_POINTS = 2e6  # in a grid's box: no chain on more could be solved, so they are never laid out
NEVER = 1e100  # stands for ln ∞, which could not be interpolated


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
        table = np.full(self.used.shape, elsewhere, values.dtype)
        table[self.used] = values
        return table


class GridTimes:
    """ln E[τ] as one grid gives it, interpolated. Where that grid failed, it is the nearest value that did not."""

    def __init__(self, lattice: Lattice, log_times: Array, order: int) -> None:
        self.order = order  # the error falls like this power of the spacing
        self._lattice = replace(lattice)  # without its cached arrays
        self._failed = lattice.table(np.isnan(log_times), False)
        values = lattice.table(np.clip(log_times, -NEVER, NEVER), np.nan)
        _, nearest_known = distance_transform_edt(np.isnan(values), return_indices=True)
        self._values = np.nan_to_num(values[tuple(nearest_known)])

    @property
    def spacing(self) -> float:
        return float(self._lattice.spacing[0])

    def __call__(self, x: Array) -> Array:
        return self._interpolate(self._values, x)

    def failed(self, x: Array) -> Array:
        return self._interpolate(self._failed.astype(float), x) > 0

    def covers(self, x: Array) -> Array:
        places = self._lattice.place(x)
        within = ((places >= -1e-6) & (places <= np.subtract(self._values.shape, 1 - 1e-6))).all(axis=-1)
        return within & (self._interpolate(self._lattice.used.astype(float), np.nan_to_num(x)) > 0)

    def _interpolate(self, table: Array, x: Array) -> Array:
        places = self._lattice.place(x).reshape(-1, table.ndim).T
        return map_coordinates(table, places, order=1, mode="nearest").reshape(x.shape[:-1])
