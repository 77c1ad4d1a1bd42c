"""What the lab does when Run is pressed: a short sweep of step sizes that ends at the chosen one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gctutor.errors import collected_warnings
from gctutor.experiments.hitting import crew
from gctutor.experiments.sweeps import Sweep, run_sweep, sweep_jobs
from gctutor.experiments.trajectories import Trajectory, replay
from gctutor.plots.scene import Scene
from gctutor.plots.times import sweep_scene
from gctutor.widgets.lab.setup import Setup
from gctutor.widgets.runner import Report

RUNS = 200
_FRACTIONS = np.linspace(0.5, 1, 6)  # of the chosen 1/η
_LONGEST_REPLAY = 5_000_000


@dataclass(frozen=True)
class Findings:
    setup: Setup
    scene: Scene
    sentence: str
    run: Trajectory | None


class Experiment:
    def __init__(self, setup: Setup, exponent: float, seed: int) -> None:
        self.setup, self.exponent, self.seed = setup, exponent, seed
        self.jobs = sweep_jobs(setup.oracle, setup.start, setup.eta / _FRACTIONS, setup.delta, None)

    def findings(self, report: Report) -> Iterator[Findings]:
        """Fuller findings after each step size."""
        results, total = [], RUNS * len(self.jobs)
        with crew(None, None) as team:
            for result in run_sweep(self.jobs, RUNS, self.seed, None, team, lambda ended: report(ended / total)):
                results.append(result)
                last = len(results) == len(self.jobs) or result.censored > 0  # smaller steps would only be slower
                yield self._describe(Sweep(tuple(results)), last)
                if last:
                    return

    def _describe(self, sweep: Sweep, last: bool) -> Findings:
        result, run = sweep.results[-1], None
        sentence = f"{'Stopped. ' * result.interrupted}At η = {result.eta:.3g}, {result!r}"
        if sweep._usable.sum() > 1:
            with collected_warnings():  # the picture marks the step sizes that are left out
                slope = sweep.fit(flow_time=True).slope
            sentence += f" Measured exponent {slope:.3g} (the slope of ln(η × mean)), against E = {self.exponent:.3g}."
        if last and result._taken[0]:
            run = replay(result._job, result._streams[:1], int(min(result._taken[0], _LONGEST_REPLAY)))
        scene = sweep_scene(sweep, self.exponent, compact=True)
        scene.xlim = (0.44 / self.setup.eta, 1.06 / self.setup.eta)
        return Findings(self.setup, scene, sentence, run)
