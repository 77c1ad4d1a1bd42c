"""The transition graph of a landscape under a given noise."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gctutor.core import inputs
from gctutor.core.display import coordinates, listing
from gctutor.core.errors import GCTutorError, warn
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.landscapes.components import Component
from gctutor.landscapes.flow import NOWHERE
from gctutor.landscapes.landscape import Place, locate
from gctutor.landscapes.target import Targets, targets_of
from gctutor.oracles.base import Oracle, require_oracle
from gctutor.theory.cycles import Cycles, Edge
from gctutor.theory.edgesets import too_many
from gctutor.theory.graph import EdgeSet, Node, Reader, TransitionGraph
from gctutor.theory.passage import Passage
from gctutor.theory.routes.costs import Costs
from gctutor.theory.routes.explored.climbs import Climbs, costs_for
from gctutor.theory.routes.explored.treks import Trek, journeys_from
from gctutor.theory.routes.explored.wording import sealed_traps
from gctutor.theory.routes.influence import influence
from gctutor.theory.routes.journeys import CHUNK, warn_of_doubt
from gctutor.theory.routes.relaxation import TOLERANCE
from gctutor.theory.routes.sides import Sides
from gctutor.theory.routes.skeleton import Skeleton, is_unbiased
from gctutor.theory.routes.spokes import Spokes, sums

MAX_POINTS = 250_000

_LOCAL = (
    "Above two dimensions least-action paths come from local searches, so each such cost is an upper bound. "
    "If a cheaper path was missed, an energy can be off either way."
)


@dataclass(frozen=True)
class Bottleneck:
    r"""The trap and the barrier that set an exponent. The result of `LandscapeGraph.bottleneck`.

    .. math:: E(Q|p) = \text{escape} - \text{detour}

    Attributes
    ----------
    trap, summit : str
        The well that holds SGD back, and the component that it has to cross to get away for good.
    escape : float
        The cost of that crossing.
    detour : float
        How unlikely the trap is: a share of about exp(−detour/η) of the runs from p fall into it.

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.three_hump_camel(), sigma=50)
    >>> bottleneck = gc.transition_graph(oracle).bottleneck("p3")
    >>> bottleneck.trap, bottleneck.summit, round(bottleneck.escape, 5)
    ('p5', 'p2', 0.00391)
    """

    trap: str
    summit: str
    escape: float
    detour: float

    def __repr__(self) -> str:
        text = f"The climb from {self.trap} over {self.summit} costs {self.escape:.3g}"
        if self.detour:
            text += f", less {self.detour:.3g} because few runs ever reach {self.trap}"
        return text + "."


class LandscapeGraph(TransitionGraph):
    """The graph of a landscape under a given noise. The result of `gctutor.transition_graph`.

    It has every method of `TransitionGraph`, such as `TransitionGraph.energy`, and adds those that need the landscape.

    Examples
    --------
    >>> import gctutor as gc
    >>> graph = gc.transition_graph(gc.GaussianOracle(gc.landscapes.double_well(), sigma=5))
    >>> graph.nodes, graph.targets
    (('p1', 'p2', 'p3'), ('p1',))
    """

    _tie = 2 * TOLERANCE  # polished paths are no more exact

    def __init__(self, oracle: Oracle, targets: Targets) -> None:
        self._landscape = require_oracle(oracle)
        goals = targets_of(self._landscape, targets)
        require_unbiased(oracle)
        self._skeleton = Skeleton(oracle)
        self._costs, components = costs_for(self._skeleton), self._skeleton.components
        super().__init__(self._costs.matrix, goals, names=[c.name for c in components])
        self._sides = Sides(list(goals), self._landscape.box)
        self._node_sides = self._sides(np.array([c.point for c in components]))
        self._admitted_bound = False
        self._rebuild()

    @property
    def oracle(self) -> Oracle:
        """The landscape with its noise."""
        return self._skeleton.oracle

    def energy_from(self, x: Place) -> Any:
        r"""The exponent of the mean time from any point.

        .. math:: E(Q|x) = \max_{p ∉ Q} \, [E(Q|p) - B(x, p)]_+

        Parameters
        ----------
        x : str, Component or array_like, shape (..., dim)
            A critical component, one point, or up to 250,000 points.

        Returns
        -------
        float or ndarray, shape (...)
            E(Q|x) for each.

        Examples
        --------
        It is positive even in part of the target's own basin, since a few runs climb out into the trap:

        >>> import gctutor as gc
        >>> graph = gc.transition_graph(gc.GaussianOracle(gc.landscapes.double_well(), sigma=5))
        >>> graph.energy_from([[-0.9], [-0.3], [0.5]]).round(3)
        array([0.   , 0.041, 0.061])
        """
        if isinstance(x, str | Component):
            return self.energy(x)
        points = inputs.vectors(x, self._landscape.dim, "x")
        energies = self._gains(points.reshape(-1, self._landscape.dim))[0]
        return energies.reshape(points.shape[:-1]) if points.ndim > 1 else float(energies[0])

    def cost_from(self, x: Place, i: Node) -> float:
        """The cost of going from any point to a critical component.

        Parameters
        ----------
        x : str, Component or array_like
            The point.
        i : str or Component
            The component.

        Returns
        -------
        float
            B(x, i).

        Examples
        --------
        >>> import gctutor as gc
        >>> graph = gc.transition_graph(gc.GaussianOracle(gc.landscapes.double_well(), sigma=5))
        >>> round(graph.cost_from(0.5, "p3"), 3), round(graph.cost_from(0.5, "p1"), 3)
        (0.0, 0.026)
        """
        start = self._index(x) if isinstance(x, str | Component) else locate(self._landscape, x, "x")
        return self._journey(start, self._index(i))

    def bottleneck(self, p: Place) -> Bottleneck | None:
        """Name the trap and the barrier that set E(Q|p).

        Parameters
        ----------
        p : str, Component or array_like
            A critical component, or any point.

        Returns
        -------
        Bottleneck or None
            None if the exponent is zero.

        Raises
        ------
        GCTutorError
            If the trap cannot be left at any cost.

        Examples
        --------
        >>> import gctutor as gc
        >>> graph = gc.transition_graph(gc.GaussianOracle(gc.landscapes.double_well(), sigma=5))
        >>> graph.bottleneck("p3")
        The climb from p3 over p2 costs 0.0609.
        """
        if isinstance(p, str | Component):
            energy, start = self.energy(p), self._index(p)
        else:
            (energy,), (start,) = self._gains(locate(self._landscape, p, "p")[None])
        if energy == 0:
            return None
        cycles = self._settled([start])
        trap = cycles.route(start)[-1]
        way_out = cycles.exit_of(trap)
        if way_out is None:
            raise GCTutorError(f"There is no barrier to name: {self._nodes[trap]} cannot be left at any cost.")
        summit = max(way_out, key=lambda i: self._skeleton.components[i].value)
        escape = float(cycles.depth[trap])
        detour = float(escape - energy) if escape - energy > 1e-9 * escape else 0.0
        return Bottleneck(self._nodes[trap], self._nodes[summit], escape, detour)

    def sample_influence(self, p: Node) -> Array:
        r"""How much each sample of a `MinibatchOracle` adds to the exponent.

        .. math:: ∂E(Q|p) / ∂w_i \quad \text{at } w = 1

        The weight w counts the copies of a sample in the data set, so it sets both the chance of drawing it and its
        share of f. To first order, repeating a row adds its entry to the exponent. Where two routes tie the exponent
        has a kink, and this is the derivative along one of them.

        Parameters
        ----------
        p : str or Component
            The node to start from.

        Returns
        -------
        ndarray, shape (N,)
            Positive for the samples that hold the trap, and negative for those that free it. They add up to zero.

        Raises
        ------
        GCTutorError
            For any other oracle, or if the exponent is infinite.

        Examples
        --------
        The last sample pushes to the left, out of the trap:

        >>> import gctutor as gc
        >>> oracle = gc.MinibatchOracle.from_data("(x^2 - 1)^2 + a*x", {"a": [-4, 0, 5]}, [(-2, 2)])
        >>> gc.transition_graph(oracle).sample_influence("p3").round(2)
        array([ 0.17,  0.05, -0.22])
        """
        influence(self._costs, [])  # refuses another noise at once
        if np.isinf(energy := self.energy(p)):
            raise GCTutorError(f"The energy from {self._nodes[self._index(p)]} is infinite, so it has no derivative.")
        if energy == 0:
            return influence(self._costs, [])
        pruning, forest = (
            Counter(leg for i, j in edge_set.edges for leg in self._passage.legs(self._index(i), self._index(j)))
            for edge_set in (self.pruning(p), self.forest())
        )
        added, removed = (influence(self._costs, legs.elements()) for legs in (forest - pruning, pruning - forest))
        return added - removed

    def _gains(self, points: Array) -> tuple[Array, Indices]:
        """E(Q|x) for a list of points, and the component p that attains each."""
        if len(points) > MAX_POINTS or not np.isfinite(points).all():
            raise GCTutorError(f"x must hold at most {MAX_POINTS:,} points, with finite coordinates.")
        energies, others, nodes = np.zeros(len(points)), np.zeros(len(points)), np.zeros(len(points), int)
        sides, labels = np.unique(self._sides(points), axis=0, return_inverse=True)
        for label, side in enumerate(sides):
            reachable = (self._node_sides == side).all(axis=1) & ~self._is_target
            everyone = np.flatnonzero(labels.ravel() == label)
            for rows in np.split(everyone, range(CHUNK, len(everyone), CHUNK)):
                energies[rows], others[rows], nodes[rows] = self._gains_on_one_side(points[rows], reachable)
        arrived = np.isin(self._skeleton.component_at(points), np.flatnonzero(self._is_target))
        energies[arrived] = others[arrived] = 0
        if np.isinf(energies).any():
            self._report(self._settled().stuck)
        warn_of_doubt(energies, others, "the energy")
        return energies, nodes

    def _gains_on_one_side(self, points: Array, reachable: Mask) -> tuple[Array, Array, Indices]:
        """As `_gains`, with between them the energies that unconverged paths would allow."""
        if isinstance(self._costs, Climbs):
            known = self._settled(range(len(self._nodes))).energies
            self._admit_bound(self._costs.was_searched)
            gains, highs, nodes = zip(*(Trek(self._costs, x).gain(known) for x in points), strict=True)
            return np.array(gains), np.array(highs), np.array(nodes)
        spokes = Spokes(self._costs.legs, points, outward=True)
        if (spokes.bottoms == NOWHERE).any():
            place = coordinates(points[np.argmax(spokes.bottoms == NOWHERE)])
            raise GCTutorError(f"The gradient flow from {place} reaches no critical point in the box. Enlarge the box.")
        losses, first = spokes.cheapest(partial(self._losses, reachable), cap=0)
        self._admit_bound(spokes.was_searched)
        following = self._passage.losses(self._settled().energies, reachable)[1]
        passage, cycles = self._optimistic()
        other_losses = sums(spokes.optimistic, passage.losses(cycles.energies, reachable)[0]).min(axis=1)
        return np.maximum(-losses, 0), np.maximum(-other_losses, 0), following[first]

    def _losses(self, reachable: Mask, needed: Indices) -> Array:
        """`Passage.losses`, exact for the components that are needed."""
        while True:
            losses, following = self._passage.losses(self._settled().energies, reachable)
            gainful = needed[losses[needed] < 0]
            onward = [(i, j) for i, j in zip(gainful.tolist(), following[gainful].tolist(), strict=True) if i != j]
            if not (self._refine(onward) or self._refine(self._routes(following[gainful].tolist()))):
                return losses

    def _rebuild(self) -> None:
        self._passage = Passage(self._costs.matrix, self._is_target, self._node_sides)
        self._adopt(self._passage.matrix)
        self._version = self._costs.version

    def _optimistic(self) -> tuple[Passage, Cycles]:
        """The graph as it would be if every path that did not converge fell as far as it might."""
        if not self._costs.has_doubts:
            return self._passage, self._settled()
        passage = Passage(self._costs.optimistic, self._is_target, self._node_sides)
        return passage, Cycles(passage.matrix, self._is_target)

    def _refine(self, edges: list[Edge]) -> bool:
        self._costs.refine(leg for edge in edges for leg in self._passage.legs(*edge))
        if changed := self._version != self._costs.version:
            self._rebuild()
        return changed

    def _settled(self, starts: Sequence[int] = ()) -> Cycles:
        with self._costs.watched():
            return self._cycles if self._is_doomed(starts) else super()._settled(starts)

    def _is_doomed(self, starts: Sequence[int]) -> bool:
        """Whether every start can fall into a trap with no way out. Then no other cost matters."""
        if not isinstance(self._costs, Climbs):
            return False
        self._costs.rule_out()
        self._refine([])
        stuck, others = self._cycles.stuck, [i for i in starts if not self._is_target[i]]
        doomed = bool(stuck) and self._costs.lead_to(others, stuck)
        self._refine([])
        return doomed

    def _energies(self, starts: Sequence[int]) -> Array:
        energies = super()._energies(starts)
        warn_of_doubt(energies, self._optimistic()[1].energies[list(starts)], "the energy")
        self._admit_bound(self._costs.was_searched)
        return energies

    def _start(self, p: Node) -> int:
        if isinstance(p, str | Component | int | np.integer):
            return self._index(p)
        if not (basin := self._landscape.basin(point := locate(self._landscape, p))):
            raise GCTutorError(f"The gradient flow from {coordinates(point)} reaches no critical point in the box.")
        return self._index(basin)

    def _read(self, reader: Reader, start: int) -> float:
        with self._costs.watched():
            value = super()._read(reader, start)
        if self._costs.has_doubts:
            warn_of_doubt(value, reader(self._optimistic()[0].matrix, self._is_target, start).value, "the exponent")
        self._admit_bound(self._costs.was_searched)
        return value

    def _edge_set(self, edges: list[Edge] | None, costs: Array) -> EdgeSet:
        result = super()._edge_set(edges, costs)
        if edges and self._costs.has_doubts and costs is self._matrix:
            warn_of_doubt(result.cost, super()._edge_set(edges, self._optimistic()[0].matrix).cost, "the cost")
        return result

    def _cost(self, i: int, j: int) -> float:
        return self._journey(i, j)

    def _journey(self, start: int | Array, end: int) -> float:
        journeys = journeys_from(self._costs, start)
        cost, low = journeys.to_component(end)
        warn_of_doubt(cost, low, "the cost")
        self._admit_bound(journeys.was_searched)
        return cost

    def _admit_bound(self, searched: bool) -> None:
        if searched and self._landscape.dim > 2 and not self._admitted_bound:
            self._admitted_bound = True
            warn(_LOCAL)

    def _report(self, stuck: list[int]) -> None:
        if isinstance(self._costs, Climbs):
            sealed, proof = sealed_traps(self._costs, stuck, np.flatnonzero(self._is_target).tolist())
            if sealed:
                warn(f"{proof} Assumption 3 fails, and the energy is infinite from any node that can get there.")
            stuck = [i for i in stuck if i not in sealed and not self._skeleton.joined[i].any()]
        if stuck and (self._landscape.dim > 2 or not self._optimistic()[1].stuck):
            warn(
                f"No way to a target was found from {listing(self._nodes[i] for i in stuck)}, so the energy is given "
                "as infinite. The search was not conclusive, and there may be one."
            )
        else:
            super()._report(stuck)

    def _notes(self) -> Sequence[str]:
        notes = [_LOCAL] if self._landscape.dim > 2 and self._costs.was_searched else []
        if isinstance(self._costs, Climbs):
            sealed, proof = sealed_traps(self._costs, self._settled().stuck, np.flatnonzero(self._is_target).tolist())
            notes += [self._costs.atlas.summary, *[proof] * bool(sealed)]
        return notes

    def _all_costs(self) -> Array:
        if len(self._nodes) > 10:  # every pair is joined, so refuse before working out the costs
            raise too_many()
        return np.array([[self.cost(i, j) for j in self._nodes] for i in self._nodes])

    def _attributes(self, i: int) -> dict[str, Any]:
        component = self._skeleton.components[i]
        details = {"kind": component.kind, "value": component.value, "point": tuple(component.point.tolist())}
        return super()._attributes(i) | details

    def _drawn_edges(self) -> list[tuple[int, int, float]]:
        """Only components that an orbit joins, as in the paper's section 2."""
        edges = sorted(edge for i, j in self._skeleton.orbits for edge in [(i, j), (j, i)])
        direct, closed_form = self._costs.matrix, self._skeleton.reversible
        costs = [direct[i, j] if closed_form or self._skeleton.joined[i, j] else self._cost(i, j) for i, j in edges]
        return [(i, j, float(cost)) for (i, j), cost in zip(edges, costs, strict=True) if np.isfinite(cost)]


