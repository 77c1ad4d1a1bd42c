"""Which moments of a run an animation shows: the waits pass quickly, and the crossings in slow motion."""

import numpy as np
from scipy.spatial import KDTree

from gctutor.core.inputs import Array, Indices
from gctutor.landscapes.landscape import Landscape

FRAMES = 150  # in an animation: some seconds' worth
_SLOW_SHARE = 0.65  # of the frames go to the crossings
_MOST_CROSSINGS = 3  # more would leave each too few frames to follow
_CORE = 0.1  # a point is in a well if it is no further than this share of the way to the next


def frames(points: Array, landscape: Landscape, count: int = FRAMES) -> Indices:
    """Rising indices into `points`, from the first to the last: at most `count` of them."""
    last = len(points) - 1
    slow = crossings(points, landscape)[-_MOST_CROSSINGS:]
    chosen = [np.linspace(0, last, max(round(count * (1 - _SLOW_SHARE * bool(slow))), 2))]
    for first, end in slow:
        margin = 0.15 * (end - first) + 2
        chosen.append(np.linspace(first - margin, end + margin, (count - len(chosen[0])) // len(slow)))
    return np.unique(np.concatenate(chosen).round().clip(0, last).astype(int))


def crossings(points: Array, landscape: Landscape) -> list[tuple[int, int]]:
    """For each move between wells, the indices of the last point in one and the first in the next.

    The way from the start into its first well counts too, and so does the way into the last, however far it got.
    """
    points = np.nan_to_num(points).clip(-1e100, 1e100)  # a run may have diverged
    places = _resting_places(points, landscape)
    if len(places) < 2:
        return []
    distances, nearest = KDTree(places).query(points, 2)
    gaps = np.square(places[nearest[:, 0]] - places[nearest[:, 1]]).sum(axis=1)
    in_well = distances[:, 1] ** 2 - distances[:, 0] ** 2 >= (1 - 2 * _CORE) * gaps
    wells = np.r_[nearest[0, 0] if in_well[0] else -1, nearest[1:, 0]]
    in_well[[0, -1]] = True
    visits = np.flatnonzero(in_well)
    return [(int(visits[k]), int(visits[k + 1])) for k in np.flatnonzero(np.diff(wells[visits]))]


def _resting_places(points: Array, landscape: Landscape) -> Array:
    """The minima or, where finding them all would be slow, where the run stayed, began and ended, if far apart."""
    if landscape.dim <= 2:
        return np.array([c.point for c in landscape.critical_components if c.kind == "minimum"])
    blocks = np.array_split(points[:: len(points) // 20_000 + 1], min(len(points), 12))
    middles = [np.median(block, axis=0) for block in blocks]
    jitter = np.median([np.linalg.norm(b - m, axis=1).mean() for b, m in zip(blocks, middles, strict=True)])
    candidates = np.array([*middles, points[-1], points[0]])
    apart = np.linalg.norm(candidates[:, None] - candidates, axis=-1)
    kept: list[int] = []
    for k in range(len(candidates)):
        if (apart[k, kept] > max(apart.max() / 4, 3 * jitter)).all():
            kept.append(k)
    return candidates[kept]
