"""Stacks of polylines, of shape (paths, corners, dim)."""

from collections.abc import Sequence

import numpy as np

from gctutor.core.geometry import norm
from gctutor.core.inputs import Array


def stacked(lines: Sequence[Array], least: int) -> Array:
    """Polylines of any lengths as one stack. Sides are cut evenly until there are at least `least` corners."""
    corners = max(map(len, lines))
    if corners >= least:
        return np.array([line[np.minimum(np.arange(corners), len(line) - 1)] for line in lines])
    stack = stacked(lines, 0)
    cuts = np.linspace(0, 1, least // (corners - 1) + 1, endpoint=False)[:, None]
    inner = stack[:, :-1, None] + cuts * np.diff(stack, axis=1)[:, :, None]
    return np.concatenate([inner.reshape(len(stack), -1, stack.shape[-1]), stack[:, -1:]], axis=1)


def measured(paths: Array, scales: Array | float) -> Array:
    """The distance from the start to each corner, in units of the local scale, which is given at the corners."""
    scales = np.broadcast_to(scales, paths.shape[:-1])
    lengths = np.zeros(paths.shape[:-1])
    np.cumsum(2 * norm(np.diff(paths, axis=1)) / (scales[:, 1:] + scales[:, :-1]), axis=1, out=lengths[:, 1:])
    return lengths


def doubled(paths: Array) -> Array:
    """With a new corner in every side, on the cubic through the four corners round it."""
    ends = [3 * paths[:, [a]] - 3 * paths[:, [b]] + paths[:, [c]] for a, b, c in [(0, 1, 2), (-1, -2, -3)]]
    padded = np.concatenate([ends[0], paths, ends[1]], axis=1)
    result = paths.repeat(2, axis=1)[:, :-1]
    result[:, 1::2] = (9 * (paths[:, 1:] + paths[:, :-1]) - padded[:, 3:] - padded[:, :-3]) / 16
    return result


def resampled(paths: Array, lengths: Array, segments: int) -> Array:
    """The same polylines with their corners at equal steps of `lengths`."""
    offsets = 2.0 * np.arange(len(paths))[:, None]  # lays all paths along one axis, for one call of interp
    old, new = lengths / np.maximum(lengths[:, -1:], 1e-300) + offsets, np.linspace(0, 1, segments + 1) + offsets
    result = np.stack([np.interp(new, old.ravel(), paths[..., i].ravel()) for i in range(paths.shape[-1])], axis=-1)
    result[:, 0], result[:, -1] = paths[:, 0], paths[:, -1]
    return result
