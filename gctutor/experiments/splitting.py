"""Mean hitting times far too long to wait for, from the real discrete SGD. The method is in `weighted_ensemble`."""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

import numpy as np

from gctutor.core import inputs
from gctutor.core.errors import GCTutorError, warn
from gctutor.core.inputs import Seed
from gctutor.core.progress import progress_bar, result_of
from gctutor.engine.goals import Until, require_goal
from gctutor.experiments.runs import log_interval
from gctutor.experiments.weighted_ensemble.rates import log_time_and_error
from gctutor.experiments.weighted_ensemble.recycling import Sinks
from gctutor.experiments.weighted_ensemble.walkers import Ensemble, Flux
from gctutor.landscapes.landscape import Place
from gctutor.landscapes.target import Targets, minimum_at
from gctutor.oracles.base import Oracle, require_independent_draws, require_oracle

MAX_WELLS = 64  # each takes some seconds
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

    This is the weighted ensemble method of Huber and Kim (1996) on the real discrete SGD, for any oracle and dimension.
    Every well that SGD can reach gets ensembles of its own, which measure its rate of exit to each other well, so a
    trap behind the start is counted. The rates k give the mean times T of a chain on the wells, with T = 0 in the
    goal:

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
    landscape = require_oracle(oracle)
    repeats = inputs.count(repeats, "repeats", 1000, least=4)
    require_goal(delta, until)
    require_independent_draws(oracle, "Splitting")
    eta = inputs.positive(eta, "The step size eta")
    rng = inputs.generator(rng)
    sinks = Sinks(oracle, minimum_at(landscape, start), eta, delta, targets, until)
    traps = sinks.traps
    if len(traps) > MAX_WELLS:
        raise GCTutorError(f"Splitting handles up to {MAX_WELLS} spurious minima, and there are {len(traps)}.")

    fluxes: dict[int, Flux] = {}
    waiting = [0]  # the traps that walkers have reached, and whose own flux is still to be measured
    with progress_bar(len(traps), "wells") as bar:
        while waiting:
            source = waiting.pop()
            ensemble = sinks.ensemble(traps[source])
            fluxes[source] = flux = _flux_on_two_threads(ensemble, repeats, rng, bar.update)
            sinks.warn_of_leaks(traps[source], ensemble, flux)
            into_traps = flux.recycled.sum(axis=(0, 1))[:-1]
            waiting += [i for i in np.flatnonzero(into_traps).tolist() if i not in fluxes and i not in waiting]
    log_time, error = log_time_and_error(fluxes)

    variances = np.linalg.eigvalsh(oracle.covariance(np.array([traps[source].point for source in fluxes])))
    is_anisotropic = (variances[:, -1] > _ANISOTROPIC * variances[:, 0]).any()
    if is_anisotropic and error * math.sqrt(repeats) > _UNEVEN:
        warn(
            "The noise is anisotropic, and a few heavy copies carry the splitting estimate. It tends to be too high, "
            "and its interval too narrow. A larger step size or many more repeats would help."
        )
    return RareTime(math.exp(log_time), error, repeats)


def _flux_on_two_threads(
    ensemble: Ensemble, repeats: int, rng: np.random.Generator, tick: Callable[[float], object]
) -> Flux:
    """Half the repeats on each, however many cores there are, so that a seed gives one result."""
    ensemble.job.prepare()
    stop = Event()
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(ensemble.flux, repeats // 2, rng.spawn(1)[0], stop, lambda _share: None)
        try:
            first = ensemble.flux(repeats - repeats // 2, rng, stop, tick)
            return first.joined(result_of(second))
        finally:
            stop.set()
