"""Whether the runs spend their steps where no prediction looks: outside the box, or on a plain."""

import numpy as np

from gctutor.core.geometry import norm
from gctutor.core.inputs import Array
from gctutor.experiments.runs import HittingTimes
from gctutor.landscapes.landscape import survey_of
from gctutor.widgets.report.trial import Trial, curvature

_REPLAYS, _PLACES = 16, 32  # runs, and points of each, that show where the steps go to about an eighth
_MUCH = 0.25  # of all the steps: a smaller share could not open a gap beyond the errors
_GENTLE = 4  # temperatures: where f would change by less than this across the whole box, a run only diffuses


def wandering(trial: Trial, runs: HittingTimes) -> str:
    """Says where, if much of the time goes there."""
    points = _places(runs)
    box = trial.landscape.box
    is_outside = ((points < box[:, 0]) | (points > box[:, 1])).any(axis=1)
    is_on_plain = _is_on_plain(trial, points)
    share = (is_outside | is_on_plain).mean()
    if share < _MUCH:
        return ""
    if is_on_plain.mean() > share / 2:
        return (
            f"The cause is a plain: about {share:.0%} of the steps are spent where f is flat, and only chance brings "
            "a run back. The true mean may be infinite. A term that confines the runs, such as 0.05‖x‖², would mend it."
        )
    text = (
        f"The cause is the box: about {share:.0%} of the steps are spent outside it, where no well is known and no "
        "target is sought. Widen the box."
    )
    return " ".join([text, *survey_of(trial.landscape).caveats])


def _places(runs: HittingTimes) -> Array:
    """Points drawn evenly from all the steps, so that a long run gives more of them."""
    order = np.argsort(runs.steps)
    totals = np.cumsum(runs.steps[order])
    chosen = order[np.searchsorted(totals, totals[-1] * (np.arange(_REPLAYS) + 0.5) / _REPLAYS)]
    paths = {run: runs.trajectory(run).points for run in set(chosen.tolist())}
    points = np.vstack([paths[run][np.linspace(0, len(paths[run]) - 1, _PLACES).astype(int)] for run in chosen])
    return points[np.isfinite(points).all(axis=1)]


def _is_on_plain(trial: Trial, points: Array) -> np.ndarray:
    landscape = trial.landscape
    width = np.ptp(landscape.box, axis=1).max()
    temperature = trial.eta * np.trace(trial.oracle.covariance(trial.start)) / (2 * landscape.dim)
    with np.errstate(all="ignore"):
        is_level = norm(landscape.gradient(points)) * width < _GENTLE * temperature
    if is_level.any():  # as it also is at the very bottom of a well
        is_level[is_level] = curvature(landscape, points[is_level]) * width**2 / 8 < _GENTLE * temperature
    return is_level
