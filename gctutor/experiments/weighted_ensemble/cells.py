"""Small cells that say where a walker is: how far along a valley, and how far to one side of it.

The points that are nearest to one node form a slab across the valley, its Voronoi cell. Each slab is cut into lanes,
along the direction in which a pilot run's walkers stray furthest from the node. So the cells are a grid in the plane,
and in many dimensions they ignore all but two directions.

References
----------
Adelman and Grabe (2013), Simulating rare events using a weighted ensemble-based string method, Journal of Chemical
Physics 138, 044105.
"""

import numpy as np

from gctutor.core.geometry import norm
from gctutor.core.inputs import Array, Indices

_CUTS = (0.02, 0.08, 0.2, 0.4, 0.6, 0.8, 0.92, 0.98)  # quantiles. The outer lanes are thin, to notice a swerve
LANES = len(_CUTS) + 1
_FEWEST_POINTS = 200  # in a slab that is cut into lanes: fewer would leave the outer ones all but empty
_AT_ONCE = 32_768  # distances that are worked out together, which then stay in the processor's cache


class Slabs:
    """The Voronoi cells of the nodes. Node 0 is the well, the strings' nodes follow, and then the other wells."""

    def __init__(self, well: Array, strings: list[Array], other_wells: list[Array]) -> None:
        self.nodes = np.vstack([well, *strings, *other_wells])
        self.strings = len(strings)
        lengths = [len(string) for string in strings]
        # The nodes at the bottom of another well: the last of each string, and then the other wells' own.
        self.far_wells = np.r_[np.cumsum(lengths), np.arange(1 + sum(lengths), len(self.nodes))]

        # A well counts as part of the string that comes nearest to it.
        on_strings = np.vstack(strings)
        nearest = [norm(on_strings - node).argmin() for node in self.nodes]
        self.string_of = np.repeat(np.arange(len(strings)), lengths)[nearest]

        # How far each node is along its string. The wells get zero.
        steps = [norm(np.diff(string, axis=0, prepend=well[None])) for string in strings]
        self.distances = np.concatenate([[0], *map(np.cumsum, steps), np.zeros(len(other_wells))])

        # |x − c|² = |x|² − 2 x·c + |c|², of which the first term is the same for every node c.
        offsets = self.nodes - well
        self._scores = np.vstack([-2 * offsets.T, norm(offsets) ** 2])

    def __call__(self, x: Array) -> Indices:
        """The nearest node to each point."""
        rows = np.ones((len(x), x.shape[1] + 1))
        rows[:, :-1] = x - self.nodes[0]
        size = _AT_ONCE // len(self.nodes) + 1
        parts = [(rows[first : first + size] @ self._scores).argmin(axis=1) for first in range(0, len(x), size)]
        return np.concatenate(parts)


class Lanes:
    """Fitted to some points, each given with its slab."""

    def __init__(self, nodes: Array, x: Array, slab: Indices) -> None:
        self._axes = np.zeros_like(nodes)
        self._cuts = np.full((len(_CUTS), len(nodes)), np.inf)
        counts = np.bincount(slab, minlength=len(nodes))
        by_slab = np.split(x[np.argsort(slab, kind="stable")], np.cumsum(counts)[:-1])
        for node in np.flatnonzero(counts >= _FEWEST_POINTS):
            offsets = by_slab[node] - nodes[node]
            widest = np.linalg.eigh(offsets.T @ offsets).eigenvectors[:, -1]
            self._axes[node] = widest
            self._cuts[:, node] = _between(np.sort(by_slab[node] @ widest))

    def cell(self, x: Array, slab: Indices) -> Indices:
        """The number of each point's cell, which is LANES × its slab + its lane."""
        aside = np.einsum("ni,ni->n", x, self._axes.take(slab, axis=0))
        lane = (aside > self._cuts.take(slab, axis=1)).sum(axis=0)
        return LANES * slab + lane


def _between(values: Array) -> Array:
    """The quantiles of sorted values, nudged off the values themselves so that rounding never decides a lane."""
    return np.quantile(values, _CUTS) + 1e-9 * (values[-1] - values[0])
