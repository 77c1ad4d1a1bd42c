"""The weighted ensemble method: the flux of probability out of one well.

Many copies of SGD, the walkers, run side by side. Each has a weight, and the weights sum to one. A round has three
steps:

1. Resample. Sort the walkers into bins, and share each bin's weight equally among a fixed number of walkers drawn
   from it in proportion to their weights. Rare places so get as many walkers as common ones, and no expectation
   changes.
2. Move. Every walker takes a few steps of SGD.
3. Recycle. A walker that has reached another well is counted, and sent back to the start with its weight.

In the steady state, Hill's relation gives the mean time to leave:

    E[τ] = 1 / (weight recycled in one step).

References
----------
Huber and Kim (1996), Weighted-ensemble Brownian dynamics simulations for protein association reactions, Biophysical
Journal 70, 97–110.
Zuckerman and Chong (2017), Weighted ensemble simulation: review of methodology, applications, and software, Annual
Review of Biophysics 46, 43–57.
Hill (1989), Free Energy Transduction and Biochemical Cycle Kinetics, Springer.
Kitagawa (1996), Monte Carlo filter and smoother for non-Gaussian nonlinear state space models, Journal of
Computational and Graphical Statistics 5, 1–25: systematic resampling.
"""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

import numpy as np

from gctutor.core import inputs
from gctutor.core.errors import GCTutorError
from gctutor.core.inputs import Array, Indices, Mask
from gctutor.engine.job import Job
from gctutor.engine.state import ARRIVED, DIVERGED
from gctutor.experiments.weighted_ensemble.bins import Bins

_WORK = 4e7  # steps for one repeat in one well: under a second
_OVERHEAD = 25  # resampling a walker takes about as long as this many steps
_FEWEST, _MOST = 4, 100  # walkers in a bin: with fewer it often empties, and more add little
_SPAN = 20  # relaxation times for which an ensemble runs at least: the first half is ample for most fluxes to settle
_MOST_SPANS = 4  # it runs on, a span at a time, while the flux is still building up
_STEADY = 0.6  # the flux counts as steady once the second quarter's is this share of the second half's
_MAX_ROUNDS, _MAX_STEPS = 30_000, 1_000_000  # for a walker in one span: with more, even the fewest would overrun _WORK

# In place of the number of a sink: the walker goes on, or is sent back without being counted.
NO_SINK, UNCOUNTED = -1, -2


class Walkers(NamedTuple):
    """Each field has a row for each walker."""

    points: Array
    weights: Array
    repeat: Indices  # which of the independent ensembles it belongs to


class Flux(NamedTuple):
    """What some repeats measured in the steady state, in each half of that time."""

    recycled: Array  # (2, repeats, sinks): the weight that reached each sink
    steps: Array  # (2, repeats): the steps taken, each counted with its walker's weight
    diverged: float  # the weight that did so
    points: Array  # of the walkers at the end
    weights: Array

    def joined(self, other: "Flux") -> "Flux":
        """With the other's repeats after these."""
        return Flux(
            np.hstack([self.recycled, other.recycled]),
            np.hstack([self.steps, other.steps]),
            self.diverged + other.diverged,
            np.vstack([self.points, other.points]),
            np.concatenate([self.weights, other.weights]),
        )


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The setting of one well's walkers, which start where the job does."""

    well: str
    job: Job
    bins: Bins
    sinks: int  # how many places there are to leave for
    sink_of: Callable[[Array, Mask], Indices]  # of each walker, from its point and whether the job says it has arrived

    def __post_init__(self) -> None:
        rounds = _SPAN * self.bins.rounds
        if rounds > _MAX_ROUNDS or rounds * self.bins.interval > _MAX_STEPS:
            raise GCTutorError(
                f"Splitting would need over {_MAX_ROUNDS:,} rounds, or over {_MAX_STEPS:,} steps for each copy, in "
                f"{self.well}. Use a larger step size."
            )

    def flux(self, repeats: int, rng: np.random.Generator, stop: Event, tick: Callable[[float], object]) -> Flux:
        """Run until the flux is steady. `tick` is told each further share of the usual work."""
        job, bins = self.job, self.bins
        work_per_walker = _SPAN * bins.rounds * (bins.interval * job.terms + _OVERHEAD)
        affordable = repeats * _WORK / work_per_walker
        periods = _MOST_SPANS * _SPAN  # each of one relaxation time
        recycled = np.zeros((periods, repeats, self.sinks))
        steps = np.zeros((periods, repeats))
        diverged = np.zeros(periods)

        walkers = Walkers(np.tile(job.start, (repeats, 1)), np.ones(repeats), np.arange(repeats))
        for period in range(periods):
            for _ in range(bins.rounds):
                # Resample.
                points, weights, repeat = resample(walkers, bins, affordable, rng)

                # Move.
                runs = job.begin(inputs.streams(rng, len(points)), points)
                runs = job.advance(runs, bins.interval, stop=stop)
                steps[period] += np.bincount(repeat, weights * runs.taken, repeats)

                # Recycle.
                sink = self.sink_of(runs.points, runs.status == ARRIVED)
                sink[runs.status == DIVERGED] = UNCOUNTED
                counted = sink >= 0
                np.add.at(recycled[period], (repeat[counted], sink[counted]), weights[counted])
                diverged[period] += weights[runs.status == DIVERGED].sum()
                runs.points[sink != NO_SINK] = job.start

                walkers = Walkers(runs.points, weights, repeat)
                tick(1 / (_SPAN * bins.rounds) if period < _SPAN else 0)
            done = period + 1
            if done % _SPAN == 0 and _is_steady(recycled[:done]):
                break

        halves = np.arange(done // 2, done).reshape(2, -1)  # of what is left after the burn-in
        totals = recycled[halves].sum(axis=1), steps[halves].sum(axis=1), diverged[halves].sum()
        return Flux(*totals, walkers.points, walkers.weights)


def resample(walkers: Walkers, bins: Bins, affordable: float, rng: np.random.Generator) -> Walkers:
    """Systematic resampling within each bin, to about `affordable` walkers in all."""
    keys = walkers.repeat * bins.count + bins(walkers.points)  # repeats never share a bin, so they are independent
    order = np.argsort(keys, kind="stable")
    weights = walkers.weights[order]
    _, firsts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    lasts = firsts + sizes - 1
    totals = np.add.reduceat(weights, firsts)
    per_bin = int(np.clip(affordable / len(firsts), _FEWEST, _MOST))

    # Lay the walkers end to end, so that each bin has length one. Lay over each bin a comb of evenly spaced teeth,
    # shifted at random. A walker is copied once for each tooth that falls on it.
    ends = np.cumsum(weights / np.repeat(np.maximum(totals, 1e-300), sizes))
    bin_starts = np.r_[0, ends][firsts, None]
    teeth = (rng.random((len(firsts), 1)) + np.arange(per_bin)) / per_bin
    picks = np.searchsorted(ends, bin_starts + teeth)
    picks = np.clip(picks, firsts[:, None], lasts[:, None])  # against rounding
    chosen = order[picks.ravel()]
    return Walkers(walkers.points[chosen], np.repeat(totals / per_bin, per_bin), walkers.repeat[chosen])


def _is_steady(recycled: Array) -> bool:
    """Whether the flux, given by period, had built up by the time that half the periods had passed."""
    periods = len(recycled)
    second_quarter = recycled[periods // 4 : periods // 2].mean()
    second_half = recycled[periods // 2 :].mean()
    return bool(second_quarter > _STEADY * second_half)
