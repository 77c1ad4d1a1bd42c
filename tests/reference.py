"""Values and methods that share no code with gctutor."""

from itertools import product

import numpy as np

# Roots of the camel's gradient, which lie on y = -0.4 x.
CAMEL_X = [-2.532996, -1.116429, 0, 0.893942, 2.078400]
CAMEL_F = [-7.247675, 1.590468, 0, 0.822553, -3.297124]


def end_of(node, following):
    """Where following the edges from a node stops, or None if it goes round for ever."""
    for _ in range(len(following) + 1):
        if node not in following:
            return node
        node = following[node]
    return None


def edge_sets(costs, senders):
    """Every choice of one edge for each sender that has no cycle, with its cost."""
    for heads in product(range(len(costs)), repeat=len(senders)):
        following = dict(zip(senders, heads, strict=True))
        if all(end_of(node, following) is not None for node in senders):
            yield following, sum(costs[i][j] for i, j in following.items())


def forest_cost(costs, targets):
    others = [i for i in range(len(costs)) if i not in targets]
    return min(cost for _, cost in edge_sets(costs, others))


def pruning_cost(costs, targets, p):
    others = [i for i in range(len(costs)) if i not in targets]
    return min(
        cost
        for root in others
        for following, cost in edge_sets(costs, [i for i in others if i != root])
        if end_of(p, following) == root
    )


def energies_by_elimination(costs, targets):
    """The exponents of a chain's mean hitting times, by state elimination in (min, +). Finite costs only."""
    costs = np.array(costs, float)
    np.fill_diagonal(costs, np.inf)
    others = [i for i in range(len(costs)) if i not in targets]
    wait, rows = np.zeros(len(costs)), {}
    for k in others:
        leave = costs[k].min()
        rows[k], wait[k] = costs[k] - leave, wait[k] + leave
        into = costs[:, k].copy()
        into[list(rows)] = np.inf
        wait, costs = np.maximum(wait, wait[k] - into), np.minimum(costs, into[:, None] + rows[k])
        costs[:, k] = np.inf
        np.fill_diagonal(costs, np.inf)
    energies = np.full(len(costs), -np.inf)
    for k in reversed(others):
        energies[k] = max(wait[k], (energies - rows[k]).max())
    return np.maximum(energies, 0)
