"""What the loop of `refinement.py` needs to know of a question, and the simplest one: the mean time."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from gctutor.core.inputs import Array, Mask
from gctutor.solver.chain import Chain
from gctutor.solver.gth import LONGEST
from gctutor.solver.problem import Problem

SMALLEST = 1e-12  # chances down to this keep their relative accuracy. Grids are not refined for smaller ones
_MOST_RISE = 5  # in a logarithm: more than finer grids were seen to add, and a rise from zero would be infinite


def log_chances(chances: Array) -> Array:
    """Negative weights leave ripples. A chance just below zero counts as zero, and one further below has failed."""
    with np.errstate(divide="ignore"):
        return np.where(chances > -SMALLEST / 2, np.log(np.maximum(chances, 0)), np.nan)


class Answer(Protocol):
    """What one grid says, as logarithms at the probes. `lattice.GridLogs` is one."""

    @property
    def order(self) -> int: ...

    @property
    def spacing(self) -> float: ...

    def __call__(self, x: Array) -> Array: ...

    def failed(self, x: Array) -> Mask: ...


class Question:
    """By default it asks for chances, at each of the problem's starts."""

    share = 1.0  # of the probes, at which the answer has to settle
    is_timed = True  # whether the answer depends on how fast SGD goes, and not only on where
    shrinks_target = True  # whether the diffusion limit is corrected for the steps that jump over the target's edge
    is_hurried = False  # whether it is known beforehand that the speed of sliding downhill matters

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.probes = problem.starts

    def ask(self, chain: Chain) -> Answer:
        raise NotImplementedError

    def counts(self, answers: Sequence[Answer]) -> Mask:
        """Where an error matters: where the finest grid is above `SMALLEST`, or is rising towards it."""
        coarse, fine = answers[0](self.probes), answers[-1](self.probes)
        rise = np.clip(fine - coarse, 0, _MOST_RISE)
        return (fine + rise > np.log(SMALLEST / 2)) | answers[-1].failed(self.probes)

    def change_per_step(self, logs: Array) -> Array | float:
        """By how much each answer would change if SGD were one step earlier, where that is not negligible."""
        return 0.0

    def overall(self, errors: Array) -> float:
        return float(np.quantile(errors, self.share, method="higher"))


class MeanTime(Question):
    share = 0.9  # a map has corners that no affordable grid resolves
    shrinks_target = False  # that changes a mean by little, and SGD's own chain takes over where it does not

    def ask(self, chain: Chain) -> Answer:
        return chain.log_mean_times

    def counts(self, answers: Sequence[Answer]) -> Mask:
        """Not in the target, nor where the time is refused anyway."""
        is_outside = self.problem.distance(self.probes) > self.problem.delta
        return is_outside & (answers[-1](self.probes) <= 1.1 * np.log(LONGEST))
