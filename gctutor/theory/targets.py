"""Costs for a run that ends at the targets: it can slip past one, as closely as it likes, but never cross one."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from gctutor.core.geometry import grid
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.landscapes.components import Component
from gctutor.theory.cycles import Edge

_MOST_CELLS = 400_000  # of the grid on which the sides of a curve or surface are told apart


class TargetCosts:
    """`matrix` adds to the direct costs the chains that brush targets, and removes the pairs that a target parts."""

    def __init__(self, direct: Array, is_target: Mask, sides: Array) -> None:
        self._is_target = is_target
        self.matrix = np.array(direct)
        self._via = np.full(direct.shape, -1)
        for target in np.flatnonzero(is_target).tolist():
            through = self.matrix[:, [target]] + self.matrix[target]
            np.fill_diagonal(through, np.inf)
            self._via[through < self.matrix] = target
            np.minimum(self.matrix, through, out=self.matrix)
        are_parted = (sides[:, None] != sides).any(axis=-1)
        self.matrix[are_parted & ~is_target & ~is_target[:, None]] = np.inf

    def transitions(self, i: int, j: int) -> list[Edge]:
        """The direct ones that make up an entry."""
        via = int(self._via[i, j])
        return [(i, j)] if via < 0 else [*self.transitions(i, via), *self.transitions(via, j)]

    def losses(self, energies: Array, reachable: Mask) -> tuple[Array, Indices]:
        """For a run that comes to each component, minus the energy that it has from there, and the node that gives it.

        That is the component's own, unless it is a target: a run that just misses a target can climb on from there.
        """
        losses, following = np.where(reachable, -energies, np.inf), np.arange(len(energies))
        climbs = self.matrix[self._is_target]
        onward = np.add(climbs, losses, out=np.full(climbs.shape, np.inf), where=climbs < np.inf)
        following[self._is_target], losses[self._is_target] = onward.argmin(axis=1), onward.min(axis=1)
        return losses, following


class Sides:
    """The pieces into which some components cut the box: by points on a line, rings in the plane, and so on."""

    def __init__(self, walls: list[Component], box: Array) -> None:
        self._cuts = np.sort([wall.point[0] for wall in walls]) if len(box) == 1 else None
        self._walls = [_Wall(wall.points, box) for wall in walls if len(box) > 1 and len(wall.points) > 1]

    def __call__(self, points: Array) -> Array:
        """A row for each point. Two points are on one side of every wall if their rows are equal."""
        if self._cuts is not None:
            return np.searchsorted(self._cuts, points)
        return np.array([wall.side(points) for wall in self._walls], int).reshape(len(self._walls), len(points)).T


class _Wall:
    """Cells round a curve or surface. Those near a sample are blocked, and the others fall into connected sets."""

    def __init__(self, samples: Array, box: Array) -> None:
        tree, dim = KDTree(samples), len(box)
        gap = float(tree.query(samples, min(len(samples), 2 * dim - 1))[0][:, -1].max())
        self._box = np.column_stack([samples.min(axis=0) - 4 * gap, samples.max(axis=0) + 4 * gap])
        # A wall that runs to the box's edge is taken to go on beyond it.
        edges = np.column_stack([samples.min(axis=0), samples.max(axis=0)])
        self._box = np.where(np.abs(edges - box) < 2 * gap, edges, self._box)
        cell = max(gap, (np.ptp(self._box, axis=1).prod() / _MOST_CELLS) ** (1 / dim))
        self._shape = np.maximum(np.ceil(np.ptp(self._box, axis=1) / cell).astype(int) + 1, 2)
        blocked = np.isfinite(tree.query(grid(self._box, tuple(self._shape)), distance_upper_bound=gap + cell / 2)[0])
        nearest_free = ndimage.distance_transform_edt(blocked, return_distances=False, return_indices=True)
        self._labels = ndimage.label(~blocked)[0][tuple(nearest_free)]

    def side(self, points: Array) -> Indices:
        unit = np.clip((points - self._box[:, 0]) / np.ptp(self._box, axis=1), 0, 1)
        return self._labels[tuple(np.rint(unit * (self._shape - 1)).astype(int).T)]
