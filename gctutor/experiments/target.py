"""The set that SGD has to reach."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gctutor._inputs import Array
from gctutor.landscapes.components import Component
from gctutor.landscapes.newton import norm


class Target(NamedTuple):
    """A union of small flat discs, which are plain points except along a curve or surface of critical points."""

    centers: Array  # (n, dim)
    tangents: Array  # (n, dim, dim): the projection on each disc's plane
    radii: Array  # (n,)

    @classmethod
    def of(cls, components: Iterable[Component]) -> "Target":
        parts = [(c.points, *_discs(c.points)) for c in components]
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def distance(self, x: Array) -> Array:
        """From points of shape (..., dim)."""
        nearest = np.full(x.shape[:-1], np.inf)
        for center, tangent, radius in zip(*self, strict=True):
            offset = x - center
            if radius:
                along = offset @ tangent
                offset -= along * (radius / np.maximum(norm(along), radius))[..., None]
            nearest = np.minimum(nearest, norm(offset))
        return nearest


def _discs(points: Array) -> tuple[Array, Array]:
    """Fit each sample's tangent plane to its neighbours, and make its disc wide enough to meet theirs."""
    count, dim = points.shape
    if count == 1:
        return np.zeros((1, dim, dim)), np.zeros(1)
    distances, neighbours = KDTree(points).query(points, min(count, 3 * dim + 1))
    offsets = points[neighbours] - points[neighbours].mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(np.swapaxes(offsets, 1, 2) @ offsets)
    axes = axes * (variances > 0.1 * variances[:, -1:])[:, None, :]
    return axes @ np.swapaxes(axes, 1, 2), distances[:, min(count - 1, 3)] / 2