def costs_behind(graph: LandscapeGraph) -> Costs:
    return graph._costs


def require_unbiased(oracle: Oracle) -> None:
    if not is_unbiased(oracle):
        raise GCTutorError(
            "This oracle is biased: the slope of H(x, p) at p = 0 is not −∇f(x), so Assumption 2(a) fails and the "
            "critical points of f are not where SGD rests. Check the sign and the mean in its Hamiltonian."
        )


def transition_graph(oracle: Oracle, targets: Targets = None) -> LandscapeGraph:
    r"""The transition graph of SGD, from which the exponent of the hitting time is read.

    There is one node for each critical component, named p1, p2, ... The cost of an edge is the least action between its
    ends. From the node p, as η → 0,

    .. math:: \mathbb{E}[τ] ≈ \exp(E(Q|p) / η)

    Parameters
    ----------
    oracle : Oracle
        The landscape with its noise.
    targets : str or list of str, optional
        The critical components that make up the target Q. By default, the global minima.

    Returns
    -------
    LandscapeGraph
        A `TransitionGraph` that knows its landscape. It works out each cost when an answer first needs it.

    Raises
    ------
    GCTutorError
        If the oracle is biased, or f has no minimum in the box.

    See Also
    --------
    least_action_path, count_hops, plots.transition_graph, plots.tree

    Notes
    -----
    Above two dimensions, a cost that has no closed form comes from a local search. It is then an upper bound, and the
    graph warns of that.

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.three_hump_camel(), sigma=50)
    >>> graph = gc.transition_graph(oracle)
    >>> round(graph.energy("p3"), 5)
    0.00391
    >>> graph.bottleneck("p3")
    The climb from p5 over p2 costs 0.00391.
    """
    return LandscapeGraph(oracle, targets)
