"""Counts how often SGD hops from each well to each other one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from gctutor.core import inputs
from gctutor.core.display import Tabular
from gctutor.core.errors import GCTutorError, warn
from gctutor.core.inputs import Array, Indices, Seed
from gctutor.core.progress import progress_bar
from gctutor.engine.job import Job
from gctutor.engine.state import Progress
from gctutor.experiments.hitting import Crew, crew, simulate
from gctutor.landscapes.components import Component
from gctutor.landscapes.landscape import Landscape
from gctutor.landscapes.target import Target
from gctutor.oracles.base import Oracle, require_oracle


@dataclass(frozen=True, eq=False, repr=False)
class Hops(Tabular):
    """How often SGD hopped between each pair of wells. The result of `count_hops`.

    Attributes
    ----------
    eta : float
        The step size.
    minima : tuple of str
        The names of the minima.
    counts : ndarray
        ``counts[i, j]`` runs went from the i-th minimum to the j-th before any other.
    steps : ndarray
        The steps that were watched from each minimum, those of unfinished runs included.

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> hops = gc.count_hops(oracle, eta=0.03, delta=0.1, runs=100, max_steps=300, rng=0)
    >>> hops.minima, hops.counts.tolist()
    (('p1', 'p3'), [[0, 23], [60, 0]])
    """

    eta: float
    minima: tuple[str, ...]
    counts: Indices
    steps: Array

    def count(self, source: str, end: str) -> int:
        """The number of hops from one minimum to another.

        Parameters
        ----------
        source, end : str
            The names of the two minima.

        Returns
        -------
        int
            How many of the runs from `source` reached `end` before any other minimum.

        Examples
        --------
        >>> import gctutor as gc
        >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
        >>> gc.count_hops(oracle, eta=0.03, delta=0.1, runs=100, max_steps=300, rng=0).count("p3", "p1")
        60
        """
        if not {source, end} <= set(self.minima):
            raise GCTutorError(f"Hops are counted between the minima, which are {', '.join(self.minima)}.")
        return int(self.counts[self.minima.index(source), self.minima.index(end)])

    def rate(self, source: str, end: str) -> float:
        """The rate of hops from one minimum to another, which is about exp(−B/η) for their cost B.

        Parameters
        ----------
        source, end : str
            The names of the two minima.

        Returns
        -------
        float
            Hops per unit of flow time (η × steps) spent waiting at `source`.

        Examples
        --------
        >>> import gctutor as gc
        >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
        >>> hops = gc.count_hops(oracle, eta=0.03, delta=0.1, runs=100, max_steps=300, rng=0)
        >>> round(hops.rate("p3", "p1"), 2)
        0.1
        """
        return self.count(source, end) / (self.eta * float(self.steps[self.minima.index(source)]))

    def _table(self) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
        rows = [
            [name, *("–" if i == j else f"{n:,}" for j, n in enumerate(self.counts[i])), f"{self.steps[i]:,.0f}"]
            for i, name in enumerate(self.minima)
        ]
        return ["from", *(f"to {name}" for name in self.minima), "steps watched"], rows


def count_hops(
    oracle: Oracle, *, eta: float, delta: float, runs: int = 500, max_steps: int = 100_000, rng: Seed = None
) -> Hops:
    r"""Start runs at each minimum, and note which other minimum each reaches first.

    The rate of hops from i to j measures the cost of that edge of the transition graph:

    .. math:: \text{rate}_{ij} ≈ \exp(-B_{ij} / η)

    Parameters
    ----------
    oracle : Oracle
        The landscape with its noise. It must have from 2 to 30 minima.
    eta : float
        The step size η.
    delta : float
        A run has reached a minimum once it is this near.
    runs : int, default 500
        How many runs to start at each minimum.
    max_steps : int, default 100,000
        A run that is still waiting after so many steps adds its steps but no hop, so the rates are not biased by it.
    rng : int or numpy.random.Generator, optional
        The seed. Without one, each call gives new runs.

    Returns
    -------
    Hops
        The counts and the rates.

    Warns
    -----
    GCTutorWarning
        If runs diverged.

    See Also
    --------
    transition_graph, plots.hops

    Examples
    --------
    >>> import gctutor as gc
    >>> oracle = gc.GaussianOracle(gc.landscapes.double_well(), sigma=5)
    >>> gc.count_hops(oracle, eta=0.03, delta=0.1, runs=100, max_steps=300, rng=0)
    from  to p1  to p3  steps watched
      p1      –     23         26,634
      p3     60      –         20,946
    """
    jobs = hop_jobs(oracle, eta, delta)
    runs = inputs.count(runs, "runs", 100_000)
    with crew(None, None) as team, progress_bar(runs * len(jobs)) as bar:
        return run_hops(oracle, jobs, runs, max_steps, rng, team, lambda ended: bar.update(ended - bar.n))


def minima_to_hop_between(landscape: Landscape) -> list[Component]:
    minima = [c for c in landscape.critical_components if c.kind == "minimum"]
    if not 2 <= len(minima) <= 30:
        raise GCTutorError(f"Counting hops needs from 2 to 30 minima, and this landscape has {len(minima)}.")
    return minima


def hop_jobs(oracle: Oracle, eta: float, delta: float) -> dict[str, Job]:
    minima = [c.name for c in minima_to_hop_between(require_oracle(oracle))]
    eta = inputs.positive(eta, "The step size eta")
    return {name: Job.of(oracle, name, eta, delta, [other for other in minima if other != name]) for name in minima}


def run_hops(
    oracle: Oracle, jobs: dict[str, Job], runs: int, max_steps: int, rng: Seed, team: Crew, progress: Progress
) -> Hops:
    source = inputs.generator(rng)
    wells = [Target.of([oracle.landscape[name]]) for name in jobs]
    counts: list[Indices] = []
    steps: list[int] = []
    for name, job in jobs.items():
        result = simulate(job, inputs.streams(source, runs), max_steps, team, lambda n: progress(runs * len(steps) + n))
        if result.interrupted:
            raise KeyboardInterrupt
        if result.diverged:
            warn(f"{result.diverged:,} of the runs from {name} diverged, and count as no hop.")
        arrivals = result.ends[np.isfinite(result.times)]
        nearest = np.argmin([well.distance(arrivals) for well in wells], axis=0)
        counts.append(np.bincount(nearest, minlength=len(wells)))
        steps.append(result.steps.sum())
    return Hops(cast(float, job.eta), tuple(jobs), np.array(counts), np.array(steps, float))
