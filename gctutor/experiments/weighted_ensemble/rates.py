"""From the fluxes out of each well to the mean hitting time, and its error.

The rate from well i to sink j is k_ij = (weight recycled at j) / (weighted steps). If SGD forgets how it entered a
well, its hops are a Markov chain with these rates. The mean times, with T = 0 in the goal, then solve

    T_i Σ_j k_ij = 1 + Σ_j k_ij T_j.

The error is the jackknife's: leave out each repeat in turn, and see how much ln T moves.

References
----------
Efron (1982), The Jackknife, the Bootstrap and Other Resampling Plans, SIAM.
Grassmann, Taksar and Heyman (1985), Regenerative analysis and steady state distributions for Markov chains,
Operations Research 33, 1107–1116.
"""

import math

import numpy as np

from gctutor.core.errors import GCTutorError, warn
from gctutor.core.inputs import Array, Indices
from gctutor.experiments.weighted_ensemble.walkers import Flux

_MOST_ERROR = 0.5  # in ln T; past this the jackknife itself is unreliable
# The earlier and later halves of the steady state may differ in ln T by this many errors, or by this much. Their
# difference has twice the error of the whole, so chance alone seldom gives a warning.
_DRIFT_ERRORS, _LEAST_DRIFT = 8, 0.2


def log_time_and_error(fluxes: dict[int, Flux]) -> tuple[float, float]:
    """ln T from trap 0, and its standard error, given the flux out of each trap that was reached."""
    count = fluxes[0].steps.shape[1]
    halves, repeats = np.arange(2), np.arange(count)
    log_time = log_mean_time(_rates(fluxes, halves, repeats))

    with_one_left_out = np.array([log_mean_time(_rates(fluxes, halves, np.delete(repeats, i))) for i in repeats])
    if not np.isfinite(with_one_left_out).all():
        raise GCTutorError(
            "Hardly any copy reached the target. The noise may be too weak to leave some well (Assumption 3), "
            "or the step size too small."
        )
    error = float(with_one_left_out.std() * math.sqrt(count - 1))

    earlier = log_mean_time(_rates(fluxes, halves[:1], repeats))
    later = log_mean_time(_rates(fluxes, halves[1:], repeats))
    if error > _MOST_ERROR or abs(earlier - later) > max(_DRIFT_ERRORS * error, _LEAST_DRIFT):
        warn("The splitting estimate has not settled, and its interval may be too narrow. Use more repeats.")
    return log_time, error


def _rates(fluxes: dict[int, Flux], halves: Indices, repeats: Indices) -> Array:
    """k_ij from these halves of these repeats. The last column is the goal's."""
    sinks = fluxes[0].recycled.shape[-1]
    rates = np.zeros((sinks - 1, sinks))
    rates[:, -1] = 1  # any rate will do for the traps that were never reached
    chosen = np.ix_(halves, repeats)
    for trap, flux in fluxes.items():
        rates[trap] = flux.recycled[chosen].sum(axis=(0, 1)) / flux.steps[chosen].sum()
    return rates


def log_mean_time(rates: Array) -> float:
    """ln T from the first trap, by GTH elimination of the others. It shares no code with the solver's."""
    rates = rates.copy()
    np.fill_diagonal(rates, 0)
    waits = np.ones(len(rates))
    with np.errstate(all="ignore"):  # a trap that was never left has an infinite time
        for k in range(len(rates) - 1, 0, -1):
            senders = np.flatnonzero(rates[:k, k])
            shares = rates[senders, k] / rates[k].sum()
            waits[senders] += shares * waits[k]  # whatever enters k takes on its wait
            rates[senders] += np.outer(shares, rates[k])  # and its exits
            rates[:, k] = 0
            np.fill_diagonal(rates, 0)
        return float(np.log(waits[0] / rates[0, -1]))
