"""The Eyring–Kramers law: the factor in front of each exponential, and so a number of steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import chain, product

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from gctutor.core import inputs
from gctutor.core.errors import GCTutorError, warn
from gctutor.core.inputs import Array, Mask
from gctutor.landscapes.flow import NOWHERE
from gctutor.landscapes.landscape import Place
from gctutor.landscapes.target import Targets, minimum_at
from gctutor.oracles.base import Oracle
from gctutor.theory.cycles import Cycles, Edge
from gctutor.theory.exits import UNSURE, Exit, Exits
from gctutor.theory.transitions import LandscapeGraph, costs_behind, transition_graph, well_of

_REFUSAL = "The Eyring–Kramers law does not apply: "
_A_TARGET = -2  # stands for any of them
_LOWEST, _LOW = 2, 2.5  # E/η. Below the first an escape is not rare, and takes little longer than the slide down
_SLIGHT = 0.02  # a change in ln E[τ] that is not worth a path
_MOST_ERROR = np.log(1.5)  # in ln E[τ], as estimated. Above it the law is refused
_SAME_EXPONENT = 5e-3  # a share: ten times the error of a cost
_MARGIN = 7  # temperatures above the highest pass, beyond which an exit adds under a thousandth


def log_kramers_time(oracle: Oracle, start: Place, *, eta: float, targets: Targets = None) -> float:
    r"""The logarithm of the mean hitting time by the Eyring–Kramers law, which includes the prefactor.

    It is the mean time of a chain on the minima. Under isotropic Gaussian noise its rate per unit of flow time, out of
    a minimum m and over a saddle s whose negative curvature is λ, is

    .. math:: \frac{|λ|}{2π} \sqrt{\frac{\det ∇^2 f(m)}{|\det ∇^2 f(s)|}}
        \exp\left(-\frac{2 (f(s) - f(m))}{η σ^2}\right)

    Under any other noise the exponent is the least action from m to s, and the factor comes from the WKB method along
    that path. Nothing is fitted, and the law becomes exact as η → 0.

    Parameters
    ----------
    oracle : Oracle
        Any noise that has a Hamiltonian, in any dimension.
    start : str, Component or array_like
        A minimum that is not a target.
    eta : float
        The step size η.
    targets : str or list of str, optional
        The minima that make up the target Q. By default, the global ones.

    Returns
    -------
    float
        ln E[τ], with τ in steps.

    Raises
    ------
    GCTutorError
        With the cause, if the law's estimated error is above a factor of 1.5: near a flat bottom or pass, at a caustic,
        or for a step that is too large. Also if E/η is below 2, or if runs can leave the box.

    Warns
    -----
    GCTutorWarning
        If E/η is below 2.5, or infinite.

    See Also
    --------
    log_mean_hitting_time, splitting

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> round(gc.log_kramers_time(oracle, "p3", eta=0.002), 1)
    36.9
    >>> round(gc.log_mean_hitting_time(oracle, "p3", eta=0.002, delta=0.1), 1)
    36.9

    For minibatches:

    >>> oracle = gc.MinibatchOracle.from_data("(x^2 - 1)^2 + (0.75 + z)*x", {"z": [3, -1, -1, -1]}, [(-2, 2)])
    >>> round(gc.log_kramers_time(oracle, "p3", eta=0.01), 1)
    25.4
    """
    eta = inputs.positive(eta, "The step size eta")
    return log_kramers_time_on(transition_graph(oracle, targets), start, eta)


def log_kramers_time_on(graph: LandscapeGraph, start: Place, eta: float) -> float:
    """A graph keeps its paths, so those that one step size or one start needed serve the next."""
    landscape = graph.oracle.landscape
    components = costs_behind(graph).graph.components
    goals = {c.copy_of for c in components if c.name in graph.targets}
    if minimum_at(landscape, start).name in goals or any(landscape[goal].kind != "minimum" for goal in goals):
        raise GCTutorError(_REFUSAL + "the targets must be minima, and the start must be another minimum.")
    for c in landscape.critical_components:
        if c.degenerate and c.name not in goals:
            raise GCTutorError(_REFUSAL + f"{c.name} is degenerate (its Hessian is singular).")
    well = well_of(graph, start)
    exponent = graph.energy(graph.nodes[well])
    if np.isinf(exponent):
        return np.inf
    too_low = f"The barrier is only {exponent / eta:.2g} temperatures high, too low for the Eyring–Kramers law."
    if exponent < _LOWEST * eta:
        raise GCTutorError(f"{too_low} Take a smaller step, or use gc.hitting_times.")

    wells = WellChain(graph, well, eta)
    with costs_behind(graph).method.watched():
        exits = wells.exits()
    wells.require_accuracy(exits, exponent)
    if exponent < _LOW * eta:
        warn(too_low)
    return wells.log_time(exits) - float(np.log(eta))


class WellChain:
    """The Markov chain of hops between wells. Only the rates on which its mean time rests are worked out."""

    def __init__(self, graph: LandscapeGraph, start: int, eta: float) -> None:
        self._costs, self._eta = costs_behind(graph), eta
        self._ways = Exits(self._costs, eta)
        is_target = np.isin(graph.nodes, graph.targets)
        self._wells = np.flatnonzero(self._costs.graph.is_minimum & ~is_target).tolist()
        self._start = self._wells.index(start)

    def exits(self) -> list[Exit]:
        worked_out: dict[Edge, list[Exit]] = {}
        while True:
            entries = [e for e in product(self._wells, self._ways.saddles) if np.isfinite(self._costs.matrix[e])]
            known = {e: worked_out.get(e) or self._ways.guessed(*e) for e in entries if not self._costs.is_pending[e]}
            if self._costs.graph.law.sigma:  # then only the climbs along orbits count, and the guesses are exact
                return [*chain(*known.values())]
            if rough := self._guesses_that_matter(known, [entry for entry in known if entry not in worked_out]):
                worked_out |= {entry: self._ways.worked_out(*entry) for entry in rough}
            elif not self._costs.refine(self._bounds_that_matter(known, [e for e in entries if e not in known])):
                return [*chain(*known.values())]

    def _guesses_that_matter(self, known: dict[Edge, list[Exit]], entries: list[Edge]) -> list[Edge]:
        now = self.log_time(chain(*known.values()))

        def matter(some: list[Edge]) -> bool:
            others = [way for entry in known.keys() - some for way in known[entry]]
            quicker = [_shifted(way, UNSURE) for entry in some for way in known[entry]]
            return _differ(self.log_time(others), now) or _differ(self.log_time(others + quicker), now)

        return _culprits(entries, matter)

    def _bounds_that_matter(self, known: dict[Edge, list[Exit]], entries: list[Edge]) -> list[Edge]:
        exits = [*chain(*known.values())]
        now = self.log_time(exits)
        at_best = {entry: [_shifted(way, UNSURE) for way in self._ways.guessed(*entry)] for entry in entries}

        def matter(some: list[Edge]) -> bool:
            return _differ(self.log_time(chain(exits, *(at_best[entry] for entry in some))), now)

        return _culprits(entries, matter)

    def require_accuracy(self, exits: list[Exit], exponent: float) -> None:
        now = self.log_time(exits)
        components = self._costs.graph.components
        temperature = max(map(self._ways.temperature, self._wells))
        ceiling = max(components[i].value for i in self._ways.saddles) + _MARGIN * temperature
        lost = [way for way in exits if way.to == NOWHERE] + self._ways.through_the_walls(self._wells, ceiling)
        # Where these lead is not known. They are harmless if it would make no difference were it to a target.
        for way in lost:
            if abs(self.log_time([*exits, way._replace(to=_A_TARGET)]) - now) > _MOST_ERROR / 4:
                raise GCTutorError(_REFUSAL + way.cause)

        costs = self._matrix(exits, np.minimum, [way.cost for way in exits], np.inf)
        own_exponent = Cycles(costs, np.arange(len(costs)) == len(self._wells)).energies[self._start]
        if not np.isclose(own_exponent, exponent, rtol=_SAME_EXPONENT, atol=0):
            raise GCTutorError(
                _REFUSAL + "the time is set by runs that swerve from one saddle to another, or slip past a target."
            )

        def error(some: list[Exit]) -> float:
            return abs(self.log_time(_shifted(way, -way.error) if way in some else way for way in exits) - now)

        if not error(exits) <= _MOST_ERROR:
            worst = max(exits, key=lambda way: error([way]))
            raise GCTutorError(f"{_REFUSAL}{worst.cause} gc.log_mean_hitting_time and gc.splitting do not need it.")

    def log_time(self, exits: Iterable[Exit]) -> float:
        """In flow time."""
        exits = list(exits)
        log_rates = self._matrix(exits, np.logaddexp, [way.log_rate for way in exits], -np.inf)
        reached = breadth_first_order(np.isfinite(log_rates), self._start, return_predecessors=False)
        return _log_mean_time(log_rates[np.ix_(reached, reached)], reached == len(self._wells))

    def _matrix(self, exits: list[Exit], combine: np.ufunc, values: list[float], nothing: float) -> Array:
        """Between the wells, with all the targets as one last node."""
        index = {well: i for i, well in enumerate(self._wells)}
        matrix = np.full((len(index) + 1,) * 2, nothing)
        for way, value in zip(exits, values, strict=True):
            if way.to not in (NOWHERE, way.well):
                place = index[way.well], index.get(way.to, len(index))
                matrix[place] = combine(matrix[place], value)
        return matrix


def _shifted(way: Exit, change: float) -> Exit:
    return way._replace(log_rate=way.log_rate + change)


def _differ(log_time: float, other: float) -> bool:
    return not np.isclose(log_time, other, rtol=0, atol=_SLIGHT)


def _culprits(entries: list[Edge], matter: Callable[[list[Edge]], bool]) -> list[Edge]:
    """Those that matter, found by halving. Some that matter only together are all returned."""
    if not entries or not matter(entries):
        return []
    if len(entries) == 1:
        return entries
    half = len(entries) // 2
    return _culprits(entries[:half], matter) + _culprits(entries[half:], matter) or entries


def _log_mean_time(log_rates: Array, is_target: Mask) -> float:
    """From the first node, by GTH: remove the other wells one by one, passing on their exits and their waits."""
    log_waits = np.zeros(len(log_rates))
    for k in np.flatnonzero(~is_target)[1:]:
        if not np.isfinite(log_rates[k]).any():
            return np.inf
        into = log_rates[:, k] - np.logaddexp.reduce(log_rates[k])
        log_waits = np.logaddexp(log_waits, into + log_waits[k])
        log_rates = np.logaddexp(log_rates, into[:, None] + log_rates[k])
        log_rates[:, k] = -np.inf
        np.fill_diagonal(log_rates, -np.inf)
    return float(log_waits[0] - np.logaddexp.reduce(log_rates[0]))
