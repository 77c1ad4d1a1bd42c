"""The gradient flow, followed from many points at once until each reaches a critical component."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from gctutor._inputs import Array, Indices, Mask
from gctutor.errors import warn
from gctutor.landscapes.components import Component
from gctutor.landscapes.critical import RESOLUTION
from gctutor.landscapes.newton import eigh, norm
from gctutor.landscapes.sampling import grid

if TYPE_CHECKING:
    from gctutor.landscapes.landscape import Landscape

NOWHERE = -1  # the end of a flow that leaves the box for good, or stops at no known component
_MAX_STEPS = 1500


class Flow:
    def __init__(self, landscape: "Landscape", components: Sequence[Component]) -> None:
        self.landscape, self.components = landscape, components
        self._center, self._widths = landscape.box.mean(axis=1), landscape._widths
        self._samples = np.vstack([c.points for c in components] or [np.full(landscape.dim, 1e120)])
        self._owner = np.repeat(np.arange(len(components)), [len(c.points) for c in components])
        self._tree = KDTree(self._samples / self._widths)
        # The distance from each component to the nearest other one, as a fraction of the box.
        self.room = np.minimum(
            self._tree.query([c.point / self._widths for c in components] or self._samples, 2)[0][:, 1], 0.2
        )
        self._longest_step = 0.03 if len(components) < 30 else max(float(np.median(self.room)) / 2, 1e-3)

    def capture_radius(self, index: int, sink: str = "minimum") -> float:
        """How near counts as arrived. A flow must come very near a saddle, since most only pass by."""
        component = self.components[index]
        if component.degenerate:
            return 1.5 * max(component._spacing, RESOLUTION)
        return float(self.room[index] * (0.03 if component.kind == sink else 1e-4))

    def ends(self, starts: Array, tolerance: float = 1e-6) -> Indices:
        """The index of the component at which the flow from each start ends."""
        return self.follow(starts, tolerance=tolerance)[0]

    def paths(self, starts: Array, *, uphill: bool = False) -> tuple[Indices, list[Array]]:
        """The ends, and the points on the way to them."""
        trail: list[tuple[Indices, Array]] = [(np.arange(len(starts)), starts)]
        ends, _ = self.follow(starts, uphill=uphill, trail=trail)
        owners, points = (np.concatenate(parts) for parts in zip(*trail, strict=True))
        order = np.argsort(owners, kind="stable")
        return ends, np.split(points[order], np.cumsum(np.bincount(owners))[:-1]) if len(starts) else []

    def follow(
        self,
        starts: Array,
        *,
        uphill: bool = False,
        tolerance: float = 1e-6,
        margin: float = 1.0,
        trail: list[tuple[Indices, Array]] | None = None,
    ) -> tuple[Indices, Array]:
        """The ends and last points. A flow is given up once it is more than `margin` boxes outside the box."""
        sign, sink, margin = (-1.0, "maximum", 0.02) if uphill else (1.0, "minimum", margin)
        radii = np.array([self.capture_radius(i, sink) for i in range(len(self.components))])[self._owner]
        ends, last = np.full(len(starts), NOWHERE), starts.copy()
        active, x, time = np.arange(len(starts)), starts, np.full(len(starts), np.inf)
        with np.errstate(all="ignore"):
            for _ in range(_MAX_STEPS):
                going = np.abs((x - self._center) / self._widths).max(axis=1) <= 0.5 + margin
                if len(radii):
                    distance, nearest = self._tree.query(np.where(going[:, None], x, 0) / self._widths)
                    arrived = going & (distance <= radii[nearest])
                    ends[active[arrived]] = self._owner[nearest[arrived]]
                    if trail is not None:
                        trail.append((active[arrived], self._samples[nearest[arrived]]))
                    going &= ~arrived
                going &= time > 0
                active, x, time = active[going], x[going], time[going]
                if len(active) == 0:
                    break
                x, time, moved = self._step(x, time, sign, tolerance)
                last[active] = x
                if trail is not None:
                    trail.append((active[moved], x[moved]))
            else:
                warn(f"The gradient flow from {len(active)} point(s) had not settled after {_MAX_STEPS} steps.")
        return ends, last

    def _step(self, x: Array, time: Array, sign: float, tolerance: float) -> tuple[Array, Array, Mask]:
        """One adaptive exponential Rosenbrock step of order 3. It is exact for a quadratic f, however stiff.

        Returns the new points, the next time steps (zero where the flow has stopped) and which points moved.
        """
        gradient, hessian = sign * self.landscape.gradient(x), sign * self.landscape.hessian(x)
        broken = ~np.isfinite(hessian.sum(axis=(1, 2)) + gradient.sum(axis=1))
        rates, axes = eigh(np.where(broken[:, None, None], 0, hessian))
        along = np.einsum("nik,ni->nk", axes, gradient)
        time = np.where(np.isinf(time), 1e-3 / norm(gradient / self._widths), time)
        time = np.minimum(time, 2 / np.abs(np.minimum(rates.min(axis=1), 0)))
        z = -time[:, None] * rates
        small = np.abs(z) < 1e-3
        phi1 = np.where(small, 1 + z / 2 + z * z / 6, np.expm1(z) / z)
        phi3 = np.where(small, 1 / 6, ((phi1 - 1) / z - 0.5) / z)
        move = -np.einsum("nik,nk->ni", axes, time[:, None] * phi1 * along)
        bend = sign * self.landscape.gradient(x + move) - gradient - np.einsum("nij,nj->ni", hessian, move)
        correction = -np.einsum("nik,nk->ni", axes, 2 * time[:, None] * phi3 * np.einsum("nik,ni->nk", axes, bend))
        length, error = norm(move / self._widths), norm(correction / self._widths)
        slack = np.fmin(np.cbrt(np.minimum(30 * tolerance, 0.1 * length) / error), self._stride(x) / length)
        slack = np.where(np.isfinite(error), slack, 0)
        moved = slack >= 1
        stopped = broken | ~np.isfinite(time) | (length < 1e-14)
        time = np.where(stopped, 0, time * np.clip(0.8 * slack, 0.2, 4))
        return np.where((moved & ~stopped)[:, None], x + move + correction, x), time, moved

    def _stride(self, x: Array) -> Array:
        """The longest step allowed at each point: none may jump over a bump."""
        outside = np.maximum(np.abs((x - self._center) / self._widths).max(axis=1) - 0.5, 0)
        stride, bumps = self._longest_step + outside / 2, self.landscape._bump_table
        if len(bumps):
            clearance = np.maximum(norm(x[:, None] - bumps[:, 2:]) - 0.7 * bumps[:, 1], 0.3 * bumps[:, 1])
            stride = np.minimum(stride, clearance.min(axis=1) / self._widths.max())
        return stride

    def basin_map(self, coarse: tuple[int, int], levels: int) -> Indices:
        """The ends from a 2-D grid, doubled `levels` times. New flows are followed only near a border."""
        box = self.landscape.box
        labels = self.ends(grid(box, coarse).reshape(-1, 2), 1e-4).reshape(coarse)
        for _ in range(levels):
            shape = (2 * labels.shape[0] - 1, 2 * labels.shape[1] - 1)
            labels = labels.repeat(2, axis=0).repeat(2, axis=1)[: shape[0], : shape[1]]
            unsure = ndimage.maximum_filter(labels, 3) != ndimage.minimum_filter(labels, 3)
            for component in self.components:  # a basin may be too small for the coarser grid to have seen it
                i, j = np.rint((component.point - box[:, 0]) / self._widths * np.subtract(shape, 1)).astype(int)
                unsure[max(i - 2, 0) : i + 3, max(j - 2, 0) : j + 3] = True
            unsure[::2, ::2] = False
            labels[unsure] = self.ends(grid(box, shape)[unsure], 1e-4)
        return labels
