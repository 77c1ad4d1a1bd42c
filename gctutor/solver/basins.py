"""How much of a law on a grid lies in each minimum's basin under the gradient flow."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from gctutor.core.errors import GCTutorError
from gctutor.core.geometry import grid
from gctutor.core.inputs import Array, Indices
from gctutor.landscapes.flow import NOWHERE
from gctutor.landscapes.landscape import Landscape, survey_of
from gctutor.solver.lattice import Lattice

_PIXELS = 16  # along each axis of the first map of the basins
_ZOOM, _ZOOMS = 4, 2  # a pixel on a border is cut into this many along each axis, at most so many times
_SAMPLES = 4  # along each axis of a grid's cell, if a border may cross it
_NEGLIGIBLE = 1e-3  # of a share: well under the solver's aim, so this much may be given to the wrong basin
_FLOW_TOLERANCE = 1e-3  # the error that this leaves in a border is under the smallest pixel
_FAR = 10  # boxes: a flow is followed this far out, since hot noise takes SGD well outside a small box


class Basins:
    """Following the flow is slow. So in the plane it makes one map for all grids, fine only where SGD is found."""

    def __init__(self, landscape: Landscape) -> None:
        self._landscape = landscape
        self.minima = [c for c in landscape.critical_components if c.kind == "minimum"]
        self._map: tuple[Lattice, Indices] | None = None

    def shares(self, lattice: Lattice, masses: Array) -> Array:
        """For each minimum, given the mass at each state."""
        shares = self._on_line(lattice, masses) if self._landscape.dim == 1 else self._in_plane(lattice, masses)
        if shares[-1] > _NEGLIGIBLE:
            raise GCTutorError(
                "In the long run SGD spends part of its time in a well that lies outside the box. Widen the box."
            )
        return shares[:-1] / shares[:-1].sum()

    def _on_line(self, lattice: Lattice, masses: Array) -> Array:
        """Two basins meet at the highest point between their minima. The last entry is the mass in no basin."""
        x, h = lattice.points[:, 0], lattice.spacing[0]
        places = np.array([c.point[0] for c in self.minima])
        ends = np.sort(places)
        components = self._landscape.critical_components
        borders = [
            max((c for c in components if left <= c.point[0] <= right), key=lambda c: c.value).point[0]
            for left, right in pairwise(ends)
        ]
        slopes = self._landscape.gradient(lattice.points)[:, 0]
        low, high = self._landscape.box[0]
        first = x[(x < low) & (slopes > 0)].max(initial=-np.inf)  # beyond these, the flow leads away from the box
        last = x[(x > high) & (slopes < 0)].min(initial=np.inf)
        left_of = np.clip(0.5 + (np.array([first, *borders, last])[:, None] - x) / h, 0, 1)
        shares = np.diff(left_of, axis=0) @ masses
        return np.append(shares[np.searchsorted(ends, places)], (left_of[0] + 1 - left_of[-1]) @ masses)

    def _in_plane(self, lattice: Lattice, masses: Array) -> Array:
        if self._map is None:
            self._map = self._mapped(lattice, np.abs(masses))
        pixels, labels = self._map
        count = len(self.minima) + 1
        width = 2 * np.ceil(lattice.spacing / pixels.spacing / 2).astype(int) + 1
        nearest = pixels.nearest(lattice.points)
        is_mixed = _on_borders(labels, int(width.max())).ravel()[nearest]
        whole = np.bincount(labels.ravel()[nearest], masses * ~is_mixed, count)

        offsets = grid(np.tile([-0.5, 0.5], (2, 1)) * (1 - 1 / _SAMPLES), (_SAMPLES,) * 2).reshape(-1, 2)
        samples = lattice.position(lattice.cells[is_mixed, None] + offsets).reshape(-1, 2)
        parts = np.repeat(masses[is_mixed], len(offsets)) / len(offsets)
        return whole + np.bincount(labels.ravel()[pixels.nearest(samples)], parts, count)

    def _mapped(self, lattice: Lattice, masses: Array) -> tuple[Lattice, Indices]:
        """Pixels that cover the lattice, and the basin of each."""
        low = lattice.corner - lattice.spacing / 2
        size = lattice.spacing * lattice.used.shape
        wells = np.array([c.point for c in self.minima])
        labels = np.zeros((_PIXELS, _PIXELS), np.intp)
        unsure = np.ones(labels.shape, bool)
        for zoom in range(_ZOOMS + 1):
            spacing = size / labels.shape
            pixels = Lattice(lattice.axes, low + spacing / 2, spacing, np.ones(labels.shape, bool))
            labels[unsure] = self._ends(pixels.position(np.argwhere(unsure)))
            _, nearest = ndimage.distance_transform_edt(labels < 0, return_indices=True)
            labels = labels[tuple(nearest)]  # a point that flows to a saddle is on a border, so either side will do
            covered = np.flatnonzero(lattice.nearest(wells) >= 0)
            labels.flat[pixels.nearest(wells[covered])] = covered  # a basin may be smaller than a pixel
            unsure = _borders_that_matter(labels, _pixel_masses(pixels, lattice, masses), len(wells))
            if zoom == _ZOOMS or not unsure.any():
                break
            labels, unsure = (np.kron(table, np.ones((_ZOOM, _ZOOM), table.dtype)) for table in (labels, unsure))
        return pixels, labels

    def _ends(self, x: Array) -> Indices:
        """The number of the minimum that each point flows to, one more than the last for none, or −1 for a saddle."""
        flow = survey_of(self._landscape).flow
        numbers = {c.name: i for i, c in enumerate(self.minima)}
        table = np.array([*(numbers.get(c.name, -1) for c in flow.components), len(numbers)])
        ends = flow.follow(x, tolerance=_FLOW_TOLERANCE, margin=_FAR).ends
        return table[np.where(ends == NOWHERE, len(table) - 1, ends)]


def _on_borders(labels: Indices, width: int) -> Array:
    return ndimage.maximum_filter(labels, width) != ndimage.minimum_filter(labels, width)


def _pixel_masses(pixels: Lattice, lattice: Lattice, masses: Array) -> Array:
    """Roughly: a pixel may hold many of the lattice's points, or be a part of one's cell."""
    gathered = np.bincount(pixels.nearest(lattice.points), masses, len(pixels.points))
    at_centers = np.append(masses, 0)[lattice.nearest(pixels.points)]
    area = pixels.spacing.prod() / lattice.spacing.prod()
    return (gathered if (pixels.spacing >= lattice.spacing).all() else area * at_centers).reshape(pixels.used.shape)


def _borders_that_matter(labels: Indices, masses: Array, wells: int) -> Array:
    """The pixels on a border that are not negligible beside the basins on either side."""
    on_border = _on_borders(labels, 3)
    sure = np.bincount(labels[~on_border], masses[~on_border], wells + 1)
    sure[wells] = 1  # the mass in no basin has only to be small
    lightest_near = ndimage.minimum_filter(sure[labels], 3)
    return on_border & (masses * on_border.sum() > _NEGLIGIBLE * lightest_near)
