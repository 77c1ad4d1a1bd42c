"""Finds the critical components of a landscape."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial import KDTree, distance_matrix

from gctutor._inputs import Array, Indices, Mask, frozen
from gctutor.errors import GCTutorError
from gctutor.landscapes.components import Component, Components, Kind
from gctutor.landscapes.newton import UnitLandscape, newton_step, norm
from gctutor.landscapes.sampling import directions, spread

MAX_COMPONENTS = 2000
MAX_STARTS = 1 << 17
RESOLUTION = 2e-3  # degenerate roots closer than this fraction of the box are one component
_MAX_SAMPLES = 2500  # of the curves and surfaces of critical points


@dataclass
class _Piece:
    points: Array
    kind: Kind
    degenerate: bool = False
    spacing: float = 0.0


class Search:
    """Multi-start Newton search. Each call of `widen` tries as many new starts as all earlier calls together."""

    def __init__(self, unit: UnitLandscape) -> None:
        self.unit, self.starts = unit, 0
        self.regular = self.degenerate = np.empty((0, unit.dim))
        self.plateau = False
        around = spread(2 * unit.cube - 1, 48 * unit.dim)
        for _, radius, *center in unit.landscape._bump_table:
            self.try_from(unit.unit(center + radius * around), reach=radius / unit.widths.max() / 4)

    def widen(self) -> bool:
        """Search further, and say whether that found a new isolated point."""
        before, number = len(self.regular), self.starts or 512 * self.unit.dim
        self.try_from(spread(self.unit.cube, number, skip=self.starts))
        self.starts += number
        if len(self.regular) > 1:  # points that were missed tend to lie between those that were found
            neighbours = KDTree(self.regular).query(self.regular, min(len(self.regular), 2 * self.unit.dim + 3))[1]
            between = 0.55 * self.regular[:, None] + 0.45 * self.regular[neighbours[:, 1:]]
            self.try_from(between.reshape(-1, self.unit.dim), reach=0.02)
        return len(self.regular) > before

    def look_closer(self) -> None:
        """Search round the known points on ever smaller scales, for detail that is tiny beside the box."""
        offsets = np.geomspace(1e-6, 1e-2, 9)[:, None, None] * directions(self.unit.dim, 4)
        known = np.vstack([self.regular, self.degenerate])[:200]
        self.try_from((known[:, None, None] + offsets).reshape(-1, self.unit.dim), reach=0.01)

    def try_from(self, starts: Array, reach: float = 0.1) -> None:
        roots, found = self.unit.roots(starts, reach)
        roots = roots[found & _inside(roots)]
        if len(self.regular):
            roots = roots[KDTree(self.regular).query(roots)[0] > 1e-7]
        roots = _thin(roots, 1e-7)
        regular = self.unit.is_regular(roots)
        self.regular = np.vstack([self.regular, roots[regular]])
        if len(self.regular) > MAX_COMPONENTS:
            raise GCTutorError(f"f has more than {MAX_COMPONENTS:,} critical points in the box. Use a smaller box.")
        roots = roots[~regular]
        nearby = roots[:, None] + RESOLUTION * directions(self.unit.dim, 0)
        level = (norm(self.unit.gradient(nearby)) < 1e-150).all(axis=1)
        self.plateau |= bool(level.any())
        self.degenerate = _thin(np.vstack([self.degenerate, roots[~level]]), RESOLUTION / 2)

    def components(self) -> Components:
        curvatures = np.linalg.eigvalsh(self.unit.hessian(self.regular))
        pieces = [_Piece(point[None], _kind(signs)) for point, signs in zip(self.regular, curvatures, strict=True)]
        pieces += [self._degenerate_piece(group) for group in self._degenerate_groups()]
        order = _reading_order(np.array([piece.points[0] for piece in pieces]).reshape(-1, self.unit.dim))
        return Components(self._named(f"p{rank + 1}", pieces[i]) for rank, i in enumerate(order))

    def _named(self, name: str, piece: _Piece) -> Component:
        points = self.unit.point(piece.points)
        points = frozen(np.where(np.abs(points) < 1e-14 * self.unit.widths, 0.0, points))
        value = float(self.unit.landscape(points[0]))
        return Component(name, points[0], value, piece.kind, points, piece.degenerate, piece.spacing)

    def _degenerate_groups(self) -> list[Array]:
        """Split the degenerate roots into connected sets: cut their spanning tree where it leaves the critical set."""
        roots, spacing = self.degenerate, RESOLUTION
        if len(roots) == 0:
            return []
        while len(roots) > _MAX_SAMPLES:
            roots, spacing = _thin(roots, spacing), spacing * 1.5
        tree = minimum_spanning_tree(distance_matrix(roots, roots)).tocoo()
        joined = np.ones(len(tree.data), bool)
        for fraction in (0.382, 0.707):
            between = roots[tree.row] + fraction * (roots[tree.col] - roots[tree.row])
            landed, found = self.unit.roots(between)
            joined &= found & (norm(landed - between) < 0.2 * tree.data)
        tree.data *= joined | (tree.data < 2 * RESOLUTION)
        tree.eliminate_zeros()
        count, labels = connected_components(tree, directed=False)
        return [roots[labels == label] for label in range(count)]

    def _degenerate_piece(self, roots: Array) -> _Piece:
        if np.ptp(roots, axis=0).max() < 5 * RESOLUTION:
            point = roots[[np.argmin(norm(roots - roots.mean(axis=0)))]]
            return _Piece(point, self._degenerate_kind(point, 4 * RESOLUTION), True)
        points, spacing = self._fill(roots)
        # Represent the set by its left end, so that its name does not depend on which samples were found.
        left, found = self.unit.roots(
            np.r_[points[:, 0].min(), (points.min(axis=0) + points.max(axis=0))[1:] / 2][None]
        )
        if not found[0] or norm(points - left).min() > spacing:
            left = points[[np.argmin(points[:, 0])]]
        kind = self._degenerate_kind(points[:: len(points) // 12 + 1], 4 * RESOLUTION)
        return _Piece(np.vstack([left, points]), kind, True, spacing)

    def _fill(self, roots: Array) -> tuple[Array, float]:
        """Sample a curve or surface of roots without gaps, as finely as the limit on samples allows."""
        steps, spacing = directions(self.unit.dim, 4), RESOLUTION
        while True:
            points = frontier = _thin(roots, spacing)
            while len(frontier) and len(points) <= _MAX_SAMPLES:
                trials = (frontier[:, None] + 1.5 * spacing * steps).reshape(-1, self.unit.dim)
                landed, found = self.unit.roots(trials, reach=2 * spacing)
                landed = landed[found & _inside(landed) & (norm(landed - trials) < 2 * spacing)]
                frontier = _thin(landed[KDTree(points).query(landed)[0] > spacing], spacing)
                points = np.vstack([points, frontier])
            if len(points) <= _MAX_SAMPLES:
                return points, spacing
            roots, spacing = points, spacing * 2

    def _degenerate_kind(self, points: Array, radius: float) -> Kind:
        """Read the kind off the Hessian where it is curved, and off the slopes nearby where it is flat."""
        signs = []
        for point in points:
            curvatures, axes = np.linalg.eigh(self.unit.hessian(point))
            around = point + radius * directions(self.unit.dim, 0)
            flat = np.abs(curvatures) <= 1e-4 * np.abs(self.unit.hessian(around)).max()
            signs += list(curvatures[~flat])
            if not flat.any():
                continue
            outward, curved = directions(int(flat.sum()), 32) @ axes[:, flat].T, axes[:, ~flat]
            probes = point + radius * outward
            for _ in range(6 if curved.size else 0):  # follow the floor of a valley that bends
                hessian, gradient = curved.T @ self.unit.hessian(probes) @ curved, self.unit.gradient(probes) @ curved
                probes = probes - newton_step(hessian, gradient) @ curved.T
            slopes = np.einsum("ni,ni->n", self.unit.gradient(probes), outward)
            noise = 1e-11 * np.abs(curvatures).max() * radius if len(points) > 1 else 0
            signs += list(slopes[np.abs(slopes) > max(noise, 1e-9 * np.abs(slopes).max())])
        return _kind(np.array(signs))


def _kind(signs: Array) -> Kind:
    return "minimum" if (signs > 0).all() else "maximum" if (signs < 0).all() else "saddle"


def _inside(points: Array) -> Mask:
    return np.abs(points - 0.5).max(axis=1) <= 0.5 + 1e-9


def _thin(points: Array, radius: float) -> Array:
    """A subset in which no two points are within `radius`, keeping earlier points first."""
    first = np.unique(np.round(points * (4 / radius)), axis=0, return_index=True)[1]
    points = points[np.sort(first)]
    keep = np.ones(len(points), bool)
    pairs = KDTree(points).query_pairs(radius, output_type="ndarray")
    for earlier, later in pairs[np.argsort(pairs[:, 0], kind="stable")].tolist():
        if keep[earlier]:
            keep[later] = False
    return points[keep]


def _reading_order(points: Array) -> Indices:
    """By rising x, then y, and so on. Coordinates that differ only by rounding count as equal."""
    ranks = np.empty(points.shape, int)
    for axis, values in enumerate(points.T):
        order = np.argsort(values)
        ranks[order, axis] = np.cumsum(np.diff(values[order], prepend=-np.inf) > 1e-7)
    return np.lexsort(ranks.T[::-1])
