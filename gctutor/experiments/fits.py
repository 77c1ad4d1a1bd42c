"""Straight lines through the mean hitting times at several step sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gctutor.core import inputs
from gctutor.core.display import listing
from gctutor.core.errors import GCTutorError, warn
from gctutor.core.inputs import Array
from gctutor.experiments.runs import MOST_DIVERGED, HittingTimes

_DECISIVE = 6  # a gain in χ² that chance gives the wrong one of two laws in under 1% of sweeps, however alike they are
_DESCENT = 1.5  # a power below this is mostly the 1/η that any descent takes: an exponential would have E/η < 0.5
_LEAST_ERROR = 1e-3  # in ln(mean), for runs that all take the same time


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
    power : float or None
        If the means follow (1/η)^power as well as this line or better, that power.
    note : str
        Says so, and names any trap that the runs did not sample.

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
    power: float | None = None
    note: str = ""

    def __repr__(self) -> str:
        time = "η × mean steps" if self.flow_time else "mean steps"
        line = f"ln({time}) = {self.intercept:.2f} + {self.slope:.3g}/η, with R² = {self.r_squared:.3f}"
        return f"{line}. {self.note}" if self.note else line


def is_usable(runs: HittingTimes) -> bool:
    """Whether a fit may use their mean: few enough runs were lost, and no trap went unsampled."""
    return not (_has_lost_runs(runs) or runs.trap)


def _has_lost_runs(runs: HittingTimes) -> bool:
    return runs.censored > 0 or runs.diverged > MOST_DIVERGED * len(runs.times)


def trap_note(results: Sequence[HittingTimes]) -> str:
    """Names the step sizes at which a trap went unsampled, if there are any."""
    trapped = [runs for runs in results if runs.trap]
    if not trapped:
        return ""
    traps = listing(dict.fromkeys(str(runs.trap) for runs in trapped))
    return f"At 1/η = {_listed(trapped)}, {traps} may rule the mean, and too few runs fell in and left it."


def _listed(results: Sequence[HittingTimes]) -> str:
    return listing(f"{1 / _eta(runs):,.4g}" for runs in results)


def _eta(runs: HittingTimes) -> float:
    assert not callable(runs.eta)  # a sweep has none but constant step sizes
    return runs.eta


def fit_line(results: Sequence[HittingTimes], slope: float | None, flow_time: bool) -> Fit:
    """The work of `Sweep.fit`."""
    usable, trapped = [runs for runs in results if is_usable(runs)], trap_note(results)
    if len({runs.eta for runs in usable}) < 2:
        if trapped:
            raise GCTutorError(
                f"{trapped} A line through these means would not give the exponent. Use larger step sizes, at which "
                "runs do leave the trap, or gc.log_mean_hitting_time or gc.splitting."
            )
        raise GCTutorError("A fit needs at least two step sizes at which the runs arrived.")
    if lost := [runs for runs in results if _has_lost_runs(runs) and not runs.trap]:
        warn(f"The fit leaves out 1/η = {_listed(lost)}, where unfinished or diverged runs bias the mean.")

    x = np.array([1 / _eta(runs) for runs in usable])
    y = np.log([runs.mean * _eta(runs) ** flow_time for runs in usable])
    power = _better_power(usable, x, flow_time) if slope is None else None
    slope = float(np.polyfit(x, y, 1)[0]) if slope is None else inputs.finite(slope, "The slope")
    rest = y - slope * x

    notes = []
    if trapped:
        notes.append(f"{trapped} The fit leaves those out, and the exponent may be far above its slope.")
    if power is not None:
        notes.append(f"A power, (1/η)^{power:.2g}, fits as well or better, so the slope need not be an exponent.")
    for note in notes:
        warn(note)
    r_squared = float(1 - rest.var() / y.var()) if y.var() else np.nan
    return Fit(slope, float(rest.mean()), r_squared, flow_time, power, " ".join(notes))


def _better_power(results: Sequence[HittingTimes], x: Array, flow_time: bool) -> float | None:
    """The power of 1/η, if it fits as well as the line or better by χ², with the means' own errors."""
    if len(set(x)) < 3:
        return None
    log_means = np.log([runs.mean for runs in results])
    errors = np.array([runs.standard_error / runs.mean for runs in results])
    if not np.isfinite(errors + log_means).all():
        return None
    errors = np.maximum(errors, _LEAST_ERROR)
    power, by_power = _weighted_line(np.log(x), log_means, errors)
    _, by_line = _weighted_line(x, log_means - flow_time * np.log(x), errors)
    _, by_flow_line = _weighted_line(x, log_means - np.log(x), errors)

    # The line in flow time holds a plain descent as its slope 0, so there a tie goes to the power.
    if power < _DESCENT and by_power < by_line + _DECISIVE:
        return power
    # The factor 1/η in front of a true exponential bends it too, which the line in flow time allows for.
    return power if by_power < min(by_line - _DECISIVE, by_flow_line + _DECISIVE) else None


def _weighted_line(x: Array, y: Array, errors: Array) -> tuple[float, float]:
    """Its slope, and its χ²."""
    line = np.polyfit(x, y, 1, w=1 / errors)
    return float(line[0]), float(np.sum(((y - np.polyval(line, x)) / errors) ** 2))
