"""Whether the mean is ruled by rare runs that fall into a deep trap."""

from dataclasses import dataclass, replace

import numpy as np

from gctutor.core.display import listing
from gctutor.core.errors import GCTutorError, collected_warnings
from gctutor.experiments.runs import HittingTimes
from gctutor.widgets.report import words
from gctutor.widgets.report.prediction import KRAMERS, SOLVER, Prediction, Theory, log_time
from gctutor.widgets.report.trial import PILOTS, RUNS, Landings, Trial, steps_per_arrival, streams_of

_DEEP = 10  # a trap is deep if it holds a run for this many medians. 1 exponential wait in 1,000 is so long
_RARE = 0.1  # the largest share of runs that counts as straying. With more, 200 runs sample the trap well
_COUNTABLE = 4  # strays, below which their number gives their share to worse than 50%
_SUSPECTS = 2  # traps to weigh, each of which may cost two calls of the solver
_ENOUGH = 10  # strays among the report's own runs, from which on their interval allows for them
_WEIGHTY = 0.3  # strays matter if they add this much of the other runs' mean: twice the half-width of its interval


@dataclass(frozen=True)
class Strays:
    """A share exp(`log_share`) of the runs falls into `trap`, and then needs exp(`log_wait`) steps."""

    trap: str
    others: tuple[str, ...]  # further deep traps, whose strays are counted with these
    log_share: float
    log_wait: float
    basis: str  # how the share is known
    seen: int  # among the report's own runs
    typical: float  # the mean steps of the runs that do not stray
    check: str = ""  # what the prediction is without the strays

    @property
    def log_steps(self) -> float:
        """What they add to the mean."""
        return self.log_share + self.log_wait

    def describe(self) -> str:
        rule = "rule" if self.log_steps > np.log(self.typical) else "weigh on"
        where = f"{self.trap} (or {listing(self.others)})" if self.others else self.trap
        wait = "never leaves" if np.isinf(self.log_wait) else f"then needs about {words.roughly(self.log_wait)} steps"
        expected = RUNS * np.exp(self.log_share)
        average = f", where {expected:.2g} would on average" if expected > 0.01 else ""
        return (
            f"Rare strays into {self.trap} {rule} the mean. About 1 run in {words.roughly(-self.log_share)} falls into "
            f"{where} ({self.basis}) and {wait}, while the others take about {words.roughly(np.log(self.typical))}. "
            f"{self.check}Of the {RUNS} runs simulated, {self.seen or 'none'} fell in{average}."
        )

    def explain(self) -> str:
        return f"{self.describe()} So the simulated mean and its interval are not to be believed."


def find_strays(theory: Theory, trial: Trial, runs: HittingTimes, prediction: Prediction) -> Strays | None:
    """Replay the runs, and many more, with the deep traps as further targets, and count where they end."""
    median = np.median(runs.steps)
    waits = {trap: wait for trap, wait in theory.log_waits(trial).items() if wait > np.log(_DEEP * median)}
    if not waits or replace(trial, targets=tuple(waits)).in_goal:
        return None
    landings = trial.landings(list(waits), streams_of(runs))
    counts, total = landings.counts, len(landings.names)
    shares = {}
    for trap in waits:
        if not counts[trap]:  # an unseen trap cannot be much commoner than one run in the total
            shares[trap] = min(theory.log_share(trap, trial.eta), -np.log(total))
        elif counts[trap] <= _RARE * total:
            shares[trap] = np.log(counts[trap] / total)
    # Only the solver can weigh a trap that neither the runs nor the exponent reach, as by a jump over the target.
    suspects = [trap for trap in shares if shares[trap] > -np.inf or prediction.method == SOLVER]
    suspects.sort(key=lambda trap: (shares[trap] + waits[trap], waits[trap], shares[trap]), reverse=True)
    for trap in suspects[:_SUSPECTS]:
        twins = [other for other in suspects if other != trap and np.isclose(waits[other], waits[trap], rtol=0, atol=1)]
        if strays := _weigh([trap, *twins], shares[trap], waits[trap], landings, trial, runs, prediction):
            return strays
    return None


def _weigh(
    group: list[str],
    log_share: float,
    log_wait: float,
    landings: Landings,
    trial: Trial,
    runs: HittingTimes,
    prediction: Prediction,
) -> Strays | None:
    """The strays into a trap and its equally deep twins, if they matter. The share and the wait are first guesses."""
    trap = group[0]
    count = sum(landings.counts[name] for name in group)
    total = len(landings.names)
    fell = np.isin(landings.names[: len(runs.times)], group)
    if fell.sum() >= _ENOUGH:
        return None
    strays = Strays(
        trap,
        tuple(group[1:]),
        np.log(count / total) if count else log_share,
        _log_wait(trial, trap, log_wait, prediction),
        f"{count} of {total:,} did" if count else f"by the exponent alone; none of {total:,} did",
        int(fell.sum()),
        float(runs.steps[~fell].mean()),
    )
    if prediction.method == SOLVER:
        strays = _by_the_solver(strays, trial, prediction, count, total)
    weighty = _WEIGHTY if count >= _COUNTABLE or strays.check else 1  # a rough figure has to double the mean
    return strays if strays.log_steps > np.log(weighty * strays.typical) else None


def _log_wait(trial: Trial, trap: str, rough: float, prediction: Prediction) -> float:
    """By the prediction's own method where it is sure of itself, else by pilot runs, else by the exponent."""
    trapped = replace(trial, start=trial.landscape[trap].point)
    if trapped.in_goal:
        return 0.0
    if prediction.method in (SOLVER, KRAMERS):
        with collected_warnings() as doubts:
            try:
                wait = log_time(prediction.method, trapped)
            except GCTutorError:
                wait = rough
        if not doubts:
            return wait
        rough = wait
    pilot = trapped.pilot()
    if len(pilot.arrivals) >= _COUNTABLE:
        return float(np.log(steps_per_arrival(pilot)))
    return max(rough, float(np.log(pilot.steps.sum() / PILOTS)))


def _by_the_solver(strays: Strays, trial: Trial, prediction: Prediction, count: int, total: int) -> Strays:
    """Stopping runs at the trap takes exactly share × wait off the mean, which gives a share too small to count."""
    assert prediction.log_steps is not None
    with collected_warnings():
        try:
            without = log_time(SOLVER, replace(trial, targets=(*trial.targets, strays.trap, *strays.others)))
        except GCTutorError:
            return strays
    strays = replace(strays, check=f"With runs stopped at {strays.trap}, the solver gives {words.steps(without)}. ")
    if count >= _COUNTABLE:
        return strays
    fraction_removed = -np.expm1(min(without - prediction.log_steps, 0))
    added = prediction.log_steps + np.log(max(fraction_removed, 1e-300))
    basis = f"by the solver; {count or 'none'} of {total:,} did"
    return replace(strays, log_share=min(added - strays.log_wait, 0), basis=basis)
