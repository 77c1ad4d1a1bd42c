"""From the fluxes out of each well to the mean hitting time, and its error.

The rate k_ij from well i to sink j is the weight that is recycled there in one step. If SGD forgets how it entered a
well, its hops are a Markov chain with these rates. The mean times, with T = 0 in the goal, then solve

    T_i Σ_j k_ij = 1 + Σ_j k_ij T_j.

The error comes from the delta method. To first order, a batch that measured the flux F_ij moves ln T by its influence,

    Σ_j (F_ij / k_ij − 1) ∂ ln T / ∂ ln k_ij,

so a rate that is badly measured matters only if T depends on it. The influences vary between repeats, and from batch to
batch within a repeat. Each gives an estimate of the variance, and the larger is reported.

References
----------
Asmussen and Glynn (2007), Stochastic Simulation: Algorithms and Analysis, Springer: the delta method and batch means.
Grassmann, Taksar and Heyman (1985), Regenerative analysis and steady state distributions for Markov chains,
Operations Research 33, 1107–1116.
"""

import math
from typing import NamedTuple

import numpy as np

from gctutor.core.inputs import Array

_NUDGE = 1e-4  # in ln k, for a derivative. The elimination is exact to rounding, so it may be small
# A flux is still drifting if the earlier and later batches differ in ln T by this many standard errors, and this much.
_DRIFT_ERRORS, _LEAST_DRIFT = 4, 0.05


class Scatter(NamedTuple):
    """What one well adds to the variance of one repeat's ln T."""

    between_repeats: float
    between_batches: float
    is_drifting: bool

    @classmethod
    def of(cls, influences: Array) -> "Scatter":
        """From an array of shape (batches, repeats)."""
        batches, repeats = influences.shape
        between_repeats = influences.mean(axis=0).var(ddof=1)
        between_batches = influences.var(axis=0, ddof=1).mean() / batches
        drift = abs(influences[: batches // 2].mean() - influences[batches // 2 :].mean())
        drift_error = 2 * math.sqrt(between_batches / repeats)
        is_drifting = drift > max(_DRIFT_ERRORS * drift_error, _LEAST_DRIFT)
        return cls(float(between_repeats), float(between_batches), bool(is_drifting))

    @property
    def variance(self) -> float:
        return max(self.between_repeats, self.between_batches)


def log_time_and_scatter(fluxes: dict[int, Array]) -> tuple[float, dict[int, Scatter]]:
    """ln T from trap 0, given the fluxes out of each trap that was reached, of shape (batches, repeats, traps + 1)."""
    traps = fluxes[0].shape[-1] - 1
    rates = np.zeros((traps, traps + 1))
    rates[:, -1] = 1  # any rate will do for the traps that were never reached
    for trap, flux in fluxes.items():
        rates[trap] = flux.mean(axis=(0, 1))
    log_time = log_mean_time(rates)
    if not math.isfinite(log_time):
        return math.inf, {}

    scatter = {}
    for trap, flux in fluxes.items():
        influences = np.zeros(flux.shape[:2])
        for sink in np.flatnonzero(rates[trap]):
            nudged = rates.copy()
            nudged[trap, sink] *= math.exp(_NUDGE)
            sensitivity = (log_mean_time(nudged) - log_time) / _NUDGE
            influences += sensitivity * (flux[..., sink] / rates[trap, sink] - 1)
        scatter[trap] = Scatter.of(influences)
    return log_time, scatter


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
