"""Proofs that a cost is infinite. A minimiser that fails has shown nothing, so no answer is infinite without one.

Each proof is a surface between the start and the end that no sample's step crosses outwards:

- a flat *invariant subspace*, along which every sample's gradient lies, as when two hidden units are equal;
- on a line, a point at which no sample moves towards the end;
- in a plane, a closed curve, which is found as a cycle among the roadmap's points, and bent until it is tight;
- in any dimension, a level set of f on which the slope is too steep for the noise.

A surface is checked at finitely many points.

References
----------
J.-P. Aubin and A. Cellina, Differential Inclusions (1984), chapter 5, on sets that no solution leaves.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, vstack
from scipy.sparse.csgraph import breadth_first_order, connected_components
from scipy.sparse.linalg import spsolve

from gctutor.core.display import coordinates, listing
from gctutor.core.geometry import directions, flat, norm
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.functions.names import coordinate_names
from gctutor.oracles.laws.law import Law
from gctutor.theory.cycles import chain
from gctutor.theory.minimum_action.heteroclinic import HeteroclinicGraph
from gctutor.theory.minimum_action.mesh import resampled
from gctutor.theory.minimum_action.roadmap import Roadmap

_NONE = 1e-9  # of the largest: a singular value below this is rounding
_CLEAR = 1e-4  # of the largest: a direction with more than this is known well enough to be stepped along
_PROBES = 12  # random points of a subspace at which the gradients are tried, from near the origin to far from it
_ON = 1e-6  # of the box: a point this near a subspace is on it
_MOST_COPIES = 4000  # of a component, up to which each is looked at
_ON_A_LINE = 20_000  # points that are tried on a line
_ON_A_WALL = np.linspace(0, 1, 9)  # and where, on each straight piece of a closed curve
_NEIGHBOURS = 32  # points of the roadmap that such a piece may lead to
# A piece's *leak* is the top speed of any sample across it, over the noise's standard deviation. A cycle is sought
# with each of these in turn as the worst leak allowed. The camel's nearest things need 0.32.
_LEAKS = (0, 0.04, 0.08, 0.16, 0.32, 0.64)
_MARGIN = 1e-3  # bending aims this far below no leak, so that it gets there in finitely many steps
_CORNERS = (100, 200, 400, 800)  # of a curve that is bent, in turn. The last takes a fifth of a second
_PROGRESS = 0.75  # twice the corners about halve a leak that is due to them. One that keeps this share is real
_BENDS, _STALLED = 30, 1e4  # the steps in which a curve is bent, and the damping at which they have become too short
_NUDGE = 1e-6  # of a piece's length: the step of a finite difference
_RAYS, _ON_A_RAY, _LEVELS = 2000, 96, 64  # a level set is tried where it meets each ray from the start
_CURVES = 12  # closed curves that are sought for one question. Each takes up to half a second


@dataclass(frozen=True, eq=False)
class Subspace:
    """The smallest flat set through `origin` that SGD cannot leave. `rank` is that of the noise at the origin."""

    origin: Array
    basis: Array  # an orthonormal column for each direction of the set
    rank: int
    size: float  # of the box

    @classmethod
    def through(cls, law: Law, origin: Array) -> Subspace:
        """Adds the directions of the gradients at random points of the set, until they all lie along it."""
        dim, size = len(origin), float(np.ptp(law.landscape.box, axis=1).max())
        if not law.least_regularisation:  # it can make any move
            return cls(origin, np.eye(dim), dim, size)
        reach = np.geomspace(0.01, 0.3, _PROBES)[:, None] * size
        here = law.spanning_vectors(origin[None])[0]
        nearby = norm(law.spanning_vectors(origin + reach[0] * np.eye(dim)[:_PROBES])).max()
        axes, sizes = _span(here)
        if sizes[0] <= _NONE * nearby:
            return cls(origin, axes[:, :0], 0, size)
        rank = int((sizes > _NONE * sizes[0]).sum())
        basis = axes[:, sizes > _CLEAR * sizes[0]]
        rng = np.random.default_rng(0)
        while (known := basis.shape[1]) < dim:
            ways = rng.normal(size=(_PROBES, known)) @ basis.T
            there = law.spanning_vectors(origin + reach * ways / norm(ways)[:, None])
            vectors = np.concatenate([here[None], np.nan_to_num(there, posinf=0, neginf=0)])
            axes, sizes = _span(flat(vectors / (norm(vectors).max(axis=1)[:, None, None] + 1e-300)))
            if sizes[known] <= _NONE * sizes[0]:
                return cls(origin, basis, rank, size)
            basis = axes[:, : max(int((sizes > _CLEAR * sizes[0]).sum()), known + 1)]
        return cls(origin, np.eye(dim), rank, size)

    @property
    def dim(self) -> int:
        return self.basis.shape[1]

    @property
    def is_everything(self) -> bool:
        return self.dim == len(self.origin)

    def projected(self, points: Array) -> Array:
        return points if self.is_everything else self.origin + (points - self.origin) @ self.basis @ self.basis.T

    def holds(self, points: Array) -> Mask:
        if self.is_everything:
            return np.ones(points.shape[:-1], bool)
        return norm(points - self.projected(points)) <= _ON * self.size

    def explain(self, name: str) -> str:
        if self.dim == 0:
            return f"the noise vanishes at {name}"
        kept = listing(self._rules(), 12) or f"SGD in a subspace of dimension {self.dim}"
        return f"the noise at {name} has rank {self.rank} of {len(self.origin)}, and every sample keeps {kept}"

    def _rules(self) -> list[str]:
        """Coordinates that stay fixed, or equal up to sign, such as those of dead or equal hidden units."""
        names = coordinate_names(len(self.origin))
        rows = np.column_stack([self.basis, self.origin / self.size])
        is_free = norm(self.basis) > _ON
        is_zero = ~is_free & (norm(rows) <= _ON)
        rules = [" = ".join([*(names[i] for i in np.flatnonzero(is_zero)), "0"])] if is_zero.any() else []
        rules += [f"{names[i]} = {self.origin[i]:.4g}" for i in np.flatnonzero(~is_free & ~is_zero)]
        for i, row in enumerate(rows):
            is_opposite = norm(rows + row) <= _ON
            tied = np.flatnonzero(is_free & (is_opposite | (norm(rows - row) <= _ON)))
            if is_free[i] and len(tied) > 1:
                rules.append(" = ".join("−" * bool(is_opposite[j]) + names[j] for j in tied))
            is_free[tied] = False
        return rules


def _span(vectors: Array) -> tuple[Array, Array]:
    """Orthonormal columns for all of space, and how far the vectors reach along each, falling."""
    _, sizes, axes = np.linalg.svd(np.vstack([vectors, np.zeros((vectors.shape[1],) * 2)]), full_matrices=False)
    return axes.T, sizes


class Certificates:
    """`roadmaps` is shared with the search for paths, which fills it. It stays empty if there is no plane."""

    def __init__(self, graph: HeteroclinicGraph, roadmaps: list[Roadmap]) -> None:
        self._graph, self._law, self._roadmaps = graph, graph.law, roadmaps
        self._subspaces: dict[bytes, Subspace] = {}
        self._curves: list[Array] = []

    def subspace(self, point: Array) -> Subspace:
        if point.tobytes() not in self._subspaces:
            self._subspaces[point.tobytes()] = Subspace.through(self._law, point)
        return self._subspaces[point.tobytes()]

    def why_not(self, start: Array, name: str, ends: list[int] | Array) -> str:
        """Why no copy of some components, or none of some points, can be reached from a start. Or "" without proof."""
        subspace = self.subspace(start)
        points = self._copies_within(subspace, ends) if isinstance(ends, list) else ends
        if points is None:
            return ""
        if not subspace.holds(points).any():
            return subspace.explain(name)
        if not self.out_of_reach(start, points).all():
            return ""
        if subspace.dim == 1:
            barrier = self._barriers_on_a_line(subspace, points[subspace.holds(points)])[0]
            return f"no sample moves SGD past {coordinates(barrier)}"
        return f"there is a closed {'curve' if subspace.dim == 2 else 'surface'} that no sample carries SGD across"

    def out_of_reach(self, start: Array, ends: Array) -> Mask:
        """For each end, whether it is proved that no path leads there."""
        subspace = self.subspace(start)
        proved = ~subspace.holds(ends)
        if proved.all() or not self._law.least_regularisation:
            return proved
        with np.errstate(all="ignore"):
            if subspace.dim == 1:
                proved[~proved] = np.isfinite(self._barriers_on_a_line(subspace, ends[~proved])[:, 0])
                return proved
            if self._stays_in_the_plane(start):
                proved[~proved] = self._beyond_a_curve(start, ends[~proved])
            if not proved.all():
                proved[~proved] = self._beyond_a_level_set(subspace, ends[~proved])
        return proved

    def is_walled_off(self, start: Array, end: Array, *, seek: bool) -> bool:
        """A quick proof: by a closed curve that is known or, with `seek`, by a new one that needs no bending."""
        if not (seek or self._curves) or not self._stays_in_the_plane(start):
            return False
        start, end = self._roadmaps[0].plane.flattened(np.array([start, end]))
        if any(_is_beyond(curve, start, end[None]).all() for curve in self._curves):
            return True
        with np.errstate(all="ignore"):
            cycle = self._cycle_between(start, end, leak=0) if seek else None
        if cycle is None:
            return False
        self._curves.append(cycle)
        return bool(_is_beyond(cycle, start, end[None]).all())

    def _stays_in_the_plane(self, start: Array) -> bool:
        """Whether a run from the start moves in all of the roadmap's plane, and never leaves it."""
        if not self._roadmaps:
            return False
        subspace = self.subspace(start)
        return subspace.dim == 2 and bool(subspace.holds(self._roadmaps[0].points[-3:]).all())

    def _copies_within(self, subspace: Subspace, components: list[int]) -> Array | None:
        """The points of the components' copies that might lie in a subspace, or None if they cannot be listed."""
        graph, points = self._graph, [np.empty((0, len(subspace.origin)))]
        assert graph.survey is not None
        for component in (graph.components[j] for j in components):
            if subspace.dim == 0:
                continue
            if component.degenerate and not graph.survey.is_census:  # it may be a curve, of which one point is known
                return None
            if graph.symmetry.order == 1:
                points.append(component.points)
            elif self.subspace(component.point).dim <= subspace.dim:  # or its own subspace could not lie inside
                if component.copies > _MOST_COPIES:
                    return None
                points.append(graph.symmetry.copies(component.point, graph.survey.tolerance))
        return np.vstack(points)

    def _barriers_on_a_line(self, line: Subspace, ends: Array) -> Array:
        """For each end, a point on the way to it at which no sample moves onwards, or else NaN."""
        barriers = np.full(ends.shape, np.nan)
        for way in (line.basis[:, 0], -line.basis[:, 0]):
            distances = (ends - line.origin) @ way
            if distances.max() > 0:
                steps = np.linspace(0, distances.max(), _ON_A_LINE)
                x = line.origin + steps[:, None] * way
                is_barrier = self._law.top_speed(x, np.broadcast_to(way, x.shape)) <= 0
                if is_barrier.any():
                    barriers[distances > steps[is_barrier.argmax()]] = x[is_barrier.argmax()]
        return barriers

    def _leaks(self, tails: Array, heads: Array, places: Array = _ON_A_WALL) -> Array:
        """From left to right across some pieces in the plane: a row for each place, and a column for each piece."""
        plane, jumps = self._roadmaps[0].plane, heads - tails
        right = _turned_right(jumps) / norm(jumps)[:, None] @ plane.axes.T
        speeds = [self._law.top_speed(plane.lifted(tails + place * jumps), right) for place in places]
        return np.array(speeds) / np.sqrt(self._graph.variance)

    @cached_property
    def _jumps(self) -> tuple[Array, Indices, Indices, Array]:
        """The roadmap's points in the plane; and the tail, head and worst leak of each jump that may be of use."""
        roadmap = self._roadmaps[0]
        points = roadmap.plane.flattened(roadmap.points)
        tails, heads = roadmap.neighbours(_NEIGHBOURS)
        is_hopeful = self._leaks(points[tails], points[heads], _ON_A_WALL[:1])[0] <= _LEAKS[-1]
        tails, heads = tails[is_hopeful], heads[is_hopeful]
        leaks = self._leaks(points[tails], points[heads]).max(axis=0) if len(tails) else np.zeros(0)
        return points, tails, heads, leaks

    def _beyond_a_curve(self, start: Array, ends: Array) -> Mask:
        plane = self._roadmaps[0].plane
        start, ends = plane.flattened(start), plane.flattened(ends)
        proved = np.zeros(len(ends), bool)
        for known in self._curves:
            proved |= _is_beyond(known, start, ends)
        is_untried = ~proved
        for _ in range(_CURVES):
            if len(rows := np.flatnonzero(is_untried & ~proved)) == 0:
                break
            row = rows[np.argsort(norm(ends[rows] - start))[len(rows) // 2]]
            is_untried[row] = False
            cycles = (self._cycle_between(start, ends[row], leak) for leak in _LEAKS)
            cycle = next((cycle for cycle in cycles if cycle is not None), None)
            if cycle is not None and (curve := self._tightened(cycle)) is not None:
                self._curves.append(curve)
                proved |= _is_beyond(curve, start, ends)
        return proved

    def _cycle_between(self, start: Array, end: Array, leak: float) -> Array | None:
        """A cycle of jumps that crosses the straight line from start to end just once, with the start on its left."""
        points, tails, heads, leaks = self._jumps
        tails, heads = tails[leaks <= leak], heads[leaks <= leak]
        walls = csr_array((np.ones(len(tails)), (tails, heads)), shape=(len(points),) * 2)
        labels = connected_components(walls, connection="strong")[1]
        is_on_a_cycle = labels[tails] == labels[heads]
        tails, heads = tails[is_on_a_cycle], heads[is_on_a_cycle]

        jumps = points[heads] - points[tails]
        is_left = _cross(end - start, points - start) > 0
        has_start_on_left = _cross(jumps, start - points[tails]) > 0
        has_end_on_left = _cross(jumps, end - points[tails]) > 0
        crosses = (is_left[tails] != is_left[heads]) & (has_start_on_left != has_end_on_left)
        others = csr_array((np.ones((~crosses).sum()), (tails[~crosses], heads[~crosses])), shape=(len(points),) * 2)
        closing = crosses & has_start_on_left
        for head in np.unique(heads[closing]):
            reached, before = breadth_first_order(others, head)
            if len(ends := np.intersect1d(reached, tails[closing & (heads == head)])):
                return points[chain(before, ends[0])]
        return None

    def _tightened(self, curve: Array) -> Array | None:
        """A closed curve near this one that has no leak, if one is found."""
        if self._leaks(curve, np.roll(curve, -1, axis=0)).max() <= 0:
            return curve
        before = np.inf
        for corners in _CORNERS:
            closed = np.vstack([curve, curve[0]])
            curve, leak = self._bent(resampled(closed[None], norm(np.diff(closed, axis=0))[None], corners)[0, :-1])
            if leak <= 0:
                return curve
            if not leak < _PROGRESS * before:
                break
            before = leak
        return None

    def _bent(self, curve: Array) -> tuple[Array, float]:
        """The curve with its corners moved across it to lessen the sum of the squared leaks, and the worst one left.

        This is Levenberg and Marquardt's method. As in `newton`, the damping is that of a stretched string.
        """
        count, damping = len(curve), 1.0
        same = eye_array(count)
        following = eye_array(count, k=1) + eye_array(count, k=1 - count)  # takes each corner to the next
        string = (following - same).T @ (following - same) + same / count**2
        leaks = self._leaks(curve, following @ curve)
        for _ in range(_BENDS):
            if not 0 < leaks.max() < np.inf or damping > _STALLED:
                break
            heads = following @ curve
            across = _turned_right(heads - following.T @ curve) / 2
            counts = leaks > -_MARGIN
            by_tail = np.where(counts, self._leaks(curve + _NUDGE * across, heads) - leaks, 0) / _NUDGE
            by_head = np.where(counts, self._leaks(curve, heads + _NUDGE * following @ across) - leaks, 0) / _NUDGE
            slopes = vstack(
                [diags_array(a) + diags_array(b) @ following for a, b in zip(by_tail, by_head, strict=True)]
            )
            shifts = spsolve((slopes.T @ slopes + damping * string).tocsc(), -slopes.T @ _excess(leaks))
            trial = curve + shifts[:, None] * across
            trial_leaks = self._leaks(trial, following @ trial)
            is_better = norm(_excess(trial_leaks)) < norm(_excess(leaks))
            if is_better:
                curve, leaks = trial, trial_leaks
            damping *= 0.3 if is_better else 10
        return curve, float(leaks.max())

    def _beyond_a_level_set(self, subspace: Subspace, ends: Array) -> Mask:
        """The set must meet every ray from the start just once before f first falls, and hold each end outside it."""
        f, start = self._graph.landscape, subspace.origin
        # A way out is likeliest along a valley, so some of the rays point at the orbits, and at the ends themselves.
        aims = np.vstack([ends, subspace.projected(self._graph.orbit_points)]) - start
        rays = np.vstack([aims, directions(subspace.dim, _RAYS) @ subspace.basis.T])
        rays = np.nan_to_num(rays / norm(rays)[:, None])[norm(rays) > 0]
        distances = np.geomspace(1e-3, 4, _ON_A_RAY) * norm(ends - start).max()
        heights = f(start + distances[:, None] * rays[:, None])
        is_rising = np.logical_and.accumulate(np.diff(heights, prepend=f(start)) > 0, axis=1)
        ceiling = np.where(is_rising, heights, f(start)).max(axis=1).min()
        for level in np.linspace(f(start), ceiling, _LEVELS + 2)[1:-1] if ceiling > f(start) else ():
            above = (heights > level).argmax(axis=1)
            low, high = np.where(above > 0, distances[above - 1], 0), distances[above]
            for _ in range(12):  # bisection
                middle = (low + high) / 2
                is_above = f(start + middle[:, None] * rays) > level
                low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
            x = start + high[:, None] * rays
            slopes = f.gradient(x)
            if (self._law.top_speed(x, slopes / norm(slopes)[:, None]) <= 0).all():
                return norm(ends - start) > high[: len(ends)]
        return np.zeros(len(ends), bool)


def _excess(leaks: Array) -> Array:
    return np.maximum(leaks.ravel() + _MARGIN, 0)


def _turned_right(vectors: Array) -> Array:
    return vectors[:, ::-1] * [1, -1]


def _cross(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _is_beyond(curve: Array, start: Array, ends: Array) -> Mask:
    """A path crosses a tight curve only from right to left, so the curve's winding number never falls on it."""
    return _winding(curve, ends) < _winding(curve, start[None])


def _winding(curve: Array, points: Array) -> Array:
    """How many times a closed polygon goes anticlockwise round each point."""
    corners = (curve - points[:, None]) @ np.array([1, 1j])
    return np.rint(np.angle(np.roll(corners, -1, axis=1) / corners).sum(axis=1) / (2 * np.pi))
