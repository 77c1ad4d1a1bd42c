"""Improve a path by dynamic programming in a shrinking tube, which needs no derivative and minds no kink."""

import numpy as np
from numba import njit

SHIFTS = np.array([0.0, -1.0, 1.0])
MOST_SEGMENTS = 400
SETTLED = 1e-3  # the change on doubling the segments, three times the error that is left


@njit(cache=True)
def _best_shifts(costs):
    """The cheapest choice of a shift at each node, the ends unshifted; costs[k, a, b] is that of segment k."""
    total, came = np.full(3, np.inf), np.zeros((len(costs), 3), np.int64)
    total[0] = 0
    for k in range(len(costs)):
        new = np.full(3, np.inf)
        for a in range(3):
            for b in range(3):
                if total[a] + costs[k, a, b] < new[b]:
                    new[b], came[k, b] = total[a] + costs[k, a, b], a
        total = new
    choice = np.zeros(len(costs) + 1, np.int64)
    for k in range(len(costs) - 1, -1, -1):
        choice[k] = came[k, choice[k + 1]]
    return choice, total[0]


def path_cost(model, path, cap):
    return model.cost((path[1:] + path[:-1]) / 2, np.diff(path, axis=0), cap).sum()


def _subdivided(path, pieces):
    places = np.linspace(0, len(path) - 1, pieces * (len(path) - 1) + 1)
    return np.column_stack([np.interp(places, np.arange(len(path)), axis) for axis in path.T])


def _respaced(path, frame, segments):
    length = np.r_[0, np.cumsum(np.hypot(*(np.diff(path, axis=0) @ frame).T))]
    even = np.linspace(0, length[-1], segments + 1)
    return np.column_stack([np.interp(even, length, axis) for axis in path.T]), length[-1] / segments


def _relaxed(model, path, frame, segments, cap, widths):
    """Respace the path, then move its nodes sideways by each of the `widths`, given in segments, while that pays."""
    path, spacing = _respaced(path, frame, segments)
    tangent = np.gradient(path, axis=0) @ frame
    normal = (tangent[:, ::-1] * [1, -1] / (np.hypot(*tangent.T)[:, None] + 1e-300)) @ np.linalg.inv(frame)
    cost, nodes = path_cost(model, path, cap), np.arange(segments + 1)
    for width in widths:
        for _ in range(12):
            tube = path[:, None] + width * spacing * SHIFTS[:, None] * normal[:, None]
            tails, heads = tube[:-1, :, None], tube[1:, None, :]
            choice, new = _best_shifts(model.cost((tails + heads) / 2, heads - tails, cap, 1e-5))
            path, gain, cost = tube[nodes, choice], cost - new, new
            if gain <= 2e-5 * cost:
                break
    return path, cost


def polished(model, path, frame, segments, cap, scale, effort):
    """A locally cheapest path near the given one, its cost, and the uncertainty of that.

    Lengths are measured after multiplying by `frame`. Costs far below `scale` need no relative accuracy.
    """
    fine, cost = 3.0 ** -np.arange(2, 7), np.inf
    for _ in range(8):  # nodes bunch up as the path moves, so it is respaced until it rests
        last, (path, cost) = cost, _relaxed(model, path, frame, segments, cap, [0.3, 0.1, 0.03])
        if cost > 0.997 * last:
            break
    path, cost = _relaxed(model, path, frame, segments, cap, fine)
    while True:
        segments *= 2
        last, (path, cost) = cost, _relaxed(model, path, frame, segments, cap, fine)
        doubt = abs(cost - last)
        if doubt * effort**2 <= SETTLED * max(cost, 0.1 * scale) or 2 * segments > MOST_SEGMENTS * effort:
            break
    if model.bounded and effort > 1:  # at a kink, the nodes can zigzag to where the midpoint rule is too kind
        path = _subdivided(path, 4)
        cost = max(cost, path_cost(model, path, cap))
    if not model.bounded or path_cost(model, path, 64 * cap) <= cost + SETTLED * max(cost, 0.1 * scale):
        return path, cost, doubt
    # The path leans on the cap. Its cost settles as the cap is raised, unless it takes an impossible step.
    for factor in (8, 64):
        last, (path, cost) = cost, _relaxed(model, path, frame, segments, factor * cap, fine)
        if cost > 3 * last:
            return path, np.inf, 0.0
    return path, cost, doubt + abs(cost - last)
