"""The points that real runs of SGD visit: whole runs, and their escapes from one well to another."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from gctutor.core import inputs
from gctutor.core.display import coordinates
from gctutor.core.errors import GCTutorError, warn
from gctutor.core.geometry import norm
from gctutor.core.inputs import Array, Indices, Seed, Words
from gctutor.core.progress import progress_bar
from gctutor.engine.goals import Until, require_goal
from gctutor.engine.job import MAX_STEPS, Job
from gctutor.engine.rules import Rule
from gctutor.engine.schedules import Eta
from gctutor.engine.state import ARRIVED, OUTCOMES, RUNNING, Outcome, Progress, Record, Runs
from gctutor.landscapes.landscape import Landscape, Place
from gctutor.landscapes.target import Targets
from gctutor.oracles.base import Oracle

MAX_POINTS = 1 << 20  # kept of one run: enough for every step of a run of the default length
_ROOMY_DIM = 8  # above which fewer points are kept, so that they take no more room

_BUDGET = 1_000_000_000  # cheap steps over all the runs that look for escapes: half the usual, as replays come on top
_STRETCH = 100_000  # the most steps that are kept of an escape
_OVERRUN = 10  # budgets that one stretch may cost: a dear step shortens it only as a last resort
_MOST_RECORDED = 20_000_000  # numbers, for the runs that are replayed together
_HOME = 0.1  # of the distance from a run's start to its end, if no delta says what counts as being at the start


@dataclass(frozen=True, eq=False)
class Trajectory:
    """One run of SGD. The result of `gctutor.trajectory`.

    Attributes
    ----------
    points : ndarray, shape (n, dim)
        The iterates. Past about a million steps, or fewer above 8 dimensions, evenly spaced ones and the last are kept.
    steps : ndarray of int
        The step number of each point, from 0.
    outcome : str
        "arrived", "diverged", or "unfinished" if the run used all its steps.
    landscape : Landscape
        What it ran on.
    engine : str
        Which loop made the run and, if it was the slow one, why.

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> run = gc.trajectory(oracle, "p3", eta=0.02, steps=100, rng=0)
    >>> run.points.shape, run.outcome
    ((101, 1), 'unfinished')
    """

    points: Array
    steps: Indices
    outcome: Outcome
    landscape: Landscape | None = field(default=None, repr=False)
    engine: str = ""

    def __repr__(self) -> str:
        length = f"{self.steps[-1]:,} steps"
        start = coordinates(self.points[0])
        if self.outcome == "unfinished":
            return f"Trajectory of {length} from {start} to {coordinates(self.points[-1])}"
        return f"Trajectory from {start}: {self.outcome} after {length}"


def trajectory(
    oracle: Oracle,
    start: Place,
    *,
    eta: Eta,
    steps: int = 1_000_000,
    delta: float | None = None,
    until: Until = None,
    targets: Targets = None,
    method: Rule | None = None,
    restart_every: int | None = None,
    rng: Seed = None,
) -> Trajectory:
    """Run SGD once, and keep the points that it visits.

    .. math:: x_{n+1} = x_n - η G(x_n)

    With the same `rng`, this is the first of the runs that `hitting_times` makes.

    Parameters
    ----------
    oracle : Oracle
        The landscape with its noise.
    start : str, Component or array_like
        A point, or a critical component or its name, such as ``"p3"``.
    eta : float or callable
        The step size η, or a function that gives it for step n = 0, 1, ...
    steps : int, default 1,000,000
        How many steps to take. With `delta` or `until`, the run stops sooner if it reaches the goal.
    delta : float, optional
        The tolerance δ: a run has arrived once it is this near to a target.
    until : Goal or callable, optional
        In place of `delta` and `targets`: `Below`, another `Goal`, or a function that says whether a point is in the
        goal.
    targets : str or list of str, optional
        The critical components that make up the target Q. By default, the global minima.
    method : Rule, optional
        `HeavyBall`, `Adam`, `CyclicStep` or your own `Rule`, in place of plain SGD. The theorems do not cover these.
    restart_every : int, optional
        After each so many steps a run goes back to its start, and n and the rule's state begin afresh. Its time counts
        the steps of every attempt.
    rng : int or numpy.random.Generator, optional
        The seed. Without one, each call gives new runs.

    Returns
    -------
    Trajectory
        The points, and how the run ended.

    Warns
    -----
    GCTutorWarning
        If the run diverged.

    See Also
    --------
    hitting_times, plots.trajectory, plots.trace, plots.animation

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> gc.trajectory(oracle, "p3", eta=0.02, delta=0.1, rng=0)
    Trajectory from (0.9671): arrived after 1,140 steps
    """
    job = Job.of(oracle, start, eta, delta, targets, method, until, restart_every)
    if job.start.ndim == 2 and len(job.start) > 1:
        raise GCTutorError(
            f"A trajectory starts at one point of dimension {job.start.shape[1]}, not at {len(job.start):,}."
        )
    result = replay(job, inputs.streams(rng, 1), inputs.count(steps, "steps", MAX_STEPS))
    if result.outcome == "diverged":
        warn(f"The run diverged at step {result.steps[-1]:,}. Use a smaller step size or less noise.")
    return result


def replay(job: Job, stream: Words, steps: int) -> Trajectory:
    """Record one run in stretches, thinning what is kept as it grows."""
    dim = job.start.shape[-1]
    most = MAX_POINTS >> ((dim - 1) // _ROOMY_DIM).bit_length()  # halved each time that the dimension doubles
    state = job.begin(stream)
    points = state.points
    every, done = 1, 0
    while len(state.active) and done < steps:
        if len(points) > most:
            points = points[::2]
            every *= 2
        stretch = min(max(most // 2, every), steps - done)
        record = Record(np.empty((stretch // every, 1, dim)), done, every)
        state = job.advance(state, stretch, record)
        recorded = (state.taken[0] - done) // every
        points = np.vstack([points, record.points[:recorded, 0]])
        done = int(state.taken[0])
    numbers = every * np.arange(len(points))
    if numbers[-1] < done:  # the last point is always kept
        points = np.vstack([points, state.points])
        numbers = np.r_[numbers, done]
    outcome = OUTCOMES[state.status[0]]
    return Trajectory(inputs.frozen(points), inputs.frozen(numbers), outcome, job.oracle.landscape, job.prepare())


def escape_paths(
    oracle: Oracle,
    start: Place,
    *,
    eta: Eta,
    delta: float | None = None,
    until: Until = None,
    runs: int | None = None,
    targets: Targets = None,
    method: Rule | None = None,
    restart_every: int | None = None,
    rng: Seed = None,
) -> list[Array]:
    """The paths by which real runs of SGD get from the start to the goal.

    Each is the successful attempt of one run: its points from when it was last near `start` to its arrival. As η → 0
    they gather round the path of least action.

    Parameters
    ----------
    oracle : Oracle
        The landscape with its noise.
    start : str, Component or array_like
        A point, a critical component or its name, or an array of shape (runs, dim) with a start for each run.
    eta : float or callable
        The step size η, or a function that gives it for step n = 0, 1, ...
    delta : float, optional
        The tolerance δ round the targets, and the radius round the start. With `until` it is only the latter, and is by
        default a tenth of the way to where the run arrives.
    until : Goal or callable, optional
        In place of `targets`: `Below`, another `Goal`, or a function that says whether a point is in the goal.
    runs : int, optional
        How many runs to make, up to 1,000. By default 50, or one for each start.
    targets : str or list of str, optional
        The critical components that make up the target Q. By default, the global minima.
    method : Rule, optional
        `HeavyBall`, `Adam`, `CyclicStep` or your own `Rule`, in place of plain SGD. The theorems do not cover these.
    restart_every : int, optional
        After each so many steps a run goes back to its start, and n and the rule's state begin afresh. Its time counts
        the steps of every attempt.
    rng : int or numpy.random.Generator, optional
        The seed. Without one, each call gives new runs.

    Returns
    -------
    list of ndarray
        For each run that arrived, its points, of shape (n, dim). Of a long attempt only the end is kept.

    Warns
    -----
    GCTutorWarning
        If runs diverged or did not finish. They are left out.

    See Also
    --------
    least_action_path, plots.paths

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> paths = gc.escape_paths(oracle, "p3", eta=0.02, delta=0.1, runs=5, rng=0)
    >>> [len(path) for path in paths]
    [32, 43, 51, 52, 74]
    """
    require_goal(delta, until)
    radius = None if delta is None else inputs.positive(delta, "The tolerance delta")
    job = Job.of(oracle, start, eta, radius if until is None else None, targets, method, until, restart_every)
    runs = job.run_count(runs, usual=50, most=1000)
    with progress_bar(runs) as bar:
        paths = escapes(job, radius, runs, rng, lambda ended: bar.update(ended - bar.n))
    if len(paths) < runs:
        warn(f"{runs - len(paths)} of {runs} runs diverged or did not finish, and are left out.")
    return paths


def escapes(job: Job, radius: float | None, runs: int, rng: Seed, progress: Progress) -> list[Array]:
    """Run without recording, and replay each run that arrives from two checkpoints back."""
    before = now = job.begin(inputs.streams(rng, runs))
    replaying = job.without_goal()
    budget = _BUDGET // job.effort
    paths: list[Array] = []
    stretch = min(_STRETCH, _OVERRUN * budget // max(runs, job.least_width) + 1)
    while len(now.points) and budget > 0:
        progress(runs - len(now.points))
        after = job.advance(now, stretch)
        arrived, going = after.status == ARRIVED, after.status == RUNNING
        paths += _replayed(replaying, before.select(arrived), after.select(arrived), radius)
        before, now = now.select(going), after.select(going)
        budget -= stretch * max(going.sum(), job.least_width)
    return paths


def _replayed(job: Job, before: Runs, after: Runs, radius: float | None) -> Iterator[Array]:
    lengths = after.taken - before.taken
    dim = before.points.shape[1]
    together = max(_MOST_RECORDED // (dim * lengths.max(initial=1)), 1)
    for first in range(0, len(lengths), together):
        some = np.arange(first, min(first + together, len(lengths)))
        points = np.empty((lengths[some].max() + 1, len(some), dim))
        points[0] = before.points[some]
        since = int(before.taken[first])
        job.advance(before.select(some), len(points) - 1, Record(points[1:], since))
        for column, run in enumerate(some):
            path = points[: lengths[run] + 1, column]
            if not np.allclose(path[-1], after.points[run]):
                raise GCTutorError("Escapes are found by replaying runs, so sample must draw only from its rng.")
            yield _last_attempt(path, before.starts[run], radius, since, job.restart_every)


def _last_attempt(path: Array, start: Array, radius: float | None, since: int, period: int | None) -> Array:
    """The end of a path that began after step `since`: from its last restart, and its last visit to the start."""
    if period:
        last_step = since + len(path) - 2
        restart = last_step // period * period - since
        if restart >= 0:
            path = np.vstack([start, path[restart + 1 :]])
    distances = norm(path - start)
    at_home = distances <= (radius or _HOME * distances[-1])
    last_visit = np.flatnonzero(at_home).max(initial=0)
    return path[last_visit:].copy()
