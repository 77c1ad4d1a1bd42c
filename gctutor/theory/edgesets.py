"""The definitions of a forest and a pruning, applied literally: to one edge set, or to every possible one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from gctutor.core.display import listing
from gctutor.core.errors import GCTutorError
from gctutor.core.inputs import Array, Mask
from gctutor.theory.cycles import Edge

MAX_CHOICES = 300_000


def broken_rule(edges: Sequence[Edge], is_target: Mask, start: int | None, names: Sequence[object]) -> str:
    """The first rule of a forest, or with `start` of a pruning, that the edges break; or "" if there is none."""
    following: dict[int, int] = {}
    for i, j in edges:
        if is_target[i]:
            return f"{names[i]} is a target, and a target has no outgoing edge."
        if following.setdefault(i, j) != j:
            return f"{names[i]} has two outgoing edges, and a node may have only one."
    for node in following:
        if _end(node, following) is None:
            *_, on_the_cycle = _walk(node, following)
            cycle = list(dict.fromkeys(_walk(on_the_cycle, following)))
            return f"{' → '.join(str(names[i]) for i in [*cycle, cycle[0]])} is a cycle, and cycles are not allowed."
    idle = [names[i] for i in np.flatnonzero(~is_target).tolist() if i not in following]
    if start is None:
        return f"{listing(idle)} still need{'s' * (len(idle) == 1)} an outgoing edge." if idle else ""
    if len(idle) != 1:
        found = f"{listing(idle)} have none" if idle else "all have one"
        return f"Exactly one non-target node must have no outgoing edge, and here {found}."
    if is_target[end := _end(start, following)]:
        return f"The path from {names[start]} reaches the target {names[end or 0]}. It must end at {idle[0]} instead."
    return ""


def every_edge_set(costs: Array, is_target: Mask, start: int | None) -> Iterator[list[Edge]]:
    """Every forest or, with `start`, every pruning, that uses only edges of finite cost."""
    others = np.flatnonzero(~is_target).tolist()
    options = {i: [j for j in np.flatnonzero(np.isfinite(costs[i])).tolist() if j != i] for i in others}
    # The nodes that get an edge: all the non-targets for a forest, and all but one dead end for a pruning.
    groups = [others] if start is None else [[i for i in others if i != dead_end] for dead_end in others]
    if sum(math.prod(len(options[i]) for i in group) for group in groups) > MAX_CHOICES:
        raise too_many()
    for group in groups:
        for choices in product(*(options[i] for i in group)):
            following = dict(zip(group, choices, strict=True))
            if any(_end(i, following) is None for i in group):  # a cycle
                continue
            if start is None or not is_target[_end(start, following)]:
                yield list(following.items())


def too_many() -> GCTutorError:
    return GCTutorError(
        f"This graph has more than {MAX_CHOICES:,} choices of edges, too many to list. "
        "forest() and pruning() find the cheapest without listing."
    )


def _walk(node: int, following: Mapping[int, int]) -> Iterator[int]:
    """Follow the edges for long enough either to stop or to have gone round a cycle."""
    yield node
    for _ in following:
        if node not in following:
            return
        yield (node := following[node])


def _end(node: int, following: Mapping[int, int]) -> int | None:
    *_, last = _walk(node, following)
    return None if last in following else last
