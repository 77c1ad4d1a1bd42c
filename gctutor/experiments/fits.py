"""Straight lines through the mean hitting times at several step sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gctutor.core import inputs
from gctutor.core.display import listing
from gctutor.core.errors import GCTutorError, warn
from gctutor.experiments.runs import MOST_DIVERGED, HittingTimes


@dataclass(frozen=True)
class Fit:
    r"""A straight line through a sweep. The result of `Sweep.fit`.

    .. math:: \ln(\text{mean time}) = \text{intercept} + \text{slope} / η

    Attributes
    ----------
    slope, intercept : float
        The line. As η → 0 the slope tends to the exponent.
    r_squared : float
        The share of the variance that it explains.
    flow_time : bool
        Whether the time is η × steps, and not steps.

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> sweep = gc.sweep(oracle, "p3", etas=[1 / 50, 1 / 65, 1 / 80], delta=0.1, runs=200, rng=0)
    >>> round(sweep.fit().slope, 2)
    0.07
    """

    slope: float
    intercept: float
    r_squared: float
    flow_time: bool = False

    def __repr__(self) -> str:
        time = "η × mean steps" if self.flow_time else "mean steps"
        return f"ln({time}) = {self.intercept:.2f} + {self.slope:.3g}/η, with R² = {self.r_squared:.3f}"


def is_usable(runs: HittingTimes) -> bool:
    """Whether few enough runs were lost for a fit to use their mean."""
    return runs.censored == 0 and runs.diverged <= MOST_DIVERGED * len(runs.times)


def fit_line(results: Sequence[HittingTimes], slope: float | None, flow_time: bool) -> Fit:
    """The work of `Sweep.fit`."""
    usable = [runs for runs in results if is_usable(runs)]
    if len({runs.eta for runs in usable}) < 2:
        raise GCTutorError("A fit needs at least two step sizes at which the runs arrived.")
    if len(usable) < len(results):
        left_out = listing(f"{1 / runs.eta:,.4g}" for runs in results if not is_usable(runs))
        warn(f"The fit leaves out 1/η = {left_out}, where unfinished or diverged runs bias the mean.")
    x = np.array([1 / runs.eta for runs in usable])
    y = np.log([runs.mean * runs.eta**flow_time for runs in usable])
    slope = float(np.polyfit(x, y, 1)[0]) if slope is None else inputs.finite(slope, "The slope")
    rest = y - slope * x
    return Fit(slope, float(rest.mean()), float(1 - rest.var() / y.var()) if y.var() else np.nan, flow_time)
