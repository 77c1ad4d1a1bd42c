"""Mean hitting times far too long to wait for, from the real discrete SGD."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

import numpy as np

from gctutor.core import inputs
from gctutor.core.errors import GCTutorError, warn
from gctutor.core.inputs import Array, Seed
from gctutor.core.progress import progress_bar
from gctutor.core.waiting import result_of
from gctutor.engine.finish import Until
from gctutor.experiments.ensemble import Exits, watch_exits
from gctutor.experiments.hitting import require_goal
from gctutor.experiments.runs import log_interval
from gctutor.experiments.wells import Wells
from gctutor.landscapes.landscape import Place
from gctutor.landscapes.places import Targets, minimum_at
from gctutor.oracles.base import Oracle, require_oracle
from gctutor.oracles.builtin import require_independent_draws

MAX_WELLS = 64
_MOST_LOST = 0.01  # of the weight that arrives: more than this may not diverge in silence
_MOST_ERROR = 0.5  # in ln(mean); past this the jackknife itself is unreliable
_DRIFT_ERRORS, _LEAST_DRIFT = 8, 0.2  # the two halves of the watch may differ by this many errors, or by this much
_UNEVEN = 0.3  # one repeat's error in ln(mean): past this, much of a rate comes from a few heavy copies
_ANISOTROPIC = 3  # the ratio of the noise's variances from which escapes leave the valleys that the bins follow


@dataclass(frozen=True)
class RareTime:
    """A mean time from cloned runs. The result of `splitting`.

    Attributes
    ----------
    mean : float
        The estimate of E[τ], in steps.
    relative_error : float
        The standard error of its logarithm.
    repeats : int
        The number of independent ensembles in each well.

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> time = gc.splitting(oracle, "p3", eta=0.005, delta=0.1, rng=0)
    >>> f"{time.mean:.0e}", time.repeats
    ('5e+07', 16)
    """

    mean: float
    relative_error: float
    repeats: int

    def confidence_interval(self, confidence_level: float = 0.95) -> tuple[float, float]:
        """Student's interval for the mean, on a log scale.

        Parameters
        ----------
        confidence_level : float, default 0.95
            Between 0 and 1.

        Returns
        -------
        low, high : float
            In steps.

        Examples
        --------
        >>> import gctutor as gc
        >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
        >>> low, high = gc.splitting(oracle, "p3", eta=0.005, delta=0.1, rng=0).confidence_interval()
        >>> f"{low:.0e} to {high:.0e}"
        '4e+07 to 5e+07'
        """
        return log_interval(self.mean, self.relative_error, self.repeats, confidence_level)

    def __repr__(self) -> str:
        low, high = self.confidence_interval()
        return f"mean {self.mean:.2g} steps (95% interval {low:.2g} to {high:.2g}, from {self.repeats} repeats)"


def splitting(
    oracle: Oracle,
    start: Place,
    *,
    eta: float,
    delta: float | None = None,
    until: Until = None,
    repeats: int = 16,
    targets: Targets = None,
    rng: Seed = None,
) -> RareTime:
    r"""Estimate a mean hitting time that is too long to wait for, by cloning the runs that climb.

    This is the real discrete SGD, for any oracle and dimension. Every well that SGD can reach gets ensembles of its
    own, which measure its rate of exit to each other well, so a trap behind the start is counted. The rates k give the
    mean times T of a chain on the wells, with T = 0 in the goal:

    .. math:: T_i \sum_j k_{ij} = 1 + \sum_j k_{ij} T_j

    SGD should wait in each well for long enough to forget how it came. Give either `delta` or `until`.

    Parameters
    ----------
    oracle : Oracle
        The landscape, of up to 64 spurious minima, with its noise. It may not reshuffle.
    start : str, Component or array_like
        A minimum.
    eta : float
        The step size η.
    delta : float, optional
        The tolerance δ: a run has arrived once it is this near to a target.
    until : Goal or callable, optional
        In place of `delta` and `targets`: `Below`, another `Goal`, or a function that says whether a point is in the
        goal.
    repeats : int, default 16
        The number of independent ensembles, at least 4. The error comes from a jackknife over them.
    targets : str or list of str, optional
        The critical components that make up the target Q. By default, the global minima.
    rng : int or numpy.random.Generator, optional
        The seed. Without one, each call gives new runs.

    Returns
    -------
    RareTime
        The mean number of steps, with its error.

    Raises
    ------
    GCTutorError
        If hardly any copy reached the target, or the work would be too great.

    Warns
    -----
    GCTutorWarning
        If the estimate has not settled, rests on a few copies under anisotropic noise, or is biased by diverging runs.

    See Also
    --------
    hitting_times, log_mean_hitting_time, log_kramers_time

    Examples
    --------
    >>> import numpy as np
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> time = gc.splitting(oracle, "p3", eta=0.005, delta=0.1, rng=0)
    >>> print(np.log(time.mean).round(), round(gc.log_mean_hitting_time(oracle, "p3", eta=0.005, delta=0.1), 1))
    18.0 17.7
    """
    landscape, repeats = require_oracle(oracle), inputs.count(repeats, "repeats", 1000, least=4)
    require_goal(delta, until)
    require_independent_draws(oracle, "Splitting")
    eta, source = inputs.positive(eta, "The step size eta"), inputs.generator(rng)
    wells = Wells(oracle, minimum_at(landscape, start), eta, delta, targets, until)
    traps = wells.traps
    if len(traps) > MAX_WELLS:
        raise GCTutorError(f"Splitting handles up to {MAX_WELLS} spurious minima, and there are {len(traps)}.")

    found: dict[int, Exits] = {}
    waiting = [0]
    stop = Event()

    with progress_bar(len(traps), "wells") as bar, ThreadPoolExecutor(1) as pool:  # half the repeats on each thread
        while waiting:
            trap = traps[number := waiting.pop()]
            watch = wells.watch(number)
            watch.job.prepare()
            second = pool.submit(watch_exits, watch, stop, repeats // 2, source.spawn(1)[0], lambda _done: None)
            try:
                first = watch_exits(watch, stop, repeats - repeats // 2, source, bar.update)
                found[number] = exits = first.joined(result_of(second))
            except BaseException:
                stop.set()
                raise
            wells.check(number, watch, exits)
            reached = np.flatnonzero(exits.weights.sum(axis=(0, 1))[:-1]).tolist()
            waiting += [i for i in reached if i not in found and i not in waiting]
            if exits.lost > _MOST_LOST * exits.weights.sum():
                warn(f"Runs from {trap.name} diverge often enough to bias the estimate. Use a smaller step size.")
    time = _estimate(found, len(traps), repeats)
    variances = np.linalg.eigvalsh(oracle.covariance(np.array([traps[number].point for number in found])))
    if time.relative_error * math.sqrt(repeats) > _UNEVEN and (variances[:, -1] > _ANISOTROPIC * variances[:, 0]).any():
        warn(
            "The noise is anisotropic, and a few heavy copies carry the splitting estimate. It tends to be too high, "
            "and its interval too narrow. A larger step size or many more repeats would help."
        )
    return time


def _estimate(found: dict[int, Exits], traps: int, repeats: int) -> RareTime:
    def log_time(halves: list[int], left_out: int = -1) -> float:
        kept, rates = (
            np.ix_(np.array(halves), np.flatnonzero(np.arange(repeats) != left_out)),
            np.zeros((traps, traps + 1)),
        )
        rates[:, -1] = 1  # wells that were never reached play no part
        for number, exits in found.items():
            rates[number] = exits.weights[kept].sum(axis=(0, 1)) / exits.steps[kept].sum()
        return _log_chain_time(rates)

    whole, parts = log_time([0, 1]), np.array([log_time([0, 1], i) for i in range(repeats)])
    if not np.isfinite(parts).all():
        raise GCTutorError(
            "Hardly any copy reached the target. The noise may be too weak to leave some well (Assumption 3), "
            "or the step size too small."
        )
    error = float(parts.std() * math.sqrt(repeats - 1))
    if error > _MOST_ERROR or abs(log_time([0]) - log_time([1])) > max(_DRIFT_ERRORS * error, _LEAST_DRIFT):
        warn("The splitting estimate has not settled, and its interval may be too narrow. Use more repeats.")
    return RareTime(math.exp(whole), error, repeats)


def _log_chain_time(rates: Array) -> float:
    """From the first well, given the rate from each well to each other and, in the last column, to the target."""
    rates, waits = rates.copy(), np.ones(len(rates))
    np.fill_diagonal(rates, 0)
    with np.errstate(all="ignore"):  # a well that was never left has an infinite time
        for well in range(len(rates) - 1, 0, -1):  # pass on its exits and its wait; nothing is subtracted
            sources = np.flatnonzero(rates[:well, well])
            shares = rates[sources, well] / rates[well].sum()
            waits[sources] += shares * waits[well]
            rates[sources] += np.outer(shares, rates[well])
            rates[:, well] = 0
            np.fill_diagonal(rates, 0)
        return float(np.log(waits[0] / rates[0, -1]))
