"""The chance of arriving within a budget of steps, from runs of which some may have been cut short."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gctutor.core import inputs
from gctutor.core.display import Tabular
from gctutor.core.errors import GCTutorError
from gctutor.core.inputs import Array, Indices
from gctutor.experiments.proportions import binomial_interval


@dataclass(frozen=True, eq=False, repr=False)
class Probability(Tabular):
    """The measured chance of arriving within a budget. The result of `HittingTimes.probability`.

    Each attribute but `level` has the shape of `within`.

    Attributes
    ----------
    within : float or ndarray
        The budget, in steps.
    value : float or ndarray
        The share of all the runs that were seen to arrive within it. It is only a lower bound if any are `undecided`.
    low, high : float or ndarray
        The confidence interval. It holds whatever would have become of the undecided runs.
    undecided : int or ndarray
        How many runs were stopped, unfinished, before the budget was used up.
    level : float
        The confidence level.

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> chance = gc.hitting_times(oracle, "p3", eta=0.02, delta=0.1, rng=0).probability(within=1000)
    >>> print(f"{chance.low:.2f} < {chance.value:.2f} < {chance.high:.2f}")
    0.47 < 0.51 < 0.56
    """

    within: Any
    value: Any
    low: Any
    high: Any
    undecided: Any
    level: float

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        columns = map(np.ravel, (self.within, self.value, self.low, self.high, self.undecided))
        rows = [
            [f"{within:,.15g}", f"{'at least ' * bool(undecided)}{value:.3g}", f"{low:.3g} to {high:.3g}"]
            for within, value, low, high, undecided in zip(*columns, strict=True)
        ]
        return ["steps", "chance of arriving", f"{100 * self.level:g}% interval"], rows

    def _notes(self) -> Sequence[str]:
        if not np.any(self.undecided):
            return ()
        return [f"{np.max(self.undecided):,} runs were stopped sooner, and might yet have arrived. Raise max_steps."]


def probability_within(within: ArrayLike, arrivals: Array, stopped: Indices, runs: int, level: float) -> Probability:
    """From the times of the runs that arrived, and the steps of those that were stopped. The others diverged."""
    budgets = np.floor(inputs.array(within, "The budget `within`"))
    if not (budgets >= 0).all():
        raise GCTutorError("The budget `within` must be a number of steps, 0 or more, or an array of them.")
    arrived = np.searchsorted(np.sort(arrivals), budgets, side="right")
    undecided = np.searchsorted(np.sort(stopped), budgets, side="left")
    low, high = binomial_interval(arrived, arrived + undecided, runs, level)
    fields = [budgets, arrived / runs, low, high, undecided]
    within, value, low, high, undecided = fields if np.ndim(budgets) else [field.item() for field in fields]
    return Probability(within, value, low, high, undecided, level)
