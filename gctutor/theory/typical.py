"""What the hierarchy of cycles says beyond the mean: the typical run, restarts and cooling.

A run from p visits j with a chance of about exp(−reduced distance/η), and then takes about exp(depth(j)/η) steps to get
away for good. The mean weighs the one against the other. A typical run feels only the nodes at distance zero.
These are results for finite chains (Freidlin and Wentzell; Hajek), and are not in the paper.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, csgraph_from_dense, dijkstra

from gctutor.core.inputs import Array, Indices, Mask
from gctutor.theory.cycles import Cycles, Edge, chain


class Reading(NamedTuple):
    """An exponent, and the edges whose costs it rests on. A later group matters only if the earlier ones are right."""

    value: float
    edges: Iterable[list[Edge]]


def slowest_likely(costs: Array, is_target: Mask, start: int, *, tie: float) -> Reading:
    """The depth of the deepest node that a share of the runs visits, which does not vanish with η."""
    cycles = Cycles(costs, is_target)
    likely = _likely(cycles, costs, tie)
    return Reading(_deepest(cycles, likely, start)[0], _edges_on_the_way(likely, start))


def quickest_likely(costs: Array, is_target: Mask, start: int, *, tie: float) -> Reading:
    """The least wait on any likely route. It differs from `slowest_likely` only where two routes tie."""
    cycles = Cycles(costs, is_target)
    likely = _likely(cycles, costs, tie)
    for wait in np.unique(cycles.waits[cycles.waits >= cycles.waits[start]]):
        distances, _ = _tree(np.where(cycles.waits[:, None] <= wait, likely, np.inf), start)
        if np.isfinite(distances[is_target]).any():
            return Reading(float(wait), _edges_on_the_way(likely, start))
    return Reading(np.inf, _edges_on_the_way(likely, start))


def deepest_possible(costs: Array, is_target: Mask, start: int) -> Reading:
    """The depth of the deepest node that can be reached at any cost."""
    cycles = Cycles(costs, is_target)
    depth, route = _deepest(cycles, cycles.reduced, start)
    return Reading(depth, [[*cycles.chosen, *pairwise(route)]])


def with_restarts(costs: Array, is_target: Mask, start: int, *, period: float) -> Reading:
    """A restart every exp(period/η) steps acts as one more edge, of that cost, from every node to the start."""
    matrix = costs.copy()
    matrix[:, start] = np.minimum(matrix[:, start], period)
    cycles = Cycles(matrix, is_target)
    used = [*cycles.chosen, *pairwise(cycles.route(start))]
    return Reading(float(cycles.energies[start]), [[edge for edge in used if matrix[edge] == costs[edge]]])


def _likely(cycles: Cycles, costs: Array, tie: float) -> Array:
    """The reduced costs, made infinite unless they are within a share `tie` of nothing."""
    return np.where(cycles.reduced <= tie * np.where(np.isfinite(costs), costs, 0), cycles.reduced, np.inf)


def _deepest(cycles: Cycles, lengths: Array, start: int) -> tuple[float, list[int]]:
    """The greatest depth that can be reached, and the way there."""
    distances, before = _tree(lengths, start)
    depths = cycles.depth.copy()
    depths[cycles.stuck] = np.inf
    end = int(np.where(np.isfinite(distances), depths, -1).argmax())
    return float(depths[end]), chain(before, end)


def _tree(lengths: Array, start: int) -> tuple[Array, Indices]:
    distances, before = dijkstra(
        csgraph_from_dense(lengths, null_value=np.inf), indices=start, return_predecessors=True
    )
    return distances, before


def _edges_on_the_way(likely: Array, start: int) -> Iterator[list[Edge]]:
    """The likely edges out of each node that they lead to, nearest first. The rest of the graph plays no part."""
    for node in breadth_first_order(np.isfinite(likely), start, return_predecessors=False).tolist():
        yield [(node, head) for head in np.flatnonzero(np.isfinite(likely[node])).tolist()]
